"""Samples are charged to objects, types and fields, and `payoff data` shows them."""

import sqlite3
import subprocess

import pytest

from harness import ROOT, line_of, payoff, payoff_json, report, share, two_cpus
from run_builder import RunBuilder, at


def site(function, marker, source="objects.c"):
    return f"{function} ({source}:{line_of(source, marker)})"


ANSWERS = {
    "global_left": ("table", "left"),
    "stack_right": ("local in main", "right"),
    "thread_left": ("mine", "left"),
    "first_y": (site("use_blocks", "the first block"), "at.y"),
    "second_right": (site("use_blocks", "the second block"), "right"),
    "mapping_x": ("[anonymous", "at.x"),
    "nodes_visits": (site("use_nodes", "the nodes"), "visits"),
    "chase_next": (site("use_nodes", "the nodes"), "next"),
}


def stalls(run, function):
    where = f"function = '{function}' and access is not null"
    return report(run, "object,type,field", "--where", where)


@pytest.fixture(scope="module")
def objects_run(build, tmp_path_factory):
    run = tmp_path_factory.mktemp("objects") / "objects.payoff"
    payoff("record", "--quiet", "-o", run, build("objects.c"))
    return run


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2")])
def test_each_kind_of_object_is_named_with_its_field(build, record, compiler, level):
    run = record(build("objects.c", level, compiler=compiler))
    for function, (name, field) in ANSWERS.items():
        if level == "-O0" and function == "chase_next":
            continue  # it waits as much for its stack
        rows = stalls(run, function)
        assert share(rows, lambda row: (row["object"] or "").startswith(name)
                     and row["field"] == field) > 0.7, (function, rows)


@pytest.mark.parametrize("source, flags, type_name", [
    ("objects.cpp", [], "particle"), ("objects.f90", ["-fopenmp"], "particle"),
    ("objects.rs", [], "Particle")])
def test_other_languages_have_sites_and_fields(build, record, sampler, source, flags, type_name):
    top = report(record(build(source, *flags), sampler=sampler), "object,field")[0]
    assert f"{source}:{line_of(source, 'the site')})" in top["object"]
    assert (top["type"], top["field"]) == (type_name, "hits")


def test_a_block_does_not_take_the_type_of_another_from_its_line(build, record):
    run = record(build("one_line.c"))
    assert stalls(run, "use_records")[0]["type"] == "struct record"
    assert share(stalls(run, "use_numbers"), lambda row: row["type"] == "struct record") == 0


def test_a_static_program_falls_back_on_mappings_and_types(build, record):
    run = record(build("objects.c", "-static"))
    top = stalls(run, "nodes_visits")[0]
    assert (top["object"], top["type"], top["field"]) == ("[heap]", "struct node", "visits")
    assert "No heap blocks were tracked" in " ".join(payoff_json("data", run)["notes"])


def test_large_blocks_are_exact_and_small_ones_estimated(objects_run):
    sites = {row["site"]: row for row in payoff_json("data", objects_run)["heap"]}
    first = sites[site("use_blocks", "the first block")]
    assert (first["peak"], first["blocks"], first["at_peak"]) == (4096 * 72, 1, 0)
    assert first["tracking"] == "exact"
    nodes = sites[site("use_nodes", "the nodes")]
    assert nodes["tracking"] == "estimated"
    assert nodes["blocks"] == pytest.approx(300000, rel=0.2)
    assert nodes["at_peak"] == pytest.approx(300000 * 24, rel=0.2)


def test_a_structure_has_its_holes_and_a_better_order(objects_run):
    (item,) = payoff_json("data", objects_run, "--type", "item")["structures"]
    assert [(field["field"], field["offset"], field["hole_after"], field["hot"])
            for field in item["fields"]] == [
        ("flag", 0, 7, False), ("left", 8, 0, True), ("name", 16, 0, False), ("at", 56, 0, True),
        ("right", 64, 0, True)]
    assert (item["hot_lines"], item["split_size"]) == (2, 24)
    assert item["order"] == {"fields": ["left", "right", "at", "flag", "name"], "size": 72,
                             "hot_lines": 1}
    text = payoff("data", objects_run, "--type", "struct item").stdout
    assert "(hole)" in text and "cache line" in text and "struct node" not in text


def particles(*uses):
    """The structure in a run where each loop has (state, is_written, samples by field)."""
    builder = RunBuilder()
    starts = {name: 16 * i for i, name in enumerate(["x", "y", "name", "vx", "vy", "mass"])}
    particle = builder.row("type", name="particle", size=96)
    for name, start in starts.items():
        builder.row("member", type=particle, name=name, start=start, size=16, alignment=8)
    for address, (state, is_written, counts) in enumerate(uses, 1):
        frame = at("main", address, loop=(address,))
        builder.frame(frame)
        for name, count in counts.items():
            datum = builder.row("datum", type=particle, field=name, start=starts[name], width=16,
                                is_written=is_written)
            builder.row("access", loop=address, address=address, datum=datum)
            builder.sample([frame], count, state=state, datum=datum)
    (structure,) = payoff_json("data", builder.save())["structures"]
    return [field["field"] for field in structure["fields"] if field["hot"]], structure["advice"]


