"""usage: otf2_cases.py FOLDER CASE. Writes three ranks with OTF2's own library, in the records that Score-P uses.

Each case is a function, and `tests/cli/otf2_mpi.rs` has its right answers. Times are in milliseconds,
and a run counts them from its first record.
"""

import sys
from collections.abc import Callable

import _otf2
import otf2
from otf2.enums import (
    CollectiveOp,
    GroupType,
    IoAccessMode,
    IoCreationFlag,
    IoOperationFlag,
    IoOperationMode,
    IoParadigmClass,
    IoParadigmFlag,
    IoStatusFlag,
    LockType,
    Paradigm,
    RmaAtomicType,
    RmaSyncLevel,
)

NOBODY, TAG, RANKS = 2**32 - 1, 5, range(3)

# The name of an event, and its fields.
Record = tuple[object, ...]


class Run:
    def __init__(self, trace: otf2.writer.Writer) -> None:
        self.trace, self.define = trace, trace.definitions
        self.node = self.define.system_tree_node("node")
        self.processes = [self.define.location_group(f"p{rank}", system_tree_parent=self.node) for rank in RANKS]
        self.writers = [trace.event_writer("main", group=process) for process in self.processes]
        self.mains = list(self.define.locations)
        self.define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=self.mains)
        self.world_definition = self.define.comm("world", group=self.group(*RANKS))
        self.world = self.world_definition._ref

    def group(self, *ranks: int) -> otf2.definitions.Group:
        members = [self.mains[rank] for rank in ranks]
        return self.define.group(str(ranks), group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=members)

    def add_thread(self, rank: int) -> int:
        self.writers.append(self.trace.event_writer("other", group=self.processes[rank]))
        return len(self.writers) - 1

    def window(self) -> int:
        """Its ranks are those of the world, backwards."""
        return self.define.rma_win("window", self.define.comm("backwards", group=self.group(2, 1, 0)))._ref

    def record(self, thread: int, time: int, record: Record | None) -> None:
        if record:
            getattr(_otf2, f"EvtWriter_{record[0]}")(self.writers[thread].handle, None, time, *record[1:])

    def call(
        self, thread: int, name: str, start: int, end: int, first: Record | None = None, last: Record | None = None
    ) -> None:
        self.writers[thread].enter(start, self.define.region(name))
        self.record(thread, start, first)
        self.record(thread, end, last)
        self.writers[thread].leave(end, self.define.region(name))

    def send(self, rank: int, time: int, receiver: int, size: int = 8) -> None:
        self.call(rank, "MPI_Send", time, time + 1, ("MpiSend", receiver, self.world, TAG, size))

    def collective(self, rank: int, name: str, start: int, end: int, *fields: object) -> None:
        self.call(rank, name, start, end, ("MpiCollectiveBegin",), ("MpiCollectiveEnd", *fields))


def start_and_end(run: Run) -> None:
    """Rank 2 is last to start, which holds up nobody after MPI_Init. Rank 1 is last to end."""
    for rank in RANKS:
        run.call(rank, "load", 0, 900 if rank == 2 else 1)
        run.call(rank, "MPI_Init", 900 if rank == 2 else 1, 901)
        run.call(rank, "work", 901, 910)
        if rank == 2:
            run.call(rank, "tidy", 910, 1000)
        run.call(rank, "MPI_Finalize", 1000 if rank == 2 else 910, 1001)


def sparse_gather(run: Run) -> None:
    run.collective(0, "MPI_Gatherv", 10, 300, CollectiveOp.GATHERV, run.world, 0, 0, 8)
    run.collective(1, "MPI_Gatherv", 200, 201, CollectiveOp.GATHERV, run.world, 0, 8, 0)
    run.collective(2, "MPI_Gatherv", 250, 251, CollectiveOp.GATHERV, run.world, 0, 0, 0)


def other_thread(run: Run) -> None:
    """The request gets the first message, though it ends last. Both threads use its id."""
    other = run.add_thread(1)
    run.call(1, "MPI_Irecv", 10, 11, ("MpiIrecvRequest", 1))
    run.call(other, "MPI_Irecv", 12, 13, ("MpiIrecvRequest", 1))
    run.call(other, "MPI_Wait", 14, 201, last=("MpiIrecv", 0, run.world, TAG, 222, 1))
    run.call(other, "MPI_Wait", 300, 301, last=("MpiIrecv", 0, run.world, TAG, 111, 1))
    run.send(0, 20, 1, 111)
    run.send(0, 200, 1, 222)


