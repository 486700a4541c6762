"""Snapshots are taken when they should be, and never harm the program.

tests/unit/test_trial.c has the trials that crash, hang, or try to reach the outside.
"""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PAYOFF, notes, payoff, payoff_json, report
from plain_user import NOBODY, plain_user
from steering import RUN, recording_row, started, status_field, wait_until

pytestmark = pytest.mark.usefixtures("snapshots")

# Enough for snapshots to be taken, and for nothing to be done with them.
NO_TIME = ["--budget", "0.001"]


@pytest.fixture
def host(build):
    return build("snapshot_host.c")


def command(*options, binary=PAYOFF):
    return [binary, "run", "--quiet", "-o", RUN, *NO_TIME, *options]


def copies_of(recorder):
    """Those that it traces, whoever their parent is; none while one is being made."""
    found = []
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            pid = int(name.parent.name)
            if int(status_field(pid, "TracerPid")) == recorder.pid:
                found.append((pid, name.read_text(), os.readlink(f"/proc/{pid}/exe")))
    is_under_way = any("payoff-copy" not in executable for _, _, executable in found)
    return [] if is_under_way else [pid for pid, name, _ in found if name == "payoff-copy\n"]


def is_gone(pid):
    try:
        return status_field(pid, "State") in "ZX"
    except OSError:
        return True


def await_copies(recorder):
    copies = []
    wait_until(lambda: recorder.poll() is not None or copies.extend(copies_of(recorder)) or copies)
    assert recorder.poll() is None, recorder.stderr.read()
    return copies


@contextlib.contextmanager
def copied(*words, **options):
    """Gives payoff, its program and a copy of that."""
    with started(*words, **options) as recorder:
        program = int(recorder.stderr.readline())
        yield recorder, program, await_copies(recorder)[0]


def finish(process):
    output, errors = process.communicate("\n", timeout=120)
    assert (process.returncode, errors) == (0, "")
    return output


def test_a_copy_holds_no_descriptor_file_or_lock(sampler, host):
    with copied(*command("--sampler", sampler), host, "holds") as (recorder, program, copy):
        assert os.listdir(f"/proc/{copy}/fd") == []
        assert os.readlink(f"/proc/{copy}/cwd") == "/"
        assert Path(f"/proc/{copy}/cmdline").read_text() == "payoff-copy\0"
        files = {line.split(maxsplit=5)[5] for line in Path(f"/proc/{copy}/maps").open()
                 if " /" in line}
        assert files == {"/memfd:payoff-copy (deleted)\n"}
        assert os.getsid(copy) != os.getsid(program)
        assert Path(f"/proc/{copy}/oom_score_adj").read_text() == "1000\n"
        assert Path(f"/proc/{program}/oom_score_adj").read_text() == \
            Path("/proc/self/oom_score_adj").read_text()
        finish(recorder)
    assert is_gone(copy)
    assert [row["process"] for row in report(RUN, "process")] == ["snapshot_host"]


def test_a_copy_keeps_no_lock_that_is_taken_later_on_a_mapped_file(host):
    with copied(*command(), host, "maps") as (recorder, _, _):
        finish(recorder)


def test_copies_that_run_write_nothing(host):
    with copied(*command("--budget", "20"), host, "writes") as (recorder, _, _):
        output = finish(recorder)
    rounds = int(output.lstrip("."))
    assert output == "." * rounds + f"{rounds}\n"
    assert Path("written").read_text() == "." * rounds
    assert int.from_bytes(Path("mapped").read_bytes(), "little") == rounds
    assert sum(row["Ir"] or 0 for row in report(RUN, "function", "--metrics", "Ir")) > 0


def test_holes_in_shared_memory_stay_holes(host):
    with copied(*command(), host, "sparse") as (recorder, _, _):
        finish(recorder)


@pytest.mark.parametrize("family", [[], ["child"]], ids=["started", "descendant"])
def test_no_child_signal_or_failed_call_is_seen(sampler, host, family):
    with copied(*command("--sampler", sampler), host, "wary", *family) as (recorder, _, _):
        finish(recorder)
    assert len(report(RUN, "pid")) <= 1 + len(family)


def test_a_running_process_is_copied_and_left_as_it_was(sampler, host):
    with started(host, "wary") as process:
        program = int(process.stderr.readline())
        with started(*command("--sampler", sampler, "-p", program)) as recorder:
            copy = await_copies(recorder)[0]
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        assert is_gone(copy) and status_field(program, "TracerPid") == "0"
        finish(process)
    assert recording_row()["snapshots"] >= 1


def test_the_program_keeps_its_huge_pages(host):
    with copied(*command(), host, "huge") as (recorder, _, _):
        before, after, _ = map(int, finish(recorder).split())
    if not before:
        pytest.skip("this machine gave no transparent huge pages")
    assert after >= before


def test_no_copy_outlives_a_killed_payoff(host):
    with copied(*command(), host, "plain") as (recorder, _, copy):
        recorder.kill()
        wait_until(lambda: is_gone(copy))
        assert int(recorder.communicate("\n", timeout=60)[0]) > 0


def test_a_killed_copy_costs_only_itself(host):
    with copied(*command(), host, "plain") as (recorder, _, copy):
        os.kill(copy, signal.SIGKILL)
        wait_until(lambda: set(copies_of(recorder)) - {copy})
        finish(recorder)
    assert "A snapshot was given up" in notes(RUN)


