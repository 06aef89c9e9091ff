"""Which workspace a lock, or a repo's ID, lets the caller choose."""
from lab import Lab, needs
from locklab import LockedLab


class Workspace(LockedLab):
    def test_it_may_be_chosen(self):
        self.can("touch $L/free/f", "--workspace", self.root / "free")

    def test_unless_the_lock_sets_it(self):
        self.lock("[paths]\nworkspace = ${data_root}/repos/${repo}")
        self.assertEqual(self.can("cat file", cwd=self.other), "mine")
        self.forbidden("--workspace", self.other)
        self.forbidden("-o", "paths.workspace=${data_root}/repos")

    def test_or_an_admin_s_deny_covers_it(self):
        self.lock(f"read = {self.root}/vault/bin\ndeny = {self.root}/fr*")
        self.host("ln -s vault/bin $L/link")
        for path in ("vault", "vault/bin", "link", "home/../vault/bin", "free"):
            self.forbidden("--workspace", self.root / path)
        self.forbidden(cwd=self.root / "vault/bin")

    @needs("git")
    def test_a_worktree_does_not_bring_in_a_denied_repository(self):
        self.git_repo(self.root / "vault")
        self.host("git -C $L/vault worktree add -q $L/tree")
        self.forbidden("--workspace", self.root / "tree")


@needs("git")
class Ids(Lab):
    def setUp(self):
        super().setUp()
        self.policy("[paths]\nworkspace = ${data_root}/repos/${repo}\n"
                    "[filesystem]\nwrite = ${data_root}/out/${repo}\n")
        self.host("git init -q $D/repos/acme/api; cd $D/repos/acme/api; mkdir src; echo theirs >file")

    def test_an_id_names_neither_a_folder_of_repos_nor_a_part_of_one(self):
        self.refused(repo="acme", naming="holds the repository")
        for part in ("src", ".git"):
            self.refused(repo=f"acme/api/{part}", naming="is a part of the repository")
        self.can("cat file", repo="acme/api")

    def test_a_repo_that_lies_in_another_is_hidden_with_its_state(self):
        self.host("git init -q $D/repos/acme")
        self.can("echo 1 | tee $D/out/acme/api/f ~/f $CREWRT_CACHE/f", repo="acme/api")
        self.can("touch own $D/out/acme/own", repo="acme")
        self.cannot("cat api/file || cat $D/out/acme/api/f || find ~ $CREWRT_CACHE/ -name f | grep .",
                    repo="acme")

    def test_a_link_makes_no_id_of_another(self):
        self.host("cd $D/repos; ln -s acme/api lnk; ln -s acme firm; mkdir $L/disk; ln -s $L/disk far;"
                  "mkdir -p $D/out/a; ln -s a $D/out/b")
        for repo in ("lnk", "firm/api", "b"):
            self.refused(repo=repo, naming="which is another repo's")
        self.can("touch f $L/disk/f", repo="far")

    def test_a_clone_that_a_run_made_stays_its_own(self):
        self.can("git init -q clone")
        self.can("ls clone/.git")
