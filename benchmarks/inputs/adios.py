"""Writes a large run in the form of TAU's plugin for ADIOS2, with a file for each rank."""

from pathlib import Path

import adios2
import numpy as np

from benchmarks.inputs.tau import START

LABELS = {"timer": ["assemble", "solve", "update"], "event_type": ["ENTRY", "EXIT"]}
EVENTS_PER_STEP = 100_000
TYPE, TIMER, TIME = 3, 4, 5


def write(folder: Path, ranks: int, steps: int) -> int:
    """Returns the number of events."""
    folder.mkdir()
    numbers = np.arange(EVENTS_PER_STEP, dtype=np.uint64)
    for rank in range(ranks):
        rows = np.zeros((EVENTS_PER_STEP, 6), np.uint64)
        rows[:, 1], rows[:, TYPE], rows[:, TIMER] = rank, numbers % 2, numbers // 2 % len(LABELS["timer"])
        library = adios2.Adios()
        io = library.declare_io("TAU trace data")
        io.set_engine("BP4")
        with adios2.Stream(io, str(folder / f"tau-metrics-{rank}.bp"), "w") as stream:
            for step in range(steps):
                stream.begin_step()
                for kind, names in LABELS.items() if step == 0 else []:
                    for number, name in enumerate(names):
                        stream.write_attribute(f"{kind} {number}", name)
                rows[:, TIME] = START + step * EVENTS_PER_STEP + numbers
                stream.write("timer_event_count", np.array(EVENTS_PER_STEP, np.uint64))
                stream.write("event_timestamps", rows, rows.shape, [0, 0], rows.shape)
                stream.end_step()
    return ranks * steps * EVENTS_PER_STEP
