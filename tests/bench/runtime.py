#!/usr/bin/env python3
"""Measures start-up, scale, memory and overhead against their targets:

    tests/bench/runtime.py PATH/TO/crewrt [NAME...]

The names are start, busy, agents, tracked, peers, rules, files, memory, overhead and repos.
The commands that are compared take turns, in a shuffled order, and each figure is a median.
Exits 1 if a target is missed. Root measures as nobody, and only root can read init's memory.
"""
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NOBODY = 65534
ROUNDS = int(os.environ.get("ROUNDS", 1000))
TIMER = """import subprocess, sys, time
for line in sys.stdin:
    start = time.perf_counter()
    subprocess.run(line.split(), check=True, stdout=subprocess.DEVNULL)
    print(time.perf_counter() - start, flush=True)
"""


def in_turns(rounds, measures):
    """The median of each measure, in milliseconds. The first round only warms up."""
    order, samples = list(measures), {name: [] for name in measures}
    shuffler = random.Random(1)
    for _ in range(rounds + 1):
        shuffler.shuffle(order)
        for name in order:
            samples[name].append(measures[name]())
    return {name: 1000 * statistics.median(times[1:]) for name, times in samples.items()}


class Host:
    """A home, and a data root with two repos, of which the first is a git workspace."""

    def __init__(self, crewrt, root):
        self.program, self.root = crewrt, root
        self.home, self.data = root / "home", root / "data"
        self.ws = self.data / "repos/0"
        self.env = {"HOME": str(self.home), "PATH": os.defpath}
        for folder in (self.home, root / "etc", self.ws, self.data / "repos/1", self.data / "cache"):
            folder.mkdir(parents=True)
        self.shell("git init -q")

    def shell(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.ws, env=self.env, check=True)

    def crewrt(self, *options, repo="0"):
        return [self.program, "run", "--config-dir", self.root / "etc", "--data-root", self.data,
                "--workspace", self.ws, "--repo", repo, *options, "--"]

    def bwrap(self, *options):
        words = "bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc".split()
        for path in ("/tmp", "/var/tmp", "/run", "/home", "/root", "/mnt", "/media", self.data):
            words += ["--tmpfs", path] if os.path.isdir(path) else []
        for path in (self.ws, self.data / "cache", self.home):
            words += ["--bind", path, path]
        return [*words, *options]

    def timer(self, prefix):
        """A measure of `true` behind the prefix, from its start to its exit."""
        argv = [str(word) for word in (*prefix, "true")]
        program = shutil.which(argv[0], path=self.env["PATH"])

        def measure():
            start = time.perf_counter()
            status = os.waitpid(os.posix_spawn(program, argv, self.env), 0)[1]
            taken = time.perf_counter() - start
            assert status == 0, f"{argv[0]} failed"
            return taken
        return measure

    def compare(self, rounds, **prefixes):
        os.chdir(self.ws)
        return in_turns(rounds, {name: self.timer(prefix) for name, prefix in prefixes.items()})


def start(host):
    ms = host.compare(ROUNDS, crewrt=host.crewrt(), bwrap=host.bwrap(),
                      floor="unshare -Ucmnpiuf --mount-proc".split())
    ratio = ms["crewrt"] / ms["bwrap"]
    yield (f"start to exit: {ms['crewrt']:.2f} ms against bwrap's {ms['bwrap']:.2f} and a floor of "
           f"{ms['floor']:.2f}, {ratio:.2f} of bwrap (target: 0.85 or less)"), ratio <= 0.85


def busy(host):
    """Of two CPUs, one is taken by a process that never sleeps."""
    before = os.sched_getaffinity(0)
    cpus = sorted(before)[:2]
    os.sched_setaffinity(0, cpus)
    hog = subprocess.Popen(["taskset", "-c", str(cpus[-1]), "sh", "-c", "while :; do :; done"])
    try:
        ms = host.compare(ROUNDS, crewrt=host.crewrt(), bwrap=host.bwrap())
    finally:
        hog.kill()
        hog.wait()
        os.sched_setaffinity(0, before)
    ratio = ms["crewrt"] / ms["bwrap"]
    yield (f"with one of two cores busy: {ms['crewrt']:.2f} ms against bwrap's {ms['bwrap']:.2f}, "
           f"{ratio:.2f} of it (target: 1.1 or less)"), ratio <= 1.1


