"""payoff is not in the way between a program and whoever started it, in any command."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import PAYOFF, notes, payoff, payoff_json, report
from steering import wait_until
from test_signals import PATIENCE, Output, default_signals, killed_afterwards

PIPE = subprocess.PIPE
MODES = {
    "run": ["run", "--budget", "0"],
    "perf": ["record", "--sampler", "perf"],
    "ptrace": ["record", "--sampler", "ptrace"],
    "sim": ["sim"],
    "stat": ["stat"],
}


@pytest.fixture(params=MODES)
def mode(request):
    """The words that come between payoff and the program."""
    if request.param in ("perf", "ptrace", "sim"):
        request.getfixturevalue("perf_events" if request.param == "perf" else "snapshots")
    return [*MODES[request.param], "-o", "run.payoff"]


@pytest.fixture
def start(mode):
    """start(*command, **options) gives payoff at work. The program's input is a pipe."""
    started = []

    def start_one(*command, **options):
        options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, **options}
        started.append(subprocess.Popen([PAYOFF, *mode, *command], bufsize=0,
                                        preexec_fn=default_signals, process_group=0, **options))
        return started[-1]
    yield start_one
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def read_to_end(stream):
    return subprocess.run(["cat"], stdin=stream, stdout=PIPE, timeout=PATIENCE, text=True).stdout


def test_payoff_dies_of_the_programs_interrupt_and_of_no_other_signal(start):
    interrupted = start("sh", "-c", "kill -INT $$")
    assert "Saved" in interrupted.communicate(timeout=PATIENCE)[1].decode()
    assert interrupted.returncode == -signal.SIGINT
    assert start("sh", "-c", "exit 130").wait(PATIENCE) == 130
    assert start("sh", "-c", "kill -TERM $$").wait(PATIENCE) == 128 + signal.SIGTERM


