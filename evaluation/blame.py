"""Checks `ranklens diff` on all pairs of recordings of a program that varies only through races.

usage: python3 evaluation/blame.py FOLDER_OF_RUNS

It takes the calls, messages and collectives from CSV, and knows nothing of how `diff` aligns them. It finds where each
rank first departs from its other run, and by vector clocks the departures that no other happened before. `diff` is
right if it names a poll or a wildcard at each of those as a race, one of them first, and has no other kind of cause.
Every difference lies after such a departure, so every consequence then has a cause that happened before it.
"""

import bisect
import csv
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

RANKLENS = os.environ.get("RANKLENS", "ranklens")
POLLS = ("MPI_Test", "MPI_Iprobe", "MPI_Improbe")

Row = dict[str, str]
# The call, the file and the line.
Site = tuple[str, str, str]


@dataclass
class Step:
    """A send, a receive or a collective."""

    rank: int
    call: int
    what: tuple[object, ...]
    wildcard: Site | None = None
    # The steps that this one waits for, of which only the beginning counts.
    needs: list["Step"] = field(default_factory=list)
    # For each rank, how many of its steps have begun before this one begins, and before it ends.
    before: list[int] | None = None
    after: list[int] | None = None


class Run:
    def __init__(self, path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            tables = Path(folder, "tables")
            subprocess.run([RANKLENS, "convert", path, "--to", "csv", "-o", tables], check=True, capture_output=True)
            states, links, collectives = (
                list(csv.DictReader((tables / f"{name}.csv").read_text().splitlines()))
                for name in ("states", "links", "collectives")
            )
        self.path = path
        self.starts: dict[int, list[float]] = defaultdict(list)
        self.sites: dict[int, list[Site]] = defaultdict(list)
        self.steps: dict[int, list[Step]] = defaultdict(list)
        self.rank_of = {row["container_id"]: int(row["rank"]) for row in states}
        for row in states:
            if row["value"].startswith("MPI_"):
                self.starts[int(row["rank"])].append(float(row["start"]))
                self.sites[int(row["rank"])].append((row["value"], row["file"], row["line"]))
        self.add_messages(links)
        self.add_collectives(collectives)
        for steps in self.steps.values():
            steps.sort(key=lambda step: (step.call, step.what[0] == "receive"))
        self.set_clocks()

    def call_at(self, rank: int, time: str) -> int:
        return bisect.bisect_right(self.starts[rank], float(time)) - 1

    def add(self, rank: int, call: int, *what: object) -> Step:
        self.steps[rank].append(Step(rank, call, what))
        return self.steps[rank][-1]

    def add_messages(self, links: list[Row]) -> None:
        sent: Counter[tuple[int, int]] = Counter()
        for link in sorted(links, key=lambda link: float(link["start"])):
            sender, receiver = self.rank_of[link["sender_id"]], self.rank_of[link["receiver_id"]]
            sent[sender, receiver] += 1
            send = self.add(sender, self.call_at(sender, link["start"]), "send", receiver, link["tag"], link["bytes"])
            # A link ends as its call does, which may be when the next begins.
            call = bisect.bisect_left(self.starts[receiver], float(link["end"])) - 1
            receive = self.add(receiver, call, "receive", sender, sent[sender, receiver])
            receive.needs = [send]
            if link["any_source"] == "true":
                receive.wildcard = self.sites[receiver][self.call_at(receiver, link["chosen"])]

    def add_collectives(self, rows: list[Row]) -> None:
        instances: dict[tuple[str, str], list[tuple[Row, Step]]] = defaultdict(list)
        for row in rows:
            rank = int(row["rank"])
            call = self.call_at(rank, row["start"])
            instances[row["communicator"], row["instance"]].append((row, self.add(rank, call, self.sites[rank][call])))
        for members in instances.values():
            for row, step in members:
                if row["pattern"] == "OneToAll":
                    step.needs = [other for its, other in members if its["is_root"] == "true"]
                elif row["pattern"] in ("Barrier", "AllToAll") or row["is_root"] == "true":
                    step.needs = [other for _, other in members]

    def set_clocks(self) -> None:
        clocks = {rank: [0] * len(self.steps) for rank in self.steps}
        while unfinished := [rank for rank, steps in self.steps.items() if clocks[rank][rank] < len(steps)]:
            for rank in unfinished:
                step = self.steps[rank][clocks[rank][rank]]
                if step.before is None:
                    step.before = [count + (other == rank) for other, count in enumerate(clocks[rank])]
                known = [other.before for other in [step, *step.needs]]
                if None not in known:
                    step.after = clocks[rank] = [max(counts) for counts in zip(*filter(None, known), strict=True)]

    def races_at(self, rank: int, position: int) -> set[Site]:
        """The polls that lead up to a step, and its wildcard."""
        step = self.steps[rank][position]
        calls = self.sites[rank][self.steps[rank][position - 1].call + 1 : step.call + 1]
        return {site for site in calls if site[0].startswith(POLLS)} | ({step.wildcard} if step.wildcard else set())

    def follows_another(self, rank: int, departures: dict[int, int]) -> bool:
        step = self.steps[rank][departures[rank]]
        # A rank enters a collective before it hears of the others.
        clock = (step.after if step.what[0] == "receive" else step.before) or []
        return any(clock[other] > position for other, position in departures.items() if other != rank)


def find_departures(first: Run, second: Run) -> dict[int, int]:
    found = {}
    for rank, steps in first.steps.items():
        unlike = (at for at, (a, b) in enumerate(zip(steps, second.steps[rank], strict=False)) if a.what != b.what)
        if (position := next(unlike, None)) is not None:
            found[rank] = position
    return found


def fault(runs: tuple[Run, Run], departures: dict[int, int]) -> str | None:
    command = [RANKLENS, "diff", "--json", *(str(run.path) for run in runs)]
    sites = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["sites"]
    if bool(sites) != bool(departures):
        return "finds a difference where there is none" if sites else "misses the difference"
    if any(site["kind"] not in ("race", "consequence") for site in sites):
        return "has a cause that is no race"
    blamed = [(site["call"], site["file"], str(site["line"] or "")) for site in sites if site["kind"] == "race"]
    preceded = {rank: sum(run.follows_another(rank, departures) for run in runs) for rank in departures}
    earliest = [rank for rank in departures if preceded[rank] == min(preceded.values())]
    races = [runs[0].races_at(rank, departures[rank]) | runs[1].races_at(rank, departures[rank]) for rank in earliest]
    if not all(own.intersection(blamed) for own in races):
        return "has consequences without their cause"
    if races and not any(blamed[0] in own for own in races):
        return "puts a later race first"
    return None


def main() -> int:
    runs = [Run(path) for path in sorted(Path(sys.argv[1]).glob("run-*"))]
    pairs, differing, wrong = list(itertools.combinations(runs, 2)), 0, 0
    for pair in pairs:
        departures = find_departures(*pair)
        differing += bool(departures)
        if found := fault(pair, departures):
            wrong += 1
            print(f"{pair[0].path.name} against {pair[1].path.name}: diff {found}")
    print(f"{len(pairs)} pairs, {differing} differ, {wrong} wrong")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
