"""The `where=` of a black-box assertion: nothing, conditions on `x`, or a predicate."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from convexcheck.kernel.errors import BadInput, Undecided, Undefined
from convexcheck.kernel.statement import Function
from convexcheck.kernel.terms import Term
from convexcheck.testing import choices
from convexcheck.testing.choices import Array
from convexcheck.testing.domains import Domain
from convexcheck.testing.layout import Layout
from convexcheck.testing.rounding import RELATIONS, Rounded, to_float

Where = str | Sequence[str] | Callable[[Array], Any] | None

BISECTIONS = 16
SEARCH = 2_000


class Shortfall(NamedTuple):
    """By how much a point misses a condition, and how much of that rounding explains."""

    text: str
    excess: float
    slack: float


class Region:
    """The whole space."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def contains(self, x: Array) -> bool:
        return True

    def place(self, x: Array, inward: float = 0.0) -> Array:
        """x if it is inside, else a point on the border or a share `inward` of the way in."""
        return np.asarray(x + 0.0, dtype=self.dtype)

    def shortfall(self, x: Array, error: float) -> Shortfall:
        """The condition that x misses most, if each entry may be off by `error`."""
        return Shortfall("", 0.0, 0.0)


def region(where: Where, dim: int, dtype: np.dtype[Any]) -> Region:
    """The set that `where` describes. It has a point, or `BadInput` is raised."""
    if callable(where):
        return _Predicate(where, dim, dtype)
    conditions = [where] if isinstance(where, str) else list(where or ())
    if not all(isinstance(condition, str) for condition in conditions):
        raise BadInput("where takes conditions as text, such as ['x >= 0'], or one predicate")
    return _Conditions(conditions, dim, dtype) if conditions else Region(dtype)


class _Conditions(Region):
    def __init__(self, conditions: list[str], dim: int, dtype: np.dtype[Any]) -> None:
        super().__init__(dtype)
        function = Function("sum(x)", vars=[f"x[{dim}]"], where=conditions)
        if function.parameters or function.sizes:
            name = [*(param.name for param in function.parameters), *function.sizes][0]
            raise BadInput(f"the vector is called x, and {name} has no value", place="where")
        self.layout = Layout(function, {}, dtype, {})
        self.domain = Domain(self.layout)
        if self.domain.anchor is None:
            raise BadInput(f"no point was found that meets {conditions}", place="where")
        self._placed: dict[tuple[bytes, float], Array] = {}

    def contains(self, x: Array) -> bool:
        return self.domain.contains(x.astype(float))

    def place(self, x: Array, inward: float = 0.0) -> Array:
        point = x.astype(float)
        if (key := (point.tobytes(), inward)) not in self._placed:
            self._placed[key] = self.domain.place(point, inward).astype(self.dtype)
        return self._placed[key]

    def shortfall(self, x: Array, error: float) -> Shortfall:
        here = self.layout.at(x, error=error)
        pairs = zip(self.layout.function.where, self.layout.conditions, strict=True)
        found = (Shortfall(text, *_miss(here, test)) for text, test in pairs)
        return max(found, key=lambda each: each.excess - each.slack)


def _miss(here: Rounded, test: Term) -> tuple[float, float]:
    """A shortfall's two numbers. The set is taken with its border."""
    if test.op in ("and", "or") and test.args:
        worst = max if test.op == "and" else min
        return worst((_miss(here, part) for part in test.args), key=lambda m: m[0] - m[1])
    try:
        if test.op not in RELATIONS:
            return float(test.op != "not" and not here.holds(test)), 0.0
        gap = to_float(here.value(test.args[0]))
        return abs(gap) if test.op == "eq" else -gap, float(here.noise(test.args[0]))
    except Undefined:
        return np.inf, 0.0
    except Undecided:
        return 0.0, 0.0


class _Predicate(Region):
    """A convex set with an interior, which is reached by bisecting towards a point of it."""

    def __init__(self, predicate: Callable[[Array], Any], dim: int, dtype: np.dtype[Any]) -> None:
        super().__init__(dtype)
        self.predicate = predicate
        choose = choices.seeded(0)
        tries = (choices.vector(choose, dim, 1e-3, 100) for _ in range(SEARCH))
        inside = [x for raw in tries for x in (raw, abs(raw)) if self.contains(x)]
        if not inside:
            raise BadInput(
                "no point was found at which the predicate holds; "
                "describe the set by conditions instead, such as ['x >= 0', 'sum(x) == 1']",
                place="where",
            )
        centre = np.mean(sorted(inside, key=np.linalg.norm)[: len(inside) // 2 + 1], axis=0)
        self.anchor = centre if self.contains(centre) else inside[0]

    def contains(self, x: Array) -> bool:
        return bool(np.all(self.predicate(x.astype(self.dtype))))

    def place(self, x: Array, inward: float = 0.0) -> Array:
        if self.contains(x):
            return x.astype(self.dtype)
        inside, outside = self.anchor, x
        for _ in range(BISECTIONS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self.contains(middle) else (inside, middle)
        further = inside + inward * (self.anchor - inside)
        placed: Array = (further if self.contains(further) else inside).astype(self.dtype)
        return placed

    def shortfall(self, x: Array, error: float) -> Shortfall:
        way = self.anchor - x
        # The way in may meet the border at a shallow angle, hence the square root.
        share = min(1.0, np.sqrt(error / (np.abs(way).max() or 1.0)))
        inside = self.contains(x) or self.contains(x + share * way)
        return Shortfall("where(p)", float(not inside), 0.0)
