/* Init builds its mounts on a second core while the launcher is busy, so it gets the plan thrice:
 *
 *  1. While planning goes on, the system's rows. If the plan then differs, init is started anew.
 *  2. While the run is prepared, the whole plan, of which it builds what needs no preparing.
 *  3. The whole plan with its sources. Only this one is needed. */
#include "run/init_process.h"

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/plan_wire.h"

/* Whether init may build a row early. The row must change nothing on disk, and be built in, so that
 * a failure need name no rule. Until the plan is final, nesting may change /proc and the temporary
 * folders, and /etc may need room for a [file]. */
static bool can_build_early(const struct mount *row, bool is_final)
{
    if (row->rule->origin.layer != LAYER_BUILT_IN || row->pins.count)
        return false;
    if (row->kind == MOUNT_TEXT)
        return is_final && *row->text;
    if (row->rule->at.presence != PATH_FOUND)
        return false;
    if (row->kind == MOUNT_PROC || row->kind == MOUNT_MIRROR || same(row->path, "/etc") ||
        (row->kind == MOUNT_TEMP && !row->text))
        return is_final;
    return row->kind == MOUNT_HIDE || row->kind == MOUNT_DEV || row->kind == MOUNT_PTS ||
           row->kind == MOUNT_READ || row->kind == MOUNT_DEVICE || row->kind == MOUNT_LINK ||
           row->kind == MOUNT_FOLDER;
}

static bool send_ahead(const struct init_process *init, struct plan *plan)
{
    AUTO_FD int file = memory_file("", 0);
    return file >= 0 && plan_wire_write(plan, file) == 0 &&
           channel_send(init->channel, MESSAGE_AHEAD, 0, 0, NULL, file) == 0;
}

void init_send_first_rows(struct pool *pool, struct init_process *init, const struct plan *plan)
{
    const struct mount *rows = plan->layout.mounts.items;
    struct plan first = {.tmp_size = plan->tmp_size};
    size_t *numbers = pool_alloc(pool, plan->layout.mounts.count * sizeof(*numbers));
    vec_each (row, &plan->layout.mounts) {
        if ((row > rows && !numbers[row->parent]) || !can_build_early(row, false)) {
            if (same(row->path, "/"))
                return;
            continue;
        }
        vec_push(pool, &first.layout.mounts, *row);
        numbers[row - rows] = first.layout.mounts.count;
        vec_last(&first.layout.mounts)->parent = numbers[row->parent] - 1;
    }
    if (send_ahead(init, &first))
        init->first = first.layout;
}

static bool same_or_none(const char *a, const char *b)
{
    return a && b ? same(a, b) : a == b;
}

/* Whether `row` equals the row at `index` of those sent first. Both lists are sorted. */
static bool is_first_row(const struct init_process *init, size_t index, const struct plan *plan,
                         const struct mount *row)
{
    if (index == init->first.mounts.count)
        return false;
    const struct mount *early = &init->first.mounts.items[index];
    const struct mount *early_parent = &init->first.mounts.items[early->parent];
    const struct mount *parent = &plan->layout.mounts.items[row->parent];
    return same(row->path, early->path) && row->kind == early->kind && !row->pins.count &&
           row->is_folder == early->is_folder && row->closed == early->closed &&
           same_or_none(row->source, early->source) && same_or_none(row->text, early->text) &&
           parent->kind == early_parent->kind && same(parent->path, early_parent->path);
}

bool init_suits(const struct init_process *init, const struct plan *plan)
{
    size_t found = 0;
    vec_each (row, &plan->layout.mounts)
        found += is_first_row(init, found, plan, row);
    return init->own_network == plan->own_network && found == init->first.mounts.count;
}

/* A copy of the plan, in which the first rows are marked as built. */
static struct plan copy_for(struct pool *pool, const struct init_process *init,
                            const struct plan *plan)
{
    struct plan copy = *plan;
    size_t found = 0, size = plan->layout.mounts.count * sizeof(struct mount);
    copy.layout.mounts.items = memcpy(pool_alloc(pool, size), plan->layout.mounts.items, size);
    vec_each (row, &copy.layout.mounts)
        row->early = is_first_row(init, found, plan, row) ? ++found : 0;
    return copy;
}

void init_send_unprepared(struct pool *pool, struct init_process *init, const struct plan *plan)
{
    if (!init->first.mounts.count || !init_suits(init, plan))
        return;
    struct plan copy = copy_for(pool, init, plan);
    struct mount *rows = copy.layout.mounts.items;
    /* A mirror makes the places that the host lacks, and would hide what preparing then makes. */
    vec_each (row, &copy.layout.mounts)
        if (row->kind != MOUNT_TEXT && row->rule->at.presence != PATH_FOUND)
            rows[row->parent].deferred |= rows[row->parent].kind == MOUNT_MIRROR;
    vec_each (row, &copy.layout.mounts)
        row->deferred |= !row->early && (rows[row->parent].deferred || !can_build_early(row, true));
    if (send_ahead(init, &copy))
        init->unprepared = copy.layout;
}

int init_send_plan(struct pool *pool, struct init_process *init, const struct plan *plan,
                   const struct mount_source *sources, struct error *err)
{
    AUTO_FD int plan_file = fd_take(&init->plan_file);
    struct plan copy = *plan;
    bool went_ahead = init->unprepared.mounts.count;
    copy.layout = went_ahead ? init->unprepared : copy_for(pool, init, plan).layout;
    vec_each (row, &copy.layout.mounts) {
        size_t index = (size_t)(row - copy.layout.mounts.items);
        if (went_ahead)
            row->early = row->deferred ? 0 : index + 1;
        row->deferred = false;
        row->source = sources[index].path;
        row->lower = sources[index].lower;
        row->work = sources[index].work;
        row->device = sources[index].device;
        row->inode = sources[index].inode;
    }
    if (plan_wire_write(&copy, plan_file) < 0)
        return fail(err, "cannot write down the plan: %m");
    if (init_tell(init, MESSAGE_PLAN, 0, -1) < 0)
        return fail(err, "cannot reach the sandbox's init: %m");
    return 0;
}
