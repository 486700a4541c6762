"""payoff stat, and payoff doctor --counters."""

import csv
import json
import os
import statistics
from pathlib import Path

import pytest
from pytest import approx

from described import RAW, two_cpus
from harness import payoff, payoff_json, report
from marking import LIKWID, MARKERS

RUN = "counted.payoff"


@pytest.fixture
def marked(build):
    return build("marked.c", *MARKERS)


def stat(*arguments, **options):
    """The JSON that it writes to standard error, with the regions by name."""
    document = json.loads(payoff("stat", "--json", "-o", RUN, *arguments, **options).stderr)
    document["regions"] = {region["region"]: region for region in document["regions"]}
    document["notes"] = "\n".join(document["notes"])
    return document


def test_the_program_keeps_its_streams_and_its_status():
    done = payoff("stat", "-q", "sh", "-c", "cat; echo oops >&2; exit 3", input="text", status=3)
    assert (done.stdout, done.stderr) == ("text", "oops\n")
    assert "cannot run" in payoff("stat", "./absent", status=127).stderr


def test_regions_have_calls_and_include_those_within_them(marked):
    document = stat(marked, "nest", 10_000_000)
    a, b = document["regions"]["a"], document["regions"]["b"]
    assert (a["calls"], b["calls"]) == (1, 4)
    assert 0 < b["time"] < a["time"] < document["totals"]["time"]
    own = {row["region"]: row for row in report(RUN, "region")}
    assert (own["b"]["calls"], own["a"]["time"]) == (4, approx(a["time"] - b["time"], abs=1e-6))


def test_a_region_that_is_entered_again_counts_a_call_and_no_more_time(marked):
    document = stat(marked, "overlap", 10_000_000)
    assert document["regions"]["a"]["calls"] == 2
    assert sum(row["time"] for row in report(RUN, "regions")) < document["totals"]["time"]


def test_counts_follow_each_thread_from_cpu_to_cpu(marked, perf_events):
    document = stat("-e", "page-faults", marked, "threads")
    a, b = document["regions"]["a"], document["regions"]["b"]
    assert [thread["page-faults"] for thread in b["threads"]] == approx([1000, 1000], abs=10)
    assert (b["calls"], b["page-faults"]) == (2, approx(2000, abs=20))
    assert b["time"] == max(thread["time"] for thread in b["threads"])
    assert a["page-faults"] == approx(500, abs=30)
    threads = [thread["page-faults"] for thread in document["threads"]]
    assert threads[1:] == approx([1000, 1000], abs=30)
    assert sum(threads) == document["totals"]["page-faults"]
    assert payoff_json("report", RUN)["totals"]["page-faults"] == sum(threads)


def test_events_that_were_not_asked_for_are_not_claimed_for_regions(marked, perf_events):
    document = stat(marked, "threads")
    assert document["totals"]["page-faults"] > 2500
    assert "page-faults" not in document["regions"]["b"]


def test_a_child_goes_on_in_its_parents_region(marked):
    document = stat(marked, "forks")
    assert [thread["calls"] for thread in document["regions"]["a"]["threads"]] == [1, 0]
    assert "region" not in document["notes"]


def test_a_killed_program_keeps_its_closed_regions_and_the_time_of_its_open_one(marked,
                                                                                perf_events):
    document = stat("-e", "page-faults", marked, "misuse", status=137)
    a, b = document["regions"]["a"], document["regions"]["b"]
    assert a["time"] > 0 and a["page-faults"] is None
    assert b["calls"] == 1 and b["page-faults"] < 10
    assert "left open" in document["notes"] and "not open" in document["notes"]


def test_a_child_that_is_killed_in_a_region_leaves_its_time_unknown(marked):
    regions = stat("sh", "-c", f"exec 2>&-; {marked} misuse; true")["regions"]
    assert regions["a"]["time"] is None and regions["b"]["time"] > 0


