"""Compiles and launches programs with Debian's Open MPI, on loopback."""

import subprocess
from pathlib import Path


def mpirun(ranks: int) -> list[str]:
    local = "--mca btl self,vader --mca oob_tcp_if_include lo --mca pml ob1"
    return f"mpirun.openmpi --oversubscribe --allow-run-as-root {local} -np {ranks}".split()


def compiled(source: Path, folder: Path) -> Path:
    subprocess.run(["mpicc.openmpi", "-g", "-O2", source, "-o", folder / source.stem], check=True)
    return folder / source.stem
