//! The answer of `ranklens diff`.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::finding::{Claim, Finding, Wording};
use super::phase::{About, require_calls, require_same};
use crate::analysis::divergence::kernels::Slice;
use crate::analysis::divergence::sites::{Racer, Site};
use crate::analysis::divergence::{
    Cause, Channel, Differences, OtherSize, RankMatching, Unseen, differences,
};
use crate::analysis::words::counted;
use crate::error::Result;
use crate::model::{Run, Scope, TimeUnit};

/// How many causes get a finding of their own. So does the first in data. The others are counted.
const WORDED_CAUSES: usize = 4;

pub(super) const CUT_END: &str = "what ranks did after their traces end, short of MPI_Finalize";

/// The result of `ranklens diff`. Each later run is compared with the first, and counts are summed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// How many receives got another message.
    pub differing_receives: u64,
    /// How many messages only one of two runs has.
    pub unpaired_messages: u64,
    /// What the times count: the unit of all runs, or seconds if theirs differ.
    pub time_unit: TimeUnit,
    /// The part of the run that it is about.
    #[serde(flatten)]
    pub(crate) about: About,
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// The causes, and then the consequences. The earliest cause comes first, unless data ranks them.
    pub sites: Vec<Site>,
    /// What the inputs do not show, and where the runs may differ unnoticed.
    pub unseen: Vec<&'static str>,
    /// For each rank of the first run, its rank in the second, or `None` if that is undecidable.
    pub rank_map: Vec<Option<u32>>,
    /// For the method `meta-score`, up to 256 ranks: the distances of those that pass its filter.
    pub rank_distances: Vec<Vec<Option<f64>>>,
    /// The runs that behaved alike, counted from 1, the largest group first.
    pub groups: Vec<Vec<usize>>,
    /// `collective` or `logical time`.
    pub sliced_by: &'static str,
    /// The kernel distances.
    pub slices: Vec<Slice>,
    /// The answer in one line.
    #[serde(skip)]
    pub(crate) headline: String,
    #[serde(skip)]
    pub(crate) channels: Vec<Channel>,
    #[serde(skip)]
    pub(crate) chain_names: Vec<String>,
    /// The ranks that `rank_map` is about. A part of a run lacks some.
    #[serde(skip)]
    pub(crate) mapped_ranks: Vec<u32>,
    /// How many each run has, or 0 if that is unknown.
    #[serde(skip)]
    pub(crate) ranks: Vec<usize>,
}

/// What shows a finding of [`Divergence`].
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grounds {
    /// Their indices.
    Sites(Vec<usize>),
    /// Those of two runs, counted from 0.
    Ranks([usize; 2]),
}

/// Compares the communication of two or more runs of one program.
///
/// # Errors
/// If there are fewer, or one has no messages and no MPI calls.
pub fn diff(runs: &[&Run], matching: &RankMatching) -> Result<Divergence> {
    require_same(runs)?;
    runs.iter().try_for_each(|run| require_calls(run))?;
    Ok(Divergence::of(differences(runs, matching)?, About::of(runs)))
}

impl Divergence {
    pub(crate) fn of(found: Differences, about: About) -> Self {
        let word = |claim| Finding::of(Claim::Difference(claim), found.time_unit);
        Self {
            findings: claims(&found, about.scope).into_iter().map(word).collect(),
            headline: headline(&found, about.scope),
            unseen: unseen_in_words(&found.unseen),
            differing_receives: found.differing_receives,
            unpaired_messages: found.unpaired_messages,
            time_unit: found.time_unit,
            about,
            sites: found.sites,
            rank_map: found.rank_map.values().copied().collect(),
            mapped_ranks: found.rank_map.into_keys().collect(),
            rank_distances: found.rank_distances,
            groups: found.groups,
            sliced_by: found.sliced_by,
            slices: found.slices,
            channels: found.channels,
            chain_names: found.chain_names,
            ranks: found.ranks,
        }
    }

    /// None for a finding on what the input does not show.
    pub(crate) fn grounds(&self, finding: &Finding) -> Option<Grounds> {
        let Claim::Difference(claim) = &finding.claim else { return None };
        let sites = |is_meant: &dyn Fn(&Site) -> bool| {
            let indices = self.sites.iter().positions(|site| site.count > site.from_size && is_meant(site));
            Grounds::Sites(indices.collect())
        };
        Some(match claim {
            Difference::OtherSize(other) => Grounds::Ranks([0, other.run - 1]),
            Difference::Cause { site, .. } => sites(&|own| own.place == site.place),
            Difference::MoreCauses(_) => sites(&|own| own.kind != Cause::Consequence && !self.words(own)),
            Difference::Consequences { .. } | Difference::FromOutside { .. } => {
                sites(&|own| own.kind == Cause::Consequence)
            }
            Difference::Unseen(_) => return None,
        })
    }

