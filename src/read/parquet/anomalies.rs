//! The anomalies of a database. There may be many millions, so only numbers are read, by columns
//! and in parallel.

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
    let of_group = |&group: &usize| {
        let mut blocks = Vec::new();
        let table = Table::open(folder, "anomalies")?.with_columns(|name| COLUMNS.contains(&name));
        table
            .with_groups(vec![group])
            .batches(|batch| block(batch, counts).map(|block| blocks.push(block)))?;
        Ok(blocks)
    };
    let groups: Vec<Vec<Vec<Anomaly>>> =
        groups.par_iter().with_max_len(1).map(of_group).collect::<Result<_>>()?;
    Ok(groups.into_iter().flatten().collect())
}

fn column<'a, A: 'static>(batch: &'a RecordBatch, name: &str) -> Option<&'a A> {
    batch.column_by_name(name)?.as_any().downcast_ref()
}

fn block(batch: &RecordBatch, counts: [usize; 2]) -> Option<Vec<Anomaly>> {
    let ids = |name, first, end: usize| {
        let ids = column::<Int64Array>(batch, name)?.values();
        ids.iter().all(|id| (first..end as i64).contains(id)).then_some(ids)
    };
    let (containers, paths) = (ids("container_id", 0, counts[0])?, ids("path_id", 1, counts[1])?);
    let times = |name| {
        Some(column::<Float64Array>(batch, name)?.values())
            .filter(|times| times.iter().all(|time| time.is_finite()))
    };
    let (start, duration, severity) = (times("start")?, times("duration")?, times("severity")?);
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
