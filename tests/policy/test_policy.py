"""Policy files on disk: layers, matching, variables, the ways they are saved, and failing closed."""
import os
import re

from lab import BUILD, Lab, needs, needs_root

CLEAN = """\
[match]
repo = a

[filesystem]
read = ${data_root}/dé jà
deny = ${workspace}/*.pem
protect = ${workspace}/file
tmp-size = 512M

[cache]
max-idle = 10d
fallback = no

[environment]
set = GREETING=héllo there

[network]
mode = allowlist
allow = *.example.com

[process]
nesting = yes
"""


def edited(pattern, replacement):
    return re.sub(pattern, replacement, CLEAN, flags=re.MULTILINE)


SAVED = {
    "CRLF": edited("\n", "\r\n"),
    "mixed line ends": edited("]\n", "]\r\n"),
    "BOM": "\ufeff" + CLEAN,
    "Notepad": "\ufeff" + edited("\n", "\r\n").rstrip(),
    "no last newline": CLEAN.rstrip(),
    "blank lines with spaces": edited("^$", " \t") + "\n\n",
    "indented keys": edited("^(?=[a-z])", "    "),
    "all indented": edited("^", "\t"),
    "indented by a web page": edited("^(?=[a-z])", "\u00a0\u00a0"),
    "trailing spaces": edited("$", "  "),
    "no spaces": edited(" = ", "="),
    "aligned": edited(" = ", "\t  =  "),
    "colons": edited(" = ", ": "),
    "upper case": edited(r"^\[?[a-z-]+|yes$|no$|allowlist|example", lambda found: found[0].upper()),
    "title case": edited(r"^\[?[a-z-]+", lambda found: found[0].title()),
    "underscores": edited("(?<=tmp|max)-", "_"),
    "true and false": CLEAN.replace("yes", "true").replace("= no", "= False"),
    "on and off": CLEAN.replace("yes", "on").replace("= no", "= off"),
    "1 and 0": CLEAN.replace("yes", "1").replace("= no", "= 0"),
    "double quotes": edited(" = (.*)", r' = "\1"'),
    "single quotes": edited(" = (.*)", r" = '\1'"),
    "semicolon comments": edited("$", " ; it's why"),
    "hash comments": edited("$", "\t# why = this"),
    "quotes and comments": edited(" = (.*)", r' = "\1" # "why"'),
    "long comments": edited("^$", "#" + "x" * 20000 + "write = /opt"),
}


def setting(name, value):
    return f"[environment]\nset = {name}={value}\n"


class Layers(Lab):
    def user_policy(self, text, name="50-user.ini"):
        self.host("mkdir -p ~/.config/crewrt")
        (self.home / ".config/crewrt" / name).write_text(text)

    def test_come_in_order_and_within_a_folder_by_name(self):
        self.policy(setting("A", "first") + setting("B", "first"), "10-z.ini")
        self.policy("".join(setting(name, "admin") for name in "BCDE"), "9-a.ini")
        self.user_policy("".join(setting(name, "user") for name in "CEF"), "00-user.ini")
        one = self.policy(setting("E", "one") + setting("F", "one") + setting("G", "one"), "../z.ini")
        two = self.policy(setting("F", "two") + setting("G", "two"), "../a.conf")
        options = ("--env", "G=flag", "--policy", one, "--policy", two)
        self.assertEqual(self.can("echo $A $B $C $E $F $G", *options), "first admin user one two flag")

    def test_lists_add_up(self):
        self.host("mkdir $D/1 $D/2 $D/3 $D/4 $D/5")
        self.policy("[filesystem]\nread = ${data_root}/1\n")
        self.user_policy("[filesystem]\nread = ${data_root}/2\n")
        listed = self.can("cd $D; echo [0-9]", "-o", "filesystem.read=${data_root}/3", "--read", "../../4")
        self.assertEqual(listed, "1 2 3 4")

    def test_the_user_s_folder_follows_xdg_config_home(self):
        self.user_policy(setting("A", "home"))
        self.host("mkdir -p $L/xdg/crewrt")
        self.policy(setting("A", "xdg"), "../xdg/crewrt/a.ini")
        self.assertEqual(self.can("echo $A", env={"XDG_CONFIG_HOME": f"{self.root}/xdg"}), "xdg")
        self.assertEqual(self.can("echo $A", env={"XDG_CONFIG_HOME": "../../../xdg"}), "home")

    def test_a_file_named_like_a_built_in_one_replaces_it(self):
        self.assertNotEqual(self.can("echo $BUN_INSTALL"), "")
        path = self.policy("", "30-caches.ini")
        self.assertEqual(self.can("echo $BUN_INSTALL"), "")
        path.unlink()
        path.symlink_to("/dev/null")
        self.assertEqual(self.can("echo $BUN_INSTALL"), "")
        path.unlink()
        self.user_policy("[cache]\nenv = OWN=own\n", "30-caches.ini")
        self.assertEqual(self.can("echo $BUN_INSTALL ${OWN#$CREWRT_CACHE}"), "/own")

    def test_a_user_s_file_does_not_replace_the_admin_s(self):
        self.policy(setting("A", "admin"), "50-x.ini")
        self.user_policy("", "50-x.ini")
        self.assertEqual(self.can("echo $A"), "admin")

    def test_only_visible_ini_files_in_the_folders_are_read(self):
        self.host("mkdir -p .crewrt .config/crewrt $L/etc/sub")
        for path in (self.ws / "crewrt.ini", self.ws / ".crewrt/a.ini", self.ws / ".config/crewrt/a.ini",
                     self.etc / "a.ini~", self.etc / ".#a.ini", self.etc / "sub/a.ini"):
            path.write_text(setting("A", "read"))
        self.policy(setting("B", "read"))
        self.assertEqual(self.can("echo ${A-unread} $B"), "unread read")


