"""Where `payoff html` and `payoff view` put the page, and what they refuse."""

import base64
import json
import os
import re
import zlib
from pathlib import Path

import pytest
from harness import payoff, payoff_json
from run_builder import RunBuilder, at, make_run


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def run():
    return make_run({"main;work": 10}, "prog.1.payoff")


def opener(name):
    """Makes a program that sends its argument down a pipe, and gives the pipe."""
    pipe = Path("opened").resolve()
    os.mkfifo(pipe)
    Path(name).write_text(f'#!/bin/sh\nprintf %s "$1" > "{pipe}"\n')
    Path(name).chmod(0o755)
    return pipe


def test_the_page_is_named_after_the_newest_run_and_replaces_an_earlier_page(run):
    for _ in range(2):
        done = payoff("html")
        assert (done.stdout, done.stderr) == ("", "Wrote prog.1.html\n")
    assert Path("prog.1.html").read_text().startswith("<!doctype html>")


def test_the_page_refers_to_nothing_outside_itself(run):
    payoff("html", "-o", "page.html")
    text = Path("page.html").read_text()
    assert "default-src 'none'" in text
    assert set(re.findall(r'(?:href|src)="(\w*)', text)) == {"data"}


def test_a_file_of_the_users_is_not_replaced_unless_it_is_named(run):
    Path("prog.1.html").write_text("mine")
    assert "Choose a name with -o" in payoff("html", status=1).stderr
    assert Path("prog.1.html").read_text() == "mine"
    payoff("html", "-o", "prog.1.html")
    assert Path("prog.1.html").read_text() != "mine"


def test_a_run_file_is_never_replaced(run):
    before = run.read_bytes()
    assert "is a run file" in payoff("html", run, "-o", run, status=2).stderr
    assert run.read_bytes() == before


@pytest.mark.parametrize("arguments, status, words", [
    (["--baseline", "absent.payoff"], 1, "absent.payoff"),
    (["--baseline", "prog.1.payoff", "prog.1.payoff", "prog.1.payoff"], 2, "name one run"),
    (["--source-map", "nonsense"], 2, "OLD=NEW"),
    (["absent.payoff"], 1, "absent.payoff"),
    (["-o", "no/such/folder.html"], 1, "Choose another place with -o"),
])
def test_a_mistake_is_explained_and_leaves_the_earlier_page(run, arguments, status, words):
    Path("page.html").write_text("earlier")
    done = payoff("html", "-o", "page.html", *arguments, status=status)
    assert words in done.stderr
    assert done.stdout == ""
    assert Path("page.html").read_text() == "earlier"


def test_view_prints_the_path_where_there_is_no_display(run):
    done = payoff("view")
    assert done.stdout == f"{Path('prog.1.html').resolve()}\n"
    assert "no display" in done.stderr


def test_view_opens_the_page_on_a_display(run, monkeypatch):
    pipe = opener("xdg-open")
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("WAYLAND_DISPLAY", "none")
    assert payoff("view").stderr == ""
    assert pipe.read_text() == str(Path("prog.1.html").resolve())


def test_view_prefers_the_users_browser_and_passes_the_name_as_it_is(run, monkeypatch):
    pipe = opener("browser")
    monkeypatch.setenv("BROWSER", str(Path("browser").resolve()))
    assert payoff("view", "-o", "a $b;.html").stderr == ""
    assert pipe.read_text() == str(Path("a $b;.html").resolve())


def test_view_says_so_if_the_browser_cannot_start(run, monkeypatch):
    monkeypatch.setenv("BROWSER", "./absent")
    done = payoff("view")
    assert "Could not start ./absent" in done.stderr
    assert Path(done.stdout.strip()).exists()


def test_the_page_holds_what_the_commands_print_though_lines_have_shifted():
    lines = ["load();", "work();", "store();"]
    sides = [RunBuilder().source("prog.c", *["// new"] * shift, *lines) for shift in (0, 2)]
    for shift, side in zip((0, 2), sides):
        for line, count in enumerate((300, 900 - 400 * shift, 500), 1 + shift):
            side.sample([at("main", line)], count)
    before, after = sides[0].save("a.payoff"), sides[1].save("b.payoff")
    payoff("html", after, "--baseline", before, "-o", "page.html")
    packed = dict(re.findall(r'id="document-([^"]+)">([^<]*)', Path("page.html").read_text()))

    def document(name):
        return json.loads(zlib.decompress(base64.b64decode(packed[name])))
    for command in "advise", "report", "data":
        assert document(command) == payoff_json(command, after)
    for key in "module", "function", "loop", "line":
        by = {"function": "full_name", "loop": "loop,full_name"}.get(key, key)
        assert document(f"diff-{key}") == payoff_json("diff", before, after, "--by", by)
