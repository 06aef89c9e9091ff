"""What may be reached: modes, entries, addresses, forward, publish and a company proxy."""
import base64
import os
import re
import shutil
import signal
import socket
import urllib.request
from urllib.parse import quote

import netservers
from lab import CREWRT, SOURCE, Lab, needs, needs_root, wait_for
from netlab import FAR, FAR6, NEAR, NetLab, allow, python, status_of

PUBLIC, LIST = {"network": "public"}, {"network": "allowlist"}
PROXIED, BY_NAME = "curl -fsS --noproxy '' ", "curl -fsS --noproxy '*' "


class Rules(NetLab):
    def test_public_is_the_default_and_an_entry_makes_it_a_list(self):
        self.far(80)
        for curl in (PROXIED, BY_NAME):
            self.assertEqual(self.can(curl + "example.org/hello", network=None), "hello")
            self.can(curl + "www.example.com/hello", *allow("www.example.com"), network=None)
            self.cannot(curl + "example.org/hello", *allow("www.example.com"), network=None)
            self.cannot(curl + "example.org/hello", **LIST)
            self.cannot(curl + "example.org/hello", network="none")

    def test_there_is_no_way_round_the_helper(self):
        self.far(80)
        self.can(PROXIED + f"{FAR}/hello", **PUBLIC)
        self.cannot(BY_NAME + f"{FAR}/hello", **PUBLIC)

    def test_patterns_ports_and_deny(self):
        self.far(80), self.far(8080)
        rules = [*allow("*.example.com", "example.org:8080"), "-o", "network.deny=api.example.com"]
        for curl in (PROXIED, BY_NAME):
            self.can(curl + "WWW.example.com./hello example.org:8080/hello", *rules, **LIST)
            for url in ("api.example.com", "www.example.com:8080", "example.org"):
                self.cannot(curl + url + "/hello", *rules, **LIST)

    def test_a_denied_address_is_denied_under_any_name(self):
        self.far(80)
        for host in ("example.org", FAR, f"[::ffff:{FAR}]"):
            self.can(PROXIED + f"'http://{host}/hello'", **PUBLIC)
            self.cannot(PROXIED + f"'http://{host}/hello'", "-o", f"network.deny={FAR}", **PUBLIC)

    def test_ranges_of_addresses_and_of_ports(self):
        self.far(8080)
        get = PROXIED + f"{FAR}:8080/hello"
        self.can(get, *allow("203.0.113.8/30:8079-8080"), **LIST)
        self.cannot(get, *allow("203.0.113.12/30:8080", "203.0.113.8/30:8081-8082"), **LIST)
        self.can(BY_NAME + "example.org:8080/hello", "-o", "network.deny=203.0.113.12/30", **PUBLIC)
        self.cannot(BY_NAME + "example.org:8080/hello", "-o", "network.deny=203.0.113.8/30", **PUBLIC)
        self.refused(*allow(f"{FAR}/24"), naming="write 203.0.113.0/24")

    def test_a_list_stands_for_its_hosts(self):
        self.far(80)
        self.policy("[hosts ours]\nhost = *.example.com\nhost = example.org:81\n"
                    "[hosts github]\nhost = example.org\n")
        self.can(PROXIED + "www.example.com/hello", *allow("@ours"), network=None)
        self.cannot(PROXIED + "example.org/hello", *allow("@ours"), network=None)
        self.can(PROXIED + "example.org/hello", *allow("@github"), network=None)
        self.cannot(PROXIED + "www.example.com/hello", "-o", "network.deny=@ours", network=None)
        self.refused(*allow("@our"), naming="choose from @registries, @github, @ours")
        self.refused(*allow("@ours:22"), naming="with no port")

    def test_the_built_in_lists_allow_each_of_their_hosts(self):
        for name, lines in re.findall(r"^\[hosts (\w+)]\n((?:.+\n)+)",
                                      (SOURCE / "policy/20-hosts.ini").read_text(), re.M):
            hosts = [host.replace("*", "a") for host in re.findall("^host = (.*)", lines, re.M)]
            questions = [word for host in (*hosts, "example.org") for word in ("--host", host)]
            answers = self.explain(*allow("@" + name), *questions, network=None)["hosts"]
            self.assertEqual([answer["allowed"] for answer in answers], [True] * len(hosts) + [False])
        self.assertEqual(name, "github")

    def test_a_user_cannot_add_to_a_list_that_the_admin_allows(self):
        self.far(80)
        self.policy(f"[policy]\nlock = network.allow\n[paths]\ndata-root = {self.data}\n"
                    "[hosts ours]\nhost = www.example.com\n[network]\nallow = @ours\n")
        more = ("-o", "hosts.ours.host=example.org")
        self.can(PROXIED + "www.example.com/hello", *allow("@ours"), network=None)
        self.cannot(PROXIED + "example.org/hello", *more, network=None)
        self.refused(*more, *allow("@ours"), naming="50-test.ini", network=None)

    def test_an_audit_lets_public_hosts_pass_and_logs_the_missing_entries(self):
        self.far(80)
        rules = [*allow("www.example.com"), "-o", "network.deny=api.example.com", "-o", "network.audit=yes"]
        for curl in (PROXIED, BY_NAME):
            self.can(curl + "www.example.com/hello example.org/hello", *rules, **LIST)
            self.assertEqual(self.logged("verdict", "audit", "suggest"),
                             [("allowed", None, None), ("allowed", True, "example.org")])
            self.assertIn("allow = example.org", self.ok(self.crewrt("log", "--suggest")))
            self.cannot(curl + "api.example.com/hello", *rules, **LIST)
        self.cannot(PROXIED + f"near.example.com:{self.near(address=NEAR).port}/hello", *rules, **LIST)

    def test_a_long_answer_is_looked_up_in_a_datagram_or_over_tcp(self):
        self.far(80)
        self.dns.records["cdn.example.com"] = [FAR] * 60
        self.dns.room = 1232
        self.can(PROXIED + "cdn.example.com/hello", **PUBLIC)
        self.dns.records["cdn.example.com"] = [FAR] * 1000
        self.assertIn("could not be looked up", self.can("curl -s cdn.example.com", **PUBLIC))
        self.far(53, netservers.NameStream).names = self.dns
        self.can(f"{PROXIED} cdn.example.com/hello; {BY_NAME} cdn.example.com/hello", **PUBLIC)

    def test_search_domains_and_a_second_server_count(self):
        self.far(80)
        with open("/etc/resolv.conf", "w") as file:
            file.write(f"search example.net example.com\nnameserver 127.0.0.1\nnameserver {FAR}\n")
        self.can(PROXIED + "www/hello example.org/hello", **PUBLIC)

    def test_a_refused_name_is_never_looked_up_and_an_allowed_one_once(self):
        self.far(80)
        for curl in (PROXIED, BY_NAME):
            self.cannot(curl + "example.org/hello", *allow("www.example.com"), **LIST)
            self.can(curl + "www.example.com/hello", *allow("www.example.com"), **LIST)
        self.assertEqual(self.dns.seen, ["www.example.com"] * 2)

    def test_loopback_needs_an_entry_for_the_address(self):
        port = self.near().port
        for host in ("127.0.0.1", "localhost", "loop.example.com", "[::ffff:127.0.0.1]"):
            get = PROXIED + f"'http://{host}:{port}/hello'"
            self.cannot(get, *allow(f"*:{port}", f"loop.example.com:{port}"), **PUBLIC)
            self.can(get, *allow(f"localhost:{port}"), **PUBLIC)

    def test_the_hosts_own_address_needs_an_exact_entry(self):
        for address, host in ((NEAR, NEAR), (NEAR, "near.example.com"), ("2001:db8::1", "[2001:db8::1]")):
            port = self.near(address=address).port
            get = PROXIED + f"'http://{host}:{port}/hello'"
            self.cannot(get, *allow(f"*.example.com:{port}"), **PUBLIC)
            self.assertEqual(self.logged("reason"), [("its address is this host's own",)])
            self.can(get, *allow(f"{host}:{port}"), **PUBLIC)

    def test_only_an_address_that_passed_is_dialled(self):
        near = self.near()
        self.far(near.port)
        self.can(PROXIED + f"mixed.example.com:{near.port}/hello", **PUBLIC)
        self.assertEqual((near.seen, self.logged("address")), ([], [(FAR,)]))

    def test_ipv6_and_falling_back_to_it(self):
        self.far(80, address=FAR6)
        self.can(PROXIED + f"six.example.com/hello both.example.com/hello 'http://[{FAR6}]/hello'", **PUBLIC)
        self.can(BY_NAME + "six.example.com/hello", **PUBLIC)

    def test_the_hosts_file_of_the_host_counts(self):
        self.far(80)
        self.cannot(BY_NAME + "mirror/hello", *allow("mirror"), **LIST)
        self.replace_in_etc("hosts", f"127.0.0.1 localhost\n{FAR} Mirror\n")
        self.can(f"{BY_NAME} mirror/hello; {PROXIED} mirror/hello", *allow("mirror"), **LIST)

    def test_each_request_on_a_connection_is_judged(self):
        web = self.far(80)
        code = 'print(*kept_alive(*["http://www.example.com/"] * 2, "http://example.org/"))'
        self.assertEqual(self.can(python(code), *allow("www.example.com"), **LIST), "200 200 403")
        self.assertEqual([request["peer"] for request in web.seen], [web.seen[0]["peer"]] * 2)
        self.assertEqual(self.can(python(code), **PUBLIC), "200 200 200")

    def test_a_refusal_names_the_line_and_a_failure_the_cause(self):
        self.assertIn("example.org:81 is refused: no allow entry covers it. "
                      "To reach it, add to [network]: allow = example.org:81",
                      self.can("curl -s example.org:81", **LIST))
        self.assertIn("deny = *.org", self.can("curl -s example.org", "-o", "network.deny=*.org", **PUBLIC))
        for url, cause in (("example.org:81", "Connection refused"), ("no.example.com", "does not exist")):
            self.assertRegex(self.can("curl -si " + url, **PUBLIC), f"^HTTP/1.1 502 .*{cause}")


