/* A mirror is one overlay if possible. The kernel refuses that for a folder with a mount in it,
 * such as /etc in a container, and then each of the host's entries is mounted by itself. */
#include "sandbox/mirror.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/attach.h"

bool mirror_shows(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static int overlay_both(int own, int host)
{
    AUTO_POOL struct pool pool = {0};
    const char *layers = pool_printf(&pool, "%s:%s", fd_path(own).text, fd_path(host).text);
    const char *options[] = {"lowerdir", layers, "userxattr", NULL, "xino", "off", NULL};
    return mount_create("overlay", options, 0);
}

static int show_entry(int host, int own, int tree, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct stat st;
    if (fstatat(host, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISLNK(st.st_mode)) {
        const char *text = read_link(&pool, host, name);
        return text ? symlinkat(text, own, name) : -1;
    }
    if (S_ISDIR(st.st_mode) ? mkdirat(own, name, 0755) : mknodat(own, name, S_IFREG | 0600, 0))
        return -1;
    AUTO_FD int entry = mount_clone(host, name, 0), place = open_direct(tree, name, O_PATH);
    return entry < 0 || place < 0 ? -1 : mount_attach(entry, place);
}

/* The host may remove or add an entry meanwhile. */
static int show_entries(int host, int own, int tree)
{
    AUTO_POOL struct pool pool = {0};
    strings names;
    if (dir_list(&pool, host, ".", &names) < 0)
        return -1;
    vec_each (name, &names)
        if (show_entry(host, own, tree, *name) < 0 && errno != ENOENT && errno != EEXIST)
            return -1;
    return 0;
}

int mirror_mount(const struct mount *mirror, int scratch, const char *name, int target)
{
    if (mkdirat(scratch, name, 0755) < 0 && errno != EEXIST)
        return -1;
    AUTO_FD int own = open_direct(scratch, name, O_PATH | O_DIRECTORY);
    AUTO_FD int host = open_direct(AT_FDCWD, mirror->source, O_PATH | O_DIRECTORY);
    if (own < 0 || host < 0)
        return -1;
    AUTO_FD int tree = mirror->text ? overlay_both(own, host) : -1;
    bool is_whole = tree >= 0;
    if (!is_whole)
        tree = mount_clone(own, "", 0);
    if (tree < 0 || mount_attach(tree, target) < 0)
        return -1;
    return is_whole || show_entries(host, own, tree) == 0 ? fd_take(&tree) : -1;
}
