"""Give SymPy results back in the symbols that the user's expression was made of."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def in_symbols(result: Any, symbols: Mapping[str, Any]) -> Any:
    """`result` with the user's symbols, given by name, for the real ones that stood for them.

    SymPy takes two symbols of one name for different ones if their assumptions differ, so that
    without this the user's `.subs` and `.diff` would silently find nothing.
    """
    if not symbols:
        return result
    import sympy as sp

    from convexcheck.bridges.sympy import symbol

    swaps = {symbol(name): own for name, own in symbols.items() if isinstance(own, sp.Symbol)}
    for entry in result.atoms(sp.Indexed):
        if (own := symbols.get(entry.base.name)) is not None:
            indices = [in_symbols(index, symbols) for index in entry.indices]
            if isinstance(own, sp.MatrixSymbol) and len(indices) == 1:
                indices.insert(int(own.shape[1] == 1), sp.S.Zero)
            swaps[entry] = own[tuple(indices)]
    return result.xreplace(swaps)
