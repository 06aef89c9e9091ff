"""Has 0.2.0 itself store one of everything, and today's crewrt open it. tests/upgrade runs this."""
import json

from draftlab import DraftLab, picture
from keylab import API, LIST, LOOK_AROUND, SECRET, KeyLab
from lab import fails, wait_for
from releaselab import REFUSED, Upgrading
from repolab import RepoLab, hook
from runlab import RunLab
from test_release import missing

# Each name, type, mode, link target and checksum below the current folder.
LISTING = ("find . -mindepth 1 -printf '%p %y %m %l\\n' | sort;"
           "find . -type f -print0 | sort -z | xargs -0r cksum")
TREE = ("mkdir -p deep/er empty; echo text >'deep/er/na mé'; head -c 70000 /dev/urandom >binary;"
        "echo : >tool; chmod 750 tool; ln -s deep/er link; ln -s nowhere dangling; : >nothing;")


class Trees(Upgrading, RepoLab):
    def same_after_upgrade(self, *looks):
        """Each look is a script with its options. The second round sees what the first run left."""
        before = [self.can(*look) for look in looks]
        self.assertTrue(all(before))
        self.upgrade()
        for _ in range(2):
            self.assertEqual([self.can(*look) for look in looks], before)

    def test_homes_of_each_scope(self):
        scopes = [("-o", f"home.scope={scope}") for scope in ("repo", "agent")]
        for scope in scopes:
            self.can(f"mkdir ~/own; cd ~/own; {TREE}", *scope)
        self.same_after_upgrade(*((f"cd ~/own; {LISTING}", *scope) for scope in scopes))

    def test_a_cache_over_a_base(self):
        self.ok(self.crewrt("cache warm", "--workspace", self.ws, "--", "sh", "-ec",
                            f"mkdir $CREWRT_CACHE/own; cd $CREWRT_CACHE/own; {TREE}"))
        self.can("cd $CREWRT_CACHE/own; rm -r deep tool; mkdir deep; echo more >>binary; echo new >new")
        self.same_after_upgrade((f"cd $CREWRT_CACHE/own; {LISTING}",))

    def test_private_folders(self):
        self.host(f"for top in ~/kit $L/kit; do mkdir $top; cd $top; {TREE} done")
        self.policy(f"[filesystem]\nprivate = ~/kit\nprivate = {self.root}/kit\n")
        hosts = picture(self.home / "kit"), picture(self.root / "kit")
        self.can("for top in ~/kit $L/kit; do cd $top; rm -r deep tool; mkdir deep made;"
                 "echo more >>binary; echo new | tee deep/new >made/new; done")
        self.same_after_upgrade((f"cd ~/kit; {LISTING}",), (f"cd $L/kit; {LISTING}",))
        self.assertEqual((picture(self.home / "kit"), picture(self.root / "kit")), hosts)
        self.host("echo later | tee ~/kit/later >$L/kit/later")
        self.assertEqual(self.can("cat ~/kit/later $L/kit/later").split(), ["later"] * 2)

    def test_private_files(self):
        files = "~/changed ~/untouched $L/beside $W/within"
        self.host(f"seq 9 | tee {files}")
        self.policy(f"[filesystem]\nprivate = ~/changed\nprivate = ~/untouched\nprivate = ~/first\n"
                    f"private = {self.root}/beside\nprivate = ${{workspace}}/within\n")
        self.can("echo inside | tee -a ~/changed $L/beside $W/within ~/first")
        self.same_after_upgrade((f"tail {files} ~/first",))
        self.assertEqual(self.host(f"cat {files} | wc -l"), "36")
        self.host("sed -i s/1/host/ ~/changed ~/untouched")
        self.assertEqual(self.can("sed -sn '1p;$p' ~/changed ~/untouched").split(),
                         ["host", "inside", "host", "9"])

    def test_scrubbed_files(self):
        self.host(f"printf 'fund=false\\n_authToken={SECRET}\\n' >~/.npmrc")
        self.host("mkdir ~/.app; cat >~/.app/a.json", input=json.dumps({"model": "old", "apiKey": SECRET}))
        self.policy("[filesystem]\nscrubbed = ~/.app/a.json\n")
        self.can("echo own=1 >>~/.npmrc; sed -i s/old/own/ ~/.app/a.json; git config --global own.key 1")
        self.same_after_upgrade(("cat ~/.npmrc ~/.app/a.json; git config --global -l",))
        self.assertEqual(self.can("cat ~/.npmrc").split(), ["fund=false", "own=1"])
        self.assertEqual(self.host(f"grep -rl {SECRET} $D || :"), "")

    def test_the_private_config_and_hooks_of_git(self):
        self.host("git config both.key host; git config gone.key host;"
                  + hook(".git/hooks/pre-commit", "echo host"))
        hosts = picture(self.ws / ".git/hooks"), (self.ws / ".git/config").read_text()
        self.can("git config both.key own; git config --unset gone.key; git config --add many.key 1;"
                 "git config --add many.key 2; git remote add far https://example.com/far;"
                 + hook(".git/hooks/post-commit", "echo own"))
        self.same_after_upgrade(("git config --local -l",), (f"cd .git/hooks; {LISTING}",))
        self.assertEqual(self.can("git commit -q --allow-empty -m x 2>&1").split(), ["host", "own"])
        self.assertEqual((picture(self.ws / ".git/hooks"), (self.ws / ".git/config").read_text()), hosts)
        self.host("git config later.key host")
        self.assertEqual(self.can("git config later.key; git config both.key").split(), ["host", "own"])


