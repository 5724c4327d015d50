//! `anomalies` of a database in Parquet, in passes that each hold a few row groups at a time.

use std::sync::Arc;

use crate::analysis::anomalies::Detection;
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::{Filter, Selection};
use crate::analysis::anomalies::totals::{Census, Leaders, Totals};
use crate::error::Result;
use crate::findings::anomalies::{Anomalies, WORDED_FUNCTIONS};
use crate::model::{AnomalyTable, NameId};
use crate::read::Shelf;

pub(crate) fn anomalies_on(shelf: &Shelf, selection: &Selection) -> Result<Anomalies> {
    let mut census = Census::default();
    for wave in shelf.severities() {
        census = census.merge(Census::of_severities(&wave?, shelf.tree.len(), |&own| own));
    }
    let detection = without_anomalies(shelf, &census);
    let filter = Filter::new(&shelf.run, &detection, selection)?;
    let add_leaders = |sum: Leaders, wave: &Describer, functions: &[NameId]| {
        sum.merge(Leaders::of(wave, &filter, functions), &detection)
    };
    // Unless the selection puts others first, these get the findings, and need no further pass.
    let likely = census.most_severe_functions(&shelf.tree, WORDED_FUNCTIONS);
    let (totals, of_likely) = sum_over(shelf, &census, |(totals, leaders): (Totals, Leaders), wave| {
        (
            totals.merge(Totals::of(wave, &filter, selection.bins), &detection),
            add_leaders(leaders, wave, &likely),
        )
    })?;
    Anomalies::of_totals(&Describer::new(&shelf.run, &detection), &totals, selection, |functions| {
        if functions.iter().all(|name| likely.contains(name)) {
            return Ok(of_likely);
        }
        sum_over(shelf, &census, |sum, wave| add_leaders(sum, wave, functions))
    })
}

fn without_anomalies(shelf: &Shelf, census: &Census) -> Detection {
    let table = AnomalyTable { tree: shelf.tree.clone(), blocks: Vec::new() };
    Detection::of_some(&shelf.run, Arc::new(table), None, Vec::new(), census)
}

fn sum_over<T: Default>(shelf: &Shelf, census: &Census, add: impl Fn(T, &Describer) -> T) -> Result<T> {
    let (mut sum, mut detection, mut earlier) = (T::default(), without_anomalies(shelf, census), 0);
    for wave in shelf.anomalies() {
        let table = Arc::make_mut(&mut detection.table);
        table.blocks = wave?;
        detection.first_numbers = table.first_numbers().iter().map(|first| first + earlier).collect();
        earlier += table.blocks.iter().map(|block| block.len() as u64).sum::<u64>();
        sum = add(sum, &Describer::new(&shelf.run, &detection));
    }
    Ok(sum)
}
