"""A lab whose repo a is a git repository, and which can tell whether the host's git ran planted code."""
import shlex

from lab import Lab

# A config whose fsmonitor, which `git status` runs, leaves $L/ran behind.
ARMED = "[core]\\n\\tfsmonitor = touch $L/ran #\\n"
ARM = f'printf "{ARMED}"'
LOCAL = "git -c protocol.file.allow=always"


class RepoLab(Lab):
    def setUp(self):
        super().setUp()
        self.git_repo(self.ws)

    def worktree(self, name, of="$W"):
        self.host(f"git -C {of} worktree add -q $D/wt/{name}")
        return self.data / "wt" / name

    def submodule(self, path, *options):
        self.git_repo(self.other)
        self.host(f"{LOCAL} submodule -q add {shlex.join(options)} $D/repos/b {path}; git commit -qm sub")

    def host_ran_planted_code(self, cwd=None):
        self.call(["sh", "-c", "git status; git commit --allow-empty -m probe"], cwd=cwd)
        return (self.root / "ran").exists()

    def quarantined(self):
        return sorted(path.name for path in self.data.glob("**/quarantine/*/*"))

    def read_only(self, *paths, options=(), **more):
        """None can be written, removed or renamed, while the workspace can be written."""
        script = "touch control; rm control; for p in " + " ".join(map(str, paths)) + """; do
            test -e $p; if test -d $p; then into=$p/new; else into=$p; fi
            if (echo >>$into) || mv $p $p.moved || rm $p; then echo $p; fi
        done"""
        self.assertEqual(self.can(script, *options, **more), "")

    def quietly(self, script, *options, **more):
        result = self.sandbox(script, *options, **more)
        self.assertEqual(result.stderr, "")
        return self.ok(result)
