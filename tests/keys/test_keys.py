"""Credentials at their real URL: the helper ends TLS for that host alone."""
import hashlib
import json
import random
import subprocess
from textwrap import dedent

import netservers
from keylab import API, KEY, LIST, LOOK_AROUND, SECRET, KeyLab
from lab import is_sanitized
from netlab import FAR, allow, certificates, python, status_of

STATUS = "curl -s --path-as-is -o /dev/null -w '%{http_code} ' "
TLS = r"""
    import ssl
    def secure(name="api.example.com", offer=None):
        context = ssl.create_default_context()
        context.check_hostname = False
        if offer:
            context.set_alpn_protocols(offer)
        return context.wrap_socket(tunnel("api.example.com:443"), server_hostname=name,
                                   suppress_ragged_eofs=False)
    def get(target, *headers, **how):
        peer = secure(**how)
        peer.sendall("\r\n".join([f"GET {target} HTTP/1.1", *headers, "", ""]).encode())
        return head(peer).splitlines()[0].decode()
"""


def python_with_tls(code):
    return python(dedent(TLS) + dedent(code))


class Scope(KeyLab):
    def test_it_arrives_with_a_proxy_and_without_and_shows_nowhere(self):
        out = self.can(f'curl -fsSi -H "Authorization: Bearer $KEY" {API}/acme/a;'
                       f"env -i curl -fsSi '{API}/acme?b'; {LOOK_AROUND}", **LIST)
        self.assertEqual(self.seen(), [("GET", "/acme/a", KEY), ("GET", "/acme?b", KEY)])
        self.assertIn("KEY=crewrt-placeholder", out)
        self.assertNotIn(SECRET, out + str(self.log()) + str(self.explain(**LIST)))
        self.assertEqual(self.logged("verdict", "credential"), [("allowed", "api")] * 2)

    def test_a_tool_that_knows_no_proxy_reaches_it_on_any_port(self):
        server = self.far(8443, certificate="right")
        self.credential(url=f"{API}:8443")
        self.can(f"env -i curl -fsS {API}:8443/a", **LIST)
        self.cannot(f"env -i curl -fsS --cacert ca.pem {API}/a", **LIST)
        self.assertEqual(self.seen(server) + self.seen(), [("GET", "/a", KEY)])

    def test_other_requests_are_judged_by_allow_and_carry_nothing(self):
        """They share one connection with the keyed ones."""
        self.credential("method = get\nmethod = HEAD")
        each = f'-so /dev/null -w "%{{http_code}} " -H "Authorization: Bearer $KEY" {API}'
        script = (f"curl {each}/acme/a --next {each}/acmeish --next {each}/ACME --next -d x {each}/acme/b "
                  f"--next {each}/acme/c")
        self.assertEqual(self.can(script, **LIST), "200 403 403 403 200")
        self.assertEqual(self.seen(), [("GET", "/acme/a", KEY), ("GET", "/acme/c", KEY)])
        self.assertEqual(self.can(script, *allow("api.example.com"), **LIST), "200 200 200 200 200")
        self.assertEqual(self.keys_sent(), [KEY, None, None, None, KEY])
        self.assertIn("only for GET and HEAD under /acme/", self.can(f"curl -sd x {API}/acme", **LIST))

    def test_a_header_cannot_stand_for_another_method(self):
        self.credential("method = GET")
        self.can(f"curl -fsS -H 'X-HTTP-Method-Override: DELETE' {API}/acme", **LIST)
        self.assertNotIn("DELETE", str(self.api.seen))

    def test_methods_hold_at_a_base_url_too(self):
        self.credential("method = GET\nbase-url-env = URL")
        self.assertEqual(self.can(f"{STATUS} $URL/a; {STATUS} -d x $URL/a", **LIST), "200 403")

    def test_query_is_a_method(self):
        self.credential("method = query")
        self.assertEqual(self.can(f"{STATUS} -X QUERY {API}/acme; {STATUS} {API}/acme", **LIST), "200 403")
        self.assertEqual(self.seen(), [("QUERY", "/acme", KEY)])

    def test_a_url_is_no_pattern(self):
        self.credential(url=API + "/acme/*")
        result = self.sandbox("true", **LIST)
        self.assertEqual(result.returncode, 125)
        self.assertIn("without the *", result.stderr)

    def test_a_path_cannot_climb_out(self):
        paths = ["/acme/a..b", "/acme/../x", "/acme/%2e%2E/x", "/acme/a/..%2f..%2fx", "/acme/%252e%252e/x"]
        out = self.can(";".join(STATUS + API + path for path in paths), network="public")
        self.assertEqual(out, "200 403 403 403 403")
        self.assertEqual(self.seen(), [("GET", "/acme/a..b", KEY)])

    def test_the_longest_path_wins_and_urls_repeat(self):
        self.credential(f"url = https://www.example.com\n[credential deep]\nfrom-env = DEEP\nuser = me\n"
                        f"url = {API}/acme/deep/")
        self.can(f"curl -fsS {API}/acme/a {API}/acme/deep https://www.example.com/", env={"DEEP": "pw"},
                 **LIST)
        self.assertEqual(self.keys_sent(), [KEY, "Basic bWU6cHc=", KEY])

    def test_a_redirect_to_another_host_carries_nothing(self):
        get = f"curl -fsS --location-trusted '{API}/acme/redirect?to=https://example.org/hello'"
        self.assertEqual(self.can(get, network="public"), "hello")
        self.assertEqual(self.keys_sent(), [KEY, None])

    def test_another_host_port_or_scheme_is_not_read(self):
        other, plain = self.far(444, certificate="right"), self.far(80)
        self.can(f"curl -fsS --cacert ca.pem --capath /none https://www.example.com/acme {API}:444/acme "
                 "http://api.example.com/acme", network="public")
        self.assertEqual(self.seen() + self.seen(other) + self.seen(plain), [("GET", "/acme", None)] * 3)
        self.cannot(f"curl -fsS --cacert ca.pem --capath /none {API}/acme", network="public")

    def test_plain_http_addresses_and_the_loopback(self):
        plain, near = self.far(80), self.near()
        for url, server, ways in (("http://api.example.com", plain, ("", "-p", "--noproxy '*'")),
                                  (f"https://{FAR}", self.api, ("",)),
                                  (f"http://127.0.0.1:{near.port}", near, ("",))):
            self.credential(url=url + "/acme")
            script = ";".join(f"{STATUS} {way} {url}/acme {url}/x -o /dev/null" for way in ways)
            self.assertEqual(self.can(script, **LIST).split(), ["200", "403"] * len(ways))
            self.assertEqual(self.seen(server), [("GET", "/acme", KEY)] * len(ways))
        self.can(f"curl -fsS {url}/acme {url}/x", "--forward", near.port, **LIST)
        self.assertEqual(self.seen(near), [("GET", "/acme", KEY), ("GET", "/x", None)])

    def test_in_host_mode_it_is_off_and_says_so(self):
        result = self.sandbox('test -z "$KEY"', network="host")
        self.ok(result)
        self.assertIn("[credential api] is off", result.stderr)


