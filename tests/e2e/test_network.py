"""What may be reached: modes, entries, addresses, forward, publish and a company proxy."""
import base64
import os
import shutil
import signal
import socket
import urllib.request
from urllib.parse import quote

import netservers
from lab import CREWRT, SOURCE, Lab, needs_root, wait_for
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
        shutil.copy(SOURCE / "tests/e2e/netclient.py", self.ws)
        entry = allow("www.example.com")
        for curl in (PROXIED, BY_NAME):
            self.assertEqual(self.can(curl + "www.example.com/hello", *entry, **LIST), "hello")
            self.cannot(curl + "example.org/hello", *entry, **LIST)
        run, helper = self.paused('tunnel("example.org:80"); pause()', **PUBLIC)
        status = status_of(helper)
        self.assertEqual((status["Uid"].split()[0], int(status["CapPrm"], 16)), ("0", 0))
        self.resume(run)
