"""Each package manager does one job outside and inside, in a home that holds the project."""
import zipfile

from cachelab import PNPM, CacheLab
from lab import needs

VERSIONS = "/opt/.tools/versions/node_modules/.bin"
ONLINE, FROM_HOST = ("--network", "host"), ("-o", "cache.from-host=yes")


class Twins(CacheLab):
    def setUp(self):
        super().setUp()
        self.host("mkdir -p ~/src/app")
        self.ws = self.home / "src/app"

    def twins(self, script, *options):
        outside = self.host(script)
        self.assertEqual(self.inside(script, *options), outside)
        return outside

    def from_host(self, script, folder):
        """It works in a new repo with no network, but only on the user's cache, which stays as it is."""
        before = self.snapshot(folder)
        self.inside(script, *FROM_HOST, repo="new")
        self.assertEqual(self.snapshot(folder), before)


class Variables(Twins):
    @needs("npm", PNPM, f"{VERSIONS}/pnpm", "uv", "pip", "go")
    def test_the_effective_settings_are_the_same(self):
        self.env.update(npm_config_ignore_scripts="true", NPM_CONFIG_BEFORE="2020-01-01", GOFLAGS="-mod=mod",
                        pnpm_config_minimum_release_age="1440", YARN_ENABLE_SCRIPTS="0", CGO_ENABLED="0",
                        UV_EXCLUDE_NEWER="2020-01-01", PIP_REQUIRE_HASHES="1", PIP_ONLY_BINARY=":all:")
        said = self.twins(f"npm config get ignore-scripts before; pnpm config get minimumReleaseAge;"
                          f"{VERSIONS}/pnpm config get ignore-scripts; go env GOFLAGS CGO_ENABLED;"
                          f"{VERSIONS}/yarn config get enableScripts; "
                          "pip config list | grep -v version-check;"
                          "uv pip list --show-settings | grep -o 2020-01-0.")
        for part in ("scripts=true", "2020", "1440\ntrue\n-mod=mod\n0\nfalse", "require-hashes", ":all:"):
            self.assertIn(part, said)

    @needs("node")
    def test_a_file_that_node_must_load_comes_along(self):
        self.host("echo 'console.log(\"loaded\")' >~/hook.js")
        self.env.update(NODE_OPTIONS=f"--require {self.home}/hook.js", NODE_ENV="test")
        self.assertEqual(self.twins("node -p process.env.NODE_ENV"), "loaded\ntest")

    def test_explain_names_what_does_not_pass(self):
        self.env.update(NPM_TOKEN="invented", npm_config__authToken="invented", RUST_LOG="debug")
        self.assertEqual(self.explain()["not_passed"], ["NPM_TOKEN", "S", "npm_config__authToken"])
        said = self.ok(self.crewrt("explain"))
        self.assertIn("Not passed; add --env NAME\n  NPM_TOKEN\n", said)
        self.assertNotIn("invented", said)

    def test_a_registry_whose_path_holds_a_token_fails(self):
        plain = "https://example.com/3f2a9c1e-7b4d-4e8a-9c1f-2d5e6a7b8c9d/simple/"
        secret = "https://example.com/Xk7Qp2Lm9Vz4Rt8Bn3Wc6Yd1/simple/"
        for name in ("PIP_INDEX_URL", "UV_EXTRA_INDEX_URL", "npm_config_registry", "GOPROXY",
                     "CARGO_REGISTRIES_A_INDEX"):
            self.assertEqual(self.inside(f"echo ${name}", env={name: plain}), plain)
            result = self.sandbox(f"echo ${name}", env={name: secret})
            self.assertIn(".invalid/", self.ok(result))
            self.assertNotIn("Xk7Q", result.stdout + result.stderr)
            remedy = result.stderr.split()[-2:]
            self.assertEqual(self.inside(f"echo ${name}", *remedy, env={name: secret}), secret)

    def test_a_relative_cache_is_no_error(self):
        names = ("npm_config_cache", "GOMODCACHE", "YARN_GLOBAL_FOLDER", "BUN_INSTALL")
        self.can("touch $GOMODCACHE/x; ls $CREWRT_CACHE/go/x", *FROM_HOST, env=dict.fromkeys(names, "here"))


