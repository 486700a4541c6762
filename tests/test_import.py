"""Profiles by Valgrind and gprof, against those tools' own reports; and bad input."""

import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import TESTS, PAYOFF, imported, line_of, notes, payoff, payoff_json, report, tool

OWN_FUNCTIONS = ("main", "heavy", "light", "step")
SMALL = ("desc: D1 cache: 32768 B, 64 B, 8-way associative\ncmd: ./prog 1\nevents: Ir D1mr\n"
         "fl=a b.c\nfn=main\n3 10 .\n4 5 1\n3 1\nfl=b.h\nfn=f(int, char)\n9 700 2\n"
         "summary: 716 3\n")


def annotated(reader, profile, event, *options):
    """The reader's figure for each function."""
    every_row = "--threshold=0" if reader == "cg_annotate" else "--threshold=100"
    text = tool(reader, f"--show={event}", f"--sort={event}", every_row, "--show-percs=no",
                "--auto=no", *options, profile)
    figures = Counter()
    for count, name in re.findall(r"^ *([\d,]+) +\S*?:(.*?)(?: \[.*\])?$", text, re.M):
        figures["[unknown]" if name == "???" else name] += int(count.replace(",", ""))
    return +figures


def reported(run, metric):
    figures = Counter()
    for row in report(run, "function"):
        figures[row["function"]] += row[metric]
    return +figures


def valgrind(kind, program, *options):
    tool("valgrind", f"--tool={kind}", f"--{kind}-out-file=profile", "--cache-sim=yes",
         "--branch-sim=yes", *options, program)
    return imported("profile", "--source-map", f"{TESTS}={TESTS}")


def test_cachegrind_matches_cg_annotate(build):
    run = valgrind("cachegrind", build("fixed_work.c"))
    for event in ("Ir", "D1mr", "Bcm"):
        assert reported(run, event) == annotated("cg_annotate", "profile", event)
    document = payoff_json("report", run, "--by", "line,source", "--sort", "Dw")
    top = document["rows"][0]
    assert (top["line"], top["source"]) == (line_of("fixed_work.c", "sink += i"), "sink += i;")
    assert top["Dw"] == 11000
    assert document["basis"]["Dw"] == "simulated" and not document["notes"]


@pytest.mark.parametrize("options", [
    [],
    ["--dump-instr=yes", "--collect-jumps=yes"],
    ["--compress-strings=no", "--compress-pos=no", "--combine-dumps=yes", "--dump-after=heavy"],
], ids=["plain", "instructions", "parts"])
def test_callgrind_matches_callgrind_annotate(build, options):
    program = build("fixed_work.c")
    run = valgrind("callgrind", program, *options)
    if "--combine-dumps=yes" in options:  # callgrind_annotate reads only one part
        tool("valgrind", "--tool=callgrind", "--callgrind-out-file=profile", program)
    own = annotated("callgrind_annotate", "profile", "Ir")
    inclusive = annotated("callgrind_annotate", "profile", "Ir", "--inclusive=yes")
    rows = {row["function"]: row for row in report(run, "function")}
    for function in OWN_FUNCTIONS:
        assert rows[function]["Ir"] == own[function]
        assert rows[function]["total_Ir"] == inclusive[function]
    assert [rows[function]["calls"] for function in OWN_FUNCTIONS] == [1, 3, 2, 5]
    callers = payoff_json("report", run, "--callers", "step")["rows"]
    assert {row["function"]: row["calls"] for row in callers} == {"heavy": 3, "light": 2, "step": 5}
    assert [row["calls"] for row in report(run, "stack") if row["stack"].endswith(
        "main;heavy;step")] == [3]
    assert "damaged" not in notes(run) and "modelled" in notes(run)
    if "--combine-dumps=yes" not in options:
        assert reported(run, "Ir") == own


def test_gmon_matches_gprof(build):
    program = build("fixed_work.c", "-pg")
    tool(program, 8000)
    run = imported("gmon.out", "--binary", program)
    flat = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) +(\d+) .* (\w+)$",
                      tool("gprof", "-b", "-p", program), re.M)
    rows = {row["function"]: row for row in report(run, "function")}
    assert len(flat) == 3
    for seconds, calls, function in flat:
        assert rows[function]["time"] == pytest.approx(float(seconds), abs=0.011, rel=0.01)
        assert rows[function]["calls"] == int(calls)
    assert {row["stack"]: row["calls"] for row in report(run, "stack") if row["calls"]} == {
        "main;heavy": 3, "main;light": 2, "heavy;step": 3, "light;step": 2}
    callers = payoff_json("report", run, "--callers", "step")["rows"]
    assert {row["function"]: row["calls"] for row in callers} == {"heavy": 3, "light": 2, "step": 5}
    assert "no samples of its threads" in payoff("threads", run, status=1).stderr
    assert {row["t"] for row in report(run, "t")} == {None}

    assert "--binary" in payoff("import", "gmon.out", status=2).stderr
    assert "do not fit" in payoff("import", "gmon.out", "--binary", build("fixed_work.c"),
                                  status=1).stderr
    Path("cut").write_bytes(Path("gmon.out").read_bytes()[:-1])
    cut = imported("cut", "--binary", program)
    assert f"offset {Path('gmon.out').stat().st_size - 21} is cut off" in notes(cut)
    assert reported(cut, "samples") == reported(run, "samples")


def lines_of(text, name="profile"):
    Path(name).write_bytes(text.encode())
    return [(row["function"], row["file"], row["line"], row["Ir"], row["D1mr"])
            for row in report(imported(name), "function,line")]


