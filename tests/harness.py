"""Runs the real binary, and reads what it says."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
BUILD = ROOT / "build"
PAYOFF = BUILD / "payoff"
SANITIZED = BUILD / "tests/unit/payoff"
SANITIZER_STATUS = 99  # as tests/unit/sanitized/options.c sets it

two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention needs two CPUs")


def payoff(*arguments, status=0, wrapper=(), **options):
    """Runs payoff, under the `wrapper` command if given, and checks its status unless None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("text", True)
    options.setdefault("timeout", 120)
    command = [str(word) for word in (*wrapper, PAYOFF, *arguments)]
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode != SANITIZER_STATUS or PAYOFF != SANITIZED, done.stderr
    assert status is None or done.returncode == status, done.stderr
    return done


def payoff_json(command, *arguments):
    document = json.loads(payoff(command, "--json", *arguments).stdout)
    assert document["format"] == 1
    return document


@functools.cache
def doctor_checks():
    """What works on this machine, by name. Finding out takes a second."""
    return {check["name"]: check for check in payoff_json("doctor")["checks"]}


def simulate(*command, options=(), **rest):
    """Gives a new run file of payoff sim. The rest go to payoff()."""
    run = Path(f"sim.{len(list(Path().glob('sim.*.payoff')))}.payoff")
    payoff("sim", "--quiet", "-o", run, *options, "--", *command, **rest)
    return run


def report(run, by, *options):
    return payoff_json("report", run, "--by", by, *options)["rows"]


def findings(run):
    """Those that offer a fix, but for page faults, which outrank any planted fault on a machine
    where they are slow."""
    return [finding for finding in payoff_json("advise", run)["findings"]
            if finding["cause"] not in ("page-faults", "unexplained")]


def notes(run):
    """Every warning about a run, as one string."""
    return "\n".join(payoff_json("report", run)["notes"])


def share(rows, is_wanted, metric="time"):
    """The part of a metric's sum that is in the wanted rows."""
    wanted = sum(row[metric] or 0 for row in rows if is_wanted(row))
    return wanted / sum(row[metric] or 0 for row in rows)


def line_of(source, marker):
    """The number of the one line of tests/programs/SOURCE that holds `marker`."""
    lines = (TESTS / "programs" / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if marker in line]
    return number


def tool(*command, **options):
    """Runs another tool and gives its output. The test is skipped if it is not installed."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    options.setdefault("text", True)
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=120,
                          **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def imported(profile, *options):
    """Imports another tool's profile, and gives the run file."""
    run = Path(f"{Path(profile).name}.payoff").resolve()
    payoff("import", profile, "-o", run, *options)
    return run


def perf_recordings():
    """The folder of public perf.data files that docs/design.md describes, or None."""
    place = os.environ.get("PAYOFF_PERF_DATA")
    return Path(place).resolve() if place and Path(place, "expected.tsv").exists() else None