@needs("node")
class JavaScript(Twins):
    def setUp(self):
        super().setUp()
        self.registry("left", "right", "tool,bin,dep=left")
        self.host("echo {} >package.json")

    def shares_node_modules(self, pnpm):
        self.host(f"{pnpm} add left; touch node_modules/mark")
        self.inside(f"{pnpm} add right", *ONLINE)
        self.host(f"{pnpm} install; ls node_modules/mark node_modules/right; grep -rqa right@1.0.0 $S;"
                  "test ! -e .pnpm-store")
        self.host(f"rm -r node_modules; {pnpm} install")
        self.from_host(f"rm -r node_modules; {pnpm} install --offline; ls node_modules/left/", "~/.local")

    @needs(PNPM)
    def test_the_latest_pnpm(self):
        self.shares_node_modules(PNPM)

    @needs(f"{VERSIONS}/pnpm")
    def test_pnpm_10(self):
        self.shares_node_modules(f"{VERSIONS}/pnpm")
        self.host("mkdir -p ~/xdg/pnpm; echo save-prefix=~ >~/xdg/pnpm/rc")
        self.policy("[home]\nscope = run\n")
        self.env["XDG_CONFIG_HOME"] = f"{self.home}/xdg"
        self.twins(f"{VERSIONS}/pnpm store path; {VERSIONS}/pnpm config get save-prefix")

    @needs(f"{VERSIONS}/yarn")
    def test_yarn_pnp(self):
        yarn = f"{VERSIONS}/yarn"
        self.host("printf 'npmRegistryServer: %s\\nunsafeHttpWhitelist: [127.0.0.1]\\n"
                  "npmMinimalAgeGate: 0\\n' $npm_config_registry >~/.yarnrc.yml")
        made = self.inside(f"{yarn} add tool >&2; node -r ./.pnp.cjs -e 'require(\"tool\")';"
                           "cksum .pnp.cjs", *ONLINE)
        self.assertEqual(self.host(f"{yarn} >&2; cksum .pnp.cjs"), made)
        self.from_host(f"{yarn} --immutable; {yarn} tool", "~/.yarn")

    @needs("npm")
    def test_npm(self):
        self.host("npm install --no-audit tool")
        self.assertIn("up to date", self.inside("npm install --offline --no-audit"))
        self.from_host("npm ci --offline; node_modules/.bin/tool; test $(find $npm_config_cache/_cacache"
                       " -path '*/index*' -type f | wc -l) = 0", "~/.npm")

    @needs("bun")
    def test_bun(self):
        cache = "$BUN_INSTALL/install/cache"
        self.host("bun add tool; cd ~/.bun/install/cache; mkdir 12.git; echo invented >12.git/config")
        self.assertIn("no changes", self.inside("bun install 2>&1"))
        install = "rm -rf node_modules; bun install --frozen-lockfile; node_modules/.bin/tool"
        self.cannot(install)
        self.from_host(f"{install}; test ! -e {cache}/12.git", "~/.bun")
        self.inside("bun add right", *FROM_HOST, *ONLINE, repo="new")
        self.inside(f"ls -d {cache}/right@*; test ! -e {cache}/12.git", repo="new")


