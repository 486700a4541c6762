"""Writes run files by hand, so that a test knows every answer exactly."""

import collections
import contextlib
import functools
import sqlite3
import tempfile
from pathlib import Path

from harness import payoff

PERIOD = 1_000_000  # nanoseconds for each sample

# `places` are (function, file, line), from the compiled function to the innermost inlined one.
# `loop` is the lines of the loops around it, from the outermost.
Frame = collections.namedtuple("Frame", "places module address loop",
                               defaults=("prog", None, None))


def at(function, line=None, file="prog.c", **rest):
    """A frame with nothing inlined."""
    return Frame(((function, file if line else None, line),), **rest)


def plain_schema(run):
    """The statements that make an empty run file like this, but with no table packed."""
    with contextlib.closing(sqlite3.connect(run)) as real:
        statements = [f"PRAGMA {name} = {real.execute(f'PRAGMA {name}').fetchone()[0]}"
                      for name in ("application_id", "user_version")]
        for kind, name, sql in real.execute("SELECT type, name, sql FROM sqlite_schema").fetchall():
            if kind == "view":
                columns = [f"{row[1]} INTEGER{' PRIMARY KEY' * (row[1] == 'id')}"
                           for row in real.execute(f"PRAGMA table_info({name})")]
                columns += ["PRIMARY KEY (context, metric)"] * (name == "total")
                statements.append(f"CREATE TABLE {name} ({', '.join(columns)})")
            elif sql and not name.endswith("_block"):
                statements.append(sql)
    return ";".join(statements)


@functools.cache
def schema():
    with tempfile.TemporaryDirectory() as folder:
        payoff("record", "--quiet", "-o", f"{folder}/real", "true")
        return plain_schema(f"{folder}/real")


class RunBuilder:
    """Keyword arguments replace columns of the recording."""

    def __init__(self, **recording):
        self.database = sqlite3.connect(":memory:")
        self.database.executescript(schema())
        self.ids = {}
        self.row("recording", **{
            "program": "prog", "command": "./prog", "collector": "perf", "rate": 1000, "cpus": 2,
            "started": 1_700_000_000 * 10**9, "status": 0, "lost": 0, "throttled": 0,
            "is_complete": 1, **recording})
        self.time = self.row("metric", name="time", unit="ns", basis="measured", event="cpu-clock",
                             period=PERIOD, is_sampled=1, has_callers=1)

    def insert(self, table, **columns):
        marks = ", ".join("CAST(? AS TEXT)" if isinstance(value, bytes) and name != "bytes" else "?"
                          for name, value in columns.items())
        return self.database.execute(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})",
                                     list(columns.values())).lastrowid

    def row(self, table, **columns):
        """The id of the row with these columns, which is added if it is new."""
        key = (table, *columns.items())
        if key not in self.ids:
            self.ids[key] = self.insert(table, **columns)
        return self.ids[key]

    def file(self, name):
        return name and self.row("file", path=f"/src/{name}", is_user=not name.startswith("lib/"))

    def frame(self, frame):
        if isinstance(frame, str):
            frame = at(frame)
        (name, file, line), *inlined = frame.places
        module = self.row("module", path=f"/bin/{frame.module}")
        function = self.row("function", module=module, name=name)
        loop = None
        for start in frame.loop or ():
            loop = self.row("loop", function=function, parent=loop, address=start,
                            file=self.file(file), line=start)
        call = None
        for inner, inner_file, inner_line in inlined:
            call = self.row("inline", caller=call, name=inner, file=self.file(file), line=line)
            file, line = inner_file, inner_line
        return self.row("frame", function=function, address=frame.address, inlined=call,
                        loop=loop, file=self.file(file), line=line)

    def thread(self, tid):
        process = self.row("process", recording=1, pid=100, name="prog")
        return self.row("thread", process=process, tid=tid, name="prog")

    def context(self, stack, tid=100, state="user", datum=None):
        """`stack` is frames or names from the root, or one string of names joined by ;"""
        caller = None
        for frame in stack.split(";") if isinstance(stack, str) else stack:
            caller = self.row("stack", caller=caller, frame=self.frame(frame))
        return self.row("context", stack=caller, thread=self.thread(tid),
                        state=self.row("state", name=state), skid=0, datum=datum)

    def cost(self, context, metric, samples, amount):
        self.database.execute(
            "INSERT INTO total VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET samples = samples + excluded.samples, amount = amount + excluded.amount",
            (context, metric, samples, amount))

    def sample(self, stack, count=1, t=0.0, cpu=None, addr=None, **where):
        context = self.context(stack, **where)
        self.database.executemany(
            "INSERT INTO sample (microseconds, context, metric, cpu, addr, is_from_clock) "
            "VALUES (?, ?, ?, ?, ?, 0)", [(round(t * 1e6), context, self.time, cpu, addr)] * count)
        self.cost(context, self.time, count, count * PERIOD)
        return self

    def wait(self, stack, seconds, t=0.0, state="sleep"):
        metric = self.row("metric", name="wait_time", unit="ns", basis="measured", is_sampled=1,
                          has_callers=1)
        context = self.context(stack, state=state)
        self.insert("sample", microseconds=round(t * 1e6), context=context, metric=metric,
                    amount=round(seconds * 1e9), is_from_clock=1)
        self.cost(context, metric, 0, round(seconds * 1e9))
        return self

    def source(self, file, *lines):
        for number, text in enumerate(lines, 1):
            self.insert("source", file=self.file(file), line=number, text=text)
        return self

    def save(self, path="made.payoff"):
        path = Path(path).resolve()
        path.parent.mkdir(exist_ok=True)
        self.database.commit()
        path.write_bytes(self.database.serialize())
        return path


def make_run(counts, path="made.payoff", **recording):
    """A run with so many samples at each stack."""
    builder = RunBuilder(**recording)
    for stack, count in counts.items():
        builder.sample(stack, count)
    return builder.save(path)


def alter(run, script):
    """Changes a run file with SQL, and gives it."""
    database = sqlite3.connect(run)
    database.executescript(script)
    database.close()
    return run
