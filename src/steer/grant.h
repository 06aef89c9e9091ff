/* The launcher's side of `crewrt grant`.
 *
 *   request  {"request": "grant", "flags": [{"key": "network.allow", "value": TEXT}]}
 *   answer   {"run": ID, "granted": [{"key", "value"}], "warnings": [TEXT],
 *             "ports": as ports_json(), but only those that the request names} */
#pragma once

#include "net/helper.h"

/* Gives all that a request asks for and returns the answer, or gives nothing and returns NULL.
 * `granted` is the plan with all that has been given so far, and is zeroed until the first. */
json_t *grants_give(struct launch *launch, struct plan *granted, const json_t *request,
                    struct error *err);
/* The flag by which a grant can add to that key, or NULL. */
const char *grant_flag(enum key key);
