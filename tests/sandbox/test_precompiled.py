"""What the build works out beforehand is what a start would have worked out."""
import re

from lab import SOURCE, Lab, needs


class Precompiled(Lab):
    def filter_of(self, *options):
        """The program that the kernel is given, and whether it was built during the start."""
        self.host("strace -fvs9999 -o $L/trace -e trace=seccomp,memfd_create -e status=successful "
                  f"{self.line(*options)} true")
        trace = (self.root / "trace").read_text()
        [program] = re.findall(r"filter=\[(BPF.*)\]", trace)
        return program, '"filter"' in trace

    @needs("strace")
    def test_each_default_filter_is_the_one_that_would_be_built(self):
        programs = set()
        for nesting in ("no", "user", "yes"):
            option = ("-o", f"process.nesting={nesting}")
            program, was_built = self.filter_of(*option)
            self.assertFalse(was_built)
            self.assertEqual(self.filter_of(*option, "-o", "process.allow-syscall=read"), (program, True))
            programs.add(program)
        self.assertEqual(len(programs), 3)

    def test_each_built_in_setting_names_its_own_line(self):
        files = {path.name: path.read_text().splitlines() for path in (SOURCE / "policy").glob("*.ini")}
        shown = self.ok(self.crewrt("explain", "-v", agent="codex"))
        places = re.findall(r"<built-in>/([^:\s]+):(\d+)", shown)
        self.assertGreater(len(places), 20)
        for name, number in places:
            self.assertRegex(files[name][int(number) - 1], r"^[a-z-]+ = ")
