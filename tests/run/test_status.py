"""--status-fd"""
import json
import os
import signal
import subprocess
from pathlib import Path

from lab import Lab, needs


def fixed(event):
    varying = ("run", "time", "seconds", "cpu_seconds", "max_rss", "ports")
    return {name: value for name, value in event.items() if name not in varying}


class Status(Lab):
    def start(self, *words, **names):
        """Returns the process, and the reading end of its status descriptor."""
        reader, writer = os.pipe()
        run = self.spawn(self.argv("-q", "--status-fd", writer, *words, **names), pass_fds=[writer],
                         stderr=subprocess.DEVNULL)
        os.close(writer)
        stream = os.fdopen(reader)
        self.addCleanup(stream.close)
        return run, stream

    def events(self, *words, status=0, **names):
        run, stream = self.start(*words, **names)
        events = [json.loads(line) for line in stream]
        self.assertEqual(run.wait(), status)
        for event in events:
            self.assertRegex(event["time"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
            self.assertTrue(event["run"] or event["event"] == "failed")
        return events

    def test_started_and_exited(self):
        started, exited = self.events("sh", "-c", "echo $CREWRT_RUN $CREWRT_CACHE >said; >~/mark; exit 3",
                                      status=3)
        run, cache = (self.ws / "said").read_text().split()
        self.assertIsInstance(started.pop("pid"), int)
        self.assertTrue((Path(started.pop("home")) / "mark").exists())
        self.assertEqual(Path(started.pop("log")).read_text(), "")
        self.assertEqual(fixed(started), {"event": "started", "repo": "a", "agent": "dev",
                                          "workspace": str(self.ws), "cache": cache})
        self.assertEqual(fixed(exited),
                         {"event": "exited", "status": 3, "signal": None, "timed_out": False,
                          "out_of_memory": False})
        self.assertEqual((started["run"], exited["run"]), (run, run))

    def test_exited_tells_what_was_used_by_orphans_too(self):
        orphan = "import os, time; big = b'x' * (64 << 20)\nwhile time.process_time() < .3: pass"
        orphan += "\nprint(os.getpid())"
        until_reaped = 'pid=$(python3 -c "$0" &); while test -e /proc/$pid; do sleep .01; done'
        exited = self.events("sh", "-c", until_reaped, orphan)[-1]
        self.assertTrue(0.3 <= exited["cpu_seconds"] < exited["seconds"] * os.cpu_count() + 1, exited)
        self.assertGreaterEqual(exited["seconds"], 0.3)
        self.assertTrue(64 << 20 < exited["max_rss"] < 1 << 30, exited)

    def test_started_comes_at_once_and_its_pid_takes_signals(self):
        run, stream = self.start("sleep", "600")
        os.kill(json.loads(stream.readline())["pid"], signal.SIGTERM)
        self.assertEqual(fixed(json.loads(stream.read())),
                         {"event": "exited", "status": 143, "signal": 15, "timed_out": False,
                          "out_of_memory": False})
        self.assertEqual(run.wait(), 143)

    def test_a_time_out(self):
        self.assertEqual(fixed(self.events("--timeout", "1s", "sleep", "600", status=124)[-1]),
                         {"event": "exited", "status": 124, "signal": 15, "timed_out": True,
                          "out_of_memory": False})

    def test_the_command_s_125_is_told_from_crewrt_s(self):
        self.assertEqual(self.events("sh", "-c", "exit 125", status=125)[-1]["event"], "exited")
        for words, status, naming in ((("--policy", "gone.ini", "true"), 125, "gone.ini"),
                                      (("--write", '/a"\n\udcff', "true"), 125, '/a"\n\\xff'),
                                      (("--nonsense", "true"), 125, "--nonsense"),
                                      (("./file",), 126, "./file"), (("no-such-tool",), 127, "no-such-tool")):
            failed, = self.events(*words, status=status)
            self.assertEqual((failed["event"], failed["status"]), ("failed", status))
            self.assertIn(naming, failed["message"])

    def test_it_hears_of_a_bad_option_before_it(self):
        result = self.crewrt("run", "--timeout", "soon", "--status-fd", "1", "true")
        self.assertEqual(json.loads(result.stdout)["event"], "failed")

    def test_warnings_come_even_when_quiet(self):
        events = self.events("--forward", "81", "true")
        self.assertEqual([event["event"] for event in events], ["warning", "started", "exited"])
        self.assertIn("--forward 81", events[0]["message"])

    @needs("curl")
    def test_each_refused_host_is_told_once(self):
        url = "http://refused.example.com/"
        events = self.events("curl", "-so/dev/null", url, "-o/dev/null", url, network="allowlist")
        self.assertEqual([event["event"] for event in events], ["started", "denied", "exited"])
        self.assertEqual((events[1]["host"], events[1]["port"]), ("refused.example.com", 80))
        self.assertIn("allow", events[1]["reason"])

    def test_cache_warm_reports_too(self):
        events = self.events("--workspace", ".", "true", verb="cache warm")
        self.assertEqual([event["event"] for event in events], ["started", "exited"])

    def test_the_command_cannot_write_events(self):
        script = "'for f in /proc/[0-9]*/fd/7; do echo forged >$f; done; echo forged >&7; echo ran'"
        self.assertEqual(self.host(self.line("--status-fd", "7") + f"sh -c {script} 7>$L/status"), "ran")
        lines = (self.root / "status").read_text().splitlines()
        self.assertEqual([json.loads(line)["event"] for line in lines], ["started", "exited"])

    def test_a_reader_that_has_gone_changes_nothing(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        options = ("--status-fd", writer, "--forward", "81")
        self.assertEqual(self.sandbox("exit 3", *options, pass_fds=[writer]).returncode, 3)
        self.refused(*options, "--write", "/gone", naming="/gone", pass_fds=[writer])
        self.assertEqual(self.sandbox("kill -PIPE $$", *options, pass_fds=[writer]).returncode, 141)

    def test_a_descriptor_that_cannot_be_written_is_refused(self):
        with open(self.ws / "file") as file:
            for value in ("99", "-1", "x", "4294967297", file.fileno()):
                self.refused("--status-fd", value, naming="open for writing", pass_fds=[file.fileno()])
