/* The launcher's side of `crewrt grant`.
 *
 *   request  {"request": "grant", "flags": [{"key": "network.allow", "value": TEXT}]}
 *   answer   {"run": ID, "granted": [{"key", "value"}], "warnings": [TEXT],
 *             "ports": as ports_json(), but only those that the request names} */
#pragma once

#include "git/guard.h"
#include "net/helper.h"

struct grants {
    struct plan plan; /* with all that has been granted; zeroed until the first request */
};

/* Gives all that a request asks for and returns the answer, or gives nothing and returns NULL. */
json_t *grants_give(struct grants *grants, struct helper *helper, struct guard *guard,
                    const json_t *request, struct error *err);
/* SECTION.KEY if a grant can add to that key, and otherwise NULL. */
const char *grant_key_name(enum key key);
