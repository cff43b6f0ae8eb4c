#!/usr/bin/env python3
"""Times `sim` beside libCacheSim, and beside a real server loading a dump.

Needs `pip install libcachesim numpy`, a release build, and `redis-server` for the dump.

`sim` is timed as a whole process, with all metrics on. libCacheSim is timed inside this process,
from opening the trace to the end of its native loop, so it pays nothing for Python's start-up. It
ignores sizes, and runs twice: as it comes, and with its hash table fitted to the cache, which can
be much faster.
Traces are generated once, into target/benchmark.
"""

import argparse
import csv
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import libcachesim  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
REQUESTS_PER_SECOND = 10_000
VALUE_SIZE = 100
MONITOR_LINES = 5_000_000
DUMP_KEYS = 5_000_000
PEER_DEFAULT_HASH_POWER = 24
# Each policy, and the peer's name for it.
POLICIES = {
    "allkeys-lru": "LRU",
    "allkeys-lfu": "LFU",
    "fifo": "FIFO",
    "clock": "Clock",
    "sieve": "Sieve",
    "s3-fifo": "S3FIFO",
    "arc": "ARC",
    "2q": "TwoQ",
    "lirs": "LIRS",
    "w-tinylfu": "WTinyLFU",
    "gdsf": "GDSF",
    "belady": "Belady",
}
RECORD = np.dtype([("time", "<u4"), ("id", "<u8"), ("size", "<u4"), ("next", "<i8")])


@dataclass(frozen=True)
class Zipf:
    """Independent requests for objects of Zipf popularity."""

    alpha: float
    requests: int
    objects: int

    @property
    def name(self) -> str:
        return f"zipf{self.alpha}"

    def draw(self) -> NDArray[np.int64]:
        random = np.random.default_rng(1)
        cumulative = np.cumsum(
            np.arange(1, self.objects + 1, dtype=np.float64) ** -self.alpha
        )
        ranks = np.searchsorted(
            cumulative, random.random(self.requests) * cumulative[-1]
        )
        return np.asarray(random.permutation(self.objects)[ranks] + 1)


SKEWED = Zipf(1.0, 10_000_000, 1_000_000)
FLAT = Zipf(0.8, 20_000_000, 10_000_000)


@dataclass(frozen=True)
class Timing:
    """One run, in seconds."""

    wall: float
    cpu: float
    miss_ratio: float | None = None


@dataclass(frozen=True)
class Bench:
    """What to time, and how often."""

    sim: Path
    server: str
    data: Path
    repeats: int

    def best(self, run: Callable[[], Timing]) -> Timing:
        return min((run() for _ in range(self.repeats)), key=lambda timing: timing.wall)

    def cached(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self.data / name
        if not path.exists():
            print(f"generating {path}", file=sys.stderr)
            self.data.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f"{name}.part")
            write(unfinished)
            unfinished.rename(path)
        return path


def write_records(zipf: Zipf, path: Path) -> None:
    records = np.empty(zipf.requests, RECORD)
    records["time"] = np.arange(zipf.requests) // REQUESTS_PER_SECOND
    records["id"] = ids = zipf.draw()
    records["size"] = VALUE_SIZE
    by_id = np.argsort(ids, kind="stable")
    is_repeated = ids[by_id[1:]] == ids[by_id[:-1]]
    records["next"] = -1
    records["next"][by_id[:-1][is_repeated]] = by_id[1:][is_repeated] + 1
    records.tofile(path)


def write_objects_seen(zipf: Zipf, path: Path) -> None:
    path.write_text(str(np.count_nonzero(np.bincount(zipf.draw()))))


def write_csv(zipf: Zipf, path: Path) -> None:
    with path.open("w") as file:
        file.write("time,key,size\n")
        for index, key in enumerate(zipf.draw().tolist()):
            file.write(f"{index // REQUESTS_PER_SECOND},{key},{VALUE_SIZE}\n")


def write_monitor(path: Path) -> None:
    """Four reads to a write, at 50,000 commands a second."""
    write = f'"SET" "user:{{}}" "{"x" * VALUE_SIZE}" "EX" "30"'
    with path.open("w") as file:
        file.write("OK\n")
        for index, key in enumerate(SKEWED.draw()[:MONITOR_LINES].tolist()):
            seconds, micros = divmod(1_700_000_000_000_000 + index * 20, 1_000_000)
            command = ('"GET" "user:{}"' if index % 5 else write).format(key)
            file.write(f"{seconds}.{micros:06} [0 10.0.0.5:50112] {command}\n")


