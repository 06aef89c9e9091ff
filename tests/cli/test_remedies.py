"""Each test meets a refusal, takes the remedy from what crewrt printed, and follows it to the letter."""
import re
import shlex
import socket
import time

import netservers
from netlab import FAR, FAR6, NEAR, LiveLab, allow

LIST = {"network": "allowlist"}
BY_DEFAULT = {"network": None}


class Remedies(LiveLab):
    def follow(self, change):
        """Carries out "remove FILE:LINE" or "[SECTION] LINE, and LINE"."""
        if removal := re.fullmatch(r"remove .*/(.+):(\d+)", change):
            lines = (self.etc / removal[1]).read_text().splitlines()
            del lines[int(removal[2]) - 1]
            self.policy("\n".join(lines), removal[1])
        else:
            section, lines = re.fullmatch(r"(\[\w+]) (.+)", change).groups()
            self.policy("\n".join([section, *lines.split(", and ")]), "90-remedy.ini")

    def begin(self, policy):
        self.policy(policy)
        self.policy("", "90-remedy.ini")

    def works(self, script):
        return self.can(f"({script}) >/dev/null 2>&1 && echo yes || echo no", **BY_DEFAULT) == "yes"

    def test_explain_host_both_ways_in_each_mode(self):
        self.far(8080)
        hosts = ["example.org:8080", f"[{FAR6}]:8080", f"localhost:{self.near().port}",
                 f"near.example.com:{self.near(address=NEAR).port}",
                 f"{NEAR}:{self.near(address=NEAR).port}", f"127.0.0.2:{self.near(address='127.0.0.2').port}"]
        public, _, local, _, own, other_loopback = hosts
        for rules, chosen in (("", [public, local, own, other_loopback]), ("mode = allowlist", hosts),
                              ("mode = none", [public, local]), ("mode = host", [public]),
                              ("deny = example.org", [public]), (f"allow = {public}", [public]),
                              (f"forward = {local.split(':')[1]}", [local])):
            for host in chosen:
                with self.subTest(rules=rules, host=host):
                    self.begin(f"[network]\n{rules}\n")
                    answer, = self.explain("--host", host, **BY_DEFAULT)["hosts"]
                    get = f"curl -fsSg 'http://{host}/hello'"
                    self.assertEqual(self.works(get), answer["allowed"])
                    self.follow(answer["change"])
                    self.assertNotEqual(self.works(get), answer["allowed"])

    def test_a_hidden_program_or_interpreter(self):
        self.host("mkdir ~/kit ~/'a b'; for at in ~ ~/kit ~/'a b'; do cp /bin/true \"$at\"; done;"
                  "echo \"#!$HOME/kit/true\" >script; printf '#!/bin/sh\\r\\n' >crlf; chmod +x script crlf")
        self.assertIn("its lines end in CRLF", self.crewrt("run", "./crlf").stderr)
        programs = (self.home / "true", self.home / "a b/true", "./script")
        for program in programs:
            flags = self.crewrt("run", program).stderr.split("; add ")[1]
            self.ok(self.crewrt("run", *shlex.split(flags), program))
        by_name, env = ("-o", "filesystem.programs=no", "tool"), {"PATH": f"{self.home}/kit:/usr/bin:/bin"}
        self.host("cp /bin/true ~/kit/tool")
        result = self.crewrt("run", *by_name, env=env)
        self.assertEqual(result.returncode, 127)
        self.assertIn(f"--read {self.home}/kit", result.stderr)
        self.ok(self.crewrt("run", "--read", self.home / "kit", *by_name, env=env))
        self.policy("[policy]\nlock = filesystem.read\n")
        for program in programs:
            said = self.crewrt("run", program).stderr
            self.assertIn("ask the admin", said)
            self.assertNotIn("--read", said)

    def test_no_warning_advises_a_flag_that_a_lock_forbids(self):
        self.host("git init -q .; mkdir ~/'a b'; echo ~/'a b' >.git/objects/info/alternates;"
                  "echo 'cache=${PLACE}' >~/.npmrc")

        def said():
            """The hint about a key comes once for a repo."""
            return self.crewrt("run", "false", repo=f"r{time.monotonic_ns()}",
                               env={"PLACE": "x", "ANTHROPIC_API_KEY": "invented"}).stderr

        for remedy in (f"--read '{self.home}/a b'", "--env PLACE", "--env ANTHROPIC_API_KEY"):
            self.assertIn(remedy, said())
        self.policy("[policy]\nlock = filesystem.read\nlock = environment.*\n"
                    "[environment]\nkeep = L\nkeep = D\nkeep = W\n")
        self.assertEqual(said().count("ask the admin"), 3, said())
        self.assertNotRegex(said(), "--read|--env")

    def test_explain_path(self):
        self.git_repo(self.ws)
        self.host("mkdir ~/'a b' $L/shown; touch ~/'a b/$x,[1].txt' $L/shown/file")
        odd, shown, mine = self.home / "a b/$x,[1].txt", self.root / "shown/file", self.ws / "file"
        for rules, path, use in (("", odd, "cat"), ("", self.other / "file", "cat"),
                                 (f"read = {shown.parent}", shown, "touch"), ("", mine, "touch"),
                                 (f"deny = {mine}", mine, "cat"), (f"protect = {mine}", mine, "touch")):
            with self.subTest(rules=rules, path=path):
                self.begin(f"[filesystem]\n{rules}\n")
                script = f"{use} {shlex.quote(str(path))}"
                before = self.works(script)
                self.follow(self.explain("--path", path)["paths"][0]["change"])
                self.assertNotEqual(self.works(script), before)

    def test_explain_a_missing_path_in_a_read_only_folder(self):
        self.host("mkdir -p ~/src/app $L/shown")
        for path in (self.home / "src/new/deep", self.root / "shown/new"):
            self.begin(f"[paths]\nworkspace = {self.home}/src/app\n")
            self.assertFalse(self.works(f"mkdir -p {path}"))
            self.follow(self.explain("--path", path)["paths"][0]["change"])
            self.assertTrue(self.works(f"mkdir -p {path}") and path.exists())

    def test_the_line_and_the_grant_in_a_403_and_the_logs_suggestion(self):
        self.far(8080)
        run = self.start(**LIST)
        for host in ("example.org:8080", f"[{FAR6}]:8080",
                     f"near.example.com:{self.near(address=NEAR).port}",
                     f"loop.example.com:{self.near().port}"):
            with self.subTest(host):
                get = f"curl -sSg 'http://{host}/hello'"
                lines = ["[network]"]
                # A name is judged before its address, so a loopback one takes a second remedy.
                for _ in range(2 if host.startswith("loop") else 1):
                    line, words = re.search(r"\[network]: (allow = \S+).*crewrt grant (.*)",
                                            self.does(run, get)).groups()
                    lines.append(line)
                    self.host(shlex.join(self.argv(verb="grant")) + " " + words)
                self.assertEqual(self.does(run, get), "hello")
                for policy in ("\n".join(lines), self.ok(self.crewrt("log", "--suggest", run.id))):
                    self.policy(policy)
                    self.assertEqual(self.can(get, **BY_DEFAULT), "hello")

    def test_flags_that_messages_name(self):
        self.far(80)
        self.server(socket.create_server(("127.0.0.1", 4000)), netservers.Web)
        flag = re.search(r"--publish 0:\d+", self.refused("--publish", 4000, naming="4000", **LIST))[0]
        self.assertIn("port 4000 is published", self.sandbox("true", *flag.split(), **LIST).stderr)
        entry = re.search(r"write (\S+/24)", self.refused(*allow(f"{FAR}/24"), naming="/24", **LIST))[1]
        self.can(f"curl -fsS {FAR}/hello", *allow(entry), **LIST)
        for mode, options, script in (
                ("none", ["--forward", 4000], "curl -fsS localhost:4000/hello"),
                ("host", ["--forward", "4000:80"], "curl -fsS localhost:80/hello"),
                ("none", ["-o", "network.audit=yes"], "curl -fsS example.org/hello"),
                ("host", ["-o", "network.deny=example.org"],
                 "test $(curl -s example.org/hello | wc -w) -gt 1")):
            with self.subTest(options):
                result = self.sandbox(script, *options, network=mode)
                self.assertNotEqual(result.returncode, 0)
                self.can(script, *options, network=re.search(r"use --network (\w+)", result.stderr)[1])

    def test_under_a_lock_the_remedy_is_the_admin(self):
        self.lock("lock = network.allow\nlock = filesystem.read\n[network]\nallow = www.example.com")
        result = self.sandbox("curl -sS example.org", **BY_DEFAULT)
        answers = self.explain("--host", "example.org", "--host", "localhost:5432", "--path", self.other,
                               **BY_DEFAULT)
        for text in (result.stdout, result.stderr, self.ok(self.crewrt("log", "--suggest")),
                     *(answer["change"] for answer in answers["hosts"] + answers["paths"])):
            self.assertIn("50-test.ini", text)
            self.assertNotRegex(text, r"(?m)^[^#]*(allow =|forward =|read =|grant)")

    def test_a_lock_on_forward_holds_for_every_entry_of_the_loopback(self):
        self.lock("lock = network.forward")
        get = f"curl -sS --noproxy '' localhost:{self.near().port} loop.example.com example.org:81"
        answers = self.can(get, *allow("loop.example.com"), **LIST).splitlines()
        self.assertEqual([("ask the admin" in text, "allow =" in text) for text in answers],
                         [(True, False), (True, False), (False, True)])
        for entry in ("127.0.0.0/8:80", "localhost:80-81"):
            self.refused(*allow(entry), naming="network.forward", **LIST)
