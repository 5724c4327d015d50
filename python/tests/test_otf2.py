"""Records of OTF2 that Debian's library is too old to write."""

import _otf2
import otf2
import pytest
import ranklens
from otf2.enums import GroupType, LocationGroupType, Paradigm

TAG, SIZE, MESSAGE, REQUEST = 3, 64, 11, 12
NO_MESSAGE = 2**64 - 1


@pytest.fixture
def run(tmp_path):
    """Rank 1 probes for messages that are 40, 30 and 2 ms late, and has a GPU. Rank 0 ends 20 ms late."""
    with otf2.writer.open(str(tmp_path / "run"), timer_resolution=1000) as archive:
        define = archive.definitions
        node = define.system_tree_node("node")
        processes = [define.location_group(f"process {rank}", system_tree_parent=node) for rank in (0, 1)]
        sender, receiver = (archive.event_writer("thread", group=process) for process in processes)
        members = {"paradigm": Paradigm.MPI, "members": list(define.locations)}
        define.group("locations", group_type=GroupType.COMM_LOCATIONS, **members)
        world = define.comm("world", group=define.group("world", group_type=GroupType.COMM_GROUP, **members))._ref

        def call(writer, name, start, end, record=None, *fields):
            writer.enter(start, define.region(name))
            if record:
                record(writer.handle, None, end, *fields)
            writer.leave(end, define.region(name))

        for time in (50, 90, 97):
            call(sender, "MPI_Send", time, time, _otf2.EvtWriter_MpiSend, 1, world, TAG, SIZE)
        call(sender, "MPI_Finalize", 120, 121)
        call(receiver, "MPI_Mprobe", 10, 51, _otf2.EvtWriter_MpiProbe, 0, world, TAG, MESSAGE)
        call(receiver, "MPI_Mrecv", 52, 53, _otf2.EvtWriter_MpiMrecv, MESSAGE, SIZE)
        call(receiver, "MPI_Mprobe", 60, 91, _otf2.EvtWriter_MpiProbe, 0, world, TAG, MESSAGE)
        call(receiver, "MPI_Imrecv", 92, 93, _otf2.EvtWriter_MpiImrecvRequest, MESSAGE, REQUEST)
        call(receiver, "MPI_Wait", 94, 95, _otf2.EvtWriter_MpiImrecv, REQUEST, SIZE)
        call(receiver, "MPI_Probe", 95, 98, _otf2.EvtWriter_MpiProbe, 0, world, TAG, NO_MESSAGE)
        call(receiver, "MPI_Waitall", 98, 99)
        call(receiver, "MPI_Recv", 99, 100, _otf2.EvtWriter_MpiRecv, 0, world, TAG, SIZE)
        call(receiver, "MPI_Finalize", 100, 121)
        context = define.location_group(
            "context",
            location_group_type=LocationGroupType.ACCELERATOR,
            system_tree_parent=node,
            creating_location_group=processes[1],
        )
        call(archive.event_writer("stream", group=context), "kernel", 10, 20)
    return ranklens.open(tmp_path / "run", strict=True)


def test_matched_receives_have_their_messages_and_waits(run):
    assert run.table("links")["bytes"].to_pylist() == [SIZE] * 3
    patterns = run.waits().patterns
    assert (patterns["late_sender"], patterns["wait_at_finalize"]) == pytest.approx((0.072, 0.02))


def test_a_stream_has_the_rank_that_made_its_context(run):
    assert [state["rank"] for state in run.table("states").to_pylist() if state["value"] == "kernel"] == [1]
