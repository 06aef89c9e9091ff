"""The one rule for private copies: what the next run has when either side, or both, changed one."""
import json
import os
import random
import re
import shlex
from pathlib import Path

from lab import Lab, is_sanitized, needs

LINES = "".join(f"{n}\n" for n in range(1, 10))
KEPT = re.compile(r"is kept as (.*)")


class Merging(Lab):
    def setUp(self):
        super().setUp()
        self.host("mkdir ~/kit")
        self.policy("[filesystem]\nprivate = ~/kit\nprivate = ~/*.conf\nscrubbed = ~/app.json\n"
                    "private = ${workspace}/bound\n")

    def put(self, path, text):
        return f"printf %s {shlex.quote(text)} >{path};"

    def next_run(self, script):
        """What it prints, and the versions that it names as kept."""
        result = self.sandbox(script)
        self.ok(result)
        kept = KEPT.findall(result.stderr)
        self.assertEqual(len(result.stderr.splitlines()), len(kept), result.stderr)
        return result.stdout, [Path(path).read_text() for path in kept]

    def merges(self, base, host, own, expected, clash=False):
        """As a file of its own, and as one in a folder."""
        self.count = getattr(self, "count", 0) + 1
        paths = [f"~/{self.count}.conf", f"~/kit/{self.count}"]
        for text, side in ((base, self.host), (own, self.can), (host, self.host)):
            side("".join(self.put(path, text) for path in paths) if text is not None else "true")
        show = "cat " + " ".join(paths) + r" | tr '\r' R"
        self.assertEqual(self.next_run(show), (expected * 2, [own] * 2 * clash))
        self.assertEqual(self.next_run(show), (expected * 2, []))


class Formats(Merging):
    def test_lines(self):
        edit = LINES.replace
        self.merges(LINES, edit("1", "h"), edit("9", "c"), edit("1", "h").replace("9", "c"))
        self.merges(LINES, edit("1", "h"), edit("1", "x").replace("9", "c"),
                    edit("1", "h").replace("9", "c"), clash=True)
        self.merges("a\r\nb\r\nc", "h\r\nb\r\nc", "a\r\nb\r\nx", "hR\nbR\nx")
        self.merges("a\n", "a\nh\n", "a\nh\nc\n", "a\nh\nc\n")

    def test_neighbouring_lines_are_not_one_place(self):
        self.merges("a\nb\nc\n", "h\nb\nc\n", "a\nx\nc\n", "h\nx\nc\n")
        self.merges("a\nb\n", "a\nb\nh\n", "c\na\nx\n", "c\na\nx\nh\n")
        self.merges("a\nb\nc\n", "b\nc\n", "a\nc\n", "c\n")
        self.merges("a\nb\n", "h\nb\n", "x\ny\n", "h\ny\n", clash=True)
        self.merges("a\nb\n", "a\nh", "a\nb\nc\n", "a\nh\nc\n")
        self.merges("a\nb\nc\n", "a\n", "a\nb\nx\nc\n", "a\n", clash=True)
        self.merges(None, "h\n", "c\n", "h\n", clash=True)

    def test_json(self):
        self.merges('{"a":1,"b":{"c":1,"d":1}}', '{"a":2,"b":{"c":1}}',
                    '{"b":{"d":1,"c":3},"a":1,"e":12345678901234567890123}',
                    '{"a":2,"b":{"c":3},"e":12345678901234567890123}')
        self.merges('{"l":[1],"k":1}', '{"l":[1,2],"k":1}', '{"l":[1,3],"k":2}', '{"l":[1,2],"k":2}',
                    clash=True)
        self.merges('{"k":"\u00e9"}', '{"k":"h"}', '{"k":"\\u00e9","s":"\\ud83d"}', '{"k":"h","s":"\\ud83d"}')
        self.merges(None, '{"h":1}\n', '{"c":1}\n', '{"h":1,"c":1}\n')

    def test_json_keeps_its_comments(self):
        base = '\ufeff// top\n{\n  /* a */ "a": 1,\n  "b": 1,\n}\n'
        self.merges(base, base.replace('"a": 1', '"a": 2'), base.replace('"b": 1', '// mine\n  "b": 3'),
                    '\ufeff// top\n{\n  /* a */ "a": 2,\n  // mine\n  "b": 3\n}\n')

    def test_broken_json_is_never_mixed_in(self):
        base = '{\n"a": 1,\n"b": 1,\n"c": 1\n}\n'
        host = base.replace('"a": 1', '"a": 2')
        self.merges(base, host, base[:-2], host, clash=True)
        self.merges(base, host, '{"a":' * 5000, host, clash=True)

    def test_a_binary_file_is_whole(self):
        self.host(r"printf '\0\n1\n2\n3\n' >~/a.conf")
        self.can("sed -i s/3/c/ ~/a.conf")
        self.host("sed -i s/1/h/ ~/a.conf")
        self.assertEqual(self.next_run("cat ~/a.conf"), ("\0\nh\n2\n3\n", ["\0\n1\n2\nc\n"]))

    @needs("git")
    def test_gits_settings_by_key(self):
        self.git_repo(self.ws)
        for scope in ("--global", "--local"):
            self.can(f"git config {scope} a.mine c; git config {scope} a.both c")
            self.host(f"git config {scope} a.yours h; git config {scope} a.both h")
            out, kept = self.next_run(f"git config {scope} --get-regexp '^a[.]' | sort")
            self.assertEqual((out, len(kept)), ("a.both h\na.mine c\na.yours h\n", 1))

    @needs("git")
    def test_hooks_by_line_and_mode(self):
        self.git_repo(self.ws)
        self.host("cd .git/hooks; seq 9 | tee one two")
        self.can("cd .git/hooks; sed -i s/9/c/ one; chmod +x one; rm two")
        self.host("cd .git/hooks; sed -i s/1/h/ one; touch two")
        self.assertEqual(self.next_run("cd .git/hooks; test -x one; test ! -e two; sed -n '1p;$p' one"),
                         ("h\nc\n", []))


