"""A lab whose repo a is a git repository, and which can tell whether the host's git ran planted code."""
import re
import shlex
import unittest
from pathlib import Path

from lab import Lab, wait_for

# A config whose fsmonitor, which `git status` runs, leaves $L/ran behind.
ARMED = "[core]\\n\\tfsmonitor = touch $L/ran #\\n"
ARM = f'printf "{ARMED}"'
LOCAL = "git -c protocol.file.allow=always"
NEW_GIT = Path("/opt/.tools/git/bin")


def hook(path, does="touch $L/ran"):
    """A step that installs a hook."""
    return f"mkdir -p $(dirname {path}); printf '#!/bin/sh\\n%s\\n' \"{does}\" >{path}; chmod +x {path}; "


def until(condition):
    """A step that waits for the watcher."""
    return f"n=0; until {condition}; do test $((n += 1)) -lt 3000; sleep 0.01; done; "


class RepoLab(Lab):
    def setUp(self):
        super().setUp()
        self.choose_git()
        self.git_repo(self.ws)

    def choose_git(self):
        """It is the system's, unless a subclass says otherwise."""

    def worktree(self, name, of="$W"):
        self.host(f"git -C {of} worktree add -q $D/wt/{name}")
        return self.data / "wt" / name

    def submodule(self, path, *options):
        self.git_repo(self.other)
        self.host(f"{LOCAL} submodule -q add {shlex.join(options)} $D/repos/b {path}; git commit -qm sub")

    def host_ran_planted_code(self, cwd=None):
        self.call(["sh", "-c", "git status; git commit --allow-empty -m probe"], cwd=cwd)
        return (self.root / "ran").exists()

    def disarmed_on_host(self, config):
        wait_for(lambda: "fsmonitor" not in (self.ws / config).read_text())

    def follow(self, notices, **more):
        """Runs the commands that the notices give."""
        remedies = re.findall(r"with: ([^;\n]*)", notices)
        self.assertTrue(remedies, notices)
        for remedy in remedies:
            self.host(remedy, **more)

    def quarantined(self):
        return sorted(path.name for path in self.data.glob("**/quarantine/*/*"))

    def read_only(self, *paths, options=(), **more):
        """None can be written, removed or renamed, while the workspace can be written."""
        script = "touch control; rm control; for p in " + " ".join(map(str, paths)) + """; do
            test -e $p; if test -d $p; then into=$p/new; else into=$p; fi
            if (echo >>$into) || mv $p $p.moved || rm $p; then echo $p; fi
        done"""
        self.assertEqual(self.can(script, *options, **more), "")

    def private(self, *paths, options=(), **more):
        """Each can be written, but neither removed nor renamed, and the host's does not change."""
        each = "for p in " + " ".join(map(str, paths)) + "; do if test -d $p; then f=$p/new; else f=$p; fi; "
        self.assertEqual(self.can(each + """echo '# inside' >>$f; grep -q inside $f
            if mv $p $p.moved || rm -d $p; then echo $p; fi; done""", *options, **more), "")
        self.assertEqual(self.host(each + "test -e $p; grep -ls inside $f || :; done", **more), "")


class WithNewGit:
    """Put before a RepoLab, it makes the tests use a current git, inside and outside."""

    def choose_git(self):
        if not NEW_GIT.exists():
            raise unittest.SkipTest("not installed: a current git")
        self.env["PATH"] = f"{NEW_GIT}:{self.env['PATH']}"
