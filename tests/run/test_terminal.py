"""A terminal works as it does without crewrt."""
import os

from lab import Lab, wait_for
from terminal import PROMPT, Terminal

ECHO = "sh -c 'echo re$0; while read line; do echo \"<$line>\"; done' ady"


class OnATerminal(Lab):
    def setUp(self):
        super().setUp()
        self.host(f"printf '%s\n' '#!/bin/sh' 'exec {self.line()} \"$@\"' >$L/box; chmod +x $L/box")
        self.terminal = Terminal(self)

    def start(self, line, shows="ready"):
        self.terminal.type(line + "\n")
        self.terminal.expect(shows)

    def press(self, keys, shows=PROMPT):
        self.terminal.type(keys)
        return self.terminal.expect(shows)

    def resume(self):
        self.terminal.type("fg\n")
        wait_for(lambda: os.tcgetpgrp(self.terminal.master) != self.terminal.shell.pid)

    def test_it_is_a_terminal_with_a_name(self):
        output = self.terminal.command("$L/box sh -c 'tty; stty size </dev/tty; echo x >$(tty)'")
        self.assertEqual(output.split(), ["/dev/console", "24", "80", "x"])

    def test_ctrl_c_ends_the_command_and_the_callers_loop(self):
        self.start("sh -c \"for i in 1 2; do $L/box sh -c 'echo re\\$0; exec sleep 60' ady; done\"")
        self.assertNotIn("ready", self.press("\x03"))
        self.assertEqual(self.terminal.command("echo $?"), "130")

    def test_ctrl_c_arrives_once(self):
        self.host("""echo 'trap "echo int" INT; echo ready; until read x; do :; done; echo end' >count""")
        self.start("$L/box sh count")
        self.press("\x03", "int")
        self.assertNotIn("int", self.press("x\n"))

    def test_ctrl_z_and_fg(self):
        self.start("$L/box " + ECHO)
        for word in ("one", "two"):
            self.assertIn("Stopped", self.press("\x1a"))
            self.assertEqual(self.terminal.command("echo outside"), "outside")
            self.resume()
            self.press(word + "\n", f"<{word}>")
        self.press("\x04")
        self.assertEqual(self.terminal.command("echo $?"), "0")

    def test_a_stopped_job_can_be_killed(self):
        self.start("$L/box " + ECHO)
        self.press("\x1a")
        self.terminal.command("kill %1")
        wait_for(lambda: "box" not in self.terminal.command("jobs"))

    def test_in_the_background_it_stops_for_input(self):
        self.start(f"$L/box {ECHO} &")
        wait_for(lambda: "Stopped" in self.terminal.command("jobs"))
        self.resume()
        self.press("one\n", "<one>")

    def test_a_resize_arrives(self):
        self.start("$L/box sh -c 'trap \"stty size\" WINCH; echo re$0; while :; do sleep .05; done' ady")
        self.terminal.resize(31, 97)
        self.terminal.expect("31 97")

    def test_an_inner_shell_has_job_control(self):
        self.start("$L/box env PS1=in$(echo ner): bash --norc --noediting -i", "inner:")
        self.start(ECHO)
        self.assertIn("Stopped", self.press("\x1a", "inner:"))
        self.press("fg\none\n", "<one>")
        self.press("\x03", "inner:")
        self.press("exit 4\n")
        self.assertEqual(self.terminal.command("echo $?"), "4")

    def test_a_later_stage_of_a_pipeline_keeps_the_terminal(self):
        self.start("$L/box sh -c 'echo re$0; exec yes' ady |"
                   " sh -c 'head -1; read x </dev/tty; echo \"<$x>\"'")
        self.press("one\n", "<one>")

    def test_a_command_in_a_pipeline_can_still_read_it(self):
        self.start(f"$L/box {ECHO} | cat")
        self.press("one\n", "<one>")

    def test_input_cannot_be_pushed(self):
        push = "python3 -c 'import fcntl, termios as t; fcntl.ioctl(0, t.%s, bytes(64))'; echo status $?"
        self.assertIn("status 0", self.terminal.command("$L/box " + push % "TIOCGWINSZ"))
        self.assertIn("not permitted", self.terminal.command("$L/box " + push % "TIOCSTI"))

    def test_a_script_has_the_terminal_again_afterwards(self):
        for command in ("true", "no-such-command", "bash --norc -ic true"):
            self.start(f"sh -c '$L/box {command}; echo re$0; read x; echo \"<$x>\"' ady")
            self.press("one\n", "<one>")
            self.terminal.expect(PROMPT)
