"""The findings on threads, from runs that are written by hand so that each gain is known."""

import pytest

from harness import payoff_json
from run_builder import PERIOD, Frame, RunBuilder, at


def library(name, module="libc.so.6"):
    return Frame(((name, None, None),), module)


MAIN = [at("main", 1)]
THREAD = [library("clone3"), at("worker", 10)]
REGION = [*MAIN, at("solve", 20), library("GOMP_parallel", "libgomp.so.1")]
BODY = [*REGION, at("solve._omp_fn.0", 21)]
LOCK = [library("clone3"), at("worker", 11), library("pthread_mutex_lock")]


class Script(RunBuilder):
    """A run of one second on 2 CPUs. Times are milliseconds."""

    def __init__(self, **recording):
        super().__init__(**{"elapsed": 1000 * PERIOD, **recording})
        self.wait_time = self.row("metric", name="wait_time", unit="ns", basis="measured",
                                  is_sampled=1, has_callers=1)

    def runs(self, tid, stack, times, cpu=None):
        for time in times:
            self.sample(stack, t=(time + 1) / 1000, tid=tid, cpu=cpu)
        return self

    def waits(self, tid, stack, times, state="lock", addr=None):
        context = self.context(stack, tid, state)
        for time in times:
            self.insert("sample", microseconds=1000 * (time + 1), context=context, addr=addr,
                        metric=self.wait_time, amount=PERIOD, is_from_clock=1)
        self.cost(context, self.wait_time, 0, len(times) * PERIOD)
        return self

    def findings(self):
        return [(found["cause"], found["function"], found["line"], round(found["speedup"], 2))
                for found in payoff_json("advise", self.save())["findings"]
                if found["cause"] != "unexplained"]


WHOLE = range(1000)
EVEN = range(0, 1000, 2)
ODD = range(1, 1000, 2)


def test_threads_that_take_turns_at_a_lock_could_be_twice_as_fast():
    script = Script().runs(101, THREAD, EVEN).waits(101, LOCK, ODD, addr=64)
    script.runs(102, THREAD, ODD).waits(102, LOCK, EVEN, addr=64)
    assert script.findings() == [("lock", "worker", 11, 2)]


def test_a_lock_that_is_held_while_sleeping_saves_only_the_wait():
    script = Script()
    for tid, turn, other in (101, WHOLE[:500], WHOLE[500:]), (102, WHOLE[500:], WHOLE[:500]):
        script.runs(tid, THREAD, turn[:20]).waits(tid, THREAD, turn[20:], state="sleep")
        script.waits(tid, LOCK, other, addr=64)
    assert script.findings() == [("lock", "worker", 11, 2)]


def test_a_gain_is_of_the_time_asleep_too_however_busy_the_machine():
    script = Script(other_time=900 * PERIOD).runs(100, [*MAIN, library("pow")], WHOLE[:200])
    script.waits(100, MAIN, WHOLE[200:], state="sleep")
    assert script.findings() == [("call", "main", 1, 1.25)]


def test_the_time_in_taking_a_contended_lock_would_go_too():
    script = Script()
    for tid, turns, others in (101, EVEN, ODD), (102, ODD, EVEN):
        script.runs(tid, THREAD, turns[::2]).runs(tid, LOCK, turns[1::2])
        script.waits(tid, LOCK, others, addr=64)
    assert script.findings() == [("lock", "worker", 11, 4)]


def test_faster_code_and_better_balance_multiply():
    power = [*THREAD, library("pow", "libm.so.6")]
    script = Script().runs(101, THREAD, range(100)).runs(101, power, range(100, 200))
    script.runs(102, THREAD, EVEN).runs(102, power, ODD)
    assert script.findings() == [("imbalance", "worker", 10, 1.67), ("call", "worker", 10, 2)]
    assert payoff_json("advise", script.save())["speedup"] == pytest.approx(2 / 0.6)


def test_a_lock_costs_nothing_while_every_cpu_is_busy():
    script = Script().runs(101, THREAD, WHOLE).runs(102, THREAD, EVEN).runs(103, THREAD, ODD)
    assert script.waits(102, LOCK, ODD, addr=64).waits(103, LOCK, EVEN, addr=64).findings() == []


@pytest.mark.parametrize("call", ["pthread_join", "pthread_cond_wait"])
def test_waiting_for_work_is_no_contention(call):
    script = Script().runs(101, THREAD, WHOLE).waits(100, [*MAIN, library(call)], WHOLE, addr=64)
    assert script.findings() == []


def test_an_uneven_region_could_end_with_its_mean_thread():
    script = Script().runs(100, BODY, range(200)).runs(100, REGION, range(200, 1000))
    assert script.runs(101, BODY, WHOLE).findings() == [("imbalance", "solve", 20, 1.67)]


def test_a_region_whose_slow_thread_changes_is_uneven_too():
    script = Script().runs(100, BODY, range(500)).runs(100, REGION, range(500, 1000))
    script.runs(101, REGION, range(500)).runs(101, BODY, range(500, 1000))
    assert script.findings() == [("imbalance", "solve", 20, 2)]


def test_uneven_plain_threads():
    script = Script().runs(101, THREAD, range(200)).runs(102, THREAD, WHOLE)
    assert script.findings() == [("imbalance", "worker", 10, 1.67)]


