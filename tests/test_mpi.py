"""The ranks of a job write one folder, which every reading command takes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PAYOFF, line_of, payoff, payoff_json, report
from run_builder import RunBuilder

# Shared memory and the loopback device alone, whoever runs the tests and on however few cores.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:3",
          "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]


@pytest.fixture(scope="module")
def job(build, tmp_path_factory):
    if not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed")
    folder = tmp_path_factory.mktemp("mpi")
    done = subprocess.run(
        [*MPIRUN, "-n", "3", PAYOFF, "record", "--quiet", "-o", "job/",
         build("ranks.c", compiler="mpicc")],
        cwd=folder, env={**os.environ, "DEBUGINFOD_URLS": ""}, stdin=subprocess.DEVNULL,
        capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "126\n"), done.stderr
    return folder / "job"


def test_each_rank_has_a_file_and_a_key(job):
    assert sorted(os.listdir(job)) == ["rank.0.payoff", "rank.1.payoff", "rank.2.payoff"]
    rows = report(job, "rank", "--where", "function = 'produce'")
    assert [(row["rank"], row["time"]) for row in rows] == [(0, pytest.approx(0.5, rel=0.2))]
    assert "in 3 ranks" in payoff("report", job).stdout


def test_time_in_mpi_is_by_call_and_caller_and_names_the_late_rank(job):
    document = payoff_json("threads", job)
    wait = next(call for call in document["mpi_calls"] if call["call"] == "MPI_Recv")
    assert (wait["function"], wait["line"]) == ("consume", line_of("ranks.c", "the long wait"))
    assert wait["late_rank"] == 0
    assert [rank["rank"] for rank in document["ranks"]] == [0, 1, 2]
    assert document["rank_imbalance"] > 1


def test_messages_are_counted_exactly(job):
    rows = payoff_json("threads", job)["messages"]
    assert {row["call"]: (row["messages"], row["short"], row["bytes"]) for row in rows} == {
        "MPI_Send": (2002, 2000, 2 * (4096 + 1000)), "MPI_Sendrecv": (3, 3, 24),
        "MPI_Reduce": (3, 3, 24)}


@pytest.mark.parametrize("command", [
    ["advise"], ["report", "--tree"], ["annotate", "--function", "produce"], ["loops"], ["runs"],
    ["html", "-o", "page.html"], ["sql", "SELECT rank FROM recording"]])
def test_every_reading_command_takes_the_folder(job, command):
    done = payoff(command[0], job, *command[1:])
    assert done.stdout or Path("page.html").stat().st_size


@pytest.mark.parametrize("rank, ranks", [
    ("PMI_RANK", "PMI_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")])
def test_other_launchers(rank, ranks):
    payoff("record", "-q", "-o", "job/", "true", env={**os.environ, rank: "5", ranks: "8"})
    rows = payoff_json("sql", "job/rank.5.payoff", "SELECT rank, ranks FROM recording")["rows"]
    assert rows == [{"rank": 5, "ranks": 8}]


@pytest.mark.parametrize("name", ["all.payoff", "v10.payoff"])
def test_ranks_may_not_share_a_file(name):
    done = payoff("record", "-o", name, "true", status=None,
                  env={**os.environ, "PMI_RANK": "1", "PMI_SIZE": "2"})
    assert done.returncode and "-o job/" in done.stderr and not os.listdir()


@pytest.mark.parametrize("name", ["v10.1.payoff", "rank001.payoff"])
def test_a_rank_may_have_a_file_with_its_number(name):
    payoff("record", "-q", "-o", name, "true", env={**os.environ, "PMI_RANK": "1", "PMI_SIZE": "2"})
    assert os.listdir() == [name]


@pytest.mark.parametrize("command", [["sim"], ["stat"], ["stat", "--simulate"]])
def test_simulations_and_counts_have_a_file_for_each_rank(command):
    rank = {**os.environ, "PMI_RANK": "1", "PMI_SIZE": "2"}
    payoff(*command, "-o", "job/", "true", env=rank)
    assert os.listdir("job") == ["rank.1.payoff"]
    assert "-o job/" in payoff(*command, "-o", "all.payoff", "true", status=None, env=rank).stderr


def test_a_folder_outside_a_job_gets_numbered_files():
    for _ in range(2):
        payoff("record", "-q", "-o", "runs/", "true")
    assert sorted(os.listdir("runs")) == ["true.1.payoff", "true.2.payoff"]


def test_a_job_gets_one_summary_of_all_its_ranks():
    def run_as(rank):
        place = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2"}
        return payoff("record", "-o", "job/", "true", env={**os.environ, **place}).stderr

    assert run_as(1) == ""
    summary = run_as(0)
    assert "2 ranks" in summary and "Saved job/" in summary


def write_rank(rank, ranks, **recording):
    builder = RunBuilder(rank=rank, ranks=ranks, elapsed=10**9, **recording)
    return builder.sample("main", 100, t=0.5).save(f"job/rank.{rank}.payoff")


def test_missing_damaged_and_cut_off_ranks_are_named_and_the_rest_read():
    for rank in 0, 5:
        write_rank(rank, 7)
    write_rank(1, 7, is_complete=0)
    os.truncate(write_rank(2, 7), 5000)
    document = payoff_json("report", "job", "--by", "rank")
    assert sorted(row["rank"] for row in document["rows"]) == [0, 1, 5]
    assert document["run"]["elapsed"] == 1
    notes = "\n".join(document["notes"])
    assert "missing: 2-4, 6" in notes and "rank.2.payoff" in notes and "Rank 1 was cut off" in notes
    assert len(payoff_json("sql", "job", "SELECT rank FROM recording")["rows"]) == 3


def test_files_left_by_a_larger_job_are_pointed_out():
    write_rank(0, 1)
    write_rank(1, 2)
    assert "not all from one job" in "\n".join(payoff_json("report", "job")["notes"])


@pytest.mark.parametrize("is_late, words", [(True, "Rank 0 is late"), (False, "flood")])
def test_mpi_wait_says_why(is_late, words):
    for rank in 0, 1:
        builder = RunBuilder(rank=rank, ranks=2, elapsed=10**9)
        builder.insert("message", recording=1, call="MPI_Send", size_limit=8, count=10**6, bytes=8)
        stack = "main" if is_late and not rank else "main;swap;PMPI_Recv"
        for millisecond in range(1000):
            builder.sample(stack if millisecond % 5 else "main", t=(millisecond + 1) / 1000)
        builder.save(f"job/rank.{rank}.payoff")
    finding = payoff_json("advise", "job")["findings"][0]
    assert (finding["cause"], finding["function"]) == ("mpi-wait", "swap")
    assert finding["speedup"] == pytest.approx(1 / 0.6 if is_late else 5)
    assert words in " ".join(finding["evidence"])
