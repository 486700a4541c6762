"""payoff roofline, on runs whose answers can be worked out by hand, and on a real one."""

import csv
import xml.etree.ElementTree as ElementTree

import pytest
from pytest import approx

from harness import payoff, payoff_json, simulate
from promises import broken_fields
from run_builder import PERIOD, RunBuilder, make_run

# For a million iterations of a[i] = b[i] + 3 * c[i], with all three in memory.
TRIAD = {"flops": 2e6, "bytes_loaded": 16e6, "bytes_stored": 8e6, "D1mr": 250e3, "D1mw": 125e3,
         "D2mr": 250e3, "D2mw": 125e3, "DLmr": 250e3, "DLmw": 125e3}
IN_L1 = {**dict.fromkeys(TRIAD, 0), "flops": 16e6, "bytes_loaded": 8e6}


class Run(RunBuilder):
    """Its machine has vectors of 16 bytes, and does 10 GFLOP/s and 8 GB/s from memory a core."""

    def __init__(self, has_roofs=True):
        super().__init__()
        self.insert("machine", key="k", name="m", vendor="v", extensions="", family=1, model=1,
                    stepping=1, packages=1, cores=2, threads=2, nodes=1, is_virtual=0)
        if not has_roofs:
            return
        self.roof("flops", "multiply-add", 10, element_bytes=8)
        self.roof("flops", "multiply-add", 19, element_bytes=8, cores=2)
        for level, value in {"L1": 100, "L2": 50, "L3": 30, "memory": 7}.items():
            self.roof("bandwidth", "load", value, level=level)
        self.roof("bandwidth", "triad", 6, level="memory")
        self.roof("bandwidth", "triad", 9, level="memory", cores=2)

    def roof(self, quantity, kernel, value, cores=1, **rest):
        self.insert("ceiling", machine=1, quantity=quantity, kernel=kernel, vector_bytes=16,
                    cores=cores, value=value, is_noisy=0, **rest)

    def loop(self, name, seconds, counts, ns, threads=1, region=None, shares=(), addresses=()):
        function = self.row("function", module=self.row("module", path="/bin/prog"), name=name)
        place = dict(function=function, file=self.file("prog.c"), line=7)
        loop = self.insert("loop", address=4096, is_innermost=1, **place)
        stack = self.insert("stack", frame=self.insert("frame", address=4096, loop=loop, **place))
        for where in shares or [{"region": region and self.row("region", name=region)}]:
            context = self.insert("context", stack=stack, skid=0, **where)
            samples = seconds * 1000 // max(len(shares), 1)
            self.cost(context, self.time, samples, samples * PERIOD)
        for address in addresses:
            self.insert("sample", microseconds=0, context=context, metric=self.time, addr=address,
                        is_from_clock=0)
        for metric, amount in {"loop_iterations": 1e6, **counts}.items():
            metric = self.row("metric", name=metric, unit="count", basis="simulated in windows",
                              is_sampled=0, has_callers=0)
            self.cost(context, metric, 0, int(amount))
        if ns:
            self.insert("experiment", loop=loop, meter="timed", ns=ns, threads=threads,
                        has_subnormals=0)
        return self


def roofline(run):
    return payoff_json("roofline", run.save())


def test_a_triad_is_under_the_roof_of_memory():
    document = roofline(Run().loop("triad", 2, TRIAD, ns=5))
    (point,) = document["points"]
    assert (point["function"], point["line"], point["limit"]) == ("triad", 7, "memory")
    assert (point["flops"], point["bytes"]) == (2 * 4e8, 32 * 4e8)
    assert (point["intensity"], point["gflops"]) == approx((1 / 16, 0.4))
    assert point["roof_gflops"] == approx(6 * 4 / 3 / 16)
    assert point["levels"]["L1"]["bytes"] == 24 * 4e8
    roofs = {roof["name"]: roof.get("gbytes") or roof["gflops"] for roof in document["roofs"]}
    assert roofs == {"double 128-bit": 10, "L1": 100, "L2": 50, "L3": 30, "memory": 8}


def test_csv_has_a_row_for_each_point():
    run = Run().loop("triad", 2, TRIAD, ns=5).save()
    (row,) = csv.DictReader(payoff("roofline", "--csv", run).stdout.splitlines())
    assert (row["limit"], float(row["flops"]), float(row["intensity"])) == ("memory", 8e8, 1 / 16)


def test_threads_share_a_roof():
    (point,) = roofline(Run().loop("triad", 2, TRIAD, ns=8, threads=2))["points"]
    assert (point["gflops"], point["roof_gflops"]) == approx((2 * 2 / 8, 9 * 4 / 3 / 16))


