"""Comparing runs: matching by name, telling change from noise, and failing a build."""

import random

import pytest

from harness import payoff, payoff_json
from run_builder import RunBuilder, alter, at, make_run


def diff(before, after, *options):
    return payoff_json("diff", make_run(before, "a.payoff"), make_run(after, "b.payoff"), *options)


def verdicts(document, key="function"):
    return {row[key]: row["verdict"] for row in document["rows"]}


def test_each_verdict_and_the_largest_change_first():
    document = diff({"main;fixed": 1000, "main;steady": 500, "main;old": 100, "main;slow": 200},
                    {"main;fixed": 250, "main;steady": 520, "main;fresh": 90, "main;slow": 400})
    assert list(verdicts(document).items()) == [
        ("fixed", "shrank"), ("slow", "grew"), ("old", "gone"), ("fresh", "new"),
        ("main", "same"), ("steady", "within noise")]
    first = document["rows"][0]
    assert [first[f"time_{part}"] for part in ("before", "after", "change")] == [1, 0.25, -0.75]
    assert first["relative_change"] == -0.75
    assert (document["verdict"], document["changed_rows"]) == ("shrank", 4)


def test_text_gives_a_percentage_only_to_a_change_that_stands():
    diff({"main;fixed": 1000, "main;rare": 1}, {"main;fixed": 250, "main;rare": 4})
    table = payoff("diff", "a.payoff", "b.payoff").stdout.split("\n\n")[1]
    assert [" ".join(line.split()) for line in table.splitlines()[1:]] == [
        "1.000 s 0.250 s -0.750 s 1.000 s 0.250 s shrank 75% fixed",
        "0.001 s 0.004 s 0.003 s 0.001 s 0.004 s within noise rare", "All figures are measured."]


def text_rows(*arguments):
    return [" ".join(line.split()) for line in payoff("diff", *arguments).stdout.splitlines()]


def test_a_function_that_makes_fewer_calls_shrank_in_total():
    document = diff({"main;upcase;strlen": 545, "main;upcase": 1, "main;other": 200},
                    {"main;upcase": 1, "main;other": 200})
    assert [(row["function"], row["time_verdict"], row["total_time_verdict"])
            for row in document["rows"][:3]] == [
        ("strlen", "gone", "gone"), ("upcase", "within noise", "shrank"),
        ("main", "same", "shrank")]
    assert ("0.001 s 0.001 s 0.000 s 0.546 s 0.001 s total shrank 99.8% upcase"
            in text_rows("a.payoff", "b.payoff"))


def test_elapsed_time_and_waits_are_compared_though_one_side_never_waited():
    before = RunBuilder(elapsed=13 * 10**8).sample("main", 500).wait("main;poll;usleep", 0.8)
    runs = before.save("a.payoff"), make_run({"main": 500}, "b.payoff", elapsed=5 * 10**8)
    overall = payoff_json("diff", *runs)["overall"]
    assert [[overall[name][part] for part in ("before", "after", "verdict")]
            for name in ("time", "elapsed", "wait_time")] == [
        [0.5, 0.5, "within noise"], [1.3, 0.5, "shrank"], [0.8, 0, "gone"]]
    rows = text_rows(*runs)
    assert "Elapsed time went from 1.300 s to 0.500 s (-61.5%): shrank." in rows
    assert "0.000 s 0.000 s 0.000 s 0.800 s 0.000 s total gone poll" in rows
    payoff("diff", *reversed(runs), "--fail-over", "elapsed=100", status=1)
    assert "elapsed" not in payoff_json("diff", *runs, "--where", "pid = 100")["overall"]


def test_waits_that_a_collector_cannot_see_are_not_taken_for_none():
    before = RunBuilder().sample("main", 500).wait("main", 0.8).save("a.payoff")
    after = make_run({"main": 500}, collector="perf record")
    assert not {"wait_time", "elapsed"} & set(payoff_json("diff", before, after)["overall"])


