"""Traces with known delays: made-up ones, and real ones with delays added."""

import math
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.inputs.paje import FIELD

HEADER = "".join(
    f"%EventDef Paje{name} {number}\n"
    + "".join(f"% {column} string\n" for column in columns.split())
    + "%EndEventDef\n"
    for number, (name, columns) in enumerate(
        [
            ("DefineContainerType", "Alias Type Name"),
            ("DefineStateType", "Alias Type Name"),
            ("CreateContainer", "Time Alias Type Container Name"),
            ("PushState", "Time Type Container Value"),
            ("PopState", "Time Type Container"),
        ]
    )
)

Key = tuple[str, str, int]


@dataclass
class Trace:
    """Each container's pushes (a time and a name) and pops (a time and None), and the delayed calls."""

    threads: dict[str, list[tuple[float, str | None]]] = field(default_factory=lambda: defaultdict(list))
    planted: set[Key] = field(default_factory=set)

    @property
    def calls(self) -> int:
        return sum(name is not None for events in self.threads.values() for _, name in events)

    def write(self, path: Path) -> None:
        with path.open("w") as out:
            out.write(HEADER + "0 P 0 Process\n1 S P Call\n")
            out.writelines(f"2 0 {thread} P 0 {thread}\n" for thread in self.threads)
            for thread, events in self.threads.items():
                out.writelines(
                    f'3 {time:.9f} S {thread} "{name}"\n' if name else f"4 {time:.9f} S {thread}\n"
                    for time, name in events
                )


def key(container: str, function: str, start: float) -> Key:
    """Identifies a call."""
    return container, function, round(start * 1e9)


@dataclass(frozen=True)
class Shape:
    """The normal calls: for each caller and for a share of the run gone by, their modes and weights."""

    modes: Callable[[int, float], dict[float, float]]
    sigma: float
    tick: float = 1e-9


SHAPES = {
    "log-normal, sigma 0.1": Shape(lambda caller, progress: {1e-3: 1}, 0.1),
    "log-normal, sigma 0.3": Shape(lambda caller, progress: {1e-3: 1}, 0.3),
    "two modes": Shape(lambda caller, progress: {1e-3: 0.7, 8e-3: 0.3}, 0.3),
    "per path": Shape(lambda caller, progress: {1e-4 * 20**caller: 1}, 0.3),
    "drifting tenfold": Shape(lambda caller, progress: {1e-3 * 10**progress: 1}, 0.3),
    "coarse clock": Shape(lambda caller, progress: {1e-3: 1}, 0.3, tick=1e-3),
}


def made_up(shape: Shape, share: float, seed: int) -> Trace:
    """8 ranks call one function 3,000 times along three paths. A share is ten times the slowest mode."""
    chance, trace, calls = random.Random(seed), Trace(), 3000
    for rank in range(8):
        thread, clock = f"rank-{rank}", 0.0
        for index in range(calls):
            modes = shape.modes(index % 3, index / calls)
            is_planted = chance.random() < share
            mode = 10 * max(modes) if is_planted else chance.choices(list(modes), list(modes.values()))[0]
            time = mode * chance.lognormvariate(0, shape.sigma)
            start, end = (math.floor(instant / shape.tick) * shape.tick for instant in (clock, clock + time))
            trace.threads[thread] += [(start, f"caller{index % 3}"), (start, "work"), (end, None), (end, None)]
            if is_planted:
                trace.planted.add(key(thread, "work", start))
            clock += time + 1e-5 * chance.random()
    return trace


def read_tau(path: Path) -> Trace:
    """Reads the calls of a Paje trace that has one type of nested states."""
    trace, layouts, layout = Trace(), dict[str, list[str]](), list[str]()
    for line in path.read_text().splitlines():
        match [word.strip('"') for word in FIELD.findall(line.lstrip("%"))]:
            case ["EventDef", name, number]:
                layout = layouts[number] = [name]
            case [name, _] if line.startswith("%"):
                layout.append(name)
            case [number, *_] as words if layouts.get(number, [""])[0] in {"PajePushState", "PajePopState"}:
                named = dict(zip(layouts[number], words, strict=True))
                trace.threads[named["Container"]].append((float(named["Time"]), named.get("Value")))
    return trace


def delayed(real: Trace, seed: int) -> Trace:
    """Adds five times its path's longest call to 0.5% of the calls of paths that have at least 100."""
    paths: dict[tuple[str, ...], list[tuple[float, str, int]]] = defaultdict(list)
    for thread, events in real.threads.items():
        stack: list[tuple[float, str]] = []
        for index, (time, name) in enumerate(events):
            if name is not None:
                stack.append((time, name))
            elif stack:
                paths[tuple(name for _, name in stack)].append((time - stack[-1][0], thread, index))
                stack.pop()
    chance, delays = random.Random(seed), dict[tuple[str, int], float]()
    for calls in (calls for calls in paths.values() if len(calls) >= 100):
        delays |= {
            (thread, pop): 5 * max(calls)[0] for _, thread, pop in chance.sample(calls, math.ceil(len(calls) / 200))
        }
    trace = Trace()
    for thread, events in real.threads.items():
        shift, stack = 0.0, []
        for index, (time, name) in enumerate(events):
            shift += delays.get((thread, index), 0)
            trace.threads[thread].append((time + shift, name))
            if name is not None:
                stack.append((time + shift, name))
            elif stack:
                start, function = stack.pop()
                if (thread, index) in delays:
                    trace.planted.add(key(thread, function, start))
    return trace
