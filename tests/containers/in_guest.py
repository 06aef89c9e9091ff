"""crewrt-deploy(7)'s commands for Docker, Podman and AppArmor, taken from the page, and contrib's pod.

It changes the system, so it runs only in the guest that `make check-containers` boots and throws away.
The guest has no network device. A container that installs shares its loopback, where the registry is.
"""
import contextlib
import functools
import json
import re
import shutil
import subprocess
import sys
import time
import unittest
import urllib.request
from pathlib import Path

SOURCE, SHARE = Path("/source"), Path("/usr/local/share/crewrt")
if Path(__file__).parents[2] != SOURCE:
    sys.exit("this changes the system; run make check-containers")
sys.path.append(str(SOURCE / "tests/lab"))

from pages import from_the_page  # noqa: E402

IMAGE = "localhost/job:1"
WORKSPACE = Path("/srv/crew/repos/api")
REGISTRY, MODEL = 4873, 4874
AS_USER = ("setpriv --reuid runner --regid runner --init-groups env -i HOME=/home/runner LANG=C.UTF-8 "
           "XDG_RUNTIME_DIR=/run/user/1000 PATH=/usr/local/bin:/usr/bin:/usr/sbin").split()
# What the profile allows beyond the engines' defaults. A sandbox inside, such as codex's, needs mount.
NEEDED = set("clone unshare setns fsopen fsconfig fsmount open_tree move_mount mount_setattr mount umount2 "
             "pivot_root".split())
ON_ARM = {"arm_fadvise64_64", "arm_sync_file_range", "cacheflush", "set_tls"}


