"""Writes OTF2 archives with OTF2's own library."""

import random
import sys
from pathlib import Path

import _otf2
import otf2
from otf2.enums import CollectiveOp, GroupType, Paradigm, RegionRole

from benchmarks.measure import PROJECT, Bench, output

EVENTS_PER_STEP = 12
NO_ROOT = 2**32 - 1
# In nanoseconds.
STEP, LEAST_WORK, MOST_WORK, TRANSFER, REDUCED = 100_000, 20_000, 60_000, 1000, 90_000


def ring(bench: Bench, ranks: int, full_steps: int, *, barrier_every: int | None = None) -> Path:
    """The ring of the tests, which has 22 events for each rank and step."""
    sizes = [str(size) for size in (ranks, bench.scaled(full_steps), barrier_every) if size]
    writer = PROJECT / "tests/programs/write_otf2.py"
    return bench.input(f"ring-{'x'.join(sizes)}", lambda path: output([sys.executable, writer, path, *sizes]))


def uneven(bench: Bench, ranks: int, full_events: int) -> Path:
    steps = bench.scaled(full_events // (ranks * EVENTS_PER_STEP))
    return bench.input(f"uneven-{ranks}x{steps}", lambda path: write_uneven(path, ranks, steps))


def write_uneven(folder: Path, ranks: int, steps: int) -> None:
    """In each step a rank works for a random time, passes a message round a ring, and joins a reduction.

    The definitions are as Score-P writes them: Scalasca knows a call of MPI by its source file.
    """
    chance = random.Random(1)
    work = [[chance.randrange(LEAST_WORK, MOST_WORK) for _ in range(steps)] for _ in range(ranks)]
    with otf2.writer.open(str(folder), timer_resolution=10**9) as trace:
        define = trace.definitions
        node = define.system_tree_node("node-1", class_name="node")
        groups = [define.location_group(f"MPI Rank {rank}", system_tree_parent=node) for rank in range(ranks)]
        writers = [trace.event_writer("Master thread", group=group) for group in groups]
        everyone = {"paradigm": Paradigm.MPI, "members": list(define.locations)}
        define.group("locations", group_type=GroupType.COMM_LOCATIONS, **everyone)
        members = define.group("world", group_type=GroupType.COMM_GROUP, **everyone)
        world = define.comm("MPI_COMM_WORLD", group=members)._ref
        main, compute = (define.region(name, paradigm=Paradigm.USER) for name in ("main", "compute"))
        roles = {
            "MPI_Init": RegionRole.FUNCTION,
            "MPI_Send": RegionRole.POINT2POINT,
            "MPI_Recv": RegionRole.POINT2POINT,
            "MPI_Allreduce": RegionRole.COLL_ALL2ALL,
            "MPI_Finalize": RegionRole.FUNCTION,
        }
        init, send, receive, reduce, finalize = (
            define.region(name, region_role=role, paradigm=Paradigm.MPI, source_file="MPI")
            for name, role in roles.items()
        )
        # The C functions are several times faster than the writer's methods.
        enter, leave, end = _otf2.EvtWriter_Enter, _otf2.EvtWriter_Leave, (steps + 1) * STEP
        for rank, writer in enumerate(writers):
            handle, left, right = writer.handle, (rank - 1) % ranks, (rank + 1) % ranks
            # So that even two ranks reach the reduction at different times.
            transfer = TRANSFER * (1 + rank % 2)
            writer.enter(0, main)
            writer.enter(1, init)
            writer.leave(2, init)
            for start, own, of_left in zip(range(STEP, end, STEP), work[rank], work[left], strict=True):
                ready, received = start + own, start + max(own, of_left) + transfer
                enter(handle, None, start, compute._ref)
                leave(handle, None, ready, compute._ref)
                enter(handle, None, ready, send._ref)
                _otf2.EvtWriter_MpiSend(handle, None, ready, right, world, 0, 64)
                leave(handle, None, ready + 1, send._ref)
                enter(handle, None, ready + 1, receive._ref)
                _otf2.EvtWriter_MpiRecv(handle, None, received, left, world, 0, 64)
                leave(handle, None, received, receive._ref)
                enter(handle, None, received, reduce._ref)
                _otf2.EvtWriter_MpiCollectiveBegin(handle, None, received)
                _otf2.EvtWriter_MpiCollectiveEnd(
                    handle, None, start + REDUCED, CollectiveOp.ALLREDUCE, world, NO_ROOT, 8, 8
                )
                leave(handle, None, start + REDUCED, reduce._ref)
            writer.enter(end, finalize)
            writer.leave(end + 1, finalize)
            writer.leave(end + 2, main)
