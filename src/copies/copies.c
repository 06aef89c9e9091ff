/* Finds where each copy of a plan is kept, and has it renewed. A copy is kept in the private home
 * if it lies there, and else in the plan's private folder:
 *
 *   files/PATH      a file, or the folder that lets one be renamed over
 *   folders/PATH    what runs have changed in a folder
 *   changes/HASH    what running ones are changing in it; see copies/layers.h
 *   git/HASH        git's config and hooks; see copies/git_copies.h
 *   bases/HASH      the host's version that a copy started from; see copies/renew.h
 *   bases/list      names the copies, for when the host's is gone and no rule names it any more
 *   clashes/        the command's versions that gave way
 *   stamps/HASH.ID  marks a copy that an earlier release made
 *
 * A home within the home, such as a draft's conversations, has such a folder beside it. */
#include "copies/copies.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stamp.h"
#include "base/text.h"
#include "base/tree.h"
#include "copies/git_copies.h"
#include "copies/layers.h"
#include "plan/layout.h"
#include "run/launch.h"
#include "sandbox/mountpoint.h"

#define LIST "list"
#define LIST_SIGN "//" /* separates the list's names; no clean path holds it */

/* The feature's part of a run. */
typedef VEC(struct run_layer) run_layers;

/* What is needed to make the copies that one private folder keeps. */
struct copy_maker {
    struct pool *pool;
    const struct plan *plan;
    struct mount_source *sources;
    struct error *err;
    const char *private;
    /* Where the home's copies are kept, and the home's path inside. */
    const char *home, *home_inside;
    struct store store;
    run_layers *layers;
    bool is_first;  /* no run of this release has used the home */
    strings listed; /* the persistent copies, relative to the store's root */
};

static const struct mount *ground_of(const struct plan *plan, const struct mount *row)
{
    return mount_backing(&plan->layout, &plan->layout.mounts.items[row->parent]);
}

static bool is_inner_home(const struct plan *plan, const struct mount *row)
{
    return row->kind == MOUNT_HOME && row->source && plan->home_source &&
           !same(row->source, plan->home_source);
}

/* Where a row's copy is kept, or NULL if it has none or belongs to another private folder. */
static const char *path_of(const struct copy_maker *m, const struct mount *row)
{
    if ((row->kind != MOUNT_PRIVATE && row->kind != MOUNT_COPY) || (row->rule->flags & RULE_GIT))
        return NULL;
    const struct mount *in = ground_of(m->plan, row);
    bool is_overlay = mount_is_overlay(row);
    for (; in->kind == MOUNT_PRIVATE; in = ground_of(m->plan, in))
        is_overlay = mount_is_overlay(in);
    if (is_inner_home(m->plan, in) ? m->home != in->source : m->private != m->plan->private)
        return NULL;
    if (in->kind == MOUNT_HOME)
        return path_join(m->pool, m->home, path_below(row->path, in->path));
    return pool_printf(m->pool, "%s/%s%s", m->private, is_overlay ? "folders" : "files", row->path);
}

static struct mount_source *source_of(const struct copy_maker *m, const struct mount *row)
{
    return &m->sources[row - m->plan->layout.mounts.items];
}

/* The private folder in whose kept layer a copy lies, or NULL. */
static const struct folder_copy *folder_of(const struct copy_maker *m, const char *path)
{
    vec_each (layer, m->layers)
        if (path_below(path, layer->kept.path))
            return &layer->kept;
    return NULL;
}

/* Makes a folder or an empty file. Whatever the command left in the way is renamed. */
static int make_place(const struct copy_maker *m, const char *path, mode_t type)
{
    AUTO_FD int there = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (there >= 0 && S_ISDIR(type))
        return 0;
    AUTO_FD int root = open_direct(AT_FDCWD, m->store.root, O_PATH | O_DIRECTORY);
    struct mountpoint point = {type, .folder_mode = 0700};
    store_give_access(&m->store, path, 0);
    if (mountpoint_make(m->pool, root, path_below(path, m->store.root), &point) < 0)
        return fail(m->err, "cannot make %s: %m", path);
    if (point.displaced)
        report_warning(
            "something else stood in the way of the private copy %s, and is now named %s", path,
            point.displaced);
    return 0;
}

/* Whether a file with no base holds changes that release 0.2.0 or 0.1.0 stored. If none of it is
 * the command's work, it becomes its own base instead: an old mount point, the skeleton's file, or
 * an earlier release's untouched scrubbed one. */
