"""The real gemini, opencode and copilot, each for a user who has set it up. Their providers' usual
host names lead to stand-ins in the test's own network."""
import argparse
import json

import netlab
from agentlab import KEY, WORK, AgentLab, skill
from lab import needs
from test_agents_login import Provider

LOOK = "env; grep -rs invente[d] ~"
SERVER = {"command": "true", "args": [], "env": {"TOKEN": "invented-token"}}
GITHUB = ["api.github.com", "api.individual.githubcopilot.com"]
netlab.NAMES.update(dict.fromkeys(["generativelanguage.googleapis.com", *GITHUB], [netlab.FAR]))


class GitHub(Provider):
    """It knows the user, and has no model."""

    def do_GET(self):
        self.server.seen.add((self.headers["Host"], self.path, self.headers["Authorization"]))
        user = {"login": "me", "chat_enabled": True, "endpoints": {"api": f"https://{GITHUB[1]}"}}
        self.answer(200 if self.path.endswith("/user") else 404, "application/json", json.dumps(user))


@needs("bun", "git")
class Turns(AgentLab, netlab.NetLab):
    def setUp(self):
        super().setUp()
        self.put("~/.agents", {"skills/shared/SKILL.md": skill("shared")})
        self.env["SSL_CERT_FILE"] = str(self.ca)

    def provider(self, handler=Provider):
        self.host(f"touch {self.log}")
        server, log = self.far(443, handler, "right"), self.log.open("a")
        self.addCleanup(log.close)
        server.args, server.seen = argparse.Namespace(key=KEY, run=[WORK, LOOK], log=log), set()
        return server

    def works(self, command, env, header):
        result = self.agent(command.split(), "--network", "allowlist", env=env)
        self.did_the_work(result)
        self.assertIn("PATH=", result.stdout)
        self.assertNotIn("invented", result.stdout + result.stderr)
        self.assertNotIn("crewrt: ", result.stderr)
        self.assertEqual(self.requests()[-1][header], KEY)
        self.assertEqual(self.marks(), {"mark-terse", "mark-shared"})

    @needs("gemini")
    def test_gemini(self):
        security = {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": True}}
        self.put("~/.gemini", {
            "GEMINI.md": "mark-terse", "oauth_creds.json": KEY,
            "settings.json": {"security": security, "privacy": {"usageStatisticsEnabled": False},
                              "mcpServers": {"mine": SERVER}},
            "trustedFolders.json": {str(self.ws): "TRUST_FOLDER", "/invented": "DO_NOT_TRUST"}})
        self.provider()
        self.works("gemini -m mock --yolo -p go", {"GEMINI_API_KEY": KEY}, "x-goog-api-key")

    @needs("opencode")
    def test_opencode_uses_the_provider_whose_key_it_is_given(self):
        self.put("~/.config/opencode", {"AGENTS.md": "mark-terse", "opencode.jsonc": """{ // mine
            "provider": {"anthropic": {"options": {"apiKey": "invented-token"}}}, }"""})
        self.put("~/.local/share/opencode", {"auth.json": KEY})
        self.provider()
        self.works("opencode run go", {"ANTHROPIC_API_KEY": KEY, "OPENCODE_DISABLE_MODELS_FETCH": "1"},
                   "x-api-key")

    @needs("copilot")
    def test_copilot_with_a_provider_of_its_own_and_with_github(self):
        config = {"copilotTokens": {"me": KEY}, "trustedFolders": [str(self.ws), "/invented"]}
        self.put("~/.copilot", {"copilot-instructions.md": "mark-terse", "settings.json": {"theme": "dim"},
                                "config.json": "// managed\n" + json.dumps(config),
                                "mcp-config.json": {"mcpServers": {"mine": {**SERVER, "tools": ["*"]}}}})
        server = self.provider(GitHub)
        self.works("copilot -p go --allow-all",
                   {"COPILOT_PROVIDER_BASE_URL": self.model(WORK, LOOK), "COPILOT_PROVIDER_API_KEY": KEY,
                    "COPILOT_PROVIDER_TYPE": "anthropic", "COPILOT_MODEL": "claude-sonnet-4"}, "x-api-key")
        result = self.agent("copilot -p go".split(), "--network", "allowlist", env={"GH_TOKEN": KEY})
        self.assertLessEqual({(GITHUB[0], "/copilot_internal/user", f"Bearer {KEY}"),
                              (GITHUB[1], "/models", f"Bearer {KEY}")}, server.seen, result.stderr)
        self.can(f"curl https://{GITHUB[0]}/user", agent="copilot", network=None, env={"GH_TOKEN": KEY})
        self.assertIn((GITHUB[0], "/user", None), server.seen)

    def test_a_key_follows_the_callers_base_url(self):
        url = self.model()
        for agent, key, variable, header in (
                ("gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "x-goog-api-key"),
                ("opencode", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "x-api-key"),
                ("aider", "OPENAI_API_KEY", "OPENAI_API_BASE", "authorization"),
                ("goose", "OPENAI_API_KEY", "OPENAI_HOST", "authorization"),
                ("amp", "AMP_API_KEY", "AMP_URL", "authorization")):
            self.can(f"curl -s -d x ${variable}/{agent}", agent=agent, network=None,
                     env={key: KEY, variable: url})
            last = self.requests()[-1]
            self.assertEqual((last["path"], last[header].removeprefix("Bearer ")), (f"/{agent}", KEY))
