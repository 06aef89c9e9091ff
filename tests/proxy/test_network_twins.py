"""The real curl, outside and inside, against a server on loopback that answers oddly or breaks off."""
import gzip
import json
import socket
import socketserver
import struct

from netlab import NetLab, allow, python

OK, LENGTH, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 5\r\n", b"Transfer-Encoding: chunked\r\n"
BODY, CHUNKS = b"\r\nhello", b"\r\n5\r\nhello\r\n0\r\n\r\n"
ZIPPED = gzip.compress(b"hello")
FRAMINGS = {"no length": OK + BODY, "length": OK + LENGTH + BODY, "chunked": OK + CHUNKED + CHUNKS,
            "short of its length": OK + b"Content-Length: 9\r\n" + BODY,
            "short of a chunk": OK + CHUNKED + b"\r\n9\r\nhello",
            "short of the last chunk": OK + CHUNKED + b"\r\n5\r\nhello\r\n"}
ODD = [line + LENGTH + BODY for line in (
    b"HTTP/1.1 200\r\n", b"HTTP/1.1   200   OK\r\n", b"HTTP/1.1 200OK\r\n", b"HTTP/1.1 200\tOK\r\n",
    b"HTTP/1.0 200 \xe9\x01\r\n", b"HTTP/2 200\r\n", b"http/1.1 200 OK\r\n", b"HTTP/1.1 999 X\r\n",
    b"HTTP/1.1 103 Early\nLink: a\n\n" + OK)
] + [OK + header + LENGTH + BODY for header in (
    b"A : b\r\n", b"A\t: b\r\n", b"A: b\n", b"A: b\r\r\n", b"A: b\r\n c\r\n\td\r\n", b"A: b\r\n \r\n",
    b"A b: c\r\n", b"A\xe9/[: c\r\n", b": c\r\n", b"A: \x01\x7f\xff\r\n", b"A: b\rContent-Length: 1\r\n",
    b"A: " + b"a" * 90000 + b"\r\n", b"A: a\r\n" * 4000, LENGTH, b"Content-Length : 1\r\n",
    b"Transfer-Encoding : chunked\r\n", b"Transfer-Encoding: identity\r\n",
    b"Connection: Upgrade\r\nUpgrade: websocket\r\n")
] + [OK + b"Content-Length:%s\r\n" % length + BODY for length in (
    b"5", b"\t005 ", b" 5, 5", b" +5", b" 5;x", b" 3", b" 99999999999999999999999")
] + [OK + header + CHUNKS for header in (
    CHUNKED * 2, CHUNKED + b"Content-Length: 1\r\n", b"Content-Length: 1\r\n" + CHUNKED,
    b"transfer-encoding:CHUNKED \r\n", b"Transfer-Encoding: identity, chunked\r\n",
    b"Transfer-Encoding: chunked,\r\n")
] + [OK + CHUNKED + b"\r\n" + chunks for chunks in (
    b"5  \r\nhello\r\n0\t\r\n\r\n", b"0000000000000005\r\nhello\r\n000\r\n\r\n", b"5\nhello\n0\n\n",
    b"5 ; a=\"\x01\r\nhello\r\n0;\r\n\r\n", b"5z\r\nhello\r\r\n0\r\nT : 1\r\n\r\n",
    b"5\r\nhello\r\n0\r\nContent-Length: 1\r\n\r\n")
] + [b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", b"HTTP/1.0 200 OK\r\n" + CHUNKED + CHUNKS,
     b"HTTP/1.1 204 None\r\n" + BODY, b"HTTP/1.1 304 Same\r\n" + LENGTH + b"\r\n",
     OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(ZIPPED), ZIPPED),
     OK + b"Transfer-Encoding: gzip\r\n\r\n" + ZIPPED]


class Scripted(socketserver.StreamRequestHandler):
    """For /NUMBER/ENDING, sends that one of `server.answers`, and ends in that way."""

    disable_nagle_algorithm = True  # or a reset could discard what is still held back

    def handle(self):
        method, path, _ = self.rfile.readline().decode().split()
        while self.rfile.readline().strip():
            pass
        self.server.seen.append(method)
        _, number, ending = path.split("/")
        self.request.sendall(self.server.answers[int(number)])
        if ending == "reset":
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            socket.close(self.request.detach())
        elif ending == "clean" and self.server.tls:
            self.request.unwrap()


