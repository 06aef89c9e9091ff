/* IDs and names, against the manual's definition spelled out anew; and how names are shown. */
#include "fuzz.h"
#include "policy/values.h"

static bool meets_definition(char *id)
{
    if (strlen(id) > 128 || *id == '-')
        return false;
    for (const char *segment; (segment = strsep(&id, "/"));)
        if (!*segment || same(segment, ".") || same(segment, "..") ||
            segment[strspn(segment, LETTERS DIGITS "._-")])
            return false;
    return true;
}

static void require_printable(const char *text)
{
    REQUIRE(text_is_utf8(text));
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        REQUIRE(*c >= ' ' && *c != 0x7f && !(*c == 0xc2 && c[1] < 0xa0));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    const char *text = input_text(&pool, bytes, length), *name = name_from(&pool, text, ID_MAX);
    REQUIRE(id_is_valid(text) == meets_definition(pool_strdup(&pool, text)));
    REQUIRE(name_is_valid(text) == (id_is_valid(text) && !strchr(text, '/')));
    REQUIRE(name_is_valid(name) && same(name, text) == name_is_valid(text));
    REQUIRE(strlen(name_from(&pool, text, 8)) <= 8);
    require_printable(text_printable(&pool, text));
    REQUIRE(text_is_utf8(text_as_utf8(&pool, text)));
    return 0;
}
