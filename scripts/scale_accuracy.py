#!/usr/bin/env python3
"""Compares runs at --scale 1/100 with full ones, and prints a Markdown table.

Exits 1 if stale memory is off by more than 5%, or the hit rate by more than 1 point.
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
from pathlib import Path

TRACE_ROWS = 10_000_000
TRACE_KEYS = 10_000_000
TRACE_ALPHA = 0.8

WORKLOADS = {
    "A wave of 1M keys": "--scenario mass_expiry --set expiration=combined"
    " --set traffic.profile_reads.rate=8e4 --set traffic.cache_reads.rate=2e4",
    "300k cold keys among 4M": "--scenario cold_keys --set expiration=combined"
    " --set hz=100 --set keys.accounts.count=4e6 --set keys.exports.count=3e5",
    "50k new keys a second": "--scenario twitter_write_once --set version=7.2"
    " --set traffic.writes.rate=5e4",
    "Zipf 1.1, mixed TTLs, LRU": "--scenario twitter_mixed_ttls --set maxmemory=4gb"
    " --set traffic.requests.rate=5e4 --set duration=8m --set warmup=4m",
    "A trace, Zipf 0.8": "--trace trace.txt --rate 50000 --ttl 30s --jitter 30s",
}


def write_trace(path: Path) -> None:
    """A list of keys whose popularity follows a power law."""
    draw = random.Random(1).random
    exponent = 1 / (1 - TRACE_ALPHA)
    keys = (int(TRACE_KEYS * draw() ** exponent) for _ in range(TRACE_ROWS))
    with path.open("w") as file:
        file.writelines(f"key:{key}\n" for key in keys)


def summary(sim: Path, arguments: str, scale: str, folder: Path) -> dict[str, str]:
    output = ["--scale", scale, "--no-charts", "--out", "out"]
    command = [str(sim), *arguments.split(), *output]
    finished = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False
    )
    if finished.returncode:
        sys.exit(finished.stderr)
    with (folder / "out" / "summary.csv").open(newline="") as file:
        return next(csv.DictReader(file))


def compare(name: str, full: dict[str, str], sample: dict[str, str]) -> bool:
    """Prints a row, and says whether it is within the tolerances."""
    cells, holds = [name], True
    for metric in ("stale_bytes_mean", "stale_bytes_peak"):
        error = 100 * (float(sample[metric]) / float(full[metric]) - 1)
        cells += [f"{float(full[metric]) / 2**20:.0f} MiB", f"{error:+.1f}%"]
        holds &= abs(error) <= 5
    if full["hit_rate"]:
        points = 100 * (float(sample["hit_rate"]) - float(full["hit_rate"]))
        cells += [f"{float(full['hit_rate']):.1%}", f"{points:+.2f}"]
        holds &= abs(points) <= 1
    else:
        cells += ["", ""]
    print(f"| {' | '.join(cells)} |", flush=True)
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", nargs="?", type=Path, default="target/release/sim")
    sim = parser.parse_args().sim.resolve()
    print("| Workload | Mean stale | Error | Peak stale | Error | Hit rate | Points |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    holds = True
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_trace(folder / "trace.txt")
        for name, arguments in WORKLOADS.items():
            full = summary(sim, arguments, "1", folder)
            holds &= compare(name, full, summary(sim, arguments, "1/100", folder))
    sys.exit(0 if holds else 1)


if __name__ == "__main__":
    main()
