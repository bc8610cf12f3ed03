"""Many runs of averaged projected SGD at once, in a linear or a kernel space.

Each step adds a multiple of one row's features to the model, and the projection rescales it.
So within a block of steps the iterate is

    theta_t = scale_t * (theta_0 + sum over i < t of c_i psi(x_i)),

and its values and its norm follow from theta_0's values and the block's Gram matrix. The weights
are touched once a block, by matrix products. The iterates are those of `theorem.averaged_sgd`.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from convexcheck.learning.sgd.spaces import Rows, Space
from convexcheck.learning.sgd.theorem import Array

Slope = Callable[[Array, Array], Array]
"""The loss's gradient in the model's outputs, from those and a column of targets: a line a run."""

Progress = Callable[[int], object]


def draw_rows(space: Space, steps: int, runs: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Blocks of training rows, drawn uniformly with replacement: one line of a block a run."""
    for done in range(0, steps, space.block):
        size = min(space.block, steps - done)
        yield rng.integers(len(space.squared_lengths), size=(runs, size), dtype=np.intp)


def averaged_weights(
    space: Space,
    slope: Slope,
    targets: Array,
    blocks: Iterable[Rows],
    *,
    runs: int,
    outputs: int,
    radius: float,
    step: float,
    progress: Progress | None = None,
) -> Array:
    """Start each run at 0, take a step for each of its rows, and return its mean iterate."""
    models = np.zeros((runs, 2 * outputs, space.width))  # one product then moves both halves
    weights, total = models[:, :outputs], models[:, outputs:]
    squared_norm = np.zeros((runs, 1))
    steps = 0
    for rows in blocks:
        block, size = space.gather(rows), rows.shape[1]
        labels = targets.take(rows.T)[:, :, None]
        with np.errstate(all="ignore"):  # the caller looks for NaN in the result
            moves, scales = _walk(
                *block.inner_products(weights), labels, slope, squared_norm, radius, step
            )

        # Move i counts in every later iterate of the block, each with its own scale.
        later = (scales[:-1, :, 0].T @ np.tri(size, size + 1))[:, None]
        last = scales[-1, :, :, None]
        for run in _slices(weights):
            total[run] += later[run, :, :1] * weights[run]
        if (last < 1).any():
            weights *= last
            squared_norm *= scales[-1] ** 2
        block.add(models, np.concatenate([moves * last, moves * later[:, :, 1:]], axis=1))

        steps += size
        if progress:
            progress(size)
    return np.divide(total.mT, steps, order="C")


def _walk(
    values: Array,
    gram: Array,
    labels: Array,
    slope: Slope,
    squared_norm: Array,
    radius: float,
    step: float,
) -> tuple[Array, Array]:
    """One block's coefficients c_t and scales; `squared_norm` follows the unscaled model."""
    runs, outputs, size = values.shape
    moves, scales = np.zeros_like(values), np.ones((size + 1, runs, 1))
    # NumPy is quicker with two arrays than with an array and a float.
    largest, reach, stride = np.outer([radius**2, radius, -step], np.ones(runs))[:, :, None]
    each_step = zip(
        values.transpose(2, 0, 1),
        gram.transpose(1, 0, 2)[:, :, None],
        gram.diagonal(axis1=1, axis2=2).T[:, :, None],
        labels,
        moves.transpose(2, 0, 1),
        pairwise(scales),
        strict=True,
    )
    for start, products, squared_length, label, kept, (scale, next_scale) in each_step:
        value = start + np.vecdot(products, moves)
        kept[...] = move = slope(scale * value, label) * (stride / scale)
        growth = move * (value + value + squared_length * move)
        squared_norm += growth if outputs == 1 else growth.sum(axis=1, keepdims=True)
        np.divide(reach, np.sqrt(np.maximum(largest, squared_norm, out=largest)), out=next_scale)
    return moves, scales


def _slices(weights: Array) -> Iterator[slice]:
    """Groups of runs small enough that a temporary copy of their weights stays in the cache."""
    size = max(1, 2**15 // weights[0].size)
    return (slice(first, first + size) for first in range(0, len(weights), size))
