"""Addresses on the host's own networks. `explain --host` classifies them, and nothing is dialled."""
from netlab import FAR, FAR6, GATEWAY, GATEWAY6, NetLab, allow, ip

ELSEWHERE = ("198.51.100.7", "[2001:db8:7::7]")


class Attached(NetLab):
    def kinds(self, *hosts, options=()):
        asked = [word for host in hosts for word in ("--host", host)]
        return ["allowed" if answer["allowed"] else "attached" if "attached" in answer["reason"] else "other"
                for answer in self.explain(*asked, *options, network="public")["hosts"]]

    def test_neighbours_are_refused_in_every_spelling(self):
        self.assertEqual(self.kinds(GATEWAY, "203.0.113.3", f"[{GATEWAY6}]", "[2001:db8::3]",
                                    f"[::ffff:{GATEWAY}]", f"[64:ff9b::{GATEWAY}]"), ["attached"] * 6)
        self.assertEqual(self.kinds(FAR, f"[{FAR6}]", f"[64:ff9b::{FAR}]", *ELSEWHERE), ["allowed"] * 5)

    def test_an_entry_admits_one_only_by_its_address_or_range(self):
        for entries, kind in (([GATEWAY, f"[{GATEWAY6}]"], "allowed"), (["*"], "attached"),
                              (["203.0.113.0/24", "2001:db8::/32"], "allowed")):
            self.assertEqual(self.kinds(GATEWAY, f"[{GATEWAY6}]", options=allow(*entries)), [kind] * 2)

    def test_a_route_without_a_gateway_attaches_a_network(self):
        ip("route add 198.51.100.0/24 dev near\nroute add 2001:db8:7::/64 dev near\n")
        self.assertEqual(self.kinds(*ELSEWHERE), ["attached"] * 2)

    def test_a_gateway_that_has_no_route_is_a_neighbour(self):
        ip("route add default via 198.51.100.7 dev near onlink\n")
        self.assertEqual(self.kinds("198.51.100.7", "198.51.100.8"), ["attached", "allowed"])

    def test_other_ways_to_name_a_gateway(self):
        for way in (f"via inet6 {GATEWAY6}", f"nexthop via {GATEWAY} nexthop via inet6 {GATEWAY6}"):
            ip(f"route replace 198.51.100.0/24 {way}\n")
            self.assertEqual(self.kinds("198.51.100.7"), ["allowed"], way)

    def test_a_default_route_without_a_gateway_attaches_nothing(self):
        for four, six in (("0.0.0.0/0", "::/0"), ("128.0.0.0/1", "2000::/3")):
            ip(f"route add {four} dev near\nroute add {six} dev near\n")
            self.assertEqual(self.kinds(*ELSEWHERE, GATEWAY), ["allowed", "allowed", "attached"])

    def test_a_point_to_point_link_attaches_only_its_own_network(self):
        ip("tuntap add extra mode tun\nlink set extra up\n")
        self.addCleanup(ip, "link delete extra\n")
        ip("address add 192.0.2.1 peer 192.0.2.2 dev extra\naddress add 2001:db8:5::1/64 dev extra nodad\n"
           "route add 198.51.100.0/24 dev extra\nroute add 2001:db8:7::/64 dev extra\n")
        self.assertEqual(self.kinds(*ELSEWHERE, "192.0.2.2", "[2001:db8:5::2]"),
                         ["allowed", "allowed", "attached", "attached"])
