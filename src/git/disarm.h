/* Takes out of a git folder what would make the host's git run the command's code. This is all that
 * crewrt ever changes in a workspace. It only takes out, so runs cannot fight, and it saves what it
 * takes. Each function returns what to tell the user, or NULL if there was nothing to do. */
#pragma once

#include "base/stamp.h"
#include "git/quarantine.h"
#include "git/scan.h"

struct git_trusted_file {
    const char *name;
    buffer bytes; /* none for a large one, which goes by its stamp */
    struct stamp stamp;
};

/* What an item held while the command could not write it. */
typedef VEC(struct git_trusted_file) git_trusted;

struct git_disarm {
    struct pool *pool;
    const struct git_scan *scan;
    const struct quarantine *quarantine; /* NULL only reports */
    bool is_last;                        /* there will be no later look */
    bool again;                          /* a result: the file was busy, so look again shortly */
};

git_trusted git_trust(struct pool *pool, const struct git_item *item);

/* The sorted names of the files that git tracks in an item, if that lies in a work tree. */
strings git_tracked_names(struct pool *pool, const struct git_item *item);

/* For a config file, a hooks folder or a script. */
const char *git_disarm(struct git_disarm *d, const struct git_item *item,
                       const git_trusted *trusted);
const char *git_disarm_commondir(struct git_disarm *d, const char *path);
const char *git_disarm_stray(struct git_disarm *d, const char *path);
