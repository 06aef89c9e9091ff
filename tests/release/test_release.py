"""The two promises, against a record of 0.1.0: programs keep working, and what was stored opens.

`make check-upgrade` makes a fresh record of each earlier release, which it names in CREWRT_RELEASE.
"""
import json
import os
import re
from pathlib import Path

from lab import fails, needs, needs_namespaces
from pages import from_the_page
from releaselab import OLD, RELEASE, VERSION, ReleaseLab

RECORD = OLD if "CREWRT_RELEASE" in os.environ else RELEASE

# Only their type is promised: they are wording, or differ from run to run.
LOOSE = re.compile(r"/(message|reason|detail|change|origin|run|pid|time|size|last_use|CREWRT_RUN)$"
                   r"|/events//(log|seconds|cpu_seconds|max_rss)$"
                   r"|^/doctor/.*status$|/warnings/$")

# What differs on purpose. crewrt-changes(7) tells users of each.
SINCE_0_1_0 = [
    r"\bGOBIN\b",  # with it, Go refuses to install for another platform
    r"(GIT_CONFIG_PARAMETERS|pnpm_config_store_dir|no_proxy|NO_PROXY)(: .* became |\", \"value)",
    r'/environment: {"name": "PATH"',  # it has more folders; what the command gets is compared
    r'/mounts: .*/(\.git/config|\.git/hooks|\.gitconfig)", "access": "read"',  # private copies now
    r'/kept_missing: ".*/HEAD"',  # the user's own file of that name is no longer moved
]
SINCE_0_2_0 = [
    r"(inside|plan of) (claude|codex)/.*(ANTHROPIC|OPENAI)_BASE_URL",  # keys are lent at the real URL
    r"\b(CARGO_HOME|GOMODCACHE|YARN_GLOBAL_FOLDER)\b",  # they have the path that they have outside
    r"GIT_CONFIG_PARAMETERS(: .* became |\", \"value)",  # it has more of git's settings
    r'/mounts: .*/pnpm/store", "access": "private", "kind": "link"',  # it is a mount now
    r'/(skipped|kept_missing): .*/repos/b/\.git"',  # a new repository beside the workspace is only named
    "claude/CLAUDE_CODE_DISABLE_(NONESSENTIAL|OFFICIAL)",  # those features work inside
    r'/mounts: {"path": "/", "access": "read"',  # only the system's folders show
]
INTENDED = re.compile("|".join(SINCE_0_2_0 + (SINCE_0_1_0 if VERSION == "0.1.0" else [])))


def missing(old, new, where=""):
    """Yields each part of `old` that `new` lacks. `new` may have more members, and more rows."""
    if type(old) is not type(new):
        yield f"{where}: {json.dumps(old)} became {json.dumps(new)}"
    elif isinstance(old, dict):
        for name, value in old.items():
            yield from missing(value, new[name], f"{where}/{name}") if name in new else [f"{where}/{name}"]
    elif isinstance(old, list):
        for row in old:
            if all(any(missing(row, other, where + "/")) for other in new):
                yield f"{where}: {json.dumps(row)}"
    elif old != new and not LOOSE.search(where):
        yield f"{where}: {json.dumps(old)} became {json.dumps(new)}"


class Programs(ReleaseLab):
    def test_the_comparison_misses_nothing(self):
        old = {"a": [{"b": 1, "pid": 2}], "c": None}
        self.assertEqual([*missing(old, {"a": [0, {"b": 1, "pid": 3, "d": 4}], "c": None})], [])
        for new in ({"a": old["a"]}, {**old, "c": 0}, {**old, "a": []}, {**old, "a": [{"b": 2, "pid": 2}]},
                    {**old, "a": [{"b": 1, "pid": "2"}]}):
            self.assertEqual(len([*missing(old, new)]), 1, new)

    @needs("git", "curl")
    def test_every_member_variable_and_status_holds(self):
        old = json.loads((RECORD / "outputs.json").read_text())
        self.assertEqual([line for line in missing(old, self.observe()) if not INTENDED.search(line)], [])

    @needs("git")
    def test_the_manuals_ways_back_work(self):
        self.git_repo(self.ws)
        self.host("git init -q --bare $W/far; git remote add origin $W/far")
        self.cannot("git push")
        self.can("git switch -qc one;" + from_the_page("crewrt-changes.7", "git push -u") + "; git push")
        self.host("git switch -qc two;" + from_the_page("crewrt-changes.7", "git config"))
        self.policy("[cache]\nenv = GOBIN=bin\n")
        self.can('git push; test "$GOBIN" = "$CREWRT_CACHE/bin"')
        self.assertEqual(self.host("git -C far branch").split(), ["one", "two"])


