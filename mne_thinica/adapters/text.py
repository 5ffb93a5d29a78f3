"""Lists and counts in messages."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 6) -> str:
    """Join the first few items, and count the rest."""
    items = list(items)
    return ", ".join(items[:most]) + f" and {len(items) - most} more" * (len(items) > most)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun."""
    return f"{number} {noun}{'s' * (number != 1)}"
