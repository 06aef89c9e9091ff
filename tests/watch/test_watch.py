"""Files that run outside are named, and watching never stops silently."""
import json
import mmap
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

from lab import IS_ROOT, NO_LEAK_CHECK, USER, fails, needs, needs_root, wait_for
from repolab import ARM, RepoLab, until

PLANT = "echo x >.git/commondir;" + until("test ! -e .git/commondir")
MANY = """git init -q --template= $L/leaf; git -C $L/leaf commit -q --allow-empty -m x; python3 -c '
import os, shutil, sys
for number in range(int(sys.argv[1])):
    os.makedirs(f"sub/{number}/.git")
    shutil.copy(os.environ["L"] + "/leaf/.git/config", f"sub/{number}/.git")
    print(f"160000 {sys.argv[2]}\\tsub/{number}")' $N $(git -C $L/leaf rev-parse HEAD) |
    git update-index --index-info"""


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def watcher_of(run):
    """The launcher's child that waits for changes in folders."""
    def find():
        for pid in children(run.pid):
            try:
                status = Path(f"/proc/{pid}/status").read_text()
            except OSError:
                continue
            if f"NSpid:\t{pid}\n" in status and "NoNewPrivs:\t1" in status and any(
                    Path(os.readlink(fd)).name == ".git" for fd in Path(f"/proc/{pid}/fd").iterdir()):
                return pid
    return wait_for(find)


@needs("git")
class Changed(RepoLab):
    def changed(self, script, *options):
        notes = self.host(self.line("--status-fd", "3", *options) + "sh -ec \"$S\" 3>$L/events 2>&1",
                          env={"S": script})
        events = map(json.loads, (self.root / "events").read_text().splitlines())
        names = [os.path.relpath(event["path"], self.ws) for event in events if event["event"] == "changed"]
        self.assertEqual(len(notes.splitlines()), bool(names))
        return names

    def test_what_is_made_or_changed_is_named_and_left(self):
        self.host("mkdir .husky; echo 1 >.husky/old; echo 1 >.husky/same; echo 1 >.mcp.json")
        self.assertEqual(self.changed("cat .mcp.json >file; rm .husky/same; touch .envrc"), [])
        self.assertEqual(self.changed("echo 2 >.husky/old; mkdir -p .devcontainer/a; echo >.devcontainer/a/b;"
                                      "touch -r .mcp.json then; echo 2 >.mcp.json; touch -r then .mcp.json"),
                         [".devcontainer/a/b", ".husky/old", ".mcp.json"])
        self.assertEqual(self.host("cat .mcp.json"), "2")

    def test_by_way_of_a_link_or_a_rename(self):
        self.host("mkdir ready; echo 1 >ready/tasks.json; echo 1 >env; ln -s env .envrc")
        self.assertEqual(self.changed("mv ready .vscode; echo 2 >env"), [".envrc", ".vscode/tasks.json"])

    def test_in_a_workspace_that_has_long_been_unchanged(self):
        self.host("mkdir .vscode")
        wait_for(lambda: time.time() > self.ws.stat().st_ctime + 2.1)
        self.assertEqual(self.changed("echo 1 >.vscode/tasks.json"), [".vscode/tasks.json"])
        self.assertEqual(self.changed("echo 1 >.mcp.json"), [".mcp.json"])

    def test_a_rule_of_ones_own(self):
        self.assertEqual(self.changed("echo 1 >Makefile"), [])
        self.assertEqual(self.changed("echo 2 >Makefile", "-o", "filesystem.watch=${workspace}/Makefile"),
                         ["Makefile"])
        self.assertEqual(self.changed("mkdir a; echo >a/new.mk; echo >a/new.c", "-o",
                                      "filesystem.watch=${workspace}/**/*.mk"), ["a/new.mk"])

    def test_env_files_but_not_their_examples(self):
        self.assertEqual(self.changed("for f in .env .env.local .env.example; do echo A=1 >$f; done"),
                         [".env", ".env.local"])

    def test_env_files_at_any_depth(self):
        self.host("mkdir -p a/b node_modules/x; for f in a/b/.env a/.env.old; do echo A=1 >$f; done")
        self.assertEqual(self.changed("echo A=2 >a/b/.env"), ["a/b/.env"])
        self.assertEqual(self.changed("mkdir -p apps/web; sleep 0.05; for f in apps/web/.env.local a/.envrc "
                                      "a/.env.example node_modules/x/.env; do echo A=1 >$f; done"),
                         ["a/.envrc", "apps/web/.env.local"])

    @needs("strace")
    def test_a_large_tree_is_not_read_at_the_start_and_its_changed_folders_are_at_the_end(self):
        self.host("seq 3000 | xargs mkdir")
        self.host("strace -o $L/trace -e trace=%file " + self.line() + "true")
        before = (self.root / "trace").read_text().partition("guards/")[0]
        self.assertNotRegex(before, f"{self.ws}/[0-9]")
        self.assertEqual(self.changed("mkdir -p 7/x new/y; echo A=1 >new/y/.env; echo A=1 >7/x/.env"),
                         ["7/x/.env", "new/y/.env"])

    def test_the_exec_lines_of_an_unfinished_rebase(self):
        self.host("git commit -q --allow-empty -m second")
        todo = ".git/rebase-merge/git-rebase-todo"
        self.assertEqual(self.changed("git rebase -qx true HEAD~ 2>&-"), [])
        self.assertEqual(self.changed("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~ 2>&-"), [])
        self.assertEqual(self.changed(f"echo ' x true' >>{todo}"), [todo])
        self.assertEqual(self.changed("echo >>file"), [])

    def test_a_name_stays_text(self):
        self.assertEqual(self.changed("mkdir .husky; echo >\"$(printf '.husky/a\\nb')\""), [".husky/a\nb"])


