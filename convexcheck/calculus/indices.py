"""Sums in index notation, kept in the form that matrix notation is read from."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from convexcheck.bridges.sympy_nodes import Largest, Supremum, Total, every

REDUCTIONS = (sp.Sum, sp.Product, Largest, Supremum)
Range = tuple[Any, Any]  # an index, and the number of its values


def range_of(loop: Any) -> Range:
    """The outermost index of a Sum, Product or Largest."""
    if isinstance(loop, Largest):
        return loop.index, loop.size
    index, _, last = loop.limits[-1]
    return index, last + 1


def body_of(loop: Any) -> Any:
    """What the outermost index of a Sum, Product or Largest runs over."""
    if isinstance(loop, Largest):
        return loop.body
    kind = sp.Product if isinstance(loop, sp.Product) else Total
    return kind(loop.function, *loop.limits[:-1]) if len(loop.limits) > 1 else loop.function


def total(body: Any, index: Any, size: Any, free: frozenset[Any] = frozenset()) -> Any:
    """The sum over an index, with Kronecker deltas contracted and constant factors outside.

    A bracket that holds one of the `free` indices is multiplied out.
    """
    if body.is_Add:
        return sp.Add(*(total(part, index, size, free) for part in body.args))
    inside = [factor for factor in sp.Mul.make_args(body) if index in factor.free_symbols]
    outside = sp.Mul(*(factor for factor in sp.Mul.make_args(body) if factor not in inside))
    for factor in inside:
        rest = sp.Mul(*(other for other in inside if other is not factor))
        if isinstance(factor, sp.KroneckerDelta) and index in factor.args:
            other = next(arg for arg in factor.args if arg != index)
            if index not in other.free_symbols:
                return outside * rest.subs(index, other)
    for factor in inside:
        if factor.is_Add and not free.isdisjoint(factor.free_symbols):
            rest = sp.Mul(*(other for other in inside if other is not factor))
            return outside * sp.Add(*(total(rest * part, index, size, free) for part in factor.args))
    return outside * (Total(sp.Mul(*inside), (index, 0, size - 1)) if inside else size)


def for_all(condition: Any, ranges: tuple[Range, ...]) -> Any:
    """The condition at every value of the indices."""
    for index, size in reversed(ranges):
        condition = every(index, size, condition)
    return condition


def leaves(expr: Any) -> Iterator[Any]:
    """The symbols, entries and reductions of which an expression is an entrywise function."""
    parts = sp.preorder_traversal(expr)
    for part in parts:
        if isinstance(part, (sp.Symbol, sp.Indexed, *REDUCTIONS)):
            parts.skip()
            yield part
