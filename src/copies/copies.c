/* A copy is kept in the private home if it lies there, and else in the plan's private folder:
 *
 *   files/PATH      a file, or the folder that lets one be renamed over
 *   folders/PATH    what runs have changed in a folder
 *   changes/HASH    what running ones are changing in it; see copies/layers.h
 *   stamps/HASH.ID  an empty file that says which version of the host's a copy started from
 *
 * A file with no stamp was there before any rule, and is left alone. The command can change all
 * but the stamps, so no link is followed. */
#include "copies/copies.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "copies/git_copies.h"
#include "plan/layout.h"
#include "sandbox/mountpoint.h"

struct maker {
    struct pool *pool;
    const struct plan *plan;
    struct mount_source *sources;
    struct copies *copies;
    struct folder stamps; /* locked, so that one run at a time renews the copies */
    strings stamped;      /* the names in it */
    struct error *err;
};

struct store {
    const char *root, *below; /* the root is crewrt's own, and what is below it is hostile */
};

static const struct mount *ground_of(const struct plan *plan, const struct mount *row)
{
    return mount_ground(&plan->layout, &plan->layout.mounts.items[row->parent]);
}

/* A home for one run is in memory, so its files wait here to be copied in. */
static const char *home_folder(const struct maker *m)
{
    const struct plan *plan = m->plan;
    return plan->home_source ? plan->home_source : path_join(m->pool, plan->private, "home");
}

/* Where the copy at `path` is kept, if it lies in the mount `in`. */
static struct store store_of(const struct maker *m, const struct mount *in, const char *path,
                             bool is_overlay)
{
    for (; in->kind == MOUNT_PRIVATE; in = ground_of(m->plan, in))
        is_overlay = mount_is_overlay(in);
    if (in->kind == MOUNT_HOME)
        return (struct store){home_folder(m), path_below(path, in->path)};
    return (struct store){path_join(m->pool, m->plan->private, is_overlay ? "folders" : "files"),
                          path + 1};
}

/* The last command may have left its folders with any mode. */
static void open_folders_above(const struct maker *m, struct store store)
{
    strings names = text_split(m->pool, store.below, '/');
    AUTO_FD int dir = open_direct(AT_FDCWD, store.root, O_PATH | O_DIRECTORY);
    for (size_t i = 0; dir >= 0 && i + 1 < names.count; i++) {
        fd_replace(&dir, open_direct(dir, names.items[i], O_PATH | O_DIRECTORY));
        fd_give_owner(dir, 0700);
    }
}

static int make_place(struct maker *m, struct store store, mode_t type)
{
    AUTO_FOLDER struct folder root = NO_FOLDER;
    struct mountpoint point = {type, .folder_mode = 0700};
    if (folder_make_path(m->pool, store.root, &root, m->err) < 0)
        return -1;
    if (mountpoint_make(m->pool, root.fd, store.below, &point) < 0)
        return fail(m->err, "cannot make %s/%s: %m", store.root, store.below);
    if (point.displaced)
        report_warning("something else stood in the way of the private copy %s/%s, and is now "
                       "named %s",
                       store.root, store.below, point.displaced);
    return 0;
}

/* The start of the name of a copy's stamp. */
static const char *stamp_prefix(const struct maker *m, const char *path)
{
    return pool_printf(m->pool, "%s.", text_hash(m->pool, path_below(path, m->plan->facts->state)));
}

static const char *find_stamp(const struct maker *m, const char *prefix)
{
    vec_each (name, &m->stamped)
        if (after_prefix(*name, prefix))
            return *name;
    return NULL;
}

/* `had` is NULL for the first. */
static int restamp(const struct maker *m, const char *had, const char *stamp)
{
    int dir = m->stamps.fd;
    return had ? renameat(dir, had, dir, stamp) : mknodat(dir, stamp, S_IFREG | 0600, 0);
}

static int write_copy(const struct maker *m, const struct rule *rule, const char *path)
{
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(m->pool, path), O_PATH | O_DIRECTORY);
    AUTO_FD int in =
        rule->contents ? -1 : open_direct(AT_FDCWD, rule->text, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (dir < 0 || (!rule->contents && in < 0))
        return -1;
    return file_put(dir, path_name(path), in, rule->contents, (rule->at.mode & 0777) | 0600);
}

