"""crewrt grant: hosts, ports and paths for a run that has started."""
import json
import os
import re
import socket

import netservers
from lab import wait_for
from netlab import LiveLab, allow

LIST = {"network": "allowlist"}
GET, BY_NAME = "curl -fsS ", "curl -fsS --noproxy '*' "
SERVE = "python3 -c 'import signal; from netclient import *; serve({}); signal.pause()' >/dev/null 2>&1 &"


class Leftovers(LiveLab):
    def test_a_granted_file_is_not_left_empty_for_the_next_run(self):
        self.host("echo 1 >~/guard")
        run = self.running("echo; read x; test -s ~/guard", "--name", "one")
        self.ok(self.verb("grant", "one", "--read", self.home / "guard"))
        self.ok(self.finish(run))
        self.cannot("test -e ~/guard")


class Hosts(LiveLab):
    def setUp(self):
        super().setUp()
        self.far(80)

    def test_a_host_opens_at_once_for_that_run_alone(self):
        run, other = self.start(**LIST), self.start(**LIST)
        self.fails(run, GET + "example.org/hello")
        self.assertEqual(self.grant(run, *allow("example.org")), "")
        for curl in (GET, BY_NAME):
            self.assertEqual(self.does(run, curl + "example.org/hello"), "hello")
            self.fails(run, curl + "www.example.com/hello")
            self.fails(other, curl + "example.org/hello")
        self.cannot(GET + "example.org/hello", **LIST)

    def test_a_list_before_any_traffic_and_the_mode_stays_public(self):
        self.policy("[hosts ours]\nhost = near.example.com:1024-65535\n")
        near = f"near.example.com:{self.near(address='203.0.113.1').port}/hello"
        run = self.start(network=None)
        self.grant(run, *allow("@ours"))
        self.does(run, f"{BY_NAME} {near} example.org/hello")

    def test_it_is_logged_and_sent_as_an_event(self):
        run = self.start("--status-fd", "2", **LIST)
        answer = json.loads(self.grant(run, "--json", *allow("Example.ORG."), "--forward", "4000:80"))
        given = [{"key": "network.allow", "value": "example.org"},
                 {"key": "network.forward", "value": "4000:80"}]
        self.assertEqual(answer, {"run": run.id, "granted": given, "ports": [], "warnings": []})
        self.assertEqual(self.logged("verdict", "key", "value"),
                         [("granted", *item.values()) for item in given])
        self.assertIn("network.allow = example.org", self.ok(self.crewrt("log", run.id)))
        events = [json.loads(line) for line in run.communicate()[1].splitlines()]
        self.assertEqual([event["granted"] for event in events if event["event"] == "granted"], [given])

    def test_what_cannot_be_given_is_refused_with_all_beside_it(self):
        run = self.start("-o", "network.deny=*.example.com", **LIST)
        taken = self.near().port
        for options, naming in ((allow("api.example.com"), "-o network.deny denies it"),
                                (allow("@none"), "no list @none"), (allow("a b"), "--allow-host"),
                                (["--publish", taken], "--publish 0:"), (["--read", "/none"], "not exist"),
                                (["--deny", "/tmp"], "does not take"), (["more"], "one run")):
            self.not_granted(run, *allow("example.org"), *options, naming=naming)
        self.not_granted(run, "-o", "network.allow=example.org", naming="grant needs")
        self.not_granted(run, "-o", "network.allow=example.org", naming="-o network.allow grants nothing")
        self.fails(run, GET + "example.org/hello")
        self.assertEqual(self.logged("verdict"), [("denied",)])
        self.not_granted(self.start(), *allow("example.org"), naming="--network allowlist")
        self.not_granted(self.start(network="host"), "--publish", "80", naming="host's network")
        run.communicate()
        self.not_granted(run, *allow("example.org"), naming="crewrt ps")

    def test_the_locks_that_the_run_started_with_hold(self):
        self.lock("lock = network.allow\nlock = filesystem.read\n[network]\nallow = www.example.com")
        run = self.start(network=None)
        (self.etc / "50-test.ini").unlink()
        for options in (allow("example.org"), allow("@github"), ["--forward", 80], ["--read", self.other]):
            self.not_granted(run, *options, naming="50-test.ini")
        self.fails(run, GET + "example.org/hello")
        self.grant(run, *allow("www.example.com"), "--publish", "0:3000")
        self.does(run, GET + "www.example.com/hello")


