/* Reads a finished layout: which mount decides a path, and what it allows. */
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

const char *mount_kind_name(enum mount_kind kind, const char *text)
{
    static const char *const names[] = {
        [MOUNT_PROC] = "proc",       [MOUNT_DEV] = "dev",         [MOUNT_PTS] = "pts",
        [MOUNT_HIDE] = "deny",       [MOUNT_TEXT] = "file",       [MOUNT_CACHE] = "cache",
        [MOUNT_WRITE] = "write",     [MOUNT_DEVICE] = "device",   [MOUNT_MIRROR] = "mirror",
        [MOUNT_READ] = "read",       [MOUNT_HOME] = "home",       [MOUNT_TEMP] = "tmp",
        [MOUNT_PROTECT] = "protect", [MOUNT_LINK] = "link",       [MOUNT_FOLDER] = "folder",
        [MOUNT_PIN] = "pin",         [MOUNT_PRIVATE] = "private", [MOUNT_REDIRECT] = "private",
        [MOUNT_COPY] = "private",
    };
    return names[kind == MOUNT_TEMP && text ? MOUNT_CACHE : kind];
}

enum access mount_access(const struct mount *mount)
{
    switch (mount->kind) {
    case MOUNT_CACHE:
    case MOUNT_WRITE:
    case MOUNT_DEVICE:
        return ACCESS_WRITE;
    case MOUNT_PRIVATE:
    case MOUNT_REDIRECT:
    case MOUNT_HOME:
    case MOUNT_TEMP:
    case MOUNT_PROC:
    case MOUNT_PTS:
        return ACCESS_PRIVATE;
    case MOUNT_HIDE:
    case MOUNT_DEV:
        return ACCESS_NONE;
    default:
        return ACCESS_READ;
    }
}

bool mount_shows_host(const struct mount *mount)
{
    if (mount->kind == MOUNT_PROTECT || mount->kind == MOUNT_MIRROR)
        return mount->source != NULL;
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE || mount->kind == MOUNT_DEVICE;
}

const struct mount *mount_backing(const struct layout *layout, const struct mount *mount)
{
    bool in_place = mount->kind == MOUNT_PROTECT && !mount->source;
    return in_place ? &layout->mounts.items[mount->parent] : mount;
}

/* The last row that sorts at or before the path. */
static const struct mount *row_before(const struct layout *layout, const char *path)
{
    size_t low = 0, high = layout->mounts.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (path_compare(layout->mounts.items[middle].path, path) <= 0)
            low = middle;
        else
            high = middle;
    }
    return &layout->mounts.items[low];
}

const struct mount *layout_mount_at(const struct layout *layout, const char *path)
{
    const struct mount *mount = row_before(layout, path);
    while (!kind_is_mounted(mount->kind) || !path_below(path, mount->path))
        mount = &layout->mounts.items[mount->parent];
    return mount;
}

const struct mount *layout_row(const struct layout *layout, const char *path, enum mount_kind kind)
{
    const struct mount *first = layout->mounts.items;
    for (const struct mount *row = row_before(layout, path); row > first && same(row->path, path);
         row--)
        if (row->kind == kind)
            return row;
    return NULL;
}

bool layout_shows_link(const struct layout *layout, const char *path)
{
    if (layout_row(layout, path, MOUNT_LINK))
        return true;
    const struct mount *ground = mount_backing(layout, layout_mount_at(layout, path));
    return mount_shows_host(ground) || mount_is_overlay(ground) || ground->kind == MOUNT_CACHE;
}

/* Where resolving the path ends inside: at the first link that is missing there, if any. */
static const char *end_of_way(const struct layout *layout, const struct resolved *path)
{
    vec_each (link, &path->links)
        if (!layout_shows_link(layout, link->path))
            return link->path;
    return path->path;
}

enum access layout_access(const struct layout *layout, const struct resolved *path,
                          const struct mount **decided_by)
{
    const struct mount *mount = layout_mount_at(layout, end_of_way(layout, path));
    if (decided_by)
        *decided_by = mount;
    /* A protect in the private home shows no file of the host's, and takes no write. */
    if (mount->kind == MOUNT_PROTECT && mount_backing(layout, mount)->kind == MOUNT_HOME)
        return ACCESS_NONE;
    return mount_access(mount);
}

const struct drafted *plan_drafted(const struct plan *plan, const char *path)
{
    vec_each (folder, &plan->drafted)
        if (path_below(path, folder->path))
            return folder;
    return NULL;
}
