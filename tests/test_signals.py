"""Signals and job control reach the program through payoff, once each, under either sampler."""

import contextlib
import ctypes
import os
import pty
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import PAYOFF, report
from steering import wait_until

PATIENCE = 30
RELAYED = ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "XCPU", "ABRT", "PROF", "WINCH"]


class Output:
    """What comes from a pipe or a terminal."""

    def __init__(self, fd):
        self.fd = fd
        self.unread = ""

    def until(self, pattern):
        """The match, whose first group is the text that came before the pattern."""
        while not (match := re.match(f"(.*?){pattern}", self.unread, re.DOTALL)):
            assert select.select([self.fd], [], [], PATIENCE)[0], (pattern, self.unread)
            more = os.read(self.fd, 4096)
            assert more, (pattern, self.unread)
            self.unread += more.decode().replace("\r", "")
        self.unread = self.unread[match.end():]
        return match

    def line(self):
        return self.until("\n")[1]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def default_signals():
    """Whatever runs the tests may have left some ignored."""
    for name in (*RELAYED, "TSTP", "TTIN", "TTOU"):
        signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL)


@contextlib.contextmanager
def killed_afterwards(pid):
    handle = os.pidfd_open(pid)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        os.close(handle)


class Job:
    """payoff in a process group of its own, running signal_log.c."""

    def __init__(self, command):
        self.payoff = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                       process_group=0, preexec_fn=default_signals)
        self.output = Output(self.payoff.stdout.fileno())
        self.pid = int(self.output.until(r"ready (\d+)\n")[2])

    def expect_only(self, name):
        """payoff relays signals in order, so a second one would come before this marker."""
        assert self.output.line() == name
        marker = signal.SIGUSR1 if name == "ALRM" else signal.SIGALRM
        self.payoff.send_signal(marker)
        assert self.output.line() == marker.name[3:]

    def finish(self):
        os.kill(self.pid, signal.SIGPWR)
        assert self.payoff.wait(PATIENCE) == 0
        assert self.output.unread + self.payoff.stdout.read().decode() == ""


@pytest.fixture
def command(sampler, build):
    return [str(PAYOFF), "record", "--quiet", "-o", "run.payoff", "--sampler", sampler,
            str(build("signal_log.c"))]


@pytest.fixture
def start_job(command):
    with contextlib.ExitStack() as stack:
        def start(*arguments):
            job = Job([*command, *arguments])
            stack.enter_context(job.payoff)
            stack.callback(job.payoff.kill)
            stack.enter_context(killed_afterwards(job.pid))
            return job
        yield start


@pytest.mark.parametrize("arguments", [[], ["own-group"]], ids=["same-group", "own-group"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_to_payoff_or_its_group_arrives_once(start_job, send, arguments):
    job = start_job(*arguments)
    for name in RELAYED:
        send(job.payoff.pid, signal.Signals[f"SIG{name}"])
        job.expect_only(name)
    job.finish()


def test_a_queued_signal_keeps_its_value(start_job):
    job = start_job()
    assert ctypes.CDLL(None).sigqueue(job.payoff.pid, signal.SIGRTMIN, ord("q")) == 0
    job.expect_only("q")
    job.finish()


@pytest.mark.parametrize("continued", ["payoff", "program", "group"])
def test_payoff_stops_and_goes_on_with_a_program_that_stops_itself(start_job, continued):
    job = start_job()
    for _ in range(3):
        os.kill(job.pid, signal.SIGVTALRM)
        wait_until(lambda: state_of(job.payoff.pid) == "T")
        assert state_of(job.pid) == "T"
        targets = {"payoff": job.payoff.pid, "program": job.pid, "group": -job.payoff.pid}
        os.kill(targets[continued], signal.SIGCONT)
        job.expect_only("CONT")
    job.finish()


def test_the_program_and_its_profile_outlive_payoff(start_job):
    def cpu_seconds():
        fields = Path(f"/proc/{job.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / 100

    job = start_job()
    wait_until(lambda: cpu_seconds() > 0.5)
    time.sleep(1.5)
    job.payoff.kill()
    job.payoff.wait()
    os.kill(job.pid, signal.SIGUSR1)
    assert job.output.line() == "USR1"
    assert sum(row["time"] for row in report("run.payoff", "process")) > 0.4


@pytest.fixture
def shell():
    """An interactive bash on a terminal: a function that types, and the terminal's output."""
    pid, fd = pty.fork()
    if pid == 0:
        default_signals()
        os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], {**os.environ, "PS1": "$ "})
    with killed_afterwards(pid):
        yield (lambda text: os.write(fd, text.encode())), Output(fd)
    os.close(fd)
    os.waitpid(pid, 0)


def test_the_terminal_controls_the_program(shell, command):
    press, output = shell
    press(" ".join(command) + "\n")
    pid = int(output.until(r"ready (\d+)\n")[2])
    with killed_afterwards(pid):
        for key, name in (("\x03", "INT"), ("\x1c", "QUIT")):
            press(key)
            assert re.fullmatch(r"(\^.)?", output.until(f"{name}\n")[1])
        for _ in range(3):
            press("\x1a")
            assert not re.search("INT|QUIT|CONT", output.until("Stopped")[1])
            wait_until(lambda: state_of(pid) == "T")
            press("fg\n")
            output.until("CONT\n")
        os.kill(pid, signal.SIGPWR)
        press("echo status=$?\n")
        assert output.until(r"status=(\d+)")[2] == "0"


def test_ctrl_c_ends_a_program_and_leaves_its_profile(shell, sampler, build):
    press, output = shell
    busy = build("busy.c")
    press(f"{PAYOFF} record -o run.payoff --sampler {sampler} sh -c '{busy} 0.1; exec cat'\n")
    output.until("done\n")
    press("\x03")
    output.until(r"\$ ")
    press("echo status=$?\n")
    assert output.until(r"status=(\d+)")[2] == "130"
    assert any(row["function"] == "work" for row in report("run.payoff", "function"))
