"""Servers for the network tests. Each runs in threads of the test, on a socket that it is given."""
import contextlib
import hashlib
import json
import socket
import socketserver
import struct
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote_to_bytes, urlsplit

BLOCK = bytes(range(256)) * 256


class Server(socketserver.ThreadingTCPServer):
    """`seen` lists what the handlers were asked; `go` lets a waiting one continue."""

    daemon_threads = True

    def __init__(self, listener, handler, tls=None):
        socketserver.BaseServer.__init__(self, listener.getsockname(), handler)
        self.socket, self.tls, self.port = listener, tls, listener.getsockname()[1]
        self.seen, self.go = [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
                super().finish_request(connection, client_address)

    def close(self):
        self.go.set()
        self.shutdown()
        self.socket.close()


class Echo(socketserver.BaseRequestHandler):
    """Sends back what it gets, and a last word after the client's end."""

    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)
        self.request.sendall(b"bye")


class Sink(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.seen.append(self.rfile.read())


class Sshd(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.spawn(stdin=self.request, stdout=self.request, stderr=subprocess.DEVNULL).wait()


class Parrot(socketserver.BaseRequestHandler):
    """Answers once, with the bytes that the request's path spells."""

    def handle(self):
        path = self.request.recv(65536).partition(b"/")[2].partition(b" ")[0]
        self.request.sendall(unquote_to_bytes(path))


class Web(BaseHTTPRequestHandler):
    """The last segment of the path picks an `on_` method. Any other describes the request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or a close could discard an answer that is still held back

    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.server.seen.append({"method": self.command, "path": self.path, "peer": self.client_address[1],
                                 "headers": [(k.lower(), v) for k, v in self.headers.items()]})
        getattr(self, "on_" + url.path.rpartition("/")[2], self.describe)()

    do_POST = do_PUT = do_HEAD = do_TRACE = do_QUERY = do_GET

    def pieces(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while piece := self.rfile.read(min(left, 65536)):
            left -= len(piece)
            yield piece

    def head(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def reply(self, body, status=200, **headers):
        self.head(status, Content_Length=len(body), **headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def describe(self):
        digest, size = hashlib.sha256(), 0
        for piece in self.pieces():
            digest.update(piece)
            size += len(piece)
        self.reply(json.dumps({"path": self.path, "size": size, "sha256": digest.hexdigest()}).encode())

    def on_hello(self):
        self.reply(b"hello")

    def on_redirect(self):
        self.reply(b"", 307, Location=self.query["to"])

    def on_blocks(self):
        count = int(self.query["count"])
        self.head(200, Content_Length=count * len(BLOCK))
        for _ in range(count):
            self.wfile.write(BLOCK)

    def on_events(self):
        """The second event waits for a request that the client makes on seeing the first."""
        self.head(200, Content_Type="text/event-stream", Transfer_Encoding="chunked")
        self.chunk(b"data: one\n\n")
        self.server.go.wait()
        self.chunk(b"data: two\n\n")
        self.chunk(b"")

    def on_go(self):
        self.server.go.set()
        self.reply(b"")

    def on_stall(self):
        self.server.go.wait()
        self.close_connection = True

    def on_raw(self):
        """Sends the bytes that the query gives, and closes."""
        self.wfile.write(self.query["bytes"].encode())
        self.close_connection = True

    def on_socket(self):
        self.head(101, Connection="Upgrade", Upgrade=self.headers["Upgrade"])
        self.wfile.write(self.rfile.readline().upper())
        self.close_connection = True


class CompanyProxy(Web):
    """Wants a password, answers plain requests itself, and leads every tunnel to `server.far_end`."""

    def admitted(self):
        if self.headers["Proxy-Authorization"] != self.server.authorization:
            self.reply(b"", 407)
            return False
        return True

    def do_GET(self):
        if self.admitted():
            super().do_GET()

    def do_CONNECT(self):
        if not self.admitted():
            return
        self.server.seen.append({"method": self.command, "path": self.path})
        self.close_connection = True
        with socket.create_connection(self.server.far_end) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + self.server.greeting)
            threading.Thread(target=copy, args=(self.connection, far), daemon=True).start()
            copy(far, self.connection)


def copy(source, destination):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


class NameServer(socketserver.UDPServer):
    """Answers from `records`, name to addresses. `seen` lists the names asked for an IPv4 address.
    An answer of more than `room` bytes is cut short, and has to be asked of NameStream."""

    def __init__(self, bound, records):
        socketserver.BaseServer.__init__(self, bound.getsockname(), None)
        self.socket, self.records, self.seen, self.room = bound, dict(records), [], 512
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, query, room=65535):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, kind = ".".join(labels), query[at + 2]
        family = socket.AF_INET if kind == 1 else socket.AF_INET6
        if kind == 1:
            self.seen.append(name)
        found = [socket.inet_pton(family, a) for a in self.records.get(name, []) if (":" in a) == (kind != 1)]
        answers = b"".join(struct.pack("!HHHIH", 0xc00c, kind, 1, 0, len(a)) + a for a in found)
        flags = 0x8180 if name in self.records else 0x8183
        if at + 5 + len(answers) > room:
            flags, found, answers = flags | 0x200, [], b""
        return query[:2] + struct.pack("!HHHHH", flags, 1, len(found), 0, 0) + query[12:at + 5] + answers

    def finish_request(self, request, client_address):
        self.socket.sendto(self.answer(request[0], self.room), client_address)

    def close(self):
        self.shutdown()
        self.socket.close()


class NameStream(socketserver.StreamRequestHandler):
    """DNS over TCP, with the answers of `server.names`."""

    def handle(self):
        while size := self.rfile.read(2):
            answer = self.server.names.answer(self.rfile.read(int.from_bytes(size, "big")))
            self.wfile.write(struct.pack("!H", len(answer)) + answer)
