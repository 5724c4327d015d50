//! What the stages find in some slices of a run. It has no row for each call, and adds up over slices in order.

use std::ops::AddAssign;
use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::activities::Activity;
use super::blame::{CallSpan, Fault, Ledger};
use super::causes::{Charges, Cost, Delay, OutOfReach, charge};
use super::critical_path::{self, Leg, Profile};
use super::doubts::Doubts;
use super::evidence::Contrast;
use super::instance::Summed;
use super::intervals::reach;
use super::kind::Kind;
use super::needs::Habits;
use super::{Study, Subject, ideal, largest_first};
use crate::analysis::slices::{Cuts, Slice, Slices};
use crate::analysis::total::add_into;
use crate::error::Result;
use crate::model::NameId;
use crate::settle::once;

/// How many places of waiting get a finding, and so their own account of causes.
const WORST: usize = 2;

/// What one slice is asked.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Question {
    /// The calls that are to be explained, each with its index among all.
    calls: Vec<(usize, CallSpan)>,
    /// Whose waiting is to be traced to its causes, in place of the slice's own worst places.
    places: Option<Vec<Activity>>,
    /// Without these, the slice takes the whole run to be like itself.
    lessons: Option<Lessons>,
}

impl Question {
    /// One for each slice.
    fn about(asked: &[CallSpan], cuts: &Cuts, lessons: &Option<Lessons>) -> Vec<Self> {
        let mut questions = vec![Self { lessons: lessons.clone(), ..Self::default() }; cuts.slices()];
        for (index, call) in asked.iter().enumerate() {
            questions[cuts.slice_at(call.start)].calls.push((index, *call));
        }
        questions
    }
}

/// What a slice is studied by, and only all slices together tell.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lessons {
    pub(super) habits: Habits,
    pub(super) waits: usize,
}

/// Puts a question, or none, to each slice, and adds up the answers.
pub(crate) type Ask<'a> = &'a mut dyn FnMut(Vec<Option<Question>>) -> Result<Sums>;

/// What decides the length of a run.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Course {
    /// For each thread, how much earlier it would be done on an ideal network.
    pub savings: Vec<f64>,
    pub path: Vec<Leg>,
    pub lessons: Lessons,
}

impl Course {
    pub fn of(study: &Study) -> Self {
        let lessons = Lessons { habits: study.habits.clone(), waits: study.waits };
        Self { savings: ideal::savings(study), path: critical_path::legs(study), lessons }
    }
}

impl AddAssign for Course {
    fn add_assign(&mut self, later: Self) {
        self.savings.resize(self.savings.len().max(later.savings.len()), 0.0);
        self.savings.iter_mut().zip(later.savings).for_each(|(own, later)| *own += later);
        critical_path::join(&mut self.path, later.path);
        self.lessons.habits += later.lessons.habits;
        self.lessons.waits += later.lessons.waits;
    }
}

/// A place, a pattern and a thread.
pub(super) type Waiter = (Activity, Kind, u32);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    pub(super) course: Course,
    pub(super) profile: Profile,
    pub(super) lifetimes: f64,
    pub(super) waiting: HashMap<Waiter, Summed>,
    pub(super) by_place: HashMap<Activity, f64>,
    /// How long the ranks that were not chosen waited for those that were.
    pub(super) of_other_ranks: f64,
    pub(super) costs: HashMap<Delay, Cost>,
    pub(super) contrasts: HashMap<Delay, Contrast>,
    /// The waiting that each delay caused at a place, in the slices that traced that place.
    pub(super) shares: HashMap<(Activity, Delay), f64>,
    /// The places at which there was waiting that was not traced, each with its slice.
    untraced: Vec<(Activity, usize)>,
    pub(super) out_of_reach: OutOfReach,
    pub(super) unjudged: HashMap<NameId, f64>,
    pub(super) doubts: Doubts,
    /// For the asked calls that waited.
    pub(super) faults: Vec<(usize, Fault)>,
    /// What the slices had to be told, if anything.
    pub(super) lessons: Option<Lessons>,
}

impl Sums {
    pub fn of(subject: &Subject, slice: &Slice, question: &Question) -> Self {
        let study = &Study::new(subject, slice, question.lessons.as_ref());
        let (charges, course) =
            rayon::join(|| charge(study, question.places.as_deref()), || Course::of(study));
        let (unjudged, waiting) =
            rayon::join(|| super::unjudged::unjudged(study), || waiting(study, &charges));
        let lives = study.activities.iter().map(|own| (own.edges[0], own.edges[own.edges.len() - 1]));
        Self {
            profile: Profile::of(study, &course.path, &charges.places),
            lifetimes: lives
                .enumerate()
                .map(|(thread, (from, to))| study.time_in_phase(thread, from, to))
                .sum(),
            of_other_ranks: of_other_ranks(study),
            faults: if question.calls.is_empty() {
                Vec::new()
            } else {
                Ledger::of(study, &charges).faults(subject.narrowed.uncropped(), &question.calls)
            },
            doubts: Doubts::of(study, &unjudged),
            unjudged: super::unjudged::by_function(&unjudged),
            untraced: charges.untraced.into_iter().map(|place| (place, slice.number)).collect(),
            by_place: charges.by_place,
            costs: charges.costs,
            contrasts: charges.contrasts,
            shares: charges.shares,
            out_of_reach: charges.out_of_reach,
            lessons: None,
            course,
            waiting,
        }
    }

