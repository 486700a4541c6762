"""Every thread, process and library is sampled, and all CPU time is accounted for."""

import os
import resource
import subprocess
from pathlib import Path

import pytest

from harness import notes, payoff, payoff_json, report, share
from plain_user import plain_user

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")

only_perf = pytest.mark.parametrize("sampler", ["perf"], indirect=True)


@pytest.fixture
def family(build):
    return build("family.c")


@pytest.fixture
def plain(sampler):
    if sampler == "perf" and int(PARANOID.read_text()) > 2:
        pytest.skip("perf events are closed to plain users here")
    with plain_user() as user:
        yield user


def share_of(run, key, value):
    return share(report(run, key), lambda row: row[key] == value)


def seconds(run):
    return sum(row["time"] for row in report(run, "process"))


def record_with_output(sampler, *command):
    run = Path("run.payoff").resolve()
    return run, payoff("record", "--quiet", "-o", run, "--sampler", sampler, "--", *command).stdout


@pytest.mark.parametrize("mode, process_count", [
    ("threads", 1), ("fork", 2), ("exec", 1), ("exec_in_thread", 1),
])
def test_time_is_followed_into_threads_children_and_new_programs(family, record, sampler, mode,
                                                                 process_count):
    run = record(family, mode, sampler=sampler)
    assert share_of(run, "function", "one_part") == pytest.approx(1 / 3, abs=0.12)
    assert share_of(run, "function", "two_parts") == pytest.approx(2 / 3, abs=0.12)
    assert len({row["pid"] for row in report(run, "pid")}) == process_count


def test_a_thread_that_renames_itself_has_time_under_each_name(family, record, sampler):
    run = record(family, "renamed", sampler=sampler)
    rows = report(run, "function,thread_name")
    assert {(row["function"], row["thread_name"]) for row in rows
            if "_part" in row["function"]} == {("two_parts", "two"), ("one_part", "one")}
    assert [row["thread"].split("/")[0] for row in report(run, "thread")] == ["one"]


def test_a_library_loaded_where_another_was_has_its_own_names(build, sampler):
    libraries = [build("plugin.c", "-shared", "-fPIC", f"-DWORK={name}")
                 for name in ("first", "later")]
    run, output = record_with_output(sampler, build("plugin_host.c"), *libraries)
    if len(set(output.split())) > 1:
        pytest.skip("the loader did not use the address again")
    assert share_of(run, "function", "first") == pytest.approx(0.5, abs=0.2)
    assert share_of(run, "function", "later") == pytest.approx(0.5, abs=0.2)


def test_a_library_rebuilt_at_the_same_path_has_its_own_names(build, record, sampler):
    first, later = [build("plugin.c", "-shared", "-fPIC", f"-DWORK={name}")
                    for name in ("first", "later")]
    script = 'for file in "$1" "$2"; do cp "$file" it.so; "$0" ./it.so; rm it.so; done'
    run = record("sh", "-c", script, build("plugin_host.c"), first, later, sampler=sampler)
    assert share_of(run, "function", "first") == pytest.approx(0.5, abs=0.12)
    assert share_of(run, "function", "later") == pytest.approx(0.5, abs=0.12)


def test_a_program_deleted_before_it_runs_has_names(family, plain, sampler):
    script = 'exec 3<"$0"; rm "$0"; exec /proc/self/fd/3 threads'
    run, _ = plain.record("sh", "-c", script, plain.copy(family), sampler=sampler)
    assert share_of(run, "function", "two_parts") > 0.5


@only_perf
def test_a_privileged_user_sees_the_callers_of_kernel_code(family, record, sampler):
    works = {check["name"]: check["works"] for check in payoff_json("doctor")["checks"]}
    if not works["kernel-samples"]:
        pytest.skip("this user may not sample the kernel")
    rows = report(record(family, "kernel", sampler=sampler), "stack")
    under_read = share(rows, lambda row: ";in_kernel;" in row["stack"])
    assert under_read == pytest.approx(2 / 3, abs=0.12)


def test_a_plain_user_s_time_in_the_kernel_goes_to_the_right_thread(family, plain, sampler):
    run, output = plain.record(plain.copy(family), "kernel", sampler=sampler)
    assert seconds(run) == pytest.approx(float(output), rel=0.15)
    assert share(report(run, "thread"), lambda row: "reader" in row["thread"]) == pytest.approx(
        2 / 3, abs=0.12)
    assert share_of(run, "state", "system") == pytest.approx(2 / 3, abs=0.12)


def test_processes_too_brief_to_sample_still_count(family, plain, sampler):
    run, output = plain.record(plain.copy(family), "brief", sampler=sampler)
    assert seconds(run) == pytest.approx(float(output), rel=0.15)


@only_perf
def test_a_small_limit_on_locked_memory_still_gives_stacks(family, plain, sampler):
    # Room for small buffers even if other tests hold the user's allowance for perf events.
    limit = 160 * 1024 * os.cpu_count()
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < limit:
        pytest.skip("the limit on locked memory is smaller still, for every test")
    run, _ = plain.record(plain.copy(family), "threads", sampler=sampler,
                          wrapper=["prlimit", f"--memlock={limit}"])
    rows = report(run, "stack")
    assert share(rows, lambda row: ";two_parts" in row["stack"], "samples") > 0.4
    assert share(rows, lambda row: row["stack"].startswith("[truncated]"), "samples") < 0.05


@only_perf
def test_lost_samples_are_shown_and_their_time_is_kept(family, sampler):
    run, output = record_with_output(sampler, family, "unwatched")
    assert "lost" in notes(run)
    assert share_of(run, "function", "[unsampled]") > 0.2
    assert seconds(run) == pytest.approx(float(output), rel=0.15)


@only_perf
def test_a_setuid_child_is_noted(family, plain, sampler):
    if os.geteuid() != 0 or os.statvfs(plain.folder).f_flag & os.ST_NOSUID:
        pytest.skip("making a setuid program needs root, and a file system that allows it")
    program = plain.copy(family)
    os.chown(program, 65533, -1)
    program.chmod(0o4755)
    run, _ = plain.record("sh", "-c", '"$0" threads; true', program, sampler=sampler)
    assert "setuid" in notes(run)


@only_perf
def test_a_32_bit_program_has_names_but_no_stacks(build, record, sampler):
    program = build("family.c", "-m32")
    try:
        subprocess.run([program, "nothing"], check=True, capture_output=True)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    run = record(program, "threads", sampler=sampler)
    rows = report(run, "stack")
    assert share(rows, lambda row: row["stack"].startswith("[truncated];two_parts")) > 0.5
    assert notes(run).count("32-bit code") == 1


def test_an_exec_makes_no_further_process_or_thread(record):
    run = payoff_json("report", record("env", "env", "true"))["run"]
    assert (run["processes"], run["threads"]) == (1, 1)
