"""`payoff try` repeats each kind of build in scratch, and leaves the user's files alone."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PAYOFF, tool
from pytest import approx
from trying import (CLAIM, LIBRARY, LINE, attempt, digests, refusal, rows, use_remedies,
                    write_patch, write_project)

MAKEFILE = """CFLAGS = -O2 -DLIBRARY -MMD
tried: tried.o libcost.a
\t$(CC) -o $@ tried.o -L. -lcost
libcost.a: cost.o
\t$(AR) rcs $@ $^
"""
CMAKE = """cmake_minimum_required(VERSION 3.13)
set(CMAKE_C_COMPILER_WORKS 1)
project(tried C)
add_library(cost SHARED cost.c)
add_executable(tried tried.c)
target_compile_definitions(tried PRIVATE LIBRARY)
target_link_libraries(tried cost)
"""
MESON = """project('tried', 'c')
executable('tried', 'tried.c', c_args: '-DLIBRARY', link_with: shared_library('cost', 'cost.c'))
"""
FORTRAN = {
    "cost.f90": "module cost\ninteger, parameter :: seconds = 8\nend module\n",
    "main.f90": "use cost\nprint *, 'answer', 42\nprint *, 'took', seconds\nend\n",
}
RUST = """fn main() {
    println!("answer 42\\ntook {}", if cfg!(panic = "unwind") { 8 } else { 4 });
}
"""
CARGO = '[package]\nname = "tried"\nversion = "0.1.0"\n'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The project has a space in its path. No scratch folder may be left."""
    for name in ("a project", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "a project")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("PATH", f"/usr/bin:{os.environ['PATH']}")
    yield tmp_path / "tmp"
    assert not list((tmp_path / "tmp").glob("payoff-try*"))


@pytest.mark.parametrize("files, setup, build, program, advice", [
    ({"Makefile": MAKEFILE}, ["make"], "make -B", "./tried", "CFLAGS += -DIN_LIBRARY"),
    ({"CMakeLists.txt": CMAKE}, ["cmake", "-B", "out"], "cmake --build out --clean-first",
     "out/tried", "add_compile_options(-DIN_LIBRARY)"),
    ({"meson.build": MESON}, ["meson", "setup", "out"], "ninja -C out -t clean && ninja -C out",
     "out/tried", "add_project_arguments('-DIN_LIBRARY', language: 'c')"),
    ({"flags": "-x c++ -DLIBRARY 'tried.c' cost.c"}, ["g++", "--version"], "g++ @flags -o tried",
     "./tried", "to the flags of every source"),
], ids=["make", "cmake", "meson", "line"])
def test_a_library_of_the_projects_own_is_rebuilt(files, setup, build, program, advice):
    write_project({"cost.c": LIBRARY, **files})
    write_patch("fix.diff", "cost.c", "return 1", "return 0.25")
    tool(*setup)
    subprocess.run(build, shell=True, check=True, capture_output=True)
    before = digests()
    found = rows(attempt(*CLAIM, "--build", build, "--flags=-DIN_LIBRARY", "--patch=fix.diff",
                         program))
    assert {name: (row["speedup"], row["output"]) for name, row in found.items()} == {
        "-DIN_LIBRARY": (approx(2), "same"), "fix.diff": (approx(4), "same")}
    assert advice in found["-DIN_LIBRARY"]["how"]
    after = digests()
    assert after.keys() == before.keys()
    # The user's own build command rewrites its logs.
    assert [path for path in after if after[path] != before[path] and
            not path.name.startswith((".ninja", "compiler_depend"))] == []


@pytest.mark.parametrize("makefile, build", [
    ("tried: tried.o cost.o\n", "make -B CFLAGS=-O2"),
    ("tried: tried.o cost.o\n%.o: %.c\n\tcc -c $(MYOPT) $<\n", "make -B"),
], ids=["overridden", "unusual"])
def test_the_line_for_the_makefile_gives_the_gain(makefile, build):
    write_project({"cost.c": LIBRARY, "Makefile": makefile})
    how = attempt(*CLAIM, "--build", build, "--flags=-DHALF", "./tried")["best"]["how"]
    Path("Makefile").write_text(makefile + how.splitlines()[1].split(": ", 1)[1])
    tool(*build.split())
    assert "took 4.00" in tool("./tried")


def test_only_what_a_patch_affects_is_compiled_again(tmp_path):
    write_project({"cost.c": LIBRARY, "Makefile": MAKEFILE,
                   "bin/gcc": '#!/bin/sh\necho "$@" > "$LOG"\nexec /usr/bin/gcc "$@"\n'})
    Path("bin/gcc").chmod(0o755)
    write_patch("fix.diff", "cost.c", "return 1", "return 0.25")
    os.mkfifo(tmp_path / "log")
    log = os.open(tmp_path / "log", os.O_RDWR)
    attempt(*CLAIM, "--build", "make -B CC=bin/gcc CFLAGS='-g -DLIBRARY'", "--patch=fix.diff",
            "./tried", env={**os.environ, "LOG": str(tmp_path / "log")})
    commands = os.read(log, 65536).decode()
    os.close(log)
    assert (commands.count("tried.c"), commands.count("cost.c")) == (1, 2)


