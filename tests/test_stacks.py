"""Stacks are whole and right with no frame pointers, or else say that they are truncated."""

import re
import shutil

import pytest

from harness import notes, report

TRUNCATED = "[truncated]"


def stacks(run):
    """Each stack as its frames, root first, with its number of samples."""
    return [(row["stack"].split(";"), row["samples"]) for row in report(run, "stack")
            if row["samples"]]


def through(all_stacks, *functions):
    """The stacks that hold all these functions. There must be enough of them to judge by."""
    found = [(frames, count) for frames, count in all_stacks if set(functions) <= set(frames)]
    assert sum(count for _, count in found) >= 5, all_stacks
    return found


def whole_share(some_stacks):
    whole = sum(count for frames, count in some_stacks if frames[0] != TRUNCATED)
    return whole / sum(count for _, count in some_stacks)


def assert_called_by(some_stacks, *path):
    """Every whole stack starts at _start and goes through just these calls."""
    for frames, _ in some_stacks:
        if frames[0] != TRUNCATED:
            assert frames[0] == "_start"
            assert ";".join(path) in ";".join(frames)


@pytest.fixture
def shapes(build):
    return build("stack_shapes.c", "-fno-builtin")


@pytest.mark.parametrize("compiler, linker, flags", [
    ("gcc", "bfd", "-pie"),
    ("gcc", "bfd", "-static"),
    ("gcc", "bfd", "-O0"),
    ("gcc", "gold", "-no-pie"),
    ("gcc", "mold", "-pie"),
    ("clang", "lld", "-pie"),
    ("clang", "lld", "-no-pie"),
])
def test_prologues_epilogues_and_the_plt_unwind(build, record, sampler, compiler, linker, flags):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"the {linker} linker is not installed")
    program = build("stack_shapes.c", "-fno-builtin", f"-fuse-ld={linker}", flags,
                    compiler=compiler)
    found = stacks(record(program, "calls", "plt", sampler=sampler))
    assert whole_share(found) > 0.97, found
    assert whole_share(through(found, "brief")) == 1
    assert_called_by(through(found, "brief"), "main", "calls", "brief")
    assert_called_by(through(found, "plt"), "main", "plt")


def test_the_vdso_unwinds(shapes, record, sampler):
    run = record(shapes, "vdso", sampler=sampler)
    assert "[vdso]" in [row["module"] for row in report(run, "module")]
    assert whole_share(stacks(run)) > 0.97
    assert_called_by(through(stacks(run), "vdso"), "main", "vdso")


@pytest.mark.parametrize("shape, least_whole", [
    ("signal_frame", 1),
    ("signal_stack", 0.3),  # the kernel copies only the alternate stack
])
def test_a_signal_handler_leads_back_to_the_interrupted_code(shapes, record, sampler, shape,
                                                             least_whole):
    in_handler = through(stacks(record(shapes, shape, sampler=sampler)), "handler")
    assert_called_by(in_handler, "main", shape, "raise_with")
    assert whole_share(in_handler) >= least_whole


@pytest.mark.parametrize("shape", ["jit", "frameless_jit"])
def test_generated_code_unwinds(shapes, record, sampler, shape):
    found = through(stacks(record(shapes, shape, sampler=sampler)), "called_back")
    assert whole_share(found) == 1
    assert_called_by(found, "main", shape, "run_generated")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_code_with_no_unwind_tables_unwinds(build, record, sampler, level):
    program = build("deep_stack.c", level, "-g0", "-fno-asynchronous-unwind-tables")
    found = through(stacks(record(program, 3, 16, 0.2, sampler=sampler)), "under_a")
    assert whole_share(found) == 1
    assert_called_by(found, "main", "a", *["descend"] * 3, "under_a")


@pytest.mark.parametrize("flags", ["-static", "-pie"])
def test_musl_unwinds(build, record, flags):
    found = stacks(record(build("library_callers.c", flags, compiler="musl-gcc")))
    assert whole_share(found) > 0.95, found
    for frames, _ in through(found, "compare"):
        assert "sort_and_print" in frames
    assert whole_share(through(found, "handler", "main")) == 1


def test_code_that_moved_to_anonymous_memory_keeps_its_names(build, record, sampler):
    found = stacks(record(build("moved_code.c", "-D_GNU_SOURCE"), sampler=sampler))
    assert_called_by(through(found, "hot"), "main", "hot")
    assert whole_share(found) > 0.9


@pytest.mark.parametrize("depth, frame_size, seconds, least_whole", [
    (300, 16, 0.2, 1),
    # Beyond the kernel's copy of the stack, the samples before the first look are truncated.
    (16, 16384, 0.4, 0.8),
    (1024, 1024, 0.4, 0.8),
])
def test_deep_stacks_reach_the_root(build, record, sampler, depth, frame_size, seconds,
                                    least_whole):
    run = record(build("deep_stack.c"), depth, frame_size, seconds, sampler=sampler)
    found = through(stacks(run), "under_a")
    assert whole_share(found) >= least_whole
    assert_called_by(found, "main", "a", *["descend"] * depth, "under_a")


def test_the_copy_grows_for_a_high_rate(build, record, perf_events):
    # The callers change too fast to be read later, and 4 KiB would not hold them.
    run = record(build("deep_stack.c"), 6, 1024, 0.3, 0.0002, options=["-F", 8000], sampler="perf")
    whole = whole_share(through(stacks(run), "under_a"))
    assert whole > 0.8 or "samples were lost" in notes(run), notes(run)


def test_the_copy_grows_for_a_wide_frame_that_comes_and_goes(build, record, perf_events):
    run = record(build("deep_stack.c"), 3, 16000, 0.5, 0.0002, sampler="perf")
    whole = whole_share(through(stacks(run), "under_a"))
    # A plain user may lock less memory for the rings, and then the widest copy is smaller.
    widest = re.search(r"deeper than the (\d+) KiB", notes(run))
    is_short_of_room = "samples were lost" in notes(run) or (widest and int(widest[1]) < 40)
    assert whole > 0.8 or is_short_of_room, notes(run)


def test_the_copy_goes_past_the_unused_part_of_a_frame(build, record, perf_events):
    run = record(build("deep_stack.c"), 1, 14000, 0.3, 0.0002, sampler="perf")
    assert whole_share(through(stacks(run), "under_a")) > 0.8


def test_stacks_beyond_any_copy_get_a_remedy(build, record, perf_events):
    run = record(build("deep_stack.c"), 16, 16384, 0.2, 0.0002, sampler="perf")
    assert "For whole stacks, use --sampler ptrace" in notes(run)


@pytest.mark.parametrize("turn", [0.0002, 0.003, 0.04])
def test_a_deep_stack_is_not_given_another_s_callers(build, record, sampler, turn):
    found = stacks(record(build("deep_stack.c"), 16, 16384, 0.6, turn, sampler=sampler))
    in_leaves = through(found, "under_a") + through(found, "under_b")
    wrong = sum(count for frames, count in in_leaves
                if {"a", "under_b"} <= set(frames) or {"b", "under_a"} <= set(frames))
    # Live memory taken on trust gets half of them wrong. Chance may let a stray one through.
    assert wrong <= 0.02 * sum(count for _, count in in_leaves)