class FromHost(Twins):
    def setUp(self):
        super().setUp()
        self.host("mkdir -p ~/.bun/install/cache/a; echo host >~/.bun/install/cache/a/x")
        self.show = "cat $BUN_INSTALL/install/cache/*/x"

    def test_with_a_base_which_takes_nothing_from_the_host(self):
        self.ok(self.warm("mkdir -p $BUN_INSTALL/install/cache/b; cd $BUN_INSTALL/install/cache; test ! -e a;"
                          "echo base >b/x", *FROM_HOST))
        self.assertEqual(self.inside(self.show, *FROM_HOST), "host\nbase")
        self.assertEqual(self.inside(self.show), "base")

    def test_runs_at_once(self):
        self.policy("[cache]\nfrom-host = yes\n")
        seen = self.all_at_once(3, f"{self.show}; cd $BUN_INSTALL/install/cache;"
                                "mkdir $N; echo $N >$N/x; read x")
        self.assertEqual((seen, self.inside(self.show).split()), ([""] * 3, ["0", "1", "2", "host"]))

    def test_a_deny_and_a_lock_hold(self):
        for denied in (".bun", ".bun/install/cache/a"):
            self.cannot(self.show, *FROM_HOST, "--deny", self.home / denied)
        self.policy("[policy]\nlock = filesystem.read\n")
        self.refused(*FROM_HOST, naming="lock")


class Compilers(Twins):
    @needs("cargo", "cc", "git")
    def test_cargo_rebuilds_nothing(self):
        self.host("mkdir $L/left; cd $L/left; cargo init -q --lib --vcs none")
        self.git_repo(self.root / "left")
        self.host("cargo init -q --vcs none; echo \"left = {git = 'file://$L/left'}\" >>Cargo.toml")
        for home in (self.home / ".cargo", self.root / "cargo"):
            self.host(f"mkdir -p {home}/bin; printf '[alias]\\nv = [\"version\"]' >{home}/config.toml;"
                      f"cp /bin/true {home}/bin/own")
            self.inside("cargo fetch", "--read", self.root / "left")
            self.assertIn("Compiling left", self.host("cargo build 2>&1"))
            self.assertNotIn("Compiling", self.inside("cargo build --offline 2>&1"))
            self.twins("cargo v; ls ${CARGO_HOME:-~/.cargo}/bin")
            self.host(f"rm {home}/config.toml")
            self.env["CARGO_HOME"] = f"{self.root}/cargo"

    @needs("go")
    def test_go_builds_the_same_program(self):
        self.host("mkdir -p $L/proxy/example.com/left/@v; cd $L/proxy/example.com/left/@v;"
                  "echo module example.com/left >v1.0.0.mod; echo '{\"Version\":\"v1.0.0\"}' >v1.0.0.info")
        with zipfile.ZipFile(self.root / "proxy/example.com/left/@v/v1.0.0.zip", "w") as archive:
            archive.writestr("example.com/left@v1.0.0/left.go", "package left\nfunc F() { println() }")
        self.env.update(GOPROXY=f"file://{self.root}/proxy", GOSUMDB="off")
        self.host("go mod init app; go get example.com/left@v1.0.0;"
                  "echo 'package main; import \"example.com/left\"; func main() { left.F() }' >main.go")
        self.twins("rm -f app; go build; cksum app", "--read", self.root / "proxy")
        self.from_host("GOPROXY=off go build", "~/go ~/.cache/go-build")

    @needs("uv", "pip")
    def test_a_virtual_environment_is_up_to_date(self):
        with zipfile.ZipFile(self.ws / "left-1.0-py3-none-any.whl", "w") as wheel:
            for name, text in (("METADATA", "Metadata-Version: 2.1\nName: left\nVersion: 1.0\n"),
                               ("RECORD", ""),
                               ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")):
                wheel.writestr(f"left-1.0.dist-info/{name}", text)
        self.inside("uv venv -q; uv pip install -q --no-index -f . left")
        self.assertIn("no changes", self.twins("uv pip install --offline --dry-run left 2>&1 | tail -1"))
        self.assertIn("already satisfied", self.twins("pip --python .venv install --no-index left"))

    def test_a_home_that_has_the_link_of_an_earlier_release(self):
        cache = self.can("echo $CREWRT_CACHE")
        self.host(f"cd $D/state-*/homes/a/dev/.local/share/pnpm; rmdir store; ln -s {cache}/pnpm-store store")
        self.inside("touch ~/.local/share/pnpm/store/x; ls $CREWRT_CACHE/pnpm-store/x")
