/* The part of `log --suggest` that is about files. */
#pragma once

#include "base/json.h"
#include "plan/host_facts.h"

/* Prints a [filesystem] section for those of a log's lines that --learn wrote, if there are any. */
bool suggest_files(struct pool *pool, const struct host_facts *facts, const json_t *lines);
