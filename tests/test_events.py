"""Sampling on events: with software events, and against described processors."""

import random
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from described import ATOM, CACHE, HARDWARE, IBS, RAW, two_cpus
from harness import notes, payoff, payoff_json, report
from marking import MARKERS

CYCLES, INSTRUCTIONS, BRANCHES, MISPREDICTS = ((HARDWARE, n) for n in (0, 1, 4, 5))
LOADS, STORES, DC_MISSES, IC_MISSES = ((CACHE, n) for n in (0, 0x100, 0x10000, 0x10001))
DTLB_LOAD_MISSES, DTLB_STORE_MISSES, ITLB_MISSES = ((CACHE, n) for n in (0x10003, 0x10103, 0x10004))


def raw(*codes):
    return {(RAW, code) for code in codes}


@pytest.fixture
def toucher(build):
    return build("touch_pages.c")


def by_function(run, metric, *options):
    rows = report(run, "function", *options)
    return {row["function"]: row[metric] for row in rows if row["function"] in ("few", "many")}


def sql(run, query):
    return payoff_json("sql", run, query)["rows"]


def refusal(*options, **rest):
    """Why payoff did not run a program."""
    done = payoff("record", *options, "--", "touch", "ran", status=125, **rest)
    assert not Path("ran").exists() and not list(Path().glob("*.payoff"))
    return " ".join(done.stderr.split())


def test_each_event_has_its_own_period_and_metric(record, toucher, perf_events):
    run = record(toucher, options=["-e", "page-faults/period=10/,minor-faults/period=25,name=m/"])
    assert by_function(run, "page-faults") == approx({"few": 1000, "many": 3000}, abs=40)
    assert by_function(run, "m") == approx({"few": 1000, "many": 3000}, abs=100)
    counts = {row["event"]: row for row in report(run, "event") if row["event"]}
    assert counts["m"]["count"] == 25 * counts["m"]["samples"]
    assert "cpu-clock" not in counts


def test_a_fault_is_charged_to_its_own_instruction_and_address(record, toucher, perf_events):
    run = record(toucher, options=["-e", "{faults,minor-faults}"])
    (row,) = report(run, "instruction = ip, addr & 4095, stack",
                    "--where", "function = 'many' and event = 'faults' and addr & 4095 = 8")
    assert row["instruction = ip"] == 1 and "main;many" in row["stack"]
    assert row["faults"] == approx(3000, abs=30)


def test_the_main_job_keeps_its_timer(toucher, perf_events):
    payoff("run", "-q", "--budget", "0", "-e", "page-faults", "-o", "r.payoff", toucher)
    assert {"time", "page-faults"} <= set(payoff_json("report", "r.payoff")["totals"])


def test_events_have_regions_and_obey_pauses(record, build, perf_events):
    marked = build("marked.c", *MARKERS)
    run = record(marked, "threads", options=["-e", "page-faults/period=20/"])
    faults = {row["region"]: row["page-faults"] for row in report(run, "region")}
    assert (faults["a"], faults["b"]) == approx((500, 2000), abs=200)
    run = record(marked, "pauses", options=["-e", "page-faults"])
    assert payoff_json("report", run)["totals"]["page-faults"] < 1000


def test_attaching_samples_every_event(toucher, perf_events):
    with subprocess.Popen(["sh", "-c", f"while :; do {toucher}; done"]) as shell:
        try:
            time.sleep(0.05)
            payoff("record", "-q", "-p", shell.pid, "--duration", "0.5", "-o", "r.payoff",
                   "-e", "page-faults,minor-faults")
        finally:
            shell.kill()
    totals = payoff_json("report", "r.payoff")["totals"]
    assert 0 < totals["page-faults"] == approx(totals["minor-faults"], rel=0.2)


