"""Merging in apply, and against git's own merge. CREWRT_CASES sets the random cases."""
import json
import os
import random
import shlex
import subprocess

from draftlab import D, MergeLab, picture


class Apply(MergeLab):
    def test_edits_to_different_parts_all_survive_and_the_patch_fits_the_checkout(self):
        self.can("sed -i 1s/.*/draft/ list", *D)
        self.host("sed -i 3s/.*/user/ list; git commit -qam user; git gc -q --prune=now")
        self.host(shlex.join(self.argv("--patch", "d", verb="draft diff")) + " | git apply --check")
        self.apply()
        self.assertEqual((self.words(), self.left()), (["draft", "user"], [(0, 0)]))

    def test_a_file_that_is_not_its_blob_merges_too(self):
        self.host(r"echo 'list text eol=crlf' >.gitattributes; git add -A; git commit -qm eol;"
                  "rm list; git checkout -q list; echo unsaved >>file; seq 9 >>file")
        self.can("sed -i 1s/^/draft/ list file; git commit -qm inside list", *D)
        self.host("sed -i '$s/^/user/' list file")
        self.apply()
        self.assertEqual((self.ws / "list").read_bytes().split(b"\r\n")[::39], [b"draft1", b"user40"])
        self.assertEqual(self.host("grep '[a-z]' file").split(), ["draftmine", "unsaved", "user9"])

    def test_a_file_that_the_user_closed_stays_closed_when_the_draft_makes_it_executable(self):
        self.host("touch gains loses both; chmod 644 gains both; chmod 755 loses")
        self.can("chmod 755 gains both; chmod 644 loses", *D)
        self.host("chmod 600 gains; chmod 700 loses both")
        self.apply()
        self.assertEqual(self.host("stat -c %a gains loses both").split(), ["711", "600", "700"])
        self.assertEqual(self.changes(), {})

    def test_an_update_keeps_such_a_mode_of_the_drafts_too(self):
        self.host("chmod 644 list")
        self.can("chmod 600 list", *D)
        self.host("chmod 755 list")
        self.update()
        self.assertEqual(self.can("stat -c %a list", *D, "-q"), "711")

    def test_applies_take_turns(self):
        names = [str(number) for number in range(4, 40, 6)]
        for name in names:
            self.can(f"sed -i {name}s/^/n/ list; touch made{name}", "--draft", name, "-q")
        applies = [self.spawn(self.argv("-q", name, verb="draft apply"), stdout=subprocess.DEVNULL)
                   for name in names]
        self.assertEqual([child.wait() for child in applies], [0] * len(names))
        self.assertEqual(self.words(), ["n" + name for name in names])
        self.assertEqual(len(list(self.ws.glob("made*"))), len(names))

    def test_it_works_while_the_draft_is_running_and_writing(self):
        run = self.running("sed -i 1s/.*/draft/ list; seq 999 >log;"
                           "(while :; do seq 999 >new.o; mv new.o log; done) & echo; read x", *D)
        self.host("sed -i 9s/.*/user/ list")
        self.apply()
        self.update()
        self.assertEqual(self.ok(self.crewrt("exec", *D, "--", "grep", "[a-z]", "list")), "draft\nuser")
        self.ok(self.finish(run))
        self.assertEqual((self.words(), self.host("wc -l <log")), (["draft", "user"], "999"))

    def test_what_the_drafts_git_tracks_or_no_longer_ignores_is_a_change(self):
        self.host("echo out/ >>.gitignore; mkdir out; echo 1 >out/old; echo 1 >old.o")
        self.can("echo 2 | tee old.o forced.o left.o out/old out/new; git add -f old.o forced.o;"
                 "sed -i /out/d .gitignore", *D)
        self.assertEqual(sorted(self.changes()), [".gitignore", "forced.o", "old.o", "out/new", "out/old"])
        self.assertIn("left 1 ignored path", self.draft("apply", "d").stderr)
        self.assertEqual(self.host("cat *.o out/*").split(), ["2"] * 4)

    def test_the_rules_are_read_as_git_reads_them(self):
        self.host("git init -q --separate-git-dir $L/apart; echo by-info >$L/apart/info/exclude;"
                  "echo //src >>.gitignore; echo by-user >~/rules; git config --global include.path more;"
                  "git config -f ~/more core.excludesFile '~/rules'")
        self.can("mkdir src; touch src/f by-info by-user ':(odd'", *D)
        self.assertEqual(sorted(self.changes()), [":(odd", "src/f"])

    def test_a_repository_that_moved_is_named_and_never_half_moved(self):
        self.host("git init -q old; cd old; touch f; git add f; git commit -qm nested")
        self.can("mv old new; touch made", *D)
        for paths in ((), ("new",), ("old",)):
            self.apply_is_refused(*paths, naming="old has moved to")
        self.host("mv old new")
        self.apply()
        self.assertEqual((picture(self.ws), self.left()), (picture(self.tree), [(0, 0)]))

    def test_stat_and_a_binary_patch(self):
        self.can("sed -i '1d;9s/^/x/' list; head -c 3000 /dev/urandom >logo; printf '\\0' >>logo", *D)
        self.assertRegex(self.ok(self.draft("diff", "--stat", "d")),
                         r"list +\| +3 \+--\n +logo +\| +Bin\n 2 files changed")
        self.assertEqual([(row["insertions"], row["deletions"]) for row in self.rows("--stat")],
                         [(1, 2), (0, 0)])
        self.host(shlex.join(self.argv("--patch", "d", verb="draft diff")) + " | git apply")
        self.assertEqual((picture(self.ws), self.changes()), (picture(self.tree), {}))
        self.assertEqual(list(self.drafts.glob("a/d/scratch*")), [])


