"""What each agent gets of the user's own set-up, and what it never gets."""
import json

from agentlab import AGENTS, CLAUDE, CODEX, KEY, AgentLab, skill
from lab import needs

SECRET = "invented-secret"
SERVERS = {"mine": {"command": "true", "args": ["--token", SECRET], "env": {"API_TOKEN": SECRET}}}
# For each agent: its folder, its instructions, its settings, and its login and history.
PLACES = {
    "aider": ("~", None, ".aider.conf.yml", ".aider/oauth-keys.env .env"),
    "amp": ("~/.config/amp", "AGENTS.md", "settings.json", "../../.local/share/amp/secrets.json"),
    "claude": ("~/.claude", "CLAUDE.md", "settings.json",
               ".credentials.json history.jsonl projects/x/1 plugins/data/x key-helper.sh skills/x/.env"),
    "codex": ("~/.codex", "AGENTS.md", "config.toml", "auth.json history.jsonl sessions/1 .env"),
    "copilot": ("~/.copilot", "copilot-instructions.md", "settings.json",
                "session-state/1 mcp-oauth-config/1"),
    "gemini": ("~/.gemini", "GEMINI.md", "settings.json", "oauth_creds.json tmp/x/1 .env extensions/x/.env"),
    "goose": ("~/.config/goose", ".goosehints", "config.yaml", "secrets.yaml"),
    "opencode": ("~/.config/opencode", "AGENTS.md", "opencode.json", "../../.local/share/opencode/auth.json"),
}
SETTINGS = {"json": json.dumps({"model": "chosen", "mcpServers": SERVERS}),
            "toml": f'model = "chosen"\n[mcp_servers.mine]\nenv = {{ API_TOKEN = "{SECRET}" }}\n',
            "yml": f"model: chosen\nopenai-api-key: {SECRET}\napi-key:\n- gemini={SECRET}\n",
            "yaml": f"GOOSE_MODEL: chosen\nextensions:\n  mine:\n    envs:\n      TOKEN: {SECRET}\n"}


