//! Counters as CSV: DASHING's layout, with a list in each cell, or a long table.

use std::path::Path;

use indexmap::IndexMap;

use super::series::{
    LARGEST_VALUE, MOST_CONFIGURATIONS, MOST_VALUES, Series, TOO_MANY_CONFIGURATIONS, is_runtime, tabulate,
};
use crate::error::{Error, Result};
use crate::model::{CounterTable, Place};

const LONG_COLUMNS: [&str; 4] = ["region", "procs", "counter", "value"];
const TOO_MANY: &str = "it has more than 20 million cells or values, which is the limit";

/// A line's number and its cells.
type Row = (u64, Vec<String>);

pub(crate) fn is_table(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start).to_lowercase();
    let is_long = text.lines().take(20).any(|line| LONG_COLUMNS.iter().all(|column| line.contains(column)));
    !text.contains("eventdef")
        && (is_long
            || text
                .lines()
                .take(20)
                .any(|line| line.starts_with([',', ';', '\t']) || line.starts_with("\u{feff},")))
}

fn rows(text: &str, separator: u8) -> Vec<Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let rows = reader.into_records().flatten().map(|record| {
        (record.position().map_or(0, csv::Position::line), Vec::from_iter(record.iter().map(String::from)))
    });
    rows.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()) && !cells[0].starts_with('#'))
        .collect()
}

pub(super) fn read_csv(path: &Path, procs: &[u32]) -> Result<CounterTable> {
    let text = super::text_of(path, super::TABLE)?;
    if text.bytes().filter(|byte| b",;\t|\r\n".contains(byte)).count() > MOST_VALUES {
        return Err(Error::input(path.display(), TOO_MANY));
    }
    let parse = |separator| {
        let rows = rows(&text, separator);
        let columns = |(_, cells): &Row| {
            LONG_COLUMNS
                .iter()
                .map(|name| cells.iter().position(|cell| cell.eq_ignore_ascii_case(name)))
                .collect::<Option<Vec<usize>>>()
        };
        match rows.iter().enumerate().find_map(|(at, row)| Some((at, columns(row)?))) {
            Some((header, columns)) => Some(long(&rows[header..], &columns, separator, procs)),
            None => rows
                .iter()
                .any(|(_, cells)| cells.len() > 1 && is_runtime(&cells[0]))
                .then(|| wide(&rows, procs)),
        }
    };
    let unknown = || {
        Err("it has neither a row named Runtime, nor a header with region, procs, counter and value".into())
    };
    let table = [b',', b';', b'\t', b'|']
        .into_iter()
        .find_map(parse)
        .unwrap_or_else(unknown)
        .and_then(|(procs, series)| tabulate(procs, series));
    table.map_err(|cause| Error::input(path.display(), cause))
}

fn number(text: &str, has_decimal_commas: bool, line: u64) -> Result<Option<f64>, String> {
    if ["", "na", "n/a", "nan", "null", "-"].iter().any(|missing| text.trim().eq_ignore_ascii_case(missing)) {
        return Ok(None);
    }
    let plain = if has_decimal_commas { text.replace('.', "?").replace(',', ".") } else { text.into() };
    let value = plain.trim().parse().ok().filter(|value: &f64| value.abs() < LARGEST_VALUE);
    value.map(Some).ok_or_else(|| format!("line {line}: '{text:.40}' is no number; use one decimal mark throughout, and no thousands separator"))
}

