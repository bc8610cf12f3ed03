"""Many runs of averaged projected SGD at once, in a linear or a kernel space.

Each step adds a multiple of one row's features to the model, and the projection rescales it.
So within a block of steps the iterate is

    theta_t = scale_t * (theta_0 + sum over i < t of c_i psi(x_i)),

and its values and its norm follow from theta_0's values and the block's Gram matrix. The weights
are touched once a block, by matrix products. The iterates are those of `theorem.averaged_sgd`.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from convexcheck.learning.sgd.spaces import Rows, Space
from convexcheck.learning.sgd.theorem import Array

Slope = Callable[[Array, Rows], Array]
"""The loss's gradient in the model's outputs, given those outputs and the row, for each run."""

Progress = Callable[[int], object]


def draw_rows(space: Space, steps: int, runs: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Blocks of training rows, drawn uniformly with replacement: one line of a block a run."""
    for done in range(0, steps, space.block):
        size = min(space.block, steps - done)
        yield rng.integers(len(space.squared_lengths), size=(runs, size), dtype=np.intp)


def averaged_weights(
    space: Space,
    slope: Slope,
    blocks: Iterable[Rows],
    *,
    runs: int,
    outputs: int,
    radius: float,
    step: float,
    progress: Progress | None = None,
) -> Array:
    """Start each run at 0, take a step for each of its rows, and return its mean iterate."""
    weights = np.zeros((runs, space.width, outputs))
    total = np.zeros_like(weights)
    squared_norm = np.zeros(runs)
    steps = 0
    for rows in blocks:
        values, gram = space.inner_products(rows, weights)
        moves, scales = _walk(values, gram, rows, slope, squared_norm, radius, step)

        # Move i counts in every later iterate of the block, each with its own scale.
        later = np.cumsum(scales[::-1][1:], axis=0)[::-1]
        for run in _slices(weights):
            total[run] += later[0, run, None, None] * weights[run]
        space.add(total, rows[:, :-1], moves[:, :-1] * later[1:].T[:, :, None])
        space.add(weights, rows, moves)
        weights *= scales[-1, :, None, None]
        squared_norm *= scales[-1] ** 2

        steps += rows.shape[1]
        if progress:
            progress(rows.shape[1])
    total /= steps
    return total


def _walk(
    values: Array,
    gram: Array,
    rows: Rows,
    slope: Slope,
    squared_norm: Array,
    radius: float,
    step: float,
) -> tuple[Array, Array]:
    """One block's coefficients c_t and scales; `squared_norm` follows the unscaled model."""
    runs, size = rows.shape
    moves = np.empty_like(values)
    scales = np.ones((size + 1, runs))
    with np.errstate(divide="ignore"):  # a model of norm 0 keeps its scale
        for t in range(size):
            scale = scales[t, :, None]
            value = values[:, t] + (gram[:, t, None, :t] @ moves[:, :t])[:, 0]
            move = slope(scale * value, rows[:, t]) * (-step / scale)
            moves[:, t] = move
            squared_norm += (move * (value + value + gram[:, t, t, None] * move)).sum(axis=1)
            np.minimum(scales[t], radius / np.sqrt(np.abs(squared_norm)), out=scales[t + 1])
    return moves, scales


def _slices(weights: Array) -> Iterator[slice]:
    """Groups of runs small enough that a temporary copy of their weights stays in the cache."""
    size = max(1, 2**15 // weights[0].size)
    return (slice(first, first + size) for first in range(0, len(weights), size))
