/* Announcing a run. */
#include "run/listing.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/tree.h"
#include "net/logs.h"

static json_t *first_members(struct pool *pool, const struct plan *plan)
{
    const struct host_facts *facts = plan->facts;
    const struct setting *draft = plan->draft ? policy_get(&facts->policy, KEY_DRAFT) : NULL;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return json_pack("{ss ss? ss ss so ss? so ss si s[] sI}", "run", plan->run, "name", facts->name,
                     "repo", facts->repo, "agent", facts->agent, "workspace",
                     json_text(facts->workspace.path), "draft", draft ? draft->text : NULL,
                     "command", json_texts(&plan->command), "started",
                     format_time(pool, now.tv_sec), "pid", (int)getpid(), "ports", "order",
                     (json_int_t)now.tv_sec * 1000000000 + now.tv_nsec);
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static int claim_home(struct listing *listing, const char *home)
{
    listing->home_is_new = is_missing(home) &&
                           claim(listing->claims, CLAIM_HOME, home, F_WRLCK, false) == 0 &&
                           is_missing(home);
    return listing->home_is_new ? 0 : claim(listing->claims, CLAIM_HOME, home, F_RDLCK, true);
}

static int make_claims(const struct plan *plan, const struct folder *state, struct listing *listing,
                       struct error *err)
{
    const char *name = plan->facts->name;
    if ((listing->claims = claims_open(state, err)) < 0)
        return -1;
    if (claim(listing->claims, CLAIM_REPO, plan->facts->repo, F_RDLCK, true) == 0 &&
        (!plan->home_source || claim_home(listing, plan->home_source) == 0) &&
        (!name || claim(listing->claims, CLAIM_NAME, name, F_WRLCK, false) == 0))
        return 0;
    if (errno == EAGAIN)
        return fail(err, "a run named %s is running; choose another --name, or crewrt stop %s",
                    name, name);
    return fail(err, "cannot lock %s/" RUNS "/+claims: %m", state->path);
}

static int refuse(struct pool *pool, struct error *err)
{
    if (err->code != ENOSPC && err->code != EDQUOT)
        return -1;
    return fail(err, "%s; free some space there", pool_strdup(pool, err->text));
}

int listing_begin(struct pool *pool, const struct plan *plan, const struct folder *state,
                  struct listing *listing, struct error *err)
{
    const struct host_facts *facts = plan->facts;
    listing->record = (struct record){-1, state, plan->run, facts->repo, facts->agent};
    if (facts->purpose == PURPOSE_PROBE)
        return 0;
    if (facts->die_with_parent && control_watch_parent(&listing->control, err) < 0)
        return -1;
    listing->is_due = make_claims(plan, state, listing, err) == 0;
    return listing->is_due ? 0 : refuse(pool, err);
}

int listing_announce(struct pool *pool, const struct plan *plan, struct listing *listing,
                     struct error *err)
{
    const struct host_facts *facts = plan->facts;
    struct record *record = &listing->record;
    if (!listing->is_due)
        return 0;
    listing->is_due = false;
    if (record_create(pool, record, err) < 0 ||
        control_listen(&listing->control, record, err) < 0 ||
        record_write(record, first_members(pool, plan), err) < 0)
        return refuse(pool, err);
    if (facts->purpose == PURPOSE_RUN)
        workspace_note(pool, record->state, facts->repo, facts->workspace.path);
    return 0;
}

void listing_started(struct listing *listing, const struct plan *plan, json_t *event)
{
    if (event) {
        /* The log is made now, though it may stay empty, so that a runner can follow it. */
        AUTO_POOL struct pool pool = {0};
        const struct log_name name = {plan->facts->repo, plan->facts->agent, plan->run};
        struct error ignored;
        int log = log_create(&pool, listing->record.state, &name, &ignored);
        fd_close(&log);
        json_object_set_new(event, "home", json_text(plan->home_source));
        json_object_set_new(event, "log", json_text(log_path(&pool, plan->facts->state, &name)));
    }
    if (listing->home_is_new)
        (void)claim(listing->claims, CLAIM_HOME, plan->home_source, F_RDLCK, false);
    listing->home_is_new = false;
}

void listing_withdraw(const struct listing *listing, const struct plan *plan)
{
    const char *const made[] = {plan->home_source, plan->private};
    if (listing->home_is_new)
        array_each (path, made)
            (void)tree_remove(AT_FDCWD, *path, &(uint64_t){0}, NULL);
}

void listing_conclude(struct listing *listing, int status, size_t refusals)
{
    AUTO_POOL struct pool pool = {0};
    listing->concluded = true;
    control_close(&listing->control);
    record_add(&listing->record,
               json_pack("{si ss sI}", "status", status, "ended", format_time(&pool, time(NULL)),
                         "refusals", (json_int_t)refusals));
}

void listing_end(struct listing *listing)
{
    if (!listing->concluded)
        listing_conclude(listing, EXIT_REFUSED, 0);
    fd_close(&listing->claims);
    record_end(&listing->record);
}
