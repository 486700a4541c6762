"""The check on which folder of src/ may include which."""

import subprocess
from pathlib import Path

import pytest

from harness import ROOT


def check(*includes):
    """Each is a source and the header that it includes. Other layers make up the bulk."""
    for layer in ["x86", "binary", "machine", "model", "pmu"]:
        Path("src", layer).mkdir(parents=True)
        Path("src", layer, "bulk.c").write_text("\n" * 10)
    for path, header in includes:
        source = Path("src", path)
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f'#include <stdio.h>\n #  include "{header}"\n')
    return subprocess.run([ROOT / "scripts/check-layers", "src"], capture_output=True, text=True)


@pytest.mark.parametrize("path, header", [
    ("run/a.c", "run/a.h"), ("analyze/query/a.h", "base/vec.h"), ("cli/a.c", "record/a.h"),
    ("record/a.c", "runtime/a.h"),
])
def test_allowed(path, header):
    done = check((path, header))
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("path, header", [
    ("base/a.h", "x86/decode.h"), ("analyze/query/a.c", "record/a.h"),
    ("analyze/a.c", "target/a.h"), ("present/a.c", "target/a.h"), ("analyze/a.c", "runtime/a.h"),
    ("run/a.c", "base/../cli/a.h"), ("run/a.c", "a.h"),
])
def test_barred(path, header):
    done = check((path, header))
    assert done.returncode == 1
    assert done.stderr == f"src/{path}:2: {path.split('/')[0]}/ may not include {header}\n"


def test_a_new_folder_must_be_given_its_place():
    done = check(("util/a.c", "base/vec.h"))
    assert done.returncode == 1 and "util/ is no layer" in done.stderr


@pytest.mark.parametrize("includes", [
    [("record/a.c", "record/perf/a.h"), ("record/perf/a.c", "record/a.h")],
    [("run/a/deep/a.c", "run/b/a.h"), ("run/b/a.c", "run/a/a.h")],
    [("run/a/a.c", "run/b/a.h"), ("run/b/a.c", "run/c/a.h"), ("run/c/a.c", "run/a/a.h")],
    [("run/a/b/a.c", "run/a/c/a.h"), ("run/a/c/a.c", "run/a/b/a.h")],
])
def test_folders_may_not_include_each_other_at_any_depth(includes):
    done = check(*includes)
    assert done.returncode == 1 and "folders include each other" in done.stderr


def test_folders_in_an_order_pass():
    done = check(("run/a.c", "run/b/a.h"), ("run/b/a.c", "run/c/a.h"), ("run/b.c", "run/c/a.h"))
    assert (done.returncode, done.stderr) == (0, "")


def test_no_folder_may_have_a_quarter_of_the_source():
    done = check(*[(f"run/{number}.c", "run/a.h") for number in range(9)])
    assert (done.returncode, done.stderr) == (1, "run/ has 26% of the source; split it\n")
