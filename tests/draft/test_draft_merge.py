"""Merging in apply and update, and what counts as left to take. CREWRT_CASES sets the random cases."""
import json
import os
import random
import shlex
import subprocess
import unittest

from draftlab import D, DraftLab, picture
from lab import fails, needs

CURRENT_GIT = "/opt/.tools/git/bin"


class MergeLab(DraftLab):
    def setUp(self):
        super().setUp()
        self.host("seq 40 >list; echo '*.o' >.gitignore; git add -A; git commit -qm list")
        self.let_git_find_drafts()

    def words(self):
        return self.host("grep '[a-z<]' list || true").split()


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


class Left(MergeLab):
    def test_further_edits_are_no_clash_and_what_is_undone_counts_again(self):
        self.can("sed -i 5s/.*/one/ list; echo new >made", *D)
        self.host("sed -i 30s/.*/user/ list; git commit -qam user")
        self.apply()
        self.host("sed -i s/one/edited/ list; echo more >>made")
        self.assertEqual((self.changes(), self.apply()), ({}, ""))
        self.host("git checkout -q .; rm made; sed -i 35s/.*/later/ list")
        self.assertEqual(self.changes(), {"list": "modified", "made": "added"})
        self.apply()
        self.assertEqual(self.words(), ["one", "user", "later"])

    def test_each_round_can_be_undone(self):
        self.can("sed -i 5s/.*/one/ list", *D)
        self.apply()
        self.host("git commit -qam one")
        self.can("sed -i 5s/.*/two/ list", *D)
        for undo in ("true", "git checkout -q .", "git reset -q --hard HEAD^"):
            self.host(undo)
            self.assertEqual(self.changes(), {"list": "modified"})
            self.apply()
            self.assertEqual(self.words(), ["two"])
        self.can("git checkout -q list", *D)
        self.apply()
        self.assertEqual(self.words(), [])

    def test_what_was_pulled_is_not_counted(self):
        self.can("sed -i 5s/.*/one/ list; echo new >made; rm file; ln -s list link; git add -A;"
                 "git commit -qm inside", *D)
        self.assertEqual(self.left(), [(4, 1)])
        self.host("git pull -q crewrt::a/d main")
        self.assertEqual(self.left(), [(0, 0)])
        self.host("sed -i s/one/edited/ list; echo other >made; git commit -qam user")
        self.assertEqual(self.left(), [(0, 0)])
        self.can("sed -i 20s/.*/two/ list", *D)
        self.apply()
        self.assertEqual(self.words(), ["edited", "two"])
        self.host("git reset -q --hard HEAD~2")
        self.assertEqual(self.left(), [(4, 1)])

    def pull_after_update(self):
        self.can("sed -i 2s/.*/draft/ list; git commit -qam own", *D)
        self.host("sed -i 25s/.*/user/ list; git commit -qam user")
        self.update()
        self.host("git pull -q --no-rebase --no-edit crewrt::a/d main")

    def test_a_pull_keeps_what_an_update_brought(self):
        self.pull_after_update()
        self.can("touch made", *D)
        self.host("sed -i s/user/25/ list")
        self.apply()
        self.assertEqual(self.words(), ["draft"])
        self.host("sed -i 25s/.*/again/ list")
        self.update()
        self.assertEqual(self.can("grep '[a-z<]' list", *D).split(), ["draft", "again"])

    def test_tidying_after_a_pull_takes_nothing_from_the_checkout(self):
        self.pull_after_update()
        self.can("git reset -q --hard", *D)
        self.apply_is_refused(naming="Bring that again")

    def test_an_undone_apply_still_counts_after_a_pull(self):
        self.can("sed -i 2s/.*/one/ list; git commit -qam own; sed -i 25s/.*/two/ list", *D)
        self.apply()
        self.host("git checkout -q list; git pull -q crewrt::a/d main")
        self.apply()
        self.assertEqual(self.words(), ["one", "two"])

    def test_commits_on_any_branch_or_stash(self):
        self.host("echo mine >>file; git stash -q")
        result = self.sandbox("git checkout -qb side; git commit -q --allow-empty -m side;"
                              "git checkout -q main;"
                              "for n in 1 2; do echo $n >file; touch new; git stash -qu; done", *D)
        self.assertIn("has 0 changes and 3 commits", result.stderr)
        self.host("git fetch -q crewrt::a/d side:got")
        self.assertEqual(self.left(), [(0, 2)])

    def test_a_moved_repository_or_a_new_work_tree_is_no_commit(self):
        self.host("git init -q old; cd old; touch f; git add f; git commit -qm nested")
        self.can("mv old new; git worktree add -q w.o -b w", *D)
        self.assertEqual(self.left(), [(2, 0)])
        self.can("rm -rf new; git -C w.o commit -q --allow-empty -m inside", *D)
        self.assertEqual(self.left(), [(1, 1)])
        self.assertIn("old/.git stays", self.draft("apply", "d").stderr)

    def test_nothing_of_the_drafts_runs_or_holds_git_for_ever(self):
        self.can("echo '* filter=x diff=x merge=x' >.gitattributes; touch new.o; sed -i 1s/^/draft/ list;"
                 "for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv merge.x.driver; do"
                 "  git config $key \"touch $L/ran $W/ran\"; done;"
                 "for hook in reference-transaction post-index-change; do"
                 "  echo \"touch $L/ran $W/ran\" >.git/hooks/$hook; chmod +x .git/hooks/$hook; done", *D)
        self.host("sed -i 9s/^/user/ list; git commit -qam user")
        self.update()
        self.assertIn("+draft1", self.rows("--patch", "list")[0]["patch"])
        self.assertEqual(self.host("find $L -name ran"), "")
        self.can("git status >/dev/null 2>&1; test -e ran; rm .git/config; mkfifo .git/config; rm *.o", *D,
                 "-q")
        self.assertIsNone(self.left()[0][1])


