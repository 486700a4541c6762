"""`payoff PROGRAM`, from the command line to the summary and the run file."""

import os
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import ROOT, line_of, payoff, payoff_json, report


def test_the_summary_has_functions_loops_source_and_findings(build, sampler):
    done = payoff("--sampler", sampler, build("faults.c", "-fno-tree-vectorize", "-lm"),
                  "quotients", "0.6")
    line = line_of("faults.c", "the loop of quotients")
    assert done.stdout == ""
    assert re.search(r"%\s+quotients\s+faults\b", done.stderr)
    assert re.search(rf"quotients\s+faults.c:{line}\s+for \(int i", done.stderr)
    assert "1. division in quotients" in done.stderr
    assert "of stacks truncated" in done.stderr
    assert "Saved faults.1.payoff" in done.stderr
    assert [path.name for path in Path().glob("*.payoff*")] == ["faults.1.payoff"]


def test_a_real_program_is_profiled_untouched():
    text = " ".join(str(number * number % 9973) for number in range(150000)).encode()
    Path("text").write_bytes(text)
    summary = payoff("xz", "-6", "-k", "text").stderr
    assert payoff("-q", "xz", "-dc", "text.xz", text=False).stdout == text
    assert "liblzma" in summary
    assert report("xz.1.payoff", "module")[0]["module"].startswith("liblzma")


@pytest.mark.parametrize("command, words", [
    (["true"], "too little CPU time|Too few samples"),
    (["sleep", "1"], "it waited"),
])
def test_a_program_that_hardly_computes_is_told_so(sampler, command, words):
    assert re.search(words, payoff("--sampler", sampler, *command).stderr)


def test_a_shell_script_is_profiled_with_its_children(build):
    script = Path("job.sh")
    script.write_text(f"#!/bin/sh\n{build('faults.c', '-lm')} counting 0.3\nexit 3\n")
    script.chmod(0o755)
    assert "status 3" in payoff("./job.sh", status=3).stderr
    assert report("job.sh.1.payoff", "process")[0]["process"] == "faults"


def test_quiet_prints_nothing():
    done = payoff("--quiet", "echo", "--quiet")
    assert (done.stdout, done.stderr) == ("--quiet\n", "")


def test_runs_are_numbered_upwards_even_after_a_deletion():
    for _ in range(2):
        payoff("-q", "true")
    os.remove("true.1.payoff")
    payoff("-q", "true")
    assert sorted(path.name for path in Path().glob("true*")) == ["true.2.payoff", "true.3.payoff"]


def test_only_a_run_file_is_replaced():
    Path("thesis").write_text("years of work")
    done = payoff("-o", "thesis", "touch", "ran", status=125)
    assert "not a run file" in done.stderr
    assert Path("thesis").read_text() == "years of work" and not Path("ran").exists()

    for note in ("first", "second"):
        payoff("-q", "-o", "run", "--note", note, "true")
    assert payoff_json("report", "run")["run"]["note"] == "second"


def test_a_program_that_cannot_start_costs_no_older_run():
    payoff("-q", "-o", "run", "--note", "old", "true")
    Path("broken").write_text("#!/no/such/interpreter\n")
    Path("broken").chmod(0o755)
    assert payoff("-o", "run", "./broken", status=None).returncode in (126, 127)
    payoff("./absent", status=127)
    assert payoff_json("report", "run")["run"]["note"] == "old"
    assert not list(Path().glob("*.payoff"))


def test_a_missing_folder_is_found_before_the_program_runs():
    assert "-o FILE" in payoff("-o", "no/folder/run", "touch", "ran", status=125).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("arguments, words", [
    (["-F", "0", "true"], "rate from 1"),
    (["-F", "fast", "true"], "whole number"),
    (["--sampler", "magic", "true"], "perf or ptrace"),
    (["--samplr", "perf", "true"], "--sampler"),
    (["record"], "name a program"),
    (["-o"], "needs a value"),
])
def test_wrong_usage_names_its_cause(arguments, words):
    assert words in payoff(*arguments, status=125).stderr


def test_a_mistyped_command_is_pointed_out():
    assert "payoff report" in payoff("reprot", status=127).stderr


def test_a_damaged_library_costs_only_its_names(build):
    program = shutil.copy(build("faults.c", "-lm"), "damaged")
    image = bytearray(Path(program).read_bytes())
    image[0x28:0x30] = (1 << 40).to_bytes(8, "little")  # where its section headers are
    Path(program).write_bytes(image)
    summary = payoff("./damaged", "counting", "0.3").stderr
    assert report("damaged.1.payoff", "module")[0]["module"] == "damaged"
    assert re.search(r"Note: .*damaged", summary)


def test_the_run_file_holds_no_environment_and_no_memory(build, record, monkeypatch):
    monkeypatch.setenv("A_SECRET", "correct-horse-battery")
    run = record(build("faults.c", "-lm"), "counting", "0.2")
    assert b"correct-horse" not in run.read_bytes()


def test_every_table_and_column_is_documented(record):
    manual = (ROOT / "docs/run-file.md").read_text()
    with sqlite3.connect(record("true")) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_schema WHERE type IN "
                                         "('table', 'view') AND name NOT GLOB '*_block'"):
            (entry,) = re.findall(rf"^\| `{table}` \|.*", manual, re.MULTILINE)
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            assert [name for name in columns if name != "id" and f"`{name}`" not in entry] == []
