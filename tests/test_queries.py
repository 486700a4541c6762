"""Holds every kind of report to a naive count, on random runs with recursion and inlining."""

import collections
import itertools
import random

import pytest

from harness import payoff_json, report
from run_builder import Frame, RunBuilder

FUNCTIONS = ["main", "parse", "eval", "apply", "prog"]  # the last is named as its module is
Sample = collections.namedtuple("Sample", "stack tid cpu addr t")


def random_frame(generator, address):
    names = [generator.choice(FUNCTIONS), *generator.choices(["min", "next", "eval"],
                                                             k=generator.choice([0, 0, 1, 3]))]
    places = tuple((name, f"{name}.c", generator.randint(1, 4)) for name in names)
    return Frame(places, "libc.so" if names[0] == "apply" else "prog", address)


def random_samples(seed):
    generator = random.Random(seed)
    frames = [random_frame(generator, 0x1000 + 4 * i) for i in range(30)]
    stacks = [generator.choices(frames, k=generator.randint(1, 9)) for _ in range(60)]
    return [Sample(generator.choice(stacks), generator.randint(100, 102), generator.randrange(4),
                   generator.choice([None, generator.randrange(1 << 14)]), number / 100)
            for number in range(400)]


def save(samples, path):
    builder = RunBuilder()
    for sample in samples:
        builder.sample(**sample._asdict())
    return builder.save(path)


@pytest.fixture(scope="module", params=range(3))
def case(request, tmp_path_factory):
    samples = random_samples(request.param)
    return save(samples, tmp_path_factory.mktemp("random") / "random.payoff"), samples


def places(sample):
    """The keys at every place of a sample's stack, from the root."""
    outer = {"tid": sample.tid, "cpu": sample.cpu, "t": sample.t, "second": int(sample.t),
             "(addr >> 6) & 63": None if sample.addr is None else (sample.addr >> 6) & 63,
             "page": None if sample.addr is None else hex(sample.addr & ~4095)}
    return [{"function": frame.places[0][0], "module": frame.module, "inline": name,
             "file": f"/src/{file}", "line": line, "instruction": hex(frame.address), **outer}
            for frame in sample.stack for name, file, line in frame.places]


def path_of(sample, keys):
    """The values of the keys from the root, with direct recursion folded."""
    values = (tuple(place[key] for key in keys) for place in places(sample))
    return tuple(value for value, _ in itertools.groupby(values))


def flat(samples, keys, holds=lambda place: True):
    costs = collections.defaultdict(lambda: [0, 0])
    for sample in samples:
        chosen = [tuple(place[key] for key in keys) for place in places(sample) if holds(place)]
        if holds(places(sample)[-1]):
            costs[chosen[-1]][0] += 1
        for value in set(chosen):
            costs[value][1] += 1
    return costs


def figures(row):
    assert row["time"] == pytest.approx(row["samples"] / 1000)
    return [row["samples"], round(row["total_time"] * 1000)]


def by_keys(rows, keys):
    found = {tuple(row[key] for key in keys): figures(row) for row in rows}
    assert len(found) == len(rows)
    return found


def by_path(rows, keys):
    path = []
    for row in rows:
        assert row["depth"] <= len(path)
        path[row["depth"]:] = [tuple(row[key] for key in keys)]
        yield tuple(path), row


KEY_LISTS = ["function", "module", "inline", "file,line", "function,instruction", "tid", "cpu", "t",
             "tid,function", "function,inline,cpu", "(addr >> 6) & 63", "page,inline",
             "second,file"]


@pytest.mark.parametrize("by", KEY_LISTS)
def test_self_and_inclusive_costs(case, by):
    run, samples = case
    keys = by.split(",")
    assert by_keys(report(run, by), keys) == flat(samples, keys)


@pytest.mark.parametrize("by", ["function", "t", "cpu,inline,line"])
@pytest.mark.parametrize("sort", ["time", "total_time", "callee_time"])
def test_a_limit_keeps_the_first_rows_and_the_totals(case, by, sort):
    whole = payoff_json("report", case[0], "--by", by, "--sort", sort)
    few = payoff_json("report", case[0], "--by", by, "--sort", sort, "--limit", 3)
    costs = [row[sort] for row in whole["rows"]]
    assert costs == sorted(costs, reverse=True)
    assert few["rows"] == whole["rows"][:3]
    assert few["omitted_rows"] == len(costs) - 3
    assert few["totals"] == whole["totals"]
    assert few["totals"]["samples"] == 400


