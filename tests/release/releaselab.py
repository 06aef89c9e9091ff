"""What a program can observe of a release, and what a release stores, in a form that can be kept.

release_live.py records both from that release, and test_release.py holds today's crewrt to the record.
"""
import json
import os
import re
import shutil
import stat
from pathlib import Path

from cachelab import CacheLab
from lab import BUILD, CREWRT, FIXTURES, USER

RELEASE = FIXTURES / "release-0.1.0"
# The earlier release that is being tried, and where tests/upgrade builds it.
VERSION = os.environ.get("CREWRT_RELEASE", "0.1.0")
OLD = BUILD / ".old-release" / VERSION
EVERY_KEY = """
[match]
repo = a
agent = *
command = *
user = tester
[policy]
locked = no
[paths]
data-root = ${env:D}
cache-root = ${data_root}/cache
workspace = ${data_root}/repos/${repo}
[filesystem]
deny = ${workspace}/secret
deny = ${workspace}/absent
read = ${data_root}/repos/b
write = ${data_root}/out/${user}/${agent}
write = -/absent
protect = ${workspace}/fi*
device = -/dev/absent
copy = ~/notes
tmp-size = 64M
[file /run/greeting]
line = $$ ${json:cache} ${shell:inside:COLOUR}${if:inside:HOME}
[cache]
mode = keep
scope = repo
fallback = no
env = OWN_CACHE=own
override = OWN_DIR
path = own/bin
temp = own/tmp
max-idle = 40d
max-temp-age = 8d
max-size = 1G
[home]
scope = repo
skeleton = ${home}/skeleton
[git]
protect = yes
[environment]
keep = KEPT_*
set = COLOUR=green
unset = NO_UPDATE_NOTIFIER
[network]
mode = allowlist
allow = *.example.com
deny = closed.example.com:443
forward = 5432
publish = 18080:8080
upstream = none
[credential own]
from-env = OWN_KEY
url = https://api.example.com/v1
header = Authorization: Bearer
base-url-env = OWN_URL
placeholder-env = OWN_KEY
[credential filed]
from-file = ~/key
url = https://files.example.com
header = x-api-key
base-url-env = FILED_URL
[process]
nesting = no
timeout = 1h
max-processes = 500
max-open-files = 900
allow-syscall = perf_event_open
deny-syscall = chroot
"""
# The allowlist refuses this name without looking it up.
REFUSED = "curl -s http://refused.example.org/ >/dev/null"


class Upgrading:
    """Put before a lab, it makes the lab use the earlier release until upgrade() is called."""

    def setUp(self):
        super().setUp()
        self.old = self.program = self.root / "old/crewrt"
        self.old.parent.mkdir()
        for name in "crewrt", "crewrt-proxy":
            shutil.copy(OLD / name, self.old.parent)

    def argv(self, *options, **names):
        return [str(self.program), *super().argv(*options, **names)[1:]]

    def upgrade(self):
        self.program = CREWRT