class Ports(LiveLab):
    def listed(self):
        return json.loads(self.ok(self.crewrt("ps", "--json")))[0]["ports"]

    def test_published_ports_are_printed_and_listed(self):
        run = self.start("--publish", "0:80", "--status-fd", "2", **LIST)
        started = json.loads(next(line for line in run.stderr if '"started"' in line))
        self.assertEqual(started["ports"], self.listed())
        self.does(run, SERVE.format("80), serve(3000), serve(3001"))
        wait_for(lambda: self.ask(run, GET + "localhost:3001")[0])
        addresses = self.grant(run, "--publish", "0:3000-3001", "--publish", "4000:80").split()
        self.assertEqual([self.host(GET + address) for address in addresses], ["3000", "3001", "80"])
        self.assertEqual(self.grant(run, "--publish", "4000:80"), "127.0.0.1:4000")
        self.assertEqual([port["address"] for port in self.listed()[1:]], addresses)
        self.assertEqual(self.host(GET + started["ports"][0]["address"]), "80")
        self.not_granted(run, "--forward", f"{started['ports'][0]['host_port']}:80", naming="both published")
        run.communicate()
        self.assertRaises(ConnectionRefusedError, socket.create_connection, ("127.0.0.1", 4000))

    def test_a_forward_opens_unless_a_server_inside_has_the_port(self):
        self.server(socket.create_server(("127.0.0.1", 4000)), netservers.Web)
        run = self.start(**LIST)
        self.fails(run, GET + "localhost:4000/hello")
        self.does(run, SERVE.format(4000))
        wait_for(lambda: self.ask(run, GET + "localhost:4000")[0])
        refusal = self.not_granted(run, "--forward", 4000, naming="port 4000 inside")
        self.grant(run, *re.search(r"--forward \S+", refusal)[0].replace("PORT", "80").split())
        self.assertEqual(self.does(run, GET + "localhost:80/hello localhost:4000"), "hello4000")


class Paths(LiveLab):
    def setUp(self):
        super().setUp()
        self.host("cd; mkdir -p notes/keys notes/deep; for f in a deep/b keys/k deep/.env; do"
                  " echo $f >notes/$f; done; echo other >other")
        self.notes = self.home / "notes"

    def test_a_folder_or_a_file_shows_read_only_for_that_run_alone(self):
        run, other = self.start(), self.start()
        self.fails(run, "cat ~/notes/a")
        self.grant(run, "--read", self.notes, "--read", self.other / "file")
        self.host("echo later >~/notes/new")
        self.assertEqual(self.does(run, "cat ~/notes/a ~/notes/new $D/repos/b/file"), "a\nlater\ntheirs")
        for line in ("touch ~/notes/x", "echo >>~/notes/a", "echo >>$D/repos/b/file", "cat ~/other",
                     "touch $D/repos/b/x"):
            self.fails(run, line)
        self.assertEqual(self.ok(self.crewrt("exec", run.id, "--", "cat", self.notes / "a")), "a")
        self.fails(other, "cat ~/notes/a")
        self.cannot("cat ~/notes/a")
        self.grant(run, "--read", self.notes / "deep", "--read", self.ws)
        self.does(run, "touch $W/new")

    def test_what_is_denied_in_it_stays_hidden(self):
        self.policy("[filesystem]\ndeny = ~/notes/keys\ndeny = ~/notes/**/.env\n")
        run = self.start()
        self.host("echo late >~/notes/.env")
        self.grant(run, "--read", self.notes)
        self.does(run, "cat ~/notes/deep/b")
        for name in ("keys/k", "deep/.env", ".env"):
            self.fails(run, f"cat ~/notes/{name}")
        self.host("cd ~/notes/deep; echo new >new; mv new .env")
        wait_for(lambda: not self.ask(run, "cat ~/notes/deep/.env")[0])
        self.not_granted(run, "--read", self.notes / "keys", naming="50-test.ini:2")
        self.grant(run, "--read", self.notes / "keys/k")  # as in run, the deeper rule wins
        self.does(run, "cat ~/notes/keys/k")

    def test_the_folder_above_the_workspace_leaves_the_workspace_as_it_is(self):
        self.host("ln -s b $D/repos/link; echo secret >$W/.env")
        run = self.start("--deny", self.ws / ".env", "--deny", self.other / "file")
        self.host("echo more >$D/repos/b/more")
        result = self.crewrt("grant", run.id, "--read", self.data / "repos")
        self.ok(result)
        self.assertIn("one by one", result.stderr)
        self.does(run, "cat $D/repos/link/more && touch $W/new here")
        for line in ("cat $W/.env", "cat $D/repos/b/file", "touch $D/repos/b/x"):
            self.fails(run, line)

    def test_a_scrubbed_file_in_it_stays_scrubbed(self):
        self.host("printf 'fund=false\\n_authToken=hush\\n' >~/notes/.npmrc")
        run = self.start("-o", "filesystem.scrubbed=~/notes/.npmrc")
        self.grant(run, "--read", self.notes)
        self.assertEqual(self.does(run, "cat ~/notes/a ~/notes/.npmrc").split(), ["a", "fund=false"])

    def test_a_link_of_the_users_is_followed_and_one_that_a_run_could_plant_is_not(self):
        self.host("ln -s notes/deep ~/short; ln -s ~/notes $W/planted")
        run = self.start()
        self.not_granted(run, "--read", self.ws / "planted", naming="could have planted")
        self.grant(run, "--read", self.home / "short")
        self.does(run, "cat ~/short/b")
        self.fails(run, "cat ~/notes/a")

    def test_a_link_in_the_private_home_does_not_steer_the_mount(self):
        run = self.start()
        self.does(run, "mkdir $W/here; ln -s $W/here ~/notes")
        self.grant(run, "--read", self.notes / "deep")
        self.does(run, "cat ~/notes/deep/b")
        self.assertEqual(os.listdir(self.ws / "here"), [])

    def test_the_sandboxs_own_places_crewrts_and_locked_ones_are_refused(self):
        self.lock("lock = filesystem.deny\n[filesystem]\ndeny = ~/notes/keys")
        run = self.start()
        state = next(self.data.glob("**/+live"))
        for path, naming in ((self.home, "its own"), ("/tmp", "its own"), ("/proc/1", "its own"),
                             (self.data, "hides it"), (state, "hides it"),
                             (self.notes / "keys/k", "locks the policy")):
            self.not_granted(run, "--read", path, naming=naming)
        self.grant(run, "--read", self.notes)
        self.does(run, "cat ~/notes/a")

    def test_too_many_entries_are_refused(self):
        self.host("cd $D/repos; seq 1001 | xargs touch")
        run = self.start()
        self.not_granted(run, "--read", self.data / "repos", naming="1,000")
        self.fails(run, "ls $D/repos/1")


