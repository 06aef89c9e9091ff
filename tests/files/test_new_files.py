"""[file PATH] in a folder of the host's, which must look as it did apart from the new file."""
import shlex

from lab import AS_USER, Lab, needs_root

LISTING = "find /etc -mindepth 1 -path /etc/made -prune -o -printf '%p %y %m %l\\n' 2>/dev/null | sort"
MOUNTS = "grep -c ' /etc[ /]' /proc/self/mountinfo"


class NewFiles(Lab):
    def add(self, path, more=""):
        self.policy(f"[file {path}]\nline = made\n{more}")
        self.assertEqual(self.can(f"cat {path}"), "made")

    def test_one_under_etc_takes_one_more_mount(self):
        listing, mounts = self.can(LISTING), int(self.can(MOUNTS))
        self.add("/etc/made/deep/file")
        self.assertEqual((self.can(LISTING), int(self.can(MOUNTS))), (listing, mounts + 1))
        for script in ("touch /etc/new", "touch /etc/made/new", "echo >>/etc/made/deep/file",
                       "rm /etc/passwd"):
            self.cannot(script)

    def test_one_with_no_line_left_is_empty(self):
        self.policy("[file /etc/made/file]\nline = ${inside:UNSET}\n")
        self.assertEqual(self.can("wc -c </etc/made/file"), "0")

    def test_a_folder_in_which_the_run_makes_its_data_root_keeps_its_files(self):
        self.host("mkdir -p $L/top/a; touch $L/top/a/keep")
        self.policy(f"[filesystem]\nread = {self.root}/top\n[file {self.root}/top/new]\nline = made\n")
        for _ in range(10):  # init and the launcher work side by side here
            self.host("rm -rf $L/top/a/data")
            self.assertEqual(self.can("ls $L/top/a", "--data-root", self.root / "top/a/data"), "data\nkeep")

    def test_other_rules_hold_beside_it(self):
        self.add("/etc/made/file", "[filesystem]\ndeny = /etc/group\ndeny = /etc/skel\n")
        self.assertEqual(self.can("grep -c ^tester /etc/passwd; ls -A /etc/skel"), "1")
        self.cannot("cat /etc/group")

    @needs_root
    def test_a_mount_in_etc_shows_and_what_it_covers_does_not(self):
        self.host("mount -t tmpfs tmpfs /etc/skel; echo mounted >/etc/skel/file", as_user=[])
        self.addCleanup(self.host, "umount /etc/skel", as_user=[])
        listing = self.can(LISTING)
        self.add("/etc/made/file", "[filesystem]\ndeny = /etc/group\n")
        self.cannot("cat /etc/group")
        self.add("/etc/made/file")
        self.assertEqual(self.can(LISTING), listing)
        self.cannot("touch /etc/skel/new")
        as_root = self.sandbox("ls -A /etc/skel", "--data-root", self.root / "roots", as_user=[])
        self.assertEqual(self.ok(as_root), "file")

    def test_elsewhere_the_hosts_later_changes_show(self):
        self.host("mkdir -p $L/opt/sub; echo 1 >$L/opt/sub/f; ln -s sub/f $L/opt/link")
        self.add(f"{self.root}/opt/file")
        run = self.running("grep 1 $L/opt/link; read x; cat $L/opt/link")
        self.host("sed -i s/1/2/ $L/opt/sub/f")
        self.assertEqual(self.ok(self.finish(run)), "2")

    def test_at_the_root(self):
        self.add("/made/file")
        self.can("echo more >>file; touch /tmp/f")
        self.cannot("cat $D/repos/b/file")


class FirstRows(Lab):
    """Init builds some mounts before the plan is finished. With the host's network it starts afresh."""

    def mounts(self, **more):
        return sorted(self.can("cut -d ' ' -f 5,6 /proc/self/mountinfo", **more).splitlines())

    def test_they_are_the_mounts_that_a_fresh_start_makes(self):
        self.assertEqual(self.mounts(network="none"), self.mounts(network="host"))

    def test_one_that_the_plan_wants_otherwise_is_not_kept(self):
        self.policy("[file /var/crewrt-test]\nline = new\n")
        self.assertEqual(self.can("cat /var/crewrt-test; ls -A /var/log"), "new")
        self.assertEqual(self.mounts(network="none"), self.mounts(network="host"))

    @needs_root
    def test_a_denied_top_folder_in_which_something_built_in_shows(self):
        self.policy("[filesystem]\ndeny = /run\n")
        run = self.line() + "ls /run"
        script = f"mount -t tmpfs run /run; mkdir /run/current-system /run/other; {shlex.join(AS_USER)} {run}"
        self.assertEqual(self.ok(self.call(["unshare", "-m", "sh", "-ec", script], as_user=[])),
                         "current-system")

    def test_a_data_root_that_is_yet_to_be_made_in_a_system_folder(self):
        for number in range(10):
            self.can("true", "--data-root", self.root / f"new-{number}/data", "--workspace", self.ws)
