"""audit.syslog, against a socket at /dev/log in a /dev that only these tests have."""
import json
import os
import re
import socket
import subprocess

from lab import CREWRT, USER, Lab

OWN_DEV = """mkdir dev; mount -t tmpfs -o mode=755 dev dev; cd dev; mkdir pts shm; ln -s /proc/self/fd fd
    for name in null zero full random urandom tty; do touch $name; mount --bind /dev/$name $name; done
    cd ..; mount --rbind dev /dev; umount -l dev"""


class Audit(Lab):
    def setUp(self):
        super().setUp()
        subprocess.run(["sh", "-ec", OWN_DEV], cwd=self.root, check=True)
        self.addCleanup(subprocess.run, ["umount", "-l", "/dev"], check=True)
        self.syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.addCleanup(self.syslog.close)
        self.syslog.bind("/dev/log")
        os.chmod("/dev/log", 0o666)
        self.path = self.policy("[policy]\nlock = audit.syslog\n[audit]\nsyslog = yes\n")

    def records(self):
        found = []
        while True:
            try:
                line = self.syslog.recv(65536).decode("ascii")
            except BlockingIOError:
                return found
            found.append(json.loads(re.fullmatch(r"<86>.{15} crewrt\[\d+\]: ([ -~]*)", line)[1]))

    def test_a_start_and_an_exit_with_no_argument(self):
        result = self.sandbox("echo $CREWRT_RUN; exit 3 # hunter2")
        common = {"run": result.stdout.strip(), "user": "tester", "uid": USER.pw_uid, "repo": "a",
                  "agent": "dev", "command": "sh", "policies": [str(self.path)]}
        usual = [f"paths.data-root = {self.data}", *(f"environment.keep = {name}" for name in "LDW")]
        self.assertEqual(self.records(), [{"event": "start", "workspace": str(self.ws), "flags": usual,
                                           **common}, {"event": "exit", "status": 3, **common}])

    def test_a_name_stays_text_and_a_failure_has_its_exit(self):
        self.crewrt("run", 'a"\n<1>%s')
        self.assertEqual([(record["command"], record.get("status")) for record in self.records()],
                         [('a"\n<1>%s', None), ('a"\n<1>%s', 127)])

    def test_each_part_of_a_grant_and_one_that_is_refused(self):
        self.running("echo; read x", "--name", "one", network="allowlist")
        self.crewrt("grant", "one", "--allow-host", "example.org", "--read", "/none")
        self.ok(self.crewrt("grant", "one", "--allow-host", "example.com", "--forward", "5432"))
        _, refused, *given = self.records()
        self.assertEqual((refused["event"], refused["flags"]),
                         ("grant-refused", ["network.allow = example.org", "filesystem.read = /none"]))
        self.assertIn("does not exist", refused["reason"])
        self.assertEqual([(record["event"], record["grant"]) for record in given],
                         [("grant", "network.allow = example.com"), ("grant", "network.forward = 5432")])

    def test_the_flags_that_widen_and_no_secret(self):
        self.can("true", "--write", self.other, "--deny", "file", "--timeout", "1h", "--env", "A=hunter2",
                 "-o", "network.upstream=http://me:hunter2@localhost:81", network="host")
        self.assertEqual([flag for flag in self.records()[0]["flags"][1:] if ".keep" not in flag],
                         [f"filesystem.write = {self.other}", "environment.set = A", "network.mode = host",
                          "network.upstream = ***"])

    def test_a_secret_in_the_wrong_place_is_masked(self):
        for command in ("TOKEN=hunter2", "TOKEN=a/hunter2", "curl -u hunter2"):
            self.call([CREWRT, "run", "--config-dir", self.etc, "--network", "none", "--", command])
        for host in ("https://u:hunter2@x.example/", "u:hunter2@x.example", "https://x.example/?k=hunter2",
                     f"https://u:{'hunter2' * 40}@x.example/"):
            self.refused("--allow-host", host, naming="")
        records = self.records()
        self.assertEqual((len(records), records[0]["command"]), (10, "TOKEN=***"))
        self.assertNotIn("hunter2", str(records))

    def test_a_refused_run_at_whichever_step(self):
        self.policy("[policy]\nlocked = yes\n[audit]\nsyslog = yes\n" f"[paths]\ndata-root = {self.data}\n")
        for options in (("--write", self.other), ("--data-root", self.root), ("--repo", "-"), ("--none",),
                        ("--policy", self.policy("[none]\na = b\n", "../bad.ini")), ("--workspace", "/none"),
                        ("-o", "audit.syslog=no")):
            with self.subTest(options):
                said = self.refused(*options, naming="")
                record, = self.records()
                self.assertEqual((record["event"], record["user"], record["command"]),
                                 ("refused", "tester", "sh"))
                self.assertIn(record["reason"], said)
        self.assertIn("audit.syslog = no", record["flags"])
        self.crewrt("explain", "--write", self.other)
        self.assertEqual(self.records(), [])

    def test_what_cannot_be_recorded_does_not_happen_if_a_record_is_required(self):
        self.policy("[policy]\nlock = audit.syslog\n[audit]\nsyslog = required\n")
        self.refused("-o", "audit.syslog=yes", naming=f"{self.path}:2")
        run = self.running("echo; read x; test ! -e $D/repos/b/file")
        self.syslog.close()
        self.refused(naming="nothing listens on /dev/log")
        for words in (("grant", "--read", self.other), ("exec", "--", "true")):
            result = self.crewrt(*words)
            self.assertEqual((result.returncode, "requires a record" in result.stderr), (125, True))
        self.ok(self.finish(run))

    def test_a_daemon_with_a_stream_socket(self):
        os.unlink("/dev/log")
        with socket.create_server("/dev/log", family=socket.AF_UNIX) as server:
            os.chmod("/dev/log", 0o666)
            self.can("true", "-o", "audit.syslog=required")
            with server.accept()[0] as connection:
                self.assertRegex(connection.recv(65536), rb'^<86>.*"event":"start".*}\0$')

    def test_an_exec_is_recorded_by_its_program(self):
        run = self.running("echo; read x")
        self.ok(self.crewrt("exec", "--", "/bin/echo", "hunter2"))
        self.ok(self.finish(run))
        self.assertEqual([(record["event"], record.get("program")) for record in self.records()],
                         [("start", None), ("exec", "echo"), ("exit", None)])

    def test_it_is_off_by_default_and_a_lock_keeps_it_on(self):
        self.refused("-o", "audit.syslog=no", naming=f"{self.path}:2")
        self.assertEqual(len(self.records()), 1)
        self.path.unlink()
        self.can("true")
        self.assertEqual(self.records(), [])

    def test_the_command_cannot_write_a_record(self):
        self.host("ls /dev/log")
        self.cannot("ls /dev/log")
        self.assertEqual(len(self.records()), 2)

    def test_lost_records_are_told_of(self):
        self.assertRegex(self.ok(self.crewrt("doctor")), "(?m)^ok +audit ")
        self.syslog.close()
        result = self.sandbox("true", "-q")
        self.ok(result)
        self.assertIn("nothing listens on /dev/log", result.stderr)
        self.assertRegex(self.crewrt("doctor").stdout, "(?m)^failed +audit ")
        self.assertRegex(self.crewrt("doctor", "--data-root", "/usr/x").stdout,
                         "(?ms)^failed +sandbox .*^failed +audit ")
