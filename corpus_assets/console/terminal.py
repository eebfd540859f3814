"""Print to the terminal. File names and tags are data, never read as markup or escape codes."""

from rich.console import Console
from rich.text import Text

from corpus_assets.util.messages import printable

_STYLES = {"warning": "yellow", "error": "bold red", "failed": "bold red"}

stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(message: str = "") -> None:
    """Print a result to stdout."""
    stdout.print(printable(message))


def warn(message: str, label: str = "warning") -> None:
    """Print a message to stderr, after a coloured label."""
    stderr.print(Text.assemble((f"{label}: ", _STYLES[label]), printable(message)))


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in `1 row` or `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """Write a time in seconds, in minutes and seconds, or in hours and minutes."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes} min {int(seconds % 60)} s"
    return f"{minutes // 60} h {minutes % 60} min"
