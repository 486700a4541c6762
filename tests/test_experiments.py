"""Loops are copied, altered and timed in snapshots."""

import functools
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness import findings, notes, payoff, payoff_json, two_cpus

SCALAR = ("-fno-tree-vectorize",)
EVERY_CHANGE = "CTRL LS FP DL1 DROP:1 NO_DIV NO_RECUR NO_STORES S2L PREFETCH FTZ".split()
BLOCKED = "branches or addresses depend on"
FUNCTIONS = {"checked": "triple", "batches": "divide", "signals": "divide", "slanted": "relax",
             "upright": "relax", "overlapping": "halve"}


@pytest.fixture(scope="module")
def experiment(build, snapshots, tmp_path_factory):
    """experiment(kernel, *options) gives a run file, made once."""
    @functools.cache
    def run_once(kernel, options, flags, threads):
        program = build("experiments.c", *flags, "-lm")
        run = tmp_path_factory.mktemp(kernel) / "run.payoff"
        function = FUNCTIONS.get(kernel, kernel)
        done = payoff("-q", "-o", run, "--budget", 60, "--function", function, *options, "--",
                      program, kernel, *["again"] * (threads - 1))
        assert len(done.stdout.split()) == 2
        return run
    return lambda kernel, *options, flags=SCALAR, threads=1: run_once(
        kernel, options, flags, threads)


def hottest(run):
    return next(loop for loop in payoff_json("loops", run)["loops"] if "experiment" in loop)


def problems(loop):
    return {row["name"]: row["problem"] for row in loop["experiment"]["variants"] if row["problem"]}


def timed(loop):
    return {name for name, ratio in loop["variants"].items() if ratio}


def groups(loop, *fields):
    return [tuple(group[field] for field in fields) for group in loop["experiment"]["groups"]]


def asking(*variants):
    return [word for variant in variants for word in ("--variant", variant)]


def test_a_plain_run_times_the_loop_and_its_variants(experiment):
    run = experiment("divide")
    loop = hottest(run)
    assert loop["measured_cycles"] > 0
    assert timed(loop) >= {"CTRL", "LS", "FP", "DL1", "NO_DIV", "NO_STORES"}
    assert "NO_RECUR" not in loop["variants"]
    assert loop["experiment"]["trips"] == pytest.approx(1000, rel=0.05)
    assert groups(loop, "stride", "span", "loads", "stores") == [(8, 8000, 1, 0), (8, 8000, 0, 1)]
    assert payoff_json("loops", run)["experiments_cover"]["of_innermost_loops"] > 0.5
    assert "no division or root" in payoff("loops", run, "--function", "divide").stdout


@pytest.mark.parametrize("kernel, options, variant, least, most", [
    ("quotient", (), "CTRL", 0.005, 0.4),  # the divisions take 16 cycles or more, a bare loop 1
    ("quotient", (), "NO_DIV", 0.01, 0.7),
    ("quotient", (), "DL1", 0.6, 1.6),  # its data are in L1 already
    ("sum", (), "NO_RECUR", 0.03, 0.7),  # a multiply and an add take 5 cycles or more
    ("sum", (), "FP", 0.6, 1.6),  # the chain is all of its time
    ("columns", asking("unit", "PACKED+no_stores"), "UNIT", 0.005, 0.85),
])
def test_a_ratio_is_near_what_any_processor_gives(experiment, kernel, options, variant, least,
                                                  most):
    assert least < hottest(experiment(kernel, *options))["variants"][variant] < most


def has_extension(name):
    return f" {name} " in Path("/proc/cpuinfo").read_text()


@pytest.mark.parametrize("kernel, flags, extension", [
    ("roots", SCALAR, "sse2"),
    ("spilt", SCALAR, "sse2"),
    ("divide", ("-O0",), "sse2"),
    ("roots", ("-O3", "-mavx2", "-mfma", "-fno-math-errno"), "avx2"),
    ("roots", ("-O3", "-mavx512f", "-mprefer-vector-width=512", "-fno-math-errno"), "avx512f"),
])
def test_every_change_can_be_made_to_these_loops(experiment, kernel, flags, extension):
    if not has_extension(extension):
        pytest.skip(f"this processor lacks {extension}")
    loop = hottest(experiment(kernel, *asking(*EVERY_CHANGE), flags=flags))
    assert set(problems(loop).values()) <= {"the loop has nothing for it to change"}
    assert timed(loop) >= {"CTRL", "LS", "FP", "DL1", "DROP:1", "NO_STORES", "S2L", "PREFETCH"}


