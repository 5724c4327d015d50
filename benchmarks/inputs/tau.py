"""Writes a large TAU trace of ranks that exchange halos in a ring."""

import struct
from pathlib import Path

import numpy as np

RECORD = np.dtype([("event", "<i4"), ("node", "<u2"), ("thread", "<u2"), ("parameter", "<i8"), ("time", "<u8")])
TIMERS = ["main", "MPI_Init()", "MPI_Finalize()", "compute", "MPI_Irecv()", "MPI_Send()", "MPI_Waitall()"]
MAIN, INIT, FINALIZE, COMPUTE, IRECV, SEND, WAITALL, SENT_BYTES, RECEIVED_BYTES = range(1, 10)
BEGIN, CLOSE, MESSAGE_SEND, MESSAGE_RECV = 60000, 60003, 60007, 60008
DEFINITIONS = [
    *(f'{number} TAU_DEFAULT 0 "{name}  " EntryExit' for number, name in enumerate(TIMERS, MAIN)),
    f'{SENT_BYTES} TAUEVENT 0 "Message size sent to all nodes" TriggerValue',
    f'{RECEIVED_BYTES} TAUEVENT 0 "Message size received from all nodes" TriggerValue',
    f'{BEGIN} TRACER 0 "EV_INIT" none',
    f'{CLOSE} TRACER 0 "FLUSH_CLOSE" none',
    f'{MESSAGE_SEND} TAU_MESSAGE -7 "MESSAGE_SEND" par',
    f'{MESSAGE_RECV} TAU_MESSAGE -8 "MESSAGE_RECV" par',
]
START = 1_700_000_000_000_000
HALO_BYTES = 4000
MICROSECONDS_PER_EVENT = 5

# An event and its parameter.
Event = tuple[int, int]


def _call(timer: int, *within: Event) -> list[Event]:
    return [(timer, 1), *within, (timer, -1)]


def _message(event: int, counter: int, peer: int, tag: int) -> list[Event]:
    """With the counter that TAU sets for it."""
    (packed,) = struct.unpack("<q", struct.pack("<HBBHBB", HALO_BYTES, tag, peer & 0xFF, 0, 0, peer >> 8))
    return [(counter, 0), (counter, HALO_BYTES), (counter, 0), (event, packed)]


def _step(left: int, right: int) -> list[Event]:
    return [
        *_call(COMPUTE),
        *_call(IRECV) * 2,
        *_call(SEND, *_message(MESSAGE_SEND, SENT_BYTES, right, 0)),
        *_call(SEND, *_message(MESSAGE_SEND, SENT_BYTES, left, 1)),
        *_call(
            WAITALL, *_message(MESSAGE_RECV, RECEIVED_BYTES, left, 0), *_message(MESSAGE_RECV, RECEIVED_BYTES, right, 1)
        ),
    ]


def write(folder: Path, ranks: int, steps: int) -> int:
    """Returns the number of events, which is 28 for each rank and step, and 8 more for each rank."""
    folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for rank in range(ranks):
        step = np.tile(_step((rank - 1) % ranks, (rank + 1) % ranks), (steps, 1))
        events = np.concatenate(
            [[(BEGIN, 3), (MAIN, 1), *_call(INIT)], step, [*_call(FINALIZE), (MAIN, -1), (CLOSE, 0)]]
        )
        records = np.zeros(len(events), RECORD)
        records["event"], records["parameter"] = events.T
        records["node"] = rank
        records["time"] = START + MICROSECONDS_PER_EVENT * np.arange(len(events)) + rank % MICROSECONDS_PER_EVENT
        records.tofile(folder / f"tautrace.{rank}.0.0.trc")
        lines = [f"{len(DEFINITIONS)} dynamic_trace_events", *DEFINITIONS]
        (folder / f"events.{rank}.edf").write_text("\n".join(lines) + "\n")
        count += len(records)
    return count
