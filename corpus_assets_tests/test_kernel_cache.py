import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import corpus_assets

KERNEL = """
from corpus_assets.far.helper import answer
from corpus_assets.kernels.jit import kernel

@kernel
def ask():
    return answer()
"""
HELPER = """
from corpus_assets.farther import (
    constants,
)
from corpus_assets.kernels.jit import inlined

@inlined
def answer():
    return constants.ANSWER
"""


@pytest.mark.slow
def test_a_kernel_is_compiled_again_when_a_module_in_another_folder_changes(tmp_path):
    package = tmp_path / "corpus_assets"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(corpus_assets.__file__).parent, package, ignore=ignored)

    def write(name, text):
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(text)

    def answer_and_cache_hits():
        code = "from corpus_assets.near.k import ask; print(ask(), len(ask.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split()

    write("near/k.py", KERNEL)
    write("far/helper.py", HELPER)
    write("farther/constants.py", "ANSWER = 1")
    assert answer_and_cache_hits() == [b"1", b"0"]
    write("near/unrelated.py", "ANSWER = 3")
    assert answer_and_cache_hits() == [b"1", b"1"]
    write("farther/constants.py", "ANSWER = 22")
    assert answer_and_cache_hits() == [b"22", b"0"]
