"""A metric that a run lacks is unknown there, and never 0."""

from pathlib import Path

import pytest

from harness import payoff, payoff_json, report
from run_builder import RunBuilder, make_run


def counted(path, basis="simulated", function="main", **amounts):
    builder = RunBuilder(collector="simulator", rate=None)
    builder.database.execute("DELETE FROM metric")
    for name, amount in amounts.items():
        metric = builder.row("metric", name=name, unit="count", basis=basis, is_sampled=0)
        builder.cost(builder.context(function), metric, 0, amount)
    return builder.save(path)


def totals(*arguments):
    return payoff_json("diff", "old", "new", *arguments)["totals"]


def test_a_mean_is_of_the_runs_that_have_the_metric():
    counted("old/1.payoff", Ir=1000, Bcm=100, D1mr=10, D1mw=10)
    counted("new/1.payoff", Ir=1000, Bcm=178, D1mr=20, D1mw=20)
    counted("new/2.payoff", Ir=3000)
    make_run({"main": 100}, "new/3.payoff")
    assert (totals()["Ir_after"], totals()["Bcm_after"]) == (2000, 178)
    assert "grew by 78%" in payoff("diff", "old", "new", "--fail-over", "Bcm=5", status=1).stderr
    Path(".payoffrc").write_text("[view misses]\nmetrics = D1_misses")
    assert totals("--view", "misses")["D1_misses_after"] == 40


def test_a_run_with_no_samples_does_not_halve_the_time():
    make_run({"main": 1000}, "old/1.payoff")
    make_run({"main": 2000}, "new/1.payoff")
    counted("new/2.payoff", Ir=5)
    assert (totals()["time_after"], totals()["samples_after"]) == (2, 2000)


def test_counts_from_windows_do_not_stand_in_for_whole_ones():
    counted("old/1.payoff", Ir=1000)
    counted("new/1.payoff", "simulated in windows", Ir=10)
    counted("new/2.payoff", Ir=1500)
    assert totals()["Ir_after"] == 1500


@pytest.mark.parametrize("options", [[], ["--tree"]])
def test_a_row_from_runs_that_lack_a_metric_has_none(options):
    counted("runs/1.payoff", Ir=1000, Bcm=100)
    counted("runs/2.payoff", function="other", Ir=3000)
    rows = report("runs", "function", *options)
    assert {row["function"]: row["Bcm"] for row in rows} == {"main": 100, "other": None}


def test_a_ratio_never_mixes_runs_that_have_half_of_it():
    counted("runs/1.payoff", Ir=1000, I1mr=100)
    counted("runs/2.payoff", Ir=3000)
    document = payoff_json("report", "runs", "--by", "run", "--metrics", "Ir,I1_miss_percent")
    assert [row["I1_miss_percent"] for row in document["rows"]] == [None, 10]
    assert document["totals"] == {"Ir": 4000, "I1_miss_percent": None}


def test_a_program_that_now_crashes_does_not_pass_for_a_faster_one():
    old, new = make_run({"main": 1000}, "old"), make_run({"main": 10}, "new", status=139)
    assert "status 139" in payoff("diff", old, new, "--fail-over", "time=5", status=1).stderr
    payoff("diff", new, new, "--fail-over", "time=5")
