"""A minimum as a proposition and its proof, read from the certificate that the kernel accepts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import Any

from flint import ctx, fmpq

from convexcheck.kernel.certificate import FORMAT, check
from convexcheck.kernel.evaluate import Value
from convexcheck.kernel.optimality.comparison import comparison, on_data
from convexcheck.kernel.optimality.duality import Minorant
from convexcheck.kernel.optimality.forms import BITS, Form, is_zero, number
from convexcheck.kernel.optimality.problem import Problem
from convexcheck.kernel.statement import Function, Statement
from convexcheck.optimize.result import Minimum
from convexcheck.report.finding import Finding
from convexcheck.report.latex import pieces
from convexcheck.report.latex.claims import finding_blocks
from convexcheck.report.latex.document import document
from convexcheck.report.latex.formulas import Notation
from convexcheck.report.latex.layout import chain, display, items, listed, proof, text, theorem
from convexcheck.report.latex.minimize_parts import TIME, Parts, pattern, total, why_below
from convexcheck.report.latex.pieces import Piece
from convexcheck.verify.outcome import Outcome

_MOST_ENTRIES = 12  # of an array that is printed
_MOST_PARTS, _MOST_TERMS = 12, 60  # in a proof that is written out in numbers


def minimum_latex(minimum: Minimum, standalone: bool = False, label: str | None = None) -> str:
    return document(minimum_blocks(minimum), standalone, label)


def minimum_blocks(minimum: Minimum) -> list[str]:
    if minimum.certificate is None:
        function = Function.from_json(minimum.problem)
        about = f"Nothing is proved about the minimum of ${Notation.of(function)(function.expr)}$"
        return [theorem(f"{about}: {text('; '.join(minimum.notes))}.", kind="remark")]
    with ctx.workprec(BITS):
        return list(_Account(minimum.certificate).blocks())


class _Account:
    def __init__(self, certificate: dict[str, Any]) -> None:
        self.statement, self.proof = certificate["statement"], certificate["proof"]
        self.problem: Problem
        self.problem, self.bounds = check(certificate).detail
        self.claim, function = self.statement["claim"], self.problem.function
        self.tex = tex = Notation.of(function)
        self.parts = Parts(self.problem, tex)
        names = [tex.name(var.name) for var in function.variables]
        self.f = tex.fresh("f", "F", "J")
        self.x = names[0] if len(names) == 1 else tex.fresh(r"\theta", "v", "z")
        self.fx, self.names = f"{self.f}({self.x})", names
        self.exact = self.claim == "gap" and number(self.statement["gap"]) == 0
        self.at = rf"{{{self.x}}}^{{\star}}" if self.exact else rf"\widehat{{{self.x}}}"
        self.point = (
            self.problem.point(self.statement["point"]) if "point" in self.statement else []
        )

    def blocks(self) -> Iterator[str]:
        argument = list(self._by_comparison() if "comparison" in self.proof else self._by_parts())
        claims = [*self._setting(), *self._conclusion()]
        if self.parts.rounded:
            argument.append(
                "Long numbers are shown to six digits; the certificate holds them in full, and is"
                " checked in exact and interval arithmetic."
            )
        for lemma, steps in self._lemmas():
            certificate = {"format": FORMAT, "statement": lemma.to_json(), "proof": steps}
            outcome = Outcome("proved", check(certificate).reason, certificate)
            yield from finding_blocks(Finding("", lemma, outcome))
        yield theorem(*claims, kind="proposition")
        yield proof(*argument)

    def _lemmas(self) -> Iterator[tuple[Statement, Any]]:
        if "comparison" in self.proof:
            floor, modulus = number(self.proof["floor"]), number(self.proof["modulus"])
            lemma = comparison(on_data(self.problem), self.point, floor, modulus)
            yield lemma, self.proof["comparison"]
        for piece, record in zip(
            self.parts.program.pieces, self.proof.get("pieces", []), strict=True
        ):
            yield piece.lemma(), record["proof"]

    def _setting(self) -> Iterator[str]:
        function, tex, problem = self.problem.function, self.tex, self.problem
        joint = f"${self.x} = ({', '.join(self.names)})$ and " * (len(self.names) > 1)
        yield f"Let {joint}${self.fx} = {tex(function.expr)}$,"
        spaces = [self._member(var.name, problem.shape(var)) for var in function.variables]
        conditions = [f"${tex(test)}$" for test in function.conditions if test.varies]
        given, unprinted = [], []
        for name in function.parameters:
            shape = problem.shape(name)
            if prod(shape) <= _MOST_ENTRIES:
                given.append(
                    f"${tex.name(name.name)} = {self.parts.array(problem.data[name.name])}$"
                )
            else:
                unprinted.append(self._member(name.name, shape))
        given += [f"${tex.name(size)} = {length}$" for size, length in problem.sizes.items()]
        yield f"for {listed(spaces)}" + f" with {listed(conditions)}" * bool(conditions) + "."
        if given:
            yield f"Here {listed(given)}."
        if unprinted:
            yield f"The data {listed(unprinted)} are those of the certificate."

    def _member(self, name: str, shape: tuple[int, ...]) -> str:
        power = r" \times ".join(map(str, shape))
        return rf"${self.tex.name(name)} \in \mathbb{{R}}" + f"^{{{power}}}" * bool(shape) + "$"

    def _equals(self, name: str, value: Value | list[fmpq]) -> str:
        """name = value, with a wavy sign if the value is rounded."""
        parts, before = self.parts, self.parts.rounded
        if isinstance(value, list) and len(value) > _MOST_ENTRIES:
            return f"${name}$ of the certificate"
        parts.rounded = False
        shown = parts.point(value) if isinstance(value, list) else parts.number(value).tex
        sign, parts.rounded = r"\approx" if parts.rounded else "=", before or parts.rounded
        return f"${name} {sign} {shown}$"

    def _bound(self, key: str) -> str:
        return self.parts.number(number(self.statement[key])).tex

    def _conclusion(self) -> Iterator[str]:
        f, at = self.f, self.at
        if self.claim == "infeasible":
            yield f"Then the domain of ${f}$ is empty."
        elif self.claim == "unbounded":
            yield f"Then ${f}$ is not bounded below."
        elif self.claim == "unattained":
            yield f"Then ${f}$ has no minimiser."
        if "gap" not in self.statement:
            return
        point, value = self._equals(at, self.point), self._equals(f"{f}({at})", self.bounds.value)
        if self.exact:
            which = "the only minimiser" if "distance" in self.statement else "a minimiser"
            yield f"Then the point {point} is {which} of ${f}$, and {value}."
            return
        yield f"At the point {point}, we have {value} and"
        yield rf"${f}({at}) - \inf {f} \le {self._bound('gap')}$."
        if "distance" in self.statement:
            yield f"Every minimiser is within ${self._bound('distance')}$ of ${at}$."

    def _by_comparison(self) -> Iterator[str]:
        yield f"The lemma, with ${Notation()(on_data(self.problem).read('u0'))} = {self.x}$,"
        yield f"bounds ${self.f}$ below. Compare that bound with ${self.f}({self.at})$."

    def _by_parts(self) -> Iterator[str]:
        parts = self.parts
        parts.program = program = self.problem.program(self.proof.get("pieces", []))
        for k, piece in enumerate(program.pieces, 1):
            parts.heads[piece] = head = self.tex.fresh("h", "g")
            which = "the lemma" if len(program.pieces) == 1 else f"lemma {k} above"
            yield f"Write ${head}$ for the convex function of {which}."
        live = [atom for atom in program.live().values() if atom.kind != "linear"]
        rows = [program.objective, *(row.form for row in program.constraints)]
        terms = (len(program.in_vars(u).terms) for u in (*rows, *(u for h in live for u in h.args)))
        small = len(live) <= _MOST_PARTS and len(rows) <= _MOST_TERMS and sum(terms) <= _MOST_TERMS
        if "direction" in self.proof and "border" not in self.proof:
            yield from self._ray(small)
        if (below := self.bounds.below) is not None:
            yield from self._in_numbers(below) if small else self._in_outline(below)
            yield from self._closing(below)

    def _ray(self, small: bool) -> Iterator[str]:
        parts, program = self.parts, self.parts.program
        d, t = self.tex.fresh("d", "v", "r"), self.tex.fresh("t", r"\tau")
        direction, moved = self.problem.point(self.proof["direction"]), f"{self.x} + {t} {d}"
        yield f"Take the direction {self._equals(d, direction)}, any ${self.x}$ of the domain,"
        yield f"which is not empty, and ${t} \\ge 0$."
        if small:
            parts.direction, parts.names[TIME] = direction, Piece(t)
            if rows := [f"${self._row(k)}$" for k in range(len(program.constraints))]:
                yield f"At ${moved}$ the domain asks for {listed(rows)}. No left side moves the"
                yield f"wrong way as ${t}$ grows, so the ray stays in the domain."
            yield f"On the ray, ${self.f}({moved}) = {self.tex(parts.form(program.objective))}$."
            parts.direction = None
        else:
            yield f"On the ray ${moved}$, each argument of a convex part of ${self.f}$ or of a"
            yield "condition changes at a constant rate, which is computed exactly from the data."
            yield "The rates show that the ray stays in the domain, and bound the growth of each part."
        if any(atom.kind == "norm" for atom in program.live().values()):
            yield "The triangle inequality bounds the growth of a norm."
        if self.claim == "unbounded":
            yield rf"So ${self.f}({moved})$ tends to $-\infty$ with ${t}$."
        else:
            yield f"So ${self.f}({moved}) < {self.fx}$ for ${t} > 0$, and ${self.x}$ is no minimiser."

    def _row(self, k: int) -> str:
        row = self.parts.program.constraints[k]
        return f"{self.tex(self.parts.form(row.form))} {pieces.RELATIONS[row.relation]} 0"

    def _in_numbers(self, below: Minorant) -> Iterator[str]:
        parts, tex, program = self.parts, self.tex, self.parts.program
        used = [(k, mu) for k, mu in enumerate(below.multipliers) if not is_zero(mu)]
        if used:
            pairs = [f"${tex(parts.number(mu))}$ for ${self._row(k)}$" for k, mu in used]
            yield f"Take the Lagrange multiplier{'s' * (len(used) > 1)} {listed(pairs)}."
        if below.steps:
            yield "Each convex part lies above an affine function of its arguments:"
        for slot, step in below.steps.items():
            atom = program.atoms[slot]
            right = tex(parts.minorant_of(atom, step.slopes, step.constant))
            reason = why_below(atom, parts.heads.get(atom.piece, ""))
            yield chain(tex(parts.times(step.weight, parts.atom(atom))), [(r"\ge", right, reason)])
        top = [] if self.claim == "infeasible" else parts.terms(program.objective)
        weighted = [parts.times(mu, parts.form(program.constraints[k].form)) for k, mu in used]
        lines = [
            (r"\ge" if used else "=", tex(total([*top, *weighted])), "multipliers" * bool(used))
        ]
        lowest = tex(total([*parts.squares(below.squares), *parts.terms(below.affine)]))
        if below.steps:
            lines.append((r"\ge", lowest, "the affine bounds"))
        elif used:
            lines.append(("=", lowest, ""))
        if self.exact and below.squares:
            centred = [(c, u - Form({}, u.at(self.point))) for c, u in below.squares]
            value = parts.terms(Form({}, self.bounds.value))
            lines.append(("=", tex(total([*parts.squares(centred), *value])), ""))
        lines = [line for k, line in enumerate(lines) if not k or line[1] != lines[k - 1][1]]
        lines[-1] = (lines[-1][0], f"{lines[-1][1]}.", lines[-1][2])
        yield f"So for every ${self.x}$ of the domain,"
        yield chain("0" if self.claim == "infeasible" else self.fx, lines)

    def _in_outline(self, below: Minorant) -> Iterator[str]:
        tex, program = self.tex, self.parts.program
        top = "0" if self.claim == "infeasible" else self.fx
        if count := sum(not is_zero(mu) for mu in below.multipliers):
            mu, g = tex.fresh(r"\mu", r"\nu"), tex.fresh("g", "G")
            yield rf"Write the conditions as ${{{g}}}_i({self.x}) \le 0$ or $= 0$. The certificate gives"
            yield rf"Lagrange multipliers ${{{mu}}}_i$, of which {count} are not zero and none is"
            yield "negative for an inequality. So on the domain,"
            added = rf"\sum_i {{{mu}}}_i {{{g}}}_i({self.x})"
            yield display(rf"{top} \ge {added if top == '0' else f'{top} + {added}'}.")
        c, s, u = tex.fresh("c", r"\gamma"), tex.fresh("s", r"\sigma"), tex.fresh("u", "v", r"\xi")
        groups = Counter(
            (program.sources[slot - program.size], pattern(atom, head, c, s, u))
            for slot, atom in ((slot, program.atoms[slot]) for slot in sorted(below.steps))
            for head in [self.parts.heads.get(atom.piece, "")]
        )
        if groups:
            yield f"Each convex part has a weight ${c} > 0$ and an argument ${u}$, and the certificate"
            yield f"gives it a slope ${s}$."
        yield items(
            f"For the {f'{count} parts' if count > 1 else 'part'} of ${tex(source)}$: {inequality}."
            for (source, inequality), count in list(groups.items())[:_MOST_PARTS]
        )
        if len(groups) > _MOST_PARTS:
            yield "The other parts are bounded likewise."
        shape = "an affine function" if below.squares else "a constant"
        squares = f" plus {len(below.squares)} squares of affine functions" * bool(below.squares)
        yield f"With these put in, ${top}$ is at least {shape}{squares}."

    def _closing(self, below: Minorant) -> Iterator[str]:
        f, at, parts = self.f, self.at, self.parts
        if self.claim == "infeasible":
            least = below.least([fmpq(0)] * self.problem.size)
            if least > 0:
                yield f"This is at least ${parts.number(least).tex} > 0$, which is absurd."
            else:
                yield "A strict condition has a positive multiplier, so $0 > 0$, which is absurd."
        elif "border" in self.proof:
            b = self.tex.fresh("b", "p", "q")
            border = self._equals(b, self.problem.point(self.proof["border"]))
            yield f"This is least at the point {border}, where it equals the limit of ${f}$, and"
            yield f"${f}$ exceeds that value on the domain. The conditions exclude ${b}$, but not"
            yield f"the points between it and ${at}$. So the infimum is approached and never reached."
        elif self.exact:
            yield f"This is least at ${at}$, where it equals ${f}({at})$. These are the optimality"
            yield f"conditions at ${at}$: the slopes are subgradients there"
            yield (
                "and cancel, and only a condition that is tight has a multiplier."
                if (parts.program.constraints)
                else "and cancel."
            )
        else:
            yield f"The least value of this is within ${self._bound('gap')}$ of ${f}({at})$."
        if "distance" in self.statement:
            half = parts.number(number(self.proof["modulus"]) / 2).tex
            growth = rf"{half}\,\lVert {self.x} - {at}\rVert^2"
            yield f"The squares grow faster than ${growth}$, so only points"
            yield f"{'equal' if self.exact else 'close'} to ${at}$ can do as well as it."
