"""Denied paths in a work tree: git neither records their deletion nor trips over them."""
from lab import fails, needs
from repolab import RepoLab, WithNewGit

SAVE = "echo more >>file; touch new; git add -A; git stash -qu; git stash pop -q; git commit -qam inside"


@needs("git")
class Denied(RepoLab):
    def test_a_tracked_folder_is_never_deleted(self):
        self.host("mkdir -p keys/deep; touch keys/1 keys/deep/2; git add -A; git commit -qm keys")
        for options in (("--draft", "x"), ()):
            shown = self.can("echo more >>file; git commit -qam a; echo >>file; git add -A; git commit -qm b;"
                             "git diff --name-only HEAD~2 HEAD", "--deny", "keys", *options)
            self.assertEqual(shown, "file")

    def test_nor_one_that_stays_open_for_a_deeper_rule(self):
        self.host("mkdir -p keys/deep keys/open; touch keys/1 keys/deep/2 keys/open/3; git add -A;"
                  "git commit -qm keys")
        before = self.host("git ls-files")
        self.can("ls keys/open/3; git commit -qam a || :; git add -A || :", "--deny", "keys", "--read",
                 "keys/open")
        self.assertEqual(self.host("git ls-files"), before)

    def test_the_remedy_for_a_tracked_folder_mends_stash_and_reset(self):
        self.host("mkdir 'a b' kept; echo 1 >'a b/1'; touch 'a b/2' kept/1; git add -A; git commit -qm keys")
        self.follow(self.sandbox("true", "--deny", "a b").stderr)
        result = self.sandbox("echo >>file; git stash -q; touch new; git stash -qu; git reset -q --hard;"
                              "git checkout -- .", "--deny", "a b")
        self.ok(result)
        self.assertNotIn("crewrt", result.stderr)
        self.assertEqual(self.host("cat 'a b/1'; git ls-files -t | cut -c1").split(), list("1SSHH"))

    def test_a_tracked_file_is_never_deleted(self):
        for options in (("--draft", "x"), ()):
            self.assertEqual(self.can("git commit -qam a >&2 || :; git add -A || :; git ls-files; "
                                      "git ls-tree -r --name-only HEAD", "--deny", "file", *options),
                             "file\nfile")

    def test_untracked_ones_break_nothing_and_the_host_sees_no_change(self):
        self.host("mkdir sub folder; touch .env 'a [b]*' 'sub/#!x ' folder/x; cp -r .git/info $L/info")
        before = self.host("git status -s; cat .git/config")
        self.quietly(SAVE, "--deny", ".env", "--deny", "folder", "--deny", "a [b]*", "--deny", "sub/#!x ")
        self.assertEqual(self.host("git show --format= --name-only"), "file\nnew")
        self.assertEqual(self.host("diff -r .git/info $L/info; git status -s; cat .git/config"), before)

    def test_the_users_patterns_still_hold_and_other_repositories_are_spared(self):
        self.host("mkdir -p ~/.config/git; printf '*.log' >~/.config/git/ignore; touch .env a.log b.tmp")
        self.assertEqual(self.quietly("git status -s", "--deny", ".env"), "?? b.tmp")
        self.host("echo '*.tmp' >~/own; git config --global core.excludesFile '~/own'")
        self.assertEqual(self.quietly("git status -s; cd /tmp; git init -q; touch .env; git status -s",
                                      "--deny", ".env"), "?? a.log\n?? .env")

    def test_a_forged_excludes_file_shows_nothing(self):
        self.host("echo invented >~/secret; echo _authToken=invented >~/.npmrc; touch .env")
        for name in ("secret", ".npmrc"):
            self.host(f"git config core.excludesFile ~/{name}")
            self.assertEqual(self.can("cat $(git config core.excludesFile)", "--deny", ".env"), "/.env")

    def test_in_a_worktree_a_submodule_and_a_repository_made_inside(self):
        self.submodule("lib")
        for tree, workspace in ((self.worktree("1"), None), (self.ws / "lib", self.ws)):
            self.host("touch .env", cwd=tree)
            self.quietly(f"cd {tree}; {SAVE}", "--deny", tree / ".env", cwd=workspace or tree)
        self.host("mkdir $L/plain; touch $L/plain/.env")
        self.can(f"git init -q; git add -A; {fails('cat .env')}", "--deny", ".env", cwd=self.root / "plain")


class DeniedWithNewGit(WithNewGit, Denied):
    pass