def test_inclusive_costs_can_be_judged():
    document = diff({"main;a;leaf": 500}, {"main;b;leaf": 500}, "--sort", "total_time")
    assert verdicts(document) == {"a": "gone", "b": "new", "main": "within noise",
                                  "leaf": "within noise"}


def test_the_noise_is_as_documented():
    (row,) = diff({"main": 900}, {"main": 1600})["rows"]
    assert row["noise"] == pytest.approx(3 * (0.9e-3 + 1.6e-3) ** 0.5 + 0.05 * 1.6)


@pytest.mark.parametrize("seed", range(8))
def test_two_draws_from_one_profile_show_no_change(seed):
    generator = random.Random(seed)
    names = [f"f{rank}" for rank in range(1, 300)]
    weights = [1 / rank for rank in range(1, 300)]
    sides = [generator.choices(names, weights, k=count) for count in (5000, 5100)]
    document = diff(*({name: side.count(name) for name in set(side)} for side in sides))
    assert (document["verdict"], document["changed_rows"]) == ("within noise", 0)


def test_a_counted_metric_has_no_noise():
    for path, count in (("a.payoff", 10**9), ("b.payoff", 10**9 + 1)):
        builder = RunBuilder()
        metric = builder.row("metric", name="Ir", unit="count", basis="simulated", is_sampled=0)
        builder.cost(builder.context("main"), metric, 0, count)
        builder.save(path)
    (row,) = payoff_json("diff", "a.payoff", "b.payoff", "--sort", "Ir")["rows"]
    assert (row["Ir_change"], row["noise"], row["verdict"]) == (1, 0, "grew")


def test_counts_from_windows_are_unknown_outside_them_and_are_not_compared():
    builder = RunBuilder().sample("main;seen", 100).sample("main;unseen", 100)
    metric = builder.row("metric", name="Ir", unit="count", basis="simulated in windows",
                         is_sampled=0)
    builder.cost(builder.context("main;seen"), metric, 0, 5000)
    run = builder.save()
    rows = payoff_json("report", run)["rows"]
    assert {row["function"]: row["Ir"] for row in rows if row["time"]} == {"seen": 5000,
                                                                           "unseen": None}
    assert "no metric 'Ir'" in payoff("diff", run, run, "--sort", "Ir", status=2).stderr


def test_a_folder_counts_as_the_mean_of_its_runs():
    for number, count in enumerate((990, 1000, 1010)):
        make_run({"main": count}, f"many/{number}.payoff")
    (row,) = payoff_json("diff", "many", make_run({"main": 1000}))["rows"]
    assert (row["time_before"], row["verdict"]) == (1, "within noise")


def test_the_ranks_of_a_job_add_up():
    for rank, count in enumerate((3000, 1000)):
        make_run({"main": count}, f"job/rank.{rank}.payoff", rank=rank, ranks=2,
                 elapsed=count * 10**6)
    document = payoff_json("diff", "job", make_run({"main": 2000}, elapsed=10**9))
    assert [(row["time_before"], row["verdict"]) for row in document["rows"]] == [(4, "shrank")]
    assert (document["before"]["repeats"], document["overall"]["elapsed"]["before"]) == (1, 3)
    assert "the sum of 2 ranks" in payoff("diff", "job", "job").stdout


def test_a_view_chooses_the_metrics_but_for_its_ratios():
    for path, misses in (("a.payoff", 100), ("b.payoff", 30)):
        builder = RunBuilder()
        for name, count in {"Ir": 9000, "Dr": 500, "Dw": 500, "D1mr": misses, "D1mw": 1}.items():
            metric = builder.row("metric", name=name, unit="count", basis="simulated", is_sampled=0)
            builder.cost(builder.context("main"), metric, 0, count)
        builder.save(path)
    document = payoff_json("diff", "a.payoff", "b.payoff", "--view", "caches")
    (row,) = document["rows"]
    assert (document["metric"], row["D1_misses_change"]) == ("D1_misses", -70)
    assert not [name for name in row if "percent" in name or name.startswith(("Ir", "DL"))]


