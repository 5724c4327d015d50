//! What pairs of runs with different answers say of where the cause lies.

use std::collections::BTreeMap;

use super::{Aim, Sites, Trials};

/// Two runs with different answers.
#[derive(Clone)]
pub(super) struct Lead {
    pub runs: [usize; 2],
    /// The sites that were made to differ, or left to.
    pub moved: Sites,
    /// Those that were to be alike, and could not be: they got other messages, or were called more or less often.
    pub followers: Sites,
}

/// The leads, sorted by how far they have been followed.
pub(super) struct Leads {
    /// For each site, a pair that differs in nothing else.
    pub witnesses: BTreeMap<usize, Lead>,
    /// For each further site, a pair in which only it was moved, and others followed.
    pub suspects: BTreeMap<usize, Lead>,
    /// Sites among which a cause lies, and that halving does not tell apart.
    pub tangled: Sites,
    /// The smallest lead that none of those explains, and how to narrow it.
    pub open: Option<(Lead, Aim)>,
}

impl Lead {
    /// The runs that take either half of its sites from one run, and all else from the other.
    fn crosses(&self, trials: &Trials) -> [Aim; 2] {
        // A run that ended early leaves more to chance.
        let [first, second] = self.runs;
        let [base, donor] = if trials.all[first].is_cut { [second, first] } else { [first, second] };
        let (front, back) =
            (self.moved.iter().take(self.moved.len() / 2), self.moved.iter().skip(self.moved.len() / 2));
        [Sites::from_iter(front.copied()), back.copied().collect()].map(|taken| Aim::Cross {
            base,
            donor,
            taken,
        })
    }
}

pub(super) fn was_tried(trials: &Trials, aim: &Aim) -> bool {
    trials.all.iter().any(|trial| trial.aim == *aim)
}

fn all_leads(trials: &Trials) -> Vec<Lead> {
    let lead = |runs @ [earlier, later]: [usize; 2]| {
        let (aim, conflicts) = (&trials.all[later].aim, trials.conflicts(earlier, later));
        let is_moved = |&site: &usize| aim.base() != Some(earlier) || aim.source_of(site) != Some(earlier);
        let (moved, followers): (Sites, Sites) = conflicts.iter().copied().partition(is_moved);
        if moved.is_empty() || conflicts.len() == 1 {
            Lead { runs, moved: conflicts.clone(), followers: Sites::new() }
        } else {
            Lead { runs, moved, followers }
        }
    };
    let mut leads = Vec::from_iter(trials.pairs().filter(|&pair| trials.differ(pair)).map(lead));
    leads.retain(|lead| !lead.moved.is_empty());
    let unconfirmed = |lead: &Lead| lead.runs.iter().filter(|&&run| !trials.is_confirmed(run)).count();
    leads.sort_by_cached_key(|lead| {
        (lead.moved.len(), lead.followers.len(), if lead.moved.len() == 1 { unconfirmed(lead) } else { 0 })
    });
    leads
}

impl Leads {
    pub fn of(trials: &Trials) -> Self {
        let mut found =
            Self { witnesses: BTreeMap::new(), suspects: BTreeMap::new(), tangled: Sites::new(), open: None };
        for lead in all_leads(trials) {
            let site = *lead.moved.first().expect("something was moved");
            if lead.moved.len() == 1 && lead.followers.is_empty() {
                found.witnesses.entry(site).or_insert(lead);
            } else if !lead.moved.is_disjoint(&found.held()) {
                continue;
            } else if lead.moved.len() == 1 {
                found.suspects.insert(site, lead);
            } else if let Some(aim) = lead.crosses(trials).into_iter().find(|aim| !was_tried(trials, aim)) {
                found.open = Some((lead, aim));
                break;
            } else {
                found.tangled.extend(&lead.moved);
            }
        }
        found
    }

    /// The runs of the witnesses, and then of the suspects.
    pub fn cited_runs(&self) -> impl Iterator<Item = usize> {
        self.witnesses.values().chain(self.suspects.values()).flat_map(|lead| lead.runs)
    }

    /// The sites that explain a difference in the answer, or may.
    pub fn held(&self) -> Sites {
        self.witnesses.keys().chain(self.suspects.keys()).chain(&self.tangled).copied().collect()
    }
}
