"""Only the system shows around the workspace: no other project, and none of the user's caches."""
import os
import socket
import subprocess
from pathlib import Path

from lab import USER, Lab, fails, needs, needs_root, wait_for
from pages import from_the_page

# Leaves every mount behind, and then renames in the workspace through a descriptor.
RENAME = """python3 -c '
import ctypes, os, sys
libc = ctypes.CDLL(None)
workspace = os.open(".", os.O_PATH)
uid, gid = os.getuid(), os.getgid()
assert libc.unshare(0x10020000) == 0
for name, text in ("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1"):
    with open(f"/proc/self/{name}", "w") as file:
        file.write(text)
assert libc.mount(b"none", b"/mnt", b"tmpfs", 0, None) == 0
os.chdir("/mnt")
assert libc.pivot_root(b".", b".") == 0 and libc.umount2(b".", 2) == 0
os.rename(sys.argv[1], sys.argv[2], src_dir_fd=workspace, dst_dir_fd=workspace)
' """
NESTING = ("-o", "process.nesting=yes")


class Surroundings(Lab):
    def tool(self, path, line="#!/bin/sh"):
        self.host(f"mkdir -p $(dirname {path}); printf '{line}\\necho works\\n' >{path}; chmod +x {path}")

    def fresh(self, folder):
        """A folder of the host's, emptied for this test and given to the user."""
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "test", folder], check=True)
        self.addCleanup(subprocess.run, ["umount", "-l", folder], check=True)
        os.chown(folder, USER.pw_uid, USER.pw_gid)

    def projects_in(self, folder):
        self.host(f"mkdir -p {folder}/a {folder}/b; echo key >{folder}/b/.env")
        self.ws = Path(folder, "a")


class Projects(Surroundings):
    def test_only_the_systems_folders_are_at_the_top(self):
        system = {"usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "opt", "var", "sys", "nix",
                  "gnu", "snap", "proc", "dev", "tmp", "home", "root", "run", "mnt", "media", "srv"}
        self.assertEqual(set(self.can("ls -A /").split()), system & set(os.listdir("/")))
        self.assertEqual(set(self.can("ls -A /", "--read", "/").split()), set(os.listdir("/")))

    def test_a_folder_at_the_top_is_hidden_but_for_its_tools(self):
        for top in "/srv", "/boot":
            self.fresh(top)
            self.projects_in(top)
            self.tool(f"{top}/tools/bin/tool")
            env = {"PATH": f"{top}/tools/bin:{self.env['PATH']}"}
            self.assertEqual(self.can("tool", env=env), "works")
            self.cannot(f"cat {top}/b/.env", env=env)
            self.cannot(f"mkdir {top}/new")
            self.can(f"cat {top}/b/.env", "--read", top)

    def test_a_read_above_shows_the_neighbours_again(self):
        self.fresh("/srv")
        self.projects_in("/srv/team")
        self.cannot("cat ../b/.env")
        self.can("cat ../b/.env", "--read", "/srv")

    def test_logs_mail_and_sites_are_hidden(self):
        for folder in "/var/log", "/var/mail", "/var/backups":
            self.fresh(folder)
            self.host(f"echo x >{folder}/file")
            self.cannot(f"cat {folder}/file")
            self.can(f"cat {folder}/file", "--read", folder)

    def test_neighbours_in_a_system_folder_are_hidden_but_for_programs_on_path(self):
        self.projects_in(self.root / "projects")
        for folder in self.root / "projects/tools/bin", self.root / "projects":
            self.tool(f"{folder}/tool")
            env = {"PATH": f"{self.env['PATH']}:{folder}"}
            self.assertEqual(self.can("tool", env=env), "works")
            self.cannot("cat ../b/.env", env=env)
            self.can("cat ../b/.env", "--read", self.root / "projects", env=env)

    @needs_root
    def test_directly_in_a_system_folder_only_projects_are_hidden(self):
        self.fresh("/usr/local")
        self.projects_in("/usr/local")
        self.host("mkdir -p /usr/local/share /usr/local/c/.git; echo x >/usr/local/share/data", as_user=[])
        self.can("cat /usr/local/share/data")
        self.cannot("cat ../b/.env")
        self.cannot("ls ../c/.git")

    def test_a_system_script_finds_its_interpreter_elsewhere(self):
        self.fresh("/srv")
        self.host("mkdir -p /srv/shell/bin; cp /bin/dash /srv/shell/bin")
        self.tool("$L/bin/tool", "#!/srv/shell/bin/dash")
        self.assertEqual(self.can("tool", env={"PATH": f"{self.root}/bin:/usr/bin"}), "works")

    def test_settings_above_the_workspace_still_hold(self):
        self.fresh("/srv")
        self.projects_in("/srv/team")
        self.host("echo 20 >../.nvmrc; printf 'fund=false\\n_authToken=invented\\n' >/srv/.npmrc")
        self.assertEqual(self.can("cat ../.nvmrc /srv/.npmrc").split(), ["20", "fund=false"])
        self.cannot("mkdir ../new")

    def test_the_manuals_rule_reaches_a_socket_in_a_hidden_folder(self):
        self.fresh("/srv")
        Path("/srv/db").mkdir()
        with socket.create_server("/srv/db/socket", family=socket.AF_UNIX):
            Path("/srv/db/socket").chmod(0o777)
            connect = "python3 -c 'import socket, sys; socket.socket(1).connect(sys.argv[1])' /srv/db/socket"
            self.cannot(connect)
            self.can(connect, *from_the_page("crewrt-changes.7", "--read ").split())

    def test_an_empty_file_switches_it_off(self):
        self.fresh("/srv")
        self.projects_in("/srv")
        self.cannot("cat /srv/b/.env")
        admins = self.policy("", "05-system.ini")
        self.can("cat /srv/b/.env")
        admins.unlink()
        self.host("mkdir -p ~/.config/crewrt;" + from_the_page("crewrt-changes.7", "touch "))
        self.can("cat /srv/b/.env")

    def test_a_deny_of_everything_leaves_no_system_folder(self):
        self.policy("[filesystem]\ndeny = /\nread = /usr\nread = /bin\nread = /lib\nread = /lib64\n")
        self.can("test -e /usr/bin/env")
        self.cannot("ls /var/lib")

    def test_a_lock_on_denies_holds_for_the_top_but_not_for_the_system(self):
        self.fresh("/boot")
        self.policy("[policy]\nlock = filesystem.deny\n")
        self.can("touch $L/etc/../home/x", "--write", self.root / "home")
        self.refused("--read", "/boot", naming="locks the policy")


