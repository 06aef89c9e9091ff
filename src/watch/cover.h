/* Adds a cover (a mount over a path) to a running sandbox. Whoever made a user namespace may join
 * it with every capability, so init need keep none for this. */
#pragma once

#include "plan/plan.h"
#include "sandbox/channel.h"

enum cover_kind {
    COVER_READ_ONLY,
    COVER_HIDE,
    COVER_PIN,  /* the folder cannot be renamed or removed */
    COVER_COPY, /* the host's real path `source`, writable */
    COVER_LINK, /* a link that holds `link` */
};

struct cover {
    const struct plan *plan;
    const int *view; /* the launch's VIEW_PARTS descriptors */
    enum cover_kind kind;
    int target; /* opened beneath VIEW_ROOT */
    const char *source, *link;
    const char *shown_at; /* where the link needs `source`'s folder to be shown first, or NULL */
    const char *unless;   /* a path on the host, or NULL: while it exists, the result is EAGAIN */
};

/* Makes the mount in a child process, and returns 0 or an errno. */
int cover_attach(const struct cover *cover);
