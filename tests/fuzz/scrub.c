/* The scrubber, on every format. */
#include "scrub/scrub.h"

#include "../scrub/built_in.h"
#include "base/json.h"
#include "fuzz.h"

#define SECRET "hushhush"

static const struct format {
    const char *path, *before, *after; /* the input goes between the two */
} formats[] = {
    {"/.npmrc", "", "\n//example.com/:_authToken=" SECRET},
    {"/.yarnrc", "", "\n_authToken \"" SECRET "\""},
    {"/pip.conf", "", "\nindex-url = https://me:" SECRET "@example.com"},
    {"/a.properties", "", "\n\npassword=" SECRET},
    {"/.env", "", "\nA_KEY=" SECRET},
    {"/.gitconfig", "", "\n\n[github]\ntoken = " SECRET},
    {"/a.toml", "", "\n[registry]\ntoken = \"" SECRET "\""},
    {"/a.yml", "", "\nnpmAuthToken: " SECRET},
    {"/a.json", "{\"a\":", ",\"apiKey\":\"" SECRET "\"}"},
    {"/a.xml", "<a>", "<password>" SECRET "</password></a>"},
};

static void require_no_leak(struct pool *pool, const struct format *format, const char *input)
{
    const char *text = pool_printf(pool, "%s%s%s", format->before, input, format->after);
    struct scrubbed result = scrub(pool, built_in(), format->path, text, strlen(text));
    REQUIRE(strstr(input, "hush") || !strstr(result.text ? result.text : result.problem, SECRET));
    vec_each (host, &result.hosts)
        REQUIRE(strstr(input, "hush") || !strstr(*host, SECRET));
    vec_each (name, &result.removed)
        REQUIRE(strstr(input, "hush") || !strstr(*name, SECRET));
}

static bool is_json(const char *text)
{
    json_auto_t *value = json_loads(text, 0, NULL);
    return value != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    const char *text = input_text(&pool, bytes, length);
    array_each (format, formats) {
        struct scrubbed result =
            scrub(&pool, built_in(), format->path, (const char *)bytes, length);
        REQUIRE(!result.text != !result.problem);
        if (result.text && same(format->path, "/a.json") && is_json(text))
            REQUIRE(is_json(result.text));
        require_no_leak(&pool, format, text);
    }
    return 0;
}
