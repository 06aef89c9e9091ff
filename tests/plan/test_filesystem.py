"""What a command sees and can write."""
import os
import socket
import subprocess

from lab import CREWRT, Lab, needs, needs_root


class Defaults(Lab):
    def test_the_workspace_is_writable_and_the_data_root_hidden(self):
        self.assertEqual(self.can("cat file; echo new >made; ls $D/repos"), "mine\na")
        self.assertEqual((self.ws / "made").read_text(), "new\n")
        for script in ("cat $D/repos/b/file", "cat ../b/file", "cat /proc/self/cwd/../b/file",
                       "cat /proc/1/root/$D/repos/b/file", "touch $D/x", "touch $D/repos/x", "touch $L/x"):
            self.cannot(script)

    def test_the_system_is_read_only_and_nosuid(self):
        writable = {"/dev/pts", "/dev/shm", "/proc", "/tmp", "/var/tmp", str(self.ws), str(self.home)}
        # The machine may have settings outside the home that get a scrubbed copy, such as npm's.
        writable |= {row["path"] for row in self.explain()["mounts"] if row["kind"] in ("private", "cache")}
        cache, *mounts = self.can("echo $CREWRT_CACHE; cat /proc/self/mountinfo").splitlines()
        for _, _, _, _, path, flags, *_ in map(str.split, mounts):
            self.assertIn("nosuid", flags, path)
            if path not in writable | {cache} and not path.startswith("/proc/"):
                self.assertIn("ro", flags.split(","), path)

    def test_homes_and_run_are_empty(self):
        self.host("mkdir ~/.ssh; echo key >~/.ssh/id")
        self.assertEqual(self.can("find /home /root /mnt /media -mindepth 1 2>/dev/null || :"), "")
        self.assertEqual(self.can("cd; find . ! -type d ! -path ./.config/pnpm/rc"), "")
        self.assertEqual(self.can("find /run -type s"), "")

    def test_tools_in_the_home_show_and_their_credentials_do_not(self):
        self.host("mkdir -p ~/.cargo/bin; cd ~/.cargo; echo token >credentials.toml;"
                  "printf '#!/bin/sh\necho ran' >bin/tool; chmod +x bin/tool")
        self.assertEqual(self.can("~/.cargo/bin/tool"), "ran")
        self.cannot("cat ~/.cargo/credentials.toml")
        self.cannot("touch ~/.cargo/bin/tool")

    def test_temporary_folders_are_private(self):
        for folder in ("/tmp", "/var/tmp", "/dev/shm"):
            mark = f"{folder}/{self.root.name}"
            self.assertEqual(self.can(f"ls -A {folder}; touch {mark}; stat -c %a {folder}"), "1777")
            self.assertFalse(os.path.exists(mark))
            self.cannot(f"ls {mark}")

    def test_tmp_size_limits_them(self):
        self.can("head -c 1M /dev/zero >/tmp/x", "-o", "filesystem.tmp-size=2M")
        for folder in ("/tmp", "/var/tmp", "/dev/shm"):
            self.cannot(f"head -c 3M /dev/zero >{folder}/x", "-o", "filesystem.tmp-size=2M")

    def test_dev_is_minimal_and_works(self):
        self.assertEqual(self.can("ls /dev").split(),
                         "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero".split())
        self.assertEqual(self.can("head -c1 /dev/urandom >/dev/null; echo piped | cat /dev/stdin;"
                                  "python3 -c 'import os; print(os.ttyname(os.openpty()[1]))'"),
                         "piped\n/dev/pts/0")
        self.cannot("touch /dev/x")
        self.cannot("chmod 666 /dev/null")

    def test_a_denied_socket_cannot_be_reached(self):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(self.root / "socket"))
            (self.root / "socket").chmod(0o777)
            server.listen()
            connect = "python3 -c 'import socket, sys; socket.socket(1).connect(sys.argv[1])' $L/socket"
            self.can(connect, "--read", self.root)
            self.cannot(connect, "--read", self.root, "--deny", self.root / "socket")

    def test_policy_files_are_never_writable(self):
        self.host("echo [filesystem] | tee own.ini >$L/etc/a.ini")
        options = ("--policy", "own.ini", "--write", self.root / "etc")
        self.can("cat own.ini $L/etc/a.ini; touch other", *options)
        for script in ("echo >>own.ini", "echo >own.ini", "rm own.ini", "mv own.ini x",
                       "echo >>$L/etc/a.ini", "echo >$L/etc/a.ini", "touch $L/etc/b.ini"):
            self.cannot(script, *options)

    def test_crewrt_and_what_it_trusts_are_never_writable(self):
        self.host("mkdir bin; cp /opt/.bin/crewrt /opt/.bin/crewrt-proxy bin; touch ca.pem")
        own = self.line().replace(CREWRT, "SSL_CERT_FILE=$W/ca.pem bin/crewrt")
        self.host(own + "touch bin/other")
        for path in ("bin/crewrt", "bin/crewrt-proxy", "ca.pem"):
            self.assertIn("busy", self.host(own + f"mv {path} moved 2>&1 || :"))

    def test_every_root_that_a_policy_names_is_hidden(self):
        self.host("mkdir $L/second; echo x >$L/second/f")
        self.can("cat $L/second/f")
        self.policy(f"[match]\nrepo = other\n[paths]\ndata-root = {self.root}/second\n")
        self.cannot("cat $L/second/f")
        self.cannot("cat $L/second/f", "--read", self.root / "second")

    def test_a_mount_that_the_host_makes_later_stays_out(self):
        self.host("mkdir $L/late")
        subprocess.run(["mount", "--make-shared", "/opt"], check=True)
        self.addCleanup(subprocess.run, ["mount", "--make-private", "/opt"], check=True)
        run = self.running("echo; read x; ls $L/late")
        subprocess.run(["mount", "-t", "tmpfs", "late", self.root / "late"], check=True)
        self.addCleanup(subprocess.run, ["umount", self.root / "late"], check=True)
        self.host("touch $L/late/x")
        self.assertEqual(self.ok(self.finish(run)), "")
        self.assertEqual(self.can("ls $L/late"), "x")
        self.cannot("touch $L/late/y")


