"""What a run tells of its network: the log, crewrt log, the line at exit, and events."""
import json
import os
import time

from lab import fails, wait_for
from netlab import FAR, NetLab, allow, python

PUBLIC, LIST = {"network": "public"}, {"network": "allowlist"}
BY_NAME = "curl -fsS --noproxy '*' "


def refusals(count):
    """A script that is refused so many different hosts, with the longest names there are."""
    return python(rf"""
        for i in range({count}):
            ask(b"CONNECT %061d.%s:1 HTTP/1.1\r\n\r\n" % (i, b".".join([b"a" * 63] * 3)))""")


class LogLab(NetLab):
    def setUp(self):
        super().setUp()
        self.far(80)

    def shown(self, *options, **more):
        return self.ok(self.crewrt("log", *options, **more))

    def files(self):
        return sorted(self.data.glob("state-*/logs/*/*"))

    def visit(self, host, **more):
        """Returns the run's ID."""
        return self.can(f"curl -so /dev/null {host}; echo $CREWRT_RUN", **LIST, **more)


class Log(LogLab):
    def test_each_connection_has_a_line(self):
        self.can(f"curl -s www.example.com/private?secret www.example.com:81 api.example.com example.org;"
                 f"{BY_NAME} www.example.com; " + fails(f"{BY_NAME} example.org"),
                 "-o", "network.deny=api.example.com",
                 *allow("*.example.com", "www.example.com:81"), **LIST)
        lines = self.log()
        for line in lines:
            self.assertRegex(line.pop("time"), r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
        allowed = dict(verdict="allowed", host="www.example.com", port=80, address=FAR,
                       reason="an allow entry covers it", entry="*.example.com")
        denied = dict(verdict="denied", host="example.org", reason="no allow entry covers it",
                      suggest="example.org")
        self.assertEqual(lines, [
            dict(allowed, via="proxy"),
            dict(verdict="failed", via="proxy", host="www.example.com", port=81, reason="Connection refused",
                 entry="www.example.com:81"),
            dict(verdict="denied", via="proxy", host="api.example.com", port=80,
                 reason="a deny entry covers it", entry="api.example.com"),
            dict(denied, via="proxy", port=80),
            dict(allowed, via="name"),
            dict(denied, via="lookup", port=0)])

    def test_the_table(self):
        run = self.visit("example.org:81", repo="acme/api")
        self.assertRegex(self.shown(repo="acme/api"), f"^# Run {run}: repo acme/api, agent dev\n"
                         r"\S+Z +denied +proxy +example.org:81 +no allow entry covers it$")

    def test_which_run_is_shown(self):
        runs = [self.visit("example.org", **names)
                for names in ({"repo": None}, {}, {"agent": "other"}, {"repo": "a/b"})]
        for age, run in enumerate(reversed(runs)):
            os.utime(next(file for file in self.files() if run in file.name), (time.time() - age,) * 2)
        for run, names in zip(runs, ({"repo": None, "agent": None}, {}, {"agent": None},
                                     {"repo": None, "agent": None, "cwd": self.other})):
            self.assertIn(run, self.shown(**names))
            self.assertIn(run, self.shown(run, repo=None, agent=None))

    def test_mistakes(self):
        self.can("true", repo="b", **LIST)
        self.assertEqual(self.files(), [])
        self.visit("example.org", repo="b")
        for options, cause in (([], "no log of such a run"), (["1-2"], "no log of 1-2"),
                               (["../*"], "no log of ../*"), (["a", "b"], "one run's ID"),
                               (["--json", "--suggest"], "give one of")):
            result = self.crewrt("log", *options)
            self.assertEqual((result.returncode, result.stdout), (125, ""))
            self.assertIn(cause, result.stderr)

    def test_a_line_that_was_cut_short_costs_only_itself(self):
        self.visit("example.org")
        with self.files()[0].open("a") as file:
            file.write('{"time":"20')
        result = self.crewrt("log", "--json")
        self.assertEqual(json.loads(self.ok(result))["host"], "example.org")
        self.assertIn(".jsonl:2: the line is damaged", result.stderr)

    def test_it_is_out_of_reach(self):
        self.visit("example.org")
        file, = self.files()
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)
        self.host(f"cat {file}")
        self.cannot(f"cat {file}", **LIST)

    def test_noise_cannot_fill_it_or_push_a_refusal_out(self):
        self.can(python(r"""
            for _ in range(20000):
                ask(b"CONNECT %s.example.org:1 HTTP/1.1\r\n\r\n" % (b"a" * 60))
            ask(b"CONNECT last.example.org:1 HTTP/1.1\r\n\r\n")"""), **LIST)
        *repeats, last, omitted = self.log()
        self.assertEqual((last["host"], omitted["verdict"]), ("last.example.org", "omitted"))
        self.assertEqual(len(repeats) + omitted["count"], 20000)
        self.assertLess(self.files()[0].stat().st_size, 2.01 * 2**20)

    def test_its_size_has_a_limit_and_so_have_the_suggestions(self):
        self.can(refusals(8000), **LIST)
        *lines, omitted = self.log()
        self.assertEqual(len(lines) + omitted["count"], 8000)
        self.assertTrue(3.9 * 2**20 < self.files()[0].stat().st_size <= 4 * 2**20)
        policy = self.shown("--suggest")
        self.assertEqual(policy.count("\nallow = "), 1000)
        self.assertIn(f"# {len(lines) - 1000} more are left out", policy)
        self.ok(self.crewrt("check", self.policy(policy)))

    def aged(self):
        """A log that is too old, and one that is not quite."""
        self.visit("example.org"), self.visit("example.org")
        for file, days in zip(self.files(), (31, 29)):
            os.utime(file, (time.time() - days * 86400,) * 2)
        return self.files()

    def test_gc_removes_old_logs(self):
        old, young = self.aged()
        self.ok(self.crewrt("cache gc", "--dry-run"))
        self.assertEqual(self.files(), [old, young])
        self.ok(self.crewrt("cache gc"))
        self.assertEqual(self.files(), [young])

    def test_so_does_a_run(self):
        old, young = self.aged()
        run = self.running("echo; read x")
        wait_for(lambda: not old.exists())
        self.ok(self.finish(run))
        self.assertEqual(self.files(), [young])


