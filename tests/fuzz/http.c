/* A request or a response on its way through the helper. However it is cut into pieces it gives
 * the same, what is written reads back as one whole message, and the key goes only where it may. */
#include "fuzz.h"
#include "proxy/lent_keys.h"
#include "proxy/request.h"

#define KEY_LINE "\r\nX-Key: Bearer the-value\r\n"

static const struct lent_key *the_key(void)
{
    static json_t *lending;
    if (!lending) {
        lending = json_pack("{s[{ss ss ss ss ss s[s]}]}", "keys", "name", "k", "url",
                            "https://a.test/p", "header", "X-Key: Bearer", "value", "the-value",
                            "placeholder", "stand-in", "methods", "GET");
        REQUIRE(lent_keys_read(lending, &(struct error){0}) == 0);
    }
    return &proxy.keys.items[0].credential;
}

static const char *take_all(struct pool *pool, struct evbuffer *bytes, size_t *length)
{
    *length = evbuffer_get_length(bytes);
    char *text = pool_alloc(pool, *length + 1);
    evbuffer_remove(bytes, text, *length);
    evbuffer_free(bytes);
    return text;
}

/* Feeds it `step` bytes at a time, and returns its body, without the framing. */
static buffer read_message(struct pool *pool, struct http_message *message, llhttp_type_t type,
                           const char *bytes, size_t length, size_t step)
{
    struct evbuffer *in = evbuffer_new(), *body = evbuffer_new();
    buffer result = {0};
    message_begin(message, type);
    for (size_t at = 0; at < length && message->stage < MESSAGE_DONE; at += step) {
        evbuffer_add(in, bytes + at, step < length - at ? step : length - at);
        if (message->stage == MESSAGE_HEAD)
            message_read_head(message, in);
        message->chunk_output = false;
        if (message->stage == MESSAGE_BODY)
            message_pass_body(message, in, body);
    }
    message->chunk_output = message->chunked;
    evbuffer_free(in);
    result.items = (char *)take_all(pool, body, &result.count);
    return result;
}

static bool equal(buffer a, buffer b)
{
    return a.count == b.count && memcmp(a.items, b.items, a.count) == 0;
}

/* `out` holds the head that was written for a whole message with this body. */
static void require_same_meaning(struct pool *pool, const struct http_message *message, buffer body,
                                 struct evbuffer *out)
{
    struct http_message again = {0};
    size_t length;
    if (message->chunked && body.count)
        evbuffer_add_printf(out, "%zx\r\n", body.count);
    evbuffer_add(out, body.items, body.count);
    if (message->chunked)
        evbuffer_add_printf(out, "%s0\r\n\r\n", body.count ? "\r\n" : "");
    const char *sent = take_all(pool, out, &length);
    buffer received = read_message(pool, &again, message->type, sent, length, length);
    REQUIRE(again.too_large || (again.stage == MESSAGE_DONE && equal(body, received)));
    message_release(&again);
}

static void check_request(struct pool *pool, struct http_message *request, buffer body,
                          const struct url *named)
{
    static const struct service listener = {.kind = LISTEN_PROXY};
    struct route route;
    struct error err;
    if (request_route(request, &listener, named, &route, &err) || method_is(request, "CONNECT"))
        return;
    struct evbuffer *out = evbuffer_new();
    request_write_head(request, &route, NULL, out);
    size_t length = evbuffer_get_length(out);
    const char *head = pool_strndup(pool, (const char *)evbuffer_pullup(out, -1), length);
    if (route.by != &listener) {
        const char *path = pool_strndup(pool, route.url.path, strcspn(route.url.path, "?"));
        REQUIRE(strstr(head, "\r\nHost: a.test" KEY_LINE) && route.url.tls);
        REQUIRE(after_prefix(head, "GET /p") && strchr("/? ", head[strlen("GET /p")]));
        REQUIRE(!strstr(path, "/../") && !has_suffix(path, "/..") && !strcasestr(path, "/%2e%2e/"));
    }
    require_same_meaning(pool, request, body, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    const struct lent_key *key = the_key();
    const char *text = (const char *)bytes;
    llhttp_type_t type = length > 4 && !memcmp(text, "HTTP", 4) ? HTTP_RESPONSE : HTTP_REQUEST;
    struct http_message whole = {0}, cut = {0};
    buffer body = read_message(&pool, &whole, type, text, length, length);
    buffer cut_body = read_message(&pool, &cut, type, text, length, 1);
    REQUIRE((whole.stage == MESSAGE_DONE) == (cut.stage == MESSAGE_DONE));
    REQUIRE((whole.stage == MESSAGE_BAD) == (whole.problem != NULL));
    if (whole.stage == MESSAGE_DONE) {
        REQUIRE(equal(body, cut_body));
        REQUIRE(type == HTTP_REQUEST ? same(whole.target, cut.target) : whole.status == cut.status);
        REQUIRE(whole.headers.count == cut.headers.count);
        vec_each (header, &whole.headers) {
            const struct header *twin = &cut.headers.items[header - whole.headers.items];
            REQUIRE(same(header->name, twin->name) && same(header->value, twin->value));
            REQUIRE(!strpbrk(header->name, ": \r\n") && !strpbrk(header->value, "\r\n"));
        }
    }
    if (whole.stage == MESSAGE_DONE && type == HTTP_REQUEST) {
        check_request(&pool, &whole, body, NULL);
        check_request(&pool, &whole, body, &key->url);
    } else if (whole.stage == MESSAGE_DONE) {
        struct evbuffer *out = evbuffer_new();
        evbuffer_add_printf(out, "HTTP/1.1 %03u %s\r\n", whole.status, whole.reason);
        message_write_headers(&whole, (const char *[]){NULL}, false, out);
        require_same_meaning(&pool, &whole, body, out);
    }
    message_release(&whole);
    message_release(&cut);
    return 0;
}
