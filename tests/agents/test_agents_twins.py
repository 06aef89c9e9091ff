"""Twins on one lived-in home: each real agent does a job outside and then inside, and its model must
receive the same. crewrt-agents(7) lists what differs."""
import difflib
import json
import re

from agentlab import KEY, AgentLab, skill
from lab import needs

SERVER = """import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    tool = {"name": "mark-mcp", "description": "mark-mcp", "inputSchema": {"type": "object"}}
    result = {"tools": [tool]} if asked.get("method") == "tools/list" else {}
    if asked.get("method") == "initialize":
        result = {"protocolVersion": asked["params"]["protocolVersion"], "capabilities": {"tools": {}},
                  "serverInfo": {"name": "mine", "version": "1"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
GUARD = """import sys
if "forbidden" in sys.stdin.read():
    print("mark-guard", file=sys.stderr)
    sys.exit(2)
"""
JOB = ["touch forbidden"]
NOTICE = "crewrt grant --read"


def texts(value):
    if isinstance(value, dict):
        return [text for key in sorted(value) for text in texts(value[key])]
    return [text for item in value for text in texts(item)] if isinstance(value, list) else [str(value)]


@needs("git", "python3")
class Twins(AgentLab):
    def setUp(self):
        super().setUp()
        self.host("mkdir -p ~/src; cp -a $W ~/src/app")
        self.ws = self.home / "src/app"
        self.put("~", {"tools/server.py": SERVER, "tools/guard.py": GUARD,
                       "notes/style.md": "mark-import @more.md",
                       "notes/more.md": "mark-deep", "src/lib/note": "x", "src/AGENTS.md": "mark-above",
                       ".agents/skills/shared/SKILL.md": skill("shared")})
        self.server = {"command": "python3", "args": [f"{self.home}/tools/server.py"]}
        self.guard = {"type": "command", "command": "python3 ~/tools/guard.py"}
        self.url = "http://127.0.0.1:" + self.serve("mock_model.py", "--log", self.log, "--bodies",
                                                    *(word for step in JOB for word in ("--run", step)))

    def received(self, result):
        """The lines of the last request that offered tools, without what no two runs share."""
        self.assertIn("MOCK DONE", self.ok(result))
        body = [request["body"] for request in self.requests() if '"tools"' in request["body"]][-1]
        self.log.write_text("")
        request = {key: value for key, value in json.loads(body).items() if "metadata" not in key}
        text = re.sub(r"[0-9a-f-]{16,}|\d+", "N", "\n".join(texts(request)))
        return [line for line in text.splitlines() if line.strip()]

    def twins(self, command, env, marks, told=()):
        """`told` matches the lines that frame crewrt's notice, or differ as the manual says."""
        outside = self.received(self.call(command, env=env))
        ports = [*self.registry[:2], "--forward", self.url.rpartition(":")[2]]
        result = self.crewrt("run", *ports, "--", *command, timeout=60,
                             env=env, repo=None, agent=None, network=None)
        inside = self.received(result)
        self.assertNotIn("crewrt: ", result.stderr)
        self.assertEqual(set(re.findall(r"mark-([a-z]+)", " ".join(outside))), set(marks.split()))
        differing = [line for line in difflib.unified_diff(outside, inside, n=0) if line[:2] != "@@"][2:]
        self.assertEqual(sum(NOTICE in line for line in differing), 1, differing)
        self.assertEqual([line for line in differing if not re.search("|".join([NOTICE, *told]), line)], [])
        self.assertEqual((self.ws / "forbidden").exists(), "guard" not in marks)

    @needs("claude")
    def test_claude(self):
        plugin = {"name": "mine", "source": "./mine"}
        self.put("~/market", {".claude-plugin/marketplace.json": {"name": "own", "owner": {"name": "me"},
                                                                  "plugins": [plugin]},
                              "mine/.claude-plugin/plugin.json": {"name": "mine"},
                              "mine/skills/a/SKILL.md": skill("plugin")})
        self.put("~", {"dots/CLAUDE.md": "@~/notes/style.md @own.md", "dots/own.md": "mark-linked",
                       "mcp.json": {"mcpServers": {"mine": self.server}}, "src/CLAUDE.local.md": "mark-local",
                       "src/.claude/rules/a.md": "mark-rule", ".claude/rules/b.md": "mark-own",
                       ".claude/settings.json": {"hooks": {"PreToolUse": [{"hooks": [self.guard]}]}}})
        self.host("ln -s ../dots/CLAUDE.md ~/.claude;"
                  "claude plugin marketplace add ~/market; claude plugin install mine@own")
        self.twins(["claude", "-p", "go", "--dangerously-skip-permissions", "--add-dir", "../lib",
                    "--mcp-config",
                    self.home / "mcp.json"], {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY},
                   "import deep linked local rule own plugin mcp guard",
                   [r"rules/crewrt\.md", r"Contents of \S*/own\.md"])

    @needs("codex")
    def test_codex(self):
        self.put("~/.codex", {"hooks.json": {"hooks": {"PreToolUse": [{"hooks": [self.guard]}]}}})
        self.put("~/.codex", {"AGENTS.md": "mark-own", "config.toml": f"""
model_instructions_file = "../notes/more.md"
developer_instructions = "mark-setting"
model_provider = "mock"
analytics.enabled = false
features.plugins = false
model_providers.mock = {{ name = "mock", base_url = "{self.url}/v1" }}
mcp_servers.mine = {{ command = "python3", args = ["{self.home}/tools/server.py"], required = true }}
"""})
        self.twins("codex exec -m mock --yolo --dangerously-bypass-hook-trust go".split(),
                   {"OPENAI_API_KEY": KEY}, "own deep setting shared mcp guard",
                   [r"^\+(message|input_text|msg_N|developer|</?managed_developer_instructions>)$",
                    "<workspace_roots>"])

    @needs("gemini")
    def test_gemini(self):
        self.put("~/.gemini", {"GEMINI.md": "@./more/a.md", "more/a.md": "mark-import", "settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "mcpServers": {"mine": self.server}, "hooks": {"BeforeTool": [{"hooks": [self.guard]}]}}})
        self.twins("gemini -m mock --yolo --skip-trust -p go --include-directories ../lib".split(),
                   {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.url}, "import shared mcp guard",
                   ["extensions/crewrt/", r"^\+</?(loaded|extension)_context>$"])

    @needs("opencode")
    def test_opencode(self):
        self.put("~/conf", {"opencode.json": {
            "instructions": ["~/notes/more.md"], "agent": {"build": {"prompt": "{file:~/notes/style.md}"}},
            "mcp": {"mine": {"type": "local", "command": ["python3", *self.server["args"]]}}}})
        self.twins("opencode run go".split(),
                   {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"{self.url}/v1",
                    "OPENCODE_DISABLE_MODELS_FETCH": "1",
                    "OPENCODE_CONFIG_DIR": f"{self.home}/conf",
                    "npm_config_registry": self.registry[-1].partition("=")[2]},
                   "import deep shared mcp", [r"opencode/crewrt\.md"])

    @needs("copilot")
    def test_copilot(self):
        guard = {"type": "command", "bash": "sh ~/tools/deny"}
        self.put("~/.copilot", {"copilot-instructions.md": "mark-own",
                                "mcp-config.json": {"mcpServers": {"mine": {**self.server, "tools": ["*"]}}},
                                "hooks/a.json": {"version": 1, "hooks": {"preToolUse": [guard]}}})
        answer = json.dumps({"permissionDecision": "deny", "permissionDecisionReason": "mark-guard"})
        self.put("~/tools", {"deny": f"echo '{answer}'"})
        self.twins("copilot -p go --allow-all --add-dir ../lib".split(),
                   {"COPILOT_PROVIDER_BASE_URL": self.url, "COPILOT_PROVIDER_API_KEY": KEY,
                    "COPILOT_OFFLINE": "true",
                    "COPILOT_PROVIDER_TYPE": "anthropic", "COPILOT_MODEL": "claude-sonnet-4"},
                   "own shared mcp guard")
