"""The example policies with the real programs, against servers that demand the key."""
import argparse
import base64
import io
import re
import runpy
import subprocess
from pathlib import Path

import netlab
import netservers
from agentlab import CLAUDE, CODEX
from cachelab import PNPM, YARN
from keylab import KEY, LIST, LOOK_AROUND, SECRET
from lab import FIXTURES, SOURCE, needs
from pages import from_the_page

netlab.NAMES.update(dict.fromkeys(["git.example.com", "npm.example.com", "pypi.example.com", "api.github.com",
                                   "api.anthropic.com", "api.openai.com", "crates.example.com"],
                                  [netlab.FAR]))
SYSTEM_BUNDLE = "ssl/certs/ca-certificates.crt"
QUICK_JAVA = "JAVA_TOOL_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'"


def basic(user):
    return "Basic " + base64.b64encode(f"{user}:{SECRET}".encode()).decode()


class Guarded(netservers.Web):
    """Serves `server.routes` to whoever sends `server.key`."""

    def do_GET(self):
        body = b"".join(self.pieces())
        if self.headers["Authorization"] != self.server.key:
            return self.reply(b"{}", 401, WWW_Authenticate='Basic realm="private"')
        self.server.seen.append(self.command)
        self.serve(body)

    do_HEAD = do_POST = do_PUT = do_GET

    def serve(self, body):
        kind, reply = self.server.routes.get(self.path, ("application/json", b"{}"))
        self.reply(reply, Content_Type=kind)


class Git(Guarded):
    def serve(self, body):
        path, _, query = self.path.partition("?")
        env = {"GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "me", "REQUEST_METHOD": self.command,
               "PATH_INFO": path, "QUERY_STRING": query, "CONTENT_TYPE": self.headers["Content-Type"] or "",
               "GIT_PROJECT_ROOT": str(self.server.lab.root / "served")}
        backend = self.server.lab.spawn(["git", "http-backend"], env=env, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE)
        head, _, reply = backend.communicate(body)[0].partition(b"\r\n\r\n")
        self.reply(reply, **dict(line.split(": ", 1) for line in head.decode().splitlines()))


