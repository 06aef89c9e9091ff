"""The manuals and --help, held against the program's own tables and output."""
import json
import re

from lab import CREWRT, SOURCE, Lab, needs


def rows(file, pattern):
    found = re.findall(pattern, (SOURCE / file).read_text(), re.MULTILINE)
    assert len(found) >= 10, f"the table in {file} has changed its form"
    return found


def manual(name):
    return (SOURCE / "man" / name).read_text()


def part(text, heading):
    """From a .Sh or .Ss line to the next. A heading in capitals takes its subsections along."""
    pieces = re.split(r"(?m)^\.Sh " if heading.isupper() else r"(?m)^\.S[hs] ", text)
    return next(piece for piece in pieces if piece.startswith(heading + "\n"))


def pages():
    return sorted((SOURCE / "man").glob("*.[1-9]"))


def members(value):
    if isinstance(value, dict):
        return set(value) | members(list(value.values()))
    return set().union(*map(members, value)) if isinstance(value, list) else set()


class Manuals(Lab):
    def test_every_verb(self):
        verbs = rows("src/cli/main.c", r'^    \{"([a-z ]+)", ".*verb_')
        self.assertEqual(re.findall(r"(?m)^\.It Cm ([a-z ]*[a-z])", part(manual("crewrt.1"), "VERBS")), verbs)
        self.assertEqual(re.findall(r"crewrt (.*) \[OPTIONS]", self.ok(self.call([CREWRT, "--help"]))), verbs)

    def test_every_option(self):
        options = set(rows("src/cli/options.c", r'^    \{"([a-z-]+)", ')) - {"probe"} | {"version"}
        items = " ".join(re.findall(r"^\.It Fl .*", manual("crewrt.1"), re.MULTILINE))
        self.assertEqual(set(re.findall(r" -([a-z-]+)", items)), options)
        summary = self.ok(self.call([CREWRT, "--help"]))
        self.assertEqual(set(re.findall(r"(?m)^ .{4}--([a-z-]+)", summary)), options)

    def test_every_policy_key(self):
        keys = rows("src/policy/key_list.h", r'^KEY\(\w+, +"([a-z]+)", "([a-z-]+)",')
        self.assertEqual(len(keys), len(rows("src/policy/key_list.h", r"^KEY\(")))
        text, documented = manual("crewrt-policy.5"), set()
        for heading, section in re.findall(r"^\.Ss (\[([a-z]+).*)", text, re.MULTILINE):
            documented |= {(section, key) for key in re.findall(r"\.It Cm (\S+) No =", part(text, heading))}
        self.assertEqual(documented, set(keys))

    def assert_documented(self, value, heading):
        self.assertTrue(members(value))
        lines = re.findall(r"^\.(?:It |Pq )?Li .*", part(manual("crewrt.1"), heading), re.MULTILINE)
        self.assertEqual(members(value) - set(re.split("[ ,]+", " ".join(lines))), set())

    def assert_prints(self, heading, verb, *options, **more):
        self.assert_documented(json.loads(self.ok(self.crewrt(verb, "--json", *options, **more))), heading)

    def test_every_member_of_the_json(self):
        plan = self.explain("-v", "--path", ".", "--host", "example.com", "--", "claude", network="public",
                            env={"ANTHROPIC_API_KEY": "invented"})
        self.assert_documented(plan, "The plan")
        self.assert_prints("The diagnosis", "doctor")
        self.assert_prints("The findings", "check", "-o", "filesystem.deny=/missing")
        for command in (["sh", "-c", "echo 1 >.envrc"], ["no-such-tool"]):
            result = self.crewrt("run", "--status-fd", "1", "--publish", "0:81", *command, network="public")
            self.assert_documented([json.loads(line) for line in result.stdout.splitlines()], "Events")
        self.assert_prints("The caches", "cache list")

    def test_every_member_about_a_run(self):
        self.host("echo mine >$HOME/notes")
        run = self.running("cat $HOME/notes || echo hidden; read x", "--name", "one", "--learn",
                           network="public")
        self.assert_prints("The runs", "ps")
        self.assert_prints("The runs", "grant", "one", "--forward", "81")
        self.assert_prints("The runs", "stop")
        run.wait()
        lines = [json.loads(line) for line in self.ok(self.crewrt("log", "--json", "one")).splitlines()]
        self.assertEqual({line["via"] for line in lines}, {"file", "grant"})
        self.assert_documented(lines, "The log")
        self.assert_prints("The runs", "forget")
        self.assert_prints("The runs", "shim", "claude")

    def test_every_member_about_keys_and_drafts(self):
        self.assert_prints("The keys", "key set", "one", input="invented")
        self.assert_prints("The keys", "key list")
        self.assert_prints("The keys", "key remove", "one")
        self.can("echo new >file", "--draft", "one")
        for words in (["draft list"], ["draft diff", "--patch", "one"], ["draft diff", "--stat", "one"],
                      ["draft drop", "one"], ["draft restore", "one"], ["draft apply", "one"]):
            self.assert_prints("The drafts", *words)

    def test_every_variable_that_is_kept_by_default(self):
        kept = rows("policy/10-base.ini", r"^keep = (.*)")
        self.assertEqual(set(kept) - set(re.split(r"[\s,]+", part(manual("crewrt.1"), "ENVIRONMENT"))), set())

    def test_every_page_is_listed_and_every_reference_leads_to_one(self):
        names = {page.name for page in pages()}

        def referred(text):
            return {".".join(pair) for pair in re.findall(r"Xr (crewrt\S*) (\d)", text)}
        self.assertEqual(referred(part(manual("crewrt.1"), "SEE ALSO")), names - {"crewrt.1"})
        for name in names:
            self.assertEqual(referred(manual(name)) - names, set(), name)

    @needs("mandoc")
    def test_they_pass_lint(self):
        result = self.call(["mandoc", "-T", "lint", *pages()], cwd=SOURCE / "man")
        # The pages refer to each other, and need not be installed.
        problems = [line for line in result.stdout.splitlines() if "referenced manual not found" not in line]
        self.assertEqual(problems, [])
        self.assertLessEqual(result.returncode, 1, result.stderr)
