/* Where what is taken out of a workspace is kept: quarantine/RUN-WORD/NAME in the state folder. */
#include "git/disarm.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

bool restore_search_access(struct pool *pool, const char *path)
{
    strings names = text_split(pool, path_parent(pool, path), '/');
    AUTO_FD int dir = open_direct(AT_FDCWD, "/", O_PATH | O_DIRECTORY);
    for (size_t i = 0; dir >= 0 && i < names.count; i++) {
        fd_replace(&dir, open_direct(dir, names.items[i], O_PATH | O_DIRECTORY));
        fd_give_owner(dir, S_IRUSR | S_IXUSR);
    }
    return dir >= 0;
}

static const char *new_place(struct pool *pool, const struct git_audit *a)
{
    return pool_printf(pool, "%s/quarantine/%s-%.6s", a->state, a->run, random_word(pool));
}

/* The command may close the folder at any moment, also just after it has been opened again. */
static int move_out(int dir, const char *name, int into, const char *new_name)
{
    for (int attempt = 0;; attempt++) {
        fd_give_owner(dir, S_IRWXU);
        int result = renameat(dir, name, into, new_name);
        if (result == 0 || errno != EACCES || attempt == 2)
            return result;
    }
}

const char *quarantine_take(struct pool *pool, const struct git_audit *a, const char *path)
{
    const char *name = path_name(path), *place = new_place(pool, a);
    const char *aside = pool_printf(pool, "%.100s.quarantined-%s.sample", name, path_name(place));
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(pool, path), O_PATH | O_DIRECTORY);
    /* A rename in place disarms it at once, even on a full disk. The suffix keeps it from being
     * taken for a hook again. */
    if (dir < 0 || move_out(dir, name, dir, aside) < 0)
        return NULL;
    AUTO_FD int as_folder = open_beneath(dir, aside, O_PATH | O_DIRECTORY);
    fd_give_owner(as_folder, S_IRWXU);

    AUTO_FD int into = folders_make(AT_FDCWD, place, 0700);
    if (into >= 0 && move_out(dir, aside, into, name) == 0)
        return path_join(pool, place, name);
    if (into >= 0 && as_folder < 0 && tree_copy(dir, aside, into, NULL) == 0 &&
        renameat(into, aside, into, name) == 0 && unlinkat(dir, aside, 0) == 0)
        return path_join(pool, place, name);
    (void)rmdir(place);
    return path_join(pool, path_parent(pool, path), aside);
}

const char *quarantine_cut(struct pool *pool, const struct git_audit *a, const char *path,
                           struct stamp was, const char *text, const char *rest)
{
    const char *place = new_place(pool, a);
    AUTO_FD int into = folders_make(AT_FDCWD, place, 0700);
    if (into < 0)
        return NULL;
    if (file_put(into, path_name(path), -1, text, 0600) == 0 &&
        git_config_overwrite(path, was, text, rest) == 0)
        return path_join(pool, place, path_name(path));
    int code = errno;
    (void)unlinkat(into, path_name(path), 0);
    (void)rmdir(place);
    errno = code;
    return NULL;
}