fn wide(rows: &[Row], procs: &[u32]) -> Result<(Vec<u32>, Series), String> {
    let is_data = |(_, cells): &Row| {
        !cells[0].is_empty()
            && cells.iter().skip(1).any(|cell| {
                cell.contains([',', ';'])
                    && cell.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-')
            })
    };
    let first = rows
        .iter()
        .position(is_data)
        .filter(|&first| first > 0)
        .ok_or("it needs a header of regions, and then cells that list a value for each configuration")?;
    let (header, mut series) = (&rows[first - 1].1, Series::new());
    for (line, cells) in &rows[first..] {
        if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            return Err(format!("line {line} has more cells than the header; put each list in quotes"));
        }
        for (region, cell) in header.iter().zip(cells).skip(1).filter(|(_, cell)| !cell.is_empty()) {
            let has_semicolons = cell.contains(';');
            let values = cell
                .split(if has_semicolons { ';' } else { ',' })
                .map(|text| number(text, has_semicolons && cell.contains(','), *line));
            let values: Vec<_> = values.collect::<Result<_, _>>()?;
            if values.len() != procs.len() {
                return Err(format!(
                    "line {line} lists {} values, and --procs names {} configurations; give one number of processes for each, such as --procs 1,2,4",
                    values.len(),
                    procs.len()
                ));
            } else if series
                .entry(region.clone())
                .or_default()
                .insert(cells[0].clone(), (Place::Line(*line), values))
                .is_some()
            {
                return Err(format!("line {line}: {} is given twice for {region}", cells[0]));
            }
        }
    }
    Ok((procs.into(), series))
}

/// The first row is the header.
fn long(
    rows: &[Row],
    columns: &[usize],
    separator: u8,
    chosen: &[u32],
) -> Result<(Vec<u32>, Series), String> {
    fn cell((_, cells): &Row, column: usize) -> &str {
        cells.get(column).map_or("", String::as_str)
    }
    // A row without a counter is a remark or a total.
    let width = rows[0].1.len();
    let rows = Vec::from_iter(rows[1..].iter().filter(|row| !cell(row, columns[2]).is_empty()));
    let scale = |row: &Row| {
        let procs = cell(row, columns[1])
            .replace(',', ".")
            .parse::<f64>()
            .ok()
            .filter(|procs| procs.fract() == 0.0 && *procs >= 1.0);
        procs.map(|procs| procs as u32).ok_or_else(|| {
            format!("line {}: '{:.40}' is no number of processes", row.0, cell(row, columns[1]))
        })
    };
    let all = std::collections::BTreeSet::from_iter(
        rows.iter().copied().map(scale).collect::<Result<Vec<u32>, _>>()?,
    );
    let procs = if chosen.is_empty() { Vec::from_iter(all) } else { chosen.into() };
    if procs.len() > MOST_CONFIGURATIONS {
        return Err(TOO_MANY_CONFIGURATIONS.into());
    }
    // Only a comma before three digits could be a thousands separator.
    let mut after_comma = rows.iter().filter_map(|row| Some(cell(row, columns[3]).split_once(',')?.1));
    let has_decimal_commas = after_comma.any(|digits| separator == b';' || digits.len() != 3);
    let (mut series, mut spellings, mut count) = (Series::new(), IndexMap::new(), 0);
    for row in rows {
        let (scale, line) = (scale(row)?, row.0);
        let Some(at) = procs.iter().position(|&procs| procs == scale) else { continue };
        // The first spelling of a name stands for those in another case.
        let [region, counter] = [columns[0], columns[2]].map(|column| {
            *spellings.entry((column, cell(row, column).to_lowercase())).or_insert(cell(row, column))
        });
        let (_, values) =
            series.entry(region.into()).or_default().entry(counter.into()).or_insert_with(|| {
                count += procs.len();
                (Place::Line(line), vec![None; procs.len()])
            });
        if count > MOST_VALUES {
            return Err(TOO_MANY.into());
        } else if std::mem::replace(&mut values[at], number(cell(row, columns[3]), has_decimal_commas, line)?)
            .is_some()
        {
            return Err(format!(
                "line {line}: {counter} is given twice for this region at {scale} processes; average repeated runs first"
            ));
        } else if row.1.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(format!(
                "line {line} has more cells than the header; a number with a comma needs quotes"
            ));
        }
    }
    Ok((procs, series))
}
