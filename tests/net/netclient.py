"""What the network tests' scripts use inside the sandbox, to send bytes that no real tool would."""
import contextlib
import http.client
import os
import resource
import select
import socket
import threading
from urllib.parse import urlsplit


def dial(variable="http_proxy"):
    url = urlsplit(os.environ[variable])
    return socket.create_connection((url.hostname, url.port))


def rest(peer):
    """All that is still to come, with <reset> after it if the end is one."""
    data = b""
    try:
        while piece := peer.recv(65536):
            data += piece
    except ConnectionResetError:
        data += b"<reset>"
    return data


def ask(request, variable="http_proxy"):
    with dial(variable) as peer:
        peer.sendall(request)
        peer.shutdown(socket.SHUT_WR)
        return rest(peer)


def head(peer):
    data = b""
    while not data.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        data += byte
    return data


def status(response):
    return int(response.split()[1])


def tunnel(target):
    peer = dial()
    peer.sendall(b"CONNECT %s HTTP/1.1\r\n\r\n" % target.encode())
    assert status(head(peer)) == 200
    return peer


def kept_alive(*urls):
    """The statuses of requests on one connection to the proxy."""
    connection = http.client.HTTPConnection("unused")
    connection.sock, connection.auto_open = dial(), False
    for url in urls:
        connection.request("GET", url)
        response = connection.getresponse()
        response.read()
        yield response.status


def fill(peers, most=1 << 28):
    """Sends all that is taken until the test lets it go on, and returns how much each peer took."""
    sent = dict.fromkeys(peers, 0)
    print("paused", flush=True)
    while max(sent.values()) < most and (ready := select.select([0], peers, [])[1]):
        for peer in ready:
            with contextlib.suppress(BlockingIOError):
                sent[peer] += peer.send(bytes(65536), socket.MSG_DONTWAIT)
    return sent.values()


def serve(port, address="127.0.0.1"):
    """Starts a server that answers with its port's number. It sets no option to share the port."""
    listener = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    listener.bind((address, port))
    listener.listen()

    def answer():
        while True:
            with listener.accept()[0] as peer:
                head(peer)
                peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n%d" % port)
    threading.Thread(target=answer, daemon=True).start()


def get(host, port):
    """The body of /hello, without the proxy."""
    with socket.create_connection((host, port)) as peer:
        peer.sendall(b"GET /hello HTTP/1.0\r\n\r\n")
        return rest(peer).rpartition(b"\n")[2].decode()


def pause():
    """Lets the test look at the helper."""
    print("paused", flush=True)
    input()


resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
