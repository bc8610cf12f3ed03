"""The kernel's rules for the slope and the curvature of a function, told from the leaves up."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from convexcheck.kernel import terms
from convexcheck.kernel.bounds import factored, rate
from convexcheck.kernel.cell import Cell
from convexcheck.kernel.derivative import along, smooth_where
from convexcheck.kernel.domain import defined
from convexcheck.kernel.identities import equal
from convexcheck.kernel.lines import Bounded, Goal, Lines, Shown, direction
from convexcheck.kernel.terms import ZERO, negation, relation
from convexcheck.report.latex.claims.forms import neat
from convexcheck.report.latex.claims.rates import End, bounded
from convexcheck.report.latex.claims.scalar import Recorded, by_pieces
from convexcheck.report.latex.claims.signs import Inequality, establish
from convexcheck.report.latex.claims.writer import Writer
from convexcheck.report.latex.layout import listed
from convexcheck.report.latex.of_terms import distributed

_MOST_PARTS = 6  # of one sum or maximum, that are told one by one
FLAT = ("constant", "affine")
_LEAVES = ("pieces", "line")
_ALONG = ("line", "seam")
_TARGETS = (
    "the claim", "the set is convex", "the outer function is convex", "the outer function's slope",
    "an argument is convex or concave", "the bound holds before the limit",
)  # fmt: skip


def is_scalar(lines: Lines) -> bool:
    return list(lines.variables.values()) == [()]


def children(node: Bounded) -> list[Bounded]:
    return [use for use in node.uses if isinstance(use, Bounded)]


def quality(write: Writer, node: Bounded) -> str:
    """What a bound says of its term: "is convex", "has curvature at most 1"."""
    goal, cell = node.goal, node.goal.lines.cell
    bound = neat(cell, goal.side * node.bound)
    if goal.order == 2 and node.step["rule"] in FLAT:
        return "is affine"
    if goal.order == 2 and bound is ZERO:
        return "is convex" if goal.side > 0 else "is concave"
    limit = "at least" if goal.side > 0 else "at most"
    if not is_scalar(goal.lines):
        what = ("slope", "curvature")[goal.order - 1]
        return f"has {what} {limit} ${write(bound)}$ along ${write.direction(goal.lines)}$"
    v = terms.sym(direction(*goal.lines.variables))
    ahead, behind = (neat(cell, k * terms.substitute(bound, {v: terms.num(k)})) for k in (1, -1))
    if goal.order == 2:
        return f"has curvature {limit} ${write(ahead)}$"
    if cell.truth(relation("ge", v)) or cell.truth(relation("ge", -v)):
        forward = bool(cell.truth(relation("ge", v)))
        end, least = ahead if forward else behind, forward == (goal.side > 0)
        if end is ZERO:
            return "is non-decreasing" if least else "is non-increasing"
        return f"has slope at {'least' if least else 'most'} ${write(end)}$"
    low, high = (ahead, behind)[:: goal.side]
    return (
        f"has slope ${write(low)}$"
        if low is high
        else f"has slopes between ${write(low)}$ and ${write(high)}$"
    )


def tell(write: Writer, nodes: Sequence[Bounded], name: str = "") -> list[str]:
    """Sentences that prove the bounds of some nodes about one term, which may have a name."""
    node, rule = nodes[0], nodes[0].step["rule"]
    alike = all(
        n.step["rule"] == rule and n.step.get("points") == node.step.get("points") for n in nodes
    )
    if len(nodes) > 1 and not (alike and rule in (*_LEAVES, "sum") and _same_parts(nodes)):
        return [sentence for each in nodes for sentence in tell(write, [each], name)]
    moving = [n for n in _below(nodes) if n.step["rule"] in _ALONG or n.bound is not ZERO]
    if is_scalar(node.goal.lines) or not moving:
        return RULES[rule](write, nodes, name)
    intro = write.introduce(node.goal.lines, any(n.step["rule"] in _ALONG for n in moving))
    return [intro, *RULES[rule](write, nodes, name)]


def _below(nodes: Sequence[Bounded]) -> Iterator[Bounded]:
    """The nodes and all under them that are about the same variables."""
    for node in nodes:
        yield node
        names = node.goal.lines.names
        yield from _below([part for part in children(node) if part.goal.lines.names == names])


def absorbed(uses: Sequence[Shown | Bounded]) -> list[Shown | Bounded]:
    """The same steps, but a derivative that serves as its own bound is held to the target at once."""
    found: list[Shown | Bounded] = []
    for use in uses:
        last = found[-1] if found else None
        exact = isinstance(last, Bounded) and last.step["rule"] == "line" and last.bound is rate(last.goal)
        if isinstance(last, Bounded) and exact and isinstance(use, Shown) and use.why in _TARGETS:
            target = distributed(distributed(last.bound) - distributed(use.test.args[0]))
            found[-1] = replace(last, bound=target, step={**last.step, "target": use})
        else:
            found.append(use)
    return found


def _same_parts(nodes: Sequence[Bounded]) -> bool:
    return len({tuple(child.goal.term for child in children(node)) for node in nodes}) == 1


def _subject(write: Writer, node: Bounded, name: str) -> str:
    return f"${name or write(node.goal.term)}$"


def _qualities(write: Writer, nodes: Sequence[Bounded]) -> str:
    return listed(list(dict.fromkeys(quality(write, node) for node in nodes)))


def _flat(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    return [f"The function {_subject(write, nodes[0], name)} {_qualities(write, nodes)}."]


def _named(write: Writer, node: Bounded) -> tuple[Writer, str, str]:
    inner = write.fork()
    name = inner.notation.fresh("g", "h", r"\phi", r"\psi")
    arguments = ", ".join(inner(terms.sym(x)) for x in node.goal.lines.variables)
    return inner, name, f"Let ${name}({arguments}) = {inner(node.goal.term)}$."


def _leaf(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    inner, own, definition = (write, name, "") if name else _named(write, nodes[0])
    body = {"pieces": by_pieces, "line": _line, "seam": _seam}[nodes[0].step["rule"]](
        inner, nodes, own
    )
    return body if name else [definition, *body, f"So ${own}$ {_qualities(inner, nodes)}."]


def _line(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    goal = nodes[0].goal
    cell = goal.lines.cell.given(smooth_where(goal.term, goal.lines.names))
    return _along(write, nodes, cell, name)


def _along(write: Writer, nodes: Sequence[Bounded], cell: Cell, name: str) -> list[str]:
    goal = nodes[0].goal
    v = write.direction(goal.lines)
    ends = []
    for node in nodes:
        test = relation("ge", rate(node.goal) - node.bound)
        proof = Recorded(node.uses).proof(cell, test)
        if "target" in node.step:
            test, proof = node.step["target"].test, node.step["target"].proof
        ends.append(End(node.goal.side, node.goal.side * node.bound, test, proof))
    own = rate(Goal(goal.lines, goal.term, goal.order, 1))
    symbol = rf"\partial_{{{v}}}{'^{2}' * (goal.order - 1)} {name}"
    return bounded(write, cell, symbol, own, ends)


def _parts(write: Writer, nodes: Sequence[Bounded]) -> list[str]:
    """The proofs for the parts that need one."""
    groups = [g for g in zip(*map(children, nodes), strict=True) if g[0].step["rule"] not in FLAT]
    if len(groups) > _MOST_PARTS:
        rest = f"The other {len(groups) - 2} parts are treated in {write.certificate}."
        return [*(s for group in groups[:2] for s in tell(write, group)), rest]
    return [sentence for group in groups for sentence in tell(write, group)]


def _kinds(nodes: Sequence[Bounded]) -> str:
    """ "convex functions", or what else the parts are."""
    parts = [child for node in nodes for child in children(node)]
    flat = [part.step["rule"] in FLAT for part in parts]
    if all(flat):
        return "affine functions"
    if len(nodes) == 1 and all(part.goal.order == 2 and part.bound is ZERO for part in parts):
        return f"{'convex' if parts[0].goal.side > 0 else 'concave'} functions"
    return "these and affine functions" if any(flat) else "these"


def _combined(how: str) -> Callable[[Writer, Sequence[Bounded], str], list[str]]:
    def told(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
        node = nodes[0]
        regrouped = node.step.get("parts")
        found = []
        if regrouped:
            whole = " + ".join(write(part) for part in regrouped).replace("+ -", "- ")
            found.append(f"We can write {_subject(write, node, name)} as ${whole}$.")
        found += _parts(write, nodes)
        if len(children(node)) == 1 and regrouped:
            return found
        return [
            *found,
            f"As {how} of {_kinds(nodes)}, {_subject(write, node, name)} {_qualities(write, nodes)}.",
        ]

    return told


def _entries(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    inner = write.fork()
    index = inner(children(nodes[0])[0].goal.lines.cell.indices[-1])
    how = "a sum" if nodes[0].goal.term.op == "sum" else "a maximum"
    body = _parts(inner, nodes)
    last = f"As {how} of {_kinds(nodes)}, {_subject(write, nodes[0], name)} {_qualities(write, nodes)}."
    return [f"Fix ${index}$." * bool(body), *body, last]


def _maximum(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    return (_entries if nodes[0].goal.term.op == "top" else _combined("a maximum"))(
        write, nodes, name
    )


def _scale(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    node = nodes[0]
    c = factored(node.goal.term, node.goal.lines.names)[0]
    flipped = children(node)[0].goal.side != node.goal.side
    sign = rf"Since ${write(c)} \{'le' if flipped else 'ge'} 0$," if c.free else "So"
    return [*_parts(write, nodes), f"{sign} {_subject(write, node, name)} {quality(write, node)}."]


def _cases(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    node, found = nodes[0], []
    test = node.step["on"]
    parts = children(node)
    if node.goal.term.op == "if" and parts[1].goal.term is ZERO and node.bound is ZERO:
        return [f"Let ${write(test)}$, as otherwise the term is 0.", *tell(write, parts[:1])]
    for case, part in zip((test, negation(test)), parts, strict=True):
        same = part.goal.term is node.goal.term
        found += [f"Suppose that ${write(case)}$.", *tell(write.fork(), [part], name * same)]
    return [*found, f"In both cases {_subject(write, node, name)} {quality(write, node)}."]


def _composed(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    node, step, inner = nodes[0], nodes[0].step, write.fork()
    subject = _subject(write, node, name)
    values = [inner(value) for _, value in step["arguments"]]
    letters = [inner.letter(symbol.data, "u", "w", "q", "s") for symbol, _ in step["arguments"]]
    outer = inner.notation.fresh(r"\phi", r"\psi", "F", "G")
    at = listed(
        [f"${inner(s)} = {v}$" for (s, _), v in zip(step["arguments"], values, strict=True)]
    )
    on = listed([f"${inner(condition)}$" for condition in step["set"]])
    definition = f"${outer}({', '.join(letters)}) = {inner(step['outer'])}$" + f" for {on}" * bool(
        on
    )
    if step["rule"] == "perspective":
        s = inner(step["scale"])
        found = [
            f"Let {definition}. Then {subject} is its perspective at {at} with the scale ${s} > 0$."
        ]
    else:
        found = [f"Let {definition}. Then {subject} is ${outer}$ at {at}."]
    for use in absorbed(node.uses):
        if isinstance(use, Shown):
            found += side_condition(inner, use) if use.proof else []
        elif use.goal.term is step["outer"]:
            own = inner.fork()
            body = tell(own, [use], outer)
            result = f"${outer}$ {quality(own, use)}."
            if (key := (definition, result, *body)) in write.told:
                found.append(f"As above, {result}")
            else:
                found += [*body, f"So {result}" * (use.step["rule"] in _LEAVES)]
            write.told.add(key)
        elif use.step["rule"] not in FLAT:
            found += tell(inner, [use])
    if step["rule"] == "perspective":
        how = "As a perspective keeps convexity"
    else:
        how = "By composition" if any(step["shapes"]) else "As the argument is affine"
    return [*found, f"{how}, {subject} {quality(write, node)}."]


def side_condition(write: Writer, use: Shown) -> list[str]:
    """That a bound reaches its target. That terms are defined goes without saying."""
    if use.why not in _TARGETS or not use.test.args or equal(use.cell, use.test.args[0], ZERO):
        return []
    return establish(write, Inequality(use.cell, use.test, use.proof), "That bound is enough, as")


def _norm(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    node = nodes[0]
    how = "As no entry shrinks in size" if node.step.get("rising") else "By the triangle inequality"
    return [f"{how}, the norm {_subject(write, node, name)} {quality(write, node)}."]


def _interior(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    told = f"As {_subject(write, nodes[0], name)} is continuous, and some point meets the conditions strictly, we need only look at such points."
    return [told, *tell(write, children(nodes[0]), name)]


def _limit(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    node, inner = nodes[0], write.fork()
    s = inner.letter(node.step["symbol"].data, "s", r"\epsilon", r"\eta")
    subject = _subject(write, node, name)
    return [
        rf"The function {subject} is the limit of ${inner(node.step['term'])}$ as ${s} \downarrow 0$. Let $0 < {s} \le 1$.",
        *tell(inner, children(node)),
        f"In the limit, {subject} {quality(write, node)}.",
    ]


def _supremum(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    node = nodes[0]
    over = listed([f"${write.notation.name(name)}$" for name in node.goal.term.data])
    body = _parts(write, nodes)
    last = (
        f"As a supremum of {_kinds(nodes)}, {_subject(write, node, name)} {quality(write, node)}."
    )
    return [f"Fix {over}." * bool(body), *body, last]


def _seam(write: Writer, nodes: Sequence[Bounded], name: str) -> list[str]:
    node, step = nodes[0], nodes[0].step
    goal, found = node.goal, []
    gap, names = step["gap"], goal.lines.names
    outer = goal.lines.cell.given(terms.both(defined(gap), smooth_where(gap, names)))
    for side, part in ((1, step["above"]), (-1, step["below"])):
        case = relation("ge", side * gap)
        cell = outer.case(case).given(terms.both(defined(part), smooth_where(part, names)))
        found.append(f"Where ${write(case)}$ we have ${name} = {write(part)}$.")
        found += _along(write, [replace(node, goal=replace(goal, term=part))], cell, name)
    if goal.order == 2:
        cell, v = outer.case(relation("eq", gap)), write.direction(goal.lines)
        jump = neat(cell, step["jump"])
        size = write(jump * terms.absolute(along(gap, goal.lines.directions)))
        change = (
            "is continuous"
            if jump is ZERO
            else f"jumps {'up' if goal.side > 0 else 'down'} by ${size}$"
        )
        found.append(f"Where ${write(relation('eq', gap))}$ the slope along ${v}$ {change}.")
    return found


RULES: dict[str, Callable[[Writer, Sequence[Bounded], str], list[str]]] = {
    "constant": _flat, "affine": _flat, "line": _leaf, "pieces": _leaf, "sum": _combined("a sum"),
    "scale": _scale, "entries": _entries, "maximum": _maximum, "cases": _cases,
    "compose": _composed, "perspective": _composed, "norm": _norm, "interior": _interior,
    "limit": _limit, "supremum": _supremum, "seam": _leaf,
}  # fmt: skip
