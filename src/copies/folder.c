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

struct entry_walker {
    const struct folder_entry *from;
    folder_visitor *visit;
    void *context;
};

struct folder_entry folder_entry(const struct folder_copy *folder, struct pool *pool,
                                 const char *name)
{
    return (struct folder_entry){folder, pool, name, path_join(pool, folder->path, name),
                                 path_join(pool, folder->host, name)};
}

const char *entry_base(const struct folder_entry *e)
{
    return base_name(e->pool, &e->folder->store, e->path);
}

const char *entry_shown(const struct folder_entry *e)
{
    return path_join(e->pool, e->folder->shown, e->name);
}

static int visit_entry(const struct tree_entry *at, void *context)
{
    const struct entry_walker *w = context;
    AUTO_POOL struct pool pool = {0};
    const char *name =
        *w->from->name ? pool_printf(&pool, "%s/%s", w->from->name, at->path) : at->path;
    if (!at->depth)
        return 0;
    struct folder_entry entry = folder_entry(w->from->folder, &pool, name);
    entry.at = at;
    entry.context = w->context;
    return w->visit(&entry);
}

int entry_walk(const struct folder_entry *from, const char *top, folder_visitor *visit,
               void *context)
{
    bool unlock = top != from->folder->host;
    AUTO_FD int dir =
        open_direct(AT_FDCWD, path_join(from->pool, top, from->name), O_PATH | O_DIRECTORY);
    if (dir < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    if (unlock)
        fd_give_owner(dir, 0700);
    return tree_walk(
        dir, ".",
        &(struct tree_walk){visit_entry, &(struct entry_walker){from, visit, context}, unlock});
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

bool entry_is_hidden(const struct folder_entry *e)
{
    bool is_hidden = !e->folder->store.is_layer;
    for (const char *name = e->name; !is_hidden && strchr(name, '/');)
        is_hidden =
            is_opaque(path_join(e->pool, e->folder->path, name = path_parent(e->pool, name)));
    return is_hidden;
}

void stamps_add(struct stamps *stamps, const struct folder_entry *e)
{
    struct stamp stamp = stamp_from(&e->at->stat);
    const uint64_t numbers[] = {stamp.inode, stamp.size, (uint64_t)stamp.changed};
    stamps->digest =
        hash_add(hash_add(stamps->digest, numbers, sizeof(numbers)), e->name, strlen(e->name));
    stamps->is_fresh |= stamp_is_fresh(stamp);
}

bool stamps_are_known(const struct folder_entry *top, struct stamps stamps)
{
    AUTO_VERSION struct version base = NO_VERSION;
    return version_load(top->folder->store.bases, entry_base(top), &base) && *base.stamp &&
           base.digest == ~stamps.digest;
}

int stamps_remember(const struct folder_entry *top, struct stamps stamps)
{
    struct version base = {S_IFDIR, 0, ~stamps.digest, {stamps.is_fresh ? '\0' : '+'}, .fd = -1};
    return version_save(top->folder->store.bases, entry_base(top), &base, false);
}

/* A failure is only reported, so that the other entries go on. Returns the host's entry's mode. */
static mode_t renew_entry(const struct folder_entry *e)
{
    AUTO_VERSION struct version host = NO_VERSION;
    struct copy copy = {e->path, entry_shown(e), .shows_through = !entry_is_hidden(e)};
    if (version_open(e->host, &host) < 0)
        return S_IFREG;
    bool is_plain = !host.mode || S_ISREG(host.mode) || S_ISDIR(host.mode) || S_ISLNK(host.mode);
    if (is_plain && copy_renew(&e->folder->store, &copy, &host) < 0)
        report_warning("cannot bring your changes into the private %s: %m", copy.shown);
    return host.mode;
}

static int renew_hidden(const struct folder_entry *e)
{
    if (e->at->leaving || sorted_contain(&e->folder->skipped, e->name))
        return TREE_SKIP;
    renew_entry(e);
    return 0;
}

static int take_stamp(const struct folder_entry *e)
{
    if (!e->at->leaving)
        stamps_add(e->context, e);
    return 0;
}

/* A folder that the host never had is not entered, so a toolchain installed inside costs nothing.
 * One that the host has removed is renewed after its entries. */
static int renew_kept(const struct folder_entry *e)
{
    AUTO_VERSION struct version base = NO_VERSION, host = NO_VERSION, own = NO_VERSION;
    if (sorted_contain(&e->folder->skipped, e->name))
        return TREE_SKIP;
    if (S_ISDIR(e->at->stat.stx_mode) && !e->at->leaving &&
        version_load(e->folder->store.bases, entry_base(e), &base) && S_ISDIR(base.mode) &&
        version_open(e->host, &host) == 0 && !S_ISDIR(host.mode))
        return 0;
    mode_t mode = renew_entry(e);
    bool is_hidden = entry_is_hidden(e);
    /* A whiteout that hides nothing would show in the folder's listing. */
    if (S_ISCHR(e->at->stat.stx_mode) && (!mode || is_hidden) && version_open(e->path, &own) == 0 &&
        own.is_whiteout)
        (void)unlinkat(e->at->dir, e->at->name, 0);
    if (!S_ISDIR(mode) || e->at->leaving)
        return TREE_SKIP;
    if (is_hidden || !is_opaque(e->path))
        return 0;
    struct stamps stamps = {0};
    if (entry_walk(e, e->folder->host, take_stamp, &stamps) < 0 || entry_renew_whole(e, stamps) < 0)
        return -1;
    return TREE_SKIP;
}

int entry_renew_whole(const struct folder_entry *top, struct stamps stamps)
{
    if (stamps_are_known(top, stamps))
        return 0;
    if (entry_walk(top, top->folder->host, renew_hidden, NULL) < 0 ||
        entry_walk(top, top->folder->path, renew_kept, NULL) < 0)
        return -1;
    return stamps_remember(top, stamps);
}

int folder_renew(const struct folder_copy *folder)
{
    AUTO_POOL struct pool pool = {0};
    return entry_walk(&(struct folder_entry){folder, &pool, ""}, folder->path, renew_kept, NULL);
}
