/* Entries, URLs and verdicts. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "net/hosts.h"

static struct host parsed(struct pool *pool, const char *text)
{
    struct host host = {.name = ""};
    struct error err;
    cr_assert_eq(host_parse_entry(pool, text, &host, &err), 0, "%s", err.text);
    return host;
}

static hosts entries(struct pool *pool, const char *list)
{
    hosts all = {0};
    strings words = text_split(pool, list, ' ');
    vec_each (word, &words)
        vec_push(pool, &all, parsed(pool, *word));
    return all;
}

Test(hosts, are_normalised)
{
    static const char *const rows[][2] = {
        {"Example.COM.", "example.com"},
        {"example.com.:0443", "example.com:443"},
        {"*.Example.com:22", "*.example.com:22"},
        {"*", "*"},
        {"*:8080", "*:8080"},
        {"_srv.a-b.example", "_srv.a-b.example"},
        {"1password.0xide", "1password.0xide"},
        {"192.0.2.1:65535", "192.0.2.1:65535"},
        {"2001:DB8:0::1", "[2001:db8::1]"},
        {"[::1]:80", "[::1]:80"},
        {"[::ffff:7f00:1]:80", "127.0.0.1:80"},
        {"10.0.0.0/8", "10.0.0.0/8"},
        {"10.0.0.0/8:5432-5439", "10.0.0.0/8:5432-5439"},
        {"10.1.2.3/32:22-22", "10.1.2.3:22"},
        {"::ffff:10.0.0.0/104", "10.0.0.0/8"},
        {"[FD00::]/8", "fd00::/8"},
        {"fd00::/8:443", "[fd00::/8]:443"},
        {"*.example.com:1-65535", "*.example.com:1-65535"},
    };
    AUTO_POOL struct pool pool = {0};
    array_each (row, rows) {
        struct host host = parsed(&pool, (*row)[0]), again = parsed(&pool, (*row)[1]);
        cr_expect_str_eq(host_format(&pool, &host), (*row)[1]);
        cr_expect_str_eq(host_format(&pool, &again), (*row)[1]);
    }
}

Test(hosts, that_are_malformed_are_refused)
{
    static const char *const texts[] = {
        /* clang-format off */
        "", ".", "*.", ":80", "a..b", ".a", "a..", "-a", "a b", "a\nb", "a\r", "\xc3\xa9.example",
        "a:", "a:0", "a:65536", "a:+1", "a:80 ", "a:http", "a:1:2", "*a", "a.*", "*.*.a", "u@a",
        "http://a", "10.0.0.0/8", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "1.2.3.256",
        "*.0.0.1", "[a]", "[a]:80", "[127.0.0.1]", "[::1", "[::1]80", "[::1]:", "fe80::1%eth0",
        /* clang-format on */
    };
    AUTO_POOL struct pool pool = {0};
    struct host host;
    struct error err;
    array_each (text, texts)
        cr_expect_eq(host_parse(&pool, *text, &host, &err), -1, "took '%s'", *text);
}

Test(hosts, take_ranges_only_as_entries_and_only_whole)
{
    static const char *const texts[] = {
        /* clang-format off */
        "10.0.0.1/8", "10.0.0.0/33", "10.0.0.0/", "10/8", "/8", "10.0.0.0/8/8", "10.0.0.0/+8", "[/",
        "fd00::/129", "fd00::1/64", "10.0.0.0/8:", "10.0.0.0/8]", "a/8", "http://a", "a:2-1", "a:0-1",
        "a:1-", "a:-1", "a:1-65536", "a:1-2-3",
        /* clang-format on */
    };
    AUTO_POOL struct pool pool = {0};
    struct host host;
    struct error err;
    array_each (text, texts)
        cr_expect_eq(host_parse_entry(&pool, *text, &host, &err), -1, "took '%s'", *text);
    cr_expect_eq(host_parse(&pool, "a:1-2", &host, &err), -1);
    cr_expect_eq(host_parse_entry(&pool, "10.1.2.3/12", &host, &err), -1);
    cr_expect(has_suffix(err.text, "write 10.0.0.0/12"), "%s", err.text);
}

