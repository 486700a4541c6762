"""What the hardware models find in real programs, as reports and the summary show it."""

import re
from pathlib import Path

import pytest

from harness import line_of, payoff, payoff_json

GEOMETRY = ["--I1=32K,8,64", "--D1=32K,8,64", "--L2=512K,8,64", "--LL=11M,11,64"]


@pytest.fixture
def run_case(build):
    """Leaves the run as the newest in the folder, and gives the summary."""
    def simulate_case(name, *options):
        return payoff("sim", *GEOMETRY, *options, "--", build("modelled.c"), name).stderr
    return simulate_case


def row_at(marker, view):
    rows = payoff_json("report", "--view", view)["rows"]
    (row,) = [row for row in rows if Path(row["file"] or "").name == "modelled.c"
              and row["line"] == line_of("modelled.c", f"// {marker}")]
    return row


def test_each_access_says_why_it_missed(run_case):
    run_case("misses", "--models", "locality")
    column = row_at("the column", "accesses")
    assert (column["stride"], column["D1_misses"]) == (4096, 320)
    assert (column["compulsory"], column["capacity"], column["conflict"]) == (32, 0, 288)
    assert (column["line_used_percent"], column["reuse_kib"]) == (12.5, 2)
    array = row_at("the array", "accesses")
    assert (array["stride"], array["line_used_percent"]) == (8, 100)
    assert (array["compulsory"], array["capacity"], array["conflict"]) == (4096, 9 * 4096, 0)
    assert array["reuse_kib"] == pytest.approx(256, rel=0.01)

    worst = payoff_json("report", "--view", "misses")["rows"][0]
    assert (worst["function"], worst["capacity"]) == ("walk_array", 9 * 4096)


def test_a_model_that_did_not_run_has_no_figures(run_case):
    summary = run_case("misses", "--L2=none")
    assert "L2" not in summary and "Mispredicts" not in summary
    assert not {"D2mr", "Bcm", "conflict"} & set(payoff_json("report")["totals"])
    assert "--models locality" in payoff("report", "--view", "misses", status=2).stderr


def test_a_coin_is_mispredicted_half_the_time_and_a_pattern_is_learnt(run_case):
    run_case("branches", "--branch-sim=yes", "--cache-sim=no")
    coin = row_at("the coin", "branches")
    assert coin["Bc"] == 30000 and 48 < coin["mispredict_percent"] < 52
    assert row_at("the pattern", "branches")["mispredict_percent"] < 1


@pytest.mark.parametrize("huge_pages, least, most", [("none", 40960, 40960), ("all", 7, 8)])
def test_page_walks_depend_on_the_size_of_pages(run_case, huge_pages, least, most):
    assert "STLB 2048-entry 8-way (assumed)" in run_case("pages", "--models", "tlb",
                                                         "--huge-pages", huge_pages)
    assert least <= row_at("the pages", "tlb")["dtlb2_misses"] <= most


def test_true_sharing_is_told_from_false(run_case):
    run_case("sharing", "--models", "sharing")
    cases = {"neighbours": (0, 998), "the same word": (998, 0), "apart": (0, 0)}
    for marker, expected in cases.items():
        row = row_at(marker, "sharing")
        assert (row["true_sharing"], row["false_sharing"]) == expected
        assert row["invalidations"] == sum(expected)


def test_the_summary_and_the_text_report_agree_with_the_totals(run_case):
    summary = run_case("misses", "--models", "cache,branch")
    totals = payoff_json("report")["totals"]
    assert "D1 32 KiB 8-way, L2 512 KiB 8-way, LL 11 MiB 11-way" in summary
    misses = totals["D1mr"] + totals["D1mw"]
    rate = 100 * misses / (totals["Dr"] + totals["Dw"])
    assert (f"D1 misses: {misses:,} {rate:.2f}% ({totals['D1mr']:,} rd + {totals['D1mw']:,} wr)"
            in re.sub(r"\( +", "(", re.sub(" +", " ", summary)))

    text = payoff("report").stdout
    (heading,) = [line.split() for line in text.splitlines() if line.endswith("module")]
    assert heading == "Ir D1mr DLmr D1mw DLmw Bcm Bim function module".split()
    assert "All figures are simulated" in text and "LL 11 MiB" in text
