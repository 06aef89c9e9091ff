"""The shared base."""
import signal
from subprocess import PIPE

from cachelab import OFFLINE, PNPM, WEIGH, CacheLab
from lab import needs, needs_root

SHOW = "cat $CREWRT_CACHE/word"


def put(word):
    return f"echo {word} >$CREWRT_CACHE/word"


class Warm(CacheLab):
    def setUp(self):
        super().setUp()
        self.no_daily_eviction()

    def generations(self):
        return len(list(self.store.glob("+base-*")))

    def warming(self, script):
        """Starts a warm, which waits at `read x` for finish()."""
        return self.spawn([*self.argv("--workspace", self.ws, verb="cache warm"), "sh", "-ec", script],
                          text=True, stdin=PIPE, stdout=PIPE, stderr=PIPE)


class Base(Warm):
    def test_it_needs_a_workspace_and_a_command(self):
        self.policy(f"[paths]\nworkspace = {self.ws}\n")
        for words, naming in ((["true"], "--workspace"), (["--workspace", self.ws], "needs a command"),
                              (["--workspace", "gone", "true"], "does not exist")):
            result = self.crewrt("cache warm", *words)
            self.assertEqual(result.returncode, 125)
            self.assertIn(naming, result.stderr)
        self.assertEqual(self.generations(), 0)

    def test_it_is_sandboxed_and_sees_nothing_of_a_repos_cache_or_home(self):
        self.can("touch ~/planted $CREWRT_CACHE/planted")
        result = self.warm("cat file; test ! -e ~/planted -a ! -e $CREWRT_CACHE/planted -a ! -e $D/repos/b")
        self.assertEqual((self.ok(result), result.stderr), ("mine", ""))
        self.can("ls ~/planted $CREWRT_CACHE/planted")

    def test_without_a_base_the_cache_is_a_plain_bind(self):
        device = "stat -c %d $CREWRT_CACHE"
        self.assertEqual(self.can(device), self.host("stat -c %d $S"))
        self.ok(self.warm("true"))
        self.assertNotEqual(self.can(device), self.host("stat -c %d $S"))

    def test_every_repo_starts_from_it_and_none_can_change_it(self):
        self.can("echo own >$CREWRT_CACHE/own")
        self.ok(self.warm(put("base") + "; mkdir $CREWRT_CACHE/sub; touch $CREWRT_CACHE/sub/x;" + WEIGH % 8))
        base = (self.store / "+base").resolve()
        before = self.snapshot(base)
        self.assertEqual(self.can(SHOW + " $CREWRT_CACHE/own"), "base\nown")
        self.can("cd $CREWRT_CACHE; echo more >>word; rm -r sub; mkdir sub; chmod 0 bun")
        self.assertEqual(self.can(SHOW + "; ls $CREWRT_CACHE/sub"), "base\nmore")
        self.assertEqual(self.can(SHOW + "; ls $CREWRT_CACHE/sub", repo="b"), "base\nx")
        self.cannot(f"ls {base}")
        self.cannot(f"touch {base}/files/x", "--write", base)
        self.assertEqual(self.snapshot(base), before)
        self.assertEqual([entry["size"] > 1 << 20 for entry in self.entries()], [True, False, False])
        self.cache("clean")
        self.assertEqual(self.can(SHOW), "base")
        self.host("du $D; rm -r $D/cache")

    def test_warming_again_adds_and_spares_a_running_command(self):
        self.ok(self.warm(put("first") + "; touch $CREWRT_CACHE/stays"))
        self.can("mkdir -p $CREWRT_CACHE/tool/mine", repo="b")
        run = self.running(f"echo; read x; {SHOW}")
        self.ok(self.warm(put("second") + "; mkdir -p $CREWRT_CACHE/tool/new"))
        self.assertEqual(self.can(f"{SHOW} $CREWRT_CACHE/stays; ls $CREWRT_CACHE/tool", repo="b").split(),
                         ["second", "mine", "new"])
        self.assertIn("kept a spare base (in use)", self.cache("gc"))
        self.assertEqual(self.ok(self.finish(run)), "first")
        self.assertIn("removed a spare base", self.cache("gc"))
        self.assertEqual((self.generations(), self.can(SHOW)), (1, "second"))

    def test_clean_all_keeps_it_under_a_cache_that_stays(self):
        self.ok(self.warm(put("first")))
        run = self.running("rm $CREWRT_CACHE/word; echo; read x")
        self.ok(self.warm(put("second")))
        self.assertIn("kept the shared base", self.cache("clean", "--all"))
        self.ok(self.finish(run))
        self.can("test ! -e $CREWRT_CACHE/word")
        self.cache("clean", "--all")
        self.assertEqual(self.host("ls $S").split(), ["+evicted", "+lock", "+trash"])

    def test_links_modes_and_times_survive_but_temporary_entries_do_not(self):
        self.ok(self.warm(put("base") + "; cd $CREWRT_CACHE; mkdir -p ro/sub; ln -s $PWD/word ro/sub/link;"
                          "ln -s /usr out; touch bun-tmp/x; touch -d @1000 word; chmod 751 word;"
                          "chmod 555 ro/sub ro ."))
        for _ in range(2):
            self.assertEqual(self.can("cd $CREWRT_CACHE; cat ro/sub/link; readlink out; stat -c '%a %Y' word;"
                                      "ls bun-tmp", repo="b"), "base\n/usr\n751 1000")
            self.ok(self.warm("true"))

    def test_a_tool_folder_of_the_base_that_is_a_link(self):
        self.ok(self.warm("rm -r $BUN_INSTALL; ln -s $W $BUN_INSTALL"))
        self.can("touch $BUN_INSTALL/x $BUN_INSTALL/bin/x")
        self.assertEqual(self.host("ls"), "file")

    def test_a_throwaway_cache_has_no_base(self):
        self.ok(self.warm(put("base"), "-o", "cache.mode=throwaway"))
        self.can(SHOW)
        self.cannot(SHOW, "-o", "cache.mode=throwaway")

    def test_it_never_falls_back(self):
        self.host("chmod 500 $S")
        result = self.warm("echo started")
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertIn(f"{self.store} is not writable", result.stderr)

    def test_where_overlayfs_cannot_work(self):
        self.host("mkdir $L/lower $L/disk $L/over $L/ram")
        self.mount("-t", "tmpfs", "tmpfs", self.root / "disk")
        self.host("mkdir $L/disk/upper $L/disk/work")
        self.mount("-t", "overlay", "overlay", self.root / "over", "-o",
                   f"lowerdir={self.root}/lower,upperdir={self.root}/disk/upper,"
                   f"workdir={self.root}/disk/work")
        self.mount("-t", "ramfs", "-o", "mode=777", "ramfs", self.root / "ram")
        for root in ("over", "ram"):
            with self.subTest(root=root):
                self.policy(f"[paths]\ncache-root = {self.root}/{root}\n")
                self.ok(self.warm(put("base")))
                result = self.sandbox("test ! -e $CREWRT_CACHE/word;" + put("own"))
                self.ok(result)
                self.assertRegex(result.stderr, "^crewrt: warning: .*without the shared base.*\n$")
                self.assertEqual(self.can(SHOW), "own")

    @needs_root
    def test_as_root(self):
        self.host("chmod 777 $W; mkdir -m 777 $L/roots")
        how = ("--data-root", self.root / "roots")
        self.ok(self.warm(put("base"), *how, as_user=[]))
        self.assertEqual(self.can(f"echo more >>$CREWRT_CACHE/word; {SHOW}", *how, as_user=[]), "base\nmore")


