"""Every name that a release promised is still there. New ones are free."""

import subprocess

import pytest

from harness import BUILD, TESTS, payoff, payoff_json, simulate, two_cpus
from marking import MARKERS
from promises import broken, broken_fields, options_of, promised

KEPT = TESTS / "kept/format-1.payoff"
READINGS = {
    "advise": [KEPT], "report": [KEPT], "annotate": [KEPT], "loops": [KEPT], "data": [KEPT],
    "threads": [KEPT], "machine": [KEPT], "diff": [KEPT, KEPT], "runs": [KEPT.parent]}


def test_commands_and_their_options():
    assert broken(promised("options"), options_of) == {}


def test_keys_metrics_views_presets_and_groups():
    rows = payoff_json("report", "--list")["rows"]
    assert broken(promised("listed"),
                  lambda kind: [row["name"] for row in rows if row["kind"] == kind]) == {}


@pytest.mark.parametrize("age", ["released", "new"])
def test_tables_and_their_columns(record, age):
    run = KEPT if age == "released" else record("true")

    def columns(table):
        return payoff("sql", "--csv", run, f'SELECT * FROM "{table}" LIMIT 0').stdout.strip()
    assert broken(promised("table"), lambda table: columns(table).split(",")) == {}


def test_csv_columns():
    def columns(command):
        return payoff(command, "--csv", *READINGS[command]).stdout.splitlines()[0].split(",")
    assert broken(promised("csv"), columns) == {}


@pytest.mark.parametrize("command", [*READINGS, "doctor"])
def test_json_fields(command):
    assert broken_fields(command, payoff_json(command, *READINGS.get(command, []))) == {}


def test_the_json_of_a_simulation():
    run = simulate("true", options=["--models", "cache,branch,tlb,sharing,locality,calls"])
    assert broken_fields("sim", payoff_json("report", run)) == {}


def test_the_json_of_counts(build):
    program = build("marked_triad.c", *MARKERS)
    payoff("stat", "-q", "-r", 2, "-o", "counts.payoff", program)
    assert broken_fields("stat", payoff_json("stat", "counts.payoff")) == {}


@two_cpus
def test_the_json_of_shared_lines(build, record):
    run = record(build("contenders.c"), "false")
    assert broken_fields("sharing", payoff_json("data", run)) == {}


def test_the_names_of_variants():
    for name in promised("variants")["run"]:
        refusal = payoff("run", "--variant", f"{name}+NONE", "true", status=None).stderr
        assert "there is no variant 'NONE'" in refusal


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_marker_api(language):
    source = """
        #include <likwid.h>
        #include <likwid-marker.h>
        #include <payoff.h>
        void (*marks[])(const char *) = { payoff_region_begin, payoff_region_end };
        void (*controls[])(void) = { payoff_pause, payoff_resume };
        int main(void) {
            int events = 0, calls;
            double counts[1], seconds;
            LIKWID_MARKER_INIT; LIKWID_MARKER_THREADINIT; LIKWID_MARKER_REGISTER("a");
            LIKWID_MARKER_START("a"); LIKWID_MARKER_STOP("a");
            LIKWID_MARKER_GET("a", &events, counts, &seconds, &calls);
            LIKWID_MARKER_RESET("a"); LIKWID_MARKER_SWITCH; LIKWID_MARKER_CLOSE;
        }"""
    subprocess.run(["gcc", "-Werror", "-DLIKWID_PERFMON", f"-I{BUILD}/include",
                    f"-I{BUILD}/include/payoff/likwid", "-x", language, "-", f"-L{BUILD}/lib",
                    "-lpayoff"], input=source, text=True, check=True)
    subprocess.run(["./a.out"], check=True)
