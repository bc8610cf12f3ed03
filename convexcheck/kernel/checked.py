"""What the kernel hands back when it accepts a certificate."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Checked:
    shown: str  # what had to be shown, derived from the statement alone
    reason: str  # why it holds, in a line or two
    detail: Any = None  # the checked steps, for reports
