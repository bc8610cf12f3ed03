"""Every claim holds on an empty domain, so one that is found to be empty is bad input."""

from __future__ import annotations

from convexcheck.kernel.errors import BadInput
from convexcheck.kernel.statement import Function


def empty_domain(function: Function) -> BadInput:
    """The error for a function that is defined nowhere."""
    if not function.where:
        return BadInput(
            f"the domain is empty: `{function.formula:.200}` is real and finite nowhere. "
            "Check its logarithms, roots and divisors."
        )
    conditions = " and ".join(f"`{text:.200}`" for text in function.where)
    return BadInput(
        f"the domain is empty: there is no point with {conditions} at which the formula is real "
        "and finite. Check the conditions."
    )
