"""The agents on their usual host names, which lead to stand-ins in the test's own network."""
import argparse
import io
import json
import runpy

import netlab
from agentlab import CLAUDE, CODEX, KEY
from lab import FIXTURES, needs
from pages import from_the_page
from terminal import PROMPT, Terminal

netlab.NAMES.update(dict.fromkeys(["api.anthropic.com", "platform.claude.com", "api.openai.com"],
                                  [netlab.FAR]))
LIST = {"network": "allowlist"}


class Provider(runpy.run_path(FIXTURES / "mock_model.py")["Handler"]):
    """The model, and a login that hands out KEY."""

    def do_GET(self):
        if not self.path.endswith("/hello"):
            return self.handle_any()
        self.answer(200, "application/json", "{}")

    def do_POST(self):
        if not self.path.endswith("/oauth/token"):
            return self.handle_any()
        self.rfile.read(int(self.headers["Content-Length"]))
        token = {"access_token": KEY, "refresh_token": "invented", "expires_in": 86400,
                 "scope": "user:inference user:profile"}
        self.answer(200, "application/json", json.dumps(token))


class UsualHosts(netlab.NetLab):
    def setUp(self):
        super().setUp()
        self.git_repo(self.ws)
        self.far(443, Provider, "right").args = argparse.Namespace(key=KEY, run=[], log=io.StringIO())

    def answers(self, command, *options, **more):
        self.assertIn("MOCK DONE", self.ok(self.crewrt("run", *options, "--", *command, **LIST, **more)))

    @needs("claude", "git")
    def test_claude_with_a_key_asks_for_no_other_host(self):
        self.answers(CLAUDE, env={"ANTHROPIC_API_KEY": KEY, "SSL_CERT_FILE": str(self.ca)})
        self.assertEqual(set(self.logged("host")), {("api.anthropic.com",)})

    @needs("codex", "git")
    def test_codex_with_a_key_and_no_plugins_is_refused_nothing(self):
        self.answers([*CODEX, "--disable", "plugins"],
                     env={"OPENAI_API_KEY": KEY, "SSL_CERT_FILE": str(self.ca)})
        self.assertEqual([host for verdict, host in self.logged("verdict", "host") if verdict == "denied"],
                         [])

    @needs("claude", "git")
    def test_claude_logs_in_and_stays_so(self):
        trust = ("--env", f"NODE_EXTRA_CA_CERTS={self.ca}")
        terminal = Terminal(self)
        login = from_the_page("crewrt-agents.7", "crewrt run -- claude auth")
        terminal.type(login.replace("crewrt run -- ", self.line(*trust, **LIST)) + "\n")
        terminal.expect("Paste code")
        terminal.type("invented#state\r")
        self.assertIn("successful", terminal.expect(PROMPT, 60))
        self.answers(CLAUDE, *trust)
        self.assertNotEqual(self.crewrt("run", *trust, "--", *CLAUDE, agent="other", **LIST).returncode, 0)

    @needs("claude", "git")
    def test_claudes_first_start_asks_the_operator(self):
        terminal = Terminal(self, env={"ANTHROPIC_API_KEY": KEY, "SSL_CERT_FILE": str(self.ca)})
        terminal.type(self.line("--env", f"NODE_EXTRA_CA_CERTS={self.ca}", **LIST) + "claude\n")
        terminal.expect("Dark.{1,12}mode", 60)

    @needs("codex", "git")
    def test_codexs_first_start_asks_the_operator(self):
        terminal = Terminal(self, env={"OPENAI_API_KEY": KEY, "SSL_CERT_FILE": str(self.ca)})
        terminal.type(self.line(**LIST) + "codex\n")
        terminal.expect("[Tt]rust", 60)
