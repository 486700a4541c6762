"""Finds the names that users' scripts may rely on: tests/kept/promises.txt lists the released ones.

Each line there is `SUBJECT: NAME...`, and goes on in the indented lines after it. A release adds
its new names. To take one out breaks scripts, and needs an upgrade step in CHANGELOG.md.
"""

import collections
import re

from harness import TESTS, payoff


def promised(kind):
    """The names under each subject whose first word is `kind`, by the subject's other words."""
    text = (TESTS / "kept/promises.txt").read_text().replace("\n    ", " ")
    lines = [line.split(": ") for line in text.splitlines() if line.startswith(f"{kind} ")]
    assert lines
    return {subject.partition(" ")[2]: set(names.split()) for subject, names in lines}


def options_of(command):
    """One that takes a value ends in `=`."""
    usage = payoff("help", command).stdout.partition("\nOptions:\n")[2]
    found = re.findall(r"^  (?:(-\w), )?(-[\w-]+)( \S)?", usage, re.MULTILINE)
    return {name + "=" * bool(value) for *names, value in found for name in names if name}


def fields_of(value, path=""):
    """The members of every object in a document, by path. A list stands for its items."""
    fields = collections.defaultdict(set)
    if isinstance(value, dict):
        fields[path or "."] = set(value)
        inner = [fields_of(item, f"{path}.{name}") for name, item in value.items()]
    else:
        inner = [fields_of(item, path) for item in value] if isinstance(value, list) else []
    for each in inner:
        for place, names in each.items():
            fields[place] |= names
    return fields


def broken(promises, find):
    """The promised names that find(subject) does not give."""
    missing = {subject: names - set(find(subject)) for subject, names in promises.items()}
    return {subject: names for subject, names in missing.items() if names}


def broken_fields(name, document):
    return broken(promised(f"{name}-json"), fields_of(document).__getitem__)
