"""What ran outside runs inside: the folders on PATH, the variables that name files, the account."""
import json
import shutil
import subprocess
from pathlib import Path

from lab import USER, Lab, needs, needs_root

# `program PATH [INTERPRETER]` makes a script that prints its own name.
TOOLS = """program() { mkdir -p "${1%/*}"; printf '#!%s\\necho %s\\n' "${2-/bin/sh}" "${1##*/}" >"$1"
chmod +x "$1"; }; put() { for f; do mkdir -p "${f%/*}"; echo text >"$f"; done; }; cd; """


class ToolLab(Lab):
    def make(self, script):
        self.host(TOOLS + script)

    def on_path(self, *folders):
        self.env["PATH"] = ":".join([*(str(self.home / folder) for folder in folders), self.env["PATH"]])

    def sees(self, shown, hidden, *options):
        """Of these files in the home, which all exist, exactly the first can be read inside."""
        names = f"{shown} {hidden}"
        self.host(f"cd; ls {names}")
        script = f"cd; for f in {names}; do if test -s $f && test -r $f; then echo $f; fi; done"
        self.assertEqual(self.can(script, *options).split(), shown.split())


class Programs(ToolLab):
    def test_a_folder_with_its_links_and_its_lib(self):
        self.make("program tools/bin/one; program dots/two; program opt/x/bin/three;"
                  "put tools/lib/a tools/key dots/key dots/more/key opt/x/lib/b opt/x/etc/key;"
                  "ln -s dots hop;"
                  "ln -s ../../hop/two ~/opt/x/bin/three ../../dots/key ~/dots/more tools/bin")
        self.on_path("tools/bin")
        self.assertEqual(self.quietly("one; two; three").split(), ["one", "two", "three"])
        self.sees("tools/lib/a opt/x/lib/b",
                  "tools/key dots/key tools/bin/key tools/bin/more/key opt/x/etc/key")
        self.cannot("touch ~/tools/bin/new")
        self.assertIn("20-tools.ini", self.ok(self.crewrt("explain", self.home / "dots/two")))

    def test_a_visible_folders_links_are_followed_too(self):
        self.make("program dots/one; mkdir $L/bin; ln -s ~/dots/one $L/bin")
        self.on_path(self.root / "bin")
        self.assertEqual(self.quietly("one"), "one")

    def test_a_lib_that_is_a_link_shows_nothing_elsewhere(self):
        self.make("program tools/bin/one; put keys/key; ln -s ../keys tools/lib")
        self.on_path("tools/bin")
        self.sees("tools/bin/one", "keys/key tools/lib/key")

    def test_an_interpreter(self):
        self.make("put shell/lib/a shell/key; mkdir shell/bin; cp /bin/sh shell/bin;"
                  "program .local/bin/one ~/shell/bin/sh")
        self.on_path(".local/bin")
        self.assertEqual(self.quietly("one"), "one")
        self.sees("shell/lib/a", "shell/key")

    def test_a_virtual_environment_and_the_python_that_made_it(self):
        self.make("mkdir -p base/bin .local/bin; cp $(realpath /usr/bin/python3) base/bin/python3;"
                  "put base/lib/a; base/bin/python3 -m venv --without-pip env; put env/share/b;"
                  "cd env/lib/*/site-packages; echo 'print(\"mine\")' >mine.py; cd;"
                  "printf '#!%s\\nimport mine\\n' ~/env/bin/python3 >.local/bin/one;"
                  "chmod +x .local/bin/one")
        for folder, command in ((".local/bin", "one"), ("env/bin", "python3 -c 'import mine'")):
            self.env["PATH"] = f"{self.home / folder}:/usr/bin:/bin"
            self.assertEqual(self.quietly(command), "mine")
            self.sees("env/share/b base/lib/a", "")

    def test_a_conda_environment_is_whole(self):
        self.make("program envs/a/bin/one; put envs/a/conda-meta/history envs/a/share/x envs/b/share/x")
        self.on_path("envs/a/bin")
        self.sees("envs/a/share/x", "envs/b/share/x")

    def test_node_modules(self):
        self.make("program x/node_modules/.bin/one; put x/node_modules/left/index.js x/.env")
        self.on_path("x/node_modules/.bin")
        self.sees("x/node_modules/left/index.js", "x/.env")

    def test_node_modules_when_the_tools_policy_is_replaced(self):
        self.policy("[filesystem]\nprograms = yes\n[environment]\nkeep = PATH\n", "20-tools.ini")
        self.test_node_modules()

    def test_a_policy_describes_another_toolchain(self):
        self.make("program env/bin/one; put base/bin/two base/lib/x base/key; program x/gems/a/three;"
                  "put x/gems/b/y x/key; echo from = ~/base/bin >env/mine.cfg")
        self.on_path("env/bin", "x/gems/a")
        self.sees("env/bin/one x/gems/a/three", "env/mine.cfg base/lib/x x/gems/b/y")
        self.policy("[toolchain mine]\nmark = mine.cfg\nbase = from\naround = gems\n")
        self.sees("env/mine.cfg base/lib/x x/gems/b/y", "base/key x/key")

    def test_never_the_home_or_what_holds_it(self):
        self.make("program ./one; program bin/two; program .local/bin/three;"
                  "put ./pyvenv.cfg ./key .local/pyvenv.cfg .local/share/key; ln -s . self")
        self.on_path(".", "..", "self", "bin", ".local/bin", ".local")
        self.sees("bin/two .local/bin/three", "one key self/key .local/share/key")
        self.assertIn("the home is on PATH", self.sandbox("true").stderr)

    def test_never_a_root_or_the_hosts_tmp(self):
        self.make("program $D/repos/b/bin/one; program tools/two; ln -s $D/repos/b/bin/one tools")
        self.on_path(self.other / "bin", self.data, "tools", "/tmp", "/run")
        self.assertEqual(self.can("two; ls -A $D/repos /tmp").split(),
                         ["two", f"{self.data}/repos:", "a", "/tmp:"])

    def test_never_what_a_rule_denies(self):
        self.make("program a/bin/one; program b/bin/two; program c/three; put b/lib/x; ln -s ~/c/three b/bin")
        self.on_path("a/bin", "b/bin")
        self.sees("a/bin/one b/bin/two b/lib/x c/three", "")
        self.policy("[filesystem]\ndeny = ~/a\ndeny = ~/c\ndeny = ~/b/lib\n")
        self.sees("b/bin/two", "a/bin/one b/lib/x c/three")

    def test_it_is_switched_off_by_its_key_or_its_file(self):
        self.make("program tools/one; put ./.npmrc")
        self.on_path("tools")
        self.sees("tools/one", "")
        self.sees("", "tools/one", "-o", "filesystem.programs=no")
        self.policy("", "20-tools.ini")
        self.sees("", "tools/one .npmrc")

    def test_what_a_run_planted_widens_nothing(self):
        self.make("program keys/bin/one; put keys/lib/key")
        self.can("mkdir bin env env/bin; ln -s ~/keys/bin/one bin; ln -s ~/keys/lib lib;"
                 "ln -s ~/keys/bin linked;"
                 "printf '#!%s\\n' ~/keys/bin/one >bin/script; chmod +x bin/script;"
                 "echo home = ~/keys/bin >env/pyvenv.cfg")
        self.make("mkdir tools; ln -s $W/bin/script $W/bin/one tools; ln -s $W/linked/one tools/two")
        self.on_path("tools", *(self.ws / name for name in ("bin", "linked", "env/bin")))
        self.sees("", "keys/bin/one keys/lib/key")
        self.cannot("cat ~/keys/bin/one", repo="b", cwd=self.other)

    def test_a_place_that_an_earlier_run_could_write_is_not_believed(self):
        self.make("program tools/bin/one; program keys/two; put tools/key")
        self.can("ln -s ~/keys/two ~/tools/bin; touch ~/tools/pyvenv.cfg", "--write", self.home / "tools")
        self.on_path("tools/bin")
        self.sees("tools/bin/one", "keys/two tools/key")

    def test_the_workspaces_link_to_a_hidden_program_is_reported(self):
        self.make("program base/bin/one; mkdir -p $W/.venv/bin; ln -s ~/base/bin/one $W/.venv/bin")
        self.on_path(self.ws / ".venv/bin")
        remedy = self.sandbox("true").stderr.split("add ")[-1].split()
        self.assertEqual(self.quietly("one", *remedy), "one")

    def test_settings_stay_in_reach_when_a_link_above_them_is_shown(self):
        self.make("program dots/config/bin/one; mkdir dots/config/go; echo A=1 >dots/config/go/env;"
                  "ln -s dots/config .config")
        self.on_path(".config/bin")
        self.assertEqual(self.quietly("one; cat ~/.config/go/env").split(), ["one", "A=1"])


