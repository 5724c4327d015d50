"""What ranklens must say of a simulated run. Each check yields its complaints."""

import random
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from . import bounds, tool
from .bounds import Bound, Row
from .generator import generate
from .recording import Circumstances, Clock, write_recording
from .simulator import simulate
from .truth import PATTERNS, all_calls, true_traffic, true_waits, useful_time

NANOSECOND = 1e-9
MOST_SKEW, MOST_DRIFT = 5 * 10**9, 3e-4
# Names that a user may choose, and that look like MPI's or like ours.
MISLEADING_NAMES = [
    "mpi_pack",
    "mpi_worker",
    "mpi_send<double>",
    "MPI_ADDRESS",
    "MPI_Helper",
    "mpi_comm_free_",
    "__mpi_utils_MOD_solve",
    "mpi_wait_for_all",
    "barrier",
    "my_MPI_Recv",
]


@dataclass
class Verdict:
    seed: int
    # By the name of each check that was made.
    complaints: dict[str, list[str]] = field(default_factory=dict)
    patterns: set[str] = field(default_factory=set)


class Trial:
    """One program, and what ranklens says of its plain recording."""

    def __init__(self, seed, folder):
        self.folder, self.chance = folder, random.Random(seed)
        self.program = generate(seed)
        self.threads = simulate(self.program)
        self.waits = true_waits(self.threads)
        self.plain = self.record("plain", Circumstances())
        self.answer = tool.answer("waits", self.plain)

    def record(self, name, circumstances):
        write_recording(self.folder / name, self.program, self.threads, circumstances)
        return self.folder / name

    def answer_under(self, name, **circumstances):
        return tool.answer("waits", self.record(name, Circumstances(**circumstances)))


