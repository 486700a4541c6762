"""A simulated program does what it does natively, and all that it does is counted."""

import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from harness import line_of, notes, payoff, report, simulate

TICK = 2  # instructions


def instructions(run, by="function"):
    return {row[by]: row["Ir"] for row in report(run, by)}


def no_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.parametrize("case", [
    "threads", "abandon", "forks", "spawn", "execute", "jumps", "coroutines", "own_cpu",
])
def test_every_call_is_counted_once(build, case):
    assert instructions(simulate(build("liberties.c", "-static"), case))["tick"] == 1000 * TICK


def test_threads_and_processes_have_their_own_counts(build):
    def ticks(case, by):
        run = simulate(build("liberties.c"), case)
        return sorted(row["Ir"] // TICK for row in report(run, by, "--where", "function = 'tick'"))

    assert ticks("threads", "thread") == [250] * 4
    assert ticks("forks", "pid") == [100, 400, 500]


def test_the_stack_holds_the_programs_own_addresses(build):
    assert instructions(simulate(build("liberties.c"), "own_stack"))["tick"] == 1000 * TICK


def test_the_vdso_is_counted(build):
    assert instructions(simulate(build("liberties.c"), "clocks"), "module")["[vdso]"] > 20


@pytest.mark.parametrize("case, count", [
    ("in_place", 100), ("protected", 100), ("aliased", 100), ("next_instruction", 75),
])
def test_generated_code_is_run_as_it_stands(build, case, count):
    counts = instructions(simulate(build("liberties.c", "-static"), f"jit_{case}"), "module")
    del counts["liberties"]
    assert sum(counts.values()) == count


@pytest.mark.parametrize("case", ["faults", "timer", "restart", "overflow", "wild_call", "cancel"])
def test_handlers_see_the_programs_own_state(build, case):
    def small_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (2**20, 2**20))

    program = build("handlers.c")
    subprocess.run([program, case], check=True, capture_output=True, preexec_fn=small_stack)
    assert payoff("sim", program, case, preexec_fn=small_stack).stdout == "done\n"


@pytest.mark.parametrize("microseconds", [50, 400])
def test_a_fast_timer_does_not_hold_the_program_up(build, microseconds):
    done = payoff("sim", "-q", build("fast_timer.c"), microseconds, status=3)
    assert done.stdout == "500500\n"
    assert done.stderr == "" or "its timer sends SIGALRM faster" in done.stderr


@pytest.mark.parametrize("linking", ["-shared-libgcc", "-static-libtsan"])
def test_thread_sanitizer_keeps_its_addresses(build, linking):
    program = build("busy.c", "-fsanitize=thread", linking)
    if subprocess.run([program, "0.01"], capture_output=True).returncode:
        pytest.skip("ThreadSanitizer does not work on this kernel")
    done = payoff("sim", "-q", program, 0.01)
    assert done.stdout == "done\n"
    assert "is not simulated: its sanitizer" in done.stderr


def test_the_alignment_check_is_the_programs_alone(build):
    assert payoff("sim", build("alignment_check.c")).stdout == "sum 44, flag kept, 1 fault\n"


def test_an_instruction_that_is_retried_counts_once(build):
    run = simulate(build("handlers.c"), "retry")
    where = f"function = 'retry' and line = {line_of('handlers.c', '// retried')}"
    assert [row["Dw"] for row in report(run, "line", "--where", where)] == [100]


def test_exceptions_unwind(build):
    done = payoff("sim", "-o", "run.payoff", "--models", "calls", build("throws.cpp"))
    assert done.stdout == "done\n"
    (row,) = report("run.payoff", "stack", "--where", "function glob 'recover*'", "--limit", "1")
    assert re.search(r";main[^;]*;recover[^;]*$", row["stack"]) and row["calls"] == 20


def test_a_library_can_take_the_place_of_another(build):
    libraries = [build("plugin.c", "-shared", "-fPIC", f"-DWORK={name}") for name in ("one", "two")]
    done = payoff("sim", "-o", "run.payoff", "--cache-sim=no", build("plugin_host.c"), *libraries)
    assert len(set(done.stdout.split())) == 1  # both were at one address
    assert {"one", "two"} <= set(instructions("run.payoff"))


@pytest.mark.parametrize("command", [
    ["signal_storm.c"], ["exec_chain.c", 3], ["fragile_waits.c", "ignored_signals"],
    ["long_transfers.c", "write_amid_signals"],
], ids=lambda command: command[0])
def test_being_traced_does_no_harm(build, command):
    assert "main" in instructions(simulate(build(command[0]), *command[1:]))


def test_the_program_inherits_what_payoff_did():
    # The shell reads its own status, since it blocks all signals while it starts a command.
    script = ("while read key mask; do case $key in SigBlk:|SigIgn:|SigPnd:) echo $key $mask; esac;"
              "done < /proc/$$/status; (cd /proc/$$/fd; echo *); read line; echo $line")
    native = subprocess.run(["sh", "-c", script], capture_output=True, input="text\n", text=True)
    done = payoff("sim", "--quiet", "sh", "-c", f"{script}; exit 3", input="text\n", status=3)
    assert (done.stdout, done.stderr) == (native.stdout, "")


@pytest.mark.parametrize("case, number", [("crash", signal.SIGSEGV), ("killed", signal.SIGKILL)])
def test_a_crash_keeps_its_counts_and_its_signal(build, case, number):
    run = simulate(build("liberties.c", "-static"), case, status=128 + number, preexec_fn=no_core)
    assert instructions(run)["tick"] == 1000 * TICK


def test_an_untranslatable_instruction_is_named_and_the_program_goes_on(build):
    program = build("liberties.c", "-static")
    listing = subprocess.run(["objdump", "--disassemble=untranslatable", program], text=True,
                             capture_output=True, check=True).stdout
    (address,) = re.findall(r"(\w+):.*,%gs", listing)
    done = payoff("sim", "-o", "run.payoff", program, "untranslatable")
    assert done.stdout == "done\n"
    for text in (" ".join(done.stderr.split()), notes("run.payoff")):
        assert f"0x{address} in {program}" in text and "incomplete" in text
    assert instructions("run.payoff")["tick"] == 1000 * TICK


def test_a_program_that_limits_its_addresses_gets_the_simulators_back(build):
    run = simulate(build("liberties.c", "-static"), "limited")
    assert "limits its own address space" in notes(run)
    assert instructions(run)["tick"] == 1000 * TICK


def test_a_program_that_needs_rseq_gets_it(build):
    run = simulate(build("liberties.c", "-static"), "restartable")
    assert "restartable sequences" in notes(run)
    assert instructions(run)["tick"] == 1000 * TICK


def test_where_ptrace_is_refused_the_program_is_not_run(build):
    done = payoff("sim", "touch", "ran", status=125, wrapper=[build("refuse.c"), "ptrace"])
    assert "needs ptrace" in done.stderr and "seccomp" in done.stderr
    assert list(Path().iterdir()) == []


def test_a_missing_program_is_explained():
    assert "command not found" in payoff("sim", "no-such-program", status=127).stderr
    assert list(Path().iterdir()) == []
