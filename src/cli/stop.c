/* crewrt stop. The launcher does the stopping, so a stale pid in a record is never killed. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "records/control.h"

enum {
    LOOK_AGAIN_MS = 100
};

static int choose_runs(const struct invocation *in, runs *out, struct error *err)
{
    const char *state = in->facts->state;
    runs running = {0};
    if (!in->operands.count == !in->request.repo)
        return fail(err, "stop takes either runs or --repo ID; crewrt ps lists both");
    if (runs_list(in->pool, state, LIST_RUNNING, NULL, &running, err) < 0)
        return -1;
    vec_each (run, &running)
        if (in->request.repo && run_is_of(run, in->request.repo, in->request.agent))
            vec_push(in->pool, out, *run);
    int result = 0;
    vec_each (word, &in->operands) {
        struct run run, *again;
        struct error later;
        if (runs_pick_running(in->pool, state, &running, *word, &run, result ? &later : err) < 0)
            result = -1;
        else if (runs_pick(out, run.id, &again, &later) == 0 && !again)
            vec_push(in->pool, out, run);
    }
    return result;
}

static int ask_to_stop(const struct run *run, json_int_t grace, struct error *err)
{
    json_t *request = allocated(json_pack("{ss sI}", "request", "stop", "grace", grace));
    AUTO_FD int connection = control_send(run, request, err);
    return connection < 0 && err->code != ESRCH ? -1 : 0;
}

/* The lock is looked at after the pidfd is opened. If it is still held, the pid was not reused. */
static void await_end(const struct run *run)
{
    AUTO_FD int launcher = (int)syscall(SYS_pidfd_open, run->launcher, 0);
    while (run_launcher(run) == run->launcher) {
        if (run_is_suspended(run))
            (void)syscall(SYS_pidfd_send_signal, launcher, SIGCONT, NULL, 0);
        (void)poll(&(struct pollfd){launcher, POLLIN}, 1, LOOK_AGAIN_MS);
    }
}

int verb_stop(const struct invocation *in, struct error *err)
{
    const struct setting *flag = flag_given(in, KEY_KILL_AFTER);
    uint64_t seconds = 0;
    runs chosen = {0}, asked = {0};
    if (flag && !parse_duration(flag->raw, &seconds))
        return fail(err, "--kill-after %s: write a duration such as 0s, 20s or 2m", flag->raw);
    /* Without --kill-after, each run has the grace that it was started with. */
    json_int_t grace = flag ? (json_int_t)MIN(seconds, INT_MAX) : -1;
    /* As with kill(1), one bad name does not spare the others. */
    int result = choose_runs(in, &chosen, err);
    vec_each (run, &chosen)
        if (ask_to_stop(run, grace, err) < 0)
            result = -1;
        else
            vec_push(in->pool, &asked, *run);
    json_auto_t *stopped = allocated(json_array());
    vec_each (run, &asked) {
        await_end(run);
        add_row(stopped, "{so so so}", "run", json_text(run->id), "name",
                json_text(json_field(run->members, "name")), "repo", json_text(run->repo));
        if (!in->json)
            print_line("stopped %s", run->id);
    }
    if (result < 0 && !asked.count)
        return -1;
    if (!asked.count)
        report_note("no run of %s is running", in->facts->repo);
    return in->json && print_json(json_incref(stopped), err) < 0 ? -1 : result;
}
