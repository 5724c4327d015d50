"""Times the readers of formats other than Paje, beside their peers."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import adios, dumpi, pytorch, tau
from benchmarks.measure import PROJECT, Command, best, build, print_table
from benchmarks.provenance import stream

GROUPING = """
import duckdb, sys
table = sys.argv[1] + "/anomalies.parquet"
rows = duckdb.sql(f'''
    select function, call_path, ceil(10 * severity / largest), rank, count(*), sum(severity), sum(time_lost)
    from '{table}', (select max(severity) largest from '{table}') group by all''').fetchall()
assert sum(row[4] for row in rows) == 16_000_000
"""

STRAGGLERS = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
assert analysis.get_potential_stragglers(num_candidates=1) == [int(sys.argv[2])]
analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
"""


def row(name: str, peer: str, ours: Command, theirs: Command, rounds: int) -> list[object]:
    costs = best({"ours": ours, "theirs": theirs}, rounds)
    return [name, peer, costs["theirs"], costs["ours"], f"{costs['theirs'].seconds / costs['ours'].seconds:.1f}"]


def check(command: Command, keys: list[str], expected: object) -> None:
    found = json.loads(subprocess.check_output([*command, "--json"]))
    for key in keys:
        found = found[key]
    if found != expected:
        sys.exit(f"{command} gave {found}, not {expected}")


def otf2(ranklens: Path, scratch: Path) -> list[object]:
    ranks, steps = 8, 114_000
    subprocess.run(
        ["/usr/bin/python3", PROJECT / "tests/programs/write_otf2.py", scratch / "otf2", str(ranks), str(steps)],
        check=True,
    )
    ours: Command = [ranklens, "summary", scratch / "otf2"]
    check(ours, ["counts", "links"], ranks * steps)
    return row(
        "`summary` of 20 million OTF2 events",
        "`otf2-print --silent`",
        ours,
        ["otf2-print", "--silent", scratch / "otf2/traces.otf2"],
        3,
    )


def chrome(ranklens: Path, scratch: Path) -> list[object]:
    count, path = 9_000_000, scratch / "trace.json"
    event = (
        '{"ph": "X", "cat": "cpu_op", "name": "aten::operator_%d", "pid": 4037, "tid": %d, "ts": %d.125, "dur": %d.5, '
    )
    event += '"args": {"External id": 41506, "Ev Idx": 27169, "Fwd thread id": 1, "Sequence number": 1096588}},\n'
    with path.open("w") as out:
        out.write('{"traceEvents": [')
        out.writelines(event % (n % 50, n // 2 % 4, 1682725898236567 + 10 * n, 30 - n % 2 * 20) for n in range(count))
        out.write('{"ph": "M", "name": "end"}]}')
    ours: Command = [ranklens, "summary", path]
    check(ours, ["counts", "states"], count)
    load = f"import json, sys; assert len(json.load(open(sys.argv[1]))['traceEvents']) == {count + 1}"
    return row(
        f"`summary` of {path.stat().st_size / 1e9:.1f} GB of Chrome JSON",
        "`json.load`",
        ours,
        [sys.executable, "-c", load, path],
        1,
    )


def parquet(ranklens: Path, scratch: Path) -> list[object]:
    (scratch / "block").write_bytes(stream(100_000))
    pipe = 'yes "$1" | head -n 160 | xargs cat | "$0" convert - --to parquet -o "$2"'
    subprocess.run(["sh", "-c", pipe, ranklens, scratch / "block", scratch / "tables"], check=True)
    ours: Command = [ranklens, "anomalies", scratch / "tables"]
    check(ours, ["count"], 16_000_000)
    return row(
        "`anomalies` of 16 million in Parquet",
        "DuckDB's grouping",
        ours,
        [sys.executable, "-c", GROUPING, scratch / "tables"],
        3,
    )


def torch(ranklens: Path, scratch: Path) -> list[object]:
    folder = scratch / "pytorch"
    events = pytorch.write(folder, 8, 20)
    blamed = json.loads(subprocess.check_output([ranklens, "waits", "--json", folder]))["causes"][0]["rank"]
    if blamed != pytorch.STRAGGLER:
        sys.exit(f"ranklens blames rank {blamed}")
    return row(
        f"`summary --all` of 8 ranks of PyTorch, {events / 1e6:.1f} million events",
        "HolisticTraceAnalysis",
        [ranklens, "summary", "--all", folder],
        [sys.executable, "-c", STRAGGLERS, folder, str(blamed)],
        2,
    )


def rate(ranklens: Path, folder: Path, write: Callable[[Path, int, int], int], steps: int) -> list[object]:
    """There is no peer that only reads. The last column has the events per second."""
    events = write(folder, 8, steps)
    ours: Command = [ranklens, "dump", "--quiet", folder]
    check([ranklens, "summary", "--strict", folder], ["problems"], [])
    cost = best({"ours": ours}, 3)["ours"]
    job = f"`dump -q` of {events / 1e6:.0f} million events of {folder.name}"
    return [job, "", "", cost, f"{events / cost.seconds / 1e6:.0f} million a second"]


def binary_dumpi(ranklens: Path, scratch: Path) -> list[object]:
    return rate(ranklens, scratch / "DUMPI", dumpi.write, 100_000)


def binary_tau(ranklens: Path, scratch: Path) -> list[object]:
    return rate(ranklens, scratch / "TAU", tau.write, 100_000)


def binary_adios(_: Path, scratch: Path) -> list[object]:
    """Only the command of the Python package reads it."""
    return rate(Path(sys.executable).with_name("ranklens"), scratch / "ADIOS2", adios.write, 25)


def main() -> None:
    cases = {
        "otf2": otf2,
        "parquet": parquet,
        "chrome": chrome,
        "pytorch": torch,
        "dumpi": binary_dumpi,
        "tau": binary_tau,
        "adios2": binary_adios,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=cases)
    ranklens = build()
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["job", "peer", "its cost", "ours", "ratio"],
            (cases[name](ranklens, Path(folder)) for name in parser.parse_args().formats),
        )


if __name__ == "__main__":
    main()