/* Its mode is 0 if there is none. */
static struct stat stat_copy(const struct maker *m, struct store store, const char *path)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    struct stat st;
    if (fd < 0 && errno == EACCES) {
        open_folders_above(m, store);
        fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    }
    return fd >= 0 && fstat(fd, &st) == 0 ? st : (struct stat){0};
}

/* Whether a file in the home is just as the skeleton gave it, so that none of it is the command's.
 */
static bool is_from_skeleton(const struct maker *m, struct store store, const char *path)
{
    if (!m->plan->skeleton || !same(store.root, home_folder(m)))
        return false;
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    const char *given =
        read_file(m->pool, AT_FDCWD, path_join(m->pool, m->plan->skeleton, store.below), 1 << 20);
    buffer own;
    return given && fd >= 0 && fd_read_all(m->pool, fd, 1 << 20, &own) == 0 &&
           own.count == strlen(given) && same(buffer_text(&own), given);
}

/* An empty file with no stamp is a mount point that an earlier run left. A stamp with no version
 * comes first, so that a copy is never taken for the command's own file. */
static int renew_file(struct maker *m, const struct rule *rule, struct store store)
{
    const char *path = path_join(m->pool, store.root, store.below);
    const char *prefix = stamp_prefix(m, path), *had = find_stamp(m, prefix);
    struct stat host, st = stat_copy(m, store, path);
    if (!rule->contents && lstat(rule->text, &host) < 0)
        return fail(m->err, "cannot examine %s: %m", rule->text);
    const char *version = rule->contents ? rule->contents : changes_stamp(m->pool, &host);
    const char *stamp = pool_printf(m->pool, "%s%s", prefix, text_hash(m->pool, version));
    if (S_ISREG(st.st_mode) &&
        (had ? same(had, stamp) : st.st_size > 0 && !is_from_skeleton(m, store, path)))
        return 0;
    open_folders_above(m, store);
    if (!S_ISLNK(st.st_mode) && make_place(m, store, S_IFREG) < 0)
        return -1;
    if (restamp(m, had, prefix) < 0 || write_copy(m, rule, path) < 0 ||
        restamp(m, prefix, stamp) < 0)
        return fail(m->err, "cannot make a private copy of %s in %s: %m", rule->text, store.root);
    /* Two rules can share a copy, as when passwd names a second home. */
    return dir_list(m->pool, m->stamps.fd, ".", &m->stamped) < 0
               ? fail(m->err, "cannot list %s: %m", m->stamps.path)
               : 0;
}

/* The host's file is gone or hidden now, so the copy that was made of it goes too. */
static void retire_file(const struct maker *m, const struct rule *rule)
{
    const struct layout *layout = &m->plan->layout;
    const struct mount *in = mount_ground(layout, layout_mount_at(layout, rule->at.path));
    if (!m->stamped.count || layout_row(layout, rule->at.path, MOUNT_COPY) ||
        same(in->path, rule->at.path))
        return;
    struct store store = store_of(m, in, rule->at.path, false);
    const char *path = path_join(m->pool, store.root, store.below);
    const char *stamp = find_stamp(m, stamp_prefix(m, path));
    if (!stamp)
        return;
    open_folders_above(m, store);
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(m->pool, path), O_PATH | O_DIRECTORY);
    if (dir < 0 || unlinkat(dir, path_name(path), 0) == 0 || errno == ENOENT || errno == EISDIR)
        (void)unlinkat(m->stamps.fd, stamp, 0);
}

/* In an overlay the copy gets a name in the run's own layer too. Other runs can remove it from the
 * kept one, which would uncover the host's file. */
static int link_into_layer(struct maker *m, const struct mount *row, const char *path)
{
    const struct mount *in = ground_of(m->plan, row);
    struct store upper = {m->sources[in - m->plan->layout.mounts.items].path,
                          path_below(row->path, in->path)};
    if (make_place(m, upper, S_IFREG) < 0)
        return -1;
    const char *name = path_join(m->pool, upper.root, upper.below);
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(m->pool, path), O_PATH | O_DIRECTORY);
    if (dir < 0 || unlink(name) < 0 || linkat(dir, path_name(path), AT_FDCWD, name, 0) < 0)
        return fail(m->err, "cannot link %s: %m", path);
    return 0;
}

