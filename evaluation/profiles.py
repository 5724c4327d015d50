"""Holds the shares of real programs' hottest functions against `perf record`, which watches the same run.

Both sides are shares of the user-mode time of the program's threads after `MPI_Init`, outside the OpenMP runtime.
All within MPI and the recorder is one entry. So is the clock, from which perf cannot unwind. Binutils names the inlined
functions at perf's addresses.
"""

import argparse
import csv
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs.mpi import mpirun
from benchmarks.measure import build, print_table

HOTTEST = 10
TARGET = 3.0
MPI = "(within MPI, or reading the clock)"
MPI_MODULES = re.compile(r"libmpi|libopen-|libpmix|mca_|libuc[pst]|libevent")
SYSTEM_HEADERS = ("/usr/include/", "/usr/lib/gcc/")
# An odd rate, which cannot keep step with ours.
PERF = "perf record --quiet --no-buildid-cache -e cpu-clock:u -F 997 --call-graph dwarf,4096"

MELT = """lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 1.44 1
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
neigh_modify every 20 delay 0 check no
fix 1 all nve
run 800
"""
# One number a line: HPL of order 2,000 on a grid of 1 by 2, which also sizes the other tests.
HPCC_SIZES = "8 1 2000 1 80 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 # 0 1200 0 40"
GRID_SIDE = 36

Shares = dict[str, float]


@dataclass(frozen=True)
class Job:
    name: str
    launcher: list[str]
    command: list[str]
    input: str = ""
    threads: int = 1


@dataclass(frozen=True)
class Frame:
    address: str
    symbol: str
    module: str


def laplacian() -> str:
    """That of a cube, as MUMPS's test program reads it."""
    order, entries = GRID_SIDE**3, []
    for cell in range(order):
        entries.append(f"{cell + 1} {cell + 1} 6")
        for stride, step in itertools.product((1, GRID_SIDE, GRID_SIDE**2), (-1, 1)):
            if 0 <= cell // stride % GRID_SIDE + step < GRID_SIDE:
                entries.append(f"{cell + 1} {cell + step * stride + 1} -1")
    return "\n".join([str(order), str(len(entries)), *entries, *["1"] * order, ""])


def jobs(lulesh: Mapping[str, Path | None]) -> Iterator[Job]:
    # Debian builds these three for Open MPI only.
    yield Job("LAMMPS", mpirun(2), ["lmp", "-log", "none"], MELT)
    yield Job("hpcc", mpirun(2), ["hpcc"])
    yield Job("MUMPS", mpirun(2), ["/usr/lib/mumps/dsimpletest"], laplacian())
    for mpi, launcher in (("Open MPI", [*mpirun(1), "--bind-to", "none"]), ("MPICH", mpirun(1, "mpich"))):
        if program := lulesh[mpi]:
            yield Job(f"LULESH, {mpi}", launcher, [str(program.resolve()), "-s", "40", "-i", "150", "-q"], threads=2)


def output_of(*command: str | Path, feed: str = "") -> str:
    return subprocess.run(command, input=feed, check=True, capture_output=True, text=True).stdout


def common_name(name: str) -> str:
    """Without what the tools spell differently: parameters, templates, clones, and the marks of Fortran and glibc."""
    if name.startswith("["):
        return name
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)", "", name)) != name:
        name = shorter
    name = re.sub(r"( const| \[clone .*|[.@].*)+$", "", name).split()[-1]
    return name.replace("_MOD_", "::").removeprefix("__GI_").strip("_")


def perf_stacks(data: Path, program: str) -> Iterator[list[Frame]]:
    """Each from its innermost frame."""
    text = output_of("perf", "script", "-i", data, "--no-inline", "--comms", program[:15], "-F", "pid,ip,sym,dso")
    processes: dict[str, list[list[Frame]]] = defaultdict(list)
    for sample in text.split("\n\n"):
        stack = [Frame(*found) for found in re.findall(r"^\s+([0-9a-f]+) (.*) \((.*)\)$", sample, re.MULTILINE)]
        if any(frame.symbol.lstrip("P").lower().startswith("mpi_init") for frame in stack):
            processes[sample.split()[0]].clear()
        elif stack:
            processes[sample.split()[0]].append(stack)
    return itertools.chain.from_iterable(processes.values())


def source_names(module: str, addresses: set[str]) -> dict[str, str]:
    """The innermost function at each address that has a source line, but for those of the system's headers."""
    if not Path(module).is_file():
        return {}
    text, names = output_of("addr2line", "-afiC", "-e", module, feed="\n".join(addresses)), {}
    for answer in re.split(r"^0x0*", text, flags=re.MULTILINE)[1:]:
        address, *lines = answer.splitlines()
        levels = zip(lines[::2], lines[1::2], strict=True)
        own = [name for name, place in levels if re.search(r":[1-9]", place) and not place.startswith(SYSTEM_HEADERS)]
        if own:
            names[address] = own[0]
    return names


