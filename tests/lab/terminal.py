"""A real pty with an interactive bash on it, as a person would use crewrt."""
import fcntl
import os
import re
import select
import struct
import termios
import time

PROMPT = "outer> "


class Terminal:
    def __init__(self, lab, **more):
        self.master, slave = os.openpty()
        lab.addCleanup(os.close, self.master)
        self.resize(24, 80)
        self.unread = b""
        if lab.as_user:
            os.fchown(slave, lab.root.stat().st_uid, -1)
        env = {"PS1": PROMPT, "TERM": "xterm", **more.pop("env", {})}
        self.shell = lab.spawn(["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"], stdin=slave,
                               stdout=slave, stderr=slave, env=env, start_new_session=False, **more)
        os.close(slave)
        self.expect(PROMPT)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern, seconds=30):
        """Returns what was shown up to and with the pattern. What is typed is shown too."""
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern.encode(), self.unread)):
            left = deadline - time.monotonic()
            assert left > 0, f"no {pattern!r} in {self.unread[-2000:]!r}"
            if select.select([self.master], [], [], left)[0]:
                self.unread += os.read(self.master, 65536)
        shown, self.unread = self.unread[:found.end()], self.unread[found.end():]
        return shown.decode(errors="replace")

    def command(self, line):
        """Runs a line in the outer shell, and returns what it showed."""
        self.type(line + "\n")
        return self.expect(PROMPT).partition("\n")[2].removesuffix(PROMPT).strip()
