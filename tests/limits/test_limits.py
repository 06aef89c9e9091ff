"""max-memory and max-cpu where there is no cgroup for them. make check-limits has the rest."""
import subprocess

from runlab import RunLab


class Limits(RunLab):
    def setUp(self):
        """The machine's own cgroups are out of the tests' reach."""
        super().setUp()
        subprocess.run(["mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"], check=True)
        self.addCleanup(subprocess.run, ["umount", "/sys/fs/cgroup"], check=True)

    def test_the_run_is_refused_with_the_line_and_the_remedy(self):
        for line in ("max-memory = 1G", "max-cpu = 2"):
            self.policy(f"[process]\n{line}\n")
            said = self.refused(naming=f"50-test.ini:2: process.{line.split()[0]} cannot be enforced")
            self.assertIn("no cgroup v2 on /sys/fs/cgroup; mount it there", said)
            self.assertEqual(list(self.data.glob("state-*")), [])
        self.assertIn("max-cpu cannot be enforced", self.crewrt("doctor").stdout)
        self.can("true", "-o", "process.max-cpu=off")

    def test_values(self):
        for text, cpus in (("2", 2), ("0.5", 0.5), (".25", 0.25), ("1.05", 1.05), ("150%", 1.5),
                           ("off", None)):
            process = self.explain("-o", f"process.max-cpu={text}", "-o", "process.max-memory=2M")["process"]
            self.assertEqual((process["max_cpu"], process["max_memory"]), (cpus, 2 << 20))
        for text in ("0", "0%", "0.001", "-1", "1.", ".", "%", "1.5%", "1e3", "two", "9" * 30):
            self.refused("-o", f"process.max-cpu={text}", naming="write a number of CPUs")
        self.refused("-o", "process.max-memory=0", naming="write a size")

    def test_under_a_lock_they_can_only_be_lowered(self):
        self.policy(f"[policy]\nlock = process.max-*\n[paths]\ndata-root = {self.data}\n"
                    "[process]\nmax-memory = 1G\nmax-cpu = 1\n")
        self.assertEqual(self.explain("-o", "process.max-cpu=50%")["process"]["max_cpu"], 0.5)
        for setting in ("max-cpu=2", "max-memory=off"):
            self.rejected(self.crewrt("explain", "-o", f"process.{setting}"), "50-test.ini")
