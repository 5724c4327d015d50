//! Where, and why, one profile took longer than another. `docs/anomalies.md` gives the rules.

use itertools::Itertools;
use serde::Serialize;

use super::profile::Line;
use super::reason::reason;
use super::{LEAST_SAMPLES, Profile, Reason, Sampled};
use crate::analysis::total::ratio;
use crate::analysis::words::names_lambda;
use crate::model::{Location, NameId, StackId, TimeUnit};

/// The extra time went to a function that has this share of it,
const MOST: f64 = 0.6;
/// and by this many standard errors.
const SURE: f64 = 2.5;
/// A caller is named in place of its callee if it has this share of the callee's extra time,
const NEARLY_ALL: f64 = 0.8;
/// and less than this share of its usual time.
const CLEARLY_LESS: f64 = 0.7;
/// So many functions are listed, each with at least this share of the extra time.
const LISTED: usize = 8;
const LEAST_LISTED: f64 = 0.1;
const SHARERS: usize = 4;

/// A function that took longer than it does elsewhere.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionExcess {
    /// The function.
    pub name: String,
    /// Its source file, if that is known.
    pub file: Option<String>,
    /// The line that has most of the extra time.
    pub line: Option<u32>,
    /// Its sampled time, without waits for a core.
    pub time: f64,
    /// The same in what it is compared with, unless that has too few samples.
    pub usual: Option<f64>,
}

impl FunctionExcess {
    /// Such as `solver.c:88`.
    pub(crate) fn position(&self) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?.rsplit('/').next()?, self.line?))
    }
}

/// The function that has most of the extra time.
#[derive(Clone, Debug)]
pub(crate) struct Seat {
    pub function: FunctionExcess,
    /// Its part of the extra time.
    pub share: f64,
    /// The caller at which its stack parts from all usual ones, if that is not the function itself.
    pub under: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Difference {
    pub reason: Option<Reason>,
    pub seat: Option<Seat>,
    /// Without a seat, the few functions that have most of the extra time between them, if any do.
    pub sharers: Vec<String>,
    /// The seat first, and then by their extra time.
    pub functions: Vec<FunctionExcess>,
}

impl Sampled<'_> {
    /// `contention` is that of the thread of `own`.
    pub fn difference(&self, own: &Profile, usual: &Profile, contention: f64) -> Difference {
        let second = TimeUnit::Seconds.size_in(self.catalog.time_unit);
        let reason = reason(own, usual, contention, second);
        if reason == Some(Reason::Preempted) || own.active <= usual.active {
            return Difference { reason, ..Difference::default() };
        }
        // Functions may be blamed only for most of all that was lost, and are not for the loss of their core.
        let is_active = reason.is_some() || own.active - usual.active >= MOST * (own.time - usual.time);
        let contrast = Contrast::new(self, own, usual);
        let (seat, listed) = (contrast.seat().filter(|_| is_active), contrast.listed());
        let sharers = (is_active && seat.is_none()).then(|| contrast.sharers(&listed)).flatten();
        let named = seat.as_ref().map(|seat| seat.function.clone());
        let functions = named.into_iter().chain(listed.iter().map(|&function| contrast.describe(function)));
        let functions = functions.unique_by(|function| function.name.clone()).take(LISTED).collect();
        Difference { reason, seat, sharers: sharers.unwrap_or_default(), functions }
    }
}

struct Contrast<'a> {
    sampled: &'a Sampled<'a>,
    own: &'a Profile,
    usual: &'a Profile,
    /// All extra time. Less time in some functions does not offset more in others.
    whole: f64,
}

impl<'a> Contrast<'a> {
    fn new(sampled: &'a Sampled, own: &'a Profile, usual: &'a Profile) -> Self {
        let beyond_noise = |(chain, &time): (&u32, &f64)| {
            let usual_time = usual.chains.get(chain).copied().unwrap_or(0.0);
            (time - usual_time - error(own, time).hypot(error(usual, usual_time))).max(0.0)
        };
        let whole = own.chains.iter().map(beyond_noise).sum::<f64>().max(own.active - usual.active);
        Self { sampled, own, usual, whole }
    }

    fn own_time(&self, function: NameId) -> f64 {
        self.own.functions.get(&function).copied().unwrap_or(0.0)
    }

    fn usual_time(&self, function: NameId) -> f64 {
        self.usual.functions.get(&function).copied().unwrap_or(0.0)
    }

    /// It does if samples stand for most of the usual time, or the rest is next to nothing.
    fn knows_usual(&self, function: NameId) -> bool {
        const NEGLIGIBLE: f64 = 0.05;
        let is_sampled =
            self.usual.samples >= LEAST_SAMPLES && self.usual.unplaced <= self.usual.active / 2.0;
        is_sampled || self.usual.active <= NEGLIGIBLE * self.own_time(function)
    }

    fn excess(&self, function: NameId) -> f64 {
        self.own_time(function) - self.usual_time(function)
    }

    /// The standard error of its excess.
    fn noise(&self, function: NameId) -> f64 {
        error(self.own, self.own_time(function)).hypot(error(self.usual, self.usual_time(function)))
    }

    /// Whether chance cannot explain its excess. Nor may chance be as large as what is to be explained.
    fn is_sure(&self, function: NameId) -> bool {
        (self.own.samples * self.own_time(function) / self.own.active).round() >= LEAST_SAMPLES
            && self.excess(function).min(self.own.active - self.usual.active) >= SURE * self.noise(function)
    }

