/* Git's copies follow the rule of copies/renew.h. They are whole, since they can be renewed during
 * a run. */
#include "copies/git_copies.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stamp.h"
#include "base/text.h"
#include "copies/folder.h"

/* Here an earlier release kept the host's config file, or a line "STAMP PATH" for each hook. */
#define OLD_BASE "base"

enum {
    CONFIG_LIMIT = 16 << 20,
    HOOK_FILE_LIMIT = 2000,
    HOOK_BYTE_LIMIT = 256 << 20,
    STALE_LOCK_MS = 10000,
};

struct hooks {
    struct pool *pool;
    struct folder_copy folder;
    const char *old;
    uint64_t count, bytes;
    struct stamps stamps;
};

const char *git_copy_path(struct pool *pool, const struct plan *plan, const char *path,
                          bool is_folder)
{
    return pool_printf(pool, "%s/git/%s/copy%s", plan->private, text_hash(pool, path),
                       is_folder ? "" : "/config");
}

/* Git needs its config file, so one that the host has just removed counts as empty, and one that
 * the command has removed comes back. */
static int renew_config(struct pool *pool, const struct store *store, const char *path,
                        const char *host, const char *old)
{
    AUTO_VERSION struct version now = NO_VERSION;
    AUTO_FD int dir = store_make_folder(store, path_parent(pool, path));
    const char *name = base_name(pool, store, path);
    if (dir < 0 || version_open(host, &now) < 0)
        return -1;
    if (!S_ISREG(now.mode)) {
        version_close(&now);
        now = version_of_text("", S_IFREG | 0644);
    }
    AUTO_VERSION struct version base = version_of_text(old ? old : "", now.mode);
    errno = EFBIG;
    if (now.size > CONFIG_LIMIT || (old && version_save(store->bases, name, &base, true) < 0))
        return -1;
    /* A git that was killed leaves its lock, in a place where nobody would look for it. */
    struct stamp lock = stamp_at(dir, "config.lock", AT_SYMLINK_NOFOLLOW);
    if (lock.mode && stamp_age_ms(lock) > STALE_LOCK_MS)
        (void)tree_discard(dir, "config.lock");
    if (!S_ISREG(stamp_at(dir, "config", AT_SYMLINK_NOFOLLOW).mode))
        (void)unlinkat(store->bases, name, 0);
    return copy_renew(store, &(struct copy){path, host, .is_git_config = true}, &now);
}

static int check_hook(const struct folder_entry *e)
{
    struct hooks *h = e->context;
    struct stamp stamp = stamp_from(&e->at->stat);
    AUTO_VERSION struct version host = NO_VERSION;
    if (e->at->leaving)
        return 0;
    stamps_add(&h->stamps, e);
    /* A thousand submodules have 14,000 samples, which nothing runs. */
    if (e->at->depth == 1 && has_suffix(e->name, ".sample") &&
        strstr(h->folder.host, "/modules/")) {
        vec_push(h->pool, &h->folder.skipped, pool_strdup(h->pool, e->name));
        return TREE_SKIP;
    }
    /* What an earlier release had copied counts as changed inside only. */
    if (h->old &&
        (stamp_at(AT_FDCWD, e->path, AT_SYMLINK_NOFOLLOW).mode ||
         strstr(h->old, pool_printf(e->pool, "%s %s",
                                    S_ISDIR(stamp.mode) ? "folder" : stamp_text(e->pool, stamp),
                                    e->name))) &&
        (version_open(e->host, &host) < 0 ||
         version_save(h->folder.store.bases, entry_base(e), &host, true) < 0))
        return -1;
    h->bytes += stamp.size;
    errno = EFBIG;
    return ++h->count > HOOK_FILE_LIMIT || h->bytes > HOOK_BYTE_LIMIT ? -1 : 0;
}

static int renew_hooks(struct pool *pool, const struct store *store, const char *path,
                       const char *host, const char *old)
{
    struct hooks h = {pool, {*store, path, host, host}, old};
    struct folder_entry top = folder_entry(&h.folder, pool, "");
    AUTO_FD int dir = store_make_folder(store, path);
    return dir < 0 || entry_walk(&top, host, check_hook, &h) < 0
               ? -1
               : entry_renew_whole(&top, h.stamps);
}

static const char *folder_above(struct pool *pool, const char *path, int levels)
{
    return levels ? folder_above(pool, path_parent(pool, path), levels - 1) : path;
}

int git_copy_change_host(struct pool *pool, const char *copy, const char *host, bool is_folder,
                         void (*change)(void *context), void *context, struct error *err)
{
    const char *top = folder_above(pool, copy, is_folder ? 1 : 2),
               *old_base = path_join(pool, top, OLD_BASE);
    /* The top is private/KEY/AGENT/git/HASH in the state folder. */
    AUTO_STORE struct store store = store_in(pool, folder_above(pool, top, 5),
                                             path_join(pool, path_parent(pool, top), "store"));
    __auto_type renew = is_folder ? renew_hooks : renew_config;
    if (store_open(&store, err) < 0)
        return -1;
    const char *old = read_file(pool, AT_FDCWD, old_base, CONFIG_LIMIT);
    if (renew(pool, &store, copy, host, old) < 0)
        return errno == EFBIG && is_folder ? fail(err, "it holds more than 2,000 files or 256 MiB")
                                           : fail(err, "cannot copy it to %s: %m", copy);
    if (old)
        (void)unlink(old_base);
    if (!change)
        return 0;
    change(context);
    store.only_records = true;
    return renew(pool, &store, copy, host, NULL) < 0
               ? fail(err, "cannot write in %s: %m", store.path)
               : 0;
}

int git_copy_renew(struct pool *pool, const char *copy, const char *host, bool is_folder,
                   struct error *err)
{
    return git_copy_change_host(pool, copy, host, is_folder, NULL, NULL, err);
}

void git_copies_prepare(const struct plan *plan, struct mount_source *sources)
{
    const struct mount *rows = plan->layout.mounts.items;
    bool warned = false;
    vec_each (row, &plan->layout.mounts) {
        AUTO_POOL struct pool pool = {0};
        struct error err;
        if (!(row->rule->flags & RULE_GIT) ||
            (row->kind != MOUNT_PRIVATE && row->kind != MOUNT_REDIRECT) ||
            same(row->source, row->path) ||
            git_copy_renew(&pool, row->source, row->path, row->is_folder, &err) == 0)
            continue;
        if (!warned)
            report_warning("%s is read-only instead of private, because %s", row->path, err.text);
        warned = true;
        sources[row - rows].path = NULL;
        if (row->kind == MOUNT_REDIRECT)
            sources[layout_mount_at(&plan->layout, row->source) - rows].path = NULL;
    }
}
