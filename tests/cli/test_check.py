"""crewrt check"""
import json
import re
import shlex

from lab import CREWRT, SOURCE, Lab, needs, needs_root
from terminal import Terminal

LOCK = "[policy]\nlocked = yes\n"


class Check(Lab):
    def findings(self, *options, status=0, **more):
        """Each as "NAME:LINE severity", with the whole text left in self.text."""
        result = self.call([CREWRT, "check", "--config-dir", self.etc, *options], **more)
        self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
        self.text = result.stderr
        return [" ".join(re.match(r"(?:\S*/)?([^/]*?): (error|warning): ", line).groups())
                for line in result.stderr.splitlines()]

    def user_policy(self, text, name="user.ini"):
        self.host("mkdir -p ~/.config/crewrt")
        return self.policy(text, f"../home/.config/crewrt/{name}")

    def test_a_sound_policy_gets_silence_and_nothing_is_made(self):
        path = self.policy(f"{LOCK}[match]\nuser = *\n[paths]\ndata-root = {self.data}\n"
                           "workspace = ${data_root}/repos/${repo}\n[filesystem]\ndeny = ${workspace}/.env\n"
                           "deny = ${data_root}/repos/*\ndeny = -/gone\nwrite = ${data_root}/made\n")
        before = self.host("find $L")
        self.assertEqual(self.findings() + self.findings(path), [])
        self.assertEqual(self.host("find $L"), before)

    def test_the_built_in_policies_have_no_errors(self):
        self.assertEqual(self.findings("-q", *(SOURCE / "policy").glob("*.ini")), [])

    def test_every_error_in_every_file(self):
        self.policy("[filesystem]\ndney = /a\nread = /usr\nwrit = /b\n[x]\n[git]\nprotect\n", "a.ini")
        self.policy("[match]\nrepo = other\n[process]\ntimeout = soon\n", "b.ini")
        self.policy("", "c.ini").chmod(0o666)
        self.user_policy("deny = /a\n")
        self.assertEqual(self.findings("--policy", "gone.ini", status=125), [
            f"{place} error" for place in ("a.ini:2", "a.ini:4", "a.ini:5", "a.ini:7", "b.ini:4", "c.ini:1",
                                           "user.ini:1", "gone.ini:1")])

    def test_named_files_are_checked_without_the_folders(self):
        bad, good = self.policy("[x]\n[y]\n"), self.policy("[git]\nprotect = no\n", "../draft")
        self.assertEqual(self.findings(good), [])
        self.assertEqual(self.findings("gone", good, bad, status=125),
                         ["gone:1 error", "50-test.ini:1 error", "50-test.ini:2 error"])
        self.findings(self.etc, status=125)
        self.assertIn("--config-dir", self.text)

    def test_likely_mistakes(self):
        for text, line, words in (("[filesystem]\ndeny = /gone", 2, "names nothing"),
                                  ("[filesystem]\nprotect = /usr/*.gone", 2, "names nothing"),
                                  ("[filesystem]\ndeny = ~/my\u00a0keys", 2, "names nothing"),
                                  ("[paths]\ndata-root = /usr\n[filesystem]\ndeny = ${data_root}/x", 4,
                                   "/usr/x names nothing"),
                                  ("[filesystem]\nwrite = /gone", 2, "stops a run"),
                                  ("[process]\ntimeout = 1h\ntimeout = 2h", 3, "replaces line 2"),
                                  ("[network]\nupstream = enviroment", 2, "proxy's name"),
                                  ("[network]\nupstream = environment.", 2, "proxy's name"),
                                  ("[policy]\nlock = network.allow\n[audit]\nsyslog = required", 4,
                                   "lock = audit.syslog"),
                                  ("[credential c]\nurl = https://example.com", 2, "also needs"),
                                  ("[filesystem]\nread = ${env:UNSET}/a", 2, "UNSET is not set")):
            with self.subTest(text):
                self.policy(text)
                self.assertEqual(self.findings(), [f"50-test.ini:{line} warning"])
                self.assertIn(words, self.text)
                self.assertEqual(self.findings("-q"), [])

    def test_a_file_that_is_not_read(self):
        for name in ("a.conf", "b.INI", "c.ini.txt", ".d.ini.swp"):
            self.policy("[broken", name)
        self.assertEqual(self.findings(), ["a.conf warning", "b.INI warning", "c.ini.txt warning"])
        self.assertIn("does not end in .ini", self.text)

    def test_a_lock_that_can_be_dodged(self):
        root = f"[paths]\ndata-root = {self.data}\n"
        for text, line, words in (("", 2, "set data-root"),
                                  ("[match]\nrepo = a\n" + root, 4, "another repo"),
                                  ("[match]\nagent = a\n" + root, 4, "another agent"),
                                  ("[match]\ncommand = a\n" + root, 4, "another command"),
                                  ("[paths]\ndata-root = ~/data\n", 4, "environment"),
                                  ("[filesystem]\nread = ${env:L}\n" + root, 4, "environment")):
            with self.subTest(text):
                self.policy(LOCK + text)
                self.assertEqual(self.findings(), [f"50-test.ini:{line} warning"])
                self.assertRegex(self.text, f"can dodge this lock.*{words}")
        self.policy(LOCK)
        self.policy(root, "10-root.ini")
        self.assertEqual(self.findings(), [])

    def test_a_lock_outside_the_admin_s_folder(self):
        self.user_policy(LOCK)
        self.assertEqual(self.findings(), ["user.ini:2 warning"])
        self.assertIn("only in the admin's folder", self.text)

    def test_every_line_that_a_lock_forbids(self):
        self.policy(f"{LOCK}[paths]\ndata-root = {self.data}\n")
        self.user_policy("[paths]\ndata-root = /a\ncache-root = /b\n[filesystem]\nread = /usr\ndeny = /usr\n"
                         "read = /etc\n[file /a]\nline = b\n")
        self.user_policy("", "10-base.ini")
        self.assertEqual(self.findings(status=125),
                         ["10-base.ini:1 error"] + [f"user.ini:{line} error" for line in (2, 3, 5, 7, 9)])
        self.assertEqual(self.text.count("50-test.ini:2"), 6)

    def test_json_has_each_finding_s_place_as_fields(self):
        odd = self.policy("[filesystem]\ndeny = /gone\n[x]\n", "a: error: b.ini")
        stray = self.policy("", "c.conf")
        result = self.crewrt("check", "--json")
        report = json.loads(result.stdout)
        self.assertEqual((result.returncode, result.stderr, report["ok"], report["files"]),
                         (125, "", False, [str(odd)]))
        self.assertEqual([(each["severity"], each["file"], each["line"]) for each in report["findings"]],
                         [("error", str(odd), 3), ("warning", str(odd), 2), ("warning", str(stray), None)])
        self.assertIn(f"{odd}:3: error: unknown section", self.crewrt("check").stderr)

    def test_strict_fails_on_a_warning_and_shows_it(self):
        self.assertEqual(self.findings("--strict"), [])
        self.policy("[filesystem]\ndeny = /gone\n")
        self.assertEqual(self.findings("--strict", "-q", status=125), ["50-test.ini:2 warning"])
        self.assertIs(json.loads(self.crewrt("check", "--json").stdout)["ok"], True)
        self.assertIs(json.loads(self.crewrt("check", "--json", "--strict").stdout)["ok"], False)

    def test_a_workspace_shows_the_rules_that_match_nothing_in_it(self):
        self.host("mkdir -p a/b; touch a/b/x.pem")
        rules = ("deny = ${workspace}/**/*.pem", "deny = ${workspace}/**/*.key",
                 "protect = ${workspace}/file", "protect = ${workspace}/flie", "deny = -${workspace}/gone")
        path = self.policy("\n".join(("[filesystem]", *rules)))
        self.policy("[match]\nrepo = other\n[filesystem]\ndeny = ${workspace}/gone\n", "other.ini")
        self.assertEqual(self.findings(), [])
        for named in ((), (path,)):
            self.assertEqual(self.findings("--workspace", ".", *named),
                             ["50-test.ini:3 warning", "50-test.ini:5 warning"])
        self.assertIn(f"{self.ws}/flie names nothing", self.text)
        self.assertIn("is not a folder", self.crewrt("check", "--workspace", "gone").stderr)

    def test_a_group_selects_a_policy(self):
        for group, seen in (("tester", "1"), ("test*", "1"), (self.host("id -g"), "1"), ("daemon", "")):
            self.policy(f"[match]\ngroup = {group}\n[environment]\nset = A=1\n")
            self.assertEqual(self.can("echo $A"), seen)

    def test_another_user_can_be_asked_about(self):
        self.policy("[match]\ngroup = daemon\n[policy]\nlock = process.*\n[process]\ntimeout = 1h\n")
        self.assertEqual([self.explain(*user)["process"]["timeout"] for user in ((), ("--user", "daemon"))],
                         [None, 3600])
        longer = ("-o", "process.timeout=2h")
        self.assertEqual(self.findings(*longer), [])
        self.assertEqual(self.findings(*longer, "--user", "daemon", status=125), ["-o process.timeout error"])
        self.assertIn("no such user", self.crewrt("check", "--user", "no-one").stderr)
        self.refused("--user", "daemon", naming="run does not take --user")

    @needs_root
    def test_root_asks_with_that_user_s_rights(self):
        self.host("mkdir -m 755 $L/root", as_user=[])
        self.policy(f"{LOCK}[paths]\ndata-root = {self.root}/root\n")
        self.assertEqual(self.findings(as_user=[]), ["50-test.ini:4 warning"])
        self.assertIn("50-test.ini:4 error", self.findings("--user", "tester", as_user=[], status=125))
        self.assertIn("tester cannot write", self.text)

    @needs("bash")
    def test_a_terminal_gets_a_summary(self):
        self.policy("[filesystem]\ndeny = /gone\n")
        self.assertIn("checked 1 file: 0 errors, 1 warning",
                      Terminal(self).command(shlex.join(self.argv(verb="check"))))
