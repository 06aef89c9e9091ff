"""Many runs at once, and runs killed at any moment, leave nothing behind, and the next run works.

CREWRT_FULL=1 makes it 500 at once and 2,000 killed.
"""
import collections
import fcntl
import os
import random
import re
import signal
import time
from pathlib import Path

from lab import NO_LEAK_CHECK, Lab, needs, wait_for

FULL = bool(os.environ.get("CREWRT_FULL"))
AT_ONCE, KILLED = (500, 2000) if FULL else (60, 200)
# It finished, it was refused, or the launcher or the command died of the signal that was sent.
ENDINGS = {0, 125, -signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGKILL, 128 + signal.SIGTERM}
# The lookup starts the network helper, which refuses it. The sleep is an orphan.
WORK = "getent hosts refused.invalid || :; (sleep 1000 &); echo $CREWRT_RUN >$CREWRT_CACHE/last"


def processes():
    return {name for name in os.listdir("/proc") if name.isdigit()}


def descendants(pid):
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [found for child in children for found in (int(child), *descendants(child))]


def is_locked(path):
    if path.is_symlink() or not path.is_file():
        return False
    with open(path, "r+") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@needs("git", "getent")
class Load(Lab):
    def setUp(self):
        super().setUp()
        for workspace in (self.ws, self.other):
            self.git_repo(workspace)
        self.ok(self.crewrt("cache warm", "--workspace", self.ws, "--", "sh", "-c", "echo >$CREWRT_CACHE/x"))
        self.next_runs_work()
        self.before = processes(), Path("/proc/self/mountinfo").read_text(), self.files()

    def command(self, number, script):
        """It is not dash, whose children share its heap by vfork: to kill one in malloc aborts the shell."""
        repo = "ab"[number % 2]
        return [*self.argv("-q", "--workspace", self.data / "repos" / repo, repo=repo, network="allowlist"),
                "--", "bash", "-ec", script]

    def next_runs_work(self):
        for number in range(2):
            result = self.call(self.command(number, f"{WORK}; test -e $CREWRT_CACHE/x"))
            self.assertEqual((result.returncode, result.stderr), (0, ""))

    def files(self):
        """Logs and the records of ended runs are meant to stay, and so is a layer for each overlap."""
        return {re.sub(r"/work-\d+", "/work", re.sub(r"/layer-\d+", "/files", path))
                for path in map(str, self.root.rglob("*"))
                if not re.search(r"/logs/|/runs/([ab]/|\+tidied)", path)}

    def check_nothing_is_left(self):
        wait_for(lambda: processes() <= self.before[0])
        self.assertEqual(Path("/proc/self/mountinfo").read_text(), self.before[1])
        self.assertEqual(list(filter(is_locked, self.root.rglob("*"))), [])
        self.next_runs_work()
        self.assertEqual(sorted(self.files() - self.before[2]), [])

    def test_the_checks_see_a_run_that_is_alive(self):
        run = self.running("echo; read x")
        self.assertGreater(processes(), self.before[0])
        self.assertTrue(any(map(is_locked, self.root.rglob("*"))))
        self.assertGreater(self.files(), self.before[2])
        self.ok(self.finish(run))
        self.check_nothing_is_left()

    def test_many_at_once(self):
        (hold, release), said = os.pipe(), self.root / "said"
        with open(said, "a") as out:
            runs = [self.spawn(self.command(number, f"{WORK}; echo $CREWRT_RUN; read x || :"),
                               stdin=hold, stdout=out, stderr=out) for number in range(AT_ONCE)]
        wait_for(lambda: said.read_text().count("\n") >= AT_ONCE, seconds=600)
        self.assertEqual([run.poll() for run in runs], [None] * AT_ONCE, said.read_text())
        os.close(hold)
        os.close(release)
        self.assertEqual([run.wait(600) for run in runs], [0] * AT_ONCE)
        self.assertEqual(len(set(said.read_text().split())), AT_ONCE, said.read_text())
        said.unlink()
        self.check_nothing_is_left()

    def test_killed_at_random_moments(self):
        """Mostly the launcher is killed, and sometimes another of the run's processes."""
        chance, statuses = random.Random(1), collections.Counter()
        said, began = self.root / "said", time.monotonic()
        self.next_runs_work()
        lifetime = (time.monotonic() - began) / 2
        for number in range(KILLED):
            with open(said, "w") as out:
                run = self.spawn(self.command(number, WORK), env=NO_LEAK_CHECK, stderr=out)
            time.sleep(chance.uniform(0, lifetime))
            victim = chance.choice([run.pid, run.pid, chance.choice([run.pid, *descendants(run.pid)])])
            try:
                os.kill(victim, chance.choice([signal.SIGKILL] * 4 + [signal.SIGTERM]))
            except ProcessLookupError:
                pass
            statuses[run.wait(60)] += 1
            self.assertIn(run.returncode, ENDINGS, said.read_text())
            lifetime *= 0.9 if run.returncode == 0 else 1.01  # so that about one in ten gets to its end
        said.unlink()
        print(f"# how many ended with each status: {dict(statuses)}")
        self.assertTrue(statuses[-signal.SIGKILL])
        self.assertLess(len(list(self.data.glob("cache/*/*/layer-*"))), KILLED / 10, "layers are not reused")
        # A killed run's record waits for the daily tidying, and a blank one until it is a day old.
        wait_for(lambda: processes() <= self.before[0])
        self.host("find $D/state-*/runs/+live -type f -exec touch -d '2 days ago' {} +")
        self.ok(self.verb("cache gc"))
        self.check_nothing_is_left()
