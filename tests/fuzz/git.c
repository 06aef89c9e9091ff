/* Git's pointer, config and index files, all of which a run can write. */
#include <limits.h>

#include "fuzz.h"
#include "git/config.h"

static void add_quoted(struct pool *pool, buffer *out, const char *text)
{
    buffer_add(pool, out, "\"", 1);
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            buffer_add(pool, out, "\\", 1);
        buffer_add(pool, out, *text == '\n' ? "n" : text, 1);
    }
    buffer_add(pool, out, "\"", 1);
}

/* Written out again as git would write it, a value reads back the same. */
static void require_round_trip(struct pool *pool, const struct git_entry *entry)
{
    buffer value = {0};
    add_quoted(pool, &value, entry->value);
    git_entries again =
        git_config_parse(pool, pool_printf(pool, "[core]\n\tkey = %s\n", buffer_text(&value)));
    REQUIRE(again.count == 1 && same(again.items[0].value, entry->value));
}

static void try_config(struct pool *pool, const char *text)
{
    git_entries entries = git_config_parse(pool, text);
    vec_each (entry, &entries) {
        REQUIRE(*entry->key && strcasestr(text, entry->key) && strcasestr(text, entry->section));
        REQUIRE(strlen(entry->value) < strlen(text));
        require_round_trip(pool, entry);
    }
}

static void try_pointer(struct pool *pool, const char *text, const char *prefix)
{
    const char *path = git_pointer_parse(pool, text, prefix);
    if (path)
        REQUIRE(*path && !has_suffix(path, "\n") && after_prefix(text + strlen(prefix), path));
}

static void try_index(struct pool *pool, const uint8_t *bytes, size_t length, size_t hash_size)
{
    strings paths = git_index_parse(pool, bytes, length, hash_size);
    REQUIRE(paths.count <= length / (40 + hash_size));
    vec_each (path, &paths)
        REQUIRE(strlen(*path) < PATH_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    const char *text = input_text(&pool, bytes, length);
    try_config(&pool, text);
    try_pointer(&pool, text, "gitdir: ");
    try_pointer(&pool, text, "");
    try_index(&pool, bytes, length, 20);
    try_index(&pool, bytes, length, 32);
    return 0;
}
