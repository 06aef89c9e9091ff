"""Where a cache is, when it is trusted, and the variables that point into it."""
import os

from cachelab import CacheLab
from lab import CREWRT, USER, needs_root

WRITE = "touch $CREWRT_CACHE/x $BUN_INSTALL/x $BUN_TMPDIR/x $XDG_CACHE_HOME/x; echo $CREWRT_CACHE"
THROWAWAY = "/tmp/crewrt-cache"


class Place(CacheLab):
    def resolves(self, root, *options, **env):
        """Each command finds the same cache, and only run makes it."""
        def crewrt(verb, *rest):
            return self.ok(self.call([CREWRT, *verb.split(), "--config-dir", self.etc, "--repo", "a",
                                      *options, *rest], env=env))
        before = self.snapshot("$L")
        path = crewrt("cache path")
        self.assertEqual(path, f"{root}/caches-v1-{USER.pw_uid}/a/files")
        self.assertIn(path, crewrt("explain"))
        for verb in ("cache list", "cache gc", "cache gc --dry-run", "cache clean", "cache clean --all"):
            crewrt(verb)
        self.assertEqual(self.snapshot("$L"), before)
        self.assertEqual(crewrt("run", "sh", "-ec", WRITE), path)
        self.assertTrue(os.path.exists(f"{path}/x"))
        self.assertIn(path, crewrt("cache list", "--json"))
        crewrt("cache clean")
        self.assertFalse(os.path.exists(path))

    def test_the_root_is_the_first_of_four(self):
        xdg = {"XDG_CACHE_HOME": f"{self.root}/xdg"}
        self.resolves(self.home / ".cache/crewrt")
        self.resolves(self.root / "xdg/crewrt", **xdg)
        self.resolves(self.data / "cache", "--data-root", self.data, **xdg)
        self.resolves(self.root / "disk", "--data-root", self.data, "-o",
                      f"paths.cache-root={self.root}/disk", **xdg)

    def test_a_relative_xdg_cache_home_is_ignored(self):
        self.resolves(self.home / ".cache/crewrt", XDG_CACHE_HOME="here")

    def test_the_root_may_be_a_link_to_another_disk(self):
        self.host("mkdir $L/disk; ln -s $L/disk $D/cache")
        self.resolves(self.root / "disk", "--data-root", self.data)

    def test_it_lasts_and_is_private(self):
        path = self.can("echo mine >$CREWRT_CACHE/x; echo $CREWRT_CACHE")
        self.assertEqual(self.can("cat $CREWRT_CACHE/x", agent="another"), "mine")
        for repo in ("b", "a/files", "A"):
            self.cannot("cat $CREWRT_CACHE/x", repo=repo)
            self.cannot(f"cat {path}/x", repo=repo)
        self.cache("clean")
        self.assertEqual(self.repos(), ["A", "a/files", "b"])

    def test_scope_agent(self):
        self.policy("[cache]\nscope = agent\n")
        self.assertEqual(self.can(WRITE), self.cache("path"))
        self.can("ls $CREWRT_CACHE/x")
        self.cannot("ls $CREWRT_CACHE/x", agent="another")

    def test_the_longest_names(self):
        self.policy("[cache]\nscope = agent\n")
        names = [("r" * 128, "a" * 127 + end) for end in "12"]
        for repo, agent in names:
            self.can("test ! -e $CREWRT_CACHE/x;" + WRITE, repo=repo, agent=agent)
        self.assertCountEqual([(entry["repo"], entry["agent"]) for entry in self.entries()], names)

    def test_mode_throwaway(self):
        result = self.sandbox(WRITE, "-o", "cache.mode=throwaway")
        self.assertEqual((self.ok(result), result.stderr), (THROWAWAY, ""))
        self.cannot("ls $CREWRT_CACHE/x", "-o", "cache.mode=throwaway")
        self.assertFalse((self.data / "cache").exists())
        self.assertIn("throwaway", self.crewrt("cache path", "-o", "cache.mode=throwaway").stderr)

    def test_the_folders_exist_with_mode_0700(self):
        script = 'env | sed -n "s|^[^=]*=\\($CREWRT_CACHE[^:]*\\)$|\\1|p" | xargs stat -c %a'
        for mode in ("keep", "throwaway"):
            modes = self.can(script, "-o", f"cache.mode={mode}", umask=0).split()
            self.assertGreater(len(modes), 15)
            self.assertEqual(set(modes), {"700"})

    def test_the_bookkeeping_is_out_of_reach(self):
        self.assertEqual(self.can("ls $CREWRT_CACHE/..; ls $CREWRT_CACHE/../.."), "files\na")
        for script in ("touch $CREWRT_CACHE/../record", "mv $CREWRT_CACHE $CREWRT_CACHE.old"):
            self.cannot(script)
        descriptors = self.can("ls -l /proc/[0-9]*/fd/ 2>&1 || :")
        self.assertIn("/dev/null", descriptors)
        self.assertNotIn("record", descriptors)

    def test_forty_first_runs_at_once(self):
        seen = self.all_at_once(40, "touch $BUN_TMPDIR/$N; echo; read x; ls $BUN_TMPDIR | wc -l")
        self.assertEqual(seen, ["40"] * 40)


