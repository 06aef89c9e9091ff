/* Usage: core CONFIG_DIR REPO COMMAND...
 *
 * The core with an empty table of features. That it links proves that the core needs none of them,
 * and test_core.py has it run a runner's job. */
#include "base/report.h"
#include "run/launch.h"

const struct feature *const features[] = {NULL};

int main(int argc, char **argv)
{
    AUTO_POOL struct pool pool = {0};
    struct caller caller;
    struct error err;
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    if (argc < 4 || caller_identify(&pool, argv, &caller, &err) < 0)
        return EXIT_REFUSED;
    const char **words = caller.arguments.items;
    struct request request = {.repo = words[2], .sources.system_dir = words[1]};
    for (int i = 3; i < argc; i++)
        vec_push(&pool, &request.command, words[i]);
    int status = launch_request(&pool, &caller, &request, &launch, &err);
    if (status < 0)
        report_failure(EXIT_REFUSED, err.text);
    return status < 0 ? EXIT_REFUSED : status;
}
