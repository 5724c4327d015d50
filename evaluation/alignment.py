"""Rebuilds the tables of the meta-process graph paper, with its figures beside ours."""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import igraph
import numpy as np

from benchmarks.measure import PROJECT, build, print_table
from evaluation.alignment_cases import AUTHORS_GRAPHS, CASES, Case, Runs
from evaluation.alignment_checks import check_all
from evaluation.auto_encoder import auto_encoder
from evaluation.baselines import Problem, Side, final, net_align
from evaluation.budget import Budget, Outcome
from evaluation.graphlets import graphlet_degrees
from evaluation.graphs import UNMATCHED, Array, EventGraph, Graph, from_graph_tool, minnesota_roads

Method = Callable[[Problem], Array]
BASELINES = {"NetAlign": net_align, "FINAL": final}
RANKLENS_FLAGS = {
    "ours": "",
    "meta-score": "--method meta-score",
    "its printed form": "--method meta-score --score predecessors",
}
SHUFFLES = 3
# The table of narrow candidates is a contrast to those cells of the paper's setting that are within reach.
MOST_VERTICES_FOR_NARROW = 5000


@dataclass(frozen=True)
class Network:
    """A row of the table of label sensitivity, with the paper's graph and its figures for NetAlign and FINAL."""

    name: str
    graph: Graph
    papers_graph: str = ""
    papers_figures: tuple[str, str] = ("", "")


