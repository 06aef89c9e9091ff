"""The core is a whole runtime by itself, and no folder of src uses one that lies above it."""
import re
import shutil
import subprocess
import unittest

from lab import BUILD, SOURCE, Lab, fails

# What the program supplies to its libraries.
TABLES = {"features", "built_in_policies", "default_filters"}


def layers():
    """The folders as Makefile.am links them, from the bottom up."""
    text = (SOURCE / "Makefile.am").read_text().replace("\\\n", " ")
    lines = [re.search(rf"(?m)^{kind}_libraries =(.*)", text)[1] for kind in ("feature", "core")]
    return re.findall(r"lib(\w+)\.a", " ".join(lines))[::-1]


def symbols(folder, *options):
    listing = subprocess.run(["nm", "-gP", *options, BUILD / f"lib{folder}.a"], check=True, text=True,
                             capture_output=True).stdout
    return {line.split()[0] for line in listing.splitlines() if not line.endswith(":")}


class Layers(unittest.TestCase):
    def test_every_folder_is_a_layer_or_a_program(self):
        folders = {path.name for path in (SOURCE / "src").iterdir()}
        self.assertEqual(folders, {*layers(), "cli", "proxy", "precompile"})
        self.assertEqual(layers()[:5], ["base", "policy", "plan", "sandbox", "run"])

    def test_no_include_leads_up(self):
        order = layers()
        upward = [f"{path.relative_to(SOURCE)} includes {included}/"
                  for height, folder in enumerate(order) for path in (SOURCE / "src" / folder).glob("*.[ch]")
                  for included in re.findall(r'#include "(\w+)/', path.read_text())
                  if included not in order[:height + 1]]
        self.assertEqual(upward, [])

    def test_no_library_calls_up(self):
        order = layers()
        owners = {name: folder for folder in order for name in symbols(folder, "--defined-only")}
        self.assertIn("plan_make", owners)
        upward = [f"{folder} calls {name} of {owners[name]}" for height, folder in enumerate(order)
                  for name in symbols(folder, "--undefined-only") - TABLES
                  if name in owners and owners[name] not in order[:height + 1]]
        self.assertEqual(upward, [])

    def test_the_readme_names_every_folder(self):
        named = set(re.findall(r"`src/(\w+)`", (SOURCE / "README.md").read_text()))
        self.assertEqual(named, {path.name for path in (SOURCE / "src").iterdir()})


class Core(Lab):
    def core(self, script):
        return self.ok(self.call([self.root / "core", self.etc, "a", "sh", "-ec", script]))

    def test_it_runs_a_runners_job(self):
        shutil.copy(BUILD / "tests/core", self.root)
        self.host("mkdir $D/shared $D/out; echo common >$D/shared/file")
        self.policy(f"[paths]\ndata-root = {self.data}\nworkspace = ${{data_root}}/repos/${{repo}}\n"
                    "[filesystem]\nread = ${data_root}/shared\nwrite = ${data_root}/out\n"
                    "[environment]\nkeep = D\n")
        self.assertEqual(self.core("cat file $D/shared/file; echo done | tee new >$D/out/new"),
                         "mine\ncommon")
        self.assertEqual(self.host("cat new $D/out/new $D/repos/b/file"), "done\ndone\ntheirs")
        self.assertEqual(self.core("stat -fc %T $D; ls $D/repos"), "tmpfs\na")
        self.core("; ".join(map(fails, ["cat $D/repos/b/file", "touch $D/shared/new", "touch $D/new"])))