static int copy_skeleton(struct maker *m, const struct mount *row, const char *kept)
{
    const char *below = path_below(row->path, m->plan->facts->home.path);
    if (!m->plan->skeleton || m->plan->home_source || !below)
        return 0;
    AUTO_FD int from =
        open_direct(AT_FDCWD, path_join(m->pool, m->plan->skeleton, below), O_PATH | O_DIRECTORY);
    AUTO_FD int into = open_direct(AT_FDCWD, kept, O_PATH | O_DIRECTORY);
    if (from >= 0 && (into < 0 || tree_copy(from, ".", into, NULL) < 0))
        return fail(m->err, "cannot copy the skeleton's %s: %m", below);
    return 0;
}

static int prepare_overlay(struct maker *m, const struct mount *row, struct store store,
                           struct mount_source *source)
{
    const struct plan *plan = m->plan;
    bool for_run = row->rule->flags & RULE_FOR_RUN;
    const char *top = for_run ? plan->private_for_run : plan->private;
    if (for_run)
        store = (struct store){path_join(m->pool, top, "folders"), row->path + 1};
    struct changes changes = {row->text, path_join(m->pool, store.root, store.below),
                              .lasts = !same(top, plan->private_for_run)};
    const char *folder = pool_printf(m->pool, "%s/changes/%s", top, text_hash(m->pool, row->path));
    if (make_place(m, store, S_IFDIR) < 0 || copy_skeleton(m, row, changes.kept) < 0 ||
        changes_begin(m->pool, folder, plan->run, &changes, m->err) < 0)
        return -1;
    vec_push(m->pool, &m->copies->folders, changes);
    *source = (struct mount_source){changes.upper, changes.kept, changes.work};
    return 0;
}

static int prepare_row(struct maker *m, const struct mount *row)
{
    const struct mount *in = ground_of(m->plan, row);
    struct mount_source *source = &m->sources[row - m->plan->layout.mounts.items];
    struct store store = store_of(m, in, row->path, mount_is_overlay(row));
    const char *path = path_join(m->pool, store.root, store.below);
    if (in->kind == MOUNT_HOME && !in->source)
        m->sources[in - m->plan->layout.mounts.items].lower = home_folder(m);
    if (row->is_folder)
        open_folders_above(m, store);
    if (mount_is_overlay(row))
        return prepare_overlay(m, row, store, source);
    if (row->is_folder ? make_place(m, store, S_IFDIR) : renew_file(m, row->rule, store))
        return -1;
    bool in_overlay = mount_is_overlay(in);
    *source = (struct mount_source){row->kind == MOUNT_PRIVATE || in_overlay ? path : NULL};
    return in_overlay ? link_into_layer(m, row, path) : 0;
}

static bool is_copy(const struct mount *row)
{
    return (row->kind == MOUNT_PRIVATE || row->kind == MOUNT_COPY) &&
           !(row->rule->flags & RULE_GIT);
}

int copies_prepare(struct pool *pool, const struct plan *plan, struct mount_source *sources,
                   struct copies *copies, struct error *err)
{
    AUTO_FOLDER struct folder stamps = NO_FOLDER;
    const char *path = path_join(pool, plan->private, "stamps");
    bool needed = false;
    git_copies_prepare(pool, plan, sources);
    vec_each (row, &plan->layout.mounts)
        needed |= is_copy(row);
    if (needed && folder_make_path(pool, path, &stamps, err) < 0)
        return -1;
    fd_replace(&stamps.fd, open_direct(AT_FDCWD, path, O_RDONLY | O_DIRECTORY));
    if (stamps.fd < 0 && errno == ENOENT && !needed)
        return 0;
    struct maker m = {pool, plan, sources, copies, {stamps.fd, path}, .err = err};
    if (stamps.fd < 0 || TEMP_FAILURE_RETRY(flock(stamps.fd, LOCK_EX)) < 0 ||
        dir_list(pool, stamps.fd, ".", &m.stamped) < 0)
        return fail(err, "cannot use %s: %m", path);

    vec_each (rule, &plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE &&
            (rule->at.presence == PATH_MISSING || (rule->flags & RULE_WITHHELD)))
            retire_file(&m, rule);
    vec_each (row, &plan->layout.mounts)
        if (is_copy(row) && prepare_row(&m, row) < 0)
            return fail_within(err, "%s: ", origin_text(pool, &row->rule->origin));
    return 0;
}

void copies_tidy(const struct copies *copies)
{
    vec_each (changes, &copies->folders)
        changes_tidy(changes);
}

void copies_close(struct copies *copies)
{
    vec_each (changes, &copies->folders)
        changes_end(changes);
    copies->folders.count = 0;
}
