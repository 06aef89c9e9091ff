"""A draft from its making to its end: dropping, conversations, older drafts, and a host without git."""
import json
import os
import struct

from agentlab import CLAUDE, CODEX, AgentLab
from draftlab import D, DraftLab, picture
from lab import fails, needs, wait_for


class Drop(DraftLab):
    def drop(self, *arguments):
        return json.loads(self.ok(self.draft("drop", "--json", *arguments)))[0]["restorable"]

    def test_only_a_draft_with_work_left_is_kept(self):
        self.host("echo built >.gitignore")
        for script, kept in (("true", False), ("touch made", True), ("touch built", True),
                             ("git commit -q --allow-empty -m inside", True),
                             ("git switch -qd; git commit -q --allow-empty -m x; git switch -q main", True),
                             ("echo z >file; git add file; echo mine >file", True)):
            self.can(script, *D)
            before = picture(self.tree, ())
            self.assertEqual((self.drop("d"), self.left()), (kept, []))
            self.assertEqual(self.draft("restore", "d").returncode, 0 if kept else 125)
            if kept:
                self.assertEqual(picture(self.tree, ()), before)
                self.assertFalse(self.drop("--now", "d"))
            wait_for(lambda: not os.listdir(self.dropped))

    def test_the_line_gives_a_command_that_works_and_a_new_draft_is_never_replaced(self):
        self.can("touch old", *D)
        restore = self.draft("drop", "d").stderr.split("days, ")[1].split(" brings")[0]
        self.assertIn("has been dropped", self.draft("diff", "d").stderr)
        self.can("touch new", *D)
        self.assertIn("there is a new draft", self.draft("restore", "d").stderr)
        self.assertIn("an earlier draft named d", self.draft("drop", "--now", "d").stderr)
        self.assertIn("the dropped draft d of a", self.draft("list").stderr)
        self.host(restore)
        self.assertEqual(self.changes(), {"old": "added"})
        self.drop("d")
        self.discard("d")

    def test_a_large_draft_is_judged_in_the_background(self):
        self.host(f"p=many{('/' + 'n' * 250) * 11}; mkdir -p $p; cd $p; seq 400 | xargs touch")
        self.can("touch made", "--draft", "kept")
        self.can("true", *D)
        self.assertIn("if the draft kept has work left", self.draft("drop", "kept").stderr)
        self.assertIsNone(self.drop("d"))
        wait_for(lambda: len(os.listdir(self.dropped / "a")) == 1)
        self.ok(self.draft("restore", "kept"))
        self.assertEqual(self.changes(name="kept"), {"made": "added"})

    def test_forget_keeps_it_until_its_time_is_up(self):
        for expire in (lambda: self.crewrt("forget", agent=None), lambda: self.draft("list"),
                       lambda: self.crewrt("cache gc")):
            self.can("touch made", *D)
            self.drop("d")
            self.host(f"touch -d '167 hours ago' {self.dropped}/a/*/dropped")
            self.assertEqual(json.loads(self.ok(self.crewrt("forget", "--json", agent=None)))["kept_drafts"],
                             ["d"])
            self.host(f"touch -d '169 hours ago' {self.dropped}/a/*/dropped")
            self.assertEqual(self.draft("restore", "d").returncode, 125)
            self.ok(expire())
            wait_for(lambda: not os.listdir(self.dropped))