class Changes(Merging):
    def test_a_touch_or_the_same_content_is_no_change(self):
        make = "mkdir -p ~/kit/sub; cd; seq 9 | tee a.conf b.conf kit/a kit/b kit/sub/c"
        self.host(make)
        self.can("cd; echo c | tee a.conf kit/a; rm -r b.conf kit/b kit/sub")
        self.host("cd; rm -r *.conf kit;" + make)
        self.assertEqual(self.next_run("cd; cat *.conf; ls kit; cat kit/a"), ("c\na\nc\n", []))

    def test_a_change_that_keeps_the_size_and_the_time_counts(self):
        self.host("cd; seq 9 | tee a.conf kit/a; touch -d 2020-01-01 a.conf kit/a")
        self.can("cd; sed -i s/9/c/ a.conf kit/a")
        self.host("cd; seq 9 | tr 1 h | tee a.conf kit/a; touch -d 2020-01-01 a.conf kit/a")
        self.assertEqual(self.next_run("cd; cat a.conf kit/a | tr -d '0-9\n'"), ("hchc", []))

    def test_the_host_deletes(self):
        self.host("cd; mkdir kit/sub; echo 1 | tee a.conf b.conf kit/sub/a kit/b")
        self.can("cd; echo c | tee a.conf kit/sub/a")
        self.host("cd; rm -r a.conf b.conf kit/sub")
        self.assertEqual(self.next_run("cd; find . -name '*.conf' -o -path './kit/*'"),
                         ("./kit/b\n", ["c\n", "c\n"]))

    def test_the_host_adds_to_a_folder_that_the_command_deleted(self):
        self.host("mkdir -p ~/kit/sub/deep; cd ~/kit/sub; echo 1 | tee a b deep/c")
        self.can("rm -r ~/kit/sub")
        self.host("cd ~/kit/sub; echo h | tee b deep/new")
        for _ in range(2):
            self.assertEqual(self.next_run("cd ~/kit; grep -r . | sort"), ("sub/b:h\nsub/deep/new:h\n", []))

    def test_what_the_command_made_and_deleted_leaves_nothing(self):
        self.can("mkdir -p ~/kit/new/deep; touch ~/kit/new/a ~/kit/new/deep/b")
        self.can("rm ~/kit/new/a ~/kit/new/deep/b")
        self.assertEqual(self.next_run("cd ~/kit; find new"), ("new\nnew/deep\n", []))
        self.assertEqual(self.host("find $D/state-*/homes -type c"), "")

    def test_the_host_removes_the_folder_and_remakes_it(self):
        self.host("cd ~/kit; echo 1 | tee a b")
        run = self.running("cd ~/kit; rm b; echo c | tee a >mine; echo; read x")
        self.host("rm -r ~/kit")
        self.assertEqual(self.finish(run).stderr, "")
        self.assertEqual(self.next_run("ls ~/kit"), ("mine\n", ["c\n"]))
        self.host("mkdir ~/kit; cd ~/kit; echo h | tee a b")
        self.assertEqual(self.next_run("cd ~/kit; cat a b mine"), ("h\nh\nc\n", []))

    def test_in_a_large_folder_an_edit_during_the_run_still_shows(self):
        self.host("mkdir ~/kit/many; cd ~/kit/many; for n in $(seq 1000 1400); do seq 9 >$n; done")
        run = self.running("cd ~/kit/many; sed -i s/9/c/ 1399 1400; echo; read x")
        self.host("sed -i s/1/h/ ~/kit/many/1400")
        self.ok(self.finish(run))
        self.host("sed -i s/1/h/ ~/kit/many/1399")
        self.assertEqual(self.next_run("cd ~/kit/many; cat 1399 1400 | tr -d '0-9\n'"),
                         ("hch", [LINES.replace("9", "c")]))

    def test_a_file_that_cannot_be_scrubbed_for_a_while_keeps_the_commands_changes(self):
        self.host(self.put("~/app.json", '{"a": 1}'))
        self.can(self.put("~/app.json", '{"a": 1, "c": 1}'))
        self.host(self.put("~/app.json", '{"a": "'))
        self.assertIn("cannot be scrubbed", self.sandbox("true").stderr)
        self.host(self.put("~/app.json", '{"a": 2}'))
        self.assertEqual(json.loads(self.can("cat ~/app.json")), {"a": 2, "c": 1})

    def test_a_deleted_folder_does_not_uncover_its_scrubbed_file(self):
        self.policy("[filesystem]\nprivate = ~/kit\nscrubbed = ~/kit/*/.env\n")
        self.host("mkdir ~/kit/a; cd ~/kit/a; echo TOKEN=invented >.env; echo 1 >f")
        self.can("rm -r ~/kit/a")
        self.assertEqual(self.next_run("ls -A ~/kit"), ("", []))
        self.host("echo h >~/kit/a/f")
        self.assertEqual(self.next_run("cd ~/kit; grep -r ."), ("a/f:h\n", []))


