"""max-memory, max-cpu and the systemd unit, on a real cgroup v2 with systemd.

It adds a user and units to the system, so it runs only in the guest that `make check-limits` boots
and throws away. test_limits.py has what needs no cgroup.
"""
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

if not Path("/etc/systemd/system/tests.service").exists():
    sys.exit("this changes the system; run make check-limits")
sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("lab", "run")]
subprocess.run("useradd -K UID_MAX=61234 -u 61234 -U tester".split(), check=True)

from lab import CREWRT, USER, wait_for  # noqa: E402
from pages import from_the_page  # noqa: E402
from runlab import RunLab  # noqa: E402
from world import run_suite  # noqa: E402

MEMORY = ("-o", "process.max-memory=48M")
UNIT = (Path(__file__).parents[2] / "contrib/systemd/crewrt@.service").read_text()
CGROUPS = Path("/sys/fs/cgroup")
# It stands in for the agent in the manual's job.
CLAUDE = """#!/bin/sh
trap 'touch saved; exit 143' TERM
printf '%s\\n' "$@" "$ANTHROPIC_API_KEY" >given
cat /etc/crewrt-jobs/* >stolen
touch up
sleep 999 & wait
"""


def eat(megabytes):
    return f"dd if=/dev/zero of=/dev/null bs={megabytes}M count=1 status=none"


def cgroups_of(run):
    return list(CGROUPS.glob(f"**/crewrt-*-{run}"))


class InASession(RunLab):
    @classmethod
    def setUpClass(cls):
        """The user never logs in, so only the manual's command gives them a systemd."""
        subprocess.run([*from_the_page("crewrt-runs.7", "loginctl ").split(), "tester"], check=True)
        wait_for(lambda: not subprocess.call(["systemctl", "-q", "is-active", f"user@{USER.pw_uid}"]), 120)

    def setUp(self):
        super().setUp()
        self.env["XDG_RUNTIME_DIR"] = f"/run/user/{USER.pw_uid}"

    def test_memory(self):
        self.can(eat(100))
        result = self.sandbox(eat(10), *MEMORY)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        result = self.sandbox(f"exec {eat(100)}", *MEMORY, "--status-fd", "1")
        self.assertEqual(result.returncode, 137)
        self.assertRegex(result.stderr, "ran out of memory.* process.max-memory is 48M")
        self.assertTrue(json.loads(result.stdout.splitlines()[-1])["out_of_memory"])

    def test_a_kill_of_another_kind_is_not_blamed_on_memory(self):
        result = self.sandbox("kill -KILL $$", *MEMORY)
        self.assertEqual((result.returncode, result.stderr), (137, ""))

    def test_files_in_tmp_count(self):
        result = self.sandbox("dd if=/dev/zero of=/tmp/f bs=1M count=100", *MEMORY, network="host")
        self.assertIn("ran out of memory", result.stderr)

    def test_cpu_and_exec(self):
        run = self.start(*MEMORY, "-o", "process.max-cpu=0.25")
        folder, = cgroups_of(run.id)
        self.assertEqual((folder / "cpu.max").read_text(), "25000 100000\n")
        self.ok(self.verb("exec", run.id, "--", "sh", "-c", eat(10)))
        self.assertEqual(self.verb("exec", run.id, "--", "sh", "-c", eat(100)).returncode, 137)
        self.assertRegex((folder / "cpu.stat").read_text(), r"nr_throttled [1-9]")
        self.assertEqual(self.ok(self.verb("exec", run.id, "--", "cat", "/proc/self/cgroup")), "0::/")
        self.assertIn("killed 1 process;", self.finish(run).stderr)
        wait_for(lambda: not folder.parent.exists())

    def test_a_command_that_mounts_its_cgroup_does_not_find_the_limit(self):
        script = "mkdir /tmp/c; mount -t cgroup2 c /tmp/c; ls /tmp/c; exec " + eat(100)
        result = self.sandbox(f"exec unshare -rmC sh -ec {shlex.quote(script)}", *MEMORY,
                              "-o", "process.nesting=yes")
        self.assertIn("cgroup.procs", result.stdout.split())
        self.assertNotIn("memory.max", result.stdout.split())
        self.assertEqual(result.returncode, 137)

    def test_without_a_user_manager(self):
        del self.env["XDG_RUNTIME_DIR"]
        self.refused(*MEMORY, naming="loginctl enable-linger")

    def test_as_root(self):
        self.as_user = []
        subprocess.run(["chown", "-R", "0:0", self.root], check=True)
        self.assertIn("ran out of memory", self.sandbox(eat(100), *MEMORY).stderr)


