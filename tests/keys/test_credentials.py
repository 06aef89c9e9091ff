"""Credentials: the real value reaches its URL, and nothing else."""
import hashlib
import json
import shutil
import subprocess

import netservers
from keylab import LIST, SECRET, KeyLab
from netlab import FAR, python


class Credentials(KeyLab):
    def credential(self, url="https://api.example.com/v1/", header="x-api-key", source="from-env = REAL_KEY"):
        self.policy(f"[credential model]\n{source}\nurl = {url}\nheader = {header}\n"
                    "base-url-env = URL\nplaceholder-env = KEY\n")

    def sent(self, name):
        return [value for request in self.api.seen for key, value in request["headers"] if key == name]

    def test_the_value_replaces_the_placeholder(self):
        out = self.can('curl -fsS -H "X-API-KEY: $KEY" -H "x-api-key: 2" -H "Connection: x-api-key" '
                       '-H "Host: example.org" "$URL/messages?a=b"', **LIST)
        self.assertEqual(json.loads(out)["path"], "/v1/messages?a=b")
        self.assertEqual((self.sent("x-api-key"), self.sent("host")), ([SECRET], ["api.example.com"]))

    def test_a_scheme_and_a_file_which_is_hidden(self):
        (self.ws / "key").write_text(SECRET + "\n")
        self.can("cat key", **LIST)
        self.credential(header="Authorization: Bearer", source=f"from-file = {self.ws}/key")
        self.can('curl -fsS -H "Authorization: Bearer $KEY" $URL/hello', **LIST)
        self.assertEqual(self.sent("authorization"), ["Bearer " + SECRET])
        self.cannot("cat key", **LIST)

    def test_the_value_shows_nowhere_inside_nor_in_the_log(self):
        seen = self.can("curl -fsSi $URL/hello; curl -si -X TRACE $URL/; "
                        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>&1 || true", **LIST)
        self.assertIn("KEY=", seen)
        self.assertNotIn(SECRET, seen + str(self.log()))
        self.assertEqual(self.logged("verdict", "credential", "host"),
                         [("allowed", "model", "api.example.com"), ("denied", "model", None)])

    def test_no_process_inside_gives_up_its_memory(self):
        """Init is a copy of the launcher, which has read the value."""
        self.can("exec 3</proc/self/mem", **LIST)
        self.cannot("exec 3</proc/1/mem", **LIST)

    def test_a_file_as_editors_save_it(self):
        self.credential(source=f"from-file = {self.root}/key")
        for text in (SECRET, f"\ufeff {SECRET} \r\n\r\n"):
            (self.root / "key").write_bytes(text.encode())
            self.can("curl -fsS $URL/hello", **LIST)
        self.assertEqual(self.sent("x-api-key"), [SECRET] * 2)

    def test_a_value_that_is_no_line_of_text_is_refused_unseen(self):
        self.credential(source=f"from-file = {self.root}/key")
        self.refused(naming="No such file", **LIST)
        for content, cause in ((b"\n", "is empty"), (b"a" * 8193, "8 KiB"),
                               (SECRET.encode() + b"\r\nHost: a", "one line"),
                               *((SECRET.encode(f"utf-16{end}"), "one line") for end in ("", "le", "be"))):
            (self.root / "key").write_bytes(content)
            self.assertNotIn(SECRET, self.refused(naming=cause, **LIST))
        self.credential(source="from-env = ABSENT")
        self.refused(naming="ABSENT is empty or not set", **LIST)

    def test_a_refusal_before_the_bodys_end_is_heard(self):
        (self.ws / "body").write_bytes(bytes(1 << 24))
        refusal = "HTTP/1.1+413+No%0d%0aContent-Length:+0%0d%0a%0d%0a"
        put = f'curl -s -H Expect: -T body -w "%{{http_code}} " "$URL/raw?bytes={refusal}" || true;'
        self.assertEqual(self.can(put * 10, **LIST).split(), ["413"] * 10)

    def test_it_opens_no_other_way_to_the_host(self):
        self.can("curl -fsS $URL/hello", "-o", "network.deny=*", **LIST)
        self.cannot("curl -fsS --cacert ca.pem https://api.example.com/v1/hello", **LIST)

    def test_a_request_cannot_leave_the_url(self):
        out = self.can(python(r"""
            for line in ("GET /a..b/..c?../..", "GET /../admin", "GET /%2e%2E/admin", "GET /%252e%252e/",
                         "GET /a/..%2f..%2fadmin", "GET /..;/admin", "GET /..\\admin",
                         "GET http://example.org/", "CONNECT example.org:443", "OPTIONS *"):
                print(status(ask(line.encode() + b" HTTP/1.1\r\n\r\n", "URL")))"""), **LIST)
        self.assertEqual(out.split(), ["200"] + ["403"] * 6 + ["400", "405", "400"])
        self.assertEqual(len(self.api.seen), 1)

    def test_a_redirect_does_not_carry_it(self):
        other = self.far(80)
        get = 'curl -fsSL -H "x-api-key: $KEY" "$URL/redirect?to=http://example.org/hello"'
        self.assertEqual(self.can(get, network="public"), "hello")
        self.assertEqual(self.sent("x-api-key"), [SECRET])
        self.assertNotIn(SECRET, str(other.seen))

    def test_a_wrong_certificate_gets_nothing(self):
        for port, certificate, host, cause in ((1, "misnamed", "api.example.com", "(?i)hostname mismatch"),
                                               (2, "misnamed", FAR, "IP address mismatch"),
                                               (3, "untrusted", "api.example.com", "self.signed"),
                                               (4, None, "api.example.com", "cannot reach")):
            server = self.far(port, certificate=certificate)
            self.credential(url=f"https://{host}:{port}")
            result = self.sandbox("curl -si $URL/hello", **LIST)
            self.assertRegex(result.stdout, "^HTTP/1.1 502 ")
            self.assertRegex(result.stdout, cause)
            self.assertIn("credential model was not sent", result.stderr)
            self.assertEqual(server.seen, [])
        self.credential(url=f"https://{FAR}")
        self.can("curl -fsS $URL/hello", **LIST)

    def test_the_authority_may_come_from_a_folder(self):
        del self.env["SSL_CERT_FILE"]
        folder = self.root / "authorities"
        folder.mkdir(0o755)
        shutil.copy(self.ca, folder)
        self.cannot("curl -fsS $URL/hello", env={"SSL_CERT_DIR": str(folder)}, **LIST)
        subprocess.run(["openssl", "rehash", folder], check=True)
        self.can("curl -fsS $URL/hello", env={"SSL_CERT_DIR": str(folder)}, **LIST)

    def test_the_authoritys_path_may_be_relative(self):
        self.can("curl -fsS $URL/hello", env={"SSL_CERT_FILE": "ca.pem"}, **LIST)

    def test_events_stream(self):
        script = 'curl -fsSN $URL/events | { read -r first; echo "$first"; curl -fsS $URL/go; cat; }'
        self.assertEqual(self.can(script, **LIST), "data: one\n\ndata: two")

    def test_large_bodies_pass_both_ways_on_one_connection(self):
        body = netservers.BLOCK * 1000
        (self.ws / "body").write_bytes(body)
        out = self.can('curl -fsS -T body $URL/put --next -o back "$URL/blocks?count=1000"; cmp body back',
                       **LIST)
        self.assertEqual(json.loads(out)["sha256"], hashlib.sha256(body).hexdigest())
        self.assertEqual(len(self.log()), 1)

    def test_a_server_that_closes_after_each_answer(self):
        get = 'curl -fsS "$URL/raw?bytes=HTTP/1.0+200+OK%0d%0a%0d%0aab" $URL/hello'
        self.assertEqual(self.can(get, **LIST), "abhello")

    def test_it_passes_a_company_proxy_inside_tls(self):
        self.through_a_company_proxy("curl -fsS $URL/hello")
        self.assertEqual(self.sent("x-api-key"), [SECRET])

    def test_in_host_mode_others_cannot_use_it(self):
        script = 'curl -sw "%{stderr}%{http_code} " $URL/a ${URL%/*}/a ${URL%?}/a ${URL}x/a 2>&1 >/dev/null'
        self.assertEqual(self.can(script, network="host"), "200 404 404 404")
        self.assertEqual([request["path"] for request in self.api.seen], ["/v1/a"])
