"""Help, the version, and the statuses of wrong usage."""

import os
import re
import shlex

from harness import payoff


def commands():
    return re.findall(r"^  (\w+)  +[A-Z]", payoff("--help").stdout, re.MULTILINE)


def test_every_command_has_help_whose_examples_use_its_real_options():
    assert {"run", "record", "report", "annotate", "diff", "sql", "runs"} <= set(commands())
    helps = {command: payoff(command, "--help").stdout for command in commands()}
    usages = {command: text.split("\nExamples:\n")[0] for command, text in helps.items()}
    for command, text in helps.items():
        assert text == payoff("help", command).stdout
        usage, examples = text.split("\nExamples:\n")
        assert usage.startswith(f"Usage: payoff {command} ") and "payoff " in examples
        assert max(len(line) for line in usage.splitlines()) <= 80
        for example in examples.splitlines():
            words = shlex.split(example.split(" -- ")[0].partition("payoff ")[2].split("|")[0])
            shown = words[0] if words and words[0] in usages else command
            for word in words:
                assert not word.startswith("--") or word.split("=")[0] in usages[shown], example


def test_the_version():
    assert re.fullmatch(r"payoff \d+\.\d+\.\d+\n", payoff("--version").stdout)


def test_no_arguments_is_wrong_usage():
    assert payoff(status=2).stderr.startswith("Usage: ")


def test_a_mistyped_command_is_recognised():
    assert "Nearest: report" in payoff("help", "reprot", status=2).stderr


def test_a_command_with_a_programs_name_says_how_to_profile_that():
    hint = "payoff run -- diff"
    assert hint in payoff("diff", "-u", "a.txt", "b.txt", status=2).stderr
    assert hint in payoff("diff", "/etc/passwd", "/etc/group", status=1).stderr
    assert hint not in payoff("diff", "a.payoff", "b.payoff", status=1).stderr
    payoff("record", "--quiet", "--", "diff", "/etc/passwd", "/etc/group", status=1)
    assert os.listdir() == ["diff.1.payoff"]


def test_a_function_in_place_of_a_run_is_recognised():
    assert "use --function" in payoff("annotate", "main", status=2).stderr
