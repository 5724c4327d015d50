"""Graphlet degree vectors for the 15 orbits of graphlets of up to four vertices, in Pržulj's numbering."""

import igraph
import numpy as np

from evaluation.graphs import Array, Graph

# How often a vertex in an orbit of an induced graphlet is also in an earlier orbit, once edges are left out.
CONTAINED_IN = {
    1: {3: 2},
    2: {3: 1},
    4: {8: 2, 9: 2, 10: 1, 12: 4, 13: 2, 14: 6},
    5: {8: 2, 10: 1, 11: 2, 12: 2, 13: 4, 14: 6},
    6: {9: 1, 10: 1, 12: 2, 13: 1, 14: 3},
    7: {11: 1, 13: 1, 14: 1},
    8: {12: 1, 13: 1, 14: 3},
    9: {12: 2, 14: 3},
    10: {12: 2, 13: 2, 14: 6},
    11: {13: 2, 14: 3},
    12: {14: 3},
    13: {14: 3},
}


def graphlet_degrees(graph: Graph) -> Array:
    """A row for each vertex. Counts all subgraphs by formula, then takes away those that are not induced."""
    edges = graph.adjacency.astype(np.int64)
    degrees = edges.sum(axis=1)
    walks = edges @ edges
    edge_triangles = walks.multiply(edges)
    triangles = edge_triangles.sum(axis=1) // 2
    path_ends = edges @ (degrees - 1)
    cliques = igraph.Graph(graph.size, graph.edges.T.tolist()).simplify().cliques(4, 4)
    counts = [
        degrees,
        path_ends,
        twos(degrees),
        triangles,
        edges @ path_ends - 2 * twos(degrees) - 2 * triangles,  # the end of a path
        (degrees - 1) * path_ends - 2 * triangles,  # inside a path
        edges @ twos(degrees - 1),  # the leaf of a star
        twos(degrees) * (degrees - 2) // 3,  # the centre of a star
        (walks.power(2) - walks).sum(axis=1) // 2 - twos(degrees),  # on a cycle
        edges @ triangles - 2 * triangles,  # the tail of a triangle
        edge_triangles @ (degrees - 2),  # a corner without the tail
        triangles * (degrees - 2),  # the corner with the tail
        (edges @ (edge_triangles - edges)).multiply(edges).sum(axis=1) // 2,  # off the chord of a cycle
        (edge_triangles.power(2) - edge_triangles).sum(axis=1) // 2,  # on the chord
        np.bincount(np.array(cliques, dtype=int).ravel(), minlength=graph.size),
    ]
    for orbit, larger in sorted(CONTAINED_IN.items(), reverse=True):
        counts[orbit] = counts[orbit] - sum(times * counts[other] for other, times in larger.items())
    return np.column_stack(counts)


def twos(counts: Array) -> Array:
    """The ways to choose two."""
    return np.asarray(counts * (counts - 1) // 2)
