"""What the agents' policies share: being found, their hosts, login shells, and staying apart."""
import os
import shutil
import subprocess
from pathlib import Path

from agentlab import AGENTS, CLAUDE, CODEX, WORK, AgentLab
from lab import PATH, Lab, needs

PACKAGES = {"claude": ("@anthropic-ai/claude-code", "bin/claude.exe"),
            "codex": ("@openai/codex", "bin/codex.js")}


class Policies(Lab):
    def stand_in(self, path, link=None):
        """A program that needs a file beside it, as the agents do."""
        self.host(f"""cd; mkdir -p $(dirname {path}); echo found >{path}.data
            echo '#!/bin/sh\ncat $(readlink -f $0).data' >{path}; chmod +x {path}""")
        if link:
            self.host(f"cd; mkdir -p $(dirname {link}); ln -sfr {path} {link}")
        return {"PATH": f"{(self.home / (link or path)).parent}:/usr/bin:/bin"}

    def found(self, name, env):
        result = self.crewrt("run", "--", name, env=env)
        self.assertEqual((result.stdout, result.stderr), ("found\n", ""), env)

    def test_agents_are_found_where_package_managers_put_them(self):
        places = [(f"{prefix}/lib", f"{prefix}/bin") for prefix in
                  (".local", ".npm-global", ".npm-packages", "npm", ".nvm/versions/node/v22.0.0")]
        places += [(".bun/install/global", ".bun/bin"), (".config/yarn/global", ".yarn/bin"),
                   (".local/share/pnpm/global/5", ".local/share/pnpm")]
        for name, (package, program) in PACKAGES.items():
            for lib, folder in places:
                self.found(name, self.stand_in(f"{lib}/node_modules/{package}/{program}", f"{folder}/{name}"))

    def test_agents_are_found_where_their_installers_put_them(self):
        self.found("claude", self.stand_in(".local/share/claude/versions/2.1.0", ".local/bin/claude"))
        self.found("claude", self.stand_in(".claude/local/claude"))
        env = self.stand_in(".codex/packages/standalone/releases/1/bin/codex")
        self.host("cd ~/.codex/packages/standalone; ln -s releases/1 current;"
                  "ln -s $PWD/current/bin/codex ~/.local/bin")
        for env in (env, {"PATH": f"{self.home}/.local/bin:/usr/bin:/bin"}):
            self.found("codex", env)

    def test_the_hosts_logins_stay_hidden_and_the_agents_folders_writable(self):
        for name, login, program in (("claude", ".claude/.credentials.json", ".claude/local/claude"),
                                     ("codex", ".codex/auth.json", ".codex/packages/standalone/codex")):
            self.stand_in(program)
            self.host(f"echo host >~/{login}")
            self.can(f"test ! -e ~/{login}; echo own >~/{login}", agent=name)
            self.cannot(f"touch ~/{program}", agent=name)
            self.assertEqual((self.can(f"cat ~/{login}", agent=name), self.host(f"cat ~/{login}")),
                             ("own", "host"))

    def test_an_allowlist_has_each_agents_hosts_and_not_the_others(self):
        hosts = {"claude": "api.anthropic.com:443", "codex": "api.openai.com:443"}
        for name in hosts:
            for owner, host in hosts.items():
                answer = self.crewrt("explain", "--host", host, "--", name, network="allowlist").stdout
                self.assertEqual("allowed" in answer.splitlines()[0], name == owner, answer)

    def test_a_login_shell_finds_what_was_installed(self):
        self.can("printf '#!/bin/sh\\necho ran' >$BUN_INSTALL/bin/mine; chmod +x $BUN_INSTALL/bin/mine")
        env = {"PATH": "/it's a $folder:/usr/bin:/bin"}
        for name in PACKAGES:
            self.assertEqual(self.can("bash -lc 'mine; echo ${PATH%%:*}'", agent=name, env=env),
                             "ran\n/it's a $folder")

    def test_a_login_shell_keeps_what_the_agent_added(self):
        path = self.can("echo $PATH", agent="claude").split(":")
        for shell in ("bash", "sh"):
            for start, first in (('env "X=\nPATH=/no" PATH="/my env/bin:$PATH"', ["/my env/bin"]),
                                 ("env -i", []), ("env PATH=/opt/*:", ["/opt/*"])):
                after = self.can(f"{start} /bin/{shell} -lc 'echo \"$PATH\"'", agent="codex").split(":")
                self.assertEqual(after[:len(first + path)], first + path)
                self.assertEqual(len(set(after)), len(after))
                self.assertNotIn("", after)

    def test_only_the_agents_may_make_user_namespaces_and_a_policy_can_say_no(self):
        for name in AGENTS:
            self.can("unshare -U true", agent=name)
        self.cannot("unshare -Um true", agent="gemini")
        self.cannot("unshare -U true")
        self.cannot("unshare -U true", "-o", "process.nesting=no", agent="claude")

    def test_an_agent_is_added_in_ini_alone(self):
        env = self.stand_in(".mine/bin/mine", ".local/bin/mine")
        self.assertNotIn("found", self.crewrt("run", "--", "mine", env=env).stdout)
        self.policy("[match]\ncommand = mine\n[filesystem]\nread = ~/.mine/bin\n"
                    "[file /etc/mine/config.json]\nline = {\"cache\": ${json:cache}}\n")
        self.found("mine", env)
        self.can("grep -F $CREWRT_CACHE /etc/mine/config.json; cat /etc/passwd", agent="mine")
        self.assertFalse(os.path.exists("/etc/mine"))


