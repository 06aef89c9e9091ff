/* The command line, parsed, and the verbs that act on it. */
#pragma once

#include "base/report.h"
#include "plan/host_facts.h"
#include "records/runs.h"

struct invocation {
    struct pool *pool;
    const struct caller *caller;
    struct host_facts *facts; /* gathered beforehand for a verb with NEEDS_FACTS */
    struct request request;   /* its command is empty unless the verb takes one */
    const char *user;         /* the value of --user, or NULL */
    strings operands;
    strings paths, hosts; /* explain's questions */
    enum verbosity verbosity;
    bool strict, patch, stat, reviewed, now;
    bool json, all, remove, dry_run, suggest, probe, help;
};

/* Appends what json_pack makes of the rest. */
#define add_row(list, ...) json_array_append_new((list), json_pack(__VA_ARGS__))

/* options.c. The last value that a flag gives to the key, or NULL. */
const struct setting *flag_given(const struct invocation *in, enum key key);
/* mistakes.c. Adds what is allowed in the files, but likely a slip. `run` is as far as it is known.
 */
void find_mistakes(struct pool *pool, const struct policy_files *files, const struct variables *run,
                   findings *warnings);
/* exec.c. Finds the run for a verb that names none. `usage` shows how to name one. */
int find_only_run(const struct invocation *in, const runs *running, const char *usage,
                  struct run *out, struct error *err);
/* check.c. As in "1 file" and "2 files". */
const char *counted(struct pool *pool, size_t count, const char *noun);
/* ps.c. Prints JSON, or else a column for each of these members, under its name in capitals. */
int print_rows(const struct invocation *in, json_t *rows, const char *const *members,
               struct error *err);

/* Returns the exit status, or -1 and an error, which main prints before it exits with 125. */
typedef int verb(const struct invocation *in, struct error *err);

verb verb_run, verb_explain, verb_check, verb_doctor, verb_log;
verb verb_ps, verb_exec, verb_stop, verb_grant, verb_forget, verb_shim;
verb verb_key_set, verb_key_list, verb_key_remove, verb_login;
verb verb_cache_path, verb_cache_list, verb_cache_clean, verb_cache_gc, verb_cache_warm;
verb verb_draft_list, verb_draft_diff, verb_draft_apply, verb_draft_update, verb_draft_drop,
    verb_draft_restore;
