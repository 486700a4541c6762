"""The page of real runs, against what the commands say of them."""

import re

import pytest
from harness import line_of, payoff, payoff_json, report, two_cpus
from pytest import approx


@pytest.fixture(scope="module")
def run(build, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "subject.payoff"
    payoff("run", "--quiet", "--budget", "60", "-o", path, build("page_subject.c"), 300_000)
    payoff("html", path, "-o", path.with_suffix(".html"))
    return path


@pytest.fixture
def page(browser, run):
    return browser.open(run.with_suffix(".html"))


def test_every_view_fits_1280_pixels_and_says_what_its_figures_rest_on(page):
    for title in page.texts("nav a"):
        page.click(f"nav >> text={title}")
        assert page.text("nav [aria-current]") == title
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280, title
        assert page.texts(".basis, .empty pre"), title


def test_findings_are_those_of_advise_and_lead_to_their_evidence(page, run):
    findings = payoff_json("advise", run)["findings"]
    assert page.texts(".advice") == [finding["advice"] for finding in findings]
    joint = payoff_json("advise", run)["speedup"]
    if sum(bool(finding["basis"]) for finding in findings) > 1:
        shown = float(re.search(r"[\d.]+", page.text("#joint-gain b"))[0])
        is_bound = any(finding["basis"] == "bound" for finding in findings)
        assert shown == approx(100 * (1 - 1 / joint) if is_bound else joint, rel=0.05)
    assert page.texts(".evidence li") == [text for each in findings for text in each["evidence"]]
    assert findings[0]["function"] == "sum_of"
    assert page.text(".finding:first-child .cost b") == f"{findings[0]['share']:.1%}"

    page.click(".finding >> text=Source")
    assert page.texts("#lines .chosen .number") == [str(findings[0]["line"])]
    page.back()
    page.click(".finding >> text=Callers")
    assert [row["Function"] for row in page.rows("called-by")] == ["work"]
    page.back()
    page.click(".finding >> text=Flame graph")
    assert page.texts(".box.match") == ["sum_of"]
    page.back()
    page.click(".finding a >> text=Loop")
    assert page.text("main h2") == f"page_subject.c:{line_of('page_subject.c', 'i < count')}"


def test_source_and_instructions_are_those_of_annotate_and_mark_each_other(page, run):
    (listing,) = payoff_json("annotate", run, "--function", "work")["functions"]
    page.go(view="source")
    assert page.texts("#instructions .text") == [row["instruction"]
                                                 for row in listing["instructions"]]
    assert page.each(".density button", "+e.dataset.share") == approx(listing["density"])

    line = line_of("page_subject.c", "the chain")
    page.click("#lines .row >> text=the chain")
    assert page.texts("#instructions .chosen .address") == [
        row["address"] for row in listing["instructions"] if row["line"] == line]
    page.press("ArrowUp")
    assert page.state()["line"] == str(line - 1)

    chain = payoff_json("loops", run)["loops"][0]["chain"]
    assert chain
    assert page.texts("#instructions .row:has(.chain) .address") == sorted(
        link["address"] for link in chain)
    page.click("#instructions .divider a")
    assert page.state()["view"] == "loops"


def test_a_loop_shows_the_models_bounds_and_pipeline(page, run):
    loop = payoff_json("loops", run, "--pipeline")["loops"][0]
    page.go(view="loops")
    bounds = page.each("#bounds tr", "[e.cells[0].textContent.toLowerCase(), +e.dataset.value]")
    assert dict(bounds) == loop["bounds"]
    assert page.text("#bounds .marked th").lower() == loop["bound"]
    assert len(page.texts(".pipeline .track")) == len(loop["pipeline"])
    timed = [ratio for ratio in loop.get("variants", {}).values() if ratio is not None]
    assert page.each("#variants tr:not(.marked)", "+e.dataset.value") == timed
    page.click(".pipeline a")
    assert loop["pipeline"][0]["address"] in page.texts("#instructions .chosen .address")


def test_the_table_of_loops_counts_inner_loops_as_the_report_does(page, run):
    page.go(view="tables", by="loop", function="main")
    rows = report(run, "loop", "--where", "function = 'main'")
    assert {row["Loop"]: row["Total"] / 1e9 for row in page.rows("costs")} == approx(
        {row["loop"] or "outside loops": row["total_time"] for row in rows if row["total_time"]})


def test_a_simulated_run_shows_each_metric_as_simulated(page_of, build):
    payoff("sim", "--quiet", "-o", "sim.payoff", build("page_subject.c"), 50)
    page = page_of("sim.payoff", view="tables", metric="Dr", **{"rows-costs": 1000})
    assert {(row["Function"], row["Self"]) for row in page.rows("costs")} == {
        (row["full_name"], row["Dr"]) for row in report("sim.payoff", "full_name,module")
        if row["Dr"]}
    assert set(page.texts(".basis")) == {"simulated"}
    assert "Total" not in page.rows("costs")[0]
    for title in page.texts("nav a"):
        page.click(f"nav >> text={title}")
        assert page.texts(".card, .empty"), title
    loop = payoff_json("loops", "sim.payoff")["loops"][0]
    page.go(view="loops")
    assert page.texts(".loop-list span")[0] == f"{loop['Ir_share']:.1%}"
    assert page.texts(".tile strong")[0] == f"{loop['Ir']:,}"
    page.go(view="callers")
    assert "--models cache,calls" in page.text(".empty pre")


def test_a_point_of_the_roofline_leads_to_its_loop(page, run, snapshots):
    points = payoff_json("roofline", run)["points"]
    assert points
    page.go(view="roofline")
    assert [row["GFLOP/s"] for row in page.rows("points")] == [each["gflops"] for each in points]
    page.click(".point circle")
    assert page.text("main h2") == f"page_subject.c:{points[0]['line']}"


def test_structures_are_drawn_on_cache_lines(page_of, record, build):
    run = record(build("objects.c"))
    page = page_of(run, view="data")
    objects = payoff_json("data", run)["objects"]
    assert [(row["Object"], row["Time"]) for row in page.rows("objects")] == [
        (row["object"] or "–", row["time"]) for row in objects[:40]]
    drawings = page.each(".layout", "[...e.querySelectorAll('.line-bytes > *')].map((block) =>"
                         " [block.firstChild.textContent, parseFloat(block.style.left) * 0.64])")
    starts = [[(name, round(start)) for name, start in blocks] for blocks in drawings]
    assert [("flag", 0), ("", 1), ("left", 8), ("name", 16), ("at", 56), ("right", 0)] in starts


@two_cpus
def test_a_shared_line_has_a_row_for_each_thread(page_of, record, build):
    run = record(build("contenders.c"), "false")
    sharing = payoff_json("data", run)["sharing"]
    page = page_of(run, view="data")
    assert "False sharing of" in page.text("h3")
    assert set(page.texts(".shared .cache-line > .cut")) == set(sharing[0]["threads"])
    assert set(page.texts(".shared .writes")) == {"first", "second"}
    assert sharing[0]["advice"] in page.texts(".advice")
    widths = page.each(".shared .writes", "64 * e.offsetWidth / e.parentNode.offsetWidth")
    assert {round(width) for width in widths} == {8}
