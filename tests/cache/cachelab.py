"""What the tests of the package caches share."""
import json
import os
import subprocess
import time

from lab import USER, Lab

# The pnpm and yarn in node_modules/.bin are corepack's, and would download the real ones.
PNPM, YARN = "/opt/.tools/node_modules/pnpm/pnpm", "/opt/.tools/node_modules/yarn/bin/yarn"
DAY = 86400
OFFLINE = ("--env", "npm_config_registry", "--env", "pnpm_config_registry")
WEIGH = "head -c %dM /dev/zero >$CREWRT_CACHE/weight"


class CacheLab(Lab):
    def setUp(self):
        super().setUp()
        # A plain user's rm cannot enter what the tests have closed.
        self.addCleanup(subprocess.run, ["chmod", "-Rf", "u+rwx", self.root])
        self.store = self.data / f"cache/caches-v1-{USER.pw_uid}"
        self.env["S"] = str(self.store)
        self.env["PATH"] = ":".join([os.path.dirname(PNPM), os.path.dirname(YARN), self.env["PATH"]])

    def cache(self, verb, *options, **more):
        """Runs `crewrt cache VERB`, which must succeed and have no complaint."""
        result = self.crewrt(f"cache {verb}", *options, **more)
        self.assertEqual(result.stderr, "")
        return self.ok(result)

    def entries(self, *options):
        return json.loads(self.cache("list", "--json", *options))

    def repos(self, *options):
        return [entry["repo"] for entry in self.entries(*options) if not entry["base"]]

    def warm(self, script, *options, **more):
        return self.crewrt("cache warm", "--workspace", self.ws, *options, "--", "sh", "-ec", script, **more)

    def age(self, path, days):
        then = time.time() - days * DAY
        os.utime(self.store / path, (then, then), follow_symlinks=False)

    def idle(self, repo, days, script="true"):
        """Makes a cache that was last used some days ago."""
        self.can(script, repo=repo)
        self.age(f"{repo}/record", days)

    def no_daily_eviction(self):
        self.host("mkdir -p $S; touch $S/+evicted")

    def inside(self, script, *options, **more):
        """The tool may have something to say, but crewrt has not."""
        result = self.sandbox(script, *options, **more)
        self.assertNotIn("crewrt:", result.stderr)
        return self.ok(result)

    def snapshot(self, path):
        listing = self.host(f"find {path} -printf '%p %y %m %s %T@ %l\\n' | sort")
        self.assertTrue(listing, "the pipe hides that find failed")
        return listing

    def mount(self, *arguments):
        """Mounts on the tests' own host. It is undone even if a folder above has been renamed."""
        subprocess.run(["mount", *arguments], check=True)
        self.addCleanup(self.unmount_all)

    def unmount_all(self):
        with open("/proc/self/mounts") as mounts:
            targets = [line.split()[1] for line in mounts if f" {self.root}/" in line]
        for target in reversed(targets):
            subprocess.run(["umount", "--lazy", target], check=True)

    def registry(self, *packages):
        """Starts a registry. Returns the options that let a run reach it."""
        url = "http://127.0.0.1:" + self.serve("mock_registry.py", *packages)
        self.env["npm_config_registry"] = self.env["pnpm_config_registry"] = url
        self.host("echo {} | tee $W/package.json >$D/repos/b/package.json")
        return *OFFLINE, "--network", "host"

    def all_at_once(self, count, script):
        """Runs of one repo, each with its $N. `read x` waits until all have printed a line."""
        runs = [self.spawn([*self.argv("--env", f"N={number}"), "--", "sh", "-ec", script], text=True,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
                for number in range(count)]
        for run in runs:
            run.stdout.readline()
        results = [self.finish(run) for run in runs]
        self.assertEqual([(result.returncode, result.stderr) for result in results], [(0, "")] * count)
        return [result.stdout.strip() for result in results]

    def kill_at_each(self, calls, argv, prepare, check):
        """Kills a command as it enters each of its system calls of these kinds, until it gets through."""
        kills = 0
        for call in calls:
            for number in range(1, 1000):
                prepare()
                status = self.call(["strace", "-o", "/dev/null", "-e", f"trace={call}", "-e",
                                    f"inject={call}:signal=KILL:when={number}", *argv]).returncode
                self.assertIn(status, (0, -9))
                with self.subTest(call=call, number=number):
                    check()
                if status == 0:
                    break
                kills += 1
        return kills
