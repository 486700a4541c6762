"""Where a sampler is refused, payoff says why, and uses the other or leaves the program unrun."""

import resource
from pathlib import Path

import pytest

from harness import payoff, report, share

only_ptrace = pytest.mark.parametrize("sampler", ["ptrace"], indirect=True)


def is_work(row):
    return row["stack"].startswith("_start;") and ";main;work" in row["stack"]


@only_ptrace
@pytest.mark.parametrize("calls", ["perf_event_open", "perf_event_open,process_vm_readv"])
def test_ptrace_stands_in_for_perf(sampler, build, calls):
    done = payoff("record", "-o", "run.payoff", build("busy.c"), 0.3,
                  wrapper=[build("refuse.c"), calls])
    assert done.stdout == "done\n"
    (line,) = [line for line in done.stderr.splitlines() if "seccomp" in line]
    assert "ptrace" in line and "perf_event_open" in line
    assert share(report("run.payoff", "stack"), is_work) > 0.7


def test_with_neither_sampler_the_program_is_not_run(build):
    done = payoff("record", "touch", "ran", status=125,
                  wrapper=[build("refuse.c"), "perf_event_open,ptrace"])
    assert "seccomp" in done.stderr
    assert "--cap-add PERFMON" in done.stderr and "--cap-add SYS_PTRACE" in done.stderr
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("wanted, call", [("perf", "perf_event_open"), ("ptrace", "ptrace")])
def test_a_sampler_that_was_asked_for_is_not_replaced(build, wanted, call):
    done = payoff("record", "--sampler", wanted, "touch", "ran", status=125,
                  wrapper=[build("refuse.c"), call])
    assert "seccomp" in done.stderr and call in done.stderr
    assert list(Path().iterdir()) == []


@only_ptrace
def test_a_thousand_threads_need_few_descriptors(sampler, build, record):
    run = record(build("busy.c"), 0.8, 1000, sampler=sampler,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    times = {row["function"]: row["time"] for row in report(run, "function")}
    assert 0.3 < times["work"] < 0.85
