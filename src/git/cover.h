/* Mounts in a sandbox that is running already. Whoever made a user namespace may join it with every
 * capability, so init need keep none for this. */
#pragma once

#include "sandbox/channel.h"

enum cover_kind {
    COVER_READ_ONLY,
    COVER_HIDE,
    COVER_PIN,  /* the folder cannot be renamed or removed */
    COVER_LINK, /* a link to `text` */
    COVER_BIND, /* the host's real path `text`, writable */
    COVER_SHOW, /* the same, read-only */
};

struct cover {
    enum cover_kind kind;
    int target; /* opened beneath VIEW_ROOT */
    const char *text;
};

/* Makes the mount, and returns 0 or an errno. It changes the caller's namespaces for good, so it is
 * for a child process. */
int cover_attach(const int view[VIEW_PARTS], const struct cover *cover);
