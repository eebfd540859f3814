"""Draw bar charts as SVG. A plotting library would add half a second to every run."""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape

from corpus_assets.spec.display import Bars
from corpus_assets.util.messages import printable

_WIDTH, _HEIGHT, _MARGIN, _TOP = 460, 230, 14, 42
_AXIS_WIDTH, _AXIS_HEIGHT, _ROW_HEIGHT, _LABEL_WIDTH, _COUNT_WIDTH = 44, 26, 22, 176, 104
_CHARACTER_WIDTH, _LONGEST_LABEL, _LONGEST_AXIS_LABEL, _MOST_ROWS = 6.2, 28, 14, 24
_BAR, _GRID, _INK = "#4f43dd", "#e4e4ea", "#3b3b4a"


def columns(title: str, bars: Bars, labels: Sequence[str] | None = None) -> str:
    """Draw upright bars, for values that have an order. `labels` may shorten the axis's text."""
    texts = [_fitted(text, _LONGEST_AXIS_LABEL) for text in labels or (label for label, _ in bars)]
    step = _round_step(max(count for _, count in bars))
    top = step * max(math.ceil(max(count for _, count in bars) / step), 1)
    left, base = _MARGIN + _AXIS_WIDTH, _HEIGHT - _AXIS_HEIGHT
    room, scale = (_WIDTH - left - _MARGIN) / len(bars), (base - _TOP) / top
    shapes = []
    for level in range(0, top + 1, step):
        shapes.append(_box(left, base - level * scale, room * len(bars), 1, _GRID))
        shapes.append(_label(left - 6, base - level * scale + 4, _brief(level), "end"))
    longest = max(map(len, texts))
    every, width = math.ceil((longest + 2) * _CHARACTER_WIDTH / room), min(room * 0.88, 48)
    for place, (label, count) in enumerate(bars):
        middle, height = left + (place + 0.5) * room, max(count * scale, bool(count))
        hint = f"{label}: {count:,}"
        shapes.append(_box(middle - width / 2, base - height, width, height, _BAR, hint))
        if place % every == 0 and middle + longest * _CHARACTER_WIDTH / 2 < _WIDTH:
            shapes.append(_label(middle, base + 16, texts[place], "middle"))
    return _picture(title, _HEIGHT, shapes)


def named_bars(title: str, bars: Bars) -> str:
    """Draw things that have both names and an order, each with its name if they are few."""
    # What all names start and end with, in whole words, would crowd out what tells them apart.
    words = [re.findall(r"[^\W_]+|.", label) for label, _ in bars]
    start = _common_start(words)
    end = _common_start([own[start:][::-1] for own in words])
    is_few, longest = len(bars) <= _MOST_ROWS, max(len(label) for label, _ in bars)
    if longest <= (_LONGEST_LABEL if is_few else _LONGEST_AXIS_LABEL):
        start = end = 0
    short = ["".join(own[start : len(own) - end]) for own in words]
    if is_few:
        return rows(title, [(label, count) for label, (_, count) in zip(short, bars, strict=True)])
    return columns(title, bars, short)


def rows(title: str, bars: Bars, shows_shares: bool = True) -> str:
    """Draw horizontal bars for named things, each with its count and perhaps its share."""
    total = sum(count for _, count in bars) or 1
    if rest := bars[_MOST_ROWS:]:
        bars = [*bars[:_MOST_ROWS], (f"{len(rest):,} more", sum(count for _, count in rest))]
    longest = max(len(_fitted(label)) for label, _ in bars)
    left = _MARGIN + min(longest * _CHARACTER_WIDTH, _LABEL_WIDTH) + 8
    scale = (_WIDTH - left - _COUNT_WIDTH - _MARGIN) / (max(count for _, count in bars) or 1)
    shapes = []
    for place, (label, count) in enumerate(bars):
        y, length = _TOP - 6 + place * _ROW_HEIGHT, max(count * scale, bool(count))
        shapes.append(_label(left - 8, y + 12, _fitted(label), "end"))
        shapes.append(_box(left, y, length, _ROW_HEIGHT - 6, _BAR, label))
        share = f" ({count / total:.1%})" if shows_shares else ""
        shapes.append(_label(left + length + 6, y + 12, f"{count:,}{share}"))
    return _picture(title, _TOP + len(bars) * _ROW_HEIGHT, shapes)


def _common_start(lists: Sequence[Sequence[str]]) -> int:
    differing = (n for n, own in enumerate(zip(*lists, strict=False)) if len(set(own)) > 1)
    return next(differing, min(map(len, lists)) - 1)


def _round_step(highest: int) -> int:
    """Return 1, 2 or 5 times a power of ten, so that at most five steps reach the highest bar."""
    power = 10 ** max(len(str(highest)) - 2, 0)
    return int(next(power * n for n in (1, 2, 5, 10, 20) if 5 * power * n >= highest))


def _brief(number: int) -> str:
    thousands = min((len(str(number)) - 1) // 3, 4)
    return f"{number / 1000**thousands:g}{('', 'k', 'M', 'G', 'T')[thousands]}"


def _fitted(label: str, most: int = _LONGEST_LABEL) -> str:
    """Shorten a label in its middle, since names differ at their start or near their end."""
    head = most // 3
    return label if len(label) <= most else f"{label[:head]}…{label[head + 1 - most :]}"


def _safe(text: str) -> str:
    return escape(printable(text).translate({0xFFFE: "?", 0xFFFF: "?"}))  # not allowed in XML


def _box(x: float, y: float, width: float, height: float, color: str, hint: str = "") -> str:
    place = f'x="{x:.2f}" y="{y:.1f}" width="{width:.2f}" height="{height:.1f}"'
    return f'<rect {place} fill="{color}">{hint and f"<title>{_safe(hint)}</title>"}</rect>'


def _label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{_safe(text)}</text>'


def _picture(title: str, height: int, shapes: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" role="img" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="11" fill="{_INK}">'
        f"{_box(0, 0, _WIDTH, height, 'white')}"  # A dark theme would hide the text.
        f'<text x="{_MARGIN}" y="22" font-size="13" font-weight="bold">{_safe(title)}</text>'
        f"{''.join(shapes)}</svg>"
    )
