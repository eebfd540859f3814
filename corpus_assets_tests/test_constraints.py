"""The pins hold on any machine. `pip freeze` writes a path or URL for what came from one."""

import re
from pathlib import Path


def test_pins_are_names_and_versions_only():
    lines = (Path(__file__).parents[1] / "constraints.txt").read_text().splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert pins
    assert [pin for pin in pins if not re.fullmatch(r"[\w.-]+==[\w.]+", pin)] == []
