#!/usr/bin/env python3
"""Measures drafts against their targets:

    tests/bench/draft.py PATH/TO/crewrt

The checkout has --files tracked files of 0.5 to 32 KB, and a second one has a tenth as many. A third,
which `--only life` follows from the snapshot to the drop, has half as many, of 2 kB each. Both
sides of a row take turns, and each figure is the median of the rounds. The rows on disk use need
root, for a loop device, and mkfs.xfs or mkfs.btrfs; crewrt itself always runs as a plain user.
Exits 1 if a target is missed.
"""
import argparse
import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
SIZES = [512, 1024, 2048, 4096, 8192, 16384, 32768]
FILES_A_FOLDER = 50


class Checkout:
    def __init__(self, crewrt, root, files, scale=1, size=None):
        self.program, self.root, self.tree = crewrt, root, root / "tree"
        self.tree.mkdir(parents=True)
        (root / "home").mkdir()
        (root / "etc").mkdir()
        dice = random.Random(1)
        contents = [dice.randbytes(each * scale) for each in SIZES]
        for number in range(files):
            folder = self.tree / str(number // FILES_A_FOLDER ** 2) / str(number // FILES_A_FOLDER)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.c").write_bytes(dice.randbytes(size) if size else dice.choice(contents))
        if AS_USER:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", root], check=True)
        # Git reads a file again for as long as it is no older than the index.
        time.sleep(1)
        # With that threshold, git writes one pack and no loose objects.
        packed = "-c core.bigFileThreshold=1 -c pack.compression=0" if size else ""
        self.call("sh", "-ec", f"git init -q; git {packed} add -A; git -c user.name=b"
                  " -c user.email=b@example.com -c gc.auto=0 commit -qm all")

    def call(self, *argv):
        env = {"HOME": str(self.root / "home"), "PATH": os.defpath}
        result = subprocess.run(argv, cwd=self.tree, env=env, capture_output=True, text=True, **AS_USER)
        if result.returncode:
            sys.exit(f"{argv} failed:\n{result.stderr}")
        return result.stdout

    def crewrt(self, verb, *rest):
        return self.call(self.program, *verb.split(), "--config-dir", self.root / "etc", *rest)

    def run(self, *rest):
        return self.crewrt("run", "--network", "none", *rest)


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def medians(rows):
    return [statistics.median(column) for column in zip(*rows)]


def against(what, ours, other, theirs, target):
    return (f"{what}: {ours * 1000:.1f} ms against {theirs * 1000:.1f} {other}, {ours / theirs:.2f} of it"
            f" (target: {target} or less)"), ours / theirs <= target


def first_runs(checkout, rounds):
    """Nothing is removed in between, since ext4 is slow to reuse the inodes that it has just freed."""
    rows = []
    for number in range(rounds):
        os.sync()
        ours = seconds(checkout.run, "--draft", f"d{number}", "true")
        os.sync()
        rows.append((ours, seconds(checkout.call, "cp", "-a", ".", f"../copy{number}")))
    os.sync()
    return medians(rows)


def diffs(checkout, rounds):
    """Each side has two changes of its own, since one that the checkout has too is not counted."""
    checkout.run("--draft", "d0", "sh", "-ec", "echo more >>0/0/0.c; touch new")
    checkout.call("sh", "-ec", "echo more >>0/0/1.c; touch other; git status")
    assert len(checkout.crewrt("draft diff", "d0").splitlines()) == 2
    return medians((seconds(checkout.crewrt, "draft diff", "d0"), seconds(checkout.call, "git", "status"))
                   for _ in range(rounds))


def later_runs(checkout, rounds):
    """With -q, a run does not end by counting the changes, which takes as long as a diff."""
    return medians((seconds(checkout.run, "-q", "--draft", "d0", "true"), seconds(checkout.run, "-q", "true"))
                   for _ in range(rounds))


def times(crewrt, root, files, rounds):
    small, large = Checkout(crewrt, root / "small", files // 10), Checkout(crewrt, root / "large", files)
    small_first, (first, copy) = first_runs(small, rounds)[0], first_runs(large, rounds)
    yield against(f"a first run on {files} files", first, "for cp -a", copy, 1)
    later, plain = later_runs(large, rounds * 20)
    yield against("a later run", later, "without a draft", plain, 1.1)
    small_diff, (diff, status) = diffs(small, rounds * 3)[0], diffs(large, rounds * 3)
    yield against("diff", diff, "for git status", status, 2)
    yield against("ten times the files, a first run", first, "for a tenth", small_first, 12)
    yield against("ten times the files, diff", diff, "for a tenth", small_diff, 12)


def life(crewrt, root, files, rounds):
    """From the snapshot to the drop, on a clean checkout of 2 kB files whose objects are packed."""
    checkout = Checkout(crewrt, root / "life", files, size=2048)
    first, copy = first_runs(checkout, rounds)
    yield against(f"a new draft of {files} files of 2 kB", first, "for cp -a", copy, 0.6)
    drafts = [row["path"] for row in json.loads(checkout.crewrt("draft list", "--json"))]
    # The checkout comes first, so that du does not count the objects that the draft links.
    _, tree, draft = (int(line.split()[0])
                      for line in checkout.call("du", "-sk", ".git", ".", drafts[0]).splitlines())
    yield f"its disk use: {draft / tree:.2f} of the work tree's (target: 1.15 or less)", draft / tree <= 1.15
    timed = ["bash", "-c", "TIMEFORMAT=%R; { time git status >/dev/null; } 2>&1"]
    inside, outside = medians((float(checkout.run("-q", "--draft", f"d{number}", *timed)),
                               float(checkout.call(*timed)))
                              for number in range(rounds))
    yield against("the first git status inside", inside, "outside", outside, 2)
    rows = []
    for number, path in enumerate(drafts):
        removal = seconds(checkout.call, "rm", "-rf", f"../copy{number}")
        rows.append((seconds(checkout.crewrt, "draft drop", f"d{number}"), removal))
        while os.listdir(Path(path).parents[2] / "dropped"):
            time.sleep(0.1)
    dropping, removal = medians(rows)
    yield against("drop", dropping, "for rm -r", removal, 0.1)


@contextlib.contextmanager
def loop_disk(root, kind, size):
    image, top = root / f"{kind}.img", root / kind
    top.mkdir()
    with open(image, "wb") as file:
        file.truncate(size)
    subprocess.run([mkfs(kind), "-q", image], check=True, capture_output=True)
    subprocess.run(["mount", "-o", "loop", image, top], check=True)
    try:
        yield top
    finally:
        subprocess.run(["umount", top], check=True)
        image.unlink()


def mkfs(kind):
    return shutil.which(f"mkfs.{kind}", path="/usr/sbin:/sbin:/usr/bin")


def used(top):
    subprocess.run(["sync", "-f", top], check=True)
    usage = os.statvfs(top)
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize


def disk_use(crewrt, root, files, scale):
    for kind in ("btrfs", "xfs"):
        if not AS_USER or not mkfs(kind):
            yield f"disk use on {kind}: not measured, since it needs root and mkfs.{kind}", None
            continue
        with loop_disk(root, kind, 2 ** 30 + files * scale * 30000) as top:
            empty = used(top)
            checkout = Checkout(crewrt, top / "user", files, scale)
            tree = used(top) - empty
            took = seconds(checkout.run, "--draft", "d", "true")
            draft = used(top) - empty - tree
            checkout.call("cp", "-a", "--reflink=always", ".", "../copy")
            copy = used(top) - empty - tree - draft
        yield (f"disk use on {kind}: {draft / 1e6:.1f} MB in {took:.2f} s, {draft / tree:.1%} of the tree's"
               f" {tree / 1e6:.0f} MB; cp --reflink takes {copy / tree:.1%} (target: under 5%)"), \
            draft / tree < 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("crewrt", type=os.path.abspath)
    parser.add_argument("--files", type=int, default=100000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the sizes, for disk use")
    parser.add_argument("--only", choices=["life", "times", "disks"])
    args = parser.parse_args()
    missed = False
    parts = {"life": lambda root: life(args.crewrt, root, args.files // 2, args.rounds),
             "times": lambda root: times(args.crewrt, root, args.files, args.rounds),
             "disks": lambda root: disk_use(args.crewrt, root, args.files, args.scale)}
    for measure in [parts[args.only]] if args.only else parts.values():
        # On a disk, as checkouts are: /tmp may be a tmpfs.
        with tempfile.TemporaryDirectory(prefix="crewrt-bench-", dir="/var/tmp") as root:
            os.chmod(root, 0o755)
            for line, met in measure(Path(root)):
                print({True: "ok    ", False: "MISSED", None: "      "}[met], line, flush=True)
                missed |= met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