class Update(MergeLab):
    def test_it_brings_files_and_commits_and_moves_up_idle_branches(self):
        self.host("git branch idle; git branch busy; git branch old")
        self.can("git checkout -q busy; git commit -q --allow-empty -m own; git checkout -q main;"
                 "sed -i 1s/.*/draft/ list; echo staged >staged; git add staged", *D)
        self.host("sed -i 9s/.*/user/ list; git rm -q file; git commit -qa --amend -m user;"
                  "git branch -f idle;"
                  "git branch -f busy; echo unsaved >unsaved; touch built.o")
        self.update()
        self.host("git branch -qD old; git branch old/new; git gc -q --prune=now")
        self.assertEqual(self.update(), "")
        self.assertEqual(self.can("git fsck --no-dangling; git remote; git status --short --ignored;"
                                  "git for-each-ref --format='%(refname:short) %(subject)' refs/heads"
                                  " refs/remotes", *D).split("\n"),
                         ["checkout", " M list", "A  staged", "?? unsaved", "busy own", "idle user",
                          "main user",
                          "old list", "checkout/busy user", "checkout/idle user", "checkout/main user",
                          "checkout/old/new user"])
        self.assertEqual(self.changes(), {"list": "modified", "staged": "added"})
        self.host("rm unsaved")
        self.apply()
        self.assertEqual((self.words(), self.host("ls")), (["draft", "user"], "built.o\nlist\nstaged"))

    def test_every_kind_of_clash_can_be_settled(self):
        self.host(r"printf '\0' >logo; echo 1 | tee ours theirs; ln -s a link")
        self.can("sed -i 5s/.*/draft/ list; echo draft | tee -a logo ours both; rm theirs;"
                 "ln -sf draft link", *D)
        self.host("sed -i 5s/.*/user/ list; echo user | tee -a logo theirs both; rm ours; ln -sf user link")
        clashes = ["both", "link", "list", "logo", "ours", "theirs"]
        self.assertEqual([row["path"] for row in self.rows() if row["clash"]], clashes)
        self.apply_is_refused(naming="draft update")
        for _ in range(2):
            self.update()
            self.assertEqual(self.can("grep -ls '^<<<<<<< draft' * || true; ls *~*; grep -c '<<<' list",
                                      *D).split(),
                             ["both", "list", "ours", "theirs", "link~checkout", "logo~checkout", "1"])
        self.assertEqual([row["path"] for row in self.rows() if row["clash"]],
                         sorted([*clashes, "link~checkout", "logo~checkout"]))
        for path in (*clashes, "logo~checkout"):
            self.apply_is_refused(path,
                                  naming="in the draft" if path[:2] != "lo" and path != "link" else "settled")
        self.can("rm *~checkout theirs; echo settled | tee both list ours", *D)
        self.apply()
        self.assertEqual((picture(self.ws), self.changes()), (picture(self.tree), {}))

    def test_it_brings_no_denied_file_and_none_looks_deleted(self):
        self.host("mkdir keys; echo secret | tee keys/old .env; git add -A; git commit -qm keys")
        rules = (*D, "--deny", "keys", "--deny", ".env", "-o", "filesystem.deny=${workspace}/**/*.pem")
        commit = "git add -A; git commit -qa --allow-empty -m inside; git show --format= --name-status"
        self.assertEqual(self.can(commit + "; git reset -q HEAD^", *rules), "")
        self.host("echo more | tee keys/old keys/new .env new.pem plain; git add -A; git commit -qm more")
        self.update()
        self.assertEqual(sorted(picture(self.tree)), [b".gitignore", b"file", b"list", b"plain"])
        self.assertEqual((self.can(commit, *rules), self.changes()), ("", {}))

    def test_it_brings_no_denied_repository_or_lfs_object(self):
        self.host("git init -q sub; git -C sub commit -q --allow-empty -m secret;"
                  "mkdir -p .git/lfs/objects; touch .git/lfs/objects/large")
        linked = self.worktree("1")
        commit = self.host("git -C sub rev-parse HEAD")
        for name, denied, cwd, brought in (("open", "file", self.ws, [1, 1]),
                                           ("sub", "sub/.git", self.ws, [0, 1]),
                                           ("objects", "sub/.git/objects", self.ws, [0, 1]),
                                           ("top", ".git", self.ws, [1, 0]),
                                           ("lfs", ".git/lfs", self.ws, [1, 0]),
                                           ("linked", self.ws / ".git/lfs", linked, [0, 0])):
            with self.subTest(name):
                self.can("git init -q sub; git init -q", "--draft", name, "--deny", denied, cwd=cwd)
                self.ok(self.draft("update", name, cwd=cwd))
                self.assertEqual([len(list((self.drafts / "a" / name).rglob(file)))
                                  for file in (commit[2:], "large")], brought)

    def test_it_writes_through_no_link_of_the_drafts(self):
        self.host("mkdir dir $L/out; touch dir/f")
        self.can("rm -r dir; ln -s $L/out dir", *D)
        self.host("touch dir/new")
        self.assertEqual([row["path"] for row in self.rows() if row["clash"]], ["dir"])
        self.update()
        self.assertEqual(os.listdir(self.root / "out"), [])
        self.apply_is_refused(naming="once dir~checkout has left the draft")
        self.can("rm dir; mv dir~checkout dir; test -e dir/new;" + fails("test -e dir/f"), *D)
        self.apply()
        self.assertEqual(self.host("ls dir"), "new")

    def test_a_folder_and_a_file_of_one_name_clash_either_way(self):
        self.host("mkdir dir; touch dir/f")
        self.can("touch dir/own; echo draft >file", *D)
        self.host("rm -r dir file; echo user >dir; mkdir file; touch file/f")
        self.update()
        self.assertEqual(self.can("cat dir~checkout file; ls dir file~checkout", *D).split(),
                         ["user", "draft", "dir:", "own", "file~checkout:", "f"])
        self.can("rm -r *~checkout", *D)
        self.apply()
        self.assertEqual(picture(self.ws), picture(self.tree))

    def test_only_its_own_markers_count_wherever_they_have_moved(self):
        self.host(r"printf '<<<<<<< draft\n=======\n>>>>>>> checkout\n' >>list")
        self.can("sed -i 5s/.*/draft/ list", *D)
        self.host("sed -i 5s/.*/user/ list")
        self.update()
        self.can("mv list moved", *D)
        self.apply_is_refused(naming="moved still has conflict markers")
        self.can("sed '5,9c both' moved >list; rm moved", *D)
        self.apply()
        self.assertEqual(self.words(), ["both", "<<<<<<<", "draft", ">>>>>>>", "checkout"])

    def test_markers_count_after_the_clashed_version_is_undone(self):
        self.can("sed -i 5s/.*/one/ list", *D)
        self.apply()
        self.can("sed -i 5s/.*/draft/ list", *D)
        for edit in ("sed -i 5s/.*/user/ list", "git checkout -q list; sed -i 30s/.*/user/ list"):
            self.host(edit)
            self.update()
            self.apply_is_refused(naming="list still has conflict markers")

    def test_what_the_draft_tidies_away_stays_in_the_checkout_and_comes_again(self):
        self.can("sed -i 1s/.*/draft/ list; git commit -qam own", *D)
        self.host("sed -i 9s/.*/user/ list; touch new; git rm -q file; git add -A; git commit -qm user;"
                  "sed -i 20s/.*/unsaved/ list; echo precious >notes")
        self.update()
        for tidy in ("git stash -qu", "git reset -q --hard; git clean -qfd; git merge -q checkout/main"):
            self.can(f"test -e notes; test -e new; grep unsaved list; {tidy}", *D)
            self.apply_is_refused(naming="notes; nothing was applied. Bring that again")
            self.assertRegex(self.draft("diff", "d").stderr, "has undone what update brought to .*list")
            self.update()
            self.apply()
            self.assertEqual((self.words(), self.host("ls; cat notes").split()),
                             (["draft", "user", "unsaved"], ["list", "new", "notes", "precious"]))
        self.can("git rm -q new; rm notes", *D)
        self.apply("notes")
        self.apply()
        self.assertEqual(self.host("ls"), "list")

    def test_what_is_staged_stays_staged(self):
        self.can("sed -i 2s/.*/staged/ list; git add list; sed -i 30s/.*/unstaged/ list", *D)
        self.host("sed -i 20s/.*/user/ list; git commit -qam user")
        self.update()
        self.assertEqual(self.can("git commit -qm inside; git show HEAD:list | grep '[a-z]';"
                                  "git diff | grep '^+[a-z]'", *D).split(), ["staged", "user", "+unstaged"])

    def test_the_remote_can_be_pulled_and_never_takes_the_name_of_the_users(self):
        self.host("git checkout -q --orphan new")
        self.can("true", *D)
        self.host("git commit -qm first")
        self.update()
        self.assertEqual(self.can("git status --short; git log --format=%s; git commit -q --allow-empty -m x",
                                  *D), "first")
        self.host("git commit -q --allow-empty -m user")
        self.update()
        self.can("git fetch -q checkout; git pull -q --no-rebase checkout new; git log | grep user;"
                 "git remote remove checkout; git remote add checkout https://example.com/r", *D)
        self.assertIn("crewrt-checkout/*", self.draft("update", "d").stderr)
        self.assertEqual(self.can("git branch -r", *D).split(),
                         ["crewrt-checkout/main", "crewrt-checkout/new"])

    def test_a_submodule_follows_whichever_side_is_detached(self):
        self.submodule("lib")
        self.can("true", *D)
        for switch in ("--detach", "-b topic"):
            self.host(f"cd lib; git checkout -q {switch}; echo 1 >>file; git commit -qam new; cd ..;"
                      "git commit -qam user")
            self.update()
            self.assertEqual(self.can("git status --short; git submodule -q update", *D), "")

    def test_a_linked_worktree_and_a_submodule_follow(self):
        self.submodule("lib")
        for name, tree in (("d", self.ws), ("linked", self.worktree("1"))):
            self.can("true", "--draft", name, cwd=tree)
            self.host("if test -e lib/.git; then cd lib; echo 1 >new; git add new; git commit -qm new;"
                      "cd ..; fi;"
                      "echo more >>file; git commit -qam user", cwd=tree)
            self.ok(self.draft("update", name))
            self.assertEqual(self.can("git status --short; git rev-parse HEAD", "--draft", name, cwd=tree),
                             self.host("git rev-parse HEAD", cwd=tree))


