"""Numbers and names as a person would write them."""

import math
from collections.abc import Iterable, Sequence

_PLAIN_LEAST, _PLAIN_MOST, _GROUPED_FROM = 1e-5, 1e15, 10_000


def number(value: float, digits: int = 6) -> str:
    """Rounded to so many significant digits, but never inside the whole part."""
    return numbers([value], digits)[0]


def numbers(values: Iterable[float | None], digits: int = 5) -> list[str]:
    """A column of numbers with the same decimal places; None is left blank."""
    cells = [None if value is None else float(value) + 0.0 for value in values]
    known = [value for value in cells if value is not None and math.isfinite(value)]
    largest = max(map(abs, known), default=0.0) or 1.0
    if not _PLAIN_LEAST <= largest < _PLAIN_MOST:
        return ["" if value is None else f"{value:.{digits}g}" for value in cells]
    places = max(0, digits - 1 - math.floor(math.log10(largest)))
    while places and all(round(value, places) == round(value, places - 1) for value in known):
        places -= 1
    layout = f",.{places}f" if largest >= _GROUPED_FROM else f".{places}f"

    def spell(value: float) -> str:
        # A small value among large ones must not read as zero.
        return f"{value:.2g}" if value and not round(value, places) else format(value, layout)

    return ["" if value is None else spell(value) for value in cells]


def digits_to_tell_apart(values: Iterable[float], tolerance: float, least: int = 4) -> int:
    """Enough digits for `numbers` that only values which tie look equal."""
    ranked = sorted(values)
    for digits in range(least, 17):
        texts = numbers(ranked, digits)
        pairs = zip(ranked, ranked[1:], texts, texts[1:], strict=False)
        if all(left != right or high - low <= tolerance * high for low, high, left, right in pairs):
            return digits
    return 17


def percent(share: float) -> str:
    if 0.0 < share < 0.005 or 0.995 <= share < 1.0 - 1e-9:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"


def joined(items: Sequence[str], most: int = 12) -> str:
    """ "a, b and c", or the first few and how many more."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def last_places(count: int) -> str:
    return "the last place" if count == 1 else f"the last {count:,} places"


def clipped(text: object, most: int = 40) -> str:
    """A long name without its middle, as names often differ only at one end."""
    whole, end = str(text), (most - 3) // 3
    return whole if len(whole) <= most else f"{whole[: most - 3 - end]}...{whole[-end:]}"
