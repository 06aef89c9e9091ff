/* Patterns in path rules. */
#include "policy/pattern.h"

#include "base/path.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    /* A line of a policy holds no more. */
    const char *text = pool_printf(&pool, "/a%.200s", input_text(&pool, bytes, length));
    struct pattern pattern;
    struct error err;
    if (pattern_parse(&pool, text, &pattern, &err) < 0)
        return 0;
    REQUIRE(pattern.ways.count && !pattern_covers(text, "/b"));

    buffer escaped = {0};
    for (const char *c = text; *c; c++) {
        if (strchr(PATTERN_BYTES, *c))
            buffer_add(&pool, &escaped, "\\", 1);
        buffer_add(&pool, &escaped, c, 1);
    }
    if (pattern_parse(&pool, buffer_text(&escaped), &pattern, &err) == 0)
        REQUIRE(pattern.ways.count == 1 &&
                pattern_covers(buffer_text(&escaped), path_clean(&pool, text)));
    return 0;
}