class Layouts(MergeLab):
    def comes_together(self):
        self.can("test -z \"$(git diff-files --name-only)\"; sed -i 1s/.*/one/ list;"
                 "git commit -qam inside", *D)
        self.host("git pull -q crewrt::a/d main; sed -i s/one/user/ list; mkdir -p far; touch far/new;"
                  "git add --sparse -A; git commit -qm user; git sparse-checkout reapply 2>/dev/null || true")
        self.assertEqual(self.left(), [(0, 0)])
        self.update()
        self.assertEqual(self.can("sed -i 9s/.*/two/ list; git status --short; git log -1 --format=%s", *D),
                         "M list\nuser")
        self.host("sed -i 20s/.*/more/ list")
        self.assertIn("+two", self.ok(self.draft("diff", "--patch", "d")))
        self.apply()
        self.assertEqual((self.words(), self.left()), (["user", "two", "more"], [(0, 0)]))

    def anew(self, options):
        self.host(f"rm -rf .git; git init -q -b main {options}; git add -A; git commit -qm first")

    def test_a_git_folder_elsewhere_is_copied_and_never_written(self):
        self.host("mkdir $L/up; git init -q --separate-git-dir $L/up/apart")
        self.can("git commit -q --allow-empty -m inside", *D)
        # Crewrt does not vouch for a git folder that leaves open whether it is bare.
        self.host("git config --unset core.bare")
        before = picture(self.root / "up")
        self.refused("--draft", "e", "--write", self.root / "up", naming="change the real repository")
        self.can("git commit -q --allow-empty -m inside", "--draft", "e", "--write", self.root / "up/apart")
        self.assertEqual((self.left(), picture(self.root / "up")), ([(0, 1)] * 2, before))

    def test_sha256_and_a_split_index(self):
        self.anew("--object-format=sha256")
        self.host("git config core.splitIndex true; git update-index --split-index")
        self.comes_together()

    def test_a_sparse_index(self):
        self.host("mkdir far; touch far/old; git add -A; git commit -qm far;"
                  "git sparse-checkout set --cone --sparse-index near")
        self.comes_together()

    def test_a_checkout_that_borrows_its_objects(self):
        self.host("mv .git $L/lender; git clone -qn --shared $L/lender $L/clone; mv $L/clone/.git .;"
                  r"git reset -q; printf '[filesystem]\nread = %s\n' $L/lender"
                  " | tee ~/.config/crewrt/60.ini >$L/etc/60.ini")
        self.comes_together()

    @unittest.skipUnless(os.path.exists(CURRENT_GIT), "a current git is not installed")
    def test_reftable_with_a_current_git(self):
        self.env["PATH"] = f"{CURRENT_GIT}:{self.env['PATH']}"
        self.anew("--ref-format=reftable")
        self.comes_together()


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


