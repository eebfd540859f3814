"""Ask an engine for its own name, which stands for its version in a recipe."""

from collections.abc import Mapping
from pathlib import Path

from corpus_assets.errors import EngineError
from corpus_assets.inputs.files import Inputs
from corpus_assets.spec.methods import Program

ENGINE_NAME = "engine_name"  # its key among a recipe's settings
# Why each engine last gave no name, so that one that hangs is not waited for again just to say so.
_problems: dict[tuple[Path, Program], str] = {}


def engine_name(inputs: Inputs, program: Program) -> str | None:
    """Return an engine's `id name`, or None if it does not start on this machine."""
    from corpus_assets.inputs.engines.uci import UciEngine  # python-chess is slow to import

    known = {} if inputs.remembered is None else inputs.remembered
    if program not in known:
        try:
            with UciEngine(inputs.folder, program) as engine:
                known[program] = engine.name
        except EngineError as error:
            known[program], _problems[inputs.folder, program] = None, str(error)
    return known[program]


def refuse_nameless(
    inputs: Inputs, program: Program | None, settings: Mapping[str, object]
) -> None:
    """Raise an EngineError if a recipe with these settings was made without the engine's name."""
    if program and settings[ENGINE_NAME] is None:
        raise EngineError(_problems[inputs.folder, program])
