"""Described processors: their sysfs folders, and a stand-in for a kernel with counters."""

import json
import os
from pathlib import Path

import pytest

HARDWARE, CACHE, RAW, ATOM, IBS = 0, 3, 4, 10, 11

INTEL_CORE = {
    "type": RAW, "format/event": "config:0-7", "format/umask": "config:8-15",
    "format/inv": "config:23", "format/cmask": "config:24-31", "format/ldlat": "config1:0-15",
    "format/offcore_rsp": "config1:0-63",
    "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
}
AMD_CORE = {"type": RAW, "format/event": "config:0-7,32-35", "format/umask": "config:8-15"}
ZEN = {"cpu": AMD_CORE,
       "ibs_op": {"type": IBS, "format/swfilt": "config2:0", "format/cnt_ctl": "config:19"}}


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("a hybrid processor needs two CPUs")
    return cpus[:2]


def hybrid():
    big, small = two_cpus()
    return "GenuineIntel-6-151", {
        "cpu_core": {**INTEL_CORE, "cpus": big, "events/mem-loads-aux": "event=0x03,umask=0x82"},
        "cpu_atom": {**INTEL_CORE, "type": ATOM, "cpus": small,
                     "events/mem-loads": "event=0xd0,umask=0x5,ldlat=3"}}


PROCESSORS = {
    "none": lambda: ("GenuineIntel-6-85", {}),
    "haswell": lambda: ("GenuineIntel-6-63", {"cpu": INTEL_CORE}),
    "skylake": lambda: ("GenuineIntel-6-85", {"cpu": {**INTEL_CORE, "caps/pmu_name": "skylake"}}),
    "icelake": lambda: ("GenuineIntel-6-106", {"cpu": {**INTEL_CORE, "caps/pmu_name": "icelake"}}),
    "sapphire": lambda: ("GenuineIntel-6-143", {"cpu": INTEL_CORE}),
    "zen1": lambda: ("AuthenticAMD-23-1", ZEN),
    "zen2": lambda: ("AuthenticAMD-23-49", ZEN),
    "zen3": lambda: ("AuthenticAMD-25-1", ZEN),
    "zen5": lambda: ("AuthenticAMD-26-2", ZEN),
    "hybrid": hybrid,
}


class Described:
    """Pass `environment` to payoff, then ask what it `opened()`."""

    def __init__(self, shim, name, **settings):
        processor, units = PROCESSORS[name]()
        folder = Path(f"pmus-{name}").resolve()
        files = {f"{unit}/{file}": text for unit in units for file, text in units[unit].items()}
        for file, text in {"processor": processor, **files}.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(f"{text}\n")
        if name == "hybrid":
            settings["core_cpu"], settings["atom_cpu"] = two_cpus()
        self.log = folder / "log"
        self.log.write_text("")
        self.environment = {
            **os.environ, "PAYOFF_PMUS": str(folder), "LD_PRELOAD": str(shim),
            "FAKE_PMU_LOG": str(self.log),
            **{f"FAKE_PMU_{key.upper()}": str(value) for key, value in settings.items()}}

    def opened(self):
        """The hardware events that were opened on the program, and not just tried."""
        events = [json.loads(line) for line in self.log.read_text().splitlines()]
        return [event for event in events if event["pid"] > 0]

    def codes(self):
        return {(event["type"], event["config"]) for event in self.opened()}
