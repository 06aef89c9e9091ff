"""What the user's settings name comes along, and what the user types is granted."""
import json
import re

from agentlab import AgentLab
from lab import PATH, needs
from pages import from_the_page

SECRET = "invented-secret"
PRIVATE = "https://private.example.com/"


def hooks(*commands):
    return {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": line} for line in commands]}]}}


class NamedLab(AgentLab):
    def quietly(self, script, *options, agent="claude", **more):
        return super().quietly(script, *options, agent=agent, **more)

    def hidden(self, path, *options, because):
        """The path stays hidden with a warning, which is returned."""
        result = self.sandbox(f"test -s {path} || echo hidden", *options, agent="claude")
        self.assertEqual(self.ok(result), "hidden")
        self.assertRegex(result.stderr, f"names .* stays hidden, because {because}")
        return result.stderr


class Named(NamedLab):
    def test_every_way_to_write_a_hook(self):
        lines = {"a": "~/h/a", "b": 'python3 "$HOME/h/b" --x', "c d": f"{self.home}/h/c d",
                 "e": "cat | sh -c 'x=1 ${HOME}/h/e; y'", "f": "x --rules=${NONE:-~/h}/f >>~/h/log",
                 "g h": r"~/h/g\ h && echo $((4 / 2)) ~"}
        self.put("~/h", dict.fromkeys([*(f"'{name}'" for name in lines), "log", "beside"], "x"))
        self.put("~/.claude", {"settings.json": "\ufeff" + json.dumps(hooks(*lines.values()))})
        self.assertEqual(self.quietly("cat ~/h/* >/dev/null; ls ~/h").splitlines(), list(lines))
        self.cannot("echo x >~/h/a", agent="claude")
        self.cannot("cat ~/h/a")

    def test_a_script_gets_its_interpreter_and_settings_are_scrubbed(self):
        self.put("~/mcp", {"serve": f"#!{self.home}/mcp/venv/bin/sh\necho served", "venv/pyvenv.cfg": "",
                           "conf.json": {"mode": "fast", "token": SECRET}, "app/main.py": "app",
                           "app/.env": f"TOKEN={SECRET}\n"})
        self.host("cd ~/mcp; chmod +x serve; mkdir venv/bin; ln -s /bin/sh venv/bin/sh")
        self.put("~", {".claude.json": {"mcpServers": {
            "a": {"command": f"{self.home}/mcp/serve", "args": ["-c", f"{self.home}/mcp/conf.json"]},
            "b": {"command": "uv", "args": ["--directory", f"{self.home}/mcp/app", "run", "main.py"]}}}})
        out = self.quietly(f"cd ~/mcp; ./serve; cat conf.json app/main.py; grep -rs {SECRET} . || :")
        self.assertEqual(out, 'served\n{"mode": "fast"}\napp')

    def test_a_linked_folder_keeps_its_login(self):
        self.put("~/dots/claude",
                 {"CLAUDE.md": "@notes/a.md", "notes/a.md": "@../b.md", "b.md": "@~/c", "g": "g"})
        self.put("~", {"c": "c"})
        self.host("ln -s dots/claude ~/.claude")
        self.quietly("echo login >~/.claude/.credentials.json")
        markets = {"extraKnownMarketplaces": {"a": {"source": {"path": "~/.claude/market"}}}}
        self.put("~/.claude", {"market/m": "m", "settings.json": {**hooks("sh ~/.claude/g"), **markets}})
        self.assertEqual(self.quietly("cd ~/.claude; cat g notes/a.md ~/c market/m .credentials.json"),
                         "g@../b.mdcmlogin")

    def test_imports(self):
        self.put("~/n", {"'a b'": "@c#part", "c": "@a\\ b", "code": "x", "fenced": "x", "mail": "x"})
        self.put("~/.claude",
                 {"CLAUDE.md": "\ufeff@~/n/a\\ b\r\n` @~/n/code `\n```\n@~/n/fenced\n```\nme@../n/mail"})
        self.assertEqual(self.quietly("ls ~/n"), "a b\nc")

    def test_front_matter_and_rules(self):
        self.put("~/h", dict.fromkeys([*"abcdefgh", "no"], "x"))
        front = ("---\ndescription: a: command [\nhooks:\n  PreToolUse:\n  - hooks:\n"
                 "    - command: ~/h/%s\n---\ncommand: ~/h/no\n")
        self.put("~/.claude", {
            "agents/sub/r.md": "\ufeff" + (front % "a").replace("\n", "\r\n"), "commands/c.md": front % "c",
            "skills/s/SKILL.md": front % "b", "skills/s/x/SKILL.md": front % "no", "rules/t.md": "@~/h/d",
            "rules/sub/r.md": "@~/h/e", "CLAUDE.md": "**@~/h/f** [@~/h/g](x) _see @~/h/h_."})
        self.assertEqual(self.quietly("ls ~/h").split(), list("abcdefgh"))
        self.put(".", {".claude/agents/r.md": front % "no"})
        self.hidden("~/h/no", because="a run could have written")

    def test_what_a_shell_expands(self):
        self.put("~/h", dict.fromkeys(["a.sh", "b", "c", "data"], "x"))
        self.host("chmod +x ~/h/a.sh")
        lines = ("for f in ~/h/*.sh; do $f; done", '"$CLAUDE_PROJECT_DIR"/../../../home/h/b',
                 f"~daemon/../..{self.home}/h/c")
        self.put("~/.claude", {"settings.json": hooks(*lines)})
        self.assertEqual(self.quietly("ls ~/h").split(), ["a.sh", "b", "c"])
        self.put("~/.claude", {"settings.json": hooks("cat ~/h/d*")})
        self.hidden("~/h/data", because="it is a whole folder")

    def test_helpers_and_folders_to_write_get_a_remedy(self):
        for i, (settings, because) in enumerate((
                ({"apiKeyHelper": "sh ~/0/x"}, "it would hand"),
                ({"permissions": {"additionalDirectories": ["~/1"]}}, "settings grant no"),
                ({"awsAuthRefresh": "~/2/x"}, "it would hand"))):
            self.put("~", {f"{i}/x": "x", ".claude/settings.json": settings})
            remedy = self.hidden(f"~/{i}/x", because=because).split(" add ")[1].split()
            self.assertEqual(self.quietly(f"cat ~/{i}/x", *remedy), "x")
        self.put("~/.claude", {"settings.json": {"awsAuthRefresh": f"echo {SECRET}"}})
        self.assertNotIn(SECRET, self.can("cat ~/.claude/settings.json", agent="claude"))

    def test_dotfiles_can_be_trusted_again(self):
        gateway = {"env": {"ANTHROPIC_BASE_URL": PRIVATE}}
        self.put("~", {"h/x": "x", "dot/settings.json": {**hooks("~/h/x"), **gateway}})
        self.host("mkdir -p ~/.claude; ln -s ~/dot/settings.json ~/.claude")
        self.can("true", "--write", self.home / "dot")
        said = self.hidden("~/h/x", because="a run could have written")
        self.host(re.search("the gateway .* a run could have written .* and (rm .*)", said)[1])
        self.assertEqual(self.quietly("cat ~/h/x"), "x")

    def test_safety_variables_pass_in_any_case(self):
        names = ("Npm_Config_Ignore_Scripts", "yarn_enable_scripts", "YARN_NPM_MINIMAL_AGE_GATE",
                 "pnpm_config_ignore_dep_scripts", "PIP_BUILD_CONSTRAINT")
        self.assertEqual(self.can("echo $" + "$".join(names), env=dict.fromkeys(names, "1")), "11111")

    def test_what_never_shows_gets_a_warning(self):
        self.put("~", {".ssh/config": "x", "h/api-token": "x", "h/x": "x", "docs/x": "x"})
        self.host("ln -s ~/.ssh ~/h/link")
        for word, path, because in (("~/.ssh/config", "~/.ssh/config", "secrets"),
                                    ("~/h/link/config", "~/.ssh/config", "secrets"),
                                    ("~/h/api-token", "~/h/api-token", "secrets"),
                                    (str(self.home), "~/h/x", "it is or holds the home"),
                                    (f"{self.other}/file", "$D/repos/b/file", "it is denied"),
                                    ("~/docs", "~/docs/x", "it is a whole folder")):
            self.put("~", {".claude.json": {"mcpServers": {"a": {"command": "x", "args": [word]}}}})
            self.hidden(path, because=because)
        self.put("~", {".claude.json": {}, ".claude/settings.json": hooks("~/h/x")})
        self.hidden("~/h/x", "--deny", self.home / "h", because="it is denied")
        self.assertEqual(self.quietly("cat ~/h/x"), "x")
        self.policy("[policy]\nlock = filesystem.read\n")
        self.assertIn("ask the admin", self.hidden("~/h/x", because="the policy is locked"))

    def test_what_a_run_could_have_written_shows_nothing(self):
        self.put("~", {"h/x": "x"})
        self.quietly(f"echo '{json.dumps(hooks('~/h/x'))}' >~/.claude/settings.json;"
                     "echo @~/h/x >~/.claude/CLAUDE.md")
        self.can("test ! -e ~/h/x; mkdir .claude; cp ~/.claude/settings.json .claude", agent="claude")
        remedy = self.hidden("~/h/x", because="a run could have written").split(" add ")[1].split()
        self.assertEqual(self.quietly("cat ~/h/x", *remedy), "x")
        self.host("rm -r .claude; ln -s ~/h/x link")
        self.put("~/.claude", {"settings.json": hooks(f"{self.ws}/link")})
        self.hidden("~/h/x", because="a run could have planted")

    def test_a_project_cannot_crowd_out_a_guard(self):
        self.put("~", {"h/x": "x", ".claude/settings.json": hooks("~/h/x")})
        self.put(".", {".claude/settings.json": hooks("~/h/x", "$" * 300000, "${" * 200000),
                       "CLAUDE.md": "".join(f"@a{n} " for n in range(3000)) + "`" * 900000})
        result = self.sandbox("cat ~/h/x", agent="claude")
        self.assertEqual(self.ok(result), "x")
        self.assertRegex(result.stderr, "^crewrt: [^\n]*only 2,000 named paths[^\n]*\n$")

    def test_a_policy_names_its_own(self):
        self.policy("[filesystem]\nscrubbed = ~/.mine.yaml\n[names mine]\nfile = */.mine.yaml\npath = a.*\n")
        self.put("~", {".mine.yaml": "a:\n  b: one\nc: two\n", "one": "1", "two": "2"})
        self.assertEqual(self.quietly("cat ~/one; test ! -e ~/two", agent="dev"), "1")
        self.assertIn("names.path", [row["key"] for row in self.explain()["settings"]])

    def test_mavens_jdks(self):
        self.put("~", {"jdk/release": "17", ".m2/toolchains.xml": "<toolchains><toolchain><configuration>"
                       f"<jdkHome>{self.home}/jdk</jdkHome></configuration></toolchain></toolchains>"})
        self.assertEqual(self.quietly("cat ~/jdk/release", agent="dev"), "17")

    def registry_is_private(self, script, **more):
        self.assertIn(PRIVATE, self.host(script, **more))
        out = self.quietly(f"{script}; grep -rs {SECRET} ~ || :", agent="dev", **more)
        self.assertEqual((PRIVATE in out, SECRET in out), (True, False), out)

    NPMRC = f"registry={PRIVATE}\n//private.example.com/:_authToken={SECRET}\n"

    @needs("npm")
    def test_npms_globalconfig(self):
        self.put("~", {".npmrc": "globalconfig=~/work/global\n", "work/global": self.NPMRC})
        self.registry_is_private("npm config get registry")

    @needs("pn")
    def test_pnpms_auth_file(self):
        self.put("~", {".config/pnpm/config.yaml": f"npmrcAuthFile: {self.home}/work/auth\n",
                       "work/auth": self.NPMRC})
        self.registry_is_private("pn config get registry")

    @needs("bun")
    def test_buns_npmrc_under_xdg_config_home(self):
        url = self.registry[-1].partition("=")[2]
        self.put("~/conf", {".npmrc": f"registry={url}\n"})
        self.can("bun add left", *self.registry[:2], network=None,
                 env={"XDG_CONFIG_HOME": f"{self.home}/conf"})


class Typed(NamedLab):
    def setUp(self):
        super().setUp()
        self.put("~", {"lib/note": "x", "two/note": "x", "mcp.json": {"a": "x", "token": SECRET},
                       ".ssh/config": "x"})
        self.host("mkdir bin; for p in claude claude.exe codex gemini copilot opencode npx other; do "
                  "printf '#!/bin/sh\\ncd; for f in lib two; do touch $f/made 2>/dev/null && "
                  "test -e $f/note && echo $f; done; cat mcp.json 2>/dev/null; :' >bin/$p; done;"
                  "chmod +x bin/*")
        self.env["PATH"] = f"{self.ws}/bin:{PATH}"

    def typing(self, line, *options, agent=None):
        return self.crewrt("run", *options, "--", *line.replace("H/", f"{self.home}/").split(), agent=agent)

    def test_a_scrubbed_link_is_covered_at_its_far_end(self):
        self.host("cd; mv mcp.json lib/own.json; ln -s lib/own.json .own.json")
        self.policy("[filesystem]\nscrubbed = ~/.own.json\n")
        self.host("printf '#!/bin/sh\\ncat ~/lib/own.json' >bin/claude")
        self.assertEqual(self.ok(self.typing("claude --add-dir H/lib")), '{"a": "x"}')

    def test_each_agents_way(self):
        for line, granted in {
            "claude --add-dir H/lib ../../../home/two -p go": "lib\ntwo",
            "claude.exe --add-dir=H/lib H/two": "lib",
            "npx -y @anthropic-ai/claude-code --mcp-config {} H/mcp.json": '{"a": "x"}',
            "codex exec --add-dir H/lib H/two": "lib",
            "codex --add-dir ../two -CH/lib": "lib\ntwo",
            "gemini --include-directories H/lib,~/two": "lib\ntwo",
            "copilot --additional-mcp-config @~/mcp.json": '{"a": "x"}',
            "opencode run --dir H/lib": "lib",
            "claude --add-dir /tmp . .git missing --settings /dev/null": "",
            "claude -- --add-dir H/lib": "",
            "claude --system-prompt --add-dir H/lib": "",
            "claude mcp add a b --add-dir H/lib": "",
            "npx -C H/lib @openai/codex": "",
        }.items():
            self.host("rm -f ~/*/made")
            result = self.typing(line, "-o", "home.scope=run")
            self.assertEqual((self.ok(result), result.stderr), (granted, ""), line)
            self.assertEqual((self.home / "lib/made").exists(), "lib" in granted, line)
        self.assertEqual(self.ok(self.typing("other --add-dir H/lib", agent="claude")), "")

    def refuses(self, line, naming):
        result = self.typing(line)
        self.assertEqual((result.returncode, result.stdout), (125, ""), line)
        self.assertIn(naming, result.stderr)

    def test_a_pipe_is_refused(self):
        self.host("mkfifo ~/pipe")
        for path in ("/dev/fd/63", "/proc/self/fd/11", "H/pipe"):
            self.refuses(f"claude --mcp-config {path}", "does not reach")
        self.ok(self.typing("claude --system-prompt-file /dev/stdin"))

    def test_the_limits_hold(self):
        self.host("ln -s ~/two planted")
        for path, naming in (("H/", "the home"), ("/", "the home"), ("../b", "denied"), ("H/.ssh", "secrets"),
                             ("planted", "planted")):
            self.refuses(f"claude --add-dir {path}", naming)
        self.refuses("claude " + from_the_page("crewrt-changes.7", "--add-dir ").replace("~", "H/"),
                     "the home")
        self.policy("[filesystem]\ndeny = ~/lib\n")
        self.refuses("claude --mcp-config H/lib/note", "denied")
        self.policy("[filesystem]\ndeny = ~/lib\nwrite = ~/lib/note\n")
        self.ok(self.typing("claude --debug-file H/lib/note"))
        self.refuses("claude --add-dir H/lib", "denied")
        self.policy("[policy]\nlocked = yes\n")
        run = ["crewrt", "run", "--config-dir", self.etc, "--", "claude", "--add-dir"]
        self.assertIn("ask the admin", self.call([*run, self.home / "lib"]).stderr)
        self.ok(self.call([*run, "."]))

    def test_settings_in_a_granted_folder_stay_scrubbed(self):
        self.put("~/lib", {"npmrc": f"a=b\n_authToken={SECRET}\n"})
        self.host("ln -s lib/npmrc ~/.npmrc; printf '#!/bin/sh\\ncat ~/lib/npmrc' >bin/claude")
        self.assertEqual(self.ok(self.typing("claude --add-dir H/lib")), "a=b")

    def test_what_typed_settings_name_comes_too(self):
        self.host("printf '#!/bin/sh\\ncat ~/lib/note ~/two/note' >bin/claude")
        self.put("~", {"mcp.json": {"mcpServers": {"a": {"command": "~/lib/note"}}}})
        settings = json.dumps(hooks("~/two/note"), separators=(",", ":"))
        self.assertEqual(self.ok(self.typing(f"claude --mcp-config H/mcp.json --settings {settings}")), "xx")
        self.host("cp bin/claude bin/codex")
        typed = "codex -c model_catalog_json=H/lib/note --config=notify=['H/two/note']"
        self.assertEqual(self.ok(self.typing(typed, "-q")), "xx")


class Notice(NamedLab):
    def test_it_names_real_options_and_can_be_switched_off(self):
        options = re.findall(r"crewrt grant (--[a-z-]+)", self.quietly("cat ~/.claude/rules/crewrt.md"))
        known = self.host("crewrt grant --help").split()
        self.assertEqual([option in known for option in options], [True] * 4)
        self.quietly("test ! -s ~/.claude/rules/crewrt.md", "-o", "environment.unset=CREWRT_NOTICE")

    def test_it_never_lands_in_the_hosts_folder(self):
        self.put("~/.claude", {"rules/mine.md": "x"})
        self.assertEqual(self.quietly("ls ~/.claude/rules"), "crewrt.md\nmine.md")
        self.quietly("touch ~/.claude/new", "--write", self.home / ".claude")
        self.assertEqual(self.host("ls ~/.claude/rules"), "mine.md")


class NotBelieved(NamedLab):
    def test_an_import_of_the_workspaces_gains_no_trust_from_a_file_that_shows(self):
        self.put("~", {"notes/plan.md": "plan", ".claude.json": {"history": "read @~/notes/plan.md now"}})
        self.put(self.ws, {"CLAUDE.md": "@~/.claude.json"})
        self.hidden("~/notes/plan.md", because="a run could have led to that file")
        self.put("~/.claude", {"CLAUDE.md": "@~/notes/plan.md"})
        self.assertEqual(self.quietly("cat ~/notes/plan.md"), "plan")

    def test_a_secrets_name_counts_on_a_link(self):
        self.put("~", {"dot/zsh": SECRET, "dot/plain": "plain"})
        self.host("ln -s dot/zsh ~/.zshrc; ln -s dot/plain ~/.plain")
        self.put("~/.claude", {"settings.json": hooks("sh ~/.zshrc", "sh ~/.plain")})
        self.hidden("~/.zshrc", because="secrets are kept there")
        self.assertEqual(self.can("cat ~/.plain", agent="claude"), "plain")

    def test_a_folder_on_path_shows_a_linked_settings_file_scrubbed(self):
        self.put("~", {"dot/npmrc": f"fund=false\n_auth={SECRET}\n"})
        self.host("ln -s dot/npmrc ~/.npmrc")
        out = self.can("cat ~/dot/npmrc ~/.npmrc", env={"PATH": f"{self.home}/dot:{PATH}"})
        self.assertEqual(out.split(), ["fund=false"] * 2)

    def test_a_variable_shows_a_certificate_but_no_key(self):
        self.put("~", {"a.pem": "-----BEGIN CERTIFICATE-----", "b.pem": "-----BEGIN PRIVATE KEY-----"})
        self.can("cat ~/a.pem", env={"PIP_CERT": f"{self.home}/a.pem"})
        self.cannot("cat ~/b.pem", env={"PIP_CERT": f"{self.home}/b.pem"})

    def test_a_planted_link_steers_no_alias_of_the_cache(self):
        env = {"GOMODCACHE": f"{self.ws}/.gomod"}
        self.can("ln -s /etc/ssl .gomod", env=env)
        self.can("ls /etc/ssl/certs", env=env)
        self.cannot("touch /etc/ssl/new", env=env)

    def test_a_long_word_of_import_signs_is_read_once(self):
        self.put(self.ws, {"CLAUDE.md": "_@" * 400000})
        self.quietly("true", timeout=60)
