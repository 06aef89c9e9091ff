/* The parts of plan_git. */
#pragma once

#include "git/files.h"
#include "plan/planner.h"

/* user.c. Reads the system's and the user's configuration, and re-allows what that needs. */
int git_plan_user(struct planner *p, struct git_reader *reader, git_files *out);
/* protect.c. The rules of git.protect. `user` is what git_plan_user read. */
int git_plan_protection(struct planner *p, const git_files *user);
