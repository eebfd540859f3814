"""Call a user's function in worker processes, if corpus.toml has `processes = true` for it."""

from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.inputs.user_code import fingerprint, load_function
from corpus_assets.util.processes import made_once, offloaded
from corpus_assets.util.tracebacks import running


class FunctionInProcesses:
    """Each process loads the function for itself, and refuses one that has since been edited."""

    def __init__(self, folder: Path, name: str, expected: str | None = None) -> None:
        self._folder, self._name, self._fingerprint = folder, name, fingerprint(folder, name)
        if expected not in (None, self._fingerprint):
            raise DataError(f"{name} was edited during the build. Run `corpus build` again.")
        self._function = load_function(folder, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return made_once(FunctionInProcesses, self._folder, self._name, self._fingerprint)

    def __call__(self, given: Any) -> Any:
        return offloaded([partial(self._call, given)], is_forced=True)[0]

    def _call(self, given: Any) -> Any:
        with running(self._name, self._function):
            return self._function(given)
