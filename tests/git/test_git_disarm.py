"""What no mount can cover is disarmed, and nothing of the user's is lost by it."""
import json

from lab import needs, wait_for
from repolab import ARM, LOCAL, RepoLab, hook, until

NESTED = "git init -q s; git -C s commit -q --allow-empty -m kept; git add s 2>&-; "
COMMONDIR = (f"mkdir -p evil; cp -rf .git/objects .git/refs .git/HEAD evil; {ARM} >evil/config;"
             "echo ../evil >.git/commondir")


@needs("git")
class Disarmed(RepoLab):
    def disarmed(self, script, naming, cwd=None, probe=None):
        """The host's git runs nothing, until the notice's way to put it back is followed."""
        result = self.sandbox(script, "-q", cwd=cwd)
        self.ok(result)
        self.assertIn(naming, result.stderr)
        self.assertFalse(self.host_ran_planted_code(probe or cwd))
        self.follow(result.stderr)
        self.assertTrue(self.host_ran_planted_code(probe or cwd))

    def test_commondir(self):
        self.disarmed(COMMONDIR, "commondir")

    def test_config_worktree(self):
        self.host("git config extensions.worktreeConfig true")
        self.disarmed(f"{ARM} >.git/config.worktree", "core.fsmonitor")

    def test_a_hooks_folder_that_was_missing(self):
        self.host("rm -r .git/hooks")
        self.disarmed(hook("h/pre-commit") + "mv h .git/hooks", "pre-commit")

    def test_one_in_the_work_tree_keeps_its_files(self):
        self.host("git config core.hooksPath h")
        self.disarmed(hook("new/pre-commit") + "mv new h", "chmod +x")
        self.assertEqual(self.quarantined(), [])

    def test_an_include_behind_a_link(self):
        self.host("git config include.path ../local/config")
        self.disarmed(f"mkdir -p real; {ARM} >real/config; ln -s real local", "real/config")

    def test_the_work_tree_posing_as_a_git_folder(self):
        self.disarmed(f"mkdir -p objects refs; {ARM} >config; git config -f config core.worktree .;"
                      "git config -f config core.repositoryformatversion 0;"
                      "echo spoilt >.git/HEAD; echo ref: refs/heads/main >HEAD", "core.fsmonitor")

    def test_a_nested_repository_that_gets_added(self):
        self.disarmed(f"{NESTED} git -C s config user.name own; {ARM} >>s/.git/config", "core.fsmonitor")
        self.assertEqual(self.host("git -C s log -1 --format=%s; git -C s config user.name"), "kept\nown")

    def test_its_hooks(self):
        self.disarmed(NESTED + hook("s/.git/hooks/pre-commit"), "pre-commit", probe=self.ws / "s")

    def test_its_config_by_way_of_proc(self):
        self.disarmed(f"{NESTED} (cat s/.git/config; {ARM}) >s/c; ln -sf /proc/self/cwd/c s/.git/config",
                      "s/.git/config")

    def test_one_in_a_split_index(self):
        self.disarmed(f"{ARM} >armed; git init -q s; cat armed >>s/.git/config; git -C s -c core.fsmonitor= "
                      "commit -q --allow-empty -m x; git -c core.fsmonitor= add s 2>&-;"
                      "git update-index --split-index", "core.fsmonitor")

    def test_one_whose_git_folder_lies_in_the_cache(self):
        self.disarmed(f"{NESTED} mv s/.git $CREWRT_CACHE/g; {ARM} >>$CREWRT_CACHE/g/config;"
                      "echo gitdir: $CREWRT_CACHE/g >s/.git", "s/.git")

    def test_a_git_init_at_the_top(self):
        self.disarmed(f"git init -q; {ARM} >>.git/config", "core.fsmonitor", cwd=self.other)

    def test_a_submodule_that_was_not_fetched(self):
        self.submodule("lib")
        self.host("git clone -q $D/repos/b $L/b; git config -f .gitmodules submodule.lib.url $L/b;"
                  "git submodule -q deinit -f lib; rm -r .git/modules")
        self.disarmed(f"{LOCAL} submodule -q update --init; {ARM} >>.git/modules/lib/config", "fsmonitor")

    def test_a_worktrees_record(self):
        self.host("git config extensions.worktreeConfig true")
        self.disarmed(f"git worktree add -q t; {ARM} >.git/worktrees/t/config.worktree", "fsmonitor",
                      probe=self.ws / "t")

    def test_a_worktree_that_was_there_keeps_the_users_own_settings(self):
        self.host("git config extensions.worktreeConfig true; git worktree add -q t;"
                  "git -C t config --worktree core.editor ed")
        self.disarmed(f"{ARM} >>.git/worktrees/t/config.worktree", "(core.fsmonitor)", probe=self.ws / "t")

    def test_a_write_through_a_mapping(self):
        self.disarmed(NESTED + """printf '#%200s\\n' >>s/.git/config; python3 -c '
import mmap, os, time
text = mmap.mmap(os.open("s/.git/config", os.O_RDWR), 0)
text[-2:-1] = b" "
time.sleep(0.2)
armed = f"\\nfsmonitor = touch {os.environ[chr(76)]}/ran #".encode()
text[-len(armed) - 1:-1] = armed'""", "core.fsmonitor")

    def test_closing_the_folder_does_not_help(self):
        self.can(COMMONDIR + "; chmod 0 .git")
        self.assertEqual(self.quarantined(), ["commondir"])

    def test_nor_does_closing_it_while_the_file_is_being_moved(self):
        self.can("echo x >.git/commondir; while test -e .git/commondir; do :; done; chmod 0 .git",
                 "--timeout", "60")
        self.assertEqual(self.quarantined(), ["commondir"])

    def test_it_is_at_once_and_out_of_reach(self):
        run = self.running("echo x >.git/commondir;" + until("test ! -e .git/commondir") + NESTED
                           + f"{ARM} >>s/.git/config; echo; read x; test -z \"$(find $D -name commondir)\"")
        self.disarmed_on_host("s/.git/config")
        self.ok(self.finish(run))

    def test_the_runner_hears_of_it(self):
        self.host(self.line("-q", "--status-fd", "3") + "touch .git/commondir 3>$L/events")
        events = [json.loads(line) for line in (self.root / "events").read_text().splitlines()]
        self.assertTrue(any(event["event"] == "warning" and "commondir" in str(event) for event in events),
                        events)

    def test_a_hook_that_git_tracks_is_only_reported(self):
        self.host("git checkout -qb with;" + hook("h/pre-commit") + "git add -A; git commit -qm hooks;"
                  "git checkout -q main; git config core.hooksPath h")
        run = self.running("echo; read x")
        self.host("git checkout -q with")
        self.assertIn("git tracks it", self.finish(run).stderr)
        self.assertEqual(self.host("git status --short"), "")

    def test_what_the_host_adds_between_runs_stays(self):
        self.can("true")
        self.host(f"{ARM} >.git/config.worktree")
        self.quietly("grep -q fsmonitor .git/config.worktree")

    def test_a_policy_folder_that_was_missing(self):
        result = self.sandbox("cd $L/config; mkdir new; echo '[git]' >new/1.ini; mv new crewrt", "--write",
                              self.root / "config", env=self.config_home())
        self.assertIn("1.ini", result.stderr)
        self.assertEqual(self.quarantined(), ["1.ini"])

    def config_home(self):
        self.host("mkdir $L/config")
        return {"XDG_CONFIG_HOME": str(self.root / "config")}