class Files(AgentLab):
    def arrives(self, agent, folder, inside=None, **more):
        _, instructions, settings, hidden = PLACES[agent]
        self.put(folder, {settings: SETTINGS[settings.rpartition(".")[2]], instructions or "none": "terse",
                          **dict.fromkeys(hidden.split(), f"TOKEN={SECRET}\n")})
        result = self.sandbox(f"cd {inside or folder}; cat {settings} {instructions or ''}; touch new;"
                              f"grep -Rs {SECRET} ~ {folder} || :; cp {settings} new; mv new {settings}",
                              agent=agent, **more)
        self.assertIn("chosen", self.ok(result))
        self.assertIn("terse" if instructions else "chosen", result.stdout)
        self.assertEqual((SECRET in result.stdout, result.stderr), (False, ""), result.stdout)
        self.host(f"grep {SECRET} {folder}/{settings}; test ! -e {folder}/new")

    def test_settings_arrive_and_secrets_do_not(self):
        for agent in AGENTS:
            with self.subTest(agent):
                self.arrives(agent, PLACES[agent][0])
        self.assertEqual(self.can("grep -Rsl -e chosen -e terse ~ || :"), "")

    def test_a_variable_moves_the_folder(self):
        for agent, name in (("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME"),
                            ("copilot", "COPILOT_HOME")):
            for folder in (self.home / f"work-{agent}", self.root / agent):
                with self.subTest(folder):
                    self.arrives(agent, folder, f"${name}", env={name: str(folder)})
        self.arrives("gemini", "$L/g/.gemini", "$GEMINI_CLI_HOME/.gemini",
                     env={"GEMINI_CLI_HOME": f"{self.root}/g"})

    def test_xdg_config_home_moves_it_too(self):
        for agent, folder in (("amp", self.home / ".config"), ("goose", self.root / "conf"),
                              ("opencode", self.home / "conf")):
            self.put(folder / agent, {"AGENTS.md": "terse", "secrets.yaml": SECRET})
            self.put(self.root / "share" / agent, {"auth.json": SECRET})
            env = {"XDG_CONFIG_HOME": str(folder), "XDG_DATA_HOME": f"{self.root}/share"}
            script = f"cd ~/.config/{agent}; touch new; cat *.md; grep -rs {SECRET} . $L/share/{agent} || :"
            self.assertEqual(self.can(script, agent=agent, env=env), "terse")

    def test_such_a_folder_is_there_even_with_nothing_to_bring(self):
        self.put("~/work", {"auth.json": SECRET})
        self.can("touch $CODEX_HOME/new", agent="codex", env={"CODEX_HOME": f"{self.home}/work"})

    def test_such_a_folder_in_the_workspace_stays_the_workspaces(self):
        self.put(".codex", {"config.toml": "# mine\n", "AGENTS.md": "terse\n"})
        self.can("cd $CODEX_HOME; echo more | tee -a config.toml AGENTS.md", agent="codex",
                 env={"CODEX_HOME": ".codex"})
        self.assertEqual(self.host("cat .codex/*").split("\n"), ["terse", "more", "# mine", "more"])

    def test_links_into_a_dotfiles_folder(self):
        self.put("~/dotfiles", {"CLAUDE.md": "a", "commands/c.md": "b", "skill/SKILL.md": "c", "key": SECRET})
        self.put("~/.agents/skills", {"shared/SKILL.md": "d"})
        self.host("mkdir -p ~/.claude/skills; cd ~/.claude;"
                  "ln -s ../dotfiles/CLAUDE.md ~/dotfiles/commands .;"
                  "ln -s ~/dotfiles/skill ../../.agents/skills/shared skills")
        self.assertEqual(self.can("cd ~/.claude; cat CLAUDE.md commands/c.md skills/shared/* skills/skill/*",
                                  agent="claude"), "abdc")
        self.cannot("cat ~/dotfiles/key", agent="claude")

    def test_keys_stay_outside_and_the_choice_of_model_comes_in(self):
        for agent, key, model in (("aider", "DEEPSEEK_API_KEY", "AIDER_MODEL"), ("amp", "AMP_API_KEY", None),
                                  ("claude", "ANTHROPIC_API_KEY", "ANTHROPIC_DEFAULT_OPUS_MODEL"),
                                  ("copilot", "GITHUB_TOKEN", "COPILOT_MODEL"),
                                  ("gemini", "GOOGLE_API_KEY", "GEMINI_MODEL"),
                                  ("goose", "OPENAI_API_KEY", "GOOSE_PROVIDER"),
                                  ("opencode", "OPENROUTER_API_KEY", None)):
            seen = self.can("env", agent=agent, network=None, env={key: KEY, model or "X": "chosen"})
            self.assertEqual((KEY in seen, "crewrt-placeholder" in seen, "=chosen" in seen),
                             (False, True, bool(model)), agent)


