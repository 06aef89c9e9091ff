/* Apply and update. Both judge every change before they write anything; see transfer.c. */
#include "draft/transfer.h"

#include <errno.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/report.h"
#include "draft/branches.h"

static int fail_with_advice(const struct changes *changes, bool has_begun, struct error *err)
{
    const char *text = pool_strdup(changes->pool, err->text);
    if (has_begun)
        return fail(err, "%s; mend that, and run %s again to finish", text,
                    is_apply(changes) ? "apply" : "update");
    return fail(err, "%s; nothing was %s", text, is_apply(changes) ? "applied" : "updated");
}

static int check_marks(const struct changes *changes, bool reviewed, struct error *err)
{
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

static int discard_staged(struct pool *pool, const struct draft *draft)
{
    AUTO_FD int dir =
        open_direct(AT_FDCWD, draft_part(pool, draft, DRAFT_INCOMING), O_PATH | O_DIRECTORY);
    return tree_empty(dir);
}

/* A file that is still staged tells the manifest that an update was cut short before that change.
 * So the manifest is rewritten to say that by itself before the files go. */
static int settle_last_update(struct pool *pool, const struct draft *draft, struct error *err)
{
    struct base base;
    if (manifest_read(pool, draft, &base, err) < 0 || manifest_write(pool, draft, &base, err) < 0)
        return -1;
    return discard_staged(pool, draft) < 0 ? fail(err, "cannot remove files in %s: %m", draft->path)
                                           : 0;
}

static int transfer_all(void *context, struct error *err)
{
    struct transfer *t = context;
    struct changes *changes = t->changes;
    bool is_update = !is_apply(changes);
    repo_pairs repos = {0};
    struct timespec now;
    staging_remove(changes->draft);
    if (is_update && settle_last_update(changes->pool, changes->draft, err) < 0)
        return fail_with_advice(changes, false, err);
    clock_gettime(CLOCK_REALTIME, &now);
    t->started = now.tv_sec * 1000000000LL + now.tv_nsec;
    if (changes_find(changes, err) < 0 || conflicts_refuse(changes, err) < 0 ||
        check_marks(changes, t->reviewed, err) < 0)
        return -1;
    if (!is_update && !changes->list.count)
        return t->tell(t, err);
    if ((is_update && branches_fetch(changes, &repos, err) < 0) || transfer_prepare(t, err) < 0 ||
        (is_update && transfer_record(t, true, err) < 0)) {
        if (is_update)
            (void)discard_staged(changes->pool, changes->draft);
        return fail_with_advice(changes, false, err);
    }
    if (transfer_commit(t, err) < 0 || branches_follow(changes, &repos, &t->moved, err) < 0 ||
        transfer_record(t, false, err) < 0)
        return fail_with_advice(changes, true, err);
    staging_remove(changes->draft);
    return t->tell(t, err);
}

static void clean_up(void *context)
{
    staging_remove(((struct transfer *)context)->changes->draft);
}

/* The lock is on the checkout itself, so that drafts in other data roots wait for it too. */
static int lock_checkout(const char *workspace, struct error *err)
{
    int fd = folder_lock(AT_FDCWD, workspace, F_WRLCK, false);
    if (fd < 0 && errno == EAGAIN) {
        report_note("waiting for another apply or update in %s", workspace);
        fd = folder_lock(AT_FDCWD, workspace, F_WRLCK, true);
    }
    return fd < 0 ? fail(err, "cannot lock %s: %m", workspace) : fd;
}

int draft_transfer(struct transfer *t, struct error *err)
{
    struct pool *pool = t->changes->pool;
    const struct draft *draft = t->changes->draft;
    const char *replaced = draft_part(pool, draft, DRAFT_REPLACED);
    const char *incoming = draft_part(pool, draft, DRAFT_INCOMING);
    const struct job job = {transfer_all,
                            clean_up,
                            t,
                            t->changes->git,
                            {draft_part(pool, draft, DRAFT_BASE), replaced,
                             is_apply(t->changes) ? draft->workspace : incoming},
                            .fills_draft = !is_apply(t->changes)};
    if ((mkdir(replaced, 0700) < 0 && errno != EEXIST) ||
        (mkdir(incoming, 0700) < 0 && errno != EEXIST))
        return fail(err, "cannot write in %s: %m; nothing was changed", draft->path);
    AUTO_FD int turn = lock_checkout(draft->workspace, err);
    return turn < 0 ? -1 : worker_run(&job, err);
}