def test_a_patch_to_the_makefile_runs_the_whole_build():
    write_project({"cost.c": LIBRARY, "Makefile": MAKEFILE})
    write_patch("fix.diff", "Makefile", "-O2", "-O2 -DTHIRD")
    tool("make")
    before = digests()
    common = [*CLAIM, "--build", "make -B", "--patch=fix.diff"]
    assert attempt(*common, "./tried")["best"]["speedup"] == approx(3, rel=0.01)
    (both,) = attempt(*common, "--together", "--flags=-DHALF", "./tried")["tries"]
    assert "-DHALF cannot be added" in both["problem"]
    assert digests() == before


def test_a_patch_to_the_configuration_takes_effect_or_fails():
    write_project({"cost.c": LIBRARY, "CMakeLists.txt": CMAKE})
    write_patch("fix.diff", "CMakeLists.txt", "PRIVATE", "PRIVATE HALF")
    tool("cmake", "-B", "out")

    def outcome(build):
        return attempt(*CLAIM, "--build", build, "--patch=fix.diff", "out/tried")["tries"][0]

    assert "also configures" in outcome("cmake --build out --clean-first")["problem"]
    assert outcome("rm -rf out && cmake -B out && cmake --build out")["speedup"] == approx(2)


def test_a_patch_reaches_through_a_header_and_may_add_a_source():
    write_project({"src/cost.c": '#include "../cost.h"\ndouble library_cost() { return COST; }\n',
                   "cost.h": "#define COST 1\n"})
    write_patch("header.diff", "cost.h", "1", "0.5")
    write_patch("source.diff", "cost.h", "1", "({ extern double less; less; })")
    with open("source.diff", "a") as patch:
        patch.write("--- /dev/null\n+++ b/src/less.c\n@@ -0,0 +1 @@\n+double less = 0.25;\n")
    found = rows(attempt(*CLAIM, "--build", "gcc -DLIBRARY tried.c src/*.c", "--patch=header.diff",
                         "--patch=source.diff", "./a.out"))
    assert (found["header.diff"]["speedup"], found["source.diff"]["speedup"]) == approx((2, 4))


def test_a_patch_needs_no_folder_before_its_names():
    write_project({"src/cost.c": LIBRARY})
    write_patch("fix.diff", "src/cost.c", "return 1", "return 0.25")
    plain = Path("fix.diff").read_text().replace("a/src/", "src/").replace("b/src/", "src/")
    Path("plain.diff").write_text(plain)
    Path("windows.diff").write_text(plain, newline="\r\n")
    build = "gcc -DLIBRARY tried.c src/cost.c"
    tool(*build.split())
    before = digests()
    found = rows(attempt(*CLAIM, "--build", build, "--patch=plain.diff", "--patch=windows.diff",
                         "./a.out"))
    assert (found["plain.diff"]["speedup"], found["windows.diff"]["speedup"]) == approx((4, 4))
    assert digests() == before


def test_a_fortran_module_reaches_those_that_use_it():
    tool("gfortran", "--version")
    write_project(FORTRAN)
    write_patch("fix.diff", "cost.f90", "= 8", "= 2")
    build = "gfortran -c cost.f90 && gfortran -c main.f90 && gfortran main.o cost.o"
    subprocess.run(build, shell=True, check=True)
    before = digests()
    report = attempt(*CLAIM, "--build", build, "--patch=fix.diff", "./a.out")
    assert report["best"]["speedup"] == approx(4)
    assert digests() == before


@pytest.mark.parametrize("build, program, advice", [
    ("rustc src/main.rs", "./main", "-Copt-level=3"),
    ("cargo build --offline", "target/debug/tried", "opt-level = 3"),
], ids=["rustc", "cargo"])
def test_rust_is_rebuilt(build, program, advice):
    if not shutil.which(build.split()[0], path="/usr/bin"):
        pytest.skip(f"Debian's {build.split()[0]} is not installed")
    write_project({"src/main.rs": RUST, "Cargo.toml": CARGO})
    write_patch("fix.diff", "src/main.rs", "else { 4", "else { 2")
    report = attempt(*CLAIM, "--build", build, "--together", "--remedy=rust-level",
                     "--flags=-Cpanic=abort", "--patch=fix.diff", program)
    assert report["best"]["speedup"] == approx(4)
    assert advice in report["best"]["how"]


