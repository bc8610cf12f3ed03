"""A SymPy expression, with its symbols and their assumptions, as a function's text."""

import keyword
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from convexcheck.bridges.sympy_nodes import Every, Largest
from convexcheck.bridges.sympy_text import Writer
from convexcheck.kernel.errors import BadInput

_RESERVED = frozenset({"pi", "E", "inf", "oo", *keyword.kwlist}) - {"lambda"}
_ASSUMPTIONS = {  # the strongest first
    "zero": "==",
    "positive": ">",
    "negative": "<",
    "nonnegative": ">=",
    "nonpositive": "<=",
    "nonzero": "!=",
}


@dataclass(frozen=True)
class Reading:
    """The text of a `Function`, and the user's own symbol for each name in it."""

    formula: str
    vars: tuple[str, ...]
    params: tuple[str, ...]
    where: tuple[str, ...]
    symbols: dict[str, Any]


def from_sympy(
    formula: Any, vars: Iterable[Any] = (), params: Iterable[Any] = (), where: Iterable[Any] = ()
) -> Reading:
    """Write SymPy objects as text. Anything that is text already is passed on untouched.

    A Matrix of symbols declares each of its entries; a MatrixSymbol or an IndexedBase declares
    an array. A symbol's assumptions (`positive=True`, ...) become conditions.
    """
    names = _Names()
    writer = Writer(names.of)
    if getattr(formula, "shape", ()) not in ((), (1, 1)) and not isinstance(formula, sp.Indexed):
        raise BadInput(f"a loss is one number, but this has the shape {formula.shape}: sum it")
    text = formula if isinstance(formula, str) else writer.text(_exact(formula))
    conditions = [c if isinstance(c, str) else writer.text(_exact(c)) for c in _flatten(where)]
    given = [formula, *_flatten(where)]
    sources = [item for item in given if isinstance(item, sp.Basic | sp.MatrixBase)]
    var_items, param_items = _gathered(vars), _gathered(params)

    declared = {_declared_name(item, names) for item in (*var_items, *param_items)}
    arrays = [a for a in _arrays(sources) if names.of(a) not in declared]
    (param_items if var_items else var_items).extend(arrays)
    counts = _counting_symbols([*sources, *var_items, *param_items])
    if arrays and var_items == arrays:  # with no vars given, every other name is a var too
        free = {s for source in sources for s in source.free_symbols if isinstance(s, sp.Symbol)}
        scalars = free - counts - {array.args[0] for array in _arrays(sources)}
        var_items += sorted((s for s in scalars if names.of(s) not in declared), key=str)
        var_items = list({_declared_name(item, names): item for item in var_items}.values())

    def declare(item: Any) -> str:
        if isinstance(item, str):
            return item
        sizes = ",".join(map(writer.text, _sizes(item, sources)))
        return f"{names.of(item)}[{sizes}]" if sizes else names.of(item)

    var_texts, param_texts = tuple(map(declare, var_items)), tuple(map(declare, param_items))
    for name, symbol in names.symbols.items():
        if symbol not in counts:
            conditions += [c for c in _assumed(name, symbol) if c not in conditions]
    return Reading(text, var_texts, param_texts, tuple(conditions), names.symbols)


def formula_text(expr: Any) -> str:
    """A SymPy expression or condition as text of the formula language."""
    return Writer(_Names().of).text(_exact(expr))


class _Names:
    """Gives each symbol a name that the parser reads as a plain name."""

    def __init__(self) -> None:
        self.symbols: dict[str, Any] = {}
        self._names: dict[Any, str] = {}

    def of(self, symbol: Any) -> str:
        if symbol not in self._names:
            name = re.sub(r"\W", "_", re.sub(r"[\\{}]", "", str(symbol.name)))
            name = name if name.isidentifier() else f"_{name}"
            name += "_" * (name in _RESERVED)
            while isinstance(symbol, sp.Dummy) and name in self.symbols:
                name += "_"
            if name in self.symbols:
                raise BadInput(
                    f"two different SymPy symbols are both written `{name}` (their assumptions"
                    " or shapes may differ): create each symbol once, under a name of its own"
                )
            self._names[symbol], self.symbols[name] = name, symbol
        return self._names[symbol]


