"""Installs and packages the existing build, and uses the result as a plain user."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT, TESTS, payoff, tool
from plain_user import plain_user

MANUAL = BUILD / "packaging"


def commands():
    return re.findall(r"^  (\w+)  ", payoff("--help").stdout, re.MULTILINE)


def options_of(command):
    terms = re.findall(r"^  (?:(-\w), )?(-[\w-]+)", payoff(command, "--help").stdout, re.MULTILINE)
    return {name for term in terms for name in term} - {"", "-h"}


def test_an_installation_serves_a_plain_user(build):
    with plain_user() as user:
        prefix = user.folder / "any prefix é"
        tool("cmake", "--install", BUILD, "--prefix", prefix)
        (library,) = prefix.glob("**/libpayoff.a")
        user.run("gcc", "-g", "-O2", user.copy(TESTS / "programs/installed_user.c"), "-o", "user",
                 f"-I{prefix}/include", f"-L{library.parent}", "-lpayoff")
        installed = prefix / "bin/payoff"
        done = user.run(installed, "--budget", "0", "./user")
        assert done.stdout == "done\n" and "churn" in done.stderr
        assert "the region" in user.run(installed, "report", "--by", "region").stdout
        user.run(installed, "html", "-o", "page.html")
        assert "main.js" in (user.folder / "page.html").read_text()
        assert (prefix / "share/man/man1/payoff.1.gz").exists()
        assert (prefix / "share/bash-completion/completions/payoff").exists()


def test_the_debian_package_names_what_it_loads():
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    tool("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    (package,) = Path().glob("payoff_*_amd64.deb")
    depends = tool("dpkg-deb", "--field", package, "Depends")
    tool("dpkg-deb", "--extract", package, "root")
    needed = re.findall(r"NEEDED.*\[(lib.*)\]", tool("readelf", "-d", "root/usr/bin/payoff"))
    owners = tool("dpkg-query", "--search", *(f"*/x86_64-linux-gnu/{name}" for name in needed))
    assert "libsqlite3-0" in owners
    assert re.fullmatch(r".+ <.+@.+>\n", tool("dpkg-deb", "--field", package, "Maintainer"))
    assert set(re.findall(r"^([^:]+):amd64", owners, re.MULTILINE)) <= set(depends.replace(
        ",", " ").split())
    assert tool("root/usr/bin/payoff", "--version") == payoff("--version").stdout


def test_the_page_of_commands_is_current():
    assert (ROOT / "docs/commands.md").read_text() == (MANUAL / "commands.md").read_text(), \
        "remake it with: cmake --build build --target commands-page"


def test_the_man_page_has_every_option_under_its_command():
    if not shutil.which("groff"):
        pytest.skip("groff is not installed")
    done = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-P-cbou", MANUAL / "payoff.1"],
                          capture_output=True, encoding="utf-8", check=True)
    assert done.stderr == ""
    _, *parts = re.split(r"^   payoff (\w+) \[OPTIONS\]", done.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2]))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert options_of(command) - {"--help"} <= set(re.split(r"[\s,]+", text))


def completions(*words):
    script = 'source "$0"; COMP_WORDS=(payoff "$@"); COMP_CWORD=$#; _payoff; echo "${COMPREPLY[*]}"'
    return set(tool("bash", "-c", script, MANUAL / "completion.bash", *words).split())


def test_completion_offers_every_command_and_option():
    assert completions("") == {*commands(), "help"}
    for command in commands():
        assert completions(command, "-") == options_of(command)


@pytest.mark.parametrize("words, offered", [
    (["help", "rec"], {"record"}),
    (["--bud"], {"--budget"}),
    (["record", "--bud"], set()),
    (["record", "--sampler", ""], {"perf", "ptrace"}),
    (["record", "--sampler", "="], {"perf", "ptrace"}),
    (["record", "--sampler", "=", "pt"], {"ptrace"}),
    (["record", "--sampler", "=", "perf", "--pau"], {"--paused"}),
    (["record", "-o", ""], set()),
    (["record", "-F", "99", "sha256su"], {"sha256sum"}),
    (["sha256su"], {"sha256sum"}),
    (["./program", "--"], set()),
    (["report", "a.payoff", "--tr"], {"--tree"}),
    (["export", "--to", "c"], {"cachegrind", "callgrind"}),
    (["stat", "-g", "FLOPS"], {"FLOPS_DP", "FLOPS_SP"}),
    (["report", "--by", "modu"], {"module"}),
    (["diff", "--by", "=", "thread,modu"], {"thread,module"}),
    (["ctl", ""], {"pause", "resume"}),
    (["$(touch${IFS}oops)", "]", ""], set()),
])
def test_completion_follows_the_command_line(words, offered):
    assert completions(*words) == offered
    assert not Path("oops").exists()
