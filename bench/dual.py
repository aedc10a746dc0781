"""A value under the relaxation's optimum, computed without kinkbound.

With A the hidden weights, B half the output weights and J = B A, any P and Q of Frobenius norm 1
give <P, J Q> + sum_j |P' b_j| |Q' a_j|, which is at most the optimum. The sum is convex in each of
P and Q, so replacing one by its normalised gradient never lowers it.
"""

import math

import numpy as np
from models import Array, Network


def lengths(rows: Array) -> Array:
    return np.asarray(np.linalg.norm(rows, axis=1, keepdims=True))


def unit(matrix: Array) -> Array:
    return matrix / float(np.linalg.norm(matrix))


def ascend(own: Array, own_image: Array, other_image: Array) -> Array:
    """The normalised gradient in Q, from A, A Q and B' P; or in P, with the roles exchanged."""
    return unit(own.T @ (other_image + own_image * (lengths(other_image) / lengths(own_image))))


def dual_value(network: Network, steps: int = 200) -> float:
    a, b = network.hidden, network.output.T / 2
    rank = math.isqrt(2 * len(a)) + 1
    generator = np.random.default_rng(1)
    aq = last_aq = a @ unit(generator.normal(size=(a.shape[1], rank)))
    bp = last_bp = b @ unit(generator.normal(size=(b.shape[1], rank)))
    best, streak = 0.0, 0
    for _ in range(steps):
        momentum = streak / (streak + 3)
        ahead_aq, ahead_bp = aq + momentum * (aq - last_aq), bp + momentum * (bp - last_bp)
        last_aq, last_bp = aq, bp
        aq = a @ ascend(a, ahead_aq, ahead_bp)
        bp = b @ ascend(b, ahead_bp, aq)
        value = float(np.vdot(aq, bp) + np.vdot(lengths(aq), lengths(bp)))
        streak = streak + 1 if value > best else 0
        best = max(best, value)
    return best
