"""The lab's own guards against a test that cannot fail."""
from lab import Lab, fails


class Guards(Lab):
    def test_a_negated_command_is_rejected(self):
        for script in ("! true", "true; ! true; true", "true\n  ! true\ntrue", "for a in b; do ! true; done",
                       "(! true); true", "sh -ec '! true; true'"):
            for run in (self.host, self.can, self.cannot):
                with self.assertRaisesRegex(AssertionError, "cannot fail"):
                    run(script)
        self.host("! false || exit 1; while ! true; do :; done; if ! true; then :; fi; test ! -e none")

    def test_fails_wants_a_command_that_is_found_and_fails(self):
        self.host(fails("false") + "; true")
        for command in ("true", "no-such-program"):
            self.assertEqual(self.call(["sh", "-ec", fails(command) + "; true"]).returncode, 1)

    def test_cannot_wants_a_script_that_runs_and_fails(self):
        self.cannot("false")
        for script in ("true", "no-such-program", "if false"):
            with self.assertRaises(AssertionError):
                self.cannot(script)
