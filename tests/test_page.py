"""The page in a browser: its views, the links between them, and the keyboard."""

import itertools

from harness import payoff_json
from pytest import approx
from run_builder import PERIOD, RunBuilder, at, make_run


def views_of(page):
    return page.each("nav a", "new URLSearchParams(e.hash.slice(1)).get('view')")


def two_phases(**recording):
    """Thread 100 parses for a second. Then thread 101 solves, while the first waits for it."""
    builder = RunBuilder(elapsed=2 * 10**9, **recording).source("prog.c", "a", "b", "c")
    for step in range(100):
        builder.sample([at("main", 1), at("parse", 2, address=0x20)], 10, t=step / 100 + 0.009)
        builder.sample([at("solve", 3, address=0x30)], 10, t=1.009 + step / 100, tid=101)
    return builder.wait("main;join", 1, t=1.999, state="lock")


def names_in_flame(page):
    return {path[-1] for path, _ in page.boxes() if path}


def test_a_view_with_no_data_names_the_command_that_would_fill_it(page_of):
    page = page_of(RunBuilder().save())
    for view in views_of(page):
        page.go(view=view)
        assert "payoff " in page.text(".empty pre"), view


def test_an_empty_view_does_not_ask_for_the_command_that_made_the_run(page_of):
    page = page_of(make_run({"main": 100}, snapshots=1))
    for view in set(views_of(page)) - {"compare"}:
        page.go(view=view)
        assert not page.texts(".empty pre"), view


def test_a_nonsensical_url_still_shows_a_view(page_of):
    page = page_of(two_phases().save())
    names = ["metric", "from", "to", "zoom", "by", "split", "address", "line", "sort-costs"]
    for view in [*views_of(page), "constructor"]:
        page.go(view=view, **dict.fromkeys(names, "__proto__"))
        assert page.texts(".card, .empty")
    page.go(view="flame", thread="nobody")
    page.click("text=Remove them")
    assert "parse" in names_in_flame(page)


def test_users_text_stays_text(page_of):
    name = "</script><img src=x onerror=alert(1)>\"'&amp; é"
    file = "<b>\"f\" <!--.c"
    text = "puts(\"</script><script>alert(2)</script>\");"
    builder = RunBuilder(command=name, program=name, label=name, elapsed=10**9).source(file, text)
    builder.sample([at("main", 1), at(name, 1, file, module="<i>m", address=0x10)], 500, t=0.5)
    builder.sample([at("main", 1), at(b"bad\xff", 2)], 50, t=0.9)
    builder.database.execute("UPDATE thread SET name = ?", [name])
    run = builder.save()
    page = page_of(run, "--baseline", run)
    for view in views_of(page):
        page.go(view=view)
        assert page.text("h1") == name
        assert not page.texts("body img, body script")
    page.go(view="flame")
    assert names_in_flame(page) == {"main", name, "bad\\xff"}
    page.go(view="tables")
    page.click("#costs tbody tr:first-child >> text=source")
    assert page.state()["function"] == name
    assert page.texts("#lines .text") == [text]
    assert file in page.text(".pane-head")


def test_tables_drill_from_process_to_instruction_and_back_goes_up(page_of):
    page = page_of(two_phases().sample([at("solve", 3, address=0x30)]).save(),
                   view="tables", by="process")
    seen = []
    while page.state()["view"] == "tables":
        seen.append(page.text("#costs tbody tr:first-child a[title]"))
        page.click("#costs tbody tr:first-child a[title]")
    assert seen == ["prog", "prog", "solve", "outside loops", "prog.c:3", "0x30"]
    assert page.texts("#lines .chosen .text") == ["c"]
    for _ in range(4):
        page.back()
    assert [row["Function"] for row in page.rows("costs")] == ["solve", "parse", "main"]


def test_an_outer_loop_shows_its_experiment(page_of):
    builder = RunBuilder().sample([at("nest", 11, address=0x10, loop=(10,))], 200)
    builder.sample([at("nest", 21, address=0x20, loop=(10, 20))], 100)
    builder.insert("experiment", loop=1, meter="timed", ns=3, cycles=9, threads=1, has_subnormals=0)
    builder.insert("variant", loop=1, name="DL1", ratio=0.25, spread=0.01, is_partial=0)
    page = page_of(builder.save(), view="loops")
    assert page.text("main h2") == "prog.c:10"
    assert page.each("#variants tr:not(.marked)", "+e.dataset.value") == [0.25]


def test_a_click_on_a_heading_sorts_and_another_reverses(page_of):
    page = page_of(make_run({"main;b": 3, "main;c": 2, "main;a": 1}), view="tables")
    for title, order in [("Function", "a b c main"), ("Function", "main c b a"),
                         ("Total", "main b c a")]:
        page.click(f"#costs th >> text={title}")
        assert [row["Function"] for row in page.rows("costs")] == order.split()


def test_the_timeline_filters_the_other_views(page_of):
    page = page_of(two_phases().save(), view="timeline")
    assert page.each(".lane", "[...e.children].map((area) => area.className.slice(11))") == [
        ["lock", "user"], ["user"]]
    page.call("hover", ".lane", {"position": {"x": 800, "y": 5}})
    assert "lock" in page.texts("#tooltip dt") and "user" not in page.texts("#tooltip dt")

    page.drag(".time-chart", 0.602, 0.898)
    assert (page.state()["from"], page.state()["to"]) == ("1.2", "1.8")
    assert names_in_flame(page) == {"solve"}
    page.click("nav >> text=Tables")
    assert [(row["Function"], row["Self"]) for row in page.rows("costs")] == [("solve", 6e8)]

    page.go(view="timeline")
    page.click(".lane-names >> text=prog/100")
    assert names_in_flame(page) == {"main", "parse"}
    page.call("selectOption", "[name=metric]", "wait_time")
    assert names_in_flame(page) == {"main", "join"}


