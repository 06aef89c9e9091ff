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
    """From a .Sh or .Ss line to the next."""
    return next(piece for piece in re.split(r"(?m)^\.S[hs] ", text) if piece.startswith(heading + "\n"))


def members(value):
    if isinstance(value, dict):
        return set(value) | members(list(value.values()))
    return set().union(*map(members, value)) if isinstance(value, list) else set()


class Manuals(Lab):
    def test_every_verb(self):
        verbs = rows("src/cli/main.c", r'^    \{"([a-z ]+)", ".*verb_')
        self.assertEqual(re.findall(r"(?m)^\.It Cm (.*)", part(manual("crewrt.1"), "Verbs")), verbs)
        self.assertEqual(re.findall(r"crewrt (.*) \[OPTIONS]", self.ok(self.call([CREWRT, "--help"]))), verbs)

    def test_every_option(self):
        options = set(rows("src/cli/options.c", r'^    \{"([a-z-]+)", ')) - {"probe"} | {"version"}
        items = " ".join(re.findall(r"^\.It Fl .*", manual("crewrt.1"), re.MULTILINE))
        self.assertEqual(set(re.findall(r" -([a-z-]+)", items)), options)
        summary = self.ok(self.call([CREWRT, "--help"]))
        self.assertEqual(set(re.findall(r"(?m)^ .{4}--([a-z-]+)", summary)), options)

    def test_every_policy_key(self):
        keys = rows("src/policy/keys.c", r'^    \[KEY_\w+] += \{"([a-z]+)", "([a-z-]+)",')
        self.assertEqual(len(keys), len(rows("src/policy/keys.h", r"^    KEY_\w+,$")) - 1)
        text, documented = manual("crewrt-policy.5"), set()
        for heading, section in re.findall(r"^\.Ss (\[([a-z]+).*)", text, re.MULTILINE):
            documented |= {(section, key) for key in re.findall(r"\.It Cm (\S+) No =", part(text, heading))}
        self.assertEqual(documented, set(keys))

    def assert_documented(self, value, heading):
        self.assertTrue(members(value))
        lines = re.findall(r"^\.(?:It |Pq )?Li .*", part(manual("crewrt.1"), heading), re.MULTILINE)
        self.assertEqual(members(value) - set(" ".join(lines).split()), set())

    def test_every_member_of_the_json(self):
        plan = self.explain("-v", "--path", ".", "--host", "example.com", "--", "claude", network="public",
                            env={"ANTHROPIC_API_KEY": "invented"})
        self.assert_documented(plan, "The plan")
        self.assert_documented(json.loads(self.ok(self.crewrt("doctor", "--json"))), "The diagnosis")
        for command in ("true", "no-such-tool"):
            lines = self.crewrt("run", "--status-fd", "1", "--forward", "81", command).stdout.splitlines()
            self.assert_documented([json.loads(line) for line in lines], "Events")
        self.assert_documented(json.loads(self.ok(self.crewrt("cache list", "--json"))), "The caches")

    def test_every_variable_that_is_kept_by_default(self):
        kept = rows("policy/10-base.ini", r"^keep = (.*)")
        self.assertEqual(set(kept) - set(part(manual("crewrt.1"), "ENVIRONMENT").split()), set())

    def test_the_example_policy_is_sound(self):
        example = manual("crewrt-policy.5").split(".Bd -literal -offset 2n\n")[1].split(".Ed")[0]
        result = self.crewrt("check", self.policy(example))
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    @needs("mandoc")
    def test_they_pass_lint(self):
        pages = sorted((SOURCE / "man").glob("*.[1-9]"))
        self.assertGreaterEqual(len(pages), 2)
        result = self.call(["mandoc", "-T", "lint", *pages], cwd=SOURCE / "man")
        # The pages refer to each other, and need not be installed.
        problems = [line for line in result.stdout.splitlines() if "referenced manual not found" not in line]
        self.assertEqual(problems, [])
        self.assertLessEqual(result.returncode, 1, result.stderr)
