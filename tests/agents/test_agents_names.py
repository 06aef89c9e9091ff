"""Which agent a command is, and what is said when it is none."""
from agentlab import KEY
from lab import PATH, Lab

RUNNERS = "npx npm bunx bun pnpm pnpx yarn uvx pipx"


class Names(Lab):
    def setUp(self):
        super().setUp()
        self.host(f"mkdir bin; for p in {RUNNERS}; do"
                  " printf '#!/bin/sh\\necho $CREWRT_AGENT $ANTHROPIC_API_KEY' >bin/$p; done; chmod +x bin/*")
        self.env["PATH"] = f"{self.ws}/bin:{PATH}"

    def run_as(self, line, agent=None, **more):
        return self.ok(self.crewrt("run", "--", *line.split(), agent=agent, **more))

    def test_an_agents_package_counts_as_that_agent(self):
        for line, agent in {
            "npx @anthropic-ai/claude-code -p go": "claude",
            "npx -y --registry https://npm.example.com @anthropic-ai/claude-code@latest": "claude",
            "npx --package=@openai/codex@0.1 codex": "codex",
            "npx -p left -p @openai/codex -- codex": "codex",
            "npm --loglevel error exec --yes -- @google/gemini-cli@^1": "gemini",
            "bin/bunx --bun opencode-ai": "opencode",
            "bun x @github/copilot": "copilot",
            "pnpm --package @ampcode/cli dlx amp": "amp",
            "pnpm -C . dlx --allow-build=x @openai/codex": "codex",
            "yarn dlx -q @openai/codex": "codex",
            "uvx --from aider-chat==0.86 aider": "aider",
            "pipx run aider-chat": "aider",
        }.items():
            self.assertEqual(self.run_as(line), agent, line)

    def test_nothing_else_does(self):
        for line in ("npx", "npx -p", "npx claude", "npx cowsay @openai/codex", "npx @openai/codex-other",
                     "npx @openai/codex@npm:other", "npx opencode-ai@github:a/b", "npx -p @openai/codex bash",
                     "npx -p other @openai/codex", "npx --cache opencode-ai other",
                     "npm install @openai/codex",
                     "pnpm add dlx @openai/codex", "bun @openai/codex"):
            self.assertEqual(self.run_as(line), line.split()[0], line)

    def test_it_gets_the_agents_policy_under_any_name_and_the_runners_too(self):
        self.policy("[match]\ncommand = npx\n[filesystem]\ndeny = ${workspace}/file\n")
        line, how = "npx @anthropic-ai/claude-code", {"env": {"ANTHROPIC_API_KEY": KEY}, "network": None}
        self.assertEqual(self.run_as(line, "mine", **how), "mine crewrt-placeholder")
        self.assertEqual(self.run_as("npx other", "mine", **how), "mine")
        self.assertIn("50-test.ini:4", self.ok(self.crewrt("explain", "--", *line.split())))

    def test_a_policy_adds_a_package(self):
        self.policy("[match]\ncommand = mine\n[agent mine]\npackage = @acme/mine\n")
        self.assertEqual(self.run_as("npx @acme/mine@2"), "mine")


class DroppedKey(Lab):
    def setUp(self):
        super().setUp()
        self.env["ANTHROPIC_API_KEY"] = KEY

    def test_the_last_line_names_it_and_both_remedies_work(self):
        script = 'test "$ANTHROPIC_API_KEY" || { echo no key >&2; exit 3; }; echo $ANTHROPIC_API_KEY'
        result = self.sandbox(script, network=None)
        self.assertEqual(result.returncode, 3)
        self.assertRegex(result.stderr, r"^no key\ncrewrt: the command did not get ANTHROPIC_API_KEY; "
                                        r".*\(claude, opencode.*--agent.*--env ANTHROPIC_API_KEY\n$")
        self.assertEqual(self.can(script, agent="claude", network=None), "crewrt-placeholder")
        self.assertEqual(self.can(script, "--env", "ANTHROPIC_API_KEY"), KEY)

    def test_nothing_is_said_otherwise(self):
        self.assertIn("did not get", self.sandbox("false").stderr)
        for result in (self.sandbox("true"), self.sandbox("false", "-q"),
                       self.sandbox("false", agent="codex"),
                       self.sandbox("false", "--env", "ANTHROPIC_API_KEY"),
                       self.sandbox("false", env={"ANTHROPIC_API_KEY": ""})):
            self.assertEqual(result.stderr, "")
        self.assertNotIn("did not get", self.crewrt("run", "--", "no-such-program").stderr)


class CallersVariables(Lab):
    def test_a_default_stands_in_and_an_empty_one_leaves_the_line_out(self):
        self.policy("[environment]\nset = A=${env:X:-~/x}/a\nset = B=${env:X:-plain}\nset = C=c${env:X:-}\n")
        for value, expected in (("", f"{self.home}/x/a plain none"), ("/y", "/y/a /y c/y"),
                                ("y", f"{self.ws}/y/a y cy")):
            self.assertEqual(self.can("echo $A $B ${C-none}", env={"X": value}), expected)

    def test_a_policy_matches_by_them(self):
        self.policy("[match]\nenvironment = X=a*\n[environment]\nset = A=yes\n")
        self.assertEqual([self.can("echo $A", env=env) for env in ({"X": "ab"}, {"X": "b"}, {})],
                         ["yes", "", ""])
