"""The quick checks of contrib/. Packages are built by .ci/packages."""
import os
import re
import shlex
import unittest

from lab import CREWRT, SOURCE, Lab, needs, needs_root
from pages import from_the_page
from terminal import Terminal

CONTRIB = SOURCE / "contrib"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"


class Completion:
    """Presses Tab in a real shell, on a terminal. The shell leaves the matches in $L/matches."""

    def setUp(self):
        super().setUp()
        self.host("mkdir folder; touch one.ini")
        (self.root / "rc").write_text(self.rc)
        self.terminal = Terminal(self)
        self.terminal.type(self.shell + "\n")
        self.terminal.expect("ready> ")

    def matches(self, line):
        self.terminal.type(f"crewrt {line}\t\025echo end$((1 + 1))\n")
        self.terminal.expect("(?s)end2.*ready> ")
        found = self.host("touch $L/matches; cat $L/matches; rm $L/matches")
        return {word.rstrip("/=") for word in found.split()}

    def help(self, verb=""):
        return self.host(f"crewrt {verb} --help")

    def verbs(self):
        verbs = re.findall(r"^ +crewrt ([a-z]+(?: [a-z]+)?) ", self.help(), re.M)
        self.assertIn("cache warm", verbs)
        return verbs

    def test_verbs(self):
        verbs = [verb.split() for verb in self.verbs()]
        self.assertEqual(self.matches(""), {verb[0] for verb in verbs})
        for group in {verb[0] for verb in verbs if verb[1:]}:
            self.assertEqual(self.matches(f"{group} "), {verb[1] for verb in verbs if verb[0] == group})
        self.assertEqual(self.matches("--"), {"--help", "--version"})

    def test_each_verb_has_the_options_of_its_help(self):
        for verb in self.verbs():
            with self.subTest(verb):
                options = set(re.findall(r"^ +(?:-\w, +)?(--[a-z-]+)", self.help(verb), re.M))
                self.assertIn("--repo", options)
                self.assertEqual(self.matches(f"{verb} --"), options)

    def test_values(self):
        for line, expected in (("run --network ", {"public", "allowlist", "none", "host"}),
                               ("run --repo a --network=a", {"allowlist"}),
                               ("run --workspace f", {"folder"}),
                               ("cache warm --read f", {"file", "folder"}),
                               ("run --env HOM", {"HOME"}),
                               ("check on", {"one.ini"}),
                               ("run -o a.b=c --allow-host a:1 --env=A=b --time", {"--timeout"})):
            with self.subTest(line):
                self.assertEqual(self.matches(line), expected)

    def test_runs_and_repos(self):
        ended = self.can("echo $CREWRT_RUN", repo="acme/api")
        self.running("echo; read x", "--name", "web")
        root = f"--data-root {self.data}"
        running = {"web", self.host(f"crewrt ps {root} | sed 1d").split()[0]}
        for line, expected in ((f"exec {root} ", running), (f"stop {root} x ", running),
                               (f"log --data-root={self.data} ", running | {ended}),
                               (f"forget {root} --repo ", {"a", "acme/api"}),
                               (f"exec {root} web crewrt-p", {"crewrt-proxy"}),
                               ("exec other -- crewrt-p", {"crewrt-proxy"})):
            with self.subTest(line):
                self.assertEqual(self.matches(line), expected)

    def test_drafts_and_keys(self):
        self.can("true", "--draft", "try")
        self.host("echo invented | crewrt key set mine")
        self.assertEqual(self.matches(f"draft diff --data-root {self.data} "), {"try"})
        self.assertEqual(self.matches(f"run --data-root {self.data} --draft "), {"try"})
        self.assertEqual(self.matches("key remove "), {"mine"})

    def test_the_command_completes_as_it_would_alone(self):
        for start in ("run", "run --", "explain -q --env=A=b --allow-host a:1", "cache warm --repo a --",
                      "exec --"):
            with self.subTest(start):
                self.assertEqual(self.matches(f"{start} crewrt-p"), {"crewrt-proxy"})
                self.assertEqual(self.matches(f"{start} crewrt cache gc --d"), {"--dry-run", "--data-root"})
                self.assertEqual(self.matches(f"{start} crewrt --"), {"--help", "--version"})


@unittest.skipUnless(os.path.exists(BASH_COMPLETION), "not installed: bash-completion")
class Bash(Completion, Lab):
    shell = "bash --rcfile $L/rc"
    rc = f"""PS1='ready> '
        . {BASH_COMPLETION}
        . {CONTRIB}/completion/crewrt
        record() {{ _crewrt "$@"; printf '%s\\n' "${{COMPREPLY[@]}}" >$L/matches; }}
        complete -F record crewrt"""


