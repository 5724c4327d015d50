"""Writes a large DUMPI trace of a halo exchange."""

import struct
from pathlib import Path

import numpy as np

NAME = "dumpi-2020.01.01.00.00.00"
MARK = b"\xff\xaa\xddDUMPI"
ISEND, IRECV, WAITALL, ALLREDUCE, INIT, FINALIZE, END = 8, 12, 18, 65, 124, 125, 293
WORLD, DOUBLE, SUM = 2, 14, 3
# A record has statuses, both kinds of time and its thread.
CONTENTS = 0x4F
# A record's code, contents and thread; its CPU times; its wall times.
HEAD = struct.Struct(">HBH12xHIHI")
WALL_TIMES = HEAD.size - 12
TIME = np.dtype([("seconds", ">u2"), ("nanoseconds", ">u4")])
STEP_NANOSECONDS = 100_000
DOUBLES = 128


def record(code: int, arguments: bytes, nanoseconds: int = 0) -> bytes:
    time = divmod(nanoseconds, 10**9)
    return HEAD.pack(code, CONTENTS, 0, *time, *time) + arguments


def step(rank: int, ranks: int) -> list[tuple[bytes, int, int]]:
    """The calls of a step, each with the nanoseconds within it at which it begins and ends."""
    left, right, ready = (rank - 1) % ranks, (rank + 1) % ranks, 60_000 + 10_000 * rank // ranks
    ends = [(IRECV, left, 0), (IRECV, right, 1), (ISEND, right, 0), (ISEND, left, 1)]
    calls = [
        (record(code, struct.pack(">iHiiHi", DOUBLES, DOUBLE, peer, tag, WORLD, 2 + at)), ready + 1000 * at)
        for at, (code, peer, tag) in enumerate(ends)
    ]
    statuses = b"".join(struct.pack(">iibbi", 8 * DOUBLES, peer, 0, 0, tag) for _, peer, tag in ends)
    return [
        *((call, start, start + 500) for call, start in calls),
        (record(WAITALL, struct.pack(">7i", 4, 4, 2, 3, 4, 5, 4) + statuses), ready + 4000, 80_000),
        (record(ALLREDUCE, struct.pack(">iHBH", 1, DOUBLE, SUM, WORLD)), 81_000, 90_000),
    ]


def records(rank: int, ranks: int, steps: int) -> bytes:
    calls = step(rank, ranks)
    rows = np.tile(np.frombuffer(b"".join(call for call, _, _ in calls), np.uint8), (steps, 1))
    starts, offset = np.arange(steps, dtype=np.int64) * STEP_NANOSECONDS, WALL_TIMES
    for call, *within in calls:
        times = np.empty((steps, 2), TIME)
        times["seconds"], times["nanoseconds"] = np.divmod(starts[:, None] + within, 10**9)
        rows[:, offset : offset + 2 * TIME.itemsize] = times.view(np.uint8)
        offset += len(call)
    return record(INIT, bytes(4)) + rows.tobytes() + record(FINALIZE, b"", steps * STEP_NANOSECONDS)


def write(folder: Path, ranks: int, steps: int) -> int:
    """Returns the number of events, counted as in OTF2.

    Those are the beginning and the end of each call, each end of a message, and each part in a collective.
    """
    folder.mkdir(parents=True, exist_ok=True)
    meta = f"numprocs={ranks}\nfileprefix={NAME}\nversion=13\nsubversion=0\nsubsubversion=0\n"
    (folder / f"{NAME}.meta").write_text(meta)
    header = struct.pack(">3BQH4sH2i", 13, 0, 0, 1_577_836_800, 4, b"node", 0, 0, 0)
    footer = struct.pack(">Q", 0xF007FEE7) + bytes(2 * 4 * 291)
    for rank in range(ranks):
        body = MARK + bytes(8) + records(rank, ranks, steps) + struct.pack(">H", END)
        index = MARK + struct.pack(">7Q", 0, 0, 0, len(body), len(MARK), len(body) + len(header), 0)
        (folder / f"{NAME}-{rank:04}.bin").write_bytes(body + header + footer + index)
    calls, ends, parts = 2 + 6 * steps, 4 * steps, steps
    return ranks * (2 * calls + ends + parts)
