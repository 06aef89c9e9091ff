"""Locked policies: what later layers, flags and the environment may do, and what not."""
import os
import re
import shutil
import tempfile
from pathlib import Path

from lab import CREWRT, SOURCE, USER, Lab, needs, needs_root

LOCK = "[policy]\nlocked = yes\n"


class LockedLab(Lab):
    def setUp(self):
        super().setUp()
        self.host("mkdir -p $L/vault/bin $L/free ~/.config/crewrt; echo secret >$L/vault/bin/f")
        self.lock()

    def lock(self, more=""):
        self.locked = self.policy(f"{LOCK}[paths]\ndata-root = {self.data}\n"
                                  f"[filesystem]\ndeny = {self.root}/vault\n{more}\n")

    def forbidden(self, *options, **more):
        return self.refused(*options, naming=f"{self.locked}:2", **more)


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


class Advice(LockedLab):
    def test_no_message_advises_what_is_locked(self):
        self.host("cp /bin/true $L/vault/bin/tool; touch $D/cache")
        self.lock("[process]\ntimeout = 1s")
        for words, advice in (([self.root / "vault/bin/tool"], "--read"), (["sleep", "9"], "--timeout"),
                              (["true"], "cache-root")):
            said = self.crewrt("run", *words).stderr
            self.assertIn("the admin", said.splitlines()[-1])
            self.assertNotIn(advice, said)


class Examples(Lab):
    def install(self, name):
        text = (SOURCE / "policy/examples" / name).read_text()
        return self.policy(text.replace("/srv/crew", str(self.data)), name)

    def test_the_manual_s_policies_are_sound(self):
        manual = (SOURCE / "man/crewrt-deploy.7").read_text()
        examples = re.findall(r"(?ms)^\.Bd [^\n]*\n(\[.*?)^\.Ed", manual)
        self.assertEqual(len(examples), 2)
        for example in examples:
            self.ok(self.crewrt("check", "--strict", self.policy(example)))

    def test_the_reviewer_narrows_the_locked_host(self):
        self.install("locked.ini")
        self.install("reviewer.ini").rename(self.root / "reviewer.ini")
        options = ("--policy", self.root / "reviewer.ini", "-o", "home.scope=run")
        self.can("cat file", *options, agent="reviewer", network=None)
        self.cannot("touch new", *options, agent="reviewer", network=None)

    @needs("git", "git-lfs")
    def test_the_reviewer_s_git_works_with_lfs(self):
        self.install("locked.ini")
        self.install("reviewer.ini").rename(self.root / "reviewer.ini")
        self.host("git init -q -b main; git lfs install; git lfs track '*.bin'; echo 1 | tee a.bin b.bin")
        self.git_repo(self.ws)
        self.host("touch -d 2001-01-01 a.bin; echo 2 >b.bin")
        result = self.sandbox("git status --short; git diff --name-only; git log -p >/dev/null",
                              "--policy", self.root / "reviewer.ini", agent="reviewer", network=None)
        self.assertEqual((result.stdout, result.stderr), (" M b.bin\nb.bin\n", ""))

    @needs_root
    def test_many_users_share_the_locked_data_root(self):
        self.data = self.root / "crew"
        self.install("locked.ini")
        self.host("chown -R 0:0 $L/etc; mkdir -m 755 $L/crew; mkdir -m 777 $L/ws", as_user=[])
        said = self.refused(naming="ask the admin")
        self.assertNotIn("--data-root", said)
        self.assertEqual(self.crewrt("doctor").returncode, 125)
        result = self.crewrt("check")
        self.assertEqual(result.returncode, 125)
        self.host(re.search("run (install .*) as root", result.stderr)[1], as_user=[])
        self.assertEqual(self.crewrt("check", "--strict").stderr, "")
        other = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
        for times in (1, 2):
            for user in (self.as_user, other):
                result = self.sandbox("echo >>~/n; echo >>$CREWRT_CACHE/n; cat ~/n $CREWRT_CACHE/n | wc -l",
                                      as_user=user, cwd=self.root / "ws")
                self.assertEqual((result.stdout, result.stderr), (f"{times * 2}\n", ""))


