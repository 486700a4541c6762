"""Each remedy finds its fault, at the user's own line, and offers nothing where there is none."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, findings, line_of, payoff, payoff_json, report
from run_builder import alter


def place(finding):
    return finding["cause"], finding["function"], Path(finding["file"]).name, finding["line"]


@pytest.fixture
def faults(build):
    return build("faults.c", "-fno-tree-vectorize", "-lm")


@pytest.mark.parametrize("fault, cause, function, marker", [
    ("powers", "call", "powers", "the call of pow"),
    ("scratch_blocks", "allocation", "scratch_blocks", "the call of malloc"),
    ("quotients", "division", "quotients", "the loop of quotients"),
    ("polynomial", "scalar", "evaluate", "the loop of the polynomial"),
    ("tiny_calls", "call", "tiny_calls", "the call of mix"),
])
def test_a_fault_is_found_at_its_line(faults, record, fault, cause, function, marker):
    first = findings(record(faults, fault, "0.4"))[0]
    assert place(first) == (cause, function, "faults.c", line_of("faults.c", marker))
    assert marker in first["source"]
    assert first["evidence"] and first["advice"]


def test_inlining_has_a_modelled_gain(faults, record):
    first = findings(record(faults, "tiny_calls", "0.4"))[0]
    assert (first["cause"], first["basis"]) == ("call", "modelled")
    assert 1.1 < first["speedup"] < 8


def test_a_growing_vector_and_its_freeing_are_one_finding(build, record):
    found = findings(record(build("../../bench/cases/routes.cpp")))
    (only,) = [finding for finding in found if finding["cause"] == "allocation"]
    assert only["function"] == "list_neighbours" and only["share"] > 0.6


def test_what_the_compiler_writes_for_a_class_is_blamed_on_its_user(build, record):
    first = findings(record(build("../../bench/cases/subnets.cpp")))[0]
    assert (first["cause"], first["function"]) == ("allocation", "count_allowed")


def test_both_samplers_lead_to_the_same_advice(faults, record, sampler):
    first = findings(record(faults, "powers", "0.8", sampler=sampler))[0]
    assert (first["cause"], first["function"]) == ("call", "powers")


def test_integer_division_gets_advice_for_integers(faults, record):
    first = findings(record(faults, "remainders", "0.4"))[0]
    assert first["cause"] == "division"
    assert "power of two" in first["advice"]


def test_a_loop_with_nothing_to_mend_has_no_finding(faults, record):
    assert findings(record(faults, "counting", "0.3")) == []


def test_a_vectorised_loop_is_not_called_scalar(build, record):
    run = record(build("faults.c", "-O3", "-lm"), "polynomial", "0.3")
    assert [finding for finding in findings(run) if finding["cause"] == "scalar"] == []


def test_findings_are_ranked_by_time_and_bounded_by_it(faults, record):
    run = record(faults, "scratch_blocks", "0.2", "powers", "0.5", "counting", "0.3")
    first, second = findings(run)
    assert (first["function"], second["function"]) == ("powers", "scratch_blocks")
    assert 0.4 < first["share"] < 0.55
    assert first["basis"] == "bound"
    assert first["speedup"] == pytest.approx(1 / (1 - first["share"]), rel=0.2)
    assert first["speedup_range"] == [1, first["speedup"]]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_unoptimised_build_has_one_finding_with_a_counted_gain(build, record, compiler):
    run = record(build("faults.c", "-O0", "-lm", compiler=compiler), "polynomial", "0.2",
                 "tiny_calls", "0.1")
    (only,) = findings(run)
    assert (only["cause"], only["function"]) == ("unoptimized", "evaluate")
    least, most = only["speedup_range"]
    assert only["basis"] == "modelled"
    assert least < only["speedup"] < most and 1.3 < only["speedup"] < 10


def test_frame_pointers_do_not_make_a_build_unoptimised(build, record):
    program = build("faults.c", "-fno-omit-frame-pointer", "-lm", compiler="clang")
    causes = [finding["cause"] for finding in findings(record(program, "quotients", "0.3"))]
    assert causes == ["division"]


def test_a_rust_debug_build_is_told_to_use_release(build, record):
    found = findings(record(build("boxes.rs", "-Copt-level=0", "-Cdebug-assertions")))
    assert any(finding["cause"] == "unoptimized" and "--release" in finding["advice"]
               for finding in found)


@pytest.mark.parametrize("source, flags, cause, function, marker", [
    ("vectors.cpp", (), "allocation", "collect", "the vector"),
    ("vectors.cpp", ("-fno-inline",), "allocation", "collect", "the vector"),
    ("vectors.cpp", ("-static",), "allocation", "collect", "the vector"),
    ("boxes.rs", (), "allocation", "boxes::collect", "the vector"),
    ("powers.f90", ("-fno-inline",), "call", "physics::radiate", "the power"),
])
def test_findings_point_past_the_standard_library(build, record, source, flags, cause, function,
                                                  marker):
    found = [each for each in findings(record(build(source, *flags))) if each["cause"] == cause]
    assert place(found[0]) == (cause, function, source, line_of(source, marker))


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_without_debug_information_the_function_is_still_named(build, record, flags):
    program = build("faults.c", "-g0", *flags, "-lm")
    document = payoff_json("advise", record(program, "powers", "0.3"))
    first = document["findings"][0]
    assert (first["cause"], first["function"]) == ("call", "powers")
    assert first["file"] is None and first["line"] is None
    assert any("-g" in note for note in document["notes"])


def test_a_loop_with_no_line_is_named_by_its_address(build, record):
    run = record(build("faults.c", "-g0", "-fno-tree-vectorize", "-lm"), "quotients", "0.3")
    address = payoff_json("loops", run)["loops"][0]["address"]
    assert f"division in quotients, the loop at {address} in faults" in payoff("advise", run).stdout


def test_user_code_decides_what_is_advised_on(faults, record):
    run = record(faults, "powers", "0.3", options=["--user-code", "elsewhere/*.c"])
    document = payoff_json("advise", run)
    assert document["findings"] == []
    assert any("--user-code" in note for note in document["notes"])
    assert findings(record(faults, "powers", "0.3", options=["--user-code", "programs/*.c"]))


def test_under_make_the_advice_names_the_process(faults):
    shutil.copy(faults, "the_test")
    Path("Makefile").write_text("test:\n\tls > /dev/null\n\t./the_test powers 0.4\n")
    summary = payoff("-o", "make.payoff", "make", "test").stderr
    assert "process the_test" in summary
    assert findings("make.payoff")[0]["process"] == "the_test"


def test_too_few_samples_give_a_warning_and_no_finding(faults, record):
    document = payoff_json("advise", record(faults, "powers", "0.03", options=["-F", "100"]))
    assert document["findings"] == []
    assert any("few samples" in note or "No samples" in note for note in document["notes"])


def test_text_and_csv_hold_the_same_finding(faults, record):
    run = record(faults, "powers", "0.3")
    line = line_of("faults.c", "the call of pow")
    assert f"1. call in powers, faults.c:{line}" in payoff("advise", run).stdout
    row = next(csv.DictReader(payoff("advise", "--csv", run).stdout.splitlines()))
    assert (row["cause"], row["line"], row["basis"]) == ("call", str(line), "bound")


def test_the_example_has_its_two_faults_until_they_are_fixed(record):
    def faults_of(*flags):
        subprocess.run(["gcc", "-O2", "-g", ROOT / "examples/particles.c", *flags, "-lm"],
                       check=True)
        return {(found["cause"], found["function"]) for found in findings(record("./a.out"))}

    intended = {("allocation", "neighbours"), ("call", "drag")}
    assert intended <= faults_of()
    assert not intended & faults_of("-DFIXED")


def test_hot_code_that_was_only_sampled_is_unexplained_with_the_reason(faults, record):
    run = record(faults, "counting", "0.3")
    (only,) = payoff_json("advise", run)["findings"]
    assert (only["cause"], only["function"], only["speedup"]) == ("unexplained", "counting", None)
    assert "only sampled" in only["evidence"][0] and only["share"] > 0.8


def test_a_bound_is_worded_as_a_share_of_the_run(faults, record):
    text = " ".join(payoff("advise", record(faults, "powers", "0.3")).stdout.split())
    assert re.search(r"up to \d+% of the run is at stake \(bound\)", text)
    assert "x as fast" not in text


@pytest.mark.parametrize("fault, function, is_quadratic", [
    ("seats", "take_seat", True), ("appends", "append", True), ("lookups", "find", False)])
def test_a_search_is_quadratic_only_if_its_stretch_grows(build, record, fault, function,
                                                         is_quadratic):
    found = payoff_json("advise", record(build("rescans.c"), fault, options=["-F", "4000"]))
    found = found["findings"][0]
    assert (found["function"], found["cause"] == "quadratic") == (function, is_quadratic)


def test_a_library_is_blamed_by_what_the_user_called(build, record):
    first = findings(record(build("streams.cpp")))[0]
    assert (first["cause"], first["function"]) == ("call", "to_number")
    assert "from_chars" in first["advice"] and "dynamic_cast" not in " ".join(first["evidence"])


def test_allocation_at_many_sites_is_one_finding_with_each_sites_own_share(build, record):
    found = findings(record(build("many_sites.c")))
    (only,) = [each for each in found if each["cause"] == "allocation"]
    shares = [each["share"] for each in only["places"]]
    assert len(shares) == 8 and max(shares) < only["share"] / 3 and only["share"] > 0.5


def test_the_faults_of_memory_that_is_kept_are_not_the_allocators(build, record):
    run = record(build("scattered.c"), "grow")
    states = {row["state"]: row["samples"] for row in report(run, "state")}
    if states.get("fault", 0) < max(sum(states.values()) / 2, 30):
        pytest.skip("page faults are quick here, or cannot be told from other work")
    first = payoff_json("advise", run)["findings"][0]
    assert first["cause"] == "page-faults" and "huge pages" in first["advice"]


def test_a_comparison_that_waits_for_its_data_is_blamed_on_memory(build, snapshots):
    payoff("-q", "-o", "run.payoff", build("scattered.c"), "compare")
    # Another processor's caches may hold it all.
    alter("run.payoff", "UPDATE replay SET memory = 0.9, branches = 0, fetch = 0, core = 0.1, "
                        "basis = 'measured', problem = NULL")
    first = findings("run.payoff")[0]
    assert (first["cause"], first["function"]) == ("latency", "compare")
    assert "memcmp" in first["evidence"][0] and "prefetch" in first["advice"]


def test_tiny_functions_in_another_file_ask_for_link_time_optimisation(build, record):
    first = findings(record(build("invoices.c", ROOT / "tests/programs/money.c")))[0]
    assert first["function"] == "invoice" and "-flto" in first["advice"]


def test_an_interpreter_is_called_one(record):
    script = "def f(n): return n if n < 2 else f(n - 1) + f(n - 2)\nf(35)"
    run = record("/usr/bin/python3", "-c", script)
    assert "main loop of an interpreter" in " ".join(payoff_json("advise", run)["notes"])
