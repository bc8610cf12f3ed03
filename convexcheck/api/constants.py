"""Questions about a loss: its best constants, where it is convex, and its whole profile."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from convexcheck.api.results import Result
from convexcheck.kernel.errors import BadInput
from convexcheck.kernel.statement import Function
from convexcheck.verify.catalogue import state
from convexcheck.verify.limited import decide_limited
from convexcheck.verify.outcome import DEFAULT_TIMEOUT


@dataclass(frozen=True, repr=False)
class Constant(Result):
    """A certified enclosure of a best constant. The ends are equal when it is known exactly."""

    @property
    def lower(self) -> Any:
        return self._formula(self.constant and self.constant.lower)

    @property
    def upper(self) -> Any:
        return self._formula(self.constant and self.constant.upper)

    @property
    def attained_at(self) -> dict[str, Any] | None:
        place = self.constant and self.constant.attained_at
        return {name: self._formula(text) for name, text in place.items()} if place else None

    def _formula(self, text: Any) -> Any:
        import sympy as sp

        from convexcheck.bridges.sympy import to_sympy

        if text is None or text in ("inf", "-inf"):
            return {"inf": sp.oo, "-inf": -sp.oo}.get(text)
        return to_sympy(self.statement.function.read(text))


class ConstantMethods:
    """The methods of `Loss` that ask for a constant instead of stating one."""

    function: Function
    symbols: dict[str, Any]

    def smoothness(self, norm: Any = 2, timeout: float = DEFAULT_TIMEOUT) -> Constant:
        """The least L for which the loss is `smooth(L)`."""
        return self._ask("smooth", norm, timeout)

    def lipschitz(self, norm: Any = 2, timeout: float = DEFAULT_TIMEOUT) -> Constant:
        """The least G for which the loss is `lipschitz(G)`."""
        return self._ask("lipschitz", norm, timeout)

    def strong_convexity(self, norm: Any = 2, timeout: float = DEFAULT_TIMEOUT) -> Constant:
        """The greatest mu for which the loss is `strongly_convex(mu)`."""
        return self._ask("strongly_convex", norm, timeout)

    def _ask(self, kind: str, norm: Any, timeout: float) -> Constant:
        if not isinstance(timeout, Real) or not 0 < timeout < math.inf:
            raise BadInput(f"timeout is a positive number of seconds, not {timeout!r}")
        statement = state(self.function, f"{kind}(?{'' if norm == 2 else f', norm={norm}'})")
        return Constant(statement, decide_limited(statement, float(timeout)))
