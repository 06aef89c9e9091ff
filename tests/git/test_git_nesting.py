"""With nesting, a command can leave the mounts behind, and then rename what they covered."""
import shlex

from lab import fails, needs, wait_for
from repolab import ARM, RepoLab, hook, until

NESTING = ("-o", "process.nesting=yes")
HOOKS = hook("h/pre-commit")

# Renames a path from a mount namespace that has none of the sandbox's mounts.
RENAME = """
import ctypes, os, sys
os.mkdir("/tmp/root")
here, libc = os.open(".", os.O_RDONLY), ctypes.CDLL(None)
assert libc.unshare(0x10000000 | 0x20000) == 0
assert libc.mount(b"/tmp/root", b"/tmp/root", None, 0x1000, None) == 0
os.chdir("/tmp/root")
assert libc.pivot_root(b".", b".") == 0 and libc.umount2(b".", 2) == 0
assert libc.renameat2(here, sys.argv[1].encode(), here, sys.argv[2].encode(), int(sys.argv[3])) == 0
"""


def rename(paths, flags=0):
    return f"python3 -c {shlex.quote(RENAME)} {paths} {flags}"


def exchange(paths):
    return rename(paths, 2)


@needs("git")
class Nesting(RepoLab):
    def disarmed(self, script, name, cwd=None):
        self.host("git config core.editor ed")
        result = self.sandbox(script, *NESTING, cwd=cwd)
        self.ok(result)
        self.assertRegex(result.stderr, f"/{name} .* after the run with: ")
        self.assertFalse(self.host_ran_planted_code(cwd))

    def test_with_less_nesting_it_cannot_be_done(self):
        script = "touch new; " + rename("new .git/config")
        for nesting in ("no", "user"):
            self.cannot(script, "-o", f"process.nesting={nesting}")
        self.can(script, *NESTING)

    def test_only_what_was_added_to_the_config_goes(self):
        self.disarmed(f"(cat .git/config; {ARM}) >new; " + rename("new .git/config"), "config")
        self.assertEqual(self.host("git config core.editor"), "ed")

    def test_the_config_is_covered_again_while_the_command_runs(self):
        run = self.running(f"{ARM} >new; {rename('new .git/config')};" + until("test -L .git/config")
                           + "echo; read x", *NESTING)
        self.disarmed_on_host(".git/config")
        self.ok(self.finish(run))

    def test_a_config_that_is_armed_only_later(self):
        self.disarmed(f"cp .git/config new; exec 3>>new; {rename('new .git/config')};"
                      + until("test -L .git/config") + f"{ARM} >&3", "config")

    def test_a_remote_that_is_a_folder(self):
        self.disarmed("cp .git/config new; git config -f new remote.origin.url ./evil;"
                      + rename("new .git/config"), "config")

    def test_only_what_was_added_to_the_hooks_goes(self):
        self.host(hook(".git/hooks/post-merge", "true"))
        self.disarmed("cp -r .git/hooks h;" + HOOKS + exchange("h .git/hooks"), "pre-commit")
        self.assertEqual(self.quarantined(), ["pre-commit"])

    def test_a_link_to_the_hooks(self):
        self.host("mv .git/hooks real; ln -s ../real .git/hooks")
        self.disarmed(HOOKS + "ln -s ../h link; " + rename("link .git/hooks"), "pre-commit")

    def test_the_git_folder(self):
        self.disarmed(f"cp -rL .git evil; {ARM} >>evil/config; " + exchange(".git evil"), "config")

    def test_the_git_folder_for_a_pointer(self):
        self.disarmed(f"cp -rL .git evil; {ARM} >>evil/config; echo gitdir: evil >new; "
                      + exchange(".git new"), "config")

    def test_a_worktrees_pointer(self):
        self.disarmed(f"git init -q evil; {ARM} >>evil/.git/config; echo gitdir: evil/.git >new; "
                      + exchange("new .git"), "config", cwd=self.worktree("1"))

    def test_the_records_of_other_worktrees(self):
        tree = self.worktree("1")
        self.disarmed(f"cp -rL .git evil; {ARM} >>evil/config; cp -r .git/worktrees new;"
                      "echo $W/evil >new/1/commondir; " + exchange("new .git/worktrees"), "commondir")
        self.assertFalse(self.host_ran_planted_code(tree))

    def test_closed_folders_change_nothing(self):
        self.quietly("chmod 0 .git $W", *NESTING)
        self.host("git status")

    def test_the_host_may_remove_a_worktree_and_add_it_again(self):
        self.worktree("1")
        run = self.running("echo; read x", *NESTING)
        self.host("git worktree remove 1; git worktree prune; test ! -e .git/worktrees")
        tree = self.worktree("1")
        self.assertEqual(self.finish(run).stderr, "")
        self.host("git status", cwd=tree)

    def test_a_denied_file_that_was_moved_is_reported(self):
        self.host("echo secret >.env")
        result = self.sandbox(rename(".env moved") + "; " + fails("cat moved"), "--deny", ".env", *NESTING)
        self.assertEqual(self.ok(result), "")
        self.assertRegex(result.stderr, r"\.env .* was moved or replaced")

    def test_two_runs_do_not_fight_over_the_hosts_everyday_changes(self):
        self.host("git remote add old https://example.com/r; git config core.editor ed")
        first = self.running("echo; read x", *NESTING)
        self.host("git remote remove old; git remote add origin git@example.com:a.git")
        second = self.running("echo; read x", *NESTING)
        self.host("git update-ref refs/remotes/origin/x HEAD; git checkout -q x; git config user.name new;"
                  + hook(".git/hooks/post-merge"))
        expected = self.host("cat .git/config; ls .git/hooks")
        self.assertEqual([self.finish(run).stderr for run in (first, second)], ["", ""])
        self.assertEqual(self.host("cat .git/config; ls .git/hooks"), expected)

    def test_the_hosts_other_additions_are_set_aside_and_not_lost(self):
        run = self.running("echo; read x", *NESTING)
        self.host("git config core.editor ed")
        wait_for(self.quarantined)
        self.assertIn("quarantine", self.finish(run).stderr)
        self.assertIn("editor = ed", next(self.data.glob("**/quarantine/*/config")).read_text())

    def test_a_new_clone_in_the_same_place_is_left_alone(self):
        run = self.running("echo; read x", *NESTING)
        self.host("git clone -q $W new; git -C new config core.editor ed; mv $W old; mv new $W",
                  cwd=self.root)
        self.assertEqual(self.finish(run).stderr, "")
        self.host("git config core.editor")
