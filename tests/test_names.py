"""Functions, inlined functions and lines, however a program was built and its debug files kept."""

import lzma
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TESTS, line_of, notes, report, share


def run_tool(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def hottest(run, by):
    return max(report(run, by), key=lambda row: row["time"] or 0)


def assert_has_hot_line(run, source):
    row = hottest(run, "line")
    assert row["file"] == str(TESTS / "programs" / source)
    assert row["line"] == line_of(source, "the hot line")


def assert_is_fully_named(run):
    assert hottest(run, "function")["function"] == "work"
    assert hottest(run, "inline")["inline"] == "inner"
    assert hottest(run, "stack")["stack"].endswith(";main;work;outer;inner")
    assert_has_hot_line(run, "names.c")


def copy_of(program, name="names"):
    return Path(shutil.copy(program, name)).resolve()


def split_debug_file(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run_tool("objcopy", "--only-keep-debug", program, debug_file)
    run_tool("strip", program)


def build_id_path(root, program):
    build_id = re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", program))[1]
    return root / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-5",
    "gcc -gdwarf-4",
    "gcc -gdwarf64",
    "gcc -O0",
    "gcc -gz=zlib",
    "gcc -Wl,--compress-debug-sections=zlib-gnu",
    "gcc -Wl,--compress-debug-sections=zstd",
    "gcc -gsplit-dwarf",
    "gcc -gsplit-dwarf -gdwarf-4",
    "gcc -flto",
    "gcc -static",
    "gcc -no-pie -fuse-ld=gold",
    "gcc -fuse-ld=mold",
    "gcc -ffunction-sections -Wl,--gc-sections",
    "gcc -ffunction-sections -Wl,--gc-sections -gdwarf-4",
    "clang",
    "clang -gdwarf-4",
    "clang -gsplit-dwarf",
    "clang -flto=thin -fuse-ld=lld",
    "clang -ffunction-sections -Wl,--gc-sections -fuse-ld=lld",
])
def test_every_kind_of_build_is_named(build, record, command):
    compiler, *flags = command.split()
    assert_is_fully_named(record(build("names.c", *flags, compiler=compiler)))


@pytest.mark.parametrize("command", ["g++", "g++ -flto", "clang++"])
def test_cxx_names_keep_scopes_and_template_arguments(build, record, command):
    compiler, *flags = command.split()
    run = record(build("names.cpp", *flags, compiler=compiler))
    assert hottest(run, "function")["function"] == "shapes::work<long>"
    assert hottest(run, "inline")["inline"] == "shapes::(anonymous namespace)::Counter::run_down"
    assert_has_hot_line(run, "names.cpp")


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_names_have_no_hashes(build, record, flags):
    run = record(build("names.rs", *flags))
    assert hottest(run, "function")["function"] == "names::engine::work"
    inline = "<names::Counter>::run_down" if flags else "names::Counter::run_down"
    assert hottest(run, "inline")["inline"] == inline
    assert_has_hot_line(run, "names.rs")


def test_fortran_names_are_those_of_the_source(build, record):
    run = record(build("names.f90", "-fno-inline"))
    functions = report(run, "function")
    for name in ("solver::relax", "smooth", "weather"):
        assert share(functions, lambda row: row["function"] == name) > 0.1
    line = line_of("names.f90", "the line in the module")
    assert share(report(run, "line"), lambda row: row["line"] == line) > 0.1


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("place", ["names.debug", ".debug/names.debug"])
def test_a_debuglink_is_followed(build, record, place, build_id):
    program = copy_of(build("names.c", f"-Wl,--build-id={build_id}"))
    split_debug_file(program, Path(place))
    run_tool("objcopy", f"--add-gnu-debuglink={place}", program)
    assert_is_fully_named(record(program))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_file_from_another_build_is_not_used(build, record, build_id):
    program = copy_of(build("names.c", f"-Wl,--build-id={build_id}"))
    split_debug_file(program, Path("names.debug"))
    run_tool("objcopy", "--add-gnu-debuglink=names.debug", program)
    shutil.copy(build("names.c", "-O0"), "names.debug")
    run = record(program)
    assert hottest(run, "function")["function"].startswith("names+0x")
    assert "names.debug is from another build" in notes(run)


