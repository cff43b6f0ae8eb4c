#!/usr/bin/env python3
"""Holds `sim curve` against a full run at its sizes, and prints a Markdown table.

Exits 1 if a curve is off by more than 0.5 points on average, or takes longer than three runs.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale_accuracy import write_trace

MOST_POINTS = 0.5
MOST_RUNS = 3
TIMINGS = 3


def cache(keys: dict[str, object], traffic: dict[str, object]) -> dict[str, object]:
    """A scenario of 10M requests to one group of keys."""
    return {
        "duration": "200s",
        "keys": {"cache": {"value_size": 200, **keys}},
        "traffic": {"app": {"rate": 50_000, "on_miss": "set", **traffic}},
    }


SCENARIOS = {
    "skewed": cache({"count": 1e6}, {"pick": {"zipf": 1.0}}),
    "flat": cache({"count": 1e6, "ttl": "30s", "jitter": "30s"}, {"pick": "uniform"}),
    "mixed": cache(
        {"count": 2e6, "ttl": "60s", "value_size": {"100": 90, "2000": 9, "50000": 1}},
        {"pick": {"zipf": 0.9}, "op": {"get": 90, "set": 5, "del": 5}},
    ),
    "small": cache({"count": 2e4, "ttl": "20s"}, {"pick": {"zipf": 1.1}}),
}
TRACE = "--trace trace.txt --rate 50000"
WORKLOADS = {
    "Zipf 1.0, 1M keys": "--scenario skewed.json",
    "Uniform, 1M keys, TTLs": "--scenario flat.json",
    "Zipf 0.9, 100 B to 50 kB, TTLs, writes and deletions": "--scenario mixed.json",
    "Zipf 1.1, 20k keys, TTLs": "--scenario small.json",
    "A trace, Zipf 0.8, 10M keys": TRACE,
    "The same with TTLs": f"{TRACE} --ttl 30s --jitter 30s",
}


def run(sim: Path, arguments: str, folder: Path) -> tuple[float, float]:
    """The wall and CPU seconds of a command."""
    command = [str(sim), *arguments.split(), "--no-charts", "--out", "out"]
    began, before = time.perf_counter(), os.times()
    finished = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False
    )
    wall, after = time.perf_counter() - began, os.times()
    if finished.returncode:
        sys.exit(finished.stderr)
    return wall, sum(after[2:4]) - sum(before[2:4])


def column(path: Path, name: str) -> list[str]:
    with path.open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def compare(name: str, sim: Path, arguments: str, every: int, folder: Path) -> bool:
    """Prints a row, and says whether it is within the allowances."""
    curve = min(run(sim, f"curve {arguments}", folder) for _ in range(TIMINGS))
    sizes = column(folder / "out" / "curve.csv", "maxmemory_bytes")
    estimates = column(folder / "out" / "curve.csv", "hit_rate")
    errors, runs = [], []
    for size, estimate in zip(sizes[::every], estimates[::every]):
        runs.append(run(sim, f"{arguments} --set maxmemory={size}", folder))
        (full,) = column(folder / "out" / "summary.csv", "hit_rate")
        errors.append(100 * abs(float(estimate) - float(full)))
    wall, cpu = (statistics.median(times) for times in zip(*runs))
    mean = statistics.mean(errors)
    figures = (mean, max(errors), curve[0], wall, curve[0] / wall, curve[1] / cpu)
    print(f"| {name} | {' | '.join(f'{it:.2f}' for it in figures)} |", flush=True)
    return mean <= MOST_POINTS and curve[0] <= MOST_RUNS * wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", nargs="?", type=Path, default="target/release/sim")
    parser.add_argument("--policy", default="allkeys-lru")
    parser.add_argument("--every", type=int, default=1, help="run every Nth size")
    options = parser.parse_args()
    print(
        "| Workload | Mean error | Worst | Curve, s | A run, s | In runs | In CPU time |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    holds = True
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_trace(folder / "trace.txt")
        for name, scenario in SCENARIOS.items():
            (folder / f"{name}.json").write_text(json.dumps(scenario))
        for name, arguments in WORKLOADS.items():
            arguments += f" --set maxmemory-policy={options.policy}"
            sim = options.sim.resolve()
            holds &= compare(name, sim, arguments, options.every, folder)
    sys.exit(0 if holds else 1)


if __name__ == "__main__":
    main()
