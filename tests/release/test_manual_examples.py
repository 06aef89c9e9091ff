"""Every example in the manuals and the README, taken from the pages themselves.

An example is a .Bd -literal block, a .Dl line, or a code block of the README, and each is one test.
So is a command of crewrt's, an -o option or a line of policy that a manual quotes within a sentence.

- A policy must pass `crewrt check`.
- Commands run one by one in a fresh lab, as a user in the repository ~/src/app, and each must succeed.
  Among commands that start with "$ ", any other line must be in the output; "..." stands for any text.
  A command whose comment starts with "or" is an alternative, and gets a clean checkout.

To add an example, write it in the page. If it needs a file, add that to FILES, and if it has a word that
the reader replaces, to PLACEHOLDERS. The drafts in DRAFTS and the run `api` are made when a command
needs them. A message that is shown alone needs a line in CAUSES.

What this lab cannot run, and each quoted command of another program, belongs to another test. That takes
the text with from_the_page(), and checks what the page promises. NOT_RUN has the few that remain.
"""
import json
import re
import subprocess

from cachelab import PNPM
from lab import BUILD, SOURCE, Lab, needs, wait_for
from pages import PAGES, displays, quotations

# What no test runs as it stands, word for word, and a file with the part that must stay in step with it.
NOT_RUN = {
    "contrib/setup demo": ("contrib/setup", "exec contrib/demo"),  # it installs packages; the demo is below
    "contrib/setup test": (".ci/run", "stage tests contrib/setup test"),
    "make bench": ("tests/local.mk", "\nbench:"),  # it takes 25 minutes
    "qemu-aarch64 -L SYSROOT": ("configure.ac", "qemu-aarch64 -L SYSROOT"),  # it needs a cross compiler
}
# These quotations are no commands, or only name a verb of crewrt's or its option.
NO_COMMAND = r"\S+$|\.env# |(draft|log) |crewrt (grant|login)$"

# The start of a message that a page shows alone, and the command that brings it about.
CAUSES = {
    "crewrt: warning: /src/app/lib/.git/config":
        "crewrt run -- sh -c 'git init -q lib; cd lib; git commit -q --allow-empty -m one;"
        "git config core.fsmonitor x; cd ..; git add lib'",
}

PLACEHOLDERS = {r"\[(--[a-z-]+|[A-Z]+)\]": r"\1", r"\bRUN\b": "api", r"\bBRANCH\b": "work",
                r"\bDIR\b": ".", r"\bTOOL\b": "tool", r"\balice\b": "tester", "my-project": "~/src/app",
                r"\bREPO\b": "$(crewrt run -- printenv CREWRT_REPO)",
                r"/srv/\S+/drafts/\S+": "$(echo ~/.local/share/crewrt/*/drafts/*/fix)",
                "/srv/": "$L/srv/"}
SECTIONS = {key: section for section, keys in {  # of the keys that a sentence quotes
    "audit": "syslog", "environment": "unset", "filesystem": "empty private read write",
    "network": "allow mode upstream", "policy": "locked", "process": "nesting proc",
}.items() for key in keys.split()}
DRAFTS = ("fix", "docs", "one", "two", "three")
WATCHED = (".envrc", ".husky/pre-commit")  # the agent writes those that the example shows
TYPED = "true\n"  # on every command's input, where it serves as a key, a prompt or a shell's command

# A session with an agent needs a person, so a script does its work. With arguments it is the real claude.
CLAUDE = """#!/bin/sh -e
test "$*" != setup-token || set -- setup-token --help  # it needs its maker's servers
test $# = 0 || PATH=${PATH#*:} exec claude "$@"
git switch -qC work
echo "$CREWRT_RUN" >"docs/$CREWRT_RUN"
git add docs
git commit -qm Work
echo 'int mended;' >src/parse.c
rm -f src/old.c
for file in node_modules/new dist/new WATCHED; do mkdir -p "$(dirname $file)"; echo new >$file; done
echo ready
cat >/dev/null
"""
WRITE_FILES = """import json, os, sys
for name, text in json.load(sys.stdin).items():
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    os.write(os.open(name, os.O_WRONLY | os.O_CREAT, 0o755 if text[:2] == "#!" else 0o644), text.encode())
"""
PACKAGE = json.dumps({"dependencies": {"left-pad": "1.0.0"}, "scripts": {"dev": "true"}})
FILES = {
    "bin/pnpm": f'#!/bin/sh\nexec {PNPM} "$@"\n',
    "bin/tool": "#!/bin/sh\ncat ~/notes || true\n",
    "bin/runner": f'#!/bin/sh\nexec python3 {SOURCE}/contrib/runner "$@"\n',
    "tools/bin/mytool": "#!/bin/sh\n",
    "notes": "Mine.\n",
    ".claude/settings.json": "{}\n",
    ".codex/config.toml": 'model = "mock"\n',
    ".npmrc": "fund=false\n",
    "src/template/package.json": PACKAGE,
    "src/app/package.json": PACKAGE,
    "src/app/.gitignore": "node_modules\ndist\n.env\n",
    "src/app/.env": "TOKEN=invented\n",
    "src/app/Makefile": "test:\n\t-cat $(HOME)/notes\n",
    "src/app/review.sh": "#!/bin/sh\nexec claude\n",
    "src/app/docs/index": "",
    "src/app/src/parse.c": "int broken;\n",
    "src/app/src/old.c": "int old;\n",
}