class Tls(KeyLab):
    def test_the_authority_is_for_its_hosts_alone_and_is_kept_out_of_sight(self):
        first, second = (self.can("cat $SSL_CERT_FILE", **LIST) for _ in range(2))
        self.assertEqual(first, second)
        self.cannot("cat $D/*/authorities/*", **LIST)
        self.host("rm $D/*/authorities/*")
        self.assertNotEqual(self.can("cat $SSL_CERT_FILE", **LIST), first)
        text = subprocess.check_output(["openssl", "x509", "-noout", "-ext", "nameConstraints"],
                                       input=first, text=True)
        self.assertEqual(text.split()[3:], ["critical", "Permitted:", "DNS:api.example.com", "Excluded:",
                                            "DNS:.api.example.com", "IP:0.0.0.0/0.0.0.0",
                                            "IP:0:0:0:0:0:0:0:0/0:0:0:0:0:0:0:0"])

    def test_the_callers_and_the_systems_stay_trusted_and_no_private_key_comes_in(self):
        folder = certificates().name
        self.host("cat >$L/own.pem", input=open(f"{folder}/untrusted.pem").read() +
                  open(f"{folder}/untrusted.key").read())
        bundle = self.can("cat $NODE_EXTRA_CA_CERTS", env={"NODE_EXTRA_CA_CERTS": f"{self.root}/own.pem"},
                          **LIST)
        for path in (self.ca, f"{folder}/untrusted.pem", "/etc/ssl/certs/ca-certificates.crt"):
            self.assertIn(open(path).read().strip(), bundle)
        self.assertNotIn("PRIVATE", bundle)

    def test_a_policy_names_a_further_tools_variable(self):
        script = 'test "$PIP_CERT" = "$SSL_CERT_FILE"; test "$TOOL_CA" = "$SSL_CERT_FILE"'
        self.cannot(script, **LIST)
        self.can(script, "-o", "environment.authorities=TOOL_CA", **LIST)

    def test_a_run_without_one_has_no_authority(self):
        self.credential("base-url-env = URL")
        self.can('test -z "$GIT_SSL_CAINFO"', **LIST)

    def test_a_wrong_or_expired_certificate_gets_nothing(self):
        subprocess.run("cp right.key expired.key; openssl x509 -x509toreq -in right.pem -key right.key "
                       "-copy_extensions copy | openssl x509 -req -CA ca.pem -CAkey ca.key -days -1 "
                       "-copy_extensions copy -out expired.pem",
                       shell=True, cwd=certificates().name, check=True, capture_output=True)
        for port, certificate, cause in ((1, "misnamed", "mismatch"), (2, "untrusted", "self.signed"),
                                         (3, "expired", "has expired")):
            server = self.far(port, certificate=certificate)
            self.credential(url=f"{API}:{port}")
            result = self.sandbox(f"curl -si {API}:{port}/", **LIST)
            self.assertRegex(result.stdout, "HTTP/1.1 502 .*" + cause)
            self.assertIn("credential api was not sent", result.stderr)
            self.assertEqual(server.seen, [])

    def test_another_host_in_the_request_is_refused(self):
        out = self.can(python_with_tls("""
            for headers in (["Host: API.example.com:443"], ["Host: example.org"], ["Host: api.example.com:1"],
                            ["Host: api.example.com", "Host: example.org"]):
                print(get("/acme", *headers))
            print(get("https://example.org/acme"))"""), network="public")
        self.assertEqual([line.split()[1] for line in out.splitlines()], ["200", "421", "421", "421", "400"])
        self.assertEqual(len(self.seen()), 1)

    def test_a_client_that_cannot_be_served_is_named(self):
        self.can(python_with_tls('get("/acme", offer=["h2", "http/1.1"]); get("/acme", name=None)'), **LIST)
        self.assertEqual(self.keys_sent(), [KEY] * 2)
        for script, cause in ((python_with_tls('secure(name="example.org")'), "server name differs"),
                              (python_with_tls('secure(offer=["h2"])'), "takes no HTTP/2"),
                              (f"curl --cacert ca.pem --capath /none {API}/acme", "unknown ca")):
            result = self.sandbox(script, **LIST)
            self.assertNotEqual(result.returncode, 0)
            self.assertRegex(result.stderr, "crewrt: warning: TLS from a tool inside .*" + cause)
        self.assertIn("HTTP/2 is not spoken", self.can(python_with_tls(r"""
            peer = secure()
            peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            print(rest(peer))"""), **LIST))
        self.assertEqual(self.seen(), [])

    def test_a_hello_need_not_wait_for_the_tunnel(self):
        self.assertIn("200 OK", self.can(python_with_tls(r"""
            incoming, outgoing, peer = ssl.MemoryBIO(), ssl.MemoryBIO(), dial()
            link = ssl.create_default_context().wrap_bio(incoming, outgoing, False, "api.example.com")
            def insist(step):
                while True:
                    with contextlib.suppress(ssl.SSLWantReadError):
                        return step()
                    peer.sendall(outgoing.read())
                    incoming.write(peer.recv(65536))
            with contextlib.suppress(ssl.SSLWantReadError):
                link.do_handshake()
            peer.sendall(b"CONNECT api.example.com:443 HTTP/1.1\r\n\r\n" + outgoing.read())
            head(peer)
            insist(lambda: link.write(b"GET /acme HTTP/1.1\r\n\r\n"))
            print(insist(link.read))"""), **LIST))

    def test_only_a_whole_body_ends_cleanly(self):
        raw = f"curl -fsS '{API}/acme/raw?bytes=HTTP/1.1+200+OK%0d%0a"
        self.assertEqual(self.can(raw + "%0d%0aab'", **LIST), "ab")
        self.cannot(raw + "Content-Length:+3%0d%0a%0d%0aab'", **LIST)

    def test_bodies_stream_both_ways_in_constant_memory(self):
        body = netservers.BLOCK * 600
        (self.ws / "body").write_bytes(body)
        run, helper = self.paused(f"""
            os.system("curl -fso /dev/null {API}/acme")
            pause()
            os.system("curl -fsS -T body {API}/acme/put -o put --next -o back {API}/acme/blocks?count=600")
            pause()""", **LIST)
        before = int(status_of(helper)["VmHWM"].split()[0])
        self.step(run)
        growth = int(status_of(helper)["VmHWM"].split()[0]) - before
        self.resume(run)
        self.assertEqual(json.loads((self.ws / "put").read_text())["sha256"],
                         hashlib.sha256(body).hexdigest())
        self.assertTrue((self.ws / "back").read_bytes() == body)
        if not is_sanitized():
            self.assertLess(growth, 5000)

    def test_pieces_of_every_size_arrive_whole_and_in_order(self):
        """Large pieces change buffers, and small ones are copied."""
        chance = random.Random(13)
        pieces = [chance.randbytes(chance.choice((1, 4096, 8191, 8192, 16384, 16385, 200000)))
                  for _ in range(200)]

        class Pieces(netservers.Web):
            def on_chunked(self):
                self.head(200, Transfer_Encoding="chunked")
                for piece in [*pieces, b""]:
                    self.chunk(piece)

            def on_counted(self):
                self.head(200, Content_Length=sum(map(len, pieces)))
                self.wfile.writelines(pieces)

        self.far(8443, Pieces, "right")
        self.credential(url=API + ":8443")
        out = self.can(f"curl -fsS {API}:8443/chunked {API}:8443/counted {API}:8443/chunked | sha256sum",
                       **LIST)
        self.assertEqual(out.split()[0], hashlib.sha256(b"".join(pieces) * 3).hexdigest())

    def test_events_stream_and_websockets_pass(self):
        self.assertEqual(self.can(f'curl -fsSN {API}/acme/events | {{ read -r first; echo "$first";'
                                  f"curl -fsS {API}/acme/go; cat; }}", **LIST), "data: one\n\ndata: two")
        self.assertIn("PING", self.can(python_with_tls(r"""
            peer = secure()
            peer.sendall(b"GET /acme/socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
                         b"ping\n")
            print(rest(peer))"""), **LIST))
        self.assertEqual(self.keys_sent(), [KEY] * 3)

    def test_it_passes_a_company_proxy(self):
        self.through_a_company_proxy(f"curl -fsS {API}/acme")
        self.assertEqual(self.keys_sent(), [KEY])
