"""Compare what code returned at one point with the truth, and say what is wrong."""

from collections.abc import Sequence

import numpy as np

from convexcheck.kernel.errors import Undecided, Undefined
from convexcheck.kernel.terms import Term
from convexcheck.testing.choices import Array
from convexcheck.testing.kinks import Neighbourhood
from convexcheck.testing.oracle import Oracle
from convexcheck.testing.reports import Failure, show


def judge(label: str, oracle: Oracle, got: Array) -> Failure | None:
    """What is wrong with a "value", "grad" or "hess". Raises `Undecided` if nothing can be said."""
    failure = {"value": _value, "grad": _gradient, "hess": _hessian}[label](oracle, got)
    if failure is not None and oracle.is_ill_posed():
        raise Undecided("the point is within rounding of a singularity")
    return failure


def _value(oracle: Oracle, got: Array) -> Failure | None:
    parts, exact = [oracle.layout.term], np.array([oracle.value])
    if oracle.agrees(parts, got.ravel(), exact) or Neighbourhood(oracle).excuses_value(float(got)):
        return None
    return _mismatch("value", got, exact, oracle.tolerance(parts, exact))


def _gradient(oracle: Oracle, got: Array) -> Failure | None:
    parts, flat = oracle.layout.gradient, got.ravel()
    exact = _where_defined(oracle, parts)
    # At a sharp kink the formula's derivative is merely one branch's, and may be no subgradient.
    if exact is not None and oracle.agrees(parts, flat, exact) and not _on_sharp_kink(oracle):
        return None
    near = Neighbourhood(oracle)
    if exact is not None and not oracle.ties and not near.normals:
        return _mismatch("grad", got, exact, oracle.tolerance(parts, exact))
    valid = near.rejects_gradient(flat.astype(float))
    if valid is None:
        return None
    interval = f"[{_tidy(valid.low)}, {_tidy(valid.high)}]"
    if not np.isfinite(got).all():
        if exact is not None and not any(tie.switches for tie in oracle.ties):
            return _mismatch("grad", got, exact, oracle.tolerance(parts, exact))
        entry = f" in entry {valid.direction.argmax()}" * (got.size > 1)
        return Failure("grad is not finite", {"got": show(got), "valid": interval + entry})
    if got.size > 1:
        interval = (
            f"<grad, d> in {interval} for d = {show(valid.direction.round(9) + 0)}, "
            f"but it is {_tidy(float(flat @ valid.direction))}"
        )
    return Failure("grad is not a subgradient", {"got": show(got), "valid": interval})


def _hessian(oracle: Oracle, got: Array) -> Failure | None:
    parts, flat = oracle.layout.hessian, got.ravel()
    exact = _where_defined(oracle, parts)
    if exact is not None and oracle.agrees(parts, flat, exact):
        return None
    if exact is not None and not oracle.ties:
        return _mismatch("hess", got, exact, oracle.tolerance(parts, exact))
    near = Neighbourhood(oracle)
    if (limit := near.common_hessian()) is None or oracle.overflows(limit):
        return None
    tolerance = np.full(len(limit), near.tolerance(parts, float(np.abs(limit).max())))
    if np.isfinite(flat).all() and (np.abs(flat - limit) <= tolerance).all():
        return None
    return _mismatch("hess", got, limit, tolerance)


def _tidy(limit: float) -> str:
    """Without the digits that come from sampling next to the point instead of at it."""
    return f"{round(limit, 20) + 0:.8g}"


def _where_defined(oracle: Oracle, parts: Sequence[Term]) -> Array | None:
    try:
        return oracle.exact(parts)
    except Undefined:
        return None


def _on_sharp_kink(oracle: Oracle) -> bool:
    return any(tie.sharp and oracle.layout.varies(tie.gap) for tie in oracle.ties)


def _mismatch(label: str, got: Array, exact: Array, tolerance: Array) -> Failure:
    facts = {"got": show(got), "exact": show(exact.reshape(got.shape))}
    if not np.isfinite(got).all():
        return Failure(f"{label} is not finite", facts)
    errors = np.abs(got.ravel() - exact)
    worst = int((errors - tolerance).argmax())
    entry = f" in entry {[*map(int, np.unravel_index(worst, got.shape))]}" * (got.size > 1)
    facts["error"] = f"{errors[worst]:.2g}{entry}, where rounding explains {tolerance[worst]:.2g}"
    severity = errors[worst] / tolerance[worst]
    return Failure(f"{label} differs from the formula", facts, severity=severity)
