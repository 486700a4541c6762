"""The findings that rest on the loop model, from a run's samples and instruction costs alone."""

import re
import sqlite3

import pytest

from harness import findings, line_of, payoff, payoff_json

SOURCE = "core_faults.c"


@pytest.fixture
def run_of(build):
    def run(name):
        program = build(SOURCE, "-fno-tree-vectorize")
        payoff("run", "--no-snapshots", "--quiet", "--budget", "60", "-o", "core.payoff",
               program, name)
        return "core.payoff"
    return run


def change_costs(run, *statements):
    """Makes it the run of a processor whose limits are known."""
    with sqlite3.connect(run) as database:
        for statement in statements:
            assert database.execute(statement).rowcount


def check(finding, cause, name):
    assert (finding["cause"], finding["function"]) == (cause, name)
    assert finding["line"] == line_of(SOURCE, f"the loop of {name}")
    assert finding["basis"] == "modelled"
    least, most = finding["speedup_range"]
    assert 1 <= least <= finding["speedup"] <= most and finding["speedup"] > 1.1


@pytest.mark.parametrize("name, cause, words", [
    ("product", "dependency", "reduction(*:result)"),
    ("reloaded", "dependency", "local variable"),
    ("quotients", "division", "reciprocal"),
    ("polynomial", "scalar", "-march=native"),
    ("two_ends", "scalar", "Work out the number of iterations"),
    ("checked", "scalar", "Take the checks out"),
])
def test_a_limit_is_named_with_its_fix_and_a_modelled_gain(run_of, name, cause, words):
    (finding,) = findings(run_of(name))
    check(finding, cause, name)
    assert words in finding["advice"]


def test_optimising_is_modelled_to_leave_a_chain_but_not_its_trips_through_the_stack(build):
    payoff("run", "--no-snapshots", "--quiet", "--budget", "60", "-o", "core.payoff",
           build(SOURCE, "-O0"), "product")
    change_costs("core.payoff",
                 "UPDATE insn_cost SET value = 100 WHERE quantity = 'vector_forwarding'",
                 "UPDATE insn_cost SET value = 100 WHERE quantity GLOB 'latency*' "
                 "AND form GLOB 'mulsd*'")
    (finding,) = findings("core.payoff")
    assert (finding["cause"], finding["basis"]) == ("unoptimized", "modelled")
    # Of 200 cycles, the multiply's 100 are left, and a fifth more for the compiler.
    assert finding["speedup"] == pytest.approx(1 / (1 - 0.4 * finding["share"]), rel=0.1)


def test_a_true_recurrence_gets_its_diagnosis_and_only_a_bound(run_of):
    (finding,) = findings(run_of("recurrence"))
    assert (finding["cause"], finding["basis"]) == ("dependency", "bound")
    assert "from the one before, on line" in finding["evidence"][0]
    assert "state = 0.5 * state + from[i]" in finding["evidence"][0]


def advice_on(build, source, *flags):
    payoff("run", "--no-snapshots", "--quiet", "--budget", "60", "-o", "any.payoff",
           build(source, *flags))
    return findings("any.payoff")


def test_each_reduction_is_given_its_own_operator_and_variable(build):
    (finding,) = advice_on(build, "extremes.c")
    clauses = set(re.findall(r"reduction\(.*?\)", finding["advice"]))
    assert clauses == {"reduction(min:least)", "reduction(+:total)"}
    hints = payoff_json("loops", "any.payoff")["loops"][0]["hints"]
    assert hints[0].endswith(finding["advice"])


def test_no_variable_is_guessed_where_a_line_updates_several(build):
    (finding,) = advice_on(build, "extremes.c", "-DON_ONE_LINE")
    assert set(re.findall(r"reduction\(.*?:(.*?)\)", finding["advice"])) == {"RESULT"}


def test_one_change_of_flags_is_one_finding_and_is_never_asked_for_twice(build):
    (finding,) = advice_on(build, "three_loops.c")
    assert finding["cause"] == "build" and finding["advice"].startswith("Build with -O3 -march")
    assert {each["function"] for each in finding["places"]} == {"scale", "shift", "blend"}
    for again in advice_on(build, "three_loops.c", "-O3", "-march=native"):
        assert "-O3" not in again["advice"] and "-march" not in again["advice"]


def test_where_adds_and_multiplies_share_a_port_fusing_them_halves_the_time(run_of):
    run = run_of("unfused")
    if "fma" not in payoff_json("machine", run)["processor"]["extensions"]:
        pytest.skip("this processor has no FMA")
    change_costs(run, "UPDATE insn_cost SET value = 0 WHERE quantity = 'float-multiply'", """
        INSERT INTO insn_cost (machine, form, quantity, value, is_noisy)
        SELECT machine, form, 'float-multiply', 10, 0 FROM insn_cost WHERE quantity = 'slots'
        AND (form GLOB 'addsd*' OR form GLOB 'mulsd*' OR form GLOB 'vfmadd*')""")
    (finding,) = findings(run)
    check(finding, "ports", "unfused")
    assert finding["speedup"] == pytest.approx(1 / (1 - finding["share"] / 2), rel=0.1)
    assert re.search(r"takes 40.00 cycles.*it would take 20.00", finding["evidence"][1])


def test_on_a_narrow_core_a_tiny_loop_is_told_to_unroll(run_of):
    run = run_of("tiny")
    change_costs(run, "UPDATE insn_cost SET value = 0.25 WHERE quantity = 'issue_width'")
    (finding,) = findings(run)
    check(finding, "front-end", "tiny")
    assert "unroll" in finding["advice"]


def test_no_gain_is_modelled_from_an_unknown_cost(run_of):
    run = run_of("quotients")
    change_costs(run, "UPDATE insn_cost SET form = 'another' WHERE form GLOB 'divsd*'")
    (finding,) = findings(run)
    assert (finding["cause"], finding["basis"]) == ("division", "bound")
