"""Real tools through the helper, each with an entry and without."""
import functools
import io
import runpy
from http.server import SimpleHTTPRequestHandler

from lab import FIXTURES, needs
from netlab import NetLab, allow
from netservers import Sshd

LIST = {"network": "allowlist"}
SSH = "ssh -i key -o UserKnownHostsFile=known -o BatchMode=yes"


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Tools(NetLab):
    def only_with(self, entry, script):
        """The refusal comes first, so that no cache can hide it."""
        self.cannot(script, *allow("example.org"), **LIST)
        self.assertIn(("denied", entry.partition(":")[0]), self.logged("verdict", "host"))
        return self.can(script, *allow(entry), **LIST)

    def registry(self):
        fixture = runpy.run_path(FIXTURES / "mock_registry.py")
        server = self.far(443, fixture["Handler"], "right")
        server.routes = fixture["make_routes"](["left", "tool,dep=left,files=200"], "https://www.example.com")
        server.log = io.StringIO()
        self.host("echo {} >package.json")
        return "export npm_config_registry=https://www.example.com NODE_EXTRA_CA_CERTS=$PWD/ca.pem; "

    def repository(self):
        self.host("git init -q -b main origin; cd origin; echo text >file; git add file; "
                  "git -c user.name=t -c user.email=t@example.com commit -qm first; git update-server-info")

    def sshd(self):
        self.host("ssh-keygen -qt ed25519 -N '' -f key; echo www.example.com $(cat key.pub) >known")
        self.far(22, Sshd).spawn = functools.partial(self.spawn, [
            "/usr/sbin/sshd", "-i", "-f", "/dev/null", "-h", self.ws / "key", "-o", "StrictModes=no",
            "-o", f"AuthorizedKeysFile={self.ws}/key.pub"])

    def test_curl_checks_the_certificate_itself(self):
        self.far(443, certificate="right"), self.far(444, certificate="misnamed")
        get = "curl -fsS --cacert ca.pem https://www.example.com"
        self.assertEqual(self.only_with("www.example.com", get + "/hello"), "hello")
        self.assertEqual(self.sandbox(get + ":444/hello", network="public").returncode, 60)

    @needs("node")
    def test_nodes_fetch(self):
        self.far(80), self.far(443, certificate="right")
        for scheme in ("http", "https"):
            code = f"fetch('{scheme}://www.example.com/hello').then(r => r.text()).then(console.log)"
            script = f'NODE_EXTRA_CA_CERTS=ca.pem node -e "{code}" | grep hello'
            self.assertEqual(self.only_with("www.example.com", script), "hello")

    @needs("bun")
    def test_bun(self):
        self.only_with("www.example.com", self.registry() + "bun add tool")
        self.assertTrue((self.ws / "node_modules/left/index.js").exists())

    @needs("npm")
    def test_npm(self):
        install = "npm install --no-audit --fetch-retries=0 --cafile ca.pem tool"
        self.only_with("www.example.com", self.registry() + install)
        self.assertTrue((self.ws / "node_modules/left/index.js").exists())

    @needs("java")
    def test_java_which_ignores_the_proxy_variables(self):
        self.far(80)
        (self.ws / "Get.java").write_text("""class Get {
            public static void main(String[] a) throws Exception {
            java.net.URI.create(a[0]).toURL().openStream().transferTo(System.out); } }""")
        script = "java Get.java http://www.example.com/hello"
        self.assertEqual(self.only_with("www.example.com", script), "hello")
        self.assertEqual(self.logged("via"), [("name",)])

    def test_git_over_https(self):
        self.repository()
        self.far(443, functools.partial(Files, directory=self.ws), "right")
        clone = "GIT_SSL_CAINFO=$PWD/ca.pem git clone -q https://www.example.com/origin/.git copy"
        self.assertEqual(self.only_with("www.example.com", clone + "; cat copy/file"), "text")

    @needs("ssh", "/usr/sbin/sshd")
    def test_ssh_and_git_over_it(self):
        self.sshd(), self.repository()
        self.assertEqual(self.only_with("www.example.com:22", f"echo hi | {SSH} www.example.com cat"), "hi")
        self.cannot(f"{SSH} www.example.com true", *allow("www.example.com"), **LIST)
        clone = f"GIT_SSH_COMMAND='{SSH}' git clone -q www.example.com:$PWD/origin copy; cat copy/file"
        self.assertEqual(self.can(clone, network="public"), "text")