class Values(Lab):
    def test_match(self):
        for lines, repo, agent, applies in (("repo = acme/*", "acme/x/y", "dev", True),
                                            ("repo = acme/*", "acme", "dev", False),
                                            ("repo = a\nagent = rev*", "a", "dev", False),
                                            ("agent = x\nagent = dev", "a", "dev", True),
                                            ("command = sh", "a", "dev", True),
                                            ("command = tool", "a", "tool", True),
                                            ("command = tool", "a", "dev", False),
                                            ("user = tester", "a", "dev", True),
                                            ("user = other", "a", "dev", False)):
            with self.subTest(lines=lines, repo=repo, agent=agent):
                self.policy(f"[match]\n{lines}\n" + setting("A", "1"))
                self.assertEqual(self.can("echo $A", repo=repo, agent=agent, env={"USER": "other"}),
                                 "1" if applies else "")

    def test_variables(self):
        self.policy("[paths]\nworkspace = ${data_root}/repos/${repo}\n" + setting(
            "A", "~/ ${home} ${user} ${repo} ${agent} ${data_root} ${workspace} ${env:X} $$") + setting(
            "B", "${cache}"))
        self.assertEqual(self.can('test "$B" = "$CREWRT_CACHE"; echo "$A"', repo="b", env={"X": "${home}"}),
                         f"{self.home}/ {self.home} tester b dev {self.data} {self.other} ${{home}} $")
        self.refused(naming="50-test.ini:4: set: X is not set")

    def test_a_rule_names_the_literal_path_and_its_matches_and_a_flag_only_the_path(self):
        self.host("mkdir -p d/e $L/far; ln -s $L/far link; touch '[ab]' a c d/e/k.pem $L/far/k.pem")
        self.can("cat a", "--deny", "[ab]")
        self.cannot("cat '[ab]'", "--deny", "[ab]")
        self.policy("[filesystem]\ndeny = ${workspace}/[ab]\ndeny = ${workspace}/**/*.pem\n")
        self.can("cat c link/k.pem; touch d/k.txt")
        self.can("cat d/k.txt")
        for path in ("'[ab]'", "a", "d/e/k.pem"):
            self.cannot(f"cat {path}")

    def test_a_variable_or_a_flag_brings_no_pattern(self):
        self.host("mkdir $D/'*' $D/x; touch $D/'*'/f $D/x/f")
        self.policy("[filesystem]\nread = ${data_root}/${env:X}/[f]\n")
        self.assertEqual(self.can("cd $D; ls -d ?", env={"X": "*"}), "*")
        self.policy("")
        self.assertEqual(self.can("cd $D; ls -d ?", "--read", self.data / "*"), "*")

    def test_a_policy_may_come_from_a_pipe(self):
        def piped(producer, words="cat file", verb="run"):
            line = self.line(verb=verb).removesuffix("-- ")
            return self.call(["bash", "-c", f"{line} --policy <({producer}) {words}"])
        deny = r"echo [filesystem]; echo 'deny = ${workspace}/file'"
        self.assertEqual(self.ok(piped("echo '# nothing'")), "mine")
        self.assertEqual(self.ok(piped(deny, "sh -c 'cat file || echo hidden'")), "hidden")
        for producer, naming in (("false", "the pipe is empty"), ("yes", "larger than 1 MiB")):
            self.assertRegex(piped(producer).stderr, f"^crewrt: /dev/fd/\\d+:1: .*{naming}")
        self.policy("[policy]\nlock = process.*\n")
        self.assertIn(":2: error: process.nesting is locked",
                      piped("echo [process]; echo nesting = yes", "", "check").stderr)

    def test_a_duration_may_have_several_parts(self):
        for typed, seconds in (("1h30m", 5400), ("1d 2h 3min 4s", 93784)):
            self.assertEqual(self.explain("--timeout", typed)["process"]["timeout"], seconds)
        for typed in ("1h30", "1h-30m", "h30m", "1.5h", "1h m"):
            self.refused("--timeout", typed, naming="write a duration")

    @needs("nm")
    def test_no_patch_to_inih_is_relied_on(self):
        """Debian's has variables that lift its limits. Left alone, they hold the values of any other."""
        symbols = self.host(f"nm -u {BUILD}/libpolicy.a").split()
        self.assertEqual([name for name in symbols if name.startswith("ini_")], ["ini_parse_stream"])

    def test_a_value_of_4096_bytes_works(self):
        self.policy(setting("A", "x" * 4096))
        self.assertEqual(self.can("echo ${#A}"), "4096")
        self.policy(setting("A", "x" * 9000))
        self.refused(naming="50-test.ini:2: the line is longer than")

    def test_every_ordinary_way_to_save_it_explains_the_same(self):
        self.host("mkdir $D/'dé jà'; touch a.pem")
        path = self.policy(CLEAN)
        clean = self.ok(self.crewrt("explain", network=None))
        self.assertEqual(clean.count(f"{path}:"), CLEAN.count(" = ") - 1)
        for way, text in SAVED.items():
            with self.subTest(way):
                self.assertNotEqual(text, CLEAN)
                self.policy(text)
                self.assertEqual(self.ok(self.crewrt("explain", network=None)), clean)
                checked = self.crewrt("check", path)
                self.assertEqual((checked.returncode, checked.stderr), (0, ""))