    fn seat(&self) -> Option<Seat> {
        let has_most = |function: NameId| {
            let excess = self.excess(function);
            excess >= MOST * self.whole
                && excess - self.noise(function) > self.whole / 2.0
                && self.is_sure(function)
        };
        let stacks = self.own.stacks.iter().map(|&(stack, time)| (self.chain(stack, has_most), time));
        let (chain, _) = stacks.max_by(|a, b| a.0.len().cmp(&b.0.len()).then(a.1.total_cmp(&b.1)))?;
        let named = self.most_telling(&chain)?;
        let callers = chain.iter().copied().skip_while(|&function| function != named).skip(1);
        let parting =
            callers.filter(|&caller| self.knows_usual(caller) && self.usual_time(caller) == 0.0).last();
        Some(Seat {
            function: self.describe(named),
            share: (self.excess(named) / self.whole).min(1.0),
            under: parting.map(|caller| self.name(caller)),
        })
    }

    /// A few of the listed functions, of which none calls another, if together they have most of the extra time.
    fn sharers(&self, listed: &[NameId]) -> Option<Vec<String>> {
        let chains = self.own.stacks.iter().map(|&(stack, _)| self.chain(stack, |own| listed.contains(&own)));
        let chains = Vec::from_iter(chains.unique());
        let telling = Vec::from_iter(chains.iter().filter_map(|chain| self.most_telling(chain)));
        // A callee gives way to a caller that says more, and otherwise the caller does.
        let gives_way = |function: &NameId| {
            let is_beaten = |chain: &Vec<NameId>| self.most_telling(chain) != Some(*function);
            chains.iter().any(|chain| chain.contains(function) && is_beaten(chain))
        };
        let apart = listed.iter().filter(|own| telling.contains(own) && !gives_way(own));
        let few = Vec::from_iter(apart.copied().take(SHARERS));
        let excess: f64 = few.iter().map(|&function| self.excess(function)).sum();
        (few.len() > 1 && excess >= MOST * self.whole)
            .then(|| few.into_iter().map(|own| self.name(own)).collect())
    }

    /// The chosen functions on a stack, the innermost first.
    fn chain(&self, stack: StackId, is_chosen: impl Fn(NameId) -> bool) -> Vec<NameId> {
        self.sampled.accountable(stack).map(|frame| frame.function).filter(|&own| is_chosen(own)).collect()
    }

    fn most_telling(&self, chain: &[NameId]) -> Option<NameId> {
        chain
            .iter()
            .copied()
            .reduce(|callee, caller| if self.says_more(caller, callee) { caller } else { callee })
    }

    /// It does if the callee also runs for others, and no longer than usual; or is a library's, without source.
    /// But the caller of a lambda is a generic loop, as in RAJA or Kokkos.
    fn says_more(&self, caller: NameId, callee: NameId) -> bool {
        let has_source = |function| self.hot_line(function).line > 0;
        !names_lambda(&self.name(callee))
            && self.excess(caller) >= NEARLY_ALL * self.excess(callee)
            && (self.usual_time(caller) < CLEARLY_LESS * self.usual_time(callee)
                || has_source(caller) && !has_source(callee))
    }

    /// The most extra time first.
    fn listed(&self) -> Vec<NameId> {
        let is_large = |&own: &NameId| self.excess(own) >= LEAST_LISTED * self.whole && self.is_sure(own);
        let mut large = Vec::from_iter(self.own.functions.keys().copied().filter(is_large));
        let name = |function: NameId| &self.sampled.catalog.names[function];
        large.sort_by(|&a, &b| self.excess(b).total_cmp(&self.excess(a)).then_with(|| name(a).cmp(name(b))));
        large.truncate(LISTED);
        large
    }

    fn name(&self, function: NameId) -> String {
        self.sampled.catalog.names.text(function).into()
    }

    fn hot_line(&self, function: NameId) -> Location {
        let lines = self.own.lines.range((function, NameId(0), 0)..=(function, NameId(u32::MAX), u32::MAX));
        let excess = |(line, time): (&Line, &f64)| (*line, time - self.usual.lines.get(line).unwrap_or(&0.0));
        let hottest = lines.map(excess).max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.2.cmp(&a.0.2)));
        hottest.map(|((_, file, line), _)| Location { file, line }).unwrap_or_default()
    }

    fn describe(&self, function: NameId) -> FunctionExcess {
        let (names, Location { file, line }) = (&self.sampled.catalog.names, self.hot_line(function));
        FunctionExcess {
            name: self.name(function),
            file: (line > 0).then(|| names.text(file).into()),
            line: (line > 0).then_some(line),
            time: self.own_time(function),
            usual: self.knows_usual(function).then(|| self.usual_time(function)),
        }
    }
}

/// The standard error of a part of a profile's time. Half of what no sample stands for may be its.
fn error(profile: &Profile, time: f64) -> f64 {
    let placed = profile.active - profile.unplaced;
    let share = (ratio(time, placed, 0.0).min(1.0) * profile.samples + 0.5) / (profile.samples + 1.0);
    (placed * (share * (1.0 - share) / (profile.samples + 1.0)).sqrt()).hypot(profile.unplaced / 2.0)
}
