"""draft update, in each layout of a repository."""
import os
import unittest

from draftlab import D, MergeLab, picture
from lab import fails

CURRENT_GIT = "/opt/.tools/git/bin"


class Update(MergeLab):
    def test_it_brings_files_and_commits_and_moves_up_idle_branches(self):
        self.host("git branch idle; git branch busy; git branch old")
        self.can("git checkout -q busy; git commit -q --allow-empty -m own; git checkout -q main;"
                 "sed -i 1s/.*/draft/ list; echo staged >staged; git add staged", *D)
        self.host("sed -i 9s/.*/user/ list; git rm -q file; git commit -qa --amend -m user;"
                  "git branch -f idle;"
                  "git branch -f busy; echo unsaved >unsaved; touch built.o")
        self.update()
        self.host("git branch -qD old; git branch old/new; git gc -q --prune=now")
        self.assertEqual(self.update(), "")
        self.assertEqual(self.can("git fsck --no-dangling; git remote; git status --short --ignored;"
                                  "git for-each-ref --format='%(refname:short) %(subject)' refs/heads"
                                  " refs/remotes", *D).split("\n"),
                         ["checkout", " M list", "A  staged", "?? unsaved", "busy own", "idle user",
                          "main user",
                          "old list", "checkout/busy user", "checkout/idle user", "checkout/main user",
                          "checkout/old/new user"])
        self.assertEqual(self.changes(), {"list": "modified", "staged": "added"})
        self.host("rm unsaved")
        self.apply()
        self.assertEqual((self.words(), self.host("ls")), (["draft", "user"], "built.o\nlist\nstaged"))

    def test_every_kind_of_clash_can_be_settled(self):
        self.host(r"printf '\0' >logo; echo 1 | tee ours theirs; ln -s a link")
        self.can("sed -i 5s/.*/draft/ list; echo draft | tee -a logo ours both; rm theirs;"
                 "ln -sf draft link", *D)
        self.host("sed -i 5s/.*/user/ list; echo user | tee -a logo theirs both; rm ours; ln -sf user link")
        clashes = ["both", "link", "list", "logo", "ours", "theirs"]
        self.assertEqual([row["path"] for row in self.rows() if row["clash"]], clashes)
        self.apply_is_refused(naming="draft update")
        for _ in range(2):
            self.update()
            self.assertEqual(self.can("grep -ls '^<<<<<<< draft' * || true; ls *~*; grep -c '<<<' list",
                                      *D).split(),
                             ["both", "list", "ours", "theirs", "link~checkout", "logo~checkout", "1"])
        self.assertEqual([row["path"] for row in self.rows() if row["clash"]],
                         sorted([*clashes, "link~checkout", "logo~checkout"]))
        for path in (*clashes, "logo~checkout"):
            self.apply_is_refused(path,
                                  naming="in the draft" if path[:2] != "lo" and path != "link" else "settled")
        self.can("rm *~checkout theirs; echo settled | tee both list ours", *D)
        self.apply()
        self.assertEqual((picture(self.ws), self.changes()), (picture(self.tree), {}))

    def test_it_brings_no_denied_file_and_none_looks_deleted(self):
        self.host("mkdir keys; echo secret | tee keys/old .env; git add -A; git commit -qm keys")
        rules = (*D, "--deny", "keys", "--deny", ".env", "-o", "filesystem.deny=${workspace}/**/*.pem")
        commit = "git add -A; git commit -qa --allow-empty -m inside; git show --format= --name-status"
        self.assertEqual(self.can(commit + "; git reset -q HEAD^", *rules), "")
        self.host("echo more | tee keys/old keys/new .env new.pem plain; git add -A; git commit -qm more")
        self.update()
        self.assertEqual(sorted(picture(self.tree)), [b".gitignore", b"file", b"list", b"plain"])
        self.assertEqual((self.can(commit, *rules), self.changes()), ("", {}))

    def test_it_brings_no_denied_repository_or_lfs_object(self):
        self.host("git init -q sub; git -C sub commit -q --allow-empty -m secret;"
                  "mkdir -p .git/lfs/objects; touch .git/lfs/objects/large")
        linked = self.worktree("1")
        commit = self.host("git -C sub rev-parse HEAD")
        for name, denied, cwd, brought in (("open", "file", self.ws, [1, 1]),
                                           ("sub", "sub/.git", self.ws, [0, 1]),
                                           ("objects", "sub/.git/objects", self.ws, [0, 1]),
                                           ("top", ".git", self.ws, [1, 0]),
                                           ("lfs", ".git/lfs", self.ws, [1, 0]),
                                           ("linked", self.ws / ".git/lfs", linked, [0, 0])):
            with self.subTest(name):
                self.can("git init -q sub; git init -q", "--draft", name, "--deny", denied, cwd=cwd)
                self.ok(self.draft("update", name, cwd=cwd))
                self.assertEqual([len(list((self.drafts / "a" / name).rglob(file)))
                                  for file in (commit[2:], "large")], brought)

    def test_it_writes_through_no_link_of_the_drafts(self):
        self.host("mkdir dir $L/out; touch dir/f")
        self.can("rm -r dir; ln -s $L/out dir", *D)
        self.host("touch dir/new")
        self.assertEqual([row["path"] for row in self.rows() if row["clash"]], ["dir"])
        self.update()
        self.assertEqual(os.listdir(self.root / "out"), [])
        self.apply_is_refused(naming="once dir~checkout has left the draft")
        self.can("rm dir; mv dir~checkout dir; test -e dir/new;" + fails("test -e dir/f"), *D)
        self.apply()
        self.assertEqual(self.host("ls dir"), "new")

    def test_a_folder_and_a_file_of_one_name_clash_either_way(self):
        self.host("mkdir dir; touch dir/f")
        self.can("touch dir/own; echo draft >file", *D)
        self.host("rm -r dir file; echo user >dir; mkdir file; touch file/f")
        self.update()
        self.assertEqual(self.can("cat dir~checkout file; ls dir file~checkout", *D).split(),
                         ["user", "draft", "dir:", "own", "file~checkout:", "f"])
        self.can("rm -r *~checkout", *D)
        self.apply()
        self.assertEqual(picture(self.ws), picture(self.tree))

    def test_only_its_own_markers_count_wherever_they_have_moved(self):
        self.host(r"printf '<<<<<<< draft\n=======\n>>>>>>> checkout\n' >>list")
        self.can("sed -i 5s/.*/draft/ list", *D)
        self.host("sed -i 5s/.*/user/ list")
        self.update()
        self.can("mv list moved", *D)
        self.apply_is_refused(naming="moved still has conflict markers")
        self.can("sed '5,9c both' moved >list; rm moved", *D)
        self.apply()
        self.assertEqual(self.words(), ["both", "<<<<<<<", "draft", ">>>>>>>", "checkout"])

    def test_markers_count_after_the_clashed_version_is_undone(self):
        self.can("sed -i 5s/.*/one/ list", *D)
        self.apply()
        self.can("sed -i 5s/.*/draft/ list", *D)
        for edit in ("sed -i 5s/.*/user/ list", "git checkout -q list; sed -i 30s/.*/user/ list"):
            self.host(edit)
            self.update()
            self.apply_is_refused(naming="list still has conflict markers")

    def test_what_the_draft_tidies_away_stays_in_the_checkout_and_comes_again(self):
        self.can("sed -i 1s/.*/draft/ list; git commit -qam own", *D)
        self.host("sed -i 9s/.*/user/ list; touch new; git rm -q file; git add -A; git commit -qm user;"
                  "sed -i 20s/.*/unsaved/ list; echo precious >notes")
        self.update()
        for tidy in ("git stash -qu", "git reset -q --hard; git clean -qfd; git merge -q checkout/main"):
            self.can(f"test -e notes; test -e new; grep unsaved list; {tidy}", *D)
            self.apply_is_refused(naming="notes; nothing was applied. Bring that again")
            self.assertRegex(self.draft("diff", "d").stderr, "has undone what update brought to .*list")
            self.update()
            self.apply()
            self.assertEqual((self.words(), self.host("ls; cat notes").split()),
                             (["draft", "user", "unsaved"], ["list", "new", "notes", "precious"]))
        self.can("git rm -q new; rm notes", *D)
        self.apply("notes")
        self.apply()
        self.assertEqual(self.host("ls"), "list")

    def test_what_is_staged_stays_staged(self):
        self.can("sed -i 2s/.*/staged/ list; git add list; sed -i 30s/.*/unstaged/ list", *D)
        self.host("sed -i 20s/.*/user/ list; git commit -qam user")
        self.update()
        self.assertEqual(self.can("git commit -qm inside; git show HEAD:list | grep '[a-z]';"
                                  "git diff | grep '^+[a-z]'", *D).split(), ["staged", "user", "+unstaged"])

    def test_the_remote_can_be_pulled_and_never_takes_the_name_of_the_users(self):
        self.host("git checkout -q --orphan new")
        self.can("true", *D)
        self.host("git commit -qm first")
        self.update()
        self.assertEqual(self.can("git status --short; git log --format=%s; git commit -q --allow-empty -m x",
                                  *D), "first")
        self.host("git commit -q --allow-empty -m user")
        self.update()
        self.can("git fetch -q checkout; git pull -q --no-rebase checkout new; git log | grep user;"
                 "git remote remove checkout; git remote add checkout https://example.com/r", *D)
        self.assertIn("crewrt-checkout/*", self.draft("update", "d").stderr)
        self.assertEqual(self.can("git branch -r", *D).split(),
                         ["crewrt-checkout/main", "crewrt-checkout/new"])

    def test_a_submodule_follows_whichever_side_is_detached(self):
        self.submodule("lib")
        self.can("true", *D)
        for switch in ("--detach", "-b topic"):
            self.host(f"cd lib; git checkout -q {switch}; echo 1 >>file; git commit -qam new; cd ..;"
                      "git commit -qam user")
            self.update()
            self.assertEqual(self.can("git status --short; git submodule -q update", *D), "")

    def test_a_linked_worktree_and_a_submodule_follow(self):
        self.submodule("lib")
        for name, tree in (("d", self.ws), ("linked", self.worktree("1"))):
            self.can("true", "--draft", name, cwd=tree)
            self.host("if test -e lib/.git; then cd lib; echo 1 >new; git add new; git commit -qm new;"
                      "cd ..; fi;"
                      "echo more >>file; git commit -qam user", cwd=tree)
            self.ok(self.draft("update", name))
            self.assertEqual(self.can("git status --short; git rev-parse HEAD", "--draft", name, cwd=tree),
                             self.host("git rev-parse HEAD", cwd=tree))