class Workspace(LockedLab):
    def test_it_may_be_chosen(self):
        self.can("touch $L/free/f", "--workspace", self.root / "free")

    def test_unless_the_lock_sets_it(self):
        self.lock("[paths]\nworkspace = ${data_root}/repos/${repo}")
        self.assertEqual(self.can("cat file", cwd=self.other), "mine")
        self.forbidden("--workspace", self.other)
        self.forbidden("-o", "paths.workspace=${data_root}/repos")

    def test_or_an_admin_s_deny_covers_it(self):
        self.lock(f"read = {self.root}/vault/bin\ndeny = {self.root}/fr*")
        self.host("ln -s vault/bin $L/link")
        for path in ("vault", "vault/bin", "link", "home/../vault/bin", "free"):
            self.forbidden("--workspace", self.root / path)
        self.forbidden(cwd=self.root / "vault/bin")

    @needs("git")
    def test_a_worktree_does_not_bring_in_a_denied_repository(self):
        self.git_repo(self.root / "vault")
        self.host("git -C $L/vault worktree add -q $L/tree")
        self.forbidden("--workspace", self.root / "tree")


class Environment(LockedLab):
    def test_xdg_variables_move_nothing(self):
        env = {f"XDG_{name}_HOME": f"{self.root}/free" for name in ("DATA", "CACHE", "CONFIG")}
        moved, usual = self.explain(env=env), self.explain()
        for member in ("data_root", "cache_root", "cache", "home", "policies"):
            self.assertEqual(moved[member], usual[member])

    def test_no_variable_leads_a_built_in_rule_past_it(self):
        text = "".join(path.read_text() for path in (SOURCE / "policy").glob("*.ini"))
        names = set(re.findall(r"(?:\$\{env:|keep-path = )(\w+)", text)) - {"HOME", "PATH"}
        self.assertGreater(len(names), 10)
        self.host("cd $L/vault/bin; mkdir bin; cp f bin/f; cp f config.toml; chmod +x bin/f")
        find = "grep -Rsx secret $L/vault $L/link/ ~ $CREWRT_CACHE || :"
        self.host("ln -s vault/bin $L/link")
        for place in ("vault", "vault/bin", "vault/bin/f", "link"):
            env = {name: f"{self.root}/{place}" for name in names
                   if name != "XDG_CONFIG_HOME" or place != "vault/bin/f"}
            env["PATH"] = f"{self.root}/{place}/bin:{self.root}/{place}:/usr/bin:/bin"
            for agent in ("dev", "claude"):
                self.assertEqual(self.can(find, env=env, agent=agent), "", (place, agent))
        self.locked.unlink()
        self.assertIn("secret", self.can(find))

    def test_a_link_in_the_home_does_not_lead_a_built_in_rule_past_it(self):
        self.host("mkdir ~/.nvm; touch ~/.nvm/f; ln -s $L/vault/bin ~/bin; ln -s $D/repos/b ~/.bun")
        self.assertRegex(self.sandbox("cat ~/.nvm/f").stderr, "vault/bin stays hidden.*50-test.ini:2")
        self.can("cat ~/.nvm/f")
        for options in ((), ("--read", self.home / "bin", "--read", self.other)):
            self.cannot("cat $L/vault/bin/f || cat ../b/file", *options)
        self.locked.write_text(self.locked.read_text().replace("yes", "no"))
        self.can("cat $L/vault/bin/f ../b/file")

    def test_nor_an_admin_s_rule(self):
        self.lock("write = ~/out")
        self.host("ln -s $L/free ~/out")
        self.can("touch ~/out/f")
        self.host("ln -sfn $L/vault/bin ~/out")
        self.cannot("cat $L/vault/bin/f")
        self.host("ln -sfn $D/repos/b/new ~/out")
        self.cannot("touch ../b/new/f")
        self.assertFalse((self.other / "new").exists())

    def test_home_cannot_point_into_what_is_hidden(self):
        self.host("cp -r $L/vault/bin $D/repos/b; cp -r $L/vault/bin $L/free")
        self.host("echo a=1 >$L/free/.npmrc; echo a=2 | tee $L/vault/.npmrc $D/repos/b/.npmrc")
        self.can("cat ~/bin/f ~/.npmrc", env={"HOME": f"{self.root}/free"})
        for home in (self.root / "vault", self.other):
            self.cannot("cat ~/bin/f || cat ~/.npmrc", env={"HOME": str(home)})

    def test_moving_home_does_not_lift_a_deny_in_it(self):
        passwd = Path("/etc/passwd")
        self.addCleanup(passwd.write_text, passwd.read_text())
        passwd.write_text(passwd.read_text().replace(f":{USER.pw_dir}:/bin/bash", f":{self.home}:/bin/bash"))
        self.lock("deny = ~/keys")
        self.host("mkdir ~/keys ~/work")
        env = {"HOME": f"{self.root}/free"}
        self.can("true", "--workspace", self.home / "work", env=env)
        self.forbidden("--workspace", self.home / "keys", env=env)

    def test_a_base_url_does_not_redirect_a_built_in_credential(self):
        names = {"agent": "claude", "network": "allowlist"}
        env, url = {"ANTHROPIC_API_KEY": "invented"}, "http://127.0.0.1:81"
        self.can("true", env=env, **names)
        self.forbidden(env={**env, "ANTHROPIC_BASE_URL": url}, **names)
        self.forbidden("--env", f"ANTHROPIC_BASE_URL={url}", env=env, **names)

    def test_the_admin_s_values_outrank_an_agent_s_built_in_policy_and_the_proxy_variables(self):
        self.lock("[process]\nnesting = no\n[network]\nupstream = none")
        plan = self.explain(agent="claude", network=None, env={"https_proxy": "http://127.0.0.1:81"})
        self.assertEqual((plan["process"]["nesting"], plan["network"]["upstream"]["https"]), (False, None))


