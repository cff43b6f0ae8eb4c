#!/usr/bin/env python3
"""Times `sim` on the workloads of docs/performance.md: wall time, CPU time and peak memory.

usage: time_workloads.py SIM [PART...]   runs the rows whose names contain a PART, or all
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Scenario = dict[str, Any]
Row = tuple[str, Scenario | str, list[str]]

VERSIONS = ["5.0", "6.2", "7.0", "7.4", "8.8", "9.1"]
STRATEGIES = ["timer", "lazy", "periodic", "indexed"]
POLICIES = ["noeviction", "allkeys-lfu", "allkeys-random", "volatile-lru"]
POLICIES += ["volatile-lfu", "volatile-random", "volatile-ttl", "exact-lru"]


def cache(keys: int = 10**6, seconds: int = 100, groups: int = 1) -> Scenario:
    """Cache-aside reads at 100,000 a second, with TTLs and room for a tenth of the keys."""
    group = {"count": keys // groups, "key_size": 20, "value_size": 100}
    reads = {"op": "get", "rate": 1e5 / groups, "pick": {"zipf": 1}, "on_miss": "set"}
    names = [f"g{index}" for index in range(groups)]
    return {
        "duration": f"{seconds}s",
        "server": {"maxmemory": 22 * keys + 10**6, "maxmemory-policy": "allkeys-lru"},
        "keys": {name: group | {"ttl": "10s", "jitter": "10s"} for name in names},
        "traffic": {name: reads | {"keys": name} for name in names},
    }


def quiet(keys: int, ttl: str, duration: str, jitter: str = "0s") -> Scenario:
    group = {"count": keys, "ttl": ttl, "jitter": jitter, "preload": True}
    return {"duration": duration, "keys": {"all": group}}


def rows() -> Iterator[Row]:
    yield "cache: 10M requests over 1M keys", cache(), []
    for name, values in [
        ("version", VERSIONS),
        ("expiration", STRATEGIES),
        ("maxmemory-policy", POLICIES),
    ]:
        for value in values:
            yield f"cache: {value}", cache(), ["--set", f"{name}={value}"]
    yield "cluster: 3 nodes", cache(), ["--set", "nodes=3", "--set", "maxmemory=9mb"]
    per_slot = ["--set", "nodes=3", "--set", "maxmemory=11mb", "--set", "version=8.8"]
    yield "cluster: 3 nodes, tables per slot", cache(), per_slot
    yield "cluster: 1 replica", cache(), ["--set", "replicas=1"]
    yield "mass_expiry with charts and report", "mass_expiry", []
    for version in ["7.2", "6.2", "5.0"]:
        week = quiet(10**6, "30d", "7d")
        yield f"quiet week: {version}", week, ["--set", f"version={version}"]
    weeks = cache(keys=50 * 10**6, seconds=14 * 86400)
    weeks["keys"]["g0"] |= {"ttl": "1h", "jitter": "10m"}
    yield "two weeks at 1/100", weeks, ["--set=traffic.g0.rate=5e4", "--scale=1/100"]
    yield "100M keys loaded and expired", quiet(10**8, "1m", "1h", "10m"), []
    yield "growth: 10x keys", cache(keys=10**7), []
    yield "growth: 10x requests", cache(seconds=1000), []
    yield "growth: 10 groups", cache(groups=10), []
    yield "growth: 100 groups", cache(groups=100), []
    for step in ["10ms", "1ms"]:
        yield f"growth: a sample every {step}", cache(), [f"--set=sample_every={step}"]
    for points in [10, 100]:
        values = [str(hz + 1) for hz in range(points)]
        yield (
            f"growth: {points} points",
            cache(seconds=3),
            [f"--sweep=hz={','.join(values)}"],
        )
    for jobs in ["1", "2"]:
        yield f"sweep of 8: {jobs} jobs", cache(), ["--repeats=8", "--jobs", jobs]


def measure(sim: str, scenario: Scenario | str, options: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(scenario, str):
            path = Path(folder, "scenario.json")
            path.write_text(json.dumps(scenario))
            scenario, options = str(path), [*options, "--no-charts"]
        command = [sim, "--scenario", scenario, "--out", f"{folder}/out", *options]
        with tempfile.TemporaryFile("w+") as log:
            began = time.perf_counter()
            process = subprocess.Popen(command, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
            if status != 0:
                log.seek(0)
                sys.exit(log.read())
    cpu = usage.ru_utime + usage.ru_stime
    return f"{wall:7.2f} s {cpu:7.2f} s CPU {usage.ru_maxrss / 1024:6.0f} MiB"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sim, *parts = sys.argv[1:]
    for name, scenario, options in rows():
        if not parts or any(part in name for part in parts):
            print(f"{name:38}{measure(sim, scenario, options)}", flush=True)


if __name__ == "__main__":
    main()
