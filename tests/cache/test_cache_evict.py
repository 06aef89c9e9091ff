"""cache list, clean and gc."""
import json
import os
import re
import subprocess
import time

from cachelab import DAY, WEIGH, CacheLab
from lab import USER, needs, needs_root
from terminal import Terminal

HOLD = "echo kept >$BUN_TMPDIR/x; echo; read x; cat $BUN_TMPDIR/x"
DEEP = """python3 -c 'import os
os.chdir(os.environ["CREWRT_CACHE"])
for _ in range(5000):
    os.mkdir("deeper"); os.chdir("deeper"); os.chmod("..", 0o500)
open("end", "w").write("x" * 1000000)'; chmod 700 $CREWRT_CACHE"""


class Evict(CacheLab):
    def setUp(self):
        super().setUp()
        self.no_daily_eviction()

    def assert_trash_is_empty(self):
        self.assertEqual(self.host("ls -A $S/+trash"), "")


class List(Evict):
    def test_nothing_yet(self):
        self.assertEqual(self.entries(), [])
        self.assertEqual(self.cache("list").split(), ["REPO", "SIZE", "LAST", "USE", "IN", "USE"])

    def test_the_table_and_the_json(self):
        self.can(WEIGH % 3 + "; ln $CREWRT_CACHE/weight $CREWRT_CACHE/again; ln -s /usr $CREWRT_CACHE",
                 repo="acme/api")
        os.utime(self.store / "acme+api/record", (1e9, 1e9))
        self.running(HOLD)
        busy, idle = self.entries()
        homes = self.host("cd $D/state-*; du -csB1 homes/acme+api private/acme+api")
        self.assertEqual(idle, {"repo": "acme/api", "agent": None, "base": False, "in_use": False,
                                "path": f"{self.store}/acme+api/files", "last_use": "2001-09-09T01:46:40Z",
                                "size": int(self.host("du -sB1 $S/acme+api").split()[0]),
                                "home_size": int(homes.split()[-2])})
        self.assertEqual((busy["repo"], busy["in_use"]), ("a", True))
        self.assertRegex(self.cache("list"), r"\na .* yes\nacme/api +3\.\dM +2001-09-09T01:46:40Z +no\n")

    def test_all_adds_the_homes_that_have_no_cache(self):
        self.can("head -c 1M /dev/urandom >~/f", "-o", "home.scope=agent")
        self.cache("clean", "--all")
        self.assertEqual([(row["home"], row["repo"]) for row in self.entries("--all") if row["size"] > 1e6],
                         [("homes", None)])

    def test_the_last_use_is_the_end_of_the_last_run(self):
        run = self.running(HOLD)
        self.age("a/record", 40)
        self.ok(self.finish(run))
        self.assertLess(time.time() - (self.store / "a/record").stat().st_mtime, DAY)

    def test_a_killed_run_holds_nothing(self):
        run = self.running(HOLD)
        run.kill()
        self.finish(run)
        self.assertFalse(self.entries()[0]["in_use"])


