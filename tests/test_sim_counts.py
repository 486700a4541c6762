"""payoff sim gives the counts that can be worked out by hand, or by single-stepping."""

import collections
import os
import random
import subprocess
from pathlib import Path

import pytest

import random_code
from harness import line_of, payoff, payoff_json, report, simulate, two_cpus

N = 4096
FLAGS = set(Path("/proc/cpuinfo").read_text().split())


def needs(flag):
    return pytest.mark.skipif(flag not in FLAGS, reason=f"this processor has no {flag}")


@pytest.fixture
def kernel(build):
    def simulate_kernel(name, *options):
        return simulate(build("known_counts.c", "-static"), name, options=options)
    return simulate_kernel


def in_function(run, name):
    (row,) = report(run, "function", "--where", f"function = '{name}'")
    return row


def at_line(run, marker):
    line = line_of("known_counts.c", f"// {marker}")
    (row,) = report(run, "line", "--where", f"file glob '*known_counts.c' and line = {line}")
    return row


@pytest.mark.parametrize("stride", [1, 16])
def test_a_sweep_misses_once_a_line(kernel, stride):
    row = at_line(kernel(f"stride_{stride}", "--D1=32K,8,64"), "the sweep")
    assert (row["Dr"], row["D1mr"]) == (64 * 2**20 // stride, 4_194_304)


@pytest.mark.parametrize("ways, misses", [(1, 2000), (2, 2)])
def test_two_addresses_fight_over_one_way(kernel, ways, misses):
    assert at_line(kernel("alternate", f"--D1=1024,{ways},32"), "the pair")["D1mr"] == misses


@pytest.mark.parametrize("name, lanes, width", [
    ("scalar", 1, "scalar"), ("sse", 2, "128"), pytest.param("avx2", 4, "256", marks=needs("fma")),
    pytest.param("avx512", 8, "512", marks=needs("avx512f")),
])
def test_a_triad(kernel, name, lanes, width):
    run = kernel(f"triad_{name}")
    (row,) = report(run, "loop", "--where", f"function = 'triad_{name}' and loop is not null")
    assert (row["Dr"], row["Dw"]) == (3 * N // lanes, N // lanes)
    assert (row["bytes_loaded"], row["bytes_stored"]) == (3 * 8 * N, 8 * N)
    assert row["flops"] == row[f"flops_double_{width}"] == 2 * N
    assert (row["loop_entries"], row["loop_iterations"]) == (1, N // lanes)


@pytest.mark.parametrize("name, flops, lines_written", [
    pytest.param("avx2", 0, 2, marks=needs("avx2")),
    pytest.param("avx512", 3, 3, marks=needs("avx512f")),
])
def test_only_active_lanes_count(kernel, name, flops, lines_written):
    rows = report(kernel(f"lanes_{name}"), "inline", "--where", f"function = 'lanes_{name}'")
    (gather,) = [row for row in rows if "gather" in row["inline"]]
    (store,) = [row for row in rows if "store" in row["inline"] or "scatter" in row["inline"]]
    assert (gather["Dr"], gather["bytes_loaded"], gather["D1mr"]) == (3, 24, 3)
    assert (store["Dw"], store["bytes_stored"], store["D1mw"]) == (3, 24, lines_written)
    assert sum(row["flops"] or 0 for row in rows) == flops


def test_a_repeated_instruction_counts_each_round(kernel):
    rows = report(kernel("repeat"), "instruction", "--where", "function = 'repeat'")
    assert (rows[0]["Ir"], rows[0]["Dr"], rows[0]["Dw"]) == (101, 100, 100)


def test_misaligned_accesses(kernel):
    row = at_line(kernel("misalign"), "misaligned")
    assert (row["Dr"], row["misaligned"], row["D1mr"]) == (64, 56, 2)


def test_trips_of_nested_loops(kernel):
    rows = report(kernel("triangles"), "loop", "--where", "function = 'triangle'")
    trips = sorted((row["loop_entries"], row["loop_iterations"]) for row in rows if row["loop"])
    assert trips == [(2, 30), (30, 55 + 210)]


def test_loops_ranks_by_instructions_and_shows_trips(kernel):
    run = kernel("triangles")
    counted = [row["Ir"] for row in report(run, "loop") if row["loop"]]
    loops = payoff_json("loops", run, "--function", "triangle")["loops"]
    assert len(loops) == 2 and all(loop["Ir"] in counted for loop in loops)
    assert loops[0]["Ir"] > loops[1]["Ir"] and loops[0]["time"] is None
    rows = [line.split() for line in payoff("loops", run, "--limit", "0").stdout.splitlines()]
    assert [row[1] for row in rows if row[2:3] == ["triangle"]] == ["8.8", "15.0"]  # 265/30, 30/2
    shares = [float(row[0].strip("<%")) for row in rows if row and row[0].endswith("%")]
    assert shares[0] == max(shares) > shares[-1]


def test_annotate_leaves_out_what_only_formulas_use(kernel):
    run = kernel("triangles", "--models", "locality")
    heading = payoff("annotate", run, "--function", "triangle").stdout
    assert "compulsory" in heading and "reuse_bits" not in heading


def random_program(seed, rounds):
    Path("random.s").write_text(random_code.program(seed, rounds))
    # Low addresses fit in an instruction, and high ones do not.
    place = ["-Wl,-Ttext-segment=0x500000000000"] if seed % 2 else []
    subprocess.run(["gcc", "-nostdlib", "-static", *place, "random.s", "-o", "random"], check=True)
    return "./random"


@pytest.mark.parametrize("seed", range(4))
def test_instructions_are_as_many_as_single_steps(build, seed):
    program = random_program(seed, rounds=3)
    stepped = subprocess.run([build("count_steps.c"), program], capture_output=True, check=True)
    totals = payoff_json("report", simulate(program, text=False))["totals"]
    assert totals["Ir"] == int(stepped.stderr)


@pytest.mark.parametrize("seed", range(8))
def test_random_code_computes_and_counts_the_same_under_any_model(seed):
    program = random_program(seed, rounds=300)
    native = subprocess.run([program], capture_output=True, check=True).stdout
    counts = set()
    # The TLB model has I1 kept by the drain, and the sharing model has the plain drain.
    for models in ("cache", "cache,tlb,calls", "sharing,branch"):
        done = payoff("sim", "-o", "run.payoff", "--models", models, "--I1=1024,2,64",
                      "--D1=512,2,64", "--L2=2048,4,64", program, text=False)
        assert done.stdout == native
        totals = payoff_json("report", "run.payoff")["totals"]
        counts.add(tuple(totals[name] for name in ("Ir", "Dr", "Dw", "D1mr", "D1mw", "misaligned")))
    assert len(counts) == 1


@pytest.mark.parametrize("geometry", ["128,2,64", "384,3,32", "1024,8,64"])
def test_the_translator_misses_in_i1_as_a_naive_cache_does(geometry):
    """Each step is a jump, so that lines are fetched with no access between them."""
    size, ways, line = map(int, geometry.split(","))
    chance = random.Random(size)
    places = chance.sample(range(256), 40)
    route = [(place, slot) for slot in range(4) for place in chance.sample(places, 10)]
    addresses = [64 * place + 6 * slot for place, slot in route]
    end = 64 * 256
    steps = dict(zip(addresses, [*addresses[1:], end]))
    lines = [".globl _start"]
    for address in sorted(steps):
        lines += [f".org {address}", f"at{address}: jmp at{steps[address]}"]
    lines += [f".org {end}", f"at{end}: sub $1, %ecx; jnz at{addresses[0]}", "mov $60, %eax",
              "xor %edi, %edi; syscall", f"_start: mov $5000, %ecx; jmp at{addresses[0]}"]
    Path("jumps.s").write_text(".p2align 12\n" + "\n".join(lines) + "\n")
    subprocess.run(["gcc", "-nostdlib", "-static", "jumps.s", "-o", "jumps"], check=True)

    sets, misses = collections.defaultdict(list), 0
    for address in [end, *[*addresses, end] * 5000]:
        held = sets[address // line % (size // ways // line)]
        misses += address // line not in held
        held[:] = [address // line, *(old for old in held if old != address // line)][:ways]
    run = simulate("./jumps", options=[f"--I1={geometry}"])
    assert payoff_json("report", run)["totals"]["I1mr"] == misses


@two_cpus
@pytest.mark.parametrize("models", ["cache", "cache,branch,tlb,calls"])
def test_the_counts_are_the_same_whichever_cpu_drains(build, models):
    def counts(*wrapper):
        run = simulate(build("known_counts.c", "-static"), "stride_16", wrapper=wrapper,
                       options=["--models", models])
        return report(run, "instruction")
    assert counts() == counts("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))


def test_counts_repeat_and_can_guard_a_build(build):
    program = build("known_counts.c")
    first, second = (simulate(program, "triangles") for _ in range(2))
    assert report(first, "instruction") == report(second, "instruction")
    payoff("diff", first, second, "--fail-over", "Ir=0")
    slower = simulate(program, "triad_scalar")
    assert "Ir" in payoff("diff", first, slower, "--fail-over", "Ir=1", status=1).stderr


@pytest.mark.parametrize("option, words", [
    ("--D1=32768,8,48", "48"), ("--D1=1000,8,64", "1000"), ("--LL=8M,0,64", "ways"),
    ("--I1=32768,8", "SIZE,WAYS,LINE"), ("--models=cash", "cache, branch"),
])
def test_an_impossible_machine_is_refused(option, words):
    message = payoff("sim", option, "touch", "ran", status=125).stderr
    assert words in message.partition(f"{option}: ")[2] or words in message.partition("takes")[2]
    assert list(Path().iterdir()) == []
