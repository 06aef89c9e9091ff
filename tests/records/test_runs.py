"""Records, ps, stop and the control socket."""
import json
import shlex
import signal

from lab import CREWRT, needs_root, wait_for
from runlab import RunLab

ASK_TO_STOP = """import os, socket, sys
os.chdir(sys.argv[1])
client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
client.connect(sys.argv[2] + ".sock")
try:
    socket.send_fds(client, [b'{"request": "stop"}'], [os.open(sys.argv[3], os.O_RDONLY)])
    client.recv(1)
except ConnectionError:
    pass
"""


class Listing(RunLab):
    def test_nothing_has_run_yet(self):
        self.assertEqual(self.ps("--all"), [])
        self.assertEqual(self.ok(self.verb("ps")).split()[0], "RUN")
        self.assertEqual(list(self.data.glob("state*")), [])

    def test_a_run_is_listed_while_it_runs_and_with_all_afterwards(self):
        run = self.start("--name", "web", script="read x; exit 3")
        row, = self.ps()
        self.assertRegex(row.pop("started"), r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
        self.assertEqual(row, {"run": run.id, "name": "web", "repo": "a", "agent": "dev", "pid": run.pid,
                               "draft": None,
                               "workspace": str(self.ws), "command": run.args[-3:], "ports": [],
                               "state": "running", "status": None, "ended": None})
        self.assertRegex(self.ok(self.verb("ps")), f"\n{run.id} +web +a +dev .* running ")
        self.finish(run)
        self.assertEqual(self.ps(), [])
        row, = self.ps("--all")
        self.assertEqual((row["run"], row["state"], row["status"]), (run.id, "ended", 3))
        self.assertEqual(list((self.state / "runs/+live").iterdir()), [])

    def test_runs_come_oldest_first_and_can_be_chosen_by_repo_and_agent(self):
        ids = [self.can("echo $CREWRT_RUN", repo=repo, agent=agent)
               for repo, agent in (("b", "x"), ("a/b", "x"), ("a", "y"), ("a", "x"))]
        self.assertEqual(self.ids("--all"), ids)
        self.assertEqual(self.ids("--all", "--repo", "a"), ids[2:])
        self.assertEqual(self.ids("--all", "--repo", "a/b"), [ids[1]])
        self.assertEqual(self.ids("--all", "--agent", "y"), [ids[2]])

    def test_a_command_that_was_not_found_has_a_record_and_doctor_has_none(self):
        self.crewrt("run", "no-such-tool")
        self.verb("doctor")
        self.assertEqual([row["status"] for row in self.ps("--all")], [127])

    def test_a_command_s_words_stay_text(self):
        self.ok(self.crewrt("run", "true", "\x1b[2J\n\udcff", "é" * 100))
        self.assertEqual(self.ps("--all")[0]["command"][1], "\x1b[2J\n\\xff")
        self.assertRegex(self.ok(self.verb("ps", "--all")), r"true \\x1b\[2J\\x0a\\xff é+\.\.\.$")

    def test_a_damaged_record_hides_no_other(self):
        ids = [self.can("echo $CREWRT_RUN") for _ in range(2)]
        (self.state / f"runs/a/{ids[0]}+dev").write_bytes(b'\xff{"run": [')
        self.assertEqual(self.ids("--all"), ids)

    def test_a_name_is_one_running_sandbox_s(self):
        run = self.start("--name", "web")
        self.refused("--name", "web", naming="crewrt stop web", repo="b")
        self.refused("--name", "a/b", naming="not a valid name")
        run.kill()
        run.wait()
        self.can("true", "--name", "web")

    def test_a_long_data_root(self):
        self.data = self.root / ("d" * 200)
        self.ok(self.verb("stop", self.start().id))


class Stopping(RunLab):
    def test_by_id_by_its_start_and_by_name(self):
        runs = [self.start("--name", f"n{i}") for i in range(4)]
        self.rejected(self.verb("stop", runs[0].id[:2]), "give more of the ID")
        out = self.ok(self.verb("stop", "--json", runs[0].id, runs[1].id[:-1], "n2", "n0"))
        self.assertEqual([row["run"] for row in json.loads(out)], [run.id for run in runs[:3]])
        self.assertEqual(self.ids(), [runs[3].id])
        self.assertEqual([run.wait() for run in runs[:3]], [143] * 3)

    def test_by_repo(self):
        runs = [self.start(repo=repo) for repo in ("a", "a", "a/b")]
        self.ok(self.verb("stop", "--repo", "a"))
        self.assertEqual(self.ids(), [runs[2].id])
        self.ok(self.verb("stop", "--repo", "a"))

    def test_bad_requests(self):
        run, ended = self.start(), self.can("echo $CREWRT_RUN")
        for words, naming in (((), "either"), ((run.id, "--repo", "a"), "either"), (("",), "no run"),
                              (("../x",), "no run"), ((ended,), "has ended"),
                              (("--kill-after", "soon", run.id), "duration")):
            self.rejected(self.verb("stop", *words), naming)
        self.assertEqual(self.ids(), [run.id])
        self.rejected(self.verb("stop", "nonsense", run.id), "nonsense")
        self.assertEqual(self.ids(), [])

    def test_every_process_has_the_grace_though_the_command_ends_at_once(self):
        saver = ("trap 'while kill -0 $$ 2>/dev/null; do sleep .01; done; touch alone;"
                 "until test -e go; do sleep .01; done; touch saved; exit' TERM;"
                 "touch ready; sleep 600 & wait")
        run = self.start("--kill-after", "10m", first=f'setsid sh -c "{saver}" &')
        wait_for((self.ws / "ready").exists)
        stop = self.spawn(self.argv(run.id, verb="stop", repo=None, agent=None), stdout=-1)
        wait_for((self.ws / "alone").exists)
        (self.ws / "go").touch()
        self.assertEqual(stop.wait(60), 0)
        self.assertTrue((self.ws / "saved").exists())

    def test_what_ignores_term_is_killed_after_the_shortest_grace_given(self):
        run = self.start("--kill-after", "10m", first="trap 'touch asked' TERM",
                         script="while :; do read x; done")
        patient = self.spawn(self.argv(run.id, verb="stop", repo=None, agent=None), stdout=-1)
        wait_for((self.ws / "asked").exists)
        self.assertEqual((self.ids(), patient.poll()), ([run.id], None))
        self.ok(self.verb("stop", "--kill-after", "0", run.id))
        self.assertEqual((run.wait(), patient.wait()), (137, 0))

    def test_the_grace_of_a_time_out(self):
        script = "trap 'touch $CREWRT_RUN; read x; echo saved; exit' TERM; sleep 600 & wait"
        runs = [self.start("--timeout", "1s", "--kill-after", grace, script=script) for grace in ("0s", "1m")]
        wait_for((self.ws / runs[1].id).exists)
        print(file=runs[1].stdin, flush=True)
        self.assertEqual([(run.stdout.read(), run.wait()) for run in runs], [("", 124), ("saved\n", 124)])

    def test_a_suspended_run(self):
        run = self.start()
        run.send_signal(signal.SIGSTOP)
        self.ok(self.verb("stop", run.id))
        self.assertEqual(run.wait(), 143)

    def test_a_killed_run_s_pid_is_never_signalled(self):
        run, bystander = self.start(), self.spawn(["sleep", "600"])
        run.kill()
        run.wait()
        with open(self.state / "runs/+live" / run.id, "a") as record:
            print(json.dumps({"pid": bystander.pid}), file=record)
        self.assertEqual(self.ps(), [])
        self.assertEqual([(row["state"], row["status"]) for row in self.ps("--all")], [("killed", None)])
        self.rejected(self.verb("stop", run.id), "has ended")
        self.ok(self.verb("stop", "--repo", "a"))
        self.assertIsNone(bystander.poll())


class Parent(RunLab):
    def test_the_run_stops_with_its_parent_only_if_asked(self):
        wait = "sh -c 'touch {0}; sleep 600' >/dev/null 2>&1 & until test -e {0}; do sleep .01; done\n"
        self.host(self.line("--name", "stays") + wait.format("one") +
                  self.line("--die-with-parent") + wait.format("two"))
        wait_for(lambda: [row["status"] for row in self.ps("--all")] == [None, 143])
        self.ok(self.verb("stop", "stays"))

    def test_the_end_of_the_thread_that_started_it_stops_nothing(self):
        """The launcher serves the exec after any event that the thread's end has caused."""
        script = """import os, subprocess, sys, threading
def start():
    global run
    run = subprocess.Popen(sys.argv[2:], stdin=-1, stdout=-1, text=True)
    run.stdout.readline()
thread = threading.Thread(target=start)
thread.start()
while os.path.exists(f"/proc/self/task/{thread.native_id}"):
    os.sched_yield()
subprocess.run(sys.argv[1], shell=True, check=True, stdin=subprocess.DEVNULL)
print(run.communicate("\\n")[0])"""
        argv = self.argv("--die-with-parent", "--name", "web", "sh", "-c", "echo; read x; echo alive")
        ask = self.line("web", verb="exec", repo=None, agent=None) + "true"
        self.assertEqual(self.ok(self.call(["python3", "-c", script, ask, *argv])), "alive")

    def test_a_parent_that_is_gone_before_the_start(self):
        script = f"exec 3<&0; (read x <&3; exec {self.line('--die-with-parent')} echo started) &"
        parent = self.spawn(["sh", "-c", script], stdin=-1, stdout=-1, stderr=-1, text=True)
        parent.wait()
        out, err = parent.communicate("\n")
        self.assertEqual(out, "")
        self.assertIn("already ended", err)


class Control(RunLab):
    def ask(self, run, proof="/proc/self/ns/pid"):
        return shlex.join(["python3", "-c", ASK_TO_STOP, str(self.state / "runs/+live"), run.id, proof])

    def test_nothing_inside_sees_a_record(self):
        run = self.start()
        self.assertEqual(self.can(f"{CREWRT} ps --json --data-root $D", network="host"), "[]")
        self.cannot(self.ask(run), network="host")
        self.assertEqual(self.ids(), [run.id])

    def test_a_sandbox_that_can_reach_the_socket_is_not_served(self):
        run, data = self.start(), self.data
        ask = self.ask(run)
        self.data = self.root / "other-data"
        for network in ("none", "host"):
            self.can(ask, "--workspace", data, network=network)
            self.rejected(self.sandbox(f"{CREWRT} stop --data-root $D {run.id}", "--workspace", data,
                                       network=network), "another pid namespace")
        self.data = data
        self.host(self.ask(run, proof="/proc/self/ns/net"))
        self.assertEqual(self.finish(run).returncode, 0)
        control = self.start()
        self.host(self.ask(control))
        self.assertEqual(control.wait(), 143)

    @needs_root
    def test_another_user_is_not_served(self):
        run = self.start()
        self.host(self.ask(run), as_user=[])
        self.assertEqual(self.ok(self.verb("ps", "--json", as_user=[])), "[]")
        self.assertEqual(self.finish(run).returncode, 0)

    def test_clients_that_say_nothing_or_nonsense_hold_up_nobody(self):
        run = self.start()
        script = f"""import os, socket, sys
os.chdir(sys.argv[1])
clients = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
for client in clients:
    client.connect("{run.id}.sock")
for client, text in zip(clients, (b"[", b"[]", b'{{"request": 1}}', b'{{"request": "x"}}', b"[" * 2**17)):
    socket.send_fds(client, [text], [os.open("/proc/self/ns/pid", os.O_RDONLY)])
print(flush=True)
input()"""
        idle = self.spawn(["python3", "-c", script, self.state / "runs/+live"], stdin=-1, stdout=-1)
        self.assertTrue(idle.stdout.readline())
        self.ok(self.verb("stop", run.id))
        self.assertEqual(run.wait(), 143)
