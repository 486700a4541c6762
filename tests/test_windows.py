"""Windows of simulation: what a plain payoff run learns of its hot loops."""

import pytest
from pytest import approx

from harness import payoff, payoff_json, report, simulate

pytestmark = pytest.mark.usefixtures("snapshots")


@pytest.fixture
def run_loops(build):
    def run(*names):
        payoff("run", "--quiet", "--budget", "20", "-o", "a.payoff", build("window_loops.c"),
               *names)
        return "a.payoff"
    return run


def loop_in(run, function):
    loops = payoff_json("loops", run, "--function", function)["loops"]
    return max((loop for loop in loops if "simulated" in loop),
               key=lambda loop: loop["simulated"]["iterations"])


def strides(loop):
    return {stride["bytes"] for stride in loop["simulated"]["strides"]}


def test_each_phase_gets_its_work_strides_and_misses(run_loops):
    run = run_loops("triad", "column")
    assert "D1mr" not in payoff("annotate", run).stdout  # whose text is of the whole run
    assert "D1mr" in payoff("annotate", run, "--metrics", "D1mr").stdout
    triad = loop_in(run, "triad")
    seen = triad["simulated"]
    assert seen["is_estimate"]
    work = (seen["flops"], seen["bytes_loaded"], seen["bytes_stored"])
    assert work == approx((2, 16, 8), rel=0.01)
    assert seen["l1_misses"] == approx(3 / 8, rel=0.02)
    assert seen["line_use"] == approx(1, abs=0.02)
    assert seen["compulsory"] is None
    assert strides(triad) >= {8}
    assert triad["trips"]["deciles"] in (None, [100000] * 9)

    column = loop_in(run, "column")
    seen = column["simulated"]
    assert strides(column) - {0} == {1032 * 8}
    assert seen["l1_misses"] == approx(1, rel=0.02)
    assert seen["line_use"] == approx(1 / 8, abs=0.02)
    assert column["trips"] == {"mean": 1024, "deciles": [1024] * 9}

    text = payoff("loops", run, "--function", "column").stdout
    assert "Estimated from" in text and "nearly always 1,024" in text
    text = payoff("report", run, "--metrics", "time,flops").stdout
    assert "Simulated in windows: flops" in text
    text = payoff("report", run, "--limit", "0").stdout
    assert "flops" not in text and "Simulated" not in text
    assert "0.000 s   0.0%  0.000 s   0.0%" not in text


def test_trips_have_deciles_and_branches_mispredict(run_loops):
    run = run_loops("trips", "toss")
    trips = loop_in(run, "count_to")["trips"]
    assert trips["deciles"] == [1, 1, 20, 20, 20, 20, 20, 20, 500]
    assert trips["mean"] == approx((5 + 12 * 20 + 3 * 500) / 20, rel=0.02)
    assert loop_in(run, "toss")["simulated"]["mispredictions"] == approx(0.5, abs=0.06)


def test_threads_pass_their_barriers_and_keep_their_names(run_loops):
    run = run_loops("threads")
    threads = report(run, "thread")
    assert len(threads) == 2
    assert all(row["time"] and row["flops"] for row in threads)
    assert loop_in(run, "triad")["simulated"]["flops"] == approx(2, rel=0.01)


def test_a_whole_simulation_has_deciles_too(build):
    run = simulate(build("window_loops.c"), "trips", options=["--models", "branch"])
    loop = loop_in(run, "count_to")
    assert not loop["simulated"]["is_estimate"]
    assert loop["trips"]["deciles"] == [1, 1, 20, 20, 20, 20, 20, 20, 500]
    assert loop["simulated"]["l1_misses"] is None
