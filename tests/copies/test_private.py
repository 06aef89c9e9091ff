"""filesystem.private: the command's own lasting copy of a file or a folder."""
from lab import Lab, needs_root

KIT = "mkdir -p ~/kit/sub/deep; echo 1 | tee ~/kit/sub/f ~/kit/g ~/kit/sub/deep/h ~/kit.conf"


class Private(Lab):
    def setUp(self):
        super().setUp()
        self.host(KIT)
        self.rules("private = ~/kit", "private = ~/kit.conf")

    def rules(self, *lines):
        self.policy("[filesystem]\n" + "\n".join(lines) + "\n")

    def words(self, script, *options, **more):
        return self.can(script, *options, **more).split()

    def private_home(self):
        return self.explain()["home"]


class Files(Private):
    def test_a_copy_is_changed_renamed_over_and_lasts_for_one_repo(self):
        self.can("echo 2 >>~/kit.conf; sed -i s/1/3/ ~/kit.conf")
        self.assertEqual(self.words("cat ~/kit.conf"), ["3", "2"])
        self.assertEqual(self.can("cat ~/kit.conf", repo="b", cwd=self.other), "1")
        self.assertEqual(self.host("cat ~/kit.conf"), "1")

    def test_it_follows_the_host(self):
        self.can("echo mine >~/kit.conf")
        self.host("echo 2 >~/kit.conf; chmod 500 ~/kit.conf")
        self.assertEqual(self.words("cat ~/kit.conf; stat -c %a ~/kit.conf; rm ~/kit.conf"), ["2", "700"])
        self.cannot("test -e ~/kit.conf")
        self.host("rm -f ~/kit.conf; echo 3 >~/kit.conf")
        self.assertEqual(self.can("cat ~/kit.conf"), "3")
        self.host("rm -f ~/kit.conf")
        self.cannot("test -e ~/kit.conf")

    def test_what_the_home_held_before_gives_way_and_is_kept(self):
        self.rules("read = ~/other.conf")
        self.host("echo host >~/other.conf")
        self.can("mkdir -p ~/kit/sub; echo old >~/kit.conf; echo old >~/kit/sub/f")
        self.rules("private = ~/kit", "private = ~/*.conf")
        self.can("true")
        self.host("echo 22 >~/kit.conf; echo 22 >~/kit/sub/f")
        self.assertEqual(self.words("cat ~/kit.conf ~/kit/sub/f ~/kit/g ~/other.conf"),
                         ["22", "22", "1", "host"])
        self.assertEqual(self.host("cat $D/state-*/private/a/dev/clashes/*").split(), ["old", "old"])

    def test_a_home_for_one_run_forgets(self):
        self.host("mkdir -p $L/skel/kit; echo s >$L/skel/kit/g")
        self.rules("private = ~/kit", "private = ~/kit.conf", "[home]", "scope = run",
                   f"skeleton = {self.root}/skel")
        for _ in range(2):
            self.assertEqual(self.words("cd; cat kit.conf kit/sub/f kit/g; sed -i s/1/2/ kit.conf kit/sub/f"),
                             ["1", "1", "s"])
        self.assertEqual(self.host("find $D/state-* -name kit.conf -o -name upper"), "")

    def test_outside_the_home(self):
        self.host("mkdir $L/opt $D/hidden; cd $L/opt;"
                  "echo 1 | tee conf other $D/hidden/conf $D/hidden/other $W/conf")
        self.rules(f"private = {self.root}/opt/conf", "private = ${data_root}/hidden/conf",
                   "private = ${workspace}/conf")
        self.can("sed -i s/1/2/ $L/opt/conf $D/hidden/conf; echo 2 >conf")
        everything = "cat $L/opt/conf $D/hidden/conf conf $L/opt/other"
        self.assertEqual(self.words(everything), ["2", "2", "2", "1"])
        self.assertEqual(self.host(everything).split(), ["1"] * 4)
        self.cannot("echo 2 >$L/opt/other")
        self.cannot("cat $D/hidden/other")

    def test_links_into_dotfiles_leave_the_homes_own_folder_in_place(self):
        self.can("mkdir ~/.app; echo login >~/.app/login")
        self.host("mkdir ~/dots; echo 1 >~/dots/conf; echo key >~/dots/key;"
                  "ln -s ../kit ~/dots/kit; ln -s dots ~/.app")
        self.rules("private = ~/.app/conf", "private = ~/.app/kit", "deny = ~/.app/kit/g")
        self.assertEqual(self.words("cd ~/.app; sed -i s/1/2/ conf; cat conf login kit/sub/f"),
                         ["2", "login", "1"])
        for hidden in ("~/.app/key", "~/dots/key", "~/.app/kit/g"):
            self.cannot(f"cat {hidden}")

    def test_a_link_that_the_command_left_is_not_followed(self):
        self.host("mkdir ~/.app $L/victim; echo 1 >~/.app/conf")
        self.rules("private = ~/.app/conf", "private = ~/kit.conf")
        self.can("rm -r ~/.app ~/kit.conf; ln -s $L/victim ~/.app; ln -s $L/victim/new ~/kit.conf")
        self.assertEqual(self.words("cat ~/.app/conf ~/kit.conf"), ["1", "1"])
        self.assertEqual(self.host("ls -A $L/victim"), "")

    def test_a_folder_that_the_command_closed_keeps_its_copy(self):
        self.rules("private = ~/kit/sub/f")
        self.can("echo mine >~/kit/sub/f; chmod 0 ~/kit/sub ~/kit")
        self.assertEqual(self.can("cat ~/kit/sub/f; chmod 500 ~/kit/sub"), "mine")
        self.host("echo 22 >~/kit/sub/f")
        self.assertEqual(self.can("cat ~/kit/sub/f"), "22")

    def test_an_empty_folder_hides_the_hosts_and_lasts(self):
        self.rules("empty = ${workspace}/out")
        self.host("mkdir out; touch out/host")
        self.can("touch out/mine")
        self.assertEqual((self.can("ls out"), self.host("ls out")), ("mine", "host"))

    def test_the_hosts_new_file_is_not_left_writable(self):
        self.rules("private = ${workspace}/file")
        run = self.running("test -w file; echo; read x;"
                           "for i in $(seq 1000); do mountpoint -q file && break; sleep .02; done;"
                           "echo >file")
        self.host("sed -i s/mine/new/ file")
        self.ok(self.finish(run))
        self.assertEqual(self.host("cat file"), "new")

    def test_a_planted_link_is_refused(self):
        self.rules("private = ${workspace}/conf")
        self.can("ln -s ~/kit.conf conf")
        self.refused(naming="could have planted")

    def test_what_cannot_be_private_is_named(self):
        for path, why in (("~", "the home"), ("${data_root}", "the data root"), ("/proc/version", "/proc")):
            self.rules(f"private = {path}")
            result = self.sandbox("test ! -e ~/kit")
            self.ok(result)
            self.assertRegex(result.stderr, f"gets no private copy: .*{why}")


