"""Gains that rest on experiments, from real runs whose timings are replaced by round figures."""

import functools
import math
import shutil

import pytest

from harness import ROOT, findings, payoff, payoff_json, two_cpus
from run_builder import alter


@pytest.fixture(scope="module")
def experiment_on(snapshots, tmp_path_factory):
    """experiment_on(program, function, *arguments) gives a copy of a run that is made once."""
    @functools.cache
    def run_once(program, function, *arguments):
        run = tmp_path_factory.mktemp(function) / "timed.payoff"
        payoff("-q", "-o", run, "--budget", 60, "--function", function, "--", program, *arguments)
        assert payoff_json("sql", run, "SELECT * FROM experiment")["rows"]
        alter(run, "DELETE FROM replay_gain; DELETE FROM replay_site; DELETE FROM replay")
        return run
    return lambda *key: shutil.copy(run_once(*key), "timed.payoff")


@pytest.fixture
def array_fault(build, experiment_on):
    return lambda name: experiment_on(build(ROOT / "examples/arrays.c"), name, name)


@pytest.fixture
def core_fault(build, experiment_on):
    return lambda name: experiment_on(build("core_faults.c", "-fno-tree-vectorize"), name, name)


def fixes(run):
    """Each finding, and then its alternatives."""
    return [{**finding, **fix} for finding in findings(run)
            for fix in (finding, *finding["alternatives"])]


def causes_in(run):
    return [fix["cause"] for fix in fixes(run)]


def time_left(run, cause):
    """The part of its loop's time that the best fix for that cause is said to leave."""
    fix = next(each for each in fixes(run) if each["cause"] == cause)
    return 1 - (1 - 1 / fix["speedup"]) / fix["share"]


def as_modelled(run, function):
    """Makes the loop take the cycles that the model expects, with or without any change."""
    cycles = payoff_json("loops", run, "--function", function)["loops"][0]["cycles"]
    alter(run, f"""
        UPDATE experiment SET cycles = {cycles};
        UPDATE variant SET ratio = iif(name GLOB '*NO_RECUR', 0.1, 1), spread = 0""")


def test_blocking_is_put_midway_between_sharing_a_fetch_by_two_passes_and_by_all(array_fault):
    run = array_fault("reuse")
    alter(run, """
        UPDATE experiment SET cycles = 1000, ns = 0.0001;
        UPDATE variant SET ratio = 1, spread = 0;
        UPDATE variant SET ratio = 0.2 WHERE name = 'DL1'""")
    assert time_left(run, "reuse") == pytest.approx(math.sqrt(0.2 * 0.6), abs=0.02)

    for prefetched, cause in (0.8, "reuse"), (0.1, "latency"):
        alter(run, f"""
            UPDATE variant SET name = 'PREFETCH' WHERE name = 'CTRL'
                AND loop NOT IN (SELECT loop FROM variant WHERE name = 'PREFETCH');
            UPDATE variant SET ratio = {prefetched} WHERE name = 'PREFETCH'""")
        assert causes_in(run)[0] == cause


@pytest.mark.parametrize("cause, variant, words", [
    ("conflict", "DL1", "64 bytes longer"),
    ("aliasing", "DL1:1", "Shift one of the arrays"),
    ("misaligned", "ALIGNED", "64-byte boundary"),
])
def test_unlucky_addresses_are_blamed_only_if_others_were_faster(array_fault, cause, variant,
                                                                 words):
    run = array_fault(cause)
    # Where this processor has no such penalty, the variant may not have been tried.
    alter(run, f"""
        DELETE FROM variant;
        INSERT INTO variant (loop, name, ratio, spread, rounds, is_partial)
            SELECT loop, '{variant}', 1, 0, 9, 0 FROM experiment""")
    assert cause not in causes_in(run)
    alter(run, "UPDATE variant SET ratio = 0.4")
    assert time_left(run, cause) == pytest.approx(0.4, abs=0.02)
    assert any(words in fix["advice"] for fix in fixes(run))