def test_the_x87_stack_is_kept_whole(experiment):
    loop = hottest(experiment("extended"))
    assert timed(loop) >= {"CTRL", "DL1", "NO_DIV"}
    assert not [problem for problem in problems(loop).values() if "crash" in problem]


def test_a_column_too_long_to_be_seen_whole_is_known_by_its_neighbours(experiment):
    ((stride, outer_step),) = groups(hottest(experiment("tall_columns")), "stride", "outer_step")
    assert stride == 144 and outer_step in (4, 8)


def test_a_column_walk_is_seen_and_straightened(experiment):
    loop = hottest(experiment("columns", *asking("unit", "PACKED+no_stores")))
    assert groups(loop, "pattern", "stride", "outer_step", "bytes") == [("strided", 6000, 4, 4)]
    assert timed(loop) >= {"UNIT", "PACKED+NO_STORES"}


def test_an_index_is_followed_ahead(experiment):
    loop = hottest(experiment("gather", *asking("PREFETCH:2", "DL1:1", "DL1:3")))
    assert groups(loop, "pattern") == [("strided",), ("indirect",)]
    assert "PREFETCH:2" in timed(loop)
    assert BLOCKED in problems(loop)["DL1:1"]
    assert "no access group 3" in problems(loop)["DL1:3"]


def test_a_chase_says_why_its_data_cannot_be_moved(experiment):
    loop = hottest(experiment("chase"))
    assert groups(loop, "pattern", "steers", "loads") == [("chase", True, 2)]
    assert loop["variants"]["DL1"] is None and BLOCKED in problems(loop)["DL1"]
    assert loop["experiment"]["side"] is None


def test_a_chase_within_l1_is_not_blamed_on_memory(experiment):
    loop = hottest(experiment("automaton"))
    assert groups(loop, "pattern") == [("chase",)]
    assert "DL1" not in loop["variants"] and "CTRL" in timed(loop)


def test_a_branch_on_random_data_keeps_its_load(experiment):
    loop = hottest(experiment("filter"))
    (load, store) = sorted(loop["experiment"]["groups"], key=lambda group: group["stores"])
    assert load["steers"] and store["rate"] == pytest.approx(0.5, abs=0.05)
    assert next(row for row in loop["experiment"]["variants"] if row["name"] == "DL1")["is_partial"]


def test_subnormals_are_noticed_only_where_there_are_some(experiment):
    assert "FTZ" in timed(hottest(experiment("faint")))
    assert "FTZ" not in hottest(experiment("divide"))["variants"]


def test_a_variant_that_crashes_costs_only_itself(experiment):
    loop = hottest(experiment("checked", *asking("PREFETCH")))
    assert "SIGSEGV" in problems(loop)["DL1"]
    assert loop["measured_cycles"] > 0 and "PREFETCH" in timed(loop)


@two_cpus
def test_what_was_asked_for_is_tried_first(experiment):
    run = experiment("sum", *asking("PRESSURE", "DL1"))
    assert timed(hottest(run)) >= {"PRESSURE", "DL1", "CTRL"}
    names = [row["name"] for row in payoff_json("sql", run, "SELECT name FROM variant")["rows"]]
    assert names[:2] == ["PRESSURE", "DL1"]


def test_a_budget_that_is_too_small_is_named(build, snapshots):
    payoff("-q", "-o", "run", "--budget", 0.001, build("experiments.c", *SCALAR, "-lm"), "sum")
    assert "the budget ran out first. Give a larger --budget" in notes("run")


def test_a_loop_that_cannot_be_copied_says_why(experiment):
    run = experiment("calls")
    assert hottest(run)["measured_cycles"] is None
    assert "makes a call" in payoff("loops", run, "--function", "calls").stdout


def test_a_program_that_opens_files_and_starts_threads_is_measured(experiment):
    run = experiment("batches")
    loop = hottest(run)
    assert loop["variants"]["NO_DIV"] < 0.8
    assert loop["simulated"]["iterations"] > 2 * 1000 * 1000  # which takes a third thread
    assert "could not be fully measured" not in notes(run)


def test_what_could_not_be_measured_is_in_the_summary(experiment):
    assert re.search(r"A loop in divide, with \d\d+% of the time, could not be fully measured.*"
                     "system call kill", notes(experiment("signals")))