def perf_counts(data: Path, program: str, recorder: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    innermost: dict[str, list[Frame]] = defaultdict(list)
    for stack in perf_stacks(data, program):
        # The C library works for its caller.
        owner = next((frame.module for frame in stack if not re.search(r"libc\.so|vdso", frame.module)), "")
        if owner.startswith(str(recorder)) or any(MPI_MODULES.search(frame.module) for frame in stack):
            counts[MPI] += 1
        elif "libgomp" not in owner:
            innermost[stack[0].module].append(stack[0])
    for module, frames in innermost.items():
        names = source_names(module, {frame.address for frame in frames})
        for frame in frames:
            symbol = f"[{Path(module).name}]" if frame.symbol == "[unknown]" else frame.symbol
            counts[common_name(names.get(frame.address, symbol))] += 1
    return counts


def shares(times: Mapping[str, float]) -> Shares:
    """In percent. A library is known by its name without the version."""
    found: Shares = defaultdict(float)
    for name, time in times.items():
        entry = MPI if name.endswith(("clock_gettime", "[vdso]]")) else re.sub(r"(-[\d.]+)?\.so.*\]", "]", name)
        found[entry] += 100 * time / sum(times.values())
    return found


def running_times(tables: Path) -> tuple[dict[str, float], int]:
    """By innermost function, with the number of samples."""
    stacks, samples = (
        csv.DictReader((tables / f"{name}.csv").read_text().splitlines()) for name in ("stacks", "samples")
    )
    names = {row["stack_id"]: MPI if row["owner"] == "Mpi" else common_name(row["function"]) for row in stacks}
    running = [row for row in samples if row["state"] == "Running"]
    times: dict[str, float] = defaultdict(float)
    for row in running:
        times[names.get(row["stack_id"], "[unknown]")] += float(row["weight"])
    return times, len(running)


def self_times(summary: str) -> dict[str, float]:
    times: dict[str, float] = defaultdict(float)
    for function in json.loads(summary)["functions"]:
        times[MPI if function["owner"] == "mpi" else common_name(function["name"])] += function["self"]
    return times


def evaluate(ranklens: Path, job: Job, folder: Path) -> tuple[list[object], float]:
    """Prints the hottest functions. Returns the job's row, and its largest difference."""
    run, tables, data, cache = (folder / name for name in ("run", "tables", "perf.data", "cache"))
    (folder / "hpccinf.txt").write_text("\n".join(["HPL", "input", "HPL.out", *HPCC_SIZES.split(), ""]))
    settings = {"OMP_NUM_THREADS": str(job.threads), "OMP_WAIT_POLICY": "passive", "RANKLENS_CACHE": str(cache)}
    command = [
        *PERF.split(),
        "-o",
        str(data),
        "--",
        str(ranklens),
        "record",
        "-o",
        str(run),
        "--",
        *job.launcher,
        *job.command,
    ]
    subprocess.run(
        command,
        input=job.input,
        text=True,
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    output_of(ranklens, "convert", run, "--to", "csv", "-o", tables)
    counts, (times, samples) = perf_counts(data, Path(job.command[0]).name, folder), running_times(tables)
    theirs, ours, listed = (
        shares(counts),
        shares(times),
        shares(self_times(output_of(ranklens, "summary", "--json", run))),
    )
    # What only we find hot is held against perf too.
    hottest = dict.fromkeys(
        name for side in (theirs, ours) for name in sorted(side, key=lambda name: -side[name])[:HOTTEST]
    )
    rows = [[name, *(f"{side[name]:.1f}" for side in (theirs, ours, listed))] for name in hottest]
    print_table([job.name, "perf", "ranklens", "`summary`"], rows)
    largest, largest_listed = (max(abs(side[name] - theirs[name]) for name in hottest) for side in (ours, listed))
    return [job.name, f"{counts.total():,}", f"{samples:,}", f"{largest:.1f}", f"{largest_listed:.1f}"], largest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lulesh-openmpi", type=Path, metavar="PROGRAM", help="LULESH, built with -g -O2 -fopenmp")
    parser.add_argument("--lulesh-mpich", type=Path, metavar="PROGRAM")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the jobs whose names contain this")
    arguments = parser.parse_args()
    ranklens, results = build().resolve(), []
    for job in jobs({"Open MPI": arguments.lulesh_openmpi, "MPICH": arguments.lulesh_mpich}):
        if arguments.only in job.name:
            with tempfile.TemporaryDirectory() as folder:
                results.append(evaluate(ranklens, job, Path(folder)))
    titles = ["program", "samples of perf", "of ranklens", "largest difference", "that of `summary`"]
    print_table(titles, (row for row, _ in results))
    return int(not results or any(largest > TARGET for _, largest in results))


if __name__ == "__main__":
    sys.exit(main())
