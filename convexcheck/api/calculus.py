"""Derivatives of a loss, and dual norms. SymPy is loaded on first use."""

from __future__ import annotations

from typing import Any

from convexcheck.kernel.statement import Function


class CalculusMethods:
    """The methods of `Loss` that answer in SymPy."""

    function: Function
    symbols: dict[str, Any]

    def gradient(self) -> Any:
        """The gradient in the vars."""
        return self._derivative(1)

    def hessian(self) -> Any:
        """The Hessian in the vars."""
        return self._derivative(2)

    def _derivative(self, order: int) -> Any:
        from convexcheck.calculus.derivatives import derive
        from convexcheck.calculus.setting import Setting

        return derive(Setting(self.function), order).value


def dual_norm(v: Any, p: Any = 2) -> Any:
    """The largest <v, x> over the unit ball of the p-norm."""
    import sympy as sp

    from convexcheck.bridges.sympy import Translator
    from convexcheck.calculus.norms import dual_of_p_norm
    from convexcheck.calculus.values import exact, flat

    names = Translator(())
    order = sp.oo if p in ("inf", float("inf")) else names(exact(p, "p"))
    return dual_of_p_norm(list(map(names, flat(exact(v, "v")))), order).value