class Grants(NetLab):
    def test_forward_shows_one_port_whatever_is_denied(self):
        four, six, other = self.near().port, self.near(address="::1").port, self.near().port
        options = ["--forward", four, "--forward", six, "-o", "network.deny=*"]
        self.can(f"curl -fsS localhost:{four}/hello 127.0.0.1:{six}/hello", *options, **LIST)
        self.cannot(f"curl -fsS localhost:{other}/hello", *options, **LIST)
        self.cannot(f"curl -fsS localhost:{four}/hello", *options, network="none")

    def test_forward_takes_another_inner_port_and_ranges(self):
        for port in (4000, 4001):
            self.server(socket.create_server(("127.0.0.1", port)), netservers.Web)
        self.can("curl -fsS localhost:4000/hello localhost:4001/hello", "--forward", "4000-4001", **LIST)
        self.can("curl -fsS localhost:80/hello localhost:81/hello", "--forward", "4000-4001:80-81", **LIST)
        self.cannot("curl -fsS localhost:4000/hello", "--forward", "4000:80", **LIST)
        for value, naming in (("4000-4001:80", "as many"), ("1-257", "256"), ("0:80", "1 to 65535"),
                              ("9-8", "1 to 65535")):
            self.refused("--forward", value, naming=naming, **LIST)
        self.refused("--forward", "4000:80", "--forward", "4001:80", naming="already forwarded", **LIST)
        self.can("true", "--forward", "1-256", **LIST)
        self.refused("--forward", "1-256", "--publish", "4000", naming="more than 256", **LIST)

    def test_publish_picks_free_ports(self):
        run, _ = self.paused("serve(3000), serve(3001), serve(3002); pause()",
                             "--publish", "0:3000-3001", "--publish", "4000-4000:3002", **LIST)
        lines = [run.stderr.readline(), run.stderr.readline()]
        for inner, address in re.findall(r"port (\d+) is published at (\S+)", "".join(lines)):
            self.assertEqual(self.host(f"curl -fsS {address}"), inner)
        self.assertEqual((inner, self.host("curl -fsS localhost:4000")), ("3001", "3002"))
        self.resume(run)

    def test_what_is_sent_just_before_the_end_arrives(self):
        sink = self.near(netservers.Sink)
        self.can(f"bash -c 'echo last >/dev/tcp/127.0.0.1/{sink.port}'", "--forward", sink.port, **LIST)
        wait_for(lambda: sink.seen)
        self.assertEqual(sink.seen, [b"last\n"])

    def test_so_does_a_request_whose_answer_nobody_waits_for(self):
        web = self.far(80)
        self.can(python(r'dial().send(b"GET http://example.org/ HTTP/1.1\r\n\r\n"); os._exit(0)'), **PUBLIC)
        self.assertEqual(wait_for(lambda: web.seen)[0]["path"], "/")

    def test_a_port_cannot_be_both_published_and_forwarded(self):
        self.can("true", "--publish", "4000", "--forward", "4001", **LIST)
        self.refused("--publish", "4000", "--forward", "4000", naming="both published and", **LIST)
        self.refused("--publish", "4000:1", "--forward", "4001:1", "--publish", "4001:2",
                     "--forward", "4000:2", naming="both published and", **LIST)

    def test_a_host_port_that_is_taken_is_refused(self):
        port = self.near().port
        self.refused("--publish", port, naming=f"port {port}: Address already in use", **LIST)

    def test_publish_shows_an_inner_port_on_loopback_only(self):
        for family, address in (("AF_INET", "127.0.0.1"), ("AF_INET6", "::1")):
            run, _ = self.paused(f"""
                import http.server, threading
                http.server.HTTPServer.address_family = socket.{family}
                server = http.server.HTTPServer(("{address}", 3000), http.server.SimpleHTTPRequestHandler)
                threading.Thread(target=server.serve_forever, daemon=True).start()
                pause()""", "--publish", "4000:3000", **LIST)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    "http://127.0.0.1:4000/netclient.py") as response:
                self.assertEqual(response.read(), (self.ws / "netclient.py").read_bytes())
            self.assertRaises(ConnectionRefusedError, socket.create_connection, (NEAR, 4000))
            self.resume(run)
            self.assertRaises(ConnectionRefusedError, socket.create_connection, ("127.0.0.1", 4000))