def tracked(host):
    large = Host(host.program, host.root / "large")
    for number in range(100000):
        (large.ws / str(number % 1000)).mkdir(exist_ok=True)
        (large.ws / f"{number % 1000}/{number}.c").touch()
    large.shell("git add -A; git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm all;"
                "sync; sleep 2")
    ms = host.compare(ROUNDS // 3, empty=host.crewrt(), large=large.crewrt())
    ratio = ms["large"] / ms["empty"]
    yield (f"a repository of 100,000 files: {ratio:.2f} of the time in an empty one"
           " (target: 1.15 or less)"), ratio <= 1.15


LIVED_IN = """cd; mkdir -p .local/bin dotfiles/bin .claude/commands .codex/prompts .cargo/bin
for n in $(seq 10); do
    mkdir -p .local/share/pipx/venvs/p$n/bin .local/share/pipx/venvs/p$n/lib
    echo 'home = /usr/bin' >.local/share/pipx/venvs/p$n/pyvenv.cfg
    for tool in dotfiles/bin/d$n dotfiles/bin/e$n .local/share/pipx/venvs/p$n/bin/p$n; do
        echo '#!/bin/sh' >$tool; chmod +x $tool; ln -s ~/$tool .local/bin
    done
done
for n in $(seq 30); do echo Do it. | tee .claude/commands/$n.md >.codex/prompts/$n.md; done
echo '{"model": "large"}' >.claude/settings.json; echo '{"hasCompletedOnboarding": true}' >.claude.json
echo 'model = "large"' >.codex/config.toml; printf '[user]\\nname = me\\n' >.gitconfig
printf '@acme:registry=https://npm.example.com/\\n//npm.example.com/:_authToken=invented\\n' >.npmrc
mkdir -p .rustup/toolchains/stable/bin .nvm/versions/node/v22/bin .nvm/versions/node/v22/lib
echo 'default_toolchain = "stable"' >.rustup/settings.toml; touch .nvm/nvm.sh
cp /bin/true .cargo/bin/rustup; ln -s rustup .cargo/bin/cargo; cp /bin/true .nvm/versions/node/v22/bin/node"""


def agents(host):
    host.shell(LIVED_IN)
    own = [f"{host.home}/{folder}" for folder in (".local/bin", ".cargo/bin", ".nvm/versions/node/v22/bin")]
    host.env["PATH"] = ":".join([*own, os.defpath])
    names = ("claude", "codex")
    for keys in ({}, {"ANTHROPIC_API_KEY": "invented", "OPENAI_API_KEY": "invented"}):
        host.env.update(keys)
        ms = host.compare(ROUNDS, bwrap=host.bwrap(), **{n: host.crewrt("-q", "--agent", n) for n in names})
        for name in names:
            ratio = ms[name] / ms["bwrap"]
            yield (f"as {name} in a lived-in home, with {'a' if keys else 'no'} key: {ms[name]:.2f} ms "
                   f"against bwrap's {ms['bwrap']:.2f}, {ratio:.2f} of it (target: 1.1 or less)"
                   ), ratio <= 1.1


def peers(host):
    known = {"firejail": ["firejail", "--quiet", "--noprofile"], "codex": ["codex", "sandbox"],
             "srt": ["srt"]}
    host.env["PATH"] = os.environ["PATH"]
    for name, prefix in known.items():
        if not shutil.which(name):
            continue
        if subprocess.run([*prefix, "true"], cwd=host.ws, env=host.env).returncode:
            yield f"start to exit: {name} is not measured, because it did not start", None
        else:
            ms = host.compare(20, crewrt=host.crewrt(), peer=prefix)
            yield f"start to exit: {ms['crewrt'] / ms['peer']:.3f} of {name}'s {ms['peer']:.0f} ms", None


def rules(host):
    paths = [host.data / f"shared/{number}" for number in range(10000)]
    for path in paths:
        path.mkdir(parents=True)
    for count in (1000, 10000):
        lines = "".join(f"read = {path}\n" for path in paths[:count])
        (host.root / f"{count}.ini").write_text(f"[filesystem]\n{lines}")
    binds = [word for path in paths[:1000] for word in ("--ro-bind", path, path)]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    ms = host.compare(9, none=host.crewrt(), some=host.crewrt("--policy", host.root / "1000.ini"),
                      many=host.crewrt("--policy", host.root / "10000.ini"), bwrap=host.bwrap(*binds))
    ratio, growth = ms["some"] / ms["bwrap"], ms["many"] / ms["some"]
    yield (f"1,000 read rules: {ms['some']:.1f} ms against bwrap's {ms['bwrap']:.0f}, {ratio:.3f} of it"
           " (target: 0.03 or less)"), ratio <= 0.03
    yield f"10,000 read rules: {ms['many']:.0f} ms, {growth:.1f} times 1,000 (target: about 10)", growth <= 12


def files(host):
    def policy(name, *lines):
        (host.root / name).write_text("[filesystem]\n" + "".join(f"{line}\n" for line in lines))
        return host.crewrt("--policy", host.root / name)

    host.shell("cd; mkdir small big app; echo >small/file; head -c 2G /dev/zero | split -a 4 -b 100K - big/;"
               "for n in $(seq 12); do printf 'a=1\\ntoken=invented\\n' >app/$n.ini; done; sync")
    ms = host.compare(300, none=host.crewrt(), small=policy("small", "private = ~/small"),
                      big=policy("big", "private = ~/big"), scrubbed=policy("scrubbed", "scrubbed = ~/app/*"),
                      new=policy("new", "[file /etc/crewrt-bench/file]", "line = text"))
    ratio = ms["big"] / ms["small"]
    yield (f"a private folder of 2 GB: {ratio:.2f} of the time with one file"
           " (target: 1.10 or less)"), ratio <= 1.1
    for name, what in (("small", "a private folder"), ("scrubbed", "12 scrubbed files"),
                       ("new", "a [file] in /etc")):
        yield f"{what}: {ms[name] - ms['none']:.2f} ms on a start of {ms['none']:.2f}", None

    for number in range(50000):
        (host.ws / str(number % 2500)).mkdir(exist_ok=True)
        (host.ws / f"{number % 2500}/{number}.c").touch()
    lines = [f"deny = ${{workspace}}/**/{name}"
             for name in (".env*", "*.pem", "*.key", "id_rsa", "secrets.*")]
    ms = host.compare(30, one=policy("one", lines[0]), five=policy("five", *lines))
    ratio = ms["five"] / ms["one"]
    yield (f"five ** rules over 50,000 files: {ms['five']:.0f} ms, {ratio:.2f} of the time with one"
           " (target: 1.20 or less)"), ratio <= 1.2


def repos(host):
    crowded = Host(host.program, host.root / "crowded")
    for each, count in ((host, 2), (crowded, 10000)):
        for number in range(count):
            (each.data / f"repos/{number}").mkdir(exist_ok=True)
            each.timer(each.crewrt(repo=str(number)))()
    os.sync()
    ms = host.compare(1000, few=host.crewrt(), many=crowded.crewrt())
    ratio = ms["many"] / ms["few"]
    yield f"10,000 repos and caches: {ratio:.2f} of the time with 2 (target: 1.10 or less)", ratio <= 1.1


def pss_of_tree(pid, name):
    """In kB, of the processes with that name."""
    process = Path(f"/proc/{pid}")
    children = (process / f"task/{pid}/children").read_text().split()
    own = 0
    if (process / "comm").read_text().strip() == name:
        own = int((process / "smaps_rollup").read_text().partition("\nPss:")[2].split()[0])
    return own + sum(pss_of_tree(child, name) for child in children)


def idle_megabytes(host, name, prefix, count):
    """The mean over `count` sandboxes that are idle at once."""
    runs = [subprocess.Popen([*prefix, "cat"], cwd=host.ws, env=host.env, stdin=subprocess.PIPE)
            for _ in range(count)]
    time.sleep(2)
    os.seteuid(0)
    size = statistics.mean(pss_of_tree(run.pid, name) for run in runs) * 1024 / 1e6
    os.seteuid(NOBODY)
    for run in runs:
        run.communicate()
    return size


def memory(host):
    if os.getresuid()[2]:
        yield "an idle sandbox: not measured, because only root can read init's memory", None
        return
    (alone, among), theirs = ([idle_megabytes(host, name, prefix, count) for count in (1, 10)]
                              for name, prefix in (("crewrt", host.crewrt()), ("bwrap", host.bwrap())))
    yield (f"an idle sandbox: {alone:.2f} MB PSS against bwrap's {theirs[0]:.2f}"
           " (target: 1 or less)"), alone <= 1
    yield f"each of 10 idle sandboxes: {among:.2f} MB PSS against bwrap's {theirs[1]:.2f}", None


def overhead(host):
    for number in range(20000):
        (host.ws / str(number % 200)).mkdir(exist_ok=True)
        (host.ws / f"{number % 200}/{number}").write_text(f"{number}\n")
    (host.ws / "main.c").write_text("#include <stdio.h>\n#include <stdlib.h>\n" + "".join(
        f'void f{n}(int x) {{ while (x--) printf("%d", x * {n} + rand()); }}\n' for n in range(50)))
    host.shell("sleep 1; git add -A;"
               " git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm all")
    timers = {place: subprocess.Popen([*prefix, "python3", "-c", TIMER], cwd=host.ws, env=host.env, text=True,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
              for place, prefix in (("inside", host.crewrt()), ("outside", []))}

    def ask(timer, line):
        print(line, file=timer.stdin, flush=True)
        return float(timer.stdout.readline())

    for name, line in (("git status", "git status"), ("a compile", "cc -O2 -pipe -c main.c -o /dev/null")):
        ms = in_turns(200, {place: lambda t=timer: ask(t, line) for place, timer in timers.items()})
        ratio = ms["inside"] / ms["outside"]
        yield (f"{name}: {ms['inside']:.1f} ms against {ms['outside']:.1f} outside, {ratio:.3f} of it"
               " (target: 1.03 or less)"), ratio <= 1.03
    for timer in timers.values():
        timer.communicate()


def main(crewrt, *names):
    crewrt, missed = os.path.abspath(crewrt), False
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setresuid(NOBODY, NOBODY, 0)  # an exec loses the last
    for benchmark in (start, busy, agents, tracked, peers, rules, files, memory, overhead, repos):
        if names and benchmark.__name__ not in names:
            continue
        with tempfile.TemporaryDirectory(prefix="crewrt-bench-", dir="/var/tmp") as root:
            for line, met in benchmark(Host(crewrt, Path(root))):
                print({True: "ok    ", False: "MISSED", None: "      "}[met], line, flush=True)
                missed |= met is False
            os.chdir("/")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
