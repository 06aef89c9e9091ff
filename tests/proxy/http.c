/* The helper's reading, routing and rewriting of HTTP, with no socket. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "proxy/lent_keys.h"
#include "proxy/request.h"

static struct pool pool;
static struct http_message message;

static void release(void)
{
    message_release(&message);
    pool_release(&pool);
}

TestSuite(http, .fini = release);

static const char *text_of(struct evbuffer *bytes)
{
    size_t length = evbuffer_get_length(bytes);
    char *text = pool_alloc(&pool, length + 1);
    evbuffer_remove(bytes, text, length);
    evbuffer_free(bytes);
    return text;
}

/* Returns the head without its first line, the body, a bar, and what was left unread. */
static const char *passed(const char *text)
{
    struct evbuffer *in = evbuffer_new(), *out = evbuffer_new();
    evbuffer_add(in, text, strlen(text));
    message_begin(&message, after_prefix(text, "HTTP") ? HTTP_RESPONSE : HTTP_REQUEST);
    message_read_head(&message, in);
    message_write_headers(&message, (const char *[]){NULL}, false, out);
    message_pass_body(&message, in, out);
    return pool_printf(&pool, "%s|%s", text_of(out), text_of(in));
}

#define POST "POST / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

Test(http, a_message_is_written_anew_and_ends_where_it_should)
{
    static const char *const rows[][2] = {
        {POST "A:\r\nB:  b c \r\n\r\nnext", "A: \r\nB: b c\r\n\r\n|next"},
        {POST "Content-Length: 02\r\n\r\nabnext", "Content-Length: 2\r\n\r\nab|next"},
        {POST CHUNKED "2;x\r\nab\r\n0\r\nT: 1\r\n\r\nnext", CHUNKED "2\r\nab\r\n0\r\n\r\n|next"},
        {POST "Connection: X\r\nX: 1\r\nTE: a\r\nY: 2\r\n\r\n", "Y: 2\r\n\r\n|"},
        {POST "Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nab",
         "Content-Length: 1\r\n\r\na|b"},
        {"CONNECT a:1 HTTP/1.1\r\n\r\nearly", "\r\n|early"},
        {"\r\nX-made.up! / HTTP/1.1\r\n\r\nnext", "\r\n|next"},
        {OK "A : b\n c\nB b: 1\nC: 1\rD: 2\nContent-Length: 1, 1\nContent-Length: 1\n\nab",
         "A: b c\r\nC: 1 D: 2\r\nContent-Length: 1\r\n\r\na|b"},
        {OK "Content-Length: 9\nContent-Length\v: 9\n" CHUNKED "2 \nab\n0\nT: 1\n\nnext",
         CHUNKED "2\r\nab\r\n0\r\n\r\n|next"},
        {"HTTP/1.1 204\r\nA: a\r\n\r\nnext", "A: a\r\n\r\n|next"},
        {"HTTP/1.1 204 \r\nA: a\r\n\r\nnext", "A: a\r\n\r\n|next"},
        {"HTTP/1.1 100 X\r\n" CHUNKED "next", CHUNKED "|next"},
        {"HTTP/1.1 304 X\r\nContent-Length: 4\r\n\r\nnext", "Content-Length: 4\r\n\r\n|next"},
    };
    array_each (row, rows) {
        const char *got = passed((*row)[0]);
        cr_expect_str_eq(got, (*row)[1]);
        cr_expect_eq(message.stage, MESSAGE_DONE, "%s", (*row)[0]);
    }
}

