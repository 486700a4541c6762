"""What the benchmarks share: running a command with a stopwatch, and printing figures."""

import json
import os
import statistics
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence, Union

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
PAYOFF = ROOT / "build" / "payoff"

Command = Sequence[Union[str, Path]]


@dataclass
class Usage:
    elapsed: float  # seconds
    cpu: float  # seconds, with descendants
    peak_mib: float  # resident, of the command's own process
    ended: float  # seconds since 1970


def prepare() -> None:
    """Installs the peers and builds payoff."""
    os.environ["DEBUGINFOD_URLS"] = ""
    subprocess.run([ROOT / "scripts/install-packages", "bench"], check=True)
    subprocess.run([ROOT / "scripts/build"], check=True, stdout=subprocess.DEVNULL)


def watch_peak(pid: int, has_ended: threading.Event, peaks: list[float]) -> None:
    # The peak in rusage would be that of the largest descendant.
    while not has_ended.wait(0.02):
        try:
            status = Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return
        peaks += [int(line.split()[1]) / 1024 for line in status.splitlines()
                  if line.startswith("VmHWM:")]


def run(command: Command, watches_memory: bool = False) -> Usage:
    """Runs a command with its output discarded. It must succeed."""
    began = time.monotonic()
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    has_ended = threading.Event()
    peaks: list[float] = []
    if watches_memory:
        threading.Thread(target=watch_peak, args=(process.pid, has_ended, peaks)).start()
    _, status, usage = os.wait4(process.pid, 0)
    elapsed = time.monotonic() - began
    has_ended.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, [str(word) for word in command])
    return Usage(elapsed, usage.ru_utime + usage.ru_stime,
                 max(peaks, default=usage.ru_maxrss / 1024), time.time())


def output(command: Command) -> str:
    return subprocess.run(command, check=True, text=True, errors="replace",
                          stdin=subprocess.DEVNULL, capture_output=True).stdout


def payoff_json(command: str, *arguments: Union[str, Path]) -> Any:
    return json.loads(output([PAYOFF, command, "--json", *arguments]))


def paired_ratios(baseline: Command, others: Mapping[str, Command], rounds: int,
                  figure: Callable[[Usage], float]) -> dict[str, list[float]]:
    """Each command's figure over the mean of the baseline's just before and just after it.

    A shared machine changes speed from one second to the next, so only neighbours are compared.
    """
    ratios: dict[str, list[float]] = {name: [] for name in others}
    before = figure(run(baseline))
    for _ in range(rounds):
        for name, command in others.items():
            value = figure(run(command))
            after = figure(run(baseline))
            ratios[name].append(value / ((before + after) / 2))
            before = after
    return ratios


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range."""
    return (f"{statistics.median(values):.{digits}f} "
            f"({min(values):.{digits}f}-{max(values):.{digits}f})")


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {name.strip(): value.strip() for name, _, value in
             (line.partition(":") for line in lines)}
    user = "root" if os.geteuid() == 0 else "a plain user"
    return (f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']}), "
            f"{len(os.sched_getaffinity(0))} CPUs, Linux {os.uname().release}, as {user}")


def print_table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown, ready for docs/performance.md."""
    print(f"\n{title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(row) + " |", flush=True)