class FailsClosed(Lab):
    def test_bad_text(self):
        for text, naming in (("[filesytem]\n", ":1: unknown section [filesytem]; did you mean 'filesystem'"),
                             ("[filesystem]\ndney = /a\n", ":2: unknown key 'dney'"),
                             ("[filesystem]\n\ndeny = ${hmoe}\n", ":3: deny = ${hmoe}: unknown variable"),
                             ("[filesystem]\ndeny =\n", ":2: deny: the value is empty"),
                             ("[network]\nmode = closed\n", ":2: mode = closed: choose from"),
                             ("[filesystem]\ndeny = /a\0b\n", ":2: the line holds a NUL"),
                             ("[git]\n".encode("utf-16"), ":1: the file is UTF-16"),
                             ("[match]\nrepo = other\n[git]\nprotect = 2\n", ":4: protect = 2")):
            with self.subTest(text):
                self.refused(naming=f"crewrt: {self.policy(text)}{naming}")
        self.assertEqual(self.host("ls -A $D ~"), f"{self.data}:\nrepos\n\n{self.home}:")

    def test_every_verb_refuses(self):
        self.policy("[x]\n[y]\n")
        for verb in ("explain", "cache path", "cache list", "cache clean", "cache gc", "log"):
            result = self.crewrt(verb)
            self.assertEqual((result.returncode, result.stdout), (125, ""), verb)
            self.assertRegex(result.stderr, "^crewrt: .*50-test.ini:1: .*crewrt check lists all 2 errors")

    def test_a_file_that_cannot_be_trusted(self):
        for script, naming in (("touch $F; chmod 666 $F", "world-writable"),
                               ("touch $F; chmod 0 $F", "Permission denied"),
                               ("ln -s gone $F", "No such file"),
                               ("ln -s /dev/zero $F", "not a regular file"),
                               ("mkfifo $F", "not a regular file"),
                               ("mkdir $F", "not a regular file")):
            with self.subTest(script):
                self.host(f"F=$L/etc/a.ini; rm -rf $F; {script}")
                self.assertIn("/etc/a.ini:1: ", self.refused(naming=naming))
        self.host("rmdir $L/etc/a.ini; touch $L/etc/a.ini; chmod 664 $L/etc/a.ini")
        self.can("true")

    @needs_root
    def test_a_file_of_another_user(self):
        path = self.policy("")
        self.can("true")
        os.chown(path, 61235, -1)
        self.refused(naming="belongs to uid 61235")
        os.chown(path, 0, -1)
        self.can("true")
        self.assertIn("does not map root", self.call(["unshare", "-Ur", *self.argv("--", "true")]).stderr)

    def test_a_folder_that_cannot_be_trusted(self):
        self.refused("--config-dir", self.root / "gone", naming="gone: cannot read the policy folder")
        self.refused("--policy", "gone.ini", naming="gone.ini:1: cannot read")
        self.host("mkdir ~/.config; ln -s gone ~/.config/crewrt")
        self.refused(naming="a link that leads nowhere")
        self.host("mkdir -m 777 ~/.config/gone")
        self.refused(naming="world-writable")
        self.host("chmod 300 ~/.config/gone")
        self.refused(naming="Permission denied")
        self.host("chmod 700 ~/.config/gone")
        self.can("true")

    def test_one_mebibyte_a_file(self):
        self.policy("#" * 2**20)
        self.can("true")
        path = self.policy("#" * (2**20 + 1))
        self.refused(naming="larger than 1 MiB")
        os.truncate(path, 2**33)
        self.refused(naming="larger than 1 MiB")

    def test_ten_thousand_rules(self):
        rules = "[match]\nrepo = a\n[filesystem]\n" + "".join(f"deny = /none/{n}\n" for n in range(10000))
        self.policy(rules)
        self.can("true")
        self.refused("--deny", "/opt", naming="--deny: more than 10,000 rules")
        self.policy(rules + "deny = /opt\n")
        self.refused(naming="50-test.ini:10004: more than 10,000 rules")
