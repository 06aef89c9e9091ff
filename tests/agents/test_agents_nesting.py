"""An agent gets nesting only while it uses a sandbox of its own, and only trusted input says so."""
import json
import shlex
import shutil
from pathlib import Path

from agentlab import CLAUDE, AgentLab
from lab import needs

ON, OFF = ({"sandbox": {"enabled": value}} for value in (True, False))
SCRUB = "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"
MANAGED = Path("/etc/claude-code")
COMMIT = "echo own=$SANDBOX_RUNTIME. && echo more >>file && git commit -qam inside && git log -1 --format=%s"


class NestingLab(AgentLab):
    def decided(self, command, *options, **more):
        """The value that explain shows, where it came from, and the warnings."""
        plan = self.explain(*options, "--", *shlex.split(command), agent=None, **more)
        row = next(row for row in plan["settings"] if row["key"] == "process.nesting")
        self.assertEqual(plan["process"]["nesting"], row["value"] == "yes")
        return row["value"], json.dumps(row["origin"]), plan["warnings"]

    def gives(self, value, command="claude", *options, warns=None, **more):
        got, _, warnings = self.decided(command, *options, **more)
        self.assertEqual((got, len(warnings)), (value, int(bool(warns))), (command, warnings))
        self.assertIn(warns or "", "".join(warnings))

    def manage(self, name, settings):
        if not MANAGED.exists():
            (MANAGED / "managed-settings.d").mkdir(parents=True)
            self.addCleanup(shutil.rmtree, MANAGED)
        (MANAGED / name).write_text(json.dumps(settings))


