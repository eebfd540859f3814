"""Read and write the lake's versions and pins.

A version lists no partitions. Each manifest knows the first version that holds it, and the name of
a replaced manifest adds the last one. So a version is one small file, however large the lake is.
"""

import json
import re
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from corpus_assets.errors import ConfigError
from corpus_assets.lake import paths
from corpus_assets.lake.manifest import FORMAT_VERSION
from corpus_assets.lake.manifest_files import read_versioned
from corpus_assets.lake.paths import LakePath
from corpus_assets.util.messages import unknown

_NUMBERED = re.compile(r".*/(\d+)\.json", re.DOTALL)


class Version(BaseModel):
    """A version holds what is needed to read the manifests of one moment as they were read then."""

    format_version: int = FORMAT_VERSION
    number: int
    made_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    corpus_toml: str  # with the queries of .sql files in it, and without URLs' queries
    dimensions: dict[str, tuple[str, ...]]  # by source, since the input files decide these
    partitions: dict[str, int]  # by table, so that a lost manifest is noticed
    changed: list[str] = []  # the tables that differ from the version before
    side_files: dict[str, str | None] = {}  # checksums, and the versions of programs
    unbuilt: dict[str, list[str]] = {}  # by source: the splits with files that were not read
    is_found: bool = False  # An earlier release built it, perhaps with another corpus.toml.


class Versions:
    """Give the versions and pins of a lake. Change them only under its `committing` lock."""

    def __init__(self, root: LakePath) -> None:
        self._folder = root / "_versions"

    def numbers(self) -> list[int]:
        """List the versions that there are, oldest first."""
        names = paths.names_below(self._folder, is_deep=False)
        return sorted(int(found[1]) for name in names if (found := _NUMBERED.fullmatch(name)))

    def latest(self) -> int:
        """Return the number of the newest version, or 0 if there is none."""
        return max(self.numbers(), default=0)

    def get(self, number: int) -> Version | None:
        return read_versioned(self._folder / f"{number}.json", Version.model_validate)

    def named(self, name: str | int) -> Version:
        """Find a version by its number or by a pin's name, or raise a ConfigError."""
        if re.fullmatch("[0-9]{1,18}", str(name)):
            number = int(name)
        elif str(name) in (pins := self.pins()):
            number = pins[str(name)]
        else:
            raise ConfigError(f"{unknown('pin', name, pins)} `corpus versions` lists the versions.")
        if version := self.get(number):
            return version
        state = "has expired" if 0 < number < self.latest() else "does not exist"
        raise ConfigError(f"Version {number} {state}. `corpus versions` lists the versions.")

    def add(self, version: Version) -> None:
        content = version.model_dump_json(indent=1).encode()
        paths.replace(self._folder / f"{version.number}.json", content)

    def delete(self, number: int) -> None:
        (self._folder / f"{number}.json").unlink(missing_ok=True)

    @property
    def are_started(self) -> bool:
        """Tell whether a release that makes versions has written to the lake."""
        return (self._folder / "pins.json").exists()

    def pins(self) -> dict[str, int]:
        """Give the number of the version that each pin keeps."""
        return read_versioned(self._folder / "pins.json", lambda found: {**found["pins"]}) or {}

    def save_pins(self, pins: dict[str, int]) -> None:
        content = json.dumps({"format_version": FORMAT_VERSION, "pins": pins}, indent=1)
        paths.replace(self._folder / "pins.json", content.encode())
