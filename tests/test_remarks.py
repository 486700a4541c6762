"""The compiler's saved optimisation records: found, checked against the binary, and kept."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TESTS, line_of, payoff, payoff_json

SAVE = "-fsave-optimization-record"
SOURCE = "loop_kernels.c"


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    """The project is laid out as CMake would, with the record far from source and program."""
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    Path("src").mkdir()
    Path("build/objects/deep").mkdir(parents=True)
    shutil.copy2(TESTS / "programs" / SOURCE, "src")
    return request.param


def make(compiler, *flags):
    for words in (["-g", *flags, "-c", f"../src/{SOURCE}", "-o", "objects/deep/unit.o"],
                  ["objects/deep/unit.o", "-o", "program"]):
        subprocess.run([compiler, *words], cwd="build", check=True)
    return Path("build/program").resolve()


def the_record():
    (record,) = Path("build/objects/deep").glob("*.opt*")
    return record


def remarks(target, function):
    return payoff_json("loops", target, "--function", function)["loops"][0]["remarks"]


def test_remarks_stand_beside_their_loop_even_when_the_build_is_gone(compiler, record):
    run = record(make(compiler, "-O3", SAVE), "go")
    shutil.rmtree("build")
    passed = [remark for remark in remarks(run, "axpy") if "vectorized" in remark["text"]]
    assert {(remark["outcome"], remark["line"]) for remark in passed} == {
        ("passed", line_of(SOURCE, "the loop of axpy"))}
    reasons = " ".join(remark["text"] for remark in remarks(run, "recur"))
    assert "not vectorized" in reasons and "no vectype" not in reasons

    assert passed[0]["text"] in payoff("loops", run, "--function", "axpy").stdout
    listing = payoff("annotate", run, "--function", "axpy").stdout.splitlines()
    position = next(i for i, line in enumerate(listing) if "the loop of axpy" in line)
    assert "compiler: " in listing[position + 1]


def test_the_record_of_an_earlier_build_is_not_shown(compiler):
    assert remarks(make(compiler, "-O3", SAVE), "axpy")
    assert remarks(make(compiler, "-O1"), "axpy") == []
    assert the_record().exists()


def test_the_record_of_a_later_build_is_not_shown(compiler):
    program = make(compiler, "-O3", SAVE)
    later = program.stat().st_mtime + 60
    os.utime(the_record(), (later, later))
    assert remarks(program, "axpy") == []


def test_a_damaged_record_costs_only_its_remarks(compiler):
    program = make(compiler, "-O3", SAVE)
    path = the_record()
    whole, times = path.read_bytes(), path.stat()

    def read_as(contents):
        path.write_bytes(contents)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        found = payoff_json("loops", program, "--function", "axpy")
        assert found["loops"][0]["flops"]
        return found

    assert path.name in " ".join(read_as(b"{[: \xff")["notes"])
    chance = random.Random(1)
    for _ in range(5):
        cut = chance.randrange(len(whole))
        read_as(whole[:cut] + chance.randbytes(4) + whole[cut + chance.randrange(200):])
