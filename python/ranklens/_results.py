"""The results of the commands. Their lists are Arrow tables, with the columns that `--json` has."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import pyarrow as pa

SUMS = "count:int severity:real time_lost:real"
SITES = (
    "kind:text call:text function:text file:text line:int count:int inferred:bool runs:int first:text "
    "call_stack:texts times:reals racer:text aftermath:text"
)

# What a cell may hold beside numbers and text.
RECORDS = {
    "difference": "name:text file:text line:int time:real usual:real",
    "forecast": "time:real least:real most:real",
    "pop": (
        "global:real parallel:real load_balance:real communication:real serialisation:real transfer:real "
        "computation:real instructions:real ipc:real frequency:real"
    ),
    "line": "file:text line:int time:real",
    "spread": "count:int least:real mean:real most:real busiest:text",
    "usage": (
        "time:real cpu:real kernel:real blocked:real queued:real idle:real stolen:real sleeps:real "
        "preemptions:real minor_faults:real major_faults:real bytes_read:real bytes_written:real"
    ),
}


def _table(rows: list[dict[str, Any]], columns: str) -> pa.Table:
    """A table has its columns and their types also when it has no rows."""
    # The program needs no Arrow, and starts faster without it.
    import pyarrow as pa

    types = {"int": pa.int64(), "real": pa.float64(), "text": pa.string(), "bool": pa.bool_()}

    def fields(columns: str) -> list[tuple[str, pa.DataType]]:
        return [(name, types[kind]) for name, kind in (column.split(":") for column in columns.split())]

    types |= {name: pa.struct(fields(members)) for name, members in RECORDS.items()}
    types |= {f"{name}s": pa.list_(own) for name, own in types.items()}
    return pa.Table.from_pylist(rows, pa.schema(fields(columns)))


class Result:
    """In a notebook, a result shows its page of `ranklens view`."""

    def __init__(self, data: dict[str, Any], view: Callable[[], str] | None = None) -> None:
        self._data, self._view = data, view

    def to_dict(self) -> dict[str, Any]:
        """All of it, as `--json` prints it."""
        return self._data

    @property
    def findings(self) -> list[str]:
        """What stands out, in sentences."""
        return [finding["text"] for finding in self._data["findings"]]

    def _title(self) -> str:
        about = self._data.get("part") or self._data.get("phase")
        return f"<ranklens.{type(self).__name__}>" + (f"\n{about['text']}" if about else "")

    def __repr__(self) -> str:
        return "\n".join([self._title(), *self.findings])

    def _repr_html_(self) -> str | None:
        return self._view() if self._view else None


class Summary(Result):
    """What is in a run, and where its time went."""

    @property
    def counts(self) -> dict[str, int]:
        """How many containers, states, links, events and variables there are."""
        return dict(self._data["counts"])

    @property
    def hang(self) -> dict[str, Any] | None:
        """The kind of a hang, its culprits, and who waits for whom."""
        return cast("dict[str, Any] | None", self._data["hang"])

    @property
    def steps(self) -> dict[str, Any] | None:
        """The main loop: its steps, their usual time and drift, the slow ones, and start-up and shut-down."""
        return cast("dict[str, Any] | None", self._data["steps"])

    @property
    def profile(self) -> pa.Table:
        """The time of each state."""
        columns = "name:text type:text count:int exclusive:real inclusive:real share:real imbalance:real busiest:text"
        return _table(self._data["profile"], columns)

    @property
    def functions(self) -> pa.Table:
        """The time of each sampled function, over all ranks and threads."""
        columns = (
            "name:text file:text line:int owner:text self:real own:real total:real kernel:real blocked:real "
            "samples:int error:real few_samples:bool lines:lines ranks:spread threads:spread"
        )
        return _table(self._data["functions"], columns)

    @property
    def sampled(self) -> dict[str, float] | None:
        """The time of all samples by what their threads did, or None if there are none."""
        return None if self._data["sampled"] is None else dict(self._data["sampled"])

    @property
    def threads(self) -> pa.Table:
        """That of each thread."""
        columns = "container:text is_working:bool running:real kernel:real blocked:real queued:real idle:real"
        return _table(self._data["threads"], f"{columns} samples:int")

    @property
    def setup(self) -> dict[str, Any] | None:
        """The command, the hosts, the MPI library and how the run was measured, or None if the input does not tell."""
        return None if self._data["setup"] is None else dict(self._data["setup"])

    @property
    def phases(self) -> pa.Table:
        """The phases that the program marked."""
        return _table(self._data["phases"], "name:text time:real ranks:int longest:real count:int")

    @property
    def messages(self) -> pa.Table:
        """The links between each pair of containers."""
        return _table(self._data["messages"], "from:text to:text count:int inferred:int bytes:int one_sided:int")

    @property
    def containers(self) -> pa.Table:
        """Every container but the root."""
        return _table(self._data["containers"], "path:text type:text rank:int host:text cores:text start:real end:real")

    @property
    def problems(self) -> pa.Table:
        """What was repaired or lost while reading."""
        return _table(self._data["problems"], "kind:text count:int place:text cause:text action:text")


class Anomalies(Result):
    """The calls that took abnormally long. `Run.table("anomalies")` has every single one."""

    @property
    def count(self) -> int:
        return int(self._data["count"])

    @property
    def functions(self) -> pa.Table:
        return _table(self._data["functions"], f"name:text {SUMS}")

    @property
    def call_paths(self) -> pa.Table:
        rows = [{"function": own["name"], **path} for own in self._data["functions"] for path in own["call_paths"]]
        return _table(rows, f"function:text id:text frames:texts location:text {SUMS}")

    @property
    def bins(self) -> pa.Table:
        return _table(self._data["bins"], f"label:text from:real to:real {SUMS}")

    @property
    def ranks(self) -> pa.Table:
        return _table(self._data["ranks"], f"container:text rank:int {SUMS} over_time:ints")

    @property
    def worst(self) -> pa.Table:
        """The hundred worst."""
        columns = (
            "id:text function:text call_path:text container:text rank:int thread:int host:text start:real "
            "duration:real severity:real usual:real time_lost:real score:real waited_for:text "
            "cause:text caused_by:text spent_in:text differences:differences figures:usage usual_figures:usage"
        )
        return _table(self._data["worst"], columns)


class Waits(Result):
    """Who waited for whom, what caused it, and what is on the critical path."""

    @property
    def headline(self) -> str:
        """How much was waited, and how much cannot be judged if that limits the answer."""
        return str(self._data["headline"])

    def __repr__(self) -> str:
        return "\n".join([self._title(), f"{self.headline}.", *self.findings])

    @property
    def unjudged(self) -> float:
        """The time in MPI calls that may have waited, for partners that the input does not show."""
        return float(self._data["unjudged"])

    @property
    def unjudged_calls(self) -> pa.Table:
        """That time by function."""
        return _table(self._data["unjudged_calls"], "function:text time:real")

    @property
    def patterns(self) -> dict[str, float]:
        return dict(self._data["patterns"])

    @property
    def meanings(self) -> dict[str, str]:
        """What each pattern that occurred means, in words."""
        return dict(self._data["meanings"])

    @property
    def efficiency(self) -> dict[str, float]:
        return dict(self._data["efficiency"])

    @property
    def hybrid(self) -> dict[str, dict[str, float]] | None:
        """The factors of `efficiency` for "mpi" and for "threads", if threads share the work of a rank."""
        hybrid = self._data["hybrid"]
        return dict(hybrid) if hybrid else None

    @property
    def waiting(self) -> pa.Table:
        return _table(self._data["waiting"], "pattern:text container:text rank:int place:text frames:texts time:real")

    @property
    def causes(self) -> pa.Table:
        columns = (
            "container:text rank:int place:text frames:texts cost:real spread:real outside_phase:real "
            "may_have_waited:bool function:text reason:text functions:differences"
        )
        return _table(self._data["causes"], columns)

    @property
    def critical_path(self) -> pa.Table:
        return _table(self._data["critical_path"], "place:text frames:texts time:real imbalance:real")


class Races(Result):
    """The receives that could have got another message."""

    @property
    def sites(self) -> pa.Table:
        return _table(self._data["sites"], SITES)


class Divergence(Result):
    """Where runs communicate differently."""

    @property
    def differing_receives(self) -> int:
        return int(self._data["differing_receives"])

    @property
    def rank_map(self) -> list[int | None]:
        """For each rank of the first run, its rank in the second, or None if that is undecidable."""
        return list(self._data["rank_map"])

    @property
    def sites(self) -> pa.Table:
        return _table(self._data["sites"], SITES)

    @property
    def slices(self) -> pa.Table:
        """The kernel distances between all pairs of runs."""
        return _table(self._data["slices"], "weisfeiler_lehman:reals histogram:reals jumps:bool")


class Bisection(Result):
    """Which races change a program's answer."""

    def __repr__(self) -> str:
        return "\n".join([self._title(), f"{self._data['headline']}.", *self.findings])

    @property
    def answers(self) -> int:
        """How many were seen."""
        return int(self._data["answers"])

    @property
    def sites(self) -> pa.Table:
        """`changes_answer` is null where that could not be decided."""
        columns = (
            "kind:text call:text function:text file:text line:int count:int changes_answer:bool shown_by:ints "
            "tries:int undecided:text"
        )
        return _table(self._data["sites"], columns)

    @property
    def replays(self) -> pa.Table:
        """Each answer, with its runs and a command that gives it."""
        return _table(self._data["replays"], "answer:text runs:ints replay:text")

    @property
    def masked(self) -> list[str]:
        """What varies even between full replays, and so is no part of the answer."""
        return list(self._data["masked"])


