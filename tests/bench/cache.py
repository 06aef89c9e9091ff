#!/usr/bin/env python3
"""Measures the package caches against their targets. Run it as a plain user, with bun on PATH:

    tests/bench/cache.py PATH/TO/crewrt

A base is warmed from a registry on loopback, and a new repo then installs with no network. Then
`cache list` and du take turns over a store of many caches, and each figure is the median of the
rounds. Exits 1 if a target is missed.
"""
import argparse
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
CACHES, FILES_A_CACHE = 1000, 40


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


def warm(host, inside):
    names, port = [f"package-{number}" for number in range(PACKAGES)], host.root / "port"
    with subprocess.Popen([sys.executable, REGISTRY, "--port", "0", "--port-file", port, "--log", os.devnull,
                           *(f"{name},files={FILES_A_PACKAGE}" for name in names)]) as registry:
        try:
            while not port.exists() and registry.poll() is None:
                time.sleep(0.01)
            host.env["npm_config_registry"] = f"http://127.0.0.1:{port.read_text().strip()}"
            (host.root / "warm/package.json").write_text("{}")
            host.crewrt("cache warm", "--workspace", host.root / "warm", "--network", "host", *inside,
                        "bun", "add", "--network-concurrency", "4", *names)  # the registry's backlog is 5
        finally:
            registry.kill()


def stored_once(host):
    inside = ("--read", host.root / "bin", "--env", "npm_config_registry")
    warm(host, inside)
    for name in ("package.json", "bun.lock"):
        shutil.copy(host.root / "warm" / name, host.root / "new")
    took = seconds(host.crewrt, "run", "--network", "none", *inside, "bun", "install", "--frozen-lockfile")
    installed = len(list(host.root.glob("new/node_modules/*/index.js")))
    base, cache = (entry["size"] for entry in host.entries())
    return (f"a new repo: {installed} of {PACKAGES} packages installed offline in {took:.2f} s; its cache "
            f"holds {cache / 1e3:.0f} KB, {cache / base:.2%} of the base's {base / 1e6:.1f} MB"
            " (target: under 1%)"), installed == PACKAGES and cache / base < 0.01


def listing(host, rounds):
    host.crewrt("cache clean", "--all")
    fill = f"cd $BUN_INSTALL; for n in $(seq {FILES_A_CACHE}); do echo $n >$n; done"
    for number in range(CACHES):
        host.crewrt("run", "--repo", f"repo-{number}", "--network", "none", "sh", "-ec", fill)
    entries = host.entries()
    assert len(entries) == CACHES
    store = Path(entries[0]["path"]).parents[1]
    pairs = [(seconds(host.crewrt, "cache list"), seconds(host.call, "du", "--max-depth=1", store))
             for _ in range(rounds)]
    ours, theirs = (statistics.median(times) * 1000 for times in zip(*pairs))
    return (f"listing {CACHES} caches: {ours:.0f} ms against {theirs:.0f} for du, {ours / theirs:.2f} of it"
            " (target: about the same, 1.25 or less)"), ours / theirs <= 1.25


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("crewrt", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    missed = False
    # On a disk, as caches are: /tmp may be a tmpfs.
    with tempfile.TemporaryDirectory(prefix="crewrt-bench-", dir="/var/tmp") as root:
        host = Host(args.crewrt, Path(root))
        for measure in (lambda: stored_once(host), lambda: listing(host, args.rounds)):
            line, met = measure()
            print("ok    " if met else "MISSED", line, flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