@pytest.mark.parametrize("processor, preset, codes", [
    ("skylake", "assess", {CYCLES, INSTRUCTIONS, BRANCHES, MISPREDICTS, LOADS, STORES, DC_MISSES,
                           DTLB_LOAD_MISSES, DTLB_STORE_MISSES} | raw(0x41d0, 0x42d0)),
    ("skylake", "data-access", {INSTRUCTIONS, LOADS, STORES, DC_MISSES, DTLB_LOAD_MISSES,
                                DTLB_STORE_MISSES} | raw(0x41d0, 0x42d0)),
    ("skylake", "l2", {INSTRUCTIONS} | raw(0xff24, 0x3f24)),
    ("skylake", "instruction-access", {INSTRUCTIONS, IC_MISSES, ITLB_MISSES}),
    ("skylake", "branching", {INSTRUCTIONS, BRANCHES, MISPREDICTS}),
    ("zen3", "assess", {CYCLES, INSTRUCTIONS, BRANCHES, MISPREDICTS, DC_MISSES}
     | raw(0x0129, 0x0229, 0xf045, 0x0147)),
    ("zen3", "data-access", {INSTRUCTIONS, DC_MISSES} | raw(0x129, 0x229, 0xff45, 0xf045, 0x147)),
    ("zen3", "l2", {INSTRUCTIONS} | raw(0xff64, 0x0964, 0xff70, 0xff71, 0xff72)),
    ("zen5", "l2", {INSTRUCTIONS} | raw(0xff64, 0x0964, 0x1f70, 0x1f71, 0x1f72)),
    ("sapphire", "data-access", {INSTRUCTIONS, LOADS, STORES, DTLB_LOAD_MISSES, DTLB_STORE_MISSES}
     | raw(0x0151, 0x41d0, 0x42d0)),
    ("zen3", "instruction-access", {INSTRUCTIONS, ITLB_MISSES} | raw(0x1060)),
    ("zen3", "branching", {INSTRUCTIONS, BRANCHES, MISPREDICTS}),
])
def test_a_preset_opens_the_processors_own_events(record, described, processor, preset, codes):
    machine = described(processor)
    record("true", options=["--preset", preset], env=machine.environment)
    assert machine.codes() == codes
    assert all(event["user_only"] and event["freq"] for event in machine.opened())


@pytest.mark.parametrize("preset, shared", [
    ("assess", {CYCLES, INSTRUCTIONS, BRANCHES, MISPREDICTS, LOADS, STORES, DC_MISSES,
                DTLB_LOAD_MISSES, DTLB_STORE_MISSES}),
    ("data-access", {INSTRUCTIONS, LOADS, STORES, DC_MISSES, DTLB_LOAD_MISSES, DTLB_STORE_MISSES}),
    ("l2", {INSTRUCTIONS}),
    ("instruction-access", {INSTRUCTIONS, IC_MISSES, ITLB_MISSES}),
    ("branching", {INSTRUCTIONS, BRANCHES, MISPREDICTS}),
])
def test_each_kind_of_core_gets_its_own_events(record, described, preset, shared):
    machine = described("hybrid")
    record("true", options=["--preset", preset], env=machine.environment)
    assert {(event["cpu"], event["type"], event["config"]) for event in machine.opened()} == {
        (cpu, kind, unit << 32 | code)
        for cpu, unit in zip(two_cpus(), (RAW, ATOM)) for kind, code in shared
        if (unit, (kind, code)) != (RAW, DC_MISSES)
    } | ({(two_cpus()[0], RAW, 0x0151)} if DC_MISSES in shared else set())


def test_both_kinds_of_core_add_up_and_are_not_scaled(record, described, toucher):
    run = record(toucher, *two_cpus(), options=["-e", "cycles"],
                 env=described("hybrid").environment)
    assert by_function(run, "cycles") == approx({"few": 2000, "many": 6000}, abs=10)


def test_an_event_that_one_kind_of_core_lacks_needs_the_program_kept_off_it(record, described):
    machine, big = described("hybrid"), two_cpus()[0]
    assert f"taskset -c {big}" in refusal("-e", "l2_misses", env=machine.environment)
    record("true", options=["-e", "l2_misses"], wrapper=["taskset", "-c", big],
           env=machine.environment)
    assert machine.codes() == raw(0x3f24)


