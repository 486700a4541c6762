"""What a user of `report` types, what is wrong with it, and the formats that come out."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import unicodedata

import pytest

from harness import PAYOFF, notes, payoff, payoff_json, report
from run_builder import Frame, RunBuilder, at, make_run

MAP_FIND = "std::map<std::basic_string<char, std::char_traits<char> >, std::vector<int> >::find"


@pytest.fixture
def run():
    builder = RunBuilder(elapsed=10**9)
    builder.sample(["main", at("ns::multiply<double>", 2)], 600, t=0.5, cpu=0, addr=0x7F0000001048)
    builder.sample(["main", at(MAP_FIND, 7, "include/bits/stl_map.h", module="libmap.so")], 300,
                   t=1.5, cpu=1)
    builder.sample(["main", *["a::step", "b::step"] * 20, "漢字" * 30], 99, t=2.5, tid=101)
    builder.sample([Frame((("main", "prog.c", 1), ("Grid::operator()", "prog.c", 1)))])
    return builder.source("prog.c", "int main() {", "\tc[i][j] += a[i][k] * b[k][j];").save()


def refusal(*arguments):
    done = payoff(*arguments, status=2)
    assert done.stdout == ""
    return done.stderr


def on_terminal(*arguments, columns=80, until=None, **environment):
    """What payoff shows on a terminal, and its status. It gets Ctrl-C once it has shown `until`."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = subprocess.Popen([PAYOFF, *arguments], stdin=theirs, stdout=theirs, stderr=theirs,
                               env={**os.environ, "TERM": "xterm", **environment},
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    os.close(theirs)
    shown = b""
    try:
        while True:
            shown += os.read(ours, 4096)
            if until and until.encode() in shown:
                process.send_signal(signal.SIGINT)
    except OSError:  # the other end is closed
        os.close(ours)
    return shown.decode(), process.wait()


def width_of(line):
    return sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line)


def test_the_default_is_the_newest_run_by_function(run):
    os.utime(make_run({"older": 1}, "z.payoff"), (1, 1))
    document = payoff_json("report")
    assert document["rows"][0] == {"function": "ns::multiply<double>", "module": "prog",
                                   "samples": 600, "time": 0.6, "total_time": 0.6}
    assert document["totals"] == {"samples": 1000, "time": 1.0, "total_time": 1.0}
    assert set(document["basis"].values()) == {"measured"}


def test_every_listed_key_metric_and_view_works(run):
    options = {"key": "--by", "metric": "--sort", "view": "--view"}
    worked = set()
    for word in payoff_json("report", "--list")["rows"]:
        if word["kind"] in ("preset", "group"):
            continue
        done = payoff("report", "--json", options[word["kind"]], word["name"], status=None)
        if done.returncode:  # it is for another collector's runs
            assert word["kind"] != "key" and "no metric" in done.stderr, word
            continue
        worked.add(word["name"])
        counted = sum(row.get("samples", 0) for row in json.loads(done.stdout)["rows"])
        assert counted in (0, 1000) if word["kind"] == "view" else counted == 1000, word
    assert {"callee_time", "functions", "lines", "loops", "threads", "timeline"} <= worked


def test_what_is_unknown_is_never_zero(run):
    assert [(row["cpu"], row["samples"]) for row in report(run, "cpu", "--sort", "CPU")] == [
        (None, 100), (0, 600), (1, 300)]
    assert payoff("report", "--by", "cpu", "--csv").stdout.splitlines()[-1] == ",100,0.1,0.1"
    assert re.search(r"10\.0% +-\n", payoff("report", "--by", "cpu").stdout)
    assert payoff_json("report")["run"]["user_time"] is None


def test_addresses_are_hexadecimal(run):
    row = report(run, "addr,cacheline,page,addr & 63")[0]
    assert [row[key] for key in ("addr", "cacheline", "page", "addr & 63")] == [
        "0x7f0000001048", "0x7f0000001040", "0x7f0000001000", 8]


def test_each_figure_says_how_it_was_come_by():
    builder = RunBuilder().sample("main", 200)
    misses = builder.row("metric", name="D1mr", unit="count", basis="simulated", is_sampled=0)
    builder.cost(builder.context("main"), misses, 0, 1234567)
    text = payoff("report", builder.save()).stdout
    assert "1,234,567" in text and "Measured: samples, time, total_time. Simulated: D1mr." in text
    assert [(row["event"], row["count"]) for row in report("made.payoff", "event")] == [
        ("cpu-clock", 200 * 10**6), ("D1mr", 1234567)]


