"""The keys, metrics and views that users define in a .payoffrc."""

from pathlib import Path

import pytest

from harness import payoff, payoff_json, report
from run_builder import RunBuilder

SETTINGS = """\
# Our own words.
[keys]
part = case when function glob 'io_*' then '#io' else 'work' end  # the rest is work
loud = upper(part)

[addresses]
huge_page = addr & ~0x1fffff

[metrics]
ms = 1000 * time
own_share = time / total_time

[view parts]
by = loud
where = t >= 1
metrics = ms, samples
limit = 1
"""


@pytest.fixture(autouse=True)
def run():
    builder = RunBuilder().sample("main", 10).sample("main;io_read", 30, t=1, addr=0x654321)
    return builder.sample("main;solve", 60, t=2).save()


def write(text, folder="."):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, ".payoffrc").write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("text", [
    SETTINGS,
    SETTINGS.replace("\n", "\r\n"),
    SETTINGS.replace("\n", "\r"),
    "\ufeff" + SETTINGS,
    SETTINGS.rstrip(),
    SETTINGS.replace("\n", " \t\n  ").replace(" = ", "\t=  ").replace("[view ", "[ view  "),
    SETTINGS.replace("\n", "\u00a0\n").replace(" = ", "\u00a0=\u00a0"),
    SETTINGS.replace("[keys]", "[Keys]").replace("by =", "BY ="),
], ids=["clean", "crlf", "cr", "bom", "no-last-newline", "spaces", "no-break-spaces", "capitals"])
def test_a_view_of_the_users_own_keys_and_metrics(text):
    write(text)
    assert payoff_json("report", "--view", "parts")["rows"] == [
        {"loud": "WORK", "ms": 60, "samples": 60}, {"loud": "#IO", "ms": 30, "samples": 30}]


def test_options_change_a_view_and_conditions_add_up():
    write(SETTINGS)
    assert "1 more row;" in payoff("report", "--view", "parts").stdout
    rows = report(".", "function", "--view", "parts", "--where", "t < 2", "--metrics", "time")
    assert rows == [{"function": "io_read", "time": 0.03}, {"function": "main", "time": 0}]


def test_a_derived_metric_is_worked_out_for_each_row_and_for_the_total():
    write(SETTINGS)
    document = payoff_json("report", "--by", "function", "--sort", "own_share")
    assert [(row["function"], row["own_share"]) for row in document["rows"]] == [
        ("solve", 1), ("io_read", 1), ("main", 0.1)]
    assert document["totals"]["own_share"] == 1 and document["basis"]["own_share"] == "measured"


def test_a_key_is_an_address_if_it_is_declared_one():
    write(SETTINGS + "[keys]\nmasked = addr & ~0x1fffff")
    row = report(".", "huge_page,masked", "--where", "addr is not null")[0]
    assert (row["huge_page"], row["masked"]) == ("0x600000", 0x600000)


def test_the_project_overrides_the_home_which_overrides_what_is_built_in(run, monkeypatch):
    write("[keys]\nsecond = 'home'\nmine = 'home'\nours = 'home'", "home")
    write("[keys]\nours = 'project'", "project")
    Path("project/build").mkdir()
    monkeypatch.chdir("project/build")
    (row,) = report(run, "second,mine,ours")
    assert (row["second"], row["mine"], row["ours"]) == ("home", "home", "project")


@pytest.mark.parametrize("text, options, words", [
    ("x = 1", [], ".payoffrc:1: 'x' needs a heading"),
    ("\n[kees]", [], ".payoffrc:2: [kees] is no heading"),
    ("[keys", [], "no closing ]"),
    ("[keys]\nx", [], ".payoffrc:2: expected NAME = VALUE"),
    ("[keys]\nx =", [], "nothing after its ="),
    ("[keys]\nmy key = 1", [], "cannot be a name"),
    ("[view v]\norder = time", [], "a view has no 'order'"),
    ("[view v]\nlimit = ten", [], "whole number"),
    ("[keys]\nx = 1".encode("utf-16"), [], "Save it as UTF-8"),
    ("[keys]\nx = adr + 1", ["--by", "x"], ".payoffrc:2: there is no key 'adr'. Nearest: addr"),
    ("[keys]\nx = y\ny = x", ["--by", "x"], "defined in terms of itself"),
    ("[keys]\ntime = t", ["--by", "time"], "both a key and a metric"),
    ("[keys]\nx = load_extension('a')", ["--by", "x"], "not authorized"),
    ("[metrics]\nx = x + 1", ["--sort", "x"], "defined in terms of itself"),
    ("[metrics]\nx = 'a'", ["--sort", "x"], "gives text, not a number"),
    ("[metrics]\nx = D1mr / time", ["--sort", "x"], "there is no metric 'D1mr'"),
    ("[keys]\n" + "".join(f"k{i} = k{i + 1}\n" for i in range(600)), [], "at most 500 keys"),
], ids=lambda value: "" if len(value) > 60 else None)
def test_a_fault_is_explained(text, options, words):
    write(text)
    done = payoff("report", *options, status=None)
    assert done.returncode in (1, 2) and words in done.stderr


def test_a_faulty_formula_does_no_harm_until_it_is_used():
    write("[keys]\nx = (\n[metrics]\ny = Ir / time")
    assert payoff_json("report")["totals"]["samples"] == 100