@pytest.mark.parametrize("option", ["--delay", "--duration"])
def test_a_region_that_counting_starts_or_stops_in_is_unknown(marked, option):
    document = stat(option, 1, marked, "lingers")
    assert document["regions"]["a"]["time"] is None
    assert "in the middle of some regions" in document["notes"]


def test_a_pause_is_not_counted(marked, perf_events):
    document = stat("-e", "page-faults", marked, "pauses")
    assert document["totals"]["page-faults"] < 1000
    assert document["regions"]["paused"]["page-faults"] == 0


def test_counters_neither_move_nor_read_the_programs_descriptors(marked, perf_events):
    done = payoff("stat", "-o", RUN, "-e", "page-faults", marked, "closes", input="x" * 50,
                  wrapper=["prlimit", "--nofile=1024"])
    assert done.stdout == "33 3\n" + "x" * 50
    assert payoff_json("stat", RUN)["regions"][0]["page-faults"] is None


def test_names_stay_text_and_limits_are_reported(marked):
    document = stat(marked, "names")
    assert "é" * 63 in document["regions"] and len(document["regions"]) == 1023
    assert "cut to 127 bytes" in document["notes"] and "1,023" in document["notes"]
    assert "\033" not in payoff("stat", RUN).stdout


def test_likwid_code_reads_and_resets_its_own_regions(build, perf_events):
    done = payoff("stat", "-o", RUN, "-e", "faults,major-faults", build("marked_likwid.c", *LIKWID))
    events, calls, seconds = done.stdout.split()
    regions = {region["region"]: region for region in payoff_json("stat", RUN)["regions"]}
    assert (events, calls, regions["nap"]["calls"]) == ("2", "3", 3)
    assert regions["nap"]["time"] == approx(float(seconds), abs=1e-6)
    assert float(seconds) >= 0.006 and regions["all"]["time"] >= float(seconds) + 0.004


def test_a_region_that_was_reset_has_no_simulated_counts(build):
    document = stat("--simulate", build("marked_likwid.c", *LIKWID))
    assert document["regions"]["nap"]["instructions"] is None and "was reset" in document["notes"]
    assert document["regions"]["all"]["instructions"] > 0


@pytest.mark.parametrize("arguments, combine", [([], sum), (["at-once"], max)])
def test_a_regions_time_adds_up_only_over_threads_that_come_in_turn(build, arguments, combine):
    nap = stat(build("turns.c", *MARKERS), *arguments)["regions"]["nap"]
    times = [thread["time"] for thread in nap["threads"]]
    assert len(times) == 4 and nap["time"] == approx(combine(times), rel=1e-4)


def test_counting_stops_after_its_duration_and_the_program_goes_on():
    done = payoff("stat", "-q", "-o", RUN, "--duration", 0.2, "sh", "-c", "sleep 1.5; echo done")
    assert done.stdout == "done\n" and 0.19 < payoff_json("stat", RUN)["totals"]["time"] < 1.2


def test_stat_takes_a_preset_and_record_a_group(perf_events):
    Path(".payoffrc").write_text("[preset faults]\nevents = minor-faults\n"
                                 "[group FAULTS]\nevents = minor-faults\n")
    assert stat("--preset", "faults", "true")["totals"]["minor-faults"] > 0
    payoff("record", "-q", "-o", "sampled.payoff", "-g", "FAULTS", "true")
    assert "minor-faults" in payoff_json("report", "sampled.payoff")["totals"]


def test_repeats_give_a_mean_and_a_deviation_and_the_same_input():
    Path("input").write_text("line\n")
    with open("input") as lines:
        done = payoff("stat", "-r", 3, "-o", RUN, "cat", stdin=lines)
    assert done.stdout == "line\n" * 3 and "Means of 3 runs" in done.stderr
    times = [row["amount"] for row in
             payoff_json("sql", RUN, "select amount from reading where name = 'time'")["rows"]]
    totals = payoff_json("stat", RUN)["totals"]
    assert len(times) == 3 and totals["time"] == approx(statistics.mean(times), rel=1e-4)
    assert totals["deviation"]["time"] == approx(statistics.stdev(times), rel=1e-4)


