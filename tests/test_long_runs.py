"""A long run is reported from stored sums, or as it is read. Both give what a whole one does."""

import random
import shutil

import pytest

from harness import payoff, payoff_json
from run_builder import PERIOD, Frame, RunBuilder, alter, at

SAMPLES = 200_000  # the fewest for which sums are stored

REPEAT_SAMPLES = f"""
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {SAMPLES})
    INSERT INTO sample (microseconds, context, metric, addr, is_from_clock)
    SELECT i * 20, 1 + i * i / 7 % (1 + i % 600), 1, nullif(i % 9 * 64, 0), 0 FROM n;
    INSERT INTO total SELECT context, 1, count(*), count(*) * {PERIOD} FROM sample
    WHERE addr NOTNULL OR microseconds AND metric = 1 GROUP BY 1
    ON CONFLICT DO UPDATE SET samples = samples + excluded.samples,
                              amount = amount + excluded.amount;
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The same run, plain and packed, with recursion, inlining, namesakes, waits and counts."""
    chance = random.Random(1)
    frames = [at(f"f{n}", line) for n in range(8) for line in (1, 2)]
    frames += [at("f1", module="lib"), Frame((("f2", "prog.c", 5), ("tiny", "lib/tiny.h", 9)))]
    builder = RunBuilder()
    counted = builder.row("metric", name="Ir", unit="count", basis="simulated", has_callers=1)
    for n in range(900):
        stack = [chance.choice(["main"] * 9 + ["[truncated]"])]
        stack += chance.choices(frames, k=chance.randint(0, 6))
        builder.sample(stack, tid=chance.choice([100, 101]))
        if n % 10 == 0:
            builder.wait(stack, 0.5, t=1).cost(builder.context(stack), counted, 0, n)
    folder = tmp_path_factory.mktemp("long")
    plain = alter(builder.save(folder / "plain.payoff"), REPEAT_SAMPLES)
    payoff("import", "--quiet", plain, "-o", folder / "packed.payoff")
    return plain, folder / "packed.payoff"


@pytest.mark.parametrize("options", [
    [], ["--by", "function"], ["--by", "inline"], ["--by", "tid,state"], ["--by", "tid,module"],
    ["--by", "stack"], ["--by", "second,function"], ["--by", "addr,length(stack) + tid"],
    ["--where", "function = 'f3'"], ["--where", "function = 'f3' and tid = 101"], ["--tree"],
    ["--bottom-up", "--by", "tid,function"], ["--callers", "f2"], ["--hide", "f1"],
], ids=" ".join)
def test_it_gives_the_same_answers(runs, options):
    plain, packed = (payoff_json("report", run, *options) for run in runs)
    assert len(plain["rows"]) > 1 or "--where" in options
    for document in plain, packed:
        document["rows"].sort(key=str)  # ties may come in any order
    assert packed == plain


def test_the_usual_report_reads_no_stack_and_no_sample(runs):
    hollow = alter(shutil.copy(runs[1], "hollow.payoff"),
                   "UPDATE stack_block SET frame_codes = X'00';"
                   "UPDATE sample_block SET context_codes = X'00'")
    assert payoff_json("report", hollow) == payoff_json("report", runs[0])
    assert "is damaged" in payoff("report", hollow, "--tree", status=1).stderr


@pytest.mark.parametrize("tree", ["--tree", "--bottom-up"])
@pytest.mark.parametrize("options", [["--by", "inline"], ["--by", "tid,function"],
                                     ["--where", "addr = 64"]], ids=" ".join)
def test_a_pruned_tree_has_just_the_heavy_rows_of_the_whole_one(runs, tree, options):
    whole = payoff_json("report", runs[0], tree, "--metrics", "time,samples", *options)
    name = "inline" if "inline" in options else "function"
    rows, weights = whole["rows"], []
    for position, row in enumerate(rows):
        end = next((later for later in range(position + 1, len(rows))
                    if rows[later]["depth"] <= row["depth"]), len(rows))
        below = rows[position:end] if tree == "--tree" else [row]
        weights.append(sum(inner["samples"] for inner in below))
    heavy = [(row[name], row["samples"]) for row, weight in zip(rows, weights)
             if weight >= 0.005 * whole["totals"]["samples"]]
    lines = payoff("report", runs[1], tree, "--metrics", "samples", *options).stdout.splitlines()
    names = {row[name] for row in rows}
    shown = [(words[-1], int(words[0].replace(",", ""))) for words in map(str.split, lines)
             if words and words[-1] in names]
    assert 10 < len(heavy) < len(rows) / 2
    assert sorted(shown) == sorted(heavy)


@pytest.mark.parametrize("damage", ["UPDATE function_total SET identity = 99",
                                    "UPDATE function_total SET amount = -1",
                                    "UPDATE folded_total SET amount = -1",
                                    "UPDATE unfolded_context_block SET context_base = 9999",
                                    "DELETE FROM folded_stack WHERE id = 2"])
def test_damaged_sums_give_no_figures(runs, damage):
    run = alter(shutil.copy(runs[1], "damaged.payoff"), damage)
    assert "is damaged" in payoff("report", run, "--by", "t", status=1).stderr
