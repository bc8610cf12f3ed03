"""The defining inequalities of a Euclidean projection and of a proximal operator."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np

from convexcheck.testing import arguments
from convexcheck.testing.choices import Array
from convexcheck.testing.hunt import Hunt, Inequality, Options
from convexcheck.testing.noise import BlackBox, OutsideDomain, Reading
from convexcheck.testing.regions import Region, Where, region
from convexcheck.testing.reports import Failure, Tested, assertion, show
from convexcheck.testing.rounding import ROUNDINGS

Code = Callable[[Array], Any]

NEARBY = 1 / 64  # a small error shows only against a rival close to the answer


@assertion
def assert_projection(
    project: Code, *, dim: int, where: Where = None, **options: Unpack[Options]
) -> Tested:
    """Test that p = project(x) is in the set `where`, and <x - p, z - p> <= 0 for z in the set.

    Without `where`, the set is whatever `project` returns: the test is that it projects on some
    convex set.
    """
    hunt = Hunt(dim, None, options)
    operator = hunt.box("project", project, (hunt.dim,))
    laws = [partial(_obtuse_angle, operator, partial(_output, operator))]
    if where is not None:
        target = region(where, hunt.dim, hunt.dtype)
        laws = [
            partial(_lands_in, operator, target),
            partial(_obtuse_angle, operator, lambda y, _: Reading(target.place(y), 0.0)),
            *laws,
        ]
    return hunt.run("the projection inequality", *laws)


@assertion
def assert_prox(
    prox: Code, fn: Code, *, dim: int, step: float = 1, **options: Unpack[Options]
) -> Tested:
    """Test that p = prox(x) minimises fn(z) + |z - x|^2 / (2 step), for a convex `fn`.

    That is so exactly when (x - p)/step is a subgradient of `fn` at p.
    """
    hunt = Hunt(dim, None, options)
    operator, f = hunt.box("prox", prox, (hunt.dim,)), hunt.box("f", fn)
    law = partial(_prox_inequality, operator, f, arguments.number(step, "step", positive=True))
    return hunt.run("the prox inequality", partial(law, 1.0), partial(law, NEARBY))


def _output(operator: BlackBox, x: Array, careful: bool) -> Reading:
    """These operators are non-expansive, and pass on whatever rounding does to their input."""
    p = operator.read(x, careful)
    return Reading(p.value, p.noise + ROUNDINGS * operator.eps * float(np.abs(x).max()))


def _lands_in(operator: BlackBox, target: Region, x: Array, _: Array, careful: bool) -> Inequality:
    p = _output(operator, x, careful)
    broken = target.shortfall(p.value, p.noise)
    return Inequality(
        "membership of the set",
        f"{broken.text} at p = project(x)",
        broken.excess,
        0.0,
        broken.slack,
        readings={"p": p.value},
    )


def _obtuse_angle(
    operator: BlackBox, member: Callable[[Array, bool], Reading], x: Array, y: Array, careful: bool
) -> Inequality:
    p, z = _output(operator, x, careful), member(y, careful)
    normal, chord = x - p.value, z.value - p.value
    noise = p.noise + z.noise + ROUNDINGS * operator.eps * float(np.abs(z.value).max())
    return Inequality(
        "the projection inequality",
        "<x - p, z - p> <= 0 for p = project(x) and z in the set",
        float(normal @ chord),
        0.0,
        noise * float((np.abs(normal) + np.abs(chord) + noise).sum()),
        float(np.linalg.norm(normal) * np.linalg.norm(chord)),
        {"p": p.value, "z": z.value},
    )


def _prox_inequality(
    operator: BlackBox, f: BlackBox, step: float, share: float, x: Array, y: Array, careful: bool
) -> Inequality:
    p = _output(operator, x, careful)
    answer = p.value.astype(x.dtype)
    z = (answer + share * (y - answer)).astype(x.dtype)
    try:
        fp = f.read(answer, careful)
    except OutsideDomain:
        # Rounding may leave a correct answer just outside; then a nudge inwards mends it.
        centre = np.mean(
            [operator.read(anchor, False).value for anchor in operator.anchors], axis=0
        )
        nudged = (answer + np.sqrt(p.noise) * (centre - answer)).astype(x.dtype)
        if f.read(nudged, False, may_be_infinite=True).value < np.inf:
            raise
        facts = {"got": f"p = prox(x) = {show(p.value)}, and f(p) = inf"}
        raise Failure("prox leaves the domain of f", facts) from None
    fz = f.read(z, careful, may_be_infinite=True)
    slope, chord = (x - p.value) / step, z - p.value
    slack = fp.noise + fz.noise + p.noise * float((np.abs(chord) / step + np.abs(slope)).sum())
    if careful:
        slack += f.variation(answer, np.full(len(x), p.noise))
    return Inequality(
        "the prox inequality",
        "f(p) + <x - p, z - p>/step <= f(z) for p = prox(x)",
        fp.value + float(slope @ chord),
        fz.value,
        slack,
        float(np.linalg.norm(chord)),
        {"p": p.value, "z": z},
    )