def call(script, as_user=False):
    return subprocess.run([*(AS_USER if as_user else []), "bash", "-ec", script], text=True, timeout=1200,
                          cwd=WORKSPACE if WORKSPACE.exists() else "/", stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def sh(script, as_user=False):
    result = call(script, as_user)
    assert result.returncode == 0, f"{script}\n{result.stdout[-3000:]}"
    return result.stdout.strip()


def wait_for(condition):
    deadline = time.monotonic() + 1200
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(2)
    return result


@functools.cache
def serve(fixture, port, arguments):
    sh(f"systemd-run python3 {SOURCE}/tests/fixtures/{fixture} --port {port} --port-file /run/{port} "
       + arguments)
    wait_for(Path(f"/run/{port}").exists)


@functools.cache
def image():
    """Like a stock image, it has no entry for the user who will run it."""
    sh(rf"""mkdir -p /var/tmp/image/{{etc/crewrt,usr/lib,usr/lib64,usr/bin,tmp,home}}; cd /var/tmp/image
        chmod 1777 tmp; ln -s usr/lib usr/lib64 usr/bin .
        programs=$(echo /usr/local/bin/{{crewrt,bun}} /usr/local/libexec/crewrt/* \
                        /usr/bin/{{sh,cat,sleep,catatonit}})
        cp -L --parents $programs $(ldd $programs 2>&1 | grep -o '/[^ ]*\.so[^ ]*' | sort -u) .
        echo root:x:0:0::/root:/bin/sh >etc/passwd
        printf '[network]\nforward = {REGISTRY}\n' >etc/crewrt/registry.ini
        tar -cf ../image.tar .""")
    return f"--change 'ENV PATH=/usr/local/bin:/usr/bin' /var/tmp/image.tar {IMAGE}"


@functools.cache
def start_docker():
    sh(f"systemctl start docker; docker import {image()}")


@functools.cache
def start_podman():
    """Its default network, pasta, needs a network device to copy."""
    Path("/etc/containers/containers.conf").write_text('[containers]\nnetns = "none"\n')
    sh("systemctl start user@1000")
    sh(f"podman import {image()}", as_user=True)


def allowed(profile):
    """The system calls that a profile allows with some arguments."""
    return {name for rule in profile["syscalls"] if rule["action"] == "SCMP_ACT_ALLOW"
            for name in rule["names"]}


def pods():
    with contextlib.suppress(OSError):  # until the kubelet listens
        return urllib.request.urlopen("http://127.0.0.1:10255/pods").read().decode()
    return ""


class Job(unittest.TestCase):
    def setUp(self):
        serve("mock_registry.py", REGISTRY, "left tool,dep=left")
        shutil.rmtree("/srv/crew", ignore_errors=True)
        sh(f"""mkdir -p {WORKSPACE} /srv/crew/repos/other; cd {WORKSPACE}; echo theirs >../other/file
            echo '{{"dependencies": {{"tool": "1.0.0"}}}}' >package.json
            echo registry=http://127.0.0.1:{REGISTRY} >.npmrc
            chown -R runner: /srv/crew""")

    def installed(self):
        self.assertTrue((WORKSPACE / "node_modules/left/index.js").exists())
        self.assertTrue(list(Path("/srv/crew/cache").glob("**/left*")))


class Engine:
    def recipe(self, options="", command="bun install"):
        self.assertNotIn("seccomp=unconfined", self.example)
        return self.example.replace("IMAGE", f"{options} {IMAGE}").replace("bun install", command)

    def test_the_recipe_installs(self):
        sh(self.recipe("--network host"), self.as_user)
        self.installed()

    def test_the_recipe_hides_the_other_repo(self):
        script = f"sh -c 'cd {WORKSPACE}; cat package.json ../other/file; true'"
        inside = sh(self.recipe(command=script), self.as_user)
        self.assertIn("dependencies", inside)
        self.assertNotIn("theirs", inside)
        without_crewrt = re.sub("crewrt run .* -- ", "", self.recipe(command=script))
        self.assertIn("theirs", sh(without_crewrt, self.as_user))

    def test_an_unmasked_proc_needs_no_setting(self):
        recipe = self.recipe(f"--security-opt {self.unmask}", "cat /proc/self/stat")
        self.assertRegex(sh(recipe.replace("-o process.proc=host", ""), self.as_user), r"(?m)^2 \(cat\)")

    def test_doctor_names_every_obstacle_of_the_defaults(self):
        result = call(f"{self.engine} run {self.user} -v /srv/crew:/srv/crew {IMAGE} "
                      "crewrt doctor --data-root /srv/crew", self.as_user)
        self.assertEqual(result.returncode, 125, result.stdout)
        remedies = ("seccomp.json", "apparmor=unconfined", "process.proc = host")
        named = [words for words in remedies if words in result.stdout]
        self.assertEqual(named, self.remedies, result.stdout)

    def test_the_profile_adds_only_what_is_needed(self):
        ours = allowed(json.loads((SHARE / "seccomp.json").read_text()))
        theirs = allowed(json.loads(self.default_spec())["linux"]["seccomp"])
        self.assertLessEqual(ours - theirs - ON_ARM, NEEDED)


class Docker(Engine, Job):
    engine, as_user, user, unmask = "docker", False, "--user 1000", "systempaths=unconfined"
    remedies = ["seccomp.json", "apparmor=unconfined", "process.proc = host"]
    example = from_the_page("crewrt-deploy.7", "docker run ")
    setUpClass = staticmethod(start_docker)

    def default_spec(self):
        name = sh(f"docker run -d --cap-drop ALL {IMAGE} sleep 1000")
        self.addCleanup(sh, f"docker kill {name}")
        return Path(f"/run/containerd/io.containerd.runtime.v2.task/moby/{name}/config.json").read_text()


class Podman(Engine, Job):
    engine, as_user, user, unmask = "podman", True, "--userns keep-id", "unmask=ALL"
    remedies = ["process.proc = host"]
    example = from_the_page("crewrt-deploy.7", "podman run ")
    setUpClass = staticmethod(start_podman)

    def default_spec(self):
        name = sh(f"podman create --cap-drop ALL {IMAGE} sleep 1000", True).split()[-1]
        sh(f"podman init {name}", True)
        return sh("cat $(podman inspect -f {{.OCIConfigPath}} " + name + ")", True)

    def test_it_needs_no_security_option(self):
        self.assertNotIn("--security-opt", self.recipe())


class Kubernetes(Job):
    """A kubelet with no API server, which takes its pods from a folder."""

    def test_the_pod_installs(self):
        start_docker()
        Path("/var/lib/kubelet/pods.d").mkdir(parents=True, exist_ok=True)
        Path("/var/lib/kubelet/config").write_text(json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "staticPodPath": "/var/lib/kubelet/pods.d", "cgroupDriver": "cgroupfs", "enableServer": False,
            "address": "127.0.0.1", "readOnlyPort": 10255, "resolvConf": "",
            "authentication": {"webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"},
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock"}))
        Path("/etc/containerd/config.toml").write_text(
            'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "localhost/pause:1"\n')
        Path("/var/lib/kubelet/pods.d/pod.yaml").write_text(
            (SHARE / "pod.yaml").read_text().replace("IMAGE", IMAGE) + "  hostNetwork: true\n")
        self.addCleanup(sh, "systemctl stop kubelet")
        sh(f"""install -D {SHARE}/seccomp.json /var/lib/kubelet/seccomp/crewrt.json
            tar -cC /usr/bin catatonit | docker import -c 'CMD ["/catatonit", "-P"]' - localhost/pause:1
            systemctl restart containerd
            docker save {IMAGE} localhost/pause:1 | ctr -n k8s.io images import -
            systemd-run -u kubelet kubelet --config /var/lib/kubelet/config""")
        phase = wait_for(lambda: re.search('"phase":"(Succeeded|Failed)"', pods()))[1]
        self.assertEqual(phase, "Succeeded", call("cat /var/log/pods/*/job/*").stdout)
        self.installed()


class AppArmor(Job):
    def codex(self, options=""):
        serve("mock_model.py", MODEL, "--run 'touch made'")
        (WORKSPACE / "made").unlink(missing_ok=True)
        result = call(f"OPENAI_BASE_URL=http://127.0.0.1:{MODEL}/v1 OPENAI_API_KEY=invented crewrt run -- "
                      f"codex exec --skip-git-repo-check -m mock {options} go", as_user=True)
        self.assertEqual((WORKSPACE / "made").exists(), result.returncode == 0, result.stdout)
        return result

    def test_codex_is_refused_with_remedies_that_work(self):
        self.addCleanup(sh, "cd /etc/apparmor.d; apparmor_parser -R crewrt; rm -f crewrt local/crewrt*")
        sh(from_the_page("crewrt-deploy.7", "profile="))
        self.assertIn("crewrt-command", sh("crewrt run -- cat /proc/self/attr/current", as_user=True))
        refused = self.codex()
        self.assertEqual(refused.returncode, 125, refused.stdout)
        self.assertIn("/etc/apparmor.d/local/crewrt-command", refused.stdout)
        self.assertEqual(self.codex(re.search(r"codex (--\S+ [\w-]+)", refused.stdout)[1]).returncode, 0)
        sh(from_the_page("crewrt-deploy.7", "echo 'userns, "))
        self.assertEqual(self.codex("-s workspace-write").returncode, 0)


unittest.main(verbosity=2)
