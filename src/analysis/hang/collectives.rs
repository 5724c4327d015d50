//! Collectives whose members disagree on what they are doing.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::analysis::places::CallSite;
use crate::model::{CallId, ContainerId, Member, Pattern, Quirk, Run, Span};
use crate::settle::{Calls, members};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mismatch {
    pub instance: u32,
    /// The largest first.
    pub sides: Vec<Side>,
}

/// The members that agree with each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Side {
    pub ranks: Vec<u32>,
    /// That of the first.
    pub site: CallSite,
    pub call: (ContainerId, Span),
    pub terms: Terms,
}

/// What all members must have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub operation: String,
    pub root: Option<u32>,
    pub bytes: Option<u64>,
}

impl Mismatch {
    /// All but the largest side, if there is one.
    pub fn culprits(&self) -> Vec<u32> {
        let has_majority = self.sides[0].ranks.len() > self.sides[1].ranks.len();
        self.sides[usize::from(has_majority)..]
            .iter()
            .flat_map(|side| &side.ranks)
            .copied()
            .sorted()
            .collect()
    }
}

fn terms(run: &Run, calls: &Calls, Member { part, .. }: &Member, call: CallId) -> Terms {
    let (function, name) = (calls.function(call), calls.thread(call).name(call.number as usize));
    let operation = match part.pattern {
        // Several functions do the same here, and `MPI_Start` does not say what it starts.
        Pattern::Init | Pattern::Loose => format!("{:?}", part.pattern),
        _ if function.pattern.is_none() => format!("{:?}", part.pattern),
        _ => run.catalog.names.common_spelling(name, &run.functions()).trim_end_matches("_c").into(),
    };
    let has_one_group =
        run.catalog.communicators.get(&part.communicator).is_some_and(|own| !own.is_between_groups);
    let has_root = matches!(part.pattern, Pattern::OneToAll | Pattern::AllToOne) && has_one_group;
    // Only recordings are unfinished, and only they count bytes alike on all members.
    let has_one_size = function.reduces
        && function.quirk == Quirk::None
        && !run.unfinished().is_empty()
        && part.pattern == Pattern::AllToAll
        && has_one_group;
    Terms {
        operation,
        root: part.root.filter(|_| has_root),
        bytes: part.volume.filter(|_| has_one_size).map(|volume| volume.sent),
    }
}

fn mismatch(run: &Run, calls: &Calls, members: &[Member]) -> Option<Mismatch> {
    // In a job that hangs, a rank in `MPI_Finalize` is absent and not mistaken.
    let counts = |member: &&Member| run.unfinished().is_empty() || member.part.pattern != Pattern::Finalize;
    let entered = members.iter().filter(counts).filter_map(|member| Some((member, member.began.call()?)));
    let looks = |(member, call): (&Member, CallId)| {
        (
            calls.thread(call).name(call.number as usize),
            member.part.pattern,
            member.part.root,
            member.part.volume.filter(|_| calls.function(call).reduces),
        )
    };
    if entered.clone().map(looks).all_equal() {
        return None;
    }
    let mut sides = BTreeMap::<Terms, (CallId, Vec<u32>)>::new();
    for (member, call) in entered {
        let rank = run.catalog[member.part.container].rank?;
        sides.entry(terms(run, calls, member, call)).or_insert((call, Vec::new())).1.push(rank);
    }
    let side = |(terms, (call, ranks)): (Terms, (CallId, Vec<u32>))| Side {
        ranks: ranks.into_iter().sorted().collect(),
        site: CallSite::of(call, calls, &run.catalog.names),
        call: (calls.thread(call).container, (calls.enter(call), calls.leave(call))),
        terms,
    };
    let mut sides = (sides.len() > 1).then(|| Vec::from_iter(sides.into_iter().map(side)))?;
    sides.sort_by_key(|side| (std::cmp::Reverse(side.ranks.len()), side.ranks[0]));
    Some(Mismatch { instance: members[0].part.instance, sides })
}

/// Later ones mostly follow from it. Collectives that were inferred match by their making.
pub(crate) fn first_mismatch(run: &Run) -> Option<Mismatch> {
    let calls = &Calls::of(run);
    let stated = members(&run.tables.collectives, calls);
    let instances = stated.par_chunk_by(|a, b| a.part.instance == b.part.instance);
    let found = instances.filter_map(|members| Some((members[0].part.start, mismatch(run, calls, members)?)));
    found.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, mismatch)| mismatch)
}