def test_no_page_fault_is_left_for_later(host):
    with copied(*command(), host, "idle") as (recorder, _, _):
        faults = int(finish(recorder).split()[0])
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 14):
        pytest.skip("before Linux 5.14 the program takes the faults itself")
    assert faults < 32768 / 50


def test_pauses_are_not_the_programs(sampler, host):
    with copied(*command("--sampler", sampler), host, "large") as (recorder, _, _):
        finish(recorder)
    recording = recording_row()
    assert recording["snapshot_time"] > 0
    rows = report(RUN, "state")
    blocked = sum(row.get("wait_time") or 0 for row in rows if row["state"] != "runnable")
    assert blocked < recording["snapshot_time"] / 2e9


def test_later_phases_get_snapshots_and_four_are_kept(sampler, host):
    with copied(*command("--sampler", sampler), host, "plain", "phases") as (recorder, _, _):
        assert 2 <= len(await_copies(recorder)) <= 5  # a fifth only while it replaces another
        finish(recorder)
    assert recording_row()["snapshots"] >= 2


def test_one_phase_is_copied_again_only_as_the_run_grows(build):
    payoff(*command()[1:], build("busy.c"), "0.7")
    assert 1 <= recording_row()["snapshots"] <= 2


@pytest.mark.parametrize("words", [["record"], ["run", "--no-snapshots", *NO_TIME],
                                   ["run", "--budget", "0"]], ids=" ".join)
def test_none_is_taken_unless_it_could_be_used(build, words):
    payoff(*words, "--quiet", "-o", RUN, build("busy.c"), "0.25")
    assert not recording_row()["snapshots"]


@pytest.mark.parametrize("habits, reason", [
    (["filtered"], "seccomp filter of its own"), (["adopts", "child"], "adopts orphans"),
    (["plain", "reaper", "child"], "started it adopts orphans"),
    (["plain", "reaper", "child-of-poller"], "started it adopts orphans"),
    (["plain", "child-of-filtered"], "cannot be asked if it adopts orphans"),
])
def test_a_program_that_could_notice_is_left_alone(host, habits, reason):
    payoff(*command()[1:], host, *habits, input="\n")
    assert not recording_row()["snapshots"]
    assert reason in notes(RUN)


@pytest.mark.parametrize("how", ["strict", "one-thread"])
def test_a_thread_that_confines_itself_makes_no_call(build, how):
    payoff(*command()[1:], build("confined_worker.c"), how)
    assert "seccomp filter of its own" in notes(RUN)


def test_a_parent_that_polls_is_asked_and_goes_on(host):
    with copied(*command(), host, "plain", "child-of-poller") as (recorder, _, _):
        finish(recorder)


@pytest.mark.parametrize("then, is_simulated", [("cp new program", False), ("rm program", True)])
def test_the_executable_is_free_once_the_program_has_ended(build, then, is_simulated):
    shutil.copy(build("window_loops.c"), "program")
    shutil.copy("program", "new")
    payoff(*command("--budget", "20")[1:], "sh", "-c", f"./program triad && {then}")
    assert recording_row()["snapshots"] >= 1
    assert ("has been overwritten" not in notes(RUN)) == is_simulated
    assert ("Ir" in payoff_json("report", RUN)["totals"]) == is_simulated
    if os.geteuid() == 0:  # nobody else may open a deleted file through a copy of its process
        loops = payoff_json("loops", RUN)["loops"]
        assert any(loop.get("simulated") for loop in loops) == is_simulated


def test_without_ptrace_there_is_still_a_profile(build):
    checks = payoff_json("doctor")["checks"]
    if not any(check["name"] == "perf" and check["works"] for check in checks):
        pytest.skip("the perf sampler is refused here")
    done = payoff("run", "-o", RUN, *NO_TIME, build("window_loops.c"), "triad",
                  wrapper=[build("refuse.c"), "ptrace"])
    assert "No snapshot was taken of window_loops" in done.stderr
    assert "a seccomp filter refuses ptrace" in done.stderr
    assert payoff_json("loops", RUN)["loops"][0]["function"] == "triad"


LITTLE_MEMORY = {
    "machine": "echo 'MemAvailable: 60000 kB' > meminfo && mount --bind meminfo /proc/meminfo",
    "cgroup": "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory && "
              "echo 100000000 | tee memory.max > memory/memory.limit_in_bytes && "
              "echo 40000000 | tee memory.current > memory/memory.usage_in_bytes && "
              "cd - > /dev/null",
}


@pytest.mark.parametrize("limit", LITTLE_MEMORY)
def test_none_is_taken_where_memory_is_short(build, limit):
    """The figures are made up, in a mount namespace of the test's own."""
    wrapper = ["unshare", "-rm", "sh", "-c", f'{LITTLE_MEMORY[limit]} && exec "$@"', "-"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here")
    payoff(*command()[1:], build("busy.c"), "0.3", wrapper=wrapper)
    assert not recording_row()["snapshots"]
    assert "MiB of free memory, and there are 5" in notes(RUN)


def test_a_plain_user_gets_a_snapshot(sampler, host):
    identity = dict(user=NOBODY, group=NOBODY, extra_groups=[]) if os.geteuid() == 0 else {}
    with plain_user() as user:
        words = [*command("--sampler", sampler, binary=user.payoff), user.copy(host), "holds"]
        environment = {**os.environ, "XDG_CACHE_HOME": str(user.folder)}
        with copied(*words, "child", cwd=user.folder, env=environment, **identity) as found:
            finish(found[0])
