/* A credential's value, and the command line that may give it. */
#include "fuzz.h"
#include "keys/stored_keys.h"
#include "keys/values.h"
#include "proxy/message.h"

/* Every byte gets a backslash, which is one way to write any word. */
static const char *escaped(struct pool *pool, const strings *words)
{
    buffer line = {0};
    vec_each (word, words) {
        buffer_add(pool, &line, " ''", 3);
        for (const char *c = *word; *c; c++)
            buffer_add(pool, &line, (char[]){'\\', *c}, 2);
    }
    return buffer_text(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    const char *value = key_value_from(&pool, (const char *)bytes, length);
    REQUIRE(!value || (header_is_valid("X", value) && text_is_ascii(value) && *value != ' '));
    REQUIRE(!value || !memchr(bytes, '\0', length));
    strings words, again;
    struct error err;
    if (command_split(&pool, input_text(&pool, bytes, length), "/a home", &words, &err) < 0)
        return 0;
    REQUIRE(*words.items[0] == '/' || !strchr(words.items[0], '/'));
    REQUIRE(command_split(&pool, escaped(&pool, &words), "/", &again, &err) == 0);
    REQUIRE(again.count == words.count);
    vec_each (word, &words)
        REQUIRE(same(*word, again.items[word - words.items]));
    return 0;
}
