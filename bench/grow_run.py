"""Grows a short recording into the run that the same program would leave after hours.

A program keeps reaching new contexts, ever more rarely: after n samples it has seen about n to
some power. That power, and how many stack rows a new context brings, are taken from the recording.
"""

import math
import random
import shutil
import sqlite3
from pathlib import Path

from measure import PAYOFF, output

# A sample is of a new context as often as the law says, and otherwise mostly of an early one.
# Data addresses are spread over 1 GiB, so that nearly all are different.
ADD_SAMPLES = """
WITH RECURSIVE n(i) AS (SELECT :real + 1 UNION ALL SELECT i + 1 FROM n WHERE i < :samples)
INSERT INTO sample (microseconds, context, metric, cpu, addr, is_from_clock)
SELECT i * 1000, iif(seen > seen_before, seen, 1 + cast(seen * pow(chance, 4) AS INTEGER)), 1,
       i / 5000 % 8,
       iif(i % 100 < :addr_percent, 0x7f0000000000 + i * 48271 % 134217689 * 8, NULL), 0
FROM (SELECT i, i * 2654435761 % 4294967296 / 4294967296.0 AS chance,
             cast(:contexts * pow(1.0 * i / :real, :power) AS INTEGER) AS seen,
             cast(:contexts * pow((i - 1.0) / :real, :power) AS INTEGER) AS seen_before
      FROM n)
"""

ADD_UP = """
DELETE FROM total;
INSERT INTO total SELECT context, metric, sum(NOT is_from_clock), sum(coalesce(amount, 1000000))
FROM sample GROUP BY context, metric;
UPDATE recording SET elapsed = (SELECT sum(amount) FROM total), system_time = 0;
UPDATE recording SET user_time = elapsed;
"""


def number(run: sqlite3.Connection, query: str) -> int:
    return int(run.execute(query).fetchone()[0])


def unpack(run: sqlite3.Connection) -> None:
    """Makes plain tables of the packed ones, so that rows can be added."""
    for table in ("total", "sample", "context", "stack", "frame"):
        columns = [f"{name} INTEGER{' PRIMARY KEY' * (name == 'id')}"
                   for _, name, *_ in run.execute(f"PRAGMA table_info({table})")]
        run.executescript(f"""
            CREATE TABLE plain ({', '.join(columns)}); INSERT INTO plain SELECT * FROM {table};
            DROP VIEW {table}; DROP TABLE {table}_block; ALTER TABLE plain RENAME TO {table}""")


def add_contexts(run: sqlite3.Connection, known: int, wanted: int) -> None:
    """Each is an older stack whose top is replaced by what a late, real context added."""
    callers, frames = [0], [0]
    for caller, frame in run.execute("SELECT coalesce(caller, 0), frame FROM stack ORDER BY id"):
        callers.append(caller)
        frames.append(frame)
    real_stacks = len(callers)
    leaves = [stack for (stack,) in run.execute("SELECT stack FROM context ORDER BY id")]
    tops = [frames[last + 1:leaf + 1] for last, leaf in zip(leaves, leaves[1:]) if leaf > last]
    tops = [top for top in tops[len(tops) // 2:] if len(top) < 100]
    chance = random.Random(1)
    while len(leaves) < wanted:
        top = chance.choice(tops)
        stack = chance.choice(leaves)
        for _ in top:
            stack = callers[stack] or stack
        for frame in top:
            callers.append(stack)
            frames.append(frame)
            stack = len(frames) - 1
        leaves.append(stack)
    run.executemany("INSERT INTO stack (caller, frame) VALUES (?, ?)",
                    zip(callers[real_stacks:], frames[real_stacks:]))
    run.executemany("INSERT INTO context (stack, thread, state, skid) VALUES (?, 1, 1, 0)",
                    zip(leaves[known:]))


def grow_plain(recording: Path, samples: int, path: Path) -> None:
    """The recording is of one thread, at 1 kHz."""
    shutil.copy(recording, path)
    run = sqlite3.connect(path)
    run.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
    unpack(run)
    real = number(run, "SELECT count(*) FROM sample")
    contexts = number(run, "SELECT count(*) FROM context")
    halfway = number(run, f"SELECT max(context) FROM sample WHERE rowid <= {real // 2}")
    power = min(math.log2(contexts / halfway), 1)
    add_contexts(run, contexts, int(contexts * (samples / real) ** power) + 1)
    run.execute(ADD_SAMPLES, {
        "real": real, "samples": samples, "contexts": contexts, "power": power,
        "addr_percent": number(run, "SELECT 100 * count(addr) / count(*) FROM sample")})
    run.executescript(ADD_UP)
    run.close()


def grow(recording: Path, samples: int, path: Path) -> Path:
    """An import stores the rows with the same code as a recording does. Gives the plain file."""
    plain = path.with_suffix(".plain")
    grow_plain(recording, samples, plain)
    output([PAYOFF, "import", "--quiet", plain, "-o", path])
    return plain
