"""A runner's host for one test: a home, an admin's folder, and a data root with the repos a and b.

Commands run as the plain user `tester`, with a cleared environment. Scripts find the lab in $L, the
data root in $D and repo a's workspace in $W. Where there are no user namespaces, they run as the
caller, or as nobody in place of root.
"""
import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

IS_BARE = "CREWRT_BARE" in os.environ
OPT = Path(os.environ.get("CREWRT_BARE", "/opt"))
CREWRT = f"{OPT}/.bin/crewrt"
SOURCE, BUILD, FIXTURES = OPT / ".source", OPT / ".build", OPT / ".fixtures"
PATH = (f"{OPT}/.bin:/opt/.tools/node_modules/.bin:/opt/.node/bin:/usr/local/bin:/usr/bin:/bin:"
        "/opt/.tools/conda/bin")
USER = pwd.getpwuid(os.getuid()) if IS_BARE else pwd.getpwnam("tester")
IS_ROOT = os.getuid() == 0
AS_USER = (["setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"] if IS_ROOT
           else ["setpriv", "--ambient-caps=-all", "--inh-caps=-all"])
SANITIZERS = {name: os.environ[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS") if name in os.environ}
NO_LEAK_CHECK = {"LSAN_OPTIONS": "detect_leaks=0"}  # at the exit it clones a child, which traces crewrt

# Under sh -e, a command that begins with ! never stops the script, unless || follows it.
NEGATED = re.compile(r"(^|[;\n({]|\b(then|do|else) | -ec )[ ']*! (?![^;\n]*\|\|)")

needs_root = unittest.skipUnless(IS_ROOT, "it needs root")
needs_namespaces = unittest.skipIf(IS_BARE, "it needs user namespaces")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program, path=PATH + ":/usr/sbin")]
    return unittest.skipIf(missing, f"not installed: {' '.join(missing)}")


def is_sanitized():
    """Such a build keeps the memory that it frees, so its peak says nothing."""
    return b"__asan_init" in Path(CREWRT).read_bytes()


def fails(command):
    """A step for a script, which ends it unless the command is found and fails."""
    return f"if {command}; then exit 1; else test $? != 127; fi"


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def end(child):
    child.kill()
    child.wait()
    for stream in filter(None, (child.stdin, child.stdout, child.stderr)):
        stream.close()


