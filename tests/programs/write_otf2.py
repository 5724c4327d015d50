"""usage: write_otf2.py FOLDER RANKS STEPS [EVERY]. Writes a ring with OTF2's own library, in its smallest chunks.

One in EVERY steps ends with a barrier.
"""

import sys

import _otf2
import otf2
from otf2.enums import CollectiveOp, GroupType, Paradigm

folder, ranks, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
every = int(sys.argv[4]) if sys.argv[4:] else steps + 1
with otf2.writer.open(folder, timer_resolution=10**9, chunk_size_events=256 << 10) as trace:
    define = trace.definitions
    node = define.system_tree_node("node-1", class_name="node")
    groups = [define.location_group(f"process {rank}", system_tree_parent=node) for rank in range(ranks)]
    writers = [trace.event_writer("thread", group=group) for group in groups]
    locations = list(define.locations)
    define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=locations)
    backwards = define.group("back", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=locations[::-1])
    comm = define.comm("backwards", group=backwards)._ref
    work, send, receive, barrier = (
        define.region(name)._ref for name in ("work", "MPI_Send", "MPI_Recv", "MPI_Barrier")
    )
    for rank, (writer, member) in enumerate(zip(writers, range(ranks - 1, -1, -1), strict=True)):
        writer.metric(0, define.metric("load"), 1.5)
        handle, enter, leave = writer.handle, _otf2.EvtWriter_Enter, _otf2.EvtWriter_Leave
        for time in range(0, 1000 * steps, 1000):
            for start in range(time, time + 400, 50):
                enter(handle, None, start, work)
                leave(handle, None, start + 40 + rank % 8, work)
            enter(handle, None, time + 500, send)
            _otf2.EvtWriter_MpiSend(handle, None, time + 501, (member + 1) % ranks, comm, 7, 64)
            leave(handle, None, time + 510, send)
            enter(handle, None, time + 520, receive)
            _otf2.EvtWriter_MpiRecv(handle, None, time + 599, (member - 1) % ranks, comm, 7, 64)
            leave(handle, None, time + 600, receive)
            if time // 1000 % every == every - 1:
                arrival = time + 610 + (7 * rank + time // 1000) % 251
                enter(handle, None, arrival, barrier)
                _otf2.EvtWriter_MpiCollectiveBegin(handle, None, arrival)
                _otf2.EvtWriter_MpiCollectiveEnd(handle, None, time + 900, CollectiveOp.BARRIER, comm, 0, 0, 0)
                leave(handle, None, time + 900, barrier)
        enter(handle, None, 1000 * steps, barrier)
        _otf2.EvtWriter_NonBlockingCollectiveRequest(handle, None, 1000 * steps, 9)
        _otf2.EvtWriter_NonBlockingCollectiveComplete(
            handle, None, 1000 * steps, CollectiveOp.BARRIER, comm, 0, 0, 0, 9
        )
        leave(handle, None, 1000 * steps + 5, barrier)
