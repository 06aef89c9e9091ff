"""Repositories that are new during a run: what is taken out works inside, and others are left alone."""
from lab import fails, needs
from repolab import RepoLab, hook, until


@needs("git")
class StillWorksInside(RepoLab):
    def test_settings_and_hooks(self):
        use = "git hi; git commit -q --allow-empty -m x 2>&1"
        script = "git init -q; git config alias.hi '!echo hello';"
        script += hook(".git/hooks/pre-commit", "echo hook")
        waiting = until("git hi >/dev/null || exit; test -L .git/config && mountpoint -q .git/hooks")
        self.assertEqual(self.can(f"{script} {waiting} {use}", cwd=self.other), "hello\nhook")
        self.assertEqual(self.can(use, cwd=self.other), "hello\nhook")
        self.assertEqual(self.host("git config alias.hi || git commit -q --allow-empty -m x 2>&1",
                                   cwd=self.other), "")

    def test_they_can_be_changed_and_removed_again(self):
        self.can("git init -q; git config alias.a one; git config alias.b one;" + until("test -L .git/config")
                 + "git config alias.a two; git config --unset alias.b", cwd=self.other)
        self.assertEqual(self.quietly("git config --get-regexp ^alias", cwd=self.other), "alias.a two")

    def test_none_of_many_is_lost_on_the_way(self):
        self.can("git init -q; for n in $(seq 200); do git config alias.a$n status; done", cwd=self.other)
        self.assertEqual(self.can("git config --get-regexp ^alias | wc -l", cwd=self.other), "200")

    def test_when_the_run_ends_at_once(self):
        self.can("git init -q; git config alias.st status", cwd=self.other)
        self.quietly("git st", cwd=self.other)

    def test_a_hook_in_the_work_tree(self):
        self.host("git config core.hooksPath h")
        self.can(hook("h/pre-commit", "echo hook"))
        commit = "git -c advice.ignoredHook=false commit -q --allow-empty -m x 2>&1"
        self.assertEqual((self.can(commit), self.host(commit)), ("hook", ""))

    def test_a_setting_that_is_taken_out_leads_to_none_of_the_users_files(self):
        self.host(hook("scripts/pre-commit", "true"), cwd=self.other)
        self.can("git init -q; git config core.hooksPath scripts;" + until("test -L .git/config"),
                 cwd=self.other)
        self.host("test -x scripts/pre-commit", cwd=self.other)

    def test_in_a_worktree(self):
        self.can("git config extensions.worktreeConfig true; git worktree add -q t;"
                 "git -C t config --worktree alias.st status")
        self.assertEqual(self.quietly("git -C t config alias.st"), "status")
        self.host(fails("git -C t config alias.st"))

    def test_one_that_is_harmless_can_be_removed(self):
        self.quietly("git init -q; git config user.name x; sleep 0.1; rm -r .git", cwd=self.other)


@needs("git")
class Bystanders(RepoLab):
    OWN = "git -C $R config alias.st status;" + hook("$R/.git/hooks/pre-commit", "true")

    def is_named_and_left(self, result, path):
        self.ok(result)
        for what in (f"{path}/.git/config has", "alias.st", f"{path}/.git/hooks/pre-commit"):
            self.assertIn(what, result.stderr)
        self.host(f"git -C {path} st; test -x {path}/.git/hooks/pre-commit")
        self.assertEqual(self.quarantined(), [])

    def test_one_that_the_user_clones_beside_the_others(self):
        self.host("git clone -q $W one; git clone -q $W again", cwd=self.other)
        for name in ("new", "again"):
            run = self.running("echo; read x", cwd=self.other)
            self.host(f"R={name}; rm -rf $R; git clone -q $W $R; {self.OWN}", cwd=self.other)
            result = self.finish(run)
            if name == "new":
                self.is_named_and_left(result, self.other / name)
            self.host(f"git -C {name} st; test -x {name}/.git/hooks/pre-commit", cwd=self.other)
        self.quietly("touch x", cwd=self.other)

    def test_one_that_no_index_names_at_any_depth(self):
        self.host("mkdir -p old/deep")
        for path in ("s", "a/b/c", "old/deep/s"):
            self.is_named_and_left(self.sandbox(f"R={path}; git init -q $R; {self.OWN}"), path)

    def test_one_at_another_write_path(self):
        result = self.sandbox(f"R=$D/repos/b; git init -q $R; {self.OWN}", "--write", self.other)
        self.is_named_and_left(result, self.other)

    def test_a_plain_one_is_no_news(self):
        self.quietly("git init -q s; git -C s remote add origin https://example.com/s")

    def test_nor_is_a_clone_of_a_folder_unless_that_has_new_hooks(self):
        self.host("git clone -q $W one", cwd=self.other)
        self.quietly("git clone -q one two; git clone -q one/.git three", cwd=self.other)
        self.host("git clone -q --bare $W deep/bare; git clone -q $W node_modules/x", cwd=self.other)
        result = self.sandbox("git clone -q deep/bare four; git clone -q node_modules/x five;"
                              + hook("node_modules/x/.git/hooks/update"), cwd=self.other)
        self.assertRegex(result.stderr, r"\A[^\n]*node_modules/x/.git/hooks/update[^\n]*\n\Z")


@needs("git")
class Stranded(RepoLab):
    def test_a_worktree_in_tmp_is_named_once_unless_it_is_the_hosts(self):
        self.assertRegex(self.sandbox("git worktree add -q /tmp/w").stderr, "/tmp/w .* gone")
        run = self.running("echo; read x")
        self.host("git worktree add -q ~/mine")
        self.assertEqual(self.finish(run).stderr, "")

    def test_what_is_made_beside_a_project_in_the_home_is_named_with_its_real_path(self):
        self.host("git clone -q . ~/top")
        self.ws = self.home / "top"
        notices = self.sandbox("git clone -q . ../other; git worktree add -q ../fix; mkdir ../api ~/.tool;"
                               "echo mine >../api/file").stderr.splitlines()
        self.assertEqual([self.host(f"cat {line.split()[-1]}/file") for line in notices], ["mine"] * 3)
        self.quietly("touch ../api/more")
        self.quietly("true", "-o", "home.scope=run")
        self.assertRegex(self.sandbox("mkdir ../api", "-o", "home.scope=run").stderr, "/api .* gone")

    def test_a_worktree_in_the_private_home_is_named_with_its_real_path(self):
        notice = self.sandbox("git worktree add -q ~/fix; echo work >~/fix/new").stderr
        self.assertEqual(self.host(f"cat {notice.split()[-1]}/new"), "work")
        self.quietly("git -C ~/fix add new")
