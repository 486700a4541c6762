"""What the page adds up equals what `payoff report` says, on random runs with recursion."""

import collections
import random

import pytest
from harness import payoff, payoff_json, report
from pytest import approx
from run_builder import Frame, RunBuilder

ALL_ROWS = {"rows-costs": 10_000}


def random_frame(chance):
    number = chance.randrange(6)
    line = chance.randrange(1, 4)
    places = [(f"f{number}", f"{'lib/' * (number > 3)}f{number}.c", line)]
    if line == 3:
        places.append((f"small{number % 2}", f"{'lib/' * (number % 2)}small.h", 7))
    return Frame(tuple(places), module=f"m{number % 2}", address=0x100 * (number + 1) + line)


def random_run(seed, path):
    chance = random.Random(seed)
    builder = RunBuilder(elapsed=2 * 10**9)
    for _ in range(150):
        stack = ["main", *(random_frame(chance) for _ in range(chance.randrange(1, 5)))]
        builder.sample(stack, chance.randrange(3, 6), t=chance.randrange(200) / 100,
                       cpu=chance.randrange(3), tid=chance.randrange(100, 103),
                       state=chance.choice(["user", "user", "system"]))
    return builder.save(path)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sums")
    run = random_run(9, folder / "random.payoff")
    payoff("html", run, "-o", folder / "random.html")
    return run


@pytest.fixture
def page(browser, written):
    return browser.keep_open(written.with_suffix(".html"))


def ns(seconds):
    return round((seconds or 0) * 1e9)


def random_filter(chance):
    """The same choice as the page's state and as a --where."""
    state, conditions = {}, ["1"]
    if chance.random() < 0.6:
        first, end = sorted(chance.sample(range(0, 200, 10), 2))
        state.update({"from": first / 100, "to": end / 100})
        conditions.append(f"t >= {first / 100} and t < {end / 100}")
    for key, values in [("thread", ["prog/100", "prog/102"]), ("cpu", [0, 2]), ("state", ["user"])]:
        if chance.random() < 0.35:
            state[key] = chance.choice(values)
            conditions.append(f"{key} = {state[key]!r}")
    return state, " and ".join(conditions)


def name_of(row, key):
    if key == "line":
        return f"{row['file'].split('/')[-1]}:{row['line']}" if row["line"] else "no line"
    return str("unknown" if row[key] is None else row[key])


def costs_in_page(page, title):
    return sorted((row[title], row["Self"], row["Total"]) for row in page.rows("costs"))


def costs_in_report(rows, key):
    return sorted((name_of(row, key), ns(row["time"]), ns(row["total_time"])) for row in rows)


@pytest.mark.parametrize("key, keys", [
    ("module", "module"), ("function", "function"), ("line", "line,function"),
    ("instruction", "instruction")])
def test_tables_equal_the_report_under_any_filter(page, written, key, keys):
    chance = random.Random(key)
    for _ in range(3):
        state, where = random_filter(chance)
        page.go(view="tables", by=key, **state, **ALL_ROWS)
        document = payoff_json("report", written, "--by", keys, "--where", where)
        assert document["rows"]
        assert costs_in_page(page, key.title()) == costs_in_report(document["rows"], key)
        assert page.each("#selected", "+e.dataset.amount") == [ns(document["totals"]["time"])]


@pytest.mark.parametrize("options", [[], ["--hide", "f[12]", "--hide", "main"]])
def test_the_switch_hides_code_as_the_report_does(page_of, written, options):
    page = page_of(written, *options, view="tables", **ALL_ROWS)
    if not options:
        page.click("text=Only my code")
    for key, keys in [("function", "function,module"), ("line", "line,function,module")]:
        page.click(f".segments >> text='{key.title()}'")
        rows = report(written, keys, *(options or ["--own"]))
        assert costs_in_page(page, key.title()) == costs_in_report(rows, key)
    page.click("text=All code")
    assert costs_in_page(page, "Line") == costs_in_report(report(written, keys), "line")


def test_a_filter_on_code_keeps_what_its_rows_call(page, written):
    page.go(view="tables", by="instruction", function="f1", file="/src/f1.c", line=3)
    rows = report(written, "instruction", "--where", "file = '/src/f1.c' and line = 3")
    assert rows[0]["total_time"] > rows[0]["time"]
    assert costs_in_page(page, "Instruction") == costs_in_report(rows, "instruction")


@pytest.mark.parametrize("key, title", [("thread", "Thread"), ("cpu", "CPU")])
def test_a_split_equals_grouping_by_both(page, written, key, title):
    page.go(view="tables", split=key, metric="samples", **ALL_ROWS)
    shown = {(row["Function"], row[title], row["Self"]) for row in page.rows("costs")}
    assert shown == {(row["function"], str(row[key]), row["samples"])
                     for row in report(written, f"function,{key}")}
    page.go(view="tables", by=key)
    assert {(row[title], row["Self"]) for row in page.rows("costs")} == {
        (str(row[key]), ns(row["time"])) for row in report(written, key)}


def tree_shares(document, key, metric):
    """By path of names. A function that is inlined in two modules has two nodes."""
    path, shares = [], collections.Counter({(): 1})
    for row in document["rows"]:
        path[row["depth"]:] = [row[key]]
        shares[tuple(path)] += row[metric] / document["totals"]["time"]
    return dict(shares)


@pytest.mark.parametrize("key", ["function", "inline"])
@pytest.mark.parametrize("direction, option, metric",
                         [("down", "--tree", "total_time"), ("up", "--bottom-up", "time")])
def test_flame_graphs_equal_the_trees(page, written, key, direction, option, metric):
    page.go(view="flame", direction=direction, frames=key, **{"from": 0.5, "to": 1.5})
    tree = payoff_json("report", written, option, "--by", f"{key},module",
                       "--where", "t >= 0.5 and t < 1.5")
    drawn, expected = collections.Counter(), tree_shares(tree, key, metric)
    for path, width in page.boxes():
        drawn[path] += width
    assert dict(drawn) == approx(expected, abs=1e-4)


def test_a_split_flame_graph_has_a_tree_for_each_thread(page, written):
    page.go(view="flame", split="thread")
    rows = report(written, "thread")
    whole = sum(row["time"] for row in rows)
    mains = {path[0]: width for path, width in page.boxes() if path[1:] == ("main",)}
    assert mains == approx({f"thread {row['thread']}": row["time"] / whole for row in rows},
                           abs=1e-4)


@pytest.mark.parametrize("function", ["f0", "f3"])
def test_callers_and_callees_equal_the_report(page, written, function):
    page.go(view="callers", function=function, cpu=1)
    rows = payoff_json("report", written, "--callers", function, "--where", "cpu = 1")["rows"]
    for table, relation in [("called-by", "caller"), ("calls", "callee")]:
        expected = {row["function"]: ns(row["total_time"]) for row in rows
                    if row["relation"] == relation}
        assert expected
        assert {row["Function"]: row["Total"] for row in page.rows(table)} == expected


def test_a_search_counts_each_stack_once(page, written):
    page.go(view="flame")
    page.press("/", "F", "2")
    totals = payoff_json("report", written, "--where", "stack glob '*f2*'")["totals"]
    share = totals["time"] / payoff_json("report", written)["totals"]["time"]
    assert page.text("#found").endswith(f": {totals['samples']} ms · {share:.1%} of the run")
    assert set(page.each(".box.match", "e.ariaLabel")) == {"f2"}
    assert page.state()["search"] == "F2"