@needs("git-lfs")
class Pull(MergeLab):
    def test_it_brings_lfs_objects_but_no_forged_one(self):
        self.host("git lfs install >/dev/null; git lfs track '*.bin'; git add -A; git commit -qm lfs")
        made = self.can("head -c 3000 /dev/urandom >a.bin; git add -A; git commit -qm inside; cksum a.bin;"
                        f"mkdir -p .git/lfs/objects/00/00; echo forged >.git/lfs/objects/00/00/{'0' * 64}",
                        *D)
        self.assertEqual(self.host("git pull -q crewrt::a/d main; cksum a.bin"), made)
        self.assertEqual((self.host("find .git/lfs/objects -type f | wc -l"), self.left()), ("1", [(0, 0)]))
        self.assertEqual(self.host("git clone -q crewrt::a/d $L/clone; cd $L/clone; cksum a.bin"), made)

    def test_it_brings_the_commits_of_submodules(self):
        self.submodule("lib")
        self.can("cd lib; git checkout -q --detach; echo new >new; git add new; git commit -qm lib; cd ..;"
                 "git commit -qam inside", *D)
        self.assertEqual(self.host("git pull -q crewrt::a/d main; git submodule -q update; cat lib/new"),
                         "new")
        self.assertEqual(self.left(), [(0, 0)])

    def test_a_clone_borrows_nothing(self):
        self.host("mkdir $L/out")
        self.can("git gc -q; timeout 20 sh -c 'until test -e .git/shallow; do sleep 0.01; done';"
                 "git clone -q . $L/out/inside", *D, "--write", self.root / "out")
        self.can("git clone -q . $L/out/linked", "--draft", "linked", "--write", self.root / "out",
                 cwd=self.worktree("1"))
        self.host("git clone -q crewrt::a/d $L/out/outside")
        self.discard("d", "linked")
        for name in ("inside", "linked", "outside"):
            self.assertEqual(self.host("test ! -e .git/objects/info/alternates; git fsck;"
                                       "git rev-list --count HEAD;"
                                       "git rev-parse --is-shallow-repository", cwd=self.root / "out" / name),
                             "2\nfalse")
