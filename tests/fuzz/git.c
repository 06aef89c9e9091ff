/* Git's pointer, config, index and reftable files, all of which a run can write. */
#include <limits.h>

#include "copies/git_merge.h"
#include "fuzz.h"
#include "git/index.h"
#include "scrub/git_config.h"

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

/* Taking entries out must never make a new one out of the text around them. */
static void require_clean_cut(struct pool *pool, const char *text, const git_entries *entries)
{
    git_entries unwanted = {0};
    for (size_t i = 0; i < entries->count; i += 2)
        vec_push(pool, &unwanted, entries->items[i]);
    git_entries rest = git_config_parse(pool, git_config_without(pool, text, &unwanted));
    REQUIRE(rest.count == entries->count / 2);
    for (size_t i = 0; i < rest.count; i++)
        REQUIRE(same(git_entry_name(pool, &rest.items[i]),
                     git_entry_name(pool, &entries->items[2 * i + 1])) &&
                same(rest.items[i].value, entries->items[2 * i + 1].value));
}

static void require_hosts_change_shows(struct pool *pool, const char *copy)
{
    git_entries merged =
        git_config_parse(pool, git_config_merge(pool, "[a]k=1\n", "[a]k=2\n", copy, &(bool){0}));
    const char *value = git_config_get(&merged, "a", "k");
    REQUIRE(value && same(value, "2"));
}

static void try_config(struct pool *pool, const char *text)
{
    git_entries entries = {0};
    size_t parsed = git_config_scan(pool, text, &entries);
    require_clean_cut(pool, pool_strndup(pool, text, parsed), &entries);
    require_hosts_change_shows(pool, text);
    vec_each (entry, &entries) {
        REQUIRE(*entry->key && strcasestr(text, entry->key) && strcasestr(text, entry->section));
        REQUIRE(strlen(entry->value) < strlen(text));
        require_round_trip(pool, entry);
    }
}

static void try_pointer(struct pool *pool, const char *text, const char *prefix)
{
    buffer bytes = {0};
    buffer_add(pool, &bytes, text, strlen(text));
    const char *path = git_pointer_parse(pool, &bytes, prefix);
    if (path)
        REQUIRE(*path && !has_suffix(path, "\n") && after_prefix(text + strlen(prefix), path));
}

static void count_entry(const struct git_index_entry *entry, void *context)
{
    REQUIRE(strlen(entry->path) < PATH_MAX);
    ++*(size_t *)context;
}

/* If it is split, it is taken for its own shared part too. */
static void try_index(struct pool *pool, const uint8_t *bytes, size_t length, size_t hash_size)
{
    size_t count = 0;
    struct git_index_walk walk = {count_entry, &count, hash_size};
    if (git_index_parse(pool, bytes, length, &walk) && walk.shared)
        (void)git_index_parse(pool, bytes, length, &walk);
    REQUIRE(count <= 3 * length / (40 + hash_size));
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
    const char *head = reftable_parse_head(&pool, bytes, length);
    REQUIRE(!head || strlen(head) <= length + 16);
    return 0;
}
