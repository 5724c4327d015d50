//! The answer of `ranklens counters`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::finding::{Claim, Finding, Wording};
use super::phase::{About, require_same_bounds};
use crate::analysis::counters::compatibility::{Compatibility, compare_regions};
use crate::analysis::counters::loads::{self, Load, Measured, RuntimeComparison};
use crate::analysis::counters::sampled::{
    Account, Part, Sampled, is_measured, tabulate, with_system_resources,
};
use crate::analysis::counters::{self, Fitting, RegionScaling, Scaling};
use crate::analysis::words::{bytes, count, percent, short_name, shorten};
use crate::error::{Error, Result};
use crate::model::{Architecture, CounterTable, Problem, Run, TimeUnit};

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
    /// Why there are no comparisons. Only the page has it, since a command fails instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// Empty unless the input has the values of single processes.
    pub load_imbalance: Vec<Load>,
    pub runtime_comparisons: Vec<RuntimeComparison>,
    pub problems: Vec<Problem>,
    #[serde(flatten)]
    pub of_runs: Option<OfRuns>,
    /// What `procs` counts.
    #[serde(skip)]
    pub workers: String,
}

/// What limits the answer where sampled runs are the input.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct OfRuns {
    #[serde(flatten)]
    pub about: About,
    /// The resources of which nothing was counted.
    pub unjudged: Vec<String>,
    /// The events that some run was asked for, and did not count.
    pub missing_events: BTreeSet<String>,
    /// The functions that have enough samples at one size, and none at another.
    pub absent: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Region {
    #[serde(flatten)]
    pub scaling: RegionScaling,
    verdict: String,
    /// Why its importances are not to be trusted, if they are not.
    doubt: Option<&'static str>,
}

pub(crate) fn analyse(
    name: &str,
    table: &CounterTable,
    architecture: &Architecture,
    fitting: Fitting,
) -> Counters {
    explain(name, table, architecture, fitting, "processes", &BTreeMap::new())
}

/// For sampled runs, each with its name. If `sizes` names any, only those are taken.
pub(crate) fn analyse_runs(
    name: &str,
    runs: &[(String, &Run)],
    sizes: &[u32],
    architecture: Architecture,
    fitting: Fitting,
) -> Result<Counters> {
    let unnamed = Vec::from_iter(runs.iter().map(|own| own.1));
    require_same_bounds(&unnamed)?;
    let Sampled { table, worker, accounts, absent, missing_events } = tabulate(runs, sizes)?;
    let architecture = with_system_resources(architecture);
    let mut found = explain(name, &table, &architecture, fitting, &format!("{worker}s"), &accounts);
    let resources = architecture.resources.into_iter().map(|(resource, _)| resource);
    let unjudged =
        resources.filter(|resource| found.scalings().all(|region| region.importance[resource].is_none()));
    let of_runs = OfRuns { about: About::of(&unnamed), unjudged: unjudged.collect(), missing_events, absent };
    if !of_runs.unjudged.is_empty() {
        found.findings.push(Finding::of(Claim::Unjudged(of_runs.clone()), TimeUnit::Seconds));
    }
    Ok(Counters { of_runs: Some(of_runs), ..found })
}

fn explain(
    name: &str,
    table: &CounterTable,
    architecture: &Architecture,
    fitting: Fitting,
    workers: &str,
    accounts: &BTreeMap<String, Account>,
) -> Counters {
    let Scaling { regions, loads, ungrouped } = counters::analyse(table, architecture, fitting);
    let judge = |scaling: RegionScaling| {
        let loss = Loss::of(&scaling, &table.procs, workers, accounts.get(&scaling.name));
        let doubt = loss.doubt();
        let finding = Finding::of(Claim::Loss(loss), TimeUnit::Seconds);
        (Region { scaling, verdict: finding.text.clone(), doubt }, finding)
    };
    let (regions, mut findings): (Vec<_>, Vec<_>) = regions.into_iter().map(judge).unzip();
    findings.truncate(WORDED_REGIONS);
    Counters {
        name: name.into(),
        procs: table.procs.clone(),
        findings,
        regions,
        ungrouped,
        comparisons: Vec::new(),
        refusal: None,
        load_imbalance: loads,
        runtime_comparisons: Vec::new(),
        problems: table.problems.to_list(),
        of_runs: None,
        workers: workers.into(),
    }
}

impl Counters {
    pub fn scalings(&self) -> impl Iterator<Item = &RegionScaling> {
        self.regions.iter().map(|region| &region.scaling)
    }

