/* crewrt run */
#include "cli/draft.h"
#include "cli/verbs.h"
#include "run/launch.h"

int verb_run(const struct invocation *in, struct error *err)
{
    struct host_facts facts;
    struct plan plan;
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    if (!in->request.command.count)
        return fail(err, "run needs a command, as in crewrt run -- bash");
    /* A head start. If it fails, it is tried again once the plan is known to be good. */
    (void)init_spawn(in->caller, true, &launch.init);
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0 ||
        host_facts_complete(in->pool, &facts, PURPOSE_RUN, err) < 0 ||
        plan_make(in->pool, &facts, &plan, err) < 0 ||
        launch_prepare(in->pool, &plan, &launch, err) < 0)
        return -1;
    int status = launch_run(in->pool, &launch);
    if (plan.draft)
        draft_print_summary(in, &plan);
    return status;
}