class Policies(ReleaseLab):
    NAMES = sorted(path.name for path in (RELEASE / "policy").glob("*.ini"))

    def copy(self, name):
        return self.policy((RELEASE / "policy" / name).read_text(), Path(name).name)

    def test_an_empty_file_switches_off_each_built_in_one_with_its_parts(self):
        self.assertEqual(len(self.NAMES), 7)
        for name in self.NAMES:
            agent, origin = "codex" if "codex" in name else "claude", f"<built-in>/{Path(name).stem}."
            self.assertIn(origin, json.dumps(self.explain(agent=agent)))
            empty = self.policy("", name)
            self.assertNotIn(origin, json.dumps(self.explain(agent=agent)))
            empty.unlink()

    def test_a_copy_of_each_built_in_one_still_sets_the_agents_up(self):
        for name in self.NAMES:
            with self.subTest(name):
                copy = self.copy(name)
                self.ok(self.crewrt("check"))
                text = self.can("cat /etc/codex/config.toml", agent="codex")
                self.assertEqual(text.count("writable_roots"), 1)
                text = self.can("cat /etc/claude-code/managed-settings.d/*", "-o", "process.nesting=yes",
                                agent="claude")
                self.assertEqual(json.loads(text),
                                 {"sandbox": {"filesystem": {"allowWrite": [f"{self.store}/a/files"]}}})
            copy.unlink()

    def test_the_examples_load(self):
        examples = sorted((RELEASE / "policy/examples").iterdir())
        self.assertEqual(len(examples), 6)
        for example in examples:
            self.ok(self.crewrt("check", self.copy(f"examples/{example.name}"), env={"SSH_AUTH_SOCK": "/a"}))

    def test_the_reviewer_still_cannot_write(self):
        self.copy("examples/reviewer.ini")
        self.can("touch file")
        self.can("cat file;" + fails("touch file"), agent="reviewer")


@needs_namespaces
class State(ReleaseLab):
    def setUp(self):
        super().setUp()
        self.record = self.local(json.loads((RECORD / "state.json").read_text()))
        self.restore(self.record["files"])

    def test_caches_and_the_base(self):
        self.assertEqual([*missing(self.record["caches"], self.entries())], [])
        self.assertEqual(self.can("cd $CREWRT_CACHE; test ! -e deleted; cat own shared"), "cache\nbase")
        self.assertEqual(self.can("cd $CREWRT_CACHE; test -e deleted; cat own shared",
                                  "-o", "cache.scope=agent", repo="acme/api"), "deep\nbase")

    def test_homes(self):
        self.assertEqual(self.can("cat ~/mark"), "home")
        self.assertEqual(self.can("cat ~/mark", repo="acme/api"), "deep")
        self.assertEqual(self.can("cat ~/mark", "-o", "home.scope=agent", repo="b"), "wide")

    @needs("git")
    def test_a_file_of_the_home_wins_over_the_hosts_but_an_old_mount_point_does_not(self):
        self.host("echo host=1 >~/.npmrc; git config --global user.name host")
        self.assertEqual(self.can("cat ~/.npmrc; git config user.name"), "kept=1\nhost")

    def test_logs(self):
        if VERSION == "0.1.0":  # later, every run has a log, and the record lacks the times that order them
            self.assertEqual(self.printed("log"), self.record["log"])
        self.can("true")
        self.assertEqual(self.printed("log", self.record["run"]), self.record["log"])
        lines = self.ok(self.crewrt("log", "--suggest", self.record["run"]))
        self.assertIn("allow = refused.example.org", lines)

    @needs("git")
    def test_the_quarantine_stays_and_a_killed_run_is_finished(self):
        self.git_repo(self.ws)
        self.host("echo left >.git/commondir")
        self.assertIn("was killed", self.sandbox("true", repo="b", cwd=self.other).stderr)
        self.cache("gc")
        self.assertFalse((self.ws / ".git/commondir").exists())
        self.assertEqual(sorted(path.read_text() for path in self.state.glob("quarantine/*/commondir")),
                         ["left\n", "moved\n"])

    def test_forget_finds_it_all(self):
        self.ok(self.crewrt("forget", agent=None))
        self.assertEqual(self.repos(), ["acme/api", "acme/api"])
        self.assertEqual([*self.state.glob("homes/a"), *self.state.glob("logs/a/*")], [])
