"""The real package managers, against a registry on loopback."""
from cachelab import OFFLINE, PNPM, YARN, CacheLab
from lab import needs

PACKAGES = ("left", "tool,bin,dep=left", "once,bin")


class Installs(CacheLab):
    def setUp(self):
        super().setUp()
        self.online = self.registry(*PACKAGES)
        self.path = self.cache("path")

    def last_line(self, script, *options, **more):
        return self.can(script, *options, **more).splitlines()[-1]

    def assert_in_cache(self, text):
        """It is in the cache, and neither in a private home nor loose in the workspace."""
        self.host(f"grep -rqa {text} {self.path}")
        self.assertEqual(self.host(f"grep -rla {text} $D/state-* $W --exclude-dir=node_modules "
                                   "--exclude='*lock*' || test $? = 1"), "")


@needs("bun", "node")
class Bun(Installs):
    def test_a_used_read_only_bun_home(self):
        env = {"BUN_INSTALL": f"{self.home}/.bun"}
        self.host("bun add left; rm -r node_modules; ls ~/.bun/install/cache/left*", env=env)
        before = self.snapshot("~/.bun")
        removed = [f"-oenvironment.unset={name}" for name in ("BUN_*", "XDG_CACHE_HOME")]
        result = self.sandbox("bun add tool", *self.online, *removed, env=env)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "EROFS|ReadOnlyFileSystem")
        self.assertEqual(self.last_line("bun add tool; node_modules/.bin/tool", *self.online, env=env),
                         "tool ran")
        self.cannot("touch ~/.bun/x")
        self.assertEqual(self.snapshot("~/.bun"), before)

    def test_add_and_then_install_offline(self):
        self.can("bun add tool; rm -r node_modules", *self.online)
        self.assert_in_cache("left@1.0.0")
        self.cannot("bun install --frozen-lockfile", *OFFLINE, repo="b")
        self.assertEqual(self.last_line("bun install --frozen-lockfile; bun run tool", *OFFLINE), "tool ran")

    def test_an_edit_in_node_modules_leaves_the_cache_whole(self):
        self.can("bun add left; echo broken >node_modules/left/index.js; rm -r node_modules", *self.online)
        self.assertIn("left@1.0.0", self.last_line("bun install; cat node_modules/left/index.js", *OFFLINE))

    def test_install_globally(self):
        self.can("bun install -g tool", *self.online)
        self.assertEqual(self.can("command -v tool; tool"), f"{self.path}/bun/bin/tool\ntool ran")
        self.cannot("command -v tool || exit 1", repo="b")

    def test_bunx_and_its_expiry(self):
        self.assertEqual(self.can("bunx once", *self.online, umask=0o002), "once ran")
        self.assertEqual(self.can("bunx once", *OFFLINE, umask=0o002), "once ran")
        self.assertIn("once", self.cache("gc", "-o", "cache.max-temp-age=0s"))
        self.assertEqual(self.host("find $S -path '*/.bin/once'"), "")
        self.assertEqual(self.can("bunx once", *self.online), "once ran")

    def test_cache_rm_spares_the_other_tools(self):
        self.can("bun add left; touch $npm_config_cache/x $XDG_CACHE_HOME/x; bun pm cache rm", *self.online)
        self.assertEqual(self.host("grep -rl left@1.0.0 $S || test $? = 1"), "")
        self.can("ls $npm_config_cache/x $XDG_CACHE_HOME/x; bun add tool", *self.online)

    def test_a_throwaway_cache_installs_too(self):
        self.host("touch $D/cache")
        self.assertEqual(self.last_line("bun add left; bun install -g tool; tool; bunx once", *self.online),
                         "once ran")

    def test_a_cache_path_as_people_name_folders(self):
        self.policy(f"[paths]\ncache-root = {self.root}/dé jà, 'vu'\n")
        self.ok(self.warm("bun add left", *self.online))
        result = self.sandbox("bun install -g tool >/dev/null 2>&1; tool", *self.online)
        self.assertEqual((self.ok(result), result.stderr), ("tool ran", ""))

    def test_a_kept_value_takes_effect(self):
        for name in ("BUN_INSTALL", "BUN_INSTALL_CACHE_DIR"):
            self.can("rm -rf node_modules; bun add left", *self.online, env={name: f"{self.ws}/new/{name}"})
            self.host(f"grep -rq left@1.0.0 new/{name}")
            self.assertEqual(self.host("grep -rl left@1.0.0 $S || test $? = 1"), "")
        self.can("bun add tool; bunx once", *self.online, env={"BUN_TMPDIR": f"{self.ws}/new/tmp"})

    def test_a_read_only_value_that_outranks_ours_is_dropped(self):
        names = ("BUN_INSTALL_CACHE_DIR", "BUN_INSTALL_BIN", "BUN_INSTALL_GLOBAL_DIR")
        self.assertEqual(self.last_line("bun install -g tool; tool", *self.online, "-oenvironment.keep=BUN_*",
                                        env=dict.fromkeys(names, "/usr/local")), "tool ran")


