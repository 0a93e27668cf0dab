"""The digits in a transcript, and the wrong answers that a reader of digits must refuse."""

import re

from app.manifest import Row

_NAMES = "zero one two three four five six seven eight nine".split()
_DIGITS = {name: str(digit) for digit, name in enumerate(_NAMES)} | {"oh": "0", "o": "0"}
# These may or may not sound like a digit.
_DOUBTFUL = {"to", "too", "for", "won", "ate", "owe"}


def digits_in(row: Row) -> str | None:
    """None where the transcript is missing, or can't settle it."""
    words = re.findall(r"[a-z']+|\d", row.text.lower())
    if not words or _DOUBTFUL.intersection(words):
        return None
    return "".join(word if word.isdigit() else _DIGITS.get(word, "") for word in words)


def one_changed(digits: str) -> list[str]:
    return [
        digits[:at] + other + digits[at + 1 :]
        for at, digit in enumerate(digits)
        for other in "0123456789".replace(digit, "")
    ]
