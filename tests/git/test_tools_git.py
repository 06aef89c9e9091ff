"""The user's git configuration, wherever git would find it."""
from lab import Lab, needs


@needs("git")
class GitLab(Lab):
    def setUp(self):
        super().setUp()
        self.git_repo(self.ws)

    def same_inside(self, script, expected):
        self.assertEqual(self.host(script), expected)
        self.assertEqual(self.quietly(script), expected)


class Found(GitLab):
    def test_under_xdg_config_home(self):
        self.host("rm ~/.gitconfig; touch a.log")
        for folder in (self.home / "xdg", self.root / "xdg"):
            self.env["XDG_CONFIG_HOME"] = str(folder)
            self.host(f"mkdir -p {folder}/git; cd {folder}/git; echo '*.log' >ignore; echo key >credentials;"
                      f"git config -f config include.path more; git config -f more user.name {folder}")
            self.same_inside("git config user.name; git status --short", str(folder))
        self.env["XDG_CONFIG_HOME"] = str(self.home / "xdg")
        self.cannot("cat ~/xdg/git/credentials || cat ~/.config/git/credentials")

    def test_where_a_variable_names_it(self):
        for name in ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"):
            self.env[name] = str(self.home / name)
            self.host(f"git config -f ${name} my.name {name}")
            self.same_inside("git config my.name", name)
        self.env["GIT_CONFIG_GLOBAL"] = "/dev/null"
        self.same_inside("git config user.name || echo none", "none")

    def test_a_condition_relative_to_the_file(self):
        self.host("mkdir -p ~/work/x ~/dots/work/x $L/work/x; git config -f ~/job user.name job;"
                  "git config --global includeIf.gitdir:./work/.path '~/job'")
        self.same_inside("git config user.name", "t")
        self.cannot("cat ~/job")
        self.ws = self.home / "work/x"
        self.same_inside("test -d .git || git init -q; git config user.name", "job")
        self.ws = self.home / "dots/work/x"
        self.host("cd; mv .gitconfig dots; ln -s dots/.gitconfig")
        self.same_inside("test -d .git || git init -q; git config user.name", "job")
        self.ws, self.env["GIT_CONFIG_GLOBAL"] = self.root / "work/x", f"{self.root}/config"
        self.host("cp ~/.gitconfig $L/config")
        self.same_inside("test -d .git || git init -q; git config user.name", "job")

    def test_a_repository_that_is_made_inside_gets_its_identity(self):
        self.host("git config -f ~/job user.name job; git config --global includeIf.gitdir:$D/.path job")
        self.ws = self.other
        self.assertEqual(self.quietly("git init -q; git config user.name"), "job")

    def test_an_include_keeps_its_identity_and_loses_its_token(self):
        self.host("git config --global include.path job; git config --global github.token invented;"
                  "git config -f ~/job user.name job; git config -f ~/job http.extraHeader 'X: invented'")
        self.same_inside("git config user.name", "job")
        self.assertNotIn("invented", self.quietly("git config --list; cat ~/job ~/.gitconfig"))

    def test_a_lived_in_file_means_the_same(self):
        (self.home / ".gitconfig").write_text(r'''[user]
    name = "T O'Neil" ; a comment
[alias]
    lg = log --graph --pretty=format:'%Cred%h%Creset -%C(yellow)%d %s' --abbrev-commit
    who = "!f() { git log --author=\"$1\" | grep '#'; }; f"
    long = log \
        --oneline
[url "git@example.com:"]
    insteadOf = https://example.com/
[url "ssh://git@example.com/"]
    pushInsteadOf = ex:
[credential "https://example.com"]
    helper =
    helper = !/usr/bin/gh auth git-credential
    useHttpPath
[core] autocrlf = input
    sshCommand = ssh -i ~/.ssh/key
[push]
    default = upstream
''')
        outside = self.host("git config --global --list").splitlines()
        outside.remove("url.git@example.com:.insteadof=https://example.com/")  # ssh has no key inside
        self.assertEqual(self.quietly("git config --global --list").splitlines(), outside)
        self.same_inside("git config push.default; git config branch.autoSetupMerge || :", "upstream")

    def test_what_a_file_that_a_run_could_write_names_is_reported(self):
        self.host("cd; mkdir dots hooks; touch hooks/x; git config -f more user.name more; rm .gitconfig;"
                  "git config -f dots/git include.path '~/more'; ln -s dots/git .gitconfig;"
                  "git config -f dots/git core.hooksPath '~/hooks'")
        self.can("true", "--write", self.home / "dots")
        result = self.sandbox("cat ~/more || ls ~/hooks/x")
        self.assertNotEqual(result.returncode, 0)
        remedy = result.stderr.splitlines()[0].split(" add ")[1].split()
        self.assertEqual(self.quietly("test -e ~/hooks/x; git config user.name", *remedy), "more")

    def test_switched_off_it_shows_nothing(self):
        self.host("echo x >~/ignore; git config --global core.excludesFile '~/ignore'")
        self.can("cat ~/ignore")
        self.policy("", "20-git.ini")
        self.assertEqual(self.can("cat ~/ignore ~/.gitconfig 2>/dev/null || :", repo="b"), "")


class Changed(GitLab):
    def hooks(self):
        self.host("cd; mkdir hooks dots; printf '#!/bin/sh\\necho hooked >>$1\\n' >dots/hook;"
                  "chmod +x dots/hook;"
                  "ln -s ../dots/hook hooks/commit-msg; git config --global core.hooksPath '~/hooks'")

    def test_global_hooks_run(self):
        self.hooks()
        self.same_inside("git commit -q --allow-empty -m x; git log -1 --format=%B", "x\nhooked")

    def test_a_global_setting_lasts_and_stays_inside(self):
        self.quietly("git config --global my.name mine")
        self.assertEqual(self.quietly("git config my.name; git config user.name"), "mine\nt")
        self.assertNotIn("mine", self.host("git config --list"))

    @needs("git-lfs")
    def test_lfs_is_installed_among_the_global_hooks(self):
        self.hooks()
        self.can("git lfs install; git config --global filter.lfs.required; test -x ~/hooks/pre-push")
        self.assertEqual(self.host("ls ~/hooks; grep lfs ~/.gitconfig || test $? = 1"), "commit-msg")


class Signing(GitLab):
    COMMIT = "git commit -q --allow-empty -m x; git tag -fam x x >/dev/null; git cat-file commit HEAD"

    def follow_the_notice(self):
        result = self.sandbox(self.COMMIT)
        self.assertNotIn("gpgsig", self.ok(result))
        self.assertEqual(result.stderr.count("signing is off"), 1)
        self.assertIn("gpgsig", self.can(self.COMMIT, *result.stderr.split(" add ")[-1].split()))

    @needs("ssh-keygen")
    def test_with_ssh(self):
        self.host("mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id;"
                  "git config --global gpg.format ssh;"
                  "git config --global user.signingKey '~/.ssh/id.pub'; git config --global tag.gpgSign true;"
                  "git config commit.gpgSign true")
        self.follow_the_notice()
        self.cannot("test -s ~/.ssh/id")

    @needs("gpg", "gpg-agent")
    def test_with_gnupg(self):
        self.host("gpg -q --batch --passphrase '' --quick-gen-key 't <t@example.com>' ed25519;"
                  "gpgconf --kill all; git config --global commit.gpgSign true")
        self.follow_the_notice()

    def test_nothing_is_said_where_git_would_not_sign(self):
        self.host("git config --global commit.gpgSign true; git config commit.gpgSign false")
        self.quietly(self.COMMIT)