def test_an_even_region_has_no_finding():
    assert Script().runs(100, BODY, WHOLE).runs(101, BODY, WHOLE).findings() == []


def test_a_region_that_mostly_forks_and_joins():
    script = Script()
    for tid in 100, 101:
        script.runs(tid, BODY, range(0, 1000, 4))
        script.runs(tid, REGION, [time for time in WHOLE if time % 4])
    assert script.findings() == [("fork-join", "solve", 20, 4)]


@pytest.mark.parametrize("count, sampled, expected", [
    (8000, [*MAIN, at("update", 40), library("pthread_create")], [("fork-join", "update", 40, 5)]),
    (8000, MAIN, [("fork-join", "main", 1, 5)]), (2000, MAIN, [("fork-join", "main", 1, 1.43)]),
    (100, MAIN, [])])
def test_brief_threads_cost_the_time_in_the_kernel_that_they_can_explain(count, sampled, expected):
    script = Script(user_time=200 * PERIOD, system_time=800 * PERIOD)
    script.runs(100, sampled, range(0, 1000, 50))
    script.cost(script.context([library("[unsampled]", "")]), script.time, 0, 980 * PERIOD)
    for number in range(count):
        script.insert("thread", process=1, tid=101 + number, name="prog", began=number * 10**5,
                      ended=(number + 1) * 10**5)
    assert script.findings() == expected


def test_serial_code_between_regions():
    script = Script().runs(100, [*MAIN, at("prepare", 30)], range(600))
    script.runs(100, BODY, range(600, 1000)).runs(101, BODY, range(600, 1000))
    assert script.findings() == [("serial", "prepare", 30, 1.43)]
    assert payoff_json("threads", script.save())["serial_share"] == pytest.approx(0.6)


def test_a_program_with_one_thread_gets_a_remark_and_no_finding():
    script = Script().runs(100, MAIN, WHOLE)
    assert script.findings() == []
    assert "leaves 1 CPU idle" in payoff_json("threads", script.save())["remarks"][0]


@pytest.mark.parametrize("allowed, expected", [(1, [("affinity", "worker", 10, 2)]), (2, [])])
def test_threads_on_one_cpu_are_a_fault_only_if_confined_there(allowed, expected):
    script = Script().runs(101, THREAD, EVEN, cpu=0).runs(102, THREAD, ODD, cpu=0)
    script.waits(101, "[runnable]", ODD, "runnable").waits(102, "[runnable]", EVEN, "runnable")
    script.database.execute("UPDATE thread SET cpus = ?", (allowed,))
    assert script.findings() == expected


def test_too_many_threads_that_spin():
    script = Script(cpus=1).runs(100, BODY, range(0, 1000, 4)).runs(101, BODY, range(1, 1000, 4))
    script.runs(100, REGION, range(2, 1000, 4)).runs(101, REGION, range(3, 1000, 4))
    script.waits(100, "[runnable]", ODD, "runnable").waits(101, "[runnable]", EVEN, "runnable")
    assert script.findings() == [("affinity", "solve._omp_fn.0", 21, 2)]
    assert payoff_json("threads", script.save())["oversubscribed"]


def test_migrations_are_counted():
    script = Script().runs(100, MAIN, range(10), cpu=0).runs(100, MAIN, range(10, 20), cpu=1)
    (thread,) = payoff_json("threads", script.runs(100, MAIN, [20], cpu=0).save())["threads"]
    assert thread["migrations"] == 2


def test_input_costs_time_only_while_nothing_else_works():
    script = Script().runs(100, MAIN, range(250))
    script.waits(100, [at("load", 5), library("read")], range(250, 1000), "io")
    assert script.findings() == [("io-wait", "load", 5, 4)]
    assert script.runs(101, THREAD, range(250, 1000)).findings() == []


@pytest.mark.parametrize("call, is_fault", [("fsync", True), ("epoll_wait", False),
                                            ("accept4", False)])
def test_an_idle_servers_wait_is_no_fault(call, is_fault):
    script = Script().runs(100, MAIN, range(250))
    script.waits(100, [at("serve", 5), library(call)], range(250, 1000), "io")
    script.database.execute("UPDATE state SET syscall = ? WHERE name = 'io'", (call,))
    assert script.findings() == [("io-wait", "serve", 5, 4)] * is_fault
    assert ("idle server" in " ".join(payoff_json("advise", script.save())["notes"])) != is_fault


def test_a_pools_spinning_is_waiting_and_does_not_dilute_other_gains():
    pool = [library("clone3"), library("serve", "/usr/lib/libpool.so"), library("sched_yield")]
    script = Script().runs(100, MAIN, EVEN).runs(100, [*MAIN, library("pow", "libm.so.6")], ODD)
    script.runs(101, pool, WHOLE)
    assert sorted(script.findings()) == [("call", "main", 1, 2), ("spin", "main", 1, 2)]
    assert payoff_json("threads", script.save())["serial_share"] == pytest.approx(1)


def test_waits_that_were_not_recorded_are_unknown():
    document = payoff_json("threads", RunBuilder(elapsed=10**9).sample("main", 100, t=0.5).save())
    assert document["threads"][0]["lock"] is None
    assert document["threads"][0]["unknown"] == pytest.approx(0.9)
    assert any("No waits" in note for note in document["notes"])
