//! What CSV and HDF5 share: series of values, of which the complete ones make a table.

use indexmap::IndexMap;

use crate::model::{CounterTable, Place, ProblemKind, Problems, Region};

const INCOMPLETE: &ProblemKind = &ProblemKind { name: "incomplete-series", action: "left it out" };

pub(super) const MOST_VALUES: usize = 20_000_000;
pub(super) const MOST_CONFIGURATIONS: usize = 1000;
pub(super) const TOO_MANY_CONFIGURATIONS: &str = "it has more than 1,000 configurations, which is the limit";
/// Its square is still a number.
pub(super) const LARGEST_VALUE: f64 = 1e150;

/// By region and counter: the first place, and a value for each configuration.
pub(super) type Series = IndexMap<String, IndexMap<String, (Place, Vec<Option<f64>>)>>;

pub(super) fn is_runtime(name: &str) -> bool {
    name.eq_ignore_ascii_case(CounterTable::RUNTIME)
}

pub(super) fn tabulate(procs: Vec<u32>, series: Series) -> Result<CounterTable, String> {
    let (mut regions, mut problems) = (Vec::new(), Problems::default());
    for (name, all) in series {
        let (mut runtime, mut counters) = (None, Vec::new());
        for (counter, (place, values)) in all {
            match values.into_iter().collect::<Option<Vec<f64>>>() {
                Some(values) if is_runtime(&counter) => {
                    runtime = Some(values).filter(|times| times.iter().all(|&time| time > 0.0))
                }
                Some(values) => counters.push((counter, values)),
                None => problems.note(INCOMPLETE, place, || format!("{counter} of {name} lacks a value")),
            }
        }
        match runtime {
            Some(runtime) => regions.push(Region {
                name,
                runtime,
                counters,
                known_shares: Default::default(),
                open_share: 1.0,
                per_process: Default::default(),
            }),
            None => problems.note(INCOMPLETE, Place::End, || {
                format!("the region {name} lacks a Runtime above 0 for some configuration")
            }),
        }
    }
    if regions.is_empty() {
        return Err("no region has a counter named Runtime, above 0, for every configuration".into());
    }
    Ok(CounterTable { procs: procs.into_iter().map(f64::from).collect(), regions, problems })
}