@needs("git")
class AfterAKill(RepoLab):
    def killed(self):
        run = self.running("echo; read x")
        run.kill(), run.wait()
        wait_for(lambda: self.call(["pgrep", "-x", "crewrt"]).returncode)

    def test_a_commondir_is_moved_and_the_rest_reported(self):
        self.killed()
        self.host(f"{NESTED} {ARM} >>s/.git/config; echo x >.git/commondir; echo x >.envrc")
        notices = self.sandbox("true", repo="b", cwd=self.other).stderr
        self.assertEqual(self.quarantined(), ["commondir"])
        for word in ("commondir", "core.fsmonitor", ".envrc"):
            self.assertIn(word, notices)
        self.host("grep fsmonitor s/.git/config")
        self.quietly("true")

    def test_the_users_later_work_is_left_in_peace(self):
        self.killed()
        self.submodule("lib")
        self.host("git -C lib commit -q --allow-empty -m mine; git config core.editor ed")
        self.quietly("true", repo="b", cwd=self.other)
        self.assertEqual(self.host("git -C lib log -1 --format=%s"), "mine")

    def test_the_list_of_release_0_1_0(self):
        self.can("true")
        self.host("cd $D/state-v1-*/guards;"
                  "printf '%s\\0' $W/.git/commondir $W/.git/modules/lib $W/HEAD >20260101-000000-abcdef")
        self.host("echo x >.git/commondir; git init -q --bare --template= .git/modules/lib")
        notices = self.sandbox("true", repo="b", cwd=self.other).stderr
        self.assertEqual((self.quarantined(), len(notices.splitlines())), (["commondir"], 2), notices)
        self.host("test -d .git/modules/lib")
