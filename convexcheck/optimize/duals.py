"""Turn a solver's duals into exact ones that the kernel accepts.

Rounding leaves the minorant a small slope. Where squares curve the minorant upwards, that costs a
little of the gap. In every other coordinate it must vanish exactly, so a few duals are moved.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import linalg, sparse

from convexcheck.bridges.cvxpy_form import Floats, StandardForm
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.evaluate import Value
from convexcheck.kernel.optimality.atoms import Atom, dual_norm_power
from convexcheck.kernel.optimality.duality import sweep
from convexcheck.kernel.optimality.forms import ONE, ZERO, Form, below
from convexcheck.optimize import tangents
from convexcheck.optimize.faces import Expansion
from convexcheck.optimize.floats import Integers, Point, jacobian
from convexcheck.optimize.polish import Candidate, Face
from convexcheck.optimize.rational import decimal, decimals, middle, simple, solve_near

Adjust = Callable[[int, Atom, Value, list[Value]], list[Value]]  # slot, atom, weight, slopes

_MARGINS = (1e-15, 1e-13, 1e-10, 1e-7, 1e-4)
_MAX_PRODUCTS = 10**6  # multiplications for the squares that are kept
_MAX_DENSE = 3 * 10**7  # entries of a matrix that is factored


class Curvature:
    """The squares to keep whole, the coordinates that they curve, and half their modulus."""

    def __init__(self, form: StandardForm, weights: Floats) -> None:
        squares = [
            (slot, group.rows.start + k, weights[group.columns.start + k])
            for group in form.groups
            for k, slot in enumerate(group.slots if group.atom.is_square else ())
            if form.is_affine[group.rows.start + k] and weights[group.columns.start + k] > 0
        ]
        slots, rows, c = (np.array(part) for part in zip(*squares or [(0, 0, 0.0)], strict=True))
        scaled = sparse.diags_array(np.sqrt(c)) @ form.matrix[rows][:, : form.size]
        scaled.eliminate_zeros()
        for chosen in _selections(scaled):
            self.curved = np.bincount(scaled[chosen].indices, minlength=form.size) > 0
            least = _least_eigenvalue(scaled[chosen][:, np.flatnonzero(self.curved)])
            if least > 0:
                break
        self.kept = set(slots[chosen].tolist())
        self.modulus = f"{least:.1e}" if self.curved.all() and least > 0 else None


def _selections(rows: sparse.csr_array) -> Iterator[Integers]:
    """Sets of rows, best first. The last, of those with one entry, is always definite."""
    lengths, size = np.diff(rows.indptr), rows.shape[1]
    single = np.flatnonzero(lengths == 1)
    if (lengths > 1).any() and size <= 300:
        if np.square(lengths).sum() <= _MAX_PRODUCTS:
            yield np.flatnonzero(lengths)
        elif len(set(rows[single].indices)) < size and len(lengths) * size <= _MAX_DENSE:
            pivots = linalg.qr(rows.toarray().T, mode="r", pivoting=True)[1]
            yield np.union1d(single, pivots[:size])
    yield single


def _least_eigenvalue(rows: sparse.csr_array) -> float:
    """Of rows^T rows, or 0 if that is nearly singular."""
    gram = rows.T @ rows
    if gram.nnz <= gram.shape[0]:
        return float(gram.diagonal().min(initial=np.inf))
    scale = np.sqrt(gram.diagonal())
    balanced = linalg.eigvalsh(gram.toarray() / np.outer(scale, scale))[0]
    if balanced <= 1e-13:
        return 0.0
    inverse = linalg.inv(gram.toarray() / np.outer(scale, scale)) / np.outer(scale, scale)
    return float(1 / linalg.eigvalsh(inverse)[-1])


class Duals:
    """An exact dual for each row. The top row of a max or lse takes what is left of its weight."""

    def __init__(self, face: Face, point: Point, curvature: Curvature, slopes: list[Value]) -> None:
        self.face, self.form, self.point = face, face.form, point
        self.curvature, self.slopes = curvature, slopes
        self.weights: dict[int, Value] = {}  # of the atoms in use
        self.rounded: set[int] = set()  # atoms that use a rational just below their weight
        self.tangents: dict[int, tangents.Points] = {}

    def sweep(self, adjust: Adjust | None = None) -> Form:
        """The affine part of the minorant. `adjust` may change slopes on the way."""
        self.weights, self.rounded = {}, set()

        def slopes(slot: int, atom: Atom, c: Value) -> Sequence[Value] | None:
            if atom.kind in ("max", "lse") and not isinstance(c, fmpq) and self._has_floor(slot):
                c = below(c)
                self.rounded.add(slot)
            self.weights[slot] = c
            if slot in self.curvature.kept:
                return None
            first = self.form.first_row[slot]
            rows = slice(first, first + len(atom.args))
            if adjust is not None:
                self.slopes[rows] = adjust(slot, atom, c, self.slopes[rows])
            if (top := self.face.partner[first]) >= 0:
                self.slopes[top] = ZERO
                self.slopes[top] = c - sum(self.slopes[rows], ZERO)
            return self.slopes[rows]

        program = self.form.program
        return sweep(program, program.objective, self.slopes[self.form.constraints], slopes)

    def _has_floor(self, slot: int) -> bool:
        return self.form.program.floor(Form({slot: ONE})) is not None

    def arguments(self, slot: int) -> list[float]:
        first = self.form.first_row[slot]
        found: list[float] = self.point.rows[
            first : first + len(self.form.program.atoms[slot].args)
        ].tolist()
        return found

    def to_json(self) -> dict[str, Any]:
        slopes = {}
        for slot in sorted(self.weights.keys() - self.curvature.kept):
            first, arity = self.form.first_row[slot], len(self.form.program.atoms[slot].args)
            slopes[str(slot)] = [
                None
                if self.face.partner[row] == row and slot not in self.rounded
                else str(self.slopes[row])
                for row in range(first, first + arity)
            ]
        proof = {
            "multipliers": list(map(str, self.slopes[self.form.constraints])),
            "slopes": slopes,
        }
        if self.tangents:
            proof["tangents"] = {
                str(slot): [list(map(str, point)) for point in points]
                for slot, points in sorted(self.tangents.items())
            }
        return proof | ({"modulus": self.curvature.modulus} if self.curvature.modulus else {})


def _start(candidate: Candidate, slopes: Floats) -> tuple[Point, Floats]:
    form, seeds = candidate.face.form, slopes.copy()
    seeds[-1] = 1
    return candidate.face.point(candidate.x), form.matrix.T @ seeds


def exact_proof(
    candidate: Candidate, values: Sequence[Value], duals: dict[int, fmpq]
) -> dict[str, Any]:
    """The proof for an exact minimiser. Each smooth atom that `duals` omits takes its tangent."""
    form = candidate.face.form
    point, weights = _start(candidate, candidate.slopes)
    slopes: list[Value] = [duals.get(row, ZERO) for row in range(len(form.forms))]
    found = Duals(candidate.face, point, Curvature(form, weights), slopes)

    def adjust(slot: int, atom: Atom, c: Value, s: list[Value]) -> list[Value]:
        if not atom.is_square and atom.piece is None:
            return s
        u = [middle(arg.at(values)) for arg in atom.args]
        if atom.piece is None:
            return [middle(2 * c * u[0])]
        found.tangents[slot] = [u]
        return [middle(c * slope) for slope in atom.piece.tangent(u, atom.numbers)[1]]

    found.sweep(adjust)
    return found.to_json()


def simple_proof(candidate: Candidate) -> dict[str, Any] | None:
    """The proof whose duals are the short fractions that the candidate's seem to be."""
    slopes = simple(candidate.slopes)
    if slopes is None:
        return None
    point, weights = _start(candidate, candidate.slopes)
    found = Duals(candidate.face, point, Curvature(candidate.face.form, weights), list(slopes))
    found.sweep()
    return found.to_json()


