"""Numbers and vectors made from small integer choices.

A sampler is a function of a `Choose`, so one sampler serves Hypothesis and a seeded sweep alike.
Every choice lies strictly between -100 and 100: Hypothesis mixes larger constants from whatever
modules are imported into its draws, and runs would stop being repeatable.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import hypothesis
import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from convexcheck.testing import arguments

T = TypeVar("T")
Array = NDArray[Any]
Choose = Callable[[int, int], int]

MOST_DRAWN = 24
# Exact in every float type, so that sums of them tie exactly. Simplest first, for shrinking.
ROUND_NUMBERS = (0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0)


def pick(choose: Choose, options: Sequence[T]) -> T:
    """One of the options, of which there may be any number."""
    index, span = 0, 1
    while span < len(options):
        digits = min(100, -(-len(options) // span))
        index += span * choose(0, digits - 1)
        span *= digits
    return options[index % len(options)]


def fraction(choose: Choose) -> float:
    """A number in [0, 1), with four decimals."""
    return (100 * choose(0, 99) + choose(0, 99)) / 10_000


def signed_fraction(choose: Choose) -> float:
    """A number in (-1, 1), with four decimals."""
    return fraction(choose) * pick(choose, (1, -1))


def magnitude(choose: Choose, smallest: float, largest: float) -> float:
    """A power of ten between the bounds, or a bound. Two in three are within a factor 100 of 1."""
    low, high = math.floor(math.log10(smallest)), math.ceil(math.log10(largest))
    exponents = sorted(range(low, high + 1), key=abs)
    exponent = pick(choose, exponents if choose(0, 2) == 2 else exponents[:5])
    return min(max(10.0**exponent, smallest), largest)


def vector(choose: Choose, dim: int, smallest: float, largest: float) -> Array:
    """A vector that is round, of one scale, of mixed scales, tied, or a cluster far from 0."""
    style = pick(choose, ("round", "even", "even", "mixed", "tied", "cluster"))
    scale = magnitude(choose, smallest, largest)
    choose = for_entries(choose, dim)
    if style == "round":
        entries = [pick(choose, ROUND_NUMBERS) for _ in range(dim)]
    elif style == "even":
        entries = [scale * signed_fraction(choose) for _ in range(dim)]
    elif style == "mixed":
        entries = [
            magnitude(choose, smallest, largest) * signed_fraction(choose) for _ in range(dim)
        ]
    elif style == "tied":
        levels = [scale * signed_fraction(choose), scale * signed_fraction(choose), 0.0]
        entries = [pick(choose, levels) for _ in range(dim)]
    else:
        centre = scale * signed_fraction(choose)
        entries = [centre + signed_fraction(choose) for _ in range(dim)]
    return np.asarray(np.clip(entries, -largest, largest) + 0.0)


def seeded(seed: int) -> Choose:
    """Choices from a generator of their own, which nothing else in the process can disturb."""
    uniform = random.Random(seed).random
    return lambda low, high: low + int(uniform() * (high - low + 1))


def for_entries(choose: Choose, count: int) -> Choose:
    """The choices for an array. A long one is grown from a seed, as Hypothesis limits its draws."""
    return choose if count <= MOST_DRAWN else seeded(pick(choose, range(10**6)))


def as_strategy(sampler: Callable[[Choose], T]) -> st.SearchStrategy[T]:
    """The Hypothesis strategy that runs a sampler."""

    @st.composite
    def points(draw: st.DrawFn) -> T:
        return sampler(lambda low, high: draw(st.integers(low, high)))

    return points()


def generate(sampler: Callable[[Choose], T], examples: int | None, seed: int) -> list[T]:
    """Hypothesis's examples of a sampler: as many as the active profile asks for, by default."""
    drawn: list[T] = []
    if examples is None:
        examples = hypothesis.settings().max_examples

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=arguments.count(examples, "examples"),
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(as_strategy(sampler))
    def record(example: T) -> None:
        drawn.append(example)

    record()
    return drawn
