"""Writes pairs of large event graphs, in which half of the receives race."""

import random
from pathlib import Path

from benchmarks.measure import Bench

PEERS = 8
# With fewer, no receive races.
FEWEST_STEPS = 3
KEYS = {"event_type": "string", "logical_time": "double", "process_id": "double", "mpi_function": "string"}


def write(path: Path, ranks: int, steps: int) -> None:
    """Each rank sends to the next eight, and receives from the last eight; in later steps, in any order."""
    chance, edges = random.Random(path.name), []
    with path.open("w") as out:
        out.write('<?xml version="1.0"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        out.writelines(
            f'<key id="{key}" for="node" attr.name="{key}" attr.type="{kind}"/>\n' for key, kind in KEYS.items()
        )
        out.write('<graph edgedefault="directed">\n')
        for rank in range(ranks):
            for step in range(steps):
                first = (rank * steps + step) * 2 * PEERS
                lanes = chance.sample(range(PEERS), PEERS) if step > steps // 2 else range(PEERS)
                edges += [
                    ((((rank - lane - 1) % ranks) * steps + step) * 2 * PEERS + lane, first + PEERS + at)
                    for at, lane in enumerate(lanes)
                ]
                for at, kind in enumerate(["send"] * PEERS + ["recv"] * PEERS):
                    values = zip(KEYS, (kind, 2 * PEERS * step + at, rank, f"MPI_{kind.title()}"), strict=True)
                    out.write(
                        f'<node id="n{first + at}">'
                        + "".join(f'<data key="{key}">{value}</data>' for key, value in values)
                        + "</node>\n"
                    )
                    edges += [(first + at - 1, first + at)] if step or at else []
        out.writelines(f'<edge source="n{source}" target="n{target}"/>\n' for source, target in edges)
        out.write("</graph></graphml>\n")


def pair(bench: Bench, ranks: int, full_vertices: int) -> list[Path]:
    steps = max(FEWEST_STEPS, bench.scaled(round(full_vertices / (2 * PEERS * ranks))))
    return [bench.input(f"{side}-{ranks}x{steps}.graphml", lambda path: write(path, ranks, steps)) for side in "ab"]
