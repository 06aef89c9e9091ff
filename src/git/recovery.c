/* A run that is killed has no audit at its end. So each run lists what it watches in guards/RUN,
 * and holds that file locked, and a later run audits the lists that nobody holds. By then the user
 * may have worked there, so it only moves a commondir aside, and reports the rest. */
#include "git/guard.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "git/rules.h"
#include "watch/watched.h"

#define LISTS "guards"

/* Each entry of a list ends with a NUL, and is an absolute path after one of these marks. */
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
    const struct git_audit *audit = plan_audit(plan);
    buffer list = {0};
    vec_each (path, &watching_of(plan)->paths)
        if (changes_are_possible(plan, *path))
            add(pool, &list, WATCHED, *path);
    if (!policy_number(&plan->facts->policy, KEY_GIT_PROTECT))
        return list;
    if (audit->workspace)
        add(pool, &list, WORKSPACE, audit->workspace);
    vec_each (path, &audit->writable)
        add(pool, &list, WRITABLE, *path);
    vec_each (path, &audit->own)
        add(pool, &list, OWN, *path);
    vec_each (row, &plan->layout.mounts)
        if (row->guarded && plan->nesting != NESTING_YES)
            add(pool, &list, COVERED, row->path);
    return list;
}

int recovery_begin(struct launch *l)
{
    const char *name = pool_printf(l->pool, LISTS "/%s", l->plan->run);
    buffer list = make_list(l->pool, l->plan);
    AUTO_FD int fd = file_make_locked(l->state.fd, name, F_WRLCK);
    if (fd < 0 || fd_write_all(fd, list.items, list.count) < 0)
        return fail(l->err, "cannot write %s/%s: %m", l->state.path, name);
    return fd_take(&fd);
}

void recovery_end(struct launch *l, const char *run)
{
    (void)unlinkat(l->state.fd, pool_printf(l->pool, LISTS "/%s", run), 0);
}

/* A list that 0.1.0 stored has no marks, and holds only the paths that were missing. */
static void take_entry(struct git_audit *a, const char *entry, strings *watched)
{
    const char *path = *entry == '/' ? entry : entry + 1;
    if (*entry == *WORKSPACE)
        a->workspace = path;
    else if (*entry == *WRITABLE)
        vec_push(a->pool, &a->writable, path);
    else if (*entry == *OWN)
        vec_push(a->pool, &a->own, path);
    else if (*entry == *COVERED)
        vec_push(a->pool, &a->covered, path);
    else if (path == entry && same(path_name(path), "commondir"))
        vec_push(a->pool, &a->writable, path_parent(a->pool, path));
    else if (*entry)
        vec_push(a->pool, watched, path);
}

static void finish(struct git_audit *a, const buffer *list)
{
    strings watched = {0}, changed = {0};
    /* An entry that was cut short, by a full disk or a kill, has no NUL and names nothing. */
    for (size_t at = 0; at < list->count && at + strlen(list->items + at) < list->count;
         at += strlen(list->items + at) + 1)
        take_entry(a, list->items + at, &watched);
    vec_sort(&a->covered, compare_strings);
    vec_sort(&a->own, compare_strings);
    vec_sort(&a->writable, compare_strings);
    git_scan_roots(a);
    (void)git_audit_run(a, 0);
    if (git_audit_has_failed(a))
        report_notice("run %s was killed, and what it left cannot be checked: %s", a->run,
                      a->failure.text);
    vec_each (path, &watched) {
        strings files = changes_since(a->pool, *path, a->began);
        if (files.count)
            vec_push(a->pool, &changed, text_join(a->pool, &files, ", "));
    }
    if (changed.count)
        report_note("run %s was killed; made or changed since it began, and your editor, shell or "
                    "git may run them: %.4000s",
                    a->run, text_join(a->pool, &changed, ", "));
}

void recovery_finish_others(struct launch *l)
{
    const char *home = l->plan->facts->caller->home;
    strings runs = {0};
    (void)dir_list(l->pool, l->state.fd, LISTS, &runs);
    vec_each (run, &runs) {
        AUTO_POOL struct pool pool = {0};
        const char *name = pool_printf(&pool, LISTS "/%s", *run);
        AUTO_FD int fd = file_lock(l->state.fd, name, O_RDWR, F_WRLCK, false);
        buffer list;
        if (fd < 0 || fd_read_all(&pool, fd, LIST_LIMIT, &list) < 0)
            continue;
        finish(&(struct git_audit){&pool, home, l->state.path, *run, .stage = AUDIT_REVIEW,
                                   .began = stamp_at(fd, "", AT_EMPTY_PATH).changed},
               &list);
        AUTO_FD int private = open_beneath(l->state.fd, "private/+run", O_PATH);
        if (private >= 0)
            (void)tree_discard(private, *run);
        recovery_end(l, *run);
    }
}
