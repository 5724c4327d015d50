//! The patterns of waiting. `docs/waits.md` defines them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
}

impl Kind {
    /// In the order of the variants.
    pub const NAMES: [&str; Self::LateRelay as usize + 1] = [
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
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
