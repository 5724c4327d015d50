"""Compiles and launches programs with Debian's Open MPI or MPICH, on loopback."""

import subprocess
from pathlib import Path


def mpirun(ranks: int, mpi: str = "openmpi") -> list[str]:
    if mpi == "mpich":
        return f"mpirun.mpich -iface lo -genv UCX_TLS self,sm -launcher fork -hosts 127.0.0.1 -np {ranks}".split()
    local = "--mca btl self,vader --mca oob_tcp_if_include lo --mca pml ob1"
    return f"mpirun.openmpi --oversubscribe --allow-run-as-root {local} -np {ranks}".split()


def compiled(source: Path, folder: Path, mpi: str = "openmpi") -> Path:
    subprocess.run([f"mpicc.{mpi}", "-g", "-O2", source, "-o", folder / source.stem], check=True)
    return folder / source.stem
