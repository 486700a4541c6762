"""Exports of every kind of run for flame graphs, pprof, speedscope and trace viewers."""

import json
import re
import shutil
import sqlite3
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from harness import ROOT, imported, payoff, report, tool

PPROF = "/usr/lib/go-1.19/pkg/tool/linux_amd64/pprof"
FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SPEEDSCOPE_SCHEMA = ROOT / "web/node_modules/speedscope/dist/release/file-format-schema.json"
CALLGRIND_PROFILE = "events: Ir\nfn=main\n1 5\ncfn=step\ncalls=2 7\n2 30\nfn=step\n7 30\n"
ODD_NAME = '</script>"a\\b\' & {c} 12'


@pytest.fixture(scope="module")
def runs(build, tmp_path_factory):
    """Each kind of run, and its first metric."""
    folder = tmp_path_factory.mktemp("viewers")
    payoff("record", "-o", folder / "sampled", "--", build("call_graph.c"))
    payoff("sim", "--models", "calls", "--region", "main", "-o", folder / "simulated", "--",
           build("fixed_work.c"))
    (folder / "text").write_text(CALLGRIND_PROFILE)
    payoff("import", folder / "text", "-o", folder / "imported")
    return {"sampled": (folder / "sampled", "time"), "simulated": (folder / "simulated", "Ir"),
            "imported": (folder / "imported", "Ir")}


def read_folded(metric):
    stacks = Counter()
    for line in Path("out").read_text().splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[stack] += int(weight)
    if stacks:
        if not Path(FLAMEGRAPH).exists():
            pytest.skip("libdevel-nytprof-perl is not installed")
        picture = ElementTree.fromstring(tool("perl", FLAMEGRAPH, "out", text=False))
        titles = [title.text for title in picture.iterfind(".//{*}title")]
        assert any(title.startswith(f"all ({sum(stacks.values()):,} samples") for title in titles)
    return stacks


def read_pprof(metric):
    unit = ["-unit=ns"] if metric.endswith("time") else []
    stacks = Counter()
    for trace in re.split(r"^-+\+-+\n", tool(PPROF, "-traces", *unit, "out"), flags=re.M)[1:-1]:
        found = re.search(r"^ *(\d+)(?:ns)?   (.*)", trace, re.M | re.S)
        names = [name.strip().removesuffix(" (inline)") for name in found[2].splitlines()]
        stacks[";".join(reversed(names))] += int(found[1])
    return +stacks


def read_speedscope(metric):
    if not SPEEDSCOPE_SCHEMA.exists():
        pytest.skip("speedscope is not installed; run scripts/install-node-packages")
    document = json.loads(Path("out").read_text())
    jsonschema.validate(document, json.loads(SPEEDSCOPE_SCHEMA.read_text()))
    names = [frame["name"] for frame in document["shared"]["frames"]]
    stacks = Counter()
    for profile in document["profiles"]:
        assert profile["endValue"] == sum(profile["weights"])
        for frames, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[";".join(names[frame] for frame in frames)] += weight
    return stacks


def read_trace(metric):
    """Slices must nest, and time must not run backwards."""
    per_microsecond = 1000 if metric.endswith("time") else 1
    opened = defaultdict(list)
    clocks = Counter()
    stacks = Counter()
    for event in json.loads(Path("out").read_text())["traceEvents"]:
        if event["ph"] == "M":
            continue
        track = event["pid"], event["tid"]
        now = round(event["ts"] * per_microsecond)
        assert now >= clocks[track]
        if opened[track]:
            stacks[";".join(opened[track])] += now - clocks[track]
        clocks[track] = now
        if event["ph"] == "B":
            opened[track].append(event["name"])
        else:
            assert (event["ph"], event["name"]) == ("E", opened[track].pop())
    assert not any(opened.values())
    return +stacks


READERS = {"folded": read_folded, "pprof": read_pprof, "speedscope": read_speedscope,
           "trace": read_trace}
each_format = pytest.mark.parametrize("format", READERS)


def read_back(run, format, metric, *options):
    payoff("export", run, "--to", format, "-o", "out", "--metric", metric, *options)
    return READERS[format](metric)