class Inside(NetLab):
    def test_servers_have_every_port_while_names_lead_out_on_the_same_ones(self):
        for port in (80, 443, 5432):
            self.far(port)
        out = self.can(python("""
            serve(80, "0.0.0.0")
            print(get("example.org", 443), get("example.org", 5432))
            serve(443, "::"), serve(5432, "127.0.0.1"), serve(22, "127.0.0.2")
            print(*(get(host, port) for port in (80, 443, 5432) for host in ("localhost", "example.org")))
            print(get("127.0.0.2", 22))"""), *allow("example.org", "example.org:5432"), **LIST)
        self.assertEqual(out.splitlines(), ["hello hello", "80 hello 443 hello 5432 hello", "22"])
        self.assertEqual(self.can(python('serve(80); print(get("localhost", 80))')), "80")

    def test_no_spelling_of_the_loopback_goes_to_the_proxy(self):
        urls = "0.0.0.0:8000 127.0.0.2:8000 'http://[::]:8000' 'http://[::1]:8000' app.localhost:8000"
        self.assertEqual(self.can(python(f'serve(8000, "::"); os.system("curl -fsS {urls}")'), **LIST),
                         "8000" * 5)
        port = self.near(address="127.0.0.2").port
        self.can(f"curl -fsS 127.0.0.2:{port}/hello", *allow(f"127.0.0.2:{port}"), **LIST)

    def test_every_port_of_a_name_is_judged_and_logged(self):
        self.far(5432)
        self.can(BY_NAME + "example.org:5432/hello", **PUBLIC)
        self.cannot(BY_NAME + "example.org:5432/hello", *allow("example.org"), **LIST)
        self.assertEqual(self.logged("verdict", "suggest"), [("denied", "example.org:5432")])

    def test_traffic_on_the_loopback_is_not_tracked(self):
        self.far(80)
        code = """
            get("example.org", 80), serve(8000)
            for _ in range(20):
                get("127.0.0.1", 8000)
            print(open("/proc/sys/net/netfilter/nf_conntrack_count").read())"""
        self.assertEqual(self.can(python(code), **PUBLIC), "1")

    @needs("strace")
    def test_without_nftables_the_named_ports_still_lead_out(self):
        self.far(80), self.far(5432)
        fault = ["strace", "-o", "/dev/null", "-e", "trace=sendto", "-e", "inject=sendto:error=EOPNOTSUPP"]
        result = self.call([*fault, *self.argv(*allow("example.org", "example.org:5432"), **LIST), "--",
                            "sh", "-c", BY_NAME + "example.org/hello example.org:5432/hello"])
        self.assertEqual(self.ok(result), "hellohello")
        self.assertIn("nftables cannot be used", result.stderr)


