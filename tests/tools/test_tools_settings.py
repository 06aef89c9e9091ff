"""The package managers' own settings and downloads, each asked of the real program."""
import json
import platform
import tomllib
from pathlib import Path

from cachelab import PNPM, YARN, CacheLab
from lab import needs

MISE, PLAYWRIGHT = "/opt/.tools/conda/bin/mise", "/opt/.tools/node_modules/playwright-core/cli.js"
PRIVATE = "https://private.example.com/x/"
WITH_LOGIN = PRIVATE.replace("//", "//me:invented@")


class SettingsLab(CacheLab):
    def write(self, name, text):
        self.host('mkdir -p "${F%/*}"; cat >"$F"', input=text, env={"F": str(self.home / name)})

    def no_secret_inside(self):
        self.can("env >~/env; if grep -Rs invente[d] ~ $CREWRT_CACHE; then exit 1; fi")

    def arrives(self, name, text, script, expected=PRIVATE):
        self.write(name, text)
        self.assertIn(expected, self.inside(script))
        self.no_secret_inside()

    def arrives_under_xdg(self, name, text, script):
        """At the usual place, and then, in a new private home, where XDG_CONFIG_HOME says."""
        self.arrives(f".config/{name}", text, script)
        self.env["XDG_CONFIG_HOME"] = f"{self.home}/xdg"
        self.policy("[home]\nscope = run\n")
        self.arrives(f"xdg/{name}", text.replace("private", "moved"), script, "moved.example.com")


