"""git.protect: what is covered, in every layout of a repository, and what is covered again."""
from lab import fails, needs
from repolab import ARM, LOCAL, RepoLab, WithNewGit, hook, until

COMMIT = "git commit -q --allow-empty -m x"


@needs("git")
class Covered(RepoLab):
    def test_hooks_config_and_the_folder_itself(self):
        self.private(".git/config", ".git/hooks")
        self.cannot("mv .git g")
        self.quietly(f"ln -L .git/config alias 2>&- || :; {ARM} >>alias")
        self.assertFalse(self.host_ran_planted_code())

    def test_it_can_be_switched_off(self):
        self.can(f"{ARM} >>.git/config", "-o", "git.protect=no")
        self.assertTrue(self.host_ran_planted_code())

    def test_a_rule_of_ones_own_beats_the_copy(self):
        self.can("git config secret.word invented")
        self.read_only(".git/config", ".git/hooks",
                       options=("--protect", ".git/config", "--protect", ".git/hooks"))
        search = "grep -rls invented $D/state-* .git || :"
        self.assertNotEqual(self.can(search), "")
        self.assertEqual(self.can(search, "--deny", ".git/config"), "")

    def test_hooks_path_from_any_layer(self):
        self.host("mkdir -p tools/hooks mine; git config core.hooksPath tools/hooks;"
                  "git config --global core.hooksPath mine")
        self.private("tools/hooks", "mine")
        self.cannot("mv tools t")
        self.can("touch tools/other")

    def test_a_relative_hooks_path_counts_from_the_git_folder_too(self):
        self.host("mkdir h .git/h; git config core.hooksPath h")
        self.private("h", ".git/h")

    def test_a_path_in_a_users_home_or_gits_own_prefix(self):
        for start in ("~daemon/../..", "%(prefix)/.."):
            self.host(f"rm -rf h; mkdir h; git config core.hooksPath '{start}'$W/h")
            self.assertEqual(self.host("realpath $(git config --type=path core.hooksPath)"), f"{self.ws}/h")
            self.private("h")

    def test_hooks_that_are_links(self):
        self.host("mkdir real; touch check; ln -s ../check real/pre-commit; rm -r .git/hooks;"
                  "ln -s ../real .git/hooks")
        self.read_only("check")
        self.private("real")
        self.cannot("rm .git/hooks")

    def test_scripts_that_settings_name(self):
        self.host("mkdir tools; touch tools/watch tools/filter.py tools/other;"
                  "git config core.fsmonitor tools/watch;"
                  "git config filter.x.clean 'python3 \"tools/filter.py\" %f'")
        self.read_only("tools/watch", "tools/filter.py")
        self.can("echo >tools/other")

    def test_includes_at_any_depth_and_on_any_condition(self):
        self.host("git config include.path ../one; git config -f one includeIf.onbranch:x.path conf/two;"
                  "mkdir conf h; git config -f conf/two core.hooksPath h; touch .git/config.worktree")
        self.private("one", "h", ".git/config.worktree", "conf/two")

    def test_the_users_own_config_in_a_dotfiles_repository(self):
        self.host("mv ~/.gitconfig gitconfig; ln -s $W/gitconfig ~/.gitconfig")
        self.can(f"{ARM} >>gitconfig || :")
        self.assertFalse(self.host_ran_planted_code())

    def test_a_pointer_file_and_a_link(self):
        self.host("git init -q --separate-git-dir store")
        self.read_only(".git")
        self.private("store/config", "store/hooks")
        self.host("rm .git; ln -s store .git")
        self.private("store/config")
        for script in ("rm .git", "mv store s"):
            self.cannot(script)

    def test_a_bare_repository(self):
        self.host("git clone -q --bare . $D/bare")
        self.private("config", "hooks", cwd=self.data / "bare")
        self.quietly("git branch x; git symbolic-ref HEAD refs/heads/x", cwd=self.data / "bare")

    def test_a_repository_at_a_write_path(self):
        self.git_repo(self.other)
        self.private("$D/repos/b/.git/config", "$D/repos/b/.git/hooks", options=("--write", self.other))

    def test_those_directly_below_a_workspace_that_is_none(self):
        self.host("git clone -q $W one; git clone -q --bare $W two", cwd=self.other)
        self.private("one/.git/config", "one/.git/hooks", "two/config", cwd=self.other)

    def test_a_gitlink_with_no_gitmodules(self):
        for form in ("--index-version 2", "--index-version 4", "--split-index"):
            name = form.split()[-1].strip("-")
            self.host(f"git clone -q . {name}; git add {name} 2>&-; git update-index {form}")
            self.private(f"{name}/.git/config", f"{name}/.git/hooks")


class CoveredWithNewGit(WithNewGit, RepoLab):
    def test_an_optional_path(self):
        self.host(hook("a/pre-commit") + "git config core.hooksPath ':(optional)a'")
        self.assertTrue(self.host_ran_planted_code())
        self.private("a")

    def test_a_change_of_the_main_trees_head_in_reftables_is_reported(self):
        self.host("git refs migrate --ref-format=reftable")
        tree = self.worktree("1")
        self.quietly(f"{COMMIT}; git switch -qc other; git pack-refs --all", cwd=tree)
        result = self.sandbox("git --git-dir $W/.git symbolic-ref HEAD refs/heads/1", "-q", cwd=tree)
        self.assertIn("HEAD of the main work tree", result.stderr)