static bool is_old_file(const struct copy_maker *m, const char *path, const char *name)
{
    AUTO_VERSION struct version own = NO_VERSION, given = NO_VERSION;
    const char *in_home = path_below(path, m->home);
    strings stamps = {0};
    if (store_open_copy(&m->store, path, &own) < 0 || !S_ISREG(own.mode))
        return false;
    if (in_home && m->plan->skeleton)
        (void)version_open(path_join(m->pool, m->plan->skeleton, in_home), &given);
    given.mode = own.mode;
    bool is_untouched = !own.size || version_same(&own, &given), is_stamped = false;
    (void)dir_list(m->pool, AT_FDCWD, path_join(m->pool, m->private, "stamps"), &stamps);
    vec_each (stamp, &stamps)
        if (after_prefix(*stamp, name)) {
            const char *text = read_file(m->pool, AT_FDCWD, fd_path(own.fd).text, 1 << 20);
            is_untouched |= text && has_suffix(*stamp, text_hash(m->pool, text));
            is_stamped = true;
        }
    return !(is_untouched && version_save(m->store.bases, name, &own, false) == 0) &&
           (is_stamped || m->is_first);
}

/* Whether the copy is a regular file, or is one that the command may delete and has deleted. */
static bool is_usable_copy(const struct copy_maker *m, const struct mount *row, const char *path)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    if (fd < 0 && errno == EACCES) {
        store_give_access(&m->store, path, 0);
        fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    }
    bool is_missing = fd < 0 && errno == ENOENT;
    mode_t mode = stamp_at(fd, "", AT_EMPTY_PATH).mode;
    if (S_ISREG(mode) || row->kind != MOUNT_COPY)
        return S_ISREG(mode);
    if (!mount_is_overlay(ground_of(m->plan, row)))
        return is_missing;
    const struct folder_copy *folder = folder_of(m, path);
    if (!folder || mode)
        return folder && S_ISCHR(mode);
    struct folder_entry entry = folder_entry(folder, m->pool, path_below(path, folder->path));
    return entry_is_hidden(&entry);
}

static int renew_file(struct copy_maker *m, const struct mount *row, const char *path)
{
    AUTO_VERSION struct version host = NO_VERSION, base = NO_VERSION;
    const struct rule *rule = row->rule;
    const struct folder_copy *folder = folder_of(m, path);
    struct store store = folder ? folder->store : m->store;
    const char *name = base_name(m->pool, &store, path);
    if (rule->contents)
        host = version_of_text(rule->contents, S_IFREG | 0600 | (rule->at.mode & 0777));
    else if (version_open(rule->text, &host) < 0)
        return fail(m->err, "cannot read %s: %m", rule->text);
    host.is_whole = sorted_contain(plan_part(m->plan, &copies_feature), rule->text);
    bool had = version_load(store.bases, name, &base), afresh = !is_usable_copy(m, row, path);
    if (afresh)
        (void)unlinkat(store.bases, name, 0);
    if (afresh && make_place(m, path, S_IFREG) < 0)
        return -1;
    if (afresh || !base.mode)
        store.is_old = is_old_file(m, path, name) && !had;
    struct copy copy = {path, row->path, .is_mounted = row->kind == MOUNT_PRIVATE};
    if ((afresh || !same(host.stamp, base.stamp) || !version_same(&host, &base)) &&
        copy_renew(&store, &copy, &host) < 0)
        return fail(m->err, "cannot make a private copy of %s as %s: %m", rule->text, path);
    /* Conversations are not listed: they are many, and would slow every start. */
    if (!folder && !host.is_whole)
        vec_push(m->pool, &m->listed, path_below(path, store.root));
    return 0;
}

static bool is_withheld(const struct copy_maker *m, const char *place)
{
    vec_each (rule, &m->plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE && (rule->flags & RULE_WITHHELD) &&
            same(rule->at.path, place))
            return true;
    return false;
}

/* Retires a copy that this run has no rule for, and returns whether it was removed. If the host's
 * file is gone, that counts as a deletion. If it is only withheld, as while it cannot be scrubbed,
 * the command's changes are kept for its return. */
