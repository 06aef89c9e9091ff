"""Everyday git inside, and the user's configuration."""
import time

from lab import needs, wait_for
from repolab import RepoLab, WithNewGit

EVERYDAY = """
git switch -qc work; echo 1 >one; git add -A; git commit -qm one
mkdir sub; git mv one sub; git commit -qm moved; git commit -q --amend -m renamed
git switch -qc side HEAD~2; echo 2 >two; git add two; git commit -qm two; git rebase -q work
echo more >>two; git stash -q; git stash pop -q; git commit -qam more
git switch -q work; git merge -q side; git tag v1; git pack-refs --all; git branch -qD side
git fetch -q; git push -qu origin work >/dev/null; git pull -q; git gc -q; git maintenance run --quiet
git status --short; git log --format=%s
"""


@needs("git")
class Everyday(RepoLab):
    def setUp(self):
        super().setUp()
        self.host("git clone -q --bare . $L/origin; git remote add origin $L/origin;"
                  "git push -qu origin main")
        self.origin = ("--write", self.root / "origin")

    def work_in(self, tree):
        self.assertEqual(self.can(EVERYDAY, *self.origin, cwd=tree).split(),
                         "more two renamed one first".split())
        self.assertEqual(self.host("git -C $L/origin log -1 --format=%s work; git fsck --no-dangling"),
                         "more")
        self.assertEqual(self.quarantined(), [])

    def test_in_a_clone(self):
        self.work_in(self.ws)

    def test_in_a_clone_that_has_worktrees(self):
        self.worktree("1")
        self.work_in(self.ws)

    def test_in_a_linked_worktree(self):
        self.worktree("2")
        self.work_in(self.worktree("1"))

    def test_in_a_worktree_of_a_bare_repository(self):
        self.host("git clone -q --bare $L/origin $D/bare.git")
        self.work_in(self.worktree("1", of="$D/bare.git"))

    def test_with_a_separate_git_folder_in_the_workspace(self):
        self.host("git init -q --separate-git-dir .store; echo .store >.store/info/exclude")
        self.work_in(self.ws)

    def test_a_remote_branch_is_checked_out_without_complaint(self):
        self.host("git push -q origin main:theirs")
        self.quietly("git checkout -q theirs; git pull -q; git checkout -qb mine origin/main; git pull -q",
                     *self.origin)

    def test_the_callers_own_settings_apply_too(self):
        own = ["GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=given"]
        self.host("git config --global push.default nothing")
        out = self.can("git config user.name; git config push.default", *(f"--env={entry}" for entry in own))
        self.assertEqual(out.split(), ["given", "nothing"])

    def test_a_run_leaves_no_file_behind(self):
        listing = "find . | sort"
        before = self.host(listing)
        self.assertEqual(self.quietly(listing, "--deny", ".env", "--protect", ".github"), before)
        self.assertEqual(self.host(listing), before)

    def test_crewrt_runs_no_git(self):
        self.host("mkdir $L/bin; printf '#!/bin/sh\\ntouch $L/ran' >$L/bin/git; chmod +x $L/bin/git")
        env = {"PATH": f"{self.root}/bin:{self.env['PATH']}"}
        self.can("true", env=env)
        self.assertFalse((self.root / "ran").exists())
        self.host("git", env=env)
        self.assertTrue((self.root / "ran").exists())


class EverydayWithNewGit(WithNewGit, Everyday):
    pass


