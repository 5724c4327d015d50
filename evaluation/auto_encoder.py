"""Kipf and Welling's graph auto-encoder, with the sizes, the rate and the input of the meta-process graph paper."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from evaluation.budget import paced
from evaluation.graphs import Array, EventGraph

HIDDEN_UNITS = 512
OUTPUT_UNITS = 16
EPOCHS = 1000
LEARNING_RATE = 1e-4
MEAN_DECAY = 0.9
SQUARE_DECAY = 0.999
EPSILON = 1e-8


class Encoder:
    """Two convolutions, in which a vertex hears of itself and its successors, as in the author's code."""

    def __init__(self, edges: Array, features: Array) -> None:
        self.edges = edges
        self.features = features
        looped = self.matrix(np.ones(edges.shape[1]), edges) + sparse.eye_array(len(features))
        scale = sparse.diags_array(1 / np.sqrt(looped.sum(axis=1)))
        self.mixing = sparse.csr_array(scale @ looped @ scale, dtype=features.dtype)
        # Many vertices have the same input, so the wide layer sees each distinct one once.
        self.inputs, input_of = np.unique(self.mixing @ features, axis=0, return_inverse=True)
        ones = np.ones(len(features), dtype=features.dtype)
        self.output_mixing = self.mixing @ sparse.csr_array((ones, (np.arange(len(features)), input_of)))

    def matrix(self, values: Array, places: Array) -> Any:
        return sparse.coo_array((values, tuple(places)), shape=(len(self.features),) * 2)

    def random_pairs(self, chance: np.random.Generator) -> Array:
        """As many as there are edges. In a sparse graph, hardly any of them is one."""
        return chance.integers(len(self.features), size=(2, self.edges.shape[1]))

    def layers(self, weights: list[Array]) -> tuple[Array, Array]:
        """The hidden values of the distinct inputs, and the codes of the vertices."""
        hidden = np.maximum(self.inputs @ weights[0], 0)
        return hidden, self.output_mixing @ (hidden @ weights[1])

    def gradients(self, weights: list[Array], non_edges: Array) -> list[Array]:
        """Of the mean cross-entropy of the edges plus that of as many other pairs."""
        hidden, codes = self.layers(weights)
        by_codes = np.zeros_like(codes)
        for pairs, truth in ((self.edges, 1), (non_edges, 0)):
            products = np.einsum("ij,ij->i", *codes.take(pairs, axis=0))
            errors = self.matrix(((1 + np.tanh(products / 2)) / 2 - truth) / len(products), pairs)
            by_codes += errors @ codes + errors.T @ codes
        by_outputs = self.output_mixing.T @ by_codes
        return [self.inputs.T @ (by_outputs @ weights[1].T * (hidden > 0)), hidden.T @ by_outputs]


def initial_weights(inputs: int, chance: np.random.Generator) -> list[Array]:
    """Glorot's."""
    shapes = [(inputs, HIDDEN_UNITS), (HIDDEN_UNITS, OUTPUT_UNITS)]
    return [(chance.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype(np.float32) for shape in shapes]


def trained_codes(encoder: Encoder) -> Array:
    """Trains with Adam, and draws new random pairs in each epoch."""
    chance = np.random.default_rng(1)
    weights = initial_weights(encoder.features.shape[1], chance)
    means = [np.zeros_like(weight) for weight in weights]
    squares = [np.zeros_like(weight) for weight in weights]
    for epoch in paced(EPOCHS):
        gradients = encoder.gradients(weights, encoder.random_pairs(chance))
        for weight, mean, square, gradient in zip(weights, means, squares, gradients, strict=True):
            mean += (1 - MEAN_DECAY) * (gradient - mean)
            square += (1 - SQUARE_DECAY) * (gradient**2 - square)
            size = np.sqrt(square / (1 - SQUARE_DECAY**epoch)) + EPSILON
            weight -= LEARNING_RATE * mean / (1 - MEAN_DECAY**epoch) / size
    return encoder.layers(weights)[1]


def auto_encoder(first: EventGraph, second: EventGraph) -> Array:
    """One model codes both graphs. Each vertex of the first takes the nearest of the second, the first on a tie."""
    names, functions = np.unique(np.concatenate([first.functions, second.functions]), return_inverse=True)
    features = np.column_stack([np.concatenate([first.times, second.times]), np.eye(len(names))[functions]])
    edges = np.hstack([first.edges, second.edges + first.size])
    codes = trained_codes(Encoder(edges, features.astype(np.float32)))
    targets, vertices = np.unique(codes[first.size :], axis=0, return_index=True)
    partners: Array = vertices[KDTree(targets).query(codes[: first.size])[1]]
    return partners
