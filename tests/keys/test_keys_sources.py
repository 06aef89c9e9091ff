"""Where a credential's value comes from, its renewal, crewrt key, and the advice about keys."""
import json
import os
import shlex
import subprocess

from keylab import API, KEY, LIST, LOOK_AROUND, SECRET, KeyLab
from lab import wait_for
from terminal import PROMPT, Terminal

GET = f"curl -fsS -o /dev/null {API}/acme"
GET_ON_REQUEST = f"echo ready; while read x && test -n \"$x\"; do {GET}; echo; done"


class Sources(KeyLab):
    def script(self, path, text):
        self.host(f"mkdir -p $(dirname {path}); cat >{path}; chmod +x {path}", input=f"#!/bin/sh\n{text}\n")

    def comes_to_send(self, run, value):
        def sends():
            print("go", file=run.stdin, flush=True)
            run.stdout.readline()
            return self.keys_sent() == ["Bearer " + value]
        wait_for(sends)

    def test_a_file_is_read_again_and_a_bad_one_changes_nothing(self):
        self.host("echo first >~/token")
        self.credential(source="from-file = ~/token")
        run = self.running(GET_ON_REQUEST, **LIST)
        self.comes_to_send(run, "first")
        self.host("echo second >~/token")
        self.comes_to_send(run, "second")
        self.host("echo third >~/real; ln -sf real ~/token")
        self.comes_to_send(run, "third")
        self.host(f"printf '{SECRET}\\nb\\n' >~/new; mv ~/new ~/token")
        warning = run.stderr.readline()
        self.assertIn("last value stays", warning)
        self.assertNotIn(SECRET, warning)
        self.comes_to_send(run, "third")
        self.ok(self.finish(run))

    def test_a_link_where_a_run_can_write_is_not_followed_later(self):
        self.host("echo first >$D/repos/b/token; echo other >~/secret")
        self.can("true", repo="b", cwd=self.other)
        self.credential(source=f"from-file = {self.other}/token")
        run = self.running(GET_ON_REQUEST, **LIST)
        self.host("ln -sf ~/secret $D/repos/b/token")
        self.assertIn("last value stays", run.stderr.readline())
        self.comes_to_send(run, "first")

    def test_pipes(self):
        self.credential(source="from-file = /dev/stdin")
        self.explain(input="", **LIST)
        self.can(GET, input=SECRET + "\r\n", **LIST)
        self.refused(naming="one line", input="a\nb\n", **LIST)
        self.credential(source="")
        line = self.line(**LIST).replace(" -- ", " -o credential.api.from-file=<(echo $REAL_KEY) -- ")
        self.ok(self.call(["bash", "-c", line + GET]))
        self.host("mkfifo $L/fifo")
        self.credential(source=f"from-file = {self.root}/fifo")
        self.spawn(["sh", "-c", "echo $REAL_KEY >$L/fifo"])
        self.can(f"{GET}; test ! -p $L/fifo", **LIST)
        self.assertEqual(self.keys_sent(), [KEY] * 3)

    def test_a_command_runs_outside_with_its_own_words(self):
        self.script("~/bin/give", 'pwd >~/where; printf "%s|" "$@"; sleep 1000 &')
        self.credential(source="from-command = ~/bin/give 'a b' \"c'\" d\\ e $$HOME *")
        self.explain(**LIST)
        self.can("true", network="none")
        self.assertFalse((self.home / "where").exists())
        self.can(GET, **LIST)
        self.assertEqual(self.keys_sent(), ["Bearer a b|c'|d e|$HOME|*|"])
        self.assertEqual((self.home / "where").read_text(), "/\n")

    def test_refresh_runs_it_again_and_outlives_a_failure(self):
        self.host("echo first >~/token")
        self.credential("refresh = 1s", source="from-command = cat ~/token")
        run = self.running(GET_ON_REQUEST, **LIST)
        self.host("rm ~/token")
        self.assertRegex(run.stderr.readline(), "cat failed with status 1.*last value stays")
        self.comes_to_send(run, "first")
        self.host("echo second >~/token")
        self.comes_to_send(run, "second")

    def test_a_command_that_goes_wrong_refuses_the_run_and_is_not_quoted(self):
        cases = [("echo $REAL_KEY; echo $REAL_KEY >&2; exit 3", "status 3"), ("kill $$", "signal 15"),
                 ("echo $REAL_KEY; echo more", "one line"), ("true", "is empty"), ("yes $REAL_KEY", "8 KiB")]
        if os.environ.get("CREWRT_FULL"):
            cases.append(("echo $REAL_KEY; sleep 1000", "within 15 seconds"))
        self.credential(source="from-command = ~/give")
        for text, cause in cases:
            self.script("~/give", text)
            self.assertNotIn(SECRET, self.refused(naming=cause, **LIST))
        for line, cause in (("absent", "no folder of PATH"), ("a | b", "no shell"), ("a 'b", "not closed"),
                            ("./give", "not absolute"), ("/absent", "status 127")):
            self.credential(source=f"from-command = {line}")
            self.refused(naming=cause, **LIST)

    def test_a_command_that_hangs_ends_with_crewrt(self):
        def processes(*pattern):
            return subprocess.run(["pgrep", *pattern], capture_output=True).stdout.split()
        self.credential(source="from-command = sh -c 'sleep 777; :'")
        run = self.spawn(self.argv("--", "true", **LIST))
        wait_for(lambda: processes("-fx", "sleep 777") and not processes("-r", "R,D", "-x", "crewrt"))
        run.terminate()
        wait_for(lambda: not processes("-fx", "sleep 777"))

    def test_it_never_finds_what_a_run_could_have_written(self):
        self.can("true", repo="b", cwd=self.other)
        for planted in ("$W/bin/give", "$W/give", "$D/repos/b/give", "$W/bin/inner"):
            self.script(planted, "touch $L/ran; echo planted")
        self.script("~/bin/give", "inner")
        self.script("~/bin/inner", "echo $REAL_KEY")
        self.host("mkdir ~/links; ln -s $W/give ~/links; echo \"#!$W/give\" >~/odd; chmod +x ~/odd")
        path = f"{self.ws}/bin:.::{self.other}:{self.home}/links:{self.home}/bin:{self.env['PATH']}"
        self.credential(source="from-command = give")
        self.can(GET, env={"PATH": path}, **LIST)
        self.assertEqual(self.keys_sent(), [KEY])
        for line in ("${workspace}/give", "sh ${workspace}/give", "~/links/give", "~/odd"):
            self.credential(source=f"from-command = {line}")
            self.refused(naming="could have written", **LIST)
        self.assertFalse((self.root / "ran").exists())

    def test_explain_shows_each_key_and_a_lock_holds_it(self):
        self.credential("method = GET\nrefresh = 5m\nuser = me", source=f"from-command = echo {SECRET}")
        plan = self.explain(**LIST)
        self.assertNotIn(SECRET, str(plan))
        shown = {s["key"]: s["value"] for s in plan["settings"] if s["key"].startswith("credential.")}
        self.assertEqual(shown, {"credential.api.from-command": "echo", "credential.api.refresh": "5m",
                                 "credential.api.method": "GET", "credential.api.user": "me"})
        self.policy("[policy]\nlock = credential.*\n", "60-lock.ini")
        self.can("true", **LIST)
        for option in ("method=PUT", "from-command=id", "user=you"):
            self.refused("-o", "credential.api." + option, naming="lock", **LIST)


