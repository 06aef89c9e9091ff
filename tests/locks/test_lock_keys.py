"""Locks on single keys."""
from locklab import LockedLab


class Keys(LockedLab):
    def only(self, keys, more=""):
        self.locked = self.policy(f"[policy]\nlock = {keys}\n{more}\n")

    def test_a_key_is_locked_alone(self):
        self.only("network.allow", "[network]\nallow = example.com")
        self.can("touch ../b/new", "--write", self.other, "--timeout", "1d", "--allow-host", "example.com")
        self.forbidden("--allow-host", "example.org")
        self.assertIn("network.mode would get round network.allow", self.forbidden(network="public"))

    def test_a_deny_holds_against_deeper_rules_and_leaves_the_rest(self):
        self.only("filesystem.deny", f"[filesystem]\ndeny = {self.root}/vault")
        self.host("ln -s vault/bin $L/link")
        self.can("touch $L/free/f; cat ../b/file", "--write", self.root / "free", "--read", self.other)
        for options in (("--read", self.root / "vault/bin"), ("--write", self.root / "link"),
                        ("--workspace", self.root / "vault/bin"), ("--read", "/run/lock"),
                        ("-o", f"filesystem.read={self.root}/*/bin"), ("-o", f"home.skeleton={self.root}"),
                        ("-o", f"filesystem.private={self.root}/vault/bin"), ("-o", "process.nesting=yes"),
                        ("--policy", self.policy("", "../10-base.ini"))):
            with self.subTest(options):
                self.forbidden(*options)
        self.can("true", "--policy", self.policy("", "../30-caches.ini"), "-o", "process.nesting=user")

    def test_a_protect_holds_against_deeper_rules(self):
        self.only("filesystem.protect", f"[filesystem]\nprotect = {self.root}/vault")
        options = ("--write", self.root / "vault", "--read", self.root / "vault/bin")
        self.cannot("touch $L/vault/new", *options)
        for flag in ("--write", "--workspace"):
            self.forbidden(flag, self.root / "vault/bin")
        self.locked.unlink()
        self.can("touch $L/vault/new", *options)

    def test_a_scrubbed_file_cannot_be_shown_whole(self):
        self.host("printf 'registry=https://example.com/\\n_authToken=invented\\n' >$L/vault/.npmrc")
        file = self.root / "vault/.npmrc"
        self.only("filesystem.scrubbed", f"[filesystem]\nscrubbed = {file}")
        for options in ((), ("--read", file.parent), ("--write", file.parent)):
            shown = self.can(f"cat {file}", *options)
            self.assertEqual(("example.com" in shown, "invented" in shown), (True, False))
        for key, path in (("filesystem.read", file), ("filesystem.write", file), ("filesystem.private", file),
                          ("filesystem.copy", file.parent), ("home.skeleton", file.parent)):
            self.assertIn("is scrubbed by", self.forbidden("-o", f"{key}={path}"))

    def test_a_private_folder_cannot_be_written_through(self):
        self.only("filesystem.private", f"[filesystem]\nprivate = {self.root}/vault")
        self.can("touch $L/vault/new $L/free/new", "--write", self.root / "free")
        for flag in ("--write", "--workspace"):
            for path in ("vault", "vault/bin"):
                self.assertIn("kept private", self.forbidden(flag, self.root / path))
        self.assertFalse((self.root / "vault/new").exists())

    def test_a_user_s_except_and_lists_do_not_reach_the_admin_s_lines(self):
        self.only("[fhn]*", f"[paths]\ndata-root = {self.data}\n[filesystem]\ndeny = {self.root}/vault/*\n"
                            "[hosts ours]\nhost = a.example.com\n[network]\nallow = @ours")
        own = ("--policy", self.policy(f"[filesystem]\nexcept = {self.root}/vault/bin\n"
                                       "[hosts ours]\nhost = b.example.com\n", "../own.ini"))
        self.cannot("cat $L/vault/bin/f", *own, "-o", f"filesystem.except={self.root}/vault/bin")
        shown = self.ok(self.crewrt("explain", "-v", *own, network=None))
        self.assertEqual(("a.example.com" in shown, "b.example.com" in shown), (True, False))

    def test_the_files_behind_a_locked_list_cannot_be_replaced(self):
        for key, name in (("network.deny", "20-hosts.ini"), ("filesystem.watch", "10-watch.ini")):
            self.only(key)
            self.forbidden("--policy", self.policy("", f"../{name}"))
            self.can("true", "--policy", self.policy("", "../30-caches.ini"))

    def test_a_required_draft_keeps_the_checkout_as_it_is(self):
        self.only("draft.name", "[draft]\nname = ${agent}")
        self.can("echo changed >file", "--draft", "dev")
        self.forbidden("--draft", "other")
        self.forbidden("--write", self.ws)
        self.assertEqual((self.ws / "file").read_text(), "mine\n")
        self.assertIn("file", self.ok(self.crewrt("draft diff", "dev")))

    def test_a_lock_that_names_no_key_is_an_error(self):
        for typed, naming in (("network.alow", "did you mean network.allow?"), ("network", "network.*"),
                              ("${env:L}", "names no key"), ("network.allow, network.deny", "a line")):
            self.only(typed)
            self.refused(naming=naming)