    /// Whether a site has a finding of its own.
    fn words(&self, site: &Site) -> bool {
        self.findings.iter().any(|finding| {
            matches!(&finding.claim, Claim::Difference(Difference::Cause { site: own, .. }) if own.place == site.place)
        })
    }
}

fn headline(found: &Differences, scope: Scope) -> String {
    let runs = if scope.is_cropped() { "Within this part, the runs" } else { "The runs" };
    let mut counts = Vec::new();
    if found.differing_receives > 0 {
        counts.push(format!("{} got another message", counted(found.differing_receives, "receive")));
    }
    if found.unpaired_messages > 0 {
        counts.push(format!("only one run has {}", counted(found.unpaired_messages, "message")));
    }
    match found.sites.len() as u64 {
        0 if found.unseen.is_empty() && found.is_data_compared => format!(
            "{runs} communicate identically in calls, peers, tags, sizes and data{}",
            if found.ignores_data { ", but for what is ignored" } else { "" }
        ),
        0 if found.unseen.is_empty() => format!(
            "{runs} communicate identically in calls, peers, tags and sizes; data and operators are not compared"
        ),
        0 => "No difference shows in what could be compared".into(),
        _ if found.other_size.is_some() => "The runs have different numbers of ranks".into(),
        sites if counts.is_empty() => format!("The runs differ at {}", counted(sites, "site")),
        _ => format!("The runs differ: {}", counts.join(", and ")),
    }
}

pub(super) fn unseen_in_words(unseen: &BTreeSet<Unseen>) -> Vec<&'static str> {
    let in_words = |unseen: &Unseen| match unseen {
        Unseen::CutEnd => CUT_END,
        Unseen::Unfollowed => "what some calls communicated, since they were not followed",
        Unseen::Wildcards => "which receives were wildcards",
        Unseen::Polls => "which polls failed",
        Unseen::FailedPolls => "where polls failed, or what they looked for",
        Unseen::UntriedPolls => {
            "what the program does when a poll keeps failing that succeeded at once, or nearly so, in this run"
        }
        Unseen::Requests => {
            "which requests calls such as MPI_Waitany were given, and so whether all had a choice"
        }
        Unseen::Collectives => "the communicators or sizes of collectives",
        Unseen::Envelopes => "the tags or sizes of messages",
        Unseen::Fetched => "what atomics returned, or what racing accesses read or left",
        Unseen::Overlaps => {
            "whether some unordered one-sided accesses overlap, as with datatypes that have gaps, or a rank's own loads and stores"
        }
        Unseen::SharedPointers => "in which order ranks moved a file's shared pointer",
        Unseen::Turns => "what a loop did between its polls, which failed more often in one run",
        Unseen::PollOrder => "whether it matters that a loop's polls succeeded in another order",
        Unseen::Places => "which places of windows were accessed, and so which accesses race",
        Unseen::Addresses => "which places of dynamic windows were accessed",
        Unseen::Unhashed => {
            "whether data differs that is not hashed, as on a device, in a window or a file, or of a truncated message"
        }
        Unseen::DataOfSome => {
            "whether data differs between two runs of which only one was recorded with --contents, so those are compared without it"
        }
        Unseen::FarRanks => {
            "whether hundreds of ranks that are alike can be told apart, as only the matches that fit nearby ranks best were tried in full"
        }
        Unseen::LateEvents => {
            "whether ranks that begin alike differ later, as only their early events are matched"
        }
    };
    unseen.iter().map(in_words).collect()
}

pub(super) fn cannot_tell(unseen: &[&str]) -> String {
    format!("From this input, ranklens cannot tell {}.", unseen.join("; nor "))
}

