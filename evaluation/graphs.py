"""The graphs that are aligned: event graphs with shuffled labels, and the public graphs that libraries ship."""

import gzip
import importlib.metadata
import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import igraph
import numpy as np
from scipy import sparse
from scipy.io import loadmat

Array = np.ndarray[Any, Any]
UNMATCHED = -1


@dataclass(frozen=True)
class Graph:
    """The edges are two rows: sources and targets."""

    size: int
    edges: Array

    @cached_property
    def adjacency(self) -> Any:
        """Without directions, loops and repeated edges."""
        edges = self.edges[:, self.edges[0] != self.edges[1]]
        directed = sparse.csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=(self.size, self.size))
        return (directed + directed.T > 0).astype(np.float32)


@dataclass(frozen=True)
class EventGraph(Graph):
    """One run. `ranks` are the shuffled numbers, and `true_ranks` those that the run had."""

    ranks: Array
    true_ranks: Array
    times: Array
    functions: Array

    @cached_property
    def positions(self) -> Array:
        """Each vertex's place among those of its rank."""
        order = np.lexsort((self.times, self.ranks))
        positions = np.zeros(self.size, dtype=int)
        positions[order] = np.arange(self.size) - np.searchsorted(self.ranks[order], self.ranks[order])
        return positions

    @cached_property
    def true_numbers(self) -> Array:
        """For each shuffled rank, its true number."""
        return self.true_ranks[np.unique(self.ranks, return_index=True)[1]]

    @staticmethod
    def load(file: Path) -> "EventGraph":
        with np.load(file) as columns:
            return EventGraph(len(columns["ranks"]), **columns)


def shuffle(source: Path, graphml: Path, columns: Path, chance: np.random.Generator) -> None:
    """Renumbers the ranks, vertices and edges of an event graph, and drops wall times and call stacks.

    Writes it as GraphML for ranklens, and as columns, with the truth, for `EventGraph.load`.
    """
    graph = igraph.Graph.Read_GraphML(str(source))
    order = chance.permutation(graph.vcount())
    edges = np.argsort(order)[chance.permutation(graph.get_edgelist())]
    kept = ("event_type", "logical_time", "process_id", "mpi_function")
    attributes = {name: np.array(graph.vs[name])[order] for name in kept}
    true_ranks = attributes["process_id"].astype(int)
    attributes["process_id"] = chance.permutation(true_ranks.max() + 1)[true_ranks]
    lists = {name: values.tolist() for name, values in attributes.items()}
    igraph.Graph(len(order), edges.tolist(), directed=True, vertex_attrs=lists).write_graphml(str(graphml))
    np.savez(
        columns,
        edges=edges.T,
        ranks=attributes["process_id"],
        true_ranks=true_ranks,
        times=attributes["logical_time"],
        functions=attributes["mpi_function"].astype(bytes),
    )


def from_graph_tool(file: Path) -> Graph:
    """Reads the edges of a little-endian file of graph-tool's collection."""
    stream = io.BytesIO(gzip.decompress(file.read_bytes()))

    def number(width: int = 8) -> int:
        return int.from_bytes(stream.read(width), "little")

    if stream.read(8) != "⛾ gt\x01\x00".encode():
        raise SystemExit(f"{file} is no little-endian file of graph-tool's format, version 1")
    stream.read(number())  # the comment
    stream.read(1)  # whether it is directed
    size = number()
    index_width = next(width for width in (1, 2, 4, 8) if size < 256**width)
    return Graph(size, np.array([(source, number(index_width)) for source in range(size) for _ in range(number())]).T)


def minnesota_roads() -> Graph:
    """PyGSP ships them."""
    file = importlib.metadata.distribution("pygsp").locate_file("pygsp/data/pointclouds/minnesota.mat")
    roads = loadmat(str(file))["A"]
    return Graph(roads.shape[0], np.array(roads.nonzero()))
