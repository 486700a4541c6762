"""The archive of scripts/package, in a root that has only glibc 2.28, as if on Linux 4.18."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, PAYOFF, TESTS, doctor_checks, report, tool
from trying import CLAIM, LINE, attempt, refusal, write_project

SYSROOT = BUILD / "glibc-2.28/x86_64-conda-linux-gnu/sysroot"
ABILITIES = {"perf", "ptrace", "snapshots", "simulator", "try"}
ENTER = 'for d in dev proc sys; do mount --rbind /$d $0/$d; done; exec unshare -R $0 -w /work "$@"'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    archives = list(BUILD.glob("payoff-*-x86_64-linux.tar.gz"))
    if not archives or archives[0].stat().st_mtime < PAYOFF.stat().st_mtime:
        pytest.skip("the archive is missing or out of date; run scripts/package")
    folder = tmp_path_factory.mktemp("root")
    for name in ("dev", "payoff", "proc", "sys", "tmp", "work"):
        (folder / name).mkdir()
    tool("tar", "-xf", archives[0], "-C", folder / "payoff", "--strip-components=1")
    return folder


class OldSystem:
    def __init__(self, root, refuser):
        self.root = root
        self.namespaces = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
        self.refuser = refuser

    def compile(self, source, name, *flags):
        libraries = SYSROOT / "usr/lib64"
        tool("gcc", f"--sysroot={SYSROOT}", f"-B{libraries}", f"-L{libraries}", "-g", "-O2",
             TESTS / "programs" / source, "-o", self.root / "work" / name, *flags)

    def payoff(self, *arguments, errno="ENOSYS"):
        return tool(self.refuser, errno, *self.namespaces, "sh", "-ec", ENTER, self.root,
                    "/payoff/bin/payoff", *arguments, stdin=subprocess.DEVNULL,
                    env={"HOME": "/work", "PATH": os.defpath})


@pytest.fixture(scope="module")
def old(root, build):
    if not SYSROOT.exists():
        pytest.skip("glibc 2.28 is missing; scripts/test fetches it where there is micromamba")
    system = OldSystem(root, build("old_kernel.c"))
    if subprocess.run([*system.namespaces, "true"]).returncode:
        pytest.skip("mount namespaces are refused here")
    shutil.copytree(SYSROOT / "lib64", root / "lib64", symlinks=True)
    return system


def test_it_needs_no_library_and_has_the_manual_and_each_licence(root):
    top = root / "payoff"
    assert "NEEDED" not in tool("readelf", "-d", top / "bin/payoff")
    assert (top / "docs/installing.md").exists() and (top / "include/payoff.h").exists()
    listed = re.findall(r"^  (\S+): ", (top / "licences/README").read_text(), re.MULTILINE)
    assert {"libc6-dev", "libdw-dev", "libsqlite3-dev", "libzydis-dev"} <= set(listed)
    for package in listed:
        text = (top / "licences" / package).read_text(errors="replace")
        for name in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", text):
            assert (top / "licences/common" / name).exists(), package


@pytest.mark.parametrize("errno", ["ENOSYS", "EPERM"])
def test_every_ability_that_this_machine_has_works_there(old, errno):
    def working(output):
        return {check["name"] for check in json.loads(output)["checks"] if check["works"]}
    here = {name for name, check in doctor_checks().items() if check["works"]}
    assert here & ABILITIES <= working(old.payoff("doctor", "--json", errno=errno))


def test_the_heap_is_tracked_through_a_fork_and_an_exec(old):
    old.compile("forks_and_execs.c", "größe")
    old.payoff("record", "-o", "heap.payoff", "./größe")
    sizes = old.payoff("sql", "--csv", "heap.payoff", "select bytes >> 20 from heap_use")
    assert sorted(sizes.split()[-3:]) == ["1", "2", "4"]
    assert "größe" in old.payoff("report", "heap.payoff", "--by", "module")


def test_the_markers_link_and_work(old):
    top = old.root / "payoff"
    old.compile("installed_user.c", "marked", f"-I{top}/include", f"-L{top}/lib", "-lpayoff")
    assert old.payoff("record", "-o", "marked.payoff", "./marked") == "done\n"
    assert report(old.root / "work/marked.payoff", "region")[0]["region"] == "the region"


def test_try_needs_no_seccomp_listener(build):
    wrapper = [build("old_kernel.c"), "ENOSYS"]
    write_project()
    Path("input").write_text("removed by each run")
    result = attempt("--build", LINE, "--flags", "-DHALF", *CLAIM, "./tried", "input",
                     wrapper=wrapper)
    assert result["best"]["speedup"] == pytest.approx(2) and Path("input").exists()
    Path("script").write_text(f"echo lost > {Path('input').resolve()}")
    assert "which payoff refused" in refusal("sh", "script", wrapper=wrapper)
    assert Path("input").read_text() == "removed by each run"
