"""What happens past each limit in docs/limits.md that no other file tests."""

import os
import resource
import subprocess
from pathlib import Path

from harness import payoff, report, simulate
from run_builder import alter, at, make_run
from steering import status_field, wait_until


def large_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (2**27, 2**27))


def test_a_sampled_stack_past_the_limit_is_marked(build, record, snapshots):
    run = record(build("deep_stack.c"), 132_000, 1, 0.6, sampler="ptrace", options=["-F", "30"],
                 preexec_fn=large_stack)
    rows = {row["function"]: row for row in report(run, "function")}
    assert rows["[truncated]"]["total_time"] >= rows["under_a"]["time"] > 0
    assert " 0.0% of stacks truncated" not in payoff("report", run).stdout


def test_a_simulated_stack_past_the_limit_is_marked(build):
    def stacks(depth):
        run = simulate(build("deep_stack.c"), depth, 1, 0.02, 0, options=["--models", "calls"],
                       preexec_fn=large_stack)
        return [row["stack"] for row in report(run, "stack", "--where", "function = 'under_a'")]

    assert {stack.startswith("[truncated]") for stack in stacks(1000)} == {False}
    assert {stack.startswith("[truncated]") for stack in stacks(2**20)} == {True}


def test_a_thread_with_no_room_in_the_simulator_runs_natively(build):
    done = payoff("sim", "-q", build("crowds_parent.c"))
    assert done.stdout == "done\n"
    assert "are incomplete: thread" in done.stderr and "is not simulated" in done.stderr


def test_attaching_to_more_threads_than_descriptors_is_refused(build, perf_events):
    with subprocess.Popen([build("busy.c"), "60", "100"]) as program:
        try:
            wait_until(lambda: int(status_field(program.pid, "Threads")) > 100)
            done = payoff("record", "--sampler", "perf", "-p", program.pid, status=125,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
        finally:
            program.kill()
    assert "ulimit -n" in done.stderr and not os.listdir()


def test_a_source_file_past_the_limit_is_not_shown():
    source = Path("big.c").resolve()
    source.write_text("int first_line;\n")
    run = alter(make_run({(at("work", 1),): 100}), f"UPDATE file SET path = '{source}'")
    options = ["--function", "work", "--source-map", f"{source.parent}=."]
    assert "int first_line;" in payoff("annotate", run, *options).stdout
    os.truncate(source, 64 * 2**20 + 1)
    done = payoff("annotate", run, *options)
    said = " ".join((done.stdout + done.stderr).split())
    assert "int first_line;" not in said and "larger than 64 MiB" in said and "moved" not in said