class Stored(KeyLab):
    def test_set_list_and_remove(self):
        self.credential(source="from-env = ABSENT")
        self.refused(naming="crewrt key set api", **LIST)
        self.assertEqual(json.loads(self.ok(self.key("list", "--json"))), [])
        self.ok(self.key("set", "api", input=f"\ufeff{SECRET}\r\n"))
        stored, = self.home.glob("**/keys/*")
        self.assertEqual((stored.stat().st_mode & 0o777, stored.read_text()), (0o600, SECRET))
        self.assertRegex(self.ok(self.key("list")), r"^NAME +STORED\napi +20\S+$")
        self.assertEqual([key["name"] for key in json.loads(self.ok(self.key("list", "--json")))], ["api"])
        self.assertNotIn(SECRET, self.can(f"{GET}; {LOOK_AROUND}", **LIST))
        self.can(GET, repo="b", cwd=self.other, **LIST)
        self.can(GET, env={"ABSENT": "given"}, **LIST)
        self.assertEqual(self.keys_sent(), [KEY, KEY, "Bearer given"])
        self.ok(self.key("remove", "api"))
        self.assertEqual(self.key("remove", "api").returncode, 125)
        self.refused(naming="crewrt key set api", **LIST)

    def test_no_rule_shows_the_store(self):
        self.ok(self.key("set", "api", input=SECRET))
        stored, = self.home.glob("**/keys/*")
        self.host("echo x >~/.local/share/beside")
        self.can("cat ~/.local/share/beside", "--read", self.home / ".local")
        for key in ("read", "write"):
            for path in (stored, *list(stored.parents)[:5]):
                result = self.sandbox(f"cat {stored}", "-o", f"filesystem.{key}={path}")
                self.assertNotIn(SECRET, result.stdout, f"{key} = {path}")

    def test_bad_input_stores_nothing_and_is_not_repeated(self):
        self.ok(self.key("set", "api", input="old"))
        for words, text in ((["api"], ""), (["api"], f"{SECRET}\nmore"), (["api"], "a" * 9000),
                            (["../api"], SECRET), ([], SECRET), (["api", SECRET], SECRET)):
            result = self.key("set", *words, input=text)
            self.assertEqual(result.returncode, 125)
            self.assertNotIn(SECRET, result.stderr)
        self.assertEqual([path.read_text() for path in self.home.glob("**/keys/*")], ["old"])
        self.assertIn("did you mean anthropic?", self.key("set", "antropic", input=SECRET).stderr)

    def test_the_prompt_does_not_echo_and_can_be_left(self):
        terminal = Terminal(self)
        for typed in (SECRET + "\n", "half\x03"):
            terminal.type(shlex.join(self.argv("api", verb="key set")) + "\n")
            terminal.expect("Key for api: ")
            terminal.type(typed)
            self.assertNotIn(typed[:4], terminal.expect(PROMPT))
            self.assertEqual([path.read_text() for path in self.home.glob("**/keys/*")], [SECRET])

    def test_a_callers_variable_comes_before_an_agents_stored_key(self):
        def lent(**env):
            plan = self.explain(agent="claude", env=env, **LIST)
            return [c["name"] for c in plan["network"]["credentials"] if c["name"] != "api"]
        self.ok(self.key("set", "anthropic", input=SECRET))
        self.assertEqual((lent(), lent(CLAUDE_CODE_OAUTH_TOKEN="given")), (["anthropic"], ["claude-oauth"]))