def _exact(value: Any) -> Any:
    try:
        return sp.sympify(value, strict=True)  # strict: a string is refused, never parsed
    except sp.SympifyError:
        raise BadInput(f"expected text or a SymPy expression, not {value!r}") from None


def _flatten(items: Any) -> Iterator[Any]:
    if isinstance(items, str | sp.Basic) and not isinstance(items, sp.MatrixBase | sp.Tuple):
        yield from items.args if isinstance(items, sp.And) else [items]
    elif isinstance(items, Iterable | sp.MatrixBase):
        for item in items:
            yield from _flatten(item)
    else:
        yield items


def _gathered(items: Any) -> list[Any]:
    """What is declared, with an array in place of the list of all its entries."""
    entries: dict[Any, set[Any]] = {}
    for item in _flatten(items):
        array = item.args[0] if isinstance(item, sp.Indexed | MatrixElement) else item
        if not isinstance(array, str | sp.Basic):
            raise BadInput(f"{item!r} cannot be declared: give its name as text, or a SymPy symbol")
        entries.setdefault(array, set()).update([item] * (array is not item))
    for array, listed in entries.items():
        if listed and len(listed) != sp.Mul(*(getattr(array, "shape", None) or [sp.oo])):
            raise BadInput(f"declare {array} as a whole, with its shape, or all of its entries")
    return list(entries)


def _declared_name(item: Any, names: _Names) -> str:
    if isinstance(item, str):
        return re.split(r"[\[\s]", item.strip())[0]
    if not isinstance(item, sp.Symbol | sp.MatrixSymbol | sp.IndexedBase):
        raise BadInput(f"{item} cannot be declared: give a Symbol, MatrixSymbol or IndexedBase")
    return names.of(item)


def _arrays(sources: Iterable[Any]) -> list[Any]:
    found = {a for source in sources for a in source.atoms(sp.MatrixSymbol, sp.IndexedBase)}
    return sorted(found, key=str)


def _sizes(item: Any, sources: Iterable[Any]) -> tuple[Any, ...]:
    """An IndexedBase without a shape takes it from a sum that runs over its entries."""
    if isinstance(item, sp.MatrixSymbol):
        return tuple(size for size in item.shape if size != 1)
    if not isinstance(item, sp.IndexedBase):
        return ()
    if item.shape is not None:
        return tuple(item.shape)
    for source in sources:
        loops = source.atoms(sp.Sum, sp.Product)
        counts = {index: last + 1 for loop in loops for index, _, last in loop.limits}
        for entry in sorted(source.atoms(sp.Indexed), key=str):
            if entry.base == item and all(index in counts for index in entry.indices):
                return tuple(counts[index] for index in entry.indices)
    raise BadInput(f"the size of {item} is not known: create it as IndexedBase(..., shape=(n,))")


def _counting_symbols(items: Iterable[Any]) -> set[Any]:
    """The sizes and the indices of sums, which are whole numbers by their role."""
    found: set[Any] = set()
    for item in items:
        if isinstance(item, str):
            continue
        for array in item.atoms(sp.MatrixSymbol, sp.IndexedBase):
            found |= sp.Tuple(*(array.shape or ())).free_symbols
        for loop in item.atoms(sp.Sum, sp.Product):
            found = found.union(*(limit.free_symbols for limit in loop.limits))
        for loop in item.atoms(Largest, Every):
            found |= {loop.index, *loop.size.free_symbols}
    return found


def _assumed(name: str, symbol: Any) -> list[str]:
    facts = symbol.assumptions0
    if facts.get("real") is False or facts.get("rational") is not None:
        raise BadInput(
            f"the symbol {symbol} is assumed to be an integer, rational or not real, but a var or"
            " param ranges over real numbers: create it with real=True or positive=True"
        )
    return [f"{name} {sign} 0" for fact, sign in _ASSUMPTIONS.items() if facts.get(fact)][:1]
