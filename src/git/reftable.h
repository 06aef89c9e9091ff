/* HEAD in a repository that keeps its references in reftables, which may be hostile. */
#pragma once

#include "git/files.h"

/* What HEAD holds in one table: a branch's name, or a hash of a commit's ID. It is "" if the table
 * does not have HEAD, and NULL if that cannot be told. */
const char *reftable_parse_head(struct pool *pool, const unsigned char *bytes, size_t length);

/* The same for the main work tree of a git folder, from the newest table that has it. */
const char *reftable_read_head(struct git_reader *reader, const char *common);
