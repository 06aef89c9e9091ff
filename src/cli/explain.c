/* crewrt explain: prints a plan's description, and the answers to --path and --host. */
#include "cli/explain.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "doctor/diagnose.h"

#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"
#define BLUE "34"

enum {
    ORIGIN_COLUMN = 56
};

struct printer {
    struct pool *pool;
    bool colour;
    int column, origin_column;
};

/* Prints one piece of a line. `style` may be NULL. */
PRINTF(3, 4) static void put(struct printer *p, const char *style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = text_printable(p->pool, pool_vprintf(p->pool, format, args));
    va_end(args);
    p->column += (int)strlen(text);
    if (p->colour && style && *text)
        (void)printf("\033[%sm%s\033[0m", style, text);
    else
        (void)fputs(text, stdout);
}

static void end_line(struct printer *p, const json_t *item)
{
    if (json_field(item, "origin")) {
        (void)printf("%*s", MAX(p->origin_column - p->column, 0) + 2, "");
        put(p, DIM, "(%s)", json_field(item, "origin"));
    }
    (void)putchar('\n');
    p->column = 0;
}

static void heading(struct printer *p, const char *title)
{
    end_line(p, NULL);
    put(p, BOLD, "%s", title);
    end_line(p, NULL);
}

struct access_word {
    const char *access, *word, *style;
};

static const struct access_word *word_for(const json_t *item)
{
    static const struct access_word words[] = {
        {"none", "denied", RED},
        {"read", "read-only", YELLOW},
        {"private", "private", BLUE},
        {"write", "writable", GREEN},
    };
    const struct access_word *word = words;
    while (!same(word->access, json_field(item, "access")))
        word++;
    return word;
}

/* What the access alone does not say, or "". */
static const char *remark_on(const json_t *item)
{
    static const char *const remarks[][2] = {
        {"protect", ", protected"},
        {"file", ", made by crewrt"},
        {"dev", ", but for the usual devices"},
    };
    array_each (remark, remarks)
        if (same((*remark)[0], json_field(item, "kind")))
            return (*remark)[1];
    return "";
}

static void print_places(struct printer *p, const json_t *plan)
{
    static const char *const rows[][2] = {
        {"repo", "Repo"},           {"agent", "Agent"}, {"workspace", "Workspace"},
        {"data_root", "Data root"}, {"cache", "Cache"}, {"home", "Home"},
    };
    array_each (row, rows) {
        const char *value = json_field(plan, (*row)[0]);
        put(p, BOLD, "%-10s", (*row)[1]);
        put(p, NULL, " %s", value ? value : "for this run only");
        end_line(p, NULL);
    }
}

/* Prints the pattern with each {member} of the item, or {member10} padded to ten. {} is the item
 * itself, and a flag gives its name. */
static void put_item(struct printer *p, const char *pattern, const json_t *item)
{
    for (const char *open; (open = strchr(pattern, '{')); pattern = strchr(open, '}') + 1) {
        const char *name = pool_strndup(p->pool, open + 1, strcspn(open + 1, DIGITS "}"));
        const json_t *value = *name ? json_object_get(item, name) : item;
        put(p, NULL, "%.*s", (int)(open - pattern), pattern);
        if (json_is_true(value))
            put(p, NULL, " (%s)", name);
        else if (json_is_string(value))
            put(p, NULL, "%-*s", (int)strtol(open + 1 + strlen(name), NULL, 10),
                json_string_value(value));
    }
    put(p, NULL, "%s", pattern);
}

/* A line for each item of a list. The title, if any, comes before the first. */
static void print_list(struct printer *p, const char *title, const json_t *object, const char *list,
                       const char *pattern)
{
    json_t *item;
    size_t i;
    json_array_foreach (json_object_get(object, list), i, item) {
        if (title && !i)
            heading(p, title);
        put_item(p, pattern, item);
        end_line(p, item);
        print_list(p, NULL, item, "removed", "    {}");
    }
}

static void print_filesystem(struct printer *p, const json_t *plan)
{
    strings above = {0};
    json_t *item;
    size_t i;
    heading(p, "Filesystem");
    json_array_foreach (json_object_get(plan, "mounts"), i, item) {
        const char *path = json_field(item, "path");
        while (above.count && !path_below(path, *vec_last(&above)))
            above.count--;
        put(p, word_for(item)->style, "  %-10s", word_for(item)->word);
        put(p, NULL, " %*s%s", (int)above.count * 2, "", path);
        put(p, DIM, "%s", remark_on(item));
        end_line(p, item);
        vec_push(p->pool, &above, path);
    }
}

/* The cache's long path is shortened to $CREWRT_CACHE, or it would bury the rest. */
static void put_value(struct printer *p, const char *value, const char *cache)
{
    for (const char *at; cache && (at = strstr(value, cache)); value = at + strlen(cache))
        put(p, NULL, "%.*s$CREWRT_CACHE", (int)(at - value), value);
    put(p, NULL, "%s", value);
}