def reported(run, metric, *options):
    scale = 1e9 if metric.endswith("time") else 1
    rows = report(run, "full_stack", *options)
    return +Counter({row["full_stack"]: round(row[metric] * scale) for row in rows})


@each_format
@pytest.mark.parametrize("kind", ["sampled", "simulated", "imported"])
def test_every_stack_keeps_its_cost(runs, format, kind):
    run, metric = runs[kind]
    whole = reported(run, metric)
    assert read_back(run, format, metric) == whole
    where = ("--where", "t > 0.05" if kind == "sampled" else "function = 'step'")
    part = read_back(run, format, metric, *where)
    assert part == reported(run, metric, *where)
    assert 0 < sum(part.values()) < sum(whole.values())


@each_format
def test_a_filter_may_leave_nothing(runs, format):
    assert not read_back(runs["sampled"][0], format, "time", "--where", "function = 'absent'")


@each_format
def test_a_name_stays_text(runs, format):
    shutil.copy(runs["imported"][0], "odd.payoff")
    with sqlite3.connect("odd.payoff") as run:
        run.execute("UPDATE function SET name = ? WHERE name = 'step'", [ODD_NAME])
    name = ODD_NAME.replace(" 12", "_12") if format == "folded" else ODD_NAME
    assert read_back("odd.payoff", format, "Ir") == {"main": 5, f"main;{name}": 30}


def test_folded_time_is_in_samples_unless_it_is_named(runs):
    run = runs["sampled"][0]
    done = payoff("export", run, "--to", "folded", "-o", "out", "--where", "function = 'leaf'")
    rows = report(run, "stack", "--where", "function = 'leaf'")
    period = int(re.search(r"is ([\d,]+) ns of time \(measured\)", done.stderr)[1].replace(",", ""))
    assert read_folded("time") == +Counter({row["stack"]: int(row["time"] * 1e9 / period + 0.5)
                                            for row in rows})


def test_a_trace_has_calls_in_order_and_waits_beside_them(runs, record):
    payoff("export", runs["sampled"][0], "--to", "trace", "-o", "out", "--metric", "time")
    events = json.loads(Path("out").read_text())["traceEvents"]
    direct, recurse = ([event["ts"] for event in events if event["name"] == name]
                       for name in ("direct", "recurse"))
    assert max(direct) <= min(recurse)

    run = record("sleep", "0.3")
    payoff("export", run, "--to", "trace", "-o", "out")
    assert "(waiting)" in Path("out").read_text()
    assert read_trace("time") == reported(run, "time") + reported(run, "wait_time")


def test_samples_of_an_event_carry_their_counts_in_a_trace(build, perf_events):
    tool("perf", "record", "-q", "--no-bpf-event", "-e", "page-faults:u", "-c", "3",
         "-o", "perf.data", build("fixed_work.c"))
    run = imported("perf.data")
    payoff("export", run, "--to", "trace", "-o", "out")
    counts = Counter()
    depth = 0
    for event in json.loads(Path("out").read_text())["traceEvents"]:
        depth += {"B": 1, "E": -1, "M": 0}[event["ph"]]
        if event["ph"] == "E" and depth == 0:
            counts[event["name"]] += event["args"]["count"]
    wanted = Counter()
    for stack, count in reported(run, "page-faults").items():
        wanted[stack.split(";")[0]] += count
    assert counts == wanted and counts


def test_pprof_can_choose_a_metric_and_a_thread(runs):
    run = runs["sampled"][0]
    payoff("export", run, "--to", "pprof", "-o", "out")
    (row,) = report(run, "thread")
    top = tool(PPROF, "-top", "-sample_index=samples", "-tagfocus=thread=call_graph", "out")
    assert "File: call_graph" in top and "time (measured)" in top
    assert f"of {row['samples']} total" in top


def test_a_wrong_metric_lists_the_right_ones(runs):
    run = runs["imported"][0]
    assert "It has: Ir, calls" in payoff("export", run, "--to", "folded", "--metric", "time",
                                         status=2).stderr
    assert "every metric" in payoff("export", run, "--to", "callgrind", "--metric", "Ir",
                                    status=2).stderr