def ask(connection: socket.socket, *words: str) -> bytes:
    """Sends a command whose reply is one line."""
    items = "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
    connection.sendall(f"*{len(words)}\r\n{items}".encode())
    return connection.recv(4096)


@contextmanager
def real_server(binary: str, dump: Path) -> Iterator[socket.socket]:
    """A server of our own on a private socket, once it has loaded `dump` if that exists."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        address = f"{folder}/socket"
        settings = ["--port", "0", "--unixsocket", address, "--save", ""]
        settings += ["--dir", str(dump.parent), "--dbfilename", dump.name]
        server = subprocess.Popen([binary, *settings], stdout=subprocess.DEVNULL)
        try:
            while connection.connect_ex(address) != 0:
                if server.poll() is not None:
                    sys.exit(f"{binary} did not start")
                time.sleep(0.005)
            while not ask(connection, "PING").startswith(b"+PONG"):
                time.sleep(0.005)
            yield connection
        finally:
            server.kill()
            server.wait()


def write_dump(binary: str, path: Path) -> None:
    """Strings, of which three in four expire over the next ten years."""
    script = f"""for i = ARGV[1], ARGV[1] + 99999 do
        redis.call('SET', 'user:' .. i, string.rep(redis.sha1hex(i), 3):sub(1, {VALUE_SIZE}))
        if i % 4 > 0 then redis.call('EXPIRE', 'user:' .. i, 86400 * (365 + i % 3285)) end
    end"""
    path.unlink(missing_ok=True)
    with real_server(binary, path) as connection:
        for first in range(0, DUMP_KEYS, 100_000):
            if (reply := ask(connection, "EVAL", script, "0", str(first))).startswith(
                b"-"
            ):
                sys.exit(reply.decode())
        ask(connection, "SAVE")


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_sim(binary: Path, *arguments: str | Path) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        command = [binary, *arguments, "--out", out, "--no-charts"]
        wall, cpu = time.perf_counter(), children_cpu()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        wall, cpu = time.perf_counter() - wall, children_cpu() - cpu
        if done.returncode != 0:
            sys.exit(done.stderr)
        with Path(out, "summary.csv").open() as summary:
            hit_rate = next(csv.DictReader(summary))["hit_rate"]
    return Timing(wall, cpu, 1 - float(hit_rate) if hit_rate else None)


def time_peer(trace: Path, policy: str, capacity: int, hash_power: int) -> Timing:
    options = libcachesim.ReaderInitParam(ignore_obj_size=True)
    kind = libcachesim.TraceType.ORACLE_GENERAL_TRACE
    if trace.suffix == ".csv":
        kind = libcachesim.TraceType.CSV_TRACE
        options.has_header = options.has_header_set = options.obj_id_is_num_set = True
        options.time_field, options.obj_id_field, options.obj_size_field = 1, 2, 3
    wall, cpu = time.perf_counter(), time.process_time()
    reader = libcachesim.TraceReader(str(trace), kind, options)
    cache = getattr(libcachesim, POLICIES[policy])(capacity, hashpower=hash_power)
    miss_ratio, _ = cache.process_trace(reader)
    return Timing(time.perf_counter() - wall, time.process_time() - cpu, miss_ratio)


def time_server(binary: str, dump: Path) -> Timing:
    wall, cpu = time.perf_counter(), children_cpu()
    with real_server(binary, dump):
        wall = time.perf_counter() - wall
    return Timing(wall, children_cpu() - cpu)


@dataclass(frozen=True)
class Contest:
    """The runs of one cell, with their inputs ready."""

    ours: Callable[[], Timing]
    peers: dict[str, Callable[[], Timing]]
    input: Path
    lines: int | None = None


def replay(bench: Bench, zipf: Zipf, percent: int, policy: str, suffix: str) -> Contest:
    write = write_csv if suffix == "csv" else write_records
    trace = bench.cached(f"{zipf.name}.{suffix}", partial(write, zipf))
    seen = bench.cached(f"{zipf.name}.objects", partial(write_objects_seen, zipf))
    capacity = int(seen.read_text()) * percent // 100
    settings = [
        "--set",
        f"maxmemory-policy={policy}",
        "--set",
        f"maxkeys={capacity}",
    ]
    powers = {"default": PEER_DEFAULT_HASH_POWER, "fitted": capacity.bit_length() + 1}
    return Contest(
        partial(time_sim, bench.sim, "--trace", trace, *settings),
        {
            name: partial(time_peer, trace, policy, capacity, it)
            for name, it in powers.items()
        },
        trace,
    )


def monitor(bench: Bench) -> Contest:
    capture = bench.cached("monitor.log", write_monitor)
    return Contest(
        partial(time_sim, bench.sim, "--trace", capture), {}, capture, MONITOR_LINES
    )


def dump(bench: Bench) -> Contest:
    if not shutil.which(bench.server):
        sys.exit(f"the dump cell needs {bench.server}; name one with --server")
    path = bench.cached("strings.rdb", partial(write_dump, bench.server))
    ours = partial(time_sim, bench.sim, "--dump", path, "--set", "duration=1s")
    return Contest(ours, {"server": partial(time_server, bench.server, path)}, path)


CELLS: dict[str, Callable[[Bench], Contest]] = {
    **{
        f"{policy}-{zipf.name}-{percent}%": partial(
            replay, zipf=zipf, percent=percent, policy=policy, suffix="oracleGeneral"
        )
        for policy in POLICIES
        for zipf in (SKEWED, FLAT)
        for percent in (10, 50)
    },
    "csv": partial(replay, zipf=SKEWED, percent=10, policy="allkeys-lru", suffix="csv"),
    "monitor": monitor,
    "dump": dump,
}
HEADINGS = [
    "sim s",
    "CPU s",
    "peer",
    "peer s",
    "CPU s",
    "ratio",
    "in CPU",
    "sim miss",
    "its miss",
]


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<27}" + "".join(f"{cell:>9}" for cell in cells).rstrip(), flush=True)


def compare(
    bench: Bench, name: str, contest: Contest
) -> dict[str, tuple[float, float]]:
    """Prints a cell's rows; gives its speed-ups over each peer in wall and CPU time."""
    # Otherwise the first to run would pay for bringing the file into the page cache.
    with contest.input.open("rb") as file:
        while file.read(1 << 20):
            pass
    ours = bench.best(contest.ours)
    own_cells = [f"{ours.wall:.3f}", f"{ours.cpu:.3f}"]
    if not contest.peers:
        pace = (
            [f"  {contest.lines / ours.wall / 1e6:.1f}M lines/s"]
            if contest.lines
            else []
        )
        print_row(name, own_cells + pace)
    ratios = {}
    for label, run in contest.peers.items():
        peer = bench.best(run)
        ratios[label] = (peer.wall / ours.wall, peer.cpu / ours.cpu)
        cells = [*own_cells, label, f"{peer.wall:.3f}", f"{peer.cpu:.3f}"]
        cells += [f"{ratio:.2f}x" for ratio in ratios[label]]
        cells += [
            f"{it.miss_ratio:.4f}" for it in (ours, peer) if it.miss_ratio is not None
        ]
        print_row(name, cells)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"cells: {' '.join(CELLS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "cells", nargs="*", help="parts of cells' names, such as lru (default all)"
    )
    parser.add_argument("--sim", type=Path, default=ROOT / "target/release/sim")
    parser.add_argument("--server", default="redis-server", help="the dump cell's peer")
    parser.add_argument("--data", type=Path, default=ROOT / "target/benchmark")
    parser.add_argument(
        "--repeats", type=int, default=3, help="runs, of which the best counts"
    )
    parser.add_argument("--no-peer", action="store_true", help="time only sim")
    parser.add_argument("--generate", action="store_true", help="only write the inputs")
    parser.add_argument(
        "--no-fitted", action="store_true", help="time the peer only as it comes"
    )
    options = parser.parse_args()

    bench = Bench(
        options.sim.resolve(), options.server, options.data.resolve(), options.repeats
    )
    names = [
        name for name in CELLS if any(part in name for part in options.cells or [""])
    ]
    if not names:
        parser.error(f"no such cell; there are {', '.join(CELLS)}")
    if not (options.generate or bench.sim.exists()):
        parser.error(f"{bench.sim} is missing; run `cargo build --release`")
    contests = {name: CELLS[name](bench) for name in names}
    if options.generate:
        return

    print_row("cell", HEADINGS)
    for contest in contests.values():
        if options.no_peer:
            contest.peers.clear()
        elif options.no_fitted:
            contest.peers.pop("fitted", None)
    ratios = {name: compare(bench, name, it) for name, it in contests.items()}
    for policy, label in product(POLICIES, ("default", "fitted")):
        cells = [it for name, it in ratios.items() if name.startswith(policy)]
        family = [it[label] for it in cells if label in it]
        if len(family) > 1:
            means = [f"{statistics.geometric_mean(each):.2f}x" for each in zip(*family)]
            print_row(f"{policy} geometric mean", ["", "", label, "", "", *means])


if __name__ == "__main__":
    main()
