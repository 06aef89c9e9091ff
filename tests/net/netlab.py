"""A lab with a small internet: one more network namespace, with no route beyond it.

FAR and FAR6 are its addresses and NEAR is the host's own, all from the ranges kept for documentation,
which count as public. The host reaches them through GATEWAY, for a neighbour would not count as public.
Its name server knows NAMES, and the test's authority certifies them.
"""
import ctypes
import functools
import json
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import netservers
from lab import Lab

CLONE_NEWNET = 0x40000000
NEAR, FAR, FAR6 = "203.0.113.1", "203.0.113.10", "2001:db8::10"
GATEWAY, GATEWAY6 = "203.0.113.2", "2001:db8::2"
NAMES = {"www.example.com": [FAR], "api.example.com": [FAR], "example.org": [FAR],
         "six.example.com": [FAR6], "both.example.com": [FAR, FAR6], "near.example.com": [NEAR],
         "loop.example.com": ["127.0.0.1"], "mixed.example.com": ["127.0.0.1", FAR]}
SHELL = 'echo $CREWRT_RUN; while read -r line; do eval "$line" </dev/null 2>&1; echo "<$?>"; done'


def ip(commands):
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)


def enter_far_side():
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "unshare")
    ip(f"link add far type veth peer name near netns {os.getpid()}\nlink set lo up\nlink set far up\n"
       f"address add {FAR}/24 dev far\naddress add {FAR6}/64 dev far nodad\n"
       f"address add {GATEWAY}/24 dev far\naddress add {GATEWAY6}/64 dev far nodad\n")


@functools.cache
def certificates():
    """An authority, its certificate for the lab's hosts, one for another name, and a self-signed one."""
    folder = tempfile.TemporaryDirectory()
    right = ",".join([f"DNS:{name}" for name in NAMES] + [f"IP:{FAR}", "IP:127.0.0.1"])
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, more in {"ca": "", "right": f"{signed} -addext subjectAltName={right}",
                       "misnamed": f"{signed} -addext subjectAltName=DNS:other.example.com",
                       "untrusted": f"-addext subjectAltName={right}"}.items():
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
                       f"-subj /CN={name} -keyout {name}.key -out {name}.pem {more}".split(),
                       cwd=folder.name, check=True, capture_output=True)
    return folder


