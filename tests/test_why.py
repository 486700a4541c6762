"""payoff why, and the split in the other commands, on runs whose replays are made by hand."""

import csv
import io
import random

import pytest
from harness import payoff, payoff_json, report
from pytest import approx
from run_builder import PERIOD, Frame, RunBuilder, at, make_run

PARTS = ("memory", "branches", "fetch", "core")
LOAD, BRANCH = at("lookup", 2, address=0x20), at("lookup", 3, address=0x28)


def replay(builder, name, samples, split=None, frame=None, **columns):
    builder.sample([frame or at(name, 1, address=0x10)], samples)
    function = builder.row("function", module=builder.row("module", path="/bin/prog"), name=name)
    figures = dict(zip(PARTS, split), basis="measured", windows=50, error=0.02,
                   contention=0) if split else {}
    builder.insert("replay", **{"function": function, "time": samples * PERIOD,
                                "is_apportioned": 0, **figures, **columns})
    return builder


def mixed(prefetch=0.5, **gain):
    """lookup has 60% of the time, parse 30%, and flush 10% that was not measured."""
    builder = RunBuilder().source("prog.c", "int f() {", "  x = table[i].key;", "  if (x & 1)")
    replay(builder, "lookup", 600, (0.7, 0.1, 0, 0.2), LOAD, ipc=0.5, core_ipc=2.5,
           core_limit="throughput")
    replay(builder, "parse", 300, (0.1, 0.4, 0.1, 0.4), ipc=2)
    replay(builder, "flush", 100, problem="its windows made system calls")
    table = builder.row("object", kind="global", name="table", variable="table")
    datum = builder.row("datum", object=table, field="key", is_written=0, is_atomic=0,
                        is_estimate=0)
    lookup = builder.row("function", module=builder.row("module", path="/bin/prog"), name="lookup")
    builder.insert("replay_site", frame=builder.frame(LOAD), function=lookup, kind="memory",
                   share=0.65, datum=datum, miss_rate=0.9)
    builder.insert("replay_site", frame=builder.frame(BRANCH), function=lookup, kind="branch",
                   share=0.1)
    builder.insert("replay_gain", **{"frame": builder.frame(LOAD), "kind": "prefetch",
                                     "share": prefetch, "error": 0.03, "is_bound": 0, **gain})
    return builder


def text_of(*arguments):
    return " ".join(payoff(*arguments).stdout.split())


def test_the_programs_split_weighs_the_measured_functions_by_their_time():
    why = payoff_json("why", mixed().save())
    assert why["covered"] == approx(0.9) and why["basis"] == "measured"
    assert why["split"] == approx({"memory": 0.5, "branches": 0.2, "fetch": 1 / 30, "core": 4 / 15})
    assert why["unmeasured"] == [
        {"share": approx(0.1), "problem": "its windows made system calls", "function": "flush"}]
    lookup, _, flush = why["functions"]
    assert (lookup["instructions_per_cycle"], lookup["core_limit"]) == (0.5, "throughput")
    assert [(s["kind"], s["line"], s["object"], s["field"]) for s in lookup["sites"]] == [
        ("memory", 2, "table", "key"), ("branch", 3, None, None)]
    assert lookup["prefetch"]["speedup"] == approx(1 / 0.7)
    assert (flush["basis"], flush["split"], flush["instructions_per_cycle"]) == (None, None, None)


def test_text_names_the_access_and_says_what_was_not_measured():
    text = text_of("why", mixed().save())
    assert "memory 50%, branches 20%, fetch 3%, core 27% (measured in 90% of user time)" in text
    assert "Not measured: 10%, in flush, because its windows made system calls." in text
    assert "65% prog.c:2 memory: table (field key), 90% missing L2 x = table[i].key;" in text
    assert "saves 50% of its time, or 1.43x in all" in text
    assert "10.0% - - - - - unknown flush" in text


def test_a_gain_within_its_noise_is_none_and_a_chases_is_a_bound():
    noisy = mixed(prefetch=0.05).save()
    assert "saved nothing beyond noise" in text_of("why", noisy)
    assert payoff_json("why", noisy)["functions"][0]["prefetch"]["speedup"] == 1
    assert "That is a bound" in text_of("why", mixed(is_bound=1).save())


def test_the_copies_of_an_unrolled_access_are_one_site():
    builder = mixed()
    builder.database.execute("UPDATE replay_site SET share = 0.4 WHERE kind = 'memory'")
    builder.database.execute(
        "INSERT INTO replay_site (frame, function, kind, share, datum) "
        "SELECT ?, function, kind, 0.25, datum FROM replay_site WHERE kind = 'memory'",
        [builder.frame(at("lookup", 2, address=0x40))])
    sites = payoff_json("why", builder.save())["functions"][0]["sites"]
    assert [site["share"] for site in sites] == approx([0.65, 0.1])


def test_what_other_threads_cost_is_said_even_if_unknown():
    shared = replay(RunBuilder(), "count", 100, (0.7, 0, 0, 0.3), contention=0.6).save()
    assert "loses 60% of its time to other threads" in text_of("why", shared)
    alone = replay(RunBuilder(), "count", 100, (0.1, 0, 0, 0.9), contention=None).save("b.payoff")
    assert "what other threads cost it is unknown" in text_of("why", alone)


def test_csv_leaves_the_unknown_empty():
    rows = list(csv.DictReader(io.StringIO(payoff("why", "--csv", mixed().save()).stdout)))
    assert [(row["function"], row["memory"], row["basis"]) for row in rows] == [
        ("lookup", "0.7", "measured"), ("parse", "0.1", "measured"), ("flush", "", "")]