static bool retire(const struct copy_maker *m, const char *path)
{
    AUTO_VERSION struct version base = NO_VERSION, own = NO_VERSION;
    const char *in_home = path_below(path, m->home), *in_private = path_below(path, m->private);
    const char *place = in_home      ? path_join(m->pool, m->home_inside, in_home)
                        : in_private ? strchr(in_private, '/')
                                     : NULL;
    bool is_gone = place && access(place, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR);
    if (!place || (!is_gone && !is_withheld(m, place)) ||
        !version_load(m->store.bases, base_name(m->pool, &m->store, path), &base))
        return false;
    if (!is_gone && (S_ISDIR(base.mode) || store_open_copy(&m->store, path, &own) < 0 ||
                     !version_same(&own, &base)))
        return false;
    struct folder_copy folder = {m->store, path, place, place};
    folder.store.is_layer = true;
    return (!S_ISDIR(base.mode) || folder_renew(&folder) == 0) &&
           copy_renew(&m->store, &(struct copy){path, place}, &NO_VERSION) == 0;
}

static int retire_others(struct copy_maker *m, const char *list)
{
    vec_sort(&m->listed, compare_strings);
    const strings own = m->listed;
    for (const char *at = list, *end; at && (end = strstr(at, LIST_SIGN));
         at = end + strlen(LIST_SIGN)) {
        const char *name = pool_strndup(m->pool, at, (size_t)(end - at));
        if (*name && !sorted_contain(&own, name) &&
            !retire(m, path_join(m->pool, m->store.root, name)))
            vec_push(m->pool, &m->listed, name);
    }
    vec_sort(&m->listed, compare_strings);
    const char *now =
        pool_printf(m->pool, "%s" LIST_SIGN, text_join(m->pool, &m->listed, LIST_SIGN));
    if (!m->store.lasts || (list && same(list, now)) ||
        file_put(m->store.bases, LIST, -1, now, 0600) == 0)
        return 0;
    return fail(m->err, "cannot write in %s: %m", m->store.path);
}

/* In an overlay the copy, or its deletion, gets a name in the run's own layer too. Other runs can
 * remove it from the kept one, which would uncover the host's file. */
static int link_into_layer(struct copy_maker *m, const struct mount *row, bool deleted)
{
    const struct mount *in = ground_of(m->plan, row);
    const char *path = source_of(m, row)->path, *below = path_below(row->path, in->path);
    if (S_ISREG(stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW).mode) == deleted)
        return 0;
    AUTO_FD int dir = -1;
    while ((dir = open_direct(AT_FDCWD, path_parent(m->pool, path), O_PATH | O_DIRECTORY)) < 0 &&
           deleted && strchr(below, '/')) {
        path = path_parent(m->pool, path);
        below = path_parent(m->pool, below);
    }
    const char *name = path_join(m->pool, source_of(m, in)->path, below);
    if (make_place(m, path_parent(m->pool, name), S_IFDIR) < 0)
        return -1;
    if ((deleted ? mknod(name, S_IFCHR, 0) : linkat(dir, path_name(path), AT_FDCWD, name, 0)) < 0 &&
        errno != EEXIST)
        return fail(m->err, "cannot link %s: %m", path);
    /* If overlayfs refuses the folder, the host's file must still be covered. */
    if (deleted)
        source_of(m, row)->path = "/dev/null";
    return 0;
}

static int copy_skeleton(struct copy_maker *m, const struct mount *row, const char *kept)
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

static int prepare_overlay(struct copy_maker *m, const struct mount *row, const char *path)
{
    const struct plan *plan = m->plan;
    const char *top = row->rule->flags & RULE_FOR_RUN ? plan->private_for_run : m->private;
    if (row->rule->flags & RULE_FOR_RUN)
        path = pool_printf(m->pool, "%s/folders%s", top, row->path);
    struct run_layer layer = {
        {m->store, path, row->text, row->path},
        pool_printf(m->pool, "%s/changes/%s", top, text_hash(m->pool, row->path))};
    struct store *store = &layer.kept.store;
    store->lasts = !same(top, plan->private_for_run);
    store->is_old = !stamp_at(store->bases, base_name(m->pool, store, path), 0).mode &&
                    (m->is_first || access(layer.parent, F_OK) == 0);
    store->is_layer = true;
    const struct mount *end = plan->layout.mounts.items + plan->layout.mounts.count;
    for (const struct mount *in = row + 1; in < end && path_below(in->path, row->path); in++)
        vec_push(m->pool, &layer.kept.skipped, path_below(in->path, row->path));
    vec_sort(&layer.kept.skipped, compare_strings);
    if (make_place(m, path, S_IFDIR) < 0 || copy_skeleton(m, row, path) < 0 ||
        layer_begin(m->pool, plan->run, &layer, m->err) < 0)
        return -1;
    vec_push(m->pool, m->layers, layer);
    *source_of(m, row) = (struct mount_source){layer.upper, path, layer.work};
    if (store->lasts)
        vec_push(m->pool, &m->listed, path_below(path, store->root));
    return 0;
}

