/* A run without a log had no traffic, unless the disk had no room for one. Its record tells which,
 * since the launcher counts the refusals for itself. */
#include "records/history.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

enum {
    READ_LIMIT = 16 << 20 /* four times the most that the helper writes */
};

static int64_t last_written(const char *path)
{
    struct stat st;
    return path && lstat(path, &st) == 0 ? st.st_mtim.tv_sec * 1000000000LL + st.st_mtim.tv_nsec
                                         : 0;
}

/* File times are coarse enough for two runs to share one, so the start time breaks the tie. */
static bool started_later(struct run *run, struct run *other)
{
    return run_members(run) && run_members(other) && runs_compare(run, other) > 0;
}

struct run *history_latest(runs *all, const char *repo, const char *agent)
{
    struct run *found = NULL;
    int64_t latest = 0;
    vec_each (run, all) {
        if (!run_is_of(run, repo, agent))
            continue;
        int64_t active = MAX(last_written(run->path), last_written(run->log));
        if (!found || active > latest || (active == latest && started_later(run, found))) {
            found = run;
            latest = active;
        }
    }
    return found;
}

bool disk_is_full(const char *path)
{
    struct statvfs disk;
    return statvfs(path, &disk) == 0 &&
           ((disk.f_blocks && !(geteuid() ? disk.f_bavail : disk.f_bfree)) ||
            (disk.f_files && !disk.f_favail));
}

static json_int_t refusals_in(const json_t *lines)
{
    json_int_t count = 0;
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line) {
        const char *verdict = json_field(line, "verdict");
        if (verdict && same(verdict, "denied"))
            count++;
        else if (verdict && same(verdict, "omitted"))
            count += json_integer_value(json_object_get(line, "count"));
    }
    return count;
}

static const char *why_incomplete(struct pool *pool, const char *state, struct run *run,
                                  const json_t *lines)
{
    json_t *members = run_members(run), *refusals = json_object_get(members, "refusals");
    json_int_t missing = json_integer_value(refusals) - refusals_in(lines);
    if (missing > 0)
        return pool_printf(pool,
                           "the log lacks %" JSON_INTEGER_FORMAT " of the run's refusals, most "
                           "likely because the disk of %s was full",
                           missing, state);
    if (disk_is_full(state))
        return pool_printf(pool, "the log may be incomplete, because the disk of %s is full",
                           state);
    if (run->path && !json_object_size(members))
        return pool_printf(pool, "the log may be incomplete, because the disk of %s was full",
                           state);
    return NULL;
}

int history_read(struct pool *pool, const char *state, struct run *run, struct history *out,
                 struct error *err)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, run->log, O_RDONLY | O_NONBLOCK);
    buffer text = {0};
    if (fd < 0 ? errno != ENOENT : fd_read_all(pool, fd, READ_LIMIT, &text) < 0)
        return fail(err, "cannot read %s: %m", run->log);
    *out = (struct history){allocated(json_array())};
    strings lines = text_split(pool, buffer_text(&text), '\n');
    vec_each (line, &lines) {
        json_auto_t *object = json_loads(*line, 0, NULL);
        if (json_is_object(object))
            json_array_append(out->lines, object);
        else
            vec_push(pool, &out->warnings,
                     pool_printf(pool, "%s:%td: the line is damaged, and left out", run->log,
                                 line - lines.items + 1));
    }
    out->doubt = why_incomplete(pool, state, run, out->lines);
    return 0;
}