def own_command(quotation):
    """The command that tries a quotation, if that is a command of crewrt's, an -o or a line of policy."""
    if quotation.startswith("crewrt ") and not re.match(NO_COMMAND, quotation):
        return quotation
    if quotation.startswith("-o "):
        return f"crewrt explain {quotation} -- claude"
    if (line := re.fullmatch(r"(?:[a-z]+\.)?([a-z-]+) = (.*)", quotation)):
        value = re.sub("^(FILE|FOLDER)$", "~/notes", line[2])
        return f"crewrt check -o '{SECTIONS[line[1]]}.{line[1]}={value}'"
    return None


def taken_by_other_tests():
    """The page and the start in each call of from_the_page, in Python or in the shell."""
    call = r"""from_the_page[( ]"?([\w.-]+\.(?:\d|md))"?,? (["'])(.+?)\2"""
    files = [*SOURCE.glob("tests/*/*.py"), *SOURCE.glob(".ci/packages")]
    return {(page, start) for file in files for page, _, start in re.findall(call, file.read_text())}


def is_taken(page, text):
    if not (SOURCE / ".ci").exists() and re.match("autoreconf |make (deb|rpm|arch)$", text):
        return True  # The tarball lacks .ci/packages, which takes these.
    return any(page == name and text.startswith(start) for name, start in TAKEN)


def without_comments(example):
    return [line.partition("#")[0].strip() for line in example.splitlines()]


def steps(example):
    """Each command, with the output that is shown for it."""
    text = example.replace("\\\n", "")
    if not text.startswith("$ "):
        return [(line, "") for line in text.splitlines() if line]
    return [step.partition("\n")[::2] for step in re.split(r"(?m)^\$ ?", text) if step.strip()]


def pattern_of(line):
    """Pages show spaces, numbers and paths of their own."""
    def word(text):
        return r"\S+" if text.startswith("/") else re.sub(r"\d+", r"\\d+", re.escape(text))
    return r"\s+".join(map(word, line.split())).replace(re.escape("..."), ".*")


@needs("bun", "claude", "codex", "git", "make", "npm", "pnpm")
class Examples(Lab):
    def check(self, example):
        if re.match(r"(#.*\n)*\[", example):
            return self.ok(self.crewrt("check", self.policy(example)))
        self.furnish(example)
        cause = next((CAUSES[start] for start in CAUSES if example.startswith(start)), None)
        todo = [(cause, example)] if cause else steps(example)
        self.assertTrue(todo)
        for command, shown in todo:
            for placeholder, value in PLACEHOLDERS.items():
                command = re.sub(placeholder, value, command)
            self.prepare(command)
            if re.match(r"crewrt run .*--name ", command) and len(todo) > 1:
                self.start(command)
            else:
                output = self.type(command)
                for line in filter(str.strip, shown.splitlines()):
                    self.assertRegex(output, pattern_of(line), command)

    def check_the_rest(self, example):
        """Another test runs this example. Of one that logs in, it runs only the login."""
        self.ok(self.call(["bash", "-n"], input=example))
        rest = re.sub(r"(?m)^crewrt login (claude|codex) ?.*\n", "", example)
        if rest and rest != example:
            self.check(rest)

    def furnish(self, example):
        self.folder, self.session, self.drafts, self.has_run = self.home / "src/app", None, set(), False
        self.env["PATH"] = f"{self.home}/bin:{self.env['PATH']}"
        watched = " ".join(name for name in WATCHED if name in example)
        files = {**FILES, "bin/claude": CLAUDE.replace("WATCHED", watched)}
        if re.search(r"\b(bun|p?npm)\b", example):
            port = self.serve("mock_registry.py", "left-pad", "express", "typescript")
            files[".npmrc"] += f"registry=http://127.0.0.1:{port}\n"
            files[".config/crewrt/registry.ini"] = f"[network]\nforward = {port}\n"
        if re.search(r"\b(claude -|codex )", example):
            url = "http://127.0.0.1:" + self.serve("mock_model.py", "--key", "invented")
            self.env.update(ANTHROPIC_BASE_URL=url, OPENAI_BASE_URL=url + "/v1", OPENAI_API_KEY="invented")
        self.env["ANTHROPIC_API_KEY"] = "invented"
        self.ok(self.call(["python3", "-Sc", WRITE_FILES], input=json.dumps(files), cwd=self.home))
        self.git_repo(self.folder)
        if "/srv/" in example:
            self.type("git clone -q --no-hardlinks . $L/srv/crew/repos/acme/api;"
                      "git config --global url.$PWD.insteadOf https://example.com/api.git")

    def prepare(self, command):
        """Makes what the command takes for granted."""
        words = re.findall(r"\w+", command.partition("#")[0])
        if re.search(r"# or\b", command):
            self.type("git reset -q --hard; git clean -qfd")
        self.drafts.update(re.findall(r"run .*--draft (\w+)", command))
        if re.search(r"crewrt (draft|exec --draft)|crewrt::", command):
            for name in sorted(set(words) & set(DRAFTS) - self.drafts):
                self.type(f"crewrt run --draft {name} -- claude")
                self.drafts.add(name)
        if command.startswith("crewrt key remove"):
            self.type(command.replace("remove", "set"))
        names = "--name api" + " --repo acme/api" * ("acme" in words)
        if re.match("crewrt (exec|grant|stop)", command):
            if not self.session or self.session.poll() is not None:
                self.start(f"crewrt run {names} -- claude")
        elif re.match("crewrt (log|forget)", command) and not self.has_run:
            self.type(f"crewrt run {names} -- true")

    def start(self, command):
        """Leaves an agent running, as in another terminal."""
        self.session = self.spawn(["bash", "-c", "exec " + command], cwd=self.folder, text=True,
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(self.session.stdout.readline(), "ready\n")
        self.has_run = True

    def type(self, command):
        script = f"{command}\ntest $? = 0\npwd >$L/folder"
        result = self.call(["bash", "-eo", "pipefail", "-c", script], input=TYPED, cwd=self.folder,
                           stderr=subprocess.STDOUT)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout[-3000:]}")
        self.folder = (self.root / "folder").read_text().strip()
        self.has_run |= "crewrt run" in command
        if command.startswith("crewrt stop"):
            wait_for(lambda: self.session.poll() is not None)
        return result.stdout

    def test_the_demo(self):
        self.furnish("bun")
        self.assertIn("express is a string", self.type(f"TMPDIR=$L {SOURCE}/contrib/demo"))

    def test_an_example_that_is_wrong_or_unknown_fails(self):
        self.check("$ crewrt run -- echo one\none\n")
        for example in ("[network]\nalow = example.com\n", "kind: Pod\n", "crewrt run --nope -- true\n",
                        "false && true\n", "$ crewrt run -- echo one\ntwo\n"):
            with self.subTest(example), self.assertRaises(AssertionError):
                self.check(example)