def rounded_proofs(candidate: Candidate) -> Iterator[dict[str, Any]]:
    """Proofs to try in turn. Each gives up a little more of the gap to leave room for repair."""
    form = candidate.face.form
    for margin in _MARGINS:
        slopes = candidate.slopes.copy()
        multipliers = slopes[form.constraints]
        raised = np.maximum(multipliers, 0)
        raised *= 1 + margin * ~form.is_affine[form.constraints]
        if margin > _MARGINS[1]:
            raised += margin * 1e-3 * form.is_written
        slopes[form.constraints] = np.where(form.is_equality, multipliers, raised)
        point, weights = _start(candidate, slopes)
        duals = Duals(candidate.face, point, Curvature(form, weights), list(decimals(slopes)))
        try:
            _repair(duals, duals.sweep(_Admit(duals, margin)))
        except Rejected:
            continue
        yield duals.to_json()


class _Admit:
    """Move an atom's slopes into the set where its conjugate is finite."""

    def __init__(self, duals: Duals, margin: float) -> None:
        self.duals, self.margin = duals, margin

    def __call__(self, slot: int, atom: Atom, c: Value, s: list[Value]) -> list[Value]:
        if not c > 0:
            raise Rejected("an atom's weight is not positive")
        if atom.piece is not None:
            found = tangents.nearby(atom.piece, atom.numbers, c, s, self.duals.arguments(slot))
            if found is None:
                raise Rejected("no tangent was found")
            self.duals.tangents[slot] = found[1]
            return found[0]
        if atom.kind in ("max", "lse"):
            shares = [max(float(slope), 0.0) for slope in s]
            scale = float(c) / (sum(shares) or 1)
            return [decimal(x * scale) if x * scale > 1e-40 * float(c) else ZERO for x in shares]
        if atom.kind == "norm":
            size = float(dual_norm_power(atom, [slope / c for slope in s]))
            size = size ** (1 - 1 / float(atom.order)) * (1 + self.margin)
            s = s if size <= 1 else [decimal(float(slope) / size) for slope in s]
        program = self.duals.form.program
        for k, arg in enumerate(atom.args):
            signed = atom.kind not in ("power", "norm") or not program.is_affine(arg)
            if signed and s[k] * program.monotonicity(atom, arg) < 0:
                s[k] = ZERO
        return s