@needs("zsh")
class Zsh(Completion, Lab):
    shell = "cp $L/rc ~/.zshrc; zsh --no-globalrcs"
    rc = f"""PS1='ready> '
        bindkey -e
        fpath=({CONTRIB}/completion $fpath)
        autoload compinit && compinit -u -D
        compadd() {{
            local -a recorded
            if [[ ${{@[1,(i)(-|--)]}} != *-[OAD]\\ * ]]; then
                builtin compadd -O recorded "$@"
                print -rl -- $recorded >>$L/matches
            fi
            builtin compadd "$@"
        }}"""


class Recipes(Lab):
    def test_they_have_the_programs_version(self):
        version = re.escape(self.host("crewrt --version").split()[1])
        for file, pattern in (("debian/changelog", rf"\Acrewrt \({version}-"),
                              ("rpm/crewrt.spec", rf"\nVersion: +{version}\n"),
                              ("arch/PKGBUILD", rf"\npkgver={version}\n")):
            self.assertRegex((CONTRIB / file).read_text(), pattern)


class Unit(Lab):
    text = (CONTRIB / "systemd/crewrt@.service").read_text().replace("/usr/bin/crewrt", CREWRT)

    @needs("systemd-analyze")
    def test_systemd_takes_every_line(self):
        def complaints(text):
            (self.root / "crewrt@.service").write_text(text)
            result = self.call(["systemd-analyze", "verify", "--man=no", self.root / "crewrt@job.service"])
            return result.returncode, [line for line in result.stderr.splitlines() if "crewrt" in line]
        self.assertEqual(complaints(self.text), (0, []))
        self.assertIn("MemoryMost", complaints(self.text + "MemoryMost=1G\n")[1][0])

    def test_its_command_line_runs_a_job(self):
        command = re.search("^ExecStart=(.*)", self.text, re.M)[1].replace("%i", "job")
        job = {"OPTIONS": shlex.join(self.argv("--workspace", self.ws)[2:]), "COMMAND": "cat file"}
        self.assertEqual(self.host(command, cwd="/", env=job), "mine")


@needs_root
class AppArmorInTheDeb(Lab):
    """The maintainer scripts, with stand-ins for the sysctl and for a parser's verdict."""
    as_user = []

    def script(self, name, action, **host):
        return self.enabled_after(f"sh {CONTRIB}/debian/{name} {action}", **host)

    def enabled_after(self, command, restricts=1, parser="true"):
        """Returns what is then in /etc/apparmor.d, which is $L/etc."""
        return self.ok(self.call(["unshare", "--mount", "sh", "-ec", f"""
            mkdir -p /etc/apparmor.d; mount --bind $L/etc /etc/apparmor.d
            mount -t tmpfs none /var/cache
            mount -t tmpfs none /proc/sys/kernel
            echo {restricts} >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
            ln -sf /bin/{parser} $HOME/apparmor_parser
            PATH=$HOME:$PATH:/usr/sbin:/sbin
            {command}
            ls /etc/apparmor.d"""]))

    def test_the_profile_is_linked_only_where_it_is_needed_and_parses(self):
        self.assertEqual(self.script("postinst", "configure", parser="false"), "")
        self.assertEqual(self.script("postinst", "configure", restricts=0), "")
        self.assertEqual(self.script("postinst", "configure"), "crewrt")
        self.assertEqual(self.script("postinst", "configure"), "crewrt")
        self.assertEqual(self.script("postrm", "upgrade"), "crewrt")
        self.assertEqual(self.script("postrm", "remove"), "")

    @needs("dpkg-reconfigure")
    def test_the_manuals_command_links_it_later(self):
        self.assertEqual(self.enabled_after(f"""
            mkdir /var/cache/debconf; mount -t tmpfs none /var/lib/dpkg; cd /var/lib/dpkg
            mkdir info updates; install {CONTRIB}/debian/postinst info/crewrt.postinst
            printf '%s\\n' 'Package: crewrt' 'Status: install ok installed' 'Version: 1' \\
                'Architecture: all' >status
            DEBIAN_FRONTEND=noninteractive {from_the_page("crewrt-deploy.7", "dpkg-")}"""), "crewrt")

    def test_an_admins_own_profile_is_left_alone(self):
        own = self.policy("mine", name="crewrt")
        self.script("postinst", "configure")
        self.script("postrm", "purge")
        self.assertEqual(own.read_text(), "mine")
