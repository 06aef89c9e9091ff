"""The private home: its scopes, its skeleton, and that what a run left in it leads crewrt nowhere."""
import subprocess

from lab import Lab


class Scopes(Lab):
    def sharers(self, *options):
        """Who finds what agent dev left in repo a."""
        self.can("echo 1 >~/.state.tmp; mv ~/.state.tmp ~/.state", *options)
        self.assertEqual(self.host("ls -A ~"), "")
        runs = [("a", "dev"), ("a", "other"), ("b", "dev"), ("a/dev", "dev")]
        return [f"{repo} {agent}" for repo, agent in runs
                if self.can("cat ~/.state || :", *options, repo=repo, agent=agent)]

    def test_one_for_each_repo_and_agent(self):
        self.assertEqual(self.sharers(), ["a dev"])

    def test_one_for_each_agent(self):
        self.assertEqual(self.sharers("-o", "home.scope=agent"), ["a dev", "b dev", "a/dev dev"])
        self.cannot("cat ~/.state")

    def test_one_for_each_run(self):
        self.assertEqual(self.sharers("-o", "home.scope=run"), [])
        self.assertEqual(self.host("find $D -name .state"), "")

    def test_it_may_be_named_by_way_of_a_parent(self):
        self.can("echo kept >~/mark")
        self.assertEqual(self.can("echo $HOME; cat ~/mark", env={"HOME": f"{self.data}/../home"}),
                         f"{self.home}\nkept")

    def test_it_keeps_its_path_and_is_closed_to_others(self):
        self.host("mkdir ~/.ssh; touch ~/.ssh/id ~/.netrc")
        self.env["PATH"] = "/usr/bin:/bin"  # pnpm would get a file that names its store
        self.assertEqual(self.can("echo $HOME; stat -c %a ~; find ~ -type f"), f"{self.home}\n700")

    def test_the_default_data_root_lies_in_the_home_and_is_hidden(self):
        self.host("mkdir ~/project; cd ~/project; c='crewrt run --network none'; $c --agent one touch ~/one;"
                  "test -n \"$(find ~/.local/share/crewrt -name one -type f)\";"
                  "$c --agent two sh -ec 'test -z \"$(find ~ -name one)\";"
                  "mkdir -p ~/.local/share/x ~/.cache/x; touch f'")

    def test_a_path_shown_once_leaves_nothing_behind(self):
        self.host("mkdir -p ~/h ~/lib ~/kept; echo 1 >~/h/guard; echo 1 >~/kept/f")
        shown = ["--read", self.home / "h/guard", "--write", self.home / "lib",
                 "--read", self.home / "kept/f"]
        run = self.running("touch ~/kept/own; echo; read x; test -s ~/h/guard", *shown)
        self.can("true")  # It must not take the other run's mounts away.
        self.ok(self.finish(run))
        self.assertEqual(self.can("find ~/h ~/lib ~/kept -mindepth 0 2>/dev/null || :").split(),
                         [f"{self.home}/kept", f"{self.home}/kept/own"])
        self.can("touch ~/lib")
        self.can("test -f ~/lib")

    def test_many_first_runs_at_once(self):
        self.host("mkdir -p ~/.local/bin $L/skeleton/deep; seq 9999 >$L/skeleton/deep/file;"
                  "touch ~/.gitconfig")
        argv = [*self.argv("-o", f"home.skeleton={self.root}/skeleton"), "--", "sh", "-c",
                "wc -l <~/deep/file"]
        runs = [self.spawn(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(20)]
        self.assertEqual({run.communicate()[0] for run in runs}, {b"9999\n"})


class Skeleton(Lab):
    def setUp(self):
        super().setUp()
        self.host("mkdir -p skeleton/.config/tool; cd skeleton; echo first >.config/tool/settings;"
                  "echo echo ran >script; chmod +x script; ln -s script link", cwd=self.root)
        self.policy(f"[home]\nskeleton = {self.root}/skeleton\n")

    def test_it_is_copied_in_every_scope(self):
        for scope in ("repo", "agent", "run"):
            out = self.can("cat ~/.config/tool/settings; ~/link; echo >>~/script", "-o",
                           f"home.scope={scope}")
            self.assertEqual(out.split(), ["first", "ran"])

    def test_only_what_is_missing_is_copied(self):
        self.can("echo mine >~/.config/tool/settings; rm ~/script")
        self.host("echo new >$L/skeleton/.config/tool/more")
        self.assertEqual(self.can("cat ~/.config/tool/*; ~/script").split(), ["new", "mine", "ran"])
        self.assertEqual(self.host("cat $L/skeleton/.config/tool/settings"), "first")

    def test_a_link_into_the_home_becomes_a_private_copy(self):
        self.host("mkdir -p ~/dots/notes; echo 1 | tee ~/.vimrc ~/dots/notes/a ~/dots/key; cd $L/skeleton;"
                  "ln -s ~/.vimrc .vimrc; ln -s ../../home/dots/notes .config/notes")
        for scope in ("repo", "run"):
            out = self.can("cd; cat .vimrc .config/notes/a; sed -i s/1/2/ .vimrc .config/notes/a", "-o",
                           f"home.scope={scope}")
            self.assertEqual(out.split(), ["1", "1"])
        self.assertEqual(self.host("cat ~/.vimrc ~/dots/notes/a").split(), ["1", "1"])
        self.cannot("cat ~/dots/key")

    def test_a_loop_that_an_earlier_run_left_is_mended(self):
        self.can("ln -s ~/.vimrc ~/.vimrc; ln -s ~/.vim ~/.vim")
        self.host("mkdir ~/.vim; echo 1 | tee ~/.vimrc ~/.vim/a; ln -s ~/.vimrc ~/.vim $L/skeleton")
        self.assertEqual(self.can("cat ~/.vimrc ~/.vim/a").split(), ["1", "1"])

    def test_a_link_to_what_the_home_lacks_is_named(self):
        self.host("ln -s ~/.gone $L/skeleton")
        self.assertIn("leads to itself", self.sandbox("true").stderr)

    def test_a_missing_one_is_refused(self):
        self.refused("-o", "home.skeleton=/no/such", naming="/no/such")

    def test_it_is_not_copied_through_a_planted_link(self):
        self.can("rm -r ~/.config ~/script; ln -s $D/repos/b ~/.config; ln -s $D/repos/b/made ~/script")
        self.can("true")
        self.assertEqual(self.host("ls $D/repos/b"), "file")

    def test_a_folder_that_a_run_closed_does_not_stop_the_next(self):
        for mode in ("500", "0"):
            self.can(f"chmod 700 ~/.config; rm -rf ~/.config/tool; chmod {mode} ~/.config")
            self.can("true")

    def test_its_file_wins_over_a_copy_of_the_hosts(self):
        self.host("echo a=skeleton >$L/skeleton/.npmrc; echo a=host >~/.npmrc")
        self.can("grep skeleton ~/.npmrc")
        self.host("rm $L/skeleton/.npmrc")
        self.can("grep host ~/.npmrc", repo="b")

    def test_the_hosts_git_configuration_wins_over_it(self):
        self.host("echo '[user] name = skeleton' >$L/skeleton/.gitconfig; rm -f ~/.gitconfig")
        self.can("grep skeleton ~/.gitconfig")
        self.can("echo '[user] name = own' >~/.gitconfig", agent="changed")
        self.host("echo '[user] name = host' >~/.gitconfig")
        self.can("grep host ~/.gitconfig")
        self.can("grep host ~/.gitconfig", repo="b")
        self.can("grep host ~/.gitconfig", agent="changed")
        self.host("grep own $D/state-*/private/a/changed/clashes/*")


class Hostile(Lab):
    def install_tools(self):
        self.host("mkdir -p ~/.local/bin; echo tool >~/.local/bin/tool; echo '[git]' >~/.gitconfig")

    def test_a_mount_point_is_never_made_through_a_link(self):
        self.can("mv ~/.local ~/old; ln -s $D/repos/b ~/.local; ln -s $D/repos/b/made ~/.gitconfig")
        self.install_tools()
        result = self.sandbox("cat ~/.local/bin/tool ~/.gitconfig")
        self.assertEqual(self.ok(result), "tool\n[git]")
        self.assertIn(".local.displaced-", result.stderr)
        self.assertEqual(self.host("ls $D/repos/b"), "file")

    def test_what_is_in_the_way_is_kept(self):
        self.can("mv ~/.local ~/old; echo precious >~/.local; mkdir ~/.gitconfig;"
                 "echo too >~/.gitconfig/file")
        self.install_tools()
        self.assertEqual(self.can("cat ~/.local.displaced-* ~/.gitconfig.displaced-*/file").split(),
                         ["precious", "too"])

    def test_closed_folders_do_not_stop_the_next_run(self):
        self.can("chmod 0 ~/.local ~")
        self.install_tools()
        self.assertEqual(self.can("chmod 700 ~/.local; cat ~/.local/bin/tool; touch ~/new"), "tool")

    def test_tools_stay_read_only_and_their_neighbours_writable(self):
        self.install_tools()
        self.can("mkdir ~/.local/state")
        self.cannot("touch ~/.local/bin/new")
        self.can("mv ~/.local ~/moved; mkdir -p ~/.local/bin; echo planted >~/.local/bin/tool")
        self.assertEqual(self.can("cat ~/.local/bin/tool"), "tool")

    def test_a_new_file_in_a_protected_part_shows_nothing_of_the_real_home(self):
        self.host("mkdir ~/.tool; echo secret >~/.tool/login")
        self.can("mkdir ~/.tool")
        self.policy(f"[filesystem]\nprotect = ~/.tool\n[file {self.home}/.tool/new]\nline = text\n")
        result = self.sandbox("ls ~/.tool")
        self.assertEqual(self.ok(result), "")
        self.assertIn("left out", result.stderr)

    def test_a_policy_left_in_it_counts_for_nothing(self):
        self.can("mkdir -p ~/.config/crewrt;"
                 "printf '[filesystem]\\nread = %s' $D/repos/b >~/.config/crewrt/x.ini")
        self.cannot("cat $D/repos/b/file")
