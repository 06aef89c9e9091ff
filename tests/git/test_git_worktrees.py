"""Linked worktrees: what they get, what a forged pointer gets, and that siblings come to no harm."""
from lab import fails, needs
from repolab import ARM, RepoLab, until


@needs("git")
class Worktrees(RepoLab):
    def setUp(self):
        super().setUp()
        self.tree, self.sibling = self.worktree("1"), self.worktree("2")

    def test_the_git_folder_is_there_and_no_other_files(self):
        self.can("cat $W/.git/config", cwd=self.tree)
        for path in ("$W/file", "$D/wt/2/file"):
            self.cannot(f"cat {path}", cwd=self.tree)

    def test_what_is_read_only(self):
        self.private("$W/.git/config", "$W/.git/hooks", cwd=self.tree)
        names = "HEAD index worktrees/2 worktrees/1/commondir worktrees/1/gitdir"
        self.read_only(".git", *(f"$W/.git/{name}" for name in names.split()), cwd=self.tree)

    def test_missing_paths_of_both_folders_are_watched(self):
        self.can(f"cd $W/.git; for p in commondir config.worktree worktrees/1/config.worktree; do {ARM} >$p;"
                 "done", cwd=self.tree)
        self.assertEqual(self.quarantined(), ["commondir", "config.worktree", "config.worktree"])
        self.host(fails("grep -r 'fsmonitor =' .git"))

    def test_the_default_id_is_the_main_repositorys(self):
        self.host("git clone -q --bare . $D/bare.git")
        trees = (self.ws, self.tree, self.worktree("3", "$D/bare.git"), self.worktree("4", "$D/bare.git"))
        ids = [self.can("echo $CREWRT_REPO", repo=None, cwd=tree) for tree in trees]
        self.assertEqual((ids[0], ids[2]), (ids[1], ids[3]))
        self.assertNotEqual(ids[0], ids[2])

    def test_siblings_survive_pruning_and_collecting(self):
        self.host("echo precious >staged; git add staged; touch -d 2001-01-01 $W/.git/worktrees/2/*",
                  cwd=self.sibling)
        for start in (self.tree, self.ws):
            self.can("git gc -q --prune=now", cwd=start)
            self.can("git worktree prune || :; git worktree remove -f 2 || :;"
                     "rm -rf $W/.git/worktrees/2 || :", cwd=start)
            self.assertEqual(self.host("git show :staged", cwd=self.sibling), "precious")

    def test_a_read_only_worktree_has_a_read_only_git_folder(self):
        self.can("git log", "--protect", ".", cwd=self.tree)
        self.cannot("git branch x", "--protect", ".", cwd=self.tree)

    def test_two_commit_at_once(self):
        script = "echo; read x; for i in 1 2 3 4 5; do git commit -q --allow-empty -m $i; done"
        runs = [self.running(script, cwd=tree) for tree in (self.tree, self.sibling)]
        for run in runs:
            print(file=run.stdin, flush=True)
        for run in runs:
            self.assertEqual(run.wait(60), 0)
        self.assertEqual(self.host("git rev-list --count 1; git rev-list --count 2").split(), ["6", "6"])

    def test_a_moved_worktree_is_told_how_to_mend_it(self):
        self.host("mv $D/wt/1 $D/moved")
        self.assertIn("git worktree repair", self.sandbox("true", cwd=self.data / "moved").stderr)
        self.host("git worktree repair", cwd=self.data / "moved")
        self.quietly("git commit -q --allow-empty -m x", cwd=self.data / "moved")

    def test_one_inside_the_main_work_tree_is_a_workspace_too(self):
        self.host("git worktree add -q trees/inner")
        self.quietly("git commit -q --allow-empty -m x", cwd=self.ws / "trees/inner")

    def test_one_with_a_submodule(self):
        self.submodule("lib")
        self.host("git merge -q main; git -c protocol.file.allow=always submodule -q update --init",
                  cwd=self.tree)
        self.quietly("git -C lib commit -q --allow-empty -m inner; git commit -qam outer", cwd=self.tree)
        self.read_only("lib/.git", "$W/.git/modules", cwd=self.tree)
        self.private("$W/.git/worktrees/1/modules/lib/config", cwd=self.tree)

    def test_a_submodule_that_is_added_in_one_is_registered_from_there(self):
        self.git_repo(self.other)
        self.follow(self.sandbox("git -c protocol.file.allow=always submodule -q add $D/repos/b lib",
                                 "--read", self.other, cwd=self.tree).stderr)
        self.host("git submodule status | grep '^ .* lib'", cwd=self.tree)

    def test_the_main_trees_submodules_cannot_be_planted(self):
        self.can(f"mkdir -p $W/.git/modules/lib; {ARM} >$W/.git/modules/lib/config", cwd=self.tree)
        self.assertEqual(self.quarantined(), ["config"])

    def test_forgeries_give_neither_access_nor_the_id(self):
        theirs = self.can("echo $CREWRT_REPO", repo=None)
        record = "x=own/worktrees/x; mkdir -p $x; echo $PWD/.git >$x/gitdir; echo $W/.git >$x/commondir"
        for forgery in ("echo gitdir: $W/.git >.git", "echo gitdir: $W/.git/worktrees/1 >.git",
                        "ln -s $W/.git",
                        "ln -s $D/wt/1/.git", "git init -q; echo $W/.git >.git/commondir",
                        f"git init -q --bare own; {record}; echo gitdir: own/worktrees/x >.git",
                        "ln -s $W/.git own; echo gitdir: own/worktrees/1 >.git"):
            with self.subTest(forgery):
                self.host("rm -rf .git own", cwd=self.other)
                self.host(forgery, cwd=self.other)
                mine = self.can(fails("cat $W/.git/HEAD") + "; echo $CREWRT_REPO", repo=None, cwd=self.other)
                self.assertRegex(mine, "^b-[0-9a-f]+$")
                self.assertNotEqual(mine, theirs)


@needs("git")
class FirstWorktree(RepoLab):
    def test_one_that_the_host_adds_during_a_run_is_covered(self):
        run = self.running("echo; read x;" + until("mountpoint -q .git/worktrees/1")
                           + "git worktree prune || :")
        tree = self.worktree("1")
        self.ok(self.finish(run))
        self.host("git status", cwd=tree)
        self.assertEqual(self.quarantined(), [])

    def test_the_command_can_add_its_own(self):
        self.quietly("for tree in inner /tmp/scratch; do git worktree add -q $tree;"
                     "git -C $tree commit -q --allow-empty -m x; done; git worktree remove /tmp/scratch")
