/* Reads the store without changing it. */
#include "cache/list.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/tree.h"

int entry_record(const struct folder *store, const char *key, int flags)
{
    AUTO_POOL struct pool pool = {0};
    return open_beneath(store->fd, pool_printf(&pool, "%s/" CACHE_RECORD, key), flags | O_NONBLOCK);
}

bool is_current_base(const struct folder *store, const char *key)
{
    AUTO_POOL struct pool pool = {0};
    const char *base = *key == '+' ? read_link(&pool, store->fd, CACHE_BASE) : NULL;
    return base && same(base, key);
}

bool entry_read(struct pool *pool, const struct folder *store, const char *key,
                struct cache_entry *out)
{
    AUTO_FD int record = entry_record(store, key, O_RDONLY);
    struct cache_id id = {.store = store->path, .key = key};
    struct stat st;
    if (record < 0 || fstat(record, &st) < 0 || !record_read(pool, record, &id))
        return false;
    *out = (struct cache_entry){id, st.st_mtim, byte_is_locked(record, 0),
                                is_current_base(store, key)};
    return true;
}

int store_list(struct pool *pool, const struct folder *store, cache_entries *out, struct error *err)
{
    strings keys;
    cache_entries entries = {0};
    if (dir_list(pool, store->fd, ".", &keys) < 0)
        return fail(err, "cannot list %s: %m", store->path);
    vec_each (key, &keys) {
        struct cache_entry entry;
        if (entry_read(pool, store, *key, &entry))
            vec_push(pool, &entries, entry);
    }
    *out = entries;
    return 0;
}

void entry_measure(const struct folder *store, struct cache_entry *entry)
{
    entry->bytes = 0;
    (void)tree_measure(store->fd, entry->id.key, &entry->bytes, "measuring");
}

const char *entry_name(struct pool *pool, const struct cache_entry *entry)
{
    if (!entry->id.repo)
        return entry->current ? "the shared base" : "a spare base";
    return entry->id.agent ? pool_printf(pool, "%s@%s", entry->id.repo, entry->id.agent)
                           : entry->id.repo;
}