def test_a_repeat_that_ends_otherwise_is_left_out():
    document = stat("-r", 5, "sh", "-c", "mkdir once 2>/dev/null", status=1)
    assert document["repeats"] == 1 and "Run 2 ended with status 1" in document["notes"]


def test_pinning():
    cpu = max(os.sched_getaffinity(0))
    done = payoff("stat", "-q", "--pin", cpu, "grep", "Cpus_allowed_list", "/proc/self/status")
    assert done.stdout.split()[1] == str(cpu)


def test_simulated_counts_come_with_native_time(build):
    program = build("marked_triad.c", *MARKERS, "-fno-tree-vectorize")
    done = payoff("stat", "--simulate", "-g", "FLOPS_DP,MEM,DATA,BRANCH", "-o", RUN, program)
    assert done.stdout == "done\n" * 2 and "run once more" in done.stderr
    document = payoff_json("stat", "-g", "FLOPS_DP,FLOPS_SP,MEM,L2,L3,DATA,BRANCH", RUN)
    (triad,) = document["regions"]
    assert (triad["calls"], triad["flops_dp"], triad["flops_sp"]) == (2, 4_000_000, 0)
    assert (triad["loads"], triad["stores"]) == approx((4_000_000, 2_000_000), abs=500)
    assert triad["branches"] == approx(2_000_000, abs=500)
    assert triad["l2_read_bytes"] == approx(48_000_000, rel=0.001)
    assert triad["dp_mflops_per_s"] == approx(4 / triad["time"], rel=1e-4)
    assert triad["operational_intensity"] == approx(4e6 / triad["memory_read_bytes"], rel=1e-4)
    assert triad["cpi"] is None
    assert [document["basis"][name] for name in ("time", "flops_dp", "dp_mflops_per_s", "cpi")] == [
        "measured", "simulated", "simulated", "unknown"]
    assert [path.name for path in Path().glob("*.payoff*")] == [RUN]


def test_simulated_threads_are_matched_with_the_native_ones(marked):
    document = stat("--simulate", "-g", "DATA,TLB_DATA", marked, "threads", 100_000)
    threads = document["regions"]["b"]["threads"]
    assert [thread["loads"] for thread in threads] == approx([100_000] * 2, rel=0.05)
    assert all(thread["time"] > 0 and thread["dtlb2_misses"] >= 250 for thread in threads)


@pytest.mark.parametrize("group", ["FLOPS_DP", "FLOPS_SP", "MEM", "L2", "L3", "BRANCH", "DATA",
                                   "TLB_DATA", "CLOCK"])
def test_without_counters_a_group_is_unknown_and_never_0(described, group):
    document = stat("-g", group, "true", env=described("none").environment)
    unknown = {name for name, basis in document["basis"].items() if basis == "unknown"}
    assert len(unknown) >= 3 and all(document["totals"][name] is None for name in unknown)
    assert "no hardware counters" in document["notes"] and "--simulate" in document["notes"]


