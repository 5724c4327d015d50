"""Writes Chrome JSON whose events are shaped like PyTorch's."""

from pathlib import Path

from benchmarks.measure import Bench

EVENT = (
    '{"ph": "X", "cat": "cpu_op", "name": "aten::operator_%d", "pid": 4037, "tid": %d, "ts": %d.125, "dur": %d.5, '
    '"args": {"External id": 41506, "Ev Idx": 27169, "Fwd thread id": 1, "Sequence number": 1096588}}'
)
START = 1_682_725_898_236_567


def write(path: Path, events: int) -> None:
    """Every other call lies within the one before it."""
    with path.open("w") as out:
        out.write('{"traceEvents": [')
        out.writelines(
            (",\n" if n else "") + EVENT % (n % 50, n // 2 % 4, START + 10 * n, 30 - n % 2 * 20) for n in range(events)
        )
        out.write("]}")


def trace(bench: Bench) -> Path:
    events = bench.scaled(9_000_000)
    return bench.input(f"chrome-{events}.json", lambda path: write(path, events))