def test_multiplexed_counts_are_scaled_and_say_so(record, described, toucher):
    run = record(toucher, options=["-e", "cycles"], env=described("zen3", share=25).environment)
    assert by_function(run, "cycles") == approx({"few": 4000, "many": 12000}, rel=0.02)
    assert "cycles shared a counter and was sampled for 25% of the time" in notes(run)
    run = record(toucher, options=["-e", "cycles"], env=described("zen3", share=0).environment)
    assert "cycles never got a counter" in notes(run)


def test_a_group_has_one_leader_on_each_cpu(record, described):
    machine = described("skylake", precision=3)
    record("true", options=["-e", "{cycles,instructions},branches"], env=machine.environment)
    cycles, instructions, branches = machine.opened()[:3]
    assert (cycles["leader"], instructions["leader"], branches["leader"]) == (-1, cycles["fd"], -1)
    assert (cycles["precise"], branches["precise"]) == (0, 2)


def test_only_an_event_that_asks_takes_the_one_counter_of_highest_precision(record, described):
    machine = described("sapphire", precision=3)
    record("true", options=["--preset", "assess", "-e", "r01c2:P"], env=machine.environment)
    assert {event["config"] for event in machine.opened() if event["precise"] == 3} == {0x1c2}


@pytest.mark.parametrize("processor, is_late", [("skylake", 1), ("zen3", 1), ("icelake", 0)])
def test_a_precise_sample_asks_where_a_later_interrupt_came(record, described, toucher, processor,
                                                            is_late):
    machine = described(processor, precision=2)
    run = record(toucher, options=["-e", "cycles"], env=machine.environment)
    assert {event["user_chain"] for event in machine.opened()} == {is_late}
    assert by_function(run, "cycles") == approx({"few": 1000, "many": 3000}, abs=10)


def test_ibs_counts_only_operations_that_touch_memory(record, described, toucher):
    machine = described("zen3", no_address=1)
    run = record(toucher, options=["-e", "memory_accesses,ibs_op/name=all/"],
                 env=machine.environment)
    totals, = report(run, "process")
    assert totals["all"] > 0 and not totals["memory_accesses"]
    assert "memory_accesses is not known" in notes(run)


@pytest.mark.parametrize("processor, codes", [
    ("zen1", {(0x4843, 0), (0x4859, 0), (0x485a, 0), (0xff72, 0)}),
    ("zen2", {(0x4843, 0), (0x4859, 0), (0x485a, 0), (0xff72, 0)}),
    ("zen5", {(0x4844, 0), (0x1f72, 0)}),
    ("icelake", {(3, 0), (0x1b7, 0x94002380)}),
    ("sapphire", {(3, 0), (0x12a, 0x94002380)}),
])
def test_lines_from_memory_include_prefetches(record, described, processor, codes):
    machine = described(processor)
    record("true", options=["-e", "llc_misses"], env=machine.environment)
    assert {(event["config"], event["config1"]) for event in machine.opened()} == codes


def test_the_precision_that_was_granted_is_recorded(record, described):
    machine = described("skylake", precision=2)
    assert ":P takes the best" in refusal("-e", "cycles:ppp", env=machine.environment)
    run = record("true", options=["-e", "cycles:P,branches:p,faults:pp"], env=machine.environment)
    rows = sql(run, "select name, precision from metric where unit = 'count'")
    assert {row["name"]: row["precision"] for row in rows} == {
        "cycles:P": 2, "branches:p": 1, "faults:pp": None}


@pytest.mark.parametrize("processor, expected", [
    ("skylake", {(RAW, 0x1cd, 30, 0, 2, False)}),
    ("zen3", {(IBS, 1 << 19, 0, 1, 0, False)}),
    ("hybrid", {(RAW, 0x8203, 0, 0, 0, False), (RAW, 0x1cd, 30, 0, 2, True),
                (ATOM, 0x5d0, 30, 0, 2, False)}),
])
def test_memory_is_sampled_with_pebs_or_ibs(record, described, toucher, processor, expected):
    machine = described(processor, precision=2)
    run = record(toucher, options=["--preset", "memory"], env=machine.environment)
    assert {(e["type"], e["config"], e["config1"], e["config2"], e["precise"], e["leader"] >= 0)
            for e in machine.opened()} == expected
    assert len(report(run, "page", "--where", "function = 'few' and addr & 4095 = 8")) > 900


