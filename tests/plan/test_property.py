"""Random trees, links and rules. The model, `explain --path` and the kernel must agree on each path.

A seed makes one tree and one policy, and so one sandbox. A case is one path in a sandbox that started.
CREWRT_CASES sets how many to try, and CREWRT_SEED the first seed.
"""
import itertools
import json
import os
import random
import shutil
import subprocess
from os.path import dirname, join, relpath

from lab import FIXTURES, USER, Lab
from model import FILE, FOLDER, Link, Model, Rule, from_the_top, walk, within

CASES = int(os.environ.get("CREWRT_CASES", 6000))
FIRST_SEED = int(os.environ.get("CREWRT_SEED", 1))
NAMES = ["a", "ab", "a-b", "a b", "b", "é"]  # some sort between a and a/b, or start with another


class Scene:
    """What a seed stands for."""

    def __init__(self, seed, top):
        self.random = random.Random(seed)
        self.tops = [top, "/tmp/host"]
        self.home = f"{top}/users/me"
        self.data = self.random.choice([top, top, self.home]) + "/share/data"
        places = [self.home, f"{self.data}/repos", f"{top}/elsewhere", "/tmp/host"]
        self.workspace = f"{self.random.choice(places)}/work"
        self.tree = {path: FOLDER for place in (*places, self.workspace) for path in from_the_top(place)}
        self.own = [path for path in self.tree if any(within(path, top) for top in self.tops)]
        self.folders = [*places, self.workspace]  # where more can grow
        for _ in range(self.random.randint(12, 30)):
            self.grow(self.random.choice([FOLDER, FOLDER, FILE]))
        for _ in range(self.random.randint(0, 4)):
            self.grow(Link(None))
        self.focus = self.random.choice(self.own[-12:])
        self.rules = [self.any_rule() for _ in range(self.random.randint(1, 9))]

    def any_folder(self):
        return self.random.choice([self.workspace, *self.folders[-2:], *self.random.sample(self.folders, 3)])

    def grow(self, node):
        path = join(self.any_folder(), self.random.choice(NAMES))
        if isinstance(node, Link):
            target = self.random.choice([*self.own, f"{self.any_folder()}/missing"])
            node = Link(self.random.choice([target, relpath(target, dirname(path))]))
        if path not in self.tree:
            self.tree[path] = node
            self.own.append(path)
            self.folders += [path] if node == FOLDER else []

    def any_alias(self):
        """A path through a link, if there is one."""
        links = [path for path in self.own if isinstance(self.tree[path], Link)]
        link = self.random.choice(links or self.own)
        real = walk(self.tree, link).real
        below = [path[len(real):] for path in self.own if real and within(path, real)]
        return link + self.random.choice(["", *below])

    def any_relative(self):
        """Rules meet each other only if many lie on one line of descent."""
        return self.random.choice([path for path in self.own
                                   if within(path, self.focus) or within(self.focus, path)])

    def any_rule(self):
        kind, pick = self.random.choice(["deny", "protect", "read", "write"]), self.random.choice
        path = pick([self.any_relative] * 8 + [self.any_alias] * 2 + [lambda: pick(self.own)] * 3 + [
            lambda: f"{self.any_folder()}/{pick(['missing', 'missing/too'])}",
            lambda: f"{self.any_folder()}/{pick(['*', 'a?', '**/b', '**/a*'])}"])()
        return Rule(kind, path, kind == "write" and ("*" in path or "?" in path or pick([True, False])))

    def policy(self):
        return "[filesystem]\n" + "".join(f"{kind} = {'-' * optional}{path}\n"
                                          for kind, path, optional in self.rules)

    def __str__(self):
        nodes = "".join(f"  {path}: {self.tree[path]}\n" for path in sorted(self.own))
        return f"{nodes}workspace {self.workspace}\n{self.policy()}"


def identity(look, path):
    try:
        found = look(path)
    except OSError:
        return None
    return f"{found.st_dev}:{found.st_ino}"


def survey(path):
    if os.path.islink(path):
        return {path: Link(os.readlink(path))}
    if not os.path.isdir(path):
        return {path: FILE}
    found = {path: FOLDER}
    for name in os.listdir(path):
        if not path.endswith("/data") or name == "repos":  # the rest is crewrt's
            found.update(survey(join(path, name)))
    return found


