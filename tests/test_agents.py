"""Threads are stopped fairly, and put right even if payoff is killed or has ended."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import PAYOFF, payoff, report, share

only_ptrace = pytest.mark.parametrize("sampler", ["ptrace"], indirect=True)

# Writes the same megabytes over and over until its input ends. Each call must move them all.
WRITER = """
import os, random, select, sys
data = random.Random(1).randbytes(4 << 20)
parts = [data[:-9000], b"", data[-9000:]]
os.write(1, b"%9d\\n" % os.getpid())
while not select.select([0], [], [], 0)[0]:
    assert (os.write(1, data) if sys.argv[1] == "write" else os.writev(1, parts)) == len(data)
os.write(1, b"whole")
"""


def start(sampler, *command):
    return subprocess.Popen([PAYOFF, "record", "--quiet", "-o", "run.payoff", "--sampler", sampler,
                             "-F", "2000", "--", *command],
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


@pytest.fixture(params=["agent", "payoff"])
def tracer(request, build, monkeypatch):
    """Which process stops the threads."""
    if request.param == "payoff":
        monkeypatch.setenv("LD_PRELOAD", str(build("ancestors_only.c", "-shared", "-fPIC")))
        monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    return request.param


def tracer_of_sleeper(pid):
    """Who is tracing a process that is asleep, as it is in a transfer that was cut; or 0."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    return int(status["TracerPid"]) if "sleeping" in status["State"] else 0


def read_until_cut(run, writer):
    """Gives what was read, and leaves the writer blocked in the remainder of a call."""
    stream = bytearray()
    while len(stream) < 1 << 30:
        stream += run.stdout.read(1 << 16)
        if tracer_of_sleeper(writer):
            time.sleep(0.1)
            if tracer_of_sleeper(writer):
                return stream
    pytest.fail("no stop cut a transfer")


@pytest.mark.parametrize("kind", ["careless", "careful", "parts", "epoll", "confined"])
def test_a_kill_at_any_moment_does_no_harm(sampler, build, kind):
    chance = random.Random(kind)
    for _ in range(2):
        with start(sampler, build("victim.c"), kind) as run:
            assert run.stdout.readline() == b"ready\n"
            time.sleep(chance.uniform(0.05, 0.2))
            run.kill()
            run.wait()
            assert run.communicate(timeout=60)[0] == b"whole\n"


@only_ptrace
@pytest.mark.parametrize("call, ending", [
    ("write", "exit"), ("write", "kill"), ("write", "kill both"), ("writev", "kill both"),
])
def test_a_cut_transfer_is_completed_after_payoff_has_gone(sampler, tracer, call, ending):
    # The writer is a descendant, and the shell exits when told to.
    script = 'trap exit USR1; exec 3<&0; "$@" <&3 & wait'
    with start(sampler, "sh", "-c", script, "sh", sys.executable, "-c", WRITER, call) as run:
        writer = int(run.stdout.readline())
        stream = read_until_cut(run, writer)
        if ending == "kill both":
            os.kill(tracer_of_sleeper(writer), signal.SIGKILL)
        run.send_signal(signal.SIGUSR1 if ending == "exit" else signal.SIGKILL)
        run.wait(timeout=60)
        stream += run.communicate(timeout=60)[0]
    data = random.Random(1).randbytes(4 << 20)
    is_whole = stream == data * (len(stream) // len(data)) + b"whole"
    assert is_whole
    if ending == "exit":
        waits = [row["stack"] for row in report("run.payoff", "state,syscall,stack")
                 if (row["state"], row["syscall"]) == ("io", "write")]
        assert waits and all("write" in stack.split(";")[-1] for stack in waits)


@only_ptrace
def test_a_confined_thread_is_left_no_call_to_make(sampler, tracer, build):
    with start(sampler, build("victim.c"), "confined") as run:
        time.sleep(0.6)
        assert run.communicate(timeout=60)[0] == b"ready\nwhole\n"


@only_ptrace
@pytest.mark.parametrize("threads", [1, 4])
def test_code_between_frequent_calls_gets_its_share(sampler, tracer, build, threads):
    payoff("record", "--quiet", "-o", "run.payoff", "--sampler", sampler, "-F", "1000",
           build("shares.c"), 700, threads, 48)
    rows = report("run.payoff", "function")
    near, far = (share(rows, lambda row: row["function"] == name)
                 for name in ("near_calls", "far_from_calls"))
    assert near / (near + far) == pytest.approx(2 / 3, abs=0.15)
