"""The locked policies of the manual and of policy/examples."""
import re

from lab import SOURCE, Lab, needs, needs_root
from pages import displays


class Examples(Lab):
    def install(self, name):
        text = (SOURCE / "policy/examples" / name).read_text()
        return self.policy(text.replace("/srv/crew", str(self.data)), name)

    def test_the_manual_s_policies_are_sound(self):
        examples = [text for text in displays("crewrt-deploy.7") if text.startswith("[")]
        self.assertEqual(len(examples), 2)
        for example in examples:
            self.ok(self.crewrt("check", "--strict", self.policy(example)))

    def test_the_reviewer_narrows_the_locked_host(self):
        self.install("locked.ini")
        self.install("reviewer.ini").rename(self.root / "reviewer.ini")
        options = ("--policy", self.root / "reviewer.ini", "-o", "home.scope=run")
        self.can("cat file", *options, agent="reviewer", network=None)
        self.cannot("touch new", *options, agent="reviewer", network=None)

    @needs("git", "git-lfs")
    def test_the_reviewer_s_git_works_with_lfs(self):
        self.install("locked.ini")
        self.install("reviewer.ini").rename(self.root / "reviewer.ini")
        self.host("git init -q -b main; git lfs install; git lfs track '*.bin'; echo 1 | tee a.bin b.bin")
        self.git_repo(self.ws)
        self.host("touch -d 2001-01-01 a.bin; echo 2 >b.bin")
        result = self.sandbox("git status --short; git diff --name-only; git log -p >/dev/null",
                              "--policy", self.root / "reviewer.ini", agent="reviewer", network=None)
        self.assertEqual((result.stdout, result.stderr), (" M b.bin\nb.bin\n", ""))

    @needs_root
    def test_many_users_share_the_locked_data_root(self):
        self.data = self.root / "crew"
        self.install("locked.ini")
        self.host("chown -R 0:0 $L/etc; mkdir -m 755 $L/crew; mkdir -m 777 $L/ws", as_user=[])
        said = self.refused(naming="ask the admin")
        self.assertNotIn("--data-root", said)
        self.assertEqual(self.crewrt("doctor").returncode, 125)
        result = self.crewrt("check")
        self.assertEqual(result.returncode, 125)
        self.host(re.search("run (install .*) as root", result.stderr)[1], as_user=[])
        self.assertEqual(self.crewrt("check", "--strict").stderr, "")
        other = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
        for times in (1, 2):
            for user in (self.as_user, other):
                result = self.sandbox("echo >>~/n; echo >>$CREWRT_CACHE/n; cat ~/n $CREWRT_CACHE/n | wc -l",
                                      as_user=user, cwd=self.root / "ws")
                self.assertEqual((result.stdout, result.stderr), (f"{times * 2}\n", ""))