class Clean(Evict):
    def test_one_repo_and_then_all(self):
        for repo in ("a", "a/b", "b"):
            self.can(WEIGH % 2, repo=repo)
        self.ok(self.warm("true"))
        self.assertRegex(self.cache("clean"), r"^removed a \(cleaned, 2\.\dM\)\nfreed 2\.\dM$")
        self.assertEqual(self.repos(), ["a/b", "b"])
        self.assertRegex(self.cache("clean"), "^freed 0")
        self.assertRegex(self.cache("clean", "--all"), r"removed the shared base .*\nfreed 4\.\dM$")
        self.assertEqual(self.entries(), [])
        self.assert_trash_is_empty()
        self.can("test ! -e $CREWRT_CACHE/weight")

    def test_one_agent_or_all_of_them(self):
        self.policy("[cache]\nscope = agent\n")
        for agent in ("dev", "one", "two"):
            self.can("true", agent=agent)
        self.assertIn("removed a@dev", self.cache("clean"))
        self.assertEqual([entry["agent"] for entry in self.entries()], ["one", "two"])
        self.cache("clean", agent=None)
        self.assertEqual(self.entries(), [])

    def test_a_cache_in_use_is_kept(self):
        run = self.running(HOLD)
        for options in ((), ("--all",)):
            self.assertIn("kept a (in use)", self.cache("clean", *options))
        self.cache("gc", *(f"-ocache.{limit}" for limit in ("max-idle=0s", "max-temp-age=0s", "max-size=1K")))
        self.assertEqual(self.ok(self.finish(run)), "kept")
        self.assertIn("removed a", self.cache("clean"))

    def test_closed_and_read_only_folders_and_odd_files(self):
        self.can("cd $CREWRT_CACHE; mkdir -p a/b/c; touch a/b/c/f \"$(printf 'x\\n\\377')\"; mkfifo a/pipe;"
                 "chmod 444 a/b/c/f; chmod 555 a/b/c; chmod 0 a/b; chmod 100 a; chmod 0 .")
        self.assertEqual(self.repos(), ["a"])
        self.cache("clean")
        self.assertFalse((self.store / "a").exists())
        self.assert_trash_is_empty()

    def test_a_very_deep_tree_with_few_descriptors(self):
        self.can(DEEP)
        self.assertGreater(self.entries()[0]["size"], 1000000)
        self.host("ulimit -n 16; ulimit -s 256;" + self.line(verb="cache clean"))
        self.assertEqual(self.entries(), [])
        self.assert_trash_is_empty()

    def test_no_link_is_followed(self):
        self.host("chmod 555 $D/repos/b; touch -d 2001-01-01 $D/repos/b/file")
        before = self.snapshot("$D/repos")
        self.can("cd $CREWRT_CACHE; rm -r bun-tmp npm; mkdir -p bun/install/cache xdg/pnpm/dlx;"
                 "for name in out bun-tmp npm bun/install/cache/.bunx-1 xdg/pnpm/dlx/old; do"
                 "  ln -s $D/repos/b $name; done")
        self.idle("c", 40)
        self.host("rm -r $S/c/files; ln -s $D/repos/b $S/c/files; ln -s $D/repos/b $S/a/layer-1")
        self.assertIn("dlx/old", self.cache("gc", "-o", "cache.max-temp-age=0s"))
        self.cache("clean", "--all")
        self.assertEqual(self.entries(), [])
        self.assertEqual(self.snapshot("$D/repos"), before)

    def test_no_mount_is_crossed(self):
        self.can("mkdir $CREWRT_CACHE/folder; touch $CREWRT_CACHE/single;" + WEIGH % 2)
        self.host("head -c 9M /dev/zero >$D/repos/b/big")
        self.mount("--bind", self.other, self.store / "a/files/folder")
        self.mount("--bind", self.other / "file", self.store / "a/files/single")
        self.assertLess(self.entries()[0]["size"], 9 << 20)
        result = self.crewrt("cache clean")
        self.assertRegex(self.ok(result), r"freed 2\.\dM")
        self.assertRegex(result.stderr, f"^crewrt: warning: cannot remove all of {self.store}/a: .*mount")
        self.assertEqual(self.host("cd $S/a/files; ls; cat single folder/file").split(),
                         ["folder", "single", "theirs", "theirs"])
        self.unmount_all()
        self.can("true")
        self.assertIn("removed a", self.cache("clean"))

    @needs_root
    def test_another_users_files_hold_up_nothing_else(self):
        for repo in "ab":
            self.idle(repo, 40, WEIGH % 2)
        self.host("cd $S/a/files; mkdir -m 700 a-closed; mkdir a-open; touch a-closed/x a-open/x", as_user=[])
        result = self.crewrt("cache gc")
        self.assertRegex(self.ok(result), r"freed 4\.\dM")
        self.assertIn("another user's", result.stderr)
        self.assertEqual(self.host("ls $S/+trash/*/files").split(), ["a-closed", "a-open"])
        self.host("chown -R tester $S", as_user=[])
        self.assertIn("left over", self.cache("gc"))
        self.assert_trash_is_empty()

    def test_only_what_crewrt_made_even_in_the_home(self):
        self.policy("[paths]\ncache-root = ~\n")
        self.can("touch ~/x $CREWRT_CACHE/x")
        store = self.home / self.store.name
        self.assertEqual(self.can("ls ~/x $CREWRT_CACHE/x").split(), [f"{store}/a/files/x", f"{self.home}/x"])
        theirs = f"~/photos ~/a ~/caches-v2-{USER.pw_uid} {store}/photos {store}/+base-mine {store}/notes"
        self.host(f"for top in {theirs}; do mkdir -p $top/files; echo mine >$top/files/x; done;"
                  f"echo 'a record of mine' >{store}/notes/record; cp {store}/a/record ~/a;"
                  f"ln -s ~/a {store}/link; find {theirs} -exec touch -d 2001-01-01 {{}} +")
        before = self.snapshot(theirs)
        self.assertEqual(self.repos(), ["a"])
        self.assertIn("removed a", self.cache("gc", "-ocache.max-idle=0s", "-ocache.max-size=1K"))
        self.cache("clean", "--all")
        self.cache("clean", repo="photos")
        self.assertEqual(self.snapshot(theirs), before)

    def test_a_store_that_is_a_link_is_refused(self):
        self.idle("a", 40)
        self.host("mv $S $L/moved; ln -s $L/moved $S")
        for verb in ("list", "gc", "clean"):
            result = self.crewrt(f"cache {verb}")
            self.assertEqual(result.returncode, 125)
            self.assertIn(f"{self.store} is a link", result.stderr)
        self.host("ls $L/moved/a/files")

    @needs("strace")
    def test_progress_is_shown_only_on_a_terminal(self):
        slowly = "strace -o /dev/null -e trace=statx -e inject=statx:delay_enter=1000 "
        terminal = Terminal(self)
        for verb, doing in (("list", "measuring"), ("clean", "removing")):
            self.can("cd $CREWRT_CACHE; seq 500 | xargs touch")
            shown = terminal.command(slowly + self.line(verb=f"cache {verb}"))
            self.assertRegex(shown, f"crewrt: {doing}: \\d+ files\x1b\\[K\r\x1b\\[K(REPO|removed)")
        self.can("cd $CREWRT_CACHE; seq 500 | xargs touch")
        self.assertNotIn("removing", self.host(slowly + self.line(verb="cache clean") + "2>&1"))