@pytest.mark.parametrize("kept, name", [(None, "work"), (200, "names+0x")])
def test_names_packed_into_a_stripped_file_are_read_unless_damaged(build, record, kept, name):
    program = copy_of(build("names.c"))
    split_debug_file(program, Path("mini"))
    run_tool("objcopy", "--strip-debug", "mini")
    Path("mini.xz").write_bytes(lzma.compress(Path("mini").read_bytes())[:kept])
    run_tool("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert hottest(record(program), "function")["function"].startswith(name)


def test_a_debug_file_is_found_by_its_build_id(build, record, tmp_path, monkeypatch):
    program = copy_of(build("names.c"))
    split_debug_file(program, build_id_path(tmp_path / "debug", program))
    monkeypatch.setenv("PAYOFF_DEBUG_PATH", f"/no/such/folder:{tmp_path / 'debug'}")
    assert_is_fully_named(record(program))


@pytest.mark.parametrize("flags", [(), ("--dwarf-5",)])
def test_a_dwz_file_is_used_and_is_named_when_missing(build, record, flags):
    program = copy_of(build("names.c"))
    run_tool("dwz", *flags, "-m", "common.dwz", program, copy_of(program, "twin"))
    assert_is_fully_named(record(program))

    Path("common.dwz").unlink()
    run = record(program)
    assert hottest(run, "function")["function"] == "work"
    assert "common.dwz is missing" in notes(run)


@pytest.mark.parametrize("command", [
    "clang -gdwarf-5", "clang -gdwarf-4", "clang -ffunction-sections", "gcc -gdwarf-4",
])
def test_a_package_of_split_dwarf_is_read(record, command):
    Path("first.c").write_text("int first(int x) { return x + 1; }\n")
    run_tool(*command.split(), "-g", "-O2", "-gsplit-dwarf", "-c", "first.c",
             TESTS / "programs/names.c")
    run_tool("gcc", "first.o", "names.o", "-o", "names")
    run_tool("llvm-dwp", "first.dwo", "names.dwo", "-o", "names.dwp")
    Path("names.dwo").unlink()
    assert_is_fully_named(record("./names"))


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",), ("-ldflags=-s -w", "-buildmode=pie")])
def test_go_has_names_lines_and_whole_stacks(record, monkeypatch, tmp_path_factory, flags):
    monkeypatch.setenv("GOCACHE", str(tmp_path_factory.getbasetemp() / "go"))
    run_tool("/usr/lib/go-1.19/bin/go", "build", *flags, TESTS / "programs/names.go")
    run = record("./names")
    assert hottest(run, "stack")["stack"] == (
        "runtime.goexit;runtime.main;main.main;main.work;main.outer;main.inner")
    assert_has_hot_line(run, "names.go")
    assert "no source lines" not in notes(run)


def test_a_missing_dwo_is_named_and_lines_remain(record):
    run_tool("gcc", "-g", "-O2", "-gsplit-dwarf", TESTS / "programs/names.c", "-o", "names")
    (dwo,) = Path.cwd().glob("*.dwo")
    dwo.unlink()
    run = record("./names")
    assert_has_hot_line(run, "names.c")
    assert f"{dwo} is missing" in notes(run)


def test_without_dwarf_functions_are_named_and_lines_are_unknown(build, record):
    run = record(build("names.c", "-g0"))
    assert hottest(run, "function")["function"] == "work"
    assert hottest(run, "line")["line"] is None
    assert "Build it with -g." in notes(run)


def test_the_dwarf_of_a_library_does_not_hide_that_the_program_has_none(build, record):
    assert "names has no source lines" not in notes(record(build("names.c")))
    run_tool("gcc", "-g", "-c", TESTS / "programs/symbol_kinds.c", "-o", "library.o")
    run = record(build("names.c", "-g0", Path("library.o").resolve()))
    assert "Most of the code seen in names has no source lines" in notes(run)


def test_stripped_code_groups_by_function(build, record):
    program = copy_of(build("names.c", "-rdynamic"))
    start = re.search(r"^0*(\w+) t work", run_tool("nm", program), re.MULTILINE)[1]
    run_tool("strip", program)
    run = record(program)
    assert hottest(run, "function")["function"] == f"names+0x{start}"
    assert "Build it with -g and do not strip it." in notes(run)


def test_a_system_program_names_its_debug_package(record):
    if not Path("/var/lib/dpkg/info/coreutils.list").exists():
        pytest.skip("this system has no Debian packages")
    if build_id_path(Path("/usr/lib/debug"), "/usr/bin/sha512sum").exists():
        pytest.skip("coreutils-dbgsym is installed")
    with open("zeros", "wb") as zeros:
        zeros.truncate(50 << 20)
    assert "Install coreutils-dbgsym" in notes(record("/usr/bin/sha512sum", "zeros"))
