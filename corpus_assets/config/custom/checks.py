"""Declare users' checks."""

from corpus_assets.config.conditions import Condition, Reach
from corpus_assets.config.custom.sections import CheckSettings
from corpus_assets.errors import ConfigError, explained
from corpus_assets.spec.checks import OUR_CHECKS, UserCheck
from corpus_assets.spec.methods import SideFile
from corpus_assets.spec.tables import Table


def declare_check(table: Table, name: str, settings: CheckSettings) -> UserCheck:
    """Declare a check, and refuse it now if the table's columns are known and it does not fit."""
    if name in OUR_CHECKS:
        raise ConfigError(f"{name!r} names a built-in check. Pick another name.")
    if settings.expect:
        with explained("`expect` cannot be used"):
            Condition(settings.expect, table, Reach.TABLE).check_columns()
    description = settings.description or (
        f"Expects: {settings.expect}" if settings.expect else f"{settings.python} finds no problem."
    )
    function = SideFile(settings.python, "function") if settings.python else None
    return UserCheck(name, description, settings.blocking, settings.expect, function)
