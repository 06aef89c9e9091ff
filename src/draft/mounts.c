/* Planning a run in a draft. */
#include "draft/mounts.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "draft/objects.h"
#include "draft/snapshot.h"
#include "plan/layout.h"
#include "run/launch.h"

const char *draft_source(struct pool *pool, const struct draft *draft, const char *path)
{
    const char *below = draft ? path_below(path, draft->workspace) : NULL;
    if (below)
        return path_join(pool, draft_part(pool, draft, DRAFT_TREE), below);
    below = draft && draft->git ? path_below(path, draft->git) : NULL;
    return below ? path_join(pool, draft_part(pool, draft, DRAFT_GIT), below) : NULL;
}

const char *draft_objects_inside(struct pool *pool, const struct host_facts *facts)
{
    return path_join(pool, facts->data_root.path, "draft-objects");
}

int draft_check_workspace(const struct draft *draft, const char *workspace, struct error *err)
{
    if (same(draft->workspace, workspace))
        return 0;
    return fail(err,
                "the draft %s was made from %s, not from %s; run there, or choose another name",
                draft->name, draft->workspace, workspace);
}

static struct rule *add_folder(struct planner *p, enum mount_kind kind, unsigned flags,
                               const char *path, const char *what)
{
    return rule_add(p, kind, flags, &(struct resolved){path, .mode = S_IFDIR}, BUILT_IN(what));
}

static void add_rules(struct planner *p, const struct draft *draft)
{
    bool read_only = false;
    vec_each (rule, &p->plan->layout.rules) {
        bool on_workspace = same(rule->at.path, draft->workspace);
        read_only |= on_workspace && rule->kind == MOUNT_PROTECT;
        if (rule->kind == MOUNT_WRITE &&
            (on_workspace || (draft->git && same(rule->at.path, draft->git))))
            rule->flags |= RULE_DRAFT;
        /* The draft may hold what the checkout lacks, so such a cover gets a row in any case. */
        if (kind_covers(rule->kind) && rule->at.presence == PATH_MISSING &&
            draft_source(p->pool, draft, rule->at.path))
            rule->at.presence = PATH_FOUND;
    }
    if (draft->git)
        add_folder(p, MOUNT_WRITE, RULE_DRAFT, draft->git, "the draft's git folder");
    if (draft->git && read_only)
        add_folder(p, MOUNT_PROTECT, 0, draft->git, "the draft's git folder");
    add_folder(p, MOUNT_READ, RULE_PLUMBING, draft_objects_inside(p->pool, p->facts),
               "the draft's git objects")
        ->text = draft_part(p->pool, draft, DRAFT_OBJECTS);
}

/* Each folder is a small home of its own, which lasts as long as the draft. A draft that an earlier
 * release made has its conversations in the shared home, and keeps them there. */
static void add_conversations(struct planner *p, const struct draft *draft)
{
    const char *kept = draft_part(p->pool, draft, DRAFT_CONVERSATIONS);
    if (!p->plan->home_source || (draft->created && access(kept, F_OK) < 0))
        return;
    setting_each (setting, p->policy, KEY_DRAFT_CONVERSATIONS) {
        const char *below = path_below(setting->text, p->facts->caller->home);
        const char *path = below ? path_join(p->pool, p->facts->home.path, below)
                                 : path_real(p->pool, setting->text);
        rule_add(p, MOUNT_HOME, RULE_BUILT_IN, &(struct resolved){path, .mode = S_IFDIR},
                 setting->origin)
            ->text = pool_printf(p->pool, "%s/%s/%s", kept, p->facts->agent,
                                 text_hash(p->pool, below ? below : path));
    }
}

static void add_drafted(struct planner *p, const struct draft *draft, const char *path)
{
    vec_push(p->pool, &p->plan->drafted,
             (struct drafted){path, draft->created ? draft_source(p->pool, draft, path) : NULL});
}

/* The outside git folder that the draft must copy, because the command could write it; or NULL. */
static const char *git_folder_outside(const struct planner *p)
{
    const struct repository *git = &p->facts->git;
    bool is_granted = git->vouched;
    vec_each (rule, &p->plan->layout.rules)
        is_granted |= git->dir && rule->kind == MOUNT_WRITE && same(rule->at.path, git->common) &&
                      !path_below(git->common, p->facts->workspace.path);
    return is_granted ? git->common : NULL;
}

