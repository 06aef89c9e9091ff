/* Folders and links come first, then the files in batches, and last the folders' times. */
#include "draft/copy.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/report.h"
#include "draft/walk.h"
#include "draft/worker.h"

enum {
    BATCH = 256,
    PROCESSES = 4,
};

/* What the copying processes share. */
struct shared_copy {
    atomic_size_t next;
    atomic_bool failed;
    struct error err; /* of the first that failed */
    struct item items[];
};

static int fail_item(const struct snapshot_copy *copy, const struct item *item, struct error *err)
{
    return fail(err, "cannot copy %s/%s: %m", copy->shown, item->entry.path);
}

static int set_time(int dir, const struct item *item)
{
    const struct timespec times[] = {{0, UTIME_OMIT}, item->mtime};
    return utimensat(dir, item->entry.path, times, AT_SYMLINK_NOFOLLOW);
}

static int copy_file(const struct snapshot_copy *copy, struct item *item)
{
    struct state *state = &item->entry.state;
    struct stat st;
    AUTO_FD int in = file_open(copy->from, item->entry.path, &st);
    if (in < 0) {
        state->mode = 0;
        item->unreadable = errno == EACCES;
        return errno == ENOENT || errno == EACCES ? 0 : -1;
    }
    state->stamps[SIDE_CHECKOUT] = stamp_of(&st);
    state->mode = mode_kept(st.st_mode);
    const struct timespec times[] = {{0, UTIME_OMIT}, st.st_mtim};
    AUTO_FD int out = openat(copy->to, item->entry.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                             state->mode & 0777);
    if (out < 0 || file_copy(in, &st, out) < 0 || futimens(out, times) < 0 || fstat(out, &st) < 0)
        return -1;
    /* A default ACL on the data root overrides the mode that was asked for. */
    if (mode_kept(st.st_mode) != state->mode &&
        (fchmod(out, state->mode & 0777) < 0 || fstat(out, &st) < 0))
        return -1;
    state->stamps[SIDE_DRAFT] = stamp_of(&st);
    state->size = st.st_size;
    return 0;
}

static void copy_batches(const struct snapshot_copy *copy, struct shared_copy *shared, bool reports)
{
    size_t count = copy->items.count;
    for (size_t first; !shared->failed && (first = atomic_fetch_add(&shared->next, BATCH)) < count;)
        for (size_t i = first; i < MIN(first + BATCH, count); i++) {
            struct item *item = &shared->items[i];
            if (S_ISREG(item->entry.state.mode) && copy_file(copy, item) < 0 &&
                !atomic_exchange(&shared->failed, true))
                (void)fail_item(copy, item, &shared->err);
            if (reports)
                report_progress("making the draft", i);
        }
}

/* A helper that cannot be started only leaves more to the others. */
static int copy_files(struct snapshot_copy *copy, struct error *err)
{
    size_t size = copy->items.count * sizeof(struct item);
    struct shared_copy *shared = shared_memory(sizeof(*shared) + size);
    copy->items.items = memcpy(shared->items, copy->items.items, size);
    for (size_t number = 1; number < MIN(PROCESSES, copy->items.count / BATCH); number++)
        if (child_fork() == 0) {
            copy_batches(copy, shared, false);
            _exit(0);
        }
    copy_batches(copy, shared, true);
    bool all_ended_well = true;
    for (int status; wait(&status) > 0;)
        all_ended_well &= status == 0;
    if (shared->failed) {
        *err = shared->err;
        return -1;
    }
    return all_ended_well ? 0 : fail(err, "a process that was copying %s died", copy->shown);
}

int copy_items(struct snapshot_copy *copy, struct error *err)
{
    if (!copy->items.count)
        return 0;
    vec_each (item, &copy->items) {
        const struct entry *entry = &item->entry;
        if (S_ISDIR(entry->state.mode) && mkdirat(copy->to, entry->path, 0700) < 0)
            return fail_item(copy, item, err);
        if (S_ISLNK(entry->state.mode) &&
            (symlinkat(entry->target, copy->to, entry->path) < 0 || set_time(copy->to, item) < 0))
            return fail_item(copy, item, err);
    }
    if (copy_files(copy, err) < 0)
        return -1;
    vec_each (item, &copy->items)
        if (S_ISDIR(item->entry.state.mode) &&
            (fchmodat(copy->to, item->entry.path, item->entry.state.mode & 0777, 0) < 0 ||
             set_time(copy->to, item) < 0))
            return fail_item(copy, item, err);
    return 0;
}