def _repair(duals: Duals, residual: Form) -> None:
    """Move duals until the residual is zero in each coordinate that no square curves."""
    form, flat = duals.form, np.flatnonzero(~duals.curvature.curved)
    if all(residual.terms[var] == 0 for var in flat.tolist()):
        return
    room = _room(duals)
    rows = np.flatnonzero(room > 0)
    # Moving a dual changes the weight of the atoms below it, and their top rows pass that on.
    passes = [
        (duals.face.partner[group.rows] == np.arange(group.rows.start, group.rows.stop))
        .reshape(group.shape)
        .astype(float)
        for group in form.groups
    ]
    effects = (duals.face.differences(rows) @ jacobian(form, passes))[:, flat]
    effects = sparse.csr_array(sparse.diags_array(room[rows]) @ effects)
    effects.eliminate_zeros()
    errors = np.array([float(residual.terms[var]) for var in flat.tolist()])
    own, shared = _owners(effects, errors)
    basis = list(own)
    if shared.any() and len(rows):
        if len(rows) * shared.sum() > _MAX_DENSE:
            raise Rejected("too many coordinates need repair")
        dense = effects[:, np.flatnonzero(shared)].toarray()
        scale = 1 / np.maximum(np.linalg.norm(dense, axis=0), 1e-300)
        # Spread most of the correction thinly, so that the exact step has almost nothing to do.
        moves = linalg.lstsq(
            (dense * scale).T, -errors[shared] * scale, 1e-15, lapack_driver="gelsy"
        )
        for row, move in zip(rows.tolist(), moves[0] * room[rows], strict=True):
            if abs(move) > 1e-30 * room[row]:
                duals.slopes[row] += decimal(move)
        residual = duals.sweep()
        triangle, pivots = linalg.qr((dense * scale).T, mode="r", pivoting=True)
        basis += pivots[: np.count_nonzero(np.diag(triangle))].tolist()
    _cancel(duals, residual, rows[basis].tolist(), flat.tolist())
    duals.sweep(_Resupport(duals))


