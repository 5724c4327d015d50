//! Counters as CSV: DASHING's layout, with a list in each cell, or a long table.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;

use super::series::{
    LARGEST_VALUE, MOST_CONFIGURATIONS, MOST_VALUES, Series, TOO_MANY_CONFIGURATIONS, is_runtime, tabulate,
};
use crate::error::{Error, Result};
use crate::model::{CounterTable, Place};

const LONG_COLUMNS: [&str; 4] = ["region", "procs", "counter", "value"];
const TOO_MANY: &str = "it has more than 20 million cells or values, which is the limit";

struct Row {
    line: u64,
    cells: Vec<String>,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn is_wider_than(&self, header: &Row) -> bool {
        self.cells.iter().skip(header.cells.len()).any(|cell| !cell.is_empty())
    }
}

/// The places of a long table's columns.
struct Columns {
    region: usize,
    procs: usize,
    counter: usize,
    value: usize,
}

impl Columns {
    fn of(header: &Row) -> Option<Self> {
        let place = |name: &str| header.cells.iter().position(|cell| cell.eq_ignore_ascii_case(name));
        let [region, procs, counter, value] = LONG_COLUMNS.map(place);
        Some(Self { region: region?, procs: procs?, counter: counter?, value: value? })
    }
}

pub(crate) fn is_table(start: &[u8]) -> bool {
    const LINES_BEFORE_DATA: usize = 20;
    let text = String::from_utf8_lossy(start).to_lowercase();
    let is_long_header = |line: &str| LONG_COLUMNS.iter().all(|column| line.contains(column));
    let is_wide_header = |line: &str| line.starts_with([',', ';', '\t']) || line.starts_with("\u{feff},");
    !text.contains("eventdef")
        && text.lines().take(LINES_BEFORE_DATA).any(|line| is_long_header(line) || is_wide_header(line))
}

fn rows(text: &str, separator: u8) -> Vec<Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let rows = reader.into_records().flatten().map(|record| Row {
        line: record.position().map_or(0, csv::Position::line),
        cells: record.iter().map(String::from).collect(),
    });
    let has_content =
        |row: &Row| row.cells.iter().any(|cell| !cell.is_empty()) && !row.cell(0).starts_with('#');
    rows.filter(has_content).collect()
}

pub(super) fn read_csv(path: &Path, procs: &[u32]) -> Result<CounterTable> {
    let text = super::text_of(path, super::TABLE)?;
    if text.bytes().filter(|byte| b",;\t|\r\n".contains(byte)).count() > MOST_VALUES {
        return Err(Error::input(path.display(), TOO_MANY));
    }
    let parse = |separator| {
        let rows = rows(&text, separator);
        let has_runtime = || rows.iter().any(|row| row.cells.len() > 1 && is_runtime(row.cell(0)));
        match rows.iter().enumerate().find_map(|(at, row)| Some((at, Columns::of(row)?))) {
            Some((at, columns)) => Some(long(&rows[at], &rows[at + 1..], &columns, separator, procs)),
            None => has_runtime().then(|| wide(&rows, procs)),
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
    let is_list = |cell: &String| {
        cell.contains([',', ';']) && cell.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-')
    };
    let is_data = |row: &Row| !row.cell(0).is_empty() && row.cells.iter().skip(1).any(is_list);
    let first = rows
        .iter()
        .position(is_data)
        .filter(|&first| first > 0)
        .ok_or("it needs a header of regions, and then cells that list a value for each configuration")?;
    let (header, mut series) = (&rows[first - 1], Series::new());
    for row in &rows[first..] {
        let (line, counter) = (row.line, row.cell(0));
        if row.is_wider_than(header) {
            return Err(format!("line {line} has more cells than the header; put each list in quotes"));
        }
        for (region, cell) in header.cells.iter().zip(&row.cells).skip(1).filter(|(_, cell)| !cell.is_empty())
        {
            let values = list(cell, line)?;
            if values.len() != procs.len() {
                return Err(format!(
                    "line {line} lists {} values, and --procs names {} configurations; give one number of processes for each, such as --procs 1,2,4",
                    values.len(),
                    procs.len()
                ));
            }
            let counters = series.entry(region.clone()).or_default();
            if counters.insert(counter.into(), (Place::Line(line), values)).is_some() {
                return Err(format!("line {line}: {counter} is given twice for {region}"));
            }
        }
    }
    Ok((procs.into(), series))
}

fn list(cell: &str, line: u64) -> Result<Vec<Option<f64>>, String> {
    let separator = if cell.contains(';') { ';' } else { ',' };
    let has_decimal_commas = separator == ';' && cell.contains(',');
    cell.split(separator).map(|text| number(text, has_decimal_commas, line)).collect()
}

fn processes(cell: &str, line: u64) -> Result<u32, String> {
    match cell.replace(',', ".").parse::<f64>() {
        Ok(procs) if procs.fract() == 0.0 && procs >= 1.0 => Ok(procs as u32),
        _ => Err(format!("line {line}: '{cell:.40}' is no number of processes")),
    }
}

fn long(
    header: &Row,
    rows: &[Row],
    columns: &Columns,
    separator: u8,
    chosen: &[u32],
) -> Result<(Vec<u32>, Series), String> {
    // A row without a counter is a remark or a total.
    let rows = Vec::from_iter(rows.iter().filter(|row| !row.cell(columns.counter).is_empty()));
    let scales = rows.iter().map(|row| processes(row.cell(columns.procs), row.line));
    let scales: Vec<u32> = scales.collect::<Result<_, _>>()?;
    let procs: Vec<u32> =
        if chosen.is_empty() { scales.iter().copied().sorted().dedup().collect() } else { chosen.into() };
    if procs.len() > MOST_CONFIGURATIONS {
        return Err(TOO_MANY_CONFIGURATIONS.into());
    }
    // Only a comma before three digits could be a thousands separator.
    let mut after_comma = rows.iter().filter_map(|row| Some(row.cell(columns.value).split_once(',')?.1));
    let has_decimal_commas = after_comma.any(|digits| separator == b';' || digits.len() != 3);
    let (mut series, mut spellings, mut count) = (Series::new(), IndexMap::new(), 0);
    for (row, scale) in rows.into_iter().zip(scales) {
        let line = row.line;
        let Some(at) = procs.iter().position(|&procs| procs == scale) else { continue };
        // The first spelling of a name stands for those in another case.
        let [region, counter] = [columns.region, columns.counter].map(|column| {
            *spellings.entry((column, row.cell(column).to_lowercase())).or_insert(row.cell(column))
        });
        let (_, values) =
            series.entry(region.into()).or_default().entry(counter.into()).or_insert_with(|| {
                count += procs.len();
                (Place::Line(line), vec![None; procs.len()])
            });
        if count > MOST_VALUES {
            return Err(TOO_MANY.into());
        }
        let value = number(row.cell(columns.value), has_decimal_commas, line)?;
        if values[at].is_some() {
            return Err(format!(
                "line {line}: {counter} is given twice for this region at {scale} processes; average repeated runs first"
            ));
        } else if row.is_wider_than(header) {
            return Err(format!(
                "line {line} has more cells than the header; a number with a comma needs quotes"
            ));
        }
        values[at] = value;
    }
    Ok((procs, series))
}