class Excerpts(AgentLab):
    def state(self, **more):
        return json.loads(self.can("cat ~/.claude.json", agent="claude", **more))

    def test_only_answers_and_this_project_come_in(self):
        own = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["a"]}
        others = {str(self.other): own, f"{self.ws}x": own}
        self.put("~", {".claude.json": {
            "hasCompletedOnboarding": True, "primaryApiKey": KEY,
            "oauthAccount": {"emailAddress": "a@example.com"},
            "cache": "\0" + "x" * (2 << 20), "mcpServers": SERVERS,
            "projects": {str(self.ws): {**own, "history": ["chat"]}, **others}}})
        for tree in (self.ws, self.worktree("1")):
            state = self.state(cwd=tree)
            self.assertEqual(state.pop("mcpServers")["mine"],
                             {"command": "true", "args": ["--token", ""], "env": {}})
            self.assertEqual(state, {"hasCompletedOnboarding": True, "projects": {str(self.ws): own}})

    def test_an_answer_about_a_key_holds_only_for_that_key(self):
        key = "sk-invented-" + "long-" * 5
        self.put("~",
                 {".claude.json": {"customApiKeyResponses": {"approved": [key[-20:], ""], "rejected": []}}})
        for given, approved in ((key, ["crewrt-placeholder"]), (KEY, [])):
            state = self.state(network=None, env={"ANTHROPIC_API_KEY": given})
            self.assertEqual(state["customApiKeyResponses"]["approved"], approved)

    def test_the_copy_lasts_until_a_chosen_member_changes(self):
        self.put("~", {".claude.json": {"theme": "dark", "verbose": True, "numStartups": 1}})
        self.can("echo [] >~/.claude.json", agent="claude")
        self.put("~", {".claude.json": '\ufeff{"numStartups": 2,\r\n"verbose": true, "theme": "dark"}'})
        self.assertEqual(self.state(), [])
        self.put("~", {".claude.json": {"theme": "light"}})
        self.assertEqual(self.state(), {"theme": "light"})

    def test_the_folders_trust_survives_a_change_of_key(self):
        key = "sk-invented-" + "long-" * 5
        self.put("~", {".claude.json": {"customApiKeyResponses": {"approved": [key[-20:]]}}})
        state = self.state(network=None, env={"ANTHROPIC_API_KEY": key})
        state["projects"] = {str(self.ws): {"hasTrustDialogAccepted": True}}
        self.can(f"echo '{json.dumps(state)}' >~/.claude.json", agent="claude", network=None,
                 env={"ANTHROPIC_API_KEY": key})
        self.assertEqual(self.state(network=None, env={"ANTHROPIC_API_KEY": KEY}),
                         {**state, "customApiKeyResponses": {"approved": []}})

    def test_a_file_that_cannot_be_read_stays_hidden(self):
        for text in ('{"theme": "dark"', "[]", "{}\0"):
            self.put("~", {".claude.json": text})
            result = self.sandbox("test ! -e ~/.claude.json", agent="claude")
            self.ok(result)
            self.assertIn(".claude.json stays hidden", result.stderr)

    def test_other_projects_leave_codexs_settings(self):
        own = f'[projects."{self.ws}"]\ntrust_level = "trusted"\n'
        self.put("~/.codex",
                 {"config.toml": f"[projects.'/one']\na = 1\n{own}[projects.\"/two\"]\nb = 2\n[tui]\nc = 3"})
        self.assertEqual(self.can("cat ~/.codex/config.toml", agent="codex"), own + "[tui]\nc = 3")


class RealAgents(AgentLab):
    @needs("claude", "git")
    def test_claude_reads_it_all(self):
        self.put("~/work", {"CLAUDE.md": "mark-terse", "skills/mine/SKILL.md": skill("skill"),
                            "commands/mine-too.md": skill("command"), "agents/helper.md": skill("subagent"),
                            "settings.json": {"env": {"MY_MODE": "mark-setting", "MY_TOKEN": SECRET}},
                            ".claude.json": {"mcpServers": SERVERS}})
        env = {"CLAUDE_CONFIG_DIR": f"{self.home}/work"}
        env.update(self.keys("claude", "echo $MY_MODE $MY_TOKEN; claude mcp list"))
        out = self.ok(self.agent(CLAUDE, env=env))
        self.assertEqual(self.marks(),
                         {f"mark-{word}" for word in "terse skill command subagent setting".split()})
        self.assertEqual(("mine: true" in out, SECRET in out), (True, False), out)

    @needs("codex", "git")
    def test_codex_reads_it_all(self):
        self.put(self.root / "codex", {"AGENTS.md": "mark-terse", "skills/mine/SKILL.md": skill("skill"),
                                       "config.toml": 'developer_instructions = "mark-setting"\n'})
        self.ok(self.agent(CODEX, env={"CODEX_HOME": f"{self.root}/codex", **self.keys("codex")}))
        self.assertEqual(self.marks(), {"mark-terse", "mark-skill", "mark-setting"})
