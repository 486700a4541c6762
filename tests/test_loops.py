"""`payoff loops`, on loops whose figures are known. bench/ checks the cycles against real ones."""

import csv
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness import line_of, payoff, payoff_json
from run_builder import alter

SOURCE = "loop_kernels.c"


@pytest.fixture(scope="module")
def shapes(build):
    return build("loop_shapes.S", "-shared", "-nostdlib")


@pytest.fixture(scope="module")
def kernels(build):
    return build(SOURCE, "-fno-tree-vectorize", "-fno-ipa-cp")


@pytest.fixture(scope="module")
def recorded(kernels, tmp_path_factory):
    run = tmp_path_factory.mktemp("loops") / "kernels.payoff"
    payoff("run", "--quiet", "--budget", "60", "-o", run, kernels, "go")
    return run


def loops(target, function, *options):
    return payoff_json("loops", target, "--function", function, *options)["loops"]


def only_loop(target, function, *options):
    (loop,) = loops(target, function, *options)
    return loop


def test_a_chain_is_the_bound_and_is_marked_on_its_instructions(shapes):
    loop = only_loop(shapes, "chain")
    assert (loop["bound"], loop["innermost"], loop["share"]) == ("dependency", True, None)
    assert loop["cycles"] == max(loop["bounds"].values())
    assert loop["is_noisy"] or loop["cycles"] == pytest.approx(12, rel=0.1)
    assert [row["on_chain"] for row in loop["instructions"]] == [True] * 4 + [False] * 2
    assert sum(link["latency"] for link in loop["chain"]) == pytest.approx(loop["cycles"], abs=0.01)

    lines = payoff("loops", shapes, "--function", "chain").stdout.splitlines()
    assert ["imul" in line for line in lines if "0x" in line and " * " in line] == [True] * 4


def test_the_work_of_an_iteration_is_counted(shapes):
    loop = only_loop(shapes, "triad")
    counts = {"flops": 4, "load_bytes": 32, "store_bytes": 16, "adds": 1, "multiplies": 1,
              "fmas": 0, "unroll": 1, "elements": 2, "vector_ratio": 1, "instruction_count": 8}
    assert counts.items() <= loop.items()
    assert [(stream["walk"], stream["stride"]) for stream in loop["streams"]] == [("unit", 16)] * 3
    assert loop["vector_efficiency"] in (1, 0.5, 0.25)
    assert loop["vector"]["stores"] == {"ratio": 1, "efficiency": loop["vector_efficiency"]}
    assert only_loop(shapes, "triad_unrolled")["elements"] == 4


def test_a_division_and_a_stride_are_named(shapes):
    loop = only_loop(shapes, "quotients")
    assert loop["bound"] == "divider" and loop["vector_ratio"] == 0
    assert loop["vector"]["adds"] == {"ratio": None, "efficiency": None}
    (stream,) = loop["streams"]
    assert (stream["walk"], stream["stride"], stream["used_bytes"]) == ("strided", 200, 8)
    assert loop["what_if"]["no_divider"]["speedup"] > 1.5
    lifted = loop["what_if"]["bound_lifted"]
    assert lifted["cycles"] == sorted(loop["bounds"].values())[-2]


def test_each_path_has_its_own_figures(shapes):
    loop = only_loop(shapes, "forked")
    assert loop["path_count"] == 2
    plain, dividing = sorted(loop["paths"], key=lambda path: path["flops"])
    assert (plain["instruction_count"], dividing["instruction_count"]) == (5, 6)
    assert dividing["bound"] == "dependency" and dividing["cycles"] > 3 * plain["cycles"]
    listings = [payoff("loops", shapes, "--function", "forked", "--path", path).stdout
                for path in (1, 2, 3)]
    assert sorted("divsd" in text for text in listings[:2]) == [False, True]
    assert "no path 3" in listings[2]


def test_a_call_on_any_path_bars_vectors(shapes):
    loop = only_loop(shapes, "rarely_calls")
    assert [path["calls"] for path in loop["paths"]] == [0, 1]
    assert loop["what_if"]["vectorized"]["speedup"] is None


