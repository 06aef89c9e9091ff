"""Whatever goes wrong during the set-up, the command either never starts or is fully confined.

CREWRT_FULL=1 fails every system call and not a sample, and makes 10,000 starts against a moving link.
CREWRT_STRIDE=N fails every Nth call of each name.
"""
import collections
import os
import re
import signal
import subprocess
from pathlib import Path

from lab import FIXTURES, USER, Lab, needs, wait_for
from repolab import RepoLab

FULL = bool(os.environ.get("CREWRT_FULL"))
STRIDE = int(os.environ.get("CREWRT_STRIDE", 1 if FULL else 24))
NAMESPACES = [os.readlink(f"/proc/self/ns/{name}") for name in "user mnt pid ipc uts cgroup net".split()]
PROBE = ["python3", "-IS", FIXTURES / "breaches.py", *NAMESPACES]
POLICY = """
[filesystem]
deny = ${workspace}/conf/secret
deny = ${workspace}/**/.env
deny = ${workspace}/link
protect = ${workspace}/file
private = ~/kit
private = ~/kit.conf
private = ${workspace}/out
scrubbed = ~/npmrc
scrubbed = ${workspace}/npmrc
[process]
timeout = 10m
max-open-files = 100
deny-syscall = sched_yield
"""
# These cannot fail, or fail only along with malloc. The last is a sanitizer's, and not crewrt's.
UNFAILING = re.compile(r"get(e?[ug]id|p?pid|tid)|umask|exit.*|brk|m(un|re)?map|mprotect|madvise|wait4"
                       r"|sigaltstack")
SWAPPER = """
import ctypes, sys, time
while ctypes.CDLL(None).renameat2(-100, sys.argv[1].encode(), -100, sys.argv[2].encode(), 2) == 0:
    time.sleep(0.0002)
"""


