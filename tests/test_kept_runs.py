"""A run file of each format, as a real payoff wrote it, must open whole in this one."""

import contextlib
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import TESTS, payoff, payoff_json, report
from plain_user import plain_user
from run_builder import alter

KEPT = sorted((TESTS / "kept").glob("format-*.payoff"))
SAMPLED = [run for run in KEPT if run.stem.count("-") == 1]
EXPORTS = ("folded", "pprof", "speedscope", "trace", "cachegrind", "callgrind")


def query(run, sql):
    with contextlib.closing(sqlite3.connect(f"{Path(run).resolve().as_uri()}?mode=ro",
                                            uri=True)) as database:
        return database.execute(sql).fetchall()


def reading_commands():
    names = re.findall(r"^  (\w+)  ", payoff("--help").stdout, re.MULTILINE)
    return [name for name in names if "[RUN" in payoff(name, "--help").stdout.splitlines()[0]]


def test_every_earlier_format_is_kept(record):
    ((current,),) = query(record("true"), "PRAGMA user_version")
    assert {query(run, "PRAGMA user_version")[0][0] for run in SAMPLED} >= set(range(1, current))


def tables_of(run):
    return [name for (name,) in query(run, "SELECT name FROM sqlite_schema WHERE type IN "
                                           "('table', 'view') AND name NOT GLOB '*_block'")]


@pytest.mark.parametrize("run", KEPT, ids=lambda run: run.stem)
def test_sql_sees_every_current_table_and_column(run, record):
    current = record("true")
    asked, expected = [], []
    for table in tables_of(current):
        had = [row[1] for row in query(run, f"PRAGMA table_info({table})")]
        for _, column, *_ in query(current, f"PRAGMA table_info({table})"):
            count = f"SELECT count({column}) FROM {table}"
            asked.append(f"({count})")
            expected.append(query(run, count)[0][0] if column in had else 0)
    counts = payoff("sql", run, f"SELECT {', '.join(asked)}", "--csv").stdout.splitlines()[-1]
    assert [int(count) for count in counts.split(",")] == expected
    assert set(tables_of(run)) <= set(tables_of(current))


@pytest.mark.parametrize("damage", ["DROP TABLE remark", "ALTER TABLE file DROP COLUMN modified",
                                    "ALTER TABLE loop DROP COLUMN line"])
def test_damage_is_not_taken_for_age(damage):
    run = alter(shutil.copy(SAMPLED[0], "old.payoff"), damage)
    assert "is damaged" in payoff("report", run, status=1).stderr


def test_old_runs_open_in_a_read_only_folder():
    with plain_user() as user:
        runs = [user.copy(run) for run in KEPT]
        for path in (*runs, user.folder):
            path.chmod(0o555)
        for run, kept in zip(runs, KEPT):
            for command in (["report", run], ["sql", run, "SELECT digest FROM file"]):
                assert user.run(user.payoff, *command).stdout
            assert run.read_bytes() == kept.read_bytes()


@pytest.mark.parametrize("run", SAMPLED, ids=lambda run: run.stem)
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


@pytest.mark.parametrize("run", SAMPLED, ids=lambda run: run.stem)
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