class Unfinished(Warm):
    def setUp(self):
        super().setUp()
        self.ok(self.warm(put("good")))

    def test_a_failure_publishes_nothing(self):
        for ending, status in (("exit 3", 3), ("kill -9 $$", 137), ("sleep 99", 124)):
            result = self.warm(f"{put('bad')}; {ending}", *(["--timeout", "1s"] if status == 124 else []))
            self.assertEqual(result.returncode, status)
            self.assertIn("the shared base is unchanged", result.stderr)
        self.assertEqual(self.crewrt("cache warm", "--workspace", self.ws, "no-such-command").returncode, 127)
        self.assertEqual((self.generations(), self.can(SHOW)), (1, "good"))

    def test_nobody_sees_or_collects_it_until_it_ends(self):
        for sent in (signal.SIGTERM, signal.SIGKILL):
            warm = self.warming(put("bad") + "; echo; read x")
            warm.stdout.readline()
            self.assertIn("in use", self.cache("gc"))
            self.assertEqual((self.generations(), self.can(SHOW)), (2, "good"))
            warm.send_signal(sent)
            warm.wait()
            self.cache("gc")
            self.assertEqual((self.generations(), self.can(SHOW)), (1, "good"))

    def test_warms_take_turns_and_both_count(self):
        first = self.warming("echo first >>$CREWRT_CACHE/word; echo; read x")
        first.stdout.readline()
        second = self.warming("echo second >>$CREWRT_CACHE/word")
        self.assertIn("waiting for another cache warm", second.stderr.readline())
        self.ok(self.finish(first))
        self.ok(self.finish(second))
        self.assertEqual(self.can(SHOW).split(), ["good", "first", "second"])

    def test_a_disk_that_cannot_hold_the_copy(self):
        self.host("mkdir $L/small")
        self.mount("-t", "tmpfs", "-o", "size=3m", "tmpfs", self.root / "small")
        self.policy(f"[paths]\ncache-root = {self.root}/small\n")
        self.ok(self.warm(WEIGH % 2))
        before = self.entries()
        result = self.warm("true")
        self.assertEqual(result.returncode, 125)
        self.assertIn("No space left", result.stderr)
        self.assertEqual(self.entries(), before)

    @needs("strace")
    def test_killed_at_any_point(self):
        self.policy("", name="30-caches.ini")  # a small base has fewer points
        self.cache("clean", "--all")
        write = "cd $CREWRT_CACHE; echo $0 >word; mkdir -p sub; echo $0 >sub/word; ln -sf $PWD/word link"
        self.ok(self.warm(write))
        run = self.running(f"echo; read x; {SHOW}")

        def check():
            self.cache("gc")
            words = self.can("cd $CREWRT_CACHE; cat word sub/word link", repo="b").split()
            self.assertEqual(words, words[:1] * 3)
            self.assertLessEqual(len([entry for entry in self.entries() if entry["base"]]), 2)

        warm = [*self.argv("--workspace", self.ws, verb="cache warm"), "sh", "-ec",
                write.replace("$0", "$CREWRT_RUN")]
        calls = ("mkdirat", "write", "sendfile", "/^rename", "symlinkat", "unlinkat", "syncfs")
        self.assertGreater(self.kill_at_each(calls, warm, lambda: None, check), 15)
        self.assertEqual(self.ok(self.finish(run)), "sh")
        self.cache("gc")
        self.assertEqual(self.generations(), 1)


