"""Drafts under random changes, kills, a full disk and the limits. CREWRT_FULL=1 tries many more."""
import os
import random
import signal
import stat
import subprocess
import time

from draftlab import D, DraftLab, picture
from lab import FIXTURES, needs, wait_for

FULL = os.environ.get("CREWRT_FULL") == "1"
SCRAMBLE = f"python3 -IS {FIXTURES}/scramble.py"


def files(image):
    return {path: item for path, item in image.items() if item[0] != "folder"}


def as_applied(image):
    """A draft's picture without what apply never makes."""
    return {path: (kind, mode & 0o777, content) for path, (kind, mode, content) in image.items()
            if kind != "special"}


class Property(DraftLab):
    def merged(self, was, mine, theirs):
        """Where both sides changed a file, only one changed its bytes. To git, a new file was empty."""
        self.assertEqual([item and item[0] for item in (mine, theirs)], ["file"] * 2)
        old, mode = was[2] if was else b"", mine[1]
        self.assertTrue(mine[2] == theirs[2] or old in (mine[2], theirs[2]), "a change was lost")
        # The draft's changes to the mode count if the user made none, or if they decide who may run it.
        if was and (mode == was[1] or (mode ^ theirs[1]) & (was[1] ^ theirs[1]) & stat.S_IXUSR):
            mode = was[1] ^ ((mode ^ was[1]) | (theirs[1] ^ was[1]))
        return "file", mode, theirs[2] if mine[2] == old else mine[2]

    def check(self, seed):
        self.host(f"{SCRAMBLE} base{seed} 12 $L/out")
        base = picture(self.ws)
        self.can(f"{SCRAMBLE} draft{seed} 8 $L/out odd", *D, "-q")
        if seed % 3:
            self.host(f"{SCRAMBLE} user{seed} {seed % 3} $L/out")
        draft, before = as_applied(picture(self.tree)), picture(self.ws, ())
        result = self.draft("apply", "d")
        after = picture(self.ws, ())
        self.assertEqual(picture(self.root / "out"), self.outside)
        if result.returncode:
            self.assertEqual((result.returncode, after), (125, before), result.stderr)
            self.assertIn("in the checkout", result.stderr.replace("also holds", "in the checkout"))
            touched = {path for path in base | before if base.get(path) != before.get(path)}
            self.assertTrue(any(not path.startswith(b".git") for path in touched), result.stderr)
            return "refused"
        expected, kept = files(before), {}
        for folder in self.drafts.glob("a/d/replaced/*"):
            kept |= files(picture(folder))
        for path in files(base) | files(draft):
            was, now = files(base).get(path), files(draft).get(path)
            if was != now and expected.get(path) != now:
                mine = expected.pop(path, None)
                if mine != was:
                    now = self.merged(was, mine, now)
                if mine != now:
                    self.assertEqual(kept.get(path), mine)
                expected |= {path: now} if now else {}
        self.assertEqual(files(after), expected)
        self.assertEqual({path: item for path, item in after.items() if b".git" in path.lower()},
                         {path: item for path, item in before.items() if b".git" in path.lower()})
        if not seed % 3:
            self.assertEqual(picture(self.ws), draft)
        self.assertEqual(self.changes(), {})
        return "applied"

    def test_apply_makes_exactly_the_changes_or_none(self):
        self.host("mkdir $L/out; echo outside >$L/out/a")
        self.outside, outcomes = picture(self.root / "out"), set()
        for seed in range(1000 if FULL else 24):
            with self.subTest(seed=seed):
                outcomes.add(self.check(seed))
            self.discard("d")
            self.host("find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +")
        self.assertEqual(outcomes, {"applied", "refused"})


