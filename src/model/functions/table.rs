//! The functions that communicate. The recorder wraps exactly these, and the readers know their roles from here.

use super::Quirk::{self, Buffers, EmptiesBuffer, MaySkipMembers, Polls};
use super::signature::Access::{self, *};
use super::signature::Effect::{
    self, Cancel, Complete, Finalize, Free, Generalize, Initialize, Inspect, Join, JoinMade, Move, Probe,
    ReceiveMatched, Start, Transfer, Unfollowed,
};
use super::signature::Flow::*;
use super::{MpiFunction, Pattern, Role};

pub(super) struct Row {
    pub function: MpiFunction,
    pub effect: Effect,
    /// Without their prefix. After a name, `+` adds a collective's non-blocking and persistent forms, and `*`
    /// the forms for large counts. `!` marks a function that came with MPI 4, and `!!` with 4.1.
    pub names: &'static str,
    /// Those of the C binding. A name always means the same, and a number stands for that many that tell nothing.
    pub parameters: &'static str,
}

const fn row(function: MpiFunction, effect: Effect, names: &'static str, parameters: &'static str) -> Row {
    Row { function, effect, names, parameters }
}

pub(super) const LOCAL: MpiFunction = MpiFunction::of(Role::Local);
const SEND: MpiFunction = MpiFunction::of(Role::Send { is_blocking: true });
const POST_SEND: MpiFunction = MpiFunction::of(Role::Send { is_blocking: false });
const RECEIVE: MpiFunction = MpiFunction::of(Role::Receive);
const POST_RECEIVE: MpiFunction = MpiFunction::of(Role::PostsReceive);
const EXCHANGE: MpiFunction = MpiFunction::of(Role::Exchange);
const PROBE: MpiFunction = MpiFunction::of(Role::Probe);
const WAIT: MpiFunction = MpiFunction::of(Role::Complete);
const TEST: MpiFunction = WAIT.with(Polls);
const INIT: MpiFunction = MpiFunction::of(Role::Collective(Pattern::Init));
const FINALIZE: MpiFunction = MpiFunction::of(Role::Collective(Pattern::Finalize));
const BARRIER: MpiFunction = MpiFunction::of(Role::Collective(Pattern::Barrier));
const ONE_TO_ALL: MpiFunction = MpiFunction::of(Role::Collective(Pattern::OneToAll));
const ALL_TO_ONE: MpiFunction = MpiFunction::of(Role::Collective(Pattern::AllToOne));
const ALL_TO_ALL: MpiFunction = MpiFunction::of(Role::Collective(Pattern::AllToAll));
const SCAN: MpiFunction = MpiFunction::of(Role::Collective(Pattern::Scan));
const NEIGHBOURS: MpiFunction = MpiFunction::of(Role::Collective(Pattern::Loose));
const MAKE_COMMUNICATOR: MpiFunction = LOCAL.with(Quirk::MakesCommunicator);
pub(super) const UNFOLLOWED: MpiFunction = MpiFunction::of(Role::Unfollowed);
/// Only a recording shows its members, and only once it has returned.
const MAKE_FROM_GROUPS: MpiFunction = UNFOLLOWED.with(Quirk::MakesCommunicator);
pub(super) const WINDOW: MpiFunction = MpiFunction::of(Role::Window);
pub(super) const FILE: MpiFunction = MpiFunction::of(Role::File);
const SHARED_FILE: MpiFunction = FILE.with(Quirk::SharesPointer);
const ON_WINDOW: MpiFunction = WINDOW.with(Quirk::CollectiveOnWindow);
const ON_FILE: MpiFunction = FILE.with(Quirk::CollectiveOnFile);

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row(INIT, Initialize, "Init", "2"),
    row(INIT, Initialize, "Init_thread", "4"),
    row(FINALIZE, Finalize, "Finalize", ""),
    row(LOCAL.with(Quirk::Aborts), Effect::None, "Abort", "2"),
    row(LOCAL, Effect::Control, "Pcontrol", "level 1"),

    row(SEND, Transfer, "Send* Ssend* Rsend*", "buf count type to tag comm"),
    row(SEND.with(Buffers), Transfer, "Bsend*", "buf count type to tag comm"),
    row(POST_SEND, Transfer, "Isend* Issend* Irsend*", "buf count type to tag comm request"),
    row(POST_SEND.with(Buffers), Transfer, "Ibsend*", "buf count type to tag comm request"),
    row(LOCAL, Transfer, "Send_init* Ssend_init* Bsend_init* Rsend_init*",
        "buf count type to tag comm request"),
    row(LOCAL.with(EmptiesBuffer), Effect::None, "Buffer_detach*", "2"),
    row(LOCAL.with(EmptiesBuffer), Effect::None, "Comm_detach_buffer!!* Session_detach_buffer!!*", "3"),
    row(LOCAL.with(EmptiesBuffer), Effect::None, "Comm_flush_buffer!! Session_flush_buffer!!", "1"),
    row(LOCAL.with(EmptiesBuffer), Effect::None, "Buffer_flush!!", ""),
    row(RECEIVE, Transfer, "Recv*", "recvbuf recvcount recvtype from wanted comm status"),
    row(POST_RECEIVE, Transfer, "Irecv*", "recvbuf recvcount recvtype from wanted comm request"),
    row(LOCAL, Transfer, "Recv_init*", "recvbuf recvcount recvtype from wanted comm request"),
    row(EXCHANGE, Transfer, "Sendrecv*", "buf count type to tag recvbuf recvcount recvtype from wanted comm status"),
    row(EXCHANGE, Transfer, "Sendrecv_replace*", "buf count type to tag from wanted comm status"),
    row(POST_SEND, Transfer, "Isendrecv!*",
        "buf count type to tag recvbuf recvcount recvtype from wanted comm request"),
    row(POST_SEND, Transfer, "Isendrecv_replace!*", "buf count type to tag from wanted comm request"),

    row(PROBE, Probe, "Probe", "from wanted comm status"),
    row(LOCAL.with(Polls), Probe, "Iprobe", "from wanted comm flag status"),
    row(PROBE, Transfer, "Mprobe", "from wanted comm message status"),
    row(LOCAL.with(Polls), Transfer, "Improbe", "from wanted comm flag message status"),
    row(RECEIVE, ReceiveMatched, "Mrecv*", "recvbuf recvcount recvtype message status"),
    row(POST_RECEIVE, ReceiveMatched, "Imrecv*", "recvbuf recvcount recvtype message request"),

    row(POST_SEND, Start, "Start", "requests"),
    row(POST_SEND, Start, "Startall", "n requests"),
    row(LOCAL, Cancel, "Cancel", "cancelled"),
    row(LOCAL, Free, "Request_free", "requests"),
    row(LOCAL, Generalize, "Grequest_start", "4 request"),

    row(WAIT, Complete, "Wait", "requests status"),
    row(WAIT, Complete, "Waitall", "n requests statuses"),
    row(WAIT, Complete, "Waitany", "n requests index status"),
    row(WAIT, Complete, "Waitsome", "n requests done index statuses"),
    row(TEST, Complete, "Test", "requests flag status"),
    row(TEST, Complete, "Testall", "n requests flag statuses"),
    row(TEST, Complete, "Testany", "n requests index flag status"),
    row(TEST, Complete, "Testsome", "n requests done index statuses"),
    row(TEST, Inspect, "Request_get_status", "handle flag status"),
    row(TEST, Inspect, "Request_get_status_all!!", "n requests flag statuses"),
    row(TEST, Inspect, "Request_get_status_any!!", "n requests index flag status"),
    row(TEST, Inspect, "Request_get_status_some!!", "n requests done index statuses"),

    row(BARRIER, Join, "Barrier+", "comm"),
    row(ONE_TO_ALL, Move(Broadcast), "Bcast+*", "buf count type root comm"),
    row(ONE_TO_ALL, Move(Scatter), "Scatter+*", "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm"),
    row(ONE_TO_ALL.with(MaySkipMembers), Move(Scatter), "Scatterv+*",
        "sendbuf sendcounts sendoffsets sendtype recvbuf recvcount recvtype root comm"),
    row(ALL_TO_ONE, Move(Reduce), "Reduce+*", "sendbuf recvbuf count type 1 root comm"),
    row(ALL_TO_ONE, Move(Gather), "Gather+*", "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm"),
    row(ALL_TO_ONE.with(MaySkipMembers), Move(Gather), "Gatherv+*",
        "sendbuf sendcount sendtype recvbuf recvcounts recvoffsets recvtype root comm"),
    row(ALL_TO_ALL, Move(Reduce), "Allreduce+*", "sendbuf recvbuf count type 1 comm"),
    row(ALL_TO_ALL, Move(Gather), "Allgather+*", "sendbuf sendcount sendtype recvbuf recvcount recvtype comm"),
    row(ALL_TO_ALL.with(MaySkipMembers), Move(Gather), "Allgatherv+*",
        "sendbuf sendcount sendtype recvbuf recvcounts recvoffsets recvtype comm"),
    row(ALL_TO_ALL, Move(Alltoall), "Alltoall+*", "sendbuf sendcount sendtype recvbuf recvcount recvtype comm"),
    row(ALL_TO_ALL.with(MaySkipMembers), Move(Alltoall), "Alltoallv+*",
        "sendbuf sendcounts sendoffsets sendtype recvbuf recvcounts recvoffsets recvtype comm"),
    row(ALL_TO_ALL.with(MaySkipMembers), Move(Alltoall), "Alltoallw+*",
        "sendbuf sendcounts sendoffsets sendtypes recvbuf recvcounts recvoffsets recvtypes comm"),
    row(ALL_TO_ALL, Move(ReduceScatter), "Reduce_scatter_block+*", "sendbuf recvbuf recvcount type 1 comm"),
    row(ALL_TO_ALL.with(MaySkipMembers), Move(ReduceScatter), "Reduce_scatter+*",
        "sendbuf recvbuf recvcounts type 1 comm"),
    row(SCAN, Move(Reduce), "Scan+*", "sendbuf recvbuf count type 1 comm"),
    row(SCAN, Move(Exscan), "Exscan+*", "sendbuf recvbuf count type 1 comm"),
    row(NEIGHBOURS, Move(Neighbours { gathers: true }), "Neighbor_allgather+*",
        "sendbuf sendcount sendtype recvbuf recvcount recvtype comm"),
    row(NEIGHBOURS, Move(Neighbours { gathers: false }), "Neighbor_alltoall+*",
        "sendbuf sendcount sendtype recvbuf recvcount recvtype comm"),
    row(NEIGHBOURS, Move(Neighbours { gathers: true }), "Neighbor_allgatherv+*",
        "sendbuf sendcount sendtype recvbuf recvcounts recvoffsets recvtype comm"),
    row(NEIGHBOURS, Move(Neighbours { gathers: false }), "Neighbor_alltoallv+*",
        "sendbuf sendcounts sendoffsets sendtype recvbuf recvcounts recvoffsets recvtype comm"),
    row(NEIGHBOURS, Move(Neighbours { gathers: false }), "Neighbor_alltoallw+*",
        "sendbuf sendcounts sendoffsets sendtypes recvbuf recvcounts recvoffsets recvtypes comm"),

    row(MAKE_COMMUNICATOR, Join, "Comm_dup", "comm 1"),
    row(MAKE_COMMUNICATOR, Join, "Comm_dup_with_info", "comm 2"),
    row(MAKE_COMMUNICATOR, Join, "Comm_idup", "comm 1 request"),
    row(MAKE_COMMUNICATOR, Join, "Comm_idup_with_info!", "comm 2 request"),
    row(MAKE_COMMUNICATOR, Join, "Comm_create Cart_sub Intercomm_merge", "comm 1 made"),
    row(MAKE_COMMUNICATOR, Join, "Comm_split", "comm 2 made"),
    row(MAKE_COMMUNICATOR, Join, "Comm_split_type", "comm 3 made"),
    row(MAKE_COMMUNICATOR, Join, "Cart_create Graph_create", "comm 4 made"),
    row(MAKE_COMMUNICATOR, Join, "Dist_graph_create", "comm 7 made"),
    row(MAKE_COMMUNICATOR, Join, "Dist_graph_create_adjacent", "comm 8 made"),
    row(MAKE_FROM_GROUPS, JoinMade, "Comm_create_group", "comm 2 made"),
    row(MAKE_FROM_GROUPS, JoinMade, "Comm_create_from_group!", "4 made"),
    row(MAKE_FROM_GROUPS, JoinMade, "Intercomm_create", "5 made"),
    row(MAKE_FROM_GROUPS, JoinMade, "Intercomm_create_from_groups!", "7 made"),
    row(UNFOLLOWED, Effect::None, "Comm_disconnect", "1"),

    row(UNFOLLOWED, Unfollowed, "Comm_join", "2"),
    row(UNFOLLOWED, Unfollowed, "Comm_connect Comm_accept", "5"),
    row(UNFOLLOWED, Unfollowed, "Comm_spawn", "8"),
    row(UNFOLLOWED, Unfollowed, "Comm_spawn_multiple", "9"),
    row(LOCAL, Unfollowed, "Psend_init! Precv_init!", "9"),

    row(ON_WINDOW, Join, "Win_create*", "2 unit 1 comm window"),
    row(ON_WINDOW, Join, "Win_allocate* Win_allocate_shared*", "1 unit 1 comm 1 window"),
    row(ON_WINDOW, Join, "Win_create_dynamic", "1 comm window"),
    row(ON_WINDOW, Join, "Win_fence", "1 win"),
    row(ON_WINDOW, Join, "Win_free", "window"),
    row(WINDOW, Effect::Access(Put), "Put*", "3 target displacement count type win"),
    row(WINDOW, Effect::Access(Put), "Rput*", "3 target displacement count type win request"),
    row(WINDOW, Effect::Access(Get), "Get*", "3 target displacement count type win"),
    row(WINDOW, Effect::Access(Get), "Rget*", "3 target displacement count type win request"),
    row(WINDOW, Effect::Access(Accumulate), "Accumulate*", "3 target displacement count type operator win"),
    row(WINDOW, Effect::Access(Accumulate), "Raccumulate*", "3 target displacement count type operator win request"),
    row(WINDOW, Effect::Access(Fetch), "Get_accumulate*", "6 target displacement count type operator win"),
    row(WINDOW, Effect::Access(Fetch), "Rget_accumulate*", "6 target displacement count type operator win request"),
    row(WINDOW, Effect::Access(Fetch), "Fetch_and_op", "2 type target displacement operator win"),
    row(WINDOW, Effect::Access(Fetch), "Compare_and_swap", "3 type target displacement win"),
    row(WINDOW, Effect::Access(Lock), "Win_lock", "lock target 1 win"),
    row(WINDOW, Effect::Access(Lock), "Win_lock_all", "1 win"),
    row(WINDOW, Effect::Access(Unlock), "Win_unlock", "target win"),
    row(WINDOW, Effect::Access(Unlock), "Win_unlock_all", "win"),
    row(WINDOW, Effect::Access(Flush), "Win_flush Win_flush_local", "target win"),
    row(WINDOW, Effect::Access(Flush), "Win_flush_all Win_flush_local_all", "win"),
    row(WINDOW, Effect::Access(Post), "Win_post", "group 1 win"),
    row(WINDOW, Effect::Access(Access::Start), "Win_start", "group 1 win"),
    row(WINDOW, Effect::Access(Access::Complete), "Win_complete", "win"),
    row(WINDOW, Effect::Access(Wait), "Win_wait", "win"),
    row(WINDOW.with(Polls), Effect::Access(Wait), "Win_test", "win flag"),

    row(ON_FILE, Join, "File_open", "comm path 2 file"),
    row(ON_FILE, Join, "File_close", "file"),
    row(ON_FILE, Join, "File_sync", "fh"),
    row(ON_FILE, Join, "File_set_size File_preallocate File_set_info File_set_atomicity", "fh 1"),
    row(ON_FILE, Join, "File_seek_shared", "fh 2"),
    row(ON_FILE, Join, "File_set_view", "fh 5"),

    row(ON_FILE, Effect::Access(Read), "File_read_all* File_read_ordered*", "fh 1 count type 1"),
    row(ON_FILE, Effect::Access(Read), "File_read_at_all*", "fh offset 1 count type 1"),
    row(FILE, Effect::Access(Read), "File_read*", "fh 1 count type 1"),
    row(SHARED_FILE, Effect::Access(Read), "File_read_shared*", "fh 1 count type 1"),
    row(SHARED_FILE, Effect::Access(Read), "File_iread_shared*", "fh 1 count type request"),
    row(FILE, Effect::Access(Read), "File_read_at*", "fh offset 1 count type 1"),
    row(FILE, Effect::Access(Read), "File_iread* File_iread_all*", "fh 1 count type request"),
    row(FILE, Effect::Access(Read), "File_iread_at* File_iread_at_all*", "fh offset 1 count type request"),
    row(FILE, Effect::Access(Read), "File_read_all_begin* File_read_ordered_begin*", "fh 1 count type"),
    row(FILE, Effect::Access(Read), "File_read_at_all_begin*", "fh offset 1 count type"),
    row(FILE, Effect::None, "File_read_all_end File_read_at_all_end File_read_ordered_end", "3"),

    row(ON_FILE, Effect::Access(Write), "File_write_all* File_write_ordered*", "fh 1 count type 1"),
    row(ON_FILE, Effect::Access(Write), "File_write_at_all*", "fh offset 1 count type 1"),
    row(FILE, Effect::Access(Write), "File_write*", "fh 1 count type 1"),
    row(SHARED_FILE, Effect::Access(Write), "File_write_shared*", "fh 1 count type 1"),
    row(SHARED_FILE, Effect::Access(Write), "File_iwrite_shared*", "fh 1 count type request"),
    row(FILE, Effect::Access(Write), "File_write_at*", "fh offset 1 count type 1"),
    row(FILE, Effect::Access(Write), "File_iwrite* File_iwrite_all*",
        "fh 1 count type request"),
    row(FILE, Effect::Access(Write), "File_iwrite_at* File_iwrite_at_all*", "fh offset 1 count type request"),
    row(FILE, Effect::Access(Write), "File_write_all_begin* File_write_ordered_begin*", "fh 1 count type"),
    row(FILE, Effect::Access(Write), "File_write_at_all_begin*", "fh offset 1 count type"),
    row(FILE, Effect::None, "File_write_all_end File_write_at_all_end File_write_ordered_end", "3"),
];
