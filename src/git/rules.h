/* The parts of plan_git. */
#pragma once

#include "plan/planner.h"

/* user.c. Reads the system's and the user's configuration. */
int git_read_user(struct planner *p);
/* protect.c. The rules of git.protect. */
int git_plan_protection(struct planner *p);
/* keys.c. Edits the copies of the user's configuration, if ssh has no key inside. */
void git_drop_ssh_rewrites(struct planner *p);
/* denied.c. Makes git ignore what is denied, and returns the settings that do it, or NULL. */
const char *git_ignore_denied(struct planner *p);
