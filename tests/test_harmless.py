"""The program starts, runs and ends as it would without payoff, under either sampler."""

import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import PAYOFF, notes, payoff, report

# So often that any window in which a sample does harm is hit many times.
OFTEN = ["-F", "5000"]


def under(sampler, *command, options=(), **rest):
    return payoff("record", "--quiet", "-o", "run.payoff", "--sampler", sampler, *options, "--",
                  *command, **rest)


def samples(run="run.payoff", by="process"):
    return {row[by]: row["samples"] or 0 for row in report(run, by)}


@pytest.mark.parametrize("ending, status", [
    ("exit 0", 0), ("exit 3", 3), ("exit 255", 255), ("kill -ABRT $$", 134), ("kill -KILL $$", 137),
])
def test_the_status_is_passed_on_and_the_profile_kept(sampler, build, ending, status):
    under(sampler, "sh", "-c", f"ulimit -c 0; {build('busy.c')} 0.1; {ending}", status=status)
    assert samples()["busy"] > 0


def test_piped_bytes_pass_through(sampler):
    data = random.Random(1).randbytes(3 << 20)
    done = under(sampler, "tee", "/dev/stderr", input=data, text=False, options=OFTEN)
    assert done.stdout == data and done.stderr == data


def test_a_closed_pipe_ends_the_program_and_not_payoff(sampler):
    done = under(sampler, "yes", wrapper=["bash", "-o", "pipefail", "-c", '"$@" | head -1', "-"],
                 status=128 + signal.SIGPIPE)
    assert (done.stdout, done.stderr) == ("y\n", "")
    assert set(samples()) <= {"yes"}


def unusual_start():
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGURG])
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))
    os.dup2(1, 7)
    os.close(0)
    os.close(2)


@pytest.mark.parametrize("start", [lambda: None, unusual_start], ids=["usual", "unusual"])
@pytest.mark.parametrize("command", [
    ["grep", "-E", "^(Sig(Blk|Ign|Pnd)|Umask|Cpus_allowed|NoNewPrivs)", "/proc/self/status"],
    ["cat", "/proc/self/limits", "/proc/self/timerslack_ns", "/proc/self/cmdline"],
    ["ls", "/proc/self/fd"],
    ["env"],
], ids=lambda command: command[0])
def test_the_program_inherits_what_payoff_did(sampler, command, start):
    options = {"preexec_fn": start, "close_fds": False, "stdin": subprocess.DEVNULL, "text": True}
    native = subprocess.run(command, capture_output=True, check=True, **options)
    assert under(sampler, *command, **options).stdout == native.stdout


def test_closed_streams_stay_closed(sampler):
    script = "for n in 0 1 2; do test -e /proc/$$/fd/$n && exit 1; done; exit 7"
    payoff("record", "-o", "run.payoff", "--sampler", sampler, "sh", "-c", script, status=7,
           preexec_fn=lambda: os.closerange(0, 3))
    assert set(samples()) <= {"sh"}  # so none of payoff's messages landed in the run file


@pytest.mark.parametrize("contents, mode, status, words", [
    (None, 0, 127, "No such file"),
    (b"#!/bin/sh\n", 0o644, 126, "chmod +x"),
    (b"#!/no/such/shell\n", 0o755, 127, "interpreter"),
    (b"\x7fELF\0\0\0\0 for no machine", 0o755, 126, "neither a script nor a program"),
], ids=["missing", "not-executable", "no-interpreter", "foreign"])
def test_a_file_that_cannot_run_is_explained(sampler, contents, mode, status, words):
    if contents:
        Path("program").write_bytes(contents)
        Path("program").chmod(mode)
    assert words in under(sampler, "./program", status=status).stderr
    assert not Path("run.payoff").exists()


def test_programs_are_found_as_a_shell_finds_them(sampler, monkeypatch):
    for folder, mode in (("first", 0o644), ("second", 0o755)):
        Path(folder).mkdir()
        Path(folder, "tool").write_text(f'echo {folder} "$@"\n')  # with no #! line
        Path(folder, "tool").chmod(mode)
    monkeypatch.setenv("PATH", "first:second")
    assert under(sampler, "tool", "a  b").stdout == "second a  b\n"
    assert "command not found" in under(sampler, "other", status=127).stderr
    assert "folder" in under(sampler, "./first", status=126).stderr
    monkeypatch.setenv("PATH", "first")
    assert "chmod +x" in under(sampler, "tool", status=126).stderr


@pytest.mark.parametrize("call", [
    "epoll_wait", "recv", "io_getevents", "sigtimedwait", "semop", "ignored_signals",
])
def test_no_wait_is_interrupted(sampler, build, call):
    under(sampler, build("fragile_waits.c"), call, options=OFTEN)


