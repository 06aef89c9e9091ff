"""Runs in a draft, and git fetch from one."""
import json
import os
import shlex

from agentlab import CLAUDE, AgentLab
from draftlab import D, DraftLab, picture
from lab import CREWRT, needs, needs_root
from repolab import ARM
from terminal import Terminal


class Runs(DraftLab):
    def test_the_checkout_does_not_change_and_later_runs_go_on(self):
        before = picture(self.ws, ())
        for nesting in ("no", "yes"):
            self.can(f"echo {nesting} >>file; git commit -qam inside; {ARM} >>.git/config.more;"
                     "git config include.path config.more; touch .git/hooks/pre-push; git gc -q",
                     *D, "-o", f"process.nesting={nesting}")
        self.assertEqual(picture(self.ws, ()), before)
        self.assertEqual(self.can("pwd; cat file", *D).split(), [str(self.ws), "mine", "no", "yes"])
        self.assertEqual(self.can("cat file", "--draft", "other"), "mine")

    def test_it_is_an_ordinary_folder_that_the_checkout_no_longer_reaches(self):
        self.host("mkdir old; echo o >old/o; echo built >.gitignore; git add -A; git commit -qm more;"
                  "echo 1 >built; echo unsaved >>file; chmod 500 old/o; touch -d 2001-02-03 built old;"
                  "ln -s nowhere link; mkfifo fifo; touch .git/index.lock")
        listing = "find . -mindepth 1 -name .git -prune -o ! -type p -printf '%p %y %m %T@ %l\\n' | sort"
        self.assertEqual(self.can(f"{listing}; git mv old new", *D), self.host(listing))
        self.host("rm .git/index.lock fifo; echo later >>file; echo 2 >built; git commit -qa --amend -m x;"
                  "git reflog expire --expire=now --all; git gc -q --prune=now")
        seen = self.can("cat file built; git fsck --no-dangling; git log -1 --format=%s", *D)
        self.assertEqual(seen.split(), ["mine", "unsaved", "1", "more"])

    def test_objects_are_linked_and_cannot_be_written(self):
        self.host("git gc -q; git init -q nested; git -C nested commit -q --allow-empty -m n")
        before = picture(self.ws, ())
        self.can("for f in $(find $(cat .git/objects/info/alternates) -type f); do"
                 "  test -r $f; if chmod u+w $f || ln $f stolen; then exit 1; fi; done; test -r $f;"
                 "git -C nested fsck", *D, "-o", "process.nesting=yes")
        self.assertEqual(picture(self.ws, ()), before)
        self.assertEqual(self.host("find .git/objects nested/.git/objects -type f -links 1"), "")

    def test_objects_are_copied_from_another_filesystem(self):
        self.small_disk(self.drafts.parent, "8m")
        self.can("git fsck; git commit -q --allow-empty -m inside", *D)
        self.assertEqual(self.host("find .git/objects -type f -links +1"), "")

    def test_a_linked_worktree_and_a_submodule_have_git_folders_of_their_own(self):
        self.submodule("lib")
        self.let_git_find_drafts()
        for name, tree in (("linked", self.worktree("1")), ("lib", self.ws / "lib"), ("top", self.ws)):
            before = picture(self.ws / ".git")
            self.can(f"git checkout -qb work; git commit -q --allow-empty -m {name}; git gc -q;"
                     "git config x.y z; git submodule foreach git commit --allow-empty -m in",
                     "--draft", name, cwd=tree)
            self.assertEqual(picture(self.ws / ".git"), before)
            self.assertEqual(self.host(f"git fetch -q --no-recurse-submodules crewrt::a/{name} work;"
                                       "git log -1 --format=%s FETCH_HEAD"), name)

    def test_a_write_above_the_workspace_does_not_get_round_the_draft(self):
        self.host("mkdir -p $L/src/deep/ws")
        self.can("echo 1 >made; echo 1 >../beside; if mv $L/src/deep $L/src/moved; then exit 1; fi", *D,
                 "--write", self.root / "src", cwd=self.root / "src/deep/ws")
        self.assertEqual(self.host("cd $L/src/deep; find . -type f"), "./beside")

    def test_denied_paths_are_left_out_and_protected_ones_stay_read_only(self):
        self.host("mkdir -p keys/public; echo s | tee .env keys/private keys/public/key")
        rules = (*D, "--deny", ".env", "--deny", "keys", "--read", "keys/public", "--protect", "file")
        self.assertEqual(self.can("cat file keys/public/key; touch control", *rules), "mine\ns")
        self.cannot("echo x >file", *rules)
        self.assertEqual(sorted(picture(self.tree)),
                         [b"control", b"file", b"keys", b"keys/public", b"keys/public/key"])

    def test_rules_hold_where_the_draft_differs_and_follow_no_link_of_its(self):
        self.host("mkdir conf; echo c >conf/c; echo secret >~/c")
        self.can("rm -r conf file; ln -s ~ conf; echo n >new", *D)
        rules = (*D, "--protect", "conf/c", "--protect", "file", "--deny", "new")
        self.can("test -L conf; test ! -e conf/c", *rules)
        self.cannot("cat new", *rules)

    def test_a_current_folder_that_the_draft_lacks(self):
        self.can("true", *D)
        self.host("mkdir later")
        result = self.sandbox("pwd", *D, cwd=self.ws / "later")
        self.assertEqual(self.ok(result), str(self.ws))
        self.assertIn("the draft has no folder", result.stderr)

    def test_a_policy_can_require_it(self):
        policy = self.policy("[policy]\nlock = draft.name\n[draft]\nname = ${agent}\n")
        self.can("echo 1 >made")
        self.assertEqual(self.changes(name="dev"), {"made": "added"})
        self.assertIn({"key": "draft.name", "value": "dev", "origin": f"{policy}:4"},
                      self.explain()["settings"])
        self.refused("-o", "draft.name=", naming="draft")
        self.ok(self.draft("apply", "dev"))
        self.host("test -e made")

    def test_bad_names_and_another_workspace_are_refused_and_explain_makes_nothing(self):
        for name in ("..", "a/b", "-x", "a b"):
            self.refused(f"--draft={name}", naming="name a draft")
            self.assertEqual(self.draft("drop", "--", name).returncode, 125)
        self.explain(*D)
        self.assertFalse(self.drafts.exists())
        self.can("true", *D)
        self.refused(*D, "--workspace", self.other, naming=f"was made from {self.ws}")

    def test_the_last_line_gives_the_count_and_a_command_that_works(self):
        result = self.sandbox("touch a b; exit 3", *D)
        self.assertEqual(result.returncode, 3)
        self.assertRegex(result.stderr, r"\Acrewrt: the draft d has 2 changes and 0 commits; next: .*\n\Z")
        command = result.stderr.split("next: ")[1].split(",")[0]
        self.assertEqual(self.host(command).split(), ["added", "a", "added", "b"])
        self.assertEqual(self.quietly("true", *D, "-q"), "")
        self.host(result.stderr.split(", or ")[1].replace("BRANCH", "main"))
        self.let_git_find_drafts()
        advice = self.call([CREWRT, "run", "--network", "none", *D, "true"]).stderr.split(", or ")[1]
        self.host(advice.replace("BRANCH", "main"))

    @needs("strace")
    def test_a_terminal_shows_the_progress_of_the_copy(self):
        self.host("touch a b")
        slowly = ["strace", "-fo", "/dev/null", "-e", "inject=utimensat:delay_exit=120000:when=1..3"]
        shown = Terminal(self).command(shlex.join([*slowly, *self.argv(*D), "true"]))
        self.assertIn("making the draft", shown)

    def test_exec_joins_the_draft(self):
        run = self.running("echo; read x", *D, "--name", "first")
        self.ok(self.crewrt("exec", "first", "--", "touch", "made"))
        self.ok(self.finish(run))
        self.assertEqual((self.changes(), self.host("ls")), ({"made": "added"}, "file"))

    def test_a_link_that_apply_brought_is_not_followed_by_a_later_rule(self):
        self.host("mkdir ~/secret")
        self.can("ln -s ~/secret out", *D)
        self.apply()
        self.refused("--write", self.ws / "out", naming="link", cwd=self.other)
        self.can("true", "--write", self.home / "secret", cwd=self.other)

    def test_list_and_drop(self):
        self.can("mkdir -p closed/in; touch closed/in/f; chmod 0 closed/in closed .", *D)
        self.can("true", "--draft", "b", repo="x/y")
        run = self.running("echo; read x", *D)
        rows = json.loads(self.ok(self.draft("list", "--json", repo=None)))
        self.assertEqual([(row["repo"], row["name"], row["changes"], row["running"]) for row in rows],
                         [("a", "d", 1, True), ("x/y", "b", 0, False)])
        self.assertRegex(self.ok(self.draft("list")), r"\ANAME +REPO +CHANGES.*\nd +a +1 .* yes .*\Z")
        self.can("true", "--draft", "idle")
        self.assertIn("is running", self.draft("drop", "idle", "d").stderr)
        self.assertEqual(self.ok(self.draft("drop", "idle", "idle")), "dropped idle")
        self.ok(self.finish(run))
        self.assertIn("x/y has", self.draft("drop", "d", "b").stderr)
        self.ok(self.crewrt("cache gc"))
        self.assertEqual(self.ok(self.draft("drop", "d")), "dropped d")
        self.assertEqual(os.listdir(self.drafts), ["x+y"])

    def test_runs_that_start_together_share_one_snapshot(self):
        self.host("seq 1500 | xargs touch")
        runs = [self.spawn([*self.argv(*D, "-q"), "touch", f"run{n}"]) for n in range(4)]
        self.assertEqual([run.wait() for run in runs], [0] * 4)
        self.assertEqual(self.changes(), {f"run{n}": "added" for n in range(4)})

    @needs_root
    def test_as_root(self):
        self.as_user = []
        self.host("chown -R 0:0 $L")
        self.can("echo new >file", *D)
        self.assertEqual(self.host("cat file"), "mine")
        self.apply()
        self.assertEqual(self.host("cat file"), "new")


