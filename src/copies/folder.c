/* In a layer only what runs have changed is looked at, so the size of the host's folder does not
 * matter. Where the layer hides the host's entries, it holds a whole copy of those that remain. */
#include "copies/folder.h"

#include <errno.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"

struct walk {
    const char *from;
    int (*visit)(void *context, struct pool *pool, const char *name,
                 const struct tree_entry *entry);
    void *context;
};

static int visit_named(const struct tree_entry *entry, void *context)
{
    const struct walk *walk = context;
    AUTO_POOL struct pool pool = {0};
    const char *name =
        *walk->from ? pool_printf(&pool, "%s/%s", walk->from, entry->path) : entry->path;
    return entry->depth ? walk->visit(walk->context, &pool, name, entry) : 0;
}

int folder_walk(const char *top, const char *from, bool unlock,
                int (*visit)(void *context, struct pool *pool, const char *name,
                             const struct tree_entry *entry),
                void *context)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int dir = open_direct(AT_FDCWD, path_join(&pool, top, from), O_PATH | O_DIRECTORY);
    if (dir < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    if (unlock)
        fd_give_owner(dir, 0700);
    return tree_walk(
        dir, ".", &(struct tree_walk){visit_named, &(struct walk){from, visit, context}, unlock});
}

bool is_opaque(const char *path)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW | O_DIRECTORY);
    char mark = 0;
    if (fd < 0)
        return errno == ENOTDIR || errno == ELOOP;
    fd_give_owner(fd, 0700);
    return getxattr(fd_path(fd).text, OPAQUE, &mark, 1) == 1 && mark == 'y';
}

bool folder_hides(const struct folder_copy *folder, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    return is_opaque(path_join(&pool, folder->path, name)) || folder_hides_above(folder, name);
}

bool folder_hides_above(const struct folder_copy *folder, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    return !folder->store.layer ||
           (strchr(name, '/') && folder_hides(folder, path_parent(&pool, name)));
}

void stamps_add(struct pool *pool, struct stamps *stamps, const char *name,
                const struct tree_entry *entry)
{
    struct stamp stamp = stamp_from(&entry->stat);
    const char *line = pool_printf(pool, "%s %s\n", stamp_text(pool, stamp), name);
    buffer_add(pool, &stamps->text, line, strlen(line));
    stamps->is_fresh |= stamp_is_fresh(stamp);
}

static const char *stamps_name(struct pool *pool, const struct store *store, const char *path)
{
    return pool_printf(pool, "%s.stamps", base_name(pool, store, path));
}

bool stamps_are_known(const struct store *store, const char *path, const struct stamps *stamps)
{
    AUTO_POOL struct pool pool = {0};
    const char *had = read_link(&pool, store->bases, stamps_name(&pool, store, path));
    if (had && stamps && same(had, text_hash(&pool, buffer_text(&stamps->text))))
        return true;
    (void)unlinkat(store->bases, stamps_name(&pool, store, path), 0);
    return false;
}

void stamps_remember(const struct store *store, const char *path, const struct stamps *stamps)
{
    AUTO_POOL struct pool pool = {0};
    if (!stamps->is_fresh)
        (void)!symlinkat(text_hash(&pool, buffer_text(&stamps->text)), store->bases,
                         stamps_name(&pool, store, path));
}

/* One entry that fails does not hold up the others. Returns the mode of the host's. */
static mode_t renew_entry(const struct folder_copy *folder, struct pool *pool, const char *name)
{
    AUTO_VERSION struct version host = NO_VERSION;
    struct copy copy = {path_join(pool, folder->path, name), path_join(pool, folder->shown, name),
                        .shows_through = !folder_hides_above(folder, name)};
    if (version_open(path_join(pool, folder->host, name), &host) < 0)
        return S_IFREG;
    bool is_plain = !host.mode || S_ISREG(host.mode) || S_ISDIR(host.mode) || S_ISLNK(host.mode);
    if (is_plain && copy_renew(&folder->store, &copy, &host) < 0)
        report_warning("cannot bring your changes into the private %s: %m", copy.shown);
    return host.mode;
}

static int renew_hidden(void *context, struct pool *pool, const char *name,
                        const struct tree_entry *entry)
{
    const struct folder_copy *folder = context;
    if (entry->leaving || sorted_contain(&folder->skipped, name))
        return TREE_SKIP;
    renew_entry(folder, pool, name);
    return 0;
}

struct stamp_walk {
    struct pool pool;
    struct stamps stamps;
};

static int list_stamp(void *context, struct pool *pool, const char *name,
                      const struct tree_entry *entry)
{
    struct stamp_walk *list = context;
    (void)pool;
    stamps_add(&list->pool, &list->stamps, name, entry);
    return 0;
}

static int renew_kept(void *context, struct pool *pool, const char *name,
                      const struct tree_entry *entry);

/* Renews all below an entry that hides the host's folder. */
static int renew_whole(const struct folder_copy *folder, const char *name)
{
    if (folder_walk(folder->host, name, false, renew_hidden, (void *)folder) < 0)
        return -1;
    return folder_walk(folder->path, name, true, renew_kept, (void *)folder);
}

/* A toolchain that was replaced inside is large, so only its stamps are read at each start. */
static int renew_if_changed(const struct folder_copy *folder, const char *name, const char *path)
{
    struct stamp_walk list = {0};
    int result = folder_walk(folder->host, name, false, list_stamp, &list);
    if (result == 0 && !stamps_are_known(&folder->store, path, &list.stamps) &&
        (result = renew_whole(folder, name)) == 0)
        stamps_remember(&folder->store, path, &list.stamps);
    pool_release(&list.pool);
    return result < 0 ? -1 : TREE_SKIP;
}

/* A folder that the host never had is not entered, so a toolchain installed inside costs nothing.
 * One that the host has removed is renewed after its entries. */
static int renew_kept(void *context, struct pool *pool, const char *name,
                      const struct tree_entry *entry)
{
    const struct folder_copy *folder = context;
    AUTO_VERSION struct version base = NO_VERSION, host = NO_VERSION;
    const char *path = path_join(pool, folder->path, name);
    bool is_folder = S_ISDIR(entry->stat.stx_mode);
    if (sorted_contain(&folder->skipped, name))
        return TREE_SKIP;
    if (is_folder && !entry->leaving &&
        record_load(folder->store.bases, base_name(pool, &folder->store, path), &base) &&
        S_ISDIR(base.mode) && version_open(path_join(pool, folder->host, name), &host) == 0 &&
        !S_ISDIR(host.mode))
        return 0;
    mode_t mode = renew_entry(folder, pool, name);
    bool hidden_above = folder_hides_above(folder, name);
    /* A whiteout that hides nothing would show in the folder's listing. */
    if (S_ISCHR(entry->stat.stx_mode) && (!mode || hidden_above) && is_opaque(path) &&
        version_open(path, &host) == 0 && host.is_whiteout)
        (void)unlinkat(entry->dir, entry->name, 0);
    if (!S_ISDIR(mode) || entry->leaving)
        return TREE_SKIP;
    return hidden_above || !is_opaque(path) ? 0 : renew_if_changed(folder, name, path);
}

int folder_renew(const struct folder_copy *folder)
{
    return folder->store.layer ? folder_walk(folder->path, "", true, renew_kept, (void *)folder)
                               : renew_whole(folder, "");
}