@pytest.mark.parametrize("respell", [
    lambda text: text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: "\ufeff" + text,
    lambda text: "\n" + text.replace("\n", " \n\n"),
    lambda text: text.rstrip(),
], ids=["plain", "CRLF", "CR", "BOM", "blank lines", "no last newline"])
def test_text_reads_the_same_however_it_was_saved(respell):
    assert lines_of(respell(SMALL)) == [("f(int, char)", "b.h", 9, 700, 2),
                                        ("main", "a b.c", 3, 11, 0), ("main", "a b.c", 4, 5, 1)]
    assert notes("profile.payoff") == ""


@pytest.mark.parametrize("old, new, complaint", [
    ("9 700 2\nsummary: 716 3\n", "9 70", "line 11, at offset 136, is cut off"),
    ("9 700 2\nsummary: 716 3\n", "", "before its 'summary:' line"),
    ("9 700 2", "9 7o0 2", "line 11, at offset 136: '7o0' is no count"),
    ("9 700 2", "9 7 0 0", "more counts than there are events"),
    ("9 700 2", "9 -700 2", "use payoff diff"),
    ("9 700 2", "9 9223372036854775807", "too large"),
    ("fn=f(int, char)", "fn=(4)", "the name (4) was never defined"),
    ("9 700 2\n", "", "a total of 716 for Ir, but the costs add up to 16"),
])
def test_damaged_text_names_the_place_and_keeps_what_came_before(old, new, complaint):
    assert lines_of(SMALL.replace(old, new)) == [("main", "a b.c", 3, 11, 0),
                                                 ("main", "a b.c", 4, 5, 1)]
    assert complaint in notes("profile.payoff")


def test_lines_without_addresses_stay_apart_when_runs_are_merged():
    lines_of(SMALL, "a")
    lines_of(SMALL, "b")
    rows = payoff_json("report", "a.payoff", "b.payoff", "--by", "line")["rows"]
    assert {row["line"]: row["Ir"] for row in rows} == {9: 1400, 3: 22, 4: 10}


@pytest.mark.parametrize("contents, complaint", [
    (b"", "it is empty"),
    (b"main;leaf 3\n", "it is not perf.data"),
    (b"\x1f\x8b\x08", "zcat"),
    (SMALL.encode("utf-16"), "iconv"),
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (b"PERFILE2\x68" + bytes(50), "ends at offset 59"),
    (b"PERFILE2\x10" + bytes(7), "holds no samples"),
    (b"events: Ir\n", "holds no costs"),
])
def test_a_refused_file_replaces_nothing(contents, complaint):
    lines_of(SMALL)
    earlier = Path("profile.payoff").read_bytes()
    Path("bad").write_bytes(contents)
    assert complaint in payoff("import", "bad", "-o", "profile.payoff", status=1).stderr
    payoff("import", "bad", status=1)
    assert Path("profile.payoff").read_bytes() == earlier
    assert sorted(path.name for path in Path().iterdir()) == ["bad", "profile", "profile.payoff"]


@pytest.mark.parametrize("had_run", [False, True])
def test_an_interrupted_import_leaves_nothing(had_run):
    Path("profile").write_text(SMALL)
    if had_run:
        imported("profile")
    before = {path: path.read_bytes() for path in Path().glob("*.payoff*")}
    Path("profile").write_text("events: Ir\nfl=a.c\nfn=f\n" + "1 1\n2 1\n" * 5_000_000)
    with subprocess.Popen([PAYOFF, "import", "profile", "-o", "profile.payoff"]) as importer:
        while importer.poll() is None and not list(Path().glob("*.partial")):
            time.sleep(0.002)
        importer.terminate()
    assert importer.returncode == -signal.SIGTERM
    assert {path: path.read_bytes() for path in Path().glob("*.payoff*")} == before


def test_an_unknown_time_is_not_called_measured():
    Path("profile").write_text(SMALL)
    overview = payoff("report", imported("profile")).stdout.splitlines()[0]
    assert "ran for an unknown time" in overview and "measured" not in overview


def test_a_function_is_found_without_the_parameters_that_its_file_gives():
    Path("profile").write_text(SMALL)
    payoff("import", "profile", "-o", "run")
    assert "f(int, char)" in payoff("report", "run", "--callers", "f").stdout


def test_runs_that_lack_one_anothers_metrics_are_said_to():
    for name, text in ("one", SMALL), ("other", SMALL.replace("D1mr", "Bcm")):
        Path("profile").write_text(text)
        payoff("import", "profile", "-o", name)
    assert "collected D1mr and Bcm" in payoff("report", "one", "other").stdout
    assert "Only some" not in payoff("report", "one").stdout


def test_mistakes_on_the_command_line(build):
    Path("profile").write_text(SMALL)
    assert "No such file" in payoff("import", "absent", status=1).stderr
    assert "payoff run" in payoff("import", build("fixed_work.c"), status=1).stderr
    assert "name one profile" in payoff("import", status=2).stderr
    assert "--binary" in payoff("import", "profile", "--binary", "absent", status=1).stderr
    assert payoff("import", "profile", "-o", "profile", status=None).returncode
    assert Path("profile").read_text() == SMALL
    assert "Saved profile.1.payoff" in payoff("import", "profile").stderr


def test_callgrinds_object_with_no_name_keeps_its_costs():
    Path("old").write_text("events: Ir\nob=(1) app\nfn=(1) main\n3 10\ncob=(2)\ncfn=(2) work\n"
                           "calls=1 7\n3 990\nob=(2)\nfn=(2)\n7 990\ntotals: 1000\n")
    rows = payoff_json("report", imported("old"))["rows"]
    assert [(row["function"], row["module"], row["Ir"], row["total_Ir"]) for row in rows] == [
        ("work", "[unknown]", 990, 990), ("main", "app", 10, 1000)]
