"""crewrt doctor, on hosts that are broken in each way that can be staged; run must say the same."""
import errno
import json
import re

from lab import CREWRT, NO_LEAK_CHECK, Lab, needs

# Arguments: an errno, the system calls that get it, and a command.
FILTER = """
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
for name in sys.argv[2].split():
    call = seccomp.seccomp_syscall_resolve_name(name.encode())
    assert seccomp.seccomp_rule_add(rules, 0x50000 | int(sys.argv[1]), call, 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""
MASK = "mount --bind /dev/null /proc/uptime"


def filtered(code, calls):
    return ["python3", "-c", FILTER, code, calls]


def in_container(script, then=""):
    """As root of new user and mount namespaces, so that the change stays in them."""
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{script}; exec {then} "$@"', "sh"]


class Doctor(Lab):
    def features(self, *options, host=(), status=0, program=CREWRT):
        result = self.call([*host, program, *self.argv("--json", *options, verb="doctor")[1:]])
        self.assertEqual((result.returncode, result.stderr), (status, ""), result.stdout)
        report = json.loads(result.stdout)
        self.assertEqual(report["ok"], status == 0)
        return {item["name"]: f"{item['status']}: {item['detail']}" for item in report["features"]}

    def diagnosed(self, host, cause):
        self.assertRegex(self.features(host=host, status=125)["sandbox"], f"^failed: .*{cause}")
        result = self.call([*host, *self.argv("echo", "started")])
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertRegex(result.stderr, f"^crewrt: .*{cause}")

    def test_a_sound_host(self):
        features = self.features()
        self.assertEqual(list(features), ["kernel", "landlock", "policy", "state", "sandbox", "privileges",
                                          "seccomp", "sockets", "cache", "overlayfs", "network"])
        for name in set(features) - {"landlock", "overlayfs", "sockets"}:
            self.assertRegex(features[name], "^ok: ")
        self.assertIn(f"{self.data}/cache", features["cache"])
        self.assertRegex(self.ok(self.crewrt("doctor")), "(?m)^ok +sandbox +namespaces")
        as_root = self.features(host=in_container("true"))
        self.assertEqual({**as_root, "state": ""}, {**features, "state": ""})

    def test_it_works_from_anywhere_and_leaves_no_cache_or_workspace(self):
        for cwd in ("/", self.home):
            self.ok(self.call([*in_container("mkdir -p $L/tmp; mount --bind $L/tmp /tmp"), CREWRT, "doctor"],
                              cwd=cwd))
        self.assertEqual(self.host("find $L -name '*doctor*'"), "")

    def test_a_required_draft_and_a_credential_are_no_obstacle(self):
        self.host("echo invented >$L/key")
        self.policy(f"[draft]\nname = d\n[credential c]\nfrom-file = {self.root}/key\n"
                    "url = https://api.example.com\nuser = me\n")
        self.assertRegex(self.features()["network"], "^ok: ")
        self.assertEqual(self.crewrt("check", "--strict").stderr, "")
        self.assertEqual(json.loads(self.ok(self.crewrt("draft list", "--json"))), [])

    def test_a_runner_s_locked_policy_is_no_obstacle(self):
        self.policy(f"[policy]\nlocked = yes\n[paths]\ndata-root = {self.data}\n"
                    "workspace = ${data_root}/repos/${repo}/tree\n[filesystem]\nwrite = ${workspace}/out\n"
                    "write = ${data_root}/notes/${repo}\n[network]\nmode = none\n")
        self.assertRegex(self.features()["network"], "^ok: .*does not use it")
        self.assertFalse((self.data / "notes").exists())

    def test_a_full_disk_under_the_state(self):
        small = "mount -t tmpfs -o size=1m none $D"
        elsewhere = ("-o", f"paths.cache-root={self.root}/cache")
        self.assertRegex(self.features(*elsewhere, host=in_container(small))["state"], "^ok: ")
        full = in_container(f"{small}; head -c 1M /dev/zero >$D/filler")
        self.assertRegex(self.features(*elsewhere, host=full, status=125)["state"], "^failed: .*No space")

    def test_whether_the_host_s_sockets_are_closed(self):
        features = self.features()
        abi = re.search(r"ABI (\d+)", features["landlock"])
        self.assertRegex(features["sockets"], "^ok: .*closed" if abi and int(abi[1]) >= 9 else "^limited: ")
        self.assertRegex(self.features("-o", "process.nesting=yes")["sockets"], "^limited: .*are open")
        without = filtered(errno.ENOSYS, "landlock_create_ruleset")
        self.assertRegex(self.features(host=without)["sockets"], "^limited: .*ABI 9")

    def test_a_bad_policy(self):
        self.policy("[x]\n")
        self.assertRegex(self.features(status=125)["policy"], "^failed: .*50-test.ini:1: ")

    def test_a_cache_root_that_cannot_be_used(self):
        self.host("touch $D/cache")
        self.assertRegex(self.features()["cache"], f"^limited: .*throwaway.*{self.data}/cache")
        self.assertIn("cache.fallback", self.features("-o", "cache.fallback=no", status=125)["sandbox"])
        unrelated_warning = ("-o", "policy.locked=yes")
        self.assertRegex(self.features("-o", "cache.mode=throwaway", *unrelated_warning)["cache"], "^ok: ")

    def test_a_cache_root_that_cannot_hold_an_overlay(self):
        host = in_container("mkdir $D/cache; mount -t ramfs none $D/cache")
        self.assertRegex(self.features(host=host)["overlayfs"], "^limited: ")

    def test_a_cache_root_that_is_itself_an_overlay(self):
        host = in_container("mkdir $D/cache $L/l $L/u $L/w; mount -t overlay none $D/cache "
                            "-o userxattr,lowerdir=$L/l,upperdir=$L/u,workdir=$L/w")
        if self.features()["overlayfs"].startswith("ok"):
            self.host("rm -r $D/cache")
            self.assertRegex(self.features(host=host)["overlayfs"], "^limited: .*volume")
        else:
            self.skipTest("overlayfs cannot be used here")

    def test_a_helper_that_does_not_start(self):
        self.host(f"cp {CREWRT} $L; cp /bin/false $L/crewrt-proxy")
        self.assertRegex(self.features(program=self.root / "crewrt", status=125)["network"],
                         "^failed: .*crewrt-proxy")

    def test_no_landlock(self):
        host = filtered(errno.ENOSYS, "landlock_create_ruleset")
        self.assertRegex(self.features(host=host)["landlock"], "^limited: .*lsm=")

    def test_namespaces_switched_off(self):
        for kind in ("user", "mnt", "net", "pid"):
            with self.subTest(kind):
                self.diagnosed(in_container(f"echo 0 >/proc/sys/user/max_{kind}_namespaces"),
                               f"sysctl -w user.max_{kind}_namespaces=")

    def test_namespaces_used_up(self):
        self.diagnosed(in_container("echo 1 >/proc/sys/user/max_user_namespaces", "unshare --map-root-user"),
                       "limit on user namespaces")

    def test_a_masked_proc(self):
        self.diagnosed(in_container(MASK), "/proc are masked.*process.proc = host.*systempaths")
        self.features("-o", "process.proc=host", host=in_container(MASK))

    def test_every_obstacle_is_named_once(self):
        def failed(*options, host):
            return {name: text for name, text in self.features(*options, host=host, status=125).items()
                    if text.startswith("failed")}
        self.env.update(NO_LEAK_CHECK)
        no_mounts = filtered(errno.EPERM, "mount fsopen open_tree move_mount mount_setattr")
        host = [*in_container(f"{MASK}; echo 0 >/proc/sys/user/max_net_namespaces"), *no_mounts]
        for options, masks in (((), 1), (("-o", "process.proc=host"), 0)):
            said = str(failed(*options, host=host))
            counts = [said.count(words) for words in ("seccomp.json", "sysctl -w user.max_net", "are masked")]
            self.assertEqual(counts, [1, 1, masks], said)
        self.assertEqual(list(failed(host=no_mounts)), ["sandbox"])
        self.assertEqual(list(failed(host=in_container(MASK))), ["sandbox"])
        self.policy("[x]\n")
        self.assertEqual(list(failed(host=no_mounts)), ["policy", "filter"])

    def test_a_container_s_seccomp_profile(self):
        self.env.update(NO_LEAK_CHECK)
        for calls in ("clone clone3 unshare", "mount fsopen open_tree move_mount mount_setattr"):
            with self.subTest(calls):
                self.diagnosed(filtered(errno.EPERM, calls), "seccomp filter.*seccomp.json")

    def test_inside_crewrt(self):
        result = self.crewrt("run", CREWRT, "run", "true")
        self.assertEqual(result.returncode, 125)
        self.assertIn("process.nesting = yes", result.stderr)

    def test_an_old_kernel(self):
        for calls in ("mount_setattr", "mount_setattr openat2 close_range fsopen open_tree move_mount"):
            with self.subTest(calls):
                host = filtered(errno.ENOSYS, calls)
                self.assertRegex(self.features(host=host, status=125)["kernel"], "^failed: .*Linux 5.12")
                self.diagnosed(host, "Linux 5.12")

    def test_systemd_s_restrict_suid_sgid(self):
        self.diagnosed(filtered(errno.ENOSYS, "openat2"), "hides openat2.*RestrictSUIDSGID")
        self.can("true")
        self.diagnosed(filtered(errno.ENOSYS, "openat2"), "hides openat2.*RestrictSUIDSGID")

    def test_systemd_s_proc_subset(self):
        host = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "sh", "-ec",
                'mount -t proc -o subset=pid none /proc; exec "$@"', "sh"]
        self.diagnosed(host, "ProcSubset")

    @needs("chroot")
    def test_a_chroot(self):
        self.diagnosed(in_container("mkdir -p $L/jail; mount --rbind / $L/jail",
                                    "/usr/sbin/chroot $L/jail env -C $W"), "chroot")
