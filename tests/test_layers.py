"""The check on which folder of src/ may include which."""

import subprocess
from pathlib import Path

import pytest

from harness import ROOT


def check(path, header):
    source = Path("src", path)
    source.parent.mkdir(parents=True)
    source.write_text(f'#include <stdio.h>\n #  include "{header}"\n')
    return subprocess.run([ROOT / "scripts/check-layers", "src"], capture_output=True, text=True)


@pytest.mark.parametrize("path, header", [
    ("run/a.c", "run/a.h"), ("analyze/query/a.h", "base/vec.h"), ("cli/a.c", "collect/a.h"),
    ("collect/a.c", "runtime/a.h"),
])
def test_allowed(path, header):
    done = check(path, header)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("path, header", [
    ("base/a.h", "x86/decode.h"), ("analyze/query/a.c", "collect/a.h"),
    ("analyze/a.c", "target/a.h"), ("present/a.c", "target/a.h"), ("analyze/a.c", "runtime/a.h"),
    ("run/a.c", "base/../cli/a.h"), ("run/a.c", "a.h"),
])
def test_barred(path, header):
    done = check(path, header)
    assert done.returncode == 1
    assert done.stderr == f"src/{path}:2: {path.split('/')[0]}/ may not include {header}\n"


def test_a_new_folder_must_be_given_its_place():
    done = check("util/a.c", "base/vec.h")
    assert done.returncode == 1 and "util/ is no layer" in done.stderr