class Variables(ToolLab):
    def test_files_come_with_their_variables(self):
        self.make("put certs/ca.pem certs/key more/a/1 more/b/2 term/x/xterm jdk/release")
        env = {"SSL_CERT_FILE": f"{self.home}/certs/ca.pem", "TERMINFO": f"{self.home}/term",
               "SSL_CERT_DIR": f"{self.home}/more/a:{self.home}/more/b", "JAVA_HOME": f"{self.home}/jdk",
               "EDITOR": "vi -n", "VISUAL": "vim", "PAGER": "less"}
        self.env.update(env)
        self.assertEqual(self.quietly(f"printenv {' '.join(env)}").splitlines(), list(env.values()))
        self.sees("certs/ca.pem more/a/1 more/b/2 term/x/xterm jdk/release", "certs/key")

    def test_one_whose_file_stays_hidden_is_dropped_with_a_warning(self):
        self.make("put certs/ca.pem; ln -s ~/certs/ca.pem $W/planted")
        for value, options in ((self.home, ()), (self.ws / "planted", ()),
                               (self.home / "certs/ca.pem", ("--deny", self.home / "certs"))):
            result = self.sandbox("echo ${SSL_CERT_FILE-none}; test ! -s ~/certs/ca.pem", *options,
                                  env={"SSL_CERT_FILE": str(value)})
            self.assertEqual(self.ok(result), "none")
            self.assertIn("SSL_CERT_FILE is not passed", result.stderr)

    def test_a_registrys_variable_loses_its_login_unless_it_is_asked_for(self):
        for given, kept in (("https://me:invented@a.example.com/x,https://tok@b.example.com,direct",
                             "https://a.example.com/x,https://b.example.com,direct"),
                            ("https://me:in/ve@nted@example.com/", "https://example.com/"),
                            ("https://example.com/@acme/", "https://example.com/@acme/")):
            self.env["GOPROXY"] = given
            self.assertEqual(self.quietly("echo $GOPROXY"), kept)
            self.assertEqual(self.quietly("echo $GOPROXY", "--env", "GOPROXY"), given)

    def test_asking_for_an_unset_variable_warns(self):
        self.assertIn("MISSING is not set", self.sandbox("true", "--env", "MISSING").stderr)
        self.quietly("true", "--env", "MISSING", "--env", "OTHER_*", env={"MISSING": ""})