class Writes(LiveLab):
    def test_the_only_run_here_writes_in_the_home_and_beside_the_workspace(self):
        self.host("mkdir ~/out ~/shown; touch ~/file")
        run = self.start("--read", self.home / "shown")
        paths = ("~/out/new", "~/shown/new", "~/file", "$D/repos/b/new")
        self.fails(run, "touch ~/shown/new || touch $D/repos/b/new")
        for _ in range(2):
            flags = [f"--write={self.home / name}" for name in ("out", "shown", "file")]
            self.ok(self.verb("grant", *flags, "--write", self.other))
        self.does(run, f"echo 1 | tee {' '.join(paths)}")
        self.assertEqual(self.host(f"cat {' '.join(paths)}").split(), ["1"] * 4)
        self.does(run, "ln -s ~/.ssh ~/out/planted")
        self.host("mkdir ~/.ssh")
        self.refused("--read", self.home / "out/planted", naming="could have planted")
        self.start()
        self.assertIn("2 sandboxes", self.crewrt("grant", "--read", self.other).stderr)

    def test_a_denied_folder_that_the_host_makes_anew_is_covered_again(self):
        self.host("mkdir -p ~/notes/secret")
        run = self.start("--deny", self.home / "notes/secret")
        self.ok(self.crewrt("grant", "--write", self.home / "notes"))
        self.does(run, "touch ~/notes/new")
        self.host("rmdir ~/notes/secret; mkdir ~/notes/secret; echo key >~/notes/secret/key")
        self.does(run, "while cat ~/notes/secret/key >/dev/null 2>&1; do sleep .01; done")

    def test_a_later_grant_takes_nothing_from_an_earlier_one(self):
        self.host("git init -q ~/p/r; mkdir -p $D/out/b; touch $D/out/beside")
        run = self.start()
        self.ok(self.crewrt("grant", "--write", self.home / "p/r", "--write", self.data / "out/b"))
        self.assertIn("cannot keep", self.crewrt("grant", "--write", self.home / "p").stderr)
        self.ok(self.crewrt("grant", "--read", self.data / "out"))
        self.does(run, "touch ~/p/r/new $D/out/b/new; cat $D/out/beside")
        self.fails(run, "touch ~/p/r/.git/hooks/new")

    def test_what_is_denied_or_protected_in_it_stays_so(self):
        self.host("mkdir -p ~/lib/a/keep ~/lib/b ~/lib/hooks; cd ~/lib; echo 1 | tee b/.env a/keep/f")
        self.git_repo(self.home / "lib")
        self.host("git -C ~/lib config core.hooksPath hooks")
        run = self.start("-o", "filesystem.deny=~/lib/**/.env", "--protect", self.home / "lib/a/keep")
        self.assertIn(".git stays read-only", self.crewrt("grant", "--write", self.home / "lib").stderr)
        self.does(run, "cd ~/lib; touch new a/new b/new && cat a/keep/f && git log")
        for line in ("cat b/.env", "touch a/keep/f", "mv a c", "mv b c", "mv .git c", "touch .git/commondir",
                     "touch hooks/pre-commit"):
            self.fails(run, f"cd ~/lib && {line}")

    def test_what_a_grant_cannot_keep_safe_is_refused(self):
        self.host("mkdir -p ~/.config ~/kept ~/vault/in $L/shown")
        self.lock("lock = filesystem.deny\n[filesystem]\ndeny = ~/vault\nprotect = ~/kept")
        run = self.start()
        for path, naming in ((self.home / ".config", ".config/crewrt"),
                             (self.home / "kept", "cannot replace"),
                             (self.home / "vault/in", "locks the policy"),
                             (self.data / "repos", "start the run"),
                             (self.root / "shown", "start the run"), (self.home, "its own")):
            self.not_granted(run, "--write", path, naming=naming)
