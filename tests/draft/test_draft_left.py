"""What counts as left to take from a draft, and what a pull from one brings."""
from draftlab import D, MergeLab
from lab import needs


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
