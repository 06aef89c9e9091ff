#!/usr/bin/env python3
"""Measures the package caches against their targets. Run it as a plain user, with bun on PATH:

    tests/bench/cache.py PATH/TO/crewrt

A base is warmed from a registry on loopback, and a new repo then installs with no network. Then
installs from the user's own cache and from a private one take turns. Then
`cache list` and du take turns over a store of many caches, and each figure is the median of the
rounds. Exits 1 if a target is missed.
"""
import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REGISTRY = Path(__file__).resolve().parents[1] / "fixtures/mock_registry.py"
PACKAGES, FILES_A_PACKAGE = 80, 60
FILES_A_CACHE = 40


class Host:
    def __init__(self, crewrt, root):
        self.program, self.root = crewrt, root
        for name in ("home", "etc", "bin", "warm", "new"):
            (root / name).mkdir()
        shutil.copy(shutil.which("bun") or sys.exit("bun is not on PATH"), root / "bin")
        self.env = {"HOME": str(root / "home"), "PATH": f"{root}/bin:{os.defpath}"}

    def call(self, *argv):
        result = subprocess.run(argv, cwd=self.root / "new", env=self.env, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{argv} failed:\n{result.stderr}")
        return result.stdout

    def crewrt(self, verb, *rest):
        return self.call(self.program, *verb.split(), "--config-dir", self.root / "etc", *rest)

    def entries(self):
        return json.loads(self.crewrt("cache list", "--json"))


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


@contextlib.contextmanager
def registry(host):
    """Gives the arguments with which bun adds every package."""
    names, port = [f"package-{number}" for number in range(PACKAGES)], host.root / "port"
    with subprocess.Popen([sys.executable, REGISTRY, "--port", "0", "--port-file", port, "--log", os.devnull,
                           *(f"{name},files={FILES_A_PACKAGE}" for name in names)]) as server:
        try:
            while not port.exists() and server.poll() is None:
                time.sleep(0.01)
            host.env["npm_config_registry"] = f"http://127.0.0.1:{port.read_text().strip()}"
            yield "bun", "add", "--network-concurrency", "4", *names  # the registry's backlog is 5
        finally:
            server.kill()
            port.unlink()


def stored_once(host):
    inside = ("--read", host.root / "bin", "--env", "npm_config_registry")
    (host.root / "warm/package.json").write_text("{}")
    with registry(host) as add:
        host.crewrt("cache warm", "--workspace", host.root / "warm", "--network", "host", *inside, *add)
    for name in ("package.json", "bun.lock"):
        shutil.copy(host.root / "warm" / name, host.root / "new")
    took = seconds(host.crewrt, "run", "--network", "none", *inside, "bun", "install", "--frozen-lockfile")
    installed = len(list(host.root.glob("new/node_modules/*/index.js")))
    base, cache = (entry["size"] for entry in host.entries())
    return (f"a new repo: {installed} of {PACKAGES} packages installed offline in {took:.2f} s; its cache "
            f"holds {cache / 1e3:.0f} KB, {cache / base:.2%} of the base's {base / 1e6:.1f} MB"
            " (target: under 1%)"), installed == PACKAGES and cache / base < 0.01


def from_host(host, rounds):
    def install(*options):
        shutil.rmtree(host.root / "new/node_modules")
        return seconds(host.crewrt, "run", "--network", "none", *options,
                       "bun", "install", "--frozen-lockfile")

    host.crewrt("cache clean", "--all")
    with registry(host) as add:
        for command in ((), (host.program, "run", "--config-dir", host.root / "etc", "--network", "host")):
            host.call("sh", "-c", "rm -rf node_modules bun.lock; echo {} >package.json")
            host.call(*command, *add)
    pairs = [(install("--repo", "over", "-o", "cache.from-host=yes"), install()) for _ in range(rounds)]
    ours, theirs = (statistics.median(times) * 1000 for times in zip(*pairs))
    return (f"an install from the host's cache: {ours:.0f} ms against {theirs:.0f} from a private one, "
            f"{ours / theirs:.2f} of it (target: 1.2 or less)"), ours / theirs <= 1.2


def listing(host, rounds, caches):
    host.crewrt("cache clean", "--all")
    fill = f"cd $BUN_INSTALL; for n in $(seq {FILES_A_CACHE}); do echo $n >$n; done"
    for number in range(caches):
        host.crewrt("run", "--repo", f"repo-{number}", "--network", "none", "sh", "-ec", fill)
    entries = host.entries()
    assert len(entries) == caches
    state, = host.root.glob("home/**/state-v1-*")
    trees = Path(entries[0]["path"]).parents[1], state / "homes", state / "private"
    pairs = [(seconds(host.crewrt, "cache list"), seconds(host.call, "du", "--max-depth=1", *trees))
             for _ in range(rounds)]
    ours, theirs = (statistics.median(times) * 1000 for times in zip(*pairs))
    return (f"listing {caches} caches: {ours:.0f} ms against {theirs:.0f} for du, {ours / theirs:.2f} of it"
            " (target: about the same, 1.25 or less)"), ours / theirs <= 1.25


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("crewrt", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--caches", type=int, default=1000)
    args = parser.parse_args()
    missed = False
    # On a disk, as caches are: /tmp may be a tmpfs.
    with tempfile.TemporaryDirectory(prefix="crewrt-bench-", dir="/var/tmp") as root:
        host = Host(args.crewrt, Path(root))
        for measure in (lambda: stored_once(host), lambda: from_host(host, args.rounds),
                        lambda: listing(host, args.rounds, args.caches)):
            line, met = measure()
            print("ok    " if met else "MISSED", line, flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
