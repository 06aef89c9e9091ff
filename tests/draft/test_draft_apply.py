"""draft diff and draft apply."""
import json
import random
import shlex

from draftlab import D, DraftLab, picture
from lab import needs
from terminal import Terminal


class Diff(DraftLab):
    def test_only_real_changes_are_listed(self):
        self.host("mkdir dir; echo 1 | tee same sly mode gone dir/f folder fifo; ln -s a link")
        self.can("cp same t; mv t same; touch -r sly t; echo 2 >sly; touch -r t sly; rm t; chmod +x mode;"
                 "rm -r gone dir folder fifo; echo >dir; mkdir folder empty; mkfifo fifo; ln -sf b link", *D)
        self.assertEqual(self.changes(), {"sly": "modified", "mode": "modified", "link": "modified",
                                          "gone": "deleted", "dir": "added", "dir/f": "deleted",
                                          "folder": "deleted", "fifo": "deleted"})

    def test_a_closed_folder_hides_nothing(self):
        self.host("mkdir dir; echo 1 >dir/kept")
        self.can("echo 1 >dir/new; chmod 0 dir/new dir", *D)
        self.assertEqual(self.changes(), {"dir/new": "added"})

    def test_ignored_paths_are_counted_and_taken_only_when_named(self):
        self.host(r"printf 'dep/\n*.o\nout/*\n' >.gitignore; mkdir dep src out;"
                  "echo 1 | tee dep/old dep/tracked; git add -f dep/tracked")
        self.can("echo 2 | tee dep/old dep/new dep/tracked src/a.o src/a.c out/o; echo '*.c' >>.gitignore",
                 *D)
        self.assertEqual(sorted(self.changes()), [".gitignore", "dep/tracked", "src/a.c"])
        self.assertIn("4 changes in ignored paths", self.ok(self.draft("diff", "d")))
        self.assertEqual(self.changes("dep", "out"), {"dep/old": "modified", "dep/new": "added",
                                                      "dep/tracked": "modified", "out/o": "added"})
        self.apply("src")
        self.apply()
        self.assertEqual(self.host("ls src; cat dep/*"), "a.c\n1\n2")
        self.apply("../dep", "a.o", cwd=self.ws / "src")
        self.assertEqual(self.host("cat src/a.o dep/*"), "2\n2\n2\n2")

    def test_what_is_ignored_is_what_git_ignores(self):
        names = ["a", "b", "a.o", "#c", "!d", "e ", "[f]"]
        lines = ["a", "/a", "a/", "!a", "!b/", "*.o", "!*.o", "b/a", "**/b", "a/**", "b/**/a.o", "/*/a",
                 "b/*", "#c", r"\#c", r"\!d", "e ", r"e\ ", "[ab].o", r"\[f]", "?", "a\r", "!/b/b/",
                 "**/a/*.o"]
        dice = random.Random(1)
        for number in range(12):
            top = self.ws / str(number)
            self.host(f"git init -q {top}; mkdir {top}/b; cd {top};"
                      "touch .gitignore b/.gitignore .git/info/exclude")
            for name in (".gitignore", "b/.gitignore", ".git/info/exclude"):
                (top / name).write_text("\ufeff" + "\n".join(dice.sample(lines, 3)))
        self.host("mkdir -p ~/.config/git; echo '[[]*' >~/.config/git/ignore")
        files = [f"{folder}/{name}" for folder in ("a/a", "a/b", "b/a", "b/b", "c") for name in names]
        listed = self.can("for n in $(seq 0 11); do (cd $n; mkdir -p a/a a/b b/a b/b c;"
                          f"touch {shlex.join(files)};"
                          "git ls-files -o --exclude-standard | sed s,^,$n/,); done",
                          *D, "--read", self.home / ".config/git")
        expected = {path for path in listed.split("\n") if not path.endswith(".gitignore")}
        self.assertTrue(50 < len(expected) < 350)
        self.assertEqual(set(self.changes()), expected)

    def test_the_patch_of_a_clash_is_against_the_snapshot_and_git_applies_it(self):
        self.host("echo 1 | tee gone mode typed 'a b' >/dev/null; cp -a $W $L/copy")
        self.can(r"""printf 'new' >file; rm gone typed; chmod +x mode; ln -s file typed; touch empty;
                     echo 2 >>'a b'; echo q >"$(printf 'odd\n"\377')" """, *D)
        self.host("echo later >file")
        self.host(shlex.join(self.argv("--patch", "d", verb="draft diff")) + " >$L/patch")
        self.assertIn("-mine\n+new\n", (self.root / "patch").read_text())
        self.host("cd $L/copy; git apply $L/patch")
        self.assertEqual(picture(self.root / "copy"), picture(self.tree))
        self.assertIn("+new", self.rows("--patch", "file")[0]["patch"])

    def test_a_nul_hides_nothing_from_a_review(self):
        self.can(r"""(seq 30000; printf '\0\nlast\n') >late; printf '#\0\nlast\n' | tee .envrc >binary""", *D)
        patches = {row["path"]: row["patch"] for row in self.rows("--patch")}
        for path in ("late", ".envrc"):
            self.assertTrue(patches[path].endswith("\\x00\n+last\n"), patches[path][-100:])
        self.assertIn("GIT binary patch", patches["binary"])

    def test_control_characters_do_not_reach_a_terminal(self):
        self.can(r"""printf '\tx\033[2J\r\n' >"$(printf 'n\033[2J')" """, *D)
        terminal = Terminal(self)
        shown = terminal.command(shlex.join(self.argv("--patch", "d", verb="draft diff")))
        self.assertIn("+\tx\\x1b[2J\\x0d", shown)
        self.assertNotIn("\x1b", shown + self.ok(self.draft("diff", "d")))

    @needs("strace")
    def test_landlock_holds_the_process_that_walks(self):
        self.can("touch made", *D)
        for verb in ("diff", "apply"):
            trace = self.call(["strace", "-f", "-e", "landlock_restrict_self,statx",
                               *self.argv("d", verb=f"draft {verb}")]).stderr
            self.assertLess(trace.index("landlock_restrict_self"), trace.index('"made"'))


