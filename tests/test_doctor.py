"""payoff doctor finds what works by using it."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import doctor_checks, payoff
from plain_user import plain_user


def checks_of(output):
    document = json.loads(output)
    checks = {check["name"]: check for check in document["checks"]}
    assert document["can_sample"] == (checks["perf"]["works"] or checks["ptrace"]["works"])
    return checks


# Other tests are skipped on doctor's word, so a broken collector must fail here.
@pytest.mark.parametrize("name, proof", [
    ("perf", r"\d+ samples found"),
    ("ptrace", r"\d+ samples found"),
    ("whole-system", r"\d+ samples found"),
    ("kernel-samples", r"\d+ samples fell there"),
    ("snapshots", r"held it for"),
    ("simulator", r"2000002 instructions exactly"),
    ("try", r"one use of a file"),
])
def test_an_ability_is_proved_unless_the_system_refuses_it(name, proof):
    check = doctor_checks()[name]
    refusal = "seccomp|sysctl|perf_event|ptrace_scope|SELinux|gVisor|is tracing it|free memory"
    assert re.search(proof if check["works"] else refusal, check["detail"])


def test_each_refusal_has_its_remedy_and_nothing_is_left_behind(build):
    wrapper = ["prlimit", "--memlock=65536", build("refuse.c"), "perf_event_open,ptrace"]
    done = payoff("doctor", "--json", wrapper=wrapper, env={**os.environ, "TMPDIR": os.getcwd()})
    checks = checks_of(done.stdout)
    for name in ("perf", "ptrace", "snapshots", "simulator", "kernel-samples", "whole-system"):
        assert not checks[name]["works"] and "--cap-add" in checks[name]["detail"]
    assert "ulimit -l" in checks["locked-memory"]["detail"]
    assert done.stderr == "" and list(Path().iterdir()) == []


def test_only_a_plain_user_is_told_to_use_sudo():
    if os.geteuid() != 0 or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("this needs root, and a kernel that keeps some perf events for it")
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    for_root = payoff("doctor", wrapper=powerless).stdout
    assert "--cap-add PERFMON" in for_root and "sudo" not in for_root and "as root" not in for_root
    if doctor_checks()["perf"]["works"]:
        with plain_user() as user:
            assert "sudo sysctl" in user.run(user.payoff, "doctor").stdout
