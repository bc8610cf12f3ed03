"""A function of one scalar: its derivatives piece by piece, and how the pieces join."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from convexcheck.kernel import terms
from convexcheck.kernel.cell import Cell
from convexcheck.kernel.derivative import derivative, smooth_where
from convexcheck.kernel.domain import defined
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.identities import equal
from convexcheck.kernel.limits import limit
from convexcheck.kernel.lines import Bounded, Evidence, Goal, Shown
from convexcheck.kernel.pieces import lone_variable, piece_cells, point_cell, resolve
from convexcheck.kernel.signs import Proof
from convexcheck.kernel.terms import FALSE, Term, relation
from convexcheck.report.latex.claims.forms import neat
from convexcheck.report.latex.claims.rates import End, between, bounded, is_obvious, plainest
from convexcheck.report.latex.claims.signs import claim
from convexcheck.report.latex.claims.writer import Writer
from convexcheck.report.latex.layout import ROOM, display, items, listed
from convexcheck.report.latex.measure import width


class Recorded(Evidence):
    """Answers the kernel's questions a second time, from what a replay recorded."""

    def __init__(self, uses: Sequence[Shown | Bounded]) -> None:
        self.proofs = {(use.cell, use.test): use.proof for use in uses if isinstance(use, Shown)}

    def choose(self, cell: Cell, options: Sequence[Term], why: str) -> int:
        for position, option in enumerate(options):
            if (cell, option) in self.proofs:
                return position
        raise Rejected("the replay did not ask this")

    def bound(self, goal: Goal) -> Term:
        raise Rejected("the replay did not ask this")

    def is_empty(self, cell: Cell) -> bool:
        return (cell, FALSE) in self.proofs

    def proof(self, cell: Cell, test: Term) -> Proof:
        return self.proofs.get((cell, test))


@dataclass
class _Piece:
    low: Term | None
    high: Term | None
    cell: Cell
    branch: Term
    ends: list[End]

    def rate(self, x: Term, order: int) -> Term:
        return self.branch if order == 0 else derivative(self.rate(x, order - 1), x)


def _pieces(nodes: Sequence[Bounded], x: Term) -> list[_Piece]:
    """The pieces in the domain, with the bounds that all the nodes give on each."""
    points, found = nodes[0].step["points"], {}
    for node in nodes:
        goal, recorded = node.goal, Recorded(node.uses)
        cells = piece_cells(goal.lines.cell, x, points)
        for k, (low, high) in enumerate(pairwise([None, *points, None])):
            if recorded.is_empty(cells[k]):
                continue
            branch = resolve(recorded, cells[k], goal.side * goal.term, x)
            cell = cells[k].given(terms.both(defined(branch), smooth_where(branch, x.free)))
            own = _Piece(low, high, cell, branch, [])
            rate = own.rate(x, goal.order)
            piece = found.setdefault(k, _Piece(low, high, cell, goal.side * branch, []))
            for key, side in (("low", 1), ("high", -1))[: 3 - goal.order]:
                if (end := node.step.get(key)) is not None:
                    test = relation("ge", rate - end if side > 0 else end - rate)
                    piece.ends.append(
                        End(side * goal.side, goal.side * end, test, recorded.proof(cell, test))
                    )
    return [found[k] for k in sorted(found)]


def _merged(pieces: list[_Piece], goal: Goal, x: Term) -> list[_Piece]:
    """Without the breakpoints at which the formula does not change."""
    found = pieces[:1]
    for piece in pieces[1:]:
        last = found[-1]
        sides = [
            (x - last.low) if last.low else terms.ONE,
            (piece.high - x) if piece.high else terms.ONE,
        ]
        cell = goal.lines.cell.given(*(relation("gt", side) for side in sides))
        regular = terms.both(defined(piece.branch), smooth_where(piece.branch, x.free))
        if (
            last.high is piece.low
            and last.branch is piece.branch
            and cell.truth(regular)
            and is_obvious(cell, piece.rate(x, goal.order), piece.ends)
        ):
            found[-1] = _Piece(last.low, piece.high, cell, piece.branch, piece.ends)
        else:
            found.append(piece)
    return found


