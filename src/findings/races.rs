//! The answer of `ranklens races`.

use serde::Serialize;

use super::divergence::{CUT_END, cannot_tell, unseen_in_words};
use super::finding::{Claim, Finding, Wording};
use super::phase::{About, require_calls};
use crate::analysis::divergence::races::{Prediction, predict};
use crate::analysis::divergence::sites::{Racer, Site};
use crate::analysis::words::{count, counted};
use crate::error::Result;
use crate::model::{Problem, Run, TimeUnit};

/// How many sites get a finding. The table has all.
const WORDED_SITES: usize = 3;

/// The result of `ranklens races`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Races {
    /// How many receives take any sender, or `None` if the input does not tell.
    pub wildcard_receives: Option<u64>,
    /// How many further ones got a message that the input does not show.
    #[serde(skip)]
    pub(crate) untraced_receives: u64,
    /// The part of the run that it is about.
    #[serde(flatten)]
    pub(crate) about: About,
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// The sites of the receives, polls, completions and one-sided accesses that race, the most often first.
    pub sites: Vec<Site>,
    /// What the input does not show, and where there may be further races.
    pub unseen: Vec<&'static str>,
    /// What was repaired or lost while reading.
    pub problems: Vec<Problem>,
}

/// Predicts races from one run.
///
/// # Errors
/// If the run has no messages and no MPI calls.
pub fn find_races(run: &Run) -> Result<Races> {
    require_calls(run)?;
    let Prediction { wildcard_receives, untraced_receives, sites, unseen } = predict(run)?;
    let unseen = unseen_in_words(&unseen);
    let mut claims =
        Vec::from_iter(sites.iter().take(WORDED_SITES).map(|site| Race::Site(Box::new(site.clone()))));
    claims.extend((!unseen.is_empty()).then(|| Race::Unseen(unseen.clone())));
    let findings = claims.into_iter().map(|claim| Finding::of(Claim::Race(claim), run.time_unit())).collect();
    Ok(Races {
        wildcard_receives,
        untraced_receives,
        about: About::of(&[run]),
        findings,
        sites,
        unseen,
        problems: run.problems(),
    })
}

impl Races {
    /// The answer in one line.
    pub(crate) fn headline(&self) -> String {
        let total = |racer| -> u64 {
            self.sites.iter().filter(|site| site.racer == Some(racer)).map(|site| site.count).sum()
        };
        let receives = total(Racer::Receive);
        let mut parts = vec![match self.wildcard_receives {
            Some(all) => {
                format!(
                    "{} of {} could have got another message",
                    count(receives),
                    counted(all, "wildcard receive")
                )
            }
            None => format!(
                "This input has no wildcard flags, so it cannot tell what races; {} would have had a choice",
                counted(receives, "receive")
            ),
        }];
        if self.wildcard_receives > Some(0) && self.unseen.contains(&CUT_END) {
            parts[0] += " of those sent before the traces end";
        }
        if self.untraced_receives > 0 {
            parts.push(format!(
                "{} may have raced unseen, since the input does not show which message came",
                counted(self.untraced_receives, "further wildcard receive")
            ));
        }
        for (racer, noun) in [(Racer::Poll, "poll"), (Racer::Access, "one-sided call")] {
            parts.extend((total(racer) > 0).then(|| format!("{} raced", counted(total(racer), noun))));
        }
        let named = self.sites.iter().filter(|site| site.racer == Some(Racer::Completion));
        for (inferred, verb) in [(false, "had"), (true, "may have had")] {
            let calls = named.clone().filter(|site| site.inferred == inferred).map(|site| site.count).sum();
            parts.extend(
                (calls > 0).then(|| format!("{} {verb} a choice of requests", counted(calls, "call"))),
            );
        }
        parts.join("; ")
    }
}

#[derive(Clone, Debug)]
pub(super) enum Race {
    Site(Box<Site>),
    Unseen(Vec<&'static str>),
}

impl Wording for Race {
    fn topic(&self) -> &'static str {
        "races"
    }

    fn text(&self, _: TimeUnit) -> String {
        let site = match self {
            Self::Site(site) => site,
            Self::Unseen(unseen) => return cannot_tell(unseen),
        };
        let (noun, what) = match site.racer {
            Some(Racer::Poll) => {
                ("poll", "failed and let the program do something else first, so timing sets what it does")
            }
            Some(Racer::Access) => ("one-sided call", "could have returned or left another value"),
            Some(Racer::Completion) if site.inferred => {
                ("call", "could have returned another request, if given it, which this input does not tell")
            }
            Some(Racer::Completion) => ("call", "could have returned other requests"),
            _ if site.inferred => (
                "receive",
                "could have got another message, if they are wildcards, which this input does not tell",
            ),
            _ => ("receive", "could have got another message"),
        };
        format!("{}: {} {what}. {}.", site.place.in_words(), counted(site.count, noun), site.first)
    }
}
