"""Runs an earlier release itself, which tests/upgrade has built: for the record, and beside this one."""
import json
import re

from cachelab import PNPM
from lab import CREWRT, wait_for
from pages import from_the_page
from releaselab import OLD, REFUSED, VERSION, ReleaseLab, Upgrading


class Record(Upgrading, ReleaseLab):
    def save(self, name, value):
        """Each row of a list gets one line, which keeps the record short."""
        text = re.sub(r"\n {4,}|\n {3}(?=[]}])", " ", json.dumps(value, indent=1))
        (OLD / name).write_text(text + "\n")

    def test_outputs(self):
        self.save("outputs.json", self.observe())

    def test_state(self):
        self.git_repo(self.ws)
        self.policy("", "30-caches.ini")  # spares the record twenty empty folders for each cache
        self.ok(self.warm("cd $CREWRT_CACHE; echo base >shared; touch deleted"))
        self.can("echo home >~/mark; echo kept=1 >~/.npmrc; cd $CREWRT_CACHE; echo cache >own; rm deleted")
        self.can("echo wide >~/mark", "-o", "home.scope=agent", repo="acme/api")
        self.can("echo deep >~/mark; echo deep >$CREWRT_CACHE/own", "-o", "cache.scope=agent",
                 repo="acme/api")
        self.can("echo moved >.git/commondir")
        run = self.can(f"echo $CREWRT_RUN; {REFUSED}", network="allowlist")
        log, caches = self.printed("log", run), self.entries()
        killed = self.running("echo; read x")
        killed.kill()
        wait_for(lambda: not any(entry["in_use"] for entry in self.entries()))
        self.save("state.json", {"run": run, "log": log, "caches": self.portable(caches),
                                 "files": self.stored()})


class Together(Upgrading, ReleaseLab):
    def setUp(self):
        super().setUp()
        self.env["PATH"] += ":/opt/.tools/node_modules/.bin"

    def test_bun_installs_offline_from_the_old_base(self):
        online = self.registry("left", "tool,dep=left")
        self.ok(self.warm("bun add tool", *online))
        self.host("rm -r node_modules")
        self.upgrade()
        self.can("bun install; test -f node_modules/left/index.js", "--env", "npm_config_registry", repo="b")

    def test_pnpm_goes_on_with_the_old_node_modules(self):
        online = self.registry("left", "tool")
        self.can(f"{PNPM} add left", *online)
        self.upgrade()
        if VERSION == "0.1.0":
            self.can(from_the_page("crewrt-changes.7", "pnpm ").replace("pnpm", PNPM, 1), *online)
        self.can(f"{PNPM} add tool; test -f node_modules/left/index.js", *online)

    def test_go_replaces_the_program_that_it_installed_before(self):
        install = ("""echo 'package main; func main() { print("%s") }' >main.go;"""
                   "go install .; hello 2>&1; $CREWRT_CACHE/bin/hello 2>&1")
        self.host("go mod init hello")
        self.assertEqual(self.can(install % "old"), "oldold")
        self.upgrade()
        self.assertEqual(self.can(install % "new"), "newnew")

    def test_each_spares_what_a_run_of_the_other_uses(self):
        self.git_repo(self.ws)
        for runner, other in (self.old, CREWRT), (CREWRT, self.old):
            self.program = runner
            run = self.running("echo kept >~/mark; echo kept >$CREWRT_CACHE/mark; echo; read x;"
                               "cat ~/mark $CREWRT_CACHE/mark")
            self.program = other
            self.assertEqual(self.can("cat ~/mark"), "kept")
            self.crewrt("cache clean")
            if runner == CREWRT or VERSION != "0.1.0":  # A run of 0.1.0 makes no claim for forget to see.
                self.assertEqual(self.crewrt("forget").returncode, 125)
            self.cache("gc")
            self.assertEqual(self.ok(self.finish(run)), "kept\nkept")

    def test_each_enters_a_run_of_the_other(self):
        if VERSION == "0.1.0":  # It has no exec.
            return self.assertEqual(self.call([self.old, "exec", "true"]).returncode, 125)
        for runner, other in (self.old, CREWRT), (CREWRT, self.old):
            self.program = runner
            run = self.running("echo mark >/tmp/mark; echo; read x")
            self.program = other
            entered = self.crewrt("exec", "--", "sh", "-c", "cat /tmp/mark; exit 7")
            self.assertEqual((entered.returncode, entered.stdout), (7, "mark\n"), entered.stderr)
            missing = self.crewrt("exec", "--", "no-such-command")
            self.assertEqual(missing.returncode, 127)
            self.assertIn("command not found", missing.stderr)
            self.ok(self.finish(run))

    def test_the_default_repo_and_roots_are_the_same(self):
        self.git_repo(self.ws)
        for program, script in ((self.old, "echo $CREWRT_REPO | tee ~/mark >$CREWRT_CACHE/mark"),
                                (CREWRT, "grep -x $CREWRT_REPO ~/mark; cmp ~/mark $CREWRT_CACHE/mark")):
            self.ok(self.call([program, "run", "sh", "-ec", script]))
