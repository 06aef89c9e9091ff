/* crewrt explain */
#include "cli/explain.h"

#include <stdio.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/verbs.h"

#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"

struct printer {
    struct pool *pool;
    bool colour;
};

/* One piece of a line. `style` may be NULL. */
PRINTF(3, 4) static void put(const struct printer *p, const char *style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = text_printable(p->pool, pool_vprintf(p->pool, format, args));
    va_end(args);
    if (p->colour && style)
        (void)printf("\033[%sm%s\033[0m", style, text);
    else
        (void)fputs(text, stdout);
}

static void end_line(const struct printer *p, const json_t *item)
{
    if (json_field(item, "origin"))
        put(p, DIM, "  (%s)", json_field(item, "origin"));
    (void)putchar('\n');
}

static void heading(const struct printer *p, const char *title)
{
    (void)putchar('\n');
    put(p, BOLD, "%s", title);
    (void)putchar('\n');
}

static const char *style_of(const char *access)
{
    return same(access, "none") ? RED : same(access, "read") ? YELLOW : GREEN;
}

static void print_site(const struct printer *p, const json_t *plan)
{
    static const char *const names[] = {"repo", "agent", "workspace", "data_root", "cache", "home"};
    array_each (name, names)
        print_line("%-10s %s", *name,
                   json_field(plan, *name) ? json_field(plan, *name) : "for this run only");
    heading(p, "Policies");
    json_t *policy;
    size_t i;
    json_array_foreach (json_object_get(plan, "policies"), i, policy)
        print_line("  %s%s", json_field(policy, "file"),
                   json_is_true(json_object_get(policy, "locked")) ? " (locked)" : "");
}

static void print_filesystem(const struct printer *p, const json_t *plan)
{
    strings above = {0};
    json_t *item;
    size_t i;
    heading(p, "Filesystem");
    json_array_foreach (json_object_get(plan, "mounts"), i, item) {
        const char *path = json_field(item, "path");
        while (above.count && !path_below(path, *vec_last(&above)))
            above.count--;
        put(p, style_of(json_field(item, "access")), "  %-8s", json_field(item, "kind"));
        put(p, NULL, " %*s%s", (int)above.count * 2, "", path);
        end_line(p, item);
        vec_push(p->pool, &above, path);
    }
    json_array_foreach (json_object_get(plan, "kept_missing"), i, item)
        print_line("  %-8s %s  (quarantined if it appears)", "missing", json_string_value(item));
    json_array_foreach (json_object_get(plan, "skipped"), i, item) {
        if (!i)
            heading(p, "Skipped");
        put(p, NULL, "  %-8s %s: %s", json_field(item, "kind"), json_field(item, "path"),
            json_field(item, "reason"));
        end_line(p, item);
    }
}

static void print_environment(const struct printer *p, const json_t *plan)
{
    json_t *item;
    size_t i;
    heading(p, "Environment");
    json_array_foreach (json_object_get(plan, "environment"), i, item) {
        put(p, NULL, "  %s=%s", json_field(item, "name"),
            json_field(item, "value") ? json_field(item, "value") : "<not shown>");
        end_line(p, item);
    }
}

static void print_network(const struct printer *p, json_t *network)
{
    static const char *const lists[] = {"allow", "deny", "forward", "publish"};
    const char *scheme;
    json_t *item;
    size_t i;
    heading(p, "Network");
    put(p, NULL, "  %-10s %s", "mode", json_field(network, "mode"));
    end_line(p, network);
    array_each (list, lists)
        json_array_foreach (json_object_get(network, *list), i, item) {
            put(p, NULL, "  %-10s %s", *list, json_field(item, "value"));
            end_line(p, item);
        }
    json_object_foreach (json_object_get(network, "upstream"), scheme, item)
        if (json_is_string(item))
            print_line("  %-10s %s, for %s", "upstream", json_string_value(item), scheme);
    json_array_foreach (json_object_get(network, "credentials"), i, item) {
        put(p, NULL, "  %-10s %s, for %s", "credential", json_field(item, "name"),
            json_field(item, "url"));
        end_line(p, item);
    }
}

