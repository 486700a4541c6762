"""perf.data, against public recordings from real counters and against perf's own reports."""

import csv
import os
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import imported, notes, payoff, payoff_json, perf_recordings, report, share, tool

RECORDINGS = perf_recordings()
needs_recordings = pytest.mark.skipif(not RECORDINGS, reason="PAYOFF_PERF_DATA names no folder of "
                                      "recordings; see docs/design.md")
CLOCK = ("-e", "cpu-clock:u", "-F", "2000")


def stem(event):
    return re.split("[:/]", event.removeprefix("cpu_core/"))[0]


@needs_recordings
def test_every_public_recording_has_perfs_samples_and_counts():
    with open(RECORDINGS / "expected.tsv") as table:
        expected = list(csv.DictReader(table, delimiter="\t"))
    for name in sorted({row["file"] for row in expected}):
        document = payoff_json("report", imported(RECORDINGS / name), "--by", "event")
        found = {stem(row["event"]): (row["samples"], row["count"]) for row in document["rows"]}
        # The table gives the code of an event where its maker could not read the name.
        wanted = {stem(row["event"].replace("attr0(type=0,config=0x0)", "cycles")):
                  (int(row["samples"]), int(row["period_sum"]))
                  for row in expected if row["file"] == name}
        assert found == wanted, name
        assert "damaged" not in "".join(document["notes"]), name


@needs_recordings
def test_memory_samples_keep_their_address_latency_and_source():
    data = RECORDINGS / "quipper-weight_struct.data"
    printed = tool("perf", "script", "-f", "-i", data, "-F", "addr,weight").split()
    wanted = [(int(address, 16), int(weight))
              for address, weight in zip(printed[::2], printed[1::2])]
    rows = report(imported(data), "addr,latency,data_source")
    found = [(int(row["addr"], 16), row["latency"]) for row in rows for _ in range(row["samples"])]
    assert sorted(found) == sorted(wanted) and len(found) == 14
    assert "L1" in {row["data_source"] for row in rows}


@needs_recordings
def test_another_machines_code_gets_no_names_from_this_one():
    run = imported(RECORDINGS / "quipper-callgraph-3.8.data")
    assert {row["function"] for row in report(run, "function")} == {"[unknown]", "[kernel]",
                                                                    "[truncated]"}
    assert report(run, "process,module")[0]["process"] == "chrome"
    assert "another kernel" in notes(run)


@pytest.fixture
def perf_record(build):
    """perf_record(*options) gives a recording of call_graph.c, or of another program."""
    def record(*options, program=None, output="perf.data", wrapper=()):
        if not shutil.which("perf"):
            pytest.skip("perf is not installed")
        command = ["perf", "record", "--no-bpf-event", "-q", *options, "-o", output, "--",
                   program or build("call_graph.c")]
        done = subprocess.run([*wrapper, *command], capture_output=True)
        if done.returncode:
            pytest.skip(f"perf cannot record this here: {done.stderr.decode()[:200]}")
        return done.stdout if output == "-" else Path(output)
    return record


def perf_events(data):
    """perf's samples and sum of periods for each event."""
    figures = {}
    for line in tool("perf", "script", "-i", data, "-F", "event,period").splitlines():
        period, event = line.split()
        samples, count = figures.get(stem(event), (0, 0))
        figures[stem(event)] = (samples + 1, count + int(period))
    return figures


def our_events(run):
    return {stem(row["event"]): (row["samples"], row["count"]) for row in report(run, "event")}


@pytest.mark.parametrize("options", [
    CLOCK,
    (*CLOCK, "-z", "--call-graph", "dwarf"),
    (*CLOCK, "--threads"),
    ("-e", "task-clock:u,page-faults/period=1/u", "--buildid-mmap"),
    ("-e", "{cpu-clock,page-faults}:Su", "-c", "500000"),
], ids=["plain", "compressed", "folder", "two events", "group"])
def test_a_recording_matches_perfs_own_report(perf_record, options):
    data = perf_record(*options)
    run = imported(data)
    assert our_events(run) == perf_events(data)
    printed = tool("perf", "script", "-i", data, "-G", "--no-inline", "-F", "ip,sym")
    names = Counter(line.split()[1] for line in printed.splitlines() if line.strip())
    top = report(run, "function")[0]
    assert (top["function"], top["samples"]) == ("leaf", names["leaf"])


def test_a_pipe_is_read_from_standard_input(perf_record):
    piped = perf_record(*CLOCK, output="-")
    Path("piped").write_bytes(piped)
    payoff("import", "-", "-o", "piped.payoff", input=piped, text=False)
    assert our_events("piped.payoff") == perf_events("piped")
    assert report("piped.payoff", "process,function")[0]["process"] == "call_graph"
    assert report("piped.payoff", "function")[0]["function"] == "leaf"


