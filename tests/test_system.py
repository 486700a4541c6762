"""-a samples every CPU. Every recording here has -p too, so it keeps only the test's processes."""

import os
from pathlib import Path

import pytest

from harness import PAYOFF, doctor_checks, notes, payoff, report, share
from plain_user import NOBODY, plain_user
from steering import (RUN, attached, dismiss, interrupt, obeying, order, recording_row, started,
                      times, works)


@pytest.fixture
def permitted():
    checks = doctor_checks()
    if not checks["whole-system"]["works"]:
        pytest.skip(checks["whole-system"]["detail"])


@pytest.fixture
def program(build):
    with obeying(build("obey.c")) as process:
        yield process


def test_a_running_tree_is_kept_and_a_stranger_is_not(permitted, program, build):
    order(program, "unwanted", "start-sleeper")
    with obeying(build("obey.c")) as stranger, attached("-a", "-p", program.pid) as recorder:
        order(program, "wake-sleeper", "child")
        order(stranger, "unwanted", "child")
        interrupt(recorder)
        pids = set(times("pid")) - {0}
        assert len(pids) == 2 and program.pid in pids and stranger.pid not in pids
    dismiss(program)
    functions = times("function")
    assert "unwanted" not in functions and functions["wanted"] == works(2)
    assert set(times("process")) - {"[idle]"} == {"obey"}
    assert f"Only process {program.pid}" in notes(RUN) and "waited" not in notes(RUN)


def test_kernel_code_has_names_and_callers(permitted, program):
    with attached("-a", "-p", program.pid) as recorder:
        order(program, "kernel")
        interrupt(recorder)
    rows = report(RUN, "stack", "--where", "state = 'system'")
    assert share(rows, lambda row: ";in_kernel;" in row["stack"]) > 0.8
    if "Kernel functions have no names" not in notes(RUN):
        assert share(rows, lambda row: "vfs_read" in row["stack"]) > 0.5


def test_idle_time_is_the_kernel_s_own_count_for_each_cpu(permitted, program):
    def idle_seconds():
        rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()[1:]]
        return {int(row[0][3:]): (int(row[4]) + int(row[5])) / 100
                for row in rows if row[0].startswith("cpu")}

    before = idle_seconds()
    with attached("-a", "-p", program.pid) as recorder:
        inner_before = idle_seconds()
        order(program, "wanted")
        inner_after = idle_seconds()
        interrupt(recorder)
    after = idle_seconds()
    idle = {row["cpu"]: row["time"] for row in report(RUN, "cpu", "--where", "state = 'idle'")}
    for cpu in after:
        least, most = inner_after[cpu] - inner_before[cpu], after[cpu] - before[cpu]
        assert least - 0.021 <= idle.get(cpu, 0) <= most + 0.021


def test_samples_are_split_by_cpu(permitted, program):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    with attached("-a", "-p", program.pid) as recorder:
        for cpu in cpus:
            os.sched_setaffinity(program.pid, {cpu})
            order(program, "wanted")
        interrupt(recorder)
    rows = report(RUN, "cpu", "--where", "function = 'wanted'")
    assert {row["cpu"]: row["time"] for row in rows} == {cpu: works(1) for cpu in cpus}


def test_it_lasts_as_long_as_a_program(permitted, build):
    # The process that is kept is payoff itself, whose child the program is.
    script = f'exec {PAYOFF} record -o {RUN} -a -p $$ sh -c "{build("busy.c")} 0.2; exit 3"'
    with started("sh", "-c", script) as recorder:
        assert recorder.wait(60) == 3
        assert "The system was sampled for" in recorder.stderr.read()
    assert times("process")["busy"] == works(1)


def test_it_lasts_for_the_duration(permitted, program):
    payoff("record", "-a", "-p", program.pid, "--duration", 0.1)
    recording = recording_row("system.1.payoff")
    assert recording["scope"] == "system" and recording["elapsed"] >= 0.1e9


def test_deep_stacks_are_not_completed_from_live_memory(permitted, build):
    with started(build("deep_stack.c"), 200, 1024, 100) as deep:
        payoff("record", "-o", RUN, "-a", "-p", deep.pid, "--duration", 0.4)
    rows = report(RUN, "stack", "--where", "function = 'under_a'")
    assert rows and all(row["stack"].startswith("[truncated];descend") for row in rows)


def test_a_plain_user_is_told_what_to_change():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 0:
        pytest.skip("every user may watch the whole system here")
    identity = dict(user=NOBODY) if os.geteuid() == 0 else {}
    with plain_user() as user:
        with started("sh", "-c", 'exec "$0" record -a -p $$ touch ran', user.payoff,
                     cwd=user.folder, **identity) as recorder:
            assert recorder.wait(60) == 125
            error = recorder.stderr.read()
        assert "perf_event_paranoid=0" in error or "seccomp" in error
        assert [path.name for path in user.folder.iterdir()] == ["payoff"]


def test_the_ptrace_sampler_cannot_do_it(program):
    done = payoff("record", "-a", "-p", program.pid, "--sampler", "ptrace", status=125)
    assert "cannot watch the whole system" in done.stderr
