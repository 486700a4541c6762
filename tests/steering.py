"""Runs payoff, and programs that take orders, in the background."""

import contextlib
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import PAYOFF, payoff, payoff_json, report

RUN = "run.payoff"
WORK = 0.2  # the CPU seconds of each order to tests/programs/obey.c
OBEY_STATUS = 7


@contextlib.contextmanager
def started(*command, **options):
    """Gives a process with pipes, which does not outlive the block."""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen([str(word) for word in command], **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def obeying(*command, **options):
    """Gives a process that runs obey.c, itself or as its child, once that is ready."""
    with started(*command, **options) as process:
        assert process.stdout.readline() == "ok\n", process.stderr.read()
        yield process


def order(process, *orders):
    for word in orders:
        print(word, file=process.stdin, flush=True)
        assert process.stdout.readline() == "ok\n"


def dismiss(process):
    process.stdin.close()
    assert process.wait(60) == OBEY_STATUS


def recording_command(*options, binary=PAYOFF, run=RUN):
    return [binary, "record", "--quiet", "-o", run, *options]


@contextlib.contextmanager
def attached(*options, binary=PAYOFF, run=RUN, **rest):
    """Gives a recorder that is known to be collecting."""
    with started(*recording_command(*options, binary=binary, run=run), **rest) as recorder:
        if payoff("ctl", "resume", recorder.pid, status=None).returncode:
            recorder.kill()
            pytest.fail(f"the recorder did not start: {recorder.stderr.read()}")
        yield recorder


def interrupt(recorder, number=signal.SIGINT):
    recorder.send_signal(number)
    assert recorder.wait(60) == 0, recorder.stderr.read()


def times(key, run=RUN):
    return {row[key]: row["time"] for row in report(run, key) if row["time"]}


def works(count):
    """The CPU time of so many orders. A busy machine blurs it, but never by a whole order."""
    return pytest.approx(count * WORK, abs=0.45 * WORK)


def recording_row(run=RUN):
    (row,) = payoff_json("sql", run, "select * from recording")["rows"]
    return row


def status_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[name].split()[0]


def wait_until(is_true):
    deadline = time.monotonic() + 60
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.01)
