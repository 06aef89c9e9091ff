/* Writing records and logs, and claiming names. */
#include "records/records.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"

/* After a call has failed with ENOENT, makes the folder, and says whether to try again. */
static bool made_folder(const struct folder *state, const char *path)
{
    return errno == ENOENT && (mkdirat(state->fd, path, 0700) == 0 || errno == EEXIST);
}

static const char *folder_of(struct pool *pool, const char *repo)
{
    return pool_printf(pool, RUNS "/%s", repo_key(pool, repo));
}

/* The lock comes before the text, so a record with text and no lock is that of a killed run. */
int record_create(struct pool *pool, struct record *record, struct error *err)
{
    const struct folder *state = record->state;
    const char *path = pool_printf(pool, RUNS_LIVE "/%s", record->run);
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND;
    AUTO_FD int fd = open_direct(state->fd, path, flags);
    if (fd < 0 && made_folder(state, RUNS_LIVE))
        fd = open_direct(state->fd, path, flags);
    if (fd < 0 || byte_lock_by_process(fd, F_WRLCK, 0, false) < 0)
        return fail(err, "cannot make %s/%s: %m", state->path, path);
    record->fd = fd_take(&fd);
    return 0;
}

int record_add(const struct record *record, json_t *members)
{
    return json_write(record->fd, allocated(members), JSON_COMPACT);
}

void record_end(struct record *record)
{
    if (record->fd < 0)
        return;
    AUTO_POOL struct pool pool = {0};
    int dir = record->state->fd;
    const char *from = pool_printf(&pool, RUNS_LIVE "/%s", record->run);
    const char *folder = folder_of(&pool, record->repo);
    const char *to = pool_printf(&pool, "%s/%s+%s", folder, record->run, record->agent);
    (void)unlinkat(dir, pool_printf(&pool, "%s" SOCKET_SUFFIX, from), 0);
    if (renameat(dir, from, dir, to) < 0 && made_folder(record->state, folder))
        (void)renameat(dir, from, dir, to);
    fd_close(&record->fd);
}

const char *log_path(struct pool *pool, const char *state, const char *repo, const char *run,
                     const char *agent)
{
    return pool_printf(pool, "%s/" LOGS "/%s/%s+%s" LOG_SUFFIX, state, repo_key(pool, repo), run,
                       agent);
}

int log_create(struct pool *pool, const struct record *record, struct error *err)
{
    const char *path =
        log_path(pool, record->state->path, record->repo, record->run, record->agent);
    const char *above = path_parent(pool, path);
    AUTO_FD int folder = folders_make(AT_FDCWD, above, 0700);
    int fd = folder < 0 ? -1 : open_direct(folder, path_name(path), O_WRONLY | O_CREAT | O_APPEND);
    return fd < 0 ? fail(err, "cannot make a log in %s: %m", above) : fd;
}

void workspace_note(struct pool *pool, const struct folder *state, const char *repo,
                    const char *workspace)
{
    const char *folder = folder_of(pool, repo);
    const char *link = pool_printf(pool, "%s/+%s", folder, text_hash(pool, workspace));
    if (symlinkat(workspace, state->fd, link) < 0 && made_folder(state, folder))
        (void)!symlinkat(workspace, state->fd, link);
}

int claims_open(const struct folder *state, struct error *err)
{
    int fd = open_direct(state->fd, RUNS "/+claims", O_RDWR | O_CREAT);
    if (fd < 0 && made_folder(state, RUNS))
        fd = open_direct(state->fd, RUNS "/+claims", O_RDWR | O_CREAT);
    return fd < 0 ? fail(err, "cannot open %s/" RUNS "/+claims: %m", state->path) : fd;
}

/* A name's byte is given by its hash, so a claim needs no room on the disk. */
int claim(int claims, enum claim_kind kind, const char *name, short type, bool wait)
{
    AUTO_POOL struct pool pool = {0};
    uint64_t hash = strtoull(text_hash(&pool, pool_printf(&pool, "%d %s", kind, name)), NULL, 16);
    return byte_lock_by_process(claims, type, (off_t)(hash % (1ULL << 62)), wait);
}
