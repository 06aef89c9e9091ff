/* Questions about rules and mounts that several steps of the layout ask. The rest of the program
 * uses those in plan.h. */
#pragma once

#include <string.h>

#include "plan/plan.h"

/* Whether a mount of this kind takes access away. */
static inline bool kind_covers(enum mount_kind kind)
{
    return kind == MOUNT_HIDE || kind == MOUNT_PROTECT;
}

/* Whether a row of this kind is a real mount, so that later rows can lie in it. */
static inline bool kind_is_mounted(enum mount_kind kind)
{
    return kind != MOUNT_LINK && kind != MOUNT_FOLDER && kind != MOUNT_COPY && kind != MOUNT_PIN;
}

/* Whether the mount is a private folder through which the host's files are seen. */
static inline bool mount_is_overlay(const struct mount *mount)
{
    return mount->kind == MOUNT_PRIVATE && mount->is_folder && mount->text;
}

/* Whether the mount shows the machine's own files, as opposed to the user's. */
static inline bool mount_is_system(const struct mount *mount)
{
    return (mount->rule->flags & RULE_SYSTEM) ||
           (mount->kind == MOUNT_READ && !strchr(mount->path + 1, '/') &&
            !(mount->rule->flags & RULE_BUILT_IN));
}

/* The row of this kind on exactly this path, or NULL. */
const struct mount *layout_row(const struct layout *layout, const char *path, enum mount_kind kind);
/* Whether the host's link at this path is there inside. */
bool layout_shows_link(const struct layout *layout, const char *path);
/* Whether the mount shows the host's files, each at its own path. */
bool mount_shows_host(const struct mount *mount);
/* The mount whose files show in `mount`: itself, or for a protect with no source, its parent. */
const struct mount *mount_backing(const struct layout *layout, const struct mount *mount);