@needs("git")
class Submodules(RepoLab):
    def test_they_work_and_are_protected(self):
        self.submodule("deps/lib", "--name", "a/name")
        stored = ".git/modules/a/name"
        self.quietly("git -C deps/lib commit -q --allow-empty -m inner; git commit -qam outer")
        self.read_only("deps/lib/.git")
        self.private(f"{stored}/config", f"{stored}/hooks")
        for folder in ("deps", "deps/lib", ".git/modules", stored):
            self.cannot(f"mv {folder} moved")
        self.can(f"echo .. >{stored}/commondir")
        self.assertEqual(self.quarantined(), ["commondir"])

    def test_nested_ones(self):
        self.host("git clone -q . $L/leaf; cd $D/repos/b; git init -q -b main;"
                  f"{LOCAL} submodule -q add $L/leaf")
        self.submodule("lib")
        self.host(f"{LOCAL} submodule -q update --init --recursive")
        self.read_only("lib/leaf/.git")
        self.private(".git/modules/lib/modules/leaf/config")

    def test_one_with_its_own_git_folder(self):
        self.git_repo(self.other)
        self.host("git clone -q $D/repos/b lib; git submodule -q add $D/repos/b lib")
        self.private("lib/.git/config", "lib/.git/hooks")

    def test_removing_gitmodules_frees_nothing(self):
        self.submodule("lib")
        self.can("git rm -q --cached lib; rm .gitmodules; touch .git/modules/config")
        self.read_only("lib/.git")
        self.private(".git/modules/lib/config")

    def test_one_as_the_workspace(self):
        self.submodule("lib")
        self.quietly(COMMIT, cwd=self.ws / "lib")
        self.read_only(".git", cwd=self.ws / "lib")
        self.private("$W/.git/modules/lib/config", cwd=self.ws / "lib")
        self.cannot("cat $W/.git/config", cwd=self.ws / "lib")


@needs("git")
class CoveredAgain(RepoLab):
    def test_the_config_with_both_sides_settings(self):
        run = self.running("git config mine.key kept; echo; read x;" + until("test -L .git/config")
                           + until("git config any.key | grep -q second") + "git config mine.key")
        self.host("git config any.key first; git config core.editor ed; git config any.key second")
        result = self.finish(run)
        self.assertEqual((self.ok(result), result.stderr), ("kept", ""))
        self.assertEqual(self.host("git config core.editor; git config mine.key || :"), "ed")

    def test_the_hooks(self):
        run = self.running("echo; read x;" + until("mountpoint -q .git/hooks && test -e .git/hooks/new")
                           + "touch .git/hooks/inside")
        self.host(hook("h/new") + "rm -r .git/hooks; mv h .git/hooks")
        self.assertEqual(self.finish(run).stderr, "")
        self.assertEqual(self.host("ls .git/hooks"), "new")

    def test_a_hooks_path_that_the_host_sets(self):
        run = self.running("echo; read x;" + until("mountpoint -q h") + "touch h/inside")
        self.host(hook("h/pre-commit") + "git config core.hooksPath h")
        self.assertEqual((self.finish(run).stderr, run.returncode), ("", 0))
        self.assertEqual(self.host("ls h"), "pre-commit")
        self.assertTrue(self.host_ran_planted_code())

    def test_a_denied_file(self):
        self.host("echo old >.env")
        run = self.running("echo; read x;" + until("mountpoint -q .env") + fails("cat .env"),
                           "--deny", ".env")
        self.host("echo new >.new; mv .new .env")
        self.assertEqual(self.ok(self.finish(run)), "")

    def test_what_was_missing_is_covered_when_it_appears(self):
        run = self.running("echo; read x;" + until("mountpoint -q a/key && mountpoint -q ci")
                           + f"{fails('cat a/key')}; {fails('mv a b')}; {fails('touch ci/x')}; touch a/other",
                           "--deny", "a/key", "--protect", "ci")
        self.host("mkdir a ci; echo secret >a/key")
        result = self.finish(run)
        self.assertEqual(self.ok(result), "")
        self.assertIn("a/key", result.stderr.splitlines()[-1])


@needs("git")
class BadFiles(RepoLab):
    def test_fifos_and_junk_do_not_stop_a_run(self):
        result = self.sandbox("mkfifo .gitmodules; mkdir -p .git/modules/x/y; mkfifo .git/modules/x/config;"
                              "mkfifo .git/objects/info/alternates; echo '[[[' >.git/modules/x/y/config;"
                              "echo DIRC >.git/index")
        self.assertIn("index cannot be read whole", result.stderr)
        self.private(".git/config", options=("--deny", "file"))

    def test_an_include_of_itself_is_refused(self):
        self.host("for i in 1 2 3 4; do echo '[include] path = config'; done >>.git/config")
        self.refused(naming="includes itself")

    def test_a_private_copy_that_is_swapped_for_a_link_leads_nowhere(self):
        self.host("echo secret >~/secret")
        self.can("copy=$(realpath .git/config); ln -s ~/secret $copy.new; mv $copy.new $copy")
        self.host("git config any.key 1")
        self.assertEqual(self.can("git config any.key"), "1")
        self.assertEqual(self.host("cat ~/secret"), "secret")

    def test_a_huge_config_is_refused(self):
        self.host("truncate -s 1T .git/config")
        self.refused(naming="16 MiB")

    def test_a_nul_cannot_hide_an_include(self):
        self.host("printf '#\\0\\n[include]path=../x\\n' >>.git/config")
        self.refused(naming="NUL")
