#!/usr/bin/env python3
"""A runner's soak: short jobs over many repos and a shared base, of which one in ten is killed.

    tests/bench/cache_soak.py PATH/TO/crewrt

Each job adds to its cache and to its home's ~/.cache. du samples the caches, homes and private copies
all the while. Only the runs evict, until one `cache gc` at the end. Exits 1 if a job fails, if a sample
is over max-size, or if a process, mount, lock or socket is left behind.
"""
import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

JOB = ("cat $CREWRT_CACHE/shared; mkdir -p ~/.cache; head -c 768K /dev/zero >$BUN_INSTALL/$CREWRT_RUN;"
       "head -c 256K /dev/zero >~/.cache/$CREWRT_RUN; sleep 0.3")


class Runner:
    def __init__(self, crewrt, root, repos, max_size):
        self.crewrt, self.root, self.repos = crewrt, root, repos
        for name in ("home", "etc", *(f"repos/{number}" for number in range(repos))):
            (root / name).mkdir(parents=True)
        (root / "etc/50-soak.ini").write_text(f"[cache]\nmax-size = {max_size}M\n[network]\nmode = none\n")

    def start(self, verb, *rest, repo=0):
        return subprocess.Popen([self.crewrt, *verb.split(), "--config-dir", self.root / "etc", "--data-root",
                                 self.root / "data", *rest], cwd=self.root / f"repos/{repo}", text=True,
                                env={"HOME": str(self.root / "home"), "PATH": os.defpath},
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def job(self, number):
        """What it said, if it went wrong."""
        chance = random.Random(number)
        run = self.start("run", "sh", "-ec", JOB, repo=chance.randrange(self.repos))
        if number % 10 == 9:
            time.sleep(chance.uniform(0, 0.3))
            run.kill()
        said = run.communicate()[0]
        went_well = number % 10 == 9 or (run.returncode, said) == (0, "base\n")
        return None if went_well else f"job {number}: {said}"

    def size(self):
        trees = [*self.root.glob("data/cache"), *self.root.glob("data/state-*/homes"),
                 *self.root.glob("data/state-*/private")]
        return int(subprocess.run(["du", "-csB1", *trees], capture_output=True).stdout.split()[-2])

    def left_behind(self):
        mark, disk = str(self.root), self.root.stat().st_dev
        files = {f"{os.major(disk):02x}:{os.minor(disk):02x}:{path.lstat().st_ino}"
                 for path in self.root.rglob("*")}
        processes = subprocess.run(["pgrep", "-af", f"{mark}|CREWRT_CACHE/shared"],
                                   capture_output=True, text=True)
        return (processes.stdout.splitlines() + json.loads(self.start("ps", "--json").communicate()[0])
                + [line for line in Path("/proc/self/mountinfo").read_text().splitlines() if mark in line]
                + [line for line in Path("/proc/locks").read_text().splitlines() if files & set(line.split())]
                + [str(path) for path in self.root.glob("data/state-*/runs/+live/*.sock")])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("crewrt", type=os.path.abspath)
    for name, default in (("--jobs", 500), ("--repos", 20), ("--at-once", 10), ("--max-size", 256)):
        parser.add_argument(name, type=int, default=default)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="crewrt-soak-", dir="/var/tmp") as root:
        runner = Runner(args.crewrt, Path(root), args.repos, args.max_size)
        runner.start("cache warm", "--workspace", ".", "sh", "-c",
                     "echo base >$CREWRT_CACHE/shared").communicate()
        sizes, start = [], time.monotonic()
        with ThreadPoolExecutor(args.at_once) as pool:
            jobs = [pool.submit(runner.job, number) for number in range(args.jobs)]
            while not all(job.done() for job in jobs):
                sizes.append(runner.size())
                time.sleep(0.2)
        seconds = time.monotonic() - start
        runner.start("cache gc").communicate()
        problems = [job.result() for job in jobs if job.result()] + runner.left_behind()
        end = runner.size()
    print(f"{args.jobs} jobs of 1 MiB in {seconds:.0f} s, max-size {args.max_size} MiB: a median of "
          f"{int(statistics.median(sizes)) >> 20} MiB, a peak of {max(sizes) >> 20}, "
          f"and {end >> 20} after gc; {len(problems)} failures or leftovers", *problems, sep="\n")
    return int(bool(problems) or max(end, *sizes) > args.max_size << 20)


if __name__ == "__main__":
    sys.exit(main())