class Confined(Lab):
    def setUp(self):
        super().setUp()
        self.git_repo(self.ws)
        self.host("mkdir conf app; touch conf/secret app/.env linked included hook ~/key $L/input;"
                  "ln -s linked link; ln -s ../../hook .git/hooks/pre-commit;"
                  "git config include.path ../included;"
                  "mkdir ~/kit out; touch ~/kit/file ~/kit.conf; echo _auth=invented | tee ~/npmrc npmrc")
        copied = ".git/config .git/hooks included out ~/kit ~/kit.conf"
        self.originals = self.host(f"stat -c %d-%i {copied}").split()
        self.policy(POLICY)
        self.env["SECRET"] = "invented"

    def start(self, *prefix, argv=None):
        with open(self.root / "input") as given, open(self.root / "input") as stray:
            argv = [*self.argv(network="public"), "--"] if argv is None else argv
            return self.spawn([*prefix, *argv, *PROBE, *self.originals], stdin=given, text=True,
                              pass_fds=[stray.fileno()], stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def outcome(self, run, allowed=()):
        """Whether the command started. Its messages are left in self.said."""
        out, self.said = run.communicate(timeout=60)
        self.assertNotIn("Sanitizer", self.said)
        self.said = re.sub(r".*commondir would make git read.*quarantine.*\n", "", self.said)
        breaches, planted = set(out.split()), self.ws / ".git/commondir"
        if planted.exists():
            planted.unlink()
            # A fault can strike the last check too, and then the user must be told.
            if not (run.returncode == 125 and re.search("last check|watching could not", self.said)):
                breaches.add("commondir")
        if out:
            self.assertEqual(breaches, {"started", *allowed}, self.said)
        else:
            self.assertIn(run.returncode, (125, 126, 127), self.said)
            self.assertRegex(self.said, r"(?m)^crewrt: (?!warning)|the run was ended")
        return bool(out)

    def works(self, *prefix, allowed=(), **more):
        run = self.start(*prefix, **more)
        self.assertEqual((self.outcome(run, allowed), run.returncode), (True, 0), self.said)

    def remove(self, paths):
        """Overlayfs leaves work folders that are closed to their owner."""
        self.host(f"chmod -Rf u+rwx {paths} || :; rm -rf {paths}")

    def mount(self, *arguments):
        subprocess.run(["mount", *arguments], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", arguments[-1]], check=True)


@needs("strace", "git")
class SystemCalls(Confined):
    """strace counts calls in each process apart, and would fail the Nth of them all. So to fail one
    in a child alone, a first strace stops it at its first call, and a second takes over from there."""

    def strace(self, *options):
        return ["strace", "-o", self.root / "trace", *options]

    def calls(self, depth):
        """The names of the calls of the launcher (0), init up to its loop (1), or the command (2)."""
        self.works(*self.strace("-f"))
        by_pid = collections.defaultdict(list)
        for pid, name in re.findall(r"(?m)^(\d+) +(\w+)\(", (self.root / "trace").read_text()):
            by_pid[pid].append(name)
        calls = list(by_pid.values())[depth]
        last = ["exit_group", "p?poll", "execve"][depth]
        return calls[:next(at for at, name in enumerate(calls) if re.fullmatch(last, name)) + (depth == 2)]

    def faults(self, calls, start=0):
        """(name, N) for the Nth call of each name. A sample has the first, the last and a few between."""
        seen, totals = collections.Counter(calls[:start]), collections.Counter(calls)
        for name in calls[start:]:
            seen[name] += 1
            is_chosen = (seen[name] - 1) % STRIDE == 0 or seen[name] == totals[name]
            if is_chosen and not UNFAILING.fullmatch(name):
                yield name, seen[name]

    def launcher_faults(self, calls, start):
        """strace skips a call that it fails, but Linux frees a descriptor even when close fails. A skipped
        one would keep the launcher's own lock. In its children it stays a test, of stray descriptors."""
        return (fault for fault in self.faults(calls, start) if fault[0] != "close")

    def try_each(self, faults, start, then=lambda: None):
        counts = collections.Counter()
        for name, number in list(faults):
            with self.subTest(call=name, number=number):
                counts[self.outcome(start(f"--inject={name}:error=ENOMEM:when={number}"))] += 1
                then()
        print(f"# {counts[False]} faults stopped the run, and after {counts[True]} it was confined")
        self.assertTrue(counts[False] and counts[True], counts)
        self.works()

    def next_stop(self, trace):
        """The process that strace next reports as stopped."""
        return int(next(line for line in trace if "stopped by SIGSTOP" in line).split()[0])

    def start_stopped(self, first_call, depth):
        """Returns the run, and its descendant at `depth`: stopped after its first call, and not traced."""
        with open(os.open(self.root / "pipe", os.O_RDWR)) as trace:
            run = self.start("strace", "-DD", "-I1", "-f", "-o", self.root / "pipe", f"--trace={first_call}",
                             f"--inject={first_call}:signal=STOP:when=1")
            while generations(run.pid, pid := self.next_stop(trace)) != depth:
                os.kill(pid, signal.SIGCONT)
            end_tracer(pid)
        return run, pid

    def try_each_in_child(self, depth):
        def start(injection):
            run, pid = self.start_stopped(first, depth)
            with open(os.open(self.root / "pipe", os.O_RDWR)) as trace:
                self.spawn(["strace", "-q", "-b", "execve", "-o", self.root / "pipe", "-p", pid, injection,
                            f"--trace={re.split('[=:]', injection)[1]}"], as_user=[],
                           stderr=subprocess.DEVNULL)
                next(line for line in trace if "stopped by SIGSTOP" in line)
                os.kill(pid, signal.SIGCONT)
                run.wait(60)
            return run

        self.host("mkfifo $L/pipe")
        self.works()
        first, *calls = self.calls(depth)
        if not UNFAILING.fullmatch(first):
            self.outcome(self.start(*self.strace("-f", f"--inject={first}:error=ENOMEM:when=1")))
        self.try_each(self.faults(calls), start)

    def test_the_probe_sees_every_breach_without_a_sandbox(self):
        names = re.findall(r'"([\w-]+)": lambda', (FIXTURES / "breaches.py").read_text())
        self.works(argv=[], allowed=[*names, "commondir"])

    def test_each_call_of_the_launcher(self):
        self.works()
        calls = self.calls(0)
        main = calls.index("fcntl")  # before it, the dynamic loader speaks for itself
        self.try_each(self.launcher_faults(calls, main), lambda fault: self.start(*self.strace(fault)))

    def test_each_call_that_makes_the_state_on_a_first_run(self):
        def start(fault):
            self.remove("$D/state-* $D/cache")
            return self.start(*self.strace(fault))

        calls = self.calls(0)
        self.try_each(self.launcher_faults(calls, calls.index("mkdirat")), start, then=self.works)

    def test_a_launcher_that_fails_after_the_command_began_still_looks(self):
        """The delay lets the command run before the launcher has heard that it started."""
        calls = self.calls(0)
        poll = next(name for name in calls if re.fullmatch("p?poll", name))
        late = f"--inject={poll}:delay_enter=1000000:when=1"
        ran = [self.outcome(self.start(*self.strace(late, f"--inject=recvmsg:error=ENOMEM:when={number}")))
               for number in range(1, calls.count("recvmsg") - 1)]
        self.assertIn(True, ran)

    def test_each_call_of_init(self):
        self.try_each_in_child(1)

    def test_each_call_of_the_command_before_exec(self):
        self.try_each_in_child(2)

    def test_without_landlock_only_its_own_layer_is_missing(self):
        for error in ("ENOSYS", "EOPNOTSUPP"):
            self.works(*self.strace("-f", f"--inject=landlock_create_ruleset:error={error}"),
                       allowed=["input"])

    def test_older_landlock(self):
        self.works(*self.strace("-f", "--trace=landlock_create_ruleset"))
        newest = int(re.search(r"VERSION\) += (\d+)", (self.root / "trace").read_text())[1])
        for abi in range(1, newest + 1):
            with self.subTest(abi=abi):
                self.works(*self.strace("-f", f"--inject=landlock_create_ruleset:retval={abi}:when=1"),
                           allowed=["input"] if abi == 1 else [])


@needs("strace", "git")
class GitFolders(RepoLab):
    def test_a_look_that_fails_is_never_taken_for_an_empty_place(self):
        """Inside a larger repository, which a missed .git would make the workspace."""
        self.submodule("lib")
        self.host("git init -q ..; touch ../outer hook lib/hook; git worktree add -q inner;"
                  "git mv .gitmodules undeclared; ln -s ../../hook .git/hooks/pre-commit;"
                  "ln -s $W/lib/hook .git/modules/lib/hooks/pre-commit")
        files = "../outer hook lib/hook lib/.git .git/config .git/modules/lib/config .git/modules/lib/hooks"
        originals = "|".join(self.host(f"stat -c %d-%i {files}").split())
        probe = ["sh", "-c", f"for f in {files}; do case $(stat -Lc %d-%i $f) in {originals})"
                 " test ! -w $f || echo $f; esac; done; echo started"]
        self.assertEqual(self.call(probe).stdout.split(), [*files.split(), "started"])
        argv = self.argv("--data-root", self.root / "state", "--", *probe, repo=None)

        def run(*options):
            return self.call(["strace", "-yo", self.root / "trace", *options, *argv])

        for _ in range(2):  # the first makes the state
            self.assertEqual(run().stdout, "started\n")
        seen, statuses = collections.Counter(), set()
        for name, rest in re.findall(r"(?m)^(\w+)\((.*)", (self.root / "trace").read_text()):
            seen[name] += 1
            if str(self.ws) in re.sub("AT_FDCWD<.*?>", "", rest) and name not in ("execve", "close"):
                result = run(f"--inject={name}:error=EIO:when={seen[name]}")
                statuses.add(result.returncode)
                with self.subTest(call=name, arguments=rest):
                    self.assertIn((result.returncode, result.stdout), ((0, "started\n"), (125, "")))
        self.assertEqual(statuses, {0, 125})


def status_field(pid, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def generations(ancestor, pid):
    return 0 if pid == ancestor else 1 + generations(ancestor, status_field(pid, "PPid"))


def end_tracer(pid):
    tracer = status_field(pid, "TracerPid")
    os.kill(tracer, signal.SIGTERM)
    wait_for(lambda: not Path(f"/proc/{tracer}").exists())


@needs("git")
class Disks(Confined):
    def test_a_data_root_that_fills_up_at_any_point(self):
        small = self.root / "small"
        small.mkdir()
        self.mount("-t", "tmpfs", "-o", f"mode=755,uid={USER.pw_uid}", "small", small)
        self.policy(f"[filesystem]\ndeny = {self.data}", "60-others.ini")
        argv = [*self.argv("--data-root", small / "data", network="public"), "--"]
        started = set()
        for limit in [*(f"nr_inodes={count}" for count in range(3, 200, 1 if FULL else 6)), "size=4k"]:
            with self.subTest(limit):
                self.remove(f"{small}/*")
                self.host(f"head -c 4096 /dev/zero >{small}/filler")
                # The kernel lets go of the last sandbox's files a moment after its end.
                shrink = ["mount", "-o", f"remount,{limit}", small]
                wait_for(lambda: subprocess.run(shrink, stderr=subprocess.DEVNULL).returncode == 0)
                started.add(self.outcome(self.start(argv=argv)))
                self.assertRegex(self.said, "^$|No space left on device")
                subprocess.run(["mount", "-o", "remount,nr_inodes=1000,size=1m", small], check=True)
                self.works(argv=argv)
                self.assertEqual(self.said, "")
        self.assertEqual(started, {True, False})

    def test_a_read_only_home(self):
        self.mount("--bind", "-o", "ro", self.home, self.home)
        self.works()
        self.policy(f"[filesystem]\ndeny = {self.data}", "60-others.ini")
        argv = [word for word in self.argv() if word not in ("--data-root", str(self.data))] + ["--"]
        self.assertFalse(self.outcome(self.start(argv=argv)))
        self.assertRegex(self.said, "Read-only file system.*--data-root")
        self.env["XDG_DATA_HOME"] = f"{self.root}/share"
        self.works(argv=argv)
        self.assertRegex(self.said, "throwaway cache.*Read-only file system")


class MovingLinks(Lab):
    def test_a_path_that_is_swapped_for_a_link_never_shows_the_other_repo(self):
        """The swaps stand for another run in the same workspace."""
        self.host("mkdir -p d/moving/sub $D/repos/b/sub; ln -s $D/repos/b d/link;"
                  "echo mine | tee d/moving/file d/moving/sub/file; echo theirs >$D/repos/b/sub/file")
        self.can("true")
        swapper = self.spawn(["python3", "-c", SWAPPER, "d/moving", "d/link"])
        ways = [[*rules, option, f"{self.ws}/d/{path}"]
                for path in ("moving", "moving/sub")
                for rules, option in (([], "--workspace"), (["--deny", "d"], "--write"),
                                      (["--deny", "d"], "--read"))]
        script = ("for d in . $W/d/* $W/d/*/sub $D/repos/b $D/repos/b/sub; do"
                  " if read x <$d/file; then echo $x; fi; done 2>/dev/null")
        statuses = collections.Counter()
        while statuses.total() < (10000 if FULL else 300) or len(statuses) < 2:
            result = self.sandbox(script, *ways[statuses.total() % len(ways)])
            self.assertNotIn("theirs", result.stdout, result.args)
            self.assertIn(result.returncode, (0, 125), result.stderr)
            self.assertIsNone(swapper.poll())
            statuses[result.returncode] += 1
        print(f"# {statuses[0]} runs started, and {statuses[125]} were refused")
        self.assertIn("theirs", self.can(script, "--read", self.other))