class ReleaseLab(CacheLab):
    def setUp(self):
        super().setUp()
        self.state = self.data / f"state-v1-{USER.pw_uid}"
        self.env["PATH"] = "/opt/.bin:/usr/bin:/bin"

    def portable(self, value):
        """With marks in place of the lab's path and the uid."""
        text = json.dumps(value).replace(str(self.root), "@LAB@")
        return json.loads(text.replace(f"-v1-{USER.pw_uid}", "-v1-@UID@"))

    def local(self, value):
        text = json.dumps(value).replace("@LAB@", str(self.root))
        return json.loads(text.replace("@UID@", str(USER.pw_uid)))

    def printed(self, verb, *options, **more):
        return json.loads(self.ok(self.crewrt(verb, "--json", *options, **more)))

    def events(self, *words, **more):
        line = self.argv("--status-fd", "3", *words, **more)
        result = self.call(["sh", "-c", '"$@" 3>&1 >/dev/null', "sh", *line])
        events = [json.loads(line) for line in result.stdout.splitlines()]
        return {"status": result.returncode, "events": events}

    def inside(self, **more):
        lines = self.ok(self.crewrt("run", "env", **more)).splitlines()
        variables = dict(line.split("=", 1) for line in lines)
        return {**variables, "PATH": variables["PATH"].split(":")}

    def plan(self, *options, **more):
        """Without the rows that depend on what this machine has, or on how private copies are stored."""
        plan = self.explain(*options, **more)
        plan["mounts"] = [row for row in plan["mounts"]
                          if re.match(rf"{self.root}/|/(tmp|proc|dev|run/greeting)?$", row["path"])
                          and not row["path"].startswith(f"{self.state}/private/")]
        plan["skipped"] = [row for row in plan["skipped"] if row["path"].startswith(str(self.data))]
        return plan

    def observe_defaults(self):
        keys = {"ANTHROPIC_API_KEY": "invented", "OPENAI_API_KEY": "invented"}
        return {
            "inside": self.inside(network=None),
            "inside claude": self.inside(agent="claude", network=None, env=keys),
            "inside codex": self.inside(agent="codex", network=None, env=keys),
            "plan": self.plan("-v", network=None),
            "plan of codex": self.plan("--", "codex", agent=None, network=None, env=keys),
            "doctor": self.printed("doctor"),
            "exit": self.events("sh", "-c", "exit 7"),
            "signal": self.events("sh", "-c", "kill -TERM $$"),
            "time-out": self.events("--timeout", "1s", "sleep", "600"),
            "refusal": self.events("--write", "/absent", "true"),
            "not runnable": self.events("./file"),
            "not found": self.events("absent"),
            "warning": self.events("-o", "cache.fallback=yes", "-o", "paths.cache-root=/usr/absent", "true"),
        }

    def observe_every_key(self):
        self.host("mkdir ~/skeleton; touch secret ~/notes; echo invented >~/key; chmod 600 ~/key")
        self.env.update(OWN_KEY="invented", KEPT_ONE="1")
        self.policy(EVERY_KEY)
        questions = ("--path", "file", "--path", "secret", "--host", "www.example.com",
                     "--host", "example.org:22")
        flags = ("--workspace", self.ws, "--write", self.other, "--read", self.home / "notes", "--deny",
                 "file", "--protect", ".git", "--env", "A=b", "--allow-host", "example.net:22",
                 "--forward", "81", "--publish", "18082:82", "--timeout", "90s", "--policy", "/dev/null",
                 "--option", "process.nesting=yes", "--quiet", "--verbose")
        return {
            "plan of every key": self.plan(*questions, "--", "sh", network=None),
            "plan of every flag": self.plan(*flags, "--", "sh", network="allowlist"),
            "inside every key": self.inside(network=None),
            "file": self.can("cat /run/greeting", network=None),
            "denied": self.events("sh", "-c", REFUSED, network=None),
            "log": self.printed("log"),
            "suggestion": re.findall(r"^[^#\n].*", self.ok(self.crewrt("log", "--suggest")), re.M),
            "caches": self.entries(),
            "cache path": self.cache("path"),
            "check": self.crewrt("check").returncode,
            "check of an error": self.crewrt("check", self.policy("[none]\na = b\n", "bad")).returncode,
        }

    def observe(self):
        self.git_repo(self.ws)
        return self.portable({**self.observe_defaults(), **self.observe_every_key()})

    def stored(self):
        """The state and the caches. A row has the mode, and a file's text or a link's target."""
        rows = {}
        self.host("chmod -R u+rX $D")  # overlayfs closes its work folders
        for path in sorted([*self.state.rglob("*"), *self.store.rglob("*"), self.state, self.store]):
            mode = path.lstat().st_mode
            text = os.readlink(path) if stat.S_ISLNK(mode) else path.read_text() if path.is_file() else ""
            rows[str(path)] = f"{mode:o} {text}"
        return self.portable(rows)

    def restore(self, rows):
        for name, row in self.local(rows).items():
            path, (mode, text) = Path(name), row.split(" ", 1)
            mode = int(mode, 8)
            if not path.parent.exists():
                self.host(f"mkdir -p {path.parent}")
            if stat.S_ISLNK(mode):
                path.symlink_to(text)
            elif stat.S_ISDIR(mode):
                path.mkdir(stat.S_IMODE(mode))
            else:
                os.mknod(path, mode)
                if text:
                    path.write_text(text)
            os.lchown(path, USER.pw_uid, USER.pw_gid)
