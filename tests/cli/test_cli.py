"""The command line: verbs, options, names, messages and exit statuses."""
import json
import re

from lab import CREWRT, Lab, needs

VERBS = ("run", "explain", "check", "doctor", "cache path", "cache list", "cache clean", "cache gc",
         "cache warm", "log")


class Usage(Lab):
    def test_help_and_version(self):
        self.assertRegex(self.ok(self.call([CREWRT, "--version"])), r"^crewrt \d+\.\d+\.\d+$")
        self.policy("[broken")
        for words in ("--help", "-h", "help", "cache --help", *(f"{verb} --help" for verb in VERBS)):
            result = self.call([CREWRT, *words.split()])
            self.assertRegex(self.ok(result), "^Usage:\n crewrt ")
            self.assertEqual(result.stderr, "")
            too_long = [line for line in result.stdout.splitlines() if len(line) > 80]
            self.assertEqual([line for line in too_long if "--config-dir" not in line], [])

    def test_a_verb_s_help_has_only_its_options(self):
        text = self.ok(self.call([CREWRT, "cache", "gc", "-h"]))
        self.assertIn("--dry-run", text)
        self.assertNotIn("--write", text)

    def test_mistakes_get_a_remedy(self):
        for words, naming in (("", "try crewrt run -- COMMAND"),
                              ("rnu", "did you mean 'run'?"),
                              ("claude", "crewrt run -- claude"),
                              ("cache", "cache needs one of path, list, clean, gc, warm"),
                              ("cache lst", "one of path, list"),
                              ("--repo a run true", "options come after the command"),
                              ("run", "needs a command"),
                              ("run --", "needs a command"),
                              ("run --wirte x true", "did you mean --write?"),
                              ("run -x true", "unknown option -x; see crewrt run --help"),
                              ("run --wri x true", "unknown option --wri"),
                              ("run --deny x --stat 1 true", "run does not take --stat;"),
                              ("draft diff d --status", "unknown option --status"),
                              ("draft diff d --pat", "unknown option --pat; did you mean --pat"),
                              ("draft apply --stat d", "draft apply does not take --stat;"),
                              ("draft apply d --status-fd", "draft apply does not take --status-fd"),
                              ("draft update d e", "takes one draft"),
                              ("run --repo", "--repo needs a value"),
                              ("run --repo= true", "--repo is empty"),
                              ("run --json true", "run does not take --json"),
                              ("explain --json=1", "--json takes no value"),
                              ("doctor now", "takes no argument"),
                              ("cache gc --write x", "does not take --write"),
                              ("run --network open true", "choose from none, allowlist, public, host"),
                              ("run --timeout soon true", "90s"),
                              ("run --forward 0 true", "1 to 65535"),
                              ("run --env =x true", "NAME=VALUE"),
                              ("run -o deny=/a true", "SECTION.KEY=VALUE"),
                              ("run -o filesystem.dney=/a true", "did you mean 'deny'?"),
                              ("run --workspace gone true", "gone does not exist")):
            with self.subTest(words):
                result = self.call([CREWRT, *words.split()])
                self.assertEqual((result.returncode, result.stdout), (125, ""))
                self.assertRegex(result.stderr, f"^crewrt: [^\n]*{re.escape(naming)}[^\n]*\n$")
        self.assertEqual(self.host("ls -A ~"), "")

    def test_every_verb_takes_the_first_six_options(self):
        self.can("true")
        six = ("--policy", self.policy("", "../extra.ini"), "-o", "cache.max-idle=1d")
        more = {"run": ("true",), "cache warm": ("--workspace", ".", "true")}
        for verb in VERBS:
            result = self.crewrt(verb, *six, *more.get(verb, ()))
            if verb == "log":
                self.assertNotRegex(result.stderr, "option|take")
            else:
                self.ok(result)

    def test_options_end_at_the_command(self):
        result = self.crewrt("run", "echo", "--repo", "-q", "--", "--help")
        self.assertEqual((result.stdout, result.stderr), ("--repo -q -- --help\n", ""))

    def test_a_flag_is_its_key(self):
        def plan(*options):
            text = self.ok(self.call([CREWRT, "explain", "--json", *options]))
            return re.sub('"origin": "-.*"', "", text)

        self.host("mkdir $L/x ~/y")
        for flag, value, key in (("--data-root", self.data, "paths.data-root"),
                                 ("--workspace", self.other, "paths.workspace"),
                                 ("--write", self.root / "x", "filesystem.write"),
                                 ("--read", self.home / "y", "filesystem.read"),
                                 ("--deny", self.root / "x", "filesystem.deny"),
                                 ("--protect", self.ws / "file", "filesystem.protect"),
                                 ("--env", "L", "environment.keep"),
                                 ("--env", "A=b", "environment.set"),
                                 ("--network", "host", "network.mode"),
                                 ("--allow-host", "example.com:22", "network.allow"),
                                 ("--forward", "81", "network.forward"),
                                 ("--publish", "8081:81", "network.publish"),
                                 ("--timeout", "2h", "process.timeout")):
            with self.subTest(flag):
                self.assertEqual(plan(flag, value), plan("-o", f"{key}={value}"))
                self.assertNotEqual(plan(flag, value), plan())

    def test_a_flag_s_value_is_literal(self):
        self.host("mkdir sub; touch 'sub/${home} ;#' sub/-x")
        for name in ("${home} ;#", "-x"):
            self.can(f"cat './{name}'", cwd=self.ws / "sub")
            self.cannot(f"cat './{name}'", "--deny", name, cwd=self.ws / "sub")
        self.assertEqual(self.can('echo "$A"', "--env", "A=~ ${home} 'x' ;y"), "~ ${home} 'x' ;y")


