"""Sandboxes never change what the user's own git does: random commands on the host give the same
repository with and without them."""
import os
import random

from lab import needs
from repolab import LOCAL, RepoLab, hook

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
