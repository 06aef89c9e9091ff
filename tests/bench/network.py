#!/usr/bin/env python3
"""Measures the network helper on loopback against its targets. Run it as a plain user:

    tests/bench/network.py PATH/TO/crewrt

The same client runs outside the sandbox, straight to the server, and inside, through CONNECT.
The two take turns, and each figure is the median of the rounds. Exits 1 if a target is missed.
"""
import argparse
import os
import resource
import selectors
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BLOCK = 1 << 20
BLOCKS = 512
CONNECTIONS = 1000


def serve():
    """A client's byte says what it wants: d for a download, u for an upload, any other an echo."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(listener.getsockname()[1], flush=True)
    waiting = selectors.DefaultSelector()
    waiting.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in waiting.select():
            peer = key.fileobj
            if peer is listener:
                waiting.register(listener.accept()[0], selectors.EVENT_READ)
            elif not (wish := peer.recv(1)):
                waiting.unregister(peer)
                peer.close()
            else:
                {b"d": send_blocks, b"u": receive_blocks}.get(wish, lambda _: None)(peer)
                peer.sendall(b".")


def send_blocks(peer):
    block = os.urandom(BLOCK)
    for _ in range(BLOCKS):
        peer.sendall(block)


def receive_blocks(peer):
    room, left = bytearray(BLOCK), BLOCK * BLOCKS
    while left:
        got = peer.recv_into(room, min(left, BLOCK))
        assert got, "the connection closed early"
        left -= got


def ask(port, wish):
    """Opens a connection and sees one wish through."""
    proxy = os.environ.get("http_proxy")
    peer = socket.socket()
    peer.connect(("127.0.0.1", int(proxy.rstrip("/").rpartition(":")[2]) if proxy else port))
    if proxy:
        peer.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % port)
        assert peer.recv(4096).startswith(b"HTTP/1.1 200")
    peer.sendall(wish)
    {b"d": receive_blocks, b"u": send_blocks}.get(wish, lambda _: None)(peer)
    assert peer.recv(1) == b"."
    return peer


def timed(port, wish):
    start = time.perf_counter()
    ask(port, wish).close()
    return time.perf_counter() - start


def client(task, port):
    ask(port, b"e").close()  # starts the helper
    if task == "hold":
        held = [ask(port, b"e") for _ in range(CONNECTIONS)]
        print(len(held), flush=True)
        sys.stdin.read()
    elif task == "connect":
        print(statistics.mean(timed(port, b"e") for _ in range(CONNECTIONS)))
    else:
        print(timed(port, task[0].encode()))


def helper_megabytes(launcher):
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
        except OSError:
            continue
        if fields["Name"].strip() == "crewrt-proxy" and int(fields["PPid"]) == launcher:
            return int(fields["VmHWM"].split()[0]) * 1024 / 1e6
    sys.exit("the helper is not running")


def measure(crewrt, rounds, root, port):
    """Yields a line and whether it meets its target."""
    for name in ("home", "etc", "work"):
        (root / name).mkdir()
    script = shutil.copy(__file__, root / "work")
    how = dict(cwd=root / "work", text=True, env={"HOME": str(root / "home"), "PATH": os.defpath})
    sandbox = [crewrt, "run", "--config-dir", root / "etc", "--allow-host", f"127.0.0.1:{port}", "--"]

    def command(task):
        return ["python3", script, "--client", task, port]

    def medians(task):
        pairs = [[float(subprocess.check_output(way + command(task), **how)) for way in ([], sandbox)]
                 for _ in range(rounds)]
        return map(statistics.median, zip(*pairs))

    for task in ("download", "upload"):
        direct, tunnel = (BLOCK * BLOCKS / seconds / 1e9 for seconds in medians(task))
        yield (f"{task}: {tunnel:.2f} GB/s against {direct:.2f} direct, {tunnel / direct:.2f} of it"
               " (target: 0.9 or more)"), tunnel / direct >= 0.9
    direct, tunnel = (seconds * 1000 for seconds in medians("connect"))
    yield (f"connection: {tunnel:.3f} ms against {direct:.3f} direct, {tunnel - direct:.3f} added"
           " (target: under 0.5)"), tunnel - direct < 0.5
    with subprocess.Popen(sandbox + command("hold"), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          **how) as run:
        assert int(run.stdout.readline()) == CONNECTIONS
        size = helper_megabytes(run.pid)
    yield f"{CONNECTIONS} open connections: {size:.1f} MB resident at the peak (target: under 30)", size < 30


def main():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    if sys.argv[1:2] == ["--serve"]:
        return serve()
    if sys.argv[1:2] == ["--client"]:
        return client(sys.argv[2], int(sys.argv[3]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("crewrt", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    missed = False
    with subprocess.Popen([sys.executable, __file__, "--serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            with tempfile.TemporaryDirectory(prefix="crewrt-bench-") as root:
                port = server.stdout.readline().strip()
                for line, met in measure(args.crewrt, args.rounds, Path(root), port):
                    print("ok    " if met else "MISSED", line, flush=True)
                    missed |= not met
        finally:
            server.kill()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