class AtOnce(Merging):
    def test_a_mounted_copy_stays_shared_through_a_renewal(self):
        self.host("seq 9 >bound")
        run = self.running("echo; read x; echo c >>bound")
        self.host("echo h >>bound")
        self.can("true")
        self.ok(self.finish(run))
        self.assertEqual(self.next_run("cat bound"), (LINES + "h\nc\n", []))

    def test_a_clash_between_runs_is_kept(self):
        runs = [self.running(f"mkdir ~/kit/made; echo {n} | tee ~/kit/made/f; read x") for n in "ab"]
        kept = [KEPT.findall(self.finish(run).stderr) for run in runs]
        self.assertEqual((kept[0], Path(kept[1][0]).read_text()), ([], "b\n"))
        self.assertEqual(self.next_run("cat ~/kit/made/f"), ("a\n", []))

    def test_deleting_a_folder_spares_what_another_run_put_there(self):
        self.host("mkdir ~/kit/sub; echo 1 >~/kit/sub/old")
        run = self.running("rm -r ~/kit/sub; echo; read x")
        self.can("echo c >~/kit/sub/new")
        self.ok(self.finish(run))
        self.assertEqual(self.next_run("ls ~/kit/sub"), ("new\n", []))

    def test_deleting_a_folder_takes_what_another_run_only_touched(self):
        self.host("mkdir ~/kit/sub ~/kit/alone; cd ~/kit; echo 1 | tee sub/touched sub/edited alone/f")
        run = self.running("cd ~/kit; rm -r sub alone; echo; read x")
        self.can("cd ~/kit; touch sub/touched alone/f; echo 2 >sub/edited")
        self.assertEqual(self.finish(run).stderr, "")
        self.assertEqual(self.next_run("cd ~/kit; ls; grep -r ."), ("sub\nsub/edited:2\n", []))


