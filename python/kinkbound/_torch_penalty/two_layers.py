"""The relaxation of docs/theory/mathematics.md in PyTorch's operators.

Every Jacobian is J0 + sum_j t_j w_j b_j a_j' with |t_j| <= 1, for unit vectors a_j and b_j. The
dual's variables are P (outputs x rank) and Q (inputs x rank), each of Frobenius norm 1.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

_MAX_RANK = 32
_RATIO_FLOOR = 1e-6
#: Training would otherwise push the steepest direction into one that P and Q have lost.
_JITTER = 1e-4


def _lengths(matrix: Tensor) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(matrix, dim=1)
    return lengths


def _unit(matrix: Tensor, fallback: Tensor) -> Tensor:
    size = torch.linalg.vector_norm(matrix)
    return torch.where(size > 0, matrix / size, fallback)


@dataclass
class Relaxation:
    """Jacobians skip + columns' diag(s) rows, with each s_j within `half` of `middle`."""

    rows: Tensor  # width x inputs
    columns: Tensor  # width x outputs
    middle: Tensor
    half: Tensor
    skip: Tensor | None

    def value(self, p: Tensor, q: Tensor) -> Tensor:
        """The dual's objective. At the best P and Q, its gradient is that of the optimum."""
        aq, bp = self.rows @ q, self.columns @ p
        value = (self.middle * (aq * bp).sum(1) + self.half * _lengths(aq) * _lengths(bp)).sum()
        return value if self.skip is None else value + (p * (self.skip @ q)).sum()


class Ascent:
    """Alternating ascent on the dual of one relaxation. Use it without gradients."""

    def __init__(self, relaxation: Relaxation) -> None:
        row_lengths, column_lengths = _lengths(relaxation.rows), _lengths(relaxation.columns)
        tiny = torch.finfo(row_lengths.dtype).tiny
        self._a = relaxation.rows / row_lengths.clamp_min(tiny)[:, None]
        self._b = relaxation.columns / column_lengths.clamp_min(tiny)[:, None]
        self._middle = (relaxation.middle * row_lengths * column_lengths)[:, None]
        self._half = (relaxation.half * row_lengths * column_lengths)[:, None]
        self._skip = relaxation.skip

    @staticmethod
    def _ratios(over: Tensor, under: Tensor) -> Tensor:
        return ((_lengths(over) + _RATIO_FLOOR) / (_lengths(under) + _RATIO_FLOOR))[:, None]

    def _step(self, p: Tensor, q: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        aq, bp = self._a @ q, self._b @ p
        pull = self._a.T @ (self._middle * bp + self._half * self._ratios(bp, aq) * aq)
        q = _unit(pull if self._skip is None else pull + self._skip.T @ p, q)
        aq = self._a @ q
        push = self._b.T @ (self._middle * aq + self._half * self._ratios(aq, bp) * bp)
        push = push if self._skip is None else push + self._skip @ q
        return _unit(push, p), q, torch.linalg.vector_norm(push)

    def run(self, p: Tensor, q: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """Momentum restarts when the value falls. No step waits for the device."""
        ahead_p, ahead_q = p, q
        streak = value = p.new_zeros(())
        for _ in range(steps):
            next_p, next_q, next_value = self._step(ahead_p, ahead_q)
            streak = torch.where(next_value >= value, streak + 1, 0)
            momentum = streak / (streak + 3)
            ahead_p = _unit(next_p + momentum * (next_p - p), p)
            ahead_q = _unit(next_q + momentum * (next_q - q), q)
            p, q, value = next_p, next_q, next_value
        return p, q

    def largest_eigenvalue(self, p: Tensor, q: Tensor) -> Tensor:
        """That of M(y), which is at least the constant for any positive y."""
        ratios = self._ratios(self._b @ p, self._a @ q)
        center = self._b.T @ (self._middle * self._a)
        center = center if self._skip is None else center + self._skip
        top = torch.cat([self._a.T @ (self._half * ratios * self._a), center.T], dim=1)
        bottom = torch.cat([center, self._b.T @ (self._half / ratios * self._b)], dim=1)
        matrix = torch.cat([top, bottom])
        if not matrix.isfinite().all():
            return matrix.new_tensor(math.nan)
        largest: Tensor = torch.linalg.eigvalsh(matrix)[-1]
        return largest


class WarmStart:
    """P and Q between calls, with random numbers of their own."""

    def __init__(self, relaxation: Relaxation) -> None:
        (width, inputs), outputs = relaxation.rows.shape, relaxation.columns.shape[1]
        rank = min(math.isqrt(2 * width) + 2, inputs + outputs, _MAX_RANK)
        like = relaxation.rows
        self._generator = torch.Generator(like.device).manual_seed(0)
        self._p = self._noise(like.new_empty(outputs, rank))
        self._q = self._noise(like.new_empty(inputs, rank))
        #: The multiplications of one step.
        self.work = 2 * rank * width * (inputs + outputs)

    def _noise(self, like: Tensor) -> Tensor:
        noise = torch.empty_like(like).normal_(generator=self._generator)
        return _unit(noise, noise)

    def advance(self, ascent: Ascent, steps: int) -> tuple[Tensor, Tensor]:
        p, q = (_unit(old + _JITTER * self._noise(old), old) for old in (self._p, self._q))
        p, q = ascent.run(p, q, steps)
        # Weights that were NaN for one step must not spoil the later ones.
        self._p = torch.where(p.isfinite().all(), p, self._p)
        self._q = torch.where(q.isfinite().all(), q, self._q)
        return p, q
