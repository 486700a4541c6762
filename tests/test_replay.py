"""Replay, on functions that each lose their time in one way. bench/replay has its accuracy."""

import functools

import pytest
from harness import line_of, payoff, payoff_json
from pytest import approx


@pytest.fixture(scope="module")
def replayed(build, snapshots, tmp_path_factory):
    """replayed(mode) gives the summary, and what payoff why says."""
    @functools.cache
    def run(mode, *options):
        path = tmp_path_factory.mktemp(mode) / "run.payoff"
        done = payoff("run", "-o", path, "--budget", 30, "--function", "make_data", *options, "--",
                      build("replayed.c"), mode, 0.5)
        why = payoff_json("why", path)
        why["named"] = {function["function"]: function for function in why["functions"]}
        return " ".join(done.stderr.split()), why
    return run


def largest_part(function):
    assert function["split"], function["problem"]
    assert sum(function["split"].values()) == approx(1)
    return max(function["split"], key=function["split"].get)


def test_a_miss_is_traced_to_its_field_and_a_prefetch_of_a_chase_is_a_bound(replayed):
    chase = replayed("kinds")[1]["named"]["chase"]
    assert largest_part(chase) == "memory"
    site = chase["sites"][0]
    assert (site["kind"], site["line"]) == ("memory", line_of("replayed.c", "the miss"))
    assert (site["object"], site["field"]) == ("nodes", "next")
    assert chase["prefetch"]["line"] == site["line"]
    assert chase["prefetch"]["speedup"] > 1 and chase["prefetch"]["is_bound"]


def test_a_misprediction_is_traced_to_its_branch(replayed):
    site = replayed("kinds")[1]["named"]["toss"]["sites"][0]
    assert (site["kind"], site["line"]) == ("branch", line_of("replayed.c", "the toss"))
    assert site["miss_rate"] == approx(0.5, abs=0.1)


def test_a_chain_is_the_cores(replayed):
    multiply = replayed("kinds")[1]["named"]["multiply"]
    assert (largest_part(multiply), multiply["core_limit"]) == ("core", "dependency")
    assert multiply["instructions_per_cycle"] < 1 and multiply["contention"] == 0


def test_code_that_cannot_be_repeated_is_unknown_and_not_covered(replayed):
    summary, why = replayed("kinds")
    counter = why["named"]["read_counter"]
    assert counter["split"] is None and "differ each time" in counter["problem"]
    assert 0 < why["covered"] <= 1 - counter["share"] + 1e-6
    assert "Cycles: memory" in summary and f"read_counter, because {counter['problem']}" in summary


def test_no_window_holds_a_system_call(replayed):
    caller = replayed("calls")[1]["named"]["call_kernel"]
    assert caller["split"] is None and "system calls" in caller["problem"]


def test_threads_that_are_started_for_each_batch_are_replayed(replayed):
    why = replayed("threads")[1]
    assert why["covered"] > 0.5 and why["named"]["count"]["split"]


def test_without_snapshots_the_reason_is_given(replayed):
    why = replayed("calls", "--no-snapshots")[1]
    assert (why["covered"], why["split"]) == (0, None) and "snapshot" in why["problem"]