@needs("git")
class GoesOn(RepoLab):
    def test_when_the_workspace_is_renamed(self):
        for workspace, to in ((self.ws, "$D/repos/moved"), (self.root / "plain", "$L/moved")):
            self.host("git clone -q $W $L/plain || :", cwd=self.root)
            run = self.running("sleep 0.1; echo; read x;" + PLANT + until("test -L .git/config")
                               + "git config any.key; echo x >.envrc", cwd=workspace)
            self.host(f"mv {workspace} {to}; git -C {to} config any.key set", cwd=self.root)
            result = self.finish(run)
            self.assertEqual(self.ok(result), "set")
            self.assertRegex(result.stderr, r"moved/\.git/commondir(.|\n)*\.envrc")

    def test_when_nobody_reads(self):
        for stream in ("status", "stderr"):
            unread, full = os.pipe()
            self.addCleanup(os.close, unread)
            options = ["--status-fd", full] if stream == "status" else []
            run = self.spawn([*self.argv(*options), "--", "sh", "-ec", f"echo; read x; {PLANT} {PLANT} echo;"
                              "exec sleep 1000"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=full if stream == "stderr" else subprocess.DEVNULL, pass_fds=[full])
            run.stdout.readline()
            with open(os.open(f"/proc/self/fd/{full}", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as filler:
                while filler.write(b"\n" * 4096):
                    continue
            os.close(full)
            run.stdin.write(b"\n"), run.stdin.flush()
            self.assertEqual(run.stdout.readline(), b"\n")
            run.terminate()
            self.assertEqual(run.wait(30), 143)

    @needs_root
    def test_on_a_full_disk_which_costs_no_file(self):
        self.ok(self.call(["sh", "-ec", "mkdir $L/small; mount -t tmpfs -o size=2m,mode=777 x $L/small"],
                          as_user=[]))
        self.addCleanup(subprocess.run, ["umount", self.root / "small"], check=True)
        self.host("git clone -q . $L/small/r")
        result = self.sandbox(f"git init -q s; git -C s commit -q --allow-empty -m x; {ARM} >>s/.git/config;"
                              "cp .git/index new; GIT_INDEX_FILE=new git -c core.fsmonitor= add s 2>&-;"
                              "echo x >planted; cat /dev/zero >full 2>&- || :; cp new .git/index;"
                              "mv planted .git/commondir;" + until("test ! -e .git/commondir")
                              + "cat /dev/zero >>full 2>&- || :", cwd=self.root / "small/r")
        self.ok(result)
        self.assertRegex(result.stderr, "fsmonitor.*(left as it is.*No space left|taken out)")
        self.host("git config -f $L/small/r/s/.git/config core.bare")

    def test_where_many_submodules_have_no_folder(self):
        self.host("for n in $(seq 20); do"
                  " git update-index --add --cacheinfo 160000,$(git rev-parse @),s$n; done")
        run = self.running(f"sleep 0.1; git init -q s9; {ARM} >>s9/.git/config; echo; read x")
        self.disarmed_on_host("s9/.git/config")
        self.ok(self.finish(run))

    def test_after_many_events_in_a_workspace_that_is_no_repository(self):
        self.host("mkdir $L/plain; cd $L/plain; seq 2000 | xargs mkdir")
        run = self.running("for n in $(seq 30); do touch t; rm t; sleep 0.003; done;"
                           f"git init -q; {ARM} >>.git/config; echo; read x", cwd=self.root / "plain")
        self.disarmed_on_host(self.root / "plain/.git/config")
        self.ok(self.finish(run))

    def test_it_sleeps_while_nothing_happens(self):
        run = self.running("echo; read x;" + PLANT)
        status = Path(f"/proc/{watcher_of(run)}/status")

        def sleeps():
            before = re.findall("ctxt_switches.*", status.read_text())
            time.sleep(1.2)
            return re.findall("ctxt_switches.*", status.read_text()) == before
        wait_for(sleeps, 10)
        self.ok(self.finish(run))

    @needs("strace")
    def test_a_large_index_is_read_once_and_again_when_it_changes(self):
        self.host("git clone -q . lib; git clone -q . late; seq 2000 | xargs touch; git add [1-9]* lib 2>&-")
        opens = ("strace -fo $L/trace -e trace=openat,openat2 " + self.line() + "true;"
                 "grep -c '/a/.git/index\"' $L/trace || :")
        wait_for(lambda: self.host(opens) == "0")
        self.private("lib/.git/config")
        self.host("git add late 2>&-")
        self.private("late/.git/config")

    def test_nothing_is_kept_of_an_index_that_someone_can_write_unseen(self):
        self.host("seq 2000 | xargs touch; git add -A")
        index = self.ws / ".git/index"
        with index.open("r+b") as file, mmap.mmap(file.fileno(), 0):
            file.close()
            wait_for(lambda: time.time() > index.stat().st_ctime + 0.05)
            self.can("true")
            self.assertEqual(list(self.data.glob("**/git-index/*")), [])
        self.can("true")
        self.assertNotEqual(list(self.data.glob("**/git-index/*")), [])

    def test_with_2000_submodules(self):
        self.host(MANY, env={"N": "2000"})
        self.assertIn("sub/1999/.git/commondir", self.sandbox(
            f"{ARM} >>sub/1999/.git/config; cd sub/1999; {PLANT}").stderr)
        self.host(fails("grep fsmonitor sub/1999/.git/config"))


@needs("git")
class Ends(RepoLab):
    def test_when_descriptors_run_out(self):
        self.host(MANY, env={"N": "200"})
        limited = ["prlimit", "--nofile=256", *self.argv(), "--", "sh", "-ec",
                   "echo x >.git/commondir; sleep 99"]
        result = self.call(limited)
        self.assertEqual(result.returncode, 125)
        self.assertIn("raise ulimit -n", result.stderr)
        self.assertFalse((self.ws / ".git/commondir").exists())
        self.ok(self.call(["prlimit", "--nofile=1024", *self.argv(), "--", "sh", "-ec",
                           f"cd sub/199; {PLANT}"]))

    def test_when_a_cover_fails(self):
        self.env.update(NO_LEAK_CHECK)
        run = self.running("echo; sleep 1000")
        watcher_of(run)
        self.ok(self.call(["prlimit", "--pid", run.pid, "--nproc=1"]))
        self.host("git config any.key 1")
        self.assertEqual(run.wait(30), 125)
        self.assertIn("cannot cover", run.stderr.read())

    def test_when_the_watcher_dies(self):
        run = self.running("echo; sleep 1000")
        os.kill(watcher_of(run), signal.SIGKILL)
        self.assertEqual(run.wait(30), 125)
        self.assertIn("the watcher died", run.stderr.read())

    def test_the_command_stops_while_the_launcher_or_the_watcher_is_stopped(self):
        run = self.running("setsid sh -c 'kill -STOP $$; sleep 1000' & S=\"cut -d) -f2 /proc/$!/stat\";"
                           + until("$S | grep -q T") + "echo; read x; $S | cut -c2")
        watcher = watcher_of(run)
        command = next(children(pid)[0] for pid in children(run.pid) if pid != watcher and children(pid))
        for group in (run.pid, watcher):
            os.killpg(group, signal.SIGSTOP)
            wait_for(lambda: state_of(command) == "T")
            os.killpg(group, signal.SIGCONT)
            wait_for(lambda: state_of(command) != "T")
        self.assertEqual(self.ok(self.finish(run)), "T")


class Sockets(RepoLab):
    def test_the_hosts_are_closed_unless_a_rule_names_them(self):
        connect = "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' "
        self.host("mkdir $L/opt")
        for path in (self.root / "opt/daemon", self.ws / "daemon"):
            server = socket.socket(socket.AF_UNIX)
            self.addCleanup(server.close)
            server.bind(str(path)), server.listen()
            if IS_ROOT:
                os.chown(path, USER.pw_uid, USER.pw_gid)
        self.can(connect + "daemon")
        self.can(connect + "$L/opt/daemon", "--read", self.root / "opt")
        abi = int(self.host("python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))'"))
        (self.cannot if abi >= 9 else self.can)(connect + "$L/opt/daemon")