def test_streams_and_locks_are_let_go_when_the_program_closes_them(start):
    with open("lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        reader, writer = os.pipe()
        script = f"exec <&- >&- {lock.fileno()}>&-; read -u {reader}"
        job = start("bash", "-c", script, pass_fds=[lock.fileno(), reader])
    assert read_to_end(job.stdout) == ""
    assert subprocess.run(["flock", "-w", str(PATIENCE), "lock", "true"]).returncode == 0
    with pytest.raises(BrokenPipeError):
        job.stdin.write(b"x")
    os.write(writer, b"\n")
    assert job.wait(PATIENCE) == 0
    assert "Saved" in read_to_end(job.stderr)
    os.close(reader)
    os.close(writer)


def test_standard_error_is_kept_as_long_as_the_program_has_it(start):
    job = start("sh", "-c", "exec 3>&2 >&- 2>&-; sleep 0.3; echo late >&3; exec 3>&-; read line",
                stderr=subprocess.STDOUT)
    assert read_to_end(job.stdout) == "late\n"
    job.stdin.write(b"\n")
    assert job.wait(PATIENCE) == 0
    assert "Saved" in read_to_end(job.stdout)


def test_a_posix_lock_that_payoff_was_started_with_lasts_until_the_program_closes_it():
    def is_locked():
        with open("lock", "w") as probe:
            try:
                fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            return False

    locker = ("import fcntl, os, sys; os.dup2(os.open('lock', os.O_RDWR | os.O_CREAT), 9);"
              "os.close(3); fcntl.lockf(9, fcntl.LOCK_EX); os.execv(sys.argv[1], sys.argv[1:])")
    with subprocess.Popen([sys.executable, "-c", locker, PAYOFF, "record", "-q", "sh", "-c",
                           "echo; read line; exec 9>&-; read line"],
                          stdin=PIPE, stdout=PIPE, bufsize=0) as job:
        job.stdout.readline()
        time.sleep(0.3)
        assert is_locked()
        job.stdin.write(b"\n")
        wait_until(lambda: not is_locked())


def test_every_repeat_gets_the_streams():
    assert payoff("stat", "-q", "-r", "3", "echo", "x").stdout == "x\n" * 3


@pytest.mark.parametrize("name, script", [("USR1", "kill -USR1 $PPID"),
                                          ("PIPE", "(kill -PIPE $PPID; sleep 0.2); true")])
def test_a_signal_to_the_parent_reaches_payoffs(mode, name, script):
    launcher = ["bash", "-c", f'trap "echo got" {name}; "$@"; echo $?', "launcher"]
    assert payoff(*mode, "sh", "-c", script, wrapper=launcher).stdout == "got\n0\n"


@pytest.mark.parametrize("command", ["record", "stat"])
@pytest.mark.parametrize("trap, output", [("", "got\n0\n"), ("trap 'echo own' USR1", "own\n0\n")])
def test_a_notice_from_a_child_that_is_gone_does_not_kill_the_program(command, trap, output):
    launcher = ["bash", "-c", 'trap "echo got" USR1; "$@"; echo $?', "launcher"]
    script = f"{trap}\nkill -STOP $PPID; (kill -USR1 $PPID); kill -CONT $PPID; sleep 0.5; true"
    assert payoff(command, "-q", "sh", "-c", script, wrapper=launcher).stdout == output


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_only_the_program_shows_its_command_line(start):
    job = start("sh", "-c", "echo $$; read needle")
    program = int(job.stdout.readline())
    assert [pid for pid in (job.pid, *children_of(job.pid))
            if b"needle" in Path(f"/proc/{pid}/cmdline").read_bytes()] == [program]


def test_a_signal_to_payoffs_children_does_not_swallow_the_next_to_payoff(build):
    with subprocess.Popen([PAYOFF, "stat", "-q", build("signal_log.c")], stdout=PIPE,
                          preexec_fn=default_signals) as job:
        output = Output(job.stdout.fileno())
        with killed_afterwards(int(output.until(r"ready (\d+)\n")[2])):
            subprocess.run(["sh", "-c", 'kill -USR1 "$@"', "sh", *map(str, children_of(job.pid))])
            assert output.line() == "USR1"
            job.send_signal(signal.SIGUSR1)
            assert output.line() == "USR1"


def test_a_daemon_is_named_and_left_running(start, build):
    job = start(build("daemon.c"), "60")
    daemon = int(Output(job.stdout.fileno()).until(r"ready (\d+)\n")[2])
    with killed_afterwards(daemon):
        assert job.wait(PATIENCE) == 3
        assert Path(f"/proc/{daemon}/exe").exists()
    assert "daemon (pid" in notes("run.payoff")
    assert "--follow" in read_to_end(job.stderr)


def test_a_program_that_waits_for_its_children_leaves_nothing_behind(mode):
    assert "background" not in payoff(*mode, "sh", "-c", "sleep 0.02 & wait").stderr


def test_a_daemon_is_followed_to_its_end(mode, build):
    done = payoff(*mode, "--follow", build("daemon.c"), "0.3", status=3)
    assert "background" not in done.stderr
    if "stat" in mode:
        totals = payoff_json("stat", "run.payoff")["totals"]
        assert 0.29 < totals["user_time"] + totals["system_time"] < 0.5
    elif "sim" in mode:
        assert report("run.payoff", "function")[0]["function"] == "serve"
    else:
        rows = report("run.payoff", "function")
        assert rows[0]["function"] == "serve"
        assert 0.25 < sum(row["time"] for row in rows) < 0.5


def test_ctrl_c_ends_the_following_and_not_the_daemon(start, build):
    job = start("--follow", build("daemon.c"), "60")
    daemon = int(Output(job.stdout.fileno()).until(r"ready (\d+)\n")[2])
    with killed_afterwards(daemon):
        time.sleep(0.3)
        os.killpg(job.pid, signal.SIGINT)
        assert job.wait(PATIENCE) == 3
        assert Path(f"/proc/{daemon}/exe").exists()
    assert "Saved" in read_to_end(job.stderr)