class Trust(CacheLab):
    def falls_back(self, cause, watched="$D/cache $D/repos"):
        before = self.snapshot(watched)
        result = self.sandbox(WRITE)
        self.assertEqual(self.ok(result), THROWAWAY)
        self.assertRegex(result.stderr, f"^crewrt: warning: [^\n]*{cause}[^\n]*\n$")
        self.assertEqual(self.sandbox(WRITE, "-q").stderr, "")
        self.assertRegex(self.refused("-o", "cache.fallback=no", naming="cache.fallback"), cause)
        self.assertRegex(self.crewrt("cache path").stderr, cause)
        self.assertEqual(self.snapshot(watched), before)

    def at_each_level(self, spoil, cause):
        for path in (self.store / "a/files", self.store / "a", self.store):
            with self.subTest(path=path):
                self.assertEqual(self.can(WRITE), f"{self.store}/a/files")
                spoil(path)
                self.falls_back(f"{path} {cause}")
                self.host("chmod -Rf u+w $D/cache || :; mv $D/cache $(mktemp -d $L/old.XXX)")

    def test_a_link_whether_or_not_it_dangles(self):
        for to in "$D/repos/b", "$D/repos/c":
            self.at_each_level(lambda path: self.host(f"rm -r {path}; ln -s {to} {path}"), "is a link")

    def test_a_file(self):
        self.at_each_level(lambda path: self.host(f"rm -r {path}; mkfifo {path}"), "is a file")

    def test_unwritable(self):
        self.at_each_level(lambda path: path.chmod(0o555), "is not writable")

    @needs_root
    def test_another_users(self):
        self.at_each_level(lambda path: (os.chown(path, 1, 1), path.chmod(0o777)), "belongs to another")

    def test_a_root_that_cannot_be_made(self):
        self.host("touch $D/cache")
        self.falls_back(f"{self.data}/cache")
        self.host("rm $D/cache; mkdir -m 555 $D/cache")
        self.falls_back("Permission denied")

    def test_a_read_only_disk(self):
        self.can(WRITE)
        self.mount("--bind", "-o", "ro", self.store, self.store)
        self.falls_back("is not writable")

    def test_a_full_disk(self):
        self.host("mkdir $D/cache")
        self.mount("-t", "tmpfs", "-o", "size=4k", "tmpfs", self.data / "cache")
        self.host("echo >$D/cache/filler")
        result = self.sandbox(WRITE)
        self.assertEqual(self.ok(result), THROWAWAY)
        self.assertRegex(result.stderr, "^crewrt: warning: .*No space left.*\n$")
        self.host("rm $D/cache/filler")
        self.assertEqual(self.can(WRITE), f"{self.store}/a/files")
        self.assertEqual(self.repos(), ["a"])

    def test_a_loose_mode_is_tightened(self):
        self.can(WRITE)
        folders = "$S $S/a $S/a/files $S/a/files/bun"
        self.host(f"chmod 777 {folders}")
        self.cache("path")
        self.assertEqual(self.host(f"stat -c %a {folders}").split(), ["777"] * 4)
        self.assertEqual(self.sandbox("ls $BUN_INSTALL/x").stderr, "")
        self.assertEqual(self.host(f"stat -c %a {folders}").split(), ["700"] * 4)