class Folders(Private):
    def test_every_kind_of_change_lasts(self):
        self.can("cd ~/kit; echo 2 >>sub/f; rm g; rm -r sub/deep; mkdir -p sub/deep new/a;"
                 "echo n >new/a/n; ln -s f sub/l")
        listing = "cd ~/kit; find . | sort"
        self.assertEqual(self.words(listing + "; cat sub/l"),
                         ". ./new ./new/a ./new/a/n ./sub ./sub/deep ./sub/f ./sub/l 1 2".split())
        self.can("cd ~/kit; rm new/a/n; rm -r sub; echo file >sub; mkdir g; chmod 0 new/a")
        self.assertEqual(self.words("chmod 700 ~/kit/new/a;" + listing), ". ./g ./new ./new/a ./sub".split())
        self.assertEqual(self.host(listing).split(), ". ./g ./sub ./sub/deep ./sub/deep/h ./sub/f".split())

    def test_the_hosts_change_to_the_same_line_stands(self):
        self.can("cd ~/kit; echo mine | tee sub/f sub/deep/h; rm g")
        self.host("cd ~/kit; echo 22 | tee sub/f g new")
        self.assertEqual(self.words("cd ~/kit; cat sub/f g new sub/deep/h"), ["22", "22", "22", "mine"])

    def test_nothing_is_copied(self):
        self.host("head -c 8000000 /dev/zero >~/kit/big")
        self.assertEqual(self.can("wc -c <~/kit/big"), "8000000")
        self.assertLess(int(self.host("du -sk $D/state-* | cut -f1")), 500)

    def test_runs_that_overlap_both_keep_their_changes(self):
        runs = [self.running(f"cd ~/kit; mkdir made; echo {n} >made/{n}; echo; read x; cat made/{n}")
                for n in "ab"]
        self.assertEqual([self.ok(self.finish(run)) for run in runs], ["a", "b"])
        self.assertEqual(self.words("cat ~/kit/made/*"), ["a", "b"])

    def test_a_layer_that_was_not_used_serves_again(self):
        for script in ("true", "chmod 0 ~/kit", "ls ~/kit", "echo 2 >~/kit/g", "grep 2 ~/kit/g"):
            result = self.sandbox(script)
            self.assertEqual((result.returncode, result.stderr), (0, ""))
        runs = [self.spawn([*self.argv(), "touch", self.home / "kit/g" if n % 4 else "file"])
                for n in range(12)]
        self.assertEqual({run.wait() for run in runs}, {0})
        self.assertLessEqual(len(self.host("find $D/state-* -name upper").split()), 1)

    def test_a_killed_run_keeps_its_changes(self):
        run = self.running("echo mine >~/kit/g; echo; read x")
        run.kill()
        run.communicate()
        self.assertEqual(self.can("cat ~/kit/g"), "mine")
        self.assertEqual(self.host("find $D/state-* -path '*/upper/*'"), "")

    def test_rules_within_hold(self):
        self.host("printf 'a=1\\ntoken=invented\\n' >~/kit/sub/app.ini; mkdir ~/kit/out")
        self.rules("private = ~/kit", "deny = ~/kit/sub/deep/h", "protect = ~/kit/g", "write = ~/kit/out",
                   "scrubbed = ~/kit/sub/app.ini", "private = ~/kit/sub")
        self.can("cd ~/kit; cat g; echo real >out/f; sed -i s/1/2/ sub/app.ini")
        self.assertEqual((self.host("cat ~/kit/out/f"), self.can("cat ~/kit/sub/app.ini")), ("real", "a=2"))
        for script in ("cat sub/deep/h", "echo >g", "mv sub/deep sub/x; cat sub/x/h",
                       "rm sub/app.ini; cat sub/app.ini"):
            self.cannot(f"cd ~/kit; {script}")
        self.cannot("test -e ~/kit/sub/app.ini")
        self.host("sed -i s/1/3/ ~/kit/sub/app.ini")
        self.assertEqual(self.can("cat ~/kit/sub/app.ini"), "a=3")

    def test_outside_the_home_and_in_the_workspace(self):
        self.host("mkdir $L/opt $W/out; echo 1 | tee $L/opt/f $W/out/f")
        self.rules(f"private = {self.root}/opt", "private = ${workspace}/out")
        self.can("sed -i s/1/2/ $L/opt/f out/f")
        self.assertEqual(self.words("cat $L/opt/f out/f"), ["2", "2"])
        self.assertEqual(self.host("cat $L/opt/f out/f").split(), ["1", "1"])

    @needs_root
    def test_where_overlayfs_refuses_it_is_read_only_and_still_scrubbed(self):
        self.host("mount -t tmpfs tmpfs ~/kit/sub/deep", as_user=[])
        self.addCleanup(self.host, "umount ~/kit/sub/deep", as_user=[])
        self.host("printf 'a=1\\ntoken=invented\\n' >~/kit/app.ini")
        self.rules("private = ~/kit", "scrubbed = ~/kit/app.ini", "deny = ~/kit/g")
        result = self.sandbox("cat ~/kit/app.ini ~/kit/sub/f")
        self.assertEqual(self.ok(result).split(), ["a=1", "1"])
        self.assertIn("read-only instead of private", result.stderr)
        self.cannot("cat ~/kit/g")
        self.cannot("echo >~/kit/sub/f")
