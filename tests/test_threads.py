"""Real threads' states, waits, time in the kernel and OpenMP regions."""

import csv
import os
import subprocess
from pathlib import Path

import pytest

from harness import line_of, payoff, payoff_json, report, share
from plain_user import plain_user

STATES = ("user", "system", "fault", "runnable", "lock", "io", "sleep")
NAP = 0.6


def threads_by_name(run):
    return {row["thread"].split("/")[0]: row for row in payoff_json("threads", run)["threads"]}


def stolen_time(run):
    return (payoff_json("sql", run, "SELECT steal_time FROM recording")["rows"][0]["steal_time"]
            or 0) / 1e9


def test_each_thread_is_in_its_state_and_states_add_up(build, record, sampler):
    run = record(build("waits.c"), sampler=sampler)
    threads = threads_by_name(run)
    for name, state in ("sleeper", "sleep"), ("reader", "io"), ("locker", "lock"):
        thread = threads[name]
        assert thread[state] > 0.85 * (thread["lifetime"] - thread["runnable"]), name
    assert threads["worker"]["sleep"] == pytest.approx(30 * 0.015, rel=0.3)
    total = sum(thread[state] for thread in threads.values() for state in STATES)
    lifetime = sum(thread["lifetime"] for thread in threads.values())
    assert total == pytest.approx(lifetime, abs=0.05 * lifetime + stolen_time(run))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"), ("clang", "-O0"), ("gcc", "-O2"), ("gcc", "-fno-omit-frame-pointer")])
def test_a_plain_users_waits_have_whole_stacks(build, sampler, compiler, flags):
    with plain_user() as user:
        program = user.copy(build("waits.c", flags, compiler=compiler))
        run, _ = user.record(program, sampler=sampler)
        rows = report(run, "state,syscall,stack", "--where", "state in ('lock', 'io', 'sleep')")
    assert share(rows, lambda row: "[truncated]" in row["stack"], "wait_time") < 0.05
    for state, call, frames in (("sleep", "clock_nanosleep", ";sleeper;nap_under_array;nap;"),
                                ("sleep", "clock_nanosleep", ";main;wait_in_every_way;nap;"),
                                ("io", "read", ";reader;"), ("lock", "futex", ";locker;")):
        assert sum(row["wait_time"] for row in rows if frames in row["stack"]
                   and (row["state"], row["syscall"]) == (state, call)) > NAP / 2, frames


def test_a_lock_has_its_name_its_site_and_its_waiter(build, record):
    lock = payoff_json("threads", record(build("waits.c")))["locks"][0]
    assert (lock["function"], lock["line"]) == ("locker", line_of("waits.c", "wait for the gate"))
    assert lock["lock"] == "gate"
    assert lock["waiters"].startswith("locker/") and lock["wait_time"] > NAP / 2


def test_waits_are_not_samples_or_cpu_time(record):
    totals = payoff_json("report", record("sleep", "0.4"))["totals"]
    assert totals["wait_time"] > 0.3 and totals["time"] < 0.1 and totals["samples"] < 20


def test_a_pause_hides_its_waits(record, sampler):
    run = record("sleep", "0.9", options=["--delay", "0.5"], sampler=sampler)
    document = payoff_json("threads", run)
    (thread,) = document["threads"]
    assert thread["lifetime"] is None
    assert 0 < thread["sleep"] <= document["run"]["elapsed"] + 0.05


def test_the_timeline_and_the_tables_as_text_and_csv(build, record):
    run = record(build("waits.c"))
    text = payoff("threads", run, env={**os.environ, "COLUMNS": "80"}).stdout
    lines = {line.split("/")[0].strip(): line for line in text.splitlines() if "|" in line}
    assert "iiii" in lines["reader"] and "...." in lines["sleeper"] and "----" in lines["locker"]
    assert max(map(len, text.splitlines())) <= 80 and "Contended locks" in text
    assert len(list(csv.DictReader(payoff("threads", run, "--csv").stdout.splitlines()))) == 5


@pytest.mark.parametrize("mode, state, call, function, cause, marker", [
    ("calls", "system", "read", "read_zeros", "syscalls", "the call of read"),
    ("faults", "fault", None, "touch_pages", "page-faults", "the first touch"),
])
def test_a_plain_users_kernel_time_goes_to_its_cause(build, sampler, mode, state, call, function,
                                                     cause, marker):
    with plain_user() as user:
        run, _ = user.record(user.copy(build("waits.c")), mode, "1", sampler=sampler)
        rows = report(run, "state,syscall,stack", "--where", "state in ('system', 'fault')")
        first = payoff_json("advise", run)["findings"][0]
    assert share(rows, lambda row: (row["state"], row["syscall"]) == (state, call)
                 and function in row["stack"]) > 0.4
    assert (first["cause"], first["function"]) == (cause, function)
    assert first["line"] == line_of("waits.c", marker)


def test_a_thousand_threads_wait_for_one_lock(build, record, sampler):
    program = build("waits.c")
    run = Path("crowd.payoff")
    done = payoff("record", "-q", "-o", run, "--sampler", sampler, program, "crowd", "1000",
                  status=None)
    if done.returncode == 77:
        pytest.skip("this machine does not allow 1,000 threads")
    document = payoff_json("threads", run)
    lockers = [row for row in document["threads"] if row["thread"].startswith("locker")]
    assert len(lockers) == 1000
    waited = sum(row["lock"] + row["runnable"] for row in lockers)
    assert waited == pytest.approx(sum(row["lifetime"] for row in lockers), rel=0.1)
    assert "more; --limit 0" in payoff("threads", run).stdout


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("policy", ["active", "passive"])
def test_a_region_is_under_its_opener_and_spinning_is_waiting(build, record, compiler, policy):
    try:
        program = build("regions.c", "-fopenmp", compiler=compiler)
    except subprocess.CalledProcessError:
        assert compiler != "gcc", "which always comes with its runtime"
        pytest.skip(f"{compiler} has no OpenMP runtime")
    run = record(program, env={**os.environ, "OMP_WAIT_POLICY": policy})
    work = [row for row in report(run, "stack") if ";work" in row["stack"]]
    assert share(work, lambda row: ";main;lopsided;" in row["stack"]) > 0.9

    document = payoff_json("threads", run)
    (region,) = document["teams"]
    assert (region["kind"], region["function"], region["threads"]) == ("openmp", "lopsided", 2)
    assert region["line"] == line_of("regions.c", "// the region")
    assert region["most_work"] == pytest.approx(0.5, rel=0.2)
    assert region["least_work"] == pytest.approx(0.1, abs=0.04)
    first = document["threads"][0]
    assert first["user"] < 0.2 and first["lock"] >= first["spin"]
    assert first["lock"] + first["runnable"] > 0.25


@pytest.mark.parametrize("source, call", [
    ("fragile_waits.c", "epoll_wait"), ("long_transfers.c", "read_zero"),
    ("long_transfers.c", "write")])
def test_stops_for_kernel_time_break_no_call(build, sampler, source, call):
    """Each program fails if a call of its own is interrupted or cut short."""
    with plain_user() as user:
        user.record(user.copy(build(source)), call, sampler=sampler)