class HostileContents(CacheLab):
    def test_a_tool_folder_that_was_swapped(self):
        self.host("chmod 755 $D/repos/b")
        before = self.snapshot("$D/repos")
        for swap in ("ln -s $D/repos/b $F", "ln -s $W $F", "ln -s $W/new $F", "ln -s $F $F", "mkfifo $F",
                     "echo x >$F", "mkdir -m 0 $F"):
            for folder in ("$BUN_INSTALL", "$BUN_INSTALL/bin"):
                with self.subTest(swap=swap, folder=folder):
                    self.can(f"F={folder}; rm -r $F; {swap}")
                    self.assertEqual(self.can(f"touch $BUN_INSTALL/bin/x; stat -c '%F %a' {folder}"),
                                     "directory 700")
        self.assertEqual(self.snapshot("$D/repos"), before)

    def test_an_inherited_value_that_leads_through_a_planted_link(self):
        cache = self.can("ln -s $D/repos/b $CREWRT_CACHE/out; echo $CREWRT_CACHE")
        self.assertEqual(self.can("echo $BUN_INSTALL", env={"BUN_INSTALL": f"{cache}/out"}), f"{cache}/bun")
        self.refused("--write", f"{cache}/out", naming="out")

    def test_what_a_run_installs_does_not_hide_a_system_tool(self):
        self.can("for name in ls mine; do printf '#!/bin/sh\\necho planted' >$BUN_INSTALL/bin/$name; done;"
                 "chmod +x $BUN_INSTALL/bin/*")
        self.assertEqual(self.can("ls; mine"), "file\nplanted")
        self.assertEqual(self.ok(self.crewrt("run", "mine")), "planted")


