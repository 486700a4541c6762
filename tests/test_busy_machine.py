"""With no CPU to spare, code is only named while the program runs, and is described afterwards."""

import os
import signal
import subprocess
from pathlib import Path

from harness import PAYOFF, line_of, notes, payoff_json, report
from steering import wait_until

ONE_CPU = dict(preexec_fn=lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}))


def rows_of(run, query):
    return payoff_json("sql", run, query)["rows"]


def test_a_killed_run_has_its_names(build, sampler):
    run = Path("killed.payoff")
    command = [PAYOFF, "record", "-q", "--sampler", sampler, "-o", run, build("shares.c"),
               "0", "1", "100000"]
    with subprocess.Popen(command, start_new_session=True, **ONE_CPU) as recorder:
        try:
            wait_until(lambda: run.exists() and rows_of(run, "SELECT 1 FROM function "
                                                             "WHERE name = 'near_calls'"))
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)
    assert any(row["stack"].endswith(";work;near_calls") for row in report(run, "stack"))
    assert "cut off" in notes(run)


def test_a_finished_run_has_its_lines_loops_and_code(build, record, sampler):
    run = record(build("shares.c"), "0", "1", "60", sampler=sampler, **ONE_CPU)
    frames = rows_of(run, "SELECT frame.* FROM frame JOIN function ON function.id = frame.function "
                          "WHERE function.name = 'work'")
    call = line_of("shares.c", "far_from_calls(FAR_STEPS)")
    assert [frame for frame in frames if frame["line"] == call and frame["loop"]]
    assert all(frame["line"] for frame in frames)
    assert len({frame["address"] for frame in frames}) == len(frames)
    assert rows_of(run, "SELECT 1 FROM source WHERE text LIKE '%WORK(steps, 7)%'")