@dataclass(frozen=True)
class Tables:
    runs: Runs
    budget: Budget
    collection: Path

    def ranks(self) -> None:
        rows = []
        for case in cases():
            size = self.runs.graphs(case)[0].size
            outcomes = (
                self.budget.cell(f"{case.name} {name}", partial(by_ranklens, self.runs, case, flags))
                for name, flags in RANKLENS_FLAGS.items()
            )
            cells = map(rank_cell, outcomes)
            rows.append([case.title, case.ranks, f"{size:,}", case.paper.vertices, *cells, case.paper.heuristic])
        print_table(["pattern", "ranks", "vertices", "paper's", *RANKLENS_FLAGS, "paper's heuristic"], rows)

    def vertices(self) -> None:
        rows = []
        for case in cases():
            graphs = self.runs.graphs(case)
            cells = {
                name: self.vertex_cell(f"{case.name} {name}", graphs, partial(among_all, method))
                for name, method in BASELINES.items()
            }
            encoder = self.vertex_cell(f"{case.name} auto-encoder", graphs, auto_encoder)
            beside = [cells["NetAlign"], case.paper.net_align, encoder, case.paper.auto_encoder, cells["FINAL"]]
            rows.append([case.title, case.ranks, f"{graphs[0].size:,}", *beside])
        print_table(["pattern", "ranks", "vertices", "NetAlign", "paper's", "auto-encoder", "paper's", "FINAL"], rows)

    def narrow(self) -> None:
        rows = []
        for case in cases():
            graphs = self.runs.graphs(case)
            if graphs[0].size > MOST_VERTICES_FOR_NARROW:
                continue
            cells = (
                self.vertex_cell(f"{case.name} narrow {name}", graphs, partial(among_like_calls, method))
                for name, method in BASELINES.items()
            )
            rows.append([case.title, case.ranks, f"{graphs[0].size:,}", *cells])
        print_table(["pattern", "ranks", "vertices", *BASELINES], rows)

    def labels(self) -> None:
        for place, (name, method) in enumerate(BASELINES.items()):
            rows = []
            for network in self.networks():
                graph = network.graph
                outcomes: list[Outcome] = []
                for shuffle in range(SHUFFLES + 1):
                    work = partial(against_copy, method, graph, shuffle)
                    outcomes.append(self.budget.cell(f"{network.name} {name} shuffle {shuffle}", work))
                    if outcomes[-1].out_of_reach:
                        break
                size = f"{graph.size:,} / {graph.adjacency.nnz // 2:,}"
                paper = [network.papers_figures[place], network.papers_graph]
                rows.append([network.name, size, f"{symmetry_allows(graph):.2f}", *label_cells(outcomes), *paper])
            titles = ["vertices / edges", "symmetry allows", "same labels", "shuffled", "shuffled, by edges"]
            print_table([name, *titles, "paper's", "on its graph"], rows)

    def graphlets(self) -> None:
        rows = []
        for network in self.networks():
            degrees = graphlet_degrees(network.graph)
            sizes = np.unique(degrees, axis=0, return_counts=True)[1]
            medians = " ".join(f"{median:.0f}" for median in np.median(degrees, axis=0))
            commonest = f"{sizes.max() / len(degrees):.1%}"
            rows.append([network.name, f"{len(degrees):,}", f"{len(sizes):,}", commonest, medians])
        print_table(["graph", "vertices", "distinct vectors", "share of the commonest", "medians of orbits 0-14"], rows)

    def vertex_cell(self, name: str, graphs: list[EventGraph], align: Callable[..., Array]) -> str:
        outcome = self.budget.cell(name, lambda: accuracy(align(*graphs), *graphs))
        return outcome.out_of_reach or "{vertices:.3f} / {ranks:.2f} ".format(**outcome.figures) + cost(outcome)

    def networks(self) -> list[Network]:
        def recorded(pattern: str, ranks: int, iterations: int) -> Graph:
            graph = self.runs.graphs(Case(pattern, ranks, iterations))[0]
            rank_after_rank = np.argsort(np.lexsort((graph.times, graph.true_ranks)))
            return Graph(graph.size, rank_after_rank[graph.edges])

        def shipped(name: str) -> Graph:
            return from_graph_tool(self.collection / f"{name}.gt.gz")

        return [
            Network("message race", recorded("message race", 64, 6), "1K / 1.2K", ("0.1 ± 0.04", "0.015 ± 0.01")),
            Network("AMG2013", recorded("AMG2013", 16, 3), "3K / 4.4K", ("0.05 ± 0.04", "0.04 ± 0.02")),
            Network("a shorter AMG2013", recorded("AMG2013", 16, 1)),
            Network("MCB", recorded("MCB", 16, 10), "38K / 57K", ("0.01", "0.01 ± 0.01")),
            Network("Minnesota's roads", minnesota_roads(), "Road, 1174 / 1417", ("0.59 ± 0.04", "0.63 ± 0.02")),
            Network("political blogs", shipped("polblogs"), "Wiki, 889 / 2914", ("0.93 ± 0.02", "0.90 ± 0.01")),
            Network("neurons of C. elegans", shipped("celegansneural")),
            Network("karate", shipped("karate"), "the same", ("1.0", "1.0")),
            Network("dolphins", shipped("dolphins"), "the same", ("0.99 ± 0.01", "1.0")),
        ]


def cases() -> list[Case]:
    return [case for case in CASES if case.iterations or AUTHORS_GRAPHS.exists()]


def by_ranklens(runs: Runs, case: Case, flags: str) -> dict[str, float]:
    first, second = (graph.true_numbers for graph in runs.graphs(case))
    found = json.loads(runs.run("diff", "--json", "--match-ranks", *flags.split(), *runs.files(case)))["rank_map"]
    verdicts = [bool(true == second[rank]) for true, rank in zip(first, found, strict=True) if rank is not None]
    return {"right": sum(verdicts) / case.ranks, "wrong": verdicts.count(False) / case.ranks}


def rank_cell(outcome: Outcome) -> str:
    return outcome.out_of_reach or "{right:.2f} / {wrong:.2f} ".format(**outcome.figures) + cost(outcome)


def cost(outcome: Outcome) -> str:
    return f"({outcome.seconds:.{2 if outcome.seconds < 1 else 1}f} s)"


def all_pairs(first: Graph, second: Graph) -> Problem:
    return Problem(*(Side(graph.adjacency, np.zeros(graph.size, dtype=int)) for graph in (first, second)))


def among_all(method: Method, first: Graph, second: Graph) -> Array:
    return method(all_pairs(first, second))


