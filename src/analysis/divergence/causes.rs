//! Tells causes from consequences.
//!
//! 1. A race is known by its own evidence, whatever came before it.
//! 2. News of each difference spreads along happened-before. What no news has reached is a cause.
//! 3. The rest are consequences only if a cause is found to have happened before them. So none lacks one.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::align::Alignment;
use super::data::Remark;
use super::difference::{Difference, Mark, Stream, Subject};
use super::pair::Pair;
use super::route::{Point, Route};
use super::threads::{family, has_other_sending_thread, has_siblings};
use crate::analysis::events::{Alternatives, EventGraph, NONE};
use crate::model::Pattern;

/// How many threads of a rank are asked whether they knew of a difference, so that the work stays linear.
/// Where it has more, one may have.
const ASKED_THREADS: usize = 16;

/// Why runs differ at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cause {
    /// A wildcard, a poll, an atomic, or a call such as `MPI_Waitany`, came out differently.
    Race,
    /// The program acted differently, with no race before it.
    Program,
    /// The data differs, and no different data explains that.
    Data,
    /// The input cannot tell.
    Unknown,
    /// It follows from an earlier difference.
    Consequence,
}

#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub difference: Difference,
    pub cause: Cause,
    /// It is a suspect, which explains what nothing else does.
    pub is_suspected: bool,
    /// In how many of the two runs another cause happened before it.
    pub preceded: u8,
    pub remark: Remark,
}

impl Verdict {
    pub fn new(difference: Difference, cause: Cause) -> Self {
        Self { difference, cause, is_suspected: false, preceded: 0, remark: Remark::None }
    }
}

pub(super) fn judge(pair: &Pair, alignment: &Alignment) -> Vec<Verdict> {
    if alignment.differences.is_empty() {
        return Vec::new();
    }
    let untraced = find_causes(pair, alignment);
    let mut verdicts = untraced.clone();
    trace_to_causes(pair, &mut verdicts);
    let own_postings = own_postings(pair, &untraced, &verdicts);
    if !own_postings.is_empty() {
        verdicts = untraced;
        blame_postings(pair, alignment, &own_postings, &mut verdicts);
        trace_to_causes(pair, &mut verdicts);
    }
    doubt_what_siblings_knew(pair, &mut verdicts);
    verdicts
}

/// Steps 1 and 2: a verdict for each difference, and then one for each suspect that explains some.
fn find_causes(pair: &Pair, alignment: &Alignment) -> Vec<Verdict> {
    let signs = RaceSigns::new(pair, alignment);
    let verdict = |&difference: &Difference| {
        let cause = if signs.is_evident(&difference) { Cause::Race } else { Cause::Consequence };
        Verdict::new(difference, cause)
    };
    let mut verdicts = Vec::from_iter(alignment.differences.iter().map(verdict));

    let of_side = |side| news_before(pair.graph(side), side, &verdicts, alignment);
    let news: [Vec<News>; 2] = rayon::join(|| of_side(0), || of_side(1)).into();
    let mut guilty = BTreeSet::new();
    for index in 0..verdicts.len() {
        let Verdict { difference, cause, .. } = verdicts[index];
        let known = Vec::from_iter(difference.sides().map(|(side, _)| news[side][index]));
        if cause == Cause::Race || follows_posting(&verdicts, index) || follows(difference.stream, &known) {
            continue;
        }
        let own_cause = cause_of_its_own(pair, &difference);
        match known.iter().find_map(|news| news.suspect).filter(|_| own_cause != Cause::Race) {
            Some(suspect) => _ = guilty.insert(suspect),
            None => verdicts[index].cause = own_cause,
        }
    }
    verdicts.extend(guilty.into_iter().map(|suspect| Verdict {
        is_suspected: true,
        ..Verdict::new(alignment.suspects[suspect as usize], Cause::Race)
    }));
    verdicts
}

/// Makes causes of the [`own_postings`].
fn blame_postings(pair: &Pair, alignment: &Alignment, postings: &[usize], verdicts: &mut [Verdict]) {
    let partings = [0, 1].map(|side| {
        let both = alignment.partings[side].iter().zip(&alignment.partings[1 - side]);
        HashMap::from_iter(both.map(|(own, other)| ((own.chain, own.at), *other)))
    });
    for &index in postings {
        let Verdict { difference, cause, .. } = &mut verdicts[index];
        let (side, mark) = difference.leading();
        // The run that lacks the receive lacks it where the thread went another way.
        if let Some(&other) = partings[side].get(&(mark.chain, mark.at))
            && difference.present(1 - side).is_none()
        {
            difference.marks[1 - side] = Some(Mark { subject: Subject::Absent, ..other });
        }
        *cause = cause_of_its_own(pair, difference);
    }
}

