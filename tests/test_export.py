"""Exports, as their real readers see them."""

import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness import imported, payoff, payoff_json, report

READERS = {"cachegrind": "cg_annotate", "callgrind": "callgrind_annotate"}
each_format = pytest.mark.parametrize("format", READERS)


@pytest.fixture(scope="module")
def sampled(build, tmp_path_factory):
    run = tmp_path_factory.mktemp("export") / "sampled.payoff"
    payoff("record", "-o", run, "--", build("call_graph.c"))
    return run


def read_back(run, format, event, *options, where=None):
    """The reader's figure for each function, and under None its total."""
    if not shutil.which(READERS[format]):
        pytest.skip("valgrind is not installed")
    payoff("export", run, "--to", format, "-o", "out", *(["--where", where] if where else []))
    every_row = "--threshold=0" if format == "cachegrind" else "--threshold=100"
    done = subprocess.run([READERS[format], f"--show={event}", f"--sort={event}", every_row,
                           "--show-percs=no", "--auto=no", *options, "out"],
                          capture_output=True, text=True, errors="replace", check=True)
    assert done.stderr == ""
    figures = {}
    for count, place in re.findall(r"^ *([\d,]+) +(PROGRAM TOTALS|\S*?:.*)$", done.stdout, re.M):
        name = None if place == "PROGRAM TOTALS" else place.split(":", 1)[1].split(" [")[0]
        figures[name] = figures.get(name, 0) + int(count.replace(",", ""))
    return {name: count for name, count in figures.items() if count}


def reported(run, metric, *options):
    document = payoff_json("report", run, "--by", "full_name", *options)
    figures = {row["full_name"]: row[metric] for row in document["rows"] if row[metric]}
    return {None: document["totals"][metric], **figures}


@each_format
def test_a_sampled_run_keeps_its_totals(sampled, format):
    assert read_back(sampled, format, "samples") == reported(sampled, "samples")
    nanoseconds = read_back(sampled, format, "time_ns")
    assert nanoseconds[None] == pytest.approx(reported(sampled, "time")[None] * 1e9)


@each_format
@pytest.mark.parametrize("where", ["stack glob '*recurse*'", "t > 0.03"])
def test_a_filter_is_honoured(sampled, format, where):
    figures = read_back(sampled, format, "samples", where=where)
    assert figures == reported(sampled, "samples", "--where", where)
    assert figures[None] < reported(sampled, "samples")[None]


@each_format
def test_a_filter_may_leave_nothing(sampled, format):
    assert read_back(sampled, format, "samples", where="function = 'absent'") == {}


def test_calls_give_inclusive_costs_even_under_recursion(sampled):
    inclusive = read_back(sampled, "callgrind", "time_ns", "--inclusive=yes")
    rows = {row["function"]: row["total_time"] for row in report(sampled, "function")}
    for function in ("main", "direct", "recurse"):
        assert inclusive[function] == pytest.approx(rows[function] * 1e9)


@each_format
def test_a_name_cannot_begin_a_record(sampled, format):
    shutil.copy(sampled, "odd.payoff")
    with sqlite3.connect("odd.payoff") as run:
        run.execute("UPDATE function SET name = ? WHERE name = 'leaf'", ["(7) a\n1 999999 999999"])
    figures = read_back("odd.payoff", format, "samples")
    assert figures[r"(7) a\x0a1 999999 999999"] == reported(sampled, "samples")["leaf"]


def test_a_mistake_destroys_nothing(sampled):
    shutil.copy(sampled, "a.payoff")
    assert "is a run file" in payoff("export", "--to", "callgrind", "-o", "a.payoff",
                                     status=2).stderr
    assert Path("a.payoff").read_bytes() == sampled.read_bytes()
    Path("out").write_text("earlier")
    payoff("export", "--to", "callgrind", "-o", "out", "--where", "nonsense", status=2)
    assert Path("out").read_text() == "earlier"
    assert "cachegrind, callgrind" in payoff("export", "--to", "gprof", status=2).stderr
    assert "No space" in payoff("export", "--to", "callgrind", "-o", "/dev/full", status=1).stderr


@each_format
def test_a_simulated_run_keeps_its_totals(build, format):
    payoff("sim", "-o", "s.payoff", "--models", "cache,calls", "--", build("modelled.c"), "misses")
    for event in ("Ir", "D1mr", "DLmw"):
        assert read_back("s.payoff", format, event) == reported("s.payoff", event)


def test_counted_calls_are_exported(build):
    payoff("sim", "-o", "s.payoff", "--models", "calls", "--", build("call_graph.c"))
    read_back("s.payoff", "callgrind", "Ir")
    tree = subprocess.run(["callgrind_annotate", "--tree=caller", "--threshold=100", "out"],
                          capture_output=True, text=True, check=True).stdout
    (leaf,) = [part for part in tree.split("\n\n") if re.search(r"\* +\S+:leaf ", part)]
    assert sorted(re.findall(r":(\w+) \((\d+)x\)", leaf)) == [("direct", "1"), ("recurse", "5")]


@each_format
def test_an_export_can_be_imported_and_exported_again(sampled, format):
    wanted = read_back(sampled, format, "samples")
    assert read_back(imported("out"), format, "samples") == wanted
