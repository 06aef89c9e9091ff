"""Neither a variable, HOME nor an agent's name gets round a lock."""
import re
import shutil
import tempfile
from pathlib import Path

from lab import SOURCE, USER, needs
from locklab import LockedLab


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