static int plan_draft(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    const struct setting *name = policy_get(p->policy, KEY_DRAFT);
    if (!name || facts->purpose == PURPOSE_PROBE)
        return 0;
    struct draft *draft = pool_alloc(p->pool, sizeof(*draft));
    if (draft_find(p->pool, facts->state, facts->repo, name->text, draft, p->err) < 0)
        return -1;
    if (!draft->created) {
        draft->workspace = facts->workspace.path;
        draft->git = git_folder_outside(p);
    }
    if (draft_check_workspace(draft, facts->workspace.path, p->err) < 0)
        return -1;
    add_rules(p, draft);
    add_conversations(p, draft);
    add_drafted(p, draft, draft->workspace);
    if (draft->git)
        add_drafted(p, draft, draft->git);
    *(const struct draft **)plan_part(p->plan, &draft_feature) = draft;
    return 0;
}

/* Whatever lies below the top may be missing in the draft, or be a link, which is never followed.
 * The host does not replace a draft's files, so no row needs guarding. */
static void take_from_draft(struct planner *p, struct mount *mount)
{
    const struct draft *draft = draft_of(p->plan);
    const char *own = draft_source(p->pool, draft, mount->path);
    if (!own)
        return;
    if (mount->source && same(mount->source, mount->path))
        mount->source = own;
    if (mount->lower && same(mount->lower, mount->path))
        mount->lower = own;
    mount->optional = !same(path_parent(p->pool, own), draft->path);
    mount->guarded = false;
    mount->device = mount->inode = 0;
    vec_each (pin, &mount->pins)
        pin->optional = true;
}

static int check_is_covered(struct planner *p, const char *top)
{
    const struct mount *mount = layout_mount_at(&p->plan->layout, top);
    if (mount->kind != MOUNT_WRITE || same(mount->path, top))
        return 0;
    return fail(p->err, "%s would let the command write %s past the draft; remove that rule",
                origin_text(p->pool, &mount->rule->origin), top);
}

static int check_git_folder(struct planner *p, const struct draft *draft)
{
    const char *common = p->facts->git.dir ? p->facts->git.common : NULL;
    if (!common || draft_source(p->pool, draft, common))
        return 0;
    const struct mount *mount = layout_mount_at(&p->plan->layout, common);
    const char *remedy = pool_printf(p->pool, "a new draft made with --write %s gets a copy of it",
                                     text_for_shell(p->pool, common));
    if (mount->kind == MOUNT_WRITE)
        return fail(p->err,
                    "%s would let the command change the real repository past the draft; %s",
                    origin_text(p->pool, &mount->rule->origin), remedy);
    planner_warn(p, "git's folder is no part of the draft; %s", remedy);
    return 0;
}

static int choose_cwd(struct planner *p)
{
    const struct draft *draft = draft_of(p->plan);
    const char *cwd = planned_cwd(p);
    if (!draft || !draft->created || same(cwd, draft->workspace))
        return 0;
    AUTO_FD int there =
        open_direct(AT_FDCWD, draft_source(p->pool, draft, cwd), O_PATH | O_DIRECTORY);
    if (there >= 0)
        return 0;
    planner_warn(p, "the draft has no folder %s, so the command starts in %s", cwd,
                 draft->workspace);
    p->plan->cwd = draft->workspace;
    return 0;
}

static int decide_mounts(struct planner *p)
{
    const struct draft *draft = draft_of(p->plan);
    struct layout *layout = &p->plan->layout;
    strings absent = {0};
    if (!draft)
        return 0;
    if (check_is_covered(p, draft->workspace) < 0 ||
        (draft->git && check_is_covered(p, draft->git) < 0) || check_git_folder(p, draft) < 0)
        return -1;
    vec_each (mount, &layout->mounts)
        take_from_draft(p, mount);
    vec_each (path, &layout->absent)
        if (!draft_source(p->pool, draft, *path))
            vec_push(p->pool, &absent, *path);
    layout->absent = absent;
    return 0;
}

struct held {
    int lock;
    pid_t keeper; /* see objects_keep_forbidding */
};

static int take_draft(struct launch *l)
{
    struct held *held = launch_part(l, &draft_feature);
    const struct draft *draft = draft_of(l->plan);
    const char *dir = l->plan->facts->git.dir;
    if (draft && (held->lock = draft_prepare(l->pool, l->plan, l->err)) < 0)
        return -1;
    if (dir && (dir = draft_source(l->pool, draft, dir)))
        held->keeper = objects_keep_forbidding(dir);
    return 0;
}

static int release_draft(struct launch *l)
{
    struct held *held = launch_part(l, &draft_feature);
    child_end(&held->keeper);
    fd_close(&held->lock);
    return 0;
}

const struct feature draft_feature = {
    .plan_part = PART(struct draft *, NULL),
    .plan = {[PLAN_WANT] = plan_draft, [PLAN_FOLLOW] = choose_cwd, [PLAN_DECIDE] = decide_mounts},
    .run_part = PART(struct held, -1),
    .run = {[RUN_CLAIM] = take_draft, [RUN_CLOSE] = release_draft},
};
