"""From a live recording down to loops, lines and instructions, and across a rebuild."""

import csv
import io
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import TESTS, line_of, payoff, payoff_json, report, share

SOURCE = "loop_shapes.c"


def line(marker):
    return line_of(SOURCE, marker)


def annotation(run, function, *options):
    (found,) = payoff_json("annotate", run, "--function", function, *options)["functions"]
    return found


def build_here(folder, edit=lambda text: text):
    """Builds a copy of the program, which a test may move or delete."""
    Path(folder).mkdir()
    shutil.copy(TESTS / "programs/spin.h", folder)
    Path(folder, SOURCE).write_text(edit((TESTS / "programs" / SOURCE).read_text()))
    subprocess.run(["gcc", "-g", "-O2", SOURCE, "-o", "shapes"], cwd=folder, check=True)
    return Path(folder, "shapes").resolve()


@pytest.fixture(scope="module")
def nest(build, tmp_path_factory):
    run = tmp_path_factory.mktemp("nest") / "nest.payoff"
    payoff("record", "--quiet", "-F", "1000", "-o", run, build(SOURCE))
    return run


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_nested_loops_have_their_own_lines(build, record, compiler):
    rows = report(record(build(SOURCE, compiler=compiler)), "loop")
    loops = {row["line"]: row for row in rows}
    inner, outer = loops[line("the inner loop")], loops[line("the outer loop")]
    assert rows[0] is inner and inner["loop"] == f"{SOURCE}:{inner['line']}"
    assert share(rows, lambda row: row is inner) > 0.8
    assert outer["total_time"] == pytest.approx(outer["time"] + inner["total_time"], abs=0.03)
    assert loops[line("the timing loop")]["total_time"] >= outer["total_time"]


def test_a_loop_holds_its_switch_cases_and_its_cold_part(build, record):
    program = build(SOURCE)
    assert b"interpret.cold" in program.read_bytes()
    run = record(program, "switch")
    rows = report(run, "loop", "--where", "function = 'interpret'")
    assert share(rows, lambda row: row["line"] == line("the loop with a switch")) > 0.95
    code = annotation(run, "interpret")["instructions"]
    assert any(row["instruction"].startswith("jmp *") for row in code)
    (call,) = [row for row in code if row["instruction"] == "call rarely"]
    assert (call["line"], call["loop_depth"]) == (line("the cold call"), 1)
    assert call["total_time"] > call["time"]


def test_a_miss_is_charged_to_its_load_and_its_address(build):
    done = payoff("record", "--quiet", "-o", "chase.payoff", build(SOURCE), "chase")
    low, high = (int(word, 16) for word in done.stdout.split())
    code = annotation("chase.payoff", "chase")["instructions"]
    (position,) = [i for i, row in enumerate(code) if row["instruction"].startswith("mov 0x18(")]
    load, following = code[position:position + 2]
    assert load["line"] == line("// the load")

    rows = report("chase.payoff", "instruction,ip,addr", "--where", "function = 'chase'")
    stalled = [row for row in rows if row["instruction"] == load["address"]]
    assert share(rows, lambda row: row["instruction"] == load["address"]) > 0.6
    assert share(stalled, lambda row: row["ip"] == following["address"]) > 0.6
    addresses = [int(row["addr"], 16) for row in stalled if row["addr"]]
    assert len(addresses) > len(stalled) / 2
    assert all(low <= address < high and address % 64 == 24 for address in addresses)


def test_inlined_code_is_charged_to_its_own_line_and_to_the_call(nest):
    function = annotation(nest, "nest")
    lines = {row["line"]: row for row in function["lines"]}
    inlined, call = lines[line("the inlined line")], lines[line("the inlined call")]
    assert inlined["time"] > 0 and "the inlined line" in inlined["source"]
    assert call["total_time"] >= call["time"] + inlined["time"] - 1e-9
    for table in ("lines", "instructions"):
        assert sum(row["samples"] for row in function[table]) == function["totals"]["samples"]
    assert sum(function["density"]) == pytest.approx(1)
    assert annotation(nest, "mix") == function == payoff_json("annotate", nest)["functions"][0]


