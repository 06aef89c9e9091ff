"""Version 1 of the store, as it lies on users' disks. Every later release must pass this unchanged."""
import fcntl
import os
import struct

from cachelab import CacheLab

BASE, OLD_BASE = "+base-0123456789abcdef", "+base-fedcba9876543210"
LONG_REPO, LONG_AGENT = "r" * 128, "a" * 128
LONG_KEY = f"{LONG_REPO}@{LONG_AGENT}"[:200] + "@c574a8becff67b1f"
STORED = {
    "acme+api/record": "crewrt cache 1\nacme/api\n\n",
    "acme+api/files/own": "api",
    "acme+api/layer-1/own": "layer",
    "acme+api/work-0/work/incompat/volatile/dirty": "",
    "acme+api/work-1/work/incompat/volatile/dirty": "",
    "acme@reviewer/record": "crewrt cache 1\nacme\nreviewer\n",
    "acme@reviewer/files/own": "reviewer",
    f"{LONG_KEY}/record": f"crewrt cache 1\n{LONG_REPO}\n{LONG_AGENT}\n",
    f"{LONG_KEY}/files/own": "long",
    f"{BASE}/record": "crewrt cache 1\n\n\n",
    f"{BASE}/files/shared": "base",
    f"{BASE}/files/deleted": "",
    f"{OLD_BASE}/record": "crewrt cache 1\n\n\n",
    f"{OLD_BASE}/files/shared": "old",
    "+trash/00112233aabbccdd/files/x": "",
    "+lock": "",
    "+evicted": "",
}
SHOW = "cd $CREWRT_CACHE; echo $(cat own) $(cat shared)"


class Version1(CacheLab):
    def setUp(self):
        super().setUp()
        self.host("umask 077;" + "".join(
            f"mkdir -p $S/{os.path.dirname(path)}; printf %s '{text}' >$S/{path};"
            for path, text in STORED.items()))
        self.host(f"cd $S; ln -s {BASE} +base; mknod acme+api/files/deleted c 0 0")
        os.utime(self.store / "acme@reviewer/record", (1e9, 1e9))

    def lock(self, path, kind, byte):
        """As another release would, which may be running at the same time."""
        file = open(self.store / path, "r+")
        self.addCleanup(file.close)
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, 0, byte, 1, 0))

    def test_it_is_listed(self):
        entries = self.entries()
        self.assertEqual([(entry["repo"], entry["agent"], entry["path"]) for entry in entries], [
            (repo, agent, f"{self.store}/{key}/files") for repo, agent, key in (
                (None, None, BASE), (None, None, OLD_BASE), ("acme/api", None, "acme+api"),
                ("acme", "reviewer", "acme@reviewer"), (LONG_REPO, LONG_AGENT, LONG_KEY))])
        self.assertEqual(entries[3]["last_use"], "2001-09-09T01:46:40Z")

    def test_runs_find_their_files(self):
        self.assertEqual(self.can(SHOW + "; test ! -e deleted", repo="acme/api"), "api base")
        self.policy("[cache]\nscope = agent\n")
        self.assertEqual(self.can(SHOW, repo="acme", agent="reviewer"), "reviewer base")
        self.assertEqual(self.can(SHOW, repo=LONG_REPO, agent=LONG_AGENT), "long base")

    def test_gc_knows_what_is_stale(self):
        self.cache("gc")
        left = self.host("cd $S; ls -d */record acme+api/layer-1; ls +trash", env={"LANG": "C"})
        self.assertEqual(left.split(), [
            f"{BASE}/record", "+base/record", "acme+api/layer-1", "acme+api/record", f"{LONG_KEY}/record"])

    def test_the_locks_mean_the_same(self):
        self.lock("acme@reviewer/record", fcntl.F_RDLCK, 0)
        self.lock(f"{OLD_BASE}/record", fcntl.F_RDLCK, 0)
        self.lock("acme+api/record", fcntl.F_WRLCK, 1)
        self.assertEqual(self.can(SHOW, repo="acme/api"), "layer base")
        self.cache("gc")
        self.assertEqual(len(self.entries()), 5)

    def test_the_same_is_written_today(self):
        self.cache("clean", "--all")
        self.ok(self.warm("true"))
        self.can("true", repo="acme/api")
        self.can("true", "-o", "cache.scope=agent", repo="acme", agent="reviewer")
        self.assertRegex(os.readlink(self.store / "+base"), r"^\+base-[0-9a-f]{16}$")
        for key, stored in (("+base", BASE), ("acme+api", "acme+api"), ("acme@reviewer", "acme@reviewer")):
            self.assertEqual((self.store / key / "record").read_text(), STORED[f"{stored}/record"])
        self.assertEqual(self.host("ls $S/acme+api").split(), ["files", "record", "work-0"])