def among_like_calls(method: Method, first: EventGraph, second: EventGraph) -> Array:
    """Only vertices of the same function and the same position in their ranks are candidates."""
    names = np.union1d(first.functions, second.functions)
    sides = (
        Side(graph.adjacency, graph.positions * len(names) + np.searchsorted(names, graph.functions))
        for graph in (first, second)
    )
    return method(Problem(*sides))


def accuracy(partners: Array, first: EventGraph, second: EventGraph) -> dict[str, float]:
    """The share of vertices that found their own rank and position, and of ranks that most went to their own."""
    matched = np.flatnonzero(partners != UNMATCHED)
    ours, theirs = first.true_ranks[matched], second.true_ranks[partners[matched]]
    is_right = (ours == theirs) & (first.positions[matched] == second.positions[partners[matched]])
    votes = np.zeros((len(first.true_numbers),) * 2)
    np.add.at(votes, (ours, theirs), 1)
    own_votes = votes.diagonal().copy()
    np.fill_diagonal(votes, 0)
    return {"vertices": float(is_right.sum() / first.size), "ranks": float(np.mean(own_votes > votes.max(axis=1)))}


def against_copy(method: Method, graph: Graph, shuffle: int) -> dict[str, float]:
    """Jaccard indices of the found pairs with the true ones, and of the mapped edges with the copy's.

    Shuffle 0 leaves the labels alone.
    """
    numbers = np.random.default_rng(shuffle).permutation(graph.size) if shuffle else np.arange(graph.size)
    problem = all_pairs(graph, Graph(graph.size, numbers[graph.edges]))
    partners = method(problem)
    return {
        "pairs": jaccard(float(np.mean(partners == numbers))),
        "edges": jaccard(problem.kept_edges(partners) / (graph.adjacency.nnz // 2)),
    }


def jaccard(share_in_common: float) -> float:
    """For two sets of equal size."""
    return share_in_common / (2 - share_in_common)


def symmetry_allows(graph: Graph) -> float:
    """The index of a perfect method, which on average gets one vertex right among those that look exactly alike."""
    simple = igraph.Graph(graph.size, graph.edges.T.tolist()).simplify()
    moves = [move for images in simple.automorphism_group() for move in enumerate(images) if move[0] != move[1]]
    return jaccard(len(igraph.Graph(graph.size, moves).connected_components()) / graph.size)


def label_cells(outcomes: list[Outcome]) -> list[str]:
    if reason := outcomes[-1].out_of_reach:
        return [reason, "", ""]
    same, *shuffled = (outcome.figures for outcome in outcomes)
    samples = ([figures[measure] for figures in shuffled] for measure in ("pairs", "edges"))
    return [f"{same['pairs']:.2f}", *(f"{np.mean(own):.3f} ± {np.std(own, ddof=1):.3f}" for own in samples)]


def main() -> None:
    makers = {
        maker.__name__: maker
        for maker in (Tables.ranks, Tables.vertices, Tables.narrow, Tables.labels, Tables.graphlets)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=makers, default=list(makers))
    parser.add_argument("--folder", type=Path, default=PROJECT / "target/alignment", help="keeps graphs and cells")
    parser.add_argument("--seconds", type=int, default=90, help="of CPU time for each cell")
    parser.add_argument("--gigabytes", type=int, default=6, help="of address space for each cell")
    parser.add_argument(
        "--collection",
        type=Path,
        default=Path("/usr/lib/python3/dist-packages/graph_tool/collection"),
        help="the folder of graph-tool's graphs",
    )
    options = parser.parse_args()
    if {"labels", "graphlets"} & set(options.tables) and not options.collection.is_dir():
        parser.error(f"{options.collection} is no folder: install python3-graph-tool, or give --collection")
    check_all()
    options.folder.mkdir(parents=True, exist_ok=True)
    budget = Budget(options.folder, options.seconds, options.gigabytes)
    tables = Tables(Runs(build().resolve(), options.folder), budget, options.collection)
    for name in options.tables:
        makers[name](tables)


if __name__ == "__main__":
    main()
