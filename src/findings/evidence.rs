//! The figures behind a finding, and where in the run they can be seen.

use super::bottlenecks::Factor;
use crate::analysis::places::CallSite;
use crate::analysis::waits::instance::Instance;
use crate::analysis::waits::report::WaitCause;
use crate::model::{ContainerId, Span, ThreadState};

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub sight: Sight,
    /// What the times of the rows are.
    pub measure: &'static str,
    /// The most important first.
    pub rows: Vec<Row>,
    /// Whether their times have a sum that means something.
    pub adds_up: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub what: String,
    pub time: f64,
    pub sight: Sight,
}

/// Something that the page can mark. Where ranks are given, it is looked for among those.
#[derive(Clone, Debug, Default)]
pub(crate) enum Sight {
    #[default]
    Nothing,
    /// Indices of the causes of waiting, and the place at which was waited.
    Waits(Vec<usize>, Option<String>),
    /// Its id, and the function whose anomalies are shown beside it.
    Anomaly(String, Option<String>),
    /// A call, or a stretch of a thread's time.
    Call(ContainerId, Span),
    /// A time of all ranks, as one of them saw it.
    Time(Option<u32>, Span),
    /// The longest call that was made there.
    Site(CallSite, Vec<u32>),
    /// The longest access to it.
    File(String),
    /// The longest time in which samples show this function.
    Function(String, Vec<u32>),
    /// The longest time in which samples show this function doing I/O.
    Io(String),
    /// The longest time in which samples show a thread in this state.
    State(ThreadState, Vec<u32>),
    /// The last call of a rank.
    End(Option<u32>),
    /// All states of this name.
    Named(String),
    /// The messages between the containers that have these paths.
    Pair(String, String),
    /// The steps of the main loop, around this one.
    Step(usize),
    /// Who waits for whom in a job that is stuck.
    Hang,
    /// An efficiency of several sizes, and the parts of the critical path behind it.
    Efficiency(Factor, Vec<String>),
}

impl Evidence {
    pub(super) fn at(sight: Sight) -> Self {
        Self { sight, ..Self::default() }
    }

    pub(super) fn summed(sight: Sight, measure: &'static str, rows: impl IntoIterator<Item = Row>) -> Self {
        Self { sight, measure, rows: rows.into_iter().collect(), adds_up: true }
    }

    /// For waiting that was caused in these ways, and maybe all at one place.
    pub(super) fn of_causes(shares: &[CauseShare], place: Option<&str>) -> Self {
        let sight = Sight::Waits(shares.iter().map(|own| own.index).collect(), place.map(String::from));
        Self::summed(sight, "waiting caused", shares.iter().map(|own| own.row.clone()))
    }
}

/// The part of one of the causes of waiting that a finding is about.
#[derive(Clone, Debug)]
pub(super) struct CauseShare {
    pub index: usize,
    row: Row,
}

impl CauseShare {
    pub fn new(index: usize, cause: &WaitCause, time: f64) -> Self {
        let what = format!("{} in {}", cause.who.name(), super::waits::described_place(cause));
        Self { index, row: Row { what, time, sight: cause.worst.into() } }
    }
}

impl From<Instance> for Sight {
    fn from(Instance { container, span, .. }: Instance) -> Self {
        Self::Call(container, span)
    }
}
