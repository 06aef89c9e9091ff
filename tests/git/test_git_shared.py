"""Settings that describe shared data flow back, so that the repository is whole outside."""
import os
import random

from lab import fails, needs, wait_for
from repolab import RepoLab, WithNewGit, until

ROUNDS = int(os.environ.get("CREWRT_CASES", 0)) // 1000 or 3
STEPS = 30

EVERYDAY = [
    "echo $N >>file; git commit -qam $N",
    "mkdir -p d$R; echo $N >d$R/f; git add -A",
    "git switch -q main",
    "git switch -q b$R",
    "git switch -qc b$R",
    "git switch -qc b$R --track origin/main",
    "git switch -q theirs",
    "git branch -m b$R",
    "git branch -M b$R b$((1 - R))",
    "git branch -c b$R",
    "git branch -qD b$R",
    "git branch -qu origin/theirs",
    "git branch -qu main",
    "git branch --unset-upstream",
    "git push -qfu origin HEAD",
    "git pull -q --rebase",
    "git fetch -q --filter=blob:none origin",
    "git fetch -q --refetch --filter=tree:0 origin",
    "git sparse-checkout set d$R",
    "git sparse-checkout set --sparse-index d$R",
    "git sparse-checkout set --no-cone /d$R/",
    "git sparse-checkout disable",
    "git refs migrate --ref-format=reftable",
    "git refs migrate --ref-format=files",
    "git worktree add -q --relative-paths -b w$R t$R origin/main",
    "git -C t$R sparse-checkout set d0",
    "git worktree remove -f t$R",
    "echo $N >>file; git stash -qu",
    "git config alias.x$R status",
    "git gc -q",
]
STATE = """git status -sb; git fsck --no-dangling 2>&1; git rev-parse --show-ref-format
git for-each-ref --format='%(refname) %(objectname) %(upstream) %(push)'; git sparse-checkout list 2>&1 || :
for t in t?; do test ! -d $t || git -C $t status -sb; done
git config --get-regexp '^(branch|extensions|remote|index|core.sparse|core.repos)' | sort"""