class Tools(netlab.NetLab):
    def setUp(self):
        super().setUp()
        self.env["SSL_CERT_FILE"] = self.ca
        # Every tool would parse the system's 150 authorities at each start.
        if Path("/etc", SYSTEM_BUNDLE).exists():
            self.replace_in_etc(SYSTEM_BUNDLE, Path(netlab.certificates().name, "untrusted.pem").read_text())

    def guarded(self, key, routes=None, handler=Guarded):
        server = self.far(443, handler, "right")
        server.key, server.routes, server.lab = key, routes, self
        return server

    def install(self, example, key=None):
        self.policy((SOURCE / "policy/examples" / example).read_text())
        if key:
            self.ok(self.crewrt("key set", key, input=SECRET))

    def unseen(self, script, *options, **more):
        """The script succeeds, and the value is nowhere inside afterwards."""
        result = self.sandbox(f"{script}; echo; echo ====; {LOOK_AROUND}", *options, **LIST, **more)
        out = self.ok(result)
        for form in (SECRET, basic("me")[6:], basic("__token__")[6:]):
            self.assertNotIn(form, out + result.stderr + str(self.log()))
        return out.partition("====")[0].strip()

    @needs("git")
    def test_git_clones_and_pushes(self):
        self.guarded(basic("me"), handler=Git)
        self.git_repo(self.other)
        self.host("for owner in acme other; do git clone -q --bare $D/repos/b $L/served/$owner/api.git; done")
        self.cannot("git clone https://git.example.com/acme/api.git", network="public")
        self.install("git-https.ini", "git")
        self.unseen("git clone -q https://git.example.com/acme/api.git; cd api;"
                    "head -c 2000000 /dev/urandom >big; git add big; git commit -qm pushed; git push -q")
        self.assertEqual(self.host("git -C $L/served/acme/api.git log -1 --format=%s"), "pushed")
        self.cannot("git clone https://git.example.com/other/api.git x", network="public")

    @needs("gh")
    def test_gh_with_the_token_of_its_login(self):
        self.guarded(KEY, {"/user": ("application/json", b'{"login": "me"}')})
        self.host("mkdir -p ~/.config/gh; cat >~/.config/gh/hosts.yml",
                  input=f"github.com:\n    oauth_token: {SECRET}\n    user: me\n")
        self.cannot("GH_TOKEN=x gh api user", network="public")
        self.install("gh.ini")
        self.assertEqual(self.unseen("gh api user --jq .login"), "me")

    def registry(self):
        make_routes = runpy.run_path(FIXTURES / "mock_registry.py")["make_routes"]
        self.host("""echo '{"name": "mine", "version": "1.0.0"}' >package.json""")
        self.install("npm-registry.ini", "npm")
        return self.guarded(KEY, make_routes(["left"], "https://npm.example.com"))

    @needs("npm")
    def test_npm_installs_and_cannot_publish(self):
        server = self.registry()
        publish = "npm publish --//npm.example.com/:_authToken=x"
        out = self.unseen(f"npm install -s --no-audit left; cat node_modules/left/index.js;"
                          f"{publish} 2>&1 || :")
        self.assertRegex(out, "(?s)left@1.0.0.*403")
        self.assertEqual(set(server.seen), {"GET"})
        self.can(publish, "-o", "credential.npm.method=PUT", **LIST)
        self.assertIn("PUT", server.seen)

    @needs("npm")
    def test_the_notice_about_a_scrubbed_token_works_when_followed(self):
        make_routes = runpy.run_path(FIXTURES / "mock_registry.py")["make_routes"]
        plain, near = self.far(8080, Guarded), self.near(Guarded)
        how = ("-o", "filesystem.scrubbed=~/.npmrc", "--allow-host", "npm.example.com", "--allow-host",
               "npm.example.com:8080", "--forward", near.port)
        for number, (server, url) in enumerate(((self.guarded(KEY), "https://npm.example.com"),
                                                (plain, "http://npm.example.com:8080"),
                                                (near, f"http://127.0.0.1:{near.port}"))):
            server.key, server.routes = KEY, make_routes([f"left{number}"], url)
            self.host("cat >~/.npmrc",
                      input=f"registry={url}/\n{url.split(':', 1)[1]}/:_authToken={SECRET}\n")
            install = f"npm install -s --no-audit --no-save left{number}"
            said = self.sandbox(install, *how, **LIST).stderr
            self.assertIn("401 or 403", said)
            self.assertNotIn(SECRET, said)
            self.policy(said[said.index("\n[credential"):])
            self.ok(self.crewrt("key set", re.search(r"crewrt key set (\S+)", said)[1], input=SECRET))
            self.unseen(install, *how)

    @needs("bun")
    def test_bun_installs(self):
        self.registry()
        self.assertIn('"left@1.0.0"', self.unseen("bun install left; cat node_modules/left/index.js"))

    @needs(PNPM, YARN, "node")
    def test_pnpm_and_yarn_install(self):
        self.registry()
        for tool in (PNPM, YARN):
            self.assertIn('"left@1.0.0"', self.unseen(f"{tool} add left; cat node_modules/left/index.js;"
                                                      "rm -r node_modules; echo {} >package.json"))

    @needs("cargo")
    def test_cargo_fetches(self):
        make_routes = runpy.run_path(FIXTURES / "mock_crates.py")["make_routes"]
        self.guarded(SECRET, make_routes("left", "https://crates.example.com"))
        self.install("cargo-registry.ini", "cargo")
        self.host("mkdir src; touch src/lib.rs; cat >Cargo.toml",
                  input='[package]\nname = "mine"\nversion = "1.0.0"\n'
                        '[dependencies]\nleft = { version = "1", registry = "acme" }\n')
        # Before 1.68, a sparse registry has to be asked for.
        self.unseen("RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true cargo fetch;"
                    "ls $CARGO_HOME/registry/cache/*/left-1.0.0.crate")

    @needs("pip3", "uv")
    def test_pip_and_uv_install(self):
        make_routes = runpy.run_path(FIXTURES / "mock_index.py")["make_routes"]
        self.guarded(basic("__token__"), make_routes("left", "https://pypi.example.com"))
        self.install("pip-index.ini", "pip")
        self.unseen("pip3 install -q --disable-pip-version-check --target lib left; test -f lib/left.py")
        self.unseen("uv pip install -q --target uv left; test -f uv/left.py")
        self.assertNotIn("denied", str(self.log()))

    @needs("java", "keytool")
    def test_java_trusts_the_authority_beside_its_own(self):
        self.guarded(KEY, {"/a": ("text/plain", b"private")})
        self.install("npm-registry.ini", "npm")
        self.host("cat >Get.java", input="""class Get {
            public static void main(String[] words) throws Exception {
                java.net.URI.create(words[0]).toURL().openStream().transferTo(System.out); }}""")
        aliases = f"{QUICK_JAVA} keytool -list -cacerts -storepass changeit | sed -n 's/, .*CertEntry.*//p'"
        inside = self.unseen(f"{QUICK_JAVA} java Get.java https://npm.example.com/a; echo; {aliases}")
        self.assertCountEqual(inside.splitlines(),
                              ["private", "crewrt-run", *self.host(aliases).splitlines()])

    @needs("java", "keytool")
    def test_the_manual_s_keytool_command_imports_the_authority(self):
        command = from_the_page("crewrt-keys.7", "keytool ")
        self.guarded(KEY, {})
        self.install("npm-registry.ini", "npm")
        store = "-keystore store -storepass changeit"
        self.assertIn("npm.example.com", self.unseen(
            f"{QUICK_JAVA} {command} -noprompt {store}; {QUICK_JAVA} keytool -list -v {store}"))

    def one_key_serves_two_repos(self, command, key, example, url):
        """Afterwards the example takes the key from a command instead."""
        handler = runpy.run_path(FIXTURES / "mock_model.py")["Handler"]
        self.far(443, handler, "right").args = argparse.Namespace(key=SECRET, run=[], log=io.StringIO())
        self.ok(self.crewrt("key set", key, input=SECRET))
        self.git_repo(self.ws)
        self.assertIn("MOCK DONE", self.ok(self.crewrt("run", "--", *command, agent=command[0], **LIST)))
        ask = f"curl -fsS {url} -d '{{\"model\": \"m\", \"messages\": [], \"input\": []}}'"
        self.assertIn("MOCK DONE", self.can(ask, repo="b", agent=command[0], cwd=self.other, **LIST))
        how = dict(agent=command[0], **LIST)
        self.assertNotIn(SECRET, self.can(LOOK_AROUND, **how))
        self.ok(self.crewrt("key remove", key))
        self.install(example)
        self.host("mkdir $L/bin; cat >$L/bin/pass; chmod +x $L/bin/pass", input="#!/bin/sh\necho $SAFE\n")
        env = {"PATH": f"{self.root}/bin:{self.env['PATH']}", "SAFE": SECRET}
        self.can(ask, env=env, **how)

    @needs("claude", "git")
    def test_claude(self):
        self.one_key_serves_two_repos(CLAUDE, "claude-oauth", "claude-key.ini",
                                      "https://api.anthropic.com/v1/messages -H x-api-key:$ANTHROPIC_API_KEY "
                                      "${CLAUDE_CODE_OAUTH_TOKEN:+--oauth2-bearer $CLAUDE_CODE_OAUTH_TOKEN}")

    @needs("codex", "git")
    def test_codex(self):
        self.one_key_serves_two_repos(CODEX, "openai", "codex-key.ini",
                                      "https://api.openai.com/v1/responses --oauth2-bearer $OPENAI_API_KEY")
