"""A function is not its name: overloads, static functions, instances, coroutines and aliases."""

import functools
import gzip
import os
import re
from pathlib import Path

import pytest

from harness import TESTS, payoff, payoff_json, report, tool
from run_builder import Frame, RunBuilder, at, make_run


@pytest.fixture(scope="module")
def recorded(build, tmp_path_factory):
    @functools.cache
    def record_once(*flags, compiler=None):
        flags = ("-std=c++20", *flags)
        second = build("namesakes.cpp", "-c", "-DSECOND", *flags, compiler=compiler)
        run = tmp_path_factory.mktemp("namesakes") / "run.payoff"
        payoff("record", "-q", "-o", run, build("namesakes.cpp", second, *flags, compiler=compiler))
        return run
    return record_once


def times(run, *options):
    return {row.get("full_name", row["function"]): row["time"]
            for row in payoff_json("report", run, *options)["rows"] if row["time"]}


def annotated(run, name):
    return [each["full_name"]
            for each in payoff_json("annotate", run, "--function", name)["functions"]]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_each_function_has_its_own_row_and_a_coroutine_has_one(recorded, compiler):
    found = times(recorded(compiler=compiler))
    assert found["total(long, long)"] > found["total(double)"]
    assert found["process (second.cpp)"] > found["process (namesakes.cpp)"]
    assert [name for name in found if "produce" in name] == ["produce"]


def test_static_functions_are_told_apart_without_debug_information(record):
    for name, seconds in (("one", 0.03), ("two", 0.06)):
        Path(f"{name}.c").write_text(f'#include "spin.h"\nvoid {name}(void);\n'
                                     f"static KEEP void step(void) {{ spin({seconds}); }}\n"
                                     f"void {name}(void) {{ step(); }}\n")
    Path("main.c").write_text("void one(void), two(void); int main(void) { one(); two(); }")
    tool("gcc", "-O2", "-I", TESTS / "programs", "main.c", "one.c", "two.c")
    assert {"step (one.c)", "step (two.c)"} <= times(record("./a.out")).keys()


def test_by_function_still_merges(recorded):
    run = recorded(compiler="g++")
    merged, apart = times(run, "--by", "function"), times(run)
    assert merged["total"] == pytest.approx(apart["total(double)"] + apart["total(long, long)"])


def test_one_namesake_can_be_asked_for(recorded):
    run = recorded(compiler="g++")
    assert annotated(run, "total") == ["total(long, long)", "total(double)"]
    assert annotated(run, "total(long,long)") == ["total(long, long)"]
    assert annotated(run, "total(char)") == annotated(run, "total")
    assert annotated(run, "process (second.cpp)") == ["process (second.cpp)"]
    rows = payoff_json("report", run, "--callers", "process (second.cpp)")["rows"]
    assert [row["full_name"] for row in rows if row["relation"] == "self"] == [
        "process (second.cpp)"]


def test_folded_functions_show_every_name(recorded):
    run = recorded(compiler="g++")
    assert "idle (or really_hot)" in times(run)
    assert "idle and really_hot share one copy" in payoff("report", run).stdout
    assert annotated(run, "really_hot") == ["idle (or really_hot)"]


@pytest.mark.parametrize("kind", ["folded", "pprof", "speedscope", "trace", "cachegrind",
                                  "callgrind"])
def test_exports_keep_them_apart(recorded, kind):
    payoff("export", recorded(compiler="g++"), "--to", kind, "-o", kind)
    data = Path(kind).read_bytes()
    data = gzip.decompress(data) if kind == "pprof" else data
    assert b"total(double)" in data and b"total(long, long)" in data


def test_rust_instances_and_async_bodies(build, record):
    run = record(build("namesakes.rs", "--edition=2021"))
    assert {"namesakes::weigh<u8>", "namesakes::weigh<f64>"} <= times(run).keys()
    assert "namesakes::produce;namesakes::burn" in payoff("export", run, "--to", "folded").stdout


def add_function(builder, count, module="prog", **function):
    module = builder.row("module", path=f"/bin/{module}")
    frame = builder.row("frame", function=builder.insert("function", module=module, **function))
    context = builder.row("context", stack=builder.row("stack", frame=frame))
    builder.cost(context, builder.time, count, count * 10**6)


def test_a_name_is_only_as_long_as_it_must_be():
    builder = RunBuilder()
    for count, (name, file, line) in enumerate([
            ("clone", "a.c", 1), ("clone", "a.c", 1), ("closure", "a.c", 5), ("closure", "a.c", 9),
            ("twin", "x/u.c", 1), ("twin", "y/u.c", 1)], 1):
        add_function(builder, count, name=name, address=count, file=builder.file(file), line=line)
    add_function(builder, 7, name="bare", address=7, unit="p.c")
    add_function(builder, 8, name="bare", address=8, unit="q.c")
    add_function(builder, 9, "libc.so.6", name="clone")
    rows = payoff_json("report", builder.save())["rows"]
    assert {(row["full_name"], row["module"]): row["samples"] for row in rows} == {
        ("clone", "prog"): 3, ("closure (a.c:5)", "prog"): 3, ("closure (a.c:9)", "prog"): 4,
        ("twin (/src/x/u.c)", "prog"): 5, ("twin (/src/y/u.c)", "prog"): 6,
        ("bare (p.c)", "prog"): 7, ("bare (q.c)", "prog"): 8, ("clone", "libc.so.6"): 9}


def test_two_builds_of_a_function_are_one_though_it_has_moved():
    for line in (5, 8):
        builder = RunBuilder()
        builder.ids["module", ("path", "/bin/prog")] = builder.row("module", path="/bin/prog",
                                                                   build_id=str(line))
        add_function(builder, line, name="solve", file=builder.file("a.c"), line=line)
        builder.save(f"runs/{line}.payoff")
    assert [(row["function"], row["samples"]) for row in report("runs", "full_name")] == [
        ("solve", 13)]


def test_shortened_names_stay_distinct():
    vector = "std::vector<{0}, std::allocator<{0}> >"
    names = [f"geometry::detail::sum<{vector.format(kind)}, 3>" for kind in ("double", "float")]
    names += [f"{side}::a_rather_long_namespace::and_a_class::update" for side in ("left", "right")]
    names += [f"lonely<{vector.format('long')}, 12345678>"]
    run = make_run({(name,): 100 - rank for rank, name in enumerate(names)})
    text = payoff("report", run, "--by", "function", env={**os.environ, "COLUMNS": "60"}).stdout
    assert re.findall(r"%  (\D.*)", text) == [
        "..::detail::sum<..double..>", "..::detail::sum<..float..>",
        "left::..::update", "right::..::update", "lonely<>"]


def test_a_function_that_is_mostly_inlined_code_has_that_named():
    def inlined(*names):
        return (Frame(tuple((name, "prog.c", 1) for name in ("main", *names))),)
    run = make_run({inlined("parse"): 50, inlined("parse", "hash"): 20, (at("main", 2),): 10,
                    (at("other", 3),): 20})
    assert "main is mostly inlined code: parse 50.0%, hash 20.0%." in payoff("report", run).stdout
    assert "mostly" not in payoff("report", run, "--by", "inline").stdout
