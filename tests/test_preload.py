"""The preloaded library: a program has it and cannot tell, and its children do not have it."""

import os
import subprocess

import pytest

from harness import payoff

LIBRARY = "payoff-preload"


def compare(command, options=(), **variables):
    """Checks that the output is as it is without payoff, and gives the libraries loaded."""
    environment = {**os.environ, **variables}
    native = subprocess.run(command, env=environment, capture_output=True, text=True, check=True,
                            stdin=subprocess.DEVNULL)
    recorded = payoff("record", "--quiet", *options, "--", *command, env=environment)
    assert "page size 4096" in native.stdout
    assert recorded.stdout == native.stdout
    return recorded.stderr


def test_only_the_first_program_has_the_library(build):
    program = build("surroundings.c")
    assert compare([program, program]).count(LIBRARY) == 1


def test_the_users_own_preload_stays(build):
    program = build("surroundings.c")
    loaded = compare([program, program], LD_PRELOAD="libresolv.so.2")
    assert loaded.count(LIBRARY) == 1
    assert loaded.count("libresolv") == 2


def test_no_heap_preloads_nothing(build):
    assert LIBRARY not in compare([build("surroundings.c")], ["--no-heap"])


@pytest.mark.parametrize("flags", [["-static"], ["-fsanitize=address"],
                                   ["-fsanitize=address", "-static-libasan", "-s"],
                                   ["-Wl,--undefined=mlockall"]])
def test_programs_that_would_mind_do_without(build, flags):
    assert LIBRARY not in compare([build("surroundings.c", *flags)], ASAN_OPTIONS="detect_leaks=0")
