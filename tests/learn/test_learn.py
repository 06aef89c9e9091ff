"""run --learn, and the files in log --suggest."""
import json

from lab import Lab, needs, wait_for


class Learn(Lab):
    def learn(self, script, *options, **more):
        """The lines of the suggested policy that are no comments; the whole is left in self.text."""
        result = self.crewrt("run", "--learn", *options, "--", "sh", "-c", f"{script}; true", **more)
        self.ok(result)
        self.said, self.text = result.stderr, self.ok(self.crewrt("log", "--suggest", **more))
        return [line.replace(str(self.root), "$L") for line in self.text.splitlines() if line[:1] not in "#["]

    def logged(self):
        lines = map(json.loads, self.ok(self.crewrt("log", "--json")).splitlines())
        return [line for line in lines if line.get("via") == "file"]

    @needs("gdb")
    def test_one_suggested_policy_makes_a_real_tool_work(self):
        self.host("mkdir -p ~/.config/gdb ~/.config/other; touch ~/.config/other/file;"
                  "printf 'define hello\\nprint 6 * 7\\nend\\n' >~/.config/gdb/gdbinit")
        script = "gdb -q -batch -ex hello"
        self.cannot(script)
        self.assertEqual(self.learn(script), ["read = ~/.config/gdb/gdbinit"])
        self.assertIn("crewrt log --suggest", self.said)
        self.policy(self.text)
        self.assertEqual(self.ok(self.crewrt("check", "--strict")), "")
        self.assertIn("42", self.can(script))
        self.cannot("cat ~/.config/other/file")
        self.assertEqual(self.learn(script), [])

    def test_a_scripts_interpreter(self):
        self.host("mkdir ~/kit; cp /bin/sh ~/kit; echo \"#!$HOME/kit/sh\" >script; chmod +x script;"
                  "ln -s script link")
        self.assertEqual(self.learn("./link"), ["read = ~/kit/sh"])
        self.policy(self.text)
        self.can("./link")

    def test_it_logs_the_rule_and_loosens_nothing(self):
        self.host("mkdir -p ~/.kit $L/out $L/vault; echo 1 | tee ~/.kit/conf $L/vault/f $L/out/old")
        path = self.policy(f"[filesystem]\ndeny = {self.root}/vault\nprotect = {self.ws}/file\n")
        scripts = ("cat ~/.kit/conf", "cat ~/.kit/conf", "cat ~/.absent", "cd $L; touch out/new",
                   "echo >$L/out/old", "cat $L/vault/f", "echo >file", "cat /etc/shadow", "unshare -U true")
        for script in scripts:
            self.cannot(script, "--learn")
        self.assertEqual(self.learn("; ".join(f"({script})" for script in scripts)),
                         ["read = ~/.kit/conf", "write = $L/out"])
        got = [(line["path"], line["access"], line["reason"], line["rule"]) for line in self.logged()]
        self.assertEqual([row[:3] for row in got], [
            (f"{self.home}/.kit/conf", "read", "hidden"), (f"{self.root}/out/new", "write", "read-only"),
            (f"{self.root}/out/old", "write", "read-only"), (f"{self.root}/vault/f", "read", "hidden"),
            (f"{self.ws}/file", "write", "read-only")])
        self.assertEqual([got[0][3], got[3][3], got[4][3]], ["the private home", f"{path}:2", f"{path}:3"])
        self.assertIn(f"{self.root}/vault/f", self.ok(self.crewrt("log")))
        show = "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status; cut -d' ' -f5,6 /proc/self/mountinfo"
        self.assertEqual(self.can(show, "--learn"), self.can(show))

    def test_the_log_grows_while_the_command_runs(self):
        self.host("touch ~/.kitrc")
        run = self.running("cat ~/.kitrc || echo; read x", "--learn")
        wait_for(lambda: "read = ~/.kitrc" in self.crewrt("log", "--suggest").stdout)
        self.ok(self.finish(run))

    def test_what_a_tool_writes_in_the_home_gets_a_private_copy(self):
        self.host("mkdir ~/.kit; echo 1 >~/.kit/conf")
        script = "cat ~/.kit/conf && echo 2 >~/.kit/new && mv ~/.kit/new ~/.kit/conf"
        self.assertEqual(self.learn(script.replace("&&", ";")), ["private = ~/.kit"])
        self.policy(self.text)
        self.assertEqual(self.can(script), "1")
        self.assertEqual(self.host("cat ~/.kit/*"), "1")

    def test_many_files_become_their_folder_unless_it_holds_a_secret(self):
        self.host("mkdir ~/.one ~/.two; touch ~/.two/credentials; for f in a b c d; do "
                  "touch ~/.one/$f ~/.two/$f ~/.$f; done")
        self.assertEqual(self.learn("for f in a b c d; do cat ~/.one/$f ~/.two/$f ~/.$f; done"),
                         [f"read = ~/.{name}" for name in (*"abcd", "one", *(f"two/{f}" for f in "abcd"))])

    @needs("git")
    def test_homes_roots_repositories_and_secrets_are_only_comments(self):
        self.host("mkdir -p ~/.ssh ~/.config/gh ~/src/other ~/.work/deep ~/Documents $L/free; "
                  "touch ~/.ssh/id ~/.config/gh/hosts.yml ~/.netrc ~/src/other/f ~/.fine; "
                  "git init -q ~/src/other; git init -q ~/.work/deep; ln -s .ssh/id ~/.plain")
        wanted = ("~/.ssh/id", "~/.config/gh/hosts.yml", "~/.netrc", "~/src/other/f", "~/.work", "~/.plain",
                  "~/Documents", "$D/repos/b/file")
        script = f"cat {' '.join(wanted)} ~/.fine; touch $L/new; ln -s ~/.ssh/id l; cat l"
        self.assertEqual(self.learn(script), ["read = ~/.fine"])
        self.assertEqual(self.text.count("# Not suggested"), len(wanted) + 1, self.text)
        self.assertEqual(self.learn("touch $L/free/tool", env={"PATH": f"{self.root}/free:/usr/bin"}), [])
        self.assertIn("the host runs what lies there", self.text)

    def test_an_agents_folder_has_harmless_files_beside_its_secrets(self):
        withheld = (".claude/.credentials.json .claude/projects/x/a .claude/history.jsonl .claude.json "
                    ".codex/auth.json")
        self.host(f"cd; mkdir -p .claude/scripts .claude/projects/x .codex;"
                  f"touch .claude/scripts/a {withheld}")
        self.assertEqual(self.learn(f"cd; cat .claude/scripts/a {withheld}"), ["read = ~/.claude/scripts/a"])
        self.assertEqual(self.text.count("secrets are kept there"), 5, self.text)

    def test_secrets_stay_unsuggested_when_the_list_of_their_places_is_replaced(self):
        self.policy("", "15-secrets.ini")
        self.host("mkdir ~/.ssh; touch ~/.ssh/id ~/.fine")
        self.assertEqual(self.learn("cat ~/.ssh/id ~/.fine"), ["read = ~/.fine"])

    def test_a_policy_adds_to_the_names_of_secrets(self):
        self.host("cd; mkdir -p .bot .config/vault; touch .bot/chats .bot/script .config/vault/a .Badge")
        script = "cd; cat .bot/chats .bot/script .config/vault/a .Badge"
        self.assertEqual(len(self.learn(script)), 4)
        self.policy("[suggest]\nsecret = .other .badge*\nsecret-settings = vault\nagent-folder = .bot\n"
                    "agent-secret = chat?\n")
        self.assertEqual(self.learn(script), ["read = ~/.bot/script"])
        self.refused("-o", "suggest.secret=~/notes", naming="with no /")

    def test_names_that_the_command_chose_stay_text(self):
        good = ("a b", "c #d", "e;f", "$home", "é", "g'h", "i ", 'l" #')
        bad = ("*", "${home}", "{a,b}", "j\n[network]\nmode = host", "k\x1b[2J", "m\udcff")
        names = [self.home / f".{i}" / name for i, name in enumerate(good + bad)]
        for name in names:
            name.parent.mkdir()
            name.touch()
            (name.parent / "other").touch()
        self.crewrt("run", "--learn", "cat", *names)
        text = self.ok(self.crewrt("log", "--suggest"))
        self.assertNotIn("\x1b", text + self.ok(self.crewrt("log")))
        self.policy(text)
        self.assertEqual(self.explain(network=None)["network"]["mode"], "public")
        self.ok(self.crewrt("run", "cat", *names[:len(good)]))
        self.assertEqual(self.can("find ~/.[0-9]* -type f -printf x"), "x" * len(good))

    def test_no_line_is_suggested_that_a_lock_forbids(self):
        self.host("touch ~/.kitrc")
        path = self.policy("[policy]\nlock = filesystem.read\n")
        self.assertEqual(self.learn("cat ~/.kitrc"), [])
        self.assertIn(f"ask the admin, since {path}:2 locks filesystem.read", self.text)

    def test_a_flood_is_cut_off_with_a_notice(self):
        self.host("mkdir ~/.kit; cd ~/.kit; seq 5100 | xargs touch")
        self.assertEqual(self.learn("seq -f $HOME/.kit/%g 5100 | xargs cat 2>/dev/null", "-q"),
                         ["read = ~/.kit"])
        self.assertIn("log is incomplete", self.said)
        self.assertEqual(len(self.logged()), 5000)