def cancels(run: Run) -> None:
    run.call(0, "MPI_Isend", 1, 2, ("MpiIsend", 1, run.world, TAG, 111, 7))
    run.call(0, "MPI_Wait", 3, 4, last=("MpiRequestCancelled", 7))
    run.send(0, 50, 1, 222)
    run.call(1, "MPI_Irecv", 1, 2, ("MpiIrecvRequest", 7))
    run.call(1, "MPI_Wait", 3, 4, last=("MpiRequestCancelled", 7))
    run.call(1, "MPI_Recv", 10, 51, last=("MpiRecv", 0, run.world, TAG, 222))


def spin(run: Run) -> None:
    run.call(1, "MPI_Irecv", 1, 2, ("MpiIrecvRequest", 7))
    for time in range(10, 100, 10):
        run.call(1, "MPI_Test", time, time + 9, last=("MpiRequestTest", 7))
    run.call(1, "MPI_Test", 100, 109, last=("MpiIrecv", 0, run.world, TAG, 8, 7))
    run.send(0, 104, 1)


def nonblocking(run: Run) -> None:
    """Ranks 0 and 2 overlap a reduction of their own with a barrier of all. Rank 2 starts it late."""
    pair = run.define.comm("pair", group=run.group(2, 0))._ref
    for rank, start in [(0, 10), (2, 100)]:
        run.call(rank, "MPI_Ibarrier", 1, 2, ("NonBlockingCollectiveRequest", 1))
        run.call(rank, "MPI_Iallreduce", start, start + 1, ("NonBlockingCollectiveRequest", 2))
        reduction = ("NonBlockingCollectiveComplete", CollectiveOp.ALLREDUCE, pair, NOBODY, 16, 16, 2)
        run.call(rank, "MPI_Wait", start + 10, 111, last=reduction)
    run.call(1, "MPI_Ibarrier", 150, 151, ("NonBlockingCollectiveRequest", 1))
    for rank in RANKS:
        barrier = ("NonBlockingCollectiveComplete", CollectiveOp.BARRIER, run.world, NOBODY, 0, 0, 1)
        run.call(rank, "MPI_Wait", 152 if rank == 1 else 120, 153, last=barrier)


def fence(run: Run) -> None:
    window = run.window()
    run.call(0, "MPI_Put", 1, 2, ("RmaPut", window, 0, 100, 1))
    run.call(0, "MPI_Get", 2, 3, ("RmaGet", window, 1, 200, 2))
    run.call(0, "MPI_Accumulate", 3, 4, ("RmaAtomic", window, 1, RmaAtomicType.ACCUMULATE, 300, 0, 3))
    run.call(0, "MPI_Fetch_and_op", 4, 10, ("RmaAtomic", window, 0, RmaAtomicType.FETCH_AND_ADD, 8, 8, 4))
    run.call(1, "MPI_Fetch_and_op", 4, 10, ("RmaAtomic", window, 0, RmaAtomicType.FETCH_AND_ADD, 4, 4, 1))
    for rank in RANKS:
        end = ("RmaCollectiveEnd", CollectiveOp.BARRIER, RmaSyncLevel.PROCESS, window, NOBODY, 0, 0)
        run.call(rank, "MPI_Win_fence", 100 if rank == 2 else 10, 101, ("RmaCollectiveBegin",), end)


def post_and_start(run: Run) -> None:
    window = run.window()
    origin, target = (("RmaGroupSync", RmaSyncLevel.PROCESS, window, run.group(peer)._ref) for peer in (1, 0))
    run.call(0, "MPI_Win_start", 10, 51, last=origin)
    run.call(0, "MPI_Win_complete", 200, 201, last=origin)
    run.call(1, "MPI_Win_post", 50, 51, last=target)
    run.call(1, "MPI_Win_test", 52, 53, last=("RmaGroupSync", RmaSyncLevel.NONE, *target[2:]))
    run.call(1, "MPI_Win_wait", 60, 202, last=target)


