"""--delay, --duration, --paused and payoff ctl decide when time is collected."""

import os
import signal
import subprocess
import time

import pytest

from harness import notes, payoff, report
from plain_user import NOBODY, plain_user
from steering import (RUN, dismiss, obeying, order, recording_command, recording_row, started,
                      status_field, times, wait_until, works)


@pytest.fixture
def obey(build):
    return build("obey.c")


def steer(recorder, action):
    payoff("ctl", action, recorder.pid)


def test_only_the_time_between_resume_and_pause_is_collected(obey, sampler):
    with obeying(*recording_command("--paused", "--sampler", sampler, obey)) as recorder:
        order(recorder, "unwanted", "start-sleeper")
        steer(recorder, "resume")
        order(recorder, "wake-sleeper")
        steer(recorder, "pause")
        steer(recorder, "pause")
        order(recorder, "unwanted", "child")
        steer(recorder, "resume")
        order(recorder, "child")
        steer(recorder, "pause")
        order(recorder, "unwanted")
        dismiss(recorder)
    functions = times("function")
    assert "unwanted" not in functions
    assert functions["wanted"] == works(2) and sum(functions.values()) == works(2)
    recording = recording_row()
    assert (recording["user_time"] + recording["system_time"]) / 1e9 == works(2)
    assert recording["paused_time"] >= 0.8e9
    assert "was collected" in notes(RUN)


def test_a_plain_user_s_kernel_time_in_a_pause_does_not_come_back_from_the_clocks(obey, sampler):
    identity = dict(user=NOBODY, group=NOBODY, extra_groups=[]) if os.geteuid() == 0 else {}
    with plain_user() as user:
        if subprocess.run([user.payoff, "record", "-q", "--sampler", sampler, "true"],
                          cwd=user.folder, **identity).returncode:
            pytest.skip(f"the {sampler} sampler is closed to plain users here")
        run = user.folder / RUN
        command = recording_command("--paused", "--sampler", sampler, user.copy(obey),
                                    binary=user.payoff, run=run)
        with obeying(*command, **identity) as recorder:
            order(recorder, "kernel")
            steer(recorder, "resume")
            order(recorder, "kernel")
            steer(recorder, "pause")
            order(recorder, "kernel")
            dismiss(recorder)
        states = times("state", run)
    assert sum(states.values()) == works(1) and states["system"] > 0.05


def test_a_program_started_during_a_pause_has_its_names(obey, sampler):
    command = recording_command("--paused", "--sampler", sampler, "sh", "-c", f"exec {obey}")
    with obeying(*command) as recorder:
        steer(recorder, "resume")
        order(recorder, "wanted")
        dismiss(recorder)
    assert times("process") == {"obey": works(1)}
    assert times("function")["wanted"] == works(1)


def test_delay_and_duration_bound_the_samples_and_the_program_runs_on(build, sampler):
    done = payoff("record", "-o", RUN, "--delay", 0.2, "--duration", 0.3, "--sampler", sampler,
                  "sh", "-c", f"{build('busy.c')} 0.9; exit 3", status=3)
    assert done.stdout == "done\n" and "was sampled for" in done.stderr
    recording = recording_row()
    elapsed = recording["elapsed"] / 1e9
    assert elapsed >= 0.3 and elapsed + recording["paused_time"] / 1e9 >= 0.9
    assert 0 < sum(times("function").values()) < min(elapsed + 0.05, 0.7)
    assert report(RUN, "function", "--where", "t < 0.2") == []


def test_sleep_outside_the_collected_time_is_not_called_waiting(sampler):
    payoff("record", "-q", "-o", RUN, "--duration", 0.01, "--sampler", sampler, "sleep", 0.7)
    assert "was collected" in notes(RUN) and "waited" not in notes(RUN)


def test_a_recording_that_never_began_says_so(build, sampler):
    done = payoff("run", "--budget", 0, "-o", RUN, "--delay", 100, "--sampler", sampler,
                  build("busy.c"), 0.05)
    assert "Nothing was collected" in done.stderr and "too little" not in done.stderr
    assert times("function") == {}


def test_resume_cuts_a_delay_short_but_cannot_add_to_the_duration(obey):
    with obeying(*recording_command("--delay", 100, "--duration", 0.1, obey)) as recorder:
        steer(recorder, "resume")
        time.sleep(0.15)
        assert "--duration" in payoff("ctl", "resume", recorder.pid, status=1).stderr
        order(recorder, "unwanted")
        dismiss(recorder)
    assert recording_row()["elapsed"] >= 0.1e9 and "unwanted" not in times("function")


def test_a_process_that_is_no_recorder_is_left_alone(obey):
    with obeying(obey) as program:
        program.send_signal(signal.SIGSTOP)  # so that any signal would stay pending
        wait_until(lambda: status_field(program.pid, "State") == "T")
        error = payoff("ctl", "pause", program.pid, status=1).stderr
        assert "not a payoff that is recording" in error and "obey" in error
        assert {int(status_field(program.pid, name), 16) for name in ("SigPnd", "ShdPnd")} == {0}
    assert "no process" in payoff("ctl", "pause", program.pid, status=1).stderr


def test_another_user_may_not_steer(obey):
    if os.geteuid() != 0:
        pytest.skip("being another user needs root")
    with plain_user() as user, obeying(*recording_command(obey)) as recorder:
        with started(user.payoff, "ctl", "pause", recorder.pid, user=NOBODY) as stranger:
            assert stranger.wait(60) == 1 and "another user" in stranger.stderr.read()
        order(recorder, "wanted")
        dismiss(recorder)
    assert times("function")["wanted"] == works(1)


@pytest.mark.parametrize("arguments, status, words", [
    (["record", "--duration", "0", "true"], 125, "more than 0"),
    (["record", "--delay", "soon", "true"], 125, "needs seconds"),
    (["record", "--paused", "--delay", "1", "true"], 125, "one of them"),
    (["record", "--duration", "1"], 125, "name a program"),
    (["ctl", "stop", "1"], 2, "pause or resume"),
    (["ctl", "pause", "0"], 2, "process id"),
    (["ctl", "pause"], 2, "which recorder"),
])
def test_wrong_usage_is_explained(arguments, status, words):
    assert words in payoff(*arguments, status=status).stderr
