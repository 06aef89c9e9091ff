/* Apply and update. Both judge every change before they write anything; see transfer.c. */
#include "draft/apply.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/report.h"
#include "draft/branches.h"
#include "draft/commits.h"
#include "draft/transfer.h"

static int fail_with_advice(struct pool *pool, const char *advice, struct error *err)
{
    return fail(err, "%s; %s", pool_strdup(pool, err->text), advice);
}

static int plan_transfer(struct changes *changes, struct transfer *t, struct error *err)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *t = (struct transfer){changes, .started = now.tv_sec * 1000000000LL + now.tv_nsec};
    return changes_find(changes, err) < 0 ? -1 : conflicts_refuse(changes, err);
}

static int check_marks(const struct transfer *t, bool reviewed, struct error *err)
{
    const struct changes *changes = t->changes;
    strings watched = {0};
    vec_each (change, &changes->list) {
        const char *path = change->now.path;
        if (change->barred && paths_find(&changes->named, path))
            return fail(err, "%s is protected or denied, so apply never writes it", path);
        if (!change->barred && change->watched && change_name(change))
            vec_push(changes->pool, &watched, path);
    }
    if (reviewed || !watched.count)
        return 0;
    return fail(err,
                "tools outside the sandbox may run %s; nothing was applied. Read the changes with "
                "crewrt draft diff %s --patch, and then add --reviewed",
                first_few(changes->pool, watched), changes->address);
}

static int apply_all(void *context, struct error *err)
{
    struct apply *apply = context;
    struct pool *pool = apply->changes.pool;
    struct transfer t;
    staging_remove(apply->changes.draft);
    if (plan_transfer(&apply->changes, &t, err) < 0 || check_marks(&t, apply->reviewed, err) < 0)
        return -1;
    if (apply->changes.list.count && transfer_prepare(&t, err) < 0)
        return fail_with_advice(pool, "nothing was applied", err);
    if (apply->changes.list.count &&
        (transfer_commit(&t, err) < 0 || transfer_record(&t, false, err) < 0))
        return fail_with_advice(pool, "mend that, and run apply again to finish", err);
    staging_remove(apply->changes.draft);
    apply->kept = t.kept;
    return apply->tell(apply, err);
}

/* A file that is still staged tells the manifest that its change was not made. So with `settle`,
 * the manifest is first rewritten to say that by itself. */
static int clear_incoming(struct pool *pool, const struct draft *draft, bool settle,
                          struct error *err)
{
    AUTO_FD int folder = open_direct(AT_FDCWD, draft_part(pool, draft, DRAFT_INCOMING), O_PATH);
    strings names = {0};
    struct base base;
    (void)dir_list(pool, folder, ".", &names);
    if (settle &&
        (manifest_read(pool, draft, &base, err) < 0 || manifest_write(pool, draft, &base, err) < 0))
        return -1;
    vec_each (name, &names)
        if (unlinkat(folder, *name, 0) < 0)
            return fail(err, "cannot remove %s in %s: %m", *name, draft->path);
    return 0;
}

/* The tips are read before the objects are taken, so that the objects include all that they name.
 */
static int update_all(void *context, struct error *err)
{
    struct apply *update = context;
    struct changes *changes = &update->changes;
    struct pool *pool = changes->pool;
    struct transfer t;
    struct error ignored;
    repo_pairs repos = {0};
    staging_remove(changes->draft);
    if (clear_incoming(pool, changes->draft, true, err) < 0)
        return fail_with_advice(pool, "nothing was updated", err);
    if (plan_transfer(changes, &t, err) < 0)
        return -1;
    if (branches_fetch(changes, &repos, err) < 0 || transfer_prepare(&t, err) < 0) {
        (void)clear_incoming(pool, changes->draft, false, &ignored);
        return fail_with_advice(pool, "nothing was updated", err);
    }
    if (transfer_record(&t, true, err) < 0)
        return fail_with_advice(pool, "nothing was updated", err);
    if (transfer_commit(&t, err) < 0 || branches_follow(changes, &repos, &update->moved, err) < 0 ||
        transfer_record(&t, false, err) < 0)
        return fail_with_advice(pool, "mend that, and run update again to finish", err);
    update->kept = t.kept;
    return update->tell(update, err);
}

static void clean_up(void *context)
{
    staging_remove(((struct apply *)context)->changes.draft);
}

/* The lock is on the checkout itself, so drafts in other data roots take their turns too. */
static int take_turn(const char *workspace, struct error *err)
{
    int fd = folder_lock(AT_FDCWD, workspace, F_WRLCK, false);
    if (fd < 0 && errno == EAGAIN) {
        report_note("waiting for another apply or update in %s", workspace);
        fd = folder_lock(AT_FDCWD, workspace, F_WRLCK, true);
    }
    return fd < 0 ? fail(err, "cannot lock %s: %m", workspace) : fd;
}

int draft_apply(struct apply *apply, struct error *err)
{
    static const char *const parts[] = {DRAFT_REPLACED, DRAFT_INCOMING};
    struct pool *pool = apply->changes.pool;
    const struct draft *draft = apply->changes.draft;
    const struct reach base = {draft_part(pool, draft, DRAFT_BASE), REACH_WRITE};
    const struct reach replaced = {draft_part(pool, draft, DRAFT_REPLACED), REACH_WRITE};
    array_each (part, parts)
        if (mkdir(draft_part(pool, draft, *part), 0700) < 0 && errno != EEXIST)
            return fail(err, "cannot write in %s: %m; nothing was changed", draft->path);
    AUTO_FD int turn = take_turn(draft->workspace, err);
    const struct job jobs[] = {
        [SIDE_DRAFT] = {apply_all,
                        clean_up,
                        apply,
                        apply->changes.git,
                        {base, replaced, {draft->workspace, REACH_WRITE}}},
        [SIDE_CHECKOUT] = {update_all,
                           clean_up,
                           apply,
                           apply->changes.git,
                           {base,
                            replaced,
                            {draft->workspace, REACH_LINK_FROM},
                            {draft->git, REACH_LINK_FROM},
                            {draft_part(pool, draft, DRAFT_OBJECTS), REACH_LINK_INTO},
                            {draft_part(pool, draft, DRAFT_INCOMING), REACH_WRITE},
                            {draft_part(pool, draft, DRAFT_TREE), REACH_WRITE},
                            {draft_part(pool, draft, DRAFT_GIT), REACH_WRITE}}}};
    return turn < 0 ? -1 : worker_run(&jobs[apply->changes.source], err);
}