class Comparison(Result):
    """Whether a run got slower, and why."""

    @property
    def verdict(self) -> str:
        """`slower`, `faster`, `same`, `unclear` or `unfinished`. The first and the last fail `--check`."""
        return str(self._data["verdict"])

    @property
    def parts(self) -> pa.Table:
        """The parts of the critical path, whose times add up to those of the runs."""
        columns = "kind:text name:text file:text line:int times:reals scatter:real has_changed:bool"
        return _table(self._data["account"]["parts"] if self._data["account"] else [], columns)

    def _title(self) -> str:
        return f"{super()._title()}\n{self._data['headline']}"

    @property
    def paths(self) -> pa.Table:
        columns = "frames:texts verdict:text times:reals scatter:real counts:ints anomalies:ints"
        return _table(self._data["paths"], columns)

    @property
    def functions(self) -> pa.Table:
        """How the sampled functions changed, if both runs have samples."""
        columns = "name:text file:text line:int verdict:text ranks:ints times:reals blocked:reals scatter:real"
        return _table(self._data["functions"], columns)


class Scaling(Result):
    """How a program scales, and what stops it."""

    @property
    def factor(self) -> str | None:
        """The efficiency that falls most, if any falls."""
        return cast("str | None", self._data["factor"])

    @property
    def runs(self) -> pa.Table:
        """The time, the speed-up and POP's efficiencies at each size."""
        columns = "name:text ranks:int workers:int repeats:int time:real range:reals speedup:real efficiency:pop"
        return _table(self._data["runs"], columns)

    @property
    def functions(self) -> pa.Table:
        """The parts of the critical path, with their times at each size and their models."""
        columns = "kind:text name:text file:text line:int times:reals model:text forecast:forecast"
        return _table(self._data["functions"], columns)

    def _title(self) -> str:
        return f"{super()._title()}\n{self._data['headline']}"