def test_a_region_sums_its_loops():
    run = Run().loop("triad", 2, TRIAD, ns=5, region="solve")
    points = roofline(run.loop("dense", 1, IN_L1, ns=2, region="solve"))["points"]
    assert [point["function"] or point["region"] for point in points] == ["triad", "dense", "solve"]
    assert (points[1]["limit"], points[1]["gflops"]) == ("arithmetic", approx(8))
    assert points[1]["levels"]["memory"] == {"bytes": 0, "intensity": None, "roof_gflops": None}
    assert (points[2]["flops"], points[2]["bytes"]) == (8e8 + 8e9, 32 * 4e8)
    assert points[2]["gflops"] == approx(8.8 / 3)


def test_a_region_has_one_point_however_it_is_nested_and_the_rate_of_its_own_threads():
    run = Run()
    outer = run.row("region", name="all")
    regions = [run.row("region", name="solve", parent=outer), run.row("region", name="solve")]
    shares = [{"region": region, "thread": run.thread(tid=tid)}
              for tid, region in enumerate(regions, 1)]
    points = roofline(run.loop("triad", 2, TRIAD, ns=8, threads=2, shares=shares))["points"]
    assert [(point["region"], point["flops"], point["gflops"]) for point in points] == [
        (None, 5e8, approx(0.5)), ("solve", 5e8, approx(0.5)), ("all", 2.5e8, approx(0.25))]


@pytest.mark.parametrize("steps, has_point", [((64, 64), True), ((1 << 22, 1 << 22), True),
                                              ((64, 1 << 22), False)])
def test_a_loop_that_has_small_data_and_then_large_has_no_point(steps, has_point):
    run = Run()
    for level, size in ("L1", 1 << 15), ("L2", 1 << 19):
        run.insert("cache", machine=1, level=level, size=size, ways=8, line=64)
    addresses = [step * (i % 48) for step in steps for i in range(480)]
    document = roofline(run.loop("triad", 2, TRIAD, ns=8, addresses=addresses))
    assert bool(document["points"]) == has_point
    assert any("very different sizes" in note for note in document["notes"]) != has_point


@pytest.mark.parametrize("run, words", [
    (lambda: Run(has_roofs=False).loop("triad", 2, TRIAD, ns=5), "Run payoff machine"),
    (lambda: Run().loop("triad", 2, {**TRIAD, "doubtful_ll_misses": 375e3}, ns=5), "is unknown"),
])
def test_an_unknown_roof_is_null(run, words):
    document = roofline(run())
    assert document["points"][0]["roof_gflops"] is None
    assert words in " ".join(document["notes"])
    payoff("roofline", "made.payoff", "-o", "chart.svg")
    assert "nan" not in open("chart.svg").read()


def test_what_is_missing_or_odd_is_said():
    document = roofline(Run().loop("fast", 1, TRIAD, ns=1).loop("untimed", 3, TRIAD, ns=None))
    assert [point["gflops"] for point in document["points"]] == [approx(2)]
    notes = " ".join(document["notes"])
    assert "75% of the time have no point" in notes and "fast prog.c:7 is above its roof" in notes
    assert "Record with payoff run" in payoff("roofline", make_run({"main": 5})).stdout


def test_the_chart_and_the_text_keep_names_as_text():
    name = "f<a&b>'\x1b[0m"
    text = payoff("roofline", Run().loop(name, 2, TRIAD, ns=5).save(), "-o", "chart.svg").stdout
    assert "f<a&b>'\\x1b[0m prog.c:7" in text and "80%  memory" in text
    chart = ElementTree.parse("chart.svg").getroot()
    assert "f<a&b>'\\x1b[0m prog.c:7" in "".join(chart.itertext())
    assert len(chart.findall("{*}circle")) == 1


def test_bad_requests_name_the_remedy():
    run = make_run({"main": 5})
    assert "ends in .svg" in payoff("roofline", run, "-o", "a.png", status=2).stderr
    assert "another place" in payoff("roofline", run, "-o", "no/a.svg", status=1).stderr
    assert "Make one with payoff run" in payoff("roofline", simulate("true"), status=1).stderr


def test_a_plain_run_gives_a_triad_its_intensity(build, snapshots):
    payoff("run", "--quiet", "--budget", "20", "-o", "a.payoff", build("window_loops.c"), "triad")
    point = payoff_json("roofline", "a.payoff")["points"][0]
    assert point["function"] == "triad"
    assert point["levels"]["L1"]["intensity"] == approx(2 / 24, rel=0.01)
    assert point["levels"]["L2"]["intensity"] == approx(2 / 32, rel=0.02)


def test_the_json_keeps_its_promised_fields():
    assert broken_fields("roofline", roofline(Run().loop("triad", 2, TRIAD, ns=5))) == {}
