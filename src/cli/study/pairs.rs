//! The pairs of regions that a configuration asks to compare.

use crate::cli::counters;
use crate::cli::terminal::{self, Page};
use crate::error::{Error, Result};
use crate::findings::counters::{Counters, compare_all, compare_runtimes};
use crate::read::dashing::config::Block;

pub(super) struct Application {
    /// That of its block.
    pub id: String,
    pub counters: Counters,
}

/// Two regions, each of the application with that index.
struct Pair {
    applications: [usize; 2],
    regions: [String; 2],
}

impl Pair {
    /// Gives what `compare` makes of it, and the first application, which keeps that.
    fn compared<'a, T>(
        &self,
        applications: &'a mut [Application],
        compare: impl FnOnce([&Counters; 2], [&str; 2]) -> Result<T>,
    ) -> Result<(T, &'a mut Counters)> {
        let sides = self.applications.map(|index| &applications[index].counters);
        Ok((
            compare(sides, self.regions.each_ref().map(String::as_str))?,
            &mut applications[self.applications[0]].counters,
        ))
    }
}

/// A pair is `app:region,app:region`, or two regions of the first two applications. `key` lists it.
fn parse_pair(applications: &[Application], key: &str, pair: &str) -> Result<Pair> {
    let find = |text: &'_ str, default: usize| {
        let named = applications.iter().enumerate().find_map(|(index, own)| {
            let region = [&own.id, &own.counters.name].iter().find_map(|name| {
                text.trim()
                    .strip_prefix(name.as_str())?
                    .strip_prefix(':')
                    .filter(|rest| !rest.starts_with(':'))
            })?;
            Some((index, region.to_owned()))
        });
        named.unwrap_or((default.min(applications.len() - 1), text.trim().into()))
    };
    // A region's name may have commas too.
    let splits = Vec::from_iter(
        pair.match_indices(',').map(|(at, _)| [find(&pair[..at], 0), find(&pair[at + 1..], 1)]),
    );
    let exists = |split: &&[(usize, String); 2]| {
        split.iter().all(|(index, region)| applications[*index].counters.region(region).is_ok())
    };
    let malformed = || Error::Input(format!("{key}: '{pair}' should be like appA:regionA,appB:regionB"));
    let [(a, own), (b, other)] =
        splits.iter().find(exists).or(splits.first()).cloned().ok_or_else(malformed)?;
    Ok(Pair { applications: [a, b], regions: [own, other] })
}

pub(super) fn describe_compatibility(
    page: &mut Page,
    applications: &mut [Application],
    pairs: &[String],
) -> Result<()> {
    for pair in pairs {
        let pair = parse_pair(applications, "compat_pairs", pair)?;
        let (compared, keeper) =
            pair.compared(applications, |sides, regions| compare_all(sides, &[regions]))?;
        keeper.comparisons.extend(compared);
    }
    applications.iter().for_each(|own| counters::comparisons(page, &own.counters.comparisons, usize::MAX));
    Ok(())
}

fn add_runtimes(page: &mut Page, applications: &mut [Application], pair: &str) -> Result<()> {
    let pair = parse_pair(applications, "runtime_pairs", pair)?;
    let (compared, keeper) = pair.compared(applications, compare_runtimes)?;
    counters::runtimes(page, &compared, &keeper.workers);
    keeper.runtime_comparisons.push(compared);
    Ok(())
}

/// What cannot be compared is skipped, since the other tasks do not depend on it.
pub(super) fn describe_runtimes(page: &mut Page, applications: &mut [Application], main: &Block) {
    match main.get::<Vec<String>>("runtime_pairs") {
        Ok(Some(pairs)) if !applications.is_empty() => {
            for pair in pairs {
                add_runtimes(page, applications, &pair).unwrap_or_else(|error| {
                    terminal::warn(format_args!("runtime_compare skips '{pair}': {error}"))
                });
            }
        }
        Ok(_) => terminal::warn(format_args!(
            "runtime_compare is skipped: it needs counters, and `runtime_pairs` in {}",
            main.id
        )),
        Err(error) => terminal::warn(format_args!("runtime_compare is skipped: {error}")),
    }
}