@pytest.mark.parametrize("processor, event, code", [
    ("skylake", "r01c2", (RAW, 0x1c2)),
    ("skylake", "cpu/event=0xd1,umask=32,inv,cmask=1/u", (RAW, 0x18020d1)),
    ("skylake", "LLC-store-misses", (CACHE, 0x10102)),
    ("zen3", "cpu/event=0x28f,umask=7/", (RAW, 0x20000078f)),
    ("hybrid", "cpu_atom/event=0xc4/", (ATOM, 0xc4)),
])
def test_raw_codes(record, described, processor, event, code):
    machine = described(processor)
    record("true", options=["-e", event], env=machine.environment)
    assert machine.codes() == {code}


# libpfm4's tables are an independent source for the codes in the presets.
@pytest.mark.parametrize("processor, table, ours, theirs", [
    ("skylake", "skx", "misaligned", "MEM_INST_RETIRED:SPLIT_LOADS,MEM_INST_RETIRED:SPLIT_STORES"),
    ("skylake", "skx", "l2_misses,l2_requests", "L2_RQSTS:MISS,L2_RQSTS:REFERENCES"),
    ("skylake", "skx", "flops_dp", ",".join(f"FP_ARITH:{kind}_DOUBLE" for kind in (
        "SCALAR", "128B_PACKED", "256B_PACKED", "512B_PACKED"))),
    ("skylake", "skx", "flops_sp", ",".join(f"FP_ARITH:{kind}_SINGLE" for kind in (
        "SCALAR", "128B_PACKED", "256B_PACKED", "512B_PACKED"))),
    ("sapphire", "spr", "dc_misses", "L1D:REPLACEMENT"),
    ("zen2", "amd64_fam17h_zen2", "r4843,r4859,r485a", ",".join(
        f"{event}:LS_MABRESP_LCL_DRAM:LS_MABRESP_RMT_DRAM" for event in (
            "DATA_CACHE_REFILLS_FROM_SYSTEM", "SOFTWARE_PREFETCH_DATA_CACHE_FILLS",
            "HARDWARE_PREFETCH_DATA_CACHE_FILLS"))),
    ("zen3", "amd64_fam19h_zen3", "loads,stores,misaligned,ic_misses",
     "LS_DISPATCH:LD_DISPATCH,LS_DISPATCH:STORE_DISPATCH,MISALIGNED_LOADS:MA64,"
     "REQUESTS_TO_L2_GROUP1:CACHEABLE_IC_READ"),
])
def test_the_makers_names_give_the_same_codes(record, described, processor, table, ours, theirs):
    def codes(events):
        machine = described(processor)
        record("true", options=["-e", events],
               env={**machine.environment, "LIBPFM_FORCE_PMU": table})
        return {config & 0xf0000ffff for _, config in machine.codes()}
    assert codes(ours) == codes(theirs)


def test_a_view_fills_from_counters_and_says_so(record, described, toucher):
    run = record(toucher, options=["--preset", "assess"], env=described("skylake").environment)
    document = payoff_json("report", run, "--view", "overall")
    row = document["rows"][0]
    assert row["function"] == "many"
    assert (row["ipc"], row["dc_miss_rate"], row["dtlb_miss_rate"]) == approx((1, 1, 2), rel=0.1)
    assert set(document["basis"].values()) == {"measured"}


def test_a_view_fills_from_the_simulator_and_leaves_the_rest_unknown(build):
    payoff("sim", "-q", "--models", "cache,branch,tlb", "-o", "s.payoff",
           build("marked.c", *MARKERS), "nest", 100000)
    document = payoff_json("report", "s.payoff", "--view", "overall")
    row = document["rows"][0]
    assert (row["function"], row["cycles"], row["ipc"]) == ("in_b", None, None)
    assert row["instructions"] == approx(600000, abs=20) and row["misalign_rate"] == 0
    assert document["basis"]["dc_miss_rate"] == "simulated"
    for view, metric, value in [("data-access", "dc_access_rate", 1 / 3), ("all", "Bc", 200000),
                                ("branch", "branch_rate", 1 / 3), ("ipc", "cpi", None),
                                ("dtlb", "dtlb_request_rate", 1 / 3), ("l2", "l2_miss_rate", 0),
                                ("misaligned", "misalign_ratio", 0),
                                ("instruction-access", "itlb_miss_rate", 0)]:
        (row,) = payoff_json("report", "s.payoff", "--view", view,
                             "--where", "function = 'in_b'")["rows"]
        assert row[metric] == (value if value is None else approx(value, abs=1e-3))


