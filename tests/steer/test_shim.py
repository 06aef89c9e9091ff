"""crewrt shim, and wrappers of the user's own."""
import json

from lab import CREWRT, Lab

AGENT = '#!/bin/sh\ntest "$1" != again || exec claude twice\necho "${CREWRT_RUN:+inside }$*"\n'


class Shims(Lab):
    def setUp(self):
        super().setUp()
        self.shims = self.home / ".local/share/crewrt/shims"
        self.script("tools/claude", AGENT)
        self.env["PATH"] = f"{self.home}/bin:{self.home}/tools:{self.env['PATH']}"

    def script(self, name, text):
        self.host(f'mkdir -p "$(dirname ~/{name})"; cat >~/{name}; chmod +x ~/{name}', input=text)

    def shim(self, *words):
        return self.call([CREWRT, "shim", *words])

    def test_the_printed_line_makes_the_bare_name_start_it_inside(self):
        line = self.ok(self.shim("claude")).splitlines()[-1]
        self.assertEqual(self.host(f"claude 0; {line}; claude 'a  b'; claude again").splitlines(),
                         ["0", "inside a  b", "inside twice"])
        self.env["PATH"] = f"{self.shims}:{self.env['PATH']}"
        self.assertNotIn("export", self.ok(self.shim("claude")))
        self.assertEqual(json.loads(self.ok(self.shim("--json"))),
                         [{"name": "claude", "path": f"{self.shims}/claude", "state": "active"}])
        self.ok(self.shim("--remove", "claude"))
        self.assertEqual(self.host("claude 1"), "1")

    def test_it_repeats_its_options_as_text(self):
        self.ok(self.shim("--repo", "acme/api", "-o", "environment.set=A=it's $$(x) *", "printenv"))
        self.assertEqual(self.host(f"{self.shims}/printenv CREWRT_REPO A"), "acme/api\nit's $(x) *")

    def test_bad_input_changes_nothing(self):
        for words in (["claude", "../x"], ["crewrt"], ["--remove"], ["--remove", "claude"],
                      ["--policy", "/none", "claude"]):
            self.assertEqual(self.shim(*words).returncode, 125, words)
        self.assertFalse(self.shims.exists())

    def test_no_wrapper_calls_itself(self):
        for line in ('exec crewrt run -- claude "$@"', f'C={CREWRT}\n"$C" \\\n run -q -- "${{0##*/}}" "$@"',
                     'crewrt run -- ~/tools/claude "$@"', 'exec crewrt run env A=1 nice claude "$@"'):
            self.script("bin/claude", f"#!/bin/sh\n{line}\n")
            self.assertEqual(self.host("claude a; claude again"), "inside a\ninside twice", line)
        self.script("bin/absent", '#!/bin/sh\nexec crewrt run -- absent "$@"\n')
        self.assertIn("no other absent on PATH", self.call(["sh", "-c", "absent"]).stderr)

    def test_a_loop_through_another_script_is_named(self):
        self.script("bin/claude", '#!/bin/sh\nexec box claude "$@"\n')
        self.script("bin/box", '#!/bin/sh\nexec crewrt run -- "$@"\n')
        self.assertRegex(self.call(["sh", "-c", "claude"]).stderr,
                         "to run claude; if a wrapper .* called itself")
        self.script("bin/claude", '#!/bin/sh\nexec box ~/tools/claude "$@"\n')
        self.assertEqual(self.host("claude a"), "inside a")

    def test_a_script_that_only_mentions_crewrt_runs(self):
        self.script("bin/claude", "#!/bin/sh\n# For crewrt run -- claude\necho mine\n")
        self.assertEqual(self.can("claude"), self.ok(self.crewrt("run", "claude")))
        self.assertEqual(self.can("claude"), "mine")
