/* Takes out of a git folder what would make the host's git run the command's code. It only takes
 * out, so runs cannot fight, and it saves what it takes. */
#pragma once

#include "git/audit.h"
#include "git/quarantine.h"

struct git_disarm {
    struct pool *pool;
    struct git_audit *audit;
    bool only_reports;
    bool is_last;  /* there will be no later audit */
    bool again;    /* a result: the file was busy, so try again shortly */
    bool has_work; /* a result: something would have been taken out, but for `only_reports` */
};

/* Remembers what the path holds now as the user's own. */
void git_trust(struct watched_path *p);
/* Returns what to tell the user, or NULL if there was nothing to do. */
const char *git_disarm(struct git_disarm *d, const struct watched_path *p,
                       const trusted_files *trusted);

/* The sorted paths, from the work tree's top, that git tracks at or under a watched path. */
strings git_tracked_paths(struct pool *pool, const struct watched_path *p);
/* Changes the text of a config file that still has this stamp, or fails with ESTALE. */
int git_config_overwrite(const char *path, struct stamp was, const char *old, const char *text);
