"""Fixtures that build the programs in tests/programs and record them."""

import functools
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402
from browser import Browser, missing_tools  # noqa: E402
from described import Described  # noqa: E402
from harness import TESTS, doctor_checks, payoff  # noqa: E402

COMPILERS = {".c": "gcc", ".S": "gcc", ".cpp": "g++", ".f90": "gfortran", ".rs": "rustc"}

# Between them these use most commands. Each call takes five times as long, so it is not all.
SANITIZED_MODULES = {f"test_{name}" for name in """
    export html_command kept_runs main_job promises roofline run_files thread_advice""".split()}


def pytest_addoption(parser):
    parser.addoption("--sanitize", action="store_true",
                     help="run some modules on the binary that is built with ASan and UBSan")


@pytest.fixture(scope="module", autouse=True)
def binary(request, shared_measurements):
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("sanitize") and request.module.__name__ in SANITIZED_MODULES:
            patch.setattr(harness, "PAYOFF", harness.SANITIZED)
            # What it measures of the machine is slowed, and must reach no other test.
            patch.setenv("XDG_CACHE_HOME", os.environ["XDG_CACHE_HOME"] + "-sanitized")
        yield


@pytest.fixture(scope="session", autouse=True)
def shared_measurements(tmp_path_factory):
    """All tests share one cache, so that the machine is measured once."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield


@pytest.fixture(autouse=True)
def private_surroundings(tmp_path, monkeypatch):
    """Each test has a folder and a home of its own, and fetches nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DEBUGINFOD_URLS", "")
    for name in ("COLUMNS", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build(source, *flags, compiler=None) gives the program, built once, with -g -O2 first."""
    @functools.cache
    def build_once(source, *flags, compiler=None):
        path = TESTS / "programs" / source
        name = compiler or COMPILERS[path.suffix]
        # The system's compilers come first: others may not work without the user's own home.
        found = shutil.which(name, path=f"/usr/bin:{os.environ['PATH']}")
        if not found:
            pytest.skip(f"{name} is not installed")
        folder = tmp_path_factory.mktemp(path.stem)
        usual = ["-g", "-Copt-level=2"] if name == "rustc" else ["-g", "-O2", "-pthread"]
        subprocess.run([found, *usual, path, "-o", folder / path.stem, *flags], cwd=folder,
                       check=True)
        return folder / path.stem
    return build_once


def working_samplers():
    return {name for name, check in doctor_checks().items() if check["works"]}


@pytest.fixture(params=["perf", "ptrace"])
def sampler(request):
    """Runs a test once with each sampler that works on this machine."""
    if request.param not in working_samplers():
        pytest.skip(f"the {request.param} sampler is refused here; see payoff doctor")
    return request.param


@pytest.fixture(scope="session")
def snapshots():
    if "ptrace" not in working_samplers():
        pytest.skip("snapshots need ptrace, which is refused here; see payoff doctor")


@pytest.fixture
def record():
    """record(*command, options=(), sampler=None) gives the run file. The rest go to payoff()."""
    numbers = itertools.count(1)

    def record_one(*command, options=(), sampler=None, **rest):
        run = Path(f"test.{next(numbers)}.payoff").resolve()
        chosen = ["--sampler", sampler] if sampler else []
        payoff("record", "--quiet", "-o", run, *chosen, *options, "--", *command, **rest)
        return run
    return record_one


@pytest.fixture
def perf_events():
    if "perf" not in working_samplers():
        pytest.skip("perf events are refused here; see payoff doctor")


@pytest.fixture
def described(build, perf_events):
    """described(processor, **settings): tests/programs/fake_pmu.c lists the settings."""
    return functools.partial(Described, build("fake_pmu.c", "-shared", "-fPIC"))


@pytest.fixture(scope="session", params=["chromium", "firefox-esr"])
def browser(request):
    if missing_tools(request.param):
        pytest.skip(missing_tools(request.param))
    started = Browser(request.param)
    yield started
    started.close()


@pytest.fixture
def page_of(browser):
    """page_of(run, *options, **state) writes a run's page, and gives the browser with it open."""
    def open_page(run, *options, **state):
        payoff("html", run, "-o", "page.html", *options)
        return browser.open("page.html", **state)
    return open_page
