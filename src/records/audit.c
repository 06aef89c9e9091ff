/* A record holds no argument and no variable's value, since those may be secrets. It is not sent by
 * syslog(3), which tells of no failure. */
#include "records/audit.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "policy/lock.h"
#include "policy/values.h"
#include "run/launch.h"

#define SYSLOG "/dev/log"
#define NO_LISTENER                                                                           \
    "audit.syslog is set, but nothing listens on " SYSLOG "; start a syslog daemon, or in a " \
    "container mount the host's socket there"

enum {
    PATIENCE_SECONDS = 5,
    AUDIT_REQUIRED = 2, /* the index of `required` among audit.syslog's keywords */
};

static int connect_as(int type)
{
    const struct sockaddr_un address = {AF_UNIX, SYSLOG};
    const struct timeval patience = {PATIENCE_SECONDS, 0};
    AUTO_FD int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    (void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    return connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ? -1 : fd_take(&fd);
}

/* Returns why the text did not arrive, or NULL. On a stream, a NUL ends a record. */
static const char *send_to_syslog(struct pool *pool, const char *text)
{
    AUTO_FD int fd = connect_as(SOCK_DGRAM);
    bool is_stream = fd < 0 && errno == EPROTOTYPE;
    if (is_stream)
        fd = connect_as(SOCK_STREAM);
    if (fd < 0 || !text)
        return fd < 0 ? NO_LISTENER : NULL;
    size_t length = strlen(text) + is_stream;
    errno = EAGAIN;
    if (send(fd, text, length, MSG_NOSIGNAL) == (ssize_t)length)
        return NULL;
    return pool_printf(pool, "audit.syslog is set, but " SYSLOG " did not take the record: %m; "
                             "check the syslog daemon");
}

const char *audit_problem(void)
{
    return send_to_syslog(NULL, NULL);
}

/* NAME=VALUE or a whole command line may have been typed in place of the program. */
json_t *audit_name(const char *program)
{
    AUTO_POOL struct pool pool = {0};
    if (!program)
        return json_null();
    const char *name = program[strcspn(program, "/= ")] == '/' ? path_name(program) : program;
    size_t length = strcspn(name, "= ");
    return json_text(pool_printf(&pool, "%.128s%s", pool_strndup(&pool, name, length + 1),
                                 name[length] ? "***" : ""));
}

/* Masks each word that has a login, and each URL with a query or so long that an error cut it. */
static json_t *masked(struct pool *pool, const char *text)
{
    strings words = text_split(pool, text, ' ');
    vec_each (word, &words)
        if (**word != '/' && (!fnmatch("*:*@*", *word, 0) || !fnmatch("*://*[?#]*", *word, 0) ||
                              (strchr(*word, ':') && strlen(*word) >= 200)))
            *word = "***";
    return json_text(text_join(pool, &words, " "));
}

/* The policies come last, since a daemon may cut a long record short. */
static const char *send_record(struct pool *pool, const struct host_facts *facts, const char *event,
                               json_t *members)
{
    json_t *policies = allocated(json_array());
    vec_each (file, &facts->policy.files.list)
        if (file->applies && file->layer != LAYER_BUILT_IN && file->layer != LAYER_FLAG)
            json_array_append_new(policies, json_text(file->path));
    json_t *fields = allocated(
        json_pack("{ss ss? so sI so so so}", "event", event, "run", facts->run, "user",
                  json_text(facts->caller->user), "uid", (json_int_t)facts->caller->uid, "repo",
                  json_text(facts->repo), "agent", json_text(facts->agent), "command",
                  audit_name(facts->command.count ? facts->command.items[0] : NULL)));
    json_object_update_new(fields, allocated(members));
    const char *program = facts->command.count ? facts->command.items[0] : "";
    if (strpbrk(program, "= ") && facts->agent &&
        same(facts->agent, name_from(pool, path_name(program), ID_MAX)))
        json_object_set(fields, "agent", json_object_get(fields, "command"));
    if (json_object_get(fields, "reason"))
        json_object_set_new(fields, "reason", masked(pool, json_field(fields, "reason")));
    json_object_set_new(fields, "policies", policies);
    char when[32] = "";
    struct tm now;
    if (localtime_r(&(time_t){time(NULL)}, &now))
        (void)strftime(when, sizeof(when), "%b %e %T", &now);
    return send_to_syslog(
        pool, text_trim(pool_printf(pool, "<%d>%s crewrt[%d]: %s", LOG_AUTHPRIV | LOG_INFO, when,
                                    getpid(), json_line(pool, fields, JSON_COMPACT))));
}

int audit_event(const struct host_facts *facts, const char *event, json_t *members,
                struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct setting *wanted = policy_get(&facts->policy, KEY_AUDIT_SYSLOG);
    if (!wanted->number || facts->purpose == PURPOSE_PROBE) {
        json_decref(members);
        return 0;
    }
    const char *problem = send_record(&pool, facts, event, members);
    if (problem && wanted->number == AUDIT_REQUIRED)
        return fail(err, "%s requires a record: %s", origin_text(&pool, &wanted->origin), problem);
    if (problem && same(event, "start"))
        report_notice("records are lost: %s", problem);
    return 0;
}

json_t *audit_setting(const struct setting *setting)
{
    AUTO_POOL struct pool pool = {0};
    const struct key_info *key = &key_table[setting->key];
    const char *value = setting->text ? setting->text : setting->raw;
    if (setting->key == KEY_ENV_KEEP || (key->flags & KEY_ASSIGNS))
        value = pool_strndup(&pool, setting->raw, strcspn(setting->raw, "="));
    else if ((key->flags & (KEY_SECRET | KEY_VERBATIM)) || strcasestr(setting->raw, "${env:"))
        value = "***";
    return masked(&pool, pool_printf(&pool, "%s = %s", setting_name(&pool, setting), value));
}

static void add_if_widening(const struct policy *policy, const settings *given, json_t *list)
{
    vec_each (flag, given) {
        bool only_narrows = key_table[flag->key].narrowing == NARROW_ALWAYS &&
                            flag->key != KEY_ENV_KEEP && flag->key != KEY_ENV_SET;
        if (flag->origin.layer == LAYER_FLAG && !only_narrows &&
            !setting_is_stricter(policy, flag, LAYER_OPTION))
            json_array_append_new(list, audit_setting(flag));
    }
}

int audit_start(struct launch *l)
{
    const struct host_facts *facts = l->plan->facts;
    if (!policy_number(&facts->policy, KEY_AUDIT_SYSLOG))
        return 0;
    json_t *flags = allocated(json_array());
    array_each (values, facts->policy.values)
        add_if_widening(&facts->policy, values, flags);
    return audit_event(
        facts, "start",
        json_pack("{so so}", "workspace", json_text(facts->workspace.path), "flags", flags),
        l->err);
}

/* The refused line may be the one that turns auditing off, so any line that turns it on counts. */
static bool asks_for_records(struct pool *pool, const struct policy_file *file,
                             const struct caller *caller)
{
    struct error ignored;
    vec_each (line, &file->settings) {
        struct setting value = *line;
        if (value.key == KEY_AUDIT_SYSLOG &&
            (setting_resolve(pool, &value, &(struct variables){caller}, &ignored) < 0 ||
             value.number))
            return true;
    }
    return false;
}

void audit_refusal(struct pool *pool, const struct caller *caller, const struct request *request,
                   const char *reason)
{
    struct request again = *request;
    struct host_facts facts;
    struct error ignored;
    again.sources.lock_errors = &(findings){0};
    struct policy_files files = policy_load(pool, caller, &again.sources);
    again.sources.loaded = &files;
    bool is_known = host_facts_gather(pool, caller, &again, &facts, &ignored) == 0, wanted = false;
    if (!is_known)
        facts = (struct host_facts){caller, .repo = request->repo, .agent = request->agent,
                                    .command = request->command};
    vec_each (file, &files.list)
        wanted |= (file->applies || !is_known) && asks_for_records(pool, file, caller);
    vec_each (file, &files.set_aside)
        wanted |= !is_known && asks_for_records(pool, file, caller);
    if (!wanted)
        return;
    json_t *flags = allocated(json_array());
    add_if_widening(&facts.policy, &request->sources.flags, flags);
    (void)send_record(pool, &facts, "refused",
                      json_pack("{so so}", "reason",
                                json_text(pool_printf(pool, "%.1000s", reason)), "flags", flags));
}
