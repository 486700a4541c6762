"""The calls model, and counting inside one function or one marked region."""

import pytest

from harness import notes, payoff, payoff_json, report, simulate


def by_function(run):
    return {row["function"]: row for row in report(run, "function")}


def test_calls_are_counted_and_costs_include_callees(build):
    run = simulate(build("liberties.c", "-static"), "jumps", options=["--models", "cache,calls"])
    rows = by_function(run)
    assert (rows["tick"]["calls"], rows["jump_from"]["calls"]) == (1000, 3000)
    assert rows["tick"]["total_Ir"] == rows["tick"]["Ir"] == 2000
    assert rows["_start"]["total_Ir"] == payoff_json("report", run)["totals"]["Ir"]
    (stack,) = report(run, "stack", "--where", "function = 'tick'")
    assert stack["stack"].endswith(";main;jumps;tick")


def test_mispredictions_go_to_the_caller_whose_data_caused_them(build):
    rows = by_function(simulate(build("coin.c"), options=["--models", "branch,calls"]))
    assert rows["fairly"]["total_Bcm"] == pytest.approx(50_000, rel=0.03)
    assert rows["unfairly"]["total_Bcm"] < 1000 and "[truncated]" not in rows


@pytest.mark.parametrize("case, region, inside", [
    ("half", "ticks", {"ticks", "tick"}), ("threads", "tick", {"tick"}),
    ("coroutines", "ticks", {"ticks", "tick"}), ("forks", "ticks", {"ticks", "tick"}),
])
def test_a_region_has_the_counts_of_its_function_and_callees(build, case, region, inside):
    program = build("liberties.c", "-static")
    whole = by_function(simulate(program, case))
    run = simulate(program, case, options=["--region", region])
    assert {name: row["Ir"] for name, row in by_function(run).items()} == {
        name: whole[name]["Ir"] for name in inside}
    assert f"Only {region}" in notes(run)


def test_a_region_may_lack_its_scopes_and_template_arguments(build):
    program = build("short_names.cpp")
    run = simulate(program, options=["--region", "total"])
    assert set(by_function(run)) == {"algebra::total<double>"}
    assert "Only algebra::total<double> and" in notes(run)
    for subject in run, program:
        loops = payoff_json("loops", subject, "--function", "total")["loops"]
        assert {loop["function"] for loop in loops} == {"algebra::total<double>"}


def test_longjmp_leaves_a_region(build):
    run = simulate(build("liberties.c", "-static"), "jumps", options=["--region", "jump_from"])
    names = set(by_function(run))
    assert "jump_from" in names and not names & {"tick", "jumps"}


def test_a_region_goes_on_in_a_child_process(build):
    run = simulate(build("liberties.c", "-static"), "forks", options=["--region", "forks"])
    assert by_function(run)["tick"]["Ir"] == 2000


@pytest.mark.parametrize("region, words", [("crash", "never called"), ("tock", "no function")])
def test_a_region_that_is_not_reached_is_explained(build, region, words):
    done = payoff("sim", "--region", region, build("liberties.c", "-static"), "half", status=None)
    assert done.stdout == "done\n" and words in " ".join(done.stderr.split())