def test_runs_that_differ_among_themselves_widen_the_noise():
    for folder, counts in (("steady", (9900, 10000, 10100)), ("erratic", (7000, 10000, 13000))):
        for number, count in enumerate(counts):
            make_run({"main": count}, f"{folder}/{number}.payoff")
    after = make_run({"main": 12000})
    assert verdicts(payoff_json("diff", "steady", after)) == {"main": "grew"}
    assert verdicts(payoff_json("diff", "erratic", after)) == {"main": "within noise"}
    payoff("diff", "steady", after, "--fail-over", "time=10", status=1)
    payoff("diff", "erratic", after, "--fail-over", "time=10")


@pytest.mark.parametrize("before, after, limit, status, words", [
    (1000, 1500, "time=10", 1, "time grew by 50%, over the limit of 10%"),
    (1000, 1500, "samples=49.5%", 1, "samples grew by 50%"),
    (1000, 1500, "time=60", 0, "grew"),
    (1000, 500, "time=0", 0, "shrank"),
    (20, 30, "time=10", 0, "but that is within noise"),
    (10, 10, "time", 2, "needs METRIC=PERCENT"),
    (10, 10, "time=-1", 2, "needs METRIC=PERCENT"),
    (10, 10, "time=5x", 2, "needs METRIC=PERCENT"),
    (10, 10, "tiem=5", 2, "Nearest: time"),
])
def test_fail_over(before, after, limit, status, words):
    runs = make_run({"main": before}, "a.payoff"), make_run({"main": after}, "b.payoff")
    done = payoff("diff", *runs, "--fail-over", limit, status=status)
    assert words in (done.stderr if status else done.stdout)


def test_fail_over_does_not_pass_what_it_cannot_judge():
    before = make_run({"main;solve": 1000}, "a.payoff")
    cut = make_run({"main;solve": 10}, "cut.payoff", is_complete=0)
    short = alter(make_run({"main;solve": 10}, "short.payoff"),
                  "INSERT INTO note (text) VALUES ('The counts are incomplete: out of memory.')")
    for after in cut, short:
        payoff("diff", before, after)
        done = payoff("diff", before, after, "--fail-over", "time=5", status=1)
        assert "is incomplete" in done.stderr
    done = payoff("diff", before, make_run({"main;renamed": 5000}), "--fail-over", "time=5",
                  "--where", "function = 'solve'", status=1)
    assert "nothing to judge" in done.stderr


def test_lines_are_matched_though_they_shift_and_the_tree_moves():
    before = RunBuilder().source("prog.c", "load();", "slow();", "store();")
    after = RunBuilder().source("prog.c", "// new", "// lines", "  load();", "fast();", "store();")
    for line, count in enumerate((300, 900, 500), 1):
        before.sample([at("main", line)], count)
    for line, count in enumerate((300, 100, 500), 3):
        after.sample([at("main", line)], count)
    moved = alter(after.save("b.payoff"), "UPDATE file SET path = '/elsewhere/prog.c'")
    document = payoff_json("diff", before.save("a.payoff"), moved, "--by", "line")
    assert verdicts(document, "line") == {3: "within noise", 4: "shrank", 5: "within noise"}


def test_views_filters_and_limits():
    sides = {"main;a": 500, "main;b": 100}, {"main;a": 100, "main;b": 100}
    assert verdicts(diff(*sides, "--view", "timeline"), "second") == {0: "shrank"}
    assert verdicts(diff(*sides, "--where", "function = 'b'")) == {"b": "within noise"}
    assert verdicts(diff(*sides, "--limit", "1")) == {"a": "shrank"}


def test_labels_and_other_machines_are_pointed_out():
    text = payoff("diff", make_run({"main": 200}, "a.payoff", label="old", processor="Zen 3"),
                  make_run({"main": 200}, "b.payoff", processor="Zen 5")).stdout
    assert "a.payoff (old)" in text and "different processors: Zen 3, and Zen 5" in text
