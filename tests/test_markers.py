"""Marked regions in sampled and simulated runs. test_stat.py has those in counted runs."""

import os
import shutil
import subprocess

import pytest

from harness import BUILD, TESTS, notes, payoff, report, share, simulate
from marking import LIKWID, MARKERS

ROUNDS = 100_000_000
WORK = ("in_none", "in_a", "in_b")


@pytest.fixture
def marked(build):
    return build("marked.c", *MARKERS)


def work(run, metric, key="regions"):
    """The cost of each pair of a working function and the regions that it was seen in."""
    rows = report(run, f"function,{key}")
    return {(row["function"], row[key]): row[metric] for row in rows
            if row["function"] in WORK and row[metric]}


@pytest.mark.parametrize("use, expected", [
    ("nest", {("in_none", None), ("in_a", "a"), ("in_b", "a;b")}),
    ("overlap", {("in_none", None), ("in_a", "a"), ("in_b", "b")}),
    ("threads", {("in_a", "a"), ("in_b", "b")}),
    ("forks", {("in_a", "a"), ("in_none", None)}),
])
def test_each_sample_is_in_the_regions_that_its_thread_was_in(record, marked, sampler, use,
                                                              expected):
    run = record(marked, use, 2 * ROUNDS, sampler=sampler)
    assert set(work(run, "samples")) == expected
    assert "region" not in notes(run)


def test_regions_far_shorter_than_the_sampling_period_are_told_apart(record, marked, sampler):
    run = record(marked, "flicker", 3 * ROUNDS, sampler=sampler)
    seen = {pair for pair in work(run, "samples", "region") if pair[1] != "[unknown]"}
    assert seen == {("in_a", "a"), ("in_b", "b")}
    assert "% of the time in the region 'a'" in notes(run)


def test_time_in_the_kernel_and_waits_are_in_their_regions_or_unknown(record, marked, sampler):
    run = record(marked, "kernel", sampler=sampler)
    regions = report(run, "region")
    assert share(regions, lambda row: row["region"] in ("a", "[unknown]")) > 0.9
    assert share(regions, lambda row: row["region"] == "a") > 0.3
    sleeps = report(run, "region", "--where", "state = 'sleep'")
    assert share(sleeps, lambda row: row["region"] == "b", "wait_time") > 0.5


def test_markers_are_found_below_a_shell_with_an_empty_environment(record, marked):
    run = record("sh", "-c", f"env -i {marked} nest {2 * ROUNDS}; true")
    assert ("in_b", "a;b") in work(run, "samples")


def test_misuse_and_a_killed_program_lose_nothing_else(record, marked):
    run = record(marked, "misuse", 2 * ROUNDS, status=137)
    assert set(work(run, "samples")) == {("in_a", "a"), ("in_b", "b")}
    assert "'never begun' was ended 1 time when it was not open" in notes(run)
    assert "'a' was left open in 1 thread" in notes(run)
    assert "Markers without a name" in notes(run)


def test_a_pause_leaves_out_its_samples(record, marked, sampler):
    run = record(marked, "pauses", 2 * ROUNDS, sampler=sampler)
    assert set(work(run, "samples")) == {("in_a", None), ("in_b", None)}


def test_a_program_can_start_a_paused_recording(record, marked):
    run = record(marked, "pauses", 2 * ROUNDS, options=["--paused"])
    assert set(work(run, "samples")) == {("in_b", None)}


def test_markers_that_cannot_be_served_are_said_to_be_ignored(record, marked):
    run = record(marked, "nest", ROUNDS, wrapper=["prlimit", "--nofile=100"])
    assert "markers in the program were ignored" in notes(run)
    assert share(report(run, "region"), lambda row: row["region"] is None) == 1


