"""Test code for a loss against the loss's formula."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from convexcheck.kernel.errors import BadInput, Undecided
from convexcheck.kernel.statement import Function
from convexcheck.testing import arguments, choices
from convexcheck.testing.choices import Array, Choose
from convexcheck.testing.judging import judge
from convexcheck.testing.landmarks import landmarks
from convexcheck.testing.layout import size_choices
from convexcheck.testing.oracle import Oracle
from convexcheck.testing.reports import Failure, Tested, assertion
from convexcheck.testing.sampling import Space, function_of, spaces
from convexcheck.testing.shrinking import Case, shrink
from convexcheck.testing.subjects import Code, Subject

BATCH = 32
SWEEP = 100  # Hypothesis favours simple points and repeats them; these are spread evenly


@assertion
def assert_matches(
    loss: Any,
    value: Code | None = None,
    grad: Code | bool | None = None,
    hess: Code | bool = False,
    *,
    backend: str = "numpy",
    dtype: Any = None,
    batched: bool = False,
    params: Mapping[str, Any] | None = None,
    sizes: Mapping[str, int] | None = None,
    scale: float | None = None,
    relative: bool = False,
    examples: int | None = None,
    seed: int = 0,
    at: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
) -> Tested:
    """Test that code computes the loss, its gradient and its Hessian, to within rounding.

    Every run visits the formula's kinks, ties, borders and overflow thresholds, and then points
    drawn by Hypothesis. At a kink any subgradient passes.

    Args:
        loss: A `Loss`, or a formula.
        value: Takes the vars, then the params. It may return a pair (value, gradient).
        grad: Likewise. With PyTorch or JAX, autograd is tested unless this is given or False.
        hess: Likewise, or True for autograd.
        backend: "numpy", "torch" or "jax": the kind of array that the code takes.
        dtype: Of the inputs. By default float64, or float32 if the code answers in that.
        batched: Each argument not fixed by `params` has a leading axis, and so has each answer.
        params: Values for some params. The others are drawn.
        sizes: Values for some symbolic sizes. The others take 1, 2, 3 and 5.
        scale: The largest magnitude of a var.
        relative: Require tiny answers to have correct digits too, whatever the formula cancels.
        examples: How many points Hypothesis draws; by default, as its profile says.
        seed: Another seed draws other points.
        at: Test only this point, or these points: a value for each var and param.
    """
    function = function_of(loss)
    autograd = backend != "numpy" and value is not None
    subject = Subject(value, autograd if grad is None else grad, hess, backend, batched)
    if dtype is None:
        dtype = _dtype_of_answers(subject, spaces(function, np.dtype(float), sizes, params, scale))
    kind = arguments.float_type(dtype)
    if at is None:
        work = _all_points(spaces(function, kind, sizes, params, scale), examples, seed)
    else:
        work = _given_points(function, kind, sizes or {}, params or {}, at)
    tested = sum(
        _Comparison(subject, space, relative).run(points, shrinks=at is None)
        for space, points in work.items()
    )
    if not tested:
        raise BadInput("the formula's value is out of reach at every point; give a smaller scale=")
    return Tested(f"{' '.join(function.formula.split())} in {kind}", tested)


def _dtype_of_answers(subject: Subject, candidates: Sequence[Space]) -> np.dtype[Any]:
    """Code that answers float64 inputs in float32 works in float32, and is judged by that."""
    space = candidates[0]
    with contextlib.suppress(Failure):
        _, answer = next(subject.answers(space.layout, space.bases[0][None]))
        if answer.dtype.name in arguments.FLOAT_TYPES:
            return answer.dtype
    return np.dtype(float)


def _all_points(
    candidates: Sequence[Space], examples: int | None, seed: int
) -> dict[Space, list[Array]]:
    def sample(choose: Choose) -> tuple[Space, Array]:
        space = choices.pick(choose, candidates)
        return space, space.sample(choose)

    work = {space: landmarks(space) for space in candidates}
    choose = choices.seeded(seed)
    swept = [sample(choose) for _ in range(SWEEP)]
    for space, point in (*choices.generate(sample, examples, seed), *swept):
        work[space].append(point)
    return work


def _given_points(
    function: Function,
    dtype: np.dtype[Any],
    sizes: Mapping[str, int],
    params: Mapping[str, Any],
    at: Mapping[str, Any] | Sequence[Mapping[str, Any]],
) -> dict[Space, list[Array]]:
    points = [at] if isinstance(at, Mapping) else at
    if (
        not points
        or not isinstance(points, Sequence)
        or not all(isinstance(p, Mapping) for p in points)
    ):
        raise BadInput("at= takes a point such as {'z': 1.0}, or a list of points")
    work: dict[Space, list[Array]] = {}
    for point in points:
        shown = size_choices(function, sizes, {**params, **point})[0]
        space = next((known for known in work if known.layout.sizes == shown), None)
        space = space or spaces(function, dtype, shown, params, None)[0]
        flat = space.layout.pack(point)
        if not space.domain.contains(flat):
            raise BadInput(f"the point {point} of at= is outside the domain")
        work.setdefault(space, []).append(flat)
    return work


class _Comparison:
    """The code against the formula, at one choice of sizes."""

    def __init__(self, subject: Subject, space: Space, relative: bool) -> None:
        self.subject, self.space, self.relative = subject, space, relative
        self.layout = space.layout

    def run(self, points: Sequence[Array], shrinks: bool) -> int:
        """How many of the points were judged. A fault raises `Failure`."""
        distinct = np.array(list({point.tobytes(): point for point in points}.values()))
        step = BATCH if self.subject.batched else 1
        judged = 0
        for start in range(0, len(distinct), step):
            batch = distinct[start : start + step]
            try:
                judged += self._judge(batch)
            except Failure as failure:
                if shrinks:
                    batch, failure = self._simplest(batch, failure)
                raise self._located(batch, failure) from None
        return judged

    def _judge(self, batch: Array) -> int:
        every = (Oracle(self.space, point, self.relative) for point in batch)
        oracles = {row: oracle for row, oracle in enumerate(every) if oracle.in_reach()}
        try:
            for label, answers in self.subject.answers(self.layout, batch):
                for row, oracle in list(oracles.items()):
                    try:
                        failure = judge(label, oracle, answers[row, ...])
                    except Undecided:
                        del oracles[row]
                        continue
                    if failure is not None:
                        if len(batch) > 1:
                            failure.facts = {"row": str(row), **failure.facts}
                        raise failure
        except Failure as failure:
            # Python's math module raises where NumPy returns inf, or nan, and is judged alike.
            if not isinstance(failure.cause, ArithmeticError | ValueError) or not all(
                oracle.overflows(np.zeros(1)) or oracle.is_ill_posed()
                for oracle in oracles.values()
            ):
                raise
        return len(oracles)

    def _simplest(self, batch: Array, original: Failure) -> tuple[Array, Failure]:
        failure = original

        def still_fails(candidate: Array) -> bool:
            nonlocal failure
            try:
                if np.isfinite(candidate).all() and all(map(self.space.domain.contains, candidate)):
                    self._judge(candidate)
            except Failure as other:
                if other.is_like(original):
                    failure = other
                    return True
            return False

        for row in reversed(range(len(batch))):
            if len(batch) > 1 and still_fails(fewer := np.delete(batch, row, axis=0)):
                batch = fewer
        movable = self.layout.movable

        def moved(case: Case) -> Array:
            candidate = batch.copy()
            candidate[:, movable] = case["entries"]
            return candidate

        start = {"entries": batch[:, movable].astype(self.layout.dtype)}
        simplest = shrink(start, lambda case: still_fails(moved(case)))
        return moved(simplest), failure

    def _located(self, batch: Array, failure: Failure) -> Failure:
        def named(points: Array) -> dict[str, Array]:
            arrays = self.layout.unpack(points)
            return {name: arrays[name] for name in arrays if name not in self.layout.given}

        failure.headline += f" ({self.layout.dtype})"
        if self.subject.backend == "numpy" and isinstance(
            failure.cause, TypeError | AttributeError
        ):
            failure.facts["remedy"] = (
                f"the code is called with NumPy values of {', '.join(self.layout.shapes)}; "
                "for tensors, pass backend='torch' or 'jax'"
            )
        at = named(batch[0]) if len(batch) == 1 else [named(point) for point in batch]
        # A size that no array shows, such as the k of a label, must be repeated too.
        values = {**self.layout.given, **named(batch[0])}
        hidden = size_choices(self.layout.function, {}, values) != [self.layout.sizes]
        sizes = {"sizes": dict(self.layout.sizes)} if hidden else {}
        return failure.located(named(batch[0] if len(batch) == 1 else batch), **sizes, at=at)
