/* What runs change in a private folder. It is an overlay of three layers: the host's folder, the
 * changes kept from earlier runs, and this run's own. Two overlays must never share an upper layer,
 * so each run has one, which is moved into the kept layer when the run is over. */
#pragma once

#include <sys/stat.h>

#include "base/folders.h"

struct changes {
    const char *host, *kept;
    bool lasts;
    /* changes_begin fills in the rest. */
    const char *folder, *upper, *work;
    int lock;
};

/* Makes this run's layer in `parent`. First it keeps what killed runs left there, and forgets the
 * changes to files that the host has changed since. The caller keeps other runs from beginning. */
int changes_begin(struct pool *pool, const char *parent, const char *run, struct changes *changes,
                  struct error *err);
/* Removes the work folder of the layer's last mount, which takes a while. */
void changes_tidy(const struct changes *changes);
/* What cannot be kept now stays, for the next run to try again. */
void changes_end(struct changes *changes);
/* Text that differs once the file has been changed or replaced. */
const char *changes_stamp(struct pool *pool, const struct stat *st);
