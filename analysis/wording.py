"""Numbers and names as they read in a sentence."""

from collections.abc import Sequence

_LISTED = 10


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"


def listed(names: Sequence[object], count: int | None = None) -> str:
    """As in "1, 2 and 3", or "1, 2 and 70 more". With `count`, the names are only the first few."""
    words = [str(name) for name in names[:_LISTED]]
    if more := (count or len(names)) - len(words):
        words.append(f"{more:,} more")
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def agents_named(names: Sequence[object], count: int | None = None) -> str:
    return f"agent{'s' * (len(names) > 1)} {listed(names, count)}"


def shortened(name: object, width: int) -> str:
    """Its middle gives way, because names often differ only at one end."""
    text, half = str(name), (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"
