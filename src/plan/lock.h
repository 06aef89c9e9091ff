/* The part of a lock that takes real paths. policy/lock.c has the rest. */
#pragma once

#include "plan/planner.h"

/* A step between plan_rules and plan_layout. */
int plan_lock(struct planner *p);
