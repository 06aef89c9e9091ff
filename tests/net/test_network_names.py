"""The name server inside, through which tools that ignore proxies find their hosts."""
from netlab import NetLab, allow, python

PUBLIC = {"network": "public"}
# ask_for returns the replies to some datagrams, which it knows from that to a last, sound query.
ASKER = r"""
    import random
    START, END = bytes.fromhex("000101000001000000000000"), b"\0\0\1\0\1"
    QUERY = START + b"\7example\3org" + END
    peer = socket.socket(type=socket.SOCK_DGRAM)
    peer.connect(("127.0.0.1", 53))
    peer.settimeout(30)
    def ask_for(*queries):
        for query in (*queries, b"ok" + QUERY[2:]):
            peer.send(query)
        replies = []
        while not (reply := peer.recv(4096)).startswith(b"ok"):
            replies.append(reply)
        return replies
"""


class Names(NetLab):
    def test_a_name_has_one_address_and_no_other_record(self):
        out = self.can(python("""
            for name in ("www.example.com", "WWW.Example.com.", "api.example.com", "example.org"):
                try:
                    print(*{entry[4][0] for entry in socket.getaddrinfo(name, 80)})
                except socket.gaierror as error:
                    print(error.errno == socket.EAI_NONAME)"""), *allow("*.example.com"), network="allowlist")
        self.assertEqual(out.splitlines(), ["127.64.0.1", "127.64.0.1", "127.64.0.2", "True"])
        self.assertEqual(self.dns.seen, [])

    def test_a_reply_byte_for_byte_with_and_without_edns(self):
        out = self.can(python(ASKER + r"""
    edns = QUERY[:11] + b"\1" + QUERY[12:] + bytes.fromhex("00002904d0000000000000")
    print(*[reply.hex() for reply in ask_for(QUERY, edns, QUERY[:-3] + b"\x1c\0\1")])"""), **PUBLIC)
        name = b"\7example\3org\0".hex()
        address = f"0001 8580 0001 0001 0000 0000 {name} 0001 0001 c00c 0001 0001 0000003c 0004 7f400001"
        nothing = f"0001 8580 0001 0000 0000 0000 {name} 001c 0001"
        self.assertEqual(out.split(), [text.replace(" ", "") for text in (address, address, nothing)])

    def test_what_is_no_query_is_dropped_and_what_is_no_name_does_not_exist(self):
        out = self.can(python(ASKER + r"""
    print(ask_for(*[QUERY[:size] for size in range(len(QUERY))], bytes(12), bytes(60000),
                  START + b"\xc0\x0c" + END, START + (b"\x3f" + b"a" * 63) * 9 + END,
                  b"\0\1\x81" + QUERY[3:], b"\0\1\x29" + QUERY[3:], QUERY[:5] + b"\2" + QUERY[6:]))
    names = (b"", b"\3a\nb", b"\3\0\x1b[", b"\x0bexample.org", b"\7example\5org\0a", b"\4a:80", b"\1*")
    print(*[reply[3] & 15 for reply in ask_for(*[START + name + END for name in names])])"""), **PUBLIC)
        self.assertEqual(out.splitlines(), ["[]", "3 3 3 3 3 3 3"])

    def test_damaged_queries_do_not_stop_it(self):
        out = self.can(python(ASKER + r"""
    random.seed(1)
    longest = START + (b"\x3f" + b"a" * 63) * 3 + b"\x3d" + b"a" * 61 + END
    def damaged():
        query = bytearray(random.choice((QUERY, longest)) + random.randbytes(random.choice((0, 9, 600))))
        for _ in range(random.randrange(4)):
            query[random.randrange(2, 29)] = random.choice((0, 1, 0xc0, random.randrange(256)))
        return query[:random.choice((None, random.randrange(len(query))))]
    replies = [reply for _ in range(500) for reply in ask_for(*[damaged() for _ in range(20)])]
    print(len(replies) > 1000, max(map(len, replies)) == len(longest) + 16)"""), **PUBLIC)
        self.assertEqual(out, "True True")

    def test_a_forgotten_address_leads_to_no_other_host(self):
        self.far(80)
        code = python(r"""
            def leads_somewhere(address):
                with contextlib.suppress(ConnectionError), socket.create_connection((address, 80)) as peer:
                    peer.sendall(b"GET /hello HTTP/1.0\r\n\r\n")
                    return rest(peer).endswith(b"hello")
            first = socket.gethostbyname("www.example.com")
            others = {socket.gethostbyname(f"n{i}.example.com") for i in range(8191)}
            last = socket.gethostbyname("example.org")
            print(len(others | {first, last}), bool(leads_somewhere(first)), leads_somewhere(last))""")
        self.assertEqual(self.can(code, **PUBLIC), "8193 False True")
        self.assertEqual(self.dns.seen, ["example.org"])
