"""Checks the baselines and the graphlet counts against slow, plain ways to the same results."""

from itertools import combinations

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from evaluation.auto_encoder import Encoder, initial_weights
from evaluation.baselines import Problem, Side, best_rivals, final, net_align
from evaluation.graphlets import graphlet_degrees
from evaluation.graphs import Array, Graph

# The sorted degrees of a connected graphlet, and the orbit of a vertex of each degree.
ORBITS = {
    (1, 1): {1: 0},
    (1, 1, 2): {1: 1, 2: 2},
    (2, 2, 2): {2: 3},
    (1, 1, 2, 2): {1: 4, 2: 5},
    (1, 1, 1, 3): {1: 6, 3: 7},
    (2, 2, 2, 2): {2: 8},
    (1, 2, 2, 3): {1: 9, 2: 10, 3: 11},
    (2, 2, 3, 3): {2: 12, 3: 13},
    (3, 3, 3, 3): {3: 14},
}
chance = np.random.default_rng(1)


def random_graph(size: int, density: float) -> Graph:
    return Graph(size, np.array(np.triu(chance.random((size, size)) < density, 1).nonzero()))


def graphlets_equal_an_enumeration() -> None:
    graph = random_graph(16, 0.5)
    dense = graph.adjacency.toarray().astype(int)
    counts = np.zeros_like(graphlet_degrees(graph))
    for size in (2, 3, 4):
        for vertices in combinations(range(graph.size), size):
            degrees = dense[np.ix_(vertices, vertices)].sum(axis=1).tolist()
            if orbits := ORBITS.get(tuple(sorted(degrees))):
                counts[vertices, [orbits[degree] for degree in degrees]] += 1
    assert counts.any(axis=0).all()
    assert_array_equal(graphlet_degrees(graph), counts)


def gradients_equal_differences_of_the_loss() -> None:
    graph = random_graph(30, 0.05)
    encoder = Encoder(graph.edges, np.eye(3)[chance.integers(3, size=graph.size)])
    non_edges = encoder.random_pairs(chance)
    weights = [weight.astype(float) for weight in initial_weights(3, chance)]

    def loss(weights: list[Array]) -> float:
        codes = encoder.mixing @ np.maximum(encoder.mixing @ encoder.features @ weights[0], 0) @ weights[1]
        products = codes @ codes.T
        misses = np.logaddexp(0, -products[tuple(graph.edges)]) + np.logaddexp(0, products[tuple(non_edges)])
        return float(misses.mean())

    for layer, gradient in enumerate(encoder.gradients(weights, non_edges)):
        for _ in range(20):
            steps = [np.zeros_like(weight) for weight in weights]
            steps[layer] += chance.normal(0, 1e-8, gradient.shape)
            above, below = ([w + sign * step for w, step in zip(weights, steps, strict=True)] for sign in (1, -1))
            assert_allclose(np.sum(gradient * steps[layer]), (loss(above) - loss(below)) / 2, rtol=1e-4)


def sums_and_rivals_equal_their_definitions() -> None:
    for class_count in (1, 3):
        sides = [Side(random_graph(size, 0.3).adjacency, chance.integers(class_count, size=size)) for size in (12, 14)]
        problem = Problem(*sides)
        left, right = problem.pairs
        squares = sides[0].adjacency[left][:, left].toarray() * sides[1].adjacency[right][:, right].toarray()
        scores = chance.integers(-9, 9, size=len(left)).astype(np.float32)
        assert_array_equal(problem.neighbourhood_sums(scores), squares @ scores)
        assert_array_equal(np.sort(np.hstack(problem.squares).ravel()), squares.nonzero()[0])
        are_rivals = (right[:, None] == right) & ~np.eye(len(right), dtype=bool)
        assert_array_equal(best_rivals(scores, right), (are_rivals * scores).max(axis=1))


def baselines_recover_a_dense_graph() -> None:
    graph = random_graph(80, 0.25)
    numbers = chance.permutation(graph.size)
    copy = Graph(graph.size, numbers[graph.edges])
    problem = Problem(*(Side(own.adjacency, np.zeros(own.size, dtype=int)) for own in (graph, copy)))
    for method in (net_align, final):
        assert_array_equal(method(problem), numbers)


def check_all() -> None:
    graphlets_equal_an_enumeration()
    gradients_equal_differences_of_the_loss()
    sums_and_rivals_equal_their_definitions()
    baselines_recover_a_dense_graph()
