"""The page keeps what the reader has typed, where they have scrolled, and their focus."""

import pytest
from harness import payoff
from run_builder import RunBuilder, at


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    builder = RunBuilder(elapsed=2 * 10**9)
    for step in range(40):
        builder.sample([at("main", 1), at(f"f{step}", 2)], 100 - step, t=step / 20,
                       tid=100 + step % 2)
    builder.sample([at("nest", 11, address=0x10, loop=(10,))], 200, t=1.99)
    builder.sample([at("nest", 21, address=0x20, loop=(10, 20))], 300, t=1.99)
    builder.sample([at("nest", 31, address=0x30, loop=(30,))], 150, t=1.99)
    builder.sample([at("strlen", module="libc")], 1, t=1.99)
    run = builder.save(tmp_path_factory.mktemp("handling") / "run.payoff")
    payoff("html", run, "-o", run.with_suffix(".html"))
    return run.with_suffix(".html")


@pytest.fixture
def page(browser, written):
    return browser.keep_open(written)


def type_into(page, selector, text):
    page.call("focus", selector)
    page.call("keyboard.type", text)


def test_a_typed_time_holds_and_the_next_click_lands(page):
    page.go(view="flame")
    type_into(page, "[name=from]", "1.5")
    page.call("click", "nav >> text=Tables", {"delay": 150})
    assert page.state() == {"view": "tables", "from": "1.5"}


def test_a_time_that_is_half_typed_outlasts_a_drawing(page):
    page.go(view="flame")
    type_into(page, "[name=to]", "1,")
    page.go(view="flame", **{"from": 0.5})
    page.press("2", "5", "Enter")
    assert (page.state()["from"], page.state()["to"]) == ("0.5", "1.25")


def test_a_search_outlasts_a_click(page):
    page.go(view="flame")
    type_into(page, "#search", "f39")
    page.click("text=Bottom-up")
    assert page.each("#search", "e.value") == ["f39"]
    assert page.each(".box.match", "e.ariaLabel") == ["f39"]


def test_back_returns_to_where_the_reader_had_scrolled(page):
    page.go(view="tables")
    page.evaluate("scrollTo(0, 400)")
    page.each("tr:nth-child(20) .links a:last-child", "e.click()")
    assert page.evaluate("scrollY") == 0
    page.back()
    assert page.evaluate("scrollY") == 400


def test_going_up_drops_the_filters_that_going_down_had_set(page):
    page.go(view="tables", by="thread")
    for level, rows in [("Thread", 2), ("Function", 40)]:
        page.click("#costs tbody a")
        page.click("#costs tbody a")
        page.click(f".segments >> text={level}")
        assert (page.texts(".chip"), len(page.rows("costs"))) == ([], rows)
        page.click(".segments >> text=Function")
    page.go(view="tables", by="module")
    page.click("#costs tbody a")
    page.click("#costs tbody a")
    page.click(".segments >> text=Function")
    assert page.texts(".chip b") == ["prog"]


def test_enter_keeps_the_focus_in_the_table_and_an_outer_loop_has_all_its_lines(page):
    page.go(view="tables")
    page.call("focus", "#costs tbody a")
    page.press("Enter")
    assert page.texts(":focus") == ["prog.c:20"]
    page.call("focus", "#costs >> text=prog.c:10")
    page.press("Enter")
    assert [(row["Line"], row["Self"]) for row in page.rows("costs")] == [
        ("prog.c:21", 300e6), ("prog.c:11", 200e6)]
    assert page.texts(":focus") == ["prog.c:21"]
