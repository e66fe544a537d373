"""How hloscope words lists, counts, sizes and suggestions, in errors and in reports."""

from __future__ import annotations

from collections.abc import Iterable

_MOST_NAMES_COMPARED = 20_000
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_PREFIXES = ("", "k", "M", "G", "T", "P", "E", "Z", "Y")
_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))


def printable(text: str) -> str:
    """Return `text` with its control characters escaped, so that no terminal acts on them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def did_you_mean(name: str, candidates: Iterable[str], *, prefix: str = "%") -> str:
    """Return a sentence that suggests the candidates nearest to `name`, to append to an error.

    It starts with a space, and is empty if no candidate is near.
    """
    import difflib  # only errors need it

    names = list(candidates)
    if len(names) > _MOST_NAMES_COMPARED:
        alike = [other for other in names if other[:2] == name[:2] or other[-3:] == name[-3:]]
        alike.sort(key=lambda other: len(set(other) ^ set(name)) + abs(len(other) - len(name)))
        names = alike[:_MOST_NAMES_COMPARED]
    nearest = [prefix + match for match in difflib.get_close_matches(name[:200], names, n=3)]
    return f" Did you mean {listing(nearest, 'or')}?" if nearest else ""


def listing(items: Iterable[str], conjunction: str = "and", most: int = 4) -> str:
    """Join items as `a, b and c`. If there are more than `most`, a count replaces the last ones."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Format a count with its noun, as `1 operand` or `1,200 operands`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def how_sure(is_lower_bound: bool, is_estimate: bool) -> str:
    """Return the words, if any, that go before a figure that is not exact."""
    return ("at least " if is_lower_bound else "") + ("about " if is_estimate else "")


def partial_warning(note: str) -> str:
    """Return what every view of a report says first, if a module is partial for this reason."""
    return f"Partial module: {note}. The figures are not those of the whole program."


def human_bytes(count: int) -> str:
    """Format a size in binary units, to three figures, as `1.50 MiB`."""
    power = min(max(abs(count).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    if power == 0:
        return f"{count} B"
    if abs(count).bit_length() > 100:
        return "over 1e12 EiB"
    return f"{_three_figures(count / 1024**power)} {_UNITS[power]}"


def human_count(count: float, unit: str) -> str:
    """Format a count or a rate in decimal units, to three figures, as `1.50 TFLOP`."""
    if abs(count) < 999.5:
        return f"{count:.0f} {unit}"
    for power, prefix in enumerate(_PREFIXES):
        if abs(count) < 999.5 * 1000**power:
            return f"{_three_figures(count / 1000**power)} {prefix}{unit}"
    return f"{count:.2e} {unit}"


def human_flops(count: int) -> str:
    """Format a number of floating-point operations, as `1.50 TFLOP`."""
    return human_count(count, "FLOP")


def human_seconds(seconds: float) -> str:
    """Format a time to three figures, as `1.50 ms`."""
    size, unit = next((u for u in _TIME_UNITS if seconds >= 0.9995 * u[0]), _TIME_UNITS[-1])
    return f"{_three_figures(seconds / size)} {unit}" if seconds else "0 s"


def percent(part: float, whole: float) -> str:
    """Format a share. One that is neither nothing nor everything is never rounded to either."""
    share = 100 * part / whole if whole else 0
    return "<1%" if 0 < share < 1 else ">99%" if 99 < share < 99.9999 else f"{share:.0f}%"


def _three_figures(number: float) -> str:
    decimals = 0 if abs(number) >= 99.95 else 1 if abs(number) >= 9.995 else 2
    return f"{number:.{decimals}f}"