class Faults(Merging):
    @needs("strace")
    def test_a_merge_that_is_cut_short_is_whole_or_not_at_all(self):
        """The host then undoes its change, which shows whether the copy and its base agree."""
        self.host("seq 9 >~/a.conf")
        self.can("sed -i s/9/c/ ~/a.conf")
        for call in ("fsync", "renameat,renameat2", "symlinkat"):
            for nth in range(1, 9):
                self.host("sed -i s/1/h/ ~/a.conf")
                cut = self.call(["strace", "-o/dev/null", f"-einject={call}:signal=KILL:when={nth}",
                                 *self.argv(), "--", "true"]).returncode
                self.host("sed -i s/h/1/ ~/a.conf")
                self.assertEqual(self.next_run("cat ~/a.conf"), (LINES.replace("9", "c"), []), (call, nth))
                if not cut:
                    break
            self.assertGreater(nth, 1, call)

    @needs("strace")
    def test_only_a_merge_by_line_runs_a_program(self):
        def programs():
            self.ok(self.call(["strace", "-fo", self.root / "log", "-eexecve", *self.argv(), "--", "true"]))
            return (self.root / "log").read_text()
        self.host("seq 9 >~/a.conf")
        self.can("sed -i s/9/c/ ~/a.conf")
        self.assertNotIn('/diff"', programs())
        self.host("sed -i s/1/h/ ~/a.conf")
        self.assertIn('/diff"', programs())

    def test_a_large_file_takes_at_most_three_times_its_size(self):
        data = {"a": 1, "z": 1, "projects": {f"/p/{n}": {"history": ["x" * 50] * 20} for n in range(12000)}}
        path = self.home / "a.conf"
        self.host("touch ~/a.conf")
        path.write_text(json.dumps(data, indent=1))
        self.can("""sed -i 's/"a": 1/"a": 2/' ~/a.conf""")
        self.host("""sed -i 's/"z": 1/"z": 3/' ~/a.conf""")
        measure = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
                   "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
        result = self.call(["python3", "-c", measure, *self.argv(), "--", "head", "-3", path])
        *lines, peak = self.ok(result).split()
        self.assertEqual(lines, '{ "a": 2, "z": 3,'.split())
        if not is_sanitized():
            self.assertLess(int(peak) << 10, 3 * path.stat().st_size)


def fnv(text):
    value = 0xcbf29ce484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return f"{value:016x}"


class Upgrade(Merging):
    @needs("git")
    def test_what_an_earlier_release_stored_counts_as_changed_inside_only(self):
        self.git_repo(self.ws)
        self.host("cd; seq 9 | tee a.conf b.conf kit/f kit/gone $W/.git/hooks/one;"
                  + self.put("app.json", '{"a": 2}'))
        home, config, hooks = "homes/a/dev", fnv(f"{self.ws}/.git/config"), fnv(f"{self.ws}/.git/hooks")
        self.host(f"""umask 77; mkdir $D/state-v1-$(id -u); cd $D/state-*
            mkdir -p {home}/kit private/a/dev/stamps private/a/dev/changes/{fnv(f"{self.home}/kit")}
            seq 9 | tr 9 c | tee {home}/a.conf {home}/b.conf {home}/kit/f; mknod {home}/kit/gone c 0 0
            {self.put(f"{home}/app.json", "{}")}
            cd private/a/dev; touch stamps/{fnv(f"{home}/a.conf")}.0
            touch stamps/{fnv(f"{home}/app.json")}.{fnv("{}")}
            mkdir -p git/{config}/copy git/{hooks}/copy; cp $W/.git/config git/{config}/base
            (cat $W/.git/config; echo '[a]mine=c') >git/{config}/copy/config
            echo '0-0-0 one' >git/{hooks}/base; seq 9 | tr 9 c >git/{hooks}/copy/one
            git -C $W config a.yours h""")
        show = "git config a.mine; git config a.yours; cd; ls kit; cat a.conf b.conf kit/f $W/.git/hooks/one"
        own = LINES.replace("9", "c")
        self.assertEqual(self.next_run(show), ("c\nh\nf\n" + own * 4, []))
        self.assertEqual(json.loads(self.can("cat ~/app.json")), {"a": 2})
        self.host("cd; sed -i s/1/h/ a.conf b.conf kit/f $W/.git/hooks/one")
        self.assertEqual(self.next_run(show), ("c\nh\nf\n" + own.replace("1", "h") * 4, []))


