"""payoff in gVisor's sandbox, whose /proc and waitid() differ from Linux's."""

import os
import subprocess

import pytest

from harness import notes, payoff, report, share, simulate, tool


@pytest.fixture
def sandbox(tmp_path):
    """A wrapper that runs a command in a new sandbox, with no network."""
    tool("runsc", "--version")
    command = ["runsc", f"--root={tmp_path}/runsc", "--network=none", "--ignore-cgroups",
               f"--rootless={os.geteuid() != 0}", "do", "--force-overlay=false",
               f"--cwd={tmp_path}"]
    done = subprocess.run([*command, "true"], capture_output=True, text=True, timeout=60)
    if done.returncode:
        pytest.skip(f"gVisor cannot start here: {done.stderr.strip()}")
    return command


def test_the_main_job_samples_every_thread_of_a_child(sandbox, build):
    script = f"sleep 0.5; for i in 1 2 3; do {build('family.c')} threads; done; exit 3"
    done = payoff("-o", "run.payoff", "--budget", 0, "sh", "-c", script, status=3, wrapper=sandbox)
    assert "hwloc" not in done.stderr
    sampled = [row for row in report("run.payoff", "stack") if row["samples"]]
    assert share(sampled, lambda row: ";one_part" in row["stack"]) == pytest.approx(1 / 3, abs=0.2)
    assert share(sampled, lambda row: ";two_parts" in row["stack"]) == pytest.approx(2 / 3, abs=0.2)
    assert [row["cpu"] for row in report("run.payoff", "cpu")] == [None]
    assert "steps of 10 ms" in notes("run.payoff") and "Generated code" not in notes("run.payoff")


def test_a_sample_cuts_no_receive_short(sandbox, build):
    payoff("record", "-F", 2000, build("long_transfers.c"), "recvmsg", wrapper=sandbox)


def test_the_simulator_counts_exactly(sandbox, build):
    run = simulate(build("liberties.c", "-static"), "threads", wrapper=sandbox)
    assert {row["function"]: row["Ir"] for row in report(run, "function")}["tick"] == 2000
    assert "does not describe" not in notes(run)


def test_a_simulated_program_gets_its_signals(sandbox, build):
    simulate(build("handlers.c"), "faults", wrapper=sandbox)
