"""Times commands within a limit of memory, after checking that they answer as they do without one."""

import hashlib
import sys
from pathlib import Path

from benchmarks.inputs import paje
from benchmarks.measure import Bench, Command, agree, chosen, flags, output, print_table, set_up, size_of

# RUN stands for the run.
COMMANDS = {
    "summary": "summary --json RUN",
    "anomalies": "anomalies --json RUN",
    "waits": "waits --json RUN",
    "compare": "compare --json RUN RUN",
    "report": "report RUN -o -",
}


def command_of(bench: Bench, run: Path, line: str) -> Command:
    return [bench.ranklens, *(run if word == "RUN" else word for word in line.split())]


def digest(command: Command) -> str:
    return hashlib.sha256(output(command).encode()).hexdigest()


def row(bench: Bench, run: Path, line: str, megabytes: int) -> list[object]:
    free = command_of(bench, run, line)
    limited: Command = [*free, f"--memory={megabytes}MB"]
    name = line.split()[0]
    agree(name, digest(limited), digest(free))
    without, within = bench.costs({"free": free, "limited": limited}).values()
    if within.megabytes > megabytes:
        sys.exit(f"{name} took {within.megabytes:.0f} MB of {megabytes}")
    return [f"`{name}`", without, within, f"{within.seconds / without.seconds:.2f}"]


def main() -> None:
    parser = flags(__doc__, rounds=3)
    parser.add_argument("commands", nargs="*", help=f"among {', '.join(COMMANDS)} [default: all]")
    parser.add_argument("--run", type=Path, help="[default: the example, grown to 741 MB]")
    parser.add_argument("--megabytes", type=int, default=370, help="the limit [default: %(default)s]")
    arguments = parser.parse_args()
    with set_up(arguments) as bench:
        run, megabytes = arguments.run or paje.stencil(bench, 741), arguments.megabytes
        rows = [row(bench, run, line, megabytes) for line in chosen(arguments.commands, COMMANDS)]
        print_table([size_of(run), "no limit", f"`--memory {megabytes}MB`", "ratio of time"], rows)


if __name__ == "__main__":
    main()
