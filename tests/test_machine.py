"""`payoff machine`: what any processor must show, the cache of figures, and a run's machine.

How near the figures are to a peer's is for bench/machine. Here they need only be possible.
"""

import csv
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import payoff, payoff_json

KEY = ("quantity", "kernel", "level", "vector_bytes", "element_bytes", "misalignment", "cores",
       "streams")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The quick profile, and the cache that holds it."""
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        return payoff_json("machine", "--quick"), cache


@pytest.fixture
def profile(measured):
    return measured[0]


@pytest.fixture
def cache(measured, tmp_path, monkeypatch):
    """A copy of that cache, in use."""
    shutil.copytree(measured[1], tmp_path / "cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def figures(profile, quality=("steady", "noisy")):
    return {tuple(row[name] for name in KEY): row["value"] for row in profile["ceilings"]
            if row["quality"] in quality}


def steady(profile, **wanted):
    rows = [row for row in profile["ceilings"] if wanted.items() <= row.items()]
    if not rows or any(row["quality"] == "noisy" for row in rows):
        pytest.skip(f"the machine is too busy for a steady figure of {wanted}")
    return rows


def run_true(*options):
    payoff("run", "--quiet", "-o", "true.payoff", *options, "true")
    return payoff_json("machine", "true.payoff")


def test_the_topology_is_the_kernels(profile):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    for extension, flag in [("avx2", "avx2"), ("fma", "fma"), ("avx512", "avx512vl")]:
        assert (extension in profile["processor"]["extensions"]) == (flag in flags)
    assert profile["processor"]["threads"] >= len(os.sched_getaffinity(0))

    first = Path("/sys/devices/system/cpu/cpu0/cache/index0")
    if not (first / "ways_of_associativity").exists():
        pytest.skip("/sys does not describe the caches")
    (l1,) = [cache for cache in profile["caches"] if cache["level"] == "L1"]
    assert f"{l1['size'] // 1024}K" == (first / "size").read_text().strip()
    assert l1["ways"] == int((first / "ways_of_associativity").read_text())


def test_the_clock_makes_an_l1_load_take_a_few_whole_cycles(profile):
    (load,) = steady(profile, quantity="latency", level="L1")
    assert round(load["cycles"]) in (3, 4, 5)
    assert load["cycles"] == pytest.approx(round(load["cycles"]), rel=0.1)


def test_each_level_is_slower_than_the_one_before(profile):
    latencies = [steady(profile, quantity="latency", level=level)[0]["value"]
                 for level in ("L1", "L2", "memory")]
    assert latencies == sorted(latencies) and latencies[-1] > 10 * latencies[0]
    near, far = [steady(profile, kernel="load", level=level, cores=1, streams=1)[0]["value"]
                 for level in ("L1", "memory")]
    assert near > 2 * far


def test_peak_flops_are_those_of_one_to_four_units(profile):
    for row in steady(profile, quantity="flops", kernel="fma", vector_bytes=16, cores=1):
        fmas_a_cycle = row["per_cycle"] / (2 * 16 / row["element_bytes"])
        assert 0.45 < fmas_a_cycle < 4.2


def test_the_full_set_covers_widths_alignments_and_streams(cache):
    full = payoff_json("machine", "--budget", "8")
    if any("no time to measure" in note for note in full["notes"]):
        pytest.skip("the machine is too busy to measure every ceiling once in 8 s")
    keys, widest = figures(full), full["processor"]["vector_bytes"]
    for kernel in ("load", "store", "copy", "triad"):
        streams = 1 if kernel == "load" else None
        for width, misalignment in [(8, 0), (16, 0), (16, 8), (widest, 8)]:
            for level in ("L1", "L2"):
                assert ("bandwidth", kernel, level, width, None, misalignment, 1, streams) in keys
    assert {key[-1] for key in keys} == {None, 1, 2, 4, 8, 16, 32, 64}
    assert {"clock", "misprediction", "tlb-reach", "tlb-miss"} <= {key[0] for key in keys}
    assert all(value > 0 for value in keys.values())

    run_true("--budget", "0")
    text = payoff("machine", "true.payoff", env={"COLUMNS": "100"}).stdout
    assert "unaligned" in text and "side by side" in text and "measured" in text
    assert max(map(len, text.splitlines())) <= 100


def test_steady_figures_are_measured_once(profile, cache):
    again = figures(payoff_json("machine", "--quick", "--budget", "0.3"))
    assert figures(profile, ["steady"]).items() <= again.items()
    assert figures(payoff_json("machine", "--quick", "--refresh", "--budget", "0")) == {}


def test_a_run_carries_the_profile_with_its_flags_of_noise(profile, cache):
    run_true("--budget", "0")
    shutil.rmtree(cache)
    stored = payoff_json("machine", "true.payoff")
    assert (stored["processor"], stored["caches"]) == (profile["processor"], profile["caches"])
    assert stored["ceilings"] == profile["ceilings"]
    assert not cache.exists()

    rows = list(csv.DictReader(payoff("machine", "true.payoff", "--csv").stdout.splitlines()))
    assert [float(row["value"]) for row in rows] == [row["value"] for row in profile["ceilings"]]


def test_a_damaged_cache_is_not_believed(cache):
    (entry,) = cache.glob("payoff/*/ceilings-*")
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 0x10
    entry.write_bytes(damaged)
    assert run_true("--budget", "0")["ceilings"] == []
    assert run_true("--budget", "1")["ceilings"]
    assert entry.read_bytes() != damaged


def test_an_unwritable_cache_costs_only_a_note(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("file").resolve()))
    assert run_true("--budget", "1")["ceilings"]
    assert "XDG_CACHE_HOME" in " ".join(payoff_json("report", "true.payoff")["notes"])


def test_record_describes_the_machine_and_measures_nothing(record, profile, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    stored = payoff_json("machine", record("true"))
    assert stored["processor"] == profile["processor"] and stored["ceilings"] == []
    assert "payoff run" in stored["notes"][0]
    assert [path.name for path in tmp_path.glob("empty/payoff/*/*") if path.suffix != ".so"] == []
    assert "--budget" in payoff("record", "--budget", "1", "true", status=125).stderr


def test_another_machines_run_is_shown_as_it_is(cache):
    run_true("--budget", "0")
    with sqlite3.connect("true.payoff") as run:
        run.execute("UPDATE machine SET name = 'Odd\x1b[2J', cores = 96")
        run.execute("UPDATE ceiling SET quantity = 'from the future' WHERE quantity = 'flops'")
        run.execute("UPDATE ceiling SET level = NULL, is_noisy = 1")
    text = payoff("machine", "true.payoff").stdout
    assert "Odd\\x1b[2J" in text and "96 cores" in text
    assert "GFLOP" not in text and "~ marks a noisy figure" in text
