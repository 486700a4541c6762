"""In the page, a function is not its name: overloads, inlined functions and long names."""

import pytest
from harness import line_of, payoff, payoff_json
from run_builder import Frame, RunBuilder, alter, at, make_run

# A function that the builder calls f#(int) becomes the overload f(int).
OVERLOAD = """UPDATE function SET signature = substr(name, instr(name, '#') + 1),
                                  name = substr(name, 1, instr(name, '#') - 1)
              WHERE name LIKE '%#%'"""

LONG_LINE = "total += " + " + ".join(f"weights[{i}] * values[{i}]" for i in range(8)) + ";"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """`fold` is inlined in two hosts, and most of its cost is in the one that costs less."""
    builder = RunBuilder().source("prog.c", *(f"line {n}" for n in range(1, 9)), LONG_LINE)
    fold, vector = ("fold", "prog.c", 3), ("operator[]", "lib/vector.h", 70)
    for count, frame in [
            (50, at("total#(double)", 1, address=0x10)), (30, at("total#(long)", 2, address=0x20)),
            (120, at("small", 4, address=0x30)),
            (5, Frame((("small", "prog.c", 5), fold), address=0x31)),
            (40, Frame((("big", "prog.c", 6), fold), address=0x40)),
            (35, Frame((("big", "prog.c", 6), fold, vector), address=0x41)),
            (45, at("big", 7, address=0x42)), (45, at("big", 9, address=0x43)),
            (900, at("memcpy", 5, "lib/memcpy.S", module="libc", address=0x50))]:
        caller = at("copy", 8, address=0x60) if count == 900 else at("main")
        builder.sample([caller, frame], count)
    run = alter(builder.save(tmp_path_factory.mktemp("names") / "names.payoff"), OVERLOAD)
    payoff("html", run, "-o", run.with_suffix(".html"))
    return run


@pytest.fixture
def page(browser, written):
    return browser.keep_open(written.with_suffix(".html"))


def shown_function(page):
    return page.each("[name=listing] :checked", "e.dataset.name")[0]


def test_overloads_have_rows_boxes_and_listings_of_their_own(page):
    page.go(view="tables")
    costs = {row["Function"]: row["Self"] for row in page.rows("costs")}
    assert (costs["total(double)"], costs["total(long)"]) == (50e6, 30e6)
    page.click("tr:has-text('total(long)') >> text=source")
    assert (shown_function(page), page.text("#lines .chosen .text")) == ("total(long)", "line 2")
    page.click("text=Callers >> nth=1")
    assert [(row["Function"], row["Total"]) for row in page.rows("called-by")] == [("main", 30e6)]
    page.click("text=Flame graph >> nth=1")
    assert page.texts(".box.match") == ["total(long)"]


@pytest.mark.parametrize("name, line, function", [
    ("total", 1, "total(double)"), ("total", 2, "total(long)"), ("fold", 3, "big"),
    ("total", 3, "total(long)")])
def test_a_place_in_the_source_leads_to_the_function_where_it_costs_most(page, name, line,
                                                                         function):
    page.go(view="source", name=name, file="/src/prog.c", line=line)
    assert shown_function(page) == function


def test_the_other_hosts_of_an_inlined_function_can_be_opened(page):
    page.go(view="source", name="fold")
    assert page.text("#also") == "fold is also insmall 5 ms"
    page.click("#also a")
    assert (shown_function(page), page.text("#lines .chosen .text")) == ("small", "line 3")


def test_source_opens_at_the_users_costliest_line_with_the_libraries_that_it_uses(page):
    page.go(view="source")
    assert (shown_function(page), page.text("#lines .chosen .text")) == ("copy", "line 8")
    page.go(view="source", function="big")
    assert page.text("#lines .chosen .text") == "line 3"


def test_a_line_leads_to_the_instructions_inlined_there_and_those_name_their_files(page):
    page.go(view="source", function="big")
    page.click("#lines >> text=line 6")
    assert page.texts("#instructions .chosen .address") == ["0x40", "0x41"]
    assert page.texts("#instructions .chosen .origin") == ["prog.c:3", "vector.h:70"]
    page.click("#instructions >> text=0x41")
    assert page.texts("#lines .chosen .number") == ["3", "6", "70"]


