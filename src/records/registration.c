/* Claims a run's names, and keeps its record and its control socket from the start to the end. */
#include "records/registration.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "base/tree.h"
#include "records/audit.h"
#include "records/home_points.h"

static json_t *first_members(struct pool *pool, const struct plan *plan)
{
    const struct host_facts *facts = plan->facts;
    const struct setting *draft =
        plan->drafted.count ? policy_get(&facts->policy, KEY_DRAFT) : NULL;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return json_pack("{ss ss? ss ss so ss? so ss si s[] sI}", "run", plan->run, "name", facts->name,
                     "repo", facts->repo, "agent", facts->agent, "workspace",
                     json_text(facts->workspace.path), "draft", draft ? draft->text : NULL,
                     "command", json_texts(&plan->command), "started",
                     format_time(pool, now.tv_sec), "pid", (int)getpid(), "ports", "order",
                     (json_int_t)now.tv_sec * 1000000000 + now.tv_nsec);
}

static int claim_home(struct run_registration *r, const struct plan *plan)
{
    const char *home = plan->home_source;
    bool alone = claim(r->claims, CLAIM_HOME, home, F_WRLCK, false) == 0;
    if (!alone && claim(r->claims, CLAIM_HOME, home, F_RDLCK, true) < 0)
        return -1;
    r->home_is_new = alone && access(home, F_OK) < 0 && errno == ENOENT;
    home_points_renew(plan, alone);
    return r->home_is_new ? 0 : claim(r->claims, CLAIM_HOME, home, F_RDLCK, true);
}

static int make_claims(const struct plan *plan, const struct folder *state,
                       struct run_registration *r, struct error *err)
{
    const char *name = plan->facts->name;
    if ((r->claims = claims_open(state, err)) < 0)
        return -1;
    if (claim(r->claims, CLAIM_REPO, plan->facts->repo, F_RDLCK, true) == 0 &&
        (!plan->home_source || claim_home(r, plan) == 0) &&
        (!name || claim(r->claims, CLAIM_NAME, name, F_WRLCK, false) == 0))
        return 0;
    if (errno == EAGAIN)
        return fail(err, "a run named %s is running; choose another --name, or crewrt stop %s",
                    name, name);
    return fail(err, "cannot lock %s/" RUNS "/+claims: %m", state->path);
}

static int fail_with_disk_advice(struct launch *l)
{
    if (l->err->code != ENOSPC && l->err->code != EDQUOT)
        return -1;
    return fail(l->err, "%s; free some space there", pool_strdup(l->pool, l->err->text));
}

/* Makes the record and the control socket, unless they exist already. */
static int register_run(struct launch *l)
{
    const struct host_facts *facts = l->plan->facts;
    struct run_registration *r = registration_of(l);
    if (facts->purpose == PURPOSE_PROBE || r->record.fd >= 0)
        return 0;
    if (record_create(l->pool, &r->record, l->err) < 0 ||
        control_listen(&r->control, &r->record, l->err) < 0)
        return fail_with_disk_advice(l);
    if (record_add(&r->record, first_members(l->pool, l->plan)) < 0) {
        error_set(l->err, "cannot write %s/" RUNS_LIVE "/%s: %m", l->state.path, l->plan->run);
        return fail_with_disk_advice(l);
    }
    if (facts->purpose == PURPOSE_RUN)
        workspace_note(l->pool, &l->state, facts->repo, facts->workspace.path);
    return 0;
}

static int begin(struct launch *l)
{
    const struct host_facts *facts = l->plan->facts;
    struct run_registration *r = registration_of(l);
    r->record = (struct record){-1, &l->state, l->plan->run, facts->repo, facts->agent};
    if (facts->purpose == PURPOSE_PROBE)
        return 0;
    if (facts->die_with_parent && control_watch_parent(&r->control, l->err) < 0)
        return -1;
    if (make_claims(l->plan, &l->state, r, l->err) < 0)
        return fail_with_disk_advice(l);
    /* A draft's snapshot can take long, so such a run is listed first. */
    return l->plan->drafted.count ? register_run(l) : 0;
}

static int on_started(struct launch *l)
{
    const struct plan *plan = l->plan;
    struct run_registration *r = registration_of(l);
    if (l->event && plan->facts->purpose != PURPOSE_PROBE) {
        /* The log is made now, though it may stay empty, so that a runner can follow it. */
        int log = log_create(l->pool, &r->record, &(struct error){0});
        fd_close(&log);
        const char *path =
            log_path(l->pool, l->state.path, r->record.repo, plan->run, r->record.agent);
        json_object_set_new(l->event, "home", json_text(plan->home_source));
        json_object_set_new(l->event, "log", json_text(path));
    }
    if (r->home_is_new)
        (void)claim(r->claims, CLAIM_HOME, plan->home_source, F_RDLCK, false);
    r->home_is_new = false;
    return 0;
}

/* From now on the run is not listed as running. */
static void note_end(struct launch *l, int status)
{
    struct run_registration *r = registration_of(l);
    r->concluded = true;
    control_close(&r->control);
    (void)record_add(&r->record, json_pack("{si ss sI}", "status", status, "ended",
                                           format_time(l->pool, time(NULL)), "refusals",
                                           (json_int_t)l->outcome.refusals));
}

static int conclude(struct launch *l)
{
    const char *const made[] = {l->plan->home_source, l->plan->private};
    struct error lost;
    if (audit_event(l->plan->facts, "exit", json_pack("{si}", "status", l->outcome.status), &lost) <
            0 &&
        l->started)
        report_notice("%s", lost.text);
    note_end(l, l->outcome.status);
    /* A command that could not be started leaves no home behind. */
    if (l->outcome.failed && registration_of(l)->home_is_new)
        array_each (path, made)
            (void)tree_discard(AT_FDCWD, *path);
    return 0;
}

static int end(struct launch *l)
{
    struct run_registration *r = registration_of(l);
    if (!r->concluded)
        note_end(l, EXIT_REFUSED);
    fd_close(&r->claims);
    record_end(&r->record);
    return 0;
}

const struct feature records_feature = {
    .run_part = PART(struct run_registration, -1, {-1}, {-1, -1, -1}),
    .run = {[RUN_CLAIM] = begin,
            [RUN_BEGIN] = audit_start,
            [RUN_MEANWHILE] = register_run,
            [RUN_STARTED] = on_started,
            [RUN_CONCLUDE] = conclude,
            [RUN_CLOSE] = end},
};
