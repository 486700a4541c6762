"""Small projects for `payoff try`, whose program claims a time that is known in advance."""

import difflib
import hashlib
import json
import re
import shutil
from pathlib import Path

from harness import ROOT, TESTS, payoff

CLAIM = ("--time", r"took +([\d.]+)")
LINE = "gcc -O2 tried.c -o tried"
LIBRARY = """double library_cost(void)
{
#ifdef IN_LIBRARY
    return 0.5;
#endif
    return 1;
}
"""


def write_project(files=()):
    shutil.copy(TESTS / "programs/tried.c", "tried.c")
    for name, text in dict(files).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def use_remedies(text, keep=()):
    """Writes a .payoffrc with these remedies, which turns the built-in ones off."""
    built_in = (ROOT / "src/workflow/remedies.payoffrc").read_text()
    names = re.findall(r"^\[remedy (.*)\]", built_in, re.MULTILINE)
    Path(".payoffrc").write_text("".join(f"[remedy {name}]\n" for name in names if name not in keep)
                                 + text)


def write_patch(name, path, old, new):
    before = Path(path).read_text()
    assert old in before
    lines = [text.splitlines(keepends=True) for text in (before, before.replace(old, new))]
    Path(name).write_text("".join(difflib.unified_diff(*lines, f"a/{path}\t", f"b/{path}\t")))


def attempt(*arguments, **options):
    return json.loads(payoff("try", "--json", "--quiet", *arguments, **options).stdout)


def rows(report):
    return {row["remedy"]: row for row in report["tries"]}


def refusal(*arguments, status=125, **options):
    """The message of a try that fails, on one line."""
    return " ".join(payoff("try", "--quiet", *arguments, status=status, **options).stderr.split())


def digests(folder="."):
    """Of all but what payoff itself saves."""
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in Path(folder).rglob("*")
            if path.is_file() and path.suffix != ".payoff"}