class Suggestions(LogLab):
    def test_they_work_as_a_policy(self):
        self.far(81)
        port = self.near().port
        gets = [f"curl -fsS --noproxy '' -g {host}/hello" for host in (
            "example.org", "example.org", "example.org:81", "[2001:db8::10]:81", f"localhost:{port}")]
        gets.append(BY_NAME + "api.example.com/hello")
        self.can("".join(f"! {get} || exit 1;" for get in gets), **LIST)
        policy = self.shown("--suggest")
        self.assertEqual([line for line in policy.splitlines() if not line.startswith("#")], [
            "[network]", "allow = example.org", "allow = example.org:81", "allow = [2001:db8::10]:81",
            f"allow = localhost:{port}", "allow = api.example.com"])
        self.assertIn(f"the host's loopback\nallow = localhost:{port}\n", policy)
        self.policy(policy)
        self.assertEqual(self.can(";".join(gets), network=None), "hello" * len(gets))
        self.cannot("curl -fsS www.example.com/hello", network=None)

    def test_a_name_for_loopback_gets_the_address(self):
        get = f"curl -fsS loop.example.com:{self.near().port}/hello"
        self.cannot(get, **PUBLIC)
        self.policy(self.shown("--suggest"))
        self.can(get, **PUBLIC)

    def test_there_is_none_for_a_deny_a_failure_or_a_malformed_name(self):
        self.can(python(r"""
            for target in (b"example.org:80", b"www.example.com:81", b"*:80", b"a\x1b[2J:80"):
                ask(b"CONNECT %s HTTP/1.1\r\n\r\n" % target)"""), "-o", "network.deny=example.org", **PUBLIC)
        self.assertEqual(len(self.log()), 4)
        self.assertRegex(self.shown("--suggest"), "^# Run .*\n# Nothing was refused .*$")


class Reports(LogLab):
    def events(self, script, *options):
        result = self.call(["sh", "-c", 'exec "$@" 3>&1 >/dev/null', "sh",
                            *self.argv("--status-fd", "3", *options, **LIST), "--", "sh", "-c", script])
        return [json.loads(line) for line in result.stdout.splitlines()], result.stderr

    def test_one_line_at_exit_and_an_event_for_each_host(self):
        script = f"curl -s example.org example.org example.org:81; {BY_NAME} api.example.com 2>&1"
        (started, *denied, exited), err = self.events(script)
        self.assertEqual(err, "crewrt: the network refused 4 requests, to example.org:80, example.org:81, "
                         f"api.example.com; see crewrt log {started['run']} --suggest; "
                         "while a run lasts, crewrt grant RUN --allow-host HOST admits one\n")
        self.assertEqual([{**event, "time": None} for event in denied], [
            dict(event="denied", run=started["run"], time=None, host=host, port=port,
                 reason="no allow entry covers it")
            for host, port in (("example.org", 80), ("example.org", 81), ("api.example.com", 0))])
        self.assertEqual(exited["event"], "exited")

    def test_nothing_is_said_without_a_refusal_or_with_q(self):
        events, err = self.events("curl -s example.org", *allow("example.org"))
        self.assertEqual(([event["event"] for event in events], err), (["started", "exited"], ""))
        events, err = self.events("curl -s example.org", "-q")
        self.assertEqual(([event["event"] for event in events], err), (["started", "denied", "exited"], ""))

    def test_both_stay_short(self):
        events, err = self.events(refusals(150))
        self.assertEqual(len(events), 102)
        self.assertRegex(err, r"^crewrt: the network refused 150 requests, to \S+ \S+ \S+ and others; .*\n$")

    def test_a_request_that_the_command_did_not_wait_for_counts(self):
        _, err = self.events(python(r'dial().send(b"CONNECT example.org:1 HTTP/1.1\r\n\r\n"); os._exit(0)'))
        self.assertIn("refused 1 request, to example.org:1;", err)
