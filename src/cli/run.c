/* crewrt run */
#include "cli/verbs.h"
#include "supervise/launch.h"

int verb_run(const struct invocation *in, struct error *err)
{
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    struct plan_request request = {in->request.command};
    struct host_facts facts;
    if (!request.command.count)
        return fail(err, "run needs a command, as in crewrt run -- bash");
    /* A head start. If it fails, it is tried again once the plan is known to be good. */
    (void)init_spawn(in->caller, true, &launch.init);
    if (host_facts_gather(in->pool, in->caller, &in->request, &facts, err) < 0 ||
        launch_prepare(in->pool, &facts, &request, &launch, err) < 0)
        return -1;
    return launch_run(in->pool, &launch);
}
