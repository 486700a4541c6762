"""Runs are saved and open again: without locks, after a kill, and over an older run."""

import os
import random
import resource
import shutil
import socket
import sqlite3
import subprocess
import time
import zlib
from pathlib import Path

import pytest

from harness import PAYOFF, notes, payoff, payoff_json, report
from plain_user import plain_user
from run_builder import make_run
from steering import wait_until

SPIN = ["sh", "-c", "while [ ! -e stop ]; do :; done"]


@pytest.fixture(params=["ENOSYS", "ENOLCK"])
def no_locks(request, build):
    library = build("refuse_locks.c", "-shared", "-fPIC", f"-DREFUSAL={request.param}")
    return {**os.environ, "LD_PRELOAD": str(library)}


@pytest.mark.parametrize("command", ["record", "sim", "stat"])
def test_runs_are_written_and_read_without_locks(no_locks, command):
    payoff(command, "-o", "new.payoff", "true", env=no_locks)
    for age in 0, 86400:
        os.utime("new.payoff", (time.time() - age,) * 2)
        asked = payoff("sql", "SELECT is_complete FROM recording", "--csv", env=no_locks)
        assert asked.stdout.split() == ["is_complete", "1"]
    assert [path.name for path in Path().glob("*payoff*")] == ["new.payoff"]


def test_a_reader_without_locks_leaves_a_live_run_whole(no_locks):
    recorder = subprocess.Popen([PAYOFF, "record", "-q", "-o", "live.payoff", *SPIN], env=no_locks)
    counts = [0]

    def has_grown_thrice():
        query = "SELECT count(*) - coalesce((SELECT sum(samples) FROM total), 0), count(*) " \
            "FROM sample WHERE NOT is_from_clock"
        excess, count = payoff("sql", "live.payoff", query, "--csv",
                               env=no_locks).stdout.split("\n")[1].split(",")
        assert excess == "0" and int(count) >= counts[-1]
        counts.append(int(count))
        return len(set(counts)) > 3

    try:
        wait_until(Path("live.payoff").exists)
        wait_until(has_grown_thrice)
    finally:
        Path("stop").touch()
        assert recorder.wait() == 0
    assert "cut off" not in notes("live.payoff")


def test_a_half_made_commit_is_undone_in_a_read_only_folder():
    run = make_run({"main": 400})
    writer = sqlite3.connect(run)
    writer.execute("PRAGMA cache_size = 1")
    writer.execute("DELETE FROM total")
    writer.executemany("INSERT INTO note (text) VALUES (?)", [("x" * 4000,)] * 100)
    with plain_user() as user:
        files = {user.copy(path): Path(path).read_bytes() for path in (run, f"{run}-journal")}
        for path in (*files, user.folder):
            path.chmod(0o555)
        asked = user.run(user.payoff, "sql", "SELECT sum(samples) AS n FROM total", "--csv")
        assert asked.stdout.split() == ["n", "400"]
        assert {path: path.read_bytes() for path in files} == files
    writer.close()


@pytest.mark.parametrize("command", ["record", "sim", "stat"])
def test_a_kill_at_any_moment_leaves_a_file_that_opens(command):
    chance = random.Random(1)
    for number in range(8):
        run = Path(f"{number}.payoff")
        with subprocess.Popen([PAYOFF, command, "-q", "-o", run, "sleep", "0.2"]) as recorder:
            while not run.exists():
                assert recorder.poll() is None or run.exists()
            time.sleep(number * chance.random() * 0.004)
            recorder.kill()
        assert payoff_json("report", run)["run"]


@pytest.mark.parametrize("command", ["record", "sim", "stat"])
@pytest.mark.parametrize("program, limit, status", [("./absent", 2**30, 127), ("true", 8192, 125)])
def test_a_failed_start_keeps_the_older_run(command, program, limit, status):
    run = make_run({"main": 100})
    done = payoff(command, "-q", "-o", run, program, status=status,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert done.stderr and report(run, "function")[0]["samples"] == 100
    assert [path.name for path in Path().glob("*payoff*")] == [run.name]


def test_a_draft_is_not_counted_among_a_folders_runs():
    shutil.copy(make_run({"main": 100}), "made.payoff.77.partial")
    assert payoff_json("report", ".")["totals"]["samples"] == 100


def test_measurers_take_turns_without_locks(no_locks, record, tmp_path):
    key = payoff_json("sql", record("true"), "SELECT key FROM machine")["rows"][0]["key"]
    lock = tmp_path / "payoff" / key / "lock"
    with socket.socket(socket.AF_UNIX) as turn:
        turn.bind(f"\0payoff-cache-{os.getuid()}-{zlib.crc32(bytes(lock)):08x}".ljust(108, "\0"))
        payoff("machine", "--quick", "--budget", "0.8",
               env={**no_locks, "XDG_CACHE_HOME": str(tmp_path)})
    assert list(lock.parent.iterdir()) == [lock]
