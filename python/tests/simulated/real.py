"""Runs a program under a real MPI, on loopback, and records it."""

import os
import subprocess
from dataclasses import replace

from . import tool
from .c_source import c_source
from .generator import generate
from .program import SOURCE_FILE

LAUNCHERS = {
    "openmpi": "--oversubscribe --allow-run-as-root --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
    " --mca osc sm",
    "mpich": "-iface lo -genv UCX_TLS self,sm -launcher fork -hosts 127.0.0.1",
}
# Ranks that share a core lose some milliseconds in each call. This is far above the sum of that.
DELAY = 10**9


def small_program(seed):
    program = generate(seed, most_ranks=4, most_steps=2)
    return replace(program, delay=replace(program.delay, length=DELAY // len(program.delay.steps)))


def waits_under(mpi, program, folder, cache):
    (folder / SOURCE_FILE).write_text(c_source(program))
    subprocess.run([f"mpicc.{mpi}", "-g", "-w", "-pthread", SOURCE_FILE, "-o", "app"], cwd=folder, check=True)
    launcher = [f"mpirun.{mpi}", *LAUNCHERS[mpi].split(), "-np", program.ranks]
    # Both launchers obey the timeout, so a job that hangs fails.
    environment = os.environ | {"RANKLENS_CACHE": str(cache), "MPIEXEC_TIMEOUT": "120"}
    tool.run("record", "-o", "run", "--", *launcher, "./app", cwd=folder, env=environment, stdin=subprocess.DEVNULL)
    return tool.answer("waits", folder / "run")