@needs("claude", "codex", "bun", "git")
class RealAgents(AgentLab):
    def test_they_start_from_a_prefix_in_the_home(self):
        modules = Path(shutil.which("codex", path=PATH)).parents[1]
        lib = self.home / ".npm-packages/lib/node_modules"
        for name, (package, program) in PACKAGES.items():
            native = next(modules.glob(f"{package}-linux-*")).relative_to(modules)
            self.host(f"mkdir -p {lib / package / 'node_modules' / native} ~/.npm-packages/bin;"
                      f"ln -sr {lib / package / program} ~/.npm-packages/bin/{name}")
            for source, target in ((package, lib / package),
                                   (native, lib / package / "node_modules" / native)):
                self.host(f"mkdir -p {target}; cp -rs {modules / source}/. {target}")
            self.host(f"cp --remove-destination {modules / package / program} {lib / package / program}")
            version = self.ok(self.agent([self.home / ".npm-packages/bin" / name, "--version"]))
            self.assertRegex(version, r"\d+\.\d+")

    def test_two_work_at_once_without_seeing_each_other(self):
        self.host("cp -r package.json .gitignore $D/repos/b")
        self.git_repo(self.other)
        self.host("mkdir $L/meet")
        look = ("r=$CREWRT_REPO; touch ~/mark-$r $CREWRT_CACHE/mark-$r /tmp/mark-$r $L/meet/$r; "
                "until test -e $L/meet/a -a -e $L/meet/b; do sleep 0.1; done; "
                "find $L /tmp -name 'mark-*' -printf '%f '; ls $D/repos; cat /proc/*/comm")
        runs = [self.spawn([*self.argv(*self.registry, "--write", self.root / "meet", repo=repo,
                                       network=None), "--",
                            *command], cwd=tree, env=self.keys(command[0], WORK, look), text=True,
                           stdout=subprocess.PIPE, stderr=subprocess.PIPE)
                for repo, tree, command in (("a", self.ws, CLAUDE), ("b", self.other, CODEX))]
        for run, tree, other in zip(runs, (self.ws, self.other), ("codex", "claude")):
            result = self.finish(run)
            self.did_the_work(result, tree)
            self.assertIn(f"mark-{tree.name} " * 3 + f"{tree.name}\n", result.stdout)
            self.assertNotIn(other, result.stdout)
