"""A locked policy: what later files and flags may do, and what not."""
import os
import shutil
from pathlib import Path

from lab import CREWRT
from locklab import LOCK, LockedLab


class Layers(LockedLab):
    def test_no_flag_widens(self):
        self.lock("tmp-size = 1G\n[process]\ntimeout = 1h\n[network]\nallow = example.com")
        self.can("true", network=None)
        keys = ("policy.locked=no", "paths.cache-root=/tmp/c", "filesystem.device=/dev/zero",
                "filesystem.copy=/etc/passwd", "filesystem.tmp-size=2G", "file /etc/x.line=y",
                "cache.env=A=b", "home.scope=agent", "home.skeleton=/etc", "git.protect=no",
                "network.upstream=localhost:81", "credential c.url=http://localhost:81",
                "process.nesting=yes", "process.allow-syscall=bpf")
        for options in (("--write", self.other), ("--read", self.other), ("--data-root", self.root / "free"),
                        ("--network", "public"), ("--network", "host"), ("--allow-host", "example.org"),
                        ("--forward", "81"), ("--publish", "8081"), ("--timeout", "2h"), ("--timeout", "0"),
                        *(("-o", key) for key in keys)):
            with self.subTest(options):
                self.forbidden(*options, network=None)
                self.assertEqual(self.crewrt("explain", *options, network=None).returncode, 125)
        warmed = self.crewrt("cache warm", "--workspace", ".", "--read", "../b", "true")
        self.assertIn(str(self.locked), warmed.stderr)

    def test_no_file_widens(self):
        for name, options in (("home/.config/crewrt/a.ini", ()), ("a.ini", ("--policy", "../../../a.ini"))):
            path = self.policy(f"[filesystem]\nread = {self.other}\n", f"../{name}")
            self.assertIn("a.ini:2: filesystem.read", self.forbidden(*options))
            self.locked.rename(self.etc / "off")
            self.can("cat ../b/file", *options)
            self.lock()
            path.unlink()

    def test_no_file_replaces_a_built_in_policy_or_the_lock(self):
        self.forbidden("--policy", self.policy("[match]\nrepo = other\n", "../10-base.ini"))
        self.cannot("cat $L/vault/bin/f", "--policy", self.policy("", "../50-test.ini"))
        self.host("ln -s /dev/null ~/.config/crewrt/10-base.ini")
        self.forbidden()
        self.host("rm ~/.config/crewrt/10-base.ini")
        self.locked.unlink()
        self.can("cat $L/vault/bin/f")

    def test_narrowing_and_passing_variables_work(self):
        self.lock("[process]\ntimeout = 1h\nmax-open-files = 500")
        self.host("mkdir sub")
        options = ("--deny", "file", "--protect", "sub", "--timeout", "5m", "-o", "process.max-open-files=99",
                   "-o", "network.deny=example.com", "--env", "A=1", "--env", "B")
        self.assertEqual(self.can("echo $A $B $(ulimit -n)", *options,
                                  network="allowlist", env={"B": "2"}), "1 2 99")
        self.cannot("cat file", *options)
        self.cannot("touch sub/f", *options)

    def test_narrowing_uncovers_nothing(self):
        for options in (("--protect", self.root / "vault/bin"), ("--deny", self.root / "vault/bin/x"),
                        ("--protect", self.other), ("--env", f"BUN_INSTALL={self.other}")):
            self.cannot("cat $L/vault/bin/f || cat ../b/file", *options)
        self.locked.unlink()
        self.can("cat $L/vault/bin/f; cat ../b/file", "--read", self.other)

    def test_a_value_may_be_restated_in_another_spelling(self):
        self.lock(f"write = {self.root}/free\n[paths]\nworkspace = ${{data_root}}/repos/${{repo}}\n"
                  "[network]\nallow = example.com")
        self.host("ln -s data $L/link")
        self.can("touch $L/free/f", "--write", "../../../free/", "--workspace", ".", "--allow-host",
                 "Example.COM.", "--data-root", self.root / "link", network="allowlist")

    def test_the_admin_s_other_files_may_widen(self):
        self.policy(f"[policy]\nlocked = no\n[filesystem]\nread = {self.other}\n", "60-more.ini")
        self.can("cat ../b/file")
        self.forbidden("--write", self.other)

    def test_the_error_names_the_lock_that_sets_the_key(self):
        second = self.policy(f"{LOCK}[process]\ntimeout = 1h\n", "60-more.ini")
        self.refused("--timeout", "2h", naming=f"{second}:2")

    def test_elsewhere_a_lock_does_not_count(self):
        self.locked.rename(self.home / ".config/crewrt/a.ini")
        result = self.sandbox("cat ../b/file", "--read", self.other)
        self.assertEqual(self.ok(result), "theirs")
        self.assertIn("only in the admin's folder", result.stderr)


class Advice(LockedLab):
    def test_no_message_advises_what_is_locked(self):
        self.host("cp /bin/true $L/vault/bin/tool; touch $D/cache")
        self.lock("[process]\ntimeout = 1s")
        for words, advice in (([self.root / "vault/bin/tool"], "--read"), (["sleep", "9"], "--timeout"),
                              (["true"], "cache-root")):
            said = self.crewrt("run", *words).stderr
            self.assertIn("the admin", said.splitlines()[-1])
            self.assertNotIn(advice, said)


class SystemFolder(LockedLab):
    """With the folder that was compiled in, under the tests' own /etc."""

    def setUp(self):
        super().setUp()
        self.system = Path(self.ok(self.call([CREWRT, "check", "-h"])).split("instead of ")[1].split()[0])
        if not self.system.is_relative_to("/etc"):
            self.skipTest("the policy folder was configured to lie outside /etc")
        self.system.mkdir()
        self.addCleanup(shutil.rmtree, self.system)
        self.locked = Path(shutil.move(self.locked, self.system))

    def bare(self, *words, **more):
        return self.call([CREWRT, "run", "--network", "none", *words], **more)

    def test_it_is_read_and_holds(self):
        self.assertEqual(self.ok(self.bare("cat", "file")), "mine")
        self.assertEqual(self.bare("cat", "../b/file").returncode, 1)
        for env in ({}, {"XDG_CONFIG_HOME": str(self.system.parent)}):
            result = self.bare("--read", self.other, "true", env=env)
            self.assertEqual(result.returncode, 125)
            self.assertIn(str(self.locked), result.stderr)

    def test_config_dir_is_refused_by_every_verb(self):
        self.locked.write_text(LOCK + "[match]\nuser = other\n")
        self.refused(naming=f"--config-dir: refused, because {self.locked} is locked")
        for verb in ("explain", "check", "doctor", "cache path", "cache gc", "log"):
            result = self.crewrt(verb)
            self.assertEqual(result.returncode, 125, verb)
            self.assertIn(str(self.locked), result.stdout + result.stderr)

    def test_config_dir_does_not_get_round_a_file_that_may_be_a_lock(self):
        self.locked.write_text("[policy]\nlocekd = yes\n")
        self.refused(naming=f"{self.locked}:2")
        self.locked.write_text("[policy]\nlocked = ${env:X}\n")
        self.refused(naming="is locked", env={"X": "no"})
        os.chmod(self.locked, 0)
        self.refused(naming="Permission denied")

    def test_without_a_lock_config_dir_takes_its_place(self):
        self.locked.write_text(self.locked.read_text().replace("yes", "no"))
        self.assertEqual(self.bare("cat", self.root / "vault/bin/f").returncode, 1)
        self.can("cat $L/vault/bin/f")