static void print_process(const struct printer *p, const struct policy *policy)
{
    static const enum key keys[] = {KEY_NESTING,        KEY_TIMEOUT,  KEY_MAX_PROCESSES,
                                    KEY_MAX_OPEN_FILES, KEY_TMP_SIZE, KEY_ALLOW_SYSCALL,
                                    KEY_DENY_SYSCALL};
    heading(p, "Process");
    array_each (key, keys)
        setting_each (setting, policy, *key) {
            if (!(key_table[*key].flags & KEY_REPEATS) && setting != policy_get(policy, *key))
                continue;
            put(p, NULL, "  %-14s %s", key_table[*key].name, setting->text);
            put(p, DIM, "  (%s)", origin_text(p->pool, &setting->origin));
            (void)putchar('\n');
        }
}

static void print_change(const struct printer *p, const json_t *answer, bool locked)
{
    end_line(p, answer);
    if (json_field(answer, "change"))
        print_line("  to change that%s: %s", locked ? " (the policy is locked)" : "",
                   json_field(answer, "change"));
    else
        print_line("  no rule changes that");
}

static void print_answers(const struct printer *p, const json_t *described, bool locked)
{
    static const char *const words[][2] = {
        {"none", "denied"},
        {"read", "read-only"},
        {"write", "writable"},
        {"private", "private: the host's is hidden, and the sandbox has its own"}};
    json_t *answer;
    size_t i;
    json_array_foreach (json_object_get(described, "paths"), i, answer) {
        put(p, NULL, "%s: ", json_field(answer, "path"));
        array_each (word, words)
            if (same((*word)[0], json_field(answer, "access")))
                put(p, style_of((*word)[0]), "%s", (*word)[1]);
        put(p, NULL, ", by %s %s", json_field(answer, "kind"), json_field(answer, "rule_path"));
        print_change(p, answer, locked);
    }
    json_array_foreach (json_object_get(described, "hosts"), i, answer) {
        bool allowed = json_is_true(json_object_get(answer, "allowed"));
        put(p, NULL, "%s: ", json_field(answer, "host"));
        put(p, allowed ? GREEN : RED, "%s", allowed ? "allowed" : "denied");
        put(p, NULL, ": %s", json_field(answer, "reason"));
        print_change(p, answer, locked);
    }
}

static void print_text(const struct invocation *in, const struct plan *plan, json_t *described)
{
    const char *no_colour = environment_get(&in->caller->environment, "NO_COLOR");
    const char *terminal = environment_get(&in->caller->environment, "TERM");
    struct printer p = {in->pool, isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
                                      !(terminal && same(terminal, "dumb"))};
    vec_each (warning, &plan->warnings)
        report_warning("%s", *warning);
    if (in->paths.count || in->hosts.count) {
        print_answers(&p, described, plan->site->policy.lock);
        return;
    }
    print_site(&p, described);
    print_filesystem(&p, described);
    print_environment(&p, described);
    print_network(&p, json_object_get(described, "network"));
    print_process(&p, &plan->site->policy);
}

int verb_explain(const struct invocation *in, struct error *err)
{
    struct site site;
    struct plan plan;
    if (site_locate(in->pool, in->caller, &in->request, &site, err) < 0 ||
        plan_make(in->pool, &site, &(struct plan_request){in->request.command}, &plan, err) < 0)
        return -1;
    json_auto_t *described = describe_plan(in->pool, &plan, in->verbosity == VERBOSITY_STEPS);
    json_object_update_new(described, json_pack("{s[] s[]}", "paths", "hosts"));
    vec_each (path, &in->paths)
        if (describe_path(in->pool, &plan, *path, json_object_get(described, "paths"), err) < 0)
            return -1;
    vec_each (host, &in->hosts)
        if (describe_host(in->pool, &plan, *host, json_object_get(described, "hosts"), err) < 0)
            return -1;
    if (in->json)
        return print_json(json_incref(described), err);
    print_text(in, &plan, described);
    return 0;
}
