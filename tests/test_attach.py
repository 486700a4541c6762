"""-p samples a process that is already running, and leaves it as it was."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import notes, payoff, report, share
from plain_user import NOBODY, plain_user
from steering import (RUN, attached, dismiss, interrupt, obeying, order, recording_row, started,
                      status_field, times, wait_until, works)

only_ptrace = pytest.mark.parametrize("sampler", ["ptrace"], indirect=True)


@pytest.fixture
def obey(build):
    return build("obey.c")


@pytest.fixture
def program(obey):
    with obeying(obey) as process:
        yield process


def assert_unharmed(program):
    assert status_field(program.pid, "TracerPid") == "0"
    order(program, "start-sleeper")
    dismiss(program)


def test_old_and_new_threads_and_children_count_from_the_attach_on(program, sampler):
    order(program, "unwanted", "start-sleeper")
    with attached("-p", program.pid, "--sampler", sampler) as recorder:
        order(program, "wake-sleeper", "thread", "child")
        interrupt(recorder)
    assert_unharmed(program)
    functions = times("function")
    assert "unwanted" not in functions
    assert functions["wanted"] == works(3) and sum(functions.values()) == works(3)
    assert len([seconds for seconds in times("thread").values() if seconds == works(1)]) == 3
    assert share(report(RUN, "stack"), lambda row: row["stack"].startswith("[truncated]")) < 0.05
    recording = recording_row()
    assert (recording["user_time"] + recording["system_time"]) / 1e9 == works(3)
    assert (recording["program"], recording["status"]) == ("obey", None)


def test_it_ends_when_the_process_does(program, sampler):
    with attached("-p", program.pid, "--sampler", sampler) as recorder:
        order(program, "wanted")
        dismiss(program)
        assert recorder.wait(60) == 0
    assert times("function")["wanted"] == works(1)
    assert "cut off" not in notes(RUN)


def test_it_ends_after_the_duration_and_names_the_file_after_the_process(build, sampler):
    with started(build("busy.c"), 100) as busy:
        done = payoff("run", "--budget", 0, "-p", busy.pid, "--duration", 0.3, "--sampler", sampler)
        assert busy.poll() is None and status_field(busy.pid, "TracerPid") == "0"
    assert "busy was sampled for" in done.stderr
    assert share(report("busy.1.payoff", "function"), lambda row: row["function"] == "work") > 0.7


def test_children_that_were_running_already_are_included(obey, sampler):
    with obeying("sh", "-c", f"{obey}; exit $?") as shell:
        if sampler == "ptrace" and payoff("record", "-p", shell.pid, "--sampler", sampler, "true",
                                          status=None).returncode:
            pytest.skip("a shell that is no child of payoff's may not be traced here")
        with attached("-p", shell.pid, "--sampler", sampler) as recorder:
            order(shell, "wanted")
            interrupt(recorder, signal.SIGTERM)
        dismiss(shell)
    assert times("process")["obey"] == works(1)


def test_a_program_may_say_for_how_long(program, sampler):
    payoff("record", "-o", RUN, "-p", program.pid, "--sampler", sampler, "sh", "-c", "exit 3",
           status=3)
    assert recording_row()["program"] == "obey"
    assert_unharmed(program)


def test_threads_born_during_the_attach_are_counted_once(build, sampler):
    with obeying(build("thread_relay.c")) as relay:
        payoff("record", "-o", RUN, "-p", relay.pid, "--duration", 0.4, "--sampler", sampler)
    recording = recording_row()
    used = (recording["user_time"] + recording["system_time"]) / 1e9
    assert sum(times("function").values()) == pytest.approx(used, rel=0.3, abs=0.02)


def test_a_process_in_other_namespaces_has_names_from_its_own_files(obey, build, sampler):
    # Outside, the same path holds another program.
    Path("inside").mkdir()
    shutil.copy(build("busy.c"), "inside/obey")
    script = f"mount -t tmpfs none inside && cp {obey} inside && exec inside/obey"
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--kill-child"]
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", "inside"]).returncode:
        pytest.skip("namespaces cannot be made here")
    with obeying(*unshare, "sh", "-c", script) as outer:
        inner = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        with attached("-p", inner, "--sampler", sampler) as recorder:
            order(outer, "wanted")
            interrupt(recorder)
        dismiss(outer)
    assert times("function")["wanted"] == works(1)


@only_ptrace
def test_a_blocked_write_is_still_whole_after_the_recorder_has_left(obey, sampler):
    with obeying(obey) as program, attached("-p", program.pid, "--sampler", sampler,
                                            "-F", 5000) as recorder:
        print("flood", file=program.stdin, flush=True)
        left = 300 << 20
        while left > 1 << 20:
            left -= len(os.read(program.stderr.fileno(), 1 << 16))
            if left < 290 << 20 and status_field(program.pid, "TracerPid") != "0":
                break
        recorder.terminate()
        time.sleep(1.3)  # longer than the tracer waits for a program that has ended
        while left:
            piece = os.read(program.stderr.fileno(), 1 << 20)
            assert piece
            left -= len(piece)
        assert program.stdout.readline() == "ok\n" and recorder.wait(60) == 0
        assert_unharmed(program)


def test_stopping_the_recorder_does_not_stop_the_process(program, sampler):
    with attached("-p", program.pid, "--sampler", sampler) as recorder:
        recorder.send_signal(signal.SIGTSTP)
        wait_until(lambda: status_field(recorder.pid, "State") == "T")
        order(program, "wanted")
        recorder.send_signal(signal.SIGCONT)
        interrupt(recorder)
    assert sum(times("function").values()) == works(1)


def test_what_is_no_process_gets_a_clear_error(program):
    order(program, "start-sleeper")
    (thread,) = set(os.listdir(f"/proc/{program.pid}/task")) - {str(program.pid)}
    assert f"Use -p {program.pid}" in payoff("record", "-p", thread, status=125).stderr
    program.stdin.close()
    os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOWAIT)
    assert "already ended" in payoff("record", "-p", program.pid, status=125).stderr
    program.wait()
    assert "no process" in payoff("record", "-p", program.pid, status=125).stderr
    assert "id of a process" in payoff("record", "-p", 0, status=125).stderr
    assert list(Path().iterdir()) == []


def test_another_user_s_process_is_refused(program):
    if os.geteuid() != 0:
        pytest.skip("being another user needs root")
    with plain_user() as user, started(user.payoff, "record", "-p", program.pid, user=NOBODY,
                                       cwd=user.folder) as recorder:
        assert recorder.wait(60) == 125
        assert "belongs to user 0" in recorder.stderr.read()


def test_with_neither_sampler_nothing_is_recorded(program, build):
    done = payoff("record", "-p", program.pid, status=125,
                  wrapper=[build("refuse.c"), "perf_event_open,ptrace"])
    assert "nothing was recorded" in done.stderr and "seccomp" in done.stderr
    assert_unharmed(program)
