"""The preloaded library: a program and those that it starts have it, and cannot tell."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import line_of, notes, payoff, payoff_json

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


def test_the_library_is_passed_on(build):
    program = build("surroundings.c")
    assert compare([program, program, program]).count(LIBRARY) == 3


def test_the_users_own_preload_stays(build):
    program = build("surroundings.c")
    loaded = compare([program, program], LD_PRELOAD="libresolv.so.2")
    assert loaded.count(LIBRARY) == 2
    assert loaded.count("libresolv") == 2


def test_no_heap_preloads_nothing(build):
    assert LIBRARY not in compare([build("surroundings.c")], ["--no-heap"])


@pytest.mark.parametrize("flags", [["-static"], ["-fsanitize=address"],
                                   ["-fsanitize=address", "-static-libasan", "-s"],
                                   ["-Wl,--undefined=mlockall"]])
def test_programs_that_would_mind_do_without(build, flags):
    program = build("surroundings.c", *flags)
    assert LIBRARY not in compare([program], ASAN_OPTIONS="detect_leaks=0")
    assert LIBRARY not in compare(["env", program], ASAN_OPTIONS="detect_leaks=0")


def script(text):
    path = Path("script").resolve()
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("before", ["ulimit -v 100000", "export LD_DEBUG=",
                                    "export $(seq -f V%g=1 600)",
                                    'rm -r "$XDG_CACHE_HOME/payoff"'])
def test_a_script_can_make_the_library_unsafe(build, before, tmp_path):
    command = [script(f"#!/bin/sh\n{before}\nexec {build('surroundings.c')}\n")]
    assert LIBRARY not in compare(command, XDG_CACHE_HOME=str(tmp_path / "cache"))


def test_no_library_comes_from_a_folder_that_others_can_write_to(build, tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    assert LIBRARY not in compare(["env", build("surroundings.c")],
                                  XDG_CACHE_HOME=str(tmp_path / "open"))


def test_a_program_that_starts_after_payoff_has_gone_notices_nothing(build):
    os.mkfifo("go")
    os.mkfifo("out")
    command = ["sh", "-c", f"(read line <go; exec {build('surroundings.c')} >out) >&- 2>&- &"]
    outputs = []
    for run in (lambda: subprocess.run(command, stdin=subprocess.DEVNULL, check=True,
                                       env=os.environ),
                lambda: payoff("record", "--quiet", "--", *command, env=os.environ)):
        run()
        Path("go").write_text("\n")
        outputs.append(Path("out").read_text())
    assert "page size" in outputs[0] and outputs[1] == outputs[0]


def test_a_storm_of_programs_is_mostly_spared(build):
    storm = f"for i in $(seq 150); do {build('surroundings.c')}; done"
    assert 64 <= compare(["sh", "-c", storm]).count(LIBRARY) < 150


def test_a_failed_exec_fails_as_it_would_have(build):
    script("echo a file with no interpreter\n")
    for way, file, status in (("spawn", "./script", 8), ("spawn", "absent", 2)):
        # A folder on the PATH that this user may not search would change the error.
        payoff("record", "--", build("one_block.c"), way, file, status=status,
               env={**os.environ, "PATH": "/usr/bin"})
    assert "no interpreter" in payoff("record", "--", "env", "./script").stdout


def heap_of(run):
    return {row["site"]: (row["peak"], row["blocks"]) for row in payoff_json("data", run)["heap"]}


LAUNCHERS = {
    "script": lambda program: [script(f"#!/usr/bin/env bash\ndate\n{program}\ntrue\n")],
    "exec": lambda program: ["sh", "-c", f"exec nice {program}"],
    "python": lambda program: [sys.executable, "-c",
                               f"import subprocess; subprocess.run([{str(program)!r}])"],
    "make": lambda program: ["make", "-f", script(f"all:\n\t{program}\n")],
    "spawn": lambda program: [program, "spawn", program],
    "execlp": lambda program: [program, "execlp", program],
}
THE_BLOCK = f"main (one_block.c:{line_of('one_block.c', 'the block')})"


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_heap_is_tracked_through_a_launcher(build, record, sampler, launcher):
    run = record(*LAUNCHERS[launcher](build("one_block.c")), sampler=sampler)
    assert heap_of(run)[THE_BLOCK] == (5 << 20, 1)
    assert "lack blocks" not in notes(run)


def test_a_program_whose_heap_is_missing_is_named(build, record):
    program = build("one_block.c")
    run = record(program, "system", program)
    assert THE_BLOCK not in heap_of(run)
    assert f"lack blocks of {program.name}" in notes(run)


@pytest.mark.parametrize("allocator, linking", [([], "-Wl,-z,lazy"), ([], "-Wl,-z,now"),
                                                (["-DPLAIN"], "-fno-plt")])
def test_an_allocator_with_its_own_new_is_tracked(build, allocator, linking):
    def library(*flags):
        return build("own_new.cpp", "-shared", "-fPIC", *flags)

    done = payoff("record", "-o", "a.payoff", "--", build("own_new.cpp", linking),
                  library("-DPLUGIN"),
                  env={**os.environ, "LD_PRELOAD": str(library("-DALLOCATOR", *allocator))})
    assert done.stdout == "caught\n"
    heap = heap_of("a.payoff")
    assert heap[f"main (own_new.cpp:{line_of('own_new.cpp', 'thrice')})"] == (64 << 20, 3)
    line = f"main (own_new.cpp:{line_of('own_new.cpp', 'two calls')}"
    assert sorted(use for site, use in heap.items() if site.startswith(line)) == [
        (5 << 20, 1), (7 << 20, 1)]
    assert heap[f"plugin (own_new.cpp:{line_of('own_new.cpp', 'in the plugin')})"] == (3 << 20, 1)