class Choices(LockedLab):
    """What the caller chooses without a setting."""

    def network(self, agent, **env):
        plan = self.explain(agent=agent, network=None, env=env)["network"]
        return {row["value"] for row in plan["allow"]}, {row["url"] for row in plan["credentials"]}

    def test_proxy_variables_count_only_if_the_admin_says_so(self):
        env = {"http_proxy": "http://127.0.0.1:81", "ALL_PROXY": "http://127.0.0.1:82"}
        for more in ("", "[network]\nupstream = none"):
            self.lock(more)
            plan = self.explain(network=None, env=env)
            self.assertEqual(plan["network"]["upstream"], {"http": None, "https": None})
            self.assertEqual("http_proxy is not used" in str(plan["warnings"]), not more)
            self.forbidden("-o", "network.upstream=environment")
        self.lock("[network]\nupstream = environment")
        self.assertEqual(self.explain(network=None, env=env)["network"]["upstream"],
                         {"http": "127.0.0.1:81", "https": "127.0.0.1:82"})

    def test_an_agent_brings_no_host_or_key_that_the_list_lacks(self):
        self.lock("[network]\nallow = example.com\nallow = @claude")
        keys = {"ANTHROPIC_API_KEY": "invented", "GH_TOKEN": "invented", "OPENAI_API_KEY": "invented"}
        listed, lent = self.network("claude", **keys)
        self.assertLess({"example.com", "api.anthropic.com:443"}, listed)
        self.assertEqual(lent, {"https://api.anthropic.com"})
        self.assertEqual(self.network("opencode", **keys), (listed, lent))
        self.assertEqual(self.network("copilot", **keys), (listed, set()))
        self.assertIn("GH_TOKEN is not lent", self.sandbox("true", agent="copilot", env=keys).stderr)
        self.forbidden("--allow-host", "github.com:443", agent="copilot", network=None)
        self.locked.write_text(self.locked.read_text().replace("yes", "no"))
        self.assertIn("github.com:443", self.network("copilot", **keys)[0])

    def test_each_agents_list_admits_all_that_it_has_without_a_lock(self):
        keys = {f"{name}_KEY": "invented" for name in ("ANTHROPIC_API", "OPENAI_API", "GEMINI_API")}
        for agent in ("claude", "codex", "copilot", "gemini", "opencode"):
            self.locked.unlink()
            free = self.network(agent, GH_TOKEN="invented", **keys)
            self.lock(f"[network]\nallow = @{agent}")
            self.assertEqual(self.network(agent, GH_TOKEN="invented", **keys), free)

    def test_only_an_admitted_agent_brings_nesting(self):
        self.cannot("unshare -U true", agent="codex")
        self.lock("[network]\nallow = @claude")
        self.can("unshare -U true", agent="claude")
        self.cannot("unshare -Urm true", agent="codex")
        self.lock("[network]\nallow = @codex")
        self.can("unshare -Urm true", agent="codex")

    def test_path_shows_nothing_that_a_flag_could_not(self):
        folder = Path(tempfile.mkdtemp(dir="/home"))
        self.addCleanup(shutil.rmtree, folder)
        folder.chmod(0o755)
        shutil.copy("/bin/true", folder)
        env = {"PATH": f"/usr/bin:/bin:{folder}"}
        self.cannot(f"ls {folder}/true", env=env)
        self.lock(f"read = {folder}")
        self.can(f"ls {folder}/true", env=env)
        self.locked.unlink()
        self.can(f"ls {folder}/true", env=env)

    def test_no_variable_opens_another_repository_in_the_home(self):
        self.host("cd; mkdir -p src/z/.git src/z/bin jdk; echo theirs | tee src/z/f src/z/bin/f jdk/f")
        z = self.home / "src/z"
        ways = ({"JAVA_HOME": z}, {"SSL_CERT_DIR": z.parent}, {"SSL_CERT_FILE": z / "f"}, {"RUSTUP_HOME": z},
                {"CARGO_HOME": z}, {"PATH": f"{z}/bin:{z}:/usr/bin:/bin"})
        ways = [{name: str(value) for name, value in env.items()} for env in ways]
        for env in ways:
            result = self.sandbox("grep -rs theirs ~/src", env=env)
            self.assertEqual((result.stdout, "stays hidden" in result.stderr), ("", True), env)
        self.can("cat ~/jdk/f", env={"JAVA_HOME": f"{self.home}/jdk"})
        self.lock(f"read = {z}")
        self.assertEqual(self.sandbox("cat ~/src/z/f", env=ways[3]).stderr, "")
        self.locked.unlink()
        for env in ways:
            self.can("grep -r theirs ~/src", env=env)

    def test_neither_a_variable_nor_the_workspace_opens_secrets(self):
        self.host("cd; mkdir -p .ssh .config/gh; echo invented | tee .ssh/id_rsa .config/gh/hosts.yml;"
                  "echo -----BEGIN CERTIFICATE----- >.ssh/ca.pem")
        find, ssh = "grep -rs invented ~/.ssh ~/.config", f"{self.home}/.ssh"
        self.cannot(find, env={"PATH": f"{ssh}:/usr/bin:/bin", "RUSTUP_HOME": ssh})
        for folder in (".ssh", ".config/gh", ".config"):
            self.assertIn("secrets are kept", self.forbidden("--workspace", self.home / folder))
        for _ in ("locked", "free"):
            self.cannot(find, env={"NODE_EXTRA_CA_CERTS": f"{ssh}/id_rsa", "SSL_CERT_DIR": ssh,
                                   "JAVA_HOME": f"{self.home}/.config/gh", "XDG_CONFIG_HOME": "/none"})
            self.can("cat $SSL_CERT_FILE ~/.ssh/ca.pem", env={"SSL_CERT_FILE": f"{ssh}/ca.pem"})
            self.locked.unlink(missing_ok=True)
        self.can(find, "--workspace", ssh)

    @needs("git")
    def test_a_workspace_holds_no_other_project(self):
        self.host("mkdir -p $L/free/plain/sub $L/src/deep/app; cd $L/src/deep/app;"
                  "git init -q; git init -q lib")
        for path in ("src/deep/app", "free"):
            self.can("true", "--workspace", self.root / path)
        self.can("true", "--workspace", self.root / "free/plain", repo="plain")
        for path in ("src", "free", "data/repos"):
            self.assertIn("another project", self.forbidden("--workspace", self.root / path))
        self.host("git init -q $D/repos; git init -q $D/repos/b")
        self.forbidden("--workspace", self.data / "repos")
        self.locked.unlink()
        self.can("cat $D/repos/b/file", "--workspace", self.data / "repos")


