"""A lab with a server at api.example.com, and a credential that applies at its real URL."""
import netservers
from netlab import FAR, NetLab

SECRET = "invented-secret"
KEY = "Bearer " + SECRET
API = "https://api.example.com"
LIST = {"network": "allowlist"}
# Prints all that the command can read of its own.
LOOK_AROUND = ("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>&1 || :;"
               "grep -ras invented ~ $D $L/home $CREWRT_CACHE /tmp /run $SSL_CERT_FILE || :")


class KeyLab(NetLab):
    def setUp(self):
        super().setUp()
        self.api = self.far(443, certificate="right")
        self.env.update(REAL_KEY=SECRET, SSL_CERT_FILE=self.ca)
        self.credential()

    def credential(self, more="", url=API + "/acme", source="from-env = REAL_KEY"):
        self.policy(f"[credential api]\n{source}\nurl = {url}\nheader = Authorization: Bearer\n"
                    f"placeholder-env = KEY\n{more}\n")

    def seen(self, server=None):
        """Each request's method, path and Authorization. They are then forgotten."""
        requests = (server or self.api).seen
        found = [(r["method"], r["path"], dict(r["headers"]).get("authorization")) for r in requests]
        requests.clear()
        return found

    def keys_sent(self):
        return [key for _, _, key in self.seen()]

    def through_a_company_proxy(self, script):
        """The script succeeds, and the proxy sees only a tunnel."""
        proxy = self.near(netservers.CompanyProxy)
        proxy.authorization, proxy.far_end, proxy.greeting = None, (FAR, 443), b""
        self.can(script, env={"https_proxy": f"http://127.0.0.1:{proxy.port}"}, **LIST)
        self.assertEqual(proxy.seen, [{"method": "CONNECT", "path": "api.example.com:443"}])

    def key(self, verb, *words, **more):
        return self.verb("key " + verb, *words, **more)
