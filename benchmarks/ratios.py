"""Times the main jobs of ranklens beside their peers, after checking that the answers agree."""

import argparse
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.inputs import archives, chrome, graphml, paje, provenance
from benchmarks.inputs.mpi import mpirun
from benchmarks.measure import (
    Bench,
    Command,
    Match,
    agree,
    answer,
    chosen,
    count_rows,
    flags,
    output,
    progress,
    python_peer,
    require,
    set_up,
    size_of,
)
from benchmarks.paje import against_pj_dump

SCOUT_PATTERNS = {"mpi_latesender": "late_sender", "mpi_wait_nxn": "wait_at_nxn"}


def counts(bench: Bench, run: Path) -> dict[str, int]:
    return dict(answer([bench.ranklens, "summary", "--json", run])["counts"])


def whole_summary(bench: Bench, trace: Path) -> Match:
    ours: Command = [bench.ranklens, "summary", trace]
    dump: Command = [bench.ranklens, "dump", trace]

    def check() -> None:
        found, rows = answer([*ours, "--json"])["counts"], count_rows(dump, b",")
        agree("states and links", (found["states"], found["links"]), (rows[b"State"], rows[b"Link"]))

    return Match(f"the whole `summary` of {trace.name}, {size_of(trace)}", "our `dump`", ours, dump, check)


def otf2_waits(bench: Bench, scout: Path, ranks: int) -> Match:
    """Scout needs a process for each rank, and writes its results into the archive, so both get a copy."""
    program, run = require(scout), bench.scratch / "scout"
    shutil.copytree(archives.uneven(bench, ranks, 5_000_000), run, dirs_exist_ok=True)
    ours: Command = [bench.ranklens, "waits", run / "traces.otf2"]
    theirs: Command = [*mpirun(ranks), program, run / "traces.otf2"]

    def check() -> None:
        output(theirs)
        titles, *rows = map(str.split, (run / "trace.stat").read_text().splitlines())
        statistics = {row[0]: dict(zip(titles, row, strict=False)) for row in rows if row}
        patterns = answer([*ours, "--json"])["patterns"]
        for their_name, name in SCOUT_PATTERNS.items():
            agree(name, patterns[name], float(statistics[their_name]["Sum"]), tolerance=1e-3)

    job = f"`waits` of OTF2 on {ranks} ranks, {size_of(run)}"
    return Match(job, "Scalasca's `scout.mpi` (memory of one process)", ours, theirs, check)


def otf2_summary(bench: Bench) -> Match:
    printer, run = require("otf2-print"), archives.ring(bench, ranks=8, full_steps=114_000)
    anchor = run / "traces.otf2"

    def check() -> None:
        found, events = counts(bench, run), count_rows([printer, anchor], b" ")
        agree("states and links", (found["states"], found["links"]), (events[b"ENTER"], events[b"MPI_SEND"]))

    ours: Command = [bench.ranklens, "summary", run]
    return Match(
        f"`summary` of OTF2, {size_of(run)}", "`otf2-print --silent`", ours, [printer, "--silent", anchor], check
    )


def chrome_summary(bench: Bench, peer: str, loader: Command) -> Match:
    trace = chrome.trace(bench)
    theirs: Command = [*loader, trace]

    def check() -> None:
        agree("events", counts(bench, trace)["states"], answer(theirs))

    ours: Command = [bench.ranklens, "summary", trace]
    return Match(f"`summary` of Chrome JSON, {size_of(trace)}", peer, ours, theirs, check)


def graph_diff(bench: Bench, ranks: int) -> Match:
    loader, graphs = python_peer("load_graphs", "igraph"), graphml.pair(bench, ranks, 770_000)
    theirs: Command = [*loader, *graphs]

    def check() -> None:
        for graph, (vertices, edges) in zip(graphs, answer(theirs), strict=True):
            # An edge is a message, unless it leads to the next event of its rank.
            found, messages = counts(bench, graph), edges - (vertices - ranks)
            agree("events and messages", (found["states"], found["links"]), (vertices, messages))

    job = f"`diff` of GraphML on {ranks:,} ranks, {size_of(graphs[0])} each"
    return Match(job, "igraph's loading", [bench.ranklens, "diff", *graphs], theirs, check)


def parquet_anomalies(bench: Bench) -> Match:
    grouper, count = python_peer("group_anomalies", "duckdb"), bench.scaled(16_000_000)
    tables = provenance.tables(bench, count)
    ours: Command = [bench.ranklens, "anomalies", tables]
    theirs: Command = [*grouper, tables]

    def check() -> None:
        found, expected = answer([*ours, "--json"]), answer(theirs)
        agree("the count", found["count"], expected["count"])
        agree("the severity", found["severity"], expected["severity"], tolerance=1e-9)

    return Match(f"`anomalies` of {count:,} in Parquet", "DuckDB's grouping", ours, theirs, check)


def rows(bench: Bench, arguments: argparse.Namespace) -> dict[str, Callable[[], Match | None]]:
    def stencil() -> Path:
        return arguments.stencil or paje.stencil(bench, 741)

    def waits() -> Match | None:
        if arguments.scout:
            return otf2_waits(bench, arguments.scout, arguments.scout_ranks)
        progress("skipping the row `waits`, which needs --scout")
        return None

    return {
        "stencil": lambda: against_pj_dump(bench, stencil(), "-q"),
        "tau": lambda: against_pj_dump(bench, arguments.tau or paje.calls(bench, 235), "-q"),
        "summary": lambda: whole_summary(bench, stencil()),
        "waits": waits,
        "otf2": lambda: otf2_summary(bench),
        "json": lambda: chrome_summary(bench, "`json.load`", python_peer("load_json", "json")),
        "simdjson": lambda: chrome_summary(bench, "simdjson", python_peer("load_simdjson", "simdjson")),
        "diff-64": lambda: graph_diff(bench, 64),
        "diff-4096": lambda: graph_diff(bench, 4096),
        "parquet": lambda: parquet_anomalies(bench),
    }


def main() -> None:
    parser = flags(__doc__)
    names = "stencil, tau, summary, waits, otf2, json, simdjson, diff-64, diff-4096 or parquet"
    parser.add_argument("rows", nargs="*", help=f"{names} [default: all]")
    parser.add_argument("--stencil", type=Path, help="a Paje trace with messages [default: the example, grown]")
    parser.add_argument("--tau", type=Path, help="a Paje trace of deep calls [default: a made-up one]")
    parser.add_argument("--scout", type=Path, help="Scalasca's scout.mpi, built for Open MPI")
    # With more ranks than cores, scout's processes would wait for the scheduler at every message.
    cores = max(2, len(os.sched_getaffinity(0)))
    parser.add_argument("--scout-ranks", type=int, default=cores, help="of its trace [default: one for each core]")
    parser.add_argument("--prepare", action="store_true", help="only find the peers and make the inputs")
    arguments = parser.parse_args()
    with set_up(arguments) as bench:
        # All rows are prepared first, so that a missing peer shows before anything is timed.
        matches = [match for prepare in chosen(arguments.rows, rows(bench, arguments)) if (match := prepare())]
        if not arguments.prepare:
            bench.print_ratios(matches)


if __name__ == "__main__":
    main()