@pytest.mark.parametrize("method", ["dwarf", "fp"])
def test_stacks_reach_main(perf_record, build, method):
    program = build("call_graph.c", "-O0") if method == "fp" else build("call_graph.c")
    run = imported(perf_record(*CLOCK, "--call-graph", method, program=program))
    rows = report(run, "stack")
    assert 0.1 < share(rows, lambda row: "main;direct;leaf" in row["stack"]) < 0.6
    assert share(rows, lambda row: "main;" + 5 * "recurse;" in row["stack"]) > 0.05
    assert share(rows, lambda row: "[truncated]" in row["stack"]) < 0.1
    assert ("frame pointers" in notes(run)) == (method == "fp")


def test_without_stacks_there_are_no_totals(perf_record):
    assert "total_time" not in report(imported(perf_record(*CLOCK)), "function")[0]


@pytest.mark.parametrize("options", [["--no-buildid-cache"], ["--no-buildid"]])
def test_a_rebuilt_program_gives_no_wrong_names(perf_record, build, options):
    shutil.copy(build("call_graph.c"), "call_graph")
    data = perf_record(*CLOCK, *options, program="./call_graph")
    shutil.copy(build("fixed_work.c"), "rebuilt")
    Path("rebuilt").rename("call_graph")
    run = imported(data)
    assert report(run, "function")[0]["function"] == "[unknown]"
    assert "--binary" in notes(run)
    run = imported(data, "--binary", build("call_graph.c"))
    assert report(run, "function")[0]["function"] == "leaf"


def test_perfs_own_copy_names_a_deleted_program(perf_record, build):
    Path("home").mkdir()
    shutil.copy(build("call_graph.c"), "brief")
    data = perf_record(*CLOCK, program="./brief")
    Path("brief").unlink()
    assert report(imported(data), "function")[0]["function"] == "leaf"


def test_damage_is_located_and_what_came_before_is_kept(perf_record):
    # perf writes one CPU's records after another's, so a move could put the mappings past the cut.
    one_cpu = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
    whole = perf_record(*CLOCK, wrapper=one_cpu).read_bytes()
    start, size = (int.from_bytes(whole[at:at + 8], "little") for at in (40, 48))
    offset = start
    samples = 0
    while offset < start + size // 2:
        samples += whole[offset] == 9
        offset += int.from_bytes(whole[offset + 6:offset + 8], "little")
    damaged = {
        "cut": whole[:offset + 4],
        "killed": whole[:48] + bytes(8) + whole[56:offset],
        "zeroed": whole[:offset] + bytes(8) + whole[offset + 8:],
    }
    for name, contents in damaged.items():
        Path(name).write_bytes(contents)
        said = " ".join(payoff("import", name, "-o", "kept.payoff").stderr.split())
        assert f"offset {offset}" in said and "cut off" in said
        assert our_events("kept.payoff") == {"cpu-clock": (samples, samples * 500_000)}
        assert report("kept.payoff", "function")[0]["function"] == "leaf"


def lbr_recording(program, leaf, *callers):
    """perf's stream for one sample at `leaf`, with a call in each caller, the last call first."""
    def record(kind, body):
        return struct.pack("<IHH", kind, 2, 8 + len(body)) + body  # 2 is user mode
    symbols = {name: int(address, 16) for address, _, name in
               (line.split() for line in tool("nm", "--defined-only", program).splitlines())}
    ip_tid_chain_branches, user_call_stack, base = 0x823, 0x801, 0x400000
    attr = struct.pack("<IIQQQ40xQ", 0, 80, 0, 1000, ip_tid_chain_branches, user_call_stack)
    path = bytes(program)
    mapping = struct.pack("<IIQQQ", 7, 7, base, 1 << 20, 0) + path + bytes(8 - len(path) % 8)
    sample = struct.pack("<QIIQqQQ", symbols[leaf], 7, 7, 2, -512, symbols[leaf], len(callers))
    sample += b"".join(struct.pack("<QQQ", symbols[name], 0, 0) for name in callers)
    return b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr) + record(1, mapping) + record(
        9, sample)


def test_callers_come_from_the_processors_record_of_calls(build):
    program = build("call_graph.c", "-no-pie")
    Path("lbr").write_bytes(lbr_recording(program, "leaf", "direct", "main"))
    run = imported("lbr", "--binary", program)
    assert [row["stack"] for row in report(run, "stack")] == ["[truncated];main;direct;leaf"]
    assert "record of the last 8 to 32 calls" in notes(run)
