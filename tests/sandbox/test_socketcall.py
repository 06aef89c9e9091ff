"""32-bit programs get their sockets from init, through the one seccomp listener that a process can have."""
import errno
import os
import platform
import unittest

from lab import CREWRT, SOURCE, Lab, needs

WORKS = {"server": 0, "client": 0, "unix": 0, "vsock": errno.EAFNOSUPPORT, "raw": errno.EPERM,
         "fault": errno.EFAULT, "flags": 1, "connected": 1}
# Runs its arguments under a filter whose listener stays open.
LISTENER = """
import ctypes, subprocess, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
assert seccomp.seccomp_arch_add(rules, seccomp.seccomp_arch_resolve_name(b"x86")) == 0
assert seccomp.seccomp_rule_add(rules, 0x7fc00000, seccomp.seccomp_syscall_resolve_name(b"acct"), 0) == 0
assert seccomp.seccomp_load(rules) == 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


@needs("cc")
@unittest.skipUnless(platform.machine() == "x86_64" and os.path.exists("/usr/lib32/libc.a"),
                     "no 32-bit C library")
class Socketcall(Lab):
    def setUp(self):
        super().setUp()
        self.host(f"cc -m32 -static -o sockets {SOURCE}/tests/sandbox/socketcall.c")

    def results(self, text):
        return {name: int(number) for name, number in map(str.split, text.splitlines())}

    def test_every_family_but_vsock_works(self):
        for options in ((), ("-o", "process.nesting=user"), ("--network", "host"), ("--learn",),
                        ("--learn", "-o", "process.nesting=yes")):
            self.assertEqual(self.results(self.can("./sockets", *options)), WORKS, options)
        self.assertEqual(self.results(self.can("./sockets", "-o", "process.deny-syscall=socket"))["client"],
                         errno.EPERM)

    def test_an_inner_network_gets_no_socket_of_the_outer_one(self):
        user = ("-o", "process.nesting=user")
        self.assertEqual(self.results(self.can("unshare -Ur ./sockets", *user)), WORKS)
        self.assertEqual(self.results(self.can("unshare -Urn ./sockets", *user))["client"], errno.EACCES)

    def test_full_nesting_leaves_the_listener_to_a_sandbox_inside(self):
        nesting = ("-o", "process.nesting=yes")
        self.assertEqual(self.results(self.can("./sockets", *nesting))["vsock"], errno.EAFNOSUPPORT)
        self.can(f"{CREWRT} run --network none --learn true", *nesting)
        self.assertIn("connected 1", self.can("./sockets", *nesting, "-o", "process.allow-syscall=socket"))

    def test_where_the_listener_is_taken_vsock_stays_refused(self):
        outer = ["python3", "-c", LISTENER]
        got = self.results(self.ok(self.call([*outer, *self.argv("./sockets")])))
        self.assertEqual((got["vsock"], got["client"]), (errno.EAFNOSUPPORT, errno.EAFNOSUPPORT))
        result = self.call([*outer, *self.argv("--learn", "true")])
        self.assertEqual(result.returncode, 125)
        self.assertIn("run without --learn", result.stderr)
