/* The walk meets loose objects before packs, so one that a git gc packs meanwhile is not lost. */
#include "draft/objects.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "draft/bytes.h"

#define ALTERNATES "info/alternates"

bool is_objects_folder(const struct found *found)
{
    return S_ISDIR(found->st.st_mode) && same(found->name, "objects") &&
           faccessat(found->dir, "HEAD", F_OK, 0) == 0 &&
           faccessat(found->dir, "config", F_OK, 0) == 0;
}

static int copy_object(const struct sharing *sharing, const struct found *found)
{
    AUTO_POOL struct pool pool = {0};
    struct stat st;
    AUTO_FD int in = file_open(found->dir, found->name, &st);
    AUTO_FD int folder = in < 0 ? -1 : folders_make(sharing->own, path_above(&pool, found->path));
    AUTO_FD int out = folder < 0 ? -1 : open_direct(folder, found->name, O_WRONLY | O_CREAT);
    return out < 0 || file_copy(in, &st, out) < 0 ? -1 : fchmod(out, st.st_mode & 0777);
}

static int share_one(const struct found *found, void *context, struct error *err)
{
    const struct sharing *sharing = context;
    int result = 0;
    if (S_ISDIR(found->st.st_mode) && found->depth)
        result = mkdirat(sharing->links, found->path, 0755);
    else if (S_ISREG(found->st.st_mode) && !same(found->path, ALTERNATES) &&
             linkat(found->dir, found->name, sharing->links, found->path, 0) < 0)
        result = copy_object(sharing, found);
    if (result < 0 && errno != ENOENT)
        return fail(err, "cannot take git's object %s: %m", found->path);
    return 0;
}

/* What the checkout borrows is named here too, where a relative path still holds. */
static int write_alternates(const struct sharing *sharing)
{
    AUTO_POOL struct pool pool = {0};
    const char *borrowed = read_file(&pool, sharing->from, ALTERNATES, 1 << 16);
    const char *text = pool_printf(&pool, "%s\n%s", sharing->inside, borrowed ? borrowed : "");
    AUTO_FD int pack = folders_make(sharing->own, "pack"),
                info = folders_make(sharing->own, "info");
    AUTO_FD int out = info < 0 ? -1 : open_direct(sharing->own, ALTERNATES, O_WRONLY | O_CREAT);
    return pack < 0 || out < 0 ? -1 : fd_write_all(out, text, strlen(text));
}

int objects_share(const struct sharing *sharing, const char *shown, struct error *err)
{
    const struct walk walk = {share_one, (void *)sharing, shown, "run git gc", "linking objects"};
    if (draft_walk(sharing->from, &walk, err) < 0)
        return -1;
    return write_alternates(sharing) < 0 ? fail(err, "cannot share %s: %m", shown) : 0;
}