def test_a_long_line_is_shown_whole(page):
    page.go(view="source", function="big", file="/src/prog.c", line=9)
    assert page.each("#lines .chosen .text", "[e.textContent, e.scrollWidth <= e.clientWidth]") == [
        [LONG_LINE, True]]


def test_a_search_finds_an_inlined_function_that_has_no_box(page):
    page.go(view="flame", search="fol")
    assert "Matches, with callees: 80 ms" in page.text("#found")
    assert set(page.each(".box.host", "e.ariaLabel")) == {"small", "big"}
    page.click("text=Show inlined")
    assert page.each(".box.match", "e.ariaLabel") == ["fold", "fold"]


def test_a_function_that_is_mostly_inlined_code_has_that_named_at_once(page_of):
    run = RunBuilder().sample([Frame((("main", "a.c", 9), ("solve", "a.c", 2)))], 10).save()
    page = page_of(run)
    for view in "findings", "flame", "tables":
        page.go(view=view)
        assert "main is mostly inlined code: solve 100.0%." in page.texts(".notes li")
    page.go(view="tables", by="inline")
    assert page.rows("costs")[0]["Inlined"] == "solve"


def test_names_are_shortened_only_as_far_as_they_stay_distinct(page_of):
    vector = "std::vector<{0}, std::allocator<{0}> >".format
    names = {
        f"geometry::mesh::weigh<{vector('double')}>": "geometry::mesh::weigh<…double…>",
        f"geometry::mesh::weigh<{vector('float')}>": "geometry::mesh::weigh<…float…>",
        f"{vector('int')}::operator[]": "std::vector<…>::operator[]",
        "one::quite_long_scope::parser::read_value": "one…parser::read_value",
        "two::quite_long_scope::parser::read_value": "two…parser::read_value",
        "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop": "<…Vec<…> as …Drop>::drop",
        "std::panicking::catch_unwind::do_call::<u8, isize>": "…catch_unwind::do_call::<…>",
        "advec_mom_kernel_module::advec_mom_kernel": "…advec_mom_kernel",
        "program::solver::Grid::relax::{{closure}}": "…Grid::relax::{{closure}}",
        "a_long_name_with_nothing_to_leave_out": "a_long_name_with_nothing_to_leave_out"}
    page = page_of(make_run(dict.fromkeys(names, 1)), view="tables")
    assert dict(page.each("#costs a[title]", "[e.title, e.textContent]")) == names


def test_a_comparison_matches_overloads_though_only_one_run_tells_them_apart(page_of):
    before = alter(make_run({"f#(int)": 1000, "f#(char)": 400}, "before.payoff"), OVERLOAD)
    after = alter(make_run({"f#(char)": 1200}), OVERLOAD)
    expected = {"f(int)": (1, 0), "f": (0.4, 1.2)}
    assert {row["full_name"]: (row["time_before"], row["time_after"])
            for row in payoff_json("diff", before, after)["rows"]} == expected
    page = page_of(after, "--baseline", before, view="compare")
    assert {row["Function"]: (row["Before"], row["After"])
            for row in page.rows("changes")} == expected
    assert (page.texts(".box.better"), page.texts(".box.worse")) == (["f(int)"], ["f"])


def test_each_finding_opens_its_own_overload(page_of, build):
    program = build("page_overloads.cpp")
    payoff("run", "--quiet", "--no-snapshots", "--budget", "60", "-o", "run.payoff", program)
    findings = payoff_json("advise", "run.payoff")["findings"]
    lines = {rank: finding["line"] for rank, finding in enumerate(findings)
             if finding["function"] == "total"}
    assert lines
    page = page_of("run.payoff")
    for rank, line in lines.items():
        page.go(view="findings")
        page.click(f".finding >> nth={rank} >> text=Source")
        is_first = line <= line_of("page_overloads.cpp", "x * x")
        assert ("<double," if is_first else "<unsigned long,") in shown_function(page)
        assert page.texts("#lines .chosen .number") == [str(line)]
