"""Pasted code is read as its library would run it, or is refused where the two may differ."""

from collections.abc import Sequence

from convexcheck.kernel.errors import BadInput
from convexcheck.kernel.expr import Expr
from convexcheck.kernel.syntax import METHOD, Node

# The arguments of a method, with its receiver. With more, the receiver may be some other library.
_MOST = {"max": 1, "min": 1, "maximum": 2, "minimum": 2}


def require_plain(name: str, call: Node, args: Sequence[Expr], is_named_loss: bool) -> None:
    """Refuse a call after a dot that may not mean what the bare name does."""
    if call.owner and is_named_loss:
        raise BadInput(
            f"a library's {name} may differ from the named loss; for that one, write {name}(...)"
        )
    if call.owner == METHOD:
        orders = [arg for arg in args[1:] if arg.value is None and arg.op != "inf"]
        if len(args) > _MOST.get(name, len(args)) or (name == "norm" and orders):
            raise BadInput(
                f"this is no method of a value; write {name}(...) alone, "
                "or after np., torch., jnp. or math."
            )
    elif call.owner and len(args) == 2:
        if call.value in ("max", "min") and args[0].shape and args[1].value in (-2, -1, 0, 1):
            raise BadInput(
                f"to {call.owner}.{name} this number is an axis; write {name}(x) for one entry, "
                f"or {name}imum(x, y) to go entry by entry"
            )
        if name == "norm" and "linalg" in call.owner and len(args[0].shape) == 2:
            raise BadInput("the norm of a matrix is Frobenius's, and takes no order")