Test(http, what_two_ends_could_read_differently_is_refused)
{
    static const char *const rows[] = {
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        POST "Content-Length: 1\r\n" CHUNKED,
        POST "Content-Length: -1\r\n\r\n",
        POST "Content-Length: 18446744073709551615\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding: identity\r\n\r\n",
        POST CHUNKED "x\r\n",
        POST "A : b\r\n\r\n",
        POST "A: \x01\r\n\r\n",
        OK "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        OK "Content-Length: 1, 2\r\n\r\n",
        OK "Content-Length: -1\r\n\r\n",
        OK CHUNKED "1\r\nab\r\n",
        OK "Transfer-Encoding: chunked;a=b\r\n\r\n",
        OK CHUNKED "-1\r\n",
        OK CHUNKED "10000000000000000\r\n",
        "G(T / HTTP/1.1\r\n\r\n",
        "GET\t/ HTTP/1.1\r\n\r\n",
        " / HTTP/1.1\r\n\r\n",
        "GET /\r\n\r\n",
        "GET / HTTP/2.0\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    };
    array_each (row, rows) {
        passed(*row);
        cr_expect(message.stage == MESSAGE_BAD && message.problem, "%s", *row);
    }
}

Test(http, no_response_follows_one_that_was_framed_twice)
{
    passed(OK CHUNKED "0\r\n\r\n");
    cr_expect(message.stage == MESSAGE_DONE && message.keep_alive);
    passed(OK "Content-Length: 1\r\n" CHUNKED "0\r\n\r\n");
    cr_expect(message.stage == MESSAGE_DONE && !message.keep_alive);
}

Test(http, the_count_of_headers_has_a_limit)
{
    const char *head = POST;
    for (int i = 0; i < REQUEST_HEADER_LIMIT; i++)
        head = pool_printf(&pool, "%sA: a\r\n", head);
    passed(pool_printf(&pool, "%s\r\n", head));
    cr_expect_eq(message.headers.count, REQUEST_HEADER_LIMIT);
    passed(pool_printf(&pool, "%sA: a\r\n\r\n", head));
    cr_expect(message.too_large);
}

/* "key" or "none" for a request to a proxy that holds one credential, or the refusal's status. */
static const char *outcome(const char *line)
{
    static const struct service listener = {.kind = LISTEN_PROXY};
    static json_t *lending;
    struct route route;
    struct error err;
    if (!lending) {
        lending = json_pack("{s[{ss ss ss ss ss s[s]}]}", "keys", "name", "k", "url",
                            "https://a.test/p/", "header", "X-Key", "value", "the-value",
                            "placeholder", "stand-in", "methods", "GET");
        cr_assert_eq(lent_keys_read(lending, &err), 0);
    }
    passed(pool_printf(&pool, "%s HTTP/1.1\r\n\r\n", line));
    unsigned status = request_route(&message, &listener, NULL, &route, &err);
    if (status)
        return pool_printf(&pool, "%u", status);
    struct evbuffer *out = evbuffer_new();
    request_write_head(&message, &route, NULL, out);
    return strstr(text_of(out), "the-value") ? "key" : "none";
}

Test(http, the_key_goes_only_to_its_scheme_host_port_path_and_method)
{
    static const char *const rows[][2] = {
        {"GET https://a.test/p", "key"},         {"GET https://A.test.:443/p/q?../..", "key"},
        {"GET https://a.test/p?q", "key"},       {"GET https://a.test/pq", "none"},
        {"GET https://a.test/p%2fq", "none"},    {"GET https://a.test/", "none"},
        {"GET https://a.test/q/../p", "none"},   {"GET http://a.test:443/p", "none"},
        {"GET https://a.test:444/p", "none"},    {"GET https://b.a.test/p", "none"},
        {"GET https://a.test@b.test/p", "none"}, {"PUT https://a.test/p", "none"},
        {"GET https://a.test/p/..", "403"},      {"GET https://a.test/p/.%2E/q", "403"},
        {"GET https://a.test/p/..;/q", "403"},   {"GET https://a.test/p/%00", "403"},
        {"TRACE https://a.test/p", "405"},       {"GET /p", "400"},
    };
    array_each (row, rows) {
        const char *got = outcome((*row)[0]);
        cr_expect_str_eq(got, (*row)[1], "%s: %s", (*row)[0], got);
    }
}

Test(http, a_refusal_stays_one_response)
{
    const char *text = refusal_format(&pool, HTTP_STATUS_BAD_GATEWAY, "a\r\nB: b");
    cr_expect(after_prefix(text, "HTTP/1.1 502 Bad Gateway (crewrt: "));
    passed(text);
    cr_expect(message.stage == MESSAGE_DONE && message.headers.count == 2 && message.length == 16);
}