def test_an_instruction_of_unknown_cost_makes_a_lower_bound(shapes):
    loop = only_loop(shapes, "privileged")
    assert loop["is_lower_bound"] and [row["form"] for row in loop["unknown"]] == ["wrmsr"]
    assert loop["instructions"][0]["throughput"] is None
    assert all(outcome["speedup"] is None for outcome in loop["what_if"].values())
    assert ">=" in payoff("loops", shapes, "--function", "privileged").stdout.splitlines()[3]


def test_the_parts_of_a_source_loop_are_told_apart(shapes):
    parts = loops(shapes, "parts")
    assert parts[0]["part"] == "main" and {part["main"] for part in parts} == {parts[0]["address"]}
    parts.sort(key=lambda part: int(part["address"], 16))
    assert [part["part"] for part in parts] == ["peeled", "main", "remainder", "version"]


def test_the_pipeline_shows_each_multiply_waiting_for_the_last(shapes):
    events = only_loop(shapes, "chain", "--pipeline", "--iterations", "3")["pipeline"]
    assert len(events) == 18
    multiplies = [position for position in range(18) if position % 6 < 4]
    for before, position in zip(multiplies, multiplies[1:]):
        assert events[position]["waited_for_input"] == before
        assert events[position]["started"] >= events[before]["completed"]
    text = payoff("loops", shapes, "--function", "chain", "--pipeline").stdout
    (row,) = [line for line in text.splitlines() if line.startswith("  2.1 ")]
    assert row.endswith("1.4") and ".=" in row


def test_a_loop_clusters_with_its_kin_and_with_no_other(shapes):
    found = payoff_json("loops", shapes, "--cluster")
    by_function = {loop["function"]: loop for loop in found["loops"]}
    assert by_function["triad"]["cluster"] == by_function["triad_unrolled"]["cluster"]
    assert len({by_function[name]["cluster"] for name in ("triad", "chain", "quotients")}) == 3
    assert sum(len(cluster["loops"]) for cluster in found["clusters"]) == len(found["loops"])
    assert "division" in payoff("loops", shapes, "--cluster").stdout


def test_a_runs_loops_have_the_time_that_report_gives_them(recorded):
    found = payoff_json("loops", recorded)["loops"]
    (summing,) = [loop for loop in found if loop["function"] == "sum"]
    assert (summing["line"], summing["bound"]) == (line_of(SOURCE, "the loop of sum"), "dependency")
    report = payoff_json("report", recorded, "--by", "function", "--where", "loop is not null")
    assert found[0]["time"] == pytest.approx(report["rows"][0]["time"])
    assert found[-1]["cumulative_share"] == pytest.approx(sum(loop["share"] for loop in found))

    table = list(csv.DictReader(payoff("loops", recorded, "--csv").stdout.splitlines()))
    assert [row["address"] for row in table] == [loop["address"] for loop in found]
    assert float(table[0]["cycles"]) == pytest.approx(found[0]["cycles"], abs=0.001)


def test_what_ifs_add_up_over_a_run(recorded):
    found = payoff_json("loops", recorded)
    summed = found["what_if"]["no_chain"]
    chosen = [loop for loop in found["loops"]
              if loop["address"] in {step["address"] for step in summed["steps"]}]
    assert {"sum", "recur"} <= {loop["function"] for loop in chosen}
    assert summed["coverage"] == pytest.approx(sum(loop["share"] for loop in chosen))
    saved = sum(loop["share"] * (1 - 1 / loop["what_if"]["no_chain"]["speedup"]) for loop in chosen)
    assert 1 < summed["speedup"] <= 1.01 / (1 - saved)  # less, if it also waited
    speedups = [step["speedup"] for step in summed["steps"]]
    assert speedups == sorted(speedups) and speedups[-1] == summed["speedup"]