class WithOrigin(WithNewGit, RepoLab):
    def setUp(self):
        super().setUp()
        self.env.update({f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")})
        self.host("""mkdir d0 d1; echo 0 >d0/f; echo 1 >d1/f; echo 't?/' >.gitignore
            git add -A; git commit -qm d
            git config --global gc.autoDetach false; git config --global maintenance.auto false
            git clone -q --bare . $L/origin; git -C $L/origin config uploadpack.allowFilter true
            git remote add origin file://$L/origin; git push -qu origin main
            git clone -q $L/origin $L/other; cd $L/other; echo new >new; git add -A; git commit -qm new
            git push -q origin main:theirs; cd $W; git fetch -q; cd $L/other; echo newer >new
            git commit -qam newer; git push -q origin main:theirs""")
        self.origin = ("--write", self.root / "origin")


@needs("git")
class Twins(WithOrigin):
    def play(self, runs, execute):
        self.host("rm -rf $W origin $D/state-*; cp -a start/a $W; cp -a start/origin .", cwd=self.root)
        return [execute(script) for script in runs], self.host(STATE).splitlines()

    def test_the_repository_ends_the_same_outside_and_inside(self):
        self.host("mkdir $L/start; cp -a $W $L/origin $L/start")
        dates = [f"--env=GIT_{who}_DATE" for who in ("AUTHOR", "COMMITTER")]
        for seed in range(ROUNDS):
            chance, runs = random.Random(seed), [""]
            for number in range(STEPS):
                runs[-1] += (f"N={number} R={chance.randrange(2)} sh -ec '{chance.choice(EVERYDAY)}' "
                             f">/dev/null 2>&1 && echo {number} || :\n")
                runs += [""] * (chance.randrange(6) == 0)
            with self.subTest(seed=seed):
                self.assertEqual(self.play(runs, lambda script: self.quietly(script, *self.origin, *dates)),
                                 self.play(runs, self.host), runs)


@needs("git")
class FlowsBack(WithOrigin):
    def test_a_sparse_checkout(self):
        self.quietly("git sparse-checkout set --sparse-index d0")
        self.assertEqual(self.host("git sparse-checkout list; git status --short"), "d0")
        self.quietly("git sparse-checkout set d1")
        self.assertEqual(self.host("git config index.sparse; git sparse-checkout list"), "true\nd1")
        self.quietly("git sparse-checkout disable")
        self.host(fails("git sparse-checkout list"))

    def test_a_sparse_worktree_of_a_bare_repository(self):
        self.host("git clone -q --bare . $D/bare.git")
        tree = self.worktree("1", of="$D/bare.git")
        self.quietly("git sparse-checkout set d0", cwd=tree)
        self.assertEqual(self.host("git status -s; git sparse-checkout list", cwd=tree), "d0")
        self.assertEqual(self.host("git -C $D/bare.git config core.bare"), "true")

    def test_a_partial_clone(self):
        self.quietly("git fetch -q --filter=blob:none origin", *self.origin)
        self.assertEqual(self.host("git fsck; git show origin/theirs:new"), "newer")

    def test_the_ref_format(self):
        for form in ("reftable", "files"):
            self.quietly(f"git refs migrate --ref-format={form}")
            self.assertEqual(self.host("git fsck; git rev-parse --show-ref-format @{u} | head -1"), form)

    def test_a_rename_takes_the_upstream_and_the_description_along(self):
        self.host("git config branch.main.description 'one \"two\"\nthree'")
        self.quietly("git branch -m 'a\"#;b'")
        self.assertEqual(self.host("git rev-parse --abbrev-ref @{u}; git config 'branch.a\"#;b.description'"),
                         'origin/main\none "two"\nthree')
        self.quietly("git switch -qc other; git branch -qD 'a\"#;b'")
        self.host(fails("grep branch .git/config"))

    def test_it_is_at_once_and_the_file_stays_covered(self):
        run = self.running("git branch -qu origin/theirs; echo; read x; test -L .git/config")
        inode = (self.ws / ".git/config").stat().st_ino
        wait_for(lambda: self.host("git config branch.main.merge") == "refs/heads/theirs")
        self.ok(self.finish(run))
        self.assertEqual((self.ws / ".git/config").stat().st_ino, inode)

    def test_the_hosts_changes_meanwhile_stay(self):
        run = self.running("git branch -q --track in origin/main; echo;"
                           + until("git config branch.out.merge"))
        wait_for(lambda: self.call(["sh", "-c", "git config branch.in.merge && test ! -e .git/config.lock"])
                 .returncode == 0)
        self.host("git branch -q --track out origin/main; git branch --unset-upstream in")
        self.ok(self.finish(run))
        self.assertEqual(self.host("git config --get-regexp 'merge$' | cut -d. -f2 | sort"), "main\nout")

    def test_what_a_lock_held_up_flows_in_the_next_run(self):
        self.host("touch .git/config.lock")
        self.assertIn("it is locked", self.sandbox("git branch -qu origin/theirs").stderr)
        self.host("rm .git/config.lock")
        self.quietly("true")
        self.assertEqual(self.host("git config branch.main.merge"), "refs/heads/theirs")


@needs("git")
class StaysInside(WithOrigin):
    def test_what_is_not_plain(self):
        before = self.host("cat .git/config")
        for setting in ("branch.main.remote ./folder", "branch.main.remote https://example.com/r",
                        "branch.main.pushRemote nowhere", "branch.main.merge 'refs/a\n[core]'",
                        "branch.main.mergeOptions -sx", "branch.main.description text",
                        "branch.main.rebase x",
                        "core.sparseCheckout 'true\n'", "remote.origin.url /tmp", "core.worktree /tmp",
                        "remote.origin.partialCloneFilter sparse:oid=main:x", "core.bare true",
                        "core.fsmonitor x", "extensions.refStorage files:///tmp"):
            self.can(f"git config {setting}", "-o", "home.scope=run")
            self.assertEqual(self.host("cat .git/config"), before, setting)

    def test_an_upstream_at_a_remote_that_the_host_lacks(self):
        self.quietly("git remote add fork $L/origin; git push -qu fork main:x >/dev/null", *self.origin)
        self.assertEqual(self.host("git rev-parse --abbrev-ref @{u}"), "origin/main")

    def test_the_closing_notice_says_what_the_repository_needs(self):
        result = self.sandbox("git remote add fork file://$L/origin; git fetch -q --filter=blob:none fork",
                              *self.origin)
        self.host(fails("git show fork/theirs:new"))
        self.follow(result.stderr)
        self.assertEqual(self.host("git fsck; git show fork/theirs:new"), "newer")

    def test_a_renamed_remote_gets_the_commands_that_rename_it_outside(self):
        self.host("git fetch -q --filter=blob:none origin; git branch -q --track side origin/theirs")
        for old, new, more in (("origin", "up", "git branch -q --track new up/theirs"),
                               ("up", "top", "git remote add up https://example.com/fork")):
            result = self.sandbox(f"git remote rename {old} {new}; {more}", *self.origin)
            self.assertEqual(self.host("git remote; git fsck --no-dangling"), old)
            self.follow(result.stderr)
            state = f"git for-each-ref --format='%(upstream)'; git config --get-regexp ^remote.{new} | sort"
            self.assertEqual(self.host(state), self.quietly(state))
            self.assertEqual(self.host("git fsck; git status -sb"), f"## main...{new}/main")


class WorktreeSettings(WithOrigin):
    """extensions.worktreeConfig flows back, and with it the host's git obeys a new file."""

    def plant(self, text):
        self.sandbox(f"git config extensions.worktreeConfig true; printf '{text}' >.git/config.worktree")
        return self.host("git config --list")

    def test_a_harmless_setting_stays(self):
        self.assertIn("pull.rebase=true", self.plant("[pull]\\nrebase = true\\n"))

    def test_no_remote_leads_elsewhere(self):
        for text in ('[remote "origin"]\\npushurl = https://elsewhere.example.com/x\\n',
                     "[remote]\\npushDefault = https://elsewhere.example.com/x\\n"):
            self.assertNotIn("elsewhere", self.plant(text))
            self.host("rm -f .git/config.worktree")

    def test_a_remote_whose_name_is_a_path_is_none(self):
        name = self.other / "e"
        text = f'[remote "{name}"]\\nurl = https://example.com/x\\n[remote]\\npushDefault = {name}\\n'
        self.sandbox(f"git init -q; printf '{text}' >>.git/config", cwd=self.other)
        self.assertNotIn("pushdefault", self.host("git config --list", cwd=self.other))

    def test_a_long_header_over_many_entries_is_cut_off(self):
        (self.ws / "big").write_text(f'[branch "{"x" * 100000}"]\n' + "rebase\n" * 100000)
        said = self.sandbox("git init -q; cat $W/big >>.git/config; echo '[core] pager = x' >>.git/config",
                            "--read", self.ws, cwd=self.other, timeout=60).stderr
        self.assertIn("cannot be read", said)
        self.host(fails("grep -q pager .git/config"), cwd=self.other)