def test_text_is_limited_and_says_so_but_json_and_csv_are_whole():
    make_run({f"main;f{number}": 10 for number in range(40)})
    assert "16 more rows; --limit 0 shows all" in payoff("report").stdout
    assert "more row" not in payoff("report", "--limit", "0").stdout
    assert len(payoff_json("report")["rows"]) == 41
    assert len(payoff("report", "--csv").stdout.splitlines()) == 42


def test_a_pruned_tree_does_not_claim_to_have_counted_what_it_left_out():
    make_run({"main;hot": 999, "main;a;b;c": 1})
    assert "At least 1 more row;" in payoff("report", "--tree").stdout


@pytest.mark.parametrize("given, meant", [
    ("multiply", "ns::multiply<double>"), ("ns::multiply", "ns::multiply<double>"),
    ("multiply<double>", "ns::multiply<double>"), ("map::find", MAP_FIND),
    ("ns::multiply<double>(int (*)(int), double&) const", "ns::multiply<double>"),
    ("main(int, char**)", "main"), ("operator()", "Grid::operator()"),
    ("Grid::operator()(int, int)", "Grid::operator()"),
])
def test_a_function_may_be_named_in_short(run, given, meant):
    rows = payoff_json("report", "--callers", given)["rows"]
    (own,) = [row for row in rows if row["relation"] == "self"]
    assert own.get("inline", own.get("function")) == meant


def test_callers_by_line_are_the_call_sites():
    builder = RunBuilder().sample([at("main", 3), "leaf"], 7).sample([at("main", 9), "leaf"], 2)
    rows = report(builder.save(), "line", "--callers", "leaf")
    assert [(row["relation"], row["function"], row["line"], row["samples"]) for row in rows] == [
        ("caller", "main", 3, 7), ("caller", "main", 9, 2), ("self", "leaf", None, 9)]


@pytest.mark.parametrize("arguments, words", [
    (["--by", "functon"], "no key 'functon'. Nearest: function"),
    (["--where", "thred = 1"], "Nearest: thread"),
    (["--sort", "tiem"], "Nearest: time"),
    (["--metrics", "time,smaples"], "Nearest: samples"),
    (["--view", "lnies"], "Nearest: lines"),
    (["--callers", "mian"], "Nearest: main"),
    (["--callers", "tiply"], "Nearest: ns::multiply<double>"),
    (["--callers", "step"], "any of 2 functions. Name one of them:\n    a::step\n    b::step"),
    (["--where", "time > 1"], "'time' is a metric, not a key"),
    (["--where", "function = main"], "text goes in single quotes"),
    (["--where", 'function = "main"'], "Text goes in single quotes"),
    (["--where", "function"], "needs a condition"),
    (["--where", ""], "needs a condition"),
    (["--where", "function = 'main"], "never closed\n    function = 'main\n               ^"),
    (["--where", "t > > 1"], "\n    t > > 1\n        ^"),
    (["--by", "addr >>"], "ends too soon\n    addr >>\n           ^"),
    (["--by", "function,,line"], "empty item"),
    (["--where", "1), (2"], "not one expression"),
    (["--by", "stack", "--sort", "total_time"], "no total_time here"),
    (["--by", "cpu", "--tree"], "Try --by cpu,function"),
    (["--limit", "-1"], "whole number"),
    (["--limt", "3"], "Nearest: --limit"),
    (["--by"], "needs a value"),
    (["--json", "--csv"], "not both"),
    (["--tree", "--callers", "main"], "not both"),
])
def test_a_mistake_is_explained(run, arguments, words):
    assert words in refusal("report", *arguments)


@pytest.mark.parametrize("arguments", [
    ["report", "--by", "load_extension('./plugin')"],
    ["report", "--where", "writefile('out', 'x')"],
    ["report", "--where", "1); ATTACH 'out' AS o; SELECT (1"],
    ["sql", "ATTACH 'out' AS o"],
    ["sql", "VACUUM INTO 'out'"],
    ["sql", "DELETE FROM total"],
    ["sql", "CREATE TEMP TABLE x (y)"],
    ["sql", "PRAGMA query_only = OFF"],
    ["sql", "PRAGMA user_version = 9"],
    ["sql", "PRAGMA journal_mode = WAL"],
    ["sql", "SELECT 1; DROP TABLE total"],
    ["sql", "SELECT load_extension('./plugin')"],
    ["sql", "SELECT fts3_tokenizer('simple')"],
])
def test_nothing_can_write_or_load_code(run, arguments):
    before = run.read_bytes()
    refusal(*arguments)
    assert os.listdir() == [run.name] and run.read_bytes() == before


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def test_a_runaway_query_shows_progress_and_stops_on_ctrl_c(run):
    shown, status = on_terminal("sql", ENDLESS, until="Ctrl-C stops it")
    assert status == -signal.SIGINT


