"""crewrt explain"""
import os
import re
import shlex

from lab import IS_BARE, Lab, needs
from terminal import Terminal

RULES = """\
[filesystem]
read = ${data_root}/shared
deny = ${workspace}/secret
read = ${workspace}/secret/open
protect = ${workspace}/docs
read = ${workspace}/file
deny = /gone
"""
PROBE = 'for p; do test -w "$p" && echo write || { test -r "$p" && echo read || echo none; }; done'


class Explain(Lab):
    def setUp(self):
        super().setUp()
        self.host("mkdir -p $D/shared secret/open docs; touch $D/shared/f secret/f secret/open/f docs/f")
        self.rules = self.policy(RULES)

    def text(self, *options, **more):
        return self.ok(self.crewrt("explain", *options, **more))

    def test_it_creates_and_runs_nothing(self):
        before = self.host("find $L -printf '%p %m %T@\n'")
        self.text("--write", self.data / "new", "--", "touch", "made", network="public")
        self.explain("--path", "x", "--host", "example.com")
        self.assertEqual(self.host("find $L -printf '%p %m %T@\n'"), before)

    def test_the_text_has_each_rule_with_its_line(self):
        text = self.text("--allow-host", "example.com", "--timeout", "2h", network=None)
        # Without user namespaces the lab lies in another folder, and so deeper in the tree.
        depth = len(re.search(f"writable( +){self.ws} ", text)[1]) if IS_BARE else 9
        for pattern in (f"Workspace +{self.ws}", f"  {self.rules}",
                        rf"  writable {{{depth}}}{self.ws} +\(the workspace\)",
                        rf"  denied {{{depth + 4}}}{self.ws}/secret +\({self.rules}:3\)",
                        rf"  read-only {{{depth + 3}}}{self.ws}/secret/open +\({self.rules}:4\)",
                        rf"  read +{self.ws}/file: .*write path.*\({self.rules}:6\)",
                        rf"  deny +/gone: it does not exist +\({self.rules}:7\)",
                        r"  BUN_INSTALL=\$CREWRT_CACHE/bun +\(<built-in>/30-caches.ini:\d+\)",
                        r"  mode +allowlist +\(--allow-host\)", r"  process.timeout +2h +\(--timeout\)"):
            self.assertRegex(text, f"(?m)^{pattern}$")

    def test_verbose_adds_the_policies_that_do_not_apply(self):
        other = self.policy("[match]\nrepo = b\n", "60-other.ini")
        self.assertNotIn(str(other), self.text())
        self.assertIn(f"{other} (not used: its [match] does not fit)", self.text("-v"))

    def test_the_json_is_the_same_before_and_after_a_run(self):
        before = self.explain(network="public")
        self.can("true", network="public")
        self.assertEqual(self.explain(network="public"), before)
        self.assertIn({"file": str(self.rules), "layer": "admin", "locked": False}, before["policies"])
        self.assertIn({"path": f"{self.ws}/docs", "access": "read", "kind": "protect",
                       "origin": f"{self.rules}:5"}, before["mounts"])

    def expect_the_plan_inside(self, **names):
        """Every row is a mount with its access, and any other is the host's, a mirror's or under /proc."""
        plan = self.explain("-v", "--", "env", **names)
        real = dict(line.split("=", 1)
                    for line in self.ok(self.crewrt("run", "env", "-0", **names)).split("\0") if line)
        planned = {item["name"]: item["value"] or real.get(item["name"]) for item in plan["environment"]}
        self.assertEqual(planned, real)

        mounts = dict(line.split()
                      for line in self.can("cut -d' ' -f5,6 /proc/self/mountinfo", **names).splitlines())
        rows = {row["path"]: row for row in plan["mounts"] if row["kind"] not in ("link", "folder")}
        for path, row in rows.items():
            # A copy may lie in another mount, or behind a link.
            if row["kind"] == "private" and (path not in mounts or path.endswith("/.git/config")):
                self.can(f"test -w {shlex.quote(path)}", **names)
            elif row["kind"] != "device":
                self.assertEqual(mounts.get(path, "")[:2],
                                 "ro" if row["access"] in ("none", "read") else "rw", row)
        hosts = self.host("cut -d' ' -f5 /proc/self/mountinfo").split()
        for path in mounts.keys() - rows.keys() - set(hosts):
            is_mirrored = rows.get(os.path.dirname(path), {}).get("kind") == "mirror"
            self.assertTrue(is_mirrored or path.startswith("/proc/"), path)

    def test_it_is_the_plan_that_run_carries_out(self):
        self.expect_the_plan_inside(network="public")

    def test_so_it_is_for_an_agent_in_a_lived_in_home(self):
        self.git_repo(self.ws)
        self.host("mkdir -p ~/kit ~/.local/bin; echo a=1 | tee ~/.npmrc ~/kit/conf app.ini")
        self.policy("[filesystem]\nprivate = ~/kit\nscrubbed = ~/.npmrc\nscrubbed = ${workspace}/app.ini\n",
                    "60-own.ini")
        self.expect_the_plan_inside(agent="codex", network="none")

    def test_path_answers_agree_with_the_kernel(self):
        self.host("ln -s ../b/file link")
        paths = ["file", "secret/f", "secret/open/f", "docs/f", "link", "../b/file", f"{self.data}/shared/f"]
        answers = self.explain(*(word for path in paths for word in ("--path", path)))["paths"]
        expected = ["write", "none", "read", "read", "none", "none", "read"]
        self.assertEqual([answer["access"] for answer in answers], expected)
        self.assertEqual(self.ok(self.crewrt("run", "sh", "-c", PROBE, "sh", *paths)).split(), expected)
        self.assertEqual(self.text("--path", "secret/f"),
                         f"secret/f: denied, by the rule for {self.ws}/secret  ({self.rules}:3)\n"
                         f"  to change that: [filesystem] read = {self.ws}/secret/f")

    def test_a_change_that_would_show_a_secret_says_so(self):
        self.host("touch ~/.netrc ~/.vimrc")
        secret, plain = self.home / ".netrc", self.home / ".vimrc"
        answers = self.explain("--path", secret, "--path", plain)["paths"]
        self.assertEqual([answer["caution"] for answer in answers], ["secrets are kept there", None])
        self.assertEqual(self.text("--path", secret).splitlines()[1:],
                         [f"  to change that: [filesystem] read = {secret}",
                          "  but think first: secrets are kept there"])

    def with_change(self, change, *question, **more):
        section, _, lines = change.partition(" ")
        path = self.policy(f"{section}\n" + lines.replace(", and ", "\n"), "../change.ini")
        return self.explain("--policy", path, *question, **more)

    def test_the_suggested_line_changes_the_answer_for_a_path(self):
        odd = [self.data / name for name in ("a ;b", "${home}", "[x]*", 'q" #', "x")]
        for path in odd:
            path.touch()
        self.host("touch ~/f $L/f")
        for path in ("file", "secret/f", "docs/f", "../b", self.home / "f", "../../../f", "/dev/zero", *odd):
            with self.subTest(path):
                before, = self.explain("--path", path)["paths"]
                question = ("--path", path, "--path", odd[-1])
                after, bystander = self.with_change(before["change"], *question)["paths"]
                self.assertNotEqual(after["access"], before["access"])
                self.assertEqual(bystander["access"], "read" if path == odd[-1] else "none")

    def test_some_answers_need_a_line_removed_and_some_never_change(self):
        for path, change in (("secret", f"remove {self.rules}:3"), ("docs", f"remove {self.rules}:5"),
                             (self.data, None), ("/proc/1", None), ("/dev", None)):
            self.assertEqual(self.explain("--path", path)["paths"][0]["change"], change)

    def test_the_suggested_line_changes_the_answer_for_a_host(self):
        for policy, host, allowed in (("", "example.com", True), ("", "localhost:81", False),
                                      ("mode = none", "example.com:22", False),
                                      ("mode = host", "example.com", True),
                                      ("allow = *.example.com", "a.example.com:80", True),
                                      ("allow = *.example.com", "a.example.com:22", False)):
            with self.subTest(policy=policy, host=host):
                self.policy(f"[network]\n{policy}\n")
                question = ("--host", host, "--host", "example.org")
                before = self.explain(*question, network=None)["hosts"]
                after = self.with_change(before[0]["change"], *question, network=None)["hosts"]
                self.assertEqual([before[0]["allowed"], after[0]["allowed"]], [allowed, not allowed])
                self.assertEqual(after[1]["allowed"], before[1]["allowed"])

    def test_a_deny_in_a_place_that_is_hidden_anyway_is_named(self):
        self.policy(f"[filesystem]\ndeny = {self.other}\n")
        self.assertIn(f"{self.rules}:2", self.text("--path", self.other / "file"))

    def test_a_host_s_answer_names_its_line(self):
        self.policy("[network]\nallow = *\ndeny = example.com\nforward = 81\n")
        self.assertEqual(self.text("--host", "Example.com", network=None),
                         f"example.com:443: denied, because a deny entry covers it  ({self.rules}:3)\n"
                         f"  to change that: remove {self.rules}:3")
        self.assertIn(f"is forwarded  ({self.rules}:4)", self.text("--host", "localhost:81", network=None))
        for bad in ("*.example.com", "a:b"):
            self.assertEqual(self.crewrt("explain", "--host", bad).returncode, 125)

    def test_no_secret_is_printed(self):
        self.host("echo hunter2-file >$L/key")
        self.policy("[environment]\nkeep = KEPT\nset = COPIED=${env:KEPT}\nset = MY_TOKEN=hunter2-set\n"
                    "set = DB=postgres://u:hunter2@db\nset = PLAIN=visible\n"
                    f"[credential c]\nfrom-file = {self.root}/key\nurl = https://example.com\n"
                    "header = x-key\nbase-url-env = URL\n")
        env = {"KEPT": "hunter2-kept", "ANTHROPIC_API_KEY": "hunter2-key", "OTHER": "hunter2",
               "https_proxy": "http://u:hunter2@proxy.example.com:3128"}
        for network, more in (("public", {}), ("host", {}),
                              ("none", {"ANTHROPIC_BASE_URL": "https://u:hunter2@example.com"})):
            for form in ("-v", "--json"):
                result = self.crewrt("explain", form, "--env", "A=hunter2-flag", "--env", "OTHER", "claude",
                                     network=network, env={**env, **more})
                self.assertRegex(self.ok(result), "(?s)KEPT.*MY_TOKEN.*visible")
                self.assertNotIn("hunter2", result.stdout + result.stderr)

    def test_it_refuses_and_warns_as_run_does(self):
        for options in (("--write", "/gone"), ("--workspace", self.home), ("--forward", "81")):
            explained, ran = self.crewrt("explain", *options), self.sandbox("true", *options)
            self.assertEqual((explained.returncode, explained.stderr), (ran.returncode, ran.stderr))
            self.assertNotEqual(ran.stderr, "")

    def test_it_warns_of_a_hidden_command(self):
        self.host("cp /bin/true $D/tool")
        self.assertRegex(self.explain("--", self.data / "tool")["warnings"][0], "would not be found.*--read")
        self.assertEqual(self.explain("--", "true")["warnings"], [])

    @needs("bash")
    def test_colour_only_on_a_terminal(self):
        terminal, line = Terminal(self), shlex.join(self.argv("--path", "file", verb="explain"))
        plain = self.text("--path", "file", env={"TERM": "xterm"}).splitlines()
        coloured = terminal.command(line)
        self.assertIn("\033[32mwritable\033[0m", coloured)
        self.assertEqual(re.sub("\033\\[\\d+m", "", coloured).splitlines(), plain)
        for variant in (f"NO_COLOR=1 {line}", f"TERM=dumb {line}", f"{line} | cat"):
            self.assertEqual(terminal.command(variant).splitlines(), plain)