@pytest.mark.parametrize("options", [[], ["--function", "sum", "--pipeline"], ["--cluster"]])
def test_text_fits_100_columns(recorded, options, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    text = payoff("loops", recorded, *options).stdout
    assert max(map(len, text.splitlines())) <= 100
    assert "loop_kernels.c:" in text and "modelled" in text


def test_a_run_from_another_processor_is_never_measured(recorded, tmp_path, monkeypatch):
    cycles = only_loop(recorded, "sum")["cycles"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    shutil.copy(recorded, "foreign.payoff")
    with sqlite3.connect("foreign.payoff") as run:
        run.execute("UPDATE machine SET key = 'another'")
    assert only_loop("foreign.payoff", "sum")["cycles"] == cycles

    with sqlite3.connect("foreign.payoff") as run:
        run.execute("DELETE FROM insn_cost")
    found = payoff_json("loops", "foreign.payoff", "--function", "sum")
    assert (found["loops"][0]["cycles"], found["loops"][0]["flops"]) == (None, 1)
    assert "another kind of processor" in " ".join(found["notes"])
    assert "addsd" in payoff("loops", "foreign.payoff", "--function", "sum", "--pipeline").stdout
    assert not (tmp_path / "empty").exists()


def test_a_recording_from_this_processor_gets_its_costs_measured(record, kernels):
    assert only_loop(record(kernels, "go"), "sum")["bound"] == "dependency"


@pytest.mark.parametrize("compiler, flags, function, words", [
    ("gcc", ["-O0"], "axpy", "-O2"),
    ("gcc", ["-O1"], "axpy", "-O3"),
    ("gcc", ["-O1"], "sum", "#pragma omp simd"),
    ("gcc", ["-O1"], "divide", "reciprocal"),
    ("gcc", ["-O1"], "damp", "1.0f"),
    ("clang", ["-O2"], "sum", "-fopenmp-simd"),
])
def test_hints_are_in_the_compilers_own_terms(build, compiler, flags, function, words):
    loop = loops(build(SOURCE, *flags, compiler=compiler), function)[0]
    assert words in " ".join(loop["hints"])
    assert {"gcc": "GNU C", "clang": "clang"}[compiler] in loop["compiler"]
    assert compiler == "clang" or flags[0] in loop["flags"]


def test_a_true_recurrence_is_not_told_to_vectorise(kernels):
    loop = only_loop(kernels, "recur")
    assert loop["what_if"]["vectorized"]["cycles"] is None
    assert loop["what_if"]["vectorized"]["obstacle"]
    assert not any("vector" in hint for hint in loop["hints"])


def test_what_is_no_binary_is_refused_with_the_reason(shapes):
    Path("script").write_text("#!/bin/sh\n")
    assert "neither a run file nor an ELF" in payoff("loops", "script", status=1).stderr

    arm = bytearray(shapes.read_bytes())
    arm[18:20] = (183).to_bytes(2, "little")
    Path("arm").write_bytes(arm)
    assert "not for x86-64" in payoff("loops", "arm", status=1).stderr

    Path("cut").write_bytes(shapes.read_bytes()[:100])
    assert "cut" in payoff("loops", "cut", status=1).stderr

    subprocess.run(["gcc", "-c", "-xc", "-", "-o", "empty.o"], input=b"int f() {}", check=True)
    assert "Link it" in payoff("loops", "empty.o", status=1).stderr


def test_a_function_may_be_missing_or_have_no_loop(shapes):
    assert "triad" in payoff("loops", shapes, "--function", "traid", status=2).stderr
    assert loops(shapes, "straight") == []
    assert "No loops" in payoff("loops", shapes, "--function", "straight").stdout
    assert payoff("loops", shapes, "--function", "straight", "--csv").stdout.startswith("function,")


@pytest.mark.parametrize("processor, is_modelled", [("NULL", True), ("'Pentium'", False)])
def test_an_imported_run_is_from_another_processor_only_if_it_says_so(build, record, processor,
                                                                      is_modelled):
    run = alter(record(build("page_subject.c"), 20_000), f"""
        DELETE FROM cache; DELETE FROM machine; UPDATE recording SET processor = {processor}""")
    document = payoff_json("loops", run)
    assert (document["loops"][0]["cycles"] is not None) == is_modelled
    assert ("another kind of processor (Pentium)" in " ".join(document["notes"])) != is_modelled