@needs("git")
class UsersConfiguration(RepoLab):
    def same_inside(self, script, *options):
        outside = self.host(script)
        self.assertEqual(self.quietly(script, *options), outside)
        return outside

    def test_status_is_the_same(self):
        self.submodule("lib")
        self.host("mkdir -p ~/.config/git; echo '*.log' >~/.config/git/ignore; touch a.log new lib/new;"
                  "echo >>file; echo s >staged; git add staged; ln -s nowhere link")
        self.assertNotIn("a.log", self.same_inside("git status --short --branch"))

    def test_an_ignore_file_of_any_name_counts(self):
        self.host("mkdir ~/dots; echo '*.log' >~/dots/ignore; echo secret >~/dots/other; touch a.log b;"
                  "git config --global core.excludesFile '~/dots/ignore'")
        self.assertEqual(self.same_inside("git status --short"), "?? b")
        self.cannot("cat ~/dots/other")

    def test_includes_are_followed(self):
        self.host("cd; mkdir dots; mv .gitconfig dots; ln -s dots/.gitconfig;"
                  "git config --global include.path .first;"
                  "git config -f .first include.path '~/dots/second';"
                  "git config -f dots/second user.name included")
        self.assertEqual(self.same_inside("git config user.name"), "included")

    def test_an_include_for_other_repositories_stays_hidden(self):
        self.host("cd; git config -f there user.name there;"
                  "git config --global includeIf.gitdir:$D/repos/b/.path there")
        for number, pattern in enumerate(["gitdir:$D/repos/", "gitdir:repos/**/a/", "gitdir/i:REPOS/A/.git"]):
            self.host(f'cd; git config -f {number} user.name {number}; '
                      f'git config --global "includeIf.{pattern}.path" {number}')
            self.assertEqual(self.same_inside("git config user.name"), str(number))
        self.cannot("cat ~/there")

    def test_known_hosts_come_in_and_stay_private(self):
        self.host("mkdir ~/.ssh; echo one >~/.ssh/known_hosts; echo invented >~/.ssh/id_ed25519")
        self.assertEqual(self.quietly("echo two >>~/.ssh/known_hosts; cat ~/.ssh/*"), "one\ntwo")
        self.assertEqual(self.host("cat ~/.ssh/known_hosts"), "one")

    def test_a_rewrite_to_ssh_comes_in_only_with_a_key(self):
        self.host("""mkdir ~/.ssh; echo invented >~/.ssh/id_ed25519; echo one >~/.ssh/known_hosts; cd
            git config --global url.git@example.com:.insteadOf https://example.com/
            git config --global include.path more; git config -f more url.https://example.net/.insteadOf net:
            git config -f more url.ssh://git@example.org/.insteadOf https://example.org/""")
        urls = "for u in https://example.com/ https://example.org/ net:; do git ls-remote --get-url $u; done"
        self.assertEqual(self.quietly(urls),
                         "https://example.com/\nhttps://example.org/\nhttps://example.net/")
        self.same_inside(urls, "--read", self.home / ".ssh/id_ed25519")

    def test_so_does_one_of_the_repositorys_own(self):
        self.host("""mkdir ~/.ssh; echo invented >~/.ssh/id_ed25519; rm ~/.gitconfig
            git remote add origin https://example.com/acme/app
            git config url.git@example.com:.insteadOf https://example.com/
            git config url.https://example.net/.insteadOf https://example.com/m
            git config url.ssh://git@example.org/.pushInsteadOf https://example.org/""")
        before = self.host("cat .git/config")
        urls = ("git remote get-url origin; git ls-remote --get-url https://example.com/mx;"
                "git remote add new https://example.org/x; git remote get-url --push new; git remote rm new")
        self.assertEqual(self.quietly(urls).split(),
                         ["https://example.com/acme/app", "https://example.net/x", "https://example.org/x"])
        self.assertEqual(self.host("cat .git/config"), before)
        self.assertIn("git@example.com:", self.same_inside(urls, "--read", self.home / ".ssh/id_ed25519"))

    def test_credentials_stay_hidden(self):
        self.host("cd; git config --global include.path private; echo invented >.git-credentials")
        for setting in ("github.token invented", "http.extraHeader invented", "sendemail.smtpPass invented",
                        "url.https://me:invented@example.com/.insteadOf x"):
            self.host(f"rm -f ~/private; git config -f ~/private {setting}")
            self.assertNotIn("invented", self.can("git config --list; cat ~/private ~/.git-credentials || :"))
        self.assertIn("invented", self.can("git config --list", "--read", self.home / "private"))

    def test_a_file_that_a_run_could_write_shows_nothing_more(self):
        self.host("echo secret >~/secret; git config --global include.path $D/repos/b/shared")
        self.can("git config -f shared core.excludesFile ~/secret", repo="b", cwd=self.other)
        self.cannot("cat ~/secret")
        self.host("git config --global core.attributesFile ~/secret")
        self.assertEqual(self.can("cat ~/secret"), "secret")

    def test_the_repositorys_own_configuration_shows_nothing(self):
        self.host("echo '# secret' >~/secret; git config include.path ~/secret;"
                  "git config core.excludesFile ~/secret")
        self.cannot("cat ~/secret")
        self.can("cat ~/secret", "--read", self.home / "secret")


class ConditionsOfNewGit(WithNewGit, RepoLab):
    def test_each_holds_inside_as_outside(self):
        self.host("cd; git -C $W remote add origin git@example.com:acme/app;"
                  "git config -f there user.name there;"
                  "git config --global includeIf.worktree:$D/repos/b.path there")
        for number, condition in enumerate(["worktree:$W", "worktree:$D/repos/", "worktree/i:REPOS/A",
                                            "onbranch:ma*",
                                            "hasconfig:remote.*.url:git@example.com:acme/**"]):
            self.host(f'cd; git config -f {number} user.name {number}; '
                      f'git config --global "includeIf.{condition}.path" {number}')
            self.assertEqual((self.host("git config user.name"), self.quietly("git config user.name")),
                             (str(number), str(number)))
        self.cannot("cat ~/there")

    def test_one_that_is_relative_to_a_file_that_is_a_link(self):
        self.host("cd; git clone -q $W $L/src/app; mv .gitconfig $L/src/config;"
                  "ln -s $L/src/config .gitconfig; git config -f mine user.name mine;"
                  "git config --global includeIf.worktree:./app.path '~/mine'")
        self.assertEqual(self.quietly("git config user.name", cwd=self.root / "src/app"), "mine")


