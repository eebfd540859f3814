"""Tell from a manifest which of a table's user checks have run on its rows, and what they found."""

from typing import NamedTuple

from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.manifest import Manifest
from corpus_assets.spec.checks import UserCheck
from corpus_assets.spec.tables import Table
from corpus_assets.util.hashing import digest_of


def check_fingerprint(inputs: Inputs, check: UserCheck) -> str | None:
    """Hash what a check tests. Whether it blocks is no part of that."""
    return (
        side_files.checksum(inputs, check.function) if check.function else digest_of(check.expect)
    )


def check_failure(name: str, problem: str) -> str:
    """Word the failure of a blocking check."""
    return f"check `{name}` failed: {problem}"


class CheckStates(NamedTuple):
    """Hold how a partition stands with the checks that corpus.toml now declares."""

    pending: list[UserCheck]  # new or changed since they last ran
    problems: list[tuple[UserCheck, str]]

    @classmethod
    def of(cls, inputs: Inputs, table: Table, manifest: Manifest) -> "CheckStates":
        """Compare a table's user checks with what its manifest records of them."""
        states = cls([], [])
        for check in table.checks.users:
            record = manifest.checks.get(check.name)
            if record is None or record.fingerprint != check_fingerprint(inputs, check):
                states.pending.append(check)
            elif record.problem is not None:
                states.problems.append((check, record.problem))
        return states

    @property
    def failure(self) -> str | None:
        """Word the first recorded failure of a blocking check, if there is one."""
        return next(
            (check_failure(c.name, problem) for c, problem in self.problems if c.blocking), None
        )
