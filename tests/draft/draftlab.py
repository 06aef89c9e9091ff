"""A lab for drafts. The draft is named d unless a test says otherwise."""
import json
import os
import stat
import subprocess

from lab import USER, wait_for
from repolab import RepoLab

D = ("--draft", "d")


def picture(top, skip=(b".git",)):
    """Each folder, file and link below the top, by path: its type, its mode and what it holds."""
    found = {}
    for entry in os.scandir(os.fsencode(top)):
        mode = entry.stat(follow_symlinks=False).st_mode
        if entry.name.lower() in skip:
            continue
        if stat.S_ISDIR(mode):
            found[entry.name] = ("folder", stat.S_IMODE(mode), None)
            found |= {entry.name + b"/" + path: item for path, item in picture(entry.path, skip).items()}
        elif stat.S_ISLNK(mode):
            found[entry.name] = ("link", 0, os.readlink(entry.path))
        elif stat.S_ISREG(mode):
            with open(entry.path, "rb") as file:
                found[entry.name] = ("file", stat.S_IMODE(mode), file.read())
        else:
            found[entry.name] = ("special", 0, None)
    return found


class DraftLab(RepoLab):
    def setUp(self):
        super().setUp()
        self.drafts = self.data / f"state-v1-{USER.pw_uid}/drafts"
        self.dropped = self.drafts.parent / "dropped"
        self.tree = self.drafts / "a/d/tree"

    def draft(self, verb, *arguments, **more):
        return self.crewrt(f"draft {verb}", *arguments, agent=None, **more)

    def rows(self, *arguments, name="d", **more):
        return json.loads(self.ok(self.draft("diff", "--json", name, *arguments, **more)))

    def changes(self, *arguments, **more):
        return {row["path"]: row["change"] for row in self.rows(*arguments, **more)}

    def apply(self, *arguments, **more):
        return self.ok(self.draft("apply", "d", *arguments, **more))

    def apply_is_refused(self, *arguments, naming):
        before = picture(self.ws)
        result = self.draft("apply", "d", *arguments)
        self.assertEqual(result.returncode, 125, result.stderr)
        self.assertIn(naming, result.stderr)
        self.assertEqual(picture(self.ws), before)

    def update(self, **more):
        return self.ok(self.draft("update", "d", **more))

    def left(self, **more):
        """The changes and commits of each draft."""
        rows = json.loads(self.ok(self.draft("list", "--json", **more)))
        return [(row["changes"], row["commits"]) for row in rows]

    def discard(self, *names):
        """Drops drafts for good, and waits until they have left the disk."""
        self.ok(self.draft("drop", "--now", *names))
        wait_for(lambda: not os.listdir(self.dropped))

    def let_git_find_drafts(self):
        self.host("mkdir -p ~/.config/crewrt;"
                  r"printf '[paths]\ndata-root = %s\n' $D >~/.config/crewrt/50-root.ini")

    def small_disk(self, path, size):
        self.host(f"mkdir -p {path}")
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=0700", "disk", path], check=True)
        self.addCleanup(subprocess.run, ["umount", "-l", path], check=True)
        os.chown(path, USER.pw_uid, USER.pw_gid)


class MergeLab(DraftLab):
    def setUp(self):
        super().setUp()
        self.host("seq 40 >list; echo '*.o' >.gitignore; git add -A; git commit -qm list")
        self.let_git_find_drafts()

    def words(self):
        return self.host("grep '[a-z<]' list || true").split()
