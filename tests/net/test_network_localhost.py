"""A server of the host's that the command tries to reach as localhost."""
import re

from netlab import LiveLab


class Refused(LiveLab):
    def test_it_is_named_once_with_a_grant_that_works(self):
        port = self.near().port
        run = self.start(network="public")
        get = f"curl -fsS http://localhost:{port}/hello"
        self.fails(run, f"{get} || {get} || curl http://localhost:1")
        flags = re.search(rf"crewrt grant {run.id} (.*)", run.stderr.readline())[1]
        self.grant(run, *flags.split())
        self.assertEqual(self.does(run, get), "hello")
        self.assertNotIn("localhost", run.communicate()[1])

    def test_a_short_run_is_told_too_and_a_lock_changes_the_advice(self):
        port = self.near(address="::1").port
        get = f"curl -s http://127.0.0.1:{port}"
        self.assertIn(f"--forward {port}", self.sandbox(get, network="public").stderr)
        self.lock("lock = network.forward")
        self.assertRegex(self.sandbox(get, network="public").stderr, f"localhost:{port} .*ask the admin")