Test(hosts, under_audit_pass_only_if_public_and_not_denied)
{
    static const struct {
        const char *target;
        bool allowed, audited;
    } rows[] = {{"a.example:443", true, false},      {"a.example:22", true, true},
                {"203.0.113.1:80", true, true},      {"b.example:443", false, false},
                {"10.0.0.1:443", false, false},      {"localhost:80", false, false},
                {"169.254.169.254:80", false, false}};
    AUTO_POOL struct pool pool = {0};
    struct host_rules rules = {NETWORK_ALLOWLIST, entries(&pool, "a.example"),
                               entries(&pool, "b.example"), .audit = true};
    array_each (row, rows) {
        struct host target = parsed(&pool, row->target);
        struct host_verdict verdict = host_judge(&rules, &target);
        cr_expect(verdict.allowed == row->allowed && verdict.audited == row->audited, "%s",
                  row->target);
        cr_expect(!host_judge(&(struct host_rules){NETWORK_NONE, .audit = true}, &target).allowed);
    }
}

Test(hosts, have_the_length_limits_of_dns)
{
    AUTO_POOL struct pool pool = {0};
    struct host host;
    struct error err;
    const char *label = pool_printf(&pool, "%062da", 0);
    const char *longest = pool_printf(&pool, "%s.%s.%s.%s", label, label, label, label + 2);
    cr_expect_eq(host_parse(&pool, longest, &host, &err), 0);
    cr_expect_eq(host_parse(&pool, pool_printf(&pool, "%sa", longest), &host, &err), -1);
    cr_expect_eq(host_parse(&pool, pool_printf(&pool, "%sa.b", label), &host, &err), -1);
}

#define LIST NETWORK_ALLOWLIST
#define OPEN NETWORK_PUBLIC

