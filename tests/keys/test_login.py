"""The real agents at their makers' URLs, which mocks serve: crewrt login, keys, and gateways."""
import argparse
import io
import json
import shlex
import subprocess
import sys

import netlab
from agentlab import CLAUDE, CODEX
from keylab import LIST, LOOK_AROUND, SECRET
from lab import FIXTURES, needs, wait_for
from pages import from_the_page

sys.path.append(str(FIXTURES))
import mock_login  # noqa: E402
import mock_model  # noqa: E402

netlab.NAMES.update(dict.fromkeys(["api.anthropic.com", "platform.claude.com", "api.openai.com",
                                   "auth.openai.com", "chatgpt.com"], [netlab.FAR]))
ASK = ("curl -s -o /tmp/answer -w '%{http_code}' -H 'Authorization: Bearer crewrt-placeholder' "
       """https://api.anthropic.com/v1/messages -d '{"model": "m", "messages": []}'""")
AS_CLAUDE = {"agent": "claude", **LIST}
# The user agrees, and the maker sends the browser back to the agent.
BROWSER = """#!/usr/bin/env python3
import http.client, sys, urllib.parse as url
asked = dict(url.parse_qsl(url.urlsplit(sys.argv[1]).query))
back = url.urlsplit(asked["redirect_uri"])
agent = http.client.HTTPConnection(back.netloc)
agent.request("GET", f"{back.path}?code=code&state={asked['state']}")
agent.getresponse()
"""
# It stands in for claude's login where only what follows is tested.
STAND_IN = """#!/bin/sh
echo '{"claudeAiOauth": {"accessToken": "invented-access-0", "refreshToken": "invented-refresh-0",
       "expiresAt": '$3'}}' >$CLAUDE_CONFIG_DIR/.credentials.json
"""


