"""Times `ranklens diff` on large event graphs, beside python-igraph's loading of them."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import best, build, once, print_table

PEERS = 8
KEYS = {"event_type": "string", "logical_time": "double", "process_id": "double", "mpi_function": "string"}


def write(path: Path, ranks: int, vertices: int) -> Path:
    """Each rank sends to the next eight, and receives from the last eight; in later steps, in any order."""
    chance, steps, edges = random.Random(path.name), vertices // (2 * PEERS * ranks), []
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
    return path


def main() -> None:
    ranklens, rows = build(), []
    with tempfile.TemporaryDirectory() as folder:
        for ranks, vertices in ((64, 77_000), (64, 771_000), (4096, 790_000)):
            files = [write(Path(folder) / name, ranks, vertices) for name in "ab"]
            count = json.loads(subprocess.check_output([ranklens, "summary", "--json", files[0]]))["counts"]["states"]
            load = f"import igraph, sys\nfor f in sys.argv[1:]: assert igraph.Graph.Read_GraphML(f).vcount() == {count}"
            ours, theirs = best({"": [ranklens, "diff", *files]}, 3)[""], once([sys.executable, "-c", load, *files])
            rows.append([f"{count:,}", ranks, theirs, ours, f"{theirs.seconds / ours.seconds:.1f}"])
    print_table(["vertices", "ranks", "igraph loads both", "`diff`", "ratio"], rows)


if __name__ == "__main__":
    main()