class Registries(SettingsLab):
    def installs_from_the_users_registry(self, name, text, command):
        url = "http://127.0.0.1:" + self.serve("mock_registry.py", "left")
        self.write(name, text.replace("URL", url))
        self.inside(f"echo {{}} >package.json; {command} left; ls node_modules/left", "--network", "host")
        self.no_secret_inside()

    @needs("npm")
    def test_npm(self):
        text = f"@acme:registry={PRIVATE}\n//private.example.com/:_authToken=invented\n"
        self.arrives(".npmrc", text, "npm config get @acme:registry")
        self.env["NPM_CONFIG_USERCONFIG"] = f"{self.home}/dots/npm"
        self.arrives("dots/npm", text.replace("acme", "b"), "npm config get @b:registry")

    @needs("npm", "node")
    def test_npms_global_file(self):
        """Debian's npm has a global file of its own, so the test reads what its prefix holds."""
        self.host("mkdir -p ~/node/bin; cp /bin/true ~/node/bin/node")
        self.env["PATH"] = f"{self.home}/node/bin:{self.env['PATH']}"
        script = "PATH=${PATH#*:}; npm --globalconfig $(npm prefix -g)/etc/npmrc config get registry"
        self.arrives("node/etc/npmrc", f"registry={WITH_LOGIN}\n", script)
        self.env["NPM_CONFIG_PREFIX"] = f"{self.home}/own"
        self.arrives("own/etc/npmrc", "registry=https://own.example.com/\n", script, "own.example.com")

    @needs(YARN, "node")
    def test_a_variable_that_stays_outside(self):
        self.env.update(TOKEN="invented", MIRROR=PRIVATE)
        self.arrives(".npmrc", f"@a:registry={PRIVATE}\n//private.example.com/:_authToken=${{TOKEN}}\n",
                     "yarn config get @a:registry")
        self.assertIn("${TOKEN}", self.inside("cat ~/.npmrc", "--env", "TOKEN"))
        self.write(".npmrc", "@a:registry=${MIRROR}\n")
        remedy = self.sandbox("true").stderr.split(" add ")[1].split()
        self.assertEqual(self.inside("yarn config get @a:registry", *remedy), PRIVATE)

    def test_authorities_that_a_file_names_come_with_it(self):
        certificate = "-----BEGIN CERTIFICATE-----\n"
        self.write("my certs/ca.pem", certificate)
        self.write("pip.crt", certificate)
        self.write("client.pem", certificate + "-----BEGIN PRIVATE KEY-----\ninvented\n")
        self.write("other.pem", "invented")
        self.write(".npmrc", f"cafile={self.home}/my certs/ca.pem\ncertfile=~/client.pem\nx=~/other.pem\n")
        self.write(".pip/pip.conf", "[global]\ncert: ~/pip.crt\n")
        self.inside("grep -q BEGIN ~/my*/ca.pem; grep -q BEGIN ~/pip.crt")
        self.no_secret_inside()
        self.cannot("grep BEGIN ~/pip.crt", "--deny", self.home / "pip.crt")

    @needs("cargo")
    def test_cargos_file_counts_once_for_a_project_in_the_home(self):
        self.write(".cargo/config.toml", '[alias]\nv = ["version"]\n')
        self.host("mkdir ~/project")
        self.ws = self.home / "project"
        self.assertEqual(self.inside("cargo v"), self.host("cargo v"))

    def test_settings_in_what_is_shown_whole(self):
        self.host("cd; mkdir -p ve/bin conda/bin conda/conda-meta tools; touch ve/pyvenv.cfg")
        self.env["PATH"] = f"{self.home}/ve/bin:{self.home}/conda/bin:{self.home}/tools:{self.env['PATH']}"
        files = dict.fromkeys(("ve/pip.conf", "conda/envs/a/pip.conf", ".nvm/versions/node/v1/etc/npmrc",
                               ".pyenv/versions/3/envs/a/pip.conf", ".asdf/installs/python/3/pip.conf",
                               ".local/share/mise/installs/node/1/etc/npmrc", "tools/.env",
                               "conda/etc/conda/activate.d/env_vars.sh"), f"A_URL={WITH_LOGIN}\n")
        files["conda/.condarc"] = f"channels: [{WITH_LOGIN}]\n"
        files["conda/conda-meta/state"] = json.dumps({"env_vars": {"A": "invented2", "A_URL": PRIVATE}})
        for name, text in files.items():
            self.write(name, text)
        self.assertEqual(self.inside(f"cd; grep -l {PRIVATE} {' '.join(files)}").split(), list(files))
        self.no_secret_inside()

    def test_settings_above_the_project(self):
        self.host("mkdir -p ~/work/a/b; cd ~/work; echo 3.9 >a/.python-version; echo invented >.env")
        self.ws = self.home / "work/a/b"
        self.arrives("work/.cargo/config.toml", f'[registries.a]\nindex = "{WITH_LOGIN}"\n',
                     "cat ../../.cargo/config.toml")
        self.can("grep 3.9 ../.python-version")
        self.cannot("grep 3.9 ../.python-version", "--deny", self.home / "work/a/.python-version")
        self.host("rm ~/work/.cargo/config.toml")
        self.can("test ! -e ../../.cargo/config.toml")

    def test_a_link_that_a_run_planted_above_the_project_shows_nothing(self):
        self.host("mkdir -p ~/work/a; echo invented >~/key")
        self.ws = self.home / "work"
        self.can("ln -s ~/key .nvmrc")
        self.ws = self.home / "work/a"
        self.no_secret_inside()

    def test_the_version_that_was_chosen_for_the_shell_holds(self):
        self.write("own/versions/3.9/x", "there")
        self.env.update(PYENV_ROOT=f"{self.home}/own", PYENV_VERSION="3.9")
        self.assertEqual(self.inside("cat $PYENV_ROOT/versions/$PYENV_VERSION/x"), "there")

    @needs("npm", "pip", "go")
    def test_variables(self):
        self.env.update(dict.fromkeys(("NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "GOPROXY"), WITH_LOGIN))
        self.assertEqual(self.inside("npm config get registry; echo $PIP_INDEX_URL; go env GOPROXY").split(),
                         [PRIVATE] * 3)
        self.no_secret_inside()

    @needs(PNPM)
    def test_pnpm(self):
        self.arrives_under_xdg("pnpm/config.yaml", f"registry: {WITH_LOGIN}\n", "pnpm config get registry")

    @needs(YARN, "node")
    def test_yarn(self):
        self.arrives(".yarnrc", f'registry "{PRIVATE}"\n"//private.example.com/:_authToken" invented\n',
                     "yarn config get registry")

    @needs("bun")
    def test_bun(self):
        self.installs_from_the_users_registry(
            ".bunfig.toml", '[install]\nregistry = { url = "URL", token = "invented" }\n', "bun add")

    @needs("pip")
    def test_pip(self):
        self.arrives_under_xdg("pip/pip.conf", f"[global]\nindex-url = {WITH_LOGIN}\n", "pip config list")

    @needs("uv")
    def test_uv(self):
        self.arrives_under_xdg("uv/uv.toml", f'[[index]]\nurl = "{WITH_LOGIN}"\ndefault = true\n',
                               "uv pip compile --offline --emit-index-url /dev/null")

    @needs("cargo")
    def test_cargo(self):
        text = f'[registries.acme]\nindex = "{PRIVATE}"\ntoken = "invented"\n'
        script = "cargo install --offline --registry acme left 2>&1 || :"
        self.write(".cargo/credentials.toml", 'token = "invented"\n')
        self.arrives(".cargo/config.toml", text, script, "could not find `left` in registry `acme`")
        self.env["CARGO_HOME"] = f"{self.home}/rust"
        self.arrives("rust/config.toml", text.replace("acme", "b"), script.replace("acme", "b"),
                     "could not find `left` in registry `b`")

    @needs("go")
    def test_go(self):
        self.arrives_under_xdg("go/env", f"GOPROXY={WITH_LOGIN},direct\n", "go env GOPROXY")

    @needs("mvn")
    def test_maven(self):
        """Java takes the home from passwd, whatever HOME says."""
        self.host("mkdir -p $L/elsewhere/.m2; echo '<settings/>' >$L/elsewhere/.m2/settings.xml")
        passwd = Path("/etc/passwd")
        self.addCleanup(passwd.write_text, passwd.read_text())
        passwd.write_text(passwd.read_text().replace("::/nonexistent:/bin/bash", f"::{self.home}:/bin/bash"))
        self.arrives(".m2/settings.xml",
                     "<settings>"
                     "<servers><server><id>acme</id><password>invented</password></server></servers>"
                     f"<mirrors><mirror><id>acme</id><mirrorOf>*</mirrorOf><url>{PRIVATE}</url></mirror>"
                     "</mirrors></settings>", "mvn --offline -X a:b:1:c || :")
        self.env["HOME"] = f"{self.root}/elsewhere"
        self.assertIn(PRIVATE, self.inside(f"cat {self.home}/.m2/settings.xml", repo="b"))
        self.no_secret_inside()

    @needs("gradle")
    def test_gradle(self):
        self.host("echo 'println mirror' >settings.gradle")
        self.write(".gradle/gradle.properties", f"mirror={PRIVATE}\nmirrorPassword=invented\n")
        self.write(".gradle/init.d/mirror.gradle", "allprojects {\n    ext.login = 'invented'\n}\n")
        result = self.sandbox("gradle --offline --no-daemon -q help")
        self.assertIn(PRIVATE, self.ok(result))
        self.assertIn("mirror.gradle stays hidden", result.stderr)
        self.no_secret_inside()


@needs(PNPM, "node")
class PnpmStore(SettingsLab):
    def setUp(self):
        super().setUp()
        self.online = self.registry("left", "right", "tool,bin", "once,bin")

    def test_outside_first(self):
        self.env["PNPM_HOME"] = f"{self.home}/.local/share/pnpm"
        self.env["PATH"] += f":{self.env['PNPM_HOME']}/bin"
        self.host("pnpm add left; pnpm add -g once")
        before = self.snapshot("~/.local")
        self.assertIn("once ran\ntool ran",
                      self.inside("pnpm add right; pnpm add -g tool; once; tool", *self.online))
        self.assertEqual(self.snapshot("~/.local"), before)
        self.host("grep -rqa right@1.0.0 $S")
        self.inside("pnpm remove left; rm -r node_modules; pnpm install --offline", *self.online)
        self.host("pnpm add tool")

    def test_inside_first(self):
        self.inside("pnpm add left", *self.online)
        self.host("pnpm add right")
        self.inside("pnpm add tool", *self.online)

    def test_a_store_that_was_filled_under_its_own_path_is_used(self):
        self.can("pnpm --store-dir $CREWRT_CACHE/pnpm-store add left", *self.online)
        for _ in "without a store on the host", "with one":
            self.inside("rm -r node_modules; pnpm install --offline; ls node_modules/left", *self.online)
            self.host("pnpm add right", cwd=self.other)


class Toolchains(SettingsLab):
    def test_rustups_folder_can_be_added_to(self):
        self.write(".rustup/toolchains/a/x", "a")
        self.inside("cp -r ~/.rustup/toolchains/a ~/.rustup/toolchains/b")
        self.assertEqual(self.inside("cat ~/.rustup/toolchains/*/x"), "aa")
        self.assertEqual(self.host("ls ~/.rustup/toolchains"), "a")

    def test_rustup_does_not_update_itself(self):
        rest = 'version = "12"\n[overrides]\n"/src/auth-key" = "nightly"\n'
        for own in ("", 'auto_self_update = "enable"\n'):
            self.write(".rustup/settings.toml", own + rest)
            self.assertEqual(tomllib.loads(self.inside("cat ~/.rustup/settings.toml")),
                             {**tomllib.loads(rest), "auto_self_update": "disable"})

    @needs("uv")
    def test_uvs_pythons(self):
        def python(folder, patch):
            top = f"{folder}/cpython-{version}.{patch}-linux-{platform.machine()}-gnu"
            return f"mkdir -p {top}/bin; cp /usr/bin/python3 {top}/bin/python{version}; ln -s /usr/lib {top};"
        version = self.host("/usr/bin/python3 -V").split()[1].rsplit(".", 1)[0]
        listing = "uv python list --offline --only-installed"
        self.inside(python("$UV_PYTHON_INSTALL_DIR", 1))
        self.assertIn("/uv-python/cpython", self.inside(listing + " --managed-python"))
        self.host(python("~/.local/share/uv/python", 2))
        find = "uv python find --managed-python"
        self.assertEqual(self.inside(find), self.host(find))
        self.assertIn("/uv-python/cpython", self.inside(python("$(uv python dir)", 3) + listing))
        self.assertEqual(len(self.host("ls ~/.local/share/uv/python").split()), 1)

    @needs(MISE)
    def test_mise(self):
        self.env["PATH"] = f"{self.home}/.local/share/mise/shims:{self.env['PATH']}"
        self.write(".config/mise/config.toml", '[tools]\nzig = "0.1.0"\n[env]\nAPI_TOKEN = "invented"\n'
                   "[settings]\noffline = true\n")
        self.write(".local/share/mise/installs/zig/0.1.0/bin/zig", "#!/bin/sh\necho one\n")
        self.host("printf '[env]\\nFROM = \"project\"\\n' >mise.toml; mise trust;"
                  "chmod +x ~/.local/share/mise/installs/zig/*/bin/zig; mise reshim")
        self.assertEqual(self.inside("zig; mise exec -- printenv FROM").split(), ["one", "project"])
        self.inside("mkdir -p own/bin; cp /bin/echo own/bin/zig;"
                    "mise link zig@0.2.0 own; mise use -g zig@0.2.0")
        self.assertEqual((self.inside("zig two"), self.host("zig two")), ("two", "one"))
        self.no_secret_inside()

    @needs(PLAYWRIGHT, "node")
    def test_playwrights_browsers(self):
        ask = "node -p " + json.dumps(f"require('{PLAYWRIGHT[:-7]}').chromium.executablePath()")
        browser = self.host(ask)
        self.write(browser, "browser")
        self.write(".cache/ms-playwright/mcp-chrome/Cookies", "invented")
        script = f"cat $({ask}); mkdir $XDG_CACHE_HOME/ms-playwright/firefox-1"
        self.assertEqual(self.inside(script), "browser")
        self.no_secret_inside()

    @needs("go")
    def test_go_installs_for_another_platform(self):
        self.host("go mod init example.com/hello; printf 'package main\\nfunc main() {}' >main.go")
        self.assertIn("/files/bin/windows_amd64/hello.exe",
                      self.inside("GOOS=windows GOARCH=amd64 go install -n . 2>&1 | tail -3"))
        self.inside("go install .; hello")
