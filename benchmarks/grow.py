"""Makes a large Paje trace by playing a small one again and again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FIELD = re.compile(r'"[^"]*"|[^\s"]+')
ONCE = ("PajeDefine", "PajeCreateContainer")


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


def grow(source: Path, target: Path, megabytes: float) -> Path:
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
    return target
