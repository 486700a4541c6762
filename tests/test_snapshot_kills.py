"""kill -9 of payoff at any step of a snapshot harms nothing, and leaves nothing behind.

Set PAYOFF_EVERY_STEP to try each step, and not a seeded choice of them.
"""

import errno
import os
import random
import signal
import subprocess

import pytest

from harness import PAYOFF
from steering import wait_until

pytestmark = pytest.mark.usefixtures("snapshots")

# By then the program's threads have their own registers again, and the fork is being made.
STEPS = 130


def is_in_use(program):
    """No process may write to a file that any process is executing."""
    try:
        program.open("r+b").close()
    except OSError as error:
        return error.errno == errno.ETXTBSY
    return False


def steps_to_try(seed):
    if os.environ.get("PAYOFF_EVERY_STEP"):
        return range(STEPS)
    return [*range(seed, STEPS, 29), random.Random(seed).randrange(STEPS, 2 * STEPS)]


@pytest.mark.parametrize("seed, words", [
    (0, ["first"]), (7, ["thread", "child"]), (14, ["coroutine", "child"]),
    (21, ["first", "child"]),
], ids=str)
def test_the_program_goes_on_intact(build, seed, words):
    program = build("keeps_state.c")
    killer = build("kill_at_step.c", "-shared", "-fPIC")
    for step in steps_to_try(seed):
        environment = {**os.environ, "LD_PRELOAD": str(killer), "KILL_AT_STEP": str(step)}
        with subprocess.Popen([PAYOFF, "run", "--quiet", "-o", f"{step}.payoff", program, *words],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                              stderr=subprocess.STDOUT, env=environment) as recorder:
            assert recorder.wait(60) == -signal.SIGKILL
            output, _ = recorder.communicate(timeout=60)
        assert output == "intact\n" * len(words), f"killed at step {step}"
        wait_until(lambda: not is_in_use(program))
