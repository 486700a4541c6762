"""Records as a user with no privileges, whoever runs the tests."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import PAYOFF

NOBODY = 65534


class PlainUser:
    """Works in a folder of its own, since the build and the tests' folders may be closed to it."""

    def __init__(self, folder):
        self.folder = folder
        self.payoff = self.copy(PAYOFF)

    def copy(self, program):
        copied = Path(shutil.copy(program, self.folder))
        copied.chmod(0o755)
        return copied

    def run(self, *command):
        identity = dict(user=NOBODY, group=NOBODY, extra_groups=[]) if os.geteuid() == 0 else {}
        done = subprocess.run(command, cwd=self.folder, text=True, timeout=120,
                              env={**os.environ, "HOME": str(self.folder)},
                              stdin=subprocess.DEVNULL, capture_output=True, **identity)
        assert done.returncode == 0, done.stderr
        return done

    def record(self, *command, sampler, wrapper=()):
        """Gives the run file and the program's output."""
        run = self.folder / "plain.payoff"
        return run, self.run(*wrapper, self.payoff, "record", "--quiet", "-o", run, "--sampler",
                             sampler, "--", *command).stdout


@contextlib.contextmanager
def plain_user():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        if os.geteuid() == 0:
            os.chown(name, NOBODY, NOBODY)
        yield PlainUser(Path(name))