def test_a_view_without_any_of_its_events_says_how_to_get_them(record):
    done = payoff("report", record("true"), "--view", "branch", status=2)
    assert "payoff sim --models" in done.stderr


def test_a_missing_event_is_refused_with_an_alternative(described):
    environment = described("none").environment
    assert "no hardware counters" in refusal("-e", "faults,cycles", env=environment)
    assert "payoff sim --models branch" in refusal("--preset", "branching", env=environment)
    assert "kernel does not offer it" in refusal("-e", "branches",
                                                 env=described("zen3", lacks=4).environment)


def test_a_preset_names_the_events_that_it_had_to_leave_out(record, described):
    run = record("true", options=["--preset", "l2"], env=described("haswell").environment)
    assert "Not available: l2_requests, l2_misses" in notes(run)
    assert payoff_json("report", run, "--metrics", "instructions,l2_miss_rate")["totals"][
        "l2_miss_rate"] is None


@pytest.mark.parametrize("options, words", [
    (["-e", "cylces"], "cycles"),
    (["-e", "cycles,"], "empty item"),
    (["-e", "cycles instructions"], "commas between"),
    (["-e", "{cycles,branches"], "is no group"),
    (["-e", "cpu/event=1"], "closing /"),
    (["-e", "cpu/event=0x100/"], "does not fit"),
    (["-e", "cpu/evnt=1/"], "cpu has no 'evnt'"),
    (["-e", "cpu/event=1/z"], "no modifier"),
    (["-e", "faults/period=0/"], "above 0"),
    (["-e", "faults/name=time/"], "another name"),
    (["--preset", "asses"], "assess"),
    (["-e", "faults", "--sampler", "ptrace"], "only a timer"),
])
def test_mistakes_are_explained(described, options, words):
    assert words in refusal(*options, env=described("skylake").environment)


def test_no_list_of_events_makes_payoff_crash(described):
    environment = described("hybrid").environment
    pieces = ["cycles", "faults", "cpu", "r1", "flops_dp", "period=9", "event=", "..", "0x", "u",
              *"{{}},,,///::=pP *"]
    chance = random.Random(8)
    for _ in range(80):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 7)))
        done = payoff("record", "-q", "-e", text, "./absent", status=None, env=environment)
        assert done.returncode in (125, 127) and done.stderr, text


@pytest.mark.parametrize("start, ending", [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_users_add_events_presets_and_views(record, described, toucher, start, ending):
    Path(".payoffrc").write_text(start + ending.join([
        "[events AuthenticAMD-25-*]", "bytes = 64 * cpu/event=0x43,umask=0x48/ + r0101",
        "[events GenuineIntel-*]", "bytes = none",
        "[preset mine]", "events = bytes, instructions",
        "[metrics]", "hunger = bytes / instructions ?? null",
        "[view mine]", "metrics = hunger"]), newline="")
    machine = described("zen3")
    run = record(toucher, options=["--preset", "mine"], env=machine.environment)
    assert machine.codes() == raw(0x4843, 0x101) | {INSTRUCTIONS}
    assert by_function(run, "hunger", "--view", "mine") == approx({"few": 65, "many": 65}, rel=0.02)


@pytest.mark.parametrize("text, words", [
    ("[events]\nx = x", ".payoffrc:2: this event is defined in terms of itself"),
    ("[events]\nx = faults * 2", ".payoffrc:2: a weight is"),
    ("[events]\n\nx = falts", ".payoffrc:3: there is no event 'falts'"),
    ("[preset p]\nevent = faults", ".payoffrc:2: there is no 'event' here"),
])
def test_a_fault_in_a_definition_names_its_line(described, text, words):
    Path(".payoffrc").write_text(text)
    assert words in refusal("-e", "x", env=described("skylake").environment)