@needs("git")
class LinkedGitFolder(RepoLab):
    def setUp(self):
        super().setUp()
        self.host("mv .git $D/store.git")

    def test_the_users_link_works_and_is_protected(self):
        self.host("ln -s $D/store.git .git")
        wait_for(lambda: time.time() > (self.ws / ".git").lstat().st_ctime + 0.02)
        self.quietly("git commit -q --allow-empty -m x")
        self.private(".git/config", ".git/hooks")
        self.cannot("rm .git")

    def test_one_that_a_run_could_have_made_gets_a_remedy_that_works(self):
        self.can("ln -s $D/store.git .git")
        self.cannot("git log")
        self.assertIn(f"--write {self.data}/store.git", self.sandbox("true").stderr)
        self.quietly("git commit -q --allow-empty -m x", "--write", self.data / "store.git")
        self.private(".git/config", options=("--write", self.data / "store.git"))


@needs("git")
class SeparateGitFolder(RepoLab):
    COMMIT = "git commit -q --allow-empty -m inside; git log -1 --format=%s"

    def setUp(self):
        super().setUp()
        self.host("mkdir ~/p; git clone -q --separate-git-dir ~/p/sep.git . ~/p/sep")
        self.ws = self.home / "p/sep"

    def works(self):
        self.assertEqual(self.can(self.COMMIT, "--draft", "new"), "inside")
        self.assertEqual(self.host("git log -1 --format=%s"), "first")
        self.quietly(self.COMMIT)
        self.assertEqual(self.host("git log -1 --format=%s"), "inside")
        self.private("~/p/sep.git/config", "~/p/sep.git/hooks")

    def test_the_users_own_works_in_a_draft_too(self):
        wait_for(lambda: time.time() > (self.ws / ".git").lstat().st_ctime + 0.02)
        self.works()

    def test_so_does_a_link(self):
        self.host("rm .git; ln -s ../sep.git .git")
        self.test_the_users_own_works_in_a_draft_too()

    def test_a_forged_one_is_not_believed_once_its_folder_has_moved(self):
        self.host("rm .git")
        self.can("echo gitdir: ~/p/sep.git >.git")
        self.host("mv ~/p/sep ~/p/moved")
        self.cannot("git log", cwd=self.home / "p/moved")
        self.can("git log", "--write", self.home / "p/sep.git", cwd=self.home / "p/moved")

    def test_one_that_a_run_could_have_made_gets_a_remedy_that_is_safe_in_a_draft(self):
        self.host("rm .git")
        self.can("echo gitdir: ~/p/sep.git >.git")
        self.cannot("git log")
        self.assertIn("core.worktree", self.sandbox("true").stderr)
        self.follow(self.sandbox("true", "--draft", "old").stderr)
        self.works()


@needs("git")
class Warnings(RepoLab):
    def test_a_shared_clone_names_the_rule_that_it_needs(self):
        self.host("git clone -qs . $D/shared")
        shared, objects = self.data / "shared", self.ws / ".git/objects"
        result = self.sandbox("git log", cwd=shared)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(f"--read {objects}", result.stderr)
        self.assertIn("first", self.quietly("git log", "--read", objects, cwd=shared))

    def test_forged_alternates_show_nothing(self):
        self.git_repo(self.other)
        self.can("echo $D/repos/b/.git/objects >.git/objects/info/alternates")
        self.cannot("ls $D/repos/b/.git/objects")

    def test_a_denied_path_that_git_tracks(self):
        for form in ("--index-version 2", "--index-version 4"):
            self.host(f"mkdir -p keys; touch keys/1 keys/2; git add -A; git update-index {form}")
            warning = self.sandbox("true", "--deny", "keys/1").stderr
            self.assertEqual(warning.count(f"protect = {self.ws}/keys/1 "), 1, form)
            self.assertEqual(self.sandbox("true", "--deny", "keys").stderr.count("git tracks"), 1)

    def test_in_a_sha256_repository(self):
        self.host("git init -q --object-format=sha256; touch a; git add -A", cwd=self.other)
        self.assertIn("git tracks file", self.sandbox("true", "--deny", "file", cwd=self.other).stderr)

    def test_both_remedies_work(self):
        self.assertEqual(self.quietly("git status --short", "--protect", "file"), "")
        self.host("git update-index --skip-worktree file")
        self.assertEqual(self.quietly("git add -A; git status --short", "--deny", "file"), "")

    def test_a_denied_file_that_git_ignores_is_no_trouble(self):
        self.host("echo .env >.gitignore; echo secret >.env")
        self.quietly("git add -A; git commit -qm ignore", "--deny", ".env")
