"""Git's configuration and hooks are private: what works outside works inside, and stays there."""
from lab import fails, needs
from repolab import LOCAL, RepoLab, WithNewGit, hook

COMMIT = "git commit -q --allow-empty -m x"
HOSTS_OWN = "cat .git/config; ls -l .git/hooks"

SETTINGS = """
git remote add origin $L/origin; git config pull.rebase true; git push -u origin main
git checkout --track -b x origin/main; git branch -m y; git pull; git branch -vv | cut -c1-6
git checkout -b fresh; git push -u origin fresh; git pull; git remote rename origin up
git checkout main; git branch -D y fresh; git config --unset pull.rebase; git config --local -l
"""


@needs("git")
class Private(RepoLab):
    def test_git_prints_what_it_would_outside(self):
        script = f"rm -rf $L/origin/*; git init -q --bare $L/origin; ({SETTINGS}) 2>&1"
        self.host("mkdir $L/origin")
        before = self.host(HOSTS_OWN)
        inside = self.quietly(script, "--write", self.root / "origin")
        self.assertEqual(self.host(HOSTS_OWN), before)
        self.host("rm -r .git/refs/remotes .git/logs/refs/remotes")
        self.assertEqual(inside, self.host(script))

    def test_the_copies_last_and_follow_the_host(self):
        self.host("git config both.key old; git config gone.key old;" + hook(".git/hooks/old"))
        self.quietly("git config both.key inside; git config own.key inside;" + hook(".git/hooks/own"))
        listing = "git config --get-regexp key$ | sort; ls .git/hooks | grep -v sample"
        self.assertEqual(self.can(listing), "both.key inside\ngone.key old\nown.key inside\nold\nown")
        self.host("git config both.key host; git config --unset gone.key; rm .git/hooks/old;"
                  + hook(".git/hooks/new"))
        self.assertEqual(self.can(listing), "both.key host\nown.key inside\nnew\nown")
        for fresh in (self.can(listing, agent="other"), self.can(listing, "-o", "home.scope=run")):
            self.assertEqual(fresh, "both.key host\nnew")

    def test_hooks_of_both_sides_run_inside_and_only_the_hosts_outside(self):
        self.host(hook(".git/hooks/pre-commit", "echo host"))
        self.assertEqual(self.can(hook(".git/hooks/post-commit", "echo own") + COMMIT + " 2>&1"), "host\nown")
        self.assertEqual(self.host(COMMIT + " 2>&1"), "host")

    def test_sparse_checkout(self):
        self.host("mkdir a b; touch a/1 b/1; git add -A; git commit -qm folders")
        self.assertEqual(self.quietly("git sparse-checkout set a; ls"), "a\nfile")
        self.assertEqual(self.quietly("git sparse-checkout set b; git sparse-checkout disable; ls"),
                         "a\nb\nfile")
        self.assertEqual(self.host("git status --short"), "")

    def test_submodules_can_be_fetched_and_added(self):
        self.submodule("lib")
        self.host("git submodule -q deinit lib; rm -r .git/modules")
        result = self.sandbox(f"{LOCAL} submodule -q update --init; {LOCAL} submodule -q add --name other "
                              "$D/repos/b second; git commit -qm second", "--read", self.other)
        self.ok(result)
        self.assertEqual(self.host("git submodule status | grep -c ^-"), "2")
        self.follow(result.stderr)
        self.host(fails("git submodule status | grep ^-"))
        self.assertEqual(self.host("git status --short; cat lib/file second/file"), "theirs\ntheirs")

    def test_a_worktree_in_the_workspace_comes_and_goes(self):
        self.worktree("outside")
        self.quietly("git worktree add -q trees/a")
        for _ in range(2):
            self.quietly("git -C trees/a commit -q --allow-empty -m x; git worktree remove trees/a;"
                         "git worktree add -q trees/a; git worktree move trees/a trees/b;"
                         "git worktree move trees/b trees/a")
        self.assertEqual(self.host("git -C trees/a rev-list --count HEAD"), "3")

    def test_a_checkout_changes_a_tracked_hook(self):
        self.host(hook("h/pre-commit", "echo one") + "git add -A; git commit -qm one; git checkout -qb two;"
                  + hook("h/pre-commit", "echo two") + "git commit -qam two; git checkout -q main;"
                  "git config core.hooksPath h")
        result = self.sandbox(f"git checkout -q two; git status --short; {COMMIT} 2>&1")
        self.assertEqual(self.ok(result), "two")
        self.assertIn("git restore", result.stderr)
        self.assertEqual(self.host("h/pre-commit; git restore h; h/pre-commit; git status -s"), "one\ntwo")
        self.assertEqual(self.quietly("git status --short"), "")

    def test_an_uncommitted_edit_to_a_tracked_hook_is_named_with_the_command_that_takes_it(self):
        self.host(hook("h/pre-commit", "echo one") + hook("h/gone") + "git add -A; git commit -qm one;"
                  "git config core.hooksPath h")
        edit = "echo echo two >>h/pre-commit; rm h/gone;" + hook("h/sub/new")
        result = self.sandbox(edit + "git status -s")
        self.assertEqual(self.host("git status -s"), "")
        self.follow(result.stderr)
        self.assertEqual(self.host("git status -s"), self.ok(result))
        self.assertEqual(self.quietly("h/pre-commit"), "one\ntwo")

    def test_it_is_named_in_a_workspace_that_was_renamed_too(self):
        self.host(hook("h/pre-commit", "echo one") + "git add -A; git commit -qm one;"
                  "git config core.hooksPath h")
        run = self.running("echo echo two >>h/pre-commit; echo; read x")
        self.host("mv $W $D/repos/moved", cwd=self.root)
        self.follow(self.finish(run).stderr, cwd=self.root)
        self.assertEqual(self.host("$D/repos/moved/h/pre-commit", cwd=self.root), "one\ntwo")


