/* A config file is merged by key, and a hooks folder by file: what the host has changed since the
 * base wins, and the rest of the copy stays. The base is written last, so a renewal that is cut
 * short is done again. */
#include "copies/git_copies.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stamp.h"
#include "base/text.h"
#include "base/tree.h"
#include "copies/git_merge.h"
#include "git/files.h"

enum {
    CONFIG_LIMIT = 16 << 20,
    HOOK_FILE_LIMIT = 2000,
    HOOK_BYTE_LIMIT = 256 << 20,
    STALE_LOCK_SECONDS = 10,
};

struct renewal {
    struct pool *pool;
    const char *host;
    const char *base; /* or NULL */
    int copy;
    strings lines; /* "STAMP PATH" for each of the host's hooks, parents first */
    uint64_t bytes;
};

const char *git_copy_path(struct pool *pool, const struct plan *plan, const char *path,
                          bool is_folder)
{
    return pool_printf(pool, "%s/git/%s/copy%s", plan->private, text_hash(pool, path),
                       is_folder ? "" : "/config");
}

/* A git that was killed leaves its lock, in a place where nobody would look for it. */
static void remove_stale_lock(int copy)
{
    struct stat st;
    if (fstatat(copy, "config.lock", &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        st.st_ctime + STALE_LOCK_SECONDS < time(NULL))
        (void)tree_remove(copy, "config.lock", &(uint64_t){0}, NULL);
}

/* These two return the new base, or NULL with errno set. What the host has just removed counts as
 * empty. */
static const char *renew_config(struct renewal *r)
{
    buffer host = {0}, own = {0};
    struct stat st;
    if (git_file_load(r->pool, r->host, CONFIG_LIMIT, &host) < 0 && errno != ENOENT)
        return NULL;
    remove_stale_lock(r->copy);
    bool has_copy =
        r->base && fstatat(r->copy, "config", &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode);
    if (has_copy && same(r->base, buffer_text(&host)))
        return r->base;
    AUTO_FD int fd = has_copy ? open_beneath(r->copy, "config", O_RDONLY | O_NONBLOCK) : -1;
    const char *merged = buffer_text(&host);
    if (fd >= 0 && fd_read_all(r->pool, fd, CONFIG_LIMIT, &own) == 0)
        merged = git_config_merge(r->pool, r->base, buffer_text(&host), buffer_text(&own));
    if (!has_copy)
        (void)tree_remove(r->copy, "config", &(uint64_t){0}, NULL);
    return file_put(r->copy, "config", -1, merged, 0644) < 0 ? NULL : buffer_text(&host);
}

/* A thousand submodules have 14,000 samples, which nothing runs. */
static int list_hook(const struct tree_entry *entry, void *context)
{
    struct renewal *r = context;
    const struct statx *st = &entry->stat;
    if (!entry->depth || entry->leaving || strchr(entry->name, '\n') ||
        (has_suffix(entry->name, ".sample") && strstr(r->host, "/modules/")))
        return entry->depth && !entry->leaving ? TREE_SKIP : 0;
    vec_push(r->pool, &r->lines,
             pool_printf(r->pool, "%s %s",
                         S_ISDIR(st->stx_mode) ? "folder" : stamp_text(r->pool, stamp_from(st)),
                         entry->path));
    r->bytes += st->stx_size;
    errno = EFBIG;
    return r->lines.count > HOOK_FILE_LIMIT || r->bytes > HOOK_BYTE_LIMIT ? -1 : 0;
}

/* Takes the line's path out of the copy and, with `host`, puts the host's there. A path whose
 * folder the command has removed stays out. */
static int replace_hook(struct renewal *r, const char *line, int host)
{
    const char *path = line + strcspn(line, " ") + 1, *name = path_name(path);
    const char *above = name > path ? path_parent(r->pool, path) : ".";
    AUTO_FD int into = open_beneath(r->copy, above, O_PATH | O_DIRECTORY);
    AUTO_FD int from = host < 0 ? -1 : open_beneath(host, above, O_PATH | O_DIRECTORY);
    if (into < 0)
        return 0;
    if (from >= 0 && after_prefix(line, "folder "))
        return mkdirat(into, name, 0755) < 0 && errno != EEXIST ? -1 : 0;
    (void)tree_remove(into, name, &(uint64_t){0}, NULL);
    return from >= 0 && tree_copy(from, name, into, NULL) < 0 && errno != ENOENT ? -1 : 0;
}

static const char *renew_hooks(struct renewal *r)
{
    AUTO_FD int host = open_direct(AT_FDCWD, r->host, O_PATH | O_DIRECTORY);
    if ((host < 0 || tree_walk(host, ".", &(struct tree_walk){list_hook, r}) < 0) &&
        errno != ENOENT)
        return NULL;
    const char *now = text_join(r->pool, &r->lines, "\n");
    if (r->base && same(r->base, now))
        return r->base;
    strings old = text_split(r->pool, r->base ? r->base : "", '\n'),
            new = text_split(r->pool, now, '\n');
    vec_sort(&old, compare_strings);
    vec_sort(&new, compare_strings);
    vec_each (line, &old)
        if (!sorted_contain(&new, *line) && strchr(*line, ' '))
            (void)replace_hook(r, *line, -1);
    vec_each (line, &r->lines)
        if (!sorted_contain(&old, *line) && replace_hook(r, *line, host) < 0)
            return NULL;
    return now;
}

int git_copy_renew(struct pool *pool, const char *copy, const char *host, bool is_folder,
                   struct error *err)
{
    const char *folder = is_folder ? copy : path_parent(pool, copy);
    AUTO_FOLDER struct folder made = NO_FOLDER;
    if (folder_make_path(pool, folder, &made, err) < 0)
        return -1;
    AUTO_FD int store = open_direct(AT_FDCWD, path_parent(pool, folder), O_RDONLY | O_DIRECTORY);
    if (store < 0 || TEMP_FAILURE_RETRY(flock(store, LOCK_EX)) < 0)
        return fail(err, "cannot lock %s: %m", folder);
    fd_give_owner(made.fd, S_IRWXU);
    struct renewal r = {pool, host, read_file(pool, store, "base", CONFIG_LIMIT), made.fd};
    const char *base = is_folder ? renew_hooks(&r) : renew_config(&r);
    if (!base && errno == EFBIG && is_folder)
        return fail(err, "it holds more than 2,000 files or 256 MiB");
    if (!base || (base != r.base && file_put(store, "base", -1, base, 0600) < 0))
        return fail(err, "cannot copy it to %s: %m", folder);
    return 0;
}

static bool is_copy(const struct mount *row)
{
    return (row->rule->flags & RULE_GIT) &&
           (row->kind == MOUNT_PRIVATE || row->kind == MOUNT_REDIRECT);
}

void git_copies_prepare(struct pool *pool, const struct plan *plan, struct mount_source *sources)
{
    const struct mount *rows = plan->layout.mounts.items;
    bool warned = false;
    vec_each (row, &plan->layout.mounts) {
        AUTO_POOL struct pool scratch = {0};
        struct error err;
        if (!is_copy(row) || same(row->source, row->path) ||
            git_copy_renew(&scratch, row->source, row->path, row->is_folder, &err) == 0)
            continue;
        if (!warned)
            report_warning("%s is read-only instead of private, because %s", row->path, err.text);
        warned = true;
        sources[row - rows].path = NULL;
        if (row->kind == MOUNT_REDIRECT)
            sources[layout_mount_at(&plan->layout, row->source) - rows].path = NULL;
    }
}
