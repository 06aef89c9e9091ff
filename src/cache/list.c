/* Reads the storage without changing it. */
#include "cache/list.h"

#include <errno.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "records/runs.h"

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

int storage_open(struct pool *pool, const char *store, struct storage *storage, struct error *err)
{
    storage->store = NO_FOLDER;
    return folder_open(pool, store, false, &storage->store, err) < 0 && err->code != ENOENT ? -1
                                                                                            : 0;
}

int storage_keys(struct pool *pool, const struct storage *storage, strings *out, struct error *err)
{
    static const char *const parts[] = {"homes", "private"};
    *out = (strings){0};
    if (storage->store.fd >= 0 && dir_list(pool, storage->store.fd, ".", out) < 0)
        return fail(err, "cannot list %s: %m", storage->store.path);
    array_each (part, parts) {
        strings keys = {0};
        if (storage->state)
            (void)dir_list(pool, AT_FDCWD, path_join(pool, storage->state, *part), &keys);
        vec_each (key, &keys)
            if (**key != '+' || same(*key, "+all"))
                vec_push(pool, out, pool_printf(pool, "~%s:%s", *part, *key));
    }
    return 0;
}

const char *entry_home(struct pool *pool, const struct storage *storage,
                       const struct cache_entry *entry, const char *agent)
{
    return pool_printf(pool, "%s/homes/%s/%s", storage->state, path_name(entry->tree), agent);
}

/* The last use is the latest time of a home, which each run sets when it ends. */
static bool home_read(struct pool *pool, const struct storage *storage, const char *key,
                      struct cache_entry *out)
{
    const char *colon = strchr(key, ':');
    strings agents = {0};
    if (!colon || !storage->state)
        return false;
    *out = (struct cache_entry){
        {.repo = colon[1] == '+' ? "all repos" : repo_of_key(pool, colon + 1), .key = key},
        pool_printf(pool, "%s/%.*s/%s", storage->state, (int)(colon - key - 1), key + 1, colon + 1),
        .kind = after_prefix(key, "~homes:") ? ENTRY_HOMES : ENTRY_COPIES};
    (void)dir_list(pool, AT_FDCWD, out->tree, &agents);
    vec_each (agent, &agents) {
        struct stat st;
        if (lstat(entry_home(pool, storage, out, *agent), &st) == 0 &&
            st.st_mtime >= out->used.tv_sec)
            out->used = st.st_mtim;
    }
    return agents.count;
}

bool entry_read(struct pool *pool, const struct storage *storage, const char *key,
                struct cache_entry *out)
{
    if (*key == '~')
        return home_read(pool, storage, key, out);
    AUTO_FD int record = entry_record(&storage->store, key, O_RDONLY);
    struct stat st;
    buffer text;
    if (record < 0 || fstat(record, &st) < 0 || fd_read_all(pool, record, 1024, &text) < 0)
        return false;
    strings lines = text_split(pool, buffer_text(&text), '\n');
    if (!lines.count || !same(lines.items[0], CACHE_RECORD_HEAD))
        return false;
    struct cache_id id = {storage->store.path, lines.items[1],
                          lines.count > 2 ? lines.items[2] : NULL, key};
    *out = (struct cache_entry){id, key, st.st_mtim, byte_lock_holder(record, 0) != 0,
                                is_current_base(&storage->store, key)};
    return true;
}

int storage_list(struct pool *pool, const struct storage *storage, cache_entries *out,
                 struct error *err)
{
    strings keys;
    if (storage_keys(pool, storage, &keys, err) < 0)
        return -1;
    vec_each (key, &keys) {
        struct cache_entry entry;
        if (!entry_read(pool, storage, *key, &entry))
            continue;
        (void)tree_measure(storage->store.fd, entry.tree, &entry.bytes, "measuring");
        vec_push(pool, out, entry);
    }
    return 0;
}

const char *entry_name(struct pool *pool, const struct cache_entry *entry)
{
    if (entry->kind != ENTRY_CACHE)
        return pool_printf(pool, "the %s of %s",
                           entry->kind == ENTRY_HOMES ? "homes" : "private copies", entry->id.repo);
    if (!entry->id.repo)
        return entry->current ? "the shared base" : "a spare base";
    return entry->id.agent ? pool_printf(pool, "%s@%s", entry->id.repo, entry->id.agent)
                           : entry->id.repo;
}
