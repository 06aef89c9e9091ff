"""crewrt exec"""
import os
import shlex
import signal
import termios

from lab import needs_root, wait_for
from runlab import RunLab
from terminal import PROMPT, Terminal

# Each line shows one layer. Descriptor 0 is a file of the host's, given only for reading.
LAYERS = r"""
readlink /proc/self/ns/* /proc/self/root; pwd; umask; id
cat /proc/self/mountinfo /proc/self/limits /proc/self/cgroup /proc/self/uid_map
grep -E '^(Cap|Seccomp|NoNewPrivs|SigBlk|Cpus_allowed:)' /proc/self/status
env | sort; ls /proc/self/fd
try() { if sh -c "$2" 2>/dev/null >&2; then echo "$1 worked"; else echo "$1 failed"; fi; }
try workspace 'touch $W/made'
try rename 'cd /tmp; mkdir -p a; touch f; python3 -c "import os; os.rename(*os.sys.argv[1:])" f a/f'
try hidden 'cat $D/repos/b/file'
try read-only 'touch $L/made'
try landlock 'echo x >>/proc/self/fd/0'
try nesting 'unshare -U true'
try denied-call 'sync file'
try init 'cat /proc/1/environ'
"""


class Exec(RunLab):
    def exec(self, *words, **more):
        return self.verb("exec", *words, **more)

    def inside(self, run, script):
        """Starts a script, and returns once it has printed a line."""
        child = self.spawn(self.argv(run.id, "sh", "-c", script, verb="exec", repo=None, agent=None),
                           stdin=-1, stdout=-1, stderr=-1, text=True)
        self.assertTrue(child.stdout.readline())
        return child


class Layers(Exec):
    def both(self, *options, **more):
        self.host("echo >$L/input")
        (self.ws / "layers").write_text(LAYERS)
        script = "exec 3<&0; sh layers >first 3<&-; echo $CREWRT_RUN; exec sleep 600"
        with open(self.root / "input") as file:
            run = self.spawn(self.argv(*options, "sh", "-c", script, **more), stdin=file, stdout=-1,
                             text=True,
                             env={"KEPT": "first", "SECRET": "first"}, umask=0o027)
            run.id = run.stdout.readline().strip()
            second = self.ok(self.exec(run.id, "sh", "-c", "sh layers", stdin=file,
                                       env={"KEPT": "second", "SECRET": "second", "TERM": "second"}))
        self.assertEqual(second, (self.ws / "first").read_text().strip())
        self.ok(self.verb("stop", run.id))
        return second

    def test_both_commands_have_every_layer(self):
        seen = self.both("--env", "KEPT", "-o", "process.max-open-files=77", "-o", "process.max-processes=99",
                         "-o", "process.deny-syscall=fsync", network="allowlist")
        for line in ("CapEff:\t0+", "CapBnd:\t0+", "NoNewPrivs:\t1", "Seccomp:\t2", "KEPT=first", "0027",
                     "Max open files +77 +77 .*", "Max processes +100 +100 .*",
                     "0\n1\n2\n3\nworkspace worked",
                     "rename worked",
                     *(f"{what} failed" for what in ("hidden", "read-only", "landlock", "nesting",
                                                     "denied-call", "init"))):
            self.assertRegex(seen, f"(?m)^{line}$")
        self.assertNotIn("SECRET", seen)

    def test_both_lack_what_the_policy_lifts(self):
        seen = self.both("-o", "process.nesting=yes", "--write", self.root / "etc/..//data/repos/b",
                         network="host")
        for what in ("hidden", "landlock", "nesting", "denied-call"):
            self.assertIn(f"{what} worked", seen)

    @needs_root
    def test_as_root(self):
        self.as_user = []
        self.host("chown -R 0:0 $L")
        self.assertRegex(self.both(), "CapEff:\t0+\n")

    def test_neither_a_later_policy_nor_the_record_nor_a_renamed_path_decides(self):
        self.host("mkdir -p ~/deep/out")
        run = self.start("--write", self.home / "deep/out")
        self.policy("[process]\nnesting = yes\n")
        with open(self.state / "runs/+live" / run.id, "a") as record:
            record.write('{"workspace": "/", "nesting": true}\n')
        self.host("mv ~/deep/out ~/deep/moved; mv $W $W.moved; mkdir $W")
        self.assertEqual(self.exec(run.id, "unshare", "-U", "true", cwd="/").returncode, 1)
        self.ok(self.exec(run.id, "touch", "/tmp/x", cwd="/"))


