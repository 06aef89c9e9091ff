"""[import]: this workspace's conversations and memory come in, and nothing goes out."""
import json
import re

from agentlab import CLAUDE, KEY, AgentLab
from lab import Lab, needs


def dashed(path):
    return re.sub("[^A-Za-z0-9]", "-", str(path))


class Rules(Lab):
    def setUp(self):
        super().setUp()
        self.own = f".claude/projects/{dashed(self.ws)}"
        self.host(f"mkdir -p ~/{self.own}/memory; echo h >~/{self.own}/memory/MEMORY.md")

    def talk(self, name, cwd):
        lines = [{"type": "note", "text": '"cwd": "/"'}, {"cwd": str(cwd)}]
        self.host(f"mkdir -p $(dirname ~/{name}); cat >~/{name}", input="\n".join(map(json.dumps, lines)))

    def run_as(self, agent, script, *arguments, options=(), **more):
        return self.crewrt("run", *options, "--", "sh", "-ec", script, "sh", *arguments, agent=agent, **more)

    def files(self, agent, *arguments, **more):
        folders = "~/.claude/projects ~/.codex/sessions"
        script = f"find {folders} -type f -readable -printf '%f\\n' 2>/dev/null | sort"
        result = self.run_as(agent, script, *arguments, **more)
        self.assertEqual(result.stderr, "")
        return self.ok(result).split()

    def test_only_this_workspaces_and_only_when_asked(self):
        self.talk(f"{self.own}/mine.jsonl", self.ws)
        self.talk(f"{self.own}/namesake.jsonl", self.data / "repos-a")
        self.talk(f".claude/projects/{dashed(self.other)}/other.jsonl", self.other)
        self.host(f"cd ~/{self.own}; mkdir mine namesake ../{dashed(self.other)}/memory;"
                  f"touch mine/result namesake/secret ../{dashed(self.other)}/memory/other.md")
        self.assertEqual(self.files("claude", "--", "-c"), ["MEMORY.md"])
        for option in ("-c", "-pc", "--continue", "--resume=x", "-r"):
            self.assertEqual(self.files("claude", option, options=["-o", "home.scope=run"]),
                             ["MEMORY.md", "mine.jsonl", "result"])

    def test_empty_policies_keep_them_out(self):
        self.talk(f"{self.own}/mine.jsonl", self.ws)
        self.policy("", "50-claude.memory.ini")
        self.assertEqual(self.files("claude", "-c"), ["mine.jsonl"])
        self.policy("", "50-claude.resume.ini")
        self.assertEqual(self.files("claude", "-c", repo="b"), [])

    def test_codex_keeps_all_projects_in_one_folder(self):
        for name, cwd in (("mine", self.ws), ("below", self.ws / "sub"), ("other", self.other),
                          ("longer", f"{self.ws}2"), ("above", self.data), ("dots", self.ws / "../b"),
                          ("denied", self.ws / "vault")):
            self.talk(f".codex/sessions/2026/01/{name}.jsonl", cwd)
        self.host("mkdir vault; cd ~/.codex/sessions; mkfifo pipe.jsonl; echo {} | tee none.jsonl stray")
        self.assertEqual(self.files("codex"), [])
        self.assertEqual(self.files("codex", "resume", options=["--deny", "vault"]),
                         ["below.jsonl", "mine.jsonl"])

    def test_memory_is_merged_and_nothing_goes_back(self):
        folder = f"cd ~/{self.own}/memory;"
        self.host(folder + "seq 3 | tee MEMORY.md gone.md")
        self.ok(self.run_as("claude", folder + "sed -i s/3/c/ MEMORY.md; echo c >new.md", "-c"))
        self.assertEqual(self.host(folder + "cat *").split(), list("123123"))
        self.host(folder + "sed -i s/1/h/ MEMORY.md; rm gone.md")
        self.assertEqual(self.ok(self.run_as("claude", folder + "cat *")).split(), list("h2cc"))

    def test_a_conversation_that_went_on_on_both_sides_is_kept(self):
        self.talk(f"{self.own}/a.jsonl", self.ws)
        self.ok(self.run_as("claude", f"echo inside >>~/{self.own}/a.jsonl", "-c"))
        self.host(f"echo outside >>~/{self.own}/a.jsonl")
        result = self.run_as("claude", f"cat ~/{self.own}/a.jsonl", "-c")
        self.assertEqual(self.ok(result), self.host(f"cat ~/{self.own}/a.jsonl"))
        self.assertIn("inside", self.host("cat " + re.search("is kept as (.*)", result.stderr)[1]))

    def test_a_deny_holds_and_a_link_brings_no_key(self):
        self.host(f"touch ~/key ~/notes.md ~/denied.md; cd ~/{self.own}/memory; touch no.md;"
                  "ln -s ~/key key.md; ln -s ~/notes.md ~/denied.md .")
        denies = ["--deny", self.home / "denied.md", "--deny", self.home / self.own / "memory/no.md"]
        self.assertEqual(self.files("claude", options=denies), ["MEMORY.md", "notes.md"])
        self.assertEqual(self.files("claude", repo="b", options=["--deny", self.home / ".claude"]), [])

    def test_each_draft_gets_its_own_copies(self):
        self.talk(f"{self.own}/a.jsonl", self.ws)
        one, two = ({"options": ["--draft", name]} for name in ("one", "two"))
        script = f"cd ~/{self.own}; find * -type f"
        self.ok(self.run_as("claude", f"cd ~/{self.own}; rm -r *; touch b.jsonl", "-c", **one))
        self.assertEqual(self.ok(self.run_as("claude", script, "-c", **one)), "b.jsonl")
        self.ok(self.crewrt("draft drop", "--now", "one"))
        for where in (one, two, {}):
            self.assertEqual(self.ok(self.run_as("claude", script, "-c", **where)).split(),
                             ["a.jsonl", "memory/MEMORY.md"])

    def test_a_lock_holds(self):
        self.host("mkdir -p $L/up/vault; touch $L/up/vault/f")
        option = ("-o", f"import a.from={self.root}/up")
        self.can("test -e $L/up/vault/f", *option)
        self.policy(f"[policy]\nlock = filesystem.deny\n[filesystem]\ndeny = {self.root}/up/vault\n")
        self.refused(*option, naming="locks the policy")