static void print_environment(struct printer *p, const json_t *plan)
{
    json_t *item;
    size_t i;
    heading(p, "Environment");
    json_array_foreach (json_object_get(plan, "environment"), i, item) {
        const char *name = json_field(item, "name"), *value = json_field(item, "value");
        put(p, NULL, "  %s=", name);
        if (value)
            put_value(p, value, same(name, "CREWRT_CACHE") ? NULL : json_field(plan, "cache"));
        else
            put(p, DIM, "<not shown>");
        end_line(p, item);
    }
}

static void print_network(struct printer *p, json_t *network)
{
    static const char *const lists[] = {"allow", "deny", "forward", "publish"};
    const char *scheme;
    json_t *item;
    heading(p, "Network");
    put_item(p, "  mode       {mode}", network);
    end_line(p, network);
    array_each (list, lists)
        print_list(p, NULL, network, *list, pool_printf(p->pool, "  %-10s {value}", *list));
    json_object_foreach (json_object_get(network, "upstream"), scheme, item)
        if (json_is_string(item))
            print_line("  upstream   %s, for %s", json_string_value(item), scheme);
    print_list(p, NULL, network, "credentials", "  credential {name}, for {url}");
}

static void print_change(struct printer *p, const json_t *answer, bool locked)
{
    end_line(p, answer);
    if (json_field(answer, "change"))
        print_line("  to change that%s: %s", locked ? " (the policy is locked)" : "",
                   json_field(answer, "change"));
    else
        print_line("  no rule changes that");
}

static void print_answers(struct printer *p, const json_t *described, bool locked)
{
    json_t *answer;
    size_t i;
    json_array_foreach (json_object_get(described, "paths"), i, answer) {
        const char *path = json_field(answer, "path"), *real = json_field(answer, "real_path");
        put(p, NULL, "%s: ", path);
        put(p, word_for(answer)->style, "%s", word_for(answer)->word);
        put(p, NULL, "%s", same(json_field(answer, "kind"), "dev") ? "" : remark_on(answer));
        if (same(word_for(answer)->access, "private"))
            put(p, NULL, ", not the host's");
        if (!same(real, json_field(answer, "rule_path")))
            put(p, NULL, ", by the rule for %s", json_field(answer, "rule_path"));
        print_change(p, answer, locked);
        if (json_field(answer, "caution"))
            print_line("  but think first: %s", json_field(answer, "caution"));
    }
    json_array_foreach (json_object_get(described, "hosts"), i, answer) {
        bool allowed = json_is_true(json_object_get(answer, "allowed"));
        put(p, NULL, "%s: ", json_field(answer, "host"));
        put(p, allowed ? GREEN : RED, "%s", allowed ? "allowed" : "denied");
        put(p, NULL, ", because %s", json_field(answer, "reason"));
        print_change(p, answer, locked);
    }
}

static void print_text(const struct invocation *in, const struct plan *plan, json_t *described)
{
    const char *no_colour = environment_get(&in->caller->environment, "NO_COLOR");
    const char *terminal = environment_get(&in->caller->environment, "TERM");
    struct printer p = {in->pool, isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
                                      !(terminal && same(terminal, "dumb"))};
    json_t *warning;
    size_t i;
    json_array_foreach (json_object_get(described, "warnings"), i, warning)
        report_warning("%s", json_string_value(warning));
    if (in->paths.count || in->hosts.count) {
        print_answers(&p, described, plan->facts->policy.lock);
        return;
    }
    p.origin_column = ORIGIN_COLUMN;
    print_places(&p, described);
    print_list(&p, "Policies", described, "policies", "  {file}{locked}");
    print_list(&p, NULL, described, "unused_policies", "  {file} (not used: {reason})");
    print_filesystem(&p, described);
    print_list(&p, "Missing, and disarmed if they appear", described, "kept_missing", "  {}");
    print_list(&p, "Skipped", described, "skipped", "  {kind10} {path}: {reason}");
    print_list(&p, "Taken out by scrubbing", described, "scrubbed", "  {path}");
    print_environment(&p, described);
    print_list(&p, "Not passed; add --env NAME", described, "not_passed", "  {}");
    print_network(&p, json_object_get(described, "network"));
    print_list(&p, "Settings", described, "settings", "  {key22} {value}");
}

int verb_explain(const struct invocation *in, struct error *err)
{
    struct plan plan;
    if (host_facts_complete(in->pool, in->facts, PURPOSE_RUN, err) < 0 ||
        plan_make(in->pool, in->facts, &plan, err) < 0)
        return -1;
    const char *hidden = plan.command.count ? diagnose_command(in->pool, &plan) : NULL;
    json_auto_t *described = describe_plan(in->pool, &plan, in->verbosity == VERBOSITY_STEPS);
    if (hidden)
        json_array_append_new(json_object_get(described, "warnings"),
                              json_text(pool_printf(in->pool, "%s would not be found: %s",
                                                    plan.command.items[0], hidden)));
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
