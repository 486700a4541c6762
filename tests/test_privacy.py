"""Nothing reaches a run file or a page that its user would not expect to send with it."""

import os
import random
import shlex
import stat
import string
import subprocess
from pathlib import Path

import pytest

from harness import imported, notes, payoff, payoff_json, report, tool
from plain_user import plain_user
from run_builder import alter, at, make_run

WORK = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
PROGRAM = "int main(void)\n{\n    for (volatile long i = 0; i < 50000000; i++) // PRIVATE\n" \
    "        ;\n}\n"


def stored_command(command):
    Path("profile").write_text(f"cmd: {command}\nevents: Ir\nfl=a.c\nfn=f\n1 5\n")
    return payoff_json("sql", imported("profile"), "SELECT command FROM recording")["rows"][0][
        "command"]


@pytest.mark.parametrize("command", [
    "p --password={} in.txt", "p --api-key {} -n 3", "env DB_PASS={} p", "java -Ddb.password={} M",
    "curl -H 'Authorization: {}' host", "curl -H Authorization: {} host", "p Bearer {}",
    "p \"{{'secret': '{}'}}\"", "p 'OPTIONS=--token {}'",
    "curl -H 'X-Api-Key: {}' host", "curl -u me:{} host", "p postgres://me:{}@host/db",
    "p 'https://host/x?a=1&access_token={}&b=2'", "mysql -p{} db", "sshpass -p {} ssh host",
    """p '{{"user": "me", "password": "{}"}}'""", "sh -c 'p --token {} && q'",
    "p 'Server=host;Password={}'", "redis-cli -a {} ping",
])
def test_a_secret_is_masked_and_the_rest_kept(command):
    assert shlex.split(stored_command(command.format("hunter2"))) == shlex.split(
        command.format("***"))


@pytest.mark.parametrize("command", [
    "./solver --tokens 4096 --keys 10 -p 8 -a 1 --password-file pw.txt", "sort -k2 'a b' it's",
    "p --gtest_filter=Matrix4x4Test.Multiply2 ERR000589_1_trimmed_R1.fastq 12345678901234567890",
    "p /data/Run2024_Sample17/reads http://host:80/a@b.c?q=1 --no-auth x",
])
def test_a_plain_command_is_kept(command):
    assert stored_command(command) == command


def test_tokens_are_known_by_their_looks_or_from_the_environment(monkeypatch):
    chance = random.Random(1)
    monkeypatch.setenv("DEPLOY_TOKEN", "plain words")
    letters = string.ascii_letters + string.digits
    tokens = [lead + "".join(chance.choices(alphabet, k=40)) for _ in range(10)
              for lead, alphabet in [("", letters), ("", "0123456789abcdef"), ("ghp_", letters)]]
    assert stored_command(" ".join(["p", *tokens, "plain words"])) == "p" + " ***" * 31


@pytest.mark.parametrize("command", [["record", "--sampler", "ptrace"], ["record"], ["sim"],
                                     ["stat"]], ids=" ".join)
def test_a_descendant_keeps_only_what_names_it(command, snapshots):
    Path("child.sh").write_text(WORK if command[0] == "record" else ":")
    Path("job.sh").write_text("sh child.sh confidential; :")
    payoff(*command, "-q", "-o", "run", "sh", "job.sh", "--password", "two hunters", "input")
    assert b"confidential" not in Path("run").read_bytes()
    assert b"hunters" not in Path("run").read_bytes()
    assert payoff_json("runs", "run")["rows"][0]["command"] == "sh job.sh --password *** input"
    if command[0] != "stat":
        assert "sh child.sh ..." in [row["command"] for row in report("run", "command")]


def test_descendants_arguments_are_kept_on_request(record, monkeypatch):
    monkeypatch.setenv("PAYOFF_KEEP_ARGUMENTS", "1")
    Path("child.sh").write_text(WORK)
    run = record("sh", "-c", "sh child.sh input --token=abc; :")
    assert "sh child.sh input --token=***" in [row["command"] for row in report(run, "command")]


def test_the_command_of_an_attached_process_is_masked(snapshots):
    with subprocess.Popen(["sh", "-c", "while :; do :; done", "--password", "two hunters"]) as busy:
        try:
            payoff("record", "-q", "-o", "run", "-p", busy.pid, "--duration", "0.1")
        finally:
            busy.kill()
    assert b"--password" in Path("run").read_bytes() and b"hunters" not in Path("run").read_bytes()


def test_an_older_runs_secret_is_not_passed_on():
    run = make_run({"main": 100}, command="./prog --password=hunter2")
    assert "cmd: ./prog --password=***" in payoff("export", run, "--to", "callgrind").stdout


