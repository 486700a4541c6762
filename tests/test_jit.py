"""Generated code gets its names from perf maps and jitdump files, and the run file keeps them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TESTS, line_of, notes, payoff, report, share
from plain_user import NOBODY
from steering import RUN, times

PART = 0.15  # see tests/programs/generator.c


def parts(count):
    return pytest.approx(count * PART, abs=0.45 * PART)


@pytest.fixture
def generator(build):
    return build("generator.c")


def record_then_clean_up(*command, sampler=None):
    """The command prints its pid first. The runtime's files are gone before any report."""
    chosen = ["--sampler", sampler] if sampler else []
    pid = payoff("record", "-q", "-o", RUN, *chosen, "--", *command).stdout.split()[0]
    for path in (Path(f"/tmp/perf-{pid}.map"), Path(f"jit-{pid}.dump")):
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("when", ["prompt", "late"])
def test_a_dump_names_reused_and_moved_code_with_its_lines(generator, sampler, when):
    record_then_clean_up(generator, "dump", when, sampler=sampler)
    rows = report(RUN, "function,line", "--where", "module = '[jit]'")
    lines = {(row["function"], Path(row["file"]).name, row["line"]): row["time"] for row in rows}
    assert lines["first", "first.toy", 11] == parts(1)
    assert lines["second", "second.toy", 22] == parts(3)
    assert share(report(RUN, "stack"), lambda row: ";main;run;second" in row["stack"]) > 0.6


def test_a_dump_s_unwind_rules_are_followed(build, sampler):
    def whole_share(argument):
        record_then_clean_up(build("jit_rules.c"), argument, sampler=sampler)
        return share(report(RUN, "stack"), lambda row: ";main;run;" in row["stack"])

    assert whole_share("described") > 0.7
    assert whole_share("undescribed") < 0.3


def test_a_prompt_map_names_code_at_a_reused_address_or_says_it_cannot(generator, sampler):
    record_then_clean_up(generator, "map", "prompt", sampler=sampler)
    functions = times("function")
    first, second, unsure = (functions.get(name, 0) for name in ("first", "second", "[ambiguous]"))
    assert first + second + unsure == parts(4)
    assert first < 1.45 * PART and PART < second < 3.45 * PART


def test_a_map_written_at_exit_names_what_it_can(generator, sampler):
    record_then_clean_up(generator, "map", "late", sampler=sampler)
    functions = times("function")
    assert functions["second"] == parts(1) and functions["[ambiguous]"] == parts(3)
    assert "jitdump" in notes(RUN)


def test_a_container_s_map_is_found_by_its_inner_pid_in_its_own_tmp(generator, sampler):
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork"]
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", "/tmp"]).returncode:
        pytest.skip("namespaces cannot be made here")
    script = f"exec 3<{generator}; mount -t tmpfs none /tmp; exec /proc/self/fd/3 map late"
    done = payoff("record", "-q", "-o", RUN, "--sampler", sampler, *unshare, "sh", "-c", script)
    assert done.stdout == "1\n"
    assert times("function")["second"] == parts(1)


def record_with_map(generator, preparation):
    """The generator's own file is hidden, and a shell command makes $MAP in its place."""
    script = (f'MAP=/tmp/perf-$$.map; {preparation}; ln -s /dev/zero jit-$$.dump; '
              'exec "$0" dump late')
    record_then_clean_up("sh", "-c", script, generator)


EVERYTHING = r"printf '0 7fffffffffff %s\n'"


@pytest.mark.parametrize("spoiler, reason", [
    (f"chown {NOBODY} $MAP", "belongs neither"),
    ("touch -d yesterday $MAP", "older than the process"),
    ("rm $MAP; mkfifo $MAP", "not a regular file"),
])
def test_a_map_that_is_not_the_process_s_own_is_not_believed(generator, spoiler, reason):
    if "chown" in spoiler and os.geteuid() != 0:
        pytest.skip("giving a file away needs root")
    record_with_map(generator, f"{EVERYTHING} forged >$MAP; {spoiler}")
    assert times("function")["[unknown]"] == parts(4)
    assert reason in notes(RUN) and "--perf-basic-prof" in notes(RUN)


def test_a_damaged_map_gives_its_good_lines_and_a_name_stays_text(generator):
    record_with_map(generator, f"{{ echo rubbish; {EVERYTHING} 'a \x1b[2J b'; }} >$MAP")
    assert times("function")["a \x1b[2J b"] == parts(4)
    assert "damaged" in notes(RUN) and "\x1b" not in payoff("report", RUN).stdout


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(sampler, flag):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    record_then_clean_up("node", flag, "--no-turbo-inlining", TESTS / "programs" / "hot.js",
                         sampler=sampler)
    assert share(report(RUN, "function"), lambda row: "churn" in row["function"]) > 0.5
    if flag == "--perf-prof":
        rows = report(RUN, "line", "--where", "function glob '*churn*'")
        assert share(rows, lambda row: row["line"] == line_of("hot.js", "the hot line")) > 0.8