class Property(Lab):
    longMessage = False

    def setUp(self):
        super().setUp()
        subprocess.run(["mount", "-t", "tmpfs", "tmp", "/tmp"], check=True)
        self.addCleanup(subprocess.run, ["umount", "/tmp"], check=True)

    def build(self, scene):
        self.data, self.env["HOME"] = scene.data, scene.home
        for top in scene.tops:
            shutil.rmtree(top, ignore_errors=True)
        for path in scene.own:
            node = scene.tree[path]
            if isinstance(node, Link):
                os.symlink(node.target, path)
            else:
                (os.mkdir if node == FOLDER else os.mknod)(path)
            os.lchown(path, USER.pw_uid, USER.pw_gid)
        self.policy(scene.policy())

    def check_path(self, model, path, explained, tried):
        target, name, worked = tried.split()
        is_hosts, way = target == identity(os.stat, path), walk(model.tree, path)
        kernel = (is_hosts and "r" in worked, is_hosts and "w" in worked)
        self.assertIn(kernel, model.through(path), "the kernel and the model differ")
        if way.exists:
            self.assertEqual((explained in ("read", "write"), explained == "write"), kernel,
                             "explain and the kernel differ")
        if way.exists and not way.links and model.access(path) == "none":
            self.assertNotIn("w", worked, "a write vanished")
            self.assertFalse(model.tree[path] == FILE and "r" in worked, "a denied file can be opened")
        if path in model.tree:
            moved = "m" in worked and name == identity(os.lstat, path)
            self.assertIn(moved, model.renames(path), "renaming")
        if model.tree.get(path) == FILE and is_hosts and not kernel[1]:
            self.assertNotIn("l", worked, "a hard link frees it")

    def check_scene(self, scene):
        """Returns the number of cases."""
        given = scene.tree, scene.rules, scene.workspace, scene.data, [scene.home, "/tmp"]
        model = Model(*given)
        paths = sorted({*scene.own, *model.made, *(scene.any_alias() for _ in range(6)),
                        *(rule.path for rule, _ in model.named)})
        asked = [path for path in paths if walk(model.tree, path).exists]
        options, more = ["--workspace", scene.workspace], {"cwd": self.root}
        self.build(scene)
        explain = self.crewrt("explain", "--json", *options, *(f"--path={path}" for path in asked), **more)
        run = self.crewrt("run", *options, "--", "python3", "-IS", FIXTURES / "try_paths.py", *paths, **more)
        self.assertIn(run.returncode, (0, 125), run.stderr)
        self.assertIn(run.returncode == 125, model.refuses(), run.stderr or "it should be refused")
        self.assertEqual(explain.returncode, run.returncode, explain.stderr + run.stderr)
        left = {path: node for top in scene.tops for path, node in survey(top).items()}
        if not model.made <= left.keys():
            model = Model(*given, through_links=False)
        expected = {path: model.tree[path] for path in (*scene.own, *(() if run.returncode else model.made))}
        self.assertEqual(left, expected, f"the host's tree has changed: {left.items() ^ expected.items()}")
        if run.returncode:
            return 0
        explained = {answer["path"]: answer["access"] for answer in json.loads(explain.stdout)["paths"]}
        for path, tried in zip(paths, run.stdout.splitlines(), strict=True):
            try:
                self.check_path(model, path, explained.get(path), tried)
            except AssertionError as error:
                self.fail(f"{path}: {error} (explain: {explained.get(path)}; kernel: {tried})")
        return len(paths)

    def test_model_explain_and_kernel_agree(self):
        counts, failures = [], []
        for seed in itertools.count(FIRST_SEED):
            scene = Scene(seed, f"{self.root}/top")
            try:
                counts.append(self.check_scene(scene))
            except AssertionError as error:
                failures.append(f"CREWRT_SEED={seed}: {error}\n{scene}".replace(str(self.root), "$L"))
            if sum(counts) >= CASES or len(failures) == 20:
                break
        refused = counts.count(0)
        print(f"# {sum(counts)} cases in {len(counts) - refused} sandboxes, and {refused} policies refused")
        self.assertFalse(len(failures), "\n" + "\n".join(failures))
