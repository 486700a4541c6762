"""Real programs with seeded inputs. At scale 1, each takes a few seconds of CPU time."""

import random
from pathlib import Path
from typing import Callable

from measure import Command, output


def write_prose(path: Path, words: int) -> None:
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 10)))
                  for _ in range(20000)]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    path.write_text(" ".join(chance.choices(vocabulary, weights, k=words)))


def xz(folder: Path, scale: float) -> Command:
    text = folder / f"prose-{scale}.txt"
    write_prose(text, int(1_200_000 * scale))
    return ["xz", "-6", "-T1", "--stdout", text]


def zstd(folder: Path, scale: float) -> Command:
    text = folder / f"prose-{scale}.txt"
    write_prose(text, int(1_200_000 * scale))
    return ["zstd", "-19", "--single-thread", "--stdout", text]


def gzip(folder: Path, scale: float) -> Command:
    text = folder / f"prose-{scale}.txt"
    write_prose(text, int(1_200_000 * scale))
    return ["gzip", "-9", "--stdout", *[text] * 4]


def sqlite3(folder: Path, scale: float) -> Command:
    rows = int(2_000_000 * scale)
    return ["sqlite3", ":memory:",
            "CREATE TABLE t(a INTEGER, b TEXT); CREATE INDEX i ON t(b);"
            f"WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n WHERE x < {rows}) "
            "INSERT INTO t SELECT x, printf('%x', x * 2654435761 % 1000003) FROM n;"
            "SELECT a % 1000, count(*), max(b) FROM t GROUP BY 1 ORDER BY 3 LIMIT 1;"]


def python3(folder: Path, scale: float) -> Command:
    return ["/usr/bin/python3", "-c",
            "import json, re\n"
            f"for n in range({int(9000 * scale)}):\n"
            "    rows = [{'id': i, 'name': f'row {i * n}'} for i in range(300)]\n"
            "    text = json.dumps(sorted(rows, key=lambda row: row['name']))\n"
            "    sum(len(word) for word in re.findall(r'[a-z]+', text)) + len(json.loads(text))\n"]


def c_function(chance: random.Random, number: int) -> str:
    def term() -> str:
        return chance.choice(["a[i]", "b[i + 1]", "s", "n", str(chance.randint(1, 99))])

    def statement() -> str:
        value = f"{term()} {chance.choice('+-*^&')} {term()}"
        return chance.choice([f"s += {value};", f"if ({value} > {term()}) b[i] = {term()};",
                              f"for (int j = 0; j < n; j++) a[j] += {value};"])

    body = " ".join(statement() for _ in range(8))
    return (f"int f{number}(int *a, int *b, int n) "
            f"{{ int s = 0; for (int i = 0; i < n; i++) {{ {body} }} return s; }}\n")


def cc1(folder: Path, scale: float) -> Command:
    chance = random.Random(1)
    source = folder / f"functions-{scale}.c"
    source.write_text("".join(c_function(chance, number) for number in range(int(450 * scale))))
    compiler = output(["gcc", "-print-prog-name=cc1"]).strip()
    return [compiler, "-quiet", "-nostdinc", "-O2", source, "-o", folder / "functions.s"]


REAL_PROGRAMS: dict[str, Callable[[Path, float], Command]] = {
    "xz": xz, "sqlite3": sqlite3, "python3": python3, "cc1": cc1,
}