# Each hardware event of a described processor counts page faults: 2,000 in the region b.
@pytest.mark.parametrize("processor, group, expected", [
    ("skylake", "FLOPS_DP", {"flops_dp": 15 * 2000, "cpi": 1, "flops": None}),
    ("skylake", "FLOPS_SP", {"flops_sp": 29 * 2000}),
    ("skylake", "MEM", {"memory_read_bytes": 64 * 2000, "operational_intensity": 15 / 64}),
    ("zen3", "MEM", {"memory_read_bytes": 128 * 2000, "operational_intensity": 1 / 128}),
    ("zen3", "FLOPS_DP", {"flops_dp": None, "flops": 2000}),
    ("zen3", "L2,L3", {"l2_read_bytes": 128 * 2000, "l3_read_bytes": 192 * 2000}),
    ("zen3", "DATA,TLB_DATA", {"load_store_ratio": 1, "dtlb_miss_rate": 1}),
    ("hybrid", "BRANCH", {"branches": 2000, "mispredict_ratio": 1}),
])
def test_groups_on_described_processors(described, marked, processor, group, expected):
    pinned = ["--pin", ",".join(map(str, two_cpus()))] if processor == "hybrid" else []
    document = stat(*pinned, "-g", group, marked, "threads", env=described(processor).environment)
    region = document["regions"]["b"]
    assert {name: region[name] for name in expected} == approx(expected, rel=0.03)


def test_pinning_to_the_large_cores_opens_their_events_alone(described):
    machine = described("hybrid")
    stat("--pin", two_cpus()[0], "-e", "l2_misses", "true", env=machine.environment)
    assert machine.codes() == {(RAW, 0x3f24)}


def test_a_shared_counter_is_scaled_and_one_that_never_ran_is_unknown(described, marked):
    region = stat("-e", "cycles", marked, "threads",
                  env=described("zen3", share=50).environment)["regions"]["b"]
    assert region["cycles"] == approx(4000, rel=0.02)
    assert region["counted_share"]["cycles"] == approx(0.5, rel=0.01)
    assert "scaled from 50%" in payoff("stat", RUN).stdout
    document = stat("-e", "cycles", marked, "threads", env=described("zen3", share=0).environment)
    assert document["totals"]["cycles"] is None and "did not always get" in document["notes"]


def test_users_add_groups(marked, perf_events):
    Path(".payoffrc").write_text("[group PAGES]\nevents = page-faults\nmetrics = kib\n"
                                 '[metrics]\nkib = 4 * "page-faults"\n')
    payoff("stat", "-q", "-g", "pages", "-o", RUN, marked, "threads")
    rows = csv.DictReader(payoff("stat", "--csv", "-g", "pages", RUN).stdout.splitlines())
    (row,) = [r for r in rows if (r["region"], r["thread"], r["metric"]) == ("b", "", "kib")]
    assert float(row["value"]) == approx(8000, abs=80)


def test_times_and_calls_need_no_perf_events(build, marked):
    document = stat(marked, "nest", wrapper=[build("refuse.c"), "perf_event_open"])
    assert document["regions"]["b"]["calls"] == 4 and document["totals"]["user_time"] is not None
    assert document["totals"]["page-faults"] is None


@pytest.mark.parametrize("options, words", [
    (["-e", "cycles"], "--simulate"),
    (["-g", "FLOPS"], "FLOPS_DP"),
    (["-r", "0"], "number of runs"),
    (["--pin", "S0:0-3"], "list of CPUs"),
    (["--pin", "0-1023"], "not all of the CPUs"),
    (["--simulate", "--paused"], "from start to end"),
])
def test_mistakes_are_explained_before_the_program_runs(described, options, words):
    done = payoff("stat", *options, "touch", "ran", status=125, env=described("none").environment)
    assert words in " ".join(done.stderr.split()) and not Path("ran").exists()


def test_another_kind_of_run_is_sent_to_report(record):
    assert "payoff report" in payoff("stat", record("true"), status=125).stderr


def test_the_doctor_tells_a_true_counter_from_a_false_one(described):
    def checks(processor):
        done = payoff("doctor", "--counters", "--json", env=described(processor).environment)
        return {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    faulty = checks("skylake")
    assert faulty["page-faults"]["works"] and faulty["FLOPS_DP"]["works"]
    assert not faulty["instructions"]["works"]
    assert "24000000 were due" in faulty["instructions"]["detail"]
    absent = checks("none")
    assert "no hardware counters" in absent["cycles"]["detail"] and not absent["assess"]["works"]