class Use(Exec):
    def test_it_shares_the_sandbox_and_has_its_own_streams_and_status(self):
        run = self.start(first="echo shared >/tmp/mark", script="read x; cat /tmp/answer")
        result = self.exec(run.id, "sh", "-c", "cat /tmp/mark; cat >/tmp/answer; echo oops >&2; exit 7",
                           input="reply")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (7, "shared\n", "oops\n"))
        self.assertEqual(self.exec(run.id, "sh", "-c", "kill -USR1 $$").returncode, 128 + signal.SIGUSR1)
        self.assertEqual(self.exec(run.id, "./file").returncode, 126)
        result = self.exec(run.id, "no-such-tool")
        self.assertEqual((result.returncode, result.stderr),
                         (127, "crewrt: no-such-tool: command not found\n"))
        self.assertEqual(self.ok(self.exec(run.id, "printf", "[%s]", "", "--", "-q", "x" * 100000)),
                         f"[][--][-q][{'x' * 100000}]")
        self.assertEqual(self.ok(self.finish(run)), "reply")

    def test_finding_the_run(self):
        self.host("mkdir sub")
        self.rejected(self.exec("true"), "no sandbox is running in")
        run, other = self.start("--name", "web"), self.start("--name", "echo", repo="b", cwd=self.other)
        show = ("printenv", "CREWRT_RUN")
        for words in ((), ("--",), ("web",), ("web", "--"), (run.id[:-1],), ("--repo", "a")):
            self.assertEqual(self.ok(self.exec(*words, *show)), run.id)
        self.assertEqual(self.ok(self.exec("echo", *show)), other.id)
        self.assertEqual(self.ok(self.exec("--repo", "b", *show)), other.id)
        self.assertEqual(self.ok(self.exec("--", "echo", "x")), "x")
        self.assertEqual(self.ok(self.exec("pwd", cwd=self.ws / "sub")), str(self.ws / "sub"))
        self.assertEqual(self.ok(self.exec("web", "pwd", cwd=self.root)), str(self.ws))
        ended = self.can("echo $CREWRT_RUN")
        for words, naming in (((), "needs a command"), (("web",), "needs a command"),
                              ((ended, "true"), "ended"),
                              (("wbe", "--", "true"), "no run 'wbe'"),
                              (("web", "-q", "true"), "options before")):
            self.rejected(self.exec(*words), naming)
        self.start()
        self.rejected(self.exec("true"), "2 sandboxes")

    def test_a_folder_is_no_input(self):
        folder = os.open(self.root, os.O_RDONLY)
        self.addCleanup(os.close, folder)
        self.rejected(self.exec(self.start().id, "true", stdin=folder), "is a folder")

    def test_signals_reach_it_alone_and_it_dies_with_its_caller(self):
        run = self.start()
        child = self.inside(run, "trap 'exit 9' TERM; echo; sleep 600 >/dev/null & wait")
        child.terminate()
        self.assertEqual(child.wait(), 9)
        child = self.inside(run, "sleep 600 & echo; wait")
        child.kill()
        self.assertEqual(child.stdout.read(), "")
        self.assertEqual(self.finish(run).returncode, 0)

    def test_it_ends_with_the_run(self):
        for end, status in ((self.finish, 137), (lambda run: self.verb("stop", run.id), 143),
                            (lambda run: run.kill(), 137)):
            run = self.start()
            child = self.inside(run, "echo; exec sleep 600")
            end(run)
            self.assertEqual((child.stdout.read(), child.wait()), ("", status))

    def test_a_run_that_is_suspended_or_stopping_takes_none(self):
        run = self.start("--kill-after", "10m", first="trap 'echo' TERM", script="while :; do read x; done")
        run.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, run.pid, os.WSTOPPED)
        self.rejected(self.exec(run.id, "true"), "suspended")
        self.spawn(self.argv(run.id, verb="stop", repo=None, agent=None), stdout=-1)
        run.stdout.readline()
        self.rejected(self.exec(run.id, "true"), "being stopped")

    def test_many_at_once(self):
        run = self.start()
        children = [self.spawn(self.argv(run.id, "sh", "-c", f"exit {i}", verb="exec")) for i in range(40)]
        self.assertEqual([child.wait() for child in children], list(range(40)))


class WithTerminal(Exec):
    def setUp(self):
        super().setUp()
        self.sandboxed = self.start()
        self.terminal = Terminal(self)
        self.start_of_line = shlex.join(self.argv(self.sandboxed.id, "--", verb="exec")) + " "

    def test_a_shell_has_job_control_and_the_size(self):
        t = self.terminal
        before = termios.tcgetattr(t.master)
        t.type(self.start_of_line + "env PS1=in\\>\\  bash --norc --noediting\n")
        t.expect("in> ")
        t.type("tty; stty size\n")
        t.expect(r"/dev/pts/0\r\n24 80\r\n")
        t.resize(30, 100)
        t.type("until stty size | grep 30; do sleep .01; done\n")
        t.expect("30 100")
        t.type("sh -c 'echo $((6*7)); exec sleep 600'\n")
        t.expect("42\r")
        t.type("\x1a")
        t.expect("Stopped")
        t.type("kill -9 %1; wait; sh -c 'echo $((6*8)); exec sleep 600'\n")
        t.expect("48\r")
        t.type("\x03")
        t.expect(r"(?s)\^C.*in> ")
        t.type("exit 3\n")
        t.expect(PROMPT)
        self.assertEqual(t.command("echo $?"), "3")
        self.assertEqual(termios.tcgetattr(t.master), before)
        self.assertEqual(self.finish(self.sandboxed).returncode, 0)

    def test_what_it_leaves_behind_cannot_read_the_caller_s_terminal(self):
        lurk = "trap '' HUP; exec 3<&0; (cat <&3 >heard; touch cut-off) &"
        self.terminal.command(self.start_of_line + shlex.join(["sh", "-c", lurk]))
        self.assertEqual(self.terminal.command("echo password"), "password")
        wait_for((self.ws / "cut-off").exists)
        self.assertEqual((self.ws / "heard").read_text(), "")

    def test_all_the_output_is_shown(self):
        self.assertEqual(self.terminal.command(self.start_of_line + "seq 20000").split(),
                         [str(i) for i in range(1, 20001)])

    def test_in_a_pipeline_bytes_pass_unchanged_and_the_keys_work(self):
        t = self.terminal
        self.assertEqual(t.command(self.start_of_line + "echo x | od -An -c").split(), ["x", r"\n"])
        t.type(self.start_of_line + "sh -c 'echo $((6*7)) >&2; cat' >typed\n")
        t.expect("42\r\n")
        t.type("hello\n\x04")
        t.expect(PROMPT)
        self.assertEqual((self.ws / "typed").read_text(), "hello\n")
        t.type(self.start_of_line + "sh -c 'echo $((6*8)); exec sleep 600' </dev/null\n")
        t.expect("48\r\n")
        t.type("\x03")
        t.expect(PROMPT)
        self.assertEqual(t.command("echo $?"), "130")
