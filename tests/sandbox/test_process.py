"""The command as a process: its arguments, environment, privileges, signals and end."""
import errno
import os
import platform
import re
import shutil
import signal
import socket
import subprocess
import time
import unittest
from pathlib import Path

from lab import SOURCE, USER, Lab, needs, needs_root, wait_for


def survivors():
    """The live processes of any sandbox, and any crewrt."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
        except (OSError, ValueError):
            continue
        if status["State"][0] != "Z" and (status["Name"].startswith("crewrt") or "\t" in status["NSpid"]):
            found.append(status["Name"])
    return found


class Start(Lab):
    def test_arguments_arrive_byte_for_byte_and_nothing_is_said(self):
        words = ["a b", "", "$HOME", "--repo", "é*", "new\nline", "x" * 100000]
        result = self.crewrt("run", "printf", "%s|", *words)
        self.assertEqual((result.stdout, result.stderr), ("|".join(words) + "|", ""))
        self.assertEqual(self.host(self.line() + "printf %s \"$(printf '\\377')\" | od -An -tx1"), "ff")
        self.assertEqual(self.host(self.line() + "sh -c 'echo $#' - $(seq 100000)"), "100000")

    def test_exit_statuses(self):
        self.host("printf '#!/no/such\n' >orphan; echo 'exit 5' >plain; chmod +x orphan plain;"
                  "mkdir ~/hidden; cp /bin/true ~/hidden/tool")
        for command, status, naming in ((["sh", "-c", "exit 7"], 7, None),
                                        (["sh", "-c", "exit 125"], 125, None),
                                        (["sh", "-c", "kill -9 $$"], 137, None),
                                        (["sh", "-c", "kill -USR1 $$"], 138, None),
                                        (["./plain"], 5, None),
                                        (["./file"], 126, "./file"),
                                        (["/usr"], 126, "/usr"),
                                        (["./orphan"], 127, "./orphan"),
                                        (["no-such-tool"], 127, "no-such-tool"),
                                        ([self.home / "hidden/tool"], 127, f"--read {self.home}/hidden")):
            with self.subTest(command):
                result = self.crewrt("run", "--", *command)
                self.assertEqual((result.returncode, result.stdout), (status, ""))
                self.assertRegex(result.stderr, f"^crewrt: .*{naming}" if naming else r"\A\Z")

    def test_the_environment_is_an_allowlist(self):
        env = {"TOKEN": "hunter2", "TZ": "UTC", "LC_TIME": "C", "PASSED": "yes"}
        options = ("--env", "PASSED", "--env", "SET=a=b")
        inside = dict(line.split("=", 1) for line in self.can("env", *options, env=env).splitlines())
        self.assertEqual([inside.get(name) for name in (*env, "SET", "CREWRT_REPO", "CREWRT_AGENT")],
                         [None, "UTC", "C", "yes", "a=b", "a", "dev"])
        self.assertNotEqual(inside["CREWRT_RUN"], self.can("echo $CREWRT_RUN"))

    def test_nothing_else_can_be_read_back_from_proc(self):
        search = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -a hunte[r]2"
        self.can(search, "--env", "TOKEN", env={"TOKEN": "hunter2"})
        self.cannot(search, "-o", "network.upstream=http://me:hunter2@proxy.example.com",
                    env={"TOKEN": "hunter2"})
        for script in ("cat /proc/1/environ", "exec 3</proc/1/mem", "ls /proc/1/fd/", "cat /proc/1/exe"):
            self.cannot(script)

    def test_the_command_and_init_get_the_callers_cpus(self):
        cpus = sorted(os.sched_getaffinity(0))
        for chosen in (cpus, cpus[:2], cpus[-1:]):
            taskset = f"taskset -c {','.join(map(str, chosen))} "
            show = "grep -h Cpus_allowed_list /proc/self/status"
            self.assertEqual(self.host(f"{taskset}{self.line()}{show} /proc/1/status").splitlines(),
                             [self.host(taskset + show)] * 2)

    def test_only_the_standard_descriptors_pass(self):
        listing = self.line("--status-fd", "9") + "sh -c 'ls /proc/$$/fd' 7<$D/repos/b/file 9>/dev/null"
        self.assertEqual(self.host(listing).split(), ["0", "1", "2"])
        self.assertEqual(self.host(self.line() + "sh -c 'readlink /proc/$$/fd/0' <&-"), "/dev/null")

    def test_outputs_can_be_reopened_and_inputs_not_for_writing(self):
        self.assertEqual(self.host(self.line() + "sh -c 'echo out >/dev/stdout' >$L/out; cat $L/out"), "out")
        self.assertEqual(self.host(self.line() + "sh -c 'cat /dev/stdin; echo bad >/dev/stdin || :' <$L/out;"
                                   "cat $L/out"), "out\nout")

    def test_a_reader_sees_the_end_when_the_command_ends(self):
        self.assertEqual(self.host(self.line() + "yes | head -1"), "y")

    def test_the_callers_umask_limits_and_ignored_signals_hold(self):
        report = "sh -c 'umask; ulimit -Sn; grep -E \"^Sig(Blk|Ign)\" /proc/self/status'"
        setting = "umask 027; ulimit -Sn 200; trap '' HUP; "
        self.assertEqual(self.host(setting + self.line() + report), self.host(setting + report))

    @needs_root
    def test_a_uid_without_a_passwd_entry(self):
        subprocess.run(["chown", "-R", "54321:54321", self.root], check=True)
        stranger = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
        for home in (str(self.home), "/"):
            self.assertEqual(self.can("touch x ~/x $BUN_INSTALL/x; id -u", as_user=stranger,
                                      env={"HOME": home}), "54321")


class Privileges(Lab):
    def status(self, **more):
        lines = self.can("cat /proc/self/status", **more).splitlines()
        fields = dict(line.split(":\t") for line in lines if ":\t" in line)
        return [int(fields[name], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb",
                                                   "NoNewPrivs", "Seccomp")]

    def test_there_are_none(self):
        self.assertEqual(self.status(), [0, 0, 0, 0, 0, 1, 2])
        self.assertEqual(self.can("id -u; id -g").split(), [str(USER.pw_uid), str(USER.pw_gid)])
        self.assertRegex(self.can("grep CapPrm /proc/1/status"), r"\t0+$")

    @needs_root
    def test_root_has_none(self):
        subprocess.run(["chown", "-R", "0:0", self.root], check=True)
        self.assertEqual(self.status(as_user=[]), [0, 0, 0, 0, 0, 1, 2])

    def test_every_namespace_is_new(self):
        links = "cd /proc/self/ns; readlink user mnt pid ipc uts cgroup net"
        outside = self.host(links).split()
        self.assertEqual(set(outside) & set(self.can(links).split()), set())
        self.assertEqual(set(outside) & set(self.can(links, network="host").split()), {outside[-1]})
        self.assertEqual(self.can("cat /proc/1/net/dev"), self.can("cat /proc/self/net/dev"))

    def test_none_has_its_own_loopback_and_host_the_hosts(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
            connect = f"python3 -c 'import socket; socket.create_connection((None, {port}))'"
            self.can(connect, network="host")
            self.cannot(connect)
        self.can("python3 -c 'import socket as s; l = s.create_server((\"127.0.0.1\", 0));"
                 "s.create_connection(l.getsockname())'")

    def calls(self, *options, flags=()):
        self.host(f"cc {' '.join(flags)} -o calls calls.c")
        lines = self.can("./calls", *options).splitlines()
        return {name: int(number) for name, number in map(str.split, lines)}

    def check_filter(self, *flags):
        shutil.copy(SOURCE / "tests/sandbox/calls.c", self.ws)
        inside = self.calls(flags=flags)
        outside = {name: int(number) for name, number in map(str.split, self.host("./calls").splitlines())}
        expected = {"getpid": 0, "tcgets": errno.EBADF, "clone3": errno.ENOSYS, "vsock": errno.EAFNOSUPPORT,
                    "vsock-high": errno.EAFNOSUPPORT, "file_getattr": outside["file_getattr"]}
        self.assertEqual(inside, {name: expected.get(name, errno.EPERM) for name in outside})
        for name in ("mount", "open_tree", "setns", "clone", "unshare", "vsock", "tiocsti", "tioclinux"):
            self.assertNotEqual(inside[name], outside[name], name)

    @needs("cc")
    def test_the_filter(self):
        self.check_filter()

    @needs("cc")
    @unittest.skipUnless(platform.machine() == "x86_64" and os.path.exists("/usr/lib32/libc.a"),
                         "no 32-bit C library")
    def test_the_filter_covers_32_bit_programs(self):
        self.check_filter("-m32", "-static")

    @needs("cc")
    def test_the_policy_adjusts_the_filter(self):
        shutil.copy(SOURCE / "tests/sandbox/calls.c", self.ws)
        got = self.calls("-o", "process.allow-syscall=setns", "-o", "process.allow-syscall=ioctl")
        self.assertEqual((got["setns"], got["tiocsti"], got["bpf"]), (errno.EBADF, errno.EPERM, errno.EPERM))
        allowed = self.calls("-o", "process.allow-syscall=open_tree")
        self.assertNotEqual(allowed["open_tree_attr"], errno.EPERM)
        self.can("mkdir made")
        self.cannot("mkdir other", "-o", "process.deny-syscall=mkdir", "-o", "process.deny-syscall=mkdirat")
        for name in ("landlock_restrict_self", "recvmsg", "chdir", "prlimit64"):
            self.can("true", "-o", f"process.deny-syscall={name}")

    def test_nesting_allows_namespaces_and_uncovers_nothing(self):
        nesting = ("-o", "process.nesting=yes")
        self.cannot("unshare -U true")
        self.can("unshare -Urm mount -t tmpfs t /tmp", *nesting)
        for script in ("umount -l $D; cat $D/repos/b/file", "mount -o remount,bind,rw /opt; touch $L/x",
                       "mount --bind /opt /mnt; ls /mnt/*/data/repos/b", "umount -l /proc"):
            self.cannot(f"unshare -Urm sh -ec '{script}'", *nesting)

    @needs("cc")
    def test_user_nesting_allows_every_namespace_but_that_of_mounts(self):
        user = ("-o", "process.nesting=user")
        self.can("unshare -Urpn --fork --root=/ true", *user)
        self.cannot("unshare -Urm --propagation unchanged true", *user)
        self.cannot("unshare -Ur unshare -m --propagation unchanged true", *user)
        self.can("unshare -Ur unshare -m --propagation unchanged true", "-o", "process.nesting=TRUE")
        shutil.copy(SOURCE / "tests/sandbox/calls.c", self.ws)
        self.assertEqual(self.calls(*user), {**self.calls(), "clone": errno.EINVAL, "unshare": errno.EINVAL})
        self.assertIs(self.explain(*user)["process"]["nesting"], False)
        self.refused("-o", "process.nesting=some", naming="choose from no, user, yes")

    @needs("gdb", "strace")
    def test_debuggers_work(self):
        self.assertIn("exit_group", self.can("strace -f true 2>&1"))
        self.assertIn("exited normally", self.can("gdb -q -batch -ex run /bin/true"))
        self.cannot("strace -p 1")

    def test_limits(self):
        self.assertEqual(self.can("ulimit -Hn; ulimit -Sn", "-o", "process.max-open-files=50"), "50\n50")
        self.can("yes | cat | head -n 1", "-o", "process.max-processes=4")
        self.cannot("yes | cat | cat | head -n 1", "-o", "process.max-processes=4")


class End(Lab):
    def test_each_signal_arrives_once(self):
        count = ("import signal as s, sys; names = [s.SIGTERM, s.SIGINT, s.SIGHUP, s.SIGQUIT, s.SIGUSR1, "
                 "s.SIGUSR2, s.SIGWINCH]; s.pthread_sigmask(s.SIG_BLOCK, names); print(flush=True)\n"
                 "while True: print(s.sigwait(names).name, flush=True)")
        run = self.running(f"exec python3 -c '{count}'", "-o", "process.kill-after=1s")
        for send in (os.kill, os.killpg):
            for name in ("SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGWINCH"):
                send(run.pid, signal.Signals[name])
                self.assertEqual(run.stdout.readline().strip(), name)
        os.killpg(run.pid, signal.SIGTERM)
        self.assertEqual(run.stdout.read(), "SIGTERM\n")

    def test_term_reaches_everything_inside_with_the_grace(self):
        (self.ws / "worker").write_text("trap 'read x <go; echo $x >saved; exit' TERM; echo;"
                                        "while :; do sleep .1; done 2>/dev/null")
        run = self.running("mkfifo go; setsid sh worker & wait", "-o", "process.kill-after=60s")
        run.terminate()
        self.host("echo late >go")
        self.assertEqual((run.wait(30), run.stderr.read()), (128 + signal.SIGTERM, ""))
        self.assertEqual((self.ws / "saved").read_text(), "late\n")

    def test_what_ignores_term_is_killed_after_the_grace(self):
        run = self.running("trap '' TERM; echo; sleep 60", "-o", "process.kill-after=1s")
        run.terminate()
        self.assertEqual(run.wait(30), 128 + signal.SIGKILL)

    def test_a_signal_that_ends_the_command_gives_its_status(self):
        run = self.running("echo; exec sleep 60")
        run.terminate()
        self.assertEqual(run.wait(30), 128 + signal.SIGTERM)

    def test_no_signal_leaves(self):
        inside = "sh -c 'trap \"echo in\" USR1; kill -USR1 0 -1'"
        script = f"trap 'echo hit' USR1; {self.line()}{inside}; echo on"
        self.assertEqual(self.call(["sh", "-c", script]).stdout.split(), ["in", "on"])

    def test_init_cannot_be_killed_or_stopped(self):
        self.assertEqual(self.can("kill -KILL 1 || :; kill -STOP 1 || :; echo on"), "on")

    def test_orphans_are_reaped(self):
        self.can("orphan=$(sh -c 'true & echo $!'); while test -e /proc/$orphan; do sleep .01; done",
                 "--timeout", "30s")

    def test_nothing_outlives_the_command(self):
        run = self.running("setsid sh -c 'trap \"\" TERM HUP; sleep 600' & echo; read x")
        self.assertIn("sh", survivors())
        self.ok(self.finish(run))
        self.assertEqual(survivors(), [])

    def test_one_line_tells_of_what_was_still_running(self):
        self.assertEqual(self.sandbox("sleep 60 & sleep 60 &").stderr,
                         "crewrt: 2 processes were still running when the command ended, "
                         "and were ended too\n")
        self.assertEqual(self.sandbox("true & wait; yes | head -1").stderr, "")

    def test_an_idle_sandbox_wakes_for_nothing(self):
        def switches():
            ours = self.host("pgrep -x crewrt").split()
            self.assertGreater(len(ours), 1)
            tasks = [task for pid in ours for task in Path(f"/proc/{pid}/task").glob("*/status")]
            return [re.findall(r"ctxt_switches:\t(\d+)", task.read_text()) for task in tasks]

        def stays_asleep():
            before = switches()
            time.sleep(0.5)  # Nothing is to happen, so there is no condition to wait for.
            return switches() == before

        self.git_repo(self.ws)
        run = self.running("echo; read x")
        wait_for(stays_asleep, 10)
        self.ok(self.finish(run))

    def test_nothing_outlives_a_killed_crewrt(self):
        run = self.running("setsid sleep 600 & echo; wait")
        run.kill()
        wait_for(lambda: not survivors())

    def test_a_time_out_sends_term_and_then_kill(self):
        result = self.sandbox("trap 'echo term' TERM; while :; do sleep 1 || :; done", "--timeout", "1s")
        self.assertEqual((result.returncode, result.stdout), (124, "term\n"))
        self.assertIn("--timeout", result.stderr)
        self.assertEqual(self.sandbox("exit 3", "--timeout", "1h").returncode, 3)

    def test_a_stopped_command_still_times_out(self):
        self.assertEqual(self.sandbox("kill -STOP $$", "--timeout", "1s").returncode, 124)
