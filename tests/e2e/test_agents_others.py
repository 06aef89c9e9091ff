"""The real gemini, opencode and copilot, each for a user who has set it up."""
import argparse
import io
import json

import netlab
from agentlab import KEY, WORK, AgentLab, skill
from lab import needs
from test_agents_login import Provider

LOOK = "env; grep -rs invente[d] ~"
SERVER = {"command": "true", "args": [], "env": {"TOKEN": "invented-token"}}
GITHUB = ["api.github.com", "api.individual.githubcopilot.com"]
netlab.NAMES.update(dict.fromkeys(["generativelanguage.googleapis.com", *GITHUB], [netlab.FAR]))


class Turns(AgentLab):
    def works(self, command, env, header):
        result = self.agent(command.split(), env=env)
        self.did_the_work(result)
        self.assertIn("PATH=", result.stdout)
        self.assertNotIn("invented", result.stdout + result.stderr)
        self.assertNotIn("crewrt: ", result.stderr)
        self.assertEqual(self.requests()[-1][header], KEY)
        self.assertEqual(self.marks(), {"mark-terse", "mark-shared"})

    def setUp(self):
        super().setUp()
        self.put("~/.agents", {"skills/shared/SKILL.md": skill("shared")})

    @needs("gemini", "bun", "git")
    def test_gemini(self):
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"},
                                 "folderTrust": {"enabled": True}},
                    "privacy": {"usageStatisticsEnabled": False}, "mcpServers": {"mine": SERVER}}
        self.put("~/.gemini", {"GEMINI.md": "mark-terse", "settings.json": settings, "oauth_creds.json": KEY,
                               "trustedFolders.json": {str(self.ws): "TRUST_FOLDER",
                                                       "/invented": "DO_NOT_TRUST"}})
        self.works("gemini -m mock --yolo -p go",
                   {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.model(WORK, LOOK)},
                   "x-goog-api-key")

    @needs("opencode", "bun", "git")
    def test_opencode(self):
        self.put("~/.config/opencode", {"AGENTS.md": "mark-terse", "opencode.jsonc": """{ // mine
            "provider": {"groq": {"options": {"apiKey": "invented-token"}}},
            "model": "anthropic/claude-haiku-4-5", }"""})
        self.put("~/.local/share/opencode", {"auth.json": KEY})
        self.works("opencode run go", {"ANTHROPIC_API_KEY": KEY, "OPENCODE_DISABLE_MODELS_FETCH": "1",
                                       "ANTHROPIC_BASE_URL": self.model(WORK, LOOK) + "/v1"}, "x-api-key")

    @needs("copilot", "bun", "git")
    def test_copilot(self):
        config = {"copilotTokens": {"me": KEY}, "trustedFolders": [str(self.ws), "/invented"]}
        self.put("~/.copilot", {"copilot-instructions.md": "mark-terse", "settings.json": {"theme": "dim"},
                                "config.json": "// managed\n" + json.dumps(config),
                                "mcp-config.json": {"mcpServers": {"mine": {**SERVER, "tools": ["*"]}}}})
        self.works("copilot -p go --allow-all",
                   {"COPILOT_PROVIDER_BASE_URL": self.model(WORK, LOOK), "COPILOT_PROVIDER_API_KEY": KEY,
                    "COPILOT_PROVIDER_TYPE": "anthropic", "COPILOT_MODEL": "claude-sonnet-4"}, "x-api-key")


class GitHub(Provider):
    """It knows the user, and has no model."""

    def do_GET(self):
        self.server.seen.add((self.headers["Host"], self.path, self.headers["Authorization"]))
        user = {"login": "me", "chat_enabled": True, "endpoints": {"api": f"https://{GITHUB[1]}"}}
        self.answer(200 if self.path.endswith("/user") else 404, "application/json", json.dumps(user))


class UsualHosts(netlab.NetLab):
    def start(self, command, handler, **env):
        server = self.far(443, handler, "right")
        server.args, server.seen = argparse.Namespace(key=KEY, run=[], log=io.StringIO()), set()
        return server, self.crewrt("run", "--", *command.split(), network="allowlist",
                                   env={"SSL_CERT_FILE": str(self.ca), **env})

    @needs("gemini")
    def test_gemini_with_only_a_key(self):
        _, result = self.start("gemini -m mock --skip-trust -p go", Provider, GEMINI_API_KEY=KEY)
        self.assertIn("MOCK DONE", self.ok(result))

    @needs("opencode")
    def test_opencode_with_only_a_key_uses_that_provider(self):
        _, result = self.start("opencode run go", Provider, ANTHROPIC_API_KEY=KEY)
        self.assertIn("MOCK DONE", self.ok(result))

    @needs("copilot")
    def test_copilot_is_lent_a_token_for_its_own_services(self):
        server, result = self.start("copilot -p go", GitHub, GH_TOKEN=KEY)
        self.assertLessEqual({(GITHUB[0], "/copilot_internal/user", f"Bearer {KEY}"),
                              (GITHUB[1], "/models", f"Bearer {KEY}")}, server.seen, result.stderr)
        self.crewrt("run", "--", "curl", f"https://{GITHUB[0]}/user", agent="copilot", network="allowlist",
                    env={"SSL_CERT_FILE": str(self.ca), "GH_TOKEN": KEY})
        self.assertIn((GITHUB[0], "/user", None), server.seen)
