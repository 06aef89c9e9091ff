"""Scrubbed settings load in the real tools, and mean the same as outside but for the secrets."""
import json
import re

from agentlab import CLAUDE, AgentLab
from lab import needs

SECRET = "invented-secret"
HEX, RANDOM, KNOWN = "3f2a9c1e7b4d48a6951c0e8d2b7f6a35", "aB3dE5gH7jK9mN1pQ3sT5vW7", "ghp_inventedinvented"
FEED = f"https://example.com/_packaging/{HEX}/"
NOWHERE = "https://removed-by-crewrt.invalid/"


class Twins(AgentLab):
    def inside(self, script, warnings=(), **more):
        result = self.sandbox(script, **more)
        named = re.findall(r"crewrt: .*?/[^:]*: (\S+)", result.stderr)
        self.assertEqual(named, list(warnings), result.stderr)
        self.assertNotRegex(result.stdout + result.stderr, f"{SECRET}|{RANDOM}|{KNOWN}")
        return self.ok(result)

    @needs("git")
    def test_git(self):
        self.put("~", {"work.inc": "[user]\nemail = ann@work.example.com\n", ".gitconfig": f"""\
[user]
    name = "Ann O'Neil" ; {SECRET}
    email = ann@example.com
[includeIf "hasconfig:remote.*.url:git@example.com:acme/**"]
    path = work.inc
[url "https://x:{SECRET}@example.com/"]
    insteadOf = ex:
[alias]
    l = "log --format='%h # %s'" \\
        -3
    say = "!f() {{ echo \\"a\\tb\\" --token {SECRET} -v; }}; f"
[github] token = {SECRET}
[diff "a\\"]"]
    binary
"""})
        self.host("git init -q; git remote add origin git@example.com:acme/app")
        script = "git config --global --includes --list; git var GIT_AUTHOR_IDENT | cut -d'>' -f1"
        expected = [line.replace(SECRET, "''") for line in self.host(script).split("\n")
                    if not line.startswith(("url.", "github."))]
        self.assertEqual(self.inside(script, ["url.***.insteadOf"]).split("\n"), expected)
        self.assertIn("ann@work.example.com", expected[-1])

    @needs("npm")
    def test_npm(self):
        self.put("~", {".npmrc": f"registry={FEED}\n{FEED[6:]}:_authToken={SECRET}\nsave-exact = true ; a\n"
                                 f'init-author-name="Ann B"\n@a:registry=https://example.com/{RANDOM}/a/\n'})
        script = "npm config get registry save-exact init-author-name @a:registry"
        self.assertEqual(self.inside(script, ["@a:registry"]),
                         self.host(script).replace(f"https://example.com/{RANDOM}/a/", NOWHERE))

    @needs("npm")
    def test_a_registry_that_went_fails(self):
        self.put("~", {".npmrc": f"registry=https://example.com/{RANDOM}/\nfetch-retries=0\n"})
        self.assertIn(f"{NOWHERE}left failed", self.inside("npm view left 2>&1 && exit 1; :", ["registry"]))

    @needs("pip")
    def test_pip(self):
        self.put("~/.config/pip", {"pip.conf": f"""\
[global]
  index-url = https://me:{SECRET}@example.com/{HEX}/simple
  timeout: 60
  extra-index-url =
    https://a.example.com/simple
    https://example.com/{RANDOM}/simple
"""})
        script = "for key in index-url timeout extra-index-url; do pip config get global.$key; done"
        expected = self.host(script).replace(f"me:{SECRET}@", "")
        self.assertEqual(self.inside(script, ["global.extra-index-url"]).split(),
                         expected.replace(f"https://example.com/{RANDOM}/simple", NOWHERE).split())

    @needs("cargo")
    def test_cargo(self):
        self.put("~/.cargo", {"config.toml": f"""\
[alias]
v = ["version", "--verbose"]
[env]
MODE_OF = {{ value = "fast", force = true }}
API_KEY = {{ value = "{SECRET}" }}
[registries]
feed = {{ index = "{FEED}", token = "{SECRET}" }}
[source.crates-io]
replace-with = "own"
[source.own]
registry = "https://example.com/{RANDOM}/"
"""})
        script = "cargo v; cargo install --offline --registry feed left 2>&1 || :"
        self.assertEqual(self.inside(script, ["source.own.registry"]), self.host(script))
        self.assertIn("removed-by-crewrt.invalid", self.inside(
            "CARGO_NET_RETRY=0 cargo install left 2>&1 && exit 1; :", ["source.own.registry"]))

    @needs("codex")
    def test_codex(self):
        self.put("~/.codex", {"config.toml": f"""\
[apps.connector_{HEX}]
enabled = false
[apps.connector_{HEX[::-1]}]
enabled = true
[mcp_servers.local]
command = "tool"
args = ["--token", "{SECRET}", "-v"]
env = {{ LOG = "debug", API_TOKEN = "{SECRET}" }}
[mcp_servers.remote]
url = "https://example.com/{RANDOM}/mcp"
"""})
        script = "codex mcp get local --json 2>/dev/null"
        expected = json.loads(self.host(script).replace(SECRET, ""))
        del expected["transport"]["env"]["API_TOKEN"]
        self.assertEqual(json.loads(self.inside(script, ["mcp_servers.remote.url"], agent="codex")), expected)

    @needs("claude", "git")
    def test_claude(self):
        """claude ignores a whole file in which one member is not valid."""
        hooks = [{"type": "http", "url": f"https://example.com/{RANDOM}"},
                 {"type": "command", "command": KNOWN}, {"type": "prompt", "prompt": f"Say {KNOWN}"}]
        self.put("~/.claude", {"settings.json": {
            "permissions": {"deny": ["Bash(curl -u admin:*)"],
                            "allow": ["Bash", f"Bash(a --token {SECRET})"]},
            "env": {"NODE_OPTIONS": "--max-old-space-size=8192", "FEATURE": "fast", "MY_TOKEN": SECRET},
            "hooks": {"PreCompact": [{"hooks": hooks}]}}})

        def runs(command):
            return self.ok(self.agent(CLAUDE, env=self.keys("claude", command)))
        self.assertIn("<--max-old-space-size=8192 fast >", runs('echo "<$NODE_OPTIONS $FEATURE $MY_TOKEN>"'))
        self.assertIn("libcurl", runs("curl -u other --version"))
        self.assertIn("denied", runs("curl -u admin --version"))
