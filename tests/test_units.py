"""Runs the C unit tests, which are built with ASan and UBSan."""

import subprocess

import pytest

from harness import BUILD, TESTS, perf_recordings


@pytest.mark.parametrize("name", sorted(path.stem for path in TESTS.glob("unit/test_*.c")))
def test_unit(name, monkeypatch):
    recordings = perf_recordings()
    if recordings:
        monkeypatch.setenv("PAYOFF_PERF_DATA", str(recordings))
    done = subprocess.run([BUILD / "tests/unit" / name], capture_output=True, text=True,
                          errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