class Twins(NetLab):
    maxDiff = None

    def ways(self, answers):
        """For each way through the helper: its name, the server, its URL, and curl's words for it inside."""
        self.env.update(REAL_KEY="invented", SSL_CERT_FILE=self.ca, CURL_CA_BUNDLE=self.ca)
        for scheme, certificate in (("http", None), ("https", "right")):
            server = self.near(Scripted, certificate=certificate)
            server.answers, url = answers, f"{scheme}://127.0.0.1:{server.port}"
            key = f"[credential api]\nfrom-env = REAL_KEY\nurl = {url}\nheader = x-key\n"
            base = key + "base-url-env = URL\n"
            for name, policy, target in (("key", key, url), ("base URL", base, "$URL"),
                                         ("proxy", "", url), ("tunnel", "", url)):
                if (name, scheme) != ("proxy", "https"):  # curl takes a tunnel for that
                    self.policy(policy)
                    flags = {"proxy": "--noproxy ''", "tunnel": "--noproxy '' -p"}.get(name, "")
                    yield f"{name}, {scheme}", server, url, f"{flags} {target}"

    def fetch(self, run, target, paths, flags=""):
        """For each path: whether curl succeeded, the status, and the body."""
        words = " ".join(f"{target}/{path} -o got.{number}" for number, path in enumerate(paths))
        out = run(f"rm -f got.*; curl -s {flags} -w '[%{{exitcode}}, \"%{{http_code}}\"]\\n' {words} || :")
        results = [json.loads(line) for line in out.splitlines()]
        self.assertEqual(len(results), len(paths))
        files = [self.ws / f"got.{number}" for number in range(len(paths))]
        return [(code == 0, status, file.read_bytes() if file.exists() else b"")
                for (code, status), file in zip(results, files)]

    def inside(self, server):
        return lambda script: self.can(script, *allow(f"127.0.0.1:{server.port}"), network="allowlist")

    def test_a_response_ends_as_the_server_ended_it(self):
        cases = [(name, ending) for name in FRAMINGS for ending in ("clean", "close", "reset")]
        paths = [f"{list(FRAMINGS).index(name)}/{ending}" for name, ending in cases]
        for way, server, url, target in self.ways(list(FRAMINGS.values())):
            for flags in ("", "--http1.0", "-H 'Connection: close'"):
                with self.subTest(way, flags=flags):
                    outside = dict(zip(cases, self.fetch(self.host, url, paths, flags)))
                    self.assertEqual(outside["no length", "clean"], (True, "200", b"hello"))
                    self.assertEqual(outside["no length", "reset"], (False, "200", b"hello"))
                    inside = dict(zip(cases, self.fetch(self.inside(server), target, paths, flags)))
                    self.assertEqual({case: got for case, got in inside.items() if got != outside[case]}, {})

    def test_what_curl_accepts_is_accepted(self):
        paths = [f"{number}/clean" for number in range(len(ODD))]
        for way, server, url, target in self.ways(ODD):
            with self.subTest(way):
                outside = self.fetch(self.host, url, paths)
                inside = self.fetch(self.inside(server), target, paths)
                self.assertGreater(outside.count((True, "200", b"hello")), len(ODD) / 2)
                self.assertEqual([(answer[:80], want, got) for answer, want, got in zip(ODD, outside, inside)
                                  if want[0] and got != want], [])

    def test_a_missing_close_notify_is_missing_inside(self):
        """Some versions of curl let it pass, so a stricter client tells the two ends apart."""
        for way, server, url, target in self.ways([FRAMINGS["no length"]]):
            if way == "key, https":
                script = python(f"""
                    import ssl
                    for ending in ("clean", "close"):
                        peer = ssl.create_default_context()
                        peer.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
                        peer = peer.wrap_socket(socket.create_connection(("127.0.0.1", {server.port})),
                                                server_hostname="127.0.0.1", suppress_ragged_eofs=False)
                        peer.sendall(b"GET /0/%s HTTP/1.1\\r\\n\\r\\n" % ending.encode())
                        try:
                            print(rest(peer)[-5:].decode())
                        except ssl.SSLError:
                            print("cut")""")
                self.assertEqual([run(script).split() for run in (self.host, self.inside(server))],
                                 [["hello", "cut"]] * 2)

    def test_a_reset_that_a_write_meets_first_still_reaches_the_reader(self):
        server = self.near(Scripted)
        server.answers = [FRAMINGS["no length"]]
        script = python(f"""
            def upload(peer, target):
                peer.sendall(b"PUT %s/0/reset HTTP/1.1\\r\\nContent-Length: 999999999\\r\\n\\r\\n" % target)
                try:
                    while not select.select([peer], [peer], [])[0]:
                        with contextlib.suppress(BlockingIOError):
                            peer.send(bytes(65536), socket.MSG_DONTWAIT)
                except ConnectionResetError:
                    return True
                return rest(peer).endswith(b"<reset>")
            print({{upload(tunnel("127.0.0.1:{server.port}"), b"") for _ in range(100)}},
                  {{upload(dial(), b"http://127.0.0.1:{server.port}") for _ in range(100)}})""")
        self.assertEqual(self.inside(server)(script), "{True} {True}")

    def test_any_method_passes_but_those_that_would_show_the_key(self):
        passed = ["QUERY", "PROPFIND", "X-made.up!", "get", "PRI"]
        withheld = ["TRACE", "trace", "TRACK", "Connect"]
        for way, server, _, target in self.ways([FRAMINGS["length"]]):
            if not way.startswith("tunnel"):
                with self.subTest(way):
                    server.seen.clear()
                    out = self.inside(server)(f"for method in {' '.join(passed + withheld)}; do curl -so got "
                                              f"-w '%{{http_code}} ' -X $method {target}/0/clean; done")
                    self.assertEqual(out.split(), ["200"] * len(passed) + ["405"] * len(withheld))
                    self.assertEqual(server.seen, passed)
