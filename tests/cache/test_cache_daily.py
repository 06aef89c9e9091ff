"""The eviction that runs do."""
import fcntl
import json
import os
import struct
import time

from cachelab import DAY, WEIGH, CacheLab
from lab import needs, wait_for

WAIT = "echo; read x"


class Daily(CacheLab):
    def setUp(self):
        super().setUp()
        self.no_daily_eviction()
        self.stamp = self.store / "+evicted"

    def is_done(self):
        return self.stamp.exists() and abs(time.time() - self.stamp.stat().st_mtime) < DAY / 2

    def run_until_done(self, *options):
        run = self.running(WAIT, *options)
        wait_for(self.is_done)
        result = self.finish(run)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))

    def long_run(self):
        """It lasts until its housekeeping, which also removes old logs, is over."""
        self.host("cd $D/state-*; mkdir -p logs/a; touch -d 2001-01-01 logs/a/old.jsonl")
        run = self.running(WAIT)
        wait_for(lambda: not list(self.data.glob("state-*/logs/a/old.jsonl")))
        self.ok(self.finish(run))

    def test_a_run_evicts_by_all_three_limits_in_silence(self):
        self.idle("idle", 40)
        self.idle("big", 2, WEIGH % 3)
        self.idle("stays", 1, "touch -d '8 days ago' $BUN_TMPDIR/old")
        self.idle("a", 40)
        self.stamp.unlink()
        self.run_until_done("-o", "cache.max-size=2M")
        self.assertEqual(self.repos(), ["a", "stays"])
        self.assertEqual(self.host("ls $S/stays/files/bun-tmp"), "")

    def test_the_housekeeping_leaves_no_zombie_during_the_run(self):
        self.stamp.unlink()
        run = self.running(WAIT)
        wait_for(self.is_done)
        wait_for(lambda: len(self.host(f"pgrep -P {run.pid}").split()) == 2)  # init and the watcher
        self.ok(self.finish(run))

    def test_at_most_daily(self):
        self.idle("old", 40)
        self.age("+evicted", 0.9)
        self.long_run()
        self.assertEqual(self.repos(), ["a", "old"])
        self.age("+evicted", 1.01)
        self.long_run()
        self.assertEqual(self.repos(), ["a"])
        self.assertTrue(self.is_done())

    def test_under_max_size_it_does_not_wait_a_day(self):
        self.idle("big", 1, WEIGH % 3)
        self.age("+evicted", 0.01)
        run = self.running(WAIT, "-o", "cache.max-size=2M")
        wait_for(lambda: not (self.store / "big").exists())
        self.ok(self.finish(run))

    def test_a_stamp_from_a_wrong_clock(self):
        self.idle("old", 40)
        self.age("+evicted", -400)
        self.run_until_done()
        self.assertEqual(self.repos(), ["a"])

    def test_a_run_does_not_wait_for_another_eviction(self):
        self.idle("old", 40)
        self.age("+evicted", 2)
        self.host("touch $S/+lock")
        with open(self.store / "+lock", "w") as lock:
            fcntl.fcntl(lock, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 1, 1, 0))
            self.long_run()
        self.assertEqual(self.repos(), ["a", "old"])

    @needs("strace")
    def test_the_exit_does_not_wait_for_it(self):
        """It is stopped once it has moved a cache to the trash, so it would never end."""
        self.idle("old", 40)
        self.age("+evicted", 2)
        run = self.spawn(["strace", "-fo", "/dev/null", "-P", self.store, "-e", "trace=/^rename", "-e",
                          "inject=/^rename:signal=STOP", *self.argv(), "sh", "-c",
                          "until test -e stop; do sleep 0.01; done"])
        wait_for(lambda: not (self.store / "old").exists())
        self.host("touch stop")
        self.assertEqual(run.wait(60), 0)
        self.assertFalse(self.is_done())
        self.run_until_done()
        self.assertEqual(self.host("ls $S/+trash"), "")

    def test_a_new_store_falls_due_with_its_first_run(self):
        self.stamp.unlink()
        self.host("mkdir $S/+lock")  # so that no eviction can start
        self.can("true")
        self.assertAlmostEqual(self.stamp.stat().st_mtime, time.time() - DAY, delta=600)

    def test_short_runs_get_through_a_large_store(self):
        """No run is long enough to measure `big`, or to visit every cache."""
        self.idle("big", 3, "cd $CREWRT_CACHE; mkdir -p 1/x; seq 500 | (cd 1/x; xargs touch);"
                  "for n in $(seq 2 60); do cp -al 1 $n; done;" + WEIGH % 8)
        self.idle("zz-old", 40)
        self.idle("zz-young", 1)
        self.can("true")
        self.host("cd $S; for n in $(seq 1000); do echo m$n; done | xargs mkdir;"
                  "for m in m*; do printf 'crewrt cache 1\\n%s\\n' $m >$m/record; done")
        total = json.loads(self.cache("gc", "--dry-run", "--json", "-o", "cache.max-size=1G"))["size"]
        for limit, left in ((total + 50000, ["big", "zz-young"]), (total - 50000, ["zz-young"])):
            self.age("+evicted", 1.1)
            wait_for(lambda: self.can("sleep 0.005", "-o", f"cache.max-size={limit}") or self.is_done(), 120)
            repos = self.repos()
            self.assertEqual([repo for repo in repos if repo[0] != "m"], ["a", *left])
            self.assertEqual(len(repos), 1001 + len(left))
            self.assertFalse(os.path.exists(self.store / "+bookmark"))