class Decisions(NestingLab):
    def test_codex_goes_by_its_arguments(self):
        for arguments in ("", "exec go", "-s read-only", "--sandbox=workspace-write", "exec -- --yolo",
                          "exec 'say --yolo'", "-c sandbox_mode=danger-full-access -sread-only",
                          "-c sandbox_mode=danger-full-access --config=sandbox_mode=read-only"):
            self.gives("yes", f"codex {arguments}")
        for arguments in ("--yolo", "exec go --dangerously-bypass-approvals-and-sandbox",
                          "--yolo -s read-only",
                          "-s danger-full-access", "-sdanger-full-access", "--sandbox=danger-full-access",
                          "-c 'sandbox_mode = \"danger-full-access\"'", "-c=sandbox_mode=danger-full-access",
                          "--config default_permissions=:danger-full-access"):
            self.gives("user", f"codex {arguments}")

    def test_through_a_runner_the_arguments_that_reach_the_agent_count(self):
        for line in ("npx P --yolo", "npx -y -- P --yolo", "npm exec -- P --yolo", "npm exec P -- --yolo",
                     "npx -p P -- codex --yolo", "bunx P --yolo", "pnpm dlx P --yolo"):
            self.gives("user", line.replace("P", "@openai/codex"))
        for line in ("npx P -- --yolo", "npx -- P -- --yolo", "npm exec P --yolo", "npm x P -- -- --yolo"):
            self.gives("yes", line.replace("P", "@openai/codex"))
        self.gives("yes", f"npm exec -- @anthropic-ai/claude-code --settings '{json.dumps(ON)}'")

    def test_claude_goes_by_its_last_settings_argument(self):
        on, off = (shlex.quote(json.dumps(settings)) for settings in (ON, OFF))
        self.put("~", {"on.json": "\ufeff" + json.dumps(ON, indent=1).replace("\n", "\r\n")})
        for arguments in (f"--settings {on}", f"--settings={on}", f"--settings {off} --settings {on}",
                          f"--settings {self.home}/on.json",
                          f"--settings '{json.dumps({'env': {SCRUB: '1'}})}'"):
            self.gives("yes", f"claude {arguments}")
        for arguments in ("", "--settings", f"--settings {on} --settings {{}}", f"-- --settings {on}",
                          "--settings '{'", "--settings missing.json", f"-p {on}"):
            self.gives("user", f"claude {arguments}")

    def test_the_users_real_settings_count_wherever_they_are(self):
        self.put("~/.claude", {"settings.json": ON})
        self.gives("yes")
        self.gives("user", f"claude --settings '{json.dumps(OFF)}'")
        moved = {"CLAUDE_CONFIG_DIR": f"{self.home}/work"}
        self.gives("user", env=moved)
        self.gives("yes", env={**moved, SCRUB: "1"})
        self.put("~/work", {"settings.json": ON})
        self.gives("yes", env=moved)

    def test_managed_settings_outrank_the_rest(self):
        self.manage("managed-settings.json", ON)
        self.gives("yes", f"claude --settings '{json.dumps(OFF)}'")
        self.manage("managed-settings.d/10-a.json", ON)
        self.manage("managed-settings.d/20-b.json", OFF)
        self.put(".claude", {"settings.json": ON})
        self.gives("user")

    def test_a_file_that_a_run_could_have_written_only_gets_a_warning(self):
        warning = "to use it, set process.nesting = yes"
        self.put("sub", {"on.json": ON, ".claude/settings.json": ON})
        self.gives("user")
        self.gives("user", cwd=self.ws / "sub", warns=warning)
        self.gives("user", "claude --settings sub/on.json", warns=warning)
        self.gives("user", env={"CLAUDE_CONFIG_DIR": "sub/.claude"}, warns=warning)
        self.put(".claude", {"settings.local.json": OFF})
        self.gives("user", cwd=self.ws / "sub")
        self.host("rm -r .claude; mkdir ~/.claude; ln -s $W/sub/on.json ~/.claude/settings.json")
        self.gives("user", warns=warning)

    def test_so_does_the_agents_own_copy_of_the_users_settings(self):
        for folder in (self.home / ".claude", self.root / "moved"):
            self.put(folder, {"settings.json": OFF})
            how = {"env": {"CLAUDE_CONFIG_DIR": str(folder)}}
            self.gives("user", **how)
            self.can(f"echo '{json.dumps(ON)}' >{folder}/settings.json", agent="claude", **how)
            self.gives("user", warns=f"only {self.data}/", **how)

    def test_in_a_draft_its_own_files_count(self):
        self.can(f"mkdir .claude; echo '{json.dumps(ON)}' >.claude/settings.json", "--draft", "d")
        self.gives("user", "claude", "--draft", "d", warns="process.nesting = yes")
        self.gives("user")

    def test_settings_that_are_no_file_or_no_json_say_nothing(self):
        self.host("mkdir .claude; cd .claude; mkfifo settings.json; yes [ | head -9999 >settings.local.json")
        self.gives("user")

    def test_an_explicit_nesting_wins_and_says_what_will_fail(self):
        self.gives("yes", "codex --yolo", "-o", "process.nesting=yes")
        self.gives("no", "codex --yolo", "-o", "process.nesting=no")
        self.gives("no", "codex", "-o", "process.nesting=no", warns="its commands will fail")
        self.put("~/.claude", {"settings.json": ON})
        self.gives("user", "claude", "-o", "process.nesting=user", warns="or set that to yes")

    def test_explain_names_the_line_that_decided(self):
        self.assertIn("40-agents.codex-yolo.ini", self.decided("codex --yolo")[1])
        self.put("~/.claude", {"settings.json": ON})
        text = self.ok(self.crewrt("explain", "--", "claude"))
        self.assertRegex(text, r"(?s)process.nesting +yes +(\(\S+\)).*/home/.claude/settings.json +\1|"
                               r"process.nesting +yes +(\(\S+\)).*~/.claude/settings.json +\2")

    def test_another_agent_needs_only_a_policy(self):
        self.policy("[match]\ncommand = mine\n[process]\nnesting = user\nnesting-if = box.on=~/mine.json\n")
        self.gives("user", "mine")
        self.put("~", {"mine.json": {"box": {"on": True}}})
        self.gives("yes", "mine")

    def test_under_a_lock_nothing_gets_round_it_and_the_advice_is_to_ask(self):
        self.policy("[policy]\nlock = process.nesting\n[process]\nnesting = user\n")
        self.put(".claude", {"settings.json": ON})
        self.gives("user", warns="to use it, ask the admin")
        self.gives("user", f"claude --settings '{json.dumps(ON)}'", warns="or ask the admin")
        self.refused("-o", "process.nesting-if=PATH", naming="would get round process.nesting")

    def test_with_default_settings_claude_needs_no_file_under_etc(self):
        self.can("test ! -e /etc/claude-code", agent="claude")
        self.can(f"test -s {MANAGED}/managed-settings.d/50-crewrt.json", "-o", "process.nesting=yes",
                 agent="claude")
        for options, mirrored in (((), False), (("-o", "process.nesting=yes"), True)):
            rows = self.explain("-v", *options, agent="claude")["mounts"]
            self.assertEqual(("/etc", "mirror") in [(row["path"], row["kind"]) for row in rows], mirrored)


