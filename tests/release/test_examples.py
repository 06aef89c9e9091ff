"""Each of policy/examples, used as its comment says; and ssh."""
import functools
import os
import shutil
import subprocess
from pathlib import Path

from lab import CREWRT, SOURCE, USER, Lab, needs, wait_for
from netlab import NetLab
from netservers import Sshd

EXAMPLES = SOURCE / "policy/examples"


def install(lab, name):
    """Into the admin's folder, with the lab's own data root and hosts."""
    text = (EXAMPLES / name).read_text().replace("/srv/crew", str(lab.data))
    return lab.policy(text.replace("git.example", "www.example").replace("mirror.example", "www.example"))


class Local(Lab):
    def test_all_pass_the_check(self):
        files = sorted(EXAMPLES.iterdir())
        self.assertGreater(len(files), 5)
        self.ok(self.call([CREWRT, "check", "--config-dir", self.etc, *files]))

    def test_runner(self):
        install(self, "runner.ini")
        self.host("mkdir -p $D/shared $D/repos/acme/api/.github; cd $D; echo skill >shared/s;"
                  "echo x >repos/acme/api/.env")
        script = ("pwd; cat $D/shared/s; touch made $D/results/acme/api/+out/report;"
                  "for no in 'cat .env' 'touch .github/x' \"touch $D/shared/x\" \"cat $W/file\"; do if $no;"
                  "then exit 1; fi; done")
        out = self.ok(self.call([CREWRT, "run", "--config-dir", self.etc, "--repo", "acme/api", "--env=D",
                                 "--env=W",
                                 "--", "sh", "-ec", script], cwd="/"))
        self.assertEqual(out.split(), [f"{self.data}/repos/acme/api", "skill"])
        self.assertTrue((self.data / "results/acme/api/+out/report").exists())

    @needs("git")
    def test_reviewer(self):
        install(self, "reviewer.ini")
        self.git_repo(self.ws)
        self.host("git worktree add -q $D/tree")
        for tree in (self.ws, self.data / "tree"):
            as_reviewer = {"agent": "reviewer", "cwd": tree, "network": None}
            self.can("git status; git show; touch ~/notes /tmp/x $CREWRT_CACHE/planted", **as_reviewer)
            for script in ("touch new", "git branch new"):
                self.cannot(script, **as_reviewer)
        self.can("touch new; git branch new; test ! -e $CREWRT_CACHE/planted")

    def test_gpu(self):
        """/dev/zero stands in for each device, in a /dev that only this test has."""
        subprocess.run(["sh", "-ec",
                        """mkdir dev; mount -t tmpfs -o mode=755 dev dev; cd dev; mkdir dri pts shm
            for name in null zero full random urandom tty; do touch $name; mount --bind /dev/$name $name; done
            for name in dri/renderD128 dri/card0 nvidia0; do touch $name; mount --bind /dev/zero $name; done
            mount --rbind . /dev; cd ..; umount -l dev"""], cwd=self.root, check=True)
        self.addCleanup(subprocess.run, ["umount", "-l", "/dev"], check=True)
        use = "head -qc1 /dev/dri/renderD128 /dev/nvidia0 | wc -c; echo >/dev/nvidia0"
        self.cannot(use)
        install(self, "gpu.ini")
        self.assertEqual(self.can(use + "; ls /dev/dri").split(), ["2", "renderD128"])

    def test_gpu_on_any_host(self):
        install(self, "gpu.ini")
        self.assertEqual(self.sandbox("true").stderr, "")


class Remote(NetLab):
    def origin(self, url):
        self.git_repo(self.ws)
        self.host("for o in acme other; do git init -q --bare $L/served/$o/api.git; done;"
                  f"git remote add origin {url}")

    def pushes(self, **more):
        self.can("git switch -qc topic; git push -q origin topic; git fetch -q", network=None, **more)
        self.assertEqual(self.host("git -C $L/served/acme/api.git log --format=%s topic"), "first")

    @needs("curl")
    def test_locked(self):
        install(self, "locked.ini")
        self.far(443, certificate="right")
        get = "curl -fsS --cacert ca.pem "
        self.assertEqual(self.can(get + "${npm_config_registry}hello", network=None), "hello")
        self.cannot(get + "https://example.org/hello", network=None)
        for widening in (["--allow-host", "example.org"], ["--network", "host"], ["--write", self.other]):
            self.refused(*widening, naming="50-test.ini", network=None)
        self.cannot("cat file", "--deny", "file", network=None)

    def give_the_user_a_home(self):
        """ssh takes the home from passwd."""
        entry = ":".join(map(str, [*USER[:5], self.home, USER.pw_shell]))
        lines = Path("/etc/passwd").read_text().splitlines()
        others = [line for line in lines if not line.startswith("tester:")]
        self.replace_in_etc("passwd", "\n".join([*others, entry, ""]))

    @needs("git", "ssh", "ssh-agent", "/usr/sbin/sshd")
    def test_ssh_agent(self):
        self.give_the_user_a_home()
        self.host("mkdir -m700 ~/.ssh; cd ~/.ssh; ssh-keygen -qt ed25519 -N '' -f key;"
                  "echo www.example.com $(cat key.pub) >known_hosts")
        key = self.home / ".ssh/key"
        self.far(22, Sshd).spawn = functools.partial(self.spawn, [
            "/usr/sbin/sshd", "-i", "-f", "/dev/null", "-h", key, "-o", "StrictModes=no", "-o",
            f"AuthorizedKeysFile={key}.pub"])
        self.env["SSH_AUTH_SOCK"] = str(self.home / "agent.socket")
        self.spawn(["ssh-agent", "-Da", self.env["SSH_AUTH_SOCK"]], stdout=subprocess.DEVNULL)
        wait_for((self.home / "agent.socket").exists)
        self.host("ssh-add -q ~/.ssh/key")
        self.origin("www.example.com:$L/served/acme/api.git")
        self.cannot("git push", network=None)
        install(self, "ssh-agent.ini")
        self.pushes()
        self.cannot("cat ~/.ssh/key")


@needs("ssh")
class Ssh(Lab):
    def test_the_systems_includes_are_obeyed_whoever_owns_them(self):
        folder = Path("/etc/ssh/ssh_config.d")
        folder.mkdir(exist_ok=True)
        self.addCleanup(os.remove, folder / "test.conf")
        self.addCleanup(shutil.move, shutil.copy("/etc/ssh/ssh_config", "/etc/ssh/saved"),
                        "/etc/ssh/ssh_config")
        Path("/etc/ssh/ssh_config").write_text(f"Include {folder}/*.conf\n")
        (folder / "test.conf").write_text("Host short\n    HostName long.example.com\n")
        self.assertIn("hostname long.example.com", self.can("ssh -G short"))
        self.cannot(f"echo >>{folder}/test.conf")
        if os.getuid() != USER.pw_uid:
            self.policy("", "20-git.ini")
            self.assertIn("Bad owner", self.sandbox("ssh -G short").stderr)