class PrivateWithNewGit(WithNewGit, Private):
    pass


@needs("git")
class Installers(RepoLab):
    def installs_inside_only(self, script, mark):
        before = self.host(HOSTS_OWN)
        self.can(script)
        self.assertIn(mark, self.can(COMMIT + " 2>&1"))
        self.assertNotIn(mark, self.host(COMMIT + " 2>&1"))
        self.assertEqual((self.host(HOSTS_OWN), self.quarantined()), (before, []))

    @needs("husky")
    def test_husky(self):
        self.installs_inside_only("husky; echo echo hooked >.husky/pre-commit", "hooked")

    @needs("husky")
    def test_husky_where_the_host_has_it_too(self):
        self.host("husky; echo echo hooked >.husky/pre-commit")
        self.assertEqual(self.quietly(f"husky; {COMMIT} 2>&1"), "hooked")

    @needs("pre-commit")
    def test_pre_commit(self):
        self.host("echo 'repos: [{repo: local, hooks: [{id: a, name: hooked, entry: env,"
                  " language: system}]}]' >.pre-commit-config.yaml; git add -A; git commit -qm settings")
        self.installs_inside_only("pre-commit install", "hooked")

    @needs("git-lfs")
    def test_git_lfs(self):
        before = self.host(HOSTS_OWN)
        self.quietly("git lfs install; git lfs install --local; git lfs track '*.bin'; echo big >a.bin;"
                     "git add -A; git commit -qm big; test -x .git/hooks/pre-push")
        self.assertEqual(self.host(HOSTS_OWN), before)
        self.assertIn("oid sha256", self.host("git cat-file -p HEAD:a.bin"))

    @needs("git-lfs")
    def test_git_lfs_in_a_read_only_workspace(self):
        self.host("git lfs install; git lfs track '*.bin'; echo big >a.bin; git add -A; git commit -qm big")
        for tree in (self.ws, self.worktree("1")):
            self.host("echo bag >a.bin", cwd=tree)
            before = self.host("find .git/lfs | sort")
            self.assertEqual(self.quietly(f"git status --short; {fails('touch x 2>&-')}", "--policy",
                                          "/opt/.source/policy/examples/reviewer.ini", agent="reviewer",
                                          cwd=tree), "M a.bin")
            self.assertEqual(self.host("find .git/lfs | sort"), before)
