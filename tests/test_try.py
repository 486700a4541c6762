"""`payoff try`: its verdicts, its search, its edits, and what it leaves in the run file."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import TESTS, line_of, payoff, payoff_json, tool
from pytest import approx
from trying import (CLAIM, LINE, attempt, digests, refusal, rows, use_remedies, write_patch,
                    write_project)

REMEDIES = """
[remedy half]
flags = -DHALF
with = idle
[remedy idle]
flags = -DIDLE
[remedy rounded]
flags = -DROUNDED
assumes = rounding may change
[remedy slow]
flags = -DSLOW
[remedy wrong]
flags = -DWRONG
[remedy quick]
env = QUICK=1
[remedy absent]
preload = libnothing-like-it.so
package = libnothing1
"""


def test_each_candidate_of_the_users_gets_its_verdict():
    write_project()
    write_patch("a fix.diff", "tried.c", "cost = 8", "cost = 1")
    Path("a fix.diff").write_text(Path("a fix.diff").read_text().rstrip())
    words = shlex.quote("-DWORDS=\"it's two\"")
    flags = ["-DHALF", "-DSLOW", "-DIDLE", "-DROUNDED", "-DWRONG", "-DBROKEN", "-DCRASH", words]
    report = attempt(*CLAIM, "--build", LINE, *(f"--flags={each}" for each in flags),
                     "--env", "RESULT=bad", "--patch", "a fix.diff", "--versus", "QUICK=1 ./tried",
                     "./tried")
    found = rows(report)
    assert {name: (row["kind"], row["verdict"], row["output"]) for name, row in found.items()} == {
        "-DHALF": ("flags", "faster", "same"), "-DSLOW": ("flags", "slower", "same"),
        "-DIDLE": ("flags", "same", "same"), "-DROUNDED": ("flags", "faster", "close"),
        "-DWRONG": ("flags", "faster", "differs"), "-DBROKEN": ("flags", "failed", "unknown"),
        "-DCRASH": ("flags", "failed", "unknown"), words: ("flags", "faster", "same"),
        "RESULT=bad": ("environment", "same", "differs"), "a fix.diff": ("patch", "faster", "same"),
        "QUICK=1 ./tried": ("command", "faster", "same")}
    assert report["baseline"]["seconds"] == 8
    assert (report["best"]["remedy"], report["best"]["speedup"]) == ("a fix.diff", approx(8))
    least, most = found["-DHALF"]["speedup_range"]
    assert 1.8 < least < 2 < most < 2.2
    assert found[words]["speedup"] == approx(5)
    assert found["-DROUNDED"]["difference"] == approx(3e-9, rel=0.01)
    assert "result.txt is 'bad', not 'good'" in found["RESULT=bad"]["first_difference"]
    assert "this does not build" in found["-DBROKEN"]["log"]
    assert "SIGABRT" in found["-DCRASH"]["problem"]
    assert found["-DCRASH"]["speedup"] is None


def test_the_search_gives_the_smallest_winners_and_the_run_keeps_them(page_of):
    write_project()
    use_remedies(REMEDIES)
    report = attempt(*CLAIM, "--build", LINE, "-o", "run.payoff", "./tried")
    best, portable = report["best"], report["best_portable"]
    assert (portable["remedy"], portable["speedup"]) == ("-DHALF QUICK=1", approx(8))
    assert portable["how"] == "add -DHALF to tried.c's flags; run it with QUICK=1."
    assert (best["remedy"], best["output"]) == ("-DHALF -DROUNDED QUICK=1", "close")
    assert best["assumes"] == ["rounding may change"]
    assert rows(report)["-DWRONG"]["output"] == "differs"
    assert any("libnothing1" in note for note in report["notes"])

    again = attempt(*CLAIM, "--build", LINE, *best["options"], "./tried")
    assert [row["speedup"] for row in again["tries"]] == [approx(best["speedup"])]

    advice = payoff_json("advise", "run.payoff")
    assert advice["best"]["how"] == best["how"]
    assert rows(advice).keys() == rows(report).keys()
    assert "8.0x faster" in payoff("advise", "run.payoff").stdout
    assert "8.0× faster" in page_of("run.payoff").texts(".winner")[0]


def test_an_edit_that_wins_is_saved_and_replaces_the_predicted_gain():
    shutil.copy(TESTS / "programs/tried_loops.c", "my loops.c")
    use_remedies("")
    build = "gcc -O2 'my loops.c' -o loops"
    subprocess.run(build, shell=True, check=True)
    before = digests()
    report = attempt(*CLAIM, "--build", build, "--budget=60", "-o", "run.payoff", "./loops")
    swap = rows(report)[f"the loops over j and i swapped "
                        f"(my loops.c:{line_of('tried_loops.c', '// columns')})"]
    assert swap["output"] == "same"
    simd = rows(report)[f"#pragma omp simd reduction(+:sum) "
                        f"(my loops.c:{line_of('tried_loops.c', '// sum')})"]
    assert (simd["speedup"], simd["assumes"]) == (approx(2), ["arithmetic may be reordered"])
    assert "apply run.edit1.diff" in report["best"]["how"]
    assert before.items() <= digests().items()
    tool("patch", "-p1", "--input=run.edit1.diff")
    assert "    #pragma " in Path("my loops.c").read_text()

    first = payoff_json("advise", "run.payoff")["findings"][0]
    assert (first["basis"], first["speedup"]) == ("tried", approx(2))
    assert Path(first["file"]) == Path("my loops.c").resolve()


def test_a_patch_shows_the_functions_that_changed():
    shutil.copy(TESTS / "programs/tried_loops.c", "loops.c")
    write_patch("less.diff", "loops.c", "j < size; j++)\n", "j < 1; j++)\n")
    report = attempt(*CLAIM, "--build", "gcc -O2 loops.c -o loops", "--budget=40", "--check=true",
                     "--together", "--patch", "less.diff", "--versus",
                     "./loops | sed s/2.s/1/", "./loops")
    (change,) = [each for each in report["best"]["functions"] if each["function"] == "raise_all"]
    assert change["time_after"] < change["time_before"] / 2 < 5
    assert "total" not in [each["function"] for each in report["best"]["findings_gone"]]


def test_a_check_and_a_tolerance_judge_in_place_of_equality():
    write_project()
    checked = rows(attempt(*CLAIM, "--build", LINE, "--check", "grep -q good result.txt",
                           "--flags=-DWRONG", "--env", "RESULT=bad", "./tried"))
    assert (checked["-DWRONG"]["output"], checked["RESULT=bad"]["output"]) == ("same", "differs")
    strict = attempt(*CLAIM, "--build", LINE, "--flags=-DWRONG", "./tried")
    assert any("up to a relative 0.003." in note for note in strict["notes"])
    loose = attempt(*CLAIM, "--build", LINE, "--tolerance", "0.01", "--flags=-DWRONG", "./tried")
    assert (loose["best"]["output"], loose["best_portable"]) == ("close", None)


def test_a_gain_that_changes_the_output_is_tried_again_with_its_fallback():
    script = 'echo answer ${EXACT:-${ROUGH:-1}}; echo took $((${ROUGH:+-3} + ${MORE:+-2} + 6))'
    use_remedies("[remedy more]\nenv = MORE=1\nwith = rough\n[remedy exact]\nenv = EXACT=1\n"
                 "[remedy rough]\nenv = ROUGH=2\nif_differs = exact\n")
    best = attempt(*CLAIM, "sh", "-c", script)["best"]
    assert (best["remedy"], best["speedup"]) == ("MORE=1 EXACT=1 ROUGH=2", approx(6))


def test_a_rate_is_read_from_the_output_and_every_run_gets_the_input():
    Path("input").write_text("7\n")
    report = attempt("--rate", r"(\d+) fps", "--input", "input", "--env", "N=30", "--",
                     "sh", "-c", "read x; echo got ${x:?}; echo ${N:-10} fps")
    assert (report["baseline"]["rate"], report["best"]["speedup"]) == (10, approx(3))


def test_output_that_cannot_be_compared_is_unknown():
    report = attempt(*CLAIM, "--env", "T=1", "sh", "-c", "echo took ${T:-2}; echo id $$")
    assert (report["best"]["output"], report["best_portable"]) == ("unknown", None)
    assert any("--check" in note for note in report["notes"])


def test_the_text_leads_with_the_change_and_warns_first():
    write_project()
    done = payoff("try", *CLAIM, "--build", LINE, "--flags=-DHALF", "./tried")
    assert done.stdout.startswith("2.0x faster (1.9-2.1, tried), same output: add -DHALF to ")
    assert "run the program many times" in done.stderr.splitlines()[0]
    assert "Best so far" in done.stderr


def test_a_secret_stays_out_of_the_run_file():
    attempt(*CLAIM, "-o", "run.payoff", "--env", "API_TOKEN=hunter2hunter2", "echo", "took 1")
    assert b"hunter2" not in Path("run.payoff").read_bytes()


def test_a_plain_run_names_the_try_command_and_runs_nothing(build):
    shutil.copy(build("tried_loops.c"), "loops")
    Path("Makefile").write_text("all:\n\ttouch rebuilt\n")
    summary = payoff("run", "--budget=0", "./loops", "two words").stderr
    assert summary.endswith(": payoff try --build 'make -B' -- ./loops 'two words'\n")
    assert not Path("rebuilt").exists()
    assert "payoff try" not in payoff("run", "--budget=0", "sleep", "0.05").stderr


@pytest.mark.parametrize("arguments, words", [
    (["--build", "echo no good; false", "true"], ["the build ended with status 1", "no good"]),
    (["--build", "true", "true"], ["compiled nothing", "make -B"]),
    (["--build", LINE, *CLAIM, "echo", "took 1"], ["loaded nothing that the build linked"]),
    (["sh", "-c", "echo oops >&2; exit 4"], ["status 4", "--check", "oops"]),
    (["./absent"], ["cannot run ./absent"]),
    (["--budget=1", "sleep", "9"], ["too long for the budget", "--budget"]),
    ([*CLAIM, "true"], ["printed no number", "--time"]),
    (["--remedy", "mimaloc", "true"], ["no remedy 'mimaloc'", "mimalloc"]),
    (["--flags=-O3", "true"], ["--build"]),
    (["--patch", "absent.diff", "true"], ["absent.diff"]),
])
def test_what_cannot_be_tried_says_why(arguments, words):
    write_project()
    message = refusal(*arguments)
    assert all(word in message for word in words), message
    assert not list(Path().glob("*.payoff"))


def test_a_brief_program_is_refused():
    # A very busy machine may hold up even this one.
    done = (payoff("try", "--budget=3", "--env=A=1", "true", status=None) for _ in range(5))
    assert any("too brief to time" in each.stderr for each in done)


def test_a_patch_that_does_not_apply_or_matter_is_a_failed_row():
    write_project({"other.c": "int unused;\n"})
    Path("stale.diff").write_text("--- a/tried.c\n+++ b/tried.c\n@@ -1 +1 @@\n-absent\n+new\n")
    write_patch("other.diff", "other.c", "int", "long")
    found = rows(attempt(*CLAIM, "--build", LINE, "--patch=stale.diff", "--patch=other.diff",
                         "./tried"))
    assert "does not apply" in found["stale.diff"]["problem"]
    assert "FAILED" in found["stale.diff"]["log"]
    assert "neither the build nor the program reads" in found["other.diff"]["problem"]


def test_a_faulty_remedy_is_named_with_its_line():
    Path(".payoffrc").write_text("[remedy mine]\nflag = -O3\n")
    message = refusal("true")
    assert ".payoffrc:2" in message and "flags" in message