@pytest.mark.parametrize("call", [
    "write", "write_amid_signals", "write_terminal", "writev", "send", "sendmsg", "sendfile",
    "recv", "recvmsg", "recv_message", "read_some", "read_zero", "getrandom",
])
def test_no_transfer_changes_its_length(sampler, build, call):
    under(sampler, build("long_transfers.c"), call, options=OFTEN)


def test_each_signal_arrives_once_and_whole(sampler, build):
    under(sampler, build("signal_storm.c"), options=OFTEN)


def test_any_thread_can_exec_amid_busy_ones(sampler, build):
    under(sampler, build("exec_chain.c"), 40, options=OFTEN)
    assert samples(by="function")["last_link"] > 0
    assert "took no samples" not in notes("run.payoff")


def test_an_orphan_is_followed_and_left_running(sampler, build):
    busy = build("busy.c")
    script = f"mkfifo first; ({{ {busy} 0.2 >first; sleep 1; {busy} 0.1; }} & sleep 0.2); cat first"
    assert under(sampler, "sh", "-c", script).stdout == "done\ndone\n"
    assert samples()["busy"] > 0 or "ptrace_scope" in notes("run.payoff")


def test_a_32_bit_program_runs_and_gets_a_note(sampler, build):
    program = build("busy.c", "-m32")
    if subprocess.run(["env", program, "0"], capture_output=True).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    assert under(sampler, program, 0.1).stdout == "done\n"
    assert "32-bit" in notes("run.payoff")


@pytest.mark.parametrize("flags, variable", [
    (["-fsanitize=address"], "ASAN_OPTIONS"),
    (["-fsanitize=address", "-static-libasan", "-s"], "ASAN_OPTIONS"),
    (["-fsanitize=leak"], "LSAN_OPTIONS"),
], ids=["asan", "static-asan", "lsan"])
def test_a_leak_check_meets_no_tracer(sampler, build, flags, variable, monkeypatch):
    program = build("busy.c", *flags)
    assert under(sampler, program, 0.1, options=OFTEN).stderr == ""
    if sampler == "ptrace":
        assert notes("run.payoff").count(f"{variable}=detect_leaks=0") == 1
        monkeypatch.setenv(variable, "verbosity=0:detect_leaks=0")
        under(sampler, program, 0.1)
    assert samples()["busy"] > 0
    assert "detect_leaks" not in notes("run.payoff")


def test_a_debugger_finds_its_child_free(sampler, build):
    if under("ptrace", "true", status=None).returncode:
        pytest.skip("ptrace is refused here")
    under(sampler, build("debugger.c"), options=OFTEN)
    assert samples()["debugger"] > 0
    assert ("only one tracer" in notes("run.payoff")) == (sampler == "ptrace")


@pytest.fixture
def setuid_folder(build):
    """A folder for a plain user, with payoff, `plain`, and `setuid` which is another user's."""
    if os.geteuid() != 0:
        pytest.skip("only root can make a setuid program")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        shutil.copy(PAYOFF, folder)
        shutil.copy(build("privileged.c"), folder / "plain")
        shutil.copy(build("privileged.c"), folder / "setuid")
        os.chown(folder, 60001, 60001)
        os.chown(folder / "setuid", 60002, 60002)
        (folder / "setuid").chmod(0o4755)
        yield folder


def test_a_setuid_program_keeps_its_privilege(sampler, setuid_folder):
    def run(*command):
        return subprocess.run(command, cwd=setuid_folder, user=60001, group=60001, timeout=120)

    record = ["./payoff", "record", "--quiet", "--sampler", sampler, *OFTEN]
    if run("./plain", "./setuid").returncode or run(*record, "true").returncode:
        pytest.skip(f"a plain user has no setuid or no {sampler} sampler here")
    assert run(*record, "./plain", "./setuid").returncode == 0


@pytest.mark.parametrize("limit", [0, 50_000])
def test_a_run_file_that_cannot_grow_does_not_stop_the_program(sampler, build, limit):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = under(sampler, "sh", "-c", f"{build('busy.c')} 0.3; exit 3", options=OFTEN,
                 preexec_fn=set_limit, status=3)
    assert done.stdout == "done\n"
    assert "cannot write" in done.stderr and "run.payoff" in done.stderr
    assert "nothing was saved" in done.stderr and "Saved" not in done.stderr
    assert os.listdir() == []


@pytest.mark.parametrize("mode", ["signal", "exec", "thread"])
def test_a_program_that_asks_to_be_traced_is_not_left_stopped(sampler, build, mode):
    assert under(sampler, build("trace_me.c"), mode, timeout=30).stdout == "done\n"


@pytest.mark.parametrize("mode", ["signal", "exec", "thread"])
@pytest.mark.parametrize("command", ["stat", "sim"])
def test_nor_is_it_while_counted_or_simulated(build, command, mode):
    assert payoff(command, "--quiet", build("trace_me.c"), mode, timeout=30).stdout == "done\n"