class Fetch(DraftLab):
    def setUp(self):
        super().setUp()
        self.let_git_find_drafts()

    def test_pull_by_the_default_id_from_a_running_draft(self):
        run = self.running("echo new >file; git commit -qam inside; echo; read x", *D, repo=None)
        self.host("mkdir sub; cd sub; git pull -q crewrt::d main; test $(cat ../file) = new")
        self.ok(self.finish(run))

    def test_the_advice_reaches_a_draft_in_another_data_root(self):
        self.can("git commit -q --allow-empty -m other", *D, repo="x/y")
        self.data = self.root / "it's here"
        self.can("echo new >>file; git commit -qam inside; echo run >.envrc", *D, repo="x/y")
        review = self.draft("apply", "d", repo="x/y").stderr.split("changes with ")[1].split(",")[0]
        self.assertIn("+run", self.host(review))
        self.host("echo last >>file; git commit -qam outside")
        self.host(self.draft("apply", "d", repo="x/y").stderr.split(" after ")[1])
        address = self.sandbox("grep -q last file", *D, repo="x/y").stderr.split("git fetch ")[1]
        self.assertEqual(self.host(f"git fetch -q {address.replace(' BRANCH', '/ main')}"
                                   "git log -1 --format=%s FETCH_HEAD"), "inside")

    def test_what_the_draft_planted_runs_nowhere_that_lasts(self):
        self.can(f"git commit -q --allow-empty -m inside; {ARM} >>.git/config;"
                 "git config uploadpack.packObjectsHook \"touch $L/ran;\"", *D)
        self.host(r"""mkdir $L/bin; cat >$L/bin/git <<'END'
#!/bin/sh
touch made ~/made "$CREWRT_CACHE/made" ${0%/*}/made 2>/dev/null
test -e ~/made && exec /usr/bin/git "$@"
END
            chmod +x $L/bin/git""")
        self.host(r"printf '[filesystem]\nwrite = %s\n[environment]\nset = PATH=%s\n' $L/bin $L/bin:/usr/bin"
                  ">~/.config/crewrt/60-path.ini; git fetch -q crewrt::a/d main:got")
        self.assertEqual(self.host("git log -1 --format=%s got; find $L -name made -o -name ran"), "inside")

    def test_it_makes_no_draft_and_takes_no_push(self):
        self.can("true", *D)
        for command, message in (("fetch crewrt::a/e main", "has no draft e"),
                                 ("fetch crewrt::../d main", "names no draft"),
                                 (f"fetch crewrt::{self.tree} main", "names no draft"),
                                 ("fetch crewrt::/ main", "names no draft"),
                                 ("fetch crewrt::d main", "give --repo a, or to git crewrt::a/d"),
                                 ("push crewrt::a/d main:x", "only fetch")):
            result = self.call(["git", *command.split()])
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(message, result.stderr)
        self.assertEqual(os.listdir(self.drafts / "a"), ["d"])

    def test_from_a_worktree_that_has_been_removed(self):
        tree = self.worktree("1")
        self.can("git commit -q --allow-empty -m inside; touch made", *D, cwd=tree)
        self.host(f"git worktree remove {tree}")
        self.assertEqual(self.changes(), {"made": "added"})
        self.assertIn("make an empty folder", self.call(["git", "fetch", "crewrt::a/d", "1"]).stderr)
        self.assertEqual(self.host(f"mkdir {tree}; git pull -q crewrt::a/d 1; git log -1 --format=%s"),
                         "inside")