class AgainstGit(MergeLab):
    """Both sides make random edits. Git merges the same two trees in a repository of its own."""

    def edits(self, dice, side):
        steps = []
        for number in range(dice.randint(1, 4)):
            name, line = f"f{dice.randrange(3)}", dice.randint(1, 14)
            word = dice.choice([side, "same"]) + str(line)
            steps += dice.choices([f"sed -i '{line}s/.*/{word}/' {name}", f"sed -i '{line}a {word}+' {name}",
                                   f"sed -i {line}d {name}", f"rm {name}", f"chmod +x {name}",
                                   f"echo {word} >new{dice.randrange(3)}", f"printf {word} >>{name}"],
                                  [6, 4, 4, 1, 1, 2, 1])
        return "; ".join(f"{step} 2>/dev/null || true" for step in steps)

    def test_apply_and_update_give_what_git_merge_gives(self):
        self.host("for n in 0 1 2; do seq ${n}01 ${n}14 >f$n; done; git add -A; git commit -qm base;"
                  "git tag base; git clone -q . $L/twin")
        twin, outcomes = self.root / "twin", set()
        for seed in range(int(os.environ.get("CREWRT_CASES", 30))):
            dice = random.Random(seed)
            theirs, ours = self.edits(dice, "draft"), self.edits(dice, "user")
            commit = "git add -A; git commit -q --allow-empty -m edits"
            self.can(theirs, *D, "-q")
            self.host(f"{ours}; {commit if seed % 2 else 'true'}")
            self.host(f"git reset -q --hard; git checkout -qB theirs base; {theirs}; {commit};"
                      f"git checkout -qB ours base; {ours}; {commit}", cwd=twin)
            clashes = self.call(["git", "merge", "-Xno-renames", "--no-edit", "theirs"], cwd=twin).returncode
            with self.subTest(seed=seed, draft=theirs, user=ours):
                if clashes:
                    self.apply_is_refused(naming="draft update")
                    rows = json.loads(self.ok(self.draft("update", "--json", "d")))
                    self.assertEqual([row["path"] for row in rows if row["clash"]],
                                     self.host("git diff --name-only --diff-filter=U", cwd=twin).split())
                    self.apply_is_refused(naming="nothing was applied")
                else:
                    if seed % 3 == 0:
                        self.update()
                        self.assertEqual(picture(self.tree), picture(twin))
                    self.apply()
                    self.assertEqual((picture(self.ws), self.changes()), (picture(twin), {}))
            outcomes.add(bool(clashes))
            self.discard("d")
            self.host("git reset -q --hard base; git clean -qfd")
        self.assertEqual(outcomes, {False, True})
