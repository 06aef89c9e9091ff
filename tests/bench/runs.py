#!/usr/bin/env python3
"""Measures ps, exec and a run's record against their targets:

    tests/bench/runs.py PATH/TO/crewrt [listing|entering|record...]

Exits 1 if a target is missed. RUNS_SCALE=0.1 makes a tenth of the runs, for a quick look.
"""
import fcntl
import itertools
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from runtime import Host, in_turns

SCALE = float(os.environ.get("RUNS_SCALE", 1))


def verb(host, name, *words):
    return [host.program, name, "--config-dir", host.root / "etc", "--data-root", host.data, *words]


@contextmanager
def running(host, count):
    """So many sandboxes, which end when their common input does."""
    reader, writer = os.pipe()
    runs = []
    try:
        for number in range(count):
            argv = [*host.crewrt("--name", f"r{number}", repo=str(number % 50)), "sh", "-c", "echo; exec cat"]
            runs.append(subprocess.Popen(argv, cwd=host.ws, env=host.env, stdin=reader,
                                         stdout=subprocess.PIPE))
            with runs[-1].stdout as output:
                assert output.readline(), "a sandbox did not start"
        yield
    finally:
        os.close(reader), os.close(writer)
        for run in runs:
            run.wait()


def listing(host):
    live, ended = int(500 * SCALE), int(10000 * SCALE)
    for number in range(ended):
        host.timer(host.crewrt(repo=str(number % 50)))()

    def ps(count, *options):
        start = time.perf_counter()
        output = subprocess.check_output(verb(host, "ps", "--json", *options), cwd=host.ws, env=host.env)
        taken = time.perf_counter() - start
        assert len(json.loads(output)) == count
        return taken

    with running(host, live):
        ms = in_turns(15, {"ps": lambda: ps(live), "all": lambda: ps(live + ended, "--all")})
    yield (f"ps with {live:,} running and {ended:,} ended runs: {ms['ps']:.1f} ms"
           " (target: 100 or less)"), ms["ps"] <= 100
    yield f"ps --all with the same: {ms['all']:.0f} ms", None


def entering(host):
    with running(host, 1):
        ms = host.compare(int(1000 * SCALE), run=host.crewrt(), exec=verb(host, "exec", "r0", "--"))
    ratio = ms["exec"] / ms["run"]
    yield (f"exec: {ms['exec']:.2f} ms against run's {ms['run']:.2f}, {ratio:.2f} of it"
           " (target: 1 or less)"), ratio <= 1


def record(host):
    """No option leaves the record out, so its system calls are made here, in the real state folder.

    That is an upper bound: it includes Python's share, and a run makes half of them while it would
    otherwise wait for its namespaces.
    """
    os.chdir(host.ws)
    start_to_exit = host.timer(host.crewrt())
    start_to_exit()
    os.chdir(next(host.data.glob("state-*/runs")))
    lines = next(Path("0").glob("[!+]*")).read_bytes().splitlines(keepends=True)
    runs, numbers = os.open(".", os.O_PATH), itertools.count()
    os.chdir(host.ws)

    def calls():
        name = f"+live/{next(numbers)}"
        start = time.perf_counter()
        claims = os.open("+claims", os.O_RDWR, dir_fd=runs)
        for byte in (1, 3):
            fcntl.lockf(claims, fcntl.LOCK_SH, 1, byte)
        file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, dir_fd=runs)
        fcntl.lockf(file, fcntl.LOCK_EX)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, select.epoll() as ready:
            listener.bind(f"/proc/self/fd/{runs}/{name}.sock")
            listener.listen()
            ready.register(listener)
            for line in lines:
                os.write(file, line)
        os.close(claims)
        os.unlink(f"{name}.sock", dir_fd=runs)
        os.rename(name, f"0/{name[6:]}+true", src_dir_fd=runs, dst_dir_fd=runs)
        os.close(file)
        return time.perf_counter() - start

    ms = in_turns(int(1000 * SCALE), {"run": start_to_exit, "calls": calls})
    share = 100 * ms["calls"] / ms["run"]
    yield (f"a record's system calls, replayed: {ms['calls']:.3f} ms, {share:.1f}% of a start"
           " (target: under 3)"), share < 3


def main(crewrt, *names):
    crewrt, missed = os.path.abspath(crewrt), False
    for benchmark in (entering, record, listing):
        if names and benchmark.__name__ not in names:
            continue
        with tempfile.TemporaryDirectory(prefix="crewrt-bench-", dir="/var/tmp") as root:
            host = Host(crewrt, Path(root))
            os.chdir(host.ws)
            for line, met in benchmark(host):
                print({True: "ok    ", False: "MISSED", None: "      "}[met], line, flush=True)
                missed |= met is False
            os.chdir("/")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
