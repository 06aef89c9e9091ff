/* Questions about rules and mounts that several steps of the layout ask. The rest of the program
 * uses those in plan.h. */
#pragma once

#include "plan/plan.h"

/* Whether it takes access away. */
static inline bool kind_covers(enum mount_kind kind)
{
    return kind == MOUNT_HIDE || kind == MOUNT_PROTECT;
}

/* Whether later rows can lie in it. */
static inline bool kind_is_mounted(enum mount_kind kind)
{
    return kind != MOUNT_LINK && kind != MOUNT_FOLDER && kind != MOUNT_PIN;
}

/* Whether the host's files at the same paths are what is seen in it. */
bool mount_shows_host(const struct mount *mount);
/* The mount whose files are seen in it: itself, or the one that a protect with no source lies in.
 */
const struct mount *mount_ground(const struct layout *layout, const struct mount *mount);