class Upstream(NetLab):
    def setUp(self):
        super().setUp()
        self.far(443, certificate="right")
        self.web, self.proxy = self.far(80), self.near(netservers.CompanyProxy)
        self.proxy.authorization = "Basic " + base64.b64encode(b"me:hunter/2@").decode()
        self.proxy.far_end, self.proxy.greeting = (FAR, 443), b""
        self.url = f"http://me:hunter%2F2%40@localhost:{self.proxy.port}"
        self.env.update(http_proxy=self.url, HTTPS_PROXY=self.url)

    def asked(self):
        return [f"{request['method']} {request['path']}" for request in self.proxy.seen]

    def test_plain_requests_and_tunnels_go_through_it(self):
        for curl in (PROXIED, BY_NAME):
            self.can(curl + "--cacert ca.pem unknown.example.com/hello https://example.org/hello", **PUBLIC)
        self.assertEqual(self.asked(),
                         ["GET http://unknown.example.com/hello", "CONNECT example.org:443"] * 2)
        self.assertEqual(self.web.seen, [])

    def test_the_policy_can_name_it(self):
        self.can(PROXIED + "example.org/hello", "-o", "network.upstream=" + self.url.removeprefix("http://"),
                 env={"http_proxy": "http://localhost:1"}, **PUBLIC)
        self.assertEqual(len(self.asked()), 1)

    def test_a_server_that_speaks_first_is_heard(self):
        self.proxy.far_end, self.proxy.greeting = (FAR, self.far(7, netservers.Echo).port), b"hi "
        code = 'peer = tunnel("example.org:7"); peer.shutdown(socket.SHUT_WR); print(rest(peer).decode())'
        self.assertEqual(self.can(python(code), **PUBLIC), "hi bye")

    def test_the_rules_still_apply(self):
        self.cannot(PROXIED + "example.org/hello", *allow("www.example.com"), **LIST)
        self.cannot(PROXIED + "mixed.example.com/hello", **PUBLIC)
        self.can(PROXIED + "www.example.com/hello", *allow("www.example.com"), **LIST)
        self.assertEqual(self.asked(), ["GET http://www.example.com/hello"])

    def test_no_proxy_and_loopback_go_direct(self):
        port = self.near().port
        self.can(PROXIED + f"www.example.com/hello {FAR}/hello localhost:{port}/hello example.org/hello",
                 *allow(f"localhost:{port}"), env={"NO_PROXY": "ample.org, .example.com,203.0.113.0/24"},
                 **PUBLIC)
        self.assertEqual(self.asked(), ["GET http://example.org/hello"])
        self.assertNotIn("proxy-authorization", str(self.web.seen))

    def test_no_proxy_does_not_step_round_a_locked_one(self):
        self.env["no_proxy"] = "*"
        for lock, asked in (("no", 0), ("yes", 1)):
            self.policy(f"[policy]\nlocked = {lock}\n[paths]\ndata-root = {self.data}\n"
                        f"[network]\nupstream = {self.url}\n")
            self.can(PROXIED + "example.org/hello", **PUBLIC)
            self.assertEqual(len(self.asked()), asked)

    def test_its_password_stays_outside(self):
        seen = self.can("curl -fsSi example.org/hello; curl -si -X TRACE example.org; "
                        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>&1 || true", **PUBLIC)
        self.assertIn("http_proxy=", seen)
        self.assertIn("HTTP/1.1 405", seen)
        self.assertNotIn("hunter", seen + str(self.log()))

    def test_its_error_page_which_may_quote_the_password_stays_outside(self):
        page = "HTTP/1.1 503 No\r\n{}: 1\r\n\r\nhunter"
        get = "curl -si example.org/raw?bytes="
        self.assertIn("hunter", self.can(get + quote(page.format("X-Other")), **PUBLIC))
        out = self.can(get + quote(page.format("X-Squid-Error")), **PUBLIC)
        self.assertRegex(out, "^HTTP/1.1 502 .*status 503")
        self.assertNotIn("hunter", out)

    def test_one_that_cannot_be_used_is_not_gone_round(self):
        for url, cause in ((f"localhost:{self.proxy.port}", "status 407"), ("localhost:1", "refused"),
                           ("socks5://localhost:1", "must start with http://")):
            for tunnel in ("", "-p"):
                out = self.can(f"curl -si {tunnel} example.org/hello || true", env={"http_proxy": url},
                               **PUBLIC)
                self.assertRegex(out, f"^HTTP/1.1 502 .*upstream proxy: .*{cause}")
        self.assertEqual(self.web.seen, [])


class Helper(NetLab):
    def test_it_starts_only_when_needed(self):
        run, helper = self.paused("pause()", **PUBLIC)
        self.assertIsNone(helper)
        self.resume(run)

    def test_it_confines_itself_and_ends_with_the_run(self):
        self.far(80)
        run, helper = self.paused('tunnel("example.org:80"); pause()', **PUBLIC)
        status = status_of(helper)
        self.assertEqual((status["NoNewPrivs"], status["Seccomp"], int(status["CapPrm"], 16)), ("1", "2", 0))
        self.assertNotEqual(self.call(["cat", helper / "environ"]).returncode, 0)
        self.assertEqual(self.call(["cat", helper / "status"]).returncode, 0)
        self.assertEqual(self.resume(run), ("", ""))
        self.assertFalse(helper.exists())

    def test_the_end_of_a_long_stream_and_short_words_after_it_are_not_held_back(self):
        self.far(7, netservers.Echo)
        self.can(python('''
            peer = tunnel("example.org:7")
            peer.settimeout(30)
            for size in (2 ** 24 + 5, 1, 1, 2 ** 23 + 1, 1):
                sent = bytes(range(251)) * (size // 251) + b"." * (size % 251)
                threading.Thread(target=peer.sendall, args=[sent]).start()
                assert peer.makefile("rb").read(size) == sent
            peer.shutdown(socket.SHUT_WR)
            assert rest(peer) == b"bye"'''), **PUBLIC)

    def test_tunnels_that_the_client_closed_give_way_and_open_ones_do_not(self):
        silent = self.far_side.submit(socket.create_server, (FAR, 7), backlog=4096).result()
        self.addCleanup(silent.close)
        self.far(80)
        code = python("""
            kept = tunnel("example.org:80")
            for _ in range(100):
                tunnel("example.org:7").close()
            kept.sendall(b"GET /hello HTTP/1.0\\r\\n\\r\\n")
            print(get("example.org", 80), rest(kept)[-5:].decode())
            with contextlib.suppress(AssertionError, ConnectionError):
                print([tunnel("example.org:7") for _ in range(100)])""")
        result = self.call(["prlimit", "--nofile=128", *self.argv(**PUBLIC), "--", "sh", "-c", code])
        self.assertEqual(self.ok(result), "hello hello")
        self.assertIn("connections were refused", result.stderr)

    def test_its_death_closes_the_network_and_is_reported(self):
        self.far(80)
        run, helper = self.paused("""
            peer = tunnel("example.org:80")
            peer.sendall(b"HEAD / HTTP/1.1\\r\\n\\r\\n")
            head(peer)
            pause()
            print(rest(peer).decode())
            try:
                tunnel("example.org:80")
            except ConnectionError:
                print("closed")""", **PUBLIC)
        os.kill(int(helper.name), signal.SIGKILL)
        wait_for(lambda: not helper.exists())
        out, err = self.resume(run, helper_dies=True)
        self.assertEqual(out.split(), ["<reset>", "closed"])
        self.assertRegex(err, r"^crewrt: warning: .*\(signal 9\), which closed the network.*\n$")

    def test_one_that_cannot_start_closes_the_network(self):
        self.far(80)
        self.host(f"mkdir $L/bin; cp {CREWRT} $L/bin; printf '#!/bin/false\\n' >$L/bin/crewrt-proxy;"
                  "chmod +x $L/bin/*")
        get = [*self.argv(**PUBLIC)[1:], "--", "curl", "-fsS", "example.org/hello"]
        self.ok(self.call([CREWRT, *get]))
        result = Lab.call(self, [self.root / "bin/crewrt", *get])
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("helper died (status 1)", result.stderr)

    @needs_root
    def test_it_serves_root_without_roots_powers(self):
        self.as_user = []
        self.far(80)
        self.host("rm -r $D; mkdir -p $W", cwd=self.root)
        shutil.copy(SOURCE / "tests/net/netclient.py", self.ws)
        entry = allow("www.example.com")
        for curl in (PROXIED, BY_NAME):
            self.assertEqual(self.can(curl + "www.example.com/hello", *entry, **LIST), "hello")
            self.cannot(curl + "example.org/hello", *entry, **LIST)
        run, helper = self.paused('tunnel("example.org:80"); pause()', **PUBLIC)
        status = status_of(helper)
        self.assertEqual((status["Uid"].split()[0], int(status["CapPrm"], 16)), ("0", 0))
        self.resume(run)
