"""Pid 1 of the tests' own mount, network and pid namespaces: builds their host, and runs them.

The host has only a loopback, a copy of /etc without crewrt's policies, and a folder of its own on
/opt, which crewrt does not hide. So no test has a route out, or can leave anything behind.

Where there are no user namespaces, CREWRT_BARE names a plain folder that stands in for /opt, and only
the files in ANYWHERE run.
"""
import importlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CREWRT_BUILD", ".")).resolve()
UID = 61234
BARE = os.environ.get("CREWRT_BARE")
# These mount nothing, use no network and write only in their lab, so they are safe on a real host.
# The lab skips each of their tests that comes to need a sandbox.
ANYWHERE = {"test_check", "test_cli", "test_contrib", "test_explain", "test_lab", "test_manuals",
            "test_patterns", "test_policy", "test_precompiled", "test_release"}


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


def copy_programs(opt):
    (opt / ".bin").mkdir(parents=True)
    for program in ("crewrt", "crewrt-proxy"):
        shutil.copy(BUILD / program, opt / ".bin")
    (opt / ".bin/git-remote-crewrt").symlink_to("crewrt")
    shutil.copytree(SOURCE / "tests/fixtures", opt / ".fixtures", copy_function=shutil.copyfile)


def make_opt(opt):
    """The build and the tools may lie in a home, which the plain user or the sandbox cannot see."""
    tools = Path(os.environ.get("CREWRT_TOOLS", SOURCE / ".tools"))
    node = Path(shutil.which("node") or "/usr/bin/node").resolve()
    copy_programs(opt)
    bind(SOURCE, opt / ".source")
    bind(BUILD, opt / ".build")
    if tools.is_dir():
        bind(tools, opt / ".tools")
    if not node.is_relative_to("/usr"):
        bind(node.parents[1], opt / ".node")
    bind(opt, Path("/opt"))


def make_bare(opt):
    """It holds copies, since root becomes nobody, who may be unable to reach the source."""
    copy_programs(opt)
    for name in ("contrib", "man", "policy", "src", "tests"):
        shutil.copytree(SOURCE / name, opt / ".source" / name, copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("*.o", "*.log", "*.trs", ".deps"))
    shutil.copy(SOURCE / "README.md", opt / ".source")
    (opt / ".build").symlink_to(BUILD)
    opt.parent.chmod(0o755)


def become_nobody(opt):
    nobody = pwd.getpwnam("nobody")
    os.chown(opt, nobody.pw_uid, nobody.pw_gid)
    os.setgroups([])
    os.setgid(nobody.pw_gid)
    os.setuid(nobody.pw_uid)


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


def run_suite(module, patterns):
    loader, result = unittest.TestLoader(), Tap()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in patterns] or None
    suite = loader.loadTestsFromModule(module)
    print(f"1..{suite.countTestCases()}", flush=True)
    suite.run(result)
    for part, text in result.errors:
        if not isinstance(part, unittest.TestCase):
            print(f"Bail out! {part}\n{text}")
    return 0 if result.wasSuccessful() else 1


def run_tests(opt, name, patterns):
    # Under & or nohup these are ignored, which every command would inherit.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    sys.path[:1] = [str(path.parent) for path in sorted(opt.glob(".source/tests/*/local.mk"))]
    return run_suite(importlib.import_module(name), patterns)


def run_bare(opt, name, patterns):
    if name not in ANYWHERE:
        print("1..0 # SKIP it needs user namespaces")
        return 0
    make_bare(opt)
    if os.getuid() == 0:
        try:
            become_nobody(opt)
        except (KeyError, OSError):
            print("1..0 # SKIP without user namespaces, root needs the user nobody")
            return 0
    return run_tests(opt, name, patterns)


def main(folder, file, *patterns):
    os.umask(0o022)
    if BARE:
        return run_bare(Path(BARE), Path(file).stem, patterns)
    make_etc(Path(folder, "etc"))
    make_opt(Path(folder, "opt"))
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    tests = os.fork()
    if not tests:
        return run_tests(Path("/opt"), Path(file).stem, patterns)
    while (ended := os.wait())[0] != tests:
        continue
    return 1 if ended[1] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