@pytest.mark.parametrize("fault, cause", [("streams", "streams"), ("reuse", "bandwidth")])
def test_a_loop_far_below_the_roof_could_run_as_it_does_in_l1(array_fault, fault, cause):
    run = array_fault(fault)
    # So slow an iteration means that the data were gone over less than once.
    alter(run, """
        UPDATE experiment SET cycles = 1e5, ns = 1e5;
        UPDATE variant SET ratio = iif(name = 'DL1', 0.2, 1), spread = 0""")
    assert time_left(run, cause) == pytest.approx(0.2, abs=0.02)
    alter(run, "UPDATE variant SET ratio = 1")
    assert cause not in causes_in(run)


@pytest.mark.parametrize("in_l1, waits", [(0.8, True), (0.87, False)])
def test_loops_and_advice_agree_on_what_waits_for_memory(array_fault, in_l1, waits):
    run = array_fault("reuse")
    alter(run, f"""
        UPDATE experiment SET cycles = 1e5, ns = 1e5;
        UPDATE variant SET ratio = iif(name = 'DL1', {in_l1}, 1), spread = 0""")
    loop = payoff_json("loops", run, "--function", "reuse")["loops"][0]
    assert loop["experiment"]["side"] == ("memory" if waits else "core")
    assert ("bandwidth" in causes_in(run)) == waits


def test_a_branch_is_named_by_its_own_line_and_its_fix_leaves_the_wait_for_memory(build,
                                                                                  experiment_on):
    run = experiment_on(build(ROOT / "examples/loops.c"), "branch", "branch")
    alter(run, """
        UPDATE experiment SET cycles = 100;
        UPDATE variant SET ratio = 1, spread = 0;
        UPDATE ceiling SET by_clock = 150 WHERE quantity = 'misprediction'""")
    assert time_left(run, "branch") < 0.15
    assert "if (noise[i] >= 128)" in findings(run)[0]["source"]
    alter(run, "UPDATE variant SET ratio = 0.6, is_partial = 0 WHERE name = 'DL1'")
    assert 0.4 < time_left(run, "branch") < 0.55


def test_a_merge_without_branches_would_wait_for_each_load(build, experiment_on):
    run = experiment_on(build("merge.c"), "count_common")
    alter(run, """
        UPDATE experiment SET cycles = 40;
        UPDATE variant SET ratio = 1, spread = 0;
        UPDATE ceiling SET by_clock = 200 WHERE quantity = 'misprediction'""")
    assert 40 * time_left(run, "branch") >= 6.5  # no load takes under 4 cycles, and 3 more steer


@pytest.mark.parametrize("function, is_afresh", [
    ("rows", True), ("resumed_rows", True), ("series", True), ("one_long_row", False),
    ("fixed_point", False)])
def test_recurrences_are_interleaved_only_if_each_starts_afresh(core_fault, function, is_afresh):
    run = core_fault(function)
    as_modelled(run, function)
    (finding,) = findings(run)
    assert (finding["cause"], finding["basis"]) == ("dependency",
                                                    "modelled" if is_afresh else "bound")
    assert ("starts that chain afresh" in finding["advice"]) == is_afresh


def test_a_swap_comes_with_the_vectors_that_it_allows_unless_it_reverses_a_dependence(array_fault):
    run = array_fault("stride")
    alter(run, """
        UPDATE experiment SET cycles = 100;
        UPDATE variant SET ratio = iif(name GLOB 'UNIT*', 0.5, 1), spread = 0;
        DELETE FROM hazard""")
    first = findings(run)[0]
    swap, vectors = first["steps"]
    assert (swap["basis"], vectors["basis"], first["basis"]) == ("measured", "modelled", "modelled")
    assert swap["advice"].startswith("Swap") and "-march=native" in vectors["advice"]
    assert swap["speedup"] < vectors["speedup"] == first["speedup"]
    alter(run, "INSERT INTO hazard (loop, kind, is_seen, checked) "
               "SELECT id, 'swap', 1, 9 FROM loop")
    assert "Do not swap" in findings(run)[0]["advice"]


def test_a_swap_that_makes_a_running_sum_gains_what_its_additions_allow(build, experiment_on):
    run = experiment_on(build(ROOT / "examples/matmul.c"), "multiply", 900)
    alter(run, """
        UPDATE experiment SET cycles = 30;
        UPDATE variant SET ratio = iif(name GLOB 'UNIT*', 0.02, 1), spread = 0;
        UPDATE access_group SET stores = 1, outer_step = 0 WHERE stride = 8;
        UPDATE access_group SET outer_step = 8 WHERE stride > 8""")
    assert findings(run)[0]["steps"] == []
    assert time_left(run, "stride") == pytest.approx(3 / 30, rel=0.02)