@needs("git")
class Ids(Lab):
    def setUp(self):
        super().setUp()
        self.policy("[paths]\nworkspace = ${data_root}/repos/${repo}\n"
                    "[filesystem]\nwrite = ${data_root}/out/${repo}\n")
        self.host("git init -q $D/repos/acme/api; cd $D/repos/acme/api; mkdir src; echo theirs >file")

    def test_an_id_names_neither_a_folder_of_repos_nor_a_part_of_one(self):
        self.refused(repo="acme", naming="holds the repository")
        for part in ("src", ".git"):
            self.refused(repo=f"acme/api/{part}", naming="is a part of the repository")
        self.can("cat file", repo="acme/api")

    def test_a_repo_that_lies_in_another_is_hidden_with_its_state(self):
        self.host("git init -q $D/repos/acme")
        self.can("echo 1 | tee $D/out/acme/api/f ~/f $CREWRT_CACHE/f", repo="acme/api")
        self.can("touch own $D/out/acme/own", repo="acme")
        self.cannot("cat api/file || cat $D/out/acme/api/f || find ~ $CREWRT_CACHE/ -name f | grep .",
                    repo="acme")

    def test_a_link_makes_no_id_of_another(self):
        self.host("cd $D/repos; ln -s acme/api lnk; ln -s acme firm; mkdir $L/disk; ln -s $L/disk far;"
                  "mkdir -p $D/out/a; ln -s a $D/out/b")
        for repo in ("lnk", "firm/api", "b"):
            self.refused(repo=repo, naming="which is another repo's")
        self.can("touch f $L/disk/f", repo="far")

    def test_a_clone_that_a_run_made_stays_its_own(self):
        self.can("git init -q clone")
        self.can("ls clone/.git")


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
