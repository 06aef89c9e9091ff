/* crewrt doctor: prints the results of doctor/checks.c, or runs the probe inside the sandbox. */
#include "cli/verbs.h"
#include "doctor/checks.h"
#include "doctor/probe.h"

int verb_doctor(const struct invocation *in, struct error *err)
{
    if (in->probe)
        return probe_sandbox(in->pool, in->caller);
    json_auto_t *checks = allocated(json_array());
    json_t *check;
    size_t i;
    if (in->verbosity != VERBOSITY_STEPS)
        report_setup(VERBOSITY_QUIET, -1);
    bool works = doctor_check(in->pool, in->caller, &in->request, checks);
    if (in->json && print_json(json_pack("{sb sO}", "ok", works, "features", checks), err) < 0)
        return -1;
    if (!in->json)
        json_array_foreach (checks, i, check)
            print_line("%-8s %-11s %s", json_field(check, "status"), json_field(check, "name"),
                       json_field(check, "detail"));
    return works ? 0 : EXIT_REFUSED;
}
