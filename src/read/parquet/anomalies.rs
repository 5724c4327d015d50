//! The anomalies of a database. There may be many millions, so only numbers are read, by columns
//! and in parallel.

use std::ops::Range;
use std::path::Path;

use arrow_array::{Array, Float32Array, Float64Array, Int64Array, RecordBatch};
use rayon::prelude::*;

use super::rows::Table;
use crate::error::Result;
use crate::model::{Anomaly, CallTree, Catalog, Cells, ContainerId, Frame, Location, PathId, Stored};

const COLUMNS: [&str; 7] = ["container_id", "path_id", "start", "duration", "severity", "usual", "score"];

pub(super) fn read_tree(folder: &Path, catalog: &mut Catalog) -> Result<CallTree> {
    let mut tree = CallTree::default();
    Table::open(folder, "call_paths")?.rows("line", |row| {
        let caller = PathId(row.below("parent_id", tree.len()).unwrap_or(0));
        let name = row.name("function", &mut catalog.names)?;
        tree.intern(Frame { caller, name, location: Location::read(&row, catalog)? });
        Some(())
    })?;
    Ok(tree)
}

/// Those of some row groups. Ids must lie below the numbers of containers and of paths.
pub(super) fn read_anomalies(
    folder: &Path,
    groups: &[usize],
    counts: [usize; 2],
) -> Result<Vec<Vec<Anomaly>>> {
    read_blocks(folder, groups, &COLUMNS, |batch| block(batch, counts))
}

/// Only the path and the severity of each.
pub(super) fn read_severities(
    folder: &Path,
    groups: &[usize],
    paths: usize,
) -> Result<Vec<Vec<(PathId, f64)>>> {
    read_blocks(folder, groups, &["path_id", "severity"], |batch| {
        let (paths, severities) = (ids(batch, "path_id", 1..paths)?, times(batch, "severity")?);
        Some(paths.iter().map(|&path| PathId(path as u32)).zip(severities.iter().copied()).collect())
    })
}

fn read_blocks<Block: Send>(
    folder: &Path,
    groups: &[usize],
    columns: &[&str],
    block: impl Fn(&RecordBatch) -> Option<Block> + Sync,
) -> Result<Vec<Block>> {
    let of_group = |&group: &usize| {
        let mut blocks = Vec::new();
        let table = Table::open(folder, "anomalies")?.with_columns(|name| columns.contains(&name));
        table.with_groups(vec![group]).batches(|batch| block(batch).map(|block| blocks.push(block)))?;
        Ok(blocks)
    };
    let groups: Vec<Vec<Block>> = groups.par_iter().with_max_len(1).map(of_group).collect::<Result<_>>()?;
    Ok(groups.into_iter().flatten().collect())
}

fn column<'a, A: 'static>(batch: &'a RecordBatch, name: &str) -> Option<&'a A> {
    batch.column_by_name(name)?.as_any().downcast_ref()
}

fn ids<'a>(batch: &'a RecordBatch, name: &str, valid: Range<usize>) -> Option<&'a [i64]> {
    let (ids, valid) = (column::<Int64Array>(batch, name)?.values(), valid.start as i64..valid.end as i64);
    ids.iter().all(|id| valid.contains(id)).then_some(ids)
}

fn times<'a>(batch: &'a RecordBatch, name: &str) -> Option<&'a [f64]> {
    let times = column::<Float64Array>(batch, name)?.values();
    times.iter().all(|time| time.is_finite()).then_some(times)
}

fn block(batch: &RecordBatch, [containers, paths]: [usize; 2]) -> Option<Vec<Anomaly>> {
    let (containers, paths) = (ids(batch, "container_id", 0..containers)?, ids(batch, "path_id", 1..paths)?);
    let (start, duration, severity) =
        (times(batch, "start")?, times(batch, "duration")?, times(batch, "severity")?);
    let [usual, score] = [column::<Float32Array>(batch, "usual")?, column(batch, "score")?];
    let small = |column: &Float32Array, row| if column.is_valid(row) { column.value(row) } else { f32::NAN };
    let anomaly = |row: usize| Anomaly {
        start: start[row],
        duration: duration[row],
        severity: severity[row],
        usual: small(usual, row),
        score: small(score, row),
        path: PathId(paths[row] as u32),
        container: ContainerId(containers[row] as u32),
        place: 0,
    };
    Some((0..batch.num_rows()).map(anomaly).collect())
}
