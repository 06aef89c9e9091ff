/* The records of writable folders. */
#include "plan/writable.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define RECORDS "writable"

int writable_record(struct pool *pool, const struct folder *state, const char *folder,
                    struct error *err)
{
    const char *name = pool_printf(pool, RECORDS "/%s", text_hash(pool, folder));
    int result = symlinkat(folder, state->fd, name);
    if (result < 0 && errno == ENOENT &&
        (mkdirat(state->fd, RECORDS, 0700) == 0 || errno == EEXIST))
        result = symlinkat(folder, state->fd, name);
    if (result < 0 && errno != EEXIST)
        return fail(err, "cannot write in %s/" RECORDS ": %m", state->path);
    return 0;
}

const char *writable_find(struct pool *pool, const char *state, const char *folder)
{
    const char *record = pool_printf(pool, "%s/" RECORDS "/%s", state, text_hash(pool, folder));
    struct stat st;
    return lstat(record, &st) < 0 && (errno == ENOENT || errno == ENOTDIR) ? NULL : record;
}

void writable_tidy(struct pool *pool, const struct folder *state)
{
    AUTO_FD int records = open_beneath(state->fd, RECORDS, O_PATH | O_DIRECTORY);
    strings names = {0};
    (void)dir_list(pool, records, ".", &names);
    vec_each (name, &names) {
        const char *folder = read_link(pool, records, *name);
        struct stat st;
        if (folder && lstat(folder, &st) < 0 && errno == ENOENT)
            (void)unlinkat(records, *name, 0);
    }
}