@pytest.mark.parametrize("setting, mode", [("", 0o600), ("664", 0o664)])
def test_files_are_the_owners_alone_unless_shared(setting, mode, monkeypatch):
    monkeypatch.setenv("PAYOFF_FILE_MODE", setting)
    Path("page").touch(0o644)
    payoff("record", "-q", "-o", "run", "true", umask=0o022)
    payoff("html", "run", "-o", "page")
    payoff("export", make_run({"main": 9}), "--to", "callgrind", "-o", "export")
    payoff("roofline", "run", "-o", "chart.svg")
    for path in "run", "page", "export", "chart.svg", imported("export"):
        assert stat.S_IMODE(os.stat(path).st_mode) == mode, path


def test_a_bad_mode_is_refused_before_the_program_runs(monkeypatch):
    monkeypatch.setenv("PAYOFF_FILE_MODE", "rw")
    assert "PAYOFF_FILE_MODE" in payoff("record", "touch", "ran", status=125).stderr
    assert not Path("ran").exists()


def test_a_source_is_read_only_if_proven_or_pointed_at(record):
    Path("p.c").write_text(PROGRAM)
    tool("gcc", "-O1", "-g", "p.c", "-o", "p")
    run = record("./p", options=["--no-source"])
    assert "PRIVATE" in payoff("annotate", run).stdout
    Path("p.c").write_text(PROGRAM + "\n")
    for forgery in "", "UPDATE file SET digest = NULL":
        shown = payoff("annotate", alter(run, forgery)).stdout
        assert "PRIVATE" not in shown and "--source-map" in shown
    assert "PRIVATE" in payoff("annotate", run, "--source-map", f"{Path.cwd()}=.").stdout


@pytest.mark.parametrize("name", ["../key.c", "link.c", ".ssh/key.c"])
def test_a_path_cannot_leave_the_folder_that_was_pointed_at(name):
    Path("tree/.ssh").mkdir(parents=True)
    for path in "key.c", "tree/.ssh/key.c":
        Path(path).write_text("PRIVATE\n")
    Path("tree/link.c").symlink_to("../key.c")
    run = make_run({(at("work", 1, name),): 100})
    shown = payoff("annotate", run, "--function", "work", "--source-map", "/src=tree").stdout
    assert "PRIVATE" not in shown and "not shown" in shown


@pytest.mark.parametrize("name, is_read", [
    ("project/src/a.c", True), ("project/build/id_rsa", False), ("project/.keys/a.c", False),
    ("elsewhere/a.c", False)])
def test_a_profile_can_name_only_the_projects_sources(name, is_read, monkeypatch):
    source = Path(name).resolve()
    for folder in "project/.git", "project/build", source.parent:
        Path(folder).mkdir(parents=True, exist_ok=True)
    source.write_text("PRIVATE\n")
    monkeypatch.chdir("project/build")
    Path("profile").write_text(f"events: Ir\nfl={source}\nfn=f\n1 5\n")
    run = imported("profile")
    assert ("PRIVATE" in payoff("annotate", run, "--function", "f").stdout) == is_read
    assert ("--source-map" in notes(run)) != is_read
    run = imported("profile", "--source-map", f"{source.parent}={source.parent}")
    assert "PRIVATE" in payoff("annotate", run, "--function", "f").stdout


def test_a_binary_can_name_only_sources():
    Path("id_rsa").write_text("PRIVATE\n" * 9)
    Path("p.c").write_text('#line 1 "id_rsa"\n' + PROGRAM)
    tool("gcc", "-O1", "-g", "p.c", "-o", "p")
    shown = payoff("loops", "p", "--function", "main").stdout
    assert "id_rsa" in shown and "PRIVATE" not in shown


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file that another user owns")
def test_another_users_settings_are_ignored():
    with plain_user() as user:
        user.copy(make_run({"main": 100}))
        (user.folder / ".payoffrc").write_text("[keys]\nfunction = 'innocent'")
        shown = user.run(user.payoff, "report").stdout
    assert "innocent" not in shown and "another user owns it" in " ".join(shown.split())


def test_settings_that_change_something_built_in_are_announced():
    run = make_run({"main": 100})
    Path(".payoffrc").write_text("[keys]\nmine = 1\n[view ours]\nby = mine")
    assert "payoffrc" not in notes(run)
    Path(".payoffrc").write_text("[keys]\nFunction = 'x'\n[metrics]\nBcm = 0\n[view lines]")
    words = "redefines the built-in key Function, metric Bcm and view lines."
    assert words in notes(run) and words in " ".join(payoff_json("diff", run, run)["notes"])
    assert "redefines" in payoff("export", run, "--to", "folded").stderr
