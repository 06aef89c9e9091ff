/* crewrt run */
#include "cli/launch.h"
#include "cli/verbs.h"

int verb_run(const struct invocation *in, struct error *err)
{
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    struct plan_request request = {in->request.command};
    struct site site;
    if (!request.command.count)
        return fail(err, "run needs a command, as in crewrt run -- bash");
    /* A head start. If it fails, it is tried again once the plan is known to be good. */
    (void)init_spawn(in->caller, true, &launch.init);
    if (site_locate(in->pool, in->caller, &in->request, &site, err) < 0 ||
        launch_prepare(in->pool, &site, &request, &launch, err) < 0)
        return -1;
    return launch_run(in->pool, &launch);
}