class Property(Merging):
    """A file is a few slots, or None. The model is the table itself, slot by slot."""
    SLOTS = 4
    FILES = ("t.conf", "j.conf", "kit/t", "kit/j", "kit/sub/t", "kit/sub/deep/j")

    def text(self, name, slots):
        if name.removesuffix(".conf").endswith("j"):
            return json.dumps({"in": {f"s{n}": value for n, value in enumerate(slots)}})
        return "".join(f"s{n}={value}\n" for n, value in enumerate(slots))

    def slots(self, text):
        return tuple(int(value) for _, value in sorted(re.findall(r's(\d)(?:=|": )(\d+)', text)))

    def edit(self, rng, files, names):
        """Changes some files, and returns the script that does the same."""
        script = "cd;"
        for name in rng.sample(names, rng.randrange(len(names) + 1)):
            self.serial += 1
            if files[name] and rng.random() < 0.12:
                files[name], script = None, script + f"rm {name};"
                script += f"rmdir {os.path.dirname(name)} 2>/dev/null || :;" if name.count("/") > 1 else ""
            elif files[name] and rng.random() < 0.15:
                script += f"touch {name};"
            else:
                slots = list(files[name] or [self.serial] * self.SLOTS)
                slots[rng.randrange(self.SLOTS)] = self.serial
                files[name], text = tuple(slots), self.text(name, slots)
                script += f"mkdir -p ./{os.path.dirname(name)};" + rng.choice(
                    [self.put(name, text), self.put(name + "~", text) + f"mv {name}~ {name};"])
        return script

    def merge(self, base, host, own):
        if own == base or own == host:
            return host
        if host == base:
            return own
        lost = own
        if base and host and own:
            merged = tuple(o if h == b else h for b, h, o in zip(base, host, own))
            lost = own if any(b != h != o != b for b, h, o in zip(base, host, own)) else None
        else:
            merged = host
        self.lost += [lost] if lost else []
        return merged

    def one_case(self, seed):
        rng, self.serial, self.lost, names = random.Random(seed), 0, [], list(self.FILES)
        in_folder, more = [name for name in names if "/" in name], {"repo": f"r{seed}"}
        host = {name: (0,) * self.SLOTS for name in names}
        self.host("cd; rm -r kit; mkdir -p kit/sub/deep;"
                  + "".join(self.put(name, self.text(name, host[name])) for name in names))
        copy, said = dict(host), ""
        for _ in range(5):
            base, start, runs = dict(host), dict(copy), []
            # Runs share the files in the home, so only the first edits those.
            for own in [dict(start) for _ in range(rng.randint(1, 3))]:
                script = self.edit(rng, own, in_folder if runs else names)
                runs.append((self.running(script + "echo; read x", "--workspace", self.ws, **more), own))
            during = rng.random() < 0.5
            self.host(self.edit(rng, host, names) if during else "true")
            rng.shuffle(runs)
            for run, own in runs:
                said += self.finish(run).stderr
                copy = {name: self.merge(start[name], copy[name], own[name]) for name in names}
            self.host("true" if during else self.edit(rng, host, names))
            copy = {name: self.merge(base[name], host[name], copy[name]) for name in names}
            result = self.sandbox("cd; " + "".join(f"cat {name} 2>/dev/null || :; echo @;" for name in names),
                                  "--workspace", self.ws, **more)
            said += result.stderr
            found = [self.slots(text) or None for text in self.ok(result).split("@")]
            self.assertEqual(dict(zip(names, found)), copy)
            kept = [self.slots(Path(path).read_text()) for path in KEPT.findall(said)]
            self.assertEqual((sorted(kept), len(said.splitlines())), (sorted(self.lost), len(kept)), said)

    def test_the_table_holds(self):
        for seed in range(int(os.environ.get("CREWRT_CASES", 8))):
            with self.subTest(seed=seed):
                self.one_case(seed)