@needs("claude", "git", "bwrap", "socat")
class Claude(NestingLab):
    def commits(self, own, *options):
        result = self.agent(CLAUDE, *options, env=self.keys("claude", COMMIT), agent=None)
        self.assertIn(f"own={own}.\ninside", self.ok(result))
        return result.stderr

    def test_the_users_settings_start_its_sandbox(self):
        self.put("~/.claude", {"settings.json": ON})
        self.assertEqual(self.commits("1"), "")

    def test_managed_settings_start_it(self):
        self.manage("managed-settings.json", ON)
        self.assertEqual(self.commits("1"), "")

    def test_a_projects_settings_do_not_until_the_advice_is_followed(self):
        self.put(".claude", {"settings.json": ON})
        self.assertRegex(self.commits(""), r"^crewrt: .*settings.json.*process.nesting = yes\n$")
        self.assertEqual(self.commits("1", "-o", "process.nesting=yes"), "")

    def test_nor_does_what_it_wrote_into_its_own_home(self):
        settings = json.dumps({**ON, "env": {SCRUB: "1"}})
        self.can(f"mkdir -p ~/.claude; echo '{settings}' >~/.claude/settings.json", agent="claude")
        self.assertEqual(self.commits("").count("process.nesting = yes"), 1)


@needs("codex", "git")
class Codex(NestingLab):
    def turn(self, arguments, *options):
        steps = "cat file; touch made", "unshare -Urm echo mounts"
        out = self.ok(self.agent(["codex", "exec", "-m", "mock", *arguments.split(), "go"], *options,
                                 env=self.keys("codex", *steps)))
        made = self.host("if test -e made; then rm made; echo made; fi")
        return {word for word in ("mine", "mounts") if f"\n{word}\n" in out + "\n"} | set(made.split())

    def test_without_its_sandbox_it_works_and_cannot_mount(self):
        self.assertEqual(self.turn("--yolo -s read-only"), {"mine", "made"})
        self.assertEqual(self.turn("-s danger-full-access", "-o", "process.nesting=yes"),
                         {"mine", "made", "mounts"})

    def test_a_restriction_never_becomes_full_access(self):
        self.assertEqual(self.turn("-c sandbox_mode=danger-full-access -s read-only") - {"mounts"}, {"mine"})
        self.assertEqual(self.turn("-s read-only", "-o", "process.nesting=user"), set())

    @needs("npx")
    def test_through_npx(self):
        self.host("ln -s /opt/.tools/node_modules .")
        command = "npx --offline -- @openai/codex exec -m mock --yolo go".split()
        env = self.keys("codex",
                        "echo $CREWRT_AGENT; unshare -U echo user; unshare -Urm true 2>&- || echo only")
        self.assertIn("codex\nuser\nonly", self.ok(self.agent(command, env=env, agent=None)))