@pytest.mark.parametrize("kernel, seen", [
    ("slanted", {"overlap": 0, "swap": 1}), ("upright", {"overlap": 0, "swap": 0}),
    ("overlapping", {"overlap": 1}),
])
def test_the_addresses_tell_whether_the_order_matters(experiment, kernel, seen):
    rows = payoff_json("sql", experiment(kernel), "SELECT kind, is_seen FROM hazard")["rows"]
    assert {row["kind"]: row["is_seen"] for row in rows} == seen


def test_a_loop_with_two_ways_in_is_altered_too(experiment):
    loop = hottest(experiment("side_door", flags=("-Os",)))
    assert timed(loop) >= {"CTRL", "NO_DIV"}
    assert loop["experiment"]["trips"] == pytest.approx(1000, rel=0.05)


# With more threads than CPUs, some sit out the first bursts.
@pytest.mark.parametrize("threads", [2, 7])
def test_all_threads_run_the_variants(experiment, threads):
    loop = hottest(experiment("sum", threads=threads))
    assert loop["experiment"]["threads"] == threads
    assert timed(loop) >= {"ALONE", "NO_RECUR"}


@pytest.mark.parametrize("variant, words", [
    ("DL2", "no variant 'DL2'"), ("DL1+", "no variant ''"), ("FTZ:1", "whole loop"),
    ("DL1:0", "no access group"), ("DL1+UNIT", "same accesses"), ("DL1:1+PREFETCH:2", "only one"),
])
def test_a_wrong_variant_is_refused_before_the_program_runs(variant, words):
    done = payoff("--variant", variant, "--", "touch", "ran", status=None)
    assert done.returncode and words in done.stderr and not Path("ran").exists()


def advise_with(run, ratios, cycles=10):
    """The findings for a run in which just these variants were timed, and came out so."""
    shutil.copy(run, "edited.payoff")
    with sqlite3.connect("edited.payoff") as database:
        (loop,) = database.execute("SELECT loop FROM experiment WHERE problem IS NULL").fetchone()
        for table in "variant", "replay_gain", "replay_site", "replay":
            database.execute(f"DELETE FROM {table}")
        database.execute("UPDATE experiment SET cycles = ?, ns = ? / 3.0", (cycles, cycles))
        database.executemany("INSERT INTO variant (loop, name, ratio, spread, rounds, is_partial) "
                             "VALUES (?, ?, ?, 0.01, 25, 0)",
                             [(loop, *row) for row in ratios.items()])
    database.close()
    return findings("edited.payoff")


@pytest.mark.parametrize("kernel, options, ratios, cause, ratio", [
    ("divide", (), {"NO_DIV": 0.25, "DL1": 1}, "division", 0.25),
    ("faint", (), {"FTZ": 0.1, "DL1": 0.1}, "denormals", 0.1),
    ("columns", asking("unit", "PACKED+no_stores"), {"DL1": 0.1, "UNIT": 0.2, "HUGE": 0.5},
     "stride", 0.2),
    ("columns", asking("unit", "PACKED+no_stores"), {"DL1": 0.1, "UNIT": 1, "HUGE": 0.5},
     "tlb", 0.5),
    ("gather", asking("PREFETCH:2", "DL1:1", "DL1:3"), {"DL1": 0.1, "PREFETCH": 0.4},
     "latency", 0.4),
])
def test_a_finding_takes_its_gain_from_the_variant(experiment, kernel, options, ratios, cause,
                                                   ratio):
    first = advise_with(experiment(kernel, *options), ratios)[0]
    low, high = first["speedup_range"]
    assert first["function"] == kernel and low < first["speedup"] < high
    fix = next(each for each in [*first["steps"], first, *first["alternatives"]]
               if each["cause"] == cause)
    assert fix["basis"] == "measured"
    assert 1 < fix["speedup"] <= 1.001 / (1 - first["share"] * (1 - ratio))


def test_a_variant_that_gains_nothing_overrules_the_model(experiment):
    found = advise_with(experiment("divide"), {"NO_DIV": 0.97, "DL1": 1})
    assert "division" not in [finding["cause"] for finding in found]


def test_the_output_is_that_of_a_native_run(build):
    command = [build("experiments.c", *SCALAR, "-lm"), "columns"]
    native = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert payoff("-q", "--variant", "UNIT", "--", *command).stdout == native
