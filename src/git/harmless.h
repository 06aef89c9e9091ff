/* Judges a config file that the command could have written. */
#pragma once

#include "git/scan.h"

/* The entries that are not known to be harmless, less those that `trusted` has too. */
git_entries git_config_suspects(const struct git_scan *scan, struct git_reader *reader,
                                const struct git_repo *repo, const git_entries *entries,
                                const git_entries *trusted);