class Runs(DraftLab):
    def test_ps_and_exec_know_the_draft(self):
        runs = [self.running(f"echo {name} >/tmp/name; echo; read x", *options)
                for name, options in (("none", ()), ("d", D), ("e", ("--draft", "e")))]
        self.assertEqual([row["draft"] for row in json.loads(self.ok(self.crewrt("ps", "--json")))],
                         [None, "d", "e"])
        self.assertEqual(self.ok(self.crewrt("exec", "--draft", "e", "--", "cat", "/tmp/name")), "e")
        self.assertIn("no sandbox is running in the draft f",
                      self.crewrt("exec", "--draft", "f", "true").stderr)
        for run in runs:
            self.ok(self.finish(run))

    def test_each_has_its_own_conversations_and_shares_the_rest_of_the_home(self):
        self.policy("[draft]\nconversations = ~/.agent/talks\n")
        script = "mkdir -p ~/.agent/talks; cd ~/.agent; echo {0} | tee -a login >>talks/log; cat talks/log"
        for name, expected in (("", "none"), ("d", "d"), ("e", "e"), ("d", "d\nd"), ("", "none\nnone")):
            self.assertEqual(self.can(script.format(name or "none"), *(("--draft", name) if name else ())),
                             expected)
        self.assertEqual(self.can("cat ~/.agent/login", *D).split(), ["none", "d", "e", "d", "none"])
        self.discard("d")
        self.assertEqual(self.can("ls ~/.agent/talks", *D), "")

    def test_a_clean_file_is_not_kept_twice_or_read_again(self):
        self.host("seq 9999 >clean; touch -d 2001-02-03 *; git add -A; git commit -qm more;"
                  "echo dirty >dirty")
        self.assertEqual(self.can("git diff-files --name-only", *D), "")
        self.assertEqual(self.host(f"cat {self.drafts}/a/d/base/originals-*"), "dirty")

    def test_an_edit_of_the_same_size_is_not_taken_for_its_blob(self):
        self.host("seq 9 | tee clean edited >\"$(printf 'a\\nb')\"; git add -A; git commit -qm more;"
                  "sed -i s/5/x/ edited a?b")
        self.can("sed -i s/1/d/ edited a?b", *D)
        self.host("sed -i s/9/u/ edited a?b; sed -i s/x/5/ edited a?b")
        self.assertEqual(len(self.host(f"cat {self.drafts}/a/d/base/originals-*").split()), 18)
        self.apply()
        self.assertEqual(self.host("grep -h '[a-z]' edited a?b").split(), ["d", "u"] * 2)

    def test_without_git_a_plain_folder_works_and_the_rest_says_what_it_needs(self):
        self.host("mkdir $L/bin; ln -s $(command -v setpriv) $L/bin; cd $D/repos/b; seq 9 >list")
        no_git = {"env": {"PATH": str(self.root / "bin")}, "cwd": self.other}
        self.ok(self.crewrt("run", *D, "--", "/bin/sed", "-i", "1s/.*/draft/", "list", "file", **no_git))
        self.assertEqual((self.changes(**no_git), self.left(**no_git)),
                         ({"file": "modified", "list": "modified"}, [(2, 0)]))
        self.host("echo user >>list", cwd=self.other)
        for words in (("apply", "d"), ("diff", "--patch", "d"), ("diff", "--stat", "d")):
            self.assertRegex(self.draft(*words, **no_git).stderr, "needs? git")
        self.let_git_find_drafts()
        self.assertIn("is no repository", self.call(["git", "ls-remote", "crewrt::a/d"]).stderr)
        self.apply("file", **no_git)
        self.apply(cwd=self.other)
        self.assertEqual(self.host("grep -h '[a-z]' file list", cwd=self.other).split(),
                         ["draft", "draft", "user"])