class LeadingFolders(Surroundings):
    def setUp(self):
        super().setUp()
        self.projects_in(self.home / "src/acme")

    def test_they_are_read_only(self):
        self.can("mkdir new ~/other ~/.tool")
        for path in "../api", "~/src/api":
            self.cannot(f"mkdir {path}")
        self.assertEqual(self.explain("--path", "../api")["paths"][0]["access"], "none")

    def test_what_the_home_holds_there_stays(self):
        self.can("mkdir -p ~/src/old; echo work >~/src/old/file", "--workspace", self.other)
        self.assertEqual(self.can("cat ~/src/old/file"), "work")

    def test_rules_in_them_hold(self):
        self.host("echo 20 >../.nvmrc")
        for scope in "repo", "run":
            self.assertEqual(self.can("cat ../.nvmrc; touch ../b/new", "--write", "../b",
                                      "-o", f"home.scope={scope}"), "20")

    def test_a_neighbour_can_be_granted(self):
        run = self.running(f"{fails('cat ../b/.env')}; echo $CREWRT_RUN >id; echo; read x; cat ../b/.env")
        run_id = (self.ws / "id").read_text().strip()
        self.ok(self.verb("grant", run_id, "--read", self.home / "src/acme/b"))
        self.assertEqual(self.ok(self.finish(run)), "key")

    def test_a_folder_that_tools_use_too_stays_writable(self):
        self.projects_in(self.home / ".config")
        self.can("mkdir ~/.config/tool")


