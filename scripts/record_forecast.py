#!/usr/bin/env python3
"""Runs a game's back end on a real server, and records what a forecast starts from and should find.

usage: record_forecast.py BIN FOLDER    BIN holds redis-server and redis-cli; FOLDER must be new

After a warm-up, at time zero, it takes what an operator would: a dump, CONFIG, INFO, a minute of
MONITOR and INFO again. It then samples INFO until the end, into VERSION.run1.csv. FOLDER appears
when the recording is complete, with a scenario.json that asks `sim` for the same period.
"""

import argparse
import csv
import heapq
import itertools
import json
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = tuple[str | int, ...]
# A task yields a command and is sent its reply, yields seconds to wait, or yields a task to start.
Task = Generator["Command | float | Task", Any, None]

TICK = 0.01
SAMPLE_EVERY = 10
CONNECTIONS = 4
COUNTERS = ["expired_keys", "evicted_keys", "keyspace_hits", "keyspace_misses"]


class Connection:
    """A RESP2 client that pipelines, so that the recorder takes little CPU from the server."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.replies = self.socket.makefile("rb")

    def send(self, commands: list[Command]) -> None:
        text = "".join(
            f"*{len(command)}\r\n"
            + "".join(f"${len(word)}\r\n{word}\r\n" for word in map(str, command))
            for command in commands
        )
        self.socket.sendall(text.encode("ascii"))

    def reply(self) -> Any:
        line = self.replies.readline().decode()
        kind, rest = line[:1], line[1:-2]
        if kind == "+":
            return rest
        if kind not in (":", "$", "*"):
            raise RuntimeError(f"the server failed: {rest or 'connection closed'}")
        number = int(rest)
        if kind == ":":
            return number
        if number < 0:
            return None
        if kind == "$":
            return self.replies.read(number + 2)[:-2].decode()
        return [self.reply() for _ in range(number)]

    def call(self, *command: str) -> Any:
        self.send([command])
        return self.reply()


class Scheduler:
    """Runs tasks on several connections. After a late tick it catches up, so rates hold."""

    def __init__(self, path: Path, tasks: list[Task]) -> None:
        self.connections = [Connection(path) for _ in range(CONNECTIONS)]
        self.numbers = itertools.count()
        self.started = time.monotonic()
        self.waiting = [(0.0, next(self.numbers), task) for task in tasks]

    def now(self) -> float:
        return time.monotonic() - self.started

    def run_until(self, end: float) -> None:
        while (now := self.now()) < end:
            self.run_due(now)
            time.sleep(max(0, min(now + TICK, end) - self.now()))
        self.run_due(end)

    def run_due(self, now: float) -> None:
        ready: list[tuple[float, int, Task, Any]] = []
        while ready or self.waiting and self.waiting[0][0] <= now:
            while self.waiting and self.waiting[0][0] <= now:
                ready.append((*heapq.heappop(self.waiting), None))
            batches: list[list[Command]] = [[] for _ in self.connections]
            sent = []
            for due, number, task, reply in ready:
                if command := self.resume(due, number, task, reply):
                    batches[number % CONNECTIONS].append(command)
                    sent.append((due, number, task))
            for connection, batch in zip(self.connections, batches, strict=True):
                if batch:
                    connection.send(batch)
            ready = [
                (due, number, task, self.connections[number % CONNECTIONS].reply())
                for due, number, task in sent
            ]

    def resume(self, due: float, number: int, task: Task, reply: Any) -> Command | None:
        """Runs a task up to its next command, or until it waits or ends."""
        try:
            step = task.send(reply)
        except StopIteration:
            return None
        if isinstance(step, tuple):
            return step
        if isinstance(step, Generator):
            heapq.heappush(self.waiting, (due, next(self.numbers), step))
            step = 0.0
        heapq.heappush(self.waiting, (due + step, number, task))
        return None


def arrivals(rate: float, start: Callable[[], Task]) -> Task:
    """Starts tasks as a Poisson process, `rate` a second."""
    while True:
        yield random.expovariate(rate)
        yield start()


def player() -> int:
    return 100_000 + random.randrange(20_000)


def asset() -> str:
    """Popularity has two tiers, each uniform: 1,500 assets take 70% of the reads, 60,000 the rest."""
    popular = random.random() < 0.7
    rank = random.randrange(1500) if popular else random.randrange(1500, 61_500)
    return f"game:asset:{rank * 7919 % 1_000_003}:meta"


def party() -> Task:
    """Players arrive in bursts of 1 to 9."""
    for _ in range(random.randint(1, 9)):
        yield visit(player())
        yield random.uniform(0, 0.3)


def visit(who: int) -> Task:
    """A player makes some moves, seconds apart, and leaves."""
    yield "SADD", "game:visitors", f"device-{random.getrandbits(64):016x}"
    for _ in range(random.randint(2, 10)):
        yield move(who)
        yield random.expovariate(1 / 3)
    yield "ZINCRBY", "game:leaderboard", random.randint(1, 500), who
    yield "ZREVRANGE", "game:leaderboard", 0, 9, "WITHSCORES"
    yield save_progress(who)


def move(who: int) -> Task:
    """One request, behind a sliding-window limit of 5 in 10 s."""
    limiter, now = f"game:limit:{who}", int(time.time() * 1000)
    yield "ZREMRANGEBYSCORE", limiter, 0, now - 10_000
    if (yield "ZCARD", limiter) >= 5:
        return
    yield "ZADD", limiter, now, f"{now}-{random.getrandbits(24):06x}"
    yield "PEXPIRE", limiter, 10_000
    yield "XADD", "game:moves", "MAXLEN", "~", 20_000, "*", "player", who, "at", now
    keys = [asset() for _ in range(random.randint(2, 6))]
    values = yield "MGET", *keys
    for key, value in zip(keys, values, strict=True):
        if value is None:
            yield refill(key)


def refill(key: str) -> Task:
    """The database takes 20 to 400 ms to answer."""
    yield random.uniform(0.02, 0.4)
    yield "SET", key, "a" * int(random.lognormvariate(6, 0.5)), "EX", 600


def invalidate() -> Task:
    yield "DEL", asset()


def save_progress(who: int) -> Task:
    """Queues a job under a lock. One holder in 20 dies, and leaves its lock to expire."""
    lock, job = f"game:lock:{who}", f"game:job:{random.getrandbits(96):024x}"
    if not (yield "SET", lock, f"{random.getrandbits(64):016x}", "NX", "PX", 15_000):
        return
    yield "HSET", job, "player", who, "state", "s" * random.randint(100, 400)
    yield "LPUSH", "game:jobs", job
    yield random.uniform(0.05, 1)
    if random.random() < 0.95:
        yield "DEL", lock


def worker() -> Task:
    while True:
        if job := (yield "RPOP", "game:jobs"):
            yield "HGETALL", job
            yield random.expovariate(1 / 0.3)
            yield "DEL", job
        else:
            yield 0.5


def game() -> list[Task]:
    workers = [worker() for _ in range(4)]
    return [arrivals(2, party), arrivals(5, invalidate), *workers]


@dataclass
class Plan:
    """Times are seconds, in multiples of SAMPLE_EVERY."""

    warm_up: int = 180
    capture: int = 60
    duration: int = 1800
    server_options: tuple[str, ...] = ()
    # When the capture ends, maxmemory becomes this multiple of used_memory.
    resize: float | None = None


@contextmanager
def running(command: list[str], output: Path) -> Iterator[None]:
    with output.open("wb") as file, subprocess.Popen(command, stdout=file) as process:
        try:
            yield
        finally:
            process.terminate()


def wait_for(what: str, done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not done():
        if time.monotonic() > deadline:
            raise RuntimeError(f"{what} did not start in 30 s")
        time.sleep(0.001)


def fields(info: str, separator: str = ":") -> dict[str, str]:
    return dict(line.partition(separator)[::2] for line in info.splitlines())


def write_samples(folder: Path, samples: list[str]) -> None:
    """Writes a row for each INFO reply, with counters counted from the first."""
    first = fields(samples[0])
    name = "valkey" if "valkey_version" in first else "redis"
    version = first[f"{name}_version"].rpartition(".")[0]
    with (folder / f"{name}-{version}.run1.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["time_s", "keys", "keys_with_ttl", "used_memory", *COUNTERS])
        for index, info in enumerate(map(fields, samples)):
            keyspace = fields(info.get("db0", "").replace(",", "\n"), "=")
            row = [keyspace.get("keys", 0), keyspace.get("expires", 0)]
            counts = [int(info[name]) - int(first[name]) for name in COUNTERS]
            table.writerow([index * SAMPLE_EVERY, *row, info["used_memory"], *counts])


def observe(cli: Path, path: Path, folder: Path, tasks: list[Task], plan: Plan) -> None:
    """Runs the tasks on the server at `path`, and writes the recording into `folder`."""
    admin, application = Connection(path), Scheduler(path, tasks)
    scenario: dict[str, Any] = {
        "duration": f"{plan.duration}s",
        "sample_every": f"{SAMPLE_EVERY}s",
        "dump_file": "dump.rdb.zst",
        "trace_file": "monitor.log.zst",
        "config": "config.txt",
        "info_file": ["info.txt", "info-after.txt"],
    }
    (folder / "config.txt").write_text(
        "".join(f"{word or ''}\n" for word in admin.call("CONFIG", "GET", "*"))
    )
    # Redis 7 allocates a latency histogram at a command's first call: keep that before time zero.
    admin.call("INFO")
    application.run_until(plan.warm_up)

    # `redis-cli --rdb` would leave a replication backlog in used_memory.
    samples = [admin.call("INFO")]
    admin.call("BGSAVE")

    def sample_until(end: int) -> None:
        while (due := len(samples) * SAMPLE_EVERY) <= end:
            application.run_until(plan.warm_up + due)
            samples.append(admin.call("INFO"))

    capture = folder / "monitor.log"
    with running([str(cli), "-s", str(path), "MONITOR"], capture):
        wait_for("MONITOR", lambda: capture.stat().st_size)
        sample_until(plan.capture)
        time.sleep(TICK)  # redis-cli has yet to write the last commands
    (folder / "info.txt").write_text(samples[0])
    (folder / "info-after.txt").write_text(samples[-1])

    if plan.resize:
        used = int(fields(samples[-1])["used_memory"])
        limit = f"{int(used * plan.resize) // 1024}kb"
        admin.call("CONFIG", "SET", "maxmemory", limit)
        scenario["events"] = [{"at": f"{plan.capture}s", "set": {"maxmemory": limit}}]
    sample_until(plan.duration)
    write_samples(folder, samples)
    (folder / "scenario.json").write_text(json.dumps(scenario, indent=2) + "\n")


def record(programs: Path, folder: Path, tasks: list[Task], plan: Plan) -> None:
    # Exiting by an exception stops the server too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        path, files = scratch / "socket", scratch / "recording"
        files.mkdir()
        server = [str(programs / "redis-server"), "--port", "0", "--save", ""]
        server += ["--unixsocket", str(path), "--dir", str(files), *plan.server_options]
        log = scratch / "server.log"
        with running(server, log):
            wait_for("the server", lambda: "ready to accept" in log.read_text().lower())
            observe(programs / "redis-cli", path, files, tasks, plan)
        compress = ["zstd", "-q", "--rm", "dump.rdb", "monitor.log"]
        subprocess.run(compress, cwd=files, check=True)
        shutil.move(files, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bin", type=Path, help="holds redis-server and redis-cli")
    parser.add_argument("folder", type=Path, help="where to write the recording")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.folder.exists() or not args.folder.parent.is_dir():
        parser.error(f"{args.folder} must be a new name in an existing folder")
    for program in (args.bin / "redis-server", args.bin / "redis-cli", "zstd"):
        if not shutil.which(program):
            parser.error(f"{program} is not installed")
    random.seed(args.seed)
    record(args.bin, args.folder, game(), Plan())


if __name__ == "__main__":
    main()