class Counters(Result):
    """Which hardware resource explains a region's loss of efficiency."""

    @property
    def regions(self) -> pa.Table:
        return _table(self._data["regions"], "name:text runtime:reals efficiency_loss:reals verdict:text doubt:text")

    @property
    def importance(self) -> pa.Table:
        """A row for each region and resource."""
        rows = [
            {"region": region["name"], "resource": resource, "importance": score}
            for region in self._data["regions"]
            for resource, score in region["importance"].items()
        ]
        return _table(rows, "region:text resource:text importance:real")

    @property
    def comparisons(self) -> pa.Table:
        """With `against`, a row for each pair of regions and each resource; a score of 1 is alike."""
        rows = [
            {"region": pair["regions"][0], "other": pair["regions"][1], "resource": resource, "score": score}
            for pair in self._data["comparisons"]
            for resource, score in pair["scores"].items()
        ]
        return _table(rows, "region:text other:text resource:text score:real")

    @property
    def load_shares(self) -> pa.Table:
        """For perf-dump's files, each process's share of a region's runtime and of its most important counters."""
        rows = [
            {"region": load["region"], "counter": load["counter"], "procs": procs, "rank": rank, "share": share}
            for load in self._data["load_imbalance"]
            for procs, shares in zip(self._data["procs"], load["shares"], strict=True)
            for rank, share in enumerate(shares)
        ]
        return _table(rows, "region:text counter:text procs:real rank:int share:real")