class Links(ToolLab):
    def setUp(self):
        super().setUp()
        self.make("put kit/a.conf kit/b.conf kit/other")
        self.policy("[filesystem]\nread = ~/kit/a.conf\nlink = ${cache}/kit -> ${home}/kit/*.conf\n"
                    "link = ~/x -> ${home}/missing\n")

    def test_a_link_shows_nothing_by_itself(self):
        script = "test ! -L ~/x; cd $CREWRT_CACHE/kit; ls; cat a.conf; test ! -e b.conf"
        self.assertEqual(self.quietly(script), "a.conf\nb.conf\ntext")

    def test_the_commands_own_file_stays_with_a_warning(self):
        self.can("cd $CREWRT_CACHE/kit; rm a.conf; echo own >a.conf")
        result = self.sandbox("cat $CREWRT_CACHE/kit/a.conf")
        self.assertEqual(self.ok(result), "own")
        Path(result.stderr.split("remove ")[-1].strip()).unlink()
        self.assertEqual(self.quietly("cat $CREWRT_CACHE/kit/a.conf"), "text")

    def test_bad_lines(self):
        for line in ("filesystem.link=~/a", "filesystem.link=~/a -> b", "cache.alias=A=b", "cache.alias=/a",
                     "filesystem.prepend=/a", "filesystem.prepend=a -> b = c"):
            self.refused("-o", line, naming="write ")


class Account(ToolLab):
    def without(self, name):
        path = Path("/etc", name)
        self.addCleanup(path.write_text, path.read_text())
        path.write_text("".join(line for line in path.read_text().splitlines(True) if "tester" not in line))

    @needs_root
    def test_a_name_from_systemds_user_database(self):
        self.without("passwd")
        self.without("group")
        self.cannot("id -un")
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
        self.addCleanup(subprocess.run, ["umount", "/run"], check=True)
        Path("/run/userdb").mkdir()
        records = {"user": {"userName": "remote", "uid": USER.pw_uid, "gid": USER.pw_gid,
                            "realName": "R Emote"},
                   "group": {"groupName": "staffers", "gid": USER.pw_gid}}
        for (kind, record), name, number in zip(records.items(), ("remote", "staffers"), USER[2:4]):
            Path(f"/run/userdb/{name}.{kind}").write_text(json.dumps(record))
            shutil.copy(f"/run/userdb/{name}.{kind}", f"/run/userdb/{number}.{kind}")
        script = "id -un; id -gn; getent passwd remote root | cut -d: -f5"
        self.assertEqual(self.host(script), "remote\nstaffers\nR Emote\nroot")
        self.assertEqual(self.quietly(script), self.host(script))

    @needs("strace")
    def test_a_lookup_that_fails_refuses_the_run(self):
        for call in ("openat", "read"):
            result = self.call(["strace", "-o/dev/null", "-P/etc/passwd", f"-einject={call}:error=EIO",
                                *self.argv(), "--", "echo", "started"])
            self.assertEqual((result.returncode, result.stdout), (125, ""), result.stderr)
            self.assertIn("cannot look up uid", result.stderr)
        self.without("passwd")
        self.assertEqual(self.quietly("echo $USER"), str(USER.pw_uid))