class Overlapping(Warm):
    def setUp(self):
        super().setUp()
        self.ok(self.warm(put("base")))

    def test_forty_first_runs_at_once(self):
        seen = self.all_at_once(40, "echo $N >>$CREWRT_CACHE/word; mkdir $BUN_INSTALL/new; echo; read x;"
                                + SHOW)
        self.assertEqual(seen, [f"base\n{number}" for number in range(40)])
        self.assertEqual(len(self.can(SHOW).split()), 2)

    def test_runs_at_once_store_a_package_once(self):
        self.all_at_once(10, "cd $BUN_INSTALL; mkdir -p same/sub $N; head -c 2M /dev/zero >same/sub/big;"
                         "touch $N/own; chmod 555 same/sub same $N; echo; read x")
        self.assertLess(self.entries()[1]["size"], 3 << 20)
        self.assertEqual(self.can("cd $BUN_INSTALL; ls */own | wc -l; wc -c <same/sub/big"), "10\n2097152")
        self.assertEqual(self.host("ls $S/a").split(), ["files", "record", "work-0"])

    def test_folding_keeps_the_whole_file_and_follows_no_link(self):
        before = self.snapshot("$D/repos/b")
        first = self.running("cd $BUN_INSTALL; printf who >cut; ln -s $D/repos/b out; echo; read x")
        self.can("cd $BUN_INSTALL; printf whole >cut; mkdir out; touch out/x; rm ../word")
        self.ok(self.finish(first))
        self.assertEqual(self.can("cat $BUN_INSTALL/cut; test ! -e $CREWRT_CACHE/word"), "whole")
        self.assertEqual(self.snapshot("$D/repos/b"), before)

    def test_a_layer_that_cannot_be_folded_lasts_for_a_week(self):
        first = self.running(put("first") + "; echo; read x")
        self.assertEqual(self.can(f"{SHOW}; {put('second')}; touch -d 2001-01-01 $BUN_TMPDIR/old"), "base")
        result = self.sandbox(SHOW, "-v")
        self.assertEqual(self.ok(result), "second")
        self.assertIn("layer 1", result.stderr)
        self.assertRegex(self.cache("gc"), "^removed a layer-1/bun-tmp/old .*\nfreed")
        self.age("a/work-1", 8)
        self.assertRegex(self.cache("gc"), r"^removed a layer-1 \(temporary.*\nfreed")
        self.ok(self.finish(first))
        self.assertEqual(self.can(SHOW), "first")

    def test_a_plain_bind_is_never_under_an_overlay(self):
        self.cache("clean", "--all")
        plain = self.running(f"{put('plain')}; echo; read x; {SHOW}")
        self.ok(self.warm(put("base")))
        self.assertEqual(self.can(f"{SHOW}; rm $CREWRT_CACHE/word"), "base")
        self.assertEqual(self.ok(self.finish(plain)), "plain")


class RealTools(Warm):
    def serves_offline(self, add, install):
        """Repo b installs from the base alone, and then adds a package of its own."""
        online = self.registry("left,files=20", "tool,bin,dep=left", "later")
        self.ok(self.warm(f"{add} tool", *online))
        self.host("rm -r node_modules; cp * ../b")
        b = {"repo": "b", "cwd": self.other}
        self.assertEqual(self.can(f"{install} >&2; node_modules/.bin/tool", *OFFLINE, **b), "tool ran")
        self.assertEqual(self.host("find $S/b -name 'f1*.js'"), "")
        self.can(f"{add} later; ls node_modules/later", *online, **b)
        return online

    @needs("bun", "node")
    def test_bun(self):
        online = self.serves_offline("bun add", "bun install --frozen-lockfile")
        self.can("bun pm cache rm; bun install", *online)
        self.can("rm -r node_modules; bun install --frozen-lockfile", *OFFLINE, repo="new")
        self.ok(self.warm("bun install -g tool; bunx tool", *online))
        self.assertEqual(self.can("tool", repo="c"), "tool ran")

    @needs("npm")
    def test_npm(self):
        online = self.serves_offline("npm install --no-audit", "npm ci --offline")
        self.can("npm cache verify; npm cache clean --force; npm ci --no-audit", *online)

    @needs(PNPM, "node")
    def test_pnpm(self):
        self.serves_offline("pnpm add", "pnpm install --offline --frozen-lockfile")