def by_pieces(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    """Bound a function called `name` from one side, or from two with the same breakpoints."""
    goal = nodes[0].goal
    x = lone_variable(goal.lines)
    pieces = _merged(_pieces(nodes, x), goal, x)
    rate = f"{name}{chr(39) * goal.order}({write(x)})"
    joins = _joins(write, nodes, pieces, name, x)
    if len(pieces) == 1:
        piece = pieces[0]
        where = f"Let ${_span(write, piece, x)}$." if piece.low or piece.high else ""
        return [
            where,
            *bounded(write, piece.cell, rate, piece.rate(x, goal.order), piece.ends),
            *joins,
        ]
    if not pieces:
        return ["The domain has no interior.", *joins]
    hard = [p for p in pieces if not is_obvious(p.cell, p.rate(x, goal.order), p.ends)]
    entries = [
        " ".join(
            filter(
                None,
                [
                    f"Let ${_span(write, p, x)}$.",
                    *bounded(_deeper(write), p.cell, rate, p.rate(x, goal.order), p.ends),
                ],
            )
        )
        for p in hard
    ]
    rows = [
        [rf"\text{{for }} {_span(write, p, x)}\colon"]
        + [
            f"{name}{chr(39) * k} = {write(_simple(p, x, k))}"
            for k in range(goal.order + (p not in hard))
        ]
        for p in pieces
    ]
    bounds = f"${between(write, name + chr(39) * goal.order, pieces[0].ends)}$"
    each = f"On each piece {bounds}" + (", as follows." if hard else ".")
    return [
        "We have",
        _rows(rows),
        *joins,
        each,
        *(entries if len(entries) < 2 else [items(entries)]),
    ]


def _deeper(write: Writer) -> Writer:
    inner = write.fork()
    inner.depth += 1
    return inner


def _simple(piece: _Piece, x: Term, order: int) -> Term:
    return (
        neat(piece.cell, piece.rate(x, order))
        if order < 1
        else plainest(piece.cell, piece.rate(x, order))
    )


def _rows(rows: list[list[str]]) -> str:
    body = r" \\ ".join(" & ".join([row[0], *(f"{cell}," for cell in row[1:])]) for row in rows)
    array = rf"\begin{{array}}{{llll}} {body[:-1]}. \end{{array}}"
    if width(array) < ROOM - 2 and len(rows) <= 12:
        return display(array)
    return items(f"${row[0]}$ {listed([f'${cell}$' for cell in row[1:]])}." for row in rows)


def _span(write: Writer, piece: _Piece, x: Term) -> str:
    if piece.high is None:
        return f"{write(x)} > {write(piece.low)}" if piece.low else ""
    return (f"{write(piece.low)} < " if piece.low else "") + f"{write(x)} < {write(piece.high)}"


def _joins(
    write: Writer, nodes: Sequence[Bounded], pieces: list[_Piece], name: str, x: Term
) -> list[str]:
    goal, recorded = nodes[0].goal, Recorded(nodes[0].uses)
    smooth, continuous, others = [], [], []
    for point in nodes[0].step["points"]:
        cell = point_cell(goal.lines.cell, x, point)
        sides = [(p, -1) for p in pieces if p.high is point] + [
            (p, 1) for p in pieces if p.low is point
        ]
        if recorded.is_empty(cell) or not sides:
            continue
        place = f"${write(x)} = {write(point)}$"

        def near(
            order: int, cell: Cell = cell, point: Term = point, sides: list = sides
        ) -> list[Term]:
            found = [limit(cell, p.rate(x, order), x, point, side) for p, side in sides]
            return [neat(cell, value) for value in found if isinstance(value, Term)]

        if goal.order == 1 or len(sides) == 1:
            value = terms.substitute(goal.term, {x: point})
            if goal.order == 1 or len(nodes) == 2 or equal(cell, value, near(0)[0]):
                continuous.append(place)
            else:
                word = "least" if goal.side > 0 else "most"
                others.append(
                    f"At the end {place}, ${name}$ is at {word} its limit ${write(near(0)[0])}$."
                )
        elif len(nodes) == 2 or equal(cell, *near(1)):
            smooth.append(place)
        else:
            left, right = near(1)
            way = "up" if goal.side > 0 else "down"
            others.append(
                f"At {place}, ${name}$ is continuous and ${name}'$ jumps {way}, from ${write(left)}$ to ${write(right)}$."
            )
    return [
        f"Both ${name}$ and ${name}'$ are continuous at {listed(smooth)}." * bool(smooth),
        f"At {listed(continuous)}, ${name}$ is continuous." * bool(continuous),
        *others,
    ]
