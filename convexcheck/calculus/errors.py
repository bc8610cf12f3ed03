"""How calculus says that it has no answer."""


class NoClosedForm(ValueError):
    """The input is sound, but no method here gives the answer exactly. The message says why."""
