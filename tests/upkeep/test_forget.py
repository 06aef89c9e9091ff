"""What is kept of past runs: their logs, how they expire, and crewrt forget."""
import json
import os
import re
import subprocess
import time

from lab import USER, needs, wait_for
from runlab import RunLab

MARK = "touch ~/mark $CREWRT_CACHE/mark; echo $CREWRT_RUN"
REFUSED = "curl -so /dev/null example.com || :; echo $CREWRT_RUN"


class StateLab(RunLab):
    def kept(self):
        return sorted(str(path.relative_to(self.data)) for path in self.data.rglob("*"))

    def quarantine(self, run):
        self.host(f"mkdir -p {self.state}/quarantine/{run}-abcdef/hooks")

    def killed(self, **names):
        run = self.start(**names)
        run.kill(), run.wait()
        return run.id

    def age(self, name, days, folders="*/*"):
        for path in self.state.glob(f"{folders}/{name}*"):
            os.utime(path, (time.time() - days * 86400,) * 2)

    def disk(self, path, size):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "disk", path], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", path], check=True)
        os.chown(path, USER.pw_uid, USER.pw_gid)


class Forget(StateLab):
    def forget(self, *options, repo="a"):
        return self.verb("forget", "--repo", repo, *options)

    def use(self, repo, agent="dev"):
        self.host("echo host >$L/outside")
        run = self.can(f"{REFUSED} >/dev/null; {MARK}; mkdir -p ~/closed/in; chmod 0 ~/closed;"
                       "ln -sf $W ~/link", "-o", f"filesystem.private={self.root}/outside",
                       "-o", "cache.scope=agent", repo=repo, agent=agent, network="allowlist")
        self.quarantine(run)
        self.addCleanup(subprocess.run, ["chmod", "-Rf", "u+rwx", self.data])
        return run

    def test_all_of_one_repo_goes_and_nothing_else(self):
        self.killed(repo="ab"), self.use("a/b"), self.use("ab")  # the next run checks what a killed one left
        self.ok(self.verb("cache gc"))  # or a later run would do that on the side
        others = self.kept()
        self.killed(), self.use("a"), self.use("a", agent="other")
        before = self.kept()
        planned = json.loads(self.ok(self.forget("--dry-run", "--json")))
        self.assertEqual(self.kept(), before)
        self.assertEqual(set(planned["removed"]),
                         {"homes", "copies", "quarantine", "logs", "records", "caches"})
        self.assertIn("removed the homes of a (", self.ok(self.forget()))
        self.assertEqual(self.kept(), others)
        self.assertEqual((self.ws / "file").read_text(), "mine\n")
        self.assertIn("nothing is kept for a", self.ok(self.forget()))

    def test_one_agent(self):
        stays, goes = self.use("a"), self.use("a", agent="other")
        self.ok(self.forget("--agent", "other"))
        self.assertEqual([path for path in self.kept() if "other" in path or goes in path], [])
        self.assertEqual(self.ids("--all"), [stays])
        self.can("ls ~/mark $CREWRT_CACHE/mark", "-o", "cache.scope=agent")

    def test_a_repo_in_use_loses_nothing(self):
        self.can(MARK)
        run = self.start("-o", "cache.mode=throwaway", agent="other")
        self.rejected(self.forget(), "crewrt stop --repo a")
        self.can("ls ~/mark $CREWRT_CACHE/mark")
        self.ok(self.forget(repo="b"))
        self.finish(run)
        self.ok(self.forget())
        self.cannot("ls ~/mark")

    def test_a_draft_with_work_stays(self):
        self.can("echo new >file", "--draft", "work"), self.can("true", "--draft", "idle")
        result = json.loads(self.ok(self.forget("--json")))
        self.assertEqual((result["drafts"], result["kept_drafts"]), (["idle"], ["work"]))
        self.assertEqual(self.can("cat file", "--draft", "work"), "new")

    def test_a_mount_is_not_entered_and_a_second_try_finishes(self):
        self.can("mkdir ~/disk")
        disk = self.state / "homes/a/dev/disk"
        subprocess.run(["mount", "--bind", self.other, disk], check=True)
        result = self.forget()
        subprocess.run(["umount", disk], check=True)
        self.rejected(result, "look for a mount")
        self.assertTrue((self.other / "file").exists())
        self.ok(self.forget())
        self.assertEqual(self.ids("--all"), [])

    def test_a_workspace_cannot_lie_in_what_it_removes(self):
        self.can("mkdir ~/project")
        self.refused("--workspace", self.state / "homes/a/dev/project", naming="workspace")

    def test_bad_requests(self):
        self.rejected(self.verb("forget"), "needs --repo ID")
        for repo in ("..", "+all"):
            self.rejected(self.forget(repo=repo), "not a valid ID")
        self.assertIn("nothing is kept", self.ok(self.forget()))
        self.assertEqual(list(self.data.glob("state-*")), [])

    def test_a_command_that_was_not_found_leaves_no_home_and_costs_none(self):
        self.can(MARK)
        self.host("mkdir $L/skeleton; touch $L/skeleton/.rc")
        for agent in (None, "dev"):
            result = self.crewrt("run", "-o", f"home.skeleton={self.root}/skeleton", "no-such-tool",
                                 agent=agent)
            self.assertEqual(result.returncode, 127)
        self.assertEqual(os.listdir(self.state / "homes/a"), ["dev"])
        self.can("ls ~/mark")


