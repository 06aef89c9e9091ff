"""crewrt check"""
import re
import shlex

from lab import CREWRT, SOURCE, Lab, needs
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

    @needs("bash")
    def test_a_terminal_gets_a_summary(self):
        self.policy("[filesystem]\ndeny = /gone\n")
        self.assertIn("checked 1 file: 0 errors, 1 warning",
                      Terminal(self).command(shlex.join(self.argv(verb="check"))))
