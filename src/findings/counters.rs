//! The answer of `ranklens counters`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::finding::{Claim, Finding, Wording};
use crate::analysis::counters::compatibility::{Compatibility, compare_regions};
use crate::analysis::counters::{self, Fitting, RegionScaling, Scaling};
use crate::analysis::words::{percent, shorten};
use crate::error::{Error, Result};
use crate::model::{Architecture, CounterTable, Problem, TimeUnit};

/// How many regions get a finding, and how many resources it names. The table has all.
const WORDED_REGIONS: usize = 3;
const WORDED_RESOURCES: usize = 2;
/// With fewer configurations, almost any counter fits.
const FEWEST_CONFIGURATIONS: usize = 5;
const SMALLEST_LOSS: f64 = 0.05;
const SMALLEST_IMPORTANCE: f64 = 0.05;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Counters {
    pub name: String,
    pub procs: Vec<f64>,
    pub findings: Vec<Finding>,
    /// The longest at the largest scale first.
    pub regions: Vec<Region>,
    /// The counters that belong to no resource, and were left out.
    pub ungrouped: BTreeSet<String>,
    pub comparisons: Vec<Compatibility>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Region {
    #[serde(flatten)]
    pub scaling: RegionScaling,
    verdict: String,
}

pub(crate) fn analyse(
    name: &str,
    table: &CounterTable,
    architecture: &Architecture,
    fitting: Fitting,
) -> Counters {
    let Scaling { regions, ungrouped } = counters::analyse(table, architecture, fitting);
    let word = |region| Finding::of(Claim::Loss(Loss::of(region, &table.procs)), TimeUnit::Seconds);
    let mut findings = Vec::from_iter(regions.iter().map(word));
    let with_verdict = |(scaling, finding): (_, &Finding)| Region { scaling, verdict: finding.text.clone() };
    let regions = regions.into_iter().zip(&findings).map(with_verdict).collect();
    findings.truncate(WORDED_REGIONS);
    Counters {
        name: name.into(),
        procs: table.procs.clone(),
        findings,
        regions,
        ungrouped,
        comparisons: Vec::new(),
        problems: table.problems.to_list(),
    }
}

impl Counters {
    pub fn scalings(&self) -> impl Iterator<Item = &RegionScaling> {
        self.regions.iter().map(|region| &region.scaling)
    }

    pub fn region(&self, name: &str) -> Result<&RegionScaling> {
        let nearest = || {
            self.scalings()
                .min_by_key(|region| strsim::levenshtein(name, &region.name))
                .map_or("", |region| &region.name)
        };
        let missing =
            || Error::Usage(format!("{} has no region '{name}'; the nearest is '{}'", self.name, nearest()));
        self.scalings().find(|region| region.name == name).ok_or_else(missing)
    }
}

/// Compares the named pairs, or else every region of one with every region of the other.
pub(crate) fn compare_all([a, b]: [&Counters; 2], pairs: &[[&str; 2]]) -> Result<Vec<Compatibility>> {
    const MOST: usize = 10_000;
    if a.procs != b.procs {
        return Err(Error::Input("the two applications were measured at different numbers of processes; choose common ones with --procs".into()));
    } else if pairs.is_empty() && a.regions.len() * b.regions.len() > MOST {
        return Err(Error::Usage(
            "there are more than 10,000 pairs of regions; choose some with --pair".into(),
        ));
    } else if pairs.is_empty() {
        return Ok(a
            .scalings()
            .flat_map(|own| b.scalings().map(move |other| compare_regions([own, other])))
            .collect());
    }
    pairs.iter().map(|[own, other]| Ok(compare_regions([a.region(own)?, b.region(other)?]))).collect()
}

/// A region's largest loss of efficiency.
#[derive(Clone, Debug)]
pub(super) struct Loss {
    region: String,
    loss: f64,
    at_procs: f64,
    configurations: usize,
    /// The resources that explain it, the best first.
    suspects: Vec<Suspect>,
}

#[derive(Clone, Debug)]
struct Suspect {
    resource: String,
    importance: f64,
    /// Its most important counter.
    counter: String,
}

impl Loss {
    fn of(region: &RegionScaling, procs: &[f64]) -> Self {
        let (&loss, &at_procs) = region
            .efficiency_loss
            .iter()
            .zip(procs)
            .max_by(|a, b| a.0.total_cmp(b.0))
            .unwrap_or((&0.0, &0.0));
        let suspect = |(resource, importance): (&String, &Option<f64>)| {
            let importance = importance.filter(|&importance| importance >= SMALLEST_IMPORTANCE)?;
            let counter = region.counters.iter().find(|counter| counter.resources.contains(resource))?;
            Some(Suspect { resource: resource.clone(), importance, counter: counter.name.clone() })
        };
        let suspects = region.importance.iter().filter_map(suspect).take(WORDED_RESOURCES).collect();
        Self { region: region.name.clone(), loss, at_procs, configurations: procs.len(), suspects }
    }
}

impl Wording for Loss {
    fn topic(&self) -> &'static str {
        "counters"
    }

    fn text(&self, _: TimeUnit) -> String {
        let Self { configurations, at_procs, .. } = self;
        let (name, loss) = (shorten(&self.region), percent(self.loss));
        if self.loss < SMALLEST_LOSS {
            return format!("{name} loses at most {loss} of its efficiency, so there is no loss to explain.");
        }
        let describe = |Suspect { resource, importance, counter }: &Suspect| {
            format!("{resource} ({importance:.2}, chiefly {counter})")
        };
        let cause = if *configurations < FEWEST_CONFIGURATIONS {
            format!(
                "With only {configurations} configurations almost any counter fits, so no cause can be named"
            )
        } else if self.suspects.is_empty() {
            "No resource's counters explain that".into()
        } else {
            format!("The loss follows {}", Vec::from_iter(self.suspects.iter().map(describe)).join(" and "))
        };
        format!("{name} loses {loss} of its efficiency at {at_procs} processes. {cause}.")
    }
}