static const struct verdict_row {
    enum network_mode mode;
    bool allowed;
    const char *allow, *deny, *target;
    const char *address; /* what the name resolves to, if that is to be judged too */
} verdicts[] = {
    {LIST, false, "", "", "a.example:443", NULL},
    {LIST, true, "a.example", "", "a.example:443", NULL},
    {LIST, true, "a.example", "", "A.example.:80", NULL},
    {LIST, false, "a.example", "", "a.example:22", NULL},
    {LIST, false, "a.example:22", "", "a.example:443", NULL},
    {LIST, false, "a.example", "", "b.a.example:443", NULL},
    {LIST, true, "*.a.example", "", "c.b.a.example:443", NULL},
    {LIST, false, "*.a.example", "", "a.example:443", NULL},
    {LIST, false, "*.a.example", "", "ba.example:443", NULL},
    {LIST, true, "*", "", "203.0.113.1:443", NULL},
    {LIST, false, "*", "", "a.example:22", NULL},
    {LIST, false, "*", "", "10.0.0.1:80", NULL},
    {LIST, false, "*", "", "localhost:80", NULL},
    {LIST, false, "203.0.113.1", "", "a.example:80", NULL},
    {LIST, true, "a.example:8000-8002", "", "a.example:8002", NULL},
    {LIST, false, "a.example:8000-8002", "", "a.example:8003", NULL},
    {LIST, false, "a.example:8000-8002", "", "a.example:7999", NULL},
    {LIST, true, "10.0.0.0/9", "", "10.127.255.255:443", NULL},
    {LIST, false, "10.0.0.0/9", "", "10.128.0.0:443", NULL},
    {LIST, false, "10.0.0.0/8", "", "10.0.0.1:22", NULL},
    {LIST, false, "10.0.0.0/8", "", "a.example:443", NULL},
    {LIST, true, "10.0.0.0/8 *.example", "", "a.example:443", "10.0.0.1"},
    {LIST, false, "10.0.0.0/8", "10.1.0.0/16", "10.1.0.1:443", NULL},
    {LIST, true, "fd00::/8", "", "[fd12::1]:443", NULL},
    {LIST, false, "fd00::/8", "", "[fd00:ec2::254]:80", NULL},
    {LIST, false, "::/0", "", "203.0.113.1:443", NULL},
    {LIST, true, "0.0.0.0/0", "", "10.0.0.1:443", NULL},
    {LIST, false, "0.0.0.0/0", "", "127.0.0.1:443", NULL},
    {LIST, true, "127.0.0.0/8", "", "127.0.0.2:443", NULL},
    {LIST, true, "169.254.0.0/16", "", "169.254.1.1:80", NULL},
    {LIST, false, "169.254.0.0/16", "", "169.254.169.254:80", NULL},
    {LIST, false, "100.64.0.0/10", "", "100.100.100.200:80", NULL},
    {OPEN, true, "10.0.0.0/8", "", "a.example:443", "10.0.0.1"},
    {OPEN, false, "", "203.0.113.0/24", "a.example:22", "203.0.113.9"},
    {OPEN, false, "", "203.0.113.0/24", "[64:ff9b::cb00:7109]:443", NULL},
    {OPEN, true, "", "::/0", "203.0.113.9:443", NULL},
    {NETWORK_NONE, false, "*", "", "a.example:80", NULL},
    {NETWORK_HOST, true, "", "*", "localhost:1", NULL},

    {OPEN, true, "", "", "a.example:22", "203.0.113.1"},
    {OPEN, false, "", "", "a.example:80", "10.0.0.1"},
    {OPEN, false, "", "", "169.254.169.254:80", NULL},
    {OPEN, false, "", "", "[64:ff9b::a9fe:a9fe]:80", NULL},
    {OPEN, false, "", "", "0.0.0.0:80", NULL},
    {OPEN, true, "a.example", "", "a.example:80", "10.0.0.1"},
    {OPEN, true, "a.example", "", "a.example:80", "fd12::1"},
    {OPEN, false, "a.example", "", "a.example:8080", "10.0.0.1"},
    {OPEN, false, "*.example", "", "a.example:80", "10.0.0.1"},
    {LIST, true, "*.example 10.0.0.1", "", "a.example:80", "10.0.0.1"},
    {LIST, false, "a.example", "", "a.example:80", "127.0.0.1"},
    {LIST, false, "a.example", "", "a.example:80", "169.254.1.1"},
    {LIST, false, "a.example", "", "a.example:80", "100.100.100.200"},
    {LIST, false, "a.example", "", "a.example:80", "fd00:ec2::254"},
    {LIST, true, "a.example localhost", "", "a.example:80", "::1"},
    {LIST, true, "169.254.169.254", "", "169.254.169.254:80", NULL},
    {LIST, true, "localhost:3000", "", "127.0.0.1:3000", NULL},
    {LIST, false, "localhost:3000", "", "127.0.0.53:3000", NULL},
    {LIST, true, "[::1]:3000", "", "localhost:3000", "::1"},
    {LIST, false, "[::1]:3000", "", "localhost:3000", "127.0.0.1"},

    {OPEN, false, "a.example:22", "a.example", "a.example:22", NULL},
    {OPEN, true, "", "a.example:22", "a.example:23", NULL},
    {OPEN, false, "a.example", "*.example", "a.example:80", NULL},
    {OPEN, false, "a.example", "*", "a.example:80", NULL},
    {OPEN, false, "a.example", "203.0.113.1", "a.example:80", "203.0.113.1"},
    {OPEN, false, "", "203.0.113.1", "[::ffff:203.0.113.1]:80", NULL},
    {OPEN, false, "", "203.0.113.1", "[64:ff9b::203.0.113.1]:80", NULL},
    {OPEN, false, "localhost", "127.0.0.1", "localhost:80", NULL},
    {OPEN, false, "127.0.0.2", "localhost", "127.0.0.2:80", NULL},
};

static bool passes(struct pool *pool, const struct host_rules *rules, const struct verdict_row *row)
{
    struct host target = parsed(pool, row->target);
    struct host_verdict verdict = host_judge(rules, &target);
    if (!row->address)
        return verdict.allowed;
    cr_assert(verdict.allowed, "%s is refused before its address counts", row->target);
    struct in6_addr address = parsed(pool, row->address).address;
    return host_judge_address(rules, &target, &address, address_classify(&address)).allowed;
}

Test(verdicts, follow_the_mode_the_entries_and_the_address)
{
    AUTO_POOL struct pool pool = {0};
    array_each (row, verdicts) {
        struct host_rules rules = {row->mode, entries(&pool, row->allow),
                                   entries(&pool, row->deny)};
        cr_expect_eq(passes(&pool, &rules, row), row->allowed, "allow '%s', deny '%s': %s",
                     row->allow, row->deny, row->target);
    }
}