class Layouts(MergeLab):
    def comes_together(self):
        self.can("test -z \"$(git diff-files --name-only)\"; sed -i 1s/.*/one/ list;"
                 "git commit -qam inside", *D)
        self.host("git pull -q crewrt::a/d main; sed -i s/one/user/ list; mkdir -p far; touch far/new;"
                  "git add --sparse -A; git commit -qm user; git sparse-checkout reapply 2>/dev/null || true")
        self.assertEqual(self.left(), [(0, 0)])
        self.update()
        self.assertEqual(self.can("sed -i 9s/.*/two/ list; git status --short; git log -1 --format=%s", *D),
                         "M list\nuser")
        self.host("sed -i 20s/.*/more/ list")
        self.assertIn("+two", self.ok(self.draft("diff", "--patch", "d")))
        self.apply()
        self.assertEqual((self.words(), self.left()), (["user", "two", "more"], [(0, 0)]))

    def anew(self, options):
        self.host(f"rm -rf .git; git init -q -b main {options}; git add -A; git commit -qm first")

    def test_a_git_folder_elsewhere_is_copied_and_never_written(self):
        self.host("mkdir $L/up; git init -q --separate-git-dir $L/up/apart")
        self.can("git commit -q --allow-empty -m inside", *D)
        # Crewrt does not vouch for a git folder that leaves open whether it is bare.
        self.host("git config --unset core.bare")
        before = picture(self.root / "up")
        self.refused("--draft", "e", "--write", self.root / "up", naming="change the real repository")
        self.can("git commit -q --allow-empty -m inside", "--draft", "e", "--write", self.root / "up/apart")
        self.assertEqual((self.left(), picture(self.root / "up")), ([(0, 1)] * 2, before))

    def test_sha256_and_a_split_index(self):
        self.anew("--object-format=sha256")
        self.host("git config core.splitIndex true; git update-index --split-index")
        self.comes_together()

    def test_a_sparse_index(self):
        self.host("mkdir far; touch far/old; git add -A; git commit -qm far;"
                  "git sparse-checkout set --cone --sparse-index near")
        self.comes_together()

    def test_a_checkout_that_borrows_its_objects(self):
        self.host("mv .git $L/lender; git clone -qn --shared $L/lender $L/clone; mv $L/clone/.git .;"
                  r"git reset -q; printf '[filesystem]\nread = %s\n' $L/lender"
                  " | tee ~/.config/crewrt/60.ini >$L/etc/60.ini")
        self.comes_together()

    @unittest.skipUnless(os.path.exists(CURRENT_GIT), "a current git is not installed")
    def test_reftable_with_a_current_git(self):
        self.env["PATH"] = f"{CURRENT_GIT}:{self.env['PATH']}"
        self.anew("--ref-format=reftable")
        self.comes_together()