def judge(seed, *, every_variant=False):
    """Makes the basic checks, and those of one variant of the recording: they take turns."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            trial = Trial(seed, Path(folder))
        except tool.RefusedError as error:
            return Verdict(seed, {name: [str(error)] for name in BASIC})
        variants = [name for name in VARIANTS if trial.program.reveals_clocks or name not in ("skew", "drift")]
        verdict = Verdict(seed, patterns={wait.pattern for wait in trial.waits})
        for name in [*BASIC, *(variants if every_variant else [variants[seed % len(variants)]])]:
            verdict.complaints[name] = _complaints((BASIC | VARIANTS)[name], trial)
        return verdict


def _complaints(check, trial):
    try:
        return list(check(trial))
    except tool.RefusedError as error:
        return [str(error)]


def exact(trial):
    yield from _outside(trial.answer, bounds.exact(trial.waits))


def no_false_alarm(trial):
    yield from (f"a sound run has the problem {problem}" for problem in trial.answer["problems"])
    in_mpi = sum(call.end - call.start for call in all_calls(trial.threads))
    not_waiting = in_mpi - sum(wait.time for wait in trial.waits if wait.pattern != "wrong_order")
    if trial.answer.get("unjudged", 0) > (not_waiting + 1) * NANOSECOND:
        yield f"{trial.answer['unjudged']} s are unjudged, but only {not_waiting} ns in MPI are no waiting"


def load_balance(trial):
    useful = [useful_time(thread) for thread in trial.threads]
    expected, found = sum(useful) / len(useful) / max(useful), trial.answer["efficiency"]["load_balance"]
    if abs(found - expected) > 1e-6:
        yield f"expected {expected}, got {found}"


def planted_first(trial):
    yield from _unless_planted_first(trial.answer, trial.program)


def no_victim(trial):
    """The first cause is on the delayed rank, and no MPI call costs more than the time in it can explain."""
    causes, delay = trial.answer["causes"], trial.program.delay
    if causes and (causes[0]["rank"] != delay.rank or causes[0]["place"].startswith("MPI_")):
        yield f"the first cause is a victim of rank {delay.rank}: {causes[0]}"
    busy = Counter()
    for call in all_calls(trial.threads):
        busy[call.rank, call.statement.line] += call.end - call.start
    for wait in trial.waits:
        busy[wait.call.rank, wait.call.statement.line] -= wait.time * (wait.pattern != "wrong_order")
    for cause in (own for own in causes if own["place"].startswith("MPI_")):
        # At worst, all threads stand still for as long.
        explained = busy[cause["rank"], tool.line_of(cause)] * len(trial.threads)
        if cause["cost"] / NANOSECOND > max(explained, delay.length / 10):
            yield f"a call that explains {explained} ns of waiting at most is blamed: {cause}"


def other_names(trial):
    functions = [function.name for routine in trial.program.routines for function in routine.functions()]
    shuffled = trial.chance.sample([*functions, "helper"], len(functions) + 1)
    answer = trial.answer_under("names", names=dict(zip(shuffled, MISLEADING_NAMES, strict=False)))
    yield from _differences(trial.answer, answer)


def other_numbers(trial):
    ranks = range(trial.program.ranks)
    numbers = dict(zip(trial.chance.sample(ranks, len(ranks)), ranks, strict=True))
    answer = trial.answer_under("numbers", numbers=numbers)
    simulated = {number: rank for rank, number in numbers.items()}
    for row in answer["waiting"] + answer["causes"]:
        row["rank"] = simulated[row["rank"]]
    yield from _differences(trial.answer, answer)


def other_format(name, trial):
    """The conversion to Parquet also reads the recording in pieces."""
    tool.run("convert", trial.plain, "--to", name, "-o", trial.folder / name)
    yield from _differences(trial.answer, tool.answer("waits", trial.folder / name))


def wrong_clocks(most_drift, trial):
    def clock():
        return Clock(trial.chance.randint(-MOST_SKEW, MOST_SKEW), trial.chance.uniform(-most_drift, most_drift))

    clocks = {host: clock() for host in sorted(set(trial.program.hosts))}
    answer = trial.answer_under("drift" if most_drift else "skew", clocks=clocks)
    yield from _outside(answer, bounds.with_wrong_clocks(trial.threads, trial.waits, most_drift))
    if "clock-skew" not in [problem["kind"] for problem in answer["problems"]]:
        yield f"the clocks are not reported: {clocks}"
    if not list(planted_first(trial)):
        yield from _unless_planted_first(answer, trial.program)


def cut_end(trial):
    """The ranks are killed at once, or one after another."""
    started = max(thread.calls[0].end for thread in trial.threads if thread.number == 0)
    first = trial.chance.choice([call for call in all_calls(trial.threads) if call.start > started]).start
    lag = trial.chance.choice([1, trial.program.delay.length])
    deaths = {rank: first + trial.chance.randrange(lag) for rank in range(trial.program.ranks)}
    answer = trial.answer_under("cut", deaths=deaths)
    for complaint in _outside(answer, bounds.with_cut_end(trial.threads, trial.waits, deaths)):
        yield f"{complaint}, when killed from {min(deaths.values())} to {max(deaths.values())}"


def matrix(trial):
    def rank(container):
        return int(container.split("/")[0].removeprefix("rank-"))

    found = Counter()
    for row in tool.answer("summary", trial.plain)["messages"]:
        found[rank(row["from"]), rank(row["to"])] += row["bytes"]
    expected = true_traffic(trial.threads)
    for pair in sorted(found.keys() | expected.keys()):
        if found[pair] != expected[pair]:
            yield f"rank {pair[0]} to rank {pair[1]}: expected {expected[pair]} bytes, got {found[pair]}"


BASIC = {
    "exact": exact,
    "no false alarm": no_false_alarm,
    "load balance": load_balance,
    "planted first": planted_first,
    "no victim": no_victim,
}
VARIANTS = {
    "names": other_names,
    "numbers": other_numbers,
    **{name: partial(other_format, name) for name in ["parquet", "paje", "chrome"]},
    "skew": partial(wrong_clocks, 0),
    "drift": partial(wrong_clocks, MOST_DRIFT),
    "cut": cut_end,
    "matrix": matrix,
}


def _unless_planted_first(answer, program):
    rank, line, causes = program.delay.rank, program.delay.statement.line, answer["causes"]
    if not causes or not tool.is_planted(causes[0], rank, line):
        yield f"the delay is on rank {rank} before line {line}, but the first causes are {causes[:2]}"


def _outside(answer, limits):
    """Holds each pattern's total, and its time on each rank and line, against their bounds."""
    totals, found = defaultdict(Bound), Counter()
    for row, bound in limits.items():
        totals[row.pattern].add(bound.least, bound.most)
    for pattern in sorted({*PATTERNS, *answer["patterns"]}):
        yield from _unless_within(pattern, answer["patterns"].get(pattern, 0), totals[pattern])
    for row in answer["waiting"]:
        # The table lists each wait once, so its `late_sender` lacks those in the wrong order.
        for pattern in {row["pattern"], row["pattern"].replace("wrong_order", "late_sender")}:
            found[Row(row["rank"], tool.line_of(row), pattern)] += row["time"]
    for row in sorted(found.keys() | limits.keys()):
        yield from _unless_within(row, found[row], limits.get(row, Bound()))


def _unless_within(subject, seconds, bound):
    if not bound.least - 1 <= seconds / NANOSECOND <= bound.most + 1:
        expected = bound.most if bound.least == bound.most else f"{bound.least:.0f} to {bound.most:.0f}"
        yield f"{subject}: expected {expected} ns, got {seconds / NANOSECOND:.0f}"


def _figures(answer):
    """Times in nanoseconds and efficiencies in millionths, under names that no variant changes."""
    figures = Counter({name: time / NANOSECOND for name, time in answer["patterns"].items()})
    figures["unjudged"] = answer.get("unjudged", 0) / NANOSECOND
    figures.update({name: (share or 0) * 1e6 for name, share in (answer["efficiency"] or {}).items()})
    for row in answer["waiting"]:
        figures[f"{row['pattern']} of rank {row['rank']} at line {tool.line_of(row)}"] += row["time"] / NANOSECOND
    for row in answer["causes"]:
        figures[f"cost of rank {row['rank']} in {row['place'].split(' via ')[0]}"] += row["cost"] / NANOSECOND
    return figures


def _differences(plain, other):
    expected, found = _figures(plain), _figures(other)
    for name in sorted(expected.keys() | found.keys()):
        if abs(expected[name] - found[name]) > 1:
            yield f"{name}: was {expected[name]:.0f}, is {found[name]:.0f}"