def _owners(effects: sparse.csr_array, errors: Floats) -> tuple[list[int], NDArray[np.bool_]]:
    """Rows that can each mend one coordinate alone, and the coordinates that have none."""
    owners: dict[int, int] = {}
    for row in np.flatnonzero(np.diff(effects.indptr) == 1).tolist():
        var, reach = effects.indices[effects.indptr[row]], effects.data[effects.indptr[row]]
        if abs(reach) > 1e3 * np.abs(errors).max():
            owners.setdefault(int(var), row)
    return list(owners.values()), ~np.isin(np.arange(effects.shape[1]), list(owners))


def _cancel(duals: Duals, residual: Form, rows: list[int], flat: list[int]) -> None:
    expansion = Expansion(duals.face, ("max", "lse"))
    equations: dict[int, dict[int, Value]] = {var: {} for var in flat}
    for unknown, row in enumerate(rows):
        for var, coefficient in expansion.row(row).terms.items():
            if var in equations:
                equations[var][unknown] = coefficient
    forms = [Form(terms, residual.terms[var]) for var, terms in equations.items()]
    moves = solve_near(forms, dict.fromkeys(range(len(rows)), ZERO))
    if moves is None:
        raise Rejected("no duals cancel the residual")
    for unknown, row in enumerate(rows):
        duals.slopes[row] += moves[unknown]


class _Resupport:
    """Find new tangents for each piece whose slope has moved."""

    def __init__(self, duals: Duals) -> None:
        self.duals = duals

    def __call__(self, slot: int, atom: Atom, c: Value, s: list[Value]) -> list[Value]:
        if atom.piece is not None:
            known = self.duals.tangents.get(slot)
            points = known and tangents.supporting(atom.piece, atom.numbers, c, s, known)
            if not points:
                raise Rejected("no tangent was found")
            self.duals.tangents[slot] = points
        return s


def _room(duals: Duals) -> Floats:
    """How far each dual can move, either way, at little cost."""
    form, slopes = duals.form, np.array(list(map(float, duals.slopes)))
    room, typical = np.abs(slopes), np.abs(slopes).max() or 1.0
    for group, near in zip(form.groups, duals.point.locals, strict=True):
        c = np.array([float(duals.weights.get(slot, ZERO)) for slot in group.slots])[:, None]
        used = (c > 0) & ~np.isin(group.slots, list(duals.curvature.kept))[:, None]
        s = room[group.rows].reshape(group.shape)
        affine = form.is_affine[group.rows].reshape(group.shape)
        if group.kind in ("max", "lse"):
            s = np.minimum(s, room[duals.face.partner[group.rows]].reshape(group.shape))
        elif group.kind == "norm":
            q = float(group.atom.order / (group.atom.order - 1))
            size = (group.numbers * (s / group.numbers) ** q).sum(axis=1, keepdims=True) ** (1 / q)
            spare = np.maximum(c - size, 1e-16 * c) * group.numbers ** (1 - 1 / q)
            s = np.where(affine, spare, np.minimum(spare, s))
        elif group.kind in ("power", "entropy"):
            s = np.where(affine, np.maximum(s, c), s)
        elif near.blocks is not None and group.kind == "piece":
            s = c * np.einsum("aii->ai", near.blocks).clip(0, 1)
            s = np.where(s > 1e-9 * s.max(), s, 0)
        room[group.rows] = (s * used).ravel()
    room[form.constraints] = np.where(form.is_equality, typical, room[form.constraints])
    room[duals.face.partner == np.arange(len(room))] = room[-1] = 0
    return room