class Rules(Lab):
    def test_a_re_allow_under_a_write_path_is_skipped(self):
        self.host("mkdir -p $D/store/bun $D/skills; echo s >$D/skills/s")
        self.policy("[filesystem]\nwrite = ${data_root}/store\nread = ${data_root}/store/bun\n"
                    "read = ${data_root}/skills\nread = ${cache}\nread = ${cache}/bun\nread = ${workspace}\n")
        self.assertEqual(self.can("touch $D/store/bun/x $BUN_INSTALL/x x; cat $D/skills/s"), "s")
        self.assertTrue((self.data / "store/bun/x").exists())
        self.cannot("touch $D/skills/x")

    def test_the_deepest_rule_decides_in_any_order(self):
        self.host("mkdir -p $D/up/w/d/r; echo 1 >$D/up/w/d/r/f; echo 2 >$D/up/w/d/f")
        rules = [("--read", "up"), ("--write", "up/w"), ("--deny", "up/w/d"), ("--read", "up/w/d/r")]
        for ordered in (rules, rules[::-1]):
            options = [word for flag, path in ordered for word in (flag, self.data / path)]
            self.assertEqual(self.can("cd $D/up; touch w/x; cat w/d/r/f; ls w/d", *options), "1\nr")
            for script in ("touch x", "cat w/d/f", "touch w/d/x", "touch w/d/r/f"):
                self.cannot("cd $D/up; " + script, *options)

    def test_on_one_path_the_stricter_rule_wins(self):
        self.can("touch $D/repos/b/x", "--write", self.other, "--read", self.other)
        self.can("cat $D/repos/b/file", "--protect", self.other, "--write", self.other)
        self.cannot("touch $D/repos/b/x", "--protect", self.other, "--write", self.other)
        self.cannot("cat $D/repos/b/file", "--deny", self.other, "--write", self.other)
        self.cannot("cat $D/repos/b/file", "--protect", self.other)

    def test_the_roots_stay_hidden_whatever_the_rules(self):
        for rule in (("--read", self.data), ("--write", self.data), ("--write", self.root), ("--read", "/")):
            self.cannot("cat $D/repos/b/file", *rule)
        self.can("touch $L/x", "--write", self.root)
        self.cannot("mv $D $L/moved", "--write", self.root)

    def test_a_denied_file_is_an_unreadable_regular_file(self):
        self.assertEqual(self.can("stat -c %F file", "--deny", "file"), "regular empty file")
        for script in ("cat file", "echo >file", "rm file", "mv file f", "chmod 644 file", "ln file f"):
            self.cannot(script, "--deny", "file")

    def test_nothing_is_freed_by_renaming_a_folder_above_it(self):
        self.host("mkdir -p a/b/c; echo 1 >a/b/c/f; echo 2 >a/b/g")
        for rule in ("--deny", "--protect"):
            self.can("mv a/b/g a/g; ln a/g a/b/g; rm a/g", rule, "a/b/c/f")
            for script in ("mv a x", "mv a/b a/x", "mv a/b/c a/x", "rm -rf a/b/c"):
                self.cannot(script, rule, "a/b/c/f")

    def test_missing_paths(self):
        self.can("test ! -e no", "--deny", "no", "--protect", "no/such", "--read", self.data / "no")
        self.assertEqual(os.listdir(self.ws), ["file"])
        self.can("touch $D/new/deep/x", "--write", self.data / "new/deep")
        self.assertEqual((self.data / "new/deep").stat().st_mode & 0o777, 0o700)
        self.refused("--write", self.root / "no", naming=f"{self.root}/no")
        self.can("true", "-o", f"filesystem.write=-{self.root}/no")

    def test_paths_are_compared_by_component_after_links(self):
        self.host("mkdir $L/x $L/xy; touch $L/x/f $L/xy/f; ln -s x $L/link")
        self.can("cat $L/xy/f", "--deny", self.root / "link")
        self.cannot("cat $L/x/f", "--deny", self.root / "link")

    def test_a_planted_link_widens_nothing(self):
        self.can("ln -s $D/repos/b out; ln -s $D/repos $CREWRT_CACHE/out")
        for rule in ("--read", "--write"):
            self.refused(rule, "out", naming="out")
        self.refused("-o", "filesystem.read=${cache}/out/b", naming="out")
        self.refused("--workspace", self.ws / "out", naming="out", repo="b")

    def test_a_planted_link_makes_no_folder(self):
        self.can("ln -s $W/new near; ln -s $D/repos/b/new far")
        self.can("true", "--write", "near", "--write", "plain")
        self.refused("--write", "far", naming="planted")
        self.assertEqual([path.exists() for path in (self.ws / "plain", self.ws / "new", self.other / "new")],
                         [True, False, False])

    def test_ten_thousand_rules_need_few_descriptors(self):
        self.host("mkdir $D/many; cd $D/many; seq 0 10000 | xargs mkdir")
        self.policy("[filesystem]\n" + "".join(f"read = {self.data}/many/{n}\n" for n in range(10000)))
        self.assertEqual(self.host("ulimit -n 64; " + self.line() + "ls $D/many | wc -l"), "10000")