static int prepare_row(struct copy_maker *m, const struct mount *row, const char *path)
{
    const struct mount *in = ground_of(m->plan, row);
    if (in->kind == MOUNT_HOME && !in->source)
        source_of(m, in)->lower = m->home;
    if (mount_is_overlay(row))
        return prepare_overlay(m, row, path);
    *source_of(m, row) =
        (struct mount_source){row->kind == MOUNT_PRIVATE || mount_is_overlay(in) ? path : NULL};
    return row->is_folder ? make_place(m, path, S_IFDIR) : renew_file(m, row, path);
}

static int prepare_rows(struct copy_maker *m)
{
    const struct layout *layout = &m->plan->layout;
    const char *list = read_file(m->pool, m->store.bases, LIST, SIZE_MAX);
    if (!list && errno != ENOENT)
        return fail(m->err, "cannot read %s/" LIST ": %m", m->store.path);
    m->is_first = !list && m->private == m->plan->private;
    vec_each (row, &layout->mounts) {
        const char *path = path_of(m, row);
        if (path && prepare_row(m, row, path) < 0)
            return fail_within(m->err, "%s: ", origin_text(m->pool, &row->rule->origin));
    }
    for (int deleted = 0; deleted < 2; deleted++)
        vec_each (row, &layout->mounts)
            if (!row->is_folder && mount_is_overlay(ground_of(m->plan, row)) && path_of(m, row) &&
                link_into_layer(m, row, deleted) < 0)
                return -1;
    return retire_others(m, list);
}

static int prepare_home(struct launch *l, const char *private, const char *home, const char *inside)
{
    struct copy_maker m = {l->pool, l->plan, l->sources, l->err, private, home, inside};
    m.store = store_in(l->pool, l->plan->facts->state, private);
    m.layers = launch_part(l, &copies_feature);
    bool needed = m.store.lasts;
    vec_each (row, &l->plan->layout.mounts)
        needed = needed || path_of(&m, row);
    int result = !needed ? 0 : store_open(&m.store, l->err) < 0 ? -1 : prepare_rows(&m);
    store_close(&m.store);
    return result;
}

static int prepare(struct launch *l)
{
    const struct plan *plan = l->plan;
    const char *home =
        plan->home_source ? plan->home_source : path_join(l->pool, plan->private, "home");
    git_copies_prepare(plan, l->sources);
    vec_each (row, &plan->layout.mounts)
        if (is_inner_home(plan, row) &&
            prepare_home(l, pool_printf(l->pool, "%s.private", row->source), row->source,
                         row->path) < 0)
            return -1;
    return prepare_home(l, plan->private, home, plan->facts->home.path);
}

/* Removing old work folders is slow, so it is done while init builds the mounts. */
static int tidy(struct launch *l)
{
    vec_each (layer, (run_layers *)launch_part(l, &copies_feature))
        layer_tidy(layer);
    return 0;
}

static int keep_changes(struct launch *l)
{
    vec_each (layer, (run_layers *)launch_part(l, &copies_feature)) {
        struct error err;
        if (store_open(&layer->kept.store, &err) < 0)
            report_warning("%s; the next run keeps what this one changed in %s", err.text,
                           layer->kept.shown);
        else
            layer_end(layer);
        store_close(&layer->kept.store);
    }
    if (l->state.fd >= 0)
        (void)tree_discard(AT_FDCWD, l->plan->private_for_run);
    return 0;
}

const struct feature copies_feature = {
    .plan_part = PART(strings, NULL), /* see imports_find */
    .plan = {[PLAN_WANT] = plan_private,
             [PLAN_VARIABLES] = imports_set_variables,
             [PLAN_CONTENTS] = plan_copies},
    .run_part = PART(run_layers, NULL),
    .run = {[RUN_PREPARE] = prepare, [RUN_MEANWHILE] = tidy, [RUN_CLOSE] = keep_changes},
};