class Twins(AgentLab):
    def said(self, env, command, inside, **more):
        """The marks that the model got."""
        self.host(f": >{self.log}")
        self.ok(self.agent(command, env=env, **more) if inside else self.call(command, env=env, **more))
        return self.marks()

    @needs("claude", "git")
    def test_claude(self):
        """The folder's name is one that claude has to shorten."""
        env = {**self.keys("claude"), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        cwd = self.ws / ("\u00e9 \U0001f600_" + "x" * 180)
        self.host(f"mkdir '{cwd}'")
        self.put(f"~/.claude/projects/{dashed(self.ws)}/memory", {"MEMORY.md": "mark-memory\n"})

        def claude(words, inside):
            return self.said(env, [*CLAUDE[:2], *words.split()], inside, cwd=cwd)
        self.assertEqual(claude("mark-old", False), {"mark-memory", "mark-old"})
        self.assertEqual(claude("mark-in --continue", True), {"mark-memory", "mark-old", "mark-in"})
        self.assertEqual(claude("mark-new", True), {"mark-memory", "mark-new"})
        self.assertEqual(claude("go --continue", True), {"mark-memory", "mark-new"})
        self.assertEqual(self.said(env, CLAUDE[:3], True, cwd=self.worktree("1"), repo="b"), {"mark-memory"})
        self.assertEqual(self.host("grep -rl 'mark-in\\|mark-new' ~ || :"), "")

    @needs("codex", "git")
    def test_codex(self):
        url = self.model() + "/v1"
        self.put("~/.codex", {"config.toml": f"""model = "mock"\nmodel_provider = "own"
[model_providers.own]\nname = "own"\nbase_url = "{url}"\nenv_key = "OWN"\n"""})
        options = ["--forward", url.split(":")[2].split("/")[0], "--env", "OWN"]
        self.registry += options

        def codex(words, inside, **more):
            return self.said({"OWN": KEY}, ["codex", "exec", "--skip-git-repo-check", *words.split()],
                             inside, **more)
        self.assertEqual(codex("mark-first", True), {"mark-first"})
        codex("mark-old", False)
        codex("mark-other", False, cwd=self.other)
        self.assertEqual(codex("resume --last --all mark-in", True), {"mark-old", "mark-in"})
        codex("mark-new", True)
        self.assertEqual(codex("resume --last go", True), {"mark-new"})
        self.assertEqual(self.host("grep -rl mark-in ~ || :; grep -rl mark-other $D || :"), "")