/// A receive takes effect where it ends, so one that the program posted differently may seem to follow from
/// its own effects. These are the unexplained ones that no difference happened before the posting of.
fn own_postings(pair: &Pair, untraced: &[Verdict], traced: &[Verdict]) -> Vec<usize> {
    let asks_otherwise = |difference: &Difference| {
        let named = [0, 1].map(|side| {
            let (graph, event) = (pair.graph(side), pair.event(side, difference.present(side)?.at));
            let sender = graph.peer(event).filter(|_| graph.is_wildcard(event) == Some(false));
            Some(sender.map(|sender| pair.sides[side].labels[graph.home(sender) as usize]))
        });
        difference.stream == Stream::Receive && !named.contains(&Some(None)) && named[0] != named[1]
    };
    let is_candidate = |&index: &usize| {
        (untraced[index].cause, traced[index].cause) == (Cause::Consequence, Cause::Unknown)
            && !follows_posting(traced, index)
            && asks_otherwise(&traced[index].difference)
    };
    let mut candidates = Vec::from_iter((0..traced.len()).filter(is_candidate));
    let posting = |graph: &EventGraph, mark: Mark| {
        Vec::from_iter(mark.deciding_call(graph).map(|call| Point::ahead_of(graph, mark.chain, call as u32)))
    };
    let informed = informed(pair, traced, &candidates, posting);
    candidates.retain(|index| !informed.contains(index));
    candidates
}

/// What another thread of the rank knew by then may have come through memory, so the program need not have
/// chosen by itself.
fn doubt_what_siblings_knew(pair: &Pair, verdicts: &mut [Verdict]) {
    let is_candidate = |&index: &usize| {
        let Verdict { difference, cause, .. } = verdicts[index];
        cause == Cause::Program
            && difference.sides().any(|(side, own)| has_siblings(pair.graph(side), own.chain))
    };
    let candidates = Vec::from_iter((0..verdicts.len()).filter(is_candidate));
    let siblings_then = |graph: &EventGraph, mark: Mark| {
        let Some(call) = mark.deciding_call(graph) else { return Vec::new() };
        let time = graph.calls.threads[mark.chain as usize].enter(call);
        let point = |chain: u32| {
            let thread = &graph.calls.threads[chain as usize];
            let next = thread.rows.partition_point(|&row| thread.states.end[row as usize] <= time);
            Point::ahead_of(graph, chain, next as u32)
        };
        family(graph, mark.chain).filter(|&chain| chain != mark.chain).map(point).collect()
    };
    let has_unasked = |&index: &usize| {
        let mut sides = verdicts[index].difference.sides();
        sides.any(|(side, own)| family(pair.graph(side), own.chain).nth(ASKED_THREADS + 1).is_some())
    };
    let (mut doubted, asked): (Vec<_>, Vec<_>) = candidates.into_iter().partition(has_unasked);
    doubted.extend(informed(pair, verdicts, &asked, siblings_then));
    for index in doubted {
        verdicts[index].cause = Cause::Unknown;
        verdicts[index].preceded = 2;
    }
}

/// Those of the candidates that have a point to ask at which some difference happened before.
fn informed(
    pair: &Pair,
    verdicts: &[Verdict],
    candidates: &[usize],
    points_to_ask: impl Fn(&EventGraph, Mark) -> Vec<Point>,
) -> BTreeSet<usize> {
    let mut informed = BTreeSet::new();
    for side in (0..2).filter(|_| !candidates.is_empty()) {
        let graph = pair.graph(side);
        let questions = candidates.iter().flat_map(|&index| {
            let points = verdicts[index].difference.present(side).map(|mark| points_to_ask(graph, mark));
            points.into_iter().flatten().map(move |point| (point, Some(index)))
        });
        let present =
            points(graph, side, verdicts).filter(|own| verdicts[own.1].difference.present(side).is_some());
        let visit = |question: Option<usize>, knows: &mut bool| match question {
            Some(index) => informed.extend(knows.then_some(index)),
            None => *knows = true,
        };
        let route = Route::new(graph, questions.chain(present.map(|(point, _)| (point, None))));
        route.walk(|a, b| a || b, |_| true, visit);
    }
    informed
}