Test(verdicts, admit_a_neighbour_by_its_exact_name_and_no_pattern)
{
    AUTO_POOL struct pool pool = {0};
    struct host target = parsed(&pool, "nas.example.com:80");
    struct in6_addr address = parsed(&pool, "2001:db8::2").address;
    struct host_rules rules = {OPEN, entries(&pool, "* *.example.com")};
    cr_expect_not(host_judge_address(&rules, &target, &address, ADDRESS_ATTACHED).allowed);
    rules.allow = entries(&pool, "nas.example.com");
    cr_expect(host_judge_address(&rules, &target, &address, ADDRESS_ATTACHED).allowed);
}

Test(verdicts, name_the_entry_that_decided)
{
    AUTO_POOL struct pool pool = {0};
    struct host_rules rules = {OPEN, entries(&pool, "x a"), entries(&pool, "y b")};
    struct host a = parsed(&pool, "a:80"), b = parsed(&pool, "b:80"), c = parsed(&pool, "c:80");
    cr_expect_eq(host_judge(&rules, &a).entry, &rules.allow.items[1]);
    cr_expect_eq(host_judge(&rules, &b).entry, &rules.deny.items[1]);
    cr_expect_null(host_judge(&rules, &c).entry);
}

Test(verdicts, on_a_lookup_ask_for_any_port)
{
    AUTO_POOL struct pool pool = {0};
    struct host_rules rules = {LIST, entries(&pool, "a:22 b c"), entries(&pool, "b c:80")};
    struct host a = parsed(&pool, "a"), b = parsed(&pool, "b"), c = parsed(&pool, "c"),
                d = parsed(&pool, "d");
    cr_expect(host_judge_lookup(&rules, &a).allowed);
    cr_expect_not(host_judge_lookup(&rules, &b).allowed);
    cr_expect(host_judge_lookup(&rules, &c).allowed);
    cr_expect_not(host_judge_lookup(&rules, &d).allowed);
    rules.mode = OPEN;
    cr_expect(host_judge_lookup(&rules, &d).allowed);
}

Test(verdicts, come_with_a_remedy_that_works)
{
    static const char *const rows[][3] = {
        {"a.example:443", "10.0.0.1", "a.example"},
        {"a.example:22", "10.0.0.1", "a.example:22"},
        {"a.example:81", "::1", "[::1]:81"},
        {"localhost:81", "::1", "localhost:81"},
        {"a.example:80", "169.254.0.1", "169.254.0.1"},
    };
    AUTO_POOL struct pool pool = {0};
    array_each (row, rows) {
        struct host target = parsed(&pool, (*row)[0]), address = parsed(&pool, (*row)[1]);
        const char *remedy = host_remedy(&pool, &target, &address.address);
        struct host_rules rules = {.mode = OPEN, .allow = entries(&pool, remedy)};
        cr_expect_str_eq(remedy, (*row)[2]);
        cr_expect(passes(&pool, &rules,
                         &(struct verdict_row){.target = (*row)[0], .address = (*row)[1]}));
    }
}

Test(urls, are_taken_apart)
{
    AUTO_POOL struct pool pool = {0};
    struct url url;
    struct error err;
    cr_assert_eq(url_parse(&pool, "HTTPS://u:p@ss@[::1]/v1?a=@b#c", &url, &err), 0);
    cr_expect(url.tls);
    cr_expect_str_eq(url.login, "u:p@ss");
    cr_expect_str_eq(host_format(&pool, &url.server), "[::1]:443");
    cr_expect_str_eq(url.path, "/v1?a=@b");
    cr_assert_eq(url_parse_upstream(&pool, "u:p@proxy.example:3128", &url, &err), 0);
    cr_expect_str_eq(host_format(&pool, &url.server), "proxy.example:3128");
}

Test(urls, that_are_bad_never_show_the_password)
{
    static const char *const texts[] = {
        "ftp://u:hunter2@a",    "http://u:hunter2@", "http://u:hunter2/x@a",
        "http://u:hunter2@*.a", "http://u:hunter2",  "http://u:hunter2@a/\n",
        "https://u:hunter2@a",  "u:12/hunter2@a",
    };
    AUTO_POOL struct pool pool = {0};
    struct url url;
    struct error err;
    array_each (text, texts) {
        cr_assert_eq(url_parse_upstream(&pool, *text, &url, &err), -1, "took '%s'", *text);
        cr_expect_null(strstr(err.text, "hunter2"));
    }
}
