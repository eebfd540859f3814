"""Printing. File names and tags are data, so they are never read as markup or escape codes."""

from rich.console import Console
from rich.text import Text

from corpus_assets.util.messages import printable

_STYLES = {"warning": "yellow", "error": "bold red", "failed": "bold red"}

stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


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