@needs("npm", "npx")
class Npm(Installs):
    def test_install_and_then_offline(self):
        result = self.sandbox("npm install --no-audit tool; rm -r node_modules", *self.online)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assert_in_cache("left-1.0.0.tgz")
        self.assertEqual(self.last_line("npm ci --offline; node_modules/.bin/tool", *OFFLINE), "tool ran")

    def test_install_globally(self):
        self.can("npm install -g tool", *self.online)
        self.assertEqual(self.can("command -v tool; tool"), f"{self.path}/npm-global/bin/tool\ntool ran")

    def test_npx_and_its_expiry(self):
        self.assertEqual(self.can("npx -y once", *self.online), "once ran")
        self.assertIn("a/npm/_npx/", self.cache("gc", "-o", "cache.max-temp-age=0s"))
        self.assertEqual(self.can("npx -y --offline once", *OFFLINE), "once ran")

    def test_a_kept_value_takes_effect_in_either_case(self):
        for name in ("npm_config_cache", "NPM_CONFIG_CACHE"):
            self.assertEqual(self.can("npm config get cache; npm config get update-notifier",
                                      env={name: f"{self.ws}/own"}), f"{self.ws}/own\nfalse")


@needs(PNPM, "node")
class Pnpm(Installs):
    def test_add_and_then_offline(self):
        self.can("pnpm add tool; rm -r node_modules", *self.online)
        self.assert_in_cache("left@1.0.0")
        self.assertEqual(self.last_line("pnpm install --offline; pnpm exec tool", *OFFLINE), "tool ran")

    def test_add_globally(self):
        self.can("pnpm add -g tool", *self.online)
        self.assertEqual(self.can("tool"), "tool ran")

    def test_dlx_and_its_expiry(self):
        self.assertEqual(self.last_line("pnpm dlx once", *self.online), "once ran")
        self.assertIn("/dlx/", self.cache("gc", "-o", "cache.max-temp-age=0s"))


@needs(YARN, "node")
class Yarn(Installs):
    def test_add_offline_and_globally(self):
        self.can("yarn --registry $npm_config_registry add left; rm -r node_modules", *self.online)
        self.assert_in_cache("left@1.0.0")
        self.can("yarn install --offline; ls node_modules/left")
        self.can("yarn --registry $npm_config_registry global add tool", *self.online)
        self.assertEqual(self.can("tool"), "tool ran")


class Asked(CacheLab):
    def setUp(self):
        super().setUp()
        # Java spends most of a short run compiling, unless it is told not to optimize.
        self.policy("[environment]\nset = JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
                    name="40-java.ini")

    def answers(self, script, *subfolders, **more):
        path = self.cache("path")
        answers = self.can(script, **more).splitlines()
        self.assertEqual(len(answers), len(subfolders), answers)
        for answer, subfolder in zip(answers, subfolders):
            self.assertIn(f"{path}/{subfolder}", answer)

    @needs("corepack", "tar")
    def test_corepack(self):
        self.host("mkdir -p pack/yarn/1.0.0; cd pack; echo '{}' >yarn/1.0.0/.corepack; tar czf ../p.tgz yarn")
        self.answers("corepack install -g --cache-only p.tgz >&2; find $CREWRT_CACHE -name .corepack",
                     "xdg/node/corepack")

    @needs("pip")
    def test_pip(self):
        self.answers("pip cache dir", "xdg/pip")

    @needs("uv")
    def test_uv(self):
        self.answers("uv cache dir; uv python dir; uv python dir --bin; uv tool dir; uv tool dir --bin",
                     "xdg/uv", "uv-python", "bin", "uv-tools", "bin")

    @needs("cargo", "cc")
    def test_cargo(self):
        self.answers("cargo new -q --vcs none hello; cargo install -q --offline --path hello;"
                     " command -v hello", "cargo/bin/hello")

    @needs("go")
    def test_go(self):
        self.answers("touch $(go env GOMODCACHE)/x; ls $CREWRT_CACHE/go/x; go env GOCACHE;"
                     "echo $(go env GOPATH)/bin", "go", "xdg/go-build", "bin")

    @needs("mvn")
    def test_maven(self):
        self.answers("mvn --offline -X validate | grep -m1 'Using local repository'", "maven")

    @needs("mvn")
    def test_maven_starts_with_a_space_in_the_cache_path(self):
        self.assertIn("Apache Maven", self.can("mvn --version", "-o", f"paths.cache-root={self.root}/a b"))

    @needs("gradle")
    def test_gradle(self):
        self.host("echo 'println \"home \" + gradle.gradleUserHomeDir' >settings.gradle")
        self.answers("gradle --offline --no-daemon -q help | grep ^home", "gradle")

    @needs("ccache")
    def test_ccache(self):
        self.answers("ccache -k cache_dir", "xdg/ccache")

    @needs("deno")
    def test_deno(self):
        self.answers("deno info | grep DENO_DIR; touch hello.js; deno install -q -g hello.js;"
                     " command -v hello", "xdg/deno", "deno/bin/hello")

    @needs("go", "ccache", "pip")
    def test_variables_that_outrank_xdg_cache_home(self):
        script, names = "go env GOCACHE; ccache -k cache_dir; pip cache dir", ("GOCACHE", "CCACHE_DIR",
                                                                               "PIP_CACHE_DIR")
        self.assertEqual(self.can(script, env=dict.fromkeys(names, f"{self.ws}/own")).split(),
                         [f"{self.ws}/own"] * 3)
        self.policy("[environment]\nkeep = *\n")
        self.answers(script, "xdg/go-build", "xdg/ccache", "xdg/pip", env=dict.fromkeys(names, "/usr"))
