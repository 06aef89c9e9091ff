"""The real codex."""
import shutil
from pathlib import Path

from agentlab import CODEX, KEY, WORK, AgentLab
from lab import needs
from pages import from_the_page

OWN_SANDBOX = "codex exec -m mock -s workspace-write -c sandbox_workspace_write.network_access=true".split()


@needs("codex", "bun", "git")
class Codex(AgentLab):
    def test_it_installs_and_commits_with_no_policy(self):
        result = self.agent(CODEX, env=self.keys("codex", WORK))
        self.did_the_work(result)
        self.assertNotIn("crewrt: ", result.stderr)

    def test_in_a_linked_worktree(self):
        tree = self.worktree("1")
        self.did_the_work(self.agent(CODEX, env=self.keys("codex", WORK), cwd=tree), tree)

    def test_either_key_stays_outside(self):
        url = self.model("env; cat /proc/*/environ | tr '\\0' '\\n' | grep KEY") + "/v1"
        for name in ("OPENAI_API_KEY", "CODEX_API_KEY"):
            out = self.ok(self.agent(CODEX, env={"OPENAI_BASE_URL": url, name: KEY}))
            self.assertIn(f"{name}=crewrt-placeholder", out)
            self.assertNotIn(KEY, out)
            self.assertEqual(self.requests()[-1]["authorization"], f"Bearer {KEY}")

    def test_its_own_sandbox_starts_and_writes_the_cache(self):
        git = self.ws / ".git"
        for tree, folders in ((self.worktree("1"), [git, git / "worktrees/1"]), (self.ws, [git])):
            command = [*OWN_SANDBOX, *(f"--add-dir={folder}" for folder in folders), "go"]
            env = self.keys("codex", f"touch ~/outside || {{ {WORK}; }}")
            result = self.agent(command, env=env, cwd=tree)
            self.did_the_work(result, tree)
            self.assertNotIn("crewrt: ", result.stderr)

    def test_writable_roots_of_ones_own_need_the_cache_added(self):
        cache = self.ok(self.crewrt("cache path"))
        command = [*OWN_SANDBOX, "-c", 'sandbox_workspace_write.writable_roots=["/var/tmp"]',
                   f"--add-dir={cache}"]
        out = self.ok(self.agent([*command, "go"], env=self.keys("codex", "touch $CREWRT_CACHE/made")))
        self.assertTrue(Path(cache, "made").exists(), out)

    def test_a_login_lasts_and_is_its_own(self):
        self.ok(self.agent("codex login --with-api-key".split(), input=KEY))
        self.ok(self.agent("codex login status".split()))
        self.assertNotEqual(self.agent("codex login status".split(), agent="other").returncode, 0)

    def test_a_login_is_used_with_the_callers_base_url(self):
        self.ok(self.agent("codex login --with-api-key".split(), input=KEY))
        url = self.model(WORK)
        self.did_the_work(self.agent(CODEX, "--forward", url.rpartition(":")[2], "--timeout", "40s",
                                     env={"OPENAI_BASE_URL": url + "/v1"}))

    def test_a_host_with_its_own_system_config(self):
        Path("/etc/codex").mkdir()
        self.addCleanup(shutil.rmtree, "/etc/codex")
        Path("/etc/codex/config.toml").write_text("hide_agent_reasoning = true\n")
        self.assertIn("deny = /etc/codex", self.agent(["codex", "--version"]).stderr)
        remedy = from_the_page("crewrt-agents.7", "--deny ").split()
        self.did_the_work(self.agent(CODEX, *remedy, env=self.keys("codex", WORK)))