class Advice(KeyLab):
    def setUp(self):
        super().setUp()
        del self.env["SSL_CERT_FILE"]  # it lies in one repo, so a run in the other would warn of it

    def said(self, script="true", *options, **more):
        return self.sandbox(script, *options, **{"agent": "claude", **LIST, **more}).stderr

    def test_an_agent_with_no_key_and_no_login_is_told_in_one_line(self):
        self.assertRegex(self.said(), r"^crewrt: claude has no key and no login .*crewrt key set .*\n$")
        self.assertEqual(self.said(), "")
        log_in = "mkdir -p ~/.claude; echo {} >~/.claude/.credentials.json"
        self.assertIn("crewrt login claude, or crewrt key set", self.said("false"))
        self.assertEqual(self.said(f"{log_in}; false"), "")
        self.assertEqual(self.said("false"), "")
        self.assertEqual(self.said("false", agent="dev"), "")
        self.ok(self.key("set", "claude-oauth", input=SECRET))
        self.assertEqual(self.said("false", repo="b", cwd=self.other), "")

    def test_a_key_that_was_dropped_is_named_once_for_a_repo(self):
        how = {"agent": "dev", "env": {"ANTHROPIC_API_KEY": SECRET}}
        said = [self.said("false", **how), self.said("false", **how),
                self.said("false", repo="b", cwd=self.other, **how)]
        self.assertEqual(["did not get ANTHROPIC_API_KEY" in text for text in said], [True, False, True])

    def test_a_skeleton_that_holds_a_login(self):
        self.host("mkdir -p $L/skeleton/.codex; touch $L/skeleton/.codex/config.toml")
        skeleton = ("-o", f"home.skeleton={self.root}/skeleton")
        self.assertEqual(self.said("true", *skeleton, agent="dev"), "")
        self.host("echo {} >$L/skeleton/.codex/auth.json")
        self.assertRegex(self.said("true", *skeleton, agent="dev"), "warning: the skeleton .*auth.json")

    def test_only_a_refusal_by_a_host_whose_token_was_scrubbed_is_named(self):
        self.far(80)
        self.host("echo //example.org/:_authToken=$REAL_KEY >~/.npmrc")

        def after(host, status):
            url = f"http://{host}/raw?bytes=HTTP/1.1+{status}+No%0d%0a%0d%0a"
            return self.said(f"curl -s '{url}' '{url}'", "-o", "filesystem.scrubbed=~/.npmrc", agent="dev",
                             network="public")
        for status in (401, 403):
            self.assertEqual(after("example.org", status).count("example.org answered 401 or 403"), 1)
        self.assertEqual(after("example.org", 404) + after("www.example.com", 401), "")
        self.policy("[policy]\nlock = credential.*\n", "60-lock.ini")
        self.assertRegex(after("example.org", 401), r"^crewrt: .*ask the admin.*\n$")