@pytest.mark.parametrize("function, shares", [("one_divisor", True), ("three_divisors", False)])
def test_divisions_by_one_value_could_be_one_division(core_fault, function, shares):
    run = core_fault(function)
    as_modelled(run, function)
    alter(run, "UPDATE variant SET ratio = 0.2 WHERE name = 'NO_DIV'")
    assert any("shared divisor" in fix["advice"] for fix in fixes(run)) == shares
    if shares:
        assert time_left(run, "division") == pytest.approx(1.1 / 3, abs=0.02)


def test_a_foreseeable_branch_gives_way_to_vectors(core_fault):
    run = core_fault("clipped")
    as_modelled(run, "clipped")
    (finding,) = findings(run)
    assert finding["cause"] == "scalar" and "Replace the branch" in finding["advice"]


def test_a_carry_that_a_branch_sets_rules_out_vectors(core_fault):
    run = core_fault("carried")
    as_modelled(run, "carried")
    assert not any("Replace the branch" in fix["advice"] for fix in fixes(run))
    loop = payoff("loops", run, "--function", "carried").stdout
    assert "each iteration needs a result of the one before" in loop


@pytest.mark.parametrize("function, trips, is_advised", [
    ("search", 1000, True), ("search", 100, False), ("open_search", 1000, False)])
def test_only_a_long_search_with_a_known_end_is_offered_vectors(core_fault, function, trips,
                                                                is_advised):
    run = core_fault(function)
    as_modelled(run, function)
    alter(run, f"UPDATE experiment SET trips = {trips}")
    assert ("scalar" in causes_in(run)) == is_advised


def test_a_brief_loop_that_its_data_end_is_blamed_on_its_exit(core_fault):
    run = core_fault("little_sorts")
    alter(run, "UPDATE variant SET ratio = 1, spread = 0")
    assert any("That branch ends a loop" in fix["advice"] for fix in fixes(run))


def test_short_loops_side_by_side_share_the_outer_ones_time(core_fault):
    run = core_fault("brief_pair")
    alter(run, "UPDATE variant SET ratio = 1, spread = 0; UPDATE experiment SET trips = 3")
    shares = [finding["share"] for finding in findings(run)
              if finding["cause"] == "short-loop"]
    assert shares and sum(shares) <= 1.001


def test_a_chain_that_short_instances_overlap_is_no_limit(core_fault):
    run = core_fault("product")
    as_modelled(run, "product")
    assert any("accumulators" in fix["advice"] for fix in fixes(run))
    alter(run, "UPDATE experiment SET cycles = cycles / 2, trips = 7")
    assert not any("accumulators" in fix["advice"] for fix in fixes(run))


@two_cpus
@pytest.mark.parametrize("kind, words", [("true", "stores made loads"), ("false", "other threads")])
def test_only_a_private_copy_saves_the_atomic_update_too(build, record, kind, words):
    run = record(build("contenders.c"), kind)
    alter(run, """
        INSERT INTO experiment (loop, meter, ns, cycles, spread, threads, has_subnormals)
            SELECT id, 'timed', 30, 100, 0, 2, 0 FROM loop;
        INSERT INTO variant (loop, name, ratio, spread, rounds, is_partial)
            SELECT id, 'ALONE', 0.3, 0, 9, 0 FROM loop
            UNION ALL SELECT id, 'S2L', 0.1, 0, 9, 0 FROM loop""")
    (finding,) = [each for each in findings(run)
                  if each["cause"] == f"{kind}-sharing"]
    assert finding["basis"] == "measured" and words in finding["evidence"][-1]

    # A variant that is lost in its own noise neither is a gain nor hides one.
    alter(run, "UPDATE variant SET ratio = 0.7, spread = 0.5")
    (finding,) = [each for each in findings(run) if each["cause"] == f"{kind}-sharing"]
    assert finding["basis"] != "measured"