class Apply(DraftLab):
    def test_round_after_round_and_what_it_replaces_is_kept(self):
        for word in ("one", "two"):
            self.can(f"echo {word} | tee file; mkdir -p new/deep; echo {word} >new/deep/f", *D)
            self.apply("new/deep/f")
            self.assertEqual(self.changes(), {"file": "modified"})
            self.assertEqual([row["path"] for row in json.loads(self.apply("--json"))], ["file"])
            self.assertEqual((picture(self.ws), self.changes(), self.apply()), (picture(self.tree), {}, ""))
        self.assertEqual(sorted(path.read_text() for path in self.drafts.glob("a/d/replaced/*/file")),
                         ["mine\n", "one\n"])
        self.assertEqual(self.host("git status --short"), "M file\n?? new/")

    def test_a_conflict_is_a_real_change_on_both_sides(self):
        self.can("echo theirs >file; echo a >added", *D)
        for change in ("echo ours >file", "rm file", "mkdir added",
                       "touch -r file t; echo MINE >file; touch -r t file; rm t"):
            self.host(change)
            self.apply_is_refused(naming="has changed in the checkout too")
            self.host("rm -rf added file; git checkout -q file")
        self.host("echo a >added; chmod +x file")
        self.apply()
        self.assertEqual(self.host("test -x file; cat file added"), "theirs\na")

    def test_a_large_file_conflicts_once_it_is_touched(self):
        self.host("truncate -s 5M big other")
        self.can("echo x | tee -a big other", *D)
        self.host("echo y | dd of=big conv=notrunc status=none")
        self.apply_is_refused(naming="big has changed")
        self.assertIn("no longer there to show", self.ok(self.draft("diff", "--patch", "d", "big")))
        self.apply("other")

    def test_it_never_writes_through_a_link(self):
        self.host("mkdir dir $L/out; echo 1 | tee dir/gone $L/out/gone")
        self.can("rm dir/gone; echo 1 >dir/new", *D)
        self.host("rm -r dir; ln -s $L/out dir")
        for path in ("dir/gone", "dir/new"):
            self.apply_is_refused(path, naming="no folder in the checkout")
        self.assertEqual(self.host("ls $L/out"), "gone")

    def test_what_is_not_the_drafts_stays_in_a_folder_that_it_deleted(self):
        self.host("mkdir a b; touch a/old b/old")
        self.can("rm -r a b; touch b", *D)
        self.host("touch a/mine b/mine")
        self.apply_is_refused(naming="also holds b/mine")
        self.host("rm b/mine")
        self.apply()
        self.assertEqual(self.host("test -f b; ls a"), "mine")

    @needs("strace")
    def test_nothing_is_replaced_before_it_is_on_the_disk(self):
        self.can("echo new >file", *D)
        for failing, holds in ((1, "mine"), (2, "mine"), (3, "new")):
            result = self.call(["strace", "-fo", "/dev/null", "-e", f"inject=syncfs:error=EIO:when={failing}",
                                *self.argv("d", verb="draft apply")])
            self.assertEqual(result.returncode, 125)
            self.assertIn("to the disk: Input/output error", result.stderr)
            self.assertEqual((self.host("cat file"), self.changes()),
                             (holds, {"file": "modified"} if holds == "mine" else {}))
        self.apply()
        self.assertEqual(self.changes(), {})

    def test_watched_files_need_a_review(self):
        self.host("mkdir scripts; echo 1 >scripts/env; ln -s scripts/env .envrc")
        self.can("echo 2 >scripts/env; ln -s scripts .vscode; mkdir bare;"
                 "touch own plain bare/HEAD bare/config", *D, "-o", f"filesystem.watch={self.ws}/own")
        watched = ["scripts/env", ".vscode", "own", "bare/HEAD", "bare/config"]
        self.assertCountEqual([row["path"] for row in self.rows() if row["watched"]], watched)
        self.assertRegex(self.ok(self.draft("diff", "d")), r"added +watched +own")
        self.assertIn("# watched: own", self.ok(self.draft("diff", "--patch", "d")))
        for path in (".", *watched):
            self.apply_is_refused(path, naming="--reviewed")
        self.apply("plain")
        self.apply("--reviewed")
        self.assertEqual(picture(self.ws), picture(self.tree))

    def test_patterns_and_their_exceptions_judge_new_files(self):
        self.can("mkdir a; touch a/Makefile a/x.mk a/key.pem a/key.crt a/example.pem a/plain", *D,
                 "-o", "filesystem.watch=${workspace}/**/Makefile")
        self.policy("[filesystem]\nwatch = ${workspace}/*/*.mk\ndeny = ${workspace}/**/*.{pem,crt}\n"
                    "except = ${workspace}/a/example.pem\n")
        rows = self.rows()
        self.assertEqual([row["path"] for row in rows if row["watched"]], ["a/Makefile", "a/x.mk"])
        self.assertEqual([row["path"] for row in rows if row["protected"]], ["a/key.crt", "a/key.pem"])

    def test_private_copies_in_the_workspace_stay_out_of_the_draft(self):
        self.host("mkdir own; echo 1 >own/f; echo '//example.com/:_authToken=secret' >.npmrc")
        self.policy("[filesystem]\nprivate = ${workspace}/own\nscrubbed = ${workspace}/.npmrc\n")
        self.assertNotIn("secret", self.can("cat .npmrc; echo 2 | tee -a own/f .npmrc made", *D))
        self.assertEqual(self.can("cat own/f", *D), "1\n2")
        self.assertEqual(self.changes(), {"made": "added"})

    def test_protected_and_denied_paths_are_never_written(self):
        self.host("mkdir hooks; echo 1 | tee hooks/pre-commit shared.conf .env;"
                  "git config core.hooksPath hooks; git config include.path ../shared.conf;"
                  "echo '[x]' >shared.conf")
        before = picture(self.ws)
        self.can("echo 2 | tee file hooks/pre-commit hooks/new .env new.pem missing plain;"
                 "echo '[y]' >shared.conf; ln -s hooks conf", *D, "--deny", ".env")
        self.policy("[filesystem]\nprotect = ${workspace}/file\ndeny = ${workspace}/**/*.pem\n"
                    "deny = ${workspace}/missing\nprotect = ${workspace}/conf/x\n")
        self.assertEqual([row["path"] for row in self.rows() if not row["protected"]], ["plain"])
        self.apply_is_refused("file", naming="protected or denied")
        result = self.draft("apply", "-q", "--reviewed", "d")
        self.ok(result)
        self.assertIn("left out", result.stderr)
        self.assertEqual(picture(self.ws), before | {b"plain": ("file", 0o644, b"2\n")})

    def test_no_spelling_of_dot_git_is_written(self):
        self.can("mkdir a; for name in .git .Git '.git. ' GIT~1 .github; do mkdir \"a/$name\";"
                 "touch \"a/$name/f\"; done", *D)
        self.apply()
        self.assertEqual(self.host("ls -A a"), ".github")

    def test_bad_paths_are_refused(self):
        self.can("touch made", *D)
        for path, message in (("../b/file", "not a path in the workspace"), ("", "not a path"),
                              (".git/config", "git's own"), ("maed", "has no maed")):
            self.apply_is_refused("made", path, naming=message)

    def test_a_mount_in_the_checkout_is_copied_but_not_written(self):
        self.small_disk(self.ws / "volume", "1m")
        self.host("echo 1 >volume/f")
        self.can("echo 2 >>volume/f; touch made", *D)
        self.assertEqual(self.changes(), {"volume/f": "modified", "made": "added"})
        self.apply_is_refused(naming="another mount")
        self.apply("made")

    def test_a_damaged_manifest_is_named(self):
        self.can("touch made", *D)
        manifest = self.drafts / "a/d/base/manifest"
        whole = manifest.read_bytes()
        for damaged in (b"", whole[:20], whole[:-1], whole.replace(b"file\0", b"../x\0")):
            manifest.write_bytes(damaged)
            self.apply_is_refused(naming="is damaged")
        self.ok(self.draft("drop", "d"))
