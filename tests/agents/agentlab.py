"""The real agents, against a scripted model and a registry on loopback, with invented keys."""
import json

from repolab import RepoLab

AGENTS = ("aider", "amp", "claude", "codex", "copilot", "gemini", "goose", "opencode")
KEY = "sk-invented-key"
WORK = "bun add left && git add package.json bun.lock && git commit -m deps"
CLAUDE = ["claude", "-p", "go", "--dangerously-skip-permissions"]
CODEX = ["codex", "exec", "-m", "mock", "--dangerously-bypass-approvals-and-sandbox", "go"]


def skill(name):
    return f"---\nname: mark-{name}\ndescription: mark-{name}\n---\nDo it.\n"


class AgentLab(RepoLab):
    def setUp(self):
        super().setUp()
        self.host("echo {} >package.json; echo node_modules >.gitignore; git add -A; git commit -qm project")
        port = self.serve("mock_registry.py", "left", "tool,bin")
        self.registry = ["--forward", port, "--env", f"npm_config_registry=http://127.0.0.1:{port}"]
        self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        self.log = self.root / "model.log"

    def model(self, *commands):
        """Starts a model that runs these commands, and returns its URL."""
        runs = [word for command in commands for word in ("--run", command)]
        return "http://127.0.0.1:" + self.serve("mock_model.py", "--key", KEY, "--log", self.log, *runs)

    def keys(self, agent, *commands):
        """What a user of the agent has in the environment."""
        if agent == "claude":
            return {"ANTHROPIC_BASE_URL": self.model(*commands), "ANTHROPIC_API_KEY": KEY}
        return {"OPENAI_BASE_URL": self.model(*commands) + "/v1", "OPENAI_API_KEY": KEY}

    def put(self, folder, files):
        """Writes the user's files: text as it is, and anything else as JSON."""
        for name, content in files.items():
            self.host(f"mkdir -p $(dirname {folder}/{name}); cat >{folder}/{name}",
                      input=content if isinstance(content, str) else json.dumps(content))

    def marks(self):
        """The words such as mark-abc that reached the model."""
        return {mark for request in self.requests() for mark in request["marks"]}

    def requests(self):
        lines = map(json.loads, self.log.read_text().splitlines())
        return [line for line in lines if line["method"] == "POST"]

    def agent(self, command, *options, **more):
        return self.crewrt("run", *self.registry, *options, "--", *command, network=None, **more)

    def did_the_work(self, result, tree=None):
        self.assertIn("MOCK DONE", self.ok(result))
        state = self.host("git log -1 --format=%s; cat node_modules/left/index.js; git status --short",
                          cwd=tree)
        self.assertEqual(state, 'deps\nmodule.exports = "left@1.0.0";', result.stdout + result.stderr)
        self.assertTrue(list(self.data.glob("cache/**/bun/install/cache/left*")))