/// What shows that a difference is a race.
struct RaceSigns<'p> {
    pair: &'p Pair<'p>,
    alignment: &'p Alignment,
    /// For each run, the receives that had a choice.
    alternatives: [Alternatives; 2],
}

impl<'p> RaceSigns<'p> {
    fn new(pair: &'p Pair<'p>, alignment: &'p Alignment) -> Self {
        let of_side = |side: usize| {
            let open = alignment.differences.iter().filter(|own| has_other_sender_by_wildcard(pair, own));
            let chains = BTreeSet::from_iter(open.filter_map(|own| Some(own.marks[side]?.chain)));
            pair.graph(side).alternatives(&Vec::from_iter(chains))
        };
        Self { pair, alignment, alternatives: rayon::join(|| of_side(0), || of_side(1)).into() }
    }

    fn is_evident(&self, difference: &Difference) -> bool {
        match difference.stream {
            Stream::Choice | Stream::Access => true,
            // A poll cannot find a message that its run does not have.
            Stream::Poll => {
                let (side, found) = difference.leading();
                let send = found.send(self.pair.graph(side));
                send.is_none_or(|send| self.alignment.counterparts[side][send as usize] != NONE)
            }
            Stream::Receive => {
                has_other_sender_by_wildcard(self.pair, difference)
                    && difference.sides().any(|(side, mark)| self.alternatives[side].contains(mark.at))
            }
            Stream::Action | Stream::Order | Stream::Data => false,
        }
    }
}

/// Whether one receive of the program, which may take any sender, took another in each run.
fn has_other_sender_by_wildcard(pair: &Pair, difference: &Difference) -> bool {
    let describe = |side: usize| {
        let (graph, mark) = (pair.graph(side), difference.present(side)?);
        let event = pair.event(side, mark.at);
        let sender = graph.peer(event).filter(|_| graph.is_wildcard(event) != Some(false))?;
        // Without flags, the call that posted it is not known either.
        let call = graph.deciding_call(event).filter(|_| graph.is_wildcard(event).is_some());
        let site = call.map(|call| pair.sides[side].site_key(mark.chain, call as u32));
        Some((pair.sides[side].labels[sender as usize], site))
    };
    difference.stream == Stream::Receive
        && describe(0).zip(describe(1)).is_some_and(|((sender, site), (other_sender, other_site))| {
            sender != other_sender && site.zip(other_site).is_none_or(|(a, b)| pair.may_be_one_site(0, a, b))
        })
}

/// What a difference is that follows from no other.
fn cause_of_its_own(pair: &Pair, difference: &Difference) -> Cause {
    if difference.stream == Stream::Poll || has_other_sending_thread(pair, difference) {
        return Cause::Race;
    }
    // Another thread of the rank may have been quicker to take the message.
    let is_doubtful = |(side, mark): (usize, Mark)| {
        let graph = pair.graph(side);
        let lacks_flag = mark.send(graph).is_some() && graph.is_wildcard(pair.event(side, mark.at)).is_none();
        lacks_flag || has_siblings(graph, mark.chain)
    };
    if difference.stream != Stream::Action && difference.sides().any(is_doubtful) {
        Cause::Unknown
    } else if has_other_sender_by_wildcard(pair, difference) {
        Cause::Race
    } else {
        Cause::Program
    }
}

/// Whether a receive was posted after the one before it in the list, which may have taken its message.
fn follows_posting(verdicts: &[Verdict], index: usize) -> bool {
    let chains = |verdict: &Verdict| {
        let Difference { stream, marks } = verdict.difference;
        (stream == Stream::Receive).then(|| marks.map(|mark| mark.map(|mark| mark.chain)))
    };
    index > 0 && chains(&verdicts[index]).is_some_and(|own| chains(&verdicts[index - 1]) == Some(own))
}

/// What a thread knows of the differences so far.
#[derive(Clone, Copy, Default)]
struct News {
    /// It has got something else, or has heard from a thread that differs.
    has_heard: bool,
    /// It has done something else.
    has_acted: bool,
    /// It has gone another way, if only in the order of what it does.
    has_parted: bool,
    /// The index of the last suspect that it has met or heard of.
    suspect: Option<u32>,
}

impl News {
    fn differs(self) -> bool {
        self.has_heard || self.has_acted || self.has_parted
    }

