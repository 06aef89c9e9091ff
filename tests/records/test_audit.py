"""audit.syslog, against a socket at /dev/log in a /dev that only these tests have."""
import json
import os
import re
import socket
import subprocess

from lab import USER, Lab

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
        self.assertEqual(self.records(), [{"event": "start", "workspace": str(self.ws), **common},
                                          {"event": "exit", "status": 3, **common}])

    def test_a_name_stays_text_and_a_failure_has_its_exit(self):
        self.crewrt("run", 'a"\n<1>%s')
        self.assertEqual([(record["command"], record.get("status")) for record in self.records()],
                         [('a"\n<1>%s', None), ('a"\n<1>%s', 127)])

    def test_each_part_of_a_grant_and_none_that_is_refused(self):
        self.running("echo; read x", "--name", "one", network="allowlist")
        self.crewrt("grant", "one", "--allow-host", "example.org", "--read", "/none")
        self.ok(self.crewrt("grant", "one", "--allow-host", "example.com", "--forward", "5432"))
        self.assertEqual([record["grant"] for record in self.records() if record["event"] == "grant"],
                         ["network.allow = example.com", "network.forward = 5432"])

    def test_an_exec_is_recorded_by_its_program(self):
        run = self.running("echo; read x")
        self.ok(self.crewrt("exec", "--", "/bin/echo", "hunter2"))
        self.ok(self.finish(run))
        self.assertEqual([(record["event"], record.get("program")) for record in self.records()],
                         [("start", None), ("exec", "echo"), ("exit", None)])

    def test_it_is_off_by_default_and_a_lock_keeps_it_on(self):
        self.refused("-o", "audit.syslog=no", naming=f"{self.path}:2")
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