class Coverage(Lab):
    def test_no_display_has_a_form_that_is_passed_over(self):
        for page in SOURCE.glob("man/*.[1-9]"):
            found = re.findall(r"(?m)^\.(?:Bd|Dl|D1|nf|EX)\b", page.read_text())
            self.assertEqual(len(found), len(displays(page.name)), page.name)

    def test_some_test_takes_each_quoted_command_of_another_program(self):
        self.assertEqual([(page, text) for page in PAGES for text in quotations(page)
                          if not (re.match(NO_COMMAND, text) or own_command(text) or text in NOT_RUN
                                  or is_taken(page, text))], [])

    def test_what_the_readme_names_in_a_sentence_exists(self):
        readme = PAGES["README.md"].read_text()
        for pattern, file, definition in ((r"`make (\w+)`", BUILD / "Makefile", r"(?m)^(\w+ )*{}\b.*:"),
                                          (r"`contrib/setup (\w+)`", SOURCE / "contrib/setup", r"(?m)^{}\)")):
            names = re.findall(pattern, readme)
            self.assertTrue(names)
            for name in names:
                self.assertTrue(re.search(definition.format(name), file.read_text()), name)
        self.assertTrue((SOURCE / re.search(r"`man -l (\S+)`", readme)[1]).exists())

    def test_each_exception_is_in_use_and_names_what_runs_it(self):
        texts = {page: displays(page) + quotations(page) for page in PAGES}
        for page, start in TAKEN:
            self.assertTrue([text for text in texts[page] if text.startswith(start)], (page, start))
        everything = sum(texts.values(), [])
        for start in CAUSES:
            self.assertTrue([text for text in everything if text.startswith(start)], start)
        for command, (file, part) in NOT_RUN.items():
            self.assertTrue([text for text in everything if command in without_comments(text)], command)
            if (SOURCE / file).parent.exists():  # the tarball has no .ci
                self.assertIn(part, (SOURCE / file).read_text())


def add_tests(page):
    quoted = filter(None, map(own_command, quotations(page, "Ql|Ic|Li")))
    for number, example in enumerate([*displays(page), *quoted], 1):
        is_elsewhere = is_taken(page, example) or set(without_comments(example)) <= set(NOT_RUN)
        check = Examples.check_the_rest if is_elsewhere else Examples.check
        setattr(Examples, f"test_{re.sub('[-.]', '_', page)}_{number}",
                lambda self, check=check, example=example: check(self, example))


TAKEN = taken_by_other_tests()
for name in PAGES:
    add_tests(name)
