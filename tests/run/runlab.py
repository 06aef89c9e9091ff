"""A lab for the verbs that work on running sandboxes."""
import json
import subprocess

from lab import Lab


class RunLab(Lab):
    def start(self, *options, script="read x", first=":", repo="a", agent="dev", network="none", **more):
        """A sandbox that has done `first`, and is now in `script`. Its ID is in `.id`."""
        argv = [*self.argv(*options, repo=repo, agent=agent, network=network), "--", "sh", "-c",
                f"{first}\necho $CREWRT_RUN; {script}"]
        run = self.spawn(argv, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         stderr=subprocess.PIPE, **more)
        run.id = run.stdout.readline().strip()
        if not run.id:
            self.fail(run.communicate()[1])
        return run

    def ps(self, *options):
        return json.loads(self.ok(self.verb("ps", "--json", *options)))

    def ids(self, *options):
        return [row["run"] for row in self.ps(*options)]

    def rejected(self, result, naming):
        self.assertEqual(result.returncode, 125, result.stderr)
        self.assertIn(naming, result.stderr)

    @property
    def state(self):
        return next(self.data.glob("state-v1-*"))
