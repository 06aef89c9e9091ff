"""The real claude."""
import json

from agentlab import CLAUDE, KEY, WORK, AgentLab
from lab import USER, fails, needs
from pages import from_the_page
from terminal import PROMPT, Terminal

OWN_SANDBOX = ["claude", "-p", "go", "--allowedTools", "Bash", "--settings",
               json.dumps({"sandbox": {"enabled": True, "network": {"allowedDomains": ["127.0.0.1"]}}})]


@needs("claude", "bun", "git")
class Claude(AgentLab):
    def test_it_installs_and_commits_with_no_policy_and_nothing_to_say(self):
        result = self.agent(CLAUDE, env=self.keys("claude", WORK))
        self.did_the_work(result)
        self.assertEqual(result.stderr, "")

    def test_it_pushes_a_new_branch_with_no_error_text(self):
        self.host("git init -q --bare $L/origin; git remote add origin $L/origin")
        result = self.agent(CLAUDE, "--write", self.root / "origin", env=self.keys(
            "claude", f"bun install && {WORK} && git push -u origin main && git pull"))
        self.did_the_work(result)
        self.assertEqual(result.stderr, "")
        self.assertIn("set up to track", result.stdout)
        self.assertNotRegex(result.stdout, "error|fatal|warning|Read-only|busy")
        self.assertEqual(self.host("git -C $L/origin log -1 --format=%s main"), "deps")

    def test_its_own_worktrees_work_again_and_again(self):
        for name in ("one", "two"):
            env = self.keys("claude", f"git commit -q --allow-empty -m {name}")
            self.ok(self.agent([*CLAUDE, "--worktree", name], env=env))
            self.assertEqual(self.host(f"git -C .claude/worktrees/{name} log -1 --format=%s"), name)
        self.assertEqual(self.quarantined(), [])

    def test_in_a_linked_worktree(self):
        tree = self.worktree("1")
        self.did_the_work(self.agent(CLAUDE, env=self.keys("claude", WORK), cwd=tree), tree)

    def test_as_the_caller_of_these_tests_who_may_be_root(self):
        self.call(["chown", "-R", "--reference=/proc/self/", self.root], as_user=[])
        self.as_user = []
        self.did_the_work(self.agent(CLAUDE, env=self.keys("claude", WORK)))

    def test_every_kind_of_key_stays_outside(self):
        url = self.model("env; cat /proc/*/environ | tr '\\0' '\\n' | sort -u")
        for name, header, value in (("ANTHROPIC_API_KEY", "x-api-key", KEY),
                                    ("CLAUDE_CODE_OAUTH_TOKEN", "authorization", f"Bearer {KEY}"),
                                    ("ANTHROPIC_AUTH_TOKEN", "authorization", f"Bearer {KEY}")):
            out = self.ok(self.agent(CLAUDE, env={"ANTHROPIC_BASE_URL": url, name: KEY}))
            self.assertIn(f"{name}=crewrt-placeholder", out)
            self.assertNotIn(KEY, out)
            self.assertEqual(self.requests()[-1][header], value)

    @needs("bwrap", "socat")
    def test_its_own_sandbox_starts_and_writes_the_cache(self):
        for tree in (self.worktree("1"), self.ws):
            env = self.keys("claude", f'test "$SANDBOX_RUNTIME" = 1 && NO_PROXY= no_proxy= {WORK}')
            result = self.agent(OWN_SANDBOX, env=env, cwd=tree)
            self.did_the_work(result, tree)
            self.assertEqual(result.stderr, "")

    def test_permission_prompts_are_left_to_the_operator(self):
        self.ok(self.agent(["claude", "-p", "go", "--permission-mode", "default"],
                           env=self.keys("claude", "touch made")))
        self.assertFalse((self.ws / "made").exists())
        self.assertEqual(len(self.requests()), 2)

    def test_its_settings_last_and_are_its_own(self):
        self.ok(self.agent("claude mcp add --scope user saved -- true".split()))
        self.assertIn("saved", self.ok(self.agent("claude mcp get saved".split())))
        self.assertNotEqual(self.agent("claude mcp get saved".split(), agent="other").returncode, 0)
        self.assertEqual(self.host("ls -A ~"), ".gitconfig")

    def test_servers_that_are_added_on_both_sides_all_last(self):
        add = from_the_page("crewrt-agents.7", "claude mcp ")
        self.ok(self.agent(f"{add} inner -- true".split(), agent="claude"))
        for name in ("first", "second"):
            self.host(f"{add} {name} -- true; touch ~/.claude.json")
            state = json.loads(self.can("cat ~/.claude.json", agent="claude"))
        self.assertEqual(sorted(state["mcpServers"]), ["first", "inner", "second"])
        self.assertEqual(sorted(json.loads(self.host("cat ~/.claude.json"))["mcpServers"]),
                         ["first", "second"])

    def test_a_background_session_ends_with_the_run(self):
        start = from_the_page("crewrt-agents.7", "claude --bg").split()
        self.put("~", {".claude.json": {"projects": {str(self.ws): {"hasTrustDialogAccepted": True}}}})
        result = self.agent([*start, "go"], agent="claude", env=self.keys("claude"))
        self.ok(result)
        self.assertIn("still running when the command ended", result.stderr)
        self.host(fails(f"pgrep -u {USER.pw_uid} claude"))

    @needs("bwrap", "socat")
    def test_under_its_own_sandbox_files_are_added_by_name(self):
        add_all = from_the_page("crewrt-agents.7", "git add")
        work = f"touch new; {add_all} || {{ git add new && touch by-name; }}"
        self.ok(self.agent(OWN_SANDBOX, agent="claude", env=self.keys("claude", work)))
        self.assertEqual(self.host("git diff --cached --name-only; ls by-name"), "new\nby-name")

    def test_on_a_terminal_it_asks_nothing_again_and_survives_a_resize_and_a_stop(self):
        answers = {"hasCompletedOnboarding": True,
                   "projects": {str(self.ws): {"hasTrustDialogAccepted": True}},
                   "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []}}
        self.put("~", {".claude.json": answers})
        terminal = Terminal(self, env=self.keys("claude"))
        terminal.type(self.line(network=None) + "claude\n")
        terminal.expect("(─){80}", 60)
        terminal.resize(30, 111)
        terminal.expect("(─){111}")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.expect(PROMPT)
        terminal.type("fg\n")
        terminal.expect("(─){111}")
        terminal.type("zebra")
        terminal.expect("zebra")
        terminal.type("\r")
        terminal.expect("MOCK.{1,12}DONE")
        terminal.type("/exit")
        terminal.expect("/exit")
        terminal.type("\r")
        terminal.expect(PROMPT)
        self.assertEqual(terminal.command("echo $?"), "0")
