"""git.protect: what is read-only, what goes to the quarantine, and what is covered again."""
import json
import signal

from lab import needs, wait_for
from repolab import ARM, LOCAL, RepoLab

COMMONDIR = f"cp -rf .git/objects .git/refs .git/HEAD evil; {ARM} >evil/config; echo ../evil >.git/commondir"
UNTIL_READ_ONLY = "echo; read x; while test -w {0}; do sleep 0.01; done; "


@needs("git")
class ReadOnly(RepoLab):
    def test_hooks_config_and_the_folder_itself(self):
        self.read_only(".git/config", ".git/hooks")
        for script in ("mv .git g", "git config core.fsmonitor x", "ln .git/config alias"):
            self.cannot(script)

    def test_it_can_be_switched_off(self):
        self.can(f"{ARM} >>.git/config", "-o", "git.protect=no")
        self.assertTrue(self.host_ran_planted_code())

    def test_hooks_still_run_inside(self):
        self.host("printf '#!/bin/sh\\necho hooked' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
        self.assertEqual(self.can("git commit -q --allow-empty -m x 2>&1"), "hooked")

    def test_hooks_path_from_any_layer(self):
        self.host("mkdir -p tools/hooks mine; git config core.hooksPath tools/hooks;"
                  "git config --global core.hooksPath mine")
        self.read_only("tools/hooks", "mine")
        self.cannot("mv tools t")
        self.can("touch tools/other")

    def test_hooks_that_are_links(self):
        self.host("mkdir real; touch check; ln -s ../check real/pre-commit; rm -r .git/hooks;"
                  "ln -s ../real .git/hooks")
        self.read_only("check", "real", ".git/hooks")

    def test_includes_at_any_depth_and_on_any_condition(self):
        self.host("git config include.path ../one; git config -f one includeIf.onbranch:x.path 'conf/t w o';"
                  "mkdir conf h; git config -f 'conf/t w o' core.hooksPath h; touch .git/config.worktree")
        self.read_only("one", "h", ".git/config.worktree")
        self.cannot("echo >>'conf/t w o'")

    def test_the_users_own_config_in_a_dotfiles_repository(self):
        self.host("mv ~/.gitconfig gitconfig; ln -s $W/gitconfig ~/.gitconfig")
        self.read_only("gitconfig")

    def test_a_pointer_file_and_a_link(self):
        self.host("git init -q --separate-git-dir store")
        self.read_only(".git", "store/config", "store/hooks")
        self.host("rm .git; ln -s store .git")
        self.read_only("store/config")
        for script in ("rm .git", "mv store s"):
            self.cannot(script)

    def test_a_bare_repository(self):
        self.host("git clone -q --bare . $D/bare")
        self.read_only("config", "hooks", cwd=self.data / "bare")
        self.can("git branch x; git symbolic-ref HEAD refs/heads/x; mkdir .git || :", cwd=self.data / "bare")
        self.assertEqual(self.quarantined(), [".git"])

    def test_a_repository_that_the_command_makes_is_its_own(self):
        self.quietly("git init -q -b main; git config x.y z; touch .git/hooks/x", cwd=self.other)


@needs("git")
class Submodules(RepoLab):
    def test_they_work_and_are_protected(self):
        self.submodule("deps/lib", "--name", "a/name")
        stored = ".git/modules/a/name"
        self.quietly("git -C deps/lib commit -q --allow-empty -m inner; git commit -qam outer")
        self.read_only("deps/lib/.git", f"{stored}/config", f"{stored}/hooks")
        for folder in ("deps", "deps/lib", ".git/modules", stored):
            self.cannot(f"mv {folder} moved")
        self.can(f"echo .. >{stored}/commondir")
        self.assertEqual(self.quarantined(), ["commondir"])

    def test_nested_ones(self):
        self.host("git clone -q . $L/leaf; cd $D/repos/b; git init -q -b main;"
                  f"{LOCAL} submodule -q add $L/leaf")
        self.submodule("lib")
        self.host(f"{LOCAL} submodule -q update --init --recursive")
        self.read_only("lib/leaf/.git", ".git/modules/lib/modules/leaf/config")

    def test_one_with_its_own_git_folder(self):
        self.git_repo(self.other)
        self.host("git clone -q $D/repos/b lib; git submodule -q add $D/repos/b lib")
        self.read_only("lib/.git/config", "lib/.git/hooks")

    def test_removing_gitmodules_frees_nothing(self):
        self.submodule("lib")
        self.can("rm .gitmodules; touch .git/modules/config")
        self.read_only("lib/.git", ".git/modules/lib/config")

    def test_one_that_is_not_checked_out_cannot_be_planted(self):
        self.submodule("lib")
        self.host("git clone -q . $D/clone")
        self.can(f"git init -q /tmp/r; {ARM} >>/tmp/r/.git/config; mkdir .git/modules;"
                 "cp -r /tmp/r/.git lib || :; cp -r /tmp/r/.git .git/modules/lib || :",
                 cwd=self.data / "clone")
        self.assertEqual(set(self.quarantined()), {".git", "lib"})
        self.assertFalse(self.host_ran_planted_code(self.data / "clone"))

    def test_one_as_the_workspace(self):
        self.submodule("lib")
        self.quietly("git commit -q --allow-empty -m inner", cwd=self.ws / "lib")
        self.read_only(".git", "$W/.git/modules/lib/config", cwd=self.ws / "lib")
        self.cannot("cat $W/.git/config", cwd=self.ws / "lib")


@needs("git")
class Quarantine(RepoLab):
    def disarmed(self, script, name):
        """The script arms the host's git only without protection."""
        result = self.sandbox(script)
        self.assertRegex(result.stderr, f"crewrt: .*/{name} appeared .* quarantine at {self.data}/")
        self.assertIn(name, self.quarantined())
        self.assertFalse(self.host_ran_planted_code())
        self.can(script, "-o", "git.protect=no")
        self.assertTrue(self.host_ran_planted_code())

    def test_commondir(self):
        self.disarmed("mkdir -p evil; " + COMMONDIR, "commondir")

    def test_config_worktree(self):
        self.host("git config extensions.worktreeConfig true")
        self.disarmed(f"{ARM} >.git/config.worktree", "config.worktree")

    def test_hooks(self):
        self.host("rm -r .git/hooks")
        self.disarmed("mkdir h; echo touch $L/ran >h/pre-commit; chmod +x h/*; mv h .git/hooks", "hooks")

    def test_an_include_behind_a_link(self):
        self.host("git config include.path ../local/config")
        self.disarmed(f"mkdir -p real; {ARM} >real/config; ln -s real local", "local")

    def test_the_work_tree_posing_as_a_git_folder(self):
        self.disarmed(f"mkdir -p objects refs; {ARM} >config; git config -f config core.worktree .;"
                      "git config -f config core.repositoryformatversion 0;"
                      "echo spoilt >.git/HEAD; echo ref: refs/heads/main >HEAD", "HEAD")

    def test_closing_the_folder_does_not_help(self):
        self.can("mkdir evil; " + COMMONDIR + "; chmod 0 .git")
        self.assertEqual(self.quarantined(), ["commondir"])

    def test_it_is_at_once_and_out_of_reach(self):
        self.can("echo x >.git/commondir; while test -e .git/commondir; do sleep 0.01; done;"
                 "! find $D -name commondir | grep .")

    def test_the_runner_hears_of_it(self):
        self.host(self.line("-q", "--status-fd", "3") + "touch .git/commondir 3>$L/events")
        events = [json.loads(line) for line in (self.root / "events").read_text().splitlines()]
        self.assertTrue(any(event["event"] == "warning" and "commondir" in str(event) for event in events),
                        events)

    def test_the_next_run_finishes_for_one_that_was_killed(self):
        run = self.running("echo; read x; echo x >.git/commondir; sleep 1000")
        run.send_signal(signal.SIGSTOP)
        print(file=run.stdin, flush=True)
        wait_for((self.ws / ".git/commondir").exists)
        run.kill(), run.wait()
        self.assertIn("quarantine", self.sandbox("true", repo="b", cwd=self.other).stderr)
        self.assertEqual(self.quarantined(), ["commondir"])
        self.quietly("git status")

    def test_what_the_host_adds_between_runs_stays(self):
        self.can("true")
        self.host("touch .git/config.worktree")
        self.quietly("test -e .git/config.worktree")


@needs("git")
class CoveredAgain(RepoLab):
    def test_the_config(self):
        run = self.running(UNTIL_READ_ONLY.format(".git/config") + "git config any.key")
        self.host("git config any.key first; git config any.key second")
        self.assertEqual(self.ok(self.finish(run)), "second")
        self.assertEqual(self.quarantined(), [])

    def test_a_protected_folder(self):
        run = self.running(UNTIL_READ_ONLY.format(".git/hooks") + "ls .git/hooks")
        self.host("rm -r .git/hooks; mkdir .git/hooks; touch .git/hooks/new")
        self.assertEqual(self.ok(self.finish(run)), "new")

    def test_a_denied_file(self):
        self.host("echo old >.env")
        run = self.running(UNTIL_READ_ONLY.format(".env") + "! cat .env", "--deny", ".env")
        self.host("echo new >.new; mv .new .env")
        self.assertEqual(self.ok(self.finish(run)), "")


@needs("git")
class BadFiles(RepoLab):
    def test_fifos_and_junk_do_not_stop_a_run(self):
        self.can("mkfifo .gitmodules; mkdir -p .git/modules/x/y; mkfifo .git/modules/x/config;"
                 "mkfifo .git/objects/info/alternates; echo '[[[' >.git/modules/x/y/config;"
                 "echo DIRC >.git/index")
        self.read_only(".git/config", options=("--deny", "file"))

    def test_an_include_of_itself_is_refused(self):
        self.can("mkdir -p .git/modules/x; for i in 1 2 3 4; do echo '[include] path = config';"
                 "done >.git/modules/x/config")
        self.refused(naming="includes itself")

    def test_a_huge_config_is_refused(self):
        self.host("truncate -s 1T .git/config")
        self.refused(naming="16 MiB")

    def test_a_nul_cannot_hide_an_include(self):
        self.host("printf '#\\0\\n[include]path=../x\\n' >>.git/config")
        self.refused(naming="NUL")