class Lab(unittest.TestCase):
    maxDiff = None
    as_user = AS_USER  # what commands start with; [] for root

    def setUp(self):
        self.root = Path(tempfile.mkdtemp(prefix="lab-", dir=OPT))
        self.addCleanup(subprocess.run, ["rm", "-rf", "--one-file-system", self.root], check=True)
        os.chown(self.root, USER.pw_uid, USER.pw_gid)
        self.root.chmod(0o755)
        self.home, self.etc, self.data = (self.root / name for name in ("home", "etc", "data"))
        self.ws, self.other = self.data / "repos/a", self.data / "repos/b"
        self.env = {"HOME": str(self.home), "PATH": PATH, "LANG": "C.UTF-8", **SANITIZERS,
                    "L": str(self.root), "D": str(self.data), "W": str(self.ws)}
        self.host("mkdir -p home etc $W $D/repos/b; echo mine >$W/file; echo theirs >$D/repos/b/file",
                  cwd=self.root)

    def spawn(self, argv, cwd=None, env=None, as_user=None, **more):
        """Starts a command on the host. It is killed when the test ends."""
        argv = [*(self.as_user if as_user is None else as_user), *argv]
        more = {"stdin": subprocess.DEVNULL, "start_new_session": True, **more}
        argv = [str(word) for word in argv]
        if "-ec" in argv:
            self.assertNotRegex(argv[argv.index("-ec") + 1], NEGATED, "! cannot fail; use fails()")
        env = {**self.env, **(NO_LEAK_CHECK if "strace" in " ".join(argv) else {}), **(env or {})}
        child = subprocess.Popen(argv, cwd=cwd or self.ws, env=env, **more)
        self.addCleanup(end, child)
        return child

    def call(self, argv, input=None, timeout=120, **more):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if input is not None:
            pipes["stdin"] = subprocess.PIPE
        child = self.spawn(argv, text=True, errors="replace", **{**pipes, **more})
        out, err = child.communicate(input, timeout)
        if child.returncode:
            self.skip_if_no_sandbox(f"{out}{err}")
        return subprocess.CompletedProcess(argv, child.returncode, out, err)

    def skip_if_no_sandbox(self, said):
        """Each remedy that crewrt gives for a refused namespace has these words."""
        if IS_BARE and "user namespace" in said:
            self.skipTest("it needs user namespaces")

    def ok(self, result):
        self.assertEqual(result.returncode, 0, f"{result.stderr[-3000:]}\n{result.stdout[-1000:]}")
        return result.stdout.strip()

    def host(self, script, **more):
        """Runs a script outside the sandbox. It must succeed."""
        return self.ok(self.call(["sh", "-ec", script], **more))

    def argv(self, *options, verb="run", repo="a", agent="dev", network="none"):
        """A command line for crewrt. None leaves out --repo, --agent or --network."""
        argv = [CREWRT, *verb.split(), "--config-dir", self.etc, "--data-root", self.data]
        argv += (["--repo", repo] if repo else []) + (["--agent", agent] if agent else [])
        if verb in ("run", "explain", "cache warm"):
            argv += ["--env", "L", "--env", "D", "--env", "W"] + (["--network", network] if network else [])
        return [str(word) for word in (*argv, *options)]

    def crewrt(self, verb, *options, **more):
        names = {key: more.pop(key) for key in ("repo", "agent", "network") if key in more}
        return self.call(self.argv(*options, verb=verb, **names), **more)

    def verb(self, verb, *words, **more):
        return self.crewrt(verb, *words, repo=None, agent=None, **more)

    def sandbox(self, script, *options, **more):
        return self.crewrt("run", *options, "--", "sh", "-ec", script, **more)

    def line(self, *options, **names):
        """The start of a command line, for a script on the host."""
        if IS_BARE and names.get("verb", "run") == "run":  # the script may hide why crewrt failed
            self.skipTest("it needs user namespaces")
        return shlex.join(self.argv(*options, **names)) + " -- "

    def can(self, script, *options, **more):
        return self.ok(self.sandbox(script, *options, **more))

    def quietly(self, script, *options, **more):
        result = self.sandbox(script, *options, **more)
        self.assertEqual(result.stderr, "")
        return self.ok(result)

    def cannot(self, script, *options, **more):
        """The sandbox starts, the script is well formed, its programs are found, and it fails."""
        self.assertNotRegex(script, NEGATED, "! cannot fail; use fails()")
        word = shlex.quote(script)
        status = self.can(f"sh -nc {word}; sh -ec {word} >/dev/null && echo 0 || echo $?", *options, **more)
        self.assertNotIn(int(status), (0, 127), f"should have failed: {script}")

    def refused(self, *options, naming, **more):
        """The command never starts, and the message holds `naming`."""
        result = self.sandbox("echo started", *options, **more)
        self.assertEqual((result.returncode, result.stdout), (125, ""), result.stderr)
        self.assertRegex(result.stderr, "^crewrt: ")
        self.assertIn(naming, result.stderr)
        return result.stderr

    def running(self, script, *options, repo="a", agent="dev", network="none", **more):
        """Starts a script inside, and returns once it has printed a line. `read x` waits for finish()."""
        run = self.spawn([*self.argv(*options, repo=repo, agent=agent, network=network), "--", "sh", "-ec",
                          script], text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         stderr=subprocess.PIPE, **more)
        if not run.stdout.readline():
            said = run.communicate()[1]
            self.skip_if_no_sandbox(said)
            self.fail(said)
        return run

    def finish(self, run):
        out, err = run.communicate("\n", timeout=120)
        return subprocess.CompletedProcess(run.args, run.returncode, out, err)

    def explain(self, *options, **more):
        return json.loads(self.ok(self.crewrt("explain", "--json", *options, **more)))

    def policy(self, text, name="50-test.ini"):
        path = self.etc / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def serve(self, fixture, *arguments):
        """Starts a fixture on the host's loopback, and returns its port."""
        port = self.root / f"port-{time.monotonic_ns()}"
        self.spawn(["python3", FIXTURES / fixture, "--port", "0", "--port-file", port, *arguments],
                   stderr=subprocess.DEVNULL)
        wait_for(port.exists)
        return port.read_text().strip()

    def git_repo(self, path):
        self.host("git config --global user.name t; git config --global user.email t@example.com;"
                  "git init -q -b main; git add -A; git commit -q --allow-empty -m first", cwd=path)