    fn measured(&self, region: &str) -> Result<Measured<'_>> {
        Ok(Measured { application: &self.name, procs: &self.procs, region: self.region(region)? })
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
        let [own, other] = [a, b].map(|side| format!("{} at {}", side.name, side.procs.iter().join(", ")));
        return Err(Error::Input(format!(
            "the two applications were measured at different numbers of processes ({own}; {other}); \
             choose common ones with --procs"
        )));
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

/// Compares the runtimes of a region of each application.
pub(crate) fn compare_runtimes([a, b]: [&Counters; 2], [own, other]: [&str; 2]) -> Result<RuntimeComparison> {
    let comparison = loads::compare_runtimes([a.measured(own)?, b.measured(other)?]);
    if comparison.procs.is_empty() {
        let cause = format!("{} and {} were measured at no common number of processes", a.name, b.name);
        return Err(Error::Input(cause));
    }
    Ok(comparison)
}

/// A region's largest loss of efficiency.
#[derive(Clone, Debug)]
pub(super) struct Loss {
    region: String,
    loss: f64,
    at_procs: f64,
    workers: String,
    configurations: usize,
    /// For a sampled function.
    account: Option<Account>,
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
    fn of(region: &RegionScaling, procs: &[f64], workers: &str, account: Option<&Account>) -> Self {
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
        let fitted =
            region.importance.iter().filter(|(resource, _)| account.is_none() || !is_measured(resource));
        let suspects = fitted.filter_map(suspect).take(WORDED_RESOURCES).collect();
        Self {
            region: region.name.clone(),
            loss,
            at_procs,
            workers: workers.into(),
            configurations: procs.len(),
            account: account.cloned(),
            suspects,
        }
    }

    fn doubt(&self) -> Option<&'static str> {
        if self.loss < SMALLEST_LOSS {
            Some("there is no loss to explain")
        } else if self.account.as_ref().is_some_and(|account| !account.is_sure) {
            Some("there are too few samples to tell the loss from chance")
        } else if self.configurations < FEWEST_CONFIGURATIONS {
            Some("with so few configurations almost any fitted counter explains the loss")
        } else {
            None
        }
    }
}

impl Wording for Loss {
    fn topic(&self) -> &'static str {
        "counters"
    }

    fn text(&self, _: TimeUnit) -> String {
        let Self { configurations, at_procs, workers, account, .. } = self;
        let name = if account.is_some() { short_name(&self.region) } else { shorten(&self.region) };
        let loss = percent(self.loss);
        if *configurations < 2 {
            return format!("{name} has only one configuration, which cannot show a loss of efficiency.");
        } else if self.loss < SMALLEST_LOSS {
            return format!("{name} loses at most {loss} of its efficiency, so there is no loss to explain.");
        }
        let describe = |Suspect { resource, importance, counter }: &Suspect| {
            format!("{resource} ({importance:.2}, chiefly {counter})")
        };
        let cause = if *configurations < FEWEST_CONFIGURATIONS && account.is_some() {
            format!(
                "With only {configurations} sizes almost any counter fits, so none can tell why it computes longer"
            )
        } else if *configurations < FEWEST_CONFIGURATIONS {
            format!(
                "With only {configurations} configurations almost any counter fits, so no cause can be named"
            )
        } else if self.suspects.is_empty() && account.is_some() {
            "No event that was counted explains why it computes longer".into()
        } else if self.suspects.is_empty() {
            "No resource's counters explain that".into()
        } else {
            format!("The loss follows {}", Vec::from_iter(self.suspects.iter().map(describe)).join(" and "))
        };
        let lost = format!("{loss} of its efficiency at {at_procs} {workers}");
        match account {
            None => format!("{name} loses {lost}. {cause}."),
            Some(Account { is_sure: false, .. }) => {
                format!("{name} seems to lose {lost}, but has too few samples to tell that from chance.")
            }
            Some(Account { is_mpi: true, .. }) => {
                format!("{name} loses {lost}. `ranklens waits` tells whether ranks wait there, and for whom.")
            }
            // Where the time went is measured. Only that in the function's own code needs the fit to explain it.
            Some(account) if account.parts.iter().any(|own| own.0 == Part::Computing) => {
                format!("{name} loses {lost}. {}. {cause}.", time_lost(account))
            }
            Some(account) => format!("{name} loses {lost}. {}.", time_lost(account)),
        }
    }
}

fn time_lost(Account { parts, faults, bytes: moved, .. }: &Account) -> String {
    let describe = |&(part, share): &(Part, f64)| {
        let place = match part {
            Part::Computing => "computing",
            Part::Kernel => "in the kernel",
            Part::Blocked => "blocked",
            Part::Queued => "waiting for a core",
            Part::Imbalance => "from uneven shares of it",
        };
        format!("{} is {place}", percent(share))
    };
    let mut text = format!("Of the time lost, {}", Vec::from_iter(parts.iter().map(describe)).join(", "));
    if let Some([from, to]) = faults.map(|own| own.map(roughly)) {
        text += &format!("; its page faults grow from about {from} to {to}");
    }
    if let Some([from, to]) = moved.map(|own| own.map(|moved| bytes(moved as u64))) {
        text += &format!("; what it reads and writes grows from about {from} to {to}");
    }
    text
}

/// With two significant digits.
fn roughly(number: f64) -> String {
    let step = 10_f64.powf((number.log10().floor() - 1.0).max(0.0));
    count(((number / step).round() * step) as u64)
}

impl Wording for OfRuns {
    fn topic(&self) -> &'static str {
        "counters"
    }

    fn text(&self, _: TimeUnit) -> String {
        let advice = match Vec::from_iter(self.missing_events.iter().map(String::as_str)).join(", ") {
            missing if missing.is_empty() => {
                "`ranklens record --events` counts more, where the machine can".into()
            }
            missing => format!("Some or all of the runs could not count {missing}"),
        };
        format!("Not judged, since none of their events was counted: {}. {advice}.", self.unjudged.join(", "))
    }
}