class Names(Lab):
    def test_bad_ones_are_refused(self):
        for bad in ("..", "a/../b", "a/.", "/a", "a/", "a//b", "-a", "a b", "é", "a" * 129):
            self.refused(repo=bad, naming="is not a valid ID")
            self.refused(agent=bad, naming="is not a valid name")
        self.refused(agent="a/b", naming="is not a valid name")

    def test_the_longest_ones_work(self):
        for repo in ("a" * 128, "a/" * 63 + "ab"):
            said = self.can("touch ~/x $CREWRT_CACHE/x; echo $CREWRT_REPO", "-o", "cache.scope=agent",
                            "-o", "cache.fallback=no", repo=repo, agent="b" * 128)
            self.assertEqual(said, repo)

    def test_one_id_s_state_never_contains_another_s(self):
        repos = ("acme", "acme/api", "acme/dev", "acme/files", "acme_api")
        plans = [self.explain(repo=repo) for repo in repos]
        folders = [plan[name] + "/" for plan in plans for name in ("cache", "home")]
        self.assertEqual([sum(other.startswith(folder) for other in folders) for folder in folders], [1] * 10)

    def test_the_agent_defaults_to_the_command_s_name(self):
        self.assertEqual(self.explain("--", "/usr/bin/g++", agent=None)["agent"], "g__")
        self.assertEqual(self.can("echo $CREWRT_AGENT", agent=None), "sh")

    @needs("git")
    def test_the_repo_defaults_to_its_name_and_a_hash_of_its_real_path(self):
        self.git_repo(self.ws)
        self.host("mkdir sub $L/a; ln -s $W $L/link; git worktree add -q $L/tree")
        repo = self.explain(repo=None)["repo"]
        self.assertRegex(repo, "^a-[0-9a-f]{12}$")
        for cwd in (self.ws / "sub", self.root / "tree"):
            self.assertEqual(self.explain(repo=None, cwd=cwd)["repo"], repo)
        self.assertEqual(self.explain("--workspace", self.root / "link", repo=None, cwd="/")["repo"], repo)
        self.assertNotEqual(self.explain(repo=None, cwd=self.root / "a")["repo"], repo)


class Messages(Lab):
    def test_quiet_and_verbose(self):
        warns = ("--forward", "81")
        self.assertEqual(self.sandbox("true").stderr, "")
        self.assertRegex(self.sandbox("true", *warns).stderr, "^crewrt: warning: --forward 81")
        self.assertEqual(self.sandbox("true", "-q", *warns).stderr, "")
        self.refused("-q", "--write", "/gone", naming="/gone")
        result = self.sandbox("echo out", "-v")
        self.assertEqual(result.stdout, "out\n")
        self.assertRegex(result.stderr, r"\A(crewrt: .*\n){3,}\Z")
        self.assertIn(str(self.ws), result.stderr)

    def test_control_characters_are_escaped(self):
        bad, escaped = "/a\033[2J\n\x9b\udcff", r"/a\x1b[2J\x0a\xc2\x9b\xff"
        for result in (self.sandbox("true", "--write", bad), self.sandbox("true", repo=bad),
                       self.sandbox("true", "--policy", bad), self.crewrt("run", bad),
                       self.crewrt("check", bad), self.call([CREWRT, bad]),
                       self.crewrt("explain", "--deny", bad), self.crewrt("explain", "--path", bad)):
            self.assertIn(escaped, result.stdout + result.stderr)
            self.assertNotIn("\033", result.stdout + result.stderr)
        text = self.ok(self.crewrt("explain", "--json", "--path", bad))
        self.assertTrue(text.isascii())
        self.assertEqual(json.loads(text)["paths"][0]["path"], bad[:-1] + r"\xff")

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            for argv in ([CREWRT, "--help"], self.argv(verb="explain"), self.argv("--json", verb="explain"),
                         self.argv(verb="cache path")):
                result = self.call(argv, stdout=full)
                self.assertEqual(result.returncode, 125)
                self.assertIn("crewrt: cannot write the output: No space", result.stderr)

    def test_it_works_with_no_environment_or_with_closed_descriptors(self):
        self.host(self.line() + "touch made <&- >&- 2>&-; test -e made")
        self.assertEqual(self.host("env -i " + self.line() + "echo hi"), "hi")