    fn hear(self, other: Self) -> Self {
        Self { has_heard: self.has_heard || other.differs(), suspect: self.suspect.or(other.suspect), ..self }
    }
}

/// `known` has the news before a difference, in each run that has it.
fn follows(stream: Stream, known: &[News]) -> bool {
    match stream {
        // A thread that has only acted differently may have a further reason of its own.
        Stream::Action | Stream::Order => {
            known.iter().all(|news| news.differs()) && known.iter().any(|news| news.has_heard)
        }
        _ => known.iter().any(|news| news.has_heard || news.has_acted),
    }
}

/// For each difference, the news before it in one run.
fn news_before(graph: &EventGraph, side: usize, verdicts: &[Verdict], alignment: &Alignment) -> Vec<News> {
    #[derive(Clone, Copy)]
    enum Source {
        Suspect(u32),
        Difference(usize),
        Parting,
    }
    let suspects = (0..).zip(&alignment.suspects).filter_map(|(index, own)| {
        Some((Point::of(graph, own.stream, own.marks[side]?, true), Source::Suspect(index)))
    });
    let differences = points(graph, side, verdicts).map(|(point, index)| (point, Source::Difference(index)));
    let partings = alignment.partings[side]
        .iter()
        .map(|&mark| (Point::of(graph, Stream::Order, mark, false), Source::Parting));
    let route = Route::new(graph, suspects.chain(differences).chain(partings));

    // A barrier carries no data, but may tell that a window or a file has some.
    let has_shared_data = graph.has_operations();
    let mut before = vec![News::default(); verdicts.len()];
    let visit = |source, news: &mut News| match source {
        Source::Suspect(index) => news.suspect = Some(index),
        Source::Parting => news.has_parted = true,
        Source::Difference(index) => {
            before[index] = *news;
            match verdicts[index].difference.stream {
                Stream::Action | Stream::Order => news.has_acted = true,
                _ => news.has_heard = true,
            }
        }
    };
    route.walk(News::hear, |pattern| has_shared_data || pattern != Pattern::Barrier, visit);
    before
}

/// Counts what precedes each cause, and takes back each consequence that no cause happened before.
fn trace_to_causes(pair: &Pair, verdicts: &mut [Verdict]) {
    /// What has happened before.
    #[derive(Clone, Copy, Default)]
    struct Past {
        has_cause: bool,
        /// Also where the cause is that something is absent, or lies in the other run.
        is_explained: bool,
    }
    let join = |a: Past, b: Past| Past {
        has_cause: a.has_cause || b.has_cause,
        is_explained: a.is_explained || b.is_explained,
    };
    let routes = [0, 1].map(|side| Route::new(pair.graph(side), points(pair.graph(side), side, verdicts)));
    let mut is_explained = Vec::from_iter(verdicts.iter().map(|own| own.cause != Cause::Consequence));
    let mut is_preceded = vec![[false; 2]; verdicts.len()];
    let mut left = usize::MAX;
    // What is explained in one run may explain more in the other.
    loop {
        for (side, route) in routes.iter().enumerate() {
            let visit = |index: usize, past: &mut Past| {
                let is_present = verdicts[index].difference.present(side).is_some();
                is_preceded[index][side] = is_present && past.has_cause;
                is_explained[index] |= is_present && past.is_explained;
                past.is_explained |= is_explained[index];
                past.has_cause |= is_present && verdicts[index].cause != Cause::Consequence;
            };
            route.walk(join, |_| true, visit);
        }
        for index in 1..verdicts.len() {
            is_explained[index] |= is_explained[index - 1] && follows_posting(verdicts, index);
        }
        let unexplained = is_explained.iter().filter(|is_explained| !**is_explained).count();
        if std::mem::replace(&mut left, unexplained) == unexplained || unexplained == 0 {
            break;
        }
    }
    for ((verdict, is_explained), is_preceded) in verdicts.iter_mut().zip(is_explained).zip(is_preceded) {
        verdict.cause = if is_explained { verdict.cause } else { Cause::Unknown };
        verdict.preceded = is_preceded.into_iter().map(u8::from).sum();
    }
}

/// Those of the differences in one run, each with its index.
fn points(graph: &EventGraph, side: usize, verdicts: &[Verdict]) -> impl Iterator<Item = (Point, usize)> {
    verdicts.iter().enumerate().filter_map(move |(index, Verdict { difference, cause, .. })| {
        Some((Point::of(graph, difference.stream, difference.marks[side]?, *cause == Cause::Race), index))
    })
}
