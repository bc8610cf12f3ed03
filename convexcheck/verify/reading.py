"""Read what a user wrote, and say what to mend when that fails."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from convexcheck.kernel.errors import BadInput


def read_text(path: Path, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` characters, whatever its line ends."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput("this is not UTF-8 text. Save it as UTF-8.", place=str(path)) from None
    if len(text) > limit:
        raise BadInput(f"the file has more than {limit:,} characters, the limit.", place=str(path))
    return text


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the known word most like a misspelt one, or "" if none is close."""
    import difflib  # only errors pay for it

    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean `{close[0]}`?" if close else ""
