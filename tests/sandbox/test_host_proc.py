"""process.proc = host: the outer /proc, where an engine's masks forbid a fresh one."""
import os
import signal
from pathlib import Path

from lab import SOURCE, USER, Lab, needs, needs_namespaces, wait_for

HOST = ("-o", "process.proc=host")
NESTING = ("-o", "process.nesting=user")
# The second user namespace locks the mask in place, and has no root.
MASKED = ["unshare", "-Urm", "sh", "-ec",
          'mount --bind /dev/null /proc/uptime; exec unshare -U --map-user=1000 --map-group=1000 "$@"', "sh"]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@needs_namespaces
class HostProc(Lab):
    def test_it_runs_where_proc_is_masked_and_the_refusal_names_it(self):
        refused = self.call([*MASKED, *self.argv("true")])
        self.assertEqual(refused.returncode, 125)
        self.assertIn("process.proc = host", refused.stderr)
        script = "cat /proc/uptime file; test ! -e $D/repos/b; test -d /proc/sys/kernel; echo ok >/dev/stdout"
        result = self.call([*MASKED, *self.argv(*HOST, "--", "sh", "-ec", f"({script}) | cat")])
        self.assertEqual(self.ok(result), "mine\nok")

    def test_under_a_lock_the_refusal_sends_to_the_admin(self):
        os.chown(self.policy("[policy]\nlock = process.proc\n"), USER.pw_uid, -1)
        said = self.call([*MASKED, *self.argv("true")]).stderr
        said += self.call([*MASKED, *self.argv(verb="doctor")]).stdout
        self.assertEqual(said.count("are masked; ask the admin"), 2, said)
        self.assertNotIn("default:", said)

    def test_other_processes_show_but_lead_nowhere(self):
        neighbour = self.spawn(["sleep", "1000"], cwd=self.other)
        folder = f"/proc/{neighbour.pid}"
        wait_for(lambda: Path(folder, "comm").read_text() == "sleep\n")
        self.cannot(f"grep 1000 {folder}/cmdline")
        self.can(f"grep 1000 {folder}/cmdline", *HOST)
        reads = (f"cat {folder}/cwd/file", f"cat {folder}/root/$D/repos/b/file", f"cat {folder}/environ",
                 f"readlink {folder}/fd/0", f": <{folder}/mem")
        for script in (*reads, f"echo 1000 >{folder}/oom_score_adj"):
            self.cannot(script, *HOST)
            self.host(script)
        for script in reads:
            self.cannot(script, *HOST, "-o", "process.nesting=yes")

    def test_an_inner_sandbox_maps_its_ids(self):
        self.assertEqual(self.can("unshare -Ur id -u", *HOST, *NESTING), "0")

    def test_it_obeys_a_lock_and_shows_its_origin(self):
        self.assertRegex(self.ok(self.crewrt("explain", *HOST)), r"process\.proc.*host")
        self.policy("[policy]\nlock = process.*\n")
        self.refused(*HOST, naming="process.proc is locked")
        self.can("true", "-o", "process.proc=private")

    def test_learning_follows_a_relative_path(self):
        self.host("mkdir ~/.kit; touch ~/.kit/conf")
        self.cannot("cd; cat .kit/conf", "--learn", *HOST)
        self.assertIn("read = ~/.kit/conf", self.ok(self.crewrt("log", "--suggest")))

    def test_an_agents_login_shell_keeps_its_path(self):
        self.host("mkdir ~/bin; ln -s /bin/sh ~/bin/amp")
        script = "PATH=/mine:$PATH bash -lc 'echo $PATH'"
        said = self.ok(self.crewrt("run", *HOST, "--", self.home / "bin/amp", "-c", script))
        self.assertRegex(said, "^/mine:")

    def test_a_thaw_wakes_what_ran_and_nothing_else(self):
        self.git_repo(self.ws)
        neighbour = self.spawn(["sleep", "1000"])
        neighbour.send_signal(signal.SIGSTOP)
        run = self.running("read me rest </proc/self/stat; echo; echo $me; read x", *HOST)
        command = int(run.stdout.readline())
        os.killpg(run.pid, signal.SIGSTOP)
        wait_for(lambda: state_of(command) == "T")
        os.killpg(run.pid, signal.SIGCONT)
        self.ok(self.finish(run))
        self.assertEqual(state_of(neighbour.pid), "T")

    @needs("x86_64-linux-gnu-gcc")
    def test_a_32_bit_program_gets_sockets_of_its_own_network_only(self):
        self.host(f"cc -m32 -static -o sockets {SOURCE}/tests/sandbox/socketcall.c")
        for command in ("./sockets", "unshare -Urn ./sockets"):
            self.assertEqual(self.can(command, *HOST, *NESTING), self.can(command, *NESTING))