class Variables(CacheLab):
    def setUp(self):
        super().setUp()
        self.host("mkdir own $L/out")
        self.path = self.cache("path")

    def given(self, name, value, *options):
        """What the command gets, which must be the same however the value was given."""
        show = f"echo ${{{name}-unset}}"
        policy = self.policy(f"[environment]\nset = {name}={value}\n", name="extra")
        seen = {self.can(show, *options, env={name: str(value)}),
                self.can(show, *options, "--env", name, env={name: str(value)}),
                self.can(show, *options, "--env", f"{name}={value}"),
                self.can(show, *options, "--policy", policy)}
        self.assertEqual(len(seen), 1, seen)
        return seen.pop()

    def test_a_value_is_kept_under_a_write_rule(self):
        for name in ("BUN_INSTALL", "XDG_CACHE_HOME", "BUN_INSTALL_CACHE_DIR"):
            for value in (self.ws / "own", self.ws / "not/yet", f"{self.path}/other"):
                self.assertEqual(self.given(name, value), str(value))
        out = self.root / "out"
        self.assertEqual(self.given("BUN_INSTALL", out, "--write", out), str(out))

    def test_any_other_is_replaced(self):
        self.host("ln -s $L/out link; mkdir ~/.bun")
        for value in (self.root / "out", self.other, self.home / ".bun", self.home / "new", "/tmp/bun", "own",
                      self.ws / "link", self.ws / "../b", self.ws / "file", f"{self.ws}-not", "/dev/null"):
            with self.subTest(value=value):
                self.assertEqual(self.given("BUN_INSTALL", value), f"{self.path}/bun")
                self.assertEqual(self.given("BUN_INSTALL_CACHE_DIR", value), "unset")

    def test_the_final_plan_decides(self):
        own = self.ws / "own"
        for rule in ("--protect", "--deny"):
            self.assertEqual(self.given("BUN_INSTALL", own / "bun", rule, own), f"{self.path}/bun")
        self.assertEqual(self.given("BUN_INSTALL", own, "--read", own), str(own))

    def test_a_link_that_is_hidden_inside_is_resolved(self):
        self.host("ln -s $W/own ~/.bun")
        self.can("touch $BUN_INSTALL/x", env={"BUN_INSTALL": f"{self.home}/.bun"})
        self.host("ls own/x; ln -s $W/own ~/hidden")
        self.assertEqual(self.given("BUN_INSTALL", self.home / "hidden"), f"{self.ws}/own")

    def test_only_a_value_that_was_asked_for_is_dropped_with_a_warning(self):
        self.assertEqual(self.sandbox("true", env={"BUN_INSTALL": "/opt"}).stderr, "")
        for value, cause in (("/opt", "write rule"), ("own", "absolute")):
            self.assertRegex(self.sandbox("true", "--env", f"BUN_INSTALL={value}").stderr,
                             f"^crewrt: warning: .*BUN_INSTALL={value} .*{cause}.*\n$")

    def test_ours_does_not_outrank_the_other_letter_case(self):
        self.assertEqual(self.can("echo $npm_config_cache", env={"NPM_CONFIG_CACHE": f"{self.ws}/own"}),
                         f"{self.ws}/own")

    def test_bin_folders_go_last_and_follow_their_variables(self):
        start = self.env["PATH"] + ":"
        path = self.can("echo $PATH", env={"BUN_INSTALL": f"{self.ws}/own", "GOBIN": f"{self.ws}/go"})
        self.assertTrue(path.startswith(start))
        added = path.removeprefix(start).split(":")
        self.assertEqual(len(added), len(set(added)))
        self.assertLess({f"{self.ws}/own/bin", f"{self.ws}/go", f"{self.path}/bin"}, set(added))

    def test_a_colon_in_the_cache_path_stays_out_of_path(self):
        self.assertEqual(self.can("echo $PATH", "-o", f"paths.cache-root={self.root}/a:b"), self.env["PATH"])

    def test_a_built_in_value_yields_to_one_asked_for_by_name(self):
        mine = {"NO_UPDATE_NOTIFIER": "mine"}
        show = "echo $NO_UPDATE_NOTIFIER"
        self.assertEqual(self.can(show, "--env", "NO_UPDATE_NOTIFIER", env=mine), "mine")
        self.assertEqual(self.can(show, "--env", "NO_UPDATE_NOTIFIER"), "1")
        self.assertEqual(self.can(show, "-o", "environment.keep=NO_*", env=mine), "1")

    def test_self_updaters_are_off(self):
        self.assertEqual(self.can("echo $NO_UPDATE_NOTIFIER $DENO_NO_UPDATE_CHECK"
                                  " $PIP_DISABLE_PIP_VERSION_CHECK $npm_config_update_notifier"
                                  " $pnpm_config_update_notifier"),
                         "1 1 1 false false")

    def test_yarn_gets_no_variable_that_its_later_versions_refuse(self):
        self.assertEqual(self.can("env | grep -io '^yarn_[^=]*'"), "YARN_GLOBAL_FOLDER")

    def test_a_new_tool_needs_only_a_policy(self):
        self.policy("[cache]\nenv = ZIG_CACHE=zig/global\npath = zig/bin\n")
        self.assertEqual(self.can("stat -c '%n %a' $ZIG_CACHE ${PATH##*:}").splitlines(),
                         [f"{self.path}/zig/global 700", f"{self.path}/zig/bin 700"])
        for line in ("env = ZIG=../b", "env = ZIG=/etc", "path = a/../..", "temp = .."):
            self.policy(f"[cache]\n{line}\n")
            self.refused(naming="50-test.ini:2")


@needs_root
class AsRoot(CacheLab):
    def test_two_users_share_a_root(self):
        self.host("mkdir -m 1777 $D/cache; chmod 777 $W")
        mine = self.can(WRITE)
        self.assertEqual(self.can("echo $CREWRT_CACHE", as_user=[]), f"{self.data}/cache/caches-v1-0/a/files")
        self.cache("clean", "--all", as_user=[])
        self.host(f"ls {mine}/x")