class Expiry(StateLab):
    def test_gc_lists_a_repo_once_all_its_workspaces_are_gone(self):
        self.host("mkdir $L/one $L/two")
        for name in ("one", "two"):
            self.can(MARK, "--workspace", self.root / name, repo="acme/api")
        self.host("rmdir $L/one")
        self.assertNotIn("forget", self.ok(self.verb("cache gc")))
        self.host("rmdir $L/two")
        self.assertRegex(self.ok(self.verb("cache gc")), "/two is gone; .* crewrt forget --repo acme/api\n")
        self.can("ls ~/mark", repo="acme/api")
        self.assertNotIn("forget", self.ok(self.verb("cache gc")))

    def test_records_go_after_30_days_unless_they_are_needed(self):
        old, young, quarantined = (self.can(MARK) for _ in range(3))
        killed, running = self.killed(), self.start().id
        self.quarantine(quarantined)
        for run in (old, quarantined, killed, running):
            self.age(run, 31)
        self.age(young, 29)
        self.ok(self.verb("cache gc"))
        self.assertEqual([(row["run"], row["state"]) for row in self.ps("--all")],
                         [(young, "ended"), (quarantined, "ended"), (killed, "killed"), (running, "running")])
        self.age(killed, 31)
        self.ok(self.verb("cache gc"))
        self.assertEqual([path for path in self.kept() if killed in path], [])

    @needs("strace")
    def test_runs_look_through_many_records_only_once_a_day(self):
        old = self.can(MARK)
        self.host(f"cd {self.state}/runs/a; for n in $(seq 300); do : >1-$n+dev; done")
        self.ok(self.verb("cache gc"))
        self.age(old, 31)
        trace = self.root / "trace"
        run = self.spawn(["strace", "-fo", trace, "-e", "trace=%file", *self.argv("cat")], text=True,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        looked_and_ended = re.compile(r"(?ms)^(\d+) [^\n]*\+tidied.*^\1 +\+\+\+ exited")
        wait_for(lambda: trace.exists() and looked_and_ended.search(trace.read_text()))
        self.finish(run)
        self.assertIn(old, self.ids("--all"))
        self.age("+tidied", 2, "runs")
        run = self.start()
        wait_for(lambda: old not in self.ids("--all"))
        self.finish(run)

    @needs("strace")
    def test_whatever_evicts_confines_itself_before_it_reads_a_cache(self):
        self.can(MARK)
        for verb in ("cache list", "cache gc", "cache clean"):
            trace = self.call(["strace", "-y", "-e", "landlock_restrict_self,getdents64",
                               *self.argv(verb=verb)]).stderr
            before, confined, after = re.split(r"(landlock_restrict_self.* = 0)", trace)
            self.assertNotIn("caches-v1", before)
            self.assertIn("caches-v1", after)


class Log(StateLab):
    def test_a_run_with_no_traffic_has_an_empty_log(self):
        noisy = self.can(REFUSED, "--name", "noisy", network="allowlist")
        quiet = self.can(MARK)
        self.assertEqual(self.ok(self.verb("log")),
                         f"# Run {quiet}: repo a, agent dev\n# Nothing was logged.")
        self.assertEqual(self.ok(self.verb("log", "--json", quiet)), "")
        for word in (noisy, noisy[:12], "noisy"):
            self.assertEqual(json.loads(self.ok(self.verb("log", "--json", word)))["host"], "example.com")

    def test_a_log_with_no_record_as_the_first_release_left_them(self):
        run = self.can(REFUSED, network="allowlist")
        self.host(f"rm -r {self.state}/runs")
        for words in ([], [run]):
            self.assertIn("allow = example.com", self.ok(self.verb("log", "--suggest", *words)))

    def test_a_full_disk_is_never_taken_for_no_refusals(self):
        self.can("true")
        self.disk(self.state, "64k")
        run = self.start(script=f"read x; {REFUSED}", network="allowlist")
        fill = f"cat /dev/zero >{self.state}/filler || :"
        self.host(fill)
        self.finish(run)
        for step, words in ((":", "lacks 1 of the run's refusals"), (f"rm {self.state}/filler", "lacks 1")):
            self.host(step)
            result = self.verb("log", "--suggest")
            self.assertIn(words, result.stderr)
            self.assertNotIn("Nothing was refused", result.stdout)
        self.host(fill)
        self.refused(naming="No space left on device; free some space")
        self.assertRegex(self.ok(self.verb("log", "--suggest")), "^# Run .*\n# Warning: .* is full.$")
        self.ok(self.verb("forget", "--repo", "a"))
