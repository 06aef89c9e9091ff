/* A draft that cannot be judged is kept. */
#include "draft/drop.h"

#include "base/fd.h"
#include "base/path.h"
#include "draft/apply.h"
#include "draft/walk.h"

static int drop_locked(struct pool *pool, const struct draft *draft, struct error *err)
{
    staging_remove(draft);
    return draft_remove(pool, draft, err);
}

int draft_drop(struct pool *pool, struct draft *draft, struct error *err)
{
    AUTO_FD int lock = draft_lock_to_change(pool, draft, err);
    return lock < 0 ? -1 : drop_locked(pool, draft, err);
}

/* A snapshot leaves only info/ in an objects folder, unless it had to copy the objects. */
static int find_object(const struct found *found, void *context, struct error *err)
{
    bool in_git = strstr(found->path, ".git/") || after_prefix(found->path, DRAFT_GIT "/");
    if (found->depth == 1 && !same(found->name, DRAFT_TREE) && !same(found->name, DRAFT_GIT))
        return WALK_SKIP;
    *(bool *)context |= in_git && S_ISREG(found->st.st_mode) && strstr(found->path, "/objects/") &&
                        !strstr(found->path, "/objects/info/");
    return 0;
}

static int holds_work(void *context, struct error *err)
{
    struct changes *changes = context;
    bool has_objects = false;
    const struct walk walk = {find_object, &has_objects, changes->draft->path, "drop it"};
    AUTO_FD int top = open_direct(AT_FDCWD, changes->draft->path, O_PATH);
    if (top < 0 || changes_find(changes, err) < 0 || draft_walk(top, &walk, err) < 0)
        return 1;
    return changes->list.count || changes->ignored || has_objects;
}

int drafts_forget(struct pool *pool, const char *state, const char *repo, bool dry_run,
                  strings *removed, strings *kept, struct error *err)
{
    drafts all = {0};
    if (!dry_run)
        drafts_sweep(pool, state, repo);
    if (drafts_list(pool, state, repo, &all, err) < 0)
        return -1;
    vec_each (draft, &all) {
        struct changes changes = {pool, draft, .count_ignored = true};
        const struct job job = {holds_work,
                                NULL,
                                &changes,
                                {{draft->path, REACH_READ}, {draft->workspace, REACH_READ}}};
        AUTO_FD int lock = draft_lock_to_change(pool, draft, err);
        bool is_spent = lock >= 0 && worker_run(&job, err) == 0;
        if (is_spent && !dry_run && drop_locked(pool, draft, err) < 0)
            return -1;
        vec_push(pool, is_spent ? removed : kept, draft->name);
    }
    return 0;
}
