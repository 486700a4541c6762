"""Finding run files, listing them, and refusing those that cannot be trusted."""

import os
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from harness import PAYOFF, notes, payoff, payoff_json, report
from plain_user import NOBODY, plain_user
from run_builder import alter, make_run

READERS = [["report", "{}"], ["annotate", "{}"], ["advise", "{}"], ["diff", "{}", "{}"],
           ["sql", "{}", "SELECT * FROM cost"]]


@pytest.fixture
def run():
    return make_run({"main;leaf": 300, "main": 100})


def assert_all_refuse(path, words):
    for command in READERS:
        done = payoff(*(word.format(path) for word in command), status=1)
        assert words in done.stderr and str(path) in done.stderr and done.stdout == ""


@pytest.mark.parametrize("size", [100, 4096, 3 * 4096, -4096, -1])
def test_a_truncated_file(run, size):
    run.write_bytes(run.read_bytes()[:size])
    assert_all_refuse(run, "damaged or truncated")


def test_foreign_files():
    Path("text").write_text("hello\n" * 100)
    alter("database", "CREATE TABLE recording (id)")
    os.mkfifo("pipe")
    for path in ("text", "database", "pipe", PAYOFF):
        assert_all_refuse(path, "is not a run file")
    Path("empty").touch()
    assert_all_refuse("empty", "is empty")
    assert_all_refuse("absent.payoff", "No such file")


def test_a_newer_file(run):
    assert_all_refuse(alter(run, "PRAGMA user_version = 99"), "Open it with a newer payoff")


@pytest.mark.parametrize("damage", [
    "DROP TABLE frame",
    "DELETE FROM recording",
    "DELETE FROM stack WHERE id = 1",
    "UPDATE stack SET caller = id",
    "UPDATE context SET stack = 99",
    "UPDATE frame SET line = 'ten'",
    "UPDATE total SET samples = NULL",
    "UPDATE total SET amount = -5",
    "UPDATE total SET amount = 0x7000000000000000",
    "UPDATE sample SET context = 99 WHERE rowid = 200",
    "UPDATE sample SET amount = 0x1000000000000000",
    "UPDATE metric SET period = NULL",
    "ALTER TABLE note RENAME TO n; CREATE VIEW note AS SELECT * FROM n",
])
def test_a_damaged_file_gives_no_figures(run, damage):
    done = payoff("report", alter(run, damage), "--by", "cpu", status=1)
    assert "is damaged" in done.stderr and done.stdout == ""


def test_a_folder_without_runs_says_how_to_make_one():
    assert "no run file in this folder" in payoff("report", status=1).stderr


def test_a_damaged_file_in_a_folder_is_not_passed_over(run):
    Path("cut.payoff").write_bytes(run.read_bytes()[:5000])
    assert "cut.payoff is damaged" in payoff("report", ".", status=1).stderr


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=rw", "a b'c%20.payoff"])
def test_a_name_is_only_a_name(run, name):
    shutil.move(run, name)
    assert report(name, "run") == [{"run": name, "samples": 400, "time": 0.4, "total_time": 0.4}]


def test_a_read_only_folder(run):
    identity = dict(user=NOBODY, group=NOBODY, extra_groups=[]) if os.geteuid() == 0 else {}
    with plain_user() as user:
        user.copy(run).chmod(0o444)
        user.folder.chmod(0o555)
        for command in (["report", "--by", "t"], ["sql", "SELECT * FROM cost ORDER BY 3"]):
            done = subprocess.run([user.payoff, *command], cwd=user.folder, capture_output=True,
                                  text=True, **identity)
            assert done.returncode == 0 and ("400" in done.stdout or "leaf" in done.stdout)


def test_a_file_that_was_cut_off_amid_a_commit_opens_as_it_was_before(run):
    writer = sqlite3.connect(run)
    writer.execute("PRAGMA cache_size = 1")
    writer.execute("DELETE FROM total")
    writer.executemany("INSERT INTO note (text) VALUES (?)", [("x" * 4000,)] * 100)
    shutil.copy(run, "cut.payoff")
    shutil.copy(f"{run}-journal", "cut.payoff-journal")
    writer.close()
    assert payoff_json("report", "cut.payoff")["totals"]["samples"] == 400


def test_a_run_that_is_still_being_recorded():
    script = "while [ ! -e stop ]; do :; done"
    recorder = subprocess.Popen([PAYOFF, "record", "-q", "-o", "live.payoff", "sh", "-c", script])
    try:
        deadline = time.monotonic() + 60
        while payoff("sql", "live.payoff", "SELECT count(*) > 0 AS n FROM sample", "--csv",
                     status=None).stdout != "n\n1\n":
            assert time.monotonic() < deadline
            time.sleep(0.1)
        early = payoff_json("report", "live.payoff", "--by", "second")
    finally:
        Path("stop").touch()
        assert recorder.wait() == 0
    assert "still going on" in " ".join(early["notes"])
    assert early["totals"]["samples"] == early["run"]["samples"] > 0
    assert "still going on" not in notes("live.payoff")
    assert payoff_json("report", "live.payoff")["totals"]["samples"] >= early["totals"]["samples"]


def test_runs_lists_a_folder_oldest_first(record):
    first = record("true", options=["--note", "before the fix"])
    second = record("sh", "-c", "exit 3", status=3)
    os.utime(first, (1, 1))
    Path("broken.payoff").write_text("no run")
    Path("notes.txt").write_text("no run")
    document = payoff_json("runs")
    rows = document["rows"]
    assert [(row["run"], row["note"], row["status"], row["command"]) for row in rows] == [
        (first.name, "before the fix", 0, "true"), (second.name, None, 3, "sh -c 'exit 3'")]
    (note,) = document["notes"]
    assert "broken.payoff is not a run file" in note
    assert [row["run"] for row in payoff_json("runs", second.name)["rows"]] == [second.name]