def locks(run: Run) -> None:
    window = run.window()
    request, grant = ((name, window, 0, 0, LockType.EXCLUSIVE) for name in ("RmaRequestLock", "RmaAcquireLock"))
    for rank, (asked, granted, released) in enumerate([(1, 2, 100), (20, 102, 110)]):
        run.call(rank, "MPI_Win_lock", asked, granted, request, grant)
        run.call(rank, "MPI_Win_unlock", released, released + 1, last=("RmaReleaseLock", window, 0, 0))


def files(run: Run) -> None:
    """Each rank has a handle of its own, and MPI has another below it."""
    paradigm = run.define.io_paradigm("MPI-IO", "MPI-IO", IoParadigmClass.PARALLEL, IoParadigmFlag.NONE)
    file = run.define.io_regular_file("out.bin", scope=run.node)
    for rank in RANKS:
        own = run.define.io_handle(f"own {rank}", file, paradigm, comm=run.world_definition)
        below = run.define.io_handle(f"below {rank}", file, paradigm, parent=own)._ref
        opening = ("IoCreateHandle", own._ref, IoAccessMode.READ_WRITE, IoCreationFlag.NONE, IoStatusFlag.NONE)
        run.call(rank, "MPI_File_open", 30 if rank == 0 else 10, 31, last=opening)
        for name, handle, start in [("write", below, 40), ("MPI_File_write_all", own._ref, 100 if rank == 1 else 50)]:
            writing = ("IoOperationBegin", handle, IoOperationMode.WRITE, IoOperationFlag.COLLECTIVE, 999, 1)
            end = 41 if handle == below else 101
            run.call(rank, name, start, end, writing, ("IoOperationComplete", handle, 64 + rank, 1))


def posix(run: Run) -> None:
    """No rank calls MPI."""
    paradigm = run.define.io_paradigm("POSIX", "POSIX I/O", IoParadigmClass.SERIAL, IoParadigmFlag.NONE)
    handle = run.define.io_handle("log", run.define.io_regular_file("out.bin", scope=run.node), paradigm)._ref
    writing = ("IoOperationBegin", handle, IoOperationMode.WRITE, IoOperationFlag.NONE, 999, 1)
    run.call(0, "write", 0, 80, writing, ("IoOperationComplete", handle, 999, 1))
    run.call(0, "work", 80, 100)


def mismatch(run: Run) -> None:
    """Rank 2 reduces while the others are in a barrier."""
    for rank in (0, 1):
        run.collective(rank, "MPI_Barrier", 0, 10, CollectiveOp.BARRIER, run.world, NOBODY, 0, 0)
    run.collective(2, "MPI_Allreduce", 5, 10, CollectiveOp.ALLREDUCE, run.world, NOBODY, 8, 8)


def flush(run: Run) -> None:
    """Rank 0's buffer fills as it enters a step, and rank 1's as it leaves one."""
    for rank in RANKS:
        time = 0
        for step in range(60):
            stall = 500 if step == 30 + rank and rank < 2 else 0
            if rank == 0 and stall:
                run.record(rank, time, ("BufferFlush", time + stall))
            end = time + 9 + (stall if rank == 0 else 0)
            run.call(rank, "work", time, end, last=("BufferFlush", end + stall) if rank == 1 and stall else None)
            time += 10 + stall
        run.collective(rank, "MPI_Barrier", time, 1101, CollectiveOp.BARRIER, run.world, NOBODY, 0, 0)


def skewed_barriers(run: Run) -> None:
    """No message shows that rank 2's clock is 100 ms ahead."""
    for rank in RANKS:
        for time in range(100 if rank == 2 else 0, 130 if rank == 2 else 30, 10):
            run.collective(rank, "MPI_Barrier", time, time + 1, CollectiveOp.BARRIER, run.world, NOBODY, 0, 0)


def sparse_exchange(run: Run) -> None:
    """Ranks 0 and 1 need nothing from rank 2, and leave before it comes."""
    for rank in RANKS:
        start = 100 if rank == 2 else 10
        run.collective(rank, "MPI_Alltoallv", start, start + 1, CollectiveOp.ALLTOALLV, run.world, NOBODY, 8, 8)


if __name__ == "__main__":
    case: Callable[[Run], None] = globals()[sys.argv[2]]
    with otf2.writer.open(sys.argv[1], timer_resolution=1000) as archive:
        case(Run(archive))
