"""NetAlign and FINAL. Each scores candidate pairs of vertices of two graphs, and draws a matching from the scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evaluation.budget import paced
from evaluation.graphs import UNMATCHED, Array

BETA = 2
DAMPING = 0.99
NET_ALIGN_ROUNDS = 100
ROUNDS_PER_MATCHING = 10
FINAL_ALPHA = 0.5
FINAL_ROUNDS = 30
# The messages of this many squares stay in the processor's cache.
SQUARES_PER_BATCH = 1 << 15
# Pairs with a matched vertex are sifted out in batches, so that few are left for the slow loop.
PAIRS_PER_BATCH = 1 << 10


@dataclass(frozen=True)
class Side:
    """An undirected graph. Only vertices of one class may be matched."""

    adjacency: Any
    classes: Array


@dataclass(frozen=True)
class Problem:
    """Two graphs, and all pairs of their vertices that have the same class."""

    first: Side
    second: Side

    @cached_property
    def blocks(self) -> list[tuple[Array, Array]]:
        """For each class, its vertices in either graph."""
        ours, theirs = members(self.first.classes), members(self.second.classes)
        return [(rows, theirs[own]) for own, rows in ours.items() if own in theirs]

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The candidates' first and second vertices, block by block and row by row."""
        left = np.concatenate([np.repeat(rows, len(columns)) for rows, columns in self.blocks])
        return left, np.concatenate([np.tile(columns, len(rows)) for rows, columns in self.blocks])

    @cached_property
    def squares(self) -> list[Array]:
        """Batches of two rows. Each column holds two pairs that together map an edge onto an edge."""
        row_starts = np.zeros(len(self.first.classes), dtype=int)
        places = np.zeros(len(self.second.classes), dtype=int)
        start = 0
        for rows, columns in self.blocks:
            row_starts[rows] = start + np.arange(len(rows)) * len(columns)
            places[columns] = np.arange(len(columns))
            start += len(rows) * len(columns)
        edges, arcs = np.array(self.first.adjacency.nonzero()), np.array(self.second.adjacency.nonzero())
        edges = edges[:, edges[0] < edges[1]]
        class_count = max(self.first.classes.max(), self.second.classes.max()) + 1
        ours = members(self.first.classes[edges[0]] * class_count + self.first.classes[edges[1]])
        theirs = members(self.second.classes[arcs[0]] * class_count + self.second.classes[arcs[1]])
        alike = [(own, theirs[key]) for key, own in ours.items() if key in theirs]
        squares = np.empty((2, sum(len(own) * len(other) for own, other in alike)), dtype=int)
        start = 0
        for own, other in alike:
            block = squares[:, start : start + len(own) * len(other)].reshape(2, len(own), len(other))
            np.add(row_starts[edges[:, own, None]], places[arcs[:, None, other]], out=block)
            start += len(own) * len(other)
        return [squares[:, at : at + SQUARES_PER_BATCH] for at in range(0, start, SQUARES_PER_BATCH)]

    @cached_property
    def prior(self) -> Array:
        """How alike the degrees of a pair and of their neighbours are."""
        gap = np.zeros(len(self.pairs[0]), dtype=np.float32)
        degrees = [side.adjacency.sum(axis=1) for side in (self.first, self.second)]
        for ours, theirs in (degrees, [self.first.adjacency @ degrees[0], self.second.adjacency @ degrees[1]]):
            gap += np.abs(ours[self.pairs[0]] - theirs[self.pairs[1]])
        return 1 / (1 + gap)

    def neighbourhood_sums(self, scores: Array) -> Array:
        """For each pair, the sum of the scores of the pairs that make a square with it."""
        shape = (len(self.first.classes), len(self.second.classes))
        if len(scores) == shape[0] * shape[1]:
            # Where all pairs are candidates, the squares need not be listed.
            return np.ravel(self.first.adjacency @ scores.reshape(shape) @ self.second.adjacency)
        sums = np.zeros_like(scores)
        for batch in self.squares:
            np.add.at(sums, batch.ravel(), scores[batch[::-1]].ravel())
        return sums

    def matching(self, scores: Array) -> Array:
        """The indices of a matching's pairs, taken greedily, and in the order of the labels on a tie.

        An exact assignment would take most of the time, as event graphs have so many near ties.
        """
        left, right = self.pairs
        is_free_left = np.ones(len(self.first.classes), dtype=bool)
        is_free_right = np.ones(len(self.second.classes), dtype=bool)
        order = np.argsort(-scores, kind="stable")
        chosen = []
        for start in range(0, len(order), PAIRS_PER_BATCH):
            batch = order[start : start + PAIRS_PER_BATCH]
            for pair in batch[is_free_left[left[batch]] & is_free_right[right[batch]]]:
                if is_free_left[left[pair]] and is_free_right[right[pair]]:
                    is_free_left[left[pair]] = is_free_right[right[pair]] = False
                    chosen.append(pair)
        return np.array(chosen)

    def partners(self, chosen: Array) -> Array:
        """For each vertex of the first graph, its match in the second."""
        partners = np.full(len(self.first.classes), UNMATCHED)
        partners[self.pairs[0][chosen]] = self.pairs[1][chosen]
        return partners

    def kept_edges(self, partners: Array) -> int:
        """How many edges a matching maps onto edges."""
        matched = np.flatnonzero(partners != UNMATCHED)
        images = self.second.adjacency[partners[matched]][:, partners[matched]]
        return int(self.first.adjacency[matched][:, matched].multiply(images).nnz // 2)


def members(keys: Array) -> dict[int, Array]:
    """Where each key occurs, in rising order."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))


def best_rivals(scores: Array, vertices: Array) -> Array:
    """For each pair, the best score of another pair with the same vertex, and at least 0."""
    best, second = np.zeros((2, vertices.max() + 1), dtype=scores.dtype)
    np.maximum.at(best, vertices, scores)
    rivals: Array = best[vertices]
    tops = np.flatnonzero(scores == rivals)
    top_of = np.full(len(best), UNMATCHED)
    top_of[vertices[tops]] = tops
    winners = top_of[top_of != UNMATCHED]
    others = scores.copy()
    others[winners] = 0
    np.maximum.at(second, vertices, others)
    rivals[winners] = second[vertices[winners]]
    return rivals


def net_align(problem: Problem) -> Array:
    """Belief propagation, after Bayati, Gleich, Saberi and Wang, with alpha 1."""
    messages = [np.zeros(batch.shape, dtype=np.float32) for batch in problem.squares]
    weights = problem.prior
    support = weights + BETA * problem.neighbourhood_sums(np.ones_like(weights))
    to_first, to_second = np.zeros_like(weights), np.zeros_like(weights)
    trials = []
    for turn in paced(NET_ALIGN_ROUNDS):
        damping = DAMPING**turn
        first_rivals = best_rivals(to_first, problem.pairs[0])
        second_rivals = best_rivals(to_second, problem.pairs[1])
        to_first += damping * (support - second_rivals - to_first)
        to_second += damping * (support - first_rivals - to_second)
        beliefs = support - first_rivals - second_rivals
        support = weights.copy()
        for batch, sent in zip(problem.squares, messages, strict=True):
            sent += damping * (beliefs[batch] - received(sent) - sent)
            for pairs, values in zip(batch, received(sent), strict=True):
                np.add.at(support, pairs, values)
        if turn % ROUNDS_PER_MATCHING == 0:
            trials += [problem.matching(to_first), problem.matching(to_second)]
    best = max(trials, key=lambda chosen: weights[chosen].sum() + BETA * problem.kept_edges(problem.partners(chosen)))
    return problem.partners(best)


def received(sent: Array) -> Array:
    """What each pair of a square hears from the other."""
    return np.asarray(np.clip(sent[::-1] + BETA, 0, BETA))


def final(problem: Problem) -> Array:
    """Zhang and Tong's fixed point, with the classes as vertex attributes."""
    scores = problem.prior
    scale = 1 / np.sqrt(np.maximum(problem.neighbourhood_sums(np.ones_like(scores)), 1))
    for _ in paced(FINAL_ROUNDS):
        scores = FINAL_ALPHA * scale * problem.neighbourhood_sums(scale * scores) + (1 - FINAL_ALPHA) * problem.prior
    return problem.partners(problem.matching(scores))