class MakerLab(netlab.NetLab):
    def setUp(self):
        super().setUp()
        self.host("cp ca.pem $L/ca.pem")
        self.env.update(SSL_CERT_FILE=f"{self.root}/ca.pem", NODE_EXTRA_CA_CERTS=f"{self.root}/ca.pem",
                        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        self.model = argparse.Namespace(key=SECRET, run=[], log=io.StringIO())

    def start_maker(self, handler):
        server = self.far(443, handler, "right")
        server.args, server.accounts = self.model, mock_login.Accounts()
        return server.accounts

    def works(self, command, tree=None, repo="a", **more):
        self.model.log = io.StringIO()
        result = self.crewrt("run", "--", *command, repo=repo, agent=None, cwd=tree, **{**LIST, **more})
        self.assertIn("MOCK DONE", self.ok(result))
        return result.stdout

    def requests(self):
        return [json.loads(line) for line in self.model.log.getvalue().splitlines()]


class Login(MakerLab):
    def setUp(self):
        super().setUp()
        self.accounts = self.start_maker(mock_login.Handler)

    def stored(self):
        return {path.name: path.read_text() for path in self.home.glob("**/keys/*login")}

    def follow_the_pages(self, agent, **more):
        """Logs in with the one command that they give for the agent."""
        examples = (from_the_page("README.md", "crewrt login "),
                    from_the_page("crewrt-keys.7", "crewrt login "))
        words, = {tuple(shlex.split(line, comments=True)) for line in "\n".join(examples).splitlines()
                  if line.startswith(f"crewrt login {agent}")}
        self.ok(self.verb(*words[1:], **more))

    def serves_two_repos(self, command):
        """In the second, the token has been withdrawn before its time."""
        self.assertRegex(self.ok(self.verb("key list")), rf"\n{command[0]} +\S+ +\(login\)$")
        self.git_repo(self.ws)
        self.git_repo(self.other)
        self.works(command)
        self.assertEqual(self.accounts.renewals, [])
        self.accounts.access = None
        self.works(command, self.other, "b")
        self.assertEqual(len(self.accounts.renewals), 1)
        seen = self.can(LOOK_AROUND + "; cat ~/.claude/.credentials.json ~/.codex/auth.json || :",
                        agent=command[0], **LIST)
        self.assertIn("crewrt-placeholder", seen)
        self.assertNotRegex(seen, "invented-")
        self.assertEqual(self.host("grep -rl invented- ~ $D | sed 's,.*/,,'"), command[0] + "+login")
        self.ok(self.verb("key remove", command[0]))
        self.assertIn(f"crewrt login {command[0]}", self.sandbox("false", agent=command[0], **LIST).stderr)

    @needs("claude", "git")
    def test_claude(self):
        self.host("mkdir ~/.claude; echo outside >~/.claude/.credentials.json")
        self.host("cat >$L/browser; chmod +x $L/browser", input=BROWSER)
        self.follow_the_pages("claude", env={"BROWSER": f"{self.root}/browser", "DISPLAY": ":0"}, input="",
                              timeout=35)
        self.serves_two_repos(CLAUDE)
        self.assertEqual(self.host("cat ~/.claude/.credentials.json"), "outside")

    @needs("codex", "git")
    def test_codex(self):
        self.follow_the_pages("codex")
        self.serves_two_repos([*CODEX, "--disable", "enable_request_compression"])
        self.ok(self.crewrt("run", "--", "codex", "login", "--with-api-key", agent=None, input="own"))

    @needs("codex", "git")
    def test_codex_logs_in_inside_for_one_repo(self):
        login = from_the_page("crewrt-agents.7", "login ").split()
        self.ok(self.crewrt("run", "--env", "SSL_CERT_FILE", "--read", self.root / "ca.pem", "--", "codex",
                            *login, agent=None, **LIST))
        self.assertIn("invented-", self.can("cat ~/.codex/auth.json", agent="codex"))
        self.can("test ! -e ~/.codex/auth.json", agent="codex", repo="b", cwd=self.other)

    def log_in(self, expires, script=STAND_IN):
        self.host("mkdir -p ~/bin ~/shims; cat >~/bin/claude; printf '#!/bin/sh\\ncrewrt run -- claude' "
                  ">~/shims/claude; chmod +x ~/*/claude", input=script)
        self.accounts.access, self.accounts.refresh = "invented-access-0", "invented-refresh-0"
        return self.verb("login", "--json", "claude", "--", expires, cwd=self.home,
                         env={"PATH": f"{self.home}/shims:{self.home}/bin:{self.env['PATH']}"})

    def start(self):
        return self.spawn(self.argv("--", "sh", "-c", ASK, **AS_CLAUDE), text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE)

    def test_ten_runs_renew_it_once(self):
        self.assertEqual(json.loads(self.ok(self.log_in(1000))), {"name": "claude", "stored": True})
        self.accounts.go.clear()
        runs = [self.start() for _ in range(10)]
        waiting = "find /proc/[0-9]*/fd -lname '*/keys/+lock' 2>/dev/null | wc -l"
        wait_for(lambda: int(subprocess.check_output(waiting, shell=True)) == 10)
        self.accounts.go.set()
        self.assertEqual([run.communicate() for run in runs], [("200", "")] * 10)
        self.assertEqual([each["refresh_token"] for each in self.accounts.renewals], ["invented-refresh-0"])

    def test_logging_in_or_out_inside_points_to_crewrts_own_verbs(self):
        self.ok(self.log_in(4102444800000))
        for words, told in (("true logout", True), ("false auth login", True), ("true login status", False)):
            said = self.crewrt("run", "--", *words.split(), **AS_CLAUDE).stderr
            self.assertEqual("crewrt key remove claude, or in again with crewrt login claude" in said, told)

    def test_it_is_renewed_during_a_run(self):
        self.accounts.life = 2
        self.ok(self.log_in(1000))
        run = self.running(f"echo; read x; {ASK} --retry 3", **AS_CLAUDE)
        self.accounts.life = 3600
        wait_for(lambda: "access-2" in str(self.stored()))
        self.assertEqual(self.ok(self.finish(run)), "200")

    def test_a_renewal_that_fails_keeps_the_login(self):
        self.ok(self.log_in(1000))
        before, self.accounts.access = self.stored(), None
        for self.accounts.fault, cause in (("refuse", "answered 400"), ("cut", "cut off")):
            result = self.sandbox(ASK + " --retry 3", **AS_CLAUDE)
            self.assertRegex(result.stderr, cause + ".*run crewrt login claude")
            self.assertEqual((result.stdout, self.stored()), ("401", before))
        self.accounts.fault = None
        self.assertEqual(self.can(ASK, **AS_CLAUDE), "200")

    def test_a_renewal_outlives_its_run(self):
        self.ok(self.log_in(1000))
        self.accounts.go.clear()
        run = self.start()
        wait_for(lambda: self.accounts.renewals)
        run.kill()
        run.communicate()
        self.accounts.go.set()
        self.assertEqual((self.can(ASK, **AS_CLAUDE), len(self.accounts.renewals)), ("200", 1))

    def test_a_login_that_goes_wrong_leaves_the_old_one(self):
        self.ok(self.log_in(4102444800000))
        before = self.stored()
        for result, cause in ((self.log_in(1, STAND_IN + "exit 3"), "status 3"),
                              (self.log_in(1, "#!/bin/sh\n"), "no tokens"),
                              (self.verb("login", "gemini"), "choose from claude, codex")):
            self.assertEqual(result.returncode, 125)
            self.assertIn(cause, result.stderr)
        self.assertEqual((self.stored(), list(self.home.glob("**/keys/+new*"))), (before, []))

    def test_it_takes_only_its_placeholders_place_and_no_command_can_replace_it(self):
        self.ok(self.log_in(4102444800000))
        self.assertEqual(self.can(ASK.replace("crewrt-placeholder", "own"), **AS_CLAUDE), "401")
        self.cannot("echo {} >~/.claude/.credentials.json", **AS_CLAUDE)
        self.assertEqual(self.can(ASK, **AS_CLAUDE), "200")
        at_base = ASK.replace("https://api.anthropic.com", "$ANTHROPIC_BASE_URL")
        self.assertEqual(self.can(at_base, agent="claude", network="host"), "200")


class Keys(MakerLab):
    def setUp(self):
        super().setUp()
        self.start_maker(mock_model.Handler)
        self.git_repo(self.ws)

    def lent(self, agent, **more):
        plan = self.explain(agent=agent, **{**LIST, **more})
        return [(c["name"], c["url"], c["base_url_env"]) for c in plan["network"]["credentials"]]

    def test_a_base_url_is_used_only_where_it_must_be(self):
        real, other, variable = "https://api.anthropic.com", "https://example.org", "ANTHROPIC_BASE_URL"
        self.env["ANTHROPIC_API_KEY"] = SECRET
        for how, url, base in (({}, real, None), ({"env": {variable: real + "/"}}, real, None),
                               ({"env": {variable: other}}, other, variable),
                               ({"network": "host"}, real, variable)):
            self.assertEqual(self.lent("claude", **how), [("anthropic", url, base)])
        self.can(f'test -n "${variable}"', "-o", f"credential.anthropic.base-url-env={variable}", **AS_CLAUDE)
        self.can('test -z "$ANTHROPIC_BASE_URL$GIT_SSL_CAINFO$npm_config_cafile"', **AS_CLAUDE)

    @needs("claude", "git")
    def test_claude_asks_for_its_organizations_settings_with_the_key(self):
        self.works(CLAUDE, env={"ANTHROPIC_API_KEY": SECRET})
        asked = {request["path"]: request.get("x-api-key") for request in self.requests()}
        self.assertEqual(asked.get("/api/claude_code/settings"), SECRET, asked)

    @needs("codex", "git")
    def test_codex_resumes_a_session_from_outside_and_prefers_its_own_variable(self):
        self.host("mkdir -p ~/dotfiles/codex; ln -s dotfiles/codex ~/.codex")
        self.ok(self.call([*CODEX[:-1], "mark-yesterday"], env={"CODEX_API_KEY": SECRET}))
        self.works([*CODEX[:-1], "resume", "--last", "go"], env={"OPENAI_API_KEY": SECRET})
        self.assertIn("mark-yesterday", self.requests()[-1]["marks"])
        self.assertEqual(self.lent("codex", env={"OPENAI_API_KEY": "a", "CODEX_API_KEY": "b"}),
                         [("codex", "https://api.openai.com/v1", None)])

    @needs("claude", "git")
    def test_claudes_gateway_gets_the_key_in_its_settings(self):
        del self.env["SSL_CERT_FILE"]
        settings = {"env": {"ANTHROPIC_BASE_URL": "https://example.org", "ANTHROPIC_AUTH_TOKEN": SECRET}}
        self.host("mkdir ~/.claude; cat >~/.claude/settings.json", input=f"\ufeff{json.dumps(settings)}\r\n")
        self.works(CLAUDE)
        self.assertNotIn(SECRET, self.can(LOOK_AROUND, **AS_CLAUDE))
        self.can("sed -i s/example.org/www.example.com/ ~/.claude/settings.json", **AS_CLAUDE)
        self.assertEqual(self.lent("claude"), [("anthropic-token", "https://example.org", None)])
        self.policy("[policy]\nlock = credential.url\n", "60-lock.ini")
        self.assertRegex(self.sandbox("true", **AS_CLAUDE).stderr, "names a gateway.*ask the admin")
        self.assertEqual(self.lent("claude"), [])

    def test_the_chosen_profile_outranks_the_main_settings(self):
        self.env.update(MAIN_KEY="main", OWN_KEY=SECRET)
        self.host("mkdir ~/.codex; cd ~/.codex; cat >config.toml;"
                  "echo 'model_providers.g.env_key = \"OWN_KEY\"' >work.config.toml",
                  input='model_providers.g = { base_url = "https://example.org/v1", env_key = "MAIN_KEY" }')
        for words, name in (("x", "MAIN"), ("-p work", "OWN"), ("-pwork", "OWN"), ("--profile=work", "OWN"),
                            ("-p none", "MAIN"), ("-- -p work", "MAIN")):
            result = self.crewrt("run", "--", "sh", "-c", "env | grep _KEY=", *words.split(),
                                 agent="codex", **LIST)
            self.assertEqual(self.ok(result), f"{name}_KEY=crewrt-placeholder", words)

    def test_it_says_why_a_gateway_gets_no_key(self):
        settings = {"env": {"ANTHROPIC_BASE_URL": "https://example.org", "ANTHROPIC_AUTH_TOKEN": SECRET}}
        self.host("mkdir ~/.claude ~/dot; cat >~/dot/s.json; ln -s ~/dot/s.json ~/.claude/settings.json",
                  input=json.dumps(settings))
        self.assertEqual(len(self.lent("claude")), 1)
        self.can("true", "--write", self.home / "dot")
        self.assertEqual(self.sandbox("true", **AS_CLAUDE).stderr.count("could have written"), 1)
        self.assertEqual(self.lent("claude"), [])

    def test_headers_and_variables_that_stay_outside_are_named(self):
        self.env.update(PROJ="p", DB_NAME="d")
        self.host("mkdir ~/.codex ~/.claude; cat >~/.codex/config.toml; echo "
                  """'{"env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue"}}' >~/.claude/settings.json""",
                  input=f"""
            mcp_servers.db.env_vars = ["DB_NAME"]
            [model_providers.g]
            http_headers = {{ X-Team = "blue", Authorization = "{SECRET}" }}
            env_http_headers = {{ X-Proj = "PROJ", X-Slip = "{SECRET}" }}
            """)
        result = self.sandbox("cat ~/.codex/config.toml", agent="codex")
        self.assertIn('X-Proj = "PROJ"', result.stdout)
        self.assertNotRegex(result.stdout + result.stderr, f"{SECRET}|Authorization")
        for text in ("loses model_providers.g.http_headers.X-Team", "--env PROJ", "--env DB_NAME"):
            self.assertIn(text, result.stderr)
        self.assertNotIn("PROJ", self.sandbox("true", "--env", "PROJ", agent="codex").stderr)
        name = "ANTHROPIC_CUSTOM_HEADERS"
        self.assertIn(f"loses env.{name}", self.sandbox("true", agent="claude").stderr)
        self.env[name] = "X-Team: blue"
        self.assertIn(f"--env {name}", self.sandbox("true", agent="claude").stderr)
        self.assertNotIn(name, self.sandbox("true", "--env", name, agent="claude").stderr)

    @needs("codex", "git")
    def test_codexs_providers_get_their_keys(self):
        self.env["OWN_KEY"] = SECRET
        self.host("mkdir ~/.codex; cat >~/.codex/config.toml", input=f"""
            [model_providers]
            one = {{ name = "1", base_url = "https://example.org/v1", env_key = "OWN_KEY" }}
            keyless = {{ name = "3", base_url = "https://api.example.com/v1" }}
            [model_providers.two]
            name = "2"
            base_url = "https://www.example.com/v1"
            experimental_bearer_token = "{SECRET}"
            """)
        self.assertEqual([name for name, _, _ in self.lent("codex")],
                         ["codex-provider.one", "codex-provider.two"])
        for name in ("one", "two"):
            self.works([*CODEX, "-c", f"model_provider={name}"])
        self.assertNotIn(SECRET, self.can(LOOK_AROUND, agent="codex", **LIST))
