/* A record holds no argument and no variable, since those may be secrets. */
#include "records/audit.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"

/* syslog(3) tells of no failure. A stream socket answers EPROTOTYPE, and works. */
const char *audit_problem(void)
{
    const struct sockaddr_un address = {AF_UNIX, _PATH_LOG};
    AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 || errno == EPROTOTYPE)
        return NULL;
    return "audit.syslog is set, but nothing listens on " _PATH_LOG ", so the records are lost; "
           "start a syslog daemon, or in a container mount the host's socket there";
}

static json_t *name_of(const char *program)
{
    AUTO_POOL struct pool pool = {0};
    return json_text(pool_printf(&pool, "%.128s", path_name(program)));
}

/* The policies come last, since a daemon may cut a long record short. */
static void record(const struct plan *plan, const char *event, const char *name, json_t *value)
{
    const struct host_facts *facts = plan->facts;
    json_auto_t *policies = allocated(json_array());
    vec_each (file, &facts->policy.files.list)
        if (file->applies && file->layer != LAYER_BUILT_IN && file->layer != LAYER_FLAG)
            json_array_append_new(policies, json_text(file->path));
    json_auto_t *fields = allocated(
        json_pack("{ss ss so sI ss ss so so* sO}", "event", event, "run", plan->run, "user",
                  json_text(facts->caller->user), "uid", (json_int_t)facts->caller->uid, "repo",
                  facts->repo, "agent", facts->agent, "command", name_of(plan->command.items[0]),
                  name, value, "policies", policies));
    char *text = allocated(json_dumps(fields, JSON_COMPACT | JSON_ENSURE_ASCII));
    openlog("crewrt", LOG_PID, LOG_AUTHPRIV);
    syslog(LOG_INFO, "%s", text);
    closelog();
    free(text);
}

static bool is_on(const struct plan *plan)
{
    return policy_number(&plan->facts->policy, KEY_AUDIT_SYSLOG);
}

void audit_start(const struct plan *plan)
{
    if (!is_on(plan))
        return;
    const char *problem = audit_problem();
    if (problem)
        report_notice("%s", problem);
    record(plan, "start", "workspace", json_text(plan->facts->workspace.path));
}

void audit_exec(const struct plan *plan, const char *program)
{
    if (is_on(plan))
        record(plan, "exec", "program", program ? name_of(program) : NULL);
}

void audit_grant(const struct plan *plan, enum key key, const char *value)
{
    AUTO_POOL struct pool pool = {0};
    if (is_on(plan))
        record(plan, "grant", "grant",
               json_text(pool_printf(&pool, "%s.%s = %s", key_table[key].section,
                                     key_table[key].name, value)));
}

void audit_exit(const struct plan *plan, int status)
{
    if (is_on(plan))
        record(plan, "exit", "status", json_integer(status));
}