class Gc(Evict):
    def gc(self, *options):
        """What it removed and why. A dry run first says the same, and changes nothing."""
        before = self.snapshot("$D")
        foreseen = re.findall(r"would remove (.*) \((.*),", self.cache("gc", "--dry-run", *options))
        self.assertEqual(self.snapshot("$D"), before)
        removed = re.findall(r"removed (.*) \((.*),", self.cache("gc", *options))
        self.assertEqual(removed, foreseen)
        self.assert_trash_is_empty()
        return removed

    def test_idle_for_30_days(self):
        self.idle("old", 30.1)
        self.idle("young", 29.9, "find $CREWRT_CACHE -exec touch -h -d 2001-01-01 {} +")
        self.assertEqual(self.gc("-o", "cache.max-idle=off"), [])
        self.assertEqual(self.gc(), [("old", "idle")])
        self.assertEqual(self.gc("-o", "cache.max-idle=29d"), [("young", "idle")])

    def test_temporary_for_7_days(self):
        self.can("cd $CREWRT_CACHE; X=bun/install/cache; mkdir -p bun-tmp/old/sub $X/.bunx-1/old $X/package;"
                 "touch -d '6 days ago' bun-tmp/young; chmod 500 bun-tmp/old bun-tmp;"
                 "touch -d '8 days ago' bun-tmp/old bun-tmp $X/.bunx-1/old $X/package")
        self.assertEqual(self.gc(), [("a/bun-tmp/old", "temporary"),
                                     ("a/bun/install/cache/.bunx-1/old", "temporary")])
        self.assertEqual(self.gc("-o", "cache.max-temp-age=5d"), [("a/bun-tmp/young", "temporary")])
        self.can("ls $BUN_INSTALL/install/cache/package")

    def test_a_cache_in_use_loses_the_temporary_entries_that_nothing_reads(self):
        self.can("cd $BUN_TMPDIR; mkdir old read; touch old/x; touch -a -d tomorrow read/x;"
                 "touch -d '8 days ago' old read")
        run = self.running(HOLD + "; ls $BUN_TMPDIR")
        self.assertEqual(self.gc(), [("a/bun-tmp/old", "temporary")])
        self.assertEqual(self.ok(self.finish(run)).split(), ["kept", "read", "x"])

    def test_homes_count_and_lose_only_what_can_be_made_again(self):
        fill = "mkdir -p ~/.cache; head -c 3M /dev/zero >~/.cache/x; head -c 2M /dev/zero >~/notes"
        for repo in "bc":
            self.can(fill, repo=repo)
        run = self.running(fill + "; echo; read x; ls ~/.cache")
        self.assertRegex(self.cache("list"), r"KEPT BY GC\nthe homes of a +5\.\dM .* 2\.\dM\n")
        self.assertEqual(self.gc("-o", "cache.max-size=17M"), [])
        self.assertEqual([what for what, _ in self.gc("-o", "cache.max-size=14M") if "~" in what],
                         ["~/.cache of b@dev"])
        self.assertIn("over max-size; see", self.cache("gc", "-o", "cache.max-size=1M"))
        self.assertEqual(self.ok(self.finish(run)), "x")
        self.can("test -s ~/notes -a ! -e ~/.cache", repo="c")

    def test_idle_homes_and_private_folders_without_a_store(self):
        self.host("rm -r $S; mkdir $L/tool $D/repos/b/_cacache; touch $D/repos/b/_cacache/x")
        self.policy(f"[filesystem]\nprivate = {self.root}/tool\n"
                    f"[cache]\nmode = throwaway\nremakable = {self.root}/tool/downloads\n")
        self.can("cd $L/tool; mkdir downloads; touch downloads/x own; ln -s $D/repos/b ~/.npm")
        self.assertNotIn("removed", self.cache("gc"))
        self.host("touch -d '31 days ago' $D/state-*/homes/a/dev")
        self.assertIn("tool/downloads of a@dev (idle", self.cache("gc"))
        self.assertEqual(self.can("ls $L/tool"), "own")
        self.host("ls $D/repos/b/_cacache/x")

    def test_json(self):
        self.idle("b", 40, WEIGH % 2)
        self.host("mkdir $L/lost")
        self.can("true", repo="c", cwd=self.root / "lost")
        self.host("rmdir $L/lost")
        for options in (["--dry-run"], []):
            told = json.loads(self.cache("gc", "--json", *options))
            self.assertGreater(told["freed"], 2 << 20)
            self.assertEqual(told, {"dry_run": bool(options), "freed": told["freed"], "size": None,
                                    "in_use": [],
                                    "removed": [{"what": "b", "why": "idle", "size": told["freed"]}],
                                    "lost": {"c": f"{self.root}/lost"}})

    def test_a_hostile_name_stays_text(self):
        self.can("touch -d 2001-01-01 \"$BUN_TMPDIR/$(printf '\\033[2J\\nfreed')\"")
        self.assertEqual(self.gc(), [(r"a/bun-tmp/\x1b[2J\x0afreed", "temporary")])

    def test_max_size_takes_the_least_recently_used(self):
        for repo, days in (("a", 1), ("b", 3), ("c", 2), ("d", 0)):
            self.idle(repo, days, WEIGH % 2)
        self.assertEqual(self.gc(), [])
        self.assertEqual(self.gc("-o", "cache.max-size=9M"), [])
        self.assertEqual(self.gc("-o", "cache.max-size=5M"), [("b", "over max-size"), ("c", "over max-size")])
        self.running(HOLD)
        self.age("a/record", 9)
        self.assertEqual(self.gc("-o", "cache.max-size=3M"), [("d", "over max-size")])

    def test_what_expires_anyway_is_not_counted(self):
        self.idle("a", 1, "head -c 4M /dev/zero >$BUN_TMPDIR/x; touch -d 2001-01-01 $BUN_TMPDIR/x")
        self.idle("b", 40, WEIGH % 4)
        self.assertEqual(self.gc("-o", "cache.max-size=2M"), [("a/bun-tmp/x", "temporary"), ("b", "idle")])

    def test_the_base_counts_but_stays(self):
        self.ok(self.warm(WEIGH % 4))
        self.age(os.readlink(self.store / "+base") + "/record", 400)
        self.can("true")
        self.assertEqual(self.gc("-o", "cache.max-size=3M"), [("a", "over max-size")])
        self.can("ls $CREWRT_CACHE/weight")

    @needs("strace")
    def test_killed_at_any_point(self):
        run = self.running(HOLD)
        self.can("cd $CREWRT_CACHE; rm -r *; mkdir sub; touch 1 sub/2", repo="young")
        self.host("cp -a $S/young $L/whole")

        def prepare():
            self.host("cp -aT $L/whole $S/old; touch -d 2001-01-01 $S/old/record")

        def check():
            self.assertIn(self.host("cd $S; ls old/files/1 old/files/sub/2 old/record | wc -l"), ("0", "3"))
            self.cache("gc")
            self.assertEqual(self.repos(), ["a", "young"])
            self.assert_trash_is_empty()

        self.assertGreater(self.kill_at_each(("unlinkat", "/^rename", "fcntl", "utimensat"),
                                             self.argv(verb="cache gc"), prepare, check), 15)
        self.host("ls $S/young/files/1 $S/young/files/sub/2")
        self.assertEqual(self.ok(self.finish(run)), "kept")

    def test_runs_that_race_with_cleaning_get_a_whole_cache(self):
        cleaner = self.spawn(["sh", "-ec", f"while test ! -e stop; do {self.line(verb='cache clean')}; done"],
                             stdout=subprocess.DEVNULL)
        script = "'echo 1 >$BUN_TMPDIR/x; cat $BUN_TMPDIR/x'"
        output = self.host(f"for n in $(seq 200); do {self.line()} sh -ec {script} 2>&1; done")
        self.assertEqual(output.split(), ["1"] * 200)
        self.host("touch stop")
        self.assertEqual(cleaner.wait(60), 0)