    /// The activities in which most was waited, with those times.
    pub(super) fn worst_places(&self) -> Vec<(Activity, f64)> {
        largest_first(self.by_place.clone()).into_iter().take(WORST).collect()
    }

    /// Those of a whole run. Mostly one round of questions is enough; slices that guessed wrong are asked again.
    pub fn gather(cuts: &Cuts, asked: &[CallSpan], ask: Ask) -> Result<Self> {
        let to_all =
            |lessons: &Option<Lessons>| Question::about(asked, cuts, lessons).into_iter().map(Some).collect();
        let mut sums = ask(to_all(&None))?;
        let lessons = sums.were_misled().then(|| sums.course.lessons.clone());
        if lessons.is_some() {
            sums = ask(to_all(&lessons))?;
        }
        sums.lessons = lessons.clone();
        let (worst, mut further) = (sums.worst_places(), vec![None; cuts.slices()]);
        for &(place, slice) in
            sums.untraced.iter().filter(|(place, _)| worst.iter().any(|own| own.0 == *place))
        {
            let blank = || Question { lessons: lessons.clone(), ..Question::default() };
            further[slice].get_or_insert_with(blank).places.get_or_insert_default().push(place);
        }
        if further.iter().any(Option::is_some) {
            add_into(&mut sums.shares, ask(further)?.shares);
        }
        Ok(sums)
    }

    fn were_misled(&self) -> bool {
        let (Lessons { habits, waits }, missed) = (&self.course.lessons, self.out_of_reach);
        habits.are_at_odds || missed.count > 0 && missed.reach < reach(*waits)
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, later: Self) {
        self.course += later.course;
        self.profile += later.profile;
        self.lifetimes += later.lifetimes;
        add_into(&mut self.waiting, later.waiting);
        add_into(&mut self.by_place, later.by_place);
        self.of_other_ranks += later.of_other_ranks;
        add_into(&mut self.costs, later.costs);
        add_into(&mut self.contrasts, later.contrasts);
        add_into(&mut self.shares, later.shares);
        self.untraced.extend(later.untraced);
        self.out_of_reach += later.out_of_reach;
        add_into(&mut self.unjudged, later.unjudged);
        self.doubts += later.doubts;
        self.faults.extend(later.faults);
    }
}

/// Those of a run's slices. Each is made when a call of its slice is first asked about.
pub(super) struct Ledgers {
    cuts: Cuts,
    lessons: Option<Lessons>,
    known: Vec<OnceLock<Ledger>>,
}

impl Ledgers {
    pub fn new(cuts: &Cuts, lessons: Option<Lessons>) -> Self {
        Self { cuts: cuts.clone(), lessons, known: (0..cuts.slices()).map(|_| OnceLock::new()).collect() }
    }

    /// For a run in memory.
    pub fn faults(&self, subject: &Subject, asked: &[CallSpan]) -> Vec<(usize, Fault)> {
        let questions = Question::about(asked, &self.cuts, &None);
        let wanted = Vec::from_iter((0..questions.len()).filter(|&own| !questions[own].calls.is_empty()));
        let slices =
            wanted.iter().any(|&own| self.known[own].get().is_none()).then(|| Slices::of(subject.narrowed));
        let of_slice = |number: usize| {
            let ledger = once(&self.known[number], || {
                let slice = slices.as_ref().expect("a ledger was missing").get(number);
                let study = Study::new(subject, &slice, self.lessons.as_ref());
                Ledger::of(&study, &charge(&study, None))
            });
            ledger.faults(subject.narrowed.uncropped(), &questions[number].calls)
        };
        wanted.into_par_iter().flat_map_iter(of_slice).collect()
    }
}

fn waiting(study: &Study, charges: &Charges) -> HashMap<Waiter, Summed> {
    let mut times = HashMap::<Waiter, Summed>::default();
    for (thread, found) in study.found.iter().enumerate() {
        let own = &study.calls.threads[thread];
        for (&wait, &place) in found.waits.iter().zip(&charges.places[thread]) {
            let (enter, leave) = (own.enter(wait.call as usize), own.leave(wait.call as usize));
            let mut parts = found.parts(&study.calls, thread as u32, wait).peekable();
            while let Some(part) = parts.next() {
                let since = parts.peek().map_or(enter, |earlier| earlier.until);
                if study.run.meets_phase(own.container, since, part.until) {
                    let time = study.time_in_phase(thread, since, part.until);
                    *times.entry((place, part.kind, thread as u32)).or_default() +=
                        study.instance(thread, time, (enter, leave)).into();
                }
            }
        }
    }
    times
}

fn of_other_ranks(study: &Study) -> f64 {
    let is_chosen = |thread: usize| study.run.is_chosen(study.calls.threads[thread].container);
    let of_thread = |thread: usize| {
        let waits = study.found[thread].waits.iter().enumerate();
        let for_chosen = waits.filter(|(_, wait)| is_chosen(wait.culprit as usize));
        for_chosen.map(move |(index, wait)| {
            study.times_of(thread).time_within(study.enter(thread, index), wait.until)
        })
    };
    (0..study.found.len())
        .filter(|&thread| !is_chosen(thread))
        .flat_map(of_thread)
        .fold(0.0, |sum, time| sum + time)
}