@needs("claude", "bun", "git")
class FiveAgents(DraftLab, AgentLab):
    def test_five_claudes_work_at_once_from_one_checkout(self):
        self.let_git_find_drafts()
        self.can("bun add left; git add -A; git commit -qm deps", *self.registry, network=None)
        before = picture(self.ws, ())
        names, runs = ["one", "two", "three", "four", "five"], []
        self.host("mkdir $L/met")
        # Each waits until all five are at work.
        keys = self.keys("claude", "touch $L/met/$NAME;"
                         "until test $(ls $L/met | wc -l) = 5; do sleep 0.1; done;"
                         "git checkout -qb work && bun -p 'require(\"left\")' >$NAME.txt &&"
                         "git add -A && git commit -qm $NAME")
        for name in names:
            argv = self.argv("--draft", name, "--env", f"NAME={name}", "--write", self.root / "met", "-q",
                             agent=None, network=None)
            with open(self.root / f"{name}.out", "w") as out:
                runs.append(self.spawn([*argv, "--", *CLAUDE], env=keys, stdout=out, stderr=out))
        for name, run in zip(names, runs):
            self.assertEqual(run.wait(300), 0, (self.root / f"{name}.out").read_text())
        self.assertEqual(picture(self.ws, ()), before)
        for name in names[:2]:
            self.assertEqual(self.host(f"git fetch -q crewrt::a/{name} work:{name};"
                                       f"git log --format=%s main..{name}; git show {name}:{name}.txt"),
                             f"{name}\nleft@1.0.0")
        self.ok(self.draft("apply", "three"))
        self.ok(self.draft("drop", *names))
        self.assertEqual(self.host("git status --short; cat three.txt"), "?? three.txt\nleft@1.0.0")
        self.assertEqual(os.listdir(self.drafts), [])
