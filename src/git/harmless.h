/* Judges a config file that the command could have written. */
#pragma once

#include "git/audit.h"

/* Its name and its value, as one text. */
const char *git_entry_identity(struct pool *pool, const struct git_entry *entry);
/* The entries that are not known to be harmless, less those that `trusted` has too. */
git_entries git_config_suspects(struct git_audit *audit, struct git_reader *reader,
                                const struct git_repo *repo, const git_entries *entries,
                                const git_entries *trusted);
