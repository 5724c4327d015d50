//! Why a job did not end: who waits for whom, and who is to blame. `docs/hangs.md` has the rules.

mod causes;
pub(crate) mod collectives;
mod graph;
mod messages;
mod needs;
mod scene;

use std::collections::BTreeSet;

use serde::Serialize;

pub(crate) use self::causes::{Cause, Link, Omission};
use self::collectives::{Mismatch, first_mismatch};
use self::graph::WaitGraph;
pub(crate) use self::messages::{Misfit, NearMiss};
use self::needs::Needs;
pub(crate) use self::needs::Want;
use self::scene::Scene;
pub(crate) use self::scene::Whereabouts;
use super::places::CallSite;
use crate::model::Run;
use crate::settle::Mpi;

/// A shorter standstill is no hang, in seconds. Launchers take about a second to end a job whose rank has died.
const STILL: f64 = 0.5;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Hang {
    /// That of the first cause.
    pub kind: &'static str,
    pub culprits: Vec<u32>,
    /// False for collectives that do not match in a job that went on all the same.
    pub is_stuck: bool,
    /// For how long all the waiting ranks had waited, if the input tells.
    pub time: Option<f64>,
    /// In order of rank.
    pub waits: Vec<Wait>,
    #[serde(skip)]
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Wait {
    pub rank: u32,
    #[serde(rename = "for")]
    pub awaited: Vec<u32>,
    /// How many more ranks it waits for than that list holds.
    pub others: usize,
    /// One of them would do.
    pub any_of: bool,
    #[serde(flatten)]
    pub site: CallSite,
}

/// How a job that did not hang came to an early end.
#[derive(Clone, Debug)]
pub(crate) enum Stop {
    Aborted(u32, CallSite),
    Moving,
    /// A rank had been away from MPI for a while, but not for much longer than the longest pause before, if any.
    MayBeSlow(Whereabouts, Option<f64>),
    /// All ranks had been in MPI for so long.
    Unexplained(f64),
    /// Nothing tells how long the job stood.
    Untimed,
}

#[derive(Default)]
pub(crate) struct Ending {
    pub hang: Option<Hang>,
    pub stop: Option<Stop>,
    /// The job was still there when its recording was read.
    pub is_running: bool,
}

impl Ending {
    pub fn of_finished(mismatch: Option<Mismatch>) -> Self {
        Self { hang: mismatch.map(passed_mismatch), ..Self::default() }
    }
}

pub(crate) fn ending(run: &Run) -> Ending {
    let run = run.whole();
    let (mismatch, mpi) = (first_mismatch(run), (!run.unfinished().is_empty()).then(|| Mpi::of(run)));
    let Some(scene) = mpi.as_ref().and_then(|mpi| Scene::of(run, mpi)) else {
        return Ending::of_finished(mismatch);
    };
    let aborted = scene.aborted();
    let hang = aborted.is_none().then(|| stuck(&scene, mismatch.as_ref())).flatten();
    let stop = hang.is_none().then(|| aborted.unwrap_or_else(|| scene.stop()));
    Ending { hang: hang.or_else(|| mismatch.map(passed_mismatch)), stop, is_running: scene.is_running() }
}

fn passed_mismatch(mismatch: Mismatch) -> Hang {
    Hang { is_stuck: false, ..Hang::of(vec![Cause::Collectives(mismatch)], Vec::new(), None) }
}

fn stuck(scene: &Scene, mismatch: Option<&Mismatch>) -> Option<Hang> {
    let needs = Needs::of(scene, mismatch);
    let graph = WaitGraph::of(scene, &needs);
    let waiters = Vec::from_iter(graph.stuck_waiters());
    let causes = causes::find(scene, &needs, &graph, mismatch);
    if waiters.is_empty() || causes.is_empty() {
        return None;
    }
    let still = waiters.iter().map(|&waiter| scene.ranks[&needs.waiters[waiter].rank].still);
    let time = still.reduce(f64::min).filter(|&time| time >= STILL);
    let waits = waiters.iter().map(|&waiter| needs.describe(scene, waiter)).collect();
    Some(Hang::of(causes, waits, time))
}

impl Hang {
    fn of(causes: Vec<Cause>, waits: Vec<Wait>, time: Option<f64>) -> Self {
        let kind = causes[0].kind();
        let alike = causes.iter().filter(|cause| cause.kind() == kind);
        let culprits = BTreeSet::from_iter(alike.flat_map(Cause::culprits));
        Self { kind, culprits: culprits.into_iter().collect(), is_stuck: true, time, waits, causes }
    }
}
