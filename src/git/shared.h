/* Objects, refs and the index are shared while settings are private. So the settings that describe
 * them flow back from the copy of a config file to the host's. */
#pragma once

#include "git/disarm.h"

/* Whether the copy has such settings that the host's file lacks, and could take. */
bool git_shared_is_pending(const struct git_audit *audit, const struct watched_path *host,
                           const char *copy);
/* Writes them to the host's file. Returns what the repository still needs there, or NULL. */
const char *git_shared_flow_back(struct git_disarm *d, const struct watched_path *host,
                                 const char *copy);