class NetLab(Lab):
    def setUp(self):
        super().setUp()
        self.assertLessEqual({route["dev"] for route in self.routes()}, {"lo"}, "the network is not private")
        self.far_side = ThreadPoolExecutor(1)  # its thread lives in the other namespace
        self.addCleanup(self.far_side.shutdown)
        self.far_side.submit(enter_far_side).result()
        self.addCleanup(ip, "link delete near\n")
        ip(f"link set near up\naddress add {NEAR}/30 dev near\naddress add 2001:db8::1/126 dev near nodad\n"
           f"route add 203.0.113.0/24 via {GATEWAY}\nroute add 2001:db8::/64 via {GATEWAY6}\n")
        bound = self.far_side.submit(socket.socket, type=socket.SOCK_DGRAM).result()
        bound.bind((FAR, 53))
        self.dns = netservers.NameServer(bound, NAMES)
        self.addCleanup(self.dns.close)
        self.replace_in_etc("resolv.conf", f"nameserver {FAR}\n")
        self.ca = shutil.copy(Path(certificates().name, "ca.pem"), self.ws)
        shutil.copy(Path(__file__).with_name("netclient.py"), self.ws)

    @staticmethod
    def routes():
        return json.loads(subprocess.check_output(["ip", "-json", "route", "show", "table", "all"]))

    def replace_in_etc(self, name, text):
        path, saved = Path("/etc", name), Path("/etc", name + ".saved")
        if os.path.lexists(path):
            shutil.move(path, saved)
            self.addCleanup(saved.replace, path)
        path.write_text(text)
        path.chmod(0o644)

    def server(self, listener, handler, certificate=None):
        tls = None
        if certificate:
            tls, stem = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), f"{certificates().name}/{certificate}"
            tls.load_cert_chain(stem + ".pem", stem + ".key")
        server = netservers.Server(listener, handler, tls)
        self.addCleanup(server.close)
        return server

    def far(self, port, handler=netservers.Web, certificate=None, address="::"):
        """Starts a server in the other namespace."""
        listener = self.far_side.submit(socket.create_server, (address, port), family=socket.AF_INET6,
                                        backlog=4096, dualstack_ipv6=True).result()
        return self.server(listener, handler, certificate)

    def near(self, handler=netservers.Web, address="127.0.0.1", certificate=None):
        """Starts a server on the host, on a free port."""
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, 0), family=family, backlog=4096)
        return self.server(listener, handler, certificate)

    def call(self, *args, **more):
        """A helper that crashes, or that a sanitizer stops, must not pass for a refusal."""
        result = super().call(*args, **more)
        self.assertNotIn("helper died", result.stderr or "")
        return result

    def log(self):
        """The latest run's log."""
        result = self.call(self.argv("--json", verb="log"))
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def logged(self, *fields):
        return [tuple(line.get(field) for field in fields) for line in self.log()]

    def paused(self, code, *options, **more):
        """Starts Python inside, and returns at its pause() with the run and the helper's folder in /proc."""
        run = self.spawn([*self.argv(*options, **more), "--", "sh", "-c", python(code)], text=True,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if run.stdout.readline() != "paused\n":
            self.fail(run.communicate()[1])
        return run, helper_of(run.pid)

    def step(self, run):
        """Lets it go on to its next pause()."""
        print(file=run.stdin, flush=True)
        if run.stdout.readline() != "paused\n":
            self.fail(run.communicate()[1])

    def resume(self, run, helper_dies=False):
        out, err = run.communicate("\n", timeout=120)
        self.assertEqual(run.returncode, 0, err)
        self.assertEqual("helper died" in err, helper_dies, err)
        return out.strip(), err


class LiveLab(NetLab):
    """For runs that are asked one thing after another."""

    def start(self, *options, **names):
        """Starts a shell inside, for ask()."""
        run = self.spawn([*self.argv(*options, **names), "--", "sh", "-c", SHELL], text=True,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        run.id = run.stdout.readline().strip() or self.fail(run.communicate()[1])
        return run

    def ask(self, run, line):
        """Runs a line in that shell, and returns whether it succeeded, and its output."""
        print(line, file=run.stdin, flush=True)
        out = ""
        while not (end := re.search(r"<(\d+)>\n$", out)):
            out += run.stdout.readline() or self.fail(run.communicate()[1])
        self.assertNotEqual(end[1], "127", out)
        return end[1] == "0", out[:end.start()].strip()

    def does(self, run, line):
        worked, out = self.ask(run, line)
        self.assertTrue(worked, out)
        return out

    def fails(self, run, line):
        worked, out = self.ask(run, line)
        self.assertFalse(worked, f"{line}: {out}")
        return out

    def grant(self, run, *options):
        return self.ok(self.crewrt("grant", run.id, *options))

    def not_granted(self, run, *options, naming):
        result = self.crewrt("grant", run.id, *options)
        self.assertEqual((result.returncode, result.stdout), (125, ""), result.stderr)
        self.assertIn(naming, result.stderr)
        return result.stderr

    def lock(self, text):
        self.policy(f"[paths]\ndata-root = {self.data}\n[policy]\n{text}\n")


def python(code):
    """A script that runs Python with netclient's names."""
    return "exec python3 -c " + shlex.quote("from netclient import *\n" + textwrap.dedent(code))


def status_of(process):
    lines = (process / "status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def helper_of(launcher):
    for process in Path("/proc").glob("[0-9]*"):
        try:
            status = status_of(process)
        except OSError:
            continue
        if status["Name"] == "crewrt-proxy" and status["PPid"] == str(launcher):
            return process
    return None


def allow(*entries):
    return [word for entry in entries for word in ("--allow-host", entry)]
