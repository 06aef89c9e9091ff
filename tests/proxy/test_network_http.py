"""HTTP and tunnels through the helper: framing, bad input, limits and back-pressure."""
import ast
import hashlib
import json
import queue
import shutil
import subprocess
import threading
import unittest
from pathlib import Path
from urllib.parse import quote

import netservers
from lab import Lab, is_sanitized, wait_for
from netlab import FAR, NetLab, python, status_of

PUBLIC = {"network": "public"}
GET = b"GET http://example.org/hello HTTP/1.1\r\n"
POST = b"POST http://example.org/ HTTP/1.1\r\n"
ALL_SENT, WINDOW_IS_SHUT = "05", "04:"  # a state (FIN_WAIT2) and a timer in /proc/net/tcp


def setUpModule():
    """Starts the client of the last test, so that its 30 seconds pass during the others."""
    lab = Lab()
    unittest.addModuleCleanup(lab.doCleanups)
    lab.setUp()
    shutil.copy(Path(netservers.__file__).with_name("netclient.py"), lab.ws)
    TimeLimit.client = lab.spawn(lab.argv("--", "sh", "-c", python(f"""
        silent, slow = dial(), dial()
        slow.sendall({GET} + b"A: ")
        while not select.select([slow], [], [], 1)[0]:
            slow.send(b"a")
        ends = status(head(slow)), rest(silent)
        input()
        print(*ends, *kept_alive("http://{FAR}/"))"""), **PUBLIC), text=True, stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def wait_until_held_back(count, sender, helper):
    """The helper sleeps, and so many sockets in the sender's network can send it no more.

    The kernel's buffers may grow to hold all that a socket had to send, so that counts too.
    """
    def all_rest():
        lines = ((sender / "net/tcp").read_text() + (sender / "net/tcp6").read_text()).splitlines()
        return count == sum(row[3] == ALL_SENT or row[5].startswith(WINDOW_IS_SHUT)
                            for row in map(str.split, lines))

    wait_for(lambda: all_rest() and status_of(helper)["State"][0] == "S" and all_rest())


class HttpLab(NetLab):
    def setUp(self):
        super().setUp()
        self.web = self.far(80)

    def ask(self, *requests):
        """Sends each on a connection of its own, and returns what came back."""
        (self.ws / "requests").write_text(repr(requests))
        code = 'print([ask(request) for request in eval(open("requests").read())])'
        return ast.literal_eval(self.can(python(code), **PUBLIC))

    def statuses(self, *requests):
        return [int(response.split()[1]) for response in self.ask(*requests)]

    def relayed(self, response, method="GET", version="1.1"):
        """What the client gets when the server sends these bytes."""
        request = f"{method} http://example.org/raw?bytes={quote(response)} HTTP/{version}\r\n\r\n"
        return self.ask(request.encode())[0].decode()


class Framing(HttpLab):
    def test_bodies_arrive_whole(self):
        body = netservers.BLOCK * 300
        (self.ws / "body").write_bytes(body)
        for how in ("-T body", "-T - <body", "-p -T body"):
            got = json.loads(self.can(f"curl -fsS {how} example.org/put", **PUBLIC))
            self.assertEqual(got["sha256"], hashlib.sha256(body).hexdigest())
        for how in ("", "-p"):
            self.can(f"curl -fsS {how} example.org/blocks?count=300 | cmp - body", **PUBLIC)

    def test_only_the_far_ends_headers_reach_it(self):
        self.ask(GET + b"Host: api.example.com\r\nProxy-Authorization: x\r\nConnection: close, X-Hop\r\n"
                 b"X-Hop: 1\r\nUpgrade: h2c\r\nX-Empty:\r\nX-End: a b\r\n\r\n")
        self.assertEqual(self.web.seen[0]["headers"], [("host", "example.org"), ("x-empty", ""),
                                                       ("x-end", "a b"), ("connection", "close")])

    def test_pipelined_requests_are_answered_in_turn(self):
        answer, = self.ask(GET + b"\r\n" + GET.replace(b"GET", b"HEAD") + b"\r\n" + GET + b"\r\n")
        self.assertEqual((answer.count(b"200 OK"), answer.count(b"hello")), (3, 2))

    def test_a_request_may_come_byte_by_byte(self):
        request = POST + b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
        request += b"2;x\r\nab\r\n0\r\nT: 1\r\n\r\n"
        out = self.can(python(f"""
            import time
            peer = dial()
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in {request}:
                peer.send(bytes([byte]))
                time.sleep(0.001)
            print(rest(peer))"""), **PUBLIC)
        self.assertIn('"size": 2,', out)

    def test_each_kind_of_response_ends_where_it_should(self):
        ok, chunked = "HTTP/1.1 200 OK\r\n", "Transfer-Encoding: chunked\r\n\r\n"
        for response in (ok + chunked + "2\r\nab\r\n0\r\n\r\n", "HTTP/1.1 304 X\r\nContent-Length: 9\r\n\r\n",
                         "HTTP/1.1 103 Early\r\n\r\n" + ok + "Content-Length: 0\r\n\r\n"):
            self.assertEqual(self.relayed(response), response)
        self.assertEqual(self.relayed(ok + chunked, method="HEAD"), ok + chunked)
        closing = ok + "Connection: close\r\n\r\nab"
        self.assertEqual(self.relayed("HTTP/1.0 200 OK\r\n\r\nab"), closing)
        self.assertEqual(self.relayed(ok + chunked + "2\r\nab\r\n0\r\n\r\n", version="1.0"), closing)

    def test_a_broken_response_never_passes_for_a_whole_one(self):
        cut = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"
        self.assertEqual(self.relayed(cut), cut)
        self.assertRegex(self.relayed(cut, version="1.0"), "<reset>$")
        for response in ("nonsense\r\n\r\n", "HTTP/1.1 200", "HTTP/1.1 101 Unasked\r\n\r\n"):
            self.assertRegex(self.relayed(response), "^HTTP/1.1 502 ")

    def test_an_answer_that_comes_before_the_bodys_end_is_heard(self):
        refusal = quote("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")
        self.assertEqual(self.statuses(f"PUT http://example.org/raw?bytes={refusal} HTTP/1.1\r\n"
                                       "Content-Length: 4000000\r\n\r\n".encode() + b"x" * 4000000), [413])

    def test_a_websocket(self):
        answer, = self.ask(b"GET http://example.org/socket HTTP/1.1\r\nConnection: Upgrade\r\n"
                           b"Upgrade: websocket\r\n\r\n" + b"ping\n")
        self.assertRegex(answer, b"(?s)^HTTP/1.1 101 .*Upgrade: websocket\r\n\r\nPING\n$")

    def test_an_https_url_is_fetched_over_verified_tls(self):
        self.far(443, certificate="right")
        code = python('print(*kept_alive("https://example.org/"))')
        self.assertEqual(self.can(code, env={"SSL_CERT_FILE": self.ca}, **PUBLIC), "200")
        self.assertEqual(self.can(code, **PUBLIC), "502")

    def test_a_tunnel_keeps_early_bytes_and_a_half_close(self):
        self.far(7, netservers.Echo)
        answer, = self.ask(b"CONNECT example.org:7 HTTP/1.1\r\n\r\nearly ")
        self.assertRegex(answer, b"^HTTP/1.1 200 .*\r\n\r\nearly bye$")

    def test_a_tunnel_outlives_an_urgent_byte(self):
        self.far(7, netservers.Echo)
        self.assertEqual(self.can(python("""
            peer = tunnel("example.org:7")
            peer.send(b"a!", socket.MSG_OOB)
            peer.send(b"b ")
            peer.shutdown(socket.SHUT_WR)
            print(rest(peer).decode())"""), **PUBLIC), "ab bye")


class BadInput(HttpLab):
    def test_malformed_requests_go_nowhere(self):
        targets = [b"example.org\0.a:80", b"example.org\n.a:80", b"example.org%0a:80", b"example.org",
                   b"*:80", b"example.org:65616", b"a@example.org:80", b"3405803786:80", b"a" * 300 + b":80"]
        bad = [b"CONNECT %s HTTP/1.1\r\n\r\n" % target for target in targets] + [
            b"\x16\x03\x01\x02\0", b"GET /hello HTTP/1.1\r\n\r\n", b"GET http://example.org/\r\n\r\n",
            b"GET ftp://example.org/ HTTP/1.1\r\n\r\n", GET + b"A: \0b\r\n\r\n", GET + b"A : b\r\n\r\n",
            POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
            POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
            POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"]
        self.assertEqual(self.statuses(*bad, GET + b"\r\n"), [400] * len(bad) + [200])
        self.assertEqual((len(self.web.seen), self.dns.seen), (1, ["example.org"]))

    def test_a_head_has_a_limit(self):
        def sized(size):
            return GET + b"A: " + b"a" * (size - len(GET) - 7) + b"\r\n\r\n"
        self.assertEqual(self.statuses(sized(65536), sized(65537), sized(5000000)), [200, 431, 431])
        many, too_many = self.ask(*(GET + b"A: a\r\n" * count + b"\r\n" for count in (90, 257)))
        self.assertRegex(many, b"hello$")
        self.assertRegex(too_many, b"^HTTP/1.1 431 .*256 headers")

    def test_damaged_messages_and_sudden_ends_leave_nothing_open(self):
        self.far(81, netservers.Parrot)
        run, helper = self.paused(r"""
            import random, struct
            from urllib.parse import quote
            random.seed(1)
            BODIES = (b"Content-Length: 2\r\n\r\nab", b"A: b\r\n c\r\n\r\n",
                      b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\nab",
                      b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nT: 1\r\n\r\n")
            def damaged(text):
                at, cut = random.randrange(len(text)), random.choice((0, 0, 1, 999))
                return text[:at] + random.choice((b"", b"", b"", b"\0", b"\n", b" ", b"9")) + text[at + cut:]
            def request():
                reply = b"HTTP/1.1 %d X\r\n" % random.choice((100, 101, 200, 204)) + random.choice(BODIES)
                url = b" http://example.org:81/" + quote(damaged(reply)).encode()
                start = random.choice((b"PUT" + url, b"GET" + url, b"HEAD" + url, b"CONNECT example.org:81"))
                return damaged(start + b" HTTP/1.1\r\n" + random.choice(BODIES))
            ask(b"nonsense\r\n\r\n")
            pause()
            for _ in range(2000):
                with contextlib.suppress(OSError), dial() as peer:
                    peer.sendall(request() + request())
                    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    peer.shutdown(socket.SHUT_WR)
                    if random.randrange(3):
                        peer.recv(random.choice((1, 999)), random.choice((0, socket.MSG_WAITALL)))
            pause()""", "--allow-host", "example.org:81", network="allowlist")
        self.step(run)
        self.assertLess(int(status_of(helper)["FDSize"]), 500)  # the most that were ever open
        self.resume(run)
        self.assertGreater(self.logged("verdict").count(("allowed",)), 500)


class Load(HttpLab):
    def test_connections_have_a_limit(self):
        run, _ = self.paused("""
            held = [dial() for _ in range(2048)]
            answers = set()
            for _ in range(10000 - len(held)):
                with dial() as peer:
                    answers.add(head(peer).splitlines()[0].decode())
            pause()
            for peer in held:
                peer.shutdown(socket.SHUT_WR)
                rest(peer)
            print(*answers, *kept_alive("http://example.org/"))""", **PUBLIC)
        out, err = self.resume(run)
        self.assertRegex(out, r"^HTTP/1.1 503 .*limit of 2048 open connections\) 200$")
        self.assertEqual(err.count("limit of 2048"), 1)

    def test_unfinished_heads_cost_little_and_all_get_their_turn(self):
        run, helper = self.paused(r"""
            START = b"TRACE / HTTP/1.1\r\n"
            heads = (START + b"A: " + b"a" * 65000, START + (b"A: " + b"a" * 240 + b"\r\n") * 255 + b"B: b",
                     START + b"A: a\r\n" * 255 + b"B: b")
            peers = [dial() for _ in range(2047)]
            for number, peer in enumerate(peers):
                peer.sendall(heads[number % 3])
            print(status(ask(START + b"\r\n")), end=" ", file=open("small", "w"))
            pause()
            for peer in peers:
                peer.sendall(b"\r\n\r\n")
            print({status(peer.recv(100)) for peer in peers})""", **PUBLIC)
        peak = int(status_of(helper)["VmHWM"].split()[0])
        self.assertEqual((self.ws / "small").read_text() + self.resume(run)[0], "405 {405}")
        if not is_sanitized():
            self.assertLess(peak, 64e6 / 1024)

    def test_requests_that_the_client_has_left_make_room(self):
        arrived = queue.Queue()

        class Silent(netservers.Sink):
            def handle(self):
                arrived.put(self.rfile.readline())
                super().handle()

        self.far(81, Silent)
        self.as_user = ["prlimit", "--nofile=256", *self.as_user]
        run, _ = self.paused(r"""
            pause()
            for _ in range(300):
                with dial() as peer:
                    peer.sendall(b"GET http://example.org:81/ HTTP/1.1\r\n\r\n")
                    pause()
            print(*kept_alive("http://example.org/"))""", **PUBLIC)
        for _ in range(300):
            self.step(run)
            arrived.get(timeout=30)
        self.assertEqual(self.resume(run)[0], "200")

    def test_few_open_files_lower_the_limit_and_no_tunnel_breaks(self):
        self.far(7, netservers.Echo)
        self.as_user = ["prlimit", "--nofile=256", *self.as_user]
        result = self.sandbox(python(r"""
            held = []
            with contextlib.suppress(AssertionError, ConnectionError):
                while True:
                    held.append(tunnel("example.org:7"))
            print(len(held), {peer.send(b"a") and peer.recv(1) for peer in held})"""), **PUBLIC)
        count, answers = self.ok(result).split()
        self.assertEqual(answers, "{b'a'}")
        self.assertIn(f"limit of {count} open connections", result.stderr)

    def test_a_server_that_does_not_read_holds_the_client_back(self):
        request = b"PUT http://example.org/stall HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n"
        run, helper = self.paused(f"""
            peers = dial(), tunnel("example.org:80")
            for peer in peers:
                peer.sendall({request})
            print(*(sent < 1 << 27 for sent in fill(peers)))""", **PUBLIC)
        wait_until_held_back(2, Path("/proc", self.host("pgrep -nx python3")), helper)
        self.assertEqual(self.resume(run)[0], "True True")

    def test_clients_that_do_not_read_cost_little_and_lose_nothing(self):
        """More tunnels are stuck than the helper has pipes."""
        run, helper = self.paused(r"""
            list(kept_alive("http://example.org/"))
            pause()
            peers = [tunnel("example.org:80") for _ in range(8)] + [dial() for _ in range(4)]
            for peer in peers:
                peer.sendall(b"GET http://example.org/blocks?count=400 HTTP/1.0\r\n\r\n")
            pause()
            for peer in reversed(peers):
                head(peer)
                print(peer.makefile("rb").read() == bytes(range(256)) * 256 * 400)""", **PUBLIC)
        before = int(status_of(helper)["VmRSS"].split()[0])
        self.step(run)
        wait_until_held_back(12, Path(f"/proc/{self.far_side.submit(threading.get_native_id).result()}"),
                             helper)
        growth = int(status_of(helper)["VmRSS"].split()[0]) - before
        self.assertEqual(self.resume(run)[0].split(), ["True"] * 12)
        if not is_sanitized():
            self.assertLess(growth, 10000)


class TimeLimit(HttpLab):
    def test_a_client_that_never_finishes_is_sent_away(self):
        self.assertEqual(self.resume(self.client)[0], "408 b'' 200")
