"""filesystem.scrubbed: a private copy without its secrets. formats.c has the formats."""
import json

from lab import Lab, is_sanitized

SECRET = "invented-token"
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""


class Scrubbed(Lab):
    def setUp(self):
        super().setUp()
        self.host("mkdir ~/.app")
        self.rules = self.policy("[filesystem]\nscrubbed = ~/.app/*\n")

    def save(self, name, text):
        self.host(f"cat >~/.app/{name}", input=text)

    def test_the_settings_arrive_and_the_secret_is_kept_nowhere(self):
        self.save("npmrc",
                  f"@acme:registry=https://me:{SECRET}@example.com/\n//example.com/:_authToken={SECRET}\n")
        self.assertEqual(self.can("cat ~/.app/npmrc"), "@acme:registry=https://example.com/")
        self.assertEqual(self.host(f"grep -rl {SECRET} $L"), f"{self.home}/.app/npmrc")
        self.assertNotIn(SECRET, self.ok(self.crewrt("explain", "--json", "-v")))

    def test_a_policy_teaches_it_a_tool(self):
        self.save("tool", "a:\n  pin: word\nb:\n  pin: word\n")
        self.cannot("cat ~/.app/tool")
        words = self.policy("[names tool]\nformat = yaml */tool\nkind = secret /a/pin\n", "60-tool.ini")
        self.assertEqual(self.can("cat ~/.app/tool"), 'a:\n  pin: ""\nb:\n  pin: word')
        for line in ("format=yaml */tool", "kind=secret /a/pin"):
            self.assertIn(line.split("=")[1], [item["value"] for item in self.explain()["settings"]])
        for line in ("format = yaml", "format = yml *a", "kind = secret", "kind = a b", "kind = secret a.b"):
            words.write_text(f"[names tool]\n{line}\n")
            self.refused(naming="60-tool.ini:2")

    def test_a_lock_keeps_what_it_knows(self):
        self.save("a.xml", f"<server><username>{SECRET}</username></server>")
        self.host("mkdir -p ~/.config/crewrt")
        for name, text in (("a.ini", "[names a]\nkind = harmless token\n"), ("15-scrubbing.ini", ""),
                           ("a.ini", "[names a]\nformat = rc *.xml\n")):
            own = self.home / ".config/crewrt" / name
            for lock in ("filesystem.read", "filesystem.*", "names.*"):
                self.policy(f"[policy]\nlock = {lock}\n", "90-lock.ini")
                self.assertNotIn(SECRET, self.can("cat ~/.app/a.xml"))
                own.write_text(text)
                self.refused(naming="90-lock.ini:2")
                own.unlink()

    def test_changes_last_until_the_host_changes_a_setting(self):
        self.save("npmrc", "a=1\n_auth=first\n")
        self.can("sed -i s/1/mine/ ~/.app/npmrc")
        self.save("npmrc", "a=1\n_auth=second\n")
        self.assertEqual(self.can("cat ~/.app/npmrc"), "a=mine")
        self.save("npmrc", "a=2\n_auth=second\n")
        self.assertEqual(self.can("cat ~/.app/npmrc"), "a=2")

    def test_a_file_that_is_not_understood_is_hidden_and_the_reason_given(self):
        self.save("a.json", '{"model": "m"}')
        self.can("grep model ~/.app/a.json")
        self.save("a.json", f'{{"model": "m",\n"token" "{SECRET}"}}')
        result = self.sandbox("test ! -e ~/.app/a.json")
        self.ok(result)
        self.assertRegex(result.stderr, "a.json stays hidden.*near line 2.*writing private for scrubbed")
        skipped, = (item for item in self.explain()["skipped"] if item["path"] == f"{self.home}/.app/a.json")
        self.assertRegex(skipped["reason"], "cannot be scrubbed safely: .*near line 2")
        self.assertNotIn(SECRET, result.stderr + skipped["reason"])
        self.policy("[filesystem]\nprivate = ~/.app/*\n")
        self.can(f"grep {SECRET} ~/.app/a.json")

    def test_it_is_hidden_where_the_host_would_show_too(self):
        self.host(f"mkdir $L/opt ~/kit; for d in $L/opt ~/kit $W; do echo 'token={SECRET}' >$d/good.ini;"
                  f"echo '{SECRET} x' >$d/bad.ini; done")
        self.policy(f"[filesystem]\nprivate = ~/kit\nscrubbed = {self.root}/opt/*\nscrubbed = ~/kit/*\n"
                    "scrubbed = ${workspace}/*.ini\n")
        self.assertEqual(self.can("cat $L/opt/good.ini ~/kit/good.ini good.ini;"
                                  "cat $L/opt/bad.ini ~/kit/bad.ini bad.ini || echo hidden"), "hidden")

    def test_it_stays_covered_when_the_host_replaces_the_file(self):
        self.host(f"echo 'token={SECRET}' >app.ini")
        self.policy("[filesystem]\nscrubbed = ${workspace}/app.ini\n")
        run = self.running("cat app.ini; echo; read x;"
                           "for i in $(seq 1000); do grep -qs token app.ini || exit 0;"
                           "sleep .02; done; exit 1")
        self.host("sed -i s/=/=new-/ app.ini")
        self.ok(self.finish(run))

    def test_oversized_and_odd_files_are_refused_at_once(self):
        self.host("cd ~/.app; truncate -s 4G big.ini; mkfifo pipe.ini; mkdir folder;"
                  "echo a=1 | iconv -t UTF-16 >wide")
        result = self.sandbox("ls -A ~/.app 2>/dev/null || :")
        self.assertEqual(self.ok(result), "")
        for reason in ("larger than 1 MiB", "neither a file nor a folder", "it is a folder", "UTF-16"):
            self.assertIn(reason, result.stderr)

    def test_explain_names_what_went_by_file(self):
        self.save("a.json",
                  f'{{"env": {{"A\\u001bTOKEN": "{SECRET}", "B": "on"}}, "c": "https://{SECRET}@c"}}')
        self.save("b.ini", "a=1\n")
        self.assertEqual(self.explain()["scrubbed"],
                         [{"path": f"{self.home}/.app/a.json", "removed": ["env.A\x1bTOKEN", "c"]}])
        self.assertIn(f"scrubbing\n  {self.home}/.app/a.json\n    env.A\\x1bTOKEN\n    c\n",
                      self.ok(self.crewrt("explain")))

    def test_an_excerpt_costs_at_most_three_times_its_files_size(self):
        self.policy("[filesystem]\nscrubbed = ~/.app/*\n[excerpt a]\nfile = ~/.app/a.json\n"
                    "keep = projects.*.trusted\nby-folder = projects\n")
        projects = {f"/other/{n}": {"trusted": True} for n in range(100_000)}
        projects[str(self.ws)] = {"history": [{"a": [n, {}]} for n in range(500_000)], "trusted": True}
        text = json.dumps({"projects": projects, "picture": "\n" * 2_000_000})
        self.save("a.json", text)
        self.assertEqual(json.loads(self.can("cat ~/.app/a.json")),
                         {"projects": {str(self.ws): {"trusted": True}}})
        peak = self.ok(self.call(["python3", "-c", PEAK, *self.argv(verb="explain")]))
        if not is_sanitized():
            self.assertLess(int(peak), 3 * len(text))