#[derive(Clone, Debug)]
pub(super) enum Difference {
    OtherSize(OtherSize),
    Cause {
        site: Box<Site>,
        opening: &'static str,
    },
    MoreCauses(usize),
    Consequences {
        differences: u64,
        sites: usize,
        causes: usize,
    },
    /// Consequences of which some cause may lie outside the phase. This is the earliest there.
    FromOutside {
        differences: u64,
        site: Box<Site>,
        has_causes: bool,
        scope: Scope,
    },
    Unseen(Vec<&'static str>),
}

fn claims(found: &Differences, scope: Scope) -> Vec<Difference> {
    // What another number of ranks explains follows from no site.
    let (causes, consequences): (Vec<&Site>, Vec<&Site>) = found
        .sites
        .iter()
        .filter(|site| site.count > site.from_size)
        .partition(|site| site.kind != Cause::Consequence);
    let mut claims = Vec::from_iter(found.other_size.map(Difference::OtherSize));
    let first_data = causes.iter().position(|site| site.kind == Cause::Data);
    let worded =
        Vec::from_iter((0..causes.len()).filter(|&index| index < WORDED_CAUSES || Some(index) == first_data));
    for &index in &worded {
        let opening = match index {
            // With data, the list is no longer in order of time. A part may lack the first.
            0 if found.is_data_compared || scope.is_cropped() => "The runs differ",
            0 => "The runs first differ",
            _ => "They also differ",
        };
        claims.push(Difference::Cause { site: Box::new(causes[index].clone()), opening });
    }
    if causes.len() > worded.len() {
        claims.push(Difference::MoreCauses(causes.len() - worded.len()));
    }
    let differences = consequences.iter().map(|site| site.count - site.from_size).sum();
    if let Some(site) = found.outside.clone().filter(|_| differences > 0) {
        claims.push(Difference::FromOutside {
            differences,
            site: Box::new(site),
            has_causes: !causes.is_empty(),
            scope,
        });
    } else if differences > 0 && !causes.is_empty() {
        claims.push(Difference::Consequences {
            differences,
            sites: consequences.len(),
            causes: causes.len(),
        });
    }
    if !found.unseen.is_empty() {
        claims.push(Difference::Unseen(unseen_in_words(&found.unseen)));
    }
    claims
}

impl Wording for Difference {
    fn topic(&self) -> &'static str {
        "diff"
    }

    fn text(&self, unit: TimeUnit) -> String {
        match *self {
            Self::OtherSize(OtherSize { run, ranks, ranks_of_first }) => format!(
                "The runs have different numbers of ranks: {ranks_of_first} in run 1, and {ranks} in run {run}. What differs between these two is taken to follow from that."
            ),
            Self::Cause { ref site, opening } => cause_in_words(site, opening, unit),
            Self::FromOutside { differences, ref site, has_causes, scope } => format!(
                "{} within the {scope} {} from {}what differs outside it, where the first cause is {}.",
                counted(differences, "difference"),
                if differences == 1 { "follows" } else { "follow" },
                if has_causes { "that, or from " } else { "" },
                site.place.in_words()
            ),
            Self::Unseen(ref unseen) => cannot_tell(unseen),
            Self::MoreCauses(more) => format!("The sites have {}.", counted(more as u64, "more cause")),
            Self::Consequences { differences, sites, causes } => format!(
                "The other {}, at {}, {} from {}.",
                counted(differences, "difference"),
                counted(sites as u64, "site"),
                if differences == 1 { "follows" } else { "follow" },
                if causes == 1 { "it" } else { "these" }
            ),
        }
    }

    fn time_at_stake(&self) -> Option<f64> {
        let Self::Cause { site, .. } = self else { return None };
        range_of_times(site).map(|(least, most)| most - least)
    }
}

/// The least and the most time that a run spent at a site, if any spent some.
fn range_of_times(site: &Site) -> Option<(f64, f64)> {
    let least = site.times.iter().copied().fold(f64::INFINITY, f64::min);
    let most = site.times.iter().copied().fold(0.0, f64::max);
    (most > 0.0).then_some((least, most))
}

fn cause_in_words(site: &Site, opening: &str, unit: TimeUnit) -> String {
    let aftermath = site.aftermath.as_ref().map_or(String::new(), |words| format!(" {words}."));
    let differences = counted(site.count - site.from_size, "difference");
    if site.kind == Cause::Data {
        return format!("{opening} in their data. {}. This site has {differences}.{aftermath}", site.first);
    }
    let what = match (site.kind, site.inferred) {
        (Cause::Race, false) => "a race",
        (Cause::Race, true) => match site.racer {
            Some(Racer::Receive) => "what looks like a race (the input has no wildcard flags)",
            Some(Racer::Threads) => "what looks like a race (the input does not show what orders threads)",
            Some(Racer::Access) => {
                "what looks like a race (the input does not show what was read or written)"
            }
            _ => "what looks like a race (the input does not show all that it decided)",
        },
        (Cause::Program, false) => "a choice of the program's own",
        (Cause::Program, true) => {
            "what looks like a choice of the program's own (the input shows no race before it)"
        }
        _ => "something of which the input cannot tell whether it raced",
    };
    let mut text = format!(
        "{opening} through {what}: {}. {}. This site has {differences}",
        site.place.in_words(),
        site.first
    );
    if let Some((least, most)) = range_of_times(site)
        && unit.duration(least) != unit.duration(most)
    {
        text += &format!(", and its time varies from {} to {}", unit.duration(least), unit.duration(most));
    }
    text + "." + &aftermath
}