@pytest.mark.parametrize("use, options, loads", [
    ("nest", [], {("in_none", None): 1000, ("in_a", "a"): 1000, ("in_b", "a;b"): 2000}),
    ("nest", ["--models", "cache,calls,locality"],
     {("in_none", None): 1000, ("in_a", "a"): 1000, ("in_b", "a;b"): 2000}),
    ("nest", ["--region", "a"], {("in_a", "a"): 1000, ("in_b", "a;b"): 2000}),
    ("nest", ["--region", "b"], {("in_b", "a;b"): 2000}),
    ("nest", ["--region", "in_b"], {("in_b", "a;b"): 2000}),
    ("overlap", ["--region", "b"], {("in_b", "b"): 1000}),
    ("threads", [], {("in_a", "a"): 1000, ("in_b", "b"): 2000}),
    ("forks", [], {("in_a", "a"): 1000, ("in_none", None): 1000}),
    ("pauses", [], {("in_a", None): 1000, ("in_b", None): 1000}),
])
def test_simulated_counts_are_exact_for_each_region(marked, use, options, loads):
    run = simulate(marked, use, options=options)
    rows = report(run, "function,regions", "--where", "loop is not null")
    assert {(row["function"], row["regions"]): row["Dr"] for row in rows
            if row["function"] in WORK} == loads


def test_a_plugins_regions_nest_in_the_programs(build):
    plugin = build("marked_plugin.c", "-DPLUGIN", "-shared", "-fPIC", *MARKERS)
    run = simulate(build("marked_plugin.c", *MARKERS), plugin)
    rows = report(run, "regions", "--where", "function = 'load'")
    # Each call also reads its return address.
    assert {row["regions"]: row["Dr"] for row in rows} == {"outer": 2002, "outer;inner": 301}


def test_a_simulated_thread_stays_one_thread(marked):
    assert len(report(simulate(marked, "threads"), "thread")) == 3


def test_a_region_that_is_never_entered_is_an_error(marked):
    done = payoff("sim", "--region", "c", marked, "nest", status=None)
    assert "no function c, and entered no such region" in done.stderr


def test_without_payoff_the_markers_are_silent(build, marked):
    done = subprocess.run([marked, "closes"], input="text", text=True, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "33 3\ntext", "")
    done = subprocess.run([build("marked_likwid.c", *LIKWID)], text=True, capture_output=True)
    assert (done.stdout, done.stderr) == ("0 0 0.000000\n", "")


def test_likwid_code_builds_as_cpp_and_without_its_macros(build):
    as_cpp = build("marked_likwid.c", *LIKWID, compiler="g++")
    assert payoff("record", "-q", as_cpp).stdout.split()[:2] == ["0", "3"]
    assert payoff("record", "-q", build("marked_likwid.c", LIKWID[0])).stdout == "4 0 0.000000\n"


def test_fortran_has_both_modules(build):
    program = build("marked.f90", LIKWID[0], *MARKERS)
    assert payoff("record", "-q", "-o", "f.payoff", program).stdout.split() == ["2"]
    assert "region" not in notes("f.payoff")


@pytest.fixture
def installed(tmp_path):
    subprocess.run(["cmake", "--install", BUILD / "runtime/markers", "--prefix", "first"],
                   check=True, capture_output=True)
    return shutil.move("first", tmp_path / "moved")


def test_pkg_config_finds_an_installation_that_was_moved(installed):
    (folder,) = installed.glob("**/pkgconfig")
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "payoff-likwid"],
                                    env={**os.environ, "PKG_CONFIG_PATH": folder}, text=True)
    subprocess.run(["gcc", TESTS / "programs/marked_likwid.c", *flags.split()], check=True)
    assert payoff("record", "-q", "./a.out").stdout.split()[1] == "3"


def test_cmake_finds_an_installation(installed, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(payoff REQUIRED)
        add_executable(user {TESTS}/programs/marked_likwid.c)
        target_link_libraries(user payoff::likwid)""")
    subprocess.run(["cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={installed}", "."], check=True)
    subprocess.run(["ninja"], check=True)
    assert payoff("record", "-q", "./user").stdout.split()[1] == "3"
