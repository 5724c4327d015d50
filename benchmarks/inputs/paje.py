"""Makes large Paje traces by playing small ones again and again."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import PROJECT, Bench

FIELD = re.compile(r'"[^"]*"|[^\s"]+')
ONCE = ("PajeDefine", "PajeCreateContainer")
CALL_LAYOUTS = {
    "PajeDefineContainerType": ["Alias string", "Type string", "Name string"],
    "PajeDefineStateType": ["Alias string", "Type string", "Name string"],
    "PajeCreateContainer": ["Time date", "Alias string", "Type string", "Container string", "Name string"],
    "PajePushState": ["Time date", "Type string", "Container string", "Value string"],
    "PajePopState": ["Time date", "Type string", "Container string"],
}
RANKS, EVENTS_PER_RANK, DEEPEST = 12, 4000, 12


@dataclass(frozen=True)
class Event:
    """A line, as a format string that takes a time and the number of a repetition."""

    pattern: str
    time: float
    destroys: bool


def parse(source: Path) -> Iterator[str | Event]:
    """Yields the lines that are written once as they are, and the others as events."""
    layouts: dict[str, list[str]] = {}
    layout: list[str] = []
    for line in source.read_text().splitlines(keepends=True):
        match FIELD.findall(line.replace("%", "% ", 1) if line.startswith("%") else line):
            case ["%", "EventDef", name, event_id, *_]:
                layout = layouts[event_id] = [name]
            case ["%", name, _, *_]:
                layout.append(name)
            case [event_id, *_] as fields if event_id in layouts and not layouts[event_id][0].startswith(ONCE):
                named = dict(zip(layouts[event_id], (field.replace("%", "%%") for field in fields), strict=False))
                time = float(named["Time"])
                named["Time"] = "%(time).9f"
                if "Key" in named:
                    named["Key"] += "_%(turn)d"
                yield Event(" ".join(named.values()) + "\n", time, "PajeDestroyContainer" in named)
                continue
        yield line


def grow(source: Path, target: Path, megabytes: float) -> None:
    """Writes a trace of at least this size. The source's pushes and pops must balance."""
    lines = list(parse(source))
    events = [line for line in lines if isinstance(line, Event)]
    period = 1.001 * max(event.time for event in events)
    with target.open("w") as out:
        out.writelines(line for line in lines if isinstance(line, str))
        turn = 0
        while out.tell() < megabytes * 1e6:
            repeated = (event for event in events if not event.destroys)
            out.writelines(event.pattern % {"time": event.time + turn * period, "turn": turn} for event in repeated)
            turn += 1
        out.writelines(event.pattern % {"time": turn * period} for event in events if event.destroys)


def write_calls(path: Path) -> None:
    """A small trace like a converted one of TAU: nested calls with long names, and no links."""
    chance, events = random.Random(1), []
    names = [f"function_{n} [{{/source/solver/part_{n % 7}.cpp}} {{{10 * n},0}}]" for n in range(40)]
    names += ["MPI_Comm_rank()", "MPI_Comm_size()", "MPI_Gather()", "MPI_Gatherv()"] * 30
    for rank in range(RANKS):
        time, depth = 0.0, 0
        for remaining in range(EVENTS_PER_RANK, 0, -1):
            time += chance.randrange(1, 20) / 1e6
            enters = depth == 0 or (depth < min(DEEPEST, remaining) and chance.random() < 0.5)
            depth += 1 if enters else -1
            line = f'3 {time:.6f} F r{rank} "{chance.choice(names)}"' if enters else f"4 {time:.6f} F r{rank}"
            events.append((time, line))
    lines = []
    for number, (name, fields) in enumerate(CALL_LAYOUTS.items()):
        lines += [f"%EventDef {name} {number}", *(f"% {field}" for field in fields), "%EndEventDef"]
    lines += ["0 R 0 Rank", "1 F R Function", *(f"2 0 r{rank} R 0 rank-{rank}" for rank in range(RANKS))]
    path.write_text("\n".join([*lines, *(line for _, line in sorted(events)), ""]))


def stencil(bench: Bench, full_megabytes: int) -> Path:
    megabytes, example = bench.scaled(full_megabytes), PROJECT / "examples/runs/stencil.trace"
    return bench.input(f"stencil-{megabytes}.trace", lambda path: grow(example, path, megabytes))


def calls(bench: Bench, full_megabytes: int) -> Path:
    megabytes, small = bench.scaled(full_megabytes), bench.input("calls.trace", write_calls)
    return bench.input(f"calls-{megabytes}.trace", lambda path: grow(small, path, megabytes))
