"""Pid 1 of the tests' own mount, network and pid namespaces: builds their host, and runs them.

The host has only a loopback, a copy of /etc without crewrt's policies, and a folder of its own on
/opt, which crewrt does not hide. So no test has a route out, or can leave anything behind.
"""
import importlib
import os
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
UID = 61234


def bind(source, target):
    target.mkdir(exist_ok=True)
    subprocess.run(["mount", "--rbind", source, target], check=True)


def make_etc(etc):
    subprocess.run(["cp", "-a", "/etc", etc], stderr=subprocess.DEVNULL)  # as much as can be read
    for name in ("crewrt", "codex", "claude-code"):
        shutil.rmtree(etc / name, ignore_errors=True)
    uid, gid = (os.getuid(), os.getgid()) if os.getuid() else (UID, UID)
    for name, number, line in (("passwd", uid, f"tester:*:{uid}:{gid}::/nonexistent:/bin/bash\n"),
                               ("group", gid, f"tester:x:{gid}:\n")):
        lines = (etc / name).read_text().splitlines(keepends=True)
        others = [entry for entry in lines if entry.split(":")[2:3] != [str(number)]]
        (etc / name).write_text("".join(others) + line)
    bind(etc, Path("/etc"))


def make_opt(opt):
    """The build and the tools may lie in a home, which the plain user or the sandbox cannot see."""
    build = Path(os.environ.get("CREWRT_BUILD", ".")).resolve()
    tools = Path(os.environ.get("CREWRT_TOOLS", SOURCE / ".tools"))
    node = Path(shutil.which("node") or "/usr/bin/node").resolve()
    (opt / ".bin").mkdir(parents=True)
    for program in ("crewrt", "crewrt-proxy"):
        shutil.copy(build / program, opt / ".bin")
    (opt / ".bin/git-remote-crewrt").symlink_to("crewrt")
    shutil.copytree(SOURCE / "tests/fixtures", opt / ".fixtures", copy_function=shutil.copyfile)
    bind(SOURCE, opt / ".source")
    bind(build, opt / ".build")
    if tools.is_dir():
        bind(tools, opt / ".tools")
    if not node.is_relative_to("/usr"):
        bind(node.parents[1], opt / ".node")
    bind(opt, Path("/opt"))


class Tap(unittest.TestResult):
    """One line a test, however many of its parts fail."""

    def startTest(self, test):
        super().startTest(test)
        self.seen = len(self.errors), len(self.failures), len(self.skipped)

    def stopTest(self, test):
        errors, failures, skipped = self.seen
        problems = self.errors[errors:] + self.failures[failures:]
        skip = "".join(f" # SKIP {reason}" for _, reason in self.skipped[skipped:][:1])
        print(f"not ok - {test.id()}" if problems else f"ok - {test.id()}{skip}")
        for part, text in problems:
            print("\n".join("# " + line for line in [str(part), *text.splitlines()]))
        sys.stdout.flush()


def run_tests(name, patterns):
    sys.path[:1] = [str(path.parent) for path in sorted(Path("/opt/.source/tests").glob("*/local.mk"))]
    loader, result = unittest.TestLoader(), Tap()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in patterns] or None
    suite = loader.loadTestsFromModule(importlib.import_module(name))
    print(f"1..{suite.countTestCases()}", flush=True)
    suite.run(result)
    for part, text in result.errors:
        if not isinstance(part, unittest.TestCase):
            print(f"Bail out! {part}\n{text}")
    return 0 if result.wasSuccessful() else 1


def main(folder, file, *patterns):
    os.umask(0o022)
    make_etc(Path(folder, "etc"))
    make_opt(Path(folder, "opt"))
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    tests = os.fork()
    if not tests:
        # Under & or nohup these are ignored, which every command would inherit.
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        return run_tests(Path(file).stem, patterns)
    while (ended := os.wait())[0] != tests:
        continue
    return 1 if ended[1] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
