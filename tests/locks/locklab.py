"""A lab whose admin has locked a policy that denies $L/vault."""
from lab import Lab

LOCK = "[policy]\nlocked = yes\n"


class LockedLab(Lab):
    def setUp(self):
        super().setUp()
        self.host("mkdir -p $L/vault/bin $L/free ~/.config/crewrt; echo secret >$L/vault/bin/f")
        self.lock()

    def lock(self, more=""):
        self.locked = self.policy(f"{LOCK}[paths]\ndata-root = {self.data}\n"
                                  f"[filesystem]\ndeny = {self.root}/vault\n{more}\n")

    def forbidden(self, *options, **more):
        return self.refused(*options, naming=f"{self.locked}:2", **more)
