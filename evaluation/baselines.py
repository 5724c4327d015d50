"""NetAlign, FINAL and a graph auto-encoder. Each scores candidate pairs of vertices of two graphs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Graph:
    """Only vertices of one class may be matched. Features are for the auto-encoder."""

    adjacency: Any
    classes: Array
    features: Array


@dataclass(frozen=True)
class Problem:
    """Two graphs, and all pairs of their vertices that have the same class."""

    first: Graph
    second: Graph

    @cached_property
    def blocks(self) -> list[tuple[Array, Array]]:
        shared = np.intersect1d(self.first.classes, self.second.classes)
        return [
            (np.flatnonzero(self.first.classes == own), np.flatnonzero(self.second.classes == own)) for own in shared
        ]

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        left = np.concatenate([np.repeat(rows, len(columns)) for rows, columns in self.blocks])
        return left, np.concatenate([np.tile(columns, len(rows)) for rows, columns in self.blocks])

    @cached_property
    def squares(self) -> Any:
        """Which two pairs together map an edge onto an edge."""
        left, right = self.pairs
        index = sparse.csr_array((np.arange(1, len(left) + 1), (left, right)))
        a, b = self.first.adjacency, self.second.adjacency
        widths = np.diff(b.indptr)[right]
        counts = np.diff(a.indptr)[left] * widths
        pair = np.repeat(np.arange(len(left)), counts)
        step = np.arange(len(pair)) - np.repeat(np.cumsum(counts) - counts, counts)
        other = index[
            a.indices[a.indptr[left[pair]] + step // widths[pair]],
            b.indices[b.indptr[right[pair]] + step % widths[pair]],
        ]
        return sparse.csr_array(
            (np.ones(np.count_nonzero(other)), (pair[other > 0], other[other > 0] - 1)), shape=(len(left),) * 2
        )

    @cached_property
    def prior(self) -> Array:
        """How alike the degrees of a pair and of their neighbours are."""
        gap = np.zeros(len(self.pairs[0]))
        degrees = [np.diff(graph.adjacency.indptr).astype(float) for graph in (self.first, self.second)]
        for a, b in (degrees, [self.first.adjacency @ degrees[0], self.second.adjacency @ degrees[1]]):
            gap += np.abs(a[self.pairs[0]] - b[self.pairs[1]])
        return 1 / (1 + gap)

    def matching(self, scores: Array) -> Array:
        """The indices of the pairs of the matching of greatest weight."""
        chosen, start = [], 0
        for rows, columns in self.blocks:
            block = scores[start : start + len(rows) * len(columns)].reshape(len(rows), -1)
            row, column = linear_sum_assignment(block, maximize=True)
            chosen.append(start + row * len(columns) + column)
            start += block.size
        return np.concatenate(chosen)

    def best_rivals(self, scores: Array, axis: int) -> Array:
        """For each pair, the best score of another pair that shares a vertex with it, and at least 0."""
        rivals, start = [], 0
        for rows, columns in self.blocks:
            block = scores[start : start + len(rows) * len(columns)].reshape(len(rows), -1)
            padded = np.pad(block, [(0, int(axis == 0)), (0, int(axis == 1))])
            top = np.partition(padded, -2, axis=axis)
            second, first = (np.take(top, [place], axis=axis) for place in (-2, -1))
            rivals.append(np.maximum(np.where(block == first, second, first), 0).ravel())
            start += block.size
        return np.concatenate(rivals)


def net_align(problem: Problem) -> Array:
    """Belief propagation, after Bayati, Gleich, Saberi and Wang, with alpha 1, beta 2 and 100 rounds."""
    squares, weights, beta = problem.squares, problem.prior, 2
    squares.sort_indices()
    rows = np.repeat(np.arange(len(weights)), np.diff(squares.indptr))
    mirrored = np.lexsort((rows, squares.indices))
    y, z, messages = np.zeros_like(weights), np.zeros_like(weights), np.zeros(squares.nnz)
    best: tuple[float, Array] = (-1, np.array([]))
    for turn in range(1, 101):
        incoming = np.clip(messages[mirrored] + beta, 0, beta)
        own = weights + np.bincount(rows, incoming, len(weights))
        rival_y, rival_z, damping = problem.best_rivals(y, 1), problem.best_rivals(z, 0), 0.99**turn
        y, z = y + damping * (own - rival_z - y), z + damping * (own - rival_y - z)
        messages += damping * ((own - rival_y - rival_z)[rows] - incoming - messages)
        for scores in (y, z) if turn % 10 == 0 else ():
            chosen = problem.matching(scores)
            objective = weights[chosen].sum() + beta / 2 * squares[chosen][:, chosen].sum()
            best = max(best, (objective, chosen), key=lambda trial: trial[0])
    return best[1]


def final(problem: Problem) -> Array:
    """Zhang and Tong's fixed point, with the classes as vertex attributes, alpha 0.5 and 30 rounds."""
    scale, scores = 1 / np.sqrt(np.maximum(problem.squares.sum(axis=1), 1)), problem.prior
    for _ in range(30):
        scores = 0.5 * scale * (problem.squares @ (scale * scores)) + 0.5 * problem.prior
    return problem.matching(scores)


def auto_encoder(problem: Problem) -> Array:
    """Kipf and Welling's, one model for both graphs: 64 hidden and 16 output units, 200 epochs of Adam."""
    chance = np.random.default_rng(1)
    edges = sparse.block_diag([problem.first.adjacency, problem.second.adjacency], format="csr", dtype=np.float32)
    looped = edges + sparse.eye_array(edges.shape[0], dtype=np.float32)
    scale = sparse.diags_array(1 / np.sqrt(np.asarray(looped.sum(axis=1)).ravel()))
    mixing = sparse.csr_array(scale @ looped @ scale)
    inputs = mixing @ np.vstack([problem.first.features, problem.second.features]).astype(np.float32)
    weights = [chance.normal(0, size[0] ** -0.5, size).astype(np.float32) for size in ((inputs.shape[1], 64), (64, 16))]
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    sources, targets = sparse.triu(edges).nonzero()
    for epoch in range(1, 201):
        hidden = np.maximum(inputs @ weights[0], 0)
        codes = mixing @ (hidden @ weights[1])
        left, right = np.tile(sources, 2), np.concatenate([targets, chance.integers(len(codes), size=len(targets))])
        errors = (1 + np.tanh(np.einsum("ij,ij->i", codes[left], codes[right]) / 2)) / 2 - (
            np.arange(len(left)) < len(sources)
        )
        pulls = sparse.csr_array((errors.astype(np.float32), (left, right)), shape=edges.shape)
        back = mixing @ (pulls @ codes + pulls.T @ codes)
        for at, gradient in enumerate([inputs.T @ (back @ weights[1].T * (hidden > 0)), hidden.T @ back]):
            means[at], squares[at] = 0.9 * means[at] + 0.1 * gradient, 0.999 * squares[at] + 0.001 * gradient**2
            weights[at] -= 0.01 * means[at] / (1 - 0.9**epoch) / (np.sqrt(squares[at] / (1 - 0.999**epoch)) + 1e-8)
    gaps = codes[problem.pairs[0]] - codes[len(problem.first.classes) + problem.pairs[1]]
    return problem.matching(-np.linalg.norm(gaps, axis=1))
