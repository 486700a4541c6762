"""A program that confines itself with seccomp is never killed by what payoff puts into it."""

import pytest

from harness import notes, payoff, payoff_json, tool
from marking import MARKERS

ROUTES = ["by_prctl", "by_syscall", "by_instruction"]


@pytest.fixture
def confined(build):
    def build_confined(route, is_strict, *flags):
        program = build("confined.c", "-w", f"-DROUTE={route}", f"-DSTRICT={is_strict:d}", *flags)
        assert tool(str(program)) == "done\n"
        return program
    return build_confined


@pytest.mark.parametrize("is_strict", [False, True], ids=["filter", "strict"])
@pytest.mark.parametrize("route", ROUTES)
def test_tracking_the_heap_is_safe(confined, perf_events, route, is_strict):
    assert payoff("record", "-o", "a.payoff", confined(route, is_strict)).stdout == "done\n"
    assert ("Heap blocks were not tracked" in notes("a.payoff")) == is_strict
    assert bool(payoff_json("data", "a.payoff")["heap"]) != is_strict


@pytest.mark.parametrize("flags", [["-O0"], ["-static"], ["-fno-plt", "-fcf-protection"]], ids=str)
@pytest.mark.parametrize("route", ROUTES)
def test_markers_are_left_out_in_strict_mode(confined, route, flags):
    done = payoff("stat", confined(route, True, "-DMARKED", *MARKERS, *flags))
    assert done.stdout == "done\n"
    assert "Markers were ignored" in done.stderr


@pytest.mark.parametrize("route", ROUTES)
def test_markers_work_under_a_filter(confined, perf_events, route):
    program = confined(route, False, "-DMARKED", *MARKERS)
    assert payoff("stat", "-e", "page-faults", "-o", "a.payoff", program).stdout == "done\n"
    regions = payoff_json("stat", "a.payoff")["regions"]
    assert {row["region"]: (row["calls"], row.get("page-faults")) for row in regions} == {
        "confined": (1000, None), "late": (1, None)}
    assert payoff("record", program).stdout == "done\n"


@pytest.mark.parametrize("is_strict", [False, True], ids=["filter", "strict"])
def test_the_simulator_lets_every_thread_go_first(confined, snapshots, is_strict):
    done = payoff("sim", confined("by_instruction", is_strict, "-DMARKED", *MARKERS))
    assert done.stdout == "done\n"
    assert "restricts its own system calls" in done.stderr