def test_a_call_shows_all_that_it_costs(nest):
    (call,) = [row for row in annotation(nest, "main")["instructions"]
               if row["instruction"] == "call nest"]
    assert call["total_time"] >= annotation(nest, "nest")["totals"]["total_time"] > 0.2
    assert call["line"] == line("the call of nest")


def test_the_instructions_are_those_that_objdump_finds(build, nest):
    listing = subprocess.run(["objdump", "-w", "--disassemble=nest", build(SOURCE)], text=True,
                             capture_output=True, check=True).stdout
    theirs = [row.split("\t") for row in listing.splitlines() if row.count("\t") == 2]
    ours = list(csv.DictReader(io.StringIO(payoff("annotate", nest, "--csv").stdout)))
    assert [(row["address"], row["bytes"]) for row in ours] == [
        (f"0x{address.strip(' :')}", code.replace(" ", "")) for address, code, _ in theirs]
    for row, (_, _, text) in zip(ours, theirs):
        assert row["instruction"].split()[0] in (text.split()[0], "nop")


def test_the_listing_draws_loops_and_fits_source_beside_or_above(nest, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    wide = payoff("annotate", nest, "--bytes", "--intel").stdout
    assert "density [" in wide and " |/ " in wide and " |\\ j" in wide and "%eax" not in wide
    assert any(" c3 " in row and " ret" in row for row in wide.splitlines())
    beside = f"  {line('the inlined call')}  value = mix("
    assert any("0x" in row and beside in row for row in wide.splitlines())
    monkeypatch.setenv("COLUMNS", "80")
    assert f"#{beside[1:]}" in payoff("annotate", nest).stdout


def test_a_run_needs_neither_the_program_nor_its_source(record):
    run = record(build_here("tree"))
    commands = [["report", "--view", "lines"], ["report", "--view", "loops"], ["report", "--tree"],
                ["annotate"], ["annotate", "--function", "main"], ["advise"]]
    before = [payoff(*command, run).stdout for command in commands]
    shutil.rmtree("tree")
    assert [payoff(*command, run).stdout for command in commands] == before
    assert "value = mix(value + j)" in before[3]


def test_source_that_was_left_out_is_sought_on_the_disk(record):
    run = record(build_here("tree"), options=["--no-source"])
    assert b"the inner loop" not in run.read_bytes()
    assert "the inner loop" in payoff("annotate", run).stdout
    os.rename("tree", "moved")
    missing = payoff("annotate", run).stdout
    assert "the inner loop" not in missing and "add --source-map OLD=NEW" in missing
    rule = ["--source-map", f"{Path.cwd()}/tree/=moved"]
    found = payoff("annotate", run, *rule).stdout
    assert "the inner loop" in found and "newer" not in found
    os.utime(f"moved/{SOURCE}", (time.time() + 10,) * 2)
    assert "is newer than shapes" in payoff("annotate", run, *rule).stdout
    assert "OLD=NEW" in payoff("annotate", run, "--source-map", "moved", status=2).stderr


def test_a_rebuild_with_shifted_lines_compares_loop_by_loop(record):
    def edit(text):
        return "// Three\n// more\n// lines.\n" + text.replace("SECONDS 0.35", "SECONDS 0.1")

    runs = [record(build_here("old"), options=["-F", "1000"]),
            record(build_here("new", edit), options=["-F", "1000"])]
    first = payoff_json("diff", *runs, "--by", "loop")["rows"][0]
    assert (first["line"], first["verdict"]) == (line("the inner loop") + 3, "shrank")
    assert first["relative_change"] == pytest.approx(-0.71, abs=0.15)
    payoff("diff", *runs[::-1], "--fail-over", "time=50", status=1)


def test_two_runs_of_one_program_show_no_change(build, record, nest):
    again = record(build(SOURCE), options=["-F", "1000"])
    document = payoff_json("diff", nest, again, "--fail-over", "time=0")
    assert (document["verdict"], document["changed_rows"]) == ("within noise", 0)
