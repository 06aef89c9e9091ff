"""Sandboxes never change what the user's own git does: random commands on the host give the same
repository with and without them."""
import fcntl
import os
import random
import subprocess
from pathlib import Path

from lab import needs, wait_for
from repolab import ARM, LOCAL, RepoLab, hook, until

ROUNDS = int(os.environ.get("CREWRT_CASES", 0)) // 1000 or 2
STEPS = 40

EVERYDAY = [
    "echo $N >>file; git commit -qam $N",
    "git checkout -q main",
    "git checkout -q hooks",
    "git checkout -qb b$N",
    "git branch -m b$N",
    "git remote add r$R https://example.com/$N",
    "git remote remove r$R",
    "git config user.name $N",
    "git config --unset user.name",
    "git worktree add -q --detach ../out$R",
    "git worktree remove -f ../out$R",
    "git worktree add -q --detach in$R",
    "git worktree remove -f in$R",
    f"{LOCAL} submodule -q update --init",
    "git -C lib commit -q --allow-empty -m $N",
    "git submodule -q deinit -f lib",
    "echo $N >>file; git stash -q",
    "git gc -q",
    hook(".git/hooks/post-merge", "true $N"),
    "rm .git/hooks/post-merge",
]
# With nesting = yes these cannot be told from the command's doing, and are taken out.
NOT_HARMLESS = ["git config core.hooksPath h", "git config --unset core.hooksPath", "git config alias.x !$N"]

STATE = """git for-each-ref; git symbolic-ref HEAD; git status --short; git worktree list; git stash list
find . -name config -o -name commondir -o -name gitdir -o -name .git -type f | sort | xargs tail -n+1
find . -path '*/objects' -prune -o -printf '%p %m\\n' | sort"""


@needs("git")
class Host(RepoLab):
    def setUp(self):
        super().setUp()
        self.env.update({f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")})
        self.submodule("lib")
        self.host("git checkout -qb hooks;" + hook("h/pre-commit", "true") + "git add -A; git commit -qm h;"
                  "git checkout -q main; git submodule -q deinit lib; rm -r .git/modules; cp -a . $L/start")

    def play(self, steps, disturb):
        self.host("rm -rf $W $D/repos/out*; cp -a $L/start $W", cwd=self.root)
        runs, results = [], []
        for number, (step, which) in enumerate(steps):
            disturb(runs)
            results.append(self.call(["sh", "-ec", step], env={"N": str(number), "R": str(which)}).returncode)
        for run in runs:
            self.finish(run)
        disturb(None)
        return results, self.host(STATE).splitlines()

    def test_the_repository_ends_as_it_does_with_no_sandbox(self):
        for seed in range(ROUNDS):
            chance, nesting = random.Random(seed), ("user", "yes")[seed % 2]
            commands = EVERYDAY + (NOT_HARMLESS if nesting == "user" else [])
            steps = [(chance.choice(commands), chance.randrange(2)) for _ in range(STEPS)]

            def disturb(runs):
                action = chance.randrange(6)
                if runs is None:
                    self.can("true")
                elif action < 2 and len(runs) < 3:
                    runs.append(self.running("echo; read x", "-o", f"process.nesting={nesting}"))
                elif action == 2 and runs:
                    runs.pop(0).kill()
                elif action == 3 and runs:
                    self.ok(self.finish(runs.pop()))

            with self.subTest(seed=seed):
                self.assertEqual(self.play(steps, disturb), self.play(steps, lambda runs: None))
                self.assertEqual(self.quarantined(), [])


@needs("git")
class Meanwhile(RepoLab):
    def setUp(self):
        super().setUp()
        self.host(hook("tools/hooks/pre-commit", "true") + "git add -A; git commit -qm hooks;"
                  "git config core.hooksPath tools/hooks")

    def start_around(self, on_host, script):
        """The host acts after the plan is made, while crewrt waits for the locks on its copies."""
        self.can("true")
        locks = [os.open(bases, os.O_RDONLY) for bases in self.data.glob("**/git/*/bases")]
        for lock in locks:
            fcntl.flock(lock, fcntl.LOCK_EX)
        run = self.spawn([*self.argv(), "--", "sh", "-ec", script], stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: f"-> FLOCK  ADVISORY  WRITE {run.pid} " in Path("/proc/locks").read_text())
        self.host(on_host)
        for lock in locks:
            os.close(lock)
        return self.finish(run)

    def test_what_vanishes_during_the_start_does_not_fail_it(self):
        self.submodule("lib")
        self.worktree("other")
        result = self.start_around("git worktree remove $D/wt/other; git submodule -q deinit lib;"
                                   "rm -r .git/modules .git/hooks tools", "git log -1")
        self.ok(result)
        self.assertEqual(result.stderr, "")

    def test_and_is_not_the_commands_to_make(self):
        self.host("git config extensions.worktreeConfig true; git config --worktree user.name x")
        self.ok(self.start_around("rm -r .git/config.worktree tools",
                                  f"{ARM} >.git/config.worktree;" + hook("tools/hooks/post-commit")
                                  + until("mountpoint -q tools/hooks")))
        self.assertFalse(self.host_ran_planted_code())

    def test_a_checkout_that_outlasts_the_run_keeps_its_hooks(self):
        self.host("git checkout -qb bare HEAD~")
        run = self.running("echo; read x")
        self.host("touch .git/index.lock; git archive @{-1} tools | tar x;"
                  "GIT_INDEX_FILE=$L/index git read-tree @{-1}")
        run.stdin.write("\n"), run.stdin.flush()
        self.host("sleep 0.2; cat $L/index >.git/index.lock; mv .git/index.lock .git/index")
        self.assertEqual(run.wait(30), 0)
        self.host("test -x tools/hooks/pre-commit")

    def test_the_hosts_change_to_a_tracked_hook_is_not_taken_for_the_commands(self):
        run = self.running("echo;" + until("grep -qs mine tools/hooks/pre-commit"))
        self.host("echo '# mine' >>tools/hooks/pre-commit; touch tools/hooks")
        self.assertEqual(self.finish(run).stderr, "")

    def test_a_new_worktree_with_the_same_hooks_is_no_news(self):
        self.quietly("git worktree add -q one")
        self.assertIn("two/tools/hooks/pre-commit",
                      self.sandbox("git worktree add -q two; echo : >>two/tools/hooks/pre-commit").stderr)
