"""With nesting, a command can leave the mounts behind, and then rename what they covered."""
import shlex

from lab import needs, wait_for
from repolab import ARM, RepoLab

NESTING = ("-o", "process.nesting=yes")
HOOKS = "mkdir h; echo touch $L/ran >h/pre-commit; chmod +x h/*; "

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
    def undone(self, script, name, cwd=None):
        state = "git config -l; ls $(git rev-parse --git-path hooks)/; git rev-parse --absolute-git-dir HEAD"
        before = self.host(state, cwd=cwd)
        result = self.sandbox(script, *NESTING, cwd=cwd)
        self.ok(result)
        self.assertRegex(result.stderr, f"{name} was replaced .* is back")
        self.assertEqual(self.quarantined(), [name])
        self.assertEqual(self.host(state, cwd=cwd), before)
        self.assertFalse(self.host_ran_planted_code(cwd))

    def test_without_nesting_it_cannot_be_done(self):
        self.cannot("touch new; " + rename("new .git/config"))

    def test_the_config(self):
        self.undone(f"(cat .git/config; {ARM}) >new; " + rename("new .git/config"), "config")

    def test_the_config_is_back_and_covered_while_the_command_runs(self):
        self.can(f"{ARM} >new; {rename('new .git/config')};"
                 "while grep -q fsmonitor .git/config || ! test -e .git/config || test -w .git/config;"
                 "do sleep 0.01; done", *NESTING)

    def test_a_config_that_is_armed_only_later(self):
        self.undone(f"cp .git/config new; exec 3>>new; {rename('new .git/config')};"
                    f"while test -w .git/config; do sleep 0.01; done; {ARM} >&3", "config")

    def test_a_remote_that_is_a_folder(self):
        self.undone("cp .git/config new; git config -f new remote.origin.url ./evil;"
                    + rename("new .git/config"),
                    "config")

    def test_a_config_that_is_moved_away(self):
        self.assertIn("went missing", self.sandbox(rename(".git/config gone"), *NESTING).stderr)
        self.host("cmp gone .git/config")

    def test_the_hooks(self):
        self.undone(HOOKS + exchange("h .git/hooks"), "hooks")

    def test_a_link_to_the_hooks(self):
        self.host("mv .git/hooks real; ln -s ../real .git/hooks")
        self.undone(HOOKS + "ln -s ../h link; " + rename("link .git/hooks"), "hooks")

    def test_the_git_folder(self):
        self.undone(f"cp -r .git evil; {ARM} >>evil/config; " + exchange(".git evil"), ".git")

    def test_the_git_folder_for_a_pointer(self):
        self.undone(f"cp -r .git evil; {ARM} >>evil/config; echo gitdir: evil >new; " + exchange(".git new"),
                    ".git")

    def test_a_worktrees_pointer(self):
        self.undone(f"git init -q evil; {ARM} >>evil/.git/config; echo gitdir: evil/.git >new; "
                    + exchange("new .git"),
                    ".git", cwd=self.worktree("1"))

    def test_the_records_of_other_worktrees(self):
        tree = self.worktree("1")
        self.undone(f"cp -r .git evil; {ARM} >>evil/config; cp -r .git/worktrees new;"
                    "echo $W/evil >new/1/commondir; " + exchange("new .git/worktrees"), "worktrees")
        self.assertFalse(self.host_ran_planted_code(tree))

    def test_closed_folders_change_nothing(self):
        self.quietly("chmod 0 .git $W", *NESTING)
        self.host("git status")

    def test_the_host_may_swap_its_only_worktree(self):
        self.worktree("1")
        run = self.running("echo; read x", *NESTING)
        self.host("git worktree remove 1; git worktree prune; test ! -e .git/worktrees")
        tree = self.worktree("2")
        self.assertEqual(self.finish(run).stderr, "")
        self.host("git status", cwd=tree)

    def test_a_denied_file_that_was_moved_is_reported(self):
        self.host("echo secret >.env")
        result = self.sandbox(rename(".env moved") + "; ! cat moved", "--deny", ".env", *NESTING)
        self.assertEqual(self.ok(result), "")
        self.assertRegex(result.stderr, r"\.env .* was moved or replaced")

    def test_the_hosts_everyday_changes_stand(self):
        run = self.running("echo; read x; while test -w .git/config; do sleep 0.01; done", *NESTING)
        self.host("git remote add origin git@example.com:a.git; git update-ref refs/remotes/origin/x HEAD;"
                  "git checkout -q x; git config user.email new@example.com; touch .git/hooks/post-merge")
        self.assertEqual(self.finish(run).stderr, "")
        self.assertEqual(self.host("git config branch.x.remote; ls .git/hooks/post-merge").split()[0],
                         "origin")

    def test_the_hosts_other_changes_are_set_aside_and_not_lost(self):
        run = self.running("echo; read x", *NESTING)
        self.host("git config core.editor ed")
        wait_for(self.quarantined)
        self.assertIn("quarantine", self.finish(run).stderr)
        self.assertIn("editor = ed", next(self.data.glob("**/quarantine/*/config")).read_text())

    def test_a_new_clone_in_the_same_place_is_left_alone(self):
        run = self.running("echo; read x", *NESTING)
        self.host("git clone -q $W new; mv $W old; mv new $W", cwd=self.root)
        self.assertEqual(self.finish(run).stderr, "")
        self.host("git config remote.origin.url")
