/* Each entry of a list ends with a NUL, and is an absolute path after one of these marks. */
#include "git/recovery.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "git/changed.h"
#include "git/disarm.h"

#define LISTS "guards"

#define WAS_MISSING "" /* only 0.1.0 wrote these */
#define WORKSPACE "s"
#define WRITABLE "w"
#define OWN "o"
#define COVERED "c"
#define WATCHED "f"

enum {
    LIST_LIMIT = 64 << 20
};

static void add(struct pool *pool, buffer *list, const char *mark, const char *path)
{
    buffer_add(pool, list, mark, 1);
    buffer_add(pool, list, path, strlen(path) + 1);
}

static buffer make_list(struct pool *pool, const struct plan *plan)
{
    const char *workspace = plan->facts->workspace.path;
    buffer list = {0};
    vec_each (path, &plan->watched)
        if (changed_is_possible(plan, *path))
            add(pool, &list, WATCHED, *path);
    if (!policy_number(&plan->facts->policy, KEY_GIT_PROTECT))
        return list;
    if (!plan_is_drafted(plan, workspace))
        add(pool, &list, WORKSPACE, workspace);
    vec_each (path, &plan->git->writable)
        add(pool, &list, WRITABLE, *path);
    vec_each (path, &plan->git->own)
        add(pool, &list, OWN, *path);
    vec_each (row, &plan->layout.mounts)
        if (row->guarded && plan->nesting != NESTING_YES)
            add(pool, &list, COVERED, row->path);
    return list;
}

int recovery_begin(struct pool *pool, const struct folder *state, const struct plan *plan,
                   struct error *err)
{
    const char *name = pool_printf(pool, LISTS "/%s", plan->run);
    buffer list = make_list(pool, plan);
    /* Until it is locked, another run may take it for a killed run's and remove it. */
    for (int attempt = 0; attempt < 100; attempt++) {
        AUTO_FD int fd = open_direct(state->fd, name, O_RDWR | O_CREAT);
        struct stat st;
        if (fd < 0 && errno == ENOENT && (mkdirat(state->fd, LISTS, 0700) == 0 || errno == EEXIST))
            continue;
        if (fd < 0 || byte_lock(fd, F_WRLCK, 0, true) < 0 || fstat(fd, &st) < 0 ||
            fd_write_all(fd, list.items, list.count) < 0)
            break;
        if (st.st_nlink)
            return fd_take(&fd);
    }
    return fail(err, "cannot write %s/%s: %m", state->path, name);
}

void recovery_end(const struct folder *state, const char *run)
{
    AUTO_POOL struct pool pool = {0};
    (void)unlinkat(state->fd, pool_printf(&pool, LISTS "/%s", run), 0);
}

struct recovery {
    struct pool *pool;
    struct quarantine quarantine;
    struct git_scan scan;
    int64_t began;
    const char *workspace;
    strings covered, changed;
};

static void say(const struct recovery *r, const char *notice)
{
    if (notice)
        report_notice("run %s was killed, and %s", r->quarantine.run, notice);
}

static void move_commondir(struct recovery *r, const char *path)
{
    say(r,
        git_disarm_commondir(&(struct git_disarm){r->pool, &r->scan, &r->quarantine, true}, path));
}

static void take_entry(struct recovery *r, const char *entry)
{
    const char *path;
    if ((path = after_prefix(entry, WORKSPACE)))
        r->workspace = path;
    else if ((path = after_prefix(entry, WRITABLE)))
        vec_push(r->pool, &r->scan.writable, path);
    else if ((path = after_prefix(entry, OWN)))
        vec_push(r->pool, &r->scan.own, path);
    else if ((path = after_prefix(entry, COVERED)))
        vec_push(r->pool, &r->covered, path);
    else if ((path = after_prefix(entry, WATCHED)))
        changed_list(r->pool, path, path, r->began, &r->changed);
    else if (*entry == '/' && same(path_name(entry), "commondir"))
        move_commondir(r, entry);
    else if (after_prefix(entry, WAS_MISSING "/") &&
             stamp_at(AT_FDCWD, entry, AT_SYMLINK_NOFOLLOW).size)
        say(r, pool_printf(r->pool,
                           "%s has appeared since it began; if it is not yours, remove it before "
                           "you run git there",
                           entry));
}

static bool was_covered(const struct recovery *r, const char *path)
{
    for (; !same(path, "/"); path = path_parent(r->pool, path))
        if (sorted_contain(&r->covered, path))
            return true;
    return false;
}

static void judge(struct recovery *r, const struct git_item *item)
{
    AUTO_POOL struct pool pool = {0};
    struct git_disarm d = {&pool, &r->scan, NULL, true};
    const char *path = item->at.path;
    strings changed = {0};
    if (!git_scan_can_write(&r->scan, path) || was_covered(r, path))
        return;
    if (item->kind == GIT_COMMONDIR)
        move_commondir(r, path);
    if (item->kind == GIT_STRAY)
        say(r, git_disarm_stray(&d, path));
    if (git_kind_is_obeyed(item->kind))
        changed_list(&pool, path, path, r->began, &changed);
    if (changed.count)
        say(r, git_disarm(&d, item, &(git_trusted){0}));
}

static void finish(struct recovery *r, const buffer *list)
{
    struct error err;
    /* An entry that was cut short, by a full disk or a kill, has no NUL and names nothing. */
    for (size_t at = 0; at < list->count && at + strlen(list->items + at) < list->count;
         at += strlen(list->items + at) + 1)
        take_entry(r, list->items + at);
    vec_sort(&r->covered, compare_strings);
    if (git_scan_all(&r->scan, r->workspace, &err) < 0)
        say(r, pool_printf(r->pool, "what it left cannot be checked: %s", err.text));
    vec_each (item, &r->scan.items)
        judge(r, *item);
    vec_each (line, &r->changed)
        *line = strchr(*line, ' ') + 1;
    if (r->changed.count)
        report_note("run %s was killed; made or changed since it began, and used unasked outside "
                    "the sandbox: %.4000s",
                    r->quarantine.run, text_join(r->pool, &r->changed, ", "));
}

void recovery_finish_others(const struct folder *state, const char *home)
{
    AUTO_POOL struct pool names = {0};
    strings runs = {0};
    (void)dir_list(&names, state->fd, LISTS, &runs);
    vec_each (run, &runs) {
        AUTO_POOL struct pool pool = {0};
        AUTO_FD int fd = open_direct(state->fd, pool_printf(&pool, LISTS "/%s", *run), O_RDWR);
        buffer list;
        struct stat st;
        if (fd < 0 || byte_lock(fd, F_WRLCK, 0, false) < 0 || fstat(fd, &st) < 0 || !st.st_nlink ||
            fd_read_all(&pool, fd, LIST_LIMIT, &list) < 0)
            continue;
        finish(&(struct recovery){&pool,
                                  {state->path, *run},
                                  {&pool, home},
                                  stamp_at(fd, "", AT_EMPTY_PATH).changed - 1},
               &list);
        AUTO_FD int private = open_beneath(state->fd, "private/+run", O_PATH);
        if (private >= 0)
            (void)tree_remove(private, *run, &(uint64_t){0}, NULL);
        recovery_end(state, *run);
    }
}