class Workspace(Lab):
    @needs("git")
    def test_it_is_the_work_tree_around_the_current_folder(self):
        self.git_repo(self.ws)
        self.host("mkdir sub")
        self.assertEqual(self.can("pwd; touch ../x", cwd=self.ws / "sub"), f"{self.ws}/sub")

    def test_from_outside_the_command_starts_at_its_top(self):
        self.assertEqual(self.can("pwd; ls", "--workspace", self.ws, cwd=self.other), f"{self.ws}\nfile")

    def test_it_must_exist_and_hold_neither_the_home_nor_a_root(self):
        self.refused("--workspace", self.data / "gone", naming="does not exist")
        self.refused(cwd=self.home, naming="the home")
        self.refused(cwd=self.data, naming="the data root")
        self.refused(cwd=self.root, naming="contains")

    def test_a_bare_command_line_works_in_the_home_and_in_tmp(self):
        self.host("mkdir -p ~/src/p; echo secret >~/src/other")
        scratch = self.host("mktemp -d")
        self.addCleanup(subprocess.run, ["rm", "-rf", scratch])
        for place in (self.home / "src/p", scratch):
            script = "touch made ~/kept $BUN_TMPDIR/x; test ! -e ~/src/other; ls ~/.local/share/crewrt"
            result = self.call([CREWRT, "run", "sh", "-ec", script], cwd=place)
            self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))
            self.assertEqual(os.listdir(place), ["made"])

    def test_a_folder_on_a_standard_descriptor_is_refused(self):
        result = self.call(["sh", "-c", self.line() + "cat /dev/stdin/b/file <$D/repos"])
        self.assertEqual((result.returncode, result.stdout), (125, ""))


@needs_root
class Ids(Lab):
    def test_another_group_gives_access_but_cannot_be_named(self):
        self.as_user = [word.replace("--clear-groups", "--groups=4242") for word in self.as_user]
        self.host("touch $L/shared; chown 0:4242 $L/shared; chmod 640 $L/shared", as_user=[])
        self.host("mkdir team; chgrp 4242 team; chmod g+s team")
        self.can("cat $L/shared; touch team/new; chgrp $(id -g) file")
        self.cannot("chgrp 4242 file")
        self.assertEqual(self.host("stat -c %g team/new"), "4242")


@needs_root
class AsRoot(Lab):
    as_user = []

    def test_root_is_confined_too(self):
        self.host("echo key >.env")
        self.assertEqual(self.can("touch x ~/x $BUN_INSTALL/x; id -u"), "0")
        for script in ("cat $D/repos/b/file", "touch /etc/x", "cat .env", "umount .env",
                       "mount -o remount,rw /", "mknod n c 1 3", "chmod 666 /dev/null"):
            self.cannot(script, "--deny", ".env")

    def test_root_cannot_write_the_kernels_settings(self):
        self.can("test -w /proc/self/comm; cat /proc/sys/kernel/core_pattern")
        self.assertEqual(self.can("find /proc/sys /proc/sysrq-trigger /proc/irq /sys/kernel -type f "
                                  "-writable 2>/dev/null || :"), "")