def test_a_runaway_formula_stops_on_ctrl_c(run):
    payoff("report", "--by", f"({ENDLESS})", status=128 + signal.SIGINT,
           wrapper=["timeout", "--preserve-status", "--signal=INT", "0.3"])


def test_sql_on_several_runs_names_each(run):
    make_run({"main": 3}, "other.payoff")
    document = payoff_json("sql", run.name, "other.payoff", "SELECT count(*) n FROM sample")
    assert document["rows"] == [{"run": run.name, "n": 1000}, {"run": "other.payoff", "n": 3}]


def test_sql_mistakes_are_explained(run):
    assert "SELECT nmae FROM function\n           ^" in refusal("sql", "SELECT nmae FROM function")
    assert "give a query" in refusal("sql", run)


def test_sql_cuts_no_value_on_a_narrow_terminal(run):
    shown, _ = on_terminal("sql", "SELECT id, name FROM function", columns=40, NO_COLOR="1")
    assert MAP_FIND.replace(" ", "") in "".join(shown.split())


TEXT_COMMANDS = [
    ["report"], ["report", "--tree"], ["report", "--bottom-up"], ["report", "--view", "lines"],
    ["report", "--by", "thread,stack"], ["report", "--callers", "main"], ["report", "--list"],
    ["annotate", "--function", "find"], ["diff", "made.payoff", "made.payoff", "--by", "line"],
    ["runs"], ["sql", "SELECT * FROM cost"],
]


@pytest.mark.parametrize("columns", [40, 80, 120])
def test_text_fits_the_terminal(run, columns):
    for command in TEXT_COMMANDS:
        shown, status = on_terminal(*command, columns=columns, NO_COLOR="1")
        assert status == 0 and "\033" not in shown
        for line in shown.splitlines():
            assert width_of(line) <= columns and line == line.rstrip(), command


def test_a_long_name_loses_its_template_arguments_first(run):
    assert "  std::map<>::find  " in on_terminal("report", NO_COLOR="1")[0]
    assert MAP_FIND in payoff("report").stdout


def test_colour_is_for_terminals_alone(run):
    assert "\033[1;31m" in on_terminal("report")[0]
    assert "\033" not in on_terminal("report", TERM="dumb")[0]
    assert "\033" not in payoff("report").stdout


def test_no_name_reaches_the_terminal_as_an_escape():
    nasty = "a\033]0;title\007\x9b31m\r\n\u202e"
    builder = RunBuilder(program=nasty, command=nasty, label=nasty, status=1)
    builder.sample([at("main", 1, nasty, module=nasty), at(nasty + "::find", 1), at(b"\xff\x9b")])
    builder.source("prog.c", nasty).row("note", text=nasty)
    builder.save()
    for command in [*TEXT_COMMANDS, ["report", "--callers", "fin"], ["report", "--by", nasty]]:
        for form in ([], ["--csv"], ["--json"]):
            done = payoff(*command, *form, status=None, text=False)
            assert not re.search("[\033\007\x9b\r\u202e]", (done.stdout + done.stderr).decode())
    names = {row["function"] for row in json.loads(payoff("report", "--json").stdout)["rows"]}
    assert names == {"main", nasty + "::find", r"\xff\x9b"}


def test_no_csv_cell_opens_as_a_formula():
    formulas = ["=1+1", "+A1", "-2", "@SUM(A1)", " =cmd|' /C calc'!A0", '=T("a,b")']
    plain = ['a,"b"', "x;=1"]
    builder = RunBuilder()
    for name in formulas + plain:
        builder.sample([name])
    text = payoff("report", builder.save(), "--by", "function,-line", "--csv").stdout
    heading, *rows = csv.reader(io.StringIO(text))
    assert heading[1] == "'-line" and '"x;=1"' in text
    assert {row[0] for row in rows} == {*plain, *("'" + name for name in formulas)}


def test_output_that_cannot_be_written_is_a_failure(run):
    with open("/dev/full", "w") as full:
        done = subprocess.run([PAYOFF, "report"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("queued, said", [(0.1, "For the rest it waited"), (0.7, "ready to run")])
def test_a_wait_for_a_cpu_is_not_blamed_on_the_program(queued, said):
    builder = RunBuilder(elapsed=10**9).sample("main", 200)
    waits = builder.row("metric", name="wait_time", unit="ns", basis="measured", is_sampled=1,
                        has_callers=1)
    for tid in range(100, 108):  # whose waits overlap, and so must not be added up
        context = builder.context("[runnable]", tid=tid, state="runnable")
        builder.cost(context, waits, 0, round(queued * 1e9))
    assert said in notes(builder.save())


def test_the_overview_counts_the_samples_of_a_run_with_no_timer():
    run = make_run({"main": 200}, rate=None, lost=3)
    assert "200 samples by perf; 3 lost" in payoff("report", run).stdout
