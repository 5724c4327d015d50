//! The patterns of waiting. `docs/waits.md` defines them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Kind {
    LateSender,
    /// A late sender, while an earlier message lay waiting.
    WrongOrder,
    LateReceiver,
    Barrier,
    AllToAll,
    LateBroadcast,
    EarlyReduce,
    EarlyScan,
    Finalize,
    NewCommunicator,
    Window,
    File,
    /// What a late receiver adds to a call that has waited for a late sender too.
    ReceiverAfterSender,
    Neighbour,
    LatePost,
    EarlyWait,
    Lock,
    /// A member of a collective waits for one that its result does not need, as for its parent in a tree.
    LateRelay,
    /// A call waits for a partner that has begun its part to come back into MPI.
    LateProgress,
}

impl Kind {
    /// In the order of the variants.
    pub const NAMES: [&str; Self::LateProgress as usize + 1] = [
        "late_sender",
        "wrong_order",
        "late_receiver",
        "wait_at_barrier",
        "wait_at_nxn",
        "late_broadcast",
        "early_reduce",
        "early_scan",
        "wait_at_finalize",
        "wait_at_new_communicator",
        "wait_at_window",
        "wait_at_file",
        "late_receiver_after_sender",
        "wait_for_neighbour",
        "late_post",
        "early_wait",
        "wait_for_lock",
        "late_relay",
        "late_progress",
    ];

    pub fn is_for_sender(self) -> bool {
        matches!(self, Self::LateSender | Self::WrongOrder)
    }

    /// The others arise from how a library works, and are told only from the times.
    pub fn is_by_the_standard(self) -> bool {
        !matches!(self, Self::LateRelay | Self::LateProgress)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