def test_the_other_compiler_and_a_guided_build_are_made():
    tool("clang", "--version")
    write_project()
    Path("tried.c").write_text("#ifdef __clang__\n#define HALF\n#endif\n" +
                               Path("tried.c").read_text())
    Path("gcc").write_text('#!/bin/sh\nexec /usr/bin/gcc "$@" -Werror=missing-profile\n')
    Path("gcc").chmod(0o755)
    found = rows(attempt(*CLAIM, "--build", f"./{LINE}", "--remedy=clang", "--remedy=profile",
                         "./tried"))
    assert (found["clang"]["kind"], found["clang"]["speedup"]) == ("compiler", approx(2))
    assert found["a profile-guided build"]["verdict"] == "same"
    assert not list(Path().rglob("*.gcda"))


def test_a_script_that_runs_the_users_own_binary_is_not_timed_twice():
    write_project({"start": f"#!/bin/sh\nexec '{Path('tried').resolve()}'\n"})
    message = refusal(*CLAIM, "--build", LINE, "--flags=-DHALF", "sh", "start")
    assert "by its full path" in message


def test_xz_keeps_its_input():
    tool("xz", "--version")
    Path("data").write_bytes(random.Random(1).randbytes(150_000))
    before = digests()
    report = attempt("--budget=15", "--versus", "xz -0 data", "--check",
                     "test ! -e data && xz -t data.xz", "xz", Path("data").resolve())
    assert report["tries"][0]["output"] == "same"
    assert digests() == before


@pytest.mark.parametrize("command", ["rm ../outside", "echo >> ../outside", "echo > link",
                                     "mv inside ..", "chmod 0 ../outside", "rm '{}/inside'"])
def test_a_write_that_would_reach_the_users_files_is_refused(command, tmp_path):
    write_project({"../outside": "precious", "inside": "precious",
                   "script": command.format(Path.cwd())})
    Path("link").symlink_to(tmp_path / "outside")
    before = digests(tmp_path)
    assert "which payoff refused" in refusal("sh", "script")
    assert digests(tmp_path) == before
    assert Path("../outside").stat().st_mode & 0o400


def test_every_run_starts_from_the_same_files():
    write_project({"result.txt": "mine", "deep/input": "mine"})
    tool(*LINE.split())
    before = digests()
    report = attempt(*CLAIM, "--env", "QUICK=1", "./tried", "deep/input")
    assert report["best"]["speedup"] == approx(4)
    assert digests() == before


def test_a_program_that_lists_a_folder_finds_its_large_files():
    for name in ("data/large", "../large"):
        Path(name).parent.mkdir(exist_ok=True)
        with open(name, "w") as large:
            large.truncate(9 << 20)
    script = "find data ../large -type f | wc -l; echo took 1"
    report = attempt(*CLAIM, "--check", "grep -qx 2", "--env=A=1", "sh", "-c", script)
    assert report["tries"][0]["output"] == "same"


def test_a_child_that_payoff_inherits_is_left_alone():
    command = shlex.join([str(PAYOFF), "try", "--json", *CLAIM, "--env=A=1", "echo", "took 1"])
    done = subprocess.run(["bash", "-c", f"exec {command} > >(cat)"], capture_output=True)
    assert json.loads(done.stdout)["tries"][0]["verdict"] == "same"


def test_a_candidate_that_hangs_is_one_failed_row():
    write_project()
    use_remedies("[remedy hang]\nflags = -DHANG\n[remedy half]\nflags = -DHALF\n")
    report = attempt(*CLAIM, "--build", LINE, "./tried")
    assert "had not ended" in rows(report)["-DHANG"]["problem"]
    assert report["best"]["remedy"] == "-DHALF"


def test_ctrl_c_keeps_what_was_learnt_and_leaves_no_process(scratch):
    # The last candidate's third run starts a daemon, and then waits.
    script = ('echo answer 42; echo took ${T:-2}; [ "$LAST" ] || exit 0; cd "$TMPDIR/.."; '
              'echo >> turns; [ $(wc -l < turns) = 3 ] || exit 0; '
              'setsid sleep 99 & echo $! > pid.new; mv pid.new pid; wait')
    command = [PAYOFF, "try", "--json", *CLAIM, "--env=T=1", "--env=LAST=1", "sh", "-c", script]
    # A shell has its background jobs ignore the signal.
    heeding = ["env", "--default-signal=INT"]
    with subprocess.Popen([*heeding, *command], stdout=subprocess.PIPE) as process:
        while not (marks := list(scratch.glob("payoff-try*/pid"))) and process.poll() is None:
            time.sleep(0.02)
        daemon = int(marks[0].read_text())
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=60)[0])
    assert rows(report)["T=1"]["speedup"] == approx(2)
    assert any("Interrupted" in note for note in report["notes"])
    assert Path(report["file"]).exists()
    assert not Path(f"/proc/{daemon}").exists()
