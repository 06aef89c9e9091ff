"""The commands of git and the shell that the manuals quote, each with the effect that its sentence gives."""
import resource

from lab import Lab, fails, needs
from pages import from_the_page

DRAFT = ("--draft", "fix")


@needs("git")
class Repository(Lab):
    def setUp(self):
        super().setUp()
        self.host("echo '*.o' >.gitignore")
        self.git_repo(self.ws)


class Git(Repository):
    def test_the_config_cannot_be_replaced(self):
        edit = from_the_page("crewrt-git.7", "sed -i") + " s/true/false/ .git/config"
        self.can(f"test -L .git/config; {fails(edit)}; test -L .git/config")
        self.host(edit)

    def test_protecting_the_config_stops_settings_from_flowing_back(self):
        self.host("git remote add origin $L/origin; git update-ref refs/remotes/origin/main main")
        track = "git branch -u origin/main"
        self.sandbox(track, *from_the_page("crewrt-changes.7", "--protect ").split())
        self.host(fails("git config branch.main.remote"))
        self.can(track)
        self.assertEqual(self.host("git config branch.main.remote"), "origin")

    def test_collecting_garbage_spares_reflogs_and_other_worktrees(self):
        self.host("GIT_COMMITTER_DATE='2001-01-01 00:00' git branch old; git worktree add -q $D/tree;"
                  "touch -d 2001-01-01 .git/worktrees/tree/*")
        look = "; git reflog old | wc -l; ls .git/worktrees; ls .git/objects/pack/*.pack | wc -l"
        self.assertEqual(self.can(from_the_page("crewrt-git.7", "git gc") + look).split(), ["1", "tree", "1"])

    def test_a_denied_file_that_is_tracked_stops_three_commands(self):
        for command in (from_the_page("crewrt-git.7", "git stash"),
                        from_the_page("crewrt-git.7", "git reset"),
                        from_the_page("crewrt-git.7", "git add")):
            self.can(f"echo new >>.gitignore; {fails(command)}", "--deny", "file")
            self.can(command)

    def test_a_new_repository_loses_what_would_run(self):
        self.host("mkdir $L/plain")
        self.sandbox(from_the_page("crewrt-git.7", "git init") + "; git config core.fsmonitor x;"
                     "git config user.name kept", cwd=self.root / "plain")
        settings = self.host("git config --local --list", cwd=self.root / "plain")
        self.assertIn("user.name=kept", settings)
        self.assertNotIn("fsmonitor", settings)

    def test_a_moved_worktree_works_once_it_is_repaired(self):
        self.host("git worktree add -q $D/tree; mv $D/tree $D/moved")
        commit, moved = "git commit -q --allow-empty -m x", self.data / "moved"
        self.assertNotEqual(self.sandbox(commit, cwd=moved).returncode, 0)
        self.host(from_the_page("crewrt-git.7", "git worktree repair"), cwd=moved)
        self.can(commit, cwd=moved)

    def test_the_limit_on_descriptors_is_shown(self):
        self.assertEqual(int(self.host(from_the_page("crewrt-git.7", "ulimit "))),
                         resource.getrlimit(resource.RLIMIT_NOFILE)[1])

    def test_a_folder_that_looks_bare_is_no_longer_obeyed(self):
        name, value = from_the_page("crewrt-security.7", "safe.").split(" = ")
        self.can("git init -q --bare folder; git -C folder config alias.planted version")
        self.host(f"cd folder; git planted; git config --global {name} {value}; {fails('git planted')}")


class Drafts(Repository):
    def draft(self, verb, *options):
        return self.crewrt("draft " + verb, *options, "fix")

    def test_an_ignored_path_is_shown_and_made_to_count(self):
        status = from_the_page("crewrt-draft.7", "git status")
        self.assertIn("new.o", self.can(f"touch new.o; {status}", *DRAFT))
        self.assertNotIn("new.o", self.ok(self.draft("diff")))
        self.can(from_the_page("crewrt-draft.7", "git add -f") + " new.o", *DRAFT)
        self.assertIn("new.o", self.ok(self.draft("diff")))

    def test_git_applies_the_patch(self):
        self.can("echo new >file", *DRAFT)
        self.host(from_the_page("crewrt-draft.7", "git apply"), input=self.draft("diff", "--patch").stdout)
        self.assertEqual(self.host("cat file"), "new")

    def test_the_histories_are_joined(self):
        self.can("git switch -qc work; touch made; git add made; git commit -qm Work", *DRAFT)
        self.host("git switch -qc next; echo new >file; git commit -qam Next")
        self.ok(self.draft("update"))
        join = from_the_page("crewrt-draft.7", "git add -A").replace("BRANCH", "next")
        self.can(f"{join}; git merge-base --is-ancestor checkout/next HEAD; test -e made; grep -x new file",
                 *DRAFT, "--env", "GIT_EDITOR=echo Join >")

    def test_undoing_an_update_holds_up_apply_until_the_next(self):
        self.can("true", *DRAFT)
        self.host("touch brought")
        self.ok(self.draft("update"))
        self.can(from_the_page("crewrt-draft.7", "git stash") + "; test ! -e brought; touch made", *DRAFT)
        self.assertNotEqual(self.draft("apply").returncode, 0)
        self.host("test ! -e made")
        self.ok(self.draft("update"))
        self.ok(self.draft("apply"))
        self.host("test -e brought; test -e made")
