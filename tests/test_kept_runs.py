"""A run file of each format, as a real payoff wrote it, must open whole in this one."""

import contextlib
import re
import sqlite3
from pathlib import Path

import pytest

from harness import TESTS, payoff, payoff_json, report

KEPT = sorted((TESTS / "kept").glob("format-*.payoff"))
EXPORTS = ("folded", "pprof", "speedscope", "trace", "cachegrind", "callgrind")


def query(run, sql):
    with contextlib.closing(sqlite3.connect(f"{Path(run).resolve().as_uri()}?mode=ro",
                                            uri=True)) as database:
        return database.execute(sql).fetchall()


def reading_commands():
    names = re.findall(r"^  (\w+)  ", payoff("--help").stdout, re.MULTILINE)
    return [name for name in names if "[RUN" in payoff(name, "--help").stdout.splitlines()[0]]


def test_the_current_format_is_kept(record):
    ((current,),) = query(record("true"), "PRAGMA user_version")
    assert [query(run, "PRAGMA user_version") for run in KEPT] == [
        [(number,)] for number in range(1, current + 1)]


@pytest.mark.parametrize("run", KEPT, ids=lambda run: run.stem)
def test_every_reading_command_opens_it(run):
    before = run.read_bytes()
    needs = {"sql": ["SELECT count(*) FROM sample"], "html": ["-o", "page.html"],
             "export": ["--to", "folded"]}
    names = set(reading_commands()) - {"view"}  # which is html, and then a browser
    assert names >= {"advise", "report", "annotate", "loops", "data", "threads", *needs}
    for name in names:
        assert payoff(name, run, *needs.get(name, [])).stdout or name == "html"
    for kind in EXPORTS:
        payoff("export", run, "--to", kind, "-o", kind)
        assert Path(kind).stat().st_size
    assert payoff("diff", run, run).stdout
    assert run.name in payoff("runs", run.parent).stdout
    assert run.read_bytes() == before


@pytest.mark.parametrize("run", KEPT, ids=lambda run: run.stem)
def test_its_figures_are_the_stored_ones(run):
    stored = query(run, """
        SELECT function.name, sum(amount) / 1e9 FROM total
        JOIN metric ON metric.id = total.metric JOIN context ON context.id = total.context
        JOIN stack ON stack.id = context.stack JOIN frame ON frame.id = stack.frame
        JOIN function ON function.id = frame.function
        WHERE metric.name = 'time' GROUP BY function.id ORDER BY 2 DESC""")
    hottest = report(run, "function")[0]
    assert (hottest["function"], hottest["time"]) == (stored[0][0], pytest.approx(stored[0][1]))
    assert payoff_json("report", run)["totals"]["time"] == pytest.approx(
        sum(time for _, time in stored))
    findings = payoff_json("advise", run)["findings"]
    assert hottest["function"] in [finding["function"] for finding in findings]
