"""The packed tables hold what was put in, for payoff and for any SQLite client alike."""

import contextlib
import csv
import random
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import TESTS, payoff, payoff_json
from run_builder import RunBuilder, alter, at

PACKED = ("frame", "stack", "context", "total", "sample")


def packed(run, path="packed.payoff"):
    payoff("import", "--quiet", run, "-o", path)
    return Path(path)


def by_client(run, query):
    with contextlib.closing(sqlite3.connect(run)) as database:
        return database.execute(query).fetchall()


def by_payoff(run, query):
    rows = list(csv.reader(payoff("sql", "--csv", run, query).stdout.splitlines()))[1:]
    return [tuple(int(value) if value else None for value in row) for row in rows]


def all_of(table):
    return f"SELECT * FROM {table}" + " ORDER BY context, metric" * (table == "total")


def random_run(seed):
    """Blocks whose addresses need every width from none to 64 bits, with and without NULLs."""
    chance = random.Random(seed)
    builder = RunBuilder()
    frames = [at(f"f{n % 20}", n, address=chance.getrandbits(40)) for n in range(1, 150)]
    for bits in range(65):
        low = max(-2**63 + 1, chance.randint(-2**63, 2**63 - 2**bits))
        choices = [low, min(low + 2**bits - 1, 2**63 - 1), *[None] * (bits % 2)]
        for _ in range(64):
            builder.sample(chance.choices(frames, k=2), t=chance.random(), tid=chance.randint(1, 3),
                           addr=chance.choice([*choices, chance.randint(*choices[:2])]),
                           cpu=chance.choice([None, 0, 1]))
    builder.wait("f1;f2", 0.25)
    builder.cost(builder.context("f3"), builder.time, 0, 123)
    builder.cost(builder.context("f4;f5;f6"), builder.time, 0, 0)
    return alter(builder.save(), "UPDATE context SET skid = id % 7 - 3;"
                                 "UPDATE frame SET address = 0 WHERE address ISNULL")


def test_every_value_comes_back():
    plain = random_run(1)
    run = packed(plain)
    assert run.stat().st_size < plain.stat().st_size
    for table in PACKED:
        expected = by_client(plain, all_of(table))
        assert len(expected) > 64
        assert by_client(run, all_of(table)) == expected
        assert by_payoff(run, all_of(table)) == expected
    for keys in ("function", "addr,cpu,t", "ip,tid"):
        assert (payoff_json("report", run, "--by", keys)["rows"] ==
                payoff_json("report", plain, "--by", keys)["rows"])


QUERIES = [
    "SELECT id, frame FROM stack WHERE id IN (0, 1, 64, 65, -1, 9999999999, '66', 67.0, 68.5)",
    "SELECT count(*) FROM context LEFT JOIN stack ON stack.id = context.skid WHERE frame ISNULL",
    """SELECT frame.function, sum(amount) FROM total JOIN context ON context.id = total.context
       JOIN stack ON stack.id = context.stack JOIN frame ON frame.id = stack.frame GROUP BY 1""",
    """WITH RECURSIVE up(id) AS (SELECT stack FROM context UNION ALL
       SELECT caller FROM up JOIN stack USING (id)) SELECT count(*), sum(id) FROM up""",
    """SELECT sum((SELECT frame FROM stack WHERE id = context.stack)) FROM sample
       JOIN context ON context.id = sample.context""",
]


def test_joins_and_lookups_give_the_same_and_unpack_each_table_once():
    plain = random_run(2)
    run = packed(plain)
    for query in QUERIES:
        expected = sorted(by_client(plain, query))
        assert sorted(by_payoff(run, query)) == expected
        with contextlib.closing(sqlite3.connect(run)) as database:
            database.set_progress_handler(lambda: True, 20_000_000)  # steps; it then gives up
            assert sorted(database.execute(query)) == expected


def test_a_recording_reads_the_same_in_any_client(build, record):
    run = record(build("fixed_work.c"))
    for table in PACKED:
        assert by_client(run, all_of(table)) == by_payoff(run, all_of(table)) != []
    assert by_client(run, "SELECT sum(samples) FROM total") == [
        (payoff_json("report", run)["totals"]["samples"],)]


@pytest.mark.parametrize("old", sorted((TESTS / "kept").glob("*.payoff")), ids=lambda run: run.stem)
def test_an_old_run_is_imported_whole(old):
    run = packed(shutil.copy(old, "old.payoff"))
    for (table,) in by_client(old, "SELECT name FROM sqlite_schema WHERE type = 'table'"):
        count = f"SELECT count(*) FROM {table}"
        assert by_client(run, count) == by_client(old, count)
    assert by_client(run, all_of("total")) == by_client(old, all_of("total"))
    assert (payoff_json("report", run, "--by", "stack,line")["rows"] ==
            payoff_json("report", old, "--by", "stack,line")["rows"])


@pytest.mark.parametrize("damage", [
    "DROP TABLE stack_block",
    "DELETE FROM sample_block WHERE id = 0",
    "UPDATE stack_block SET count = 65",
    "UPDATE sample_block SET count = 3 WHERE id = 0",
    "UPDATE stack_block SET caller_base = id * 64 + 1, caller_codes = NULL",
    "UPDATE context_block SET stack_codes = X'00'",
    "UPDATE context_block SET stack_base = NULL, stack_codes = NULL",
    "UPDATE sample_block SET context_base = 1 << 32",
    "UPDATE sample_block SET amount_base = -5",
    "UPDATE frame_block SET line_base = 'ten'",
])
def test_damaged_blocks_give_no_figures(damage):
    builder = RunBuilder().sample("main;leaf", 100).sample("main", 100)
    done = payoff("report", alter(packed(builder.save()), damage), status=1)
    assert "is damaged" in done.stderr and done.stdout == ""
