"""Printing. File names and tags are data, so they are never read as markup or escape codes."""

import re

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_STYLES = {"warning": "yellow", "error": "bold red", "failed": "bold red"}

stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str = "") -> None:
    stdout.print(printable(message))


def warn(message: str, label: str = "warning") -> None:
    stderr.print(Text.assemble((f"{label}: ", _STYLES[label]), printable(message)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = int(seconds // 60)
    return (
        f"{minutes} min {int(seconds % 60)} s"
        if minutes < 60
        else f"{minutes // 60} h {minutes % 60} min"
    )
