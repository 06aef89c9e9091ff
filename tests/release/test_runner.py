"""contrib/runner: several agents in worktrees of one repository."""
import json
import signal
import subprocess

from lab import SOURCE, Lab, needs, wait_for

COMMIT = "sh -ec 'echo $CREWRT_AGENT >>done; git add done; git commit -qm $CREWRT_AGENT'"


@needs("git")
class Runner(Lab):
    def setUp(self):
        super().setUp()
        self.git_repo(self.ws)
        self.crew = self.root / "the crew"
        self.folder = self.crew / "repos/acme%2Fapi"

    def command(self, *tasks, options=(), repo="acme/api"):
        return ["python3", SOURCE / "contrib/runner", "--data-root", self.crew, "--repo", repo,
                "--source", self.ws, *tasks, "--", "--config-dir", self.etc, *options]

    def runner(self, *tasks, **more):
        return self.call(self.command(*tasks, **more))

    def started(self, *tasks):
        """Returns once every agent runs."""
        runner = self.spawn(self.command(*tasks), text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        events = [json.loads(runner.stdout.readline()) for _ in tasks]
        self.assertEqual({event["event"] for event in events}, {"started"})
        return runner, events

    def events(self, output, kind, field):
        events = map(json.loads, output.splitlines())
        return {event["agent"]: event[field] for event in events if event["event"] == kind}

    def subjects(self, agent):
        return self.host(f"git log --format=%s agent/{agent}", cwd=self.folder / "git").split()

    def test_each_agent_commits_on_its_own_branch_and_a_second_run_goes_on(self):
        output = self.ok(self.runner(f"one={COMMIT}", f"two={COMMIT}"))
        self.assertEqual(self.events(output, "exited", "status"), {"one": 0, "two": 0})
        self.assertEqual(self.events(output, "started", "workspace"),
                         {name: f"{self.folder}/work/{name}" for name in ("one", "two")})
        self.ok(self.runner(f"one={COMMIT}"))
        self.assertEqual(self.subjects("one"), ["one", "one", "first"])
        self.assertEqual(self.subjects("two"), ["two", "first"])

    def test_an_agent_sees_neither_its_sibling_nor_the_logs(self):
        result = self.runner("own=cat file", "sibling=cat ../own/file", "logs=cat ../../output/own.log")
        self.assertEqual(self.events(result.stdout, "exited", "status"), {"own": 0, "sibling": 1, "logs": 1})
        self.assertEqual((self.folder / "output/own.log").read_text(), "mine\n")

    def test_the_clone_shares_no_file_with_its_source(self):
        self.ok(self.runner("one=true"))
        self.assertEqual(self.host("find .git/objects -type f -links +1"), "")

    def test_failures_are_told_apart(self):
        result = self.runner("good=true", "bad=sh -c 'exit 3'", "absent=no-such-agent")
        self.assertEqual(result.returncode, 1)
        self.assertEqual(self.events(result.stdout, "exited", "status"), {"good": 0, "bad": 3})
        self.assertEqual(self.events(result.stdout, "failed", "status"), {"absent": 127})
        self.assertIn(f"bad failed; see {self.folder}/output/bad.log", result.stderr)
        self.assertNotIn("good", result.stderr)

    def test_options_reach_crewrt(self):
        result = self.runner("slow=sleep 600", options=["--timeout", "1s"])
        self.assertEqual(self.events(result.stdout, "exited", "timed_out"), {"slow": True})

    def test_an_agent_cannot_write_events(self):
        forge = """sh -c 'for n in 1 2 3 4 5 6 7 8 9; do (echo {} >&$n); done; true'"""
        output = self.ok(self.runner(f"one={forge}"))
        self.assertEqual([json.loads(line)["event"] for line in output.splitlines()], ["started", "exited"])

    def test_a_signal_ends_every_agent(self):
        for number in signal.SIGTERM, signal.SIGINT:
            runner, _ = self.started("one=sleep 600", "two=sleep 600")
            runner.send_signal(number)
            output, _ = runner.communicate(timeout=60)
            self.assertEqual(self.events(output, "exited", "signal"), {"one": 15, "two": 15})
            self.assertEqual(runner.returncode, 1)

    def test_a_second_signal_kills_an_agent_that_stays(self):
        work = self.folder / "work/one"
        script = 'trap "touch asked" TERM; touch up; while :; do sleep 0.1; done'
        runner, _ = self.started(f"one=sh -c '{script}'")
        for sign in "up", "asked":
            wait_for((work / sign).exists)
            runner.terminate()
        self.assertEqual(runner.wait(60), 1)

    def test_the_agents_stop_when_the_runner_is_killed(self):
        runner, events = self.started("one=sleep 600")
        ps = f"crewrt ps --config-dir $L/etc --data-root '{self.crew}'"
        self.assertIn(events[0]["run"], self.host(ps))
        runner.kill()
        wait_for(lambda: events[0]["run"] not in self.host(ps))

    def test_a_killed_crewrt_is_a_failure(self):
        runner, events = self.started("one=sleep 600")
        self.host(f"kill -KILL {events[0]['pid']}")
        self.assertEqual(runner.wait(60), 1)
        self.assertIn("one failed", runner.stderr.read())

    def test_bad_input_creates_nothing(self):
        for tasks, repo, naming in ((["../one=true"], "a", "../one"), (["one=true"], "..", "'..'"),
                                    (["one"], "a", "NAME=COMMAND"), (["one=sh -c 'x"], "a", "quotation"),
                                    (["one=true", "one=false"], "a", "one name")):
            with self.subTest(tasks):
                result = self.runner(*tasks, repo=repo)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(naming, result.stderr)
                self.assertNotIn("Traceback", result.stderr)
                self.assertFalse(self.crew.exists())
