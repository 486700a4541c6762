"""--own and --hide, on runs whose every answer is known."""

import random

import pytest

from harness import payoff, payoff_json, report
from run_builder import Frame, RunBuilder, alter, at, make_run

MAIN = at("main", 5)
MALLOC = at("malloc", module="libc.so.6", address=1)
BRK = at("brk", module="libc.so.6", address=2)
START = at("__libc_start_main", module="libc.so.6", address=3)
SORT_WITH_LAMBDA = Frame((("std::sort", "algo.h", 9), ("std::less", "algo.h", 3),
                          ("compare", "prog.c", 12)))
MAIN_IN_VECTOR = Frame((("main", "prog.c", 7), ("std::vector::at", "algo.h", 1)))


@pytest.fixture
def run():
    return alter(make_run({
        (START, MAIN): 1, (START, MAIN, MALLOC): 2, (START, MAIN, MALLOC, BRK): 4,
        (START, MAIN, at("std::sort", 2, "algo.h")): 8, (START, MAIN, SORT_WITH_LAMBDA): 16,
        (START, MAIN_IN_VECTOR): 32, (START,): 64, ("[truncated]", MALLOC): 128,
    }), "UPDATE file SET is_user = 0 WHERE path GLOB '*.h'")


def samples(run, by, *options):
    return {row[by]: row["samples"] for row in report(run, by, *options) if row["samples"]}


def test_own_charges_all_other_code_to_the_users(run):
    assert samples(run, "stack", "--own") == {
        "main": 47, "main;compare": 16, "[hidden]": 64, "[truncated]": 128}
    assert samples(run, "line", "--own") == {5: 15, 7: 32, 12: 16, None: 192}
    assert samples(run, "function", "--own")["compare"] == 16


@pytest.mark.parametrize("glob, expected", [
    ("malloc", {"main": 35, "brk": 4, "[truncated]": 128}),
    ("libc.so*", {"main": 39, "[hidden]": 64, "[truncated]": 128}),
    ("/bin/libc.so.6", {"main": 39, "[hidden]": 64}),
    ("std::*", {"main": 41, "compare": 16, "malloc": 130}),
    ("algo.h", {"main": 41, "compare": 16}),
    ("main", {"__libc_start_main": 97, "malloc": 130}),
])
def test_hide_takes_a_function_a_module_or_a_file(run, glob, expected):
    found = samples(run, "function", "--hide", glob)
    assert found.items() >= expected.items() and sum(found.values()) == 255


def test_a_glob_that_matches_nothing_is_pointed_out(run):
    notes = payoff_json("report", run, "--hide", "malloc", "--hide", "mallok")["notes"]
    assert [note for note in notes if "--hide" in note] == [
        "--hide 'mallok' matches no function, file or module of this run."]


def test_they_work_with_filters_trees_exports_and_diff(run):
    assert samples(run, "function", "--own", "--where", "function = 'main' and t < 1") == {
        "main": 47}
    tree = payoff_json("report", run, "--own", "--tree")["rows"]
    assert [(row["depth"], row["function"]) for row in tree] == [
        (0, "[truncated]"), (0, "[hidden]"), (0, "main"), (1, "compare")]
    assert "main;compare 16\n" in payoff("export", run, "--own", "--to", "folded").stdout
    rows = payoff_json("diff", run, run, "--hide", "libc*")["rows"]
    assert "main" in str(rows) and "malloc" not in str(rows)


def test_calls_are_not_handed_to_the_caller():
    builder = RunBuilder()
    calls = builder.row("metric", name="calls", unit="count", basis="simulated")
    builder.cost(builder.context([MAIN]), calls, 0, 1)
    builder.cost(builder.context([MAIN, MALLOC]), calls, 0, 50)
    assert [row["calls"] for row in report(builder.save(), "function", "--own")] == [1]


def test_hiding_is_the_same_as_never_having_had_the_frames():
    chance = random.Random(1)
    stacks = {("root", *chance.choices("abcde", k=chance.randrange(8))) for _ in range(80)}
    whole, without = RunBuilder(), RunBuilder()
    for count, stack in enumerate(sorted(stacks), 1):
        whole.sample(stack, count)
        without.sample([name for name in stack if name not in "bd"], count)
    whole, without = whole.save("whole.payoff"), without.save("without.payoff")
    for options in ([], ["--tree"], ["--bottom-up"], ["--callers", "c"]):
        found = payoff_json("report", whole, "--hide", "[bd]", *options)["rows"]
        expected = payoff_json("report", without, *options)["rows"]
        assert sorted(map(str, found)) == sorted(map(str, expected))


def test_inlined_code_with_no_line_goes_with_its_function():
    def inlined(name, file, line):
        return (Frame((("main", "prog.c", 1), ("<u8>::fmt", "lib/fmt.rs", 2), (name, file, line))),)
    run = make_run({inlined("mine", "prog.c", 5): 1, inlined("mine", None, None): 2,
                    inlined("<T>::cmp", "lib/cmp.rs", 3): 4, inlined("<T>::cmp", None, None): 8,
                    inlined("<T>::seen_nowhere_else", None, None): 16})
    assert samples(run, "inline", "--where", "own") == {"mine": 3}
