/* The launcher's end of the control socket; see records/control.h. */
#include "base/text.h"
#include "records/audit.h"
#include "records/registration.h"
#include "steer/grant.h"
#include "steer/guests.h"
#include "steer/shims.h"

static void on_grant(struct launch *l, const struct control_request *request)
{
    struct error err;
    json_t *answer = grants_give(l, request->body, &err);
    helper_record_ports(helper_of(l));
    if (answer)
        control_reply(request->connection, answer);
    else
        control_refuse(request->connection, err.text);
}

static void on_exec(struct launch *l, const struct control_request *request)
{
    json_t *program = audit_name(json_field(request->body, "program"));
    struct error err;
    if (audit_event(l->plan->facts, "exec", json_pack("{so}", "program", program), &err) < 0) {
        control_refuse(request->connection, err.text);
        return;
    }
    control_reply(request->connection, NULL);
    (void)channel_send(l->init.channel, MESSAGE_GUEST, 0, 0, NULL, request->connection);
}

static void on_request(void *launch, const struct control_request *request)
{
    struct launch *l = launch;
    if (same(request->name, "stop")) {
        json_t *grace = json_object_get(request->body, "grace");
        l->outcome.interrupted = true;
        (void)channel_send(l->init.channel, MESSAGE_STOP,
                           grace ? (int)json_integer_value(grace) : -1, 0, NULL, -1);
    } else if (same(request->name, "exec")) {
        on_exec(l, request);
    } else if (same(request->name, "grant")) {
        on_grant(l, request);
    } else {
        control_refuse(request->connection, "the run's crewrt is too old for that; start it again");
    }
}

static void on_ready(void *launch)
{
    control_serve(&registration_of(launch)->control, on_request, launch);
}

static int await_requests(struct launch *l)
{
    launch_await(l, (struct awaited){&registration_of(l)->control.ready, .handle = on_ready});
    return 0;
}

const struct feature steer_feature = {
    .plan[PLAN_WANT] = hide_wrappers,
    .run_part = PART(struct plan, NULL),
    .run[RUN_STARTED] = await_requests,
    .instructed = guest_admit,
    .reaped = guest_reaped,
};
