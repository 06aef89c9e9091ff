#!/usr/bin/env python3
"""Measures a download through a credential at its real URL, on loopback. Run it as a plain user:

    tests/bench/keys.py PATH/TO/crewrt

curl fetches from one TLS server, straight from outside and with the key from inside. The two take
turns, and each figure is the median of the rounds. Exits 1 if a target is missed.
"""
import argparse
import os
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from network import helper_megabytes

BLOCK = os.urandom(1 << 20)


def serve(listener, context, megabytes):
    while True:
        with context.wrap_socket(listener.accept()[0], server_side=True) as peer:
            assert b"Bearer invented" in peer.recv(65536)
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (megabytes * len(BLOCK)))
            for _ in range(megabytes):
                peer.sendall(BLOCK)


def start_server(root, megabytes):
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
                   "-addext subjectAltName=DNS:localhost -keyout key.pem -out own.pem".split(),
                   cwd=root, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(root / "own.pem", root / "key.pem")
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(listener, context, megabytes), daemon=True).start()
    return f"https://localhost:{listener.getsockname()[1]}"


def measure(args, root):
    """Yields a line and whether it meets its target."""
    url = start_server(root, args.megabytes)
    for name in ("home", "etc", "work"):
        (root / name).mkdir()
    (root / "etc/key.ini").write_text(f"[credential bench]\nfrom-env = KEY\nurl = {url}\n"
                                      "header = Authorization: Bearer\nplaceholder-env = KEY\n")
    env = {"HOME": str(root / "home"), "PATH": os.defpath, "KEY": "invented",
           "SSL_CERT_FILE": str(root / "own.pem"), "CURL_CA_BUNDLE": str(root / "own.pem")}
    how = dict(cwd=root / "work", text=True, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    script = ('curl -fsS -o /dev/null -H "Authorization: Bearer $KEY" '
              f"-w '%{{time_starttransfer}} %{{time_total}}\\n' {url}; cat")
    sandbox = [args.crewrt, "run", "--config-dir", root / "etc", "--"]
    speeds, sizes = ([], []), []
    for _ in range(args.rounds):
        for way, found in zip(([], sandbox), speeds):
            with subprocess.Popen([*way, "sh", "-ec", script], **how) as run:
                start, end = map(float, run.stdout.readline().split())
                found.append(args.megabytes * len(BLOCK) / (end - start) / 1e9)
                sizes += [helper_megabytes(run.pid)] if way else []
    direct, lent = map(statistics.median, speeds)
    yield (f"download with a key: {lent:.2f} GB/s against {direct:.2f} by direct TLS, {lent / direct:.2f} of"
           " it (target: 0.5 or more)"), lent / direct >= 0.5
    yield (f"{args.megabytes} MiB with a key: {max(sizes):.1f} MB resident at the peak (target: under 30)",
           max(sizes) < 30)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("crewrt", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--megabytes", type=int, default=1024)
    missed = False
    with tempfile.TemporaryDirectory(prefix="crewrt-bench-") as root:
        for line, met in measure(parser.parse_args(), Path(root)):
            print("ok    " if met else "MISSED", line, flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