class Kills(DraftLab):
    def killed_at(self, argv, seconds):
        child = self.spawn(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(seconds)
        child.kill()
        child.wait()

    def seconds(self, call, *arguments):
        start = time.monotonic()
        call(*arguments)
        return time.monotonic() - start

    def test_a_snapshot_at_random_moments(self):
        self.host("mkdir many; cd many; seq 800 | split -l 1 -a 3")
        before, dice = picture(self.ws, ()), random.Random(1)
        whole = self.seconds(self.can, "true", *D)
        for number in range(100 if FULL else 6):
            self.discard("d")
            self.killed_at([*self.argv(*D), "true"], dice.uniform(0, whole))
            self.can("git fsck", *D)
            self.assertEqual((picture(self.tree), self.changes()), (picture(self.ws), {}))
        self.assertEqual(picture(self.ws, ()), before)

    @needs("strace")
    def test_a_snapshot_that_is_interrupted_or_killed_halfway_leaves_nothing(self):
        for number in (signal.SIGINT, signal.SIGKILL):
            child = self.spawn(["strace", "-Dfo", "/dev/null", "-e", "inject=linkat:signal=STOP",
                                *self.argv(*D), "true"])
            wait_for((self.drafts / "a/d/objects/0").exists)
            child.send_signal(number)
            self.assertEqual(child.wait(), -number)
            self.assertEqual((self.drafts / "a").exists(), number == signal.SIGKILL)
        wait_for(lambda: self.ok(self.draft("list", "--json")) == "[]" and not os.listdir(self.drafts))

    def work_in_memory(self):
        """Each apply waits for the disk, which makes no difference to a kill."""
        self.small_disk(self.drafts.parent, "64m")
        self.small_disk(self.other, "64m")
        self.host(f"cp -a .git {self.other}")
        self.ws = self.other

    def start_afresh(self, count):
        if self.tree.exists():
            self.discard("d")
        self.host(f"rm -rf *; mkdir many folder; touch folder/f file gone; cd many; seq {count} | split -l 1")
        self.can("sed -i s/$/x/ many/*; rm -r folder file gone; mkdir -m 750 file; touch folder file/f", *D)
        return picture(self.ws), picture(self.tree)

    def finishes(self, before, wanted):
        for path, item in files(picture(self.ws)).items():
            if not path.startswith(b".crewrt-apply-"):
                self.assertIn(item, (before.get(path), wanted.get(path)))
        self.assertNotIn("crewrt", self.host("git status --short"))
        self.apply()
        self.assertEqual((picture(self.ws), self.changes()), (wanted, {}))
        kept = {}
        for folder in self.drafts.glob("a/d/replaced/*"):
            kept |= files(picture(folder))
        self.assertEqual(kept, files(before))

    def test_an_apply_at_random_moments(self):
        self.work_in_memory()
        self.start_afresh(200)
        whole, dice = self.seconds(self.apply), random.Random(1)
        for number in range(100 if FULL else 5):
            pictures = self.start_afresh(200)
            self.killed_at(self.argv("d", verb="draft apply"), dice.uniform(0, whole))
            self.finishes(*pictures)

    @needs("strace")
    def test_an_apply_at_each_call_that_changes_the_checkout(self):
        self.work_in_memory()
        for calls in ("unlinkat", "mkdirat", "?rename,?renameat,renameat2"):
            for number in range(1, 100):
                pictures = self.start_afresh(1)
                kill = f"inject={calls}:signal=KILL:when={number}"
                result = self.call(["strace", "-fo", "/dev/null", "-e", kill,
                                    *self.argv("d", verb="draft apply")])
                self.finishes(*pictures)
                if not result.returncode:
                    break
            self.assertTrue(2 < number < 99)

    def start_an_update(self, count):
        """Returns what the draft holds before an update, and what one that nothing disturbs leaves."""
        if self.tree.exists():
            self.discard("d", "twin")
        self.host("rm -rf *; mkdir many folder; touch folder/f file gone; seq 9 | tee merged >clash;"
                  f"cd many; seq {count} | split -l 1; git add -A ..; git commit -q --allow-empty -m base")
        for name in ("d", "twin"):
            self.can("sed -i 1s/.*/draft/ merged clash", "--draft", name, "-q")
        self.host("sed -i s/$/x/ many/*; rm -r folder file gone; mkdir file; touch folder file/f;"
                  "sed -i 9s/.*/user/ merged; sed -i 1s/.*/user/ clash; git add -A; git commit -qm user")
        self.ok(self.draft("update", "twin"))
        return picture(self.tree), picture(self.drafts / "a/twin/tree")

    def update_finishes(self, before, wanted):
        for path, item in files(picture(self.tree)).items():
            self.assertIn(item, (before.get(path), wanted.get(path)))
        self.update()
        self.assertEqual(picture(self.tree), wanted)
        self.assertEqual(self.can("git rev-parse HEAD; git status --short", *D, "-q"),
                         self.host("git rev-parse HEAD") + "\n M clash\n M merged")
        self.apply_is_refused(naming="clash still has conflict markers")

    def test_an_update_at_random_moments(self):
        self.work_in_memory()
        self.start_an_update(200)
        whole, dice = self.seconds(self.update), random.Random(1)
        for number in range(100 if FULL else 4):
            pictures = self.start_an_update(200)
            self.killed_at(self.argv("d", verb="draft update"), dice.uniform(0, whole))
            self.update_finishes(*pictures)

    @needs("strace")
    def test_an_update_at_each_call_that_changes_the_draft(self):
        self.work_in_memory()
        for calls in ("unlinkat", "?rename,?renameat,renameat2"):
            for number in range(1, 100):
                pictures = self.start_an_update(1)
                result = self.call(["strace", "-fo", "/dev/null", "-e",
                                    f"inject={calls}:signal=KILL:when={number}",
                                    *self.argv("d", verb="draft update")])
                self.update_finishes(*pictures)
                if not result.returncode:
                    break
            self.assertTrue(2 < number < 99)

    @needs("strace")
    def test_what_an_update_has_not_made_waits_where_the_manifest_looks_for_it(self):
        """The place is a stored format: a file that is missing there counts as brought in."""
        self.work_in_memory()
        pictures = self.start_an_update(1)
        result = self.call(["strace", "-fo", "/dev/null", "-P", self.tree / "many", "-e",
                            "inject=?renameat,renameat2:error=EIO", *self.argv("d", verb="draft update")])
        self.assertIn("run update again", result.stderr)
        staged = [path.name for path in (self.tree.parent / "incoming").iterdir()]
        self.assertTrue(staged and all(name.isdigit() for name in staged), staged)
        self.update_finishes(*pictures)

    @needs("strace")
    def test_git_sees_the_staging_folder_at_no_moment(self):
        self.work_in_memory()
        self.start_afresh(1)
        child = self.spawn(["strace", "-fo", "/dev/null", "-e", "inject=write:delay_enter=300000",
                            *self.argv("d", verb="draft apply")],
                           stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: list(self.ws.glob(".crewrt-apply-*")))
        while child.poll() is None:
            self.assertNotIn("crewrt", self.host("git status --short"))
        self.assertEqual(child.returncode, 0)


class Limits(DraftLab):
    def test_a_full_disk_under_a_snapshot(self):
        self.small_disk(self.drafts.parent, "2m")
        self.host("mkdir big; cd big; head -c 3M /dev/zero | split -b 4096 -a 3")
        self.refused(*D, naming="No space left on device; make room")
        self.assertEqual(os.listdir(self.drafts), [])
        self.can("true", *D, "--deny", "big")

    def test_a_full_disk_under_an_apply(self):
        self.small_disk(self.drafts.parent, "1m")
        self.small_disk(self.other, "1m")
        self.ws = self.other
        self.host("head -c 100K /dev/zero >big; touch a gone")
        self.can("echo 1 >>a; echo 1 >>big; rm gone", *D)
        for disk in (self.other, self.drafts.parent):
            for room in (0, 50):
                self.host(f"cd {disk}; if cat /dev/zero >filler; then exit 1; fi;"
                          f"truncate -s -{room}K filler")
                self.apply_is_refused(naming="No space left on device; nothing was applied")
            self.host(f"rm {disk}/filler")
        self.apply()
        self.assertEqual(picture(self.ws), picture(self.tree))

    def test_a_full_disk_under_an_update(self):
        self.small_disk(self.drafts.parent, "1m")
        self.host("head -c 100K /dev/zero >big; touch gone; seq 9 >list; git add -A; git commit -qm more")
        self.can("sed -i 1s/.*/draft/ list", *D)
        self.host("echo 1 >>big; rm gone; sed -i 9s/.*/user/ list; git commit -qam user")
        before = picture(self.tree, ())
        for room in (0, 20, 80):
            self.host("if cat /dev/zero >filler; then exit 1; fi;" f"truncate -s -{room}K filler",
                      cwd=self.drafts.parent)
            result = self.draft("update", "d")
            self.assertIn("No space left on device; nothing was updated", result.stderr)
            self.assertEqual((result.returncode, picture(self.tree, ())), (125, before))
        self.host("rm filler", cwd=self.drafts.parent)
        self.update()
        self.assertEqual(self.can("git status --short; grep '[a-z]' list", *D), "M list\ndraft\nuser")

    def test_sparse_files_stay_sparse(self):
        self.host("truncate -s 1T huge same; truncate -s 3M small; echo end >>huge")
        self.can("echo more | tee -a huge small; touch same; truncate -s 1T new", *D)
        self.assertEqual(self.changes(), {"huge": "modified", "small": "modified", "new": "added"})
        self.assertIn("too large to show", self.ok(self.draft("diff", "--patch", "d")))
        self.apply()
        self.assertEqual(self.host("tail -c 9 huge; stat -c %s new"), f"end\nmore\n{2 ** 40}")
        self.assertLess(int(self.host("du -sk $D").split()[0]), 2000)

    def test_a_tree_that_is_too_deep_is_refused_on_either_side(self):
        self.host(f"mkdir -p deep{'/d' * 200}")
        self.refused(*D, naming="200 levels")
        self.assertEqual(os.listdir(self.drafts), [])
        self.can(f"mkdir -p long{('/' + 'n' * 250) * 12}; touch made", *D, "--deny", "deep")
        self.apply_is_refused(naming="3,000 bytes")
        self.apply("made")
        self.can("python3 -c 'import os\nfor _ in range(3000): os.mkdir(\"d\"); os.chdir(\"d\")'", *D)
        self.discard("d")
        self.assertEqual(os.listdir(self.drafts), [])


if FULL:
    class SharedBlocks(Property):
        """The checkout and the drafts lie on a loop device, where originals are kept as clones."""

        @needs("mkfs.xfs")
        def setUp(self):
            super().setUp()
            image = self.root / "disk"
            self.host(f"truncate -s 1G {image}; /usr/sbin/mkfs.xfs -q {image}; mv $D $L/moved; mkdir $D",
                      cwd=self.root)
            subprocess.run(["mount", "-o", "loop", image, self.data], check=True)
            self.addCleanup(subprocess.run, ["umount", "-l", self.data], check=True)
            subprocess.run(["cp", "-aT", self.root / "moved", self.data], check=True)

    class TooManyFiles(DraftLab):
        def test_they_are_refused_before_any_is_copied(self):
            self.small_disk(self.drafts.parent, "1m")
            self.host("mkdir many $(seq 100); cd many; seq 20000 | xargs touch")
            for number in range(1, 101):
                subprocess.run(["mount", "--bind", self.ws / "many", self.ws / str(number)], check=True)
                self.addCleanup(subprocess.run, ["umount", self.ws / str(number)], check=True)
            self.refused(*D, naming="more than 2,000,000 files")
            self.assertEqual(os.listdir(self.drafts), [])
