"""--format gcc, sarif and markdown, on runs whose names are hostile."""

import html
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest

from harness import payoff, payoff_json, tool
from run_builder import RunBuilder, at
from trying import CLAIM, LINE, write_project

HOSTILE = ["<img src=x>", "[a](http://b.example)", "@someone", "#1", "GH-2", "a|b", "a\\|b", "``c`",
           "**d**", "_e_", "~~f~~", "www.g.example", ":smile:", "$h$", "&amp;", "{0}", "/close"]
NAME = " ".join(HOSTILE)
FILE = "a b/#1 100%?.c"
SARIF_SCHEMA = os.environ.get("PAYOFF_SARIF_SCHEMA")


def hot_run(path="made.payoff", function=NAME, file=FILE, line=2, samples=2000):
    """Nearly all of its time is in malloc, called from one line."""
    run = RunBuilder(command=f"./prog {NAME}", label="1. ```\n# heading", elapsed=samples * 10**6)
    run.sample([at("main", line and 9), at(function, line, file),
                at("malloc", module="libc.so.6")], samples)
    return run.source(file, "", "``` <b>work</b>").save(path)


def rendered(markdown):
    """The text that GitHub would show. Outside code, nothing may be left for it to act on."""
    extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough"]
    page = tool("cmark-gfm", "--unsafe", *extensions, input=markdown)
    tags = {"p", "strong", "code", "pre", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"</?(\w+)", page)) <= tags
    prose = re.sub(r"<code>.*?</code>|<[^>]*>", "", page, flags=re.DOTALL)
    assert not re.search(r"[@#$*`|/]|GH-|:\w", prose)
    return html.unescape(re.sub(r"<[^>]*>", "", page)), page


def test_gcc_s_form_has_a_warning_for_each_finding():
    run = hot_run(function="two\nlines\x1b[31m")
    (finding,) = payoff_json("advise", run)["findings"]
    lines = payoff("advise", "--format", "gcc", run).stdout.splitlines()
    assert lines[0].startswith(f"/src/{FILE}:2: warning: {finding['cause']} in two\\x0alines\\x1b")
    assert "100% of the time (measured)" in lines[0]
    assert lines[1:] and all(re.match(r"/src/.*\.c:\d+: note: ", line) for line in lines[1:])


def test_a_finding_with_no_line_is_put_at_its_module():
    run = hot_run(line=None)
    assert re.match(r"[\w.]+: warning: ", payoff("advise", "--format", "gcc", run).stdout)
    assert "region" not in place_of(sarif(run)["results"][0])


def sarif(run, **options):
    (only,) = json.loads(payoff("advise", "--format", "sarif", run, **options).stdout)["runs"]
    return only


def place_of(result):
    return result["locations"][0]["physicalLocation"]


def test_sarif_has_the_place_and_the_figures_and_no_link():
    run = hot_run()
    (finding,) = payoff_json("advise", run)["findings"]
    log = sarif(run)
    (result,) = log["results"]
    assert [rule["id"] for rule in log["tool"]["driver"]["rules"]] == [result["ruleId"]]
    assert result["properties"] == {key: finding[key] for key in ("share", "speedup", "basis")}
    assert place_of(result) == {"artifactLocation": {"uri": "file:///src/a%20b/%231%20100%25%3F.c"},
                                "region": {"startLine": 2}}
    assert "{{0}}" in result["message"]["text"] and "](" not in result["message"]["text"]
    assert result["locations"][0]["logicalLocations"][0]["name"] == NAME


def test_a_file_in_the_current_folder_is_named_from_there():
    run = hot_run()
    tool("sqlite3", run, f"update file set path = '{Path.cwd()}' || path")
    assert payoff("advise", "--format", "gcc", run).stdout.startswith(f"src/{FILE}:2: ")
    artifact = place_of(sarif(run)["results"][0])["artifactLocation"]
    assert (unquote(artifact["uri"]), artifact["uriBaseId"]) == (f"src/{FILE}", "%SRCROOT%")


@pytest.mark.parametrize("changes", [{}, {"line": None}, {"samples": 1}, {"function": b"\xff"}])
def test_sarif_passes_its_schema(changes):
    if not SARIF_SCHEMA:
        pytest.skip("set PAYOFF_SARIF_SCHEMA to OASIS's sarif-schema-2.1.0.json")
    log = json.loads(payoff("advise", "--format", "sarif", hot_run(**changes)).stdout)
    jsonschema.validate(log, json.loads(Path(SARIF_SCHEMA).read_text()))


def test_findings_in_markdown_keep_every_name_as_text():
    text, _ = rendered(payoff("advise", "--format", "markdown", hot_run()).stdout)
    assert NAME in text and "``` <b>work</b>" in text


def test_a_diff_in_markdown_has_a_table_and_its_verdict():
    done = payoff("diff", "--format", "markdown", "--fail-over", "time=10", "--by", "stack",
                  hot_run("a.payoff"), hot_run("b.payoff", samples=4000), status=1)
    text, page = rendered(done.stdout)
    assert text.strip().startswith("Failed: time grew by 100%") and f"./prog {NAME}" in text
    cells = [html.unescape(re.sub("<.*?>", "", cell)) for cell in re.findall("<td.*</td>", page)]
    stack = f"main;{NAME.replace(';', ',')};malloc"
    assert cells == ["2.000 s", "4.000 s", "2.000 s", "grew 100%", stack]


def test_tries_in_markdown_keep_commands_and_logs_as_text():
    write_project()
    versus = f"sh -c 'echo \"$0\" >&2; exit 1' '{NAME}'"
    done = payoff("try", "--quiet", "--format", "markdown", *CLAIM, "--build", LINE,
                  "--flags=-DHALF", "--versus", versus, "./tried")
    text, page = rendered(done.stdout)
    assert "x faster" in text.splitlines()[0] and versus in text
    assert html.escape(NAME, quote=False) in re.search("<pre>.*</pre>", page, re.DOTALL)[0]


@pytest.mark.parametrize("arguments, words", [
    (["advise", "--format", "json"], "use --json"),
    (["advise", "--format", "gcc", "--csv"], "just one"),
    (["diff", "--format", "sarif", "a", "b"], "text|markdown"),
])
def test_a_wrong_format_is_explained(arguments, words):
    assert words in payoff(*arguments, status=2).stderr