class Drafts(Upgrading, DraftLab):
    def setUp(self):
        super().setUp()
        self.host("seq 20 | tee long applied >gone; echo /build >.gitignore; git add -A; git commit -qm more;"
                  "mkdir build; echo built >build/old; echo uncommitted >>file")
        self.can("git checkout -qb work; echo committed >new; git add new; git commit -qm work;"
                 f"git config own.key 1; sed -i 1s/1/draft/ long applied; rm gone; touch build/new; {TREE}",
                 "--draft", "d")
        self.apply("applied")

    def test_it_is_listed_compared_and_entered(self):
        look = ("git status --short --branch --ignored; git log --all --format=%H; git config own.key;"
                "git fsck; cksum binary long file build/*", "--draft", "d")
        inside, rows = self.can(*look), self.rows()
        listed = json.loads(self.ok(self.draft("list", "--json")))
        self.upgrade()
        self.assertEqual([*missing(listed, json.loads(self.ok(self.draft("list", "--json"))))], [])
        self.assertEqual([*missing(rows, self.rows())], [])
        self.assertEqual(len(self.rows()), len(rows))
        self.assertIn("\n-1\n+draft\n", self.ok(self.draft("diff", "--patch", "d", "long")))
        self.assertEqual(self.can(*look), inside)

    def test_it_is_applied_fetched_and_dropped(self):
        whole = picture(self.tree, skip=(b".git", b"build"))
        self.upgrade()
        self.apply()
        self.assertEqual(picture(self.ws, skip=(b".git", b"build")), whole)
        self.assertEqual(self.changes(), {})
        self.assertEqual(self.host(f"git fetch -q crewrt::{self.tree.parent} work; git show FETCH_HEAD:new"),
                         "committed")
        self.ok(self.draft("drop", "d"))
        self.assertFalse(self.tree.exists())

    def test_a_clash_loses_nothing(self):
        self.host("sed -i 1s/1/host/ long")
        self.upgrade()
        self.apply_is_refused(naming="long")

    def test_a_draft_of_a_linked_worktree(self):
        tree = self.worktree("side")
        self.can("echo new >new; git add new; git commit -qm side; echo more >>new", "--draft", "w", cwd=tree)
        self.upgrade()
        self.assertEqual(self.changes(name="w", cwd=tree), {"new": "added"})
        self.assertEqual(self.can("git show HEAD:new; cat new", "--draft", "w", cwd=tree), "new\nnew\nmore")


class Records(Upgrading, RunLab, RepoLab):
    def printed(self, verb, *words):
        return [json.loads(line) for line in self.ok(self.verb(verb, "--json", *words)).splitlines()]

    def test_runs_and_their_logs(self):
        self.host("echo mine >~/notes")
        self.sandbox(f"{REFUSED}; cat ~/notes || exit 7", "--name", "one", "--learn", network="allowlist")
        killed = self.start("--name", "two", repo="acme/api")
        killed.kill()
        wait_for(lambda: not self.ps())
        runs, log = self.ps("--all"), self.printed("log", "one")
        self.assertEqual([(row["state"], row["status"]) for row in runs], [("ended", 7), ("killed", None)])
        self.assertGreater(len({line["via"] for line in log}), 1)
        self.upgrade()
        for _ in range(2):
            for old, new in zip(runs + log, self.ps("--all")[:2] + self.printed("log", "one"), strict=True):
                self.assertEqual({name: new.get(name) for name in old}, old)
            self.can("true")
            self.ok(self.verb("cache gc"))
        self.assertRegex(self.ok(self.verb("log", "--suggest", "one")), "allow = refused.example.org")

    def test_a_run_that_is_still_going_is_listed_and_stopped(self):
        run = self.start("--name", "one")
        self.upgrade()
        self.assertEqual(self.ids(), [run.id])
        self.ok(self.verb("stop", "one"))
        self.assertEqual(run.wait(), 143)

    def test_what_a_run_could_write_stays_distrusted(self):
        self.host(hook("$L/out/give", "echo invented") + hook("~/give", "echo invented"))
        self.can("true", "--write", self.root / "out")
        self.upgrade()
        credential = "[credential api]\nurl = https://example.com\nheader = x-key\nfrom-command = %s\n"
        self.policy(credential % "~/give")
        self.can("true", network="allowlist")
        self.policy(credential % f"{self.root}/out/give")
        self.refused(naming="out/give", network="allowlist")

    def test_the_quarantine_stays_until_forget_takes_all(self):
        self.host("echo 1 >$L/beside")
        self.can("touch ~/mark $CREWRT_CACHE/mark; git config own.key 1; echo moved >.git/commondir",
                 "-o", f"filesystem.private={self.root}/beside")
        self.upgrade()
        self.can("true")
        self.ok(self.verb("cache gc"))
        self.assertEqual(self.host(f"cat {self.state}/quarantine/*/commondir"), "moved")
        self.ok(self.verb("forget", "--repo", "a"))
        self.assertEqual(self.ps("--all"), [])
        self.assertEqual(self.host("find $D -name mark -o -name beside -o -name commondir"), "")
        self.can(fails("git config own.key"))


class Keys(Upgrading, KeyLab):
    def test_a_stored_key_is_listed_lent_and_removed(self):
        self.credential(source="")
        self.ok(self.key("set", "api", input=SECRET))
        listed = json.loads(self.ok(self.key("list", "--json")))
        self.upgrade()
        self.assertEqual([*missing(listed, json.loads(self.ok(self.key("list", "--json"))))], [])
        self.assertNotIn(SECRET, self.can(f"curl -fsS -o /dev/null {API}/acme; {LOOK_AROUND}", **LIST))
        self.assertEqual(self.keys_sent(), [f"Bearer {SECRET}"])
        self.ok(self.key("remove", "api"))
        self.assertEqual(self.host(f"grep -rl {SECRET} $L || :"), "")
