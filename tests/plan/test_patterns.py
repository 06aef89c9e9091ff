"""Patterns in path rules work or are errors; except; and [match] workspace."""
import shlex

from lab import Lab, needs

READABLE = "find . -path ./.git -prune -o -type f -readable -printf '%P\\n' 2>/dev/null | LC_ALL=C sort"


class Patterns(Lab):
    def make(self, *names):
        self.host("rm -rf ./* ./.[a-z]*; for f in " + shlex.join(names)
                  + '; do mkdir -p "$(dirname "$f")"; echo >"$f"; done')

    def readable(self, *lines):
        self.policy("[filesystem]\n" + "".join(line.replace("@", "${workspace}") + "\n" for line in lines))
        return self.can(READABLE).splitlines()

    def test_each_hides_what_it_seems_to(self):
        for pattern, hidden, shown in (
                ("{.env,.npmrc}", [".env", ".npmrc"], [".envrc"]),
                ("{a,b/{c,d}}/*.{pem,key}", ["a/1.pem", "b/d/2.key"], ["b/3.pem"]),
                ("**.pem", ["a.pem", "b/c/d.pem"], ["b/pem"]),
                ("a\\ b", ["a b"], ["a"]),
                (".env# secrets", [".env"], [".envrc"]),
                ("app/[id]/*.pem", ["app/[id]/a.pem", "app/i/a.pem"], ["app/id/a.pem"]),
                ("?.key", ["\u00e9.key", "a.key"], ["ab.key"]),
                ("{{name}}/key", ["{{name}}/key"], ["name/key"]),
                ("C# notes", ["C# notes/a"], ["D"])):
            with self.subTest(pattern):
                self.make(*hidden, *shown)
                self.assertEqual(self.readable(f"deny = @/{pattern}"), shown)

    def test_the_rest_are_errors_in_run_and_in_check(self):
        for pattern, cause in (("{a,b", "not closed"), ("{a, b}", "a space"), ("key{1..3}", "no range"),
                               ("a \\", "continued"), ("{a,b}" * 20, "alternatives")):
            with self.subTest(pattern):
                path = self.policy(f"[filesystem]\ndeny = ${{workspace}}/{pattern}\n")
                self.assertIn(cause, self.refused(naming=f"{path}:2"))
                result = self.crewrt("check")
                self.assertEqual((result.returncode, cause in result.stderr), (125, True))

    def test_a_grant_does_not_guess_where_a_comment_starts(self):
        self.policy("[filesystem]\nread = ${data_root}/repos/b# theirs\n")
        self.refused(naming="put a space before")

    def test_a_path_with_no_variable_is_a_pattern_too(self):
        for pattern in ("a\\ b", "a?b", "a*", "a[ ]b", "{a b,c}"):
            with self.subTest(pattern):
                self.make("a b", "shown")
                self.assertEqual(self.readable(f'deny = "{self.ws}/{pattern}"'), ["shown"])
        self.policy(f"[filesystem]\ndeny = {self.ws}/a\\\n")
        self.refused(naming="cannot be continued")

    def test_braces_in_a_variable_are_no_pattern(self):
        self.make("{a,b}/key", "a/key")
        self.policy("[filesystem]\ndeny = ${workspace}/${env:NAME}/k*\n")
        self.assertEqual(self.can(READABLE, env={"NAME": "{a,b}"}), "a/key")

    def test_except_holds_for_its_own_files_patterns_only(self):
        self.make("a.pem", "b.pem", "c.pem", "keys/1", "keys/open/2", "keys/open/3")
        self.policy("[filesystem]\ndeny = ${workspace}/c.pe?\n", "40-other.ini")
        self.assertEqual(self.readable("deny = @/*.pem", "deny = @/b.pem", "deny = @/k*", "except = @/?.pem",
                                       "except = @/keys/open/2"), ["a.pem", "keys/open/2"])
        self.assertIn("filesystem.except", [item["key"] for item in self.explain()["settings"]])

    def test_a_tracked_example_can_be_left_to_git(self):
        self.make(".env", "app/.env.local", "app/.env.example")
        self.host("printf '.env\\n.env.local\\n' >.gitignore")
        self.git_repo(self.ws)
        self.assertEqual(self.readable("deny = @/**/.env*", "except = @/**/.env.example"),
                         [".gitignore", "app/.env.example"])
        self.assertEqual(self.can("echo more >>app/.env.example; git add -A; git status --short"),
                         "M  app/.env.example")

    @needs("strace")
    def test_all_rules_share_one_walk(self):
        self.make("a/b/1.k1", "a/b/2.k5", "a/b/3")
        self.assertEqual(self.readable(*(f"deny = @/**/*.k{n}" for n in range(1, 6))), ["a/b/3"])
        calls = self.call(["strace", "-e", "trace=openat", *self.argv(verb="explain")]).stderr
        self.assertEqual(calls.count(f'"{self.ws}/a/b"'), 1)


class MatchWorkspace(Lab):
    def applies(self, pattern, *options, more="", **names):
        self.policy(f"[match]\nworkspace = {pattern}\n[environment]\nset = CHOSEN=yes\n{more}")
        return self.can("echo $CHOSEN", *options, **names) == "yes"

    def test_it_selects_a_folder_and_what_lies_in_it(self):
        self.host("ln -s $D/repos ~/work")
        for pattern in (self.ws, f"{self.data}/repos/", f"{self.root}/*/a", f"{self.root}/**/{{a,c}}",
                        "~/work/a", "~/work/[ac]", "*/repos/a"):
            self.assertTrue(self.applies(pattern), pattern)
        for pattern in (self.other, f"{self.data}/rep", f"{self.ws}/sub", f"{self.root}/*/b", "*/b"):
            self.assertFalse(self.applies(pattern), pattern)

    def test_the_workspace_counts_and_not_the_current_folder(self):
        self.assertTrue(self.applies(self.other, "--workspace", self.other))
        self.assertFalse(self.applies(self.ws, "--workspace", self.other, repo=None))

    def test_it_may_move_the_workspace_only_within_its_match(self):
        self.host("mkdir sub")
        self.assertTrue(self.applies(self.ws, more=f"[paths]\nworkspace = {self.ws}\n", cwd=self.ws / "sub"))
        self.policy(f"[match]\nworkspace = {self.ws}\n[paths]\nworkspace = {self.other}\n")
        self.refused(naming="moves the workspace")

    def test_a_relative_pattern_is_an_error(self):
        self.policy("[match]\nworkspace = repos/a\n")
        self.refused(naming="not absolute")