def test_a_function_is_chosen_by_its_name_or_by_one_inlined_in_it():
    builder = mixed()
    builder.sample([at("main", 1), Frame((("parse", "prog.c", 1), ("digit", "prog.c", 3)))])
    run = builder.save()
    for name in ("parse", "digit"):
        chosen = payoff_json("why", run, "--function", name)["functions"]
        assert [function["function"] for function in chosen] == ["parse"]
    assert "lookup" in payoff("why", run, "--function", "lookpu", status=2).stderr
    assert "no time of its own" in payoff("why", run, "--function", "main", status=1).stderr


def test_a_run_that_was_only_sampled_has_no_split():
    run = make_run({"main;work": 200})
    why = payoff_json("why", run)
    assert (why["covered"], why["split"], why["functions"][0]["split"]) == (0, None, None)
    assert "unknown, because the program was only sampled" in text_of("why", run)
    assert "payoff run" in payoff("report", run, "--metrics", "memory_time", status=2).stderr


def test_simulated_and_pooled_figures_never_pass_for_a_functions_measurement():
    builder = replay(RunBuilder(), "hot", 500, (0, 0.8, 0, 0.2), basis="simulated",
                     problem="the predictor learns too little")
    replay(builder, "small", 500, (0.4, 0, 0, 0.6), basis="pooled", problem="it had few windows")
    run = builder.save()
    why = payoff_json("why", run)
    assert why["covered"] == approx(0.5) and why["split"]["branches"] == 0
    assert [(f["basis"], bool(f["split"])) for f in why["functions"]] == [
        ("simulated", True), (None, False)]
    assert why["pooled"]["split"]["memory"] == approx(0.4)
    assert "(simulated, because the predictor learns too little)" in text_of("why", run)
    rows = report(run, "function", "--metrics", "time,branch_time")
    assert [row["branch_time"] for row in rows] == [None, None]


@pytest.mark.parametrize("split", [(2, 0, 0, -1), (0, 0, 0, 0), (None, 0.5, 0, 0.5)])
def test_a_nonsensical_split_is_unknown(split):
    why = payoff_json("why", replay(RunBuilder(), "f", 100, split).save())
    assert why["split"] is None and why["functions"][0]["problem"]


def test_any_runs_together_account_for_all_their_time():
    rng = random.Random(15)
    runs, memory, measured, whole = [], 0, 0, 0
    for number in range(4):
        builder = RunBuilder()
        for name in rng.sample("abcdef", 4):
            samples, part = rng.randrange(1, 300), rng.random()
            is_measured = rng.random() < 0.7
            replay(builder, name, samples, is_measured and (part, 0, 0, 1 - part),
                   problem=None if is_measured else f"reason {number}")
            whole += samples
            measured += samples * is_measured
            memory += samples * is_measured * part
        runs.append(builder.save(f"{number}.payoff"))
    why = payoff_json("why", *runs)
    assert why["covered"] == approx(measured / whole)
    assert why["split"]["memory"] == approx(memory / measured)
    assert sum(gap["share"] for gap in why["unmeasured"]) == approx(1 - measured / whole)


def test_a_simulated_run_is_priced():
    builder = RunBuilder(collector="simulator", rate=None)
    builder.database.execute("DELETE FROM metric")
    for name, amount in {"Ir": 300, "D1mr": 10, "DLmr": 5, "Bcm": 20}.items():
        metric = builder.row("metric", name=name, unit="count", basis="simulated", is_sampled=0,
                             has_callers=0)
        builder.cost(builder.context([LOAD]), metric, 0, amount)
    why = payoff_json("why", builder.save())
    assert (why["basis"], why["covered"]) == ("simulated", None)
    assert why["split"] == approx({"memory": 0.6, "branches": 0.3, "fetch": 0, "core": 0.1})


def test_codeanalysts_views_have_the_time_lost():
    run = mixed().save()

    def view(name, metric):
        rows = payoff_json("report", run, "--view", name)["rows"]
        return [(row["function"], row[metric]) for row in rows]
    assert view("data-access", "memory_time") == [
        ("lookup", approx(0.42)), ("parse", approx(0.03)), ("flush", None)]
    assert view("branch", "branch_time")[:2] == [("parse", approx(0.12)), ("lookup", approx(0.06))]
    assert dict(view("ipc", "ipc")) == {"lookup": approx(0.5), "parse": approx(2), "flush": None}
    (module,) = report(run, "module", "--metrics", "replayed_time,replayed_ipc")
    assert (module["replayed_time"], module["replayed_ipc"]) == (approx(0.9), approx(1))
    lines = report(run, "line", "--metrics", "time,memory_time")
    assert {row["memory_time"] for row in lines} == {None}


def test_annotate_has_the_split():
    annotate = "annotate", mixed().save(), "--function", "lookup"
    assert "memory 70%, branches 10%, fetch 0%, core 20% (measured" in text_of(*annotate)
    assert payoff_json(*annotate)["functions"][0]["why"]["split"]["memory"] == approx(0.7)


def test_the_pages_bars_lead_to_the_lines(page_of):
    page = page_of(mixed().save(), view="why")
    assert "Not measured: 10" in page.text()
    assert page.texts(".card:nth-child(2) .split a") == ["memory 70%", "", "core 20%"]
    page.click(".card:nth-child(2) .split a.branches")
    state = page.state()
    assert (state["view"], state["function"], state["line"]) == ("source", "lookup", "3")
