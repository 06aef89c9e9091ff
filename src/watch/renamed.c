/* Finds denied files by their inodes. A rename cannot leave its mount, so only the write path is
 * searched, and only once a recorded file is no longer at its path. */
#include "watch/renamed.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "watch/watched.h"

#define RECORDS "denied"

struct inode_search {
    struct pool *pool;
    const char *top, *identity;
    strings found, closed; /* a closed folder may hold the file, and a command could open it */
};

/* A file's inode number and birth time, since numbers are soon reused. NULL if statx fails. */
static const char *identity_of(struct pool *pool, int dir, const char *path)
{
    struct statx st = {0};
    if (statx(dir, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st) < 0)
        return NULL;
    return pool_printf(pool, "%llx-%llx-%x", (unsigned long long)st.stx_ino,
                       (unsigned long long)st.stx_btime.tv_sec, st.stx_btime.tv_nsec);
}

static const char *records_of(struct pool *pool, const struct host_facts *facts, const char *top)
{
    return pool_printf(pool, "%s/" RECORDS "/%s", facts->state, text_hash(pool, top));
}

static int match_inode(const struct tree_entry *entry, void *context)
{
    struct inode_search *s = context;
    if (entry->leaving)
        return 0;
    if (entry->stat.stx_ino == strtoull(s->identity, NULL, 16)) {
        const char *identity = identity_of(s->pool, entry->dir, entry->name);
        if (!identity || same(identity, s->identity)) {
            vec_push(s->pool, &s->found, path_join(s->pool, s->top, entry->path));
            return TREE_SKIP;
        }
    }
    if (!S_ISDIR(entry->stat.stx_mode) || entry->stat.stx_uid != geteuid() ||
        faccessat(entry->dir, entry->name, R_OK | X_OK, 0) == 0)
        return 0;
    vec_push(s->pool, &s->closed, path_join(s->pool, s->top, entry->path));
    return TREE_SKIP;
}

/* Finds the paths to hide so that the file is hidden. There are none if the file is gone. */
static int search(struct pool *pool, const char *top, const char *identity, strings *out)
{
    struct inode_search s = {pool, top, identity};
    AUTO_FD int dir = open_direct(AT_FDCWD, top, O_PATH | O_DIRECTORY);
    if (dir < 0 || tree_walk(dir, ".", &(struct tree_walk){match_inode, &s}) < 0)
        return -1;
    *out = s.found.count ? s.found : s.closed;
    return 0;
}

static const struct origin *still_denied_by(const struct planner *p, const char *path)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_HIDE && !(rule->flags & RULE_BUILT_IN) &&
            path_below(path, rule->at.path) && !path_below(p->facts->workspace.path, rule->at.path))
            return &rule->origin;
    setting_each (deny, p->policy, KEY_DENY)
        if (deny->pattern && setting_covers(p->policy, deny, path))
            return &deny->origin;
    return NULL;
}

static int follow_record(struct planner *p, const char *top, const char *record)
{
    const char *path = read_link(p->pool, AT_FDCWD, record);
    const char *now = path ? identity_of(p->pool, AT_FDCWD, path) : NULL;
    const struct origin *denier = path ? still_denied_by(p, path) : NULL;
    strings places;
    if (!denier || (now && same(now, path_name(record))))
        return 0;
    const struct origin origin = *denier;
    if (search(p->pool, top, path_name(record), &places) < 0)
        return fail(p->err, "cannot search %s for the denied %s, which was renamed: %m; try again",
                    top, path);
    if (!places.count)
        vec_push(p->pool, &watching_of(p->plan)->lost_denials, (struct lost_denial){top, record});
    vec_each (place, &places) {
        if (rule_add_path(p, MOUNT_HIDE, RULE_HOST_ONLY, *place, origin) < 0)
            return -1;
        planner_warn(p,
                     "%s is hidden, because the denied %s was moved there; move it back, or if it "
                     "is no secret any more, remove %s",
                     *place, path, record);
    }
    return 0;
}

static int follow_records(struct planner *p, const char *top)
{
    const char *folder = records_of(p->pool, p->facts, top);
    strings names = {0};
    if (dir_list(p->pool, AT_FDCWD, folder, &names) < 0 && is_fault(errno))
        return fail(p->err, "cannot list %s: %m", folder);
    vec_each (name, &names)
        if (follow_record(p, top, path_join(p->pool, folder, *name)) < 0)
            return -1;
    return 0;
}

int plan_renamed(struct planner *p)
{
    strings tops = {0};
    if (access(path_join(p->pool, p->facts->state, RECORDS), F_OK) < 0 && !is_fault(errno))
        return 0;
    /* The earlier run's write path may have been any folder above one of this run's. */
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_WRITE && S_ISDIR(rule->at.mode))
            for (const char *top = rule->at.path; !strings_contain(&tops, top);
                 top = path_parent(p->pool, top))
                vec_push(p->pool, &tops, top);
    vec_each (top, &tops)
        if (follow_records(p, *top) < 0)
            return -1;
    return 0;
}

/* The host's write path in which the command could rename this one, or NULL. */
static const char *write_path_around(struct pool *pool, const struct plan *plan, const char *path)
{
    const struct mount *in = layout_mount_at(&plan->layout, path_parent(pool, path));
    return plan->nesting == NESTING_YES && in->kind == MOUNT_WRITE && same(in->source, in->path)
               ? in->path
               : NULL;
}

int renamed_record(struct pool *pool, const struct plan *plan, const char *path)
{
    const char *top = write_path_around(pool, plan, path);
    const char *identity = top ? identity_of(pool, AT_FDCWD, path) : NULL;
    if (!identity)
        return top && is_fault(errno) ? -1 : 0;
    AUTO_FD int records = folders_make(AT_FDCWD, records_of(pool, plan->facts, top), 0700);
    return records < 0 || (symlinkat(path, records, identity) < 0 && errno != EEXIST) ? -1 : 0;
}

/* Removes records only while no other run holds the lock: its command could dodge the search. */
static void forget_lost(struct launch *l)
{
    int lock = folder_lock(l->state.fd, RECORDS, F_WRLCK, false);
    if (lock < 0)
        return;
    vec_each (lost, &watching_of(l->plan)->lost_denials) {
        strings places;
        if (search(l->pool, lost->top, path_name(lost->record), &places) == 0 && !places.count)
            (void)unlink(lost->record);
    }
    folder_unlock(&lock);
}

int renamed_prepare(struct launch *l)
{
    int *lock = launch_part(l, &watch_feature);
    bool is_needed = watching_of(l->plan)->lost_denials.count > 0;
    vec_each (rule, &l->plan->layout.rules) {
        const char *path = rule->at.path;
        if (rule->kind != MOUNT_HIDE || (rule->flags & RULE_BUILT_IN) ||
            !write_path_around(l->pool, l->plan, path))
            continue;
        is_needed |= rule->at.presence == PATH_FOUND;
        if (renamed_record(l->pool, l->plan, path) < 0)
            return fail(l->err, "cannot record %s in %s/" RECORDS ": %m", path, l->state.path);
    }
    if (!is_needed)
        return 0;
    forget_lost(l);
    if (l->plan->nesting == NESTING_YES &&
        (*lock = folder_lock(l->state.fd, RECORDS, F_RDLCK, true)) < 0)
        return fail(l->err, "cannot lock %s/" RECORDS ": %m", l->state.path);
    return 0;
}
