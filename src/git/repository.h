/* Where a workspace's git folders are, and whether they can be trusted. */
#pragma once

#include "git/files.h"
#include "plan/host_facts.h"

/* The answer holds unless the reader has noted a failure. */
struct repository repository_find(struct git_reader *r, const char *workspace);

bool is_git_folder(struct git_reader *r, const char *folder);