class Caches(Surroundings):
    def test_buns_is_hidden_and_its_tools_run(self):
        self.tool("~/.bun/install/cache/@acme/private/index.js")
        self.tool("~/.bun/install/global/node_modules/tool/cli")
        self.host("mkdir ~/.bun/bin; ln -s ../install/global/node_modules/tool/cli ~/.bun/bin/tool")
        self.assertEqual(self.can("~/.bun/bin/tool"), "works")
        self.cannot("cat ~/.bun/install/cache/@acme/private/index.js")
        self.can("cat ~/.bun/install/cache/@acme/private/index.js",
                 "--read", self.home / ".bun/install/cache")

    def test_pnpms_shows_only_the_global_packages_and_what_they_need(self):
        store = "~/.local/share/pnpm/store/v11"
        modules = store + "/links/{0}/1.0.0/hash/node_modules"
        for name, folder in ("tool", "@/tool"), ("@acme/needed", "@acme/needed"), ("private", "@/private"):
            self.tool(f"{modules.format(folder)}/{name}/cli")
        self.tool(f"{store}/files/ab/cd")
        self.host(f"""cd {modules.format("@/tool")}; mkdir @acme
            ln -sr {modules.format("@acme/needed")}/@acme/* @acme
            mkdir -p ~/.local/share/pnpm/global/v11/one/node_modules
            ln -sr tool ~/.local/share/pnpm/global/*/*/*""")
        tool = "~/.local/share/pnpm/global/v11/one/node_modules/tool"
        for env in {}, {"PNPM_HOME": f"{self.home}/.local/share/pnpm"}:
            self.assertEqual(self.can(f"{tool}/cli; {tool}/../@acme/needed/cli", env=env), "works\nworks")
            self.cannot(f"cat {modules.format('@/private')}/private/cli", env=env)
            self.cannot(f"cat {store}/files/ab/cd", env=env)
        self.cannot(f"cat {store}/files/ab/cd", env={"PNPM_HOME": f"{self.home}/elsewhere"})

    def test_condas_is_hidden_in_its_prefix(self):
        for path in "bin/tool", "conda-meta/history", "pkgs/private/file", "share/file":
            self.tool(f"~/conda/{path}")
        self.env["PATH"] += f":{self.home}/conda/bin"
        self.can("tool; cat ~/conda/share/file")
        self.cannot("cat ~/conda/pkgs/private/file")

    def test_one_in_a_system_folder_is_hidden_unless_it_is_to_be_written(self):
        self.tool("$L/cargo/registry/private")
        self.env["CARGO_HOME"] = f"{self.root}/cargo"
        self.cannot("cat $L/cargo/registry/private")
        self.can("cat $CARGO_HOME/registry/private", "--write", self.root / "cargo")


class Denied(Surroundings):
    def setUp(self):
        super().setUp()
        self.host("mkdir config; echo key >config/.env")
        self.policy("[filesystem]\ndeny = ${workspace}/**/.env\n")

    @needs("git")
    def test_a_folder_is_closed_and_not_empty(self):
        self.git_repo(self.ws)
        self.can("echo more >>file; git commit -qam inside", "--deny", "config")
        self.assertEqual(self.host("git show --format= --name-only"), "file")

    def test_a_renamed_file_stays_hidden(self):
        self.can(f"{RENAME} config/.env moved", *NESTING)
        self.assertEqual(self.host("cat moved"), "key")
        result = self.sandbox(fails("cat moved"))
        self.ok(result)
        self.assertIn(f"{self.ws}/moved is hidden", result.stderr)
        self.can(f"{RENAME} moved again", *NESTING)
        self.cannot("cat again")
        self.host("mv again config/.env")
        self.assertEqual(self.sandbox("true").stderr, "")

    def test_so_does_one_in_a_renamed_and_closed_folder(self):
        self.policy("[filesystem]\ndeny = ${workspace}/config/.env\n")
        self.can(f"mkdir box; {RENAME} config box/moved; chmod 0 box", *NESTING)
        self.cannot("chmod 700 box; cat box/moved/.env")
        self.host("chmod 700 box; cat box/moved/.env")
        self.cannot("cat box/moved/.env")

    def test_it_is_hidden_while_that_run_lasts(self):
        run = self.running(f"{RENAME} config/.env moved; echo; read x", *NESTING)
        self.cannot("cat moved")
        self.ok(self.finish(run))

    def test_a_new_one_is_recorded_or_ends_the_run(self):
        self.policy("[filesystem]\ndeny = ${workspace}/first\ndeny = ${workspace}/second\n")
        run = self.running("echo; read x", *NESTING)
        self.host("echo key >first")
        wait_for(lambda: list(self.data.glob("state-*/denied/*/*")))
        self.host("chmod a-w $D/state-*/denied/*; echo key >second")
        self.assertEqual(run.wait(60), 125)
        self.assertIn("the run was ended", run.stderr.read())

    def test_it_shows_once_the_deny_is_gone(self):
        self.can(f"{RENAME} config/.env moved", *NESTING)
        self.policy("")
        self.assertEqual(self.can("cat moved"), "key")

    def test_a_file_that_is_gone_is_forgotten(self):
        self.can("true", *NESTING)
        self.assertEqual(len(list(self.data.glob("state-*/denied/*/*"))), 1)
        self.host("rm config/.env; echo plain >new")
        self.assertEqual(self.can("cat new"), "plain")
        self.assertEqual(list(self.data.glob("state-*/denied/*/*")), [])


class WrittenFiles(Surroundings):
    def test_a_file_that_a_run_could_write_is_no_from_command(self):
        self.tool("$L/fetch")
        self.policy(f"[credential a]\nfrom-command = {self.root}/fetch\n"
                    "url = http://api.example.com\nheader = x\n")
        self.can("true", network="allowlist")
        self.can("true", "--write", self.root / "fetch")
        self.refused(naming="a sandbox could have written", network="allowlist")
