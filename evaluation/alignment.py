"""Rebuilds the table of the meta-process graph paper: how well methods recover shuffled rank numbers."""

import argparse
import json
import multiprocessing
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import igraph
import numpy as np
from scipy import sparse

from benchmarks.measure import PROJECT, Command, build, print_table
from benchmarks.mpi import compiled, mpirun
from evaluation.baselines import Array, Graph, Problem, auto_encoder, final, net_align

PATTERNS = {
    "message race": "message_race 0.5 10",
    "AMG2013": "amg 0.5 1",
    "c-AMG2013": "amg 0.5 1 collective",
    "MCB": "mcb 0.5 1",
    "c-MCB": "mcb 0.5 1 collective",
    "mesh": "mesh 0.5 4",
}
BASELINES = {"NetAlign": net_align, "FINAL": final, "auto-encoder": auto_encoder}
LIMIT = 600
chance = np.random.default_rng(1)


def shuffled(path: Path, ranks: int) -> tuple[Any, Array]:
    """Renumbers a file's ranks and vertices and drops its wall times. Returns the graph and the new numbers."""
    graph, numbers = igraph.Graph.Read_GraphML(str(path)), chance.permutation(ranks)
    graph.vs["process_id"] = [int(numbers[int(rank)]) for rank in graph.vs["process_id"]]
    del graph.vs["id"], graph.vs["wall_time"]
    graph = graph.permute_vertices(chance.permutation(graph.vcount()).tolist())
    edges = chance.permutation(graph.get_edgelist()).tolist()
    graph.delete_edges()
    graph.add_edges(edges)
    graph.write_graphml(str(path))
    return graph, numbers


def adjacency(graph: Any) -> Any:
    return sparse.csr_array(graph.as_undirected().get_adjacency_sparse(), dtype=float)


def for_baselines(graph: Any, functions: list[str]) -> Graph:
    """A vertex's class is its function and its position in its rank, which is more help than the paper gives."""
    ranks, times = np.array(graph.vs["process_id"]), np.array(graph.vs["logical_time"])
    order, positions = np.lexsort((times, ranks)), np.zeros(len(ranks), dtype=int)
    positions[order] = np.arange(len(ranks)) - np.searchsorted(ranks[order], ranks[order])
    kinds = np.array([functions.index(name) for name in graph.vs["mpi_function"]])
    return Graph(
        adjacency(graph),
        positions * len(functions) + kinds,
        np.column_stack([times / times.max(), np.eye(len(functions))[kinds]]),
    )


def by_baseline(method: Callable[[Problem], Array], graphs: list[Any], ranks: int) -> list[int | None]:
    """Each rank takes the rank that most of its vertices were matched into."""
    functions = sorted({name for graph in graphs for name in graph.vs["mpi_function"]})
    problem = Problem(*(for_baselines(graph, functions) for graph in graphs))
    chosen, votes = method(problem), np.zeros((ranks, ranks))
    np.add.at(
        votes,
        tuple(
            np.array(graph.vs["process_id"], dtype=int)[side[chosen]]
            for graph, side in zip(graphs, problem.pairs, strict=True)
        ),
        1,
    )
    return [int(rank) for rank in votes.argmax(axis=1)]


def by_ranklens(ranklens: Path, files: list[Path], flags: str) -> Any:
    return json.loads(subprocess.check_output([ranklens, "diff", "--json", "--match-ranks", *flags.split(), *files]))[
        "rank_map"
    ]


def cell(method: Callable[..., Any], arguments: tuple[Any, ...], truth: Array) -> str:
    """Ranks left undecided score as a guess among themselves would."""
    with multiprocessing.Pool(1) as pool:
        began = time.perf_counter()
        try:
            found = pool.apply_async(method, arguments).get(LIMIT)
        except multiprocessing.TimeoutError:
            return "not in 10 min"
        seconds = time.perf_counter() - began
    right = sum(rank == true for rank, true in zip(found, truth, strict=True))
    undecided = [true for rank, true in zip(found, truth, strict=True) if rank is None]
    lucky = sum(true not in found for true in undecided) / max(1, len(undecided))
    return f"{(right + lucky) / len(truth):.2f}{'*' if undecided else ''} ({seconds:.2g} s)"


def graphlets(name: str, graph: Any) -> list[object]:
    """The least, the median and the largest count per vertex, for the orbits of up to three vertices."""
    edges = adjacency(graph)
    degrees, triangles = edges.sum(axis=1), (edges @ edges).multiply(edges).sum(axis=1) / 2
    orbits = np.column_stack(
        [degrees, edges @ (degrees - 1) - 2 * triangles, degrees * (degrees - 1) / 2 - triangles, triangles]
    )
    spans = (
        f"{low:.0f} / {middle:.0f} / {high:.0f}" for low, middle, high in np.quantile(orbits, [0, 0.5, 1], axis=0).T
    )
    return [name, graph.vcount(), *spans, len(np.unique(orbits, axis=0))]


def dense_check() -> Any:
    """Shows that the baselines work, on a graph whose vertices differ in structure."""
    upper = np.triu(chance.random((80, 80)) < 0.25, 1)
    dense, numbers = igraph.Graph.Adjacency((upper | upper.T).tolist(), mode="undirected"), chance.permutation(80)
    matrix = adjacency(dense)
    problem = Problem(
        *(Graph(own, np.zeros(80), np.ones((80, 1))) for own in (matrix, sparse.csr_array(matrix[numbers][:, numbers])))
    )
    right = (
        np.mean(numbers[problem.pairs[1][chosen]] == problem.pairs[0][chosen])
        for chosen in (net_align(problem), final(problem))
    )
    print_table(
        ["", "NetAlign", "FINAL"],
        [["a shuffled random graph of 80 vertices, density 0.25", *(f"{share:.2f}" for share in right)]],
    )
    return dense


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="*", default=[16, 32, 64])
    ranklens, rows, distributions = build().resolve(), [], [graphlets("random", dense_check())]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for ranks in parser.parse_args().ranks:
            for name, command in PATTERNS.items():
                source, *arguments = command.split()
                program = compiled(PROJECT / f"examples/programs/{source}.c", scratch)
                record: Command = [
                    ranklens,
                    "record",
                    "--force",
                    "--shake",
                    "--runs",
                    "2",
                    "-o",
                    scratch,
                    *mpirun(ranks),
                    program,
                    *arguments,
                ]
                subprocess.run(record, check=True, capture_output=True)
                files = [scratch / f"{run}.graphml" for run in (1, 2)]
                for file in files:
                    subprocess.run(
                        [ranklens, "convert", scratch / f"run-{file.stem}", "--force", "--to", "graphml", "-o", file],
                        check=True,
                    )
                (first, old), (second, new) = (shuffled(file, ranks) for file in files)
                truth, meta = new[np.argsort(old)], "--method meta-score"
                cells = [
                    cell(by_ranklens, (ranklens, files, flags), truth)
                    for flags in ("", meta, f"{meta} --score predecessors")
                ]
                cells += [cell(by_baseline, (method, [first, second], ranks), truth) for method in BASELINES.values()]
                rows.append([name, ranks, first.vcount(), f"{1 / ranks:.2f}", *cells])
                distributions += [graphlets(name, first)] if len(distributions) <= len(PATTERNS) else []
    print_table(["pattern", "ranks", "vertices", "chance", "ours", "meta-score", "its printed form", *BASELINES], rows)
    print_table(
        ["graph", "vertices", "edge", "end of a path", "middle of a path", "triangle", "distinct vectors"],
        distributions,
    )


if __name__ == "__main__":
    main()