@pytest.mark.parametrize("setting_up", [
    ("fault", 1, {"name": 400}),
    ("user", 1, dict.fromkeys(["x", "y", "name", "vx", "vy", "mass"], 30))])
def test_page_faults_and_setting_up_make_no_field_hot(setting_up):
    hot, advice = particles(("user", 0, {"x": 700, "y": 100}), setting_up)
    assert hot == ["x", "y"]
    assert "keep x and y in a structure of 32 bytes" in advice


def test_the_layout_that_is_advised_is_that_of_the_costliest_loop():
    hot, advice = particles(("user", 0, {"x": 700}), ("user", 0, {"vx": 50, "vy": 50, "mass": 50}))
    assert hot == ["x", "vx", "vy", "mass"]
    assert advice.startswith("Its costliest loop uses only x,") and "rder" not in advice


def test_objects_add_up_to_the_time_in_memory_instructions(objects_run):
    data = payoff_json("data", objects_run)
    assert sum(row["time"] for row in data["objects"]) == pytest.approx(data["memory"]["time"])
    assert data["unattributed"]["share"] < 0.1 < 0.6 < data["memory"]["share"]


def test_a_wrong_type_gets_the_nearest(objects_run):
    error = payoff("data", objects_run, "--type", "itme", status=1).stderr
    assert "itme" in error and "item" in error


def test_cache_sets_follow_from_the_address(objects_run):
    rows = report(objects_run, "cacheline,l1_set,l1_sets", "--where", "object = 'mine'")
    if not rows[0]["l1_sets"]:
        pytest.skip("this machine does not describe its caches")
    for row in rows:
        assert row["l1_set"] == int(str(row["cacheline"]), 0) // 64 % row["l1_sets"]


def test_the_preloaded_library_is_in_no_stack(objects_run):
    with sqlite3.connect(objects_run) as database:
        assert not database.execute("select 1 from function join module on module.id = module "
                                    "where path = '[payoff]'").fetchall()


def test_simulated_misses_have_fields(build):
    payoff("sim", "--quiet", "-o", "sim.payoff", build("objects.cpp"))
    top = payoff_json("data", "sim.payoff")["structures"][0]
    assert top["type"] == "particle"
    assert max(top["fields"], key=lambda field: field["D1_misses"])["field"] == "hits"


def sharing_of(run):
    return [line for line in payoff_json("data", run)["sharing"] if line["object"] == "counters"]


@two_cpus
@pytest.mark.parametrize("mode, kind, fields", [
    ("false", "false", {"first", "second"}), ("true", "true", {"first"}),
    ("plain", "false", {"plain_first", "plain_second"})])
def test_false_sharing_is_told_from_true(build, record, mode, kind, fields):
    run = record(build("contenders.c"), mode)
    (line,) = sharing_of(run)
    assert (line["kind"], set(line["fields"]), len(line["threads"])) == (kind, fields, 2)
    assert ("alignas(64)" in line["advice"]) == (kind == "false")
    assert line["sides"][0]["size"] == 8
    if mode != "plain":
        assert line["sides"][0]["line"] == line_of("contenders.c", "the atomic add")
        findings = payoff_json("advise", run)["findings"]
        (finding,) = [each for each in findings if each["cause"].endswith("-sharing")]
        assert (finding["cause"], finding["function"]) == (f"{kind}-sharing", "add")
        assert "first" in finding["evidence"][0] and "counters" in finding["evidence"][0]


@two_cpus
@pytest.mark.parametrize("mode", ["apart", "read", "handed"])
def test_other_use_is_no_contention(build, record, mode):
    assert sharing_of(record(build("contenders.c"), mode)) == []


@pytest.mark.parametrize("flags, expected", [([], 1), (["-DFIXED"], 0)])
def test_the_layout_example_is_advised_on_until_it_is_fixed(record, flags, expected):
    subprocess.run(["gcc", "-O2", "-g", ROOT / "examples/accounts.c", *flags], check=True)
    findings = payoff_json("advise", record("./a.out"))["findings"]
    layouts = [finding for finding in findings if finding["cause"] == "layout"]
    assert len(layouts) == expected
    for finding in layouts:
        assert "balance and floor: 16 of the 128 bytes" in finding["evidence"][0]
        assert "Move contact" in finding["advice"]