def test_a_range_takes_from_each_rank_what_the_timeline_shows_there(page_of, tmp_path):
    for rank in range(2):
        started = 1_700_000_000 * 10**9 + rank * 10**9
        two_phases(rank=rank, ranks=2, started=started).save(f"job/{rank}.payoff")
    page = page_of(tmp_path / "job", view="timeline", **{"from": 1.2, "to": 1.8})
    assert names_in_flame(page) == {"solve", "main", "parse"}
    page.click(".lane-names >> text=rank 1")
    assert names_in_flame(page) == {"main", "parse"}


def test_the_keyboard_changes_views_and_zooms(page_of):
    page = page_of(make_run({"main;big;leaf": 6, "main;small;other": 3, "main": 1}))
    page.press("]", "]")
    for _ in itertools.takewhile(lambda _: not page.texts(".box:focus"), range(30)):
        page.press("Tab")
    page.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert "3 ms · 30.0%" in page.text("#tooltip")
    page.press("Enter")
    assert page.boxes()[-1] == (("main", "small", "other"), 1)
    assert page.each(":focus", "e.ariaLabel") == ["small"]
    page.call("reload")
    assert names_in_flame(page) == {"main", "small", "other"}
    page.call("focus", ".box[tabindex='0']")
    page.press("Escape")
    assert "big" in names_in_flame(page)


def test_the_theme_follows_the_system_until_it_is_chosen(page_of):
    page = page_of(make_run({"main": 1}))

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour[4:].split(",")[0]) < 128

    assert not is_dark()
    if page.program == "chromium":  # Playwright cannot set Firefox's preference
        page.call("emulateMedia", {"colorScheme": "dark"})
        assert is_dark()
        page.call("emulateMedia", {"colorScheme": "light"})
    page.click("#theme")
    page.click("nav >> text=Tables")
    assert is_dark()


def test_a_stack_thousands_deep_is_drawn(page_of):
    page = page_of(make_run({";".join(["ping", "pong"] * 3000): 5}), view="flame")
    assert len(page.texts(".box")) > 1000
    page.go(view="tables")
    assert {row["Total"] for row in page.rows("costs")} == {5 * PERIOD}


def test_a_comparison_shows_diffs_figures_and_marks_only_what_is_beyond_noise(page_of, tmp_path):
    for number in range(2):
        make_run({"main;faster": 2000, "main;same": 1000, "main;old": 500},
                 f"before/{number}.payoff")
    after = make_run({"main;faster": 500, "main;same": 1010, "main;new": 700})
    page = page_of(after, "--baseline", tmp_path / "before", view="compare")
    rows = payoff_json("diff", tmp_path / "before", after)["rows"]
    assert [(row["Function"], row["Before"], row["After"]) for row in page.rows("changes")] == [
        (row["function"], row["time_before"], row["time_after"]) for row in rows]
    assert page.texts(".box.better") == ["faster", "old"]
    assert dict(page.boxes())["main", "old"] == approx(1 / 7, abs=1e-4)
    page.click("text=Widths after")
    assert page.texts(".box.worse") == ["new"]
    page.call("hover", ".box.better")
    assert page.texts("#tooltip dd")[:3] == ["2.00 s", "500 ms", "▼ shrank 75.0%"]


def test_a_comparison_shows_totals_elapsed_time_and_waits(page_of):
    before = RunBuilder(elapsed=2 * 10**9).sample("main;upcase").sample("main;upcase;strlen", 545)
    before.sample("main;other", 600).wait("main;poll", 0.8).save("before.payoff")
    after = make_run({"main;upcase": 1, "main;other": 600}, elapsed=6 * 10**8)
    page = page_of(after, "--baseline", "before.payoff", view="compare")
    (row,) = [row for row in page.rows("changes") if row["Function"] == "upcase"]
    assert (row["Total before"], row["Total after"]) == (0.546, 0.001)
    assert row["Total's verdict"] == "▼ shrank 99.8%"
    assert "upcase" in page.texts(".box.total-better")
    assert page.each("#overall tr", "[...e.cells].map((c) => c.firstChild.textContent)") == [
        ["Elapsed time", "2.00 s", "→", "600 ms", "▼ shrank 70.0%"],
        ["CPU time", "1.15 s", "→", "601 ms", "▼ shrank 47.6%"],
        ["Waits", "800 ms", "→", "0 s", "▼ gone"]]
    page.call("selectOption", "[name=metric]", "wait_time")
    assert page.texts(".box.better") == ["poll"]


def test_the_ranks_of_a_job_are_compared_as_their_sum(page_of):
    for side, samples in [("before", 1000), ("after", 400)]:
        for rank in range(2):
            make_run({"main": samples}, f"{side}/{rank}.payoff", rank=rank, ranks=2)
    page = page_of("after", "--baseline", "before", view="compare")
    assert [(row["Before"], row["After"]) for row in page.rows("changes")] == [(2, 0.8)]
    assert "sum of 2 ranks" in page.text() and "mean" not in page.text()
    page.call("hover", ".box.better")
    assert page.texts("#tooltip dd")[:2] == ["2.00 s", "800 ms"]