class FirstFormat(DraftLab):
    """A draft as the first release with drafts stored it."""

    def setUp(self):
        super().setUp()
        self.let_git_find_drafts()
        self.host("seq 9 >list; echo '*.o' >.gitignore; git add -A; git commit -qm list; echo 1 >a.o")
        draft, manifest, pack = self.tree.parent, b"crewrt draft 1\n", b""
        self.host(f"umask 077; mkdir -p {draft}; cd {draft}; mkdir base git objects; cp -a $W tree;"
                  f"touch lock;"
                  "mv tree/.git/objects objects/0; mkdir -p tree/.git/objects/info tree/.git/objects/pack;"
                  r"echo $D/draft-objects/0 >tree/.git/objects/info/alternates; printf '%s\0\0' $W >record;"
                  r"printf '\0*.o\n\0top\0' >base/ignore; touch base/manifest base/originals-1")
        for name in (".gitignore", "a.o", "file", "list"):
            ours, theirs, ignored = (self.tree / name).stat(), (self.ws / name).stat(), name == "a.o"
            manifest += struct.pack("=QqQqqqIHH", ours.st_ino, ours.st_ctime_ns, theirs.st_ino,
                                    theirs.st_ctime_ns,
                                    ours.st_size, 0 if ignored else len(pack), ours.st_mode, 3 * ignored,
                                    not ignored) + name.encode() + b"\0\0"
            pack += b"" if ignored else (self.tree / name).read_bytes()
        (draft / "base/manifest").write_bytes(manifest)
        (draft / "base/originals-1").write_bytes(pack)

    def test_it_opens_diffs_applies_updates_and_is_fetched_from(self):
        self.can("sed -i 1s/.*/draft/ list; git commit -qam inside; echo 2 >a.o", *D)
        self.host("sed -i 9s/.*/user/ list; git commit -qam user")
        self.assertEqual((self.changes(), self.left()), ({"list": "modified"}, [(1, 1)]))
        self.assertEqual(self.host("git fetch -q crewrt::a/d main; git log -1 --format=%s FETCH_HEAD"),
                         "inside")
        self.apply()
        self.apply("a.o")
        self.assertEqual(self.host("grep '[a-z]' list; cat a.o").split(), ["draft", "user", "2"])
        self.update()
        self.assertEqual(self.can("git log -1 --format=%s checkout/main", *D), "user")
        self.assertEqual(picture(self.tree), picture(self.ws))


@needs("claude", "git")
class ThreeAgents(DraftLab, AgentLab):
    def claude(self, name, prompt, command, *words):
        """Returns the marks that the model saw."""
        self.log.unlink(missing_ok=True)
        result = self.crewrt("run", "--draft", name, "--", *CLAUDE[:2], prompt, *CLAUDE[3:], *words,
                             env=self.keys("claude", *command), agent=None, network=None)
        self.assertIn("MOCK DONE", self.ok(result))
        return self.marks()

    def test_their_work_and_the_users_comes_together(self):
        self.let_git_find_drafts()
        self.host("seq 40 >list; git add -A; git commit -qm list")
        third = "sed -i '20s/.*/three/;30s/.*/three/' list"
        self.claude("three", "mark-three", [third])
        self.claude("one", "mark-one", ["sed -i '1s/.*/one/' list"])
        self.claude("two", "mark-two", ["sed -i '10s/.*/two/' list && git commit -qam two"])
        self.host("sed -i 30s/.*/user/ list; git commit -qam user")
        self.ok(self.draft("apply", "one"))
        self.host("git commit -qam one; git pull -q --no-rebase --no-edit crewrt::a/two main")
        self.assertIn("draft update", self.draft("apply", "three").stderr)
        self.assertIn("settle the clash in list", self.draft("update", "three").stderr)
        self.assertIn("conflict markers", self.draft("apply", "three").stderr)
        # The model counts its steps from the start of the conversation.
        settle = "sed -i '/^<<<<<<</,/^>>>>>>>/c both' list"
        self.assertEqual(self.claude("three", "mark-again", [third, settle], "--continue"),
                         {"mark-three", "mark-again"})
        self.ok(self.draft("apply", "three"))
        self.assertEqual(self.host("grep '[a-z<=]' list").split(), ["one", "two", "three", "both"])
        self.assertEqual(self.left(), [(0, 0)] * 3)
        self.assertEqual(self.draft("drop", "one", "two", "three").stderr, "")
        wait_for(lambda: not os.listdir(self.dropped))
        self.host(fails("git diff --quiet"))

    @needs("codex")
    def test_codex_resumes_the_drafts_own_conversation(self):
        for name, words in (("one", ["mark-one"]), ("two", ["mark-two"]),
                            ("one", ["resume", "--last", "mark-again"])):
            self.log.unlink(missing_ok=True)
            self.ok(self.crewrt("run", "--draft", name, "--", *CODEX[:-1], *words, env=self.keys("codex"),
                                agent=None, network=None))
        self.assertEqual(self.marks(), {"mark-one", "mark-again"})