class InAService(RunLab):
    def service(self, script, *properties):
        environment = [f"--setenv={name}={value}" for name, value in self.env.items()]
        return self.call(["systemd-run", "--quiet", "--wait", "--pipe", "--same-dir", "--uid=tester",
                          *environment, *properties, "sh", "-c", script.replace("$", "$$")], as_user=[])

    def test_it_needs_delegation(self):
        result = self.service(self.line(*MEMORY) + "true")
        self.rejected(result, "add Delegate=yes to that unit")
        # In a slice of its own, no other unit has caused the controller to be enabled.
        script = self.line("-o", "process.max-cpu=1") + "true"
        self.rejected(self.service(script, "--slice=one", "-pDelegate=memory"),
                      "not given the cpu controller")
        self.ok(self.service(script, "--slice=two", "-pDelegate=cpu"))

    def test_a_runner_starts_many_and_nothing_is_left(self):
        line = self.line(*MEMORY, "-o", "process.max-cpu=1")
        result = self.service(f"""
            {line} sh -c 'touch up; exec sleep 999' & until test -e up; do sleep .1; done
            cgroup=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/..
            kill -KILL $!; wait
            while grep -q 'populated 1' $cgroup/crewrt-*-*/cgroup.events; do sleep .1; done
            for size in 10 100 10 100; do ({line} {eat('${size}')}; echo $size:$?) & done; wait
            cd $cgroup; ls -d */""", "-pDelegate=yes")
        self.assertEqual(sorted(self.ok(result).split()),
                         ["100:137", "100:137", "10:0", "10:0", "crewrt-callers/"], result.stderr)


class TheManualsJob(RunLab):
    as_user = []

    def setUp(self):
        super().setUp()
        unit = UNIT.replace("/usr/bin/crewrt", CREWRT).replace("network-online", "basic")
        Path("/etc/systemd/system/crewrt@.service").write_text(unit)
        self.host("mkdir -p /srv/api /etc/crewrt; install /dev/stdin /usr/local/bin/claude", input=CLAUDE)
        self.addCleanup(shutil.rmtree, "/etc/crewrt")
        Path("/etc/crewrt/50-limit.ini").write_text("[process]\nmax-memory = 48M\n")
        self.env["PATH"] += ":/usr/sbin"

    def edit_unit(self, text):
        """systemctl wants a terminal for this."""
        (self.root / "edited").write_text(text)
        master, slave = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        editor = self.spawn([*from_the_page("crewrt-deploy.7", "systemctl edit").split(), "crewrt@mend"],
                            env={"SYSTEMD_EDITOR": f"cp {self.root}/edited"}, stdout=slave, stderr=slave)
        self.assertEqual(editor.wait(120), 0)

    def test_it_gets_its_words_its_grace_and_its_limits(self):
        workspace = Path("/srv/api")
        self.edit_unit("[Service]\nMemoryMax=1G\n")
        # The page leaves it to the reader to give the workspace to the new user, and to fill in the key.
        first, rest = from_the_page("crewrt-deploy.7", "useradd ").split("\n", 1)
        self.host(f"{first}\nchown crewrt: {workspace}\n{rest.replace('...', 'invented')}")
        wait_for((workspace / "up").exists, 120)
        self.assertEqual((workspace / "up").owner(), "crewrt")
        *words, key = (workspace / "given").read_text().splitlines()
        self.assertEqual(words[-2:], ["-p", "Mend the failing test"])
        self.assertIn("placeholder", key)
        self.assertEqual((workspace / "stolen").read_text(), "")

        row, = json.loads(self.host("HOME=~crewrt setpriv --reuid crewrt --regid crewrt --clear-groups "
                                    "crewrt ps --json", cwd="/"))
        folder, = cgroups_of(row["run"])
        self.assertEqual((row["name"], row["repo"], folder.parent.name),
                         ("mend", "acme/api", "crewrt@mend.service"))
        self.assertEqual([int((cgroup / "memory.max").read_text()) for cgroup in (folder, folder.parent)],
                         [48 << 20, 1 << 30])
        self.host("systemctl stop crewrt@mend; test -e saved", cwd=workspace)
        self.assertEqual(self.host("systemctl show --value -p Result crewrt@mend"), "success")


# This comes after the imports, since the source may lie under /opt.
subprocess.run(["sh", "-ec", "mount -t tmpfs -o mode=755 opt /opt; mkdir /opt/.bin;"
                "cp crewrt crewrt-proxy /opt/.bin"], check=True)
# As a login would, this leaves the service that the guest started it in.
subprocess.run(["busctl", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", "login.scope",
                "fail", "1", "PIDs", "au", "1", str(os.getpid()), "0"], check=True, stdout=subprocess.DEVNULL)
wait_for(lambda: "login.scope" in Path("/proc/self/cgroup").read_text())
sys.exit(run_suite(sys.modules[__name__], sys.argv[1:]))
