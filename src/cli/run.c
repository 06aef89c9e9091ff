/* crewrt run: launches the command, and then sums up its draft, if it has one. */
#include "cli/draft.h"
#include "cli/verbs.h"
#include "draft/mounts.h"
#include "run/launch.h"

int verb_run(const struct invocation *in, struct error *err)
{
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    if (!in->request.command.count)
        return fail(err, "run needs a command, as in crewrt run -- bash");
    int status = launch_request(in->pool, in->caller, &in->request, &launch, err);
    if (status >= 0 && draft_of(launch.plan))
        draft_print_summary(in, launch.plan);
    return status;
}
