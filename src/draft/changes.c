/* The base is in the order of the walk, so the two are compared in one pass. A file is read only if
 * its stamp has changed and its size has not. */
#include "draft/changes.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "draft/ignore.h"
#include "draft/path_set.h"

struct finder {
    struct changes *changes;
    struct ignore ignore;
    struct entry *next, *end; /* in the base */
};

static bool is_file_or_link(uint32_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

const char *change_name(const struct change *change)
{
    bool was = change->was && is_file_or_link(change->was->state.mode);
    if (is_file_or_link(change->now.state.mode))
        return was ? "modified" : "added";
    return was ? "deleted" : NULL;
}

/* Whether the path was asked for. An ignored one is only if it was named from the ignored part. */
static bool is_wanted(const struct changes *changes, const char *path, size_t ignored_at)
{
    ssize_t named_at = changes->named.count ? paths_cover(&changes->named, path) : 0;
    return named_at >= (ssize_t)ignored_at;
}

static void add_change(struct changes *changes, struct change change)
{
    const char *path = change.now.path;
    uint32_t now = change.now.state.mode, was = change.was ? change.was->state.mode : 0;
    bool leads_to_named = !was && S_ISDIR(now) && paths_reach_below(&changes->named, path);
    if (!leads_to_named && !is_wanted(changes, path, change.now.state.ignored_at)) {
        changes->ignored += change_name(&change) && is_wanted(changes, path, 0);
        return;
    }
    bool is_link = S_ISLNK(now) || S_ISLNK(was);
    change.now.path = pool_strdup(changes->pool, path);
    change.barred = marks_bar(&changes->marks, path, is_link);
    change.watched |= marks_watch(&changes->marks, path, is_link);
    changes->listed += change_name(&change) != NULL;
    vec_push(changes->pool, &changes->list, change);
}

/* Passes what sorts before `path`, or all that is left, and returns the entry for the path. */
static struct entry *pass_deleted(struct finder *f, const char *path)
{
    for (; f->next < f->end; f->next++) {
        int order = path ? path_compare(f->next->path, path) : -1;
        if (order >= 0)
            return order ? NULL : f->next++;
        struct entry gone = {{.ignored_at = f->next->state.ignored_at}, f->next->path, ""};
        add_change(f->changes, (struct change){gone, f->next});
    }
    return NULL;
}

static int is_unchanged(const struct changes *changes, const struct entry *was,
                        const struct entry *now)
{
    if (!was || was->state.mode != now->state.mode)
        return 0;
    if (!S_ISREG(now->state.mode))
        return same(was->target, now->target);
    if (was->state.size != now->state.size)
        return 0;
    return stamps_equal(was->state.in_draft, now->state.in_draft)
               ? 1
               : original_equals(changes->draft, was, changes->tree);
}

/* Git takes any folder with a HEAD and a few folders for a repository, and obeys its settings. */
static bool could_arm_git(const struct found *found)
{
    struct stat st;
    return (same(found->name, "HEAD") || same(found->name, "config") ||
            same(found->name, "commondir")) &&
           fstatat(found->dir, "HEAD", &st, AT_SYMLINK_NOFOLLOW) == 0;
}

static int enter_folder(struct finder *f, const struct found *found, size_t ignored_at)
{
    const struct changes *changes = f->changes;
    if (is_wanted(changes, found->path, changes->count_ignored ? 0 : ignored_at) ||
        paths_reach_below(&changes->named, found->path)) {
        ignore_enter(&f->ignore, found);
        return 0;
    }
    while (f->next < f->end && path_below(f->next->path, found->path))
        f->next++;
    return WALK_SKIP;
}

static int compare_one(const struct found *found, void *context, struct error *err)
{
    struct finder *f = context;
    struct changes *changes = f->changes;
    struct entry now = {
        {stamp_of(&found->st), .mode = mode_kept(found->st.st_mode)}, found->path, ""};
    if (!found->depth)
        return enter_folder(f, found, 0);
    if (!now.state.mode || is_git_name(found->name) || is_staging(found->path))
        return WALK_SKIP;
    struct entry *was = pass_deleted(f, found->path);
    now.state.size = S_ISREG(now.state.mode) ? found->st.st_size : 0;
    now.state.ignored_at = was ? was->state.ignored_at : (uint16_t)ignore_judge(&f->ignore, found);
    if (S_ISLNK(now.state.mode))
        now.target = read_link(changes->pool, found->dir, found->name);
    int unchanged = now.target ? is_unchanged(changes, was, &now) : -1;
    if (unchanged < 0)
        return fail(err, "cannot read %s in the draft: %m", found->path);
    if (!unchanged)
        add_change(changes, (struct change){now, was, could_arm_git(found)});
    return S_ISDIR(now.state.mode) ? enter_folder(f, found, now.state.ignored_at) : 0;
}

/* A slip in a name must not pass for a path that has no changes. */
static int check_named(const struct changes *changes, struct error *err)
{
    strings known = {0};
    for (size_t i = 0; changes->named.count && i < changes->base.count; i++)
        vec_push(changes->pool, &known, changes->base.items[i].path);
    vec_each (path, &changes->named) {
        AUTO_FD int there = open_below(changes->tree, *path, O_PATH | O_NOFOLLOW);
        if (there < 0 && !paths_reach_below(&known, *path))
            return fail(err, "the draft %s has no %s, and never had; see %s", changes->draft->name,
                        *path, changes->diff_command);
    }
    return 0;
}

int changes_find(struct changes *changes, struct error *err)
{
    const char *tree = draft_part(changes->pool, changes->draft, DRAFT_TREE);
    struct finder f = {changes, {changes->pool}};
    if ((changes->tree = open_direct(AT_FDCWD, tree, O_PATH | O_DIRECTORY)) < 0)
        return fail(err, "cannot open %s: %m", tree);
    if (manifest_read(changes->pool, changes->draft, &changes->base, err) < 0 ||
        ignore_load(&f.ignore, changes->draft, err) < 0 || check_named(changes, err) < 0)
        return -1;
    f.next = changes->base.items;
    f.end = f.next ? f.next + changes->base.count : NULL;
    const struct walk walk = {compare_one, &f, changes->draft->workspace,
                              "remove that in a run in the draft, or name other paths",
                              "comparing"};
    if (draft_walk(changes->tree, &walk, err) < 0)
        return -1;
    (void)pass_deleted(&f, NULL);
    return 0;
}

static int count(void *context, struct error *err)
{
    struct changes *changes = context;
    return changes_find(changes, err) < 0 ? -1 : (int)changes->listed;
}

int draft_count_changes(const struct draft *draft, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct changes changes = {&pool, draft};
    return worker_run(
        &(struct job){
            count, NULL, &changes, {{draft->path, REACH_READ}, {draft->workspace, REACH_READ}}},
        err);
}
