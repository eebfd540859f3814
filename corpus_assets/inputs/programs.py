"""Ask an outside program for its version, which a recipe holds."""

from collections.abc import Mapping

from corpus_assets.errors import ProgramError
from corpus_assets.inputs.files import Inputs
from corpus_assets.spec.methods import Program

# Why each program last gave no version, so that one that hangs is not waited for twice.
_problems: dict[Program, str] = {}


def program_version(inputs: Inputs, program: Program) -> str | None:
    """Return a program's version, or None if it does not start on this machine."""
    known = {} if inputs.remembered is None else inputs.remembered
    if program not in known:
        try:
            known[program] = program.identify(inputs.folder)
        except ProgramError as error:
            known[program], _problems[program] = None, str(error)
    return known[program]


def refuse_absent(program: Program | None, settings: Mapping[str, object]) -> None:
    """Raise a ProgramError if a recipe with these settings lacks the program's version."""
    if program and settings[program.setting] is None:
        raise ProgramError(_problems[program])