@pytest.mark.parametrize("where, holds", [
    ("module = 'prog'", lambda place: place["module"] == "prog"),
    ("inline glob 'm*' or line > 3", lambda place: place["inline"][0] == "m" or place["line"] > 3),
    ("t > 1 and cpu <> 2", lambda place: place["t"] > 1 and place["cpu"] != 2),
    ("tid = 101", lambda place: place["tid"] == 101),
])
def test_filters(case, where, holds):
    run, samples = case
    document = payoff_json("report", run, "--by", "function", "--where", where)
    assert by_keys(document["rows"], ["function"]) == flat(samples, ["function"], holds)
    assert figures(document["totals"]) == flat(samples, [], holds)[()]


def test_a_filter_on_both_place_and_time_counts_self_costs_alone(case):
    run, samples = case
    rows = report(run, "function", "--where", "module = 'prog' and t > 1")
    leaves = [places(sample)[-1] for sample in samples]
    assert {row["function"]: row["samples"] for row in rows} == collections.Counter(
        leaf["function"] for leaf in leaves if leaf["module"] == "prog" and leaf["t"] > 1)
    assert "total_time" not in rows[0]


def test_stacks(case):
    run, samples = case
    rows = report(run, "stack")
    assert {row["stack"]: row["samples"] for row in rows} == collections.Counter(
        ";".join(place["inline"] for place in places(sample)) for sample in samples)
    assert "total_time" not in rows[0]


@pytest.mark.parametrize("by", ["function", "inline", "tid,function", "file,line"])
def test_trees(case, by):
    run, samples = case
    keys = by.split(",")
    down = collections.defaultdict(lambda: [0, 0])
    up = collections.Counter()
    for path in (path_of(sample, keys) for sample in samples):
        down[path][0] += 1
        for length in range(1, len(path) + 1):
            down[path[:length]][1] += 1
            up[path[::-1][:length]] += 1
    assert {path: figures(row) for path, row in by_path(report(run, by, "--tree"), keys)} == down
    assert {path: row["samples"]
            for path, row in by_path(report(run, by, "--bottom-up"), keys)} == up


@pytest.mark.parametrize("direction", ["--tree", "--bottom-up"])
def test_a_limited_tree_is_the_heaviest_part_of_the_whole(case, direction):
    whole = dict(by_path(report(case[0], "function", direction), ["function"]))
    kept = dict(by_path(report(case[0], "function", direction, "--limit", 12), ["function"]))
    weight = "total_time" if direction == "--tree" else "time"
    assert len(kept) == 12 and all(whole[path] == row for path, row in kept.items())
    assert min(row[weight] for row in kept.values()) >= max(
        row[weight] for path, row in whole.items() if path not in kept)


@pytest.mark.parametrize("by, name", [("function", "eval"), ("function,module", "prog"),
                                      ("inline", "next")])
def test_callers_and_callees(case, by, name):
    run, samples = case
    keys = by.split(",")
    expected = collections.Counter()
    for sample in samples:
        names = [value[0] for value in path_of(sample, keys)]
        found = [position for position, other in enumerate(names) if other == name]
        if found:
            expected["self", name] += 1
            expected.update(("caller", other) for other in names[:found[0]][-1:])
            expected.update(("callee", other) for other in names[found[-1] + 1:][:1])
    rows = report(run, by, "--callers", name)
    assert {(row["relation"], row[keys[0]]): figures(row)[1] for row in rows} == expected


def test_annotated_lines_agree_with_the_count(case):
    run, samples = case
    (function,) = payoff_json("annotate", run, "--function", "eval")["functions"]
    costly = [row for row in function["lines"] if row["total_time"]]
    assert by_keys(costly, ["file", "line"]) == flat(samples, ["file", "line"],
                                                     lambda place: place["function"] == "eval")


@pytest.mark.parametrize("options", [("--by", "inline,line"), ("--by", "cpu,function"),
                                     ("--by", "stack")])
def test_a_run_in_pieces_reads_as_the_whole(case, options):
    run, samples = case
    for piece in range(3):
        save(samples[piece::3], f"pieces/{piece}.payoff")
    whole = payoff_json("report", run, *options)["rows"]
    assert payoff_json("report", "pieces", *options)["rows"] == whole
    assert payoff_json("report", "pieces", "pieces/1.payoff", *options)["rows"] == whole


def test_the_sql_views_agree_with_the_count(case):
    run, samples = case
    rows = payoff_json("sql", run, "SELECT inline, sum(samples) AS n FROM cost GROUP BY 1")["rows"]
    assert {row["inline"]: row["n"] for row in rows} == collections.Counter(
        places(sample)[-1]["inline"] for sample in samples)
