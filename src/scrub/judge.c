/* Decides what becomes of each entry. A name is never altered, so one that holds a secret takes its
 * entry with it. A value stays or goes whole, but for parts of URLs and words of command lines. */
#include <stdio.h>

#include "scrub/scrubber.h"

static const char variable_ends[] = "env envs envvars environment";
static const char header_ends[] = "header headers params";

/* Whether the place lies so many levels below a name of the list. */
static bool is_below(const struct place *place, unsigned levels, const char *list)
{
    while (place && levels--)
        place = place->outer;
    return place && name_is(place->name, list);
}

/* An MCP server may be called anything, so a server named registry is none. */
static bool is_registry(const struct place *place)
{
    if (same(place->name, "url") && place->outer)
        return !is_below(place, 2, "mcp mcpservers ampmcpservers servers extensions") &&
               is_registry(place->outer);
    return name_is_registry(place->name) ||
           (place->previous && *place->previous == '-' && name_is_registry(place->previous)) ||
           is_below(place, 1, "scopes registries npmregistries customchannels custommultichannels");
}

static bool holds_secret_name(struct scrubber *s, const struct place *place)
{
    const char *name = place->name;
    unsigned flags = SCAN_NAME | (strpbrk(name, " =\"") ? 0 : SCAN_IDS) |
                     (is_registry(place) ? SCAN_REGISTRY : 0);
    if (is_below(place, 1, "includeif credential"))
        flags |= SCAN_PATTERN;
    if (is_below(place, 1, "includeif") && strchr(name, ':'))
        name = strchr(after_prefix(name, "hasconfig:remote.*.url:") ? name + 10 : name, ':') + 1;
    if (after_prefix(name, "//")) {
        name = pool_printf(s->pool, "https:%s", name);
        flags |= SCAN_REGISTRY;
    }
    return !same(scrub_scan(s, name, flags).left, name);
}

/* The user chooses the names of projects and servers, so auth says nothing about their kind. */
static enum guard guard_within(const struct place *place)
{
    if (*place->name == '/' && is_below(place, 1, "projects"))
        return place->guard;
    if (name_is_telling(place->name) || name_ends_with(place->name, header_ends))
        return GUARD_ALL;
    if (name_ends_with(place->name, variable_ends) &&
        (!place->guard || is_below(place, 2, "mcp mcpservers")))
        return GUARD_VARIABLES;
    return place->guard;
}

struct place *place_within(struct scrubber *s, struct pool *pool, const struct place *outer,
                           const char *name)
{
    struct place *place = pool_alloc(pool, sizeof(*place));
    *place = (struct place){name,
                            name,
                            outer,
                            .depth = outer->depth + 1,
                            .guard = outer->inner_guard,
                            .permission = outer->permission};
    if (place->depth >= DEPTH_LIMIT)
        scrub_give_up(s, "it is nested too deeply");
    if (strlen(name) > WORD_LIMIT)
        scrub_give_up(s, "it holds a name of more than 8,192 bytes");
    if (s->is_wanted || s->visit || s->problem)
        return place;
    place->inner_guard = guard_within(place);
    place->name_is_secret = holds_secret_name(s, place);
    place->within_secret = place->name_is_secret || outer->within_secret;
    if (name_is(outer->name, "user") && name_is(name, "signingkey"))
        place->judged_as = "signingkey";
    else if (same(outer->name, "server") && same(name, "username"))
        place->judged_as = "token"; /* Maven's user name is often one. */
    else if (same(name, "value") && outer->guard == GUARD_VARIABLES)
        place->judged_as = outer->name; /* cargo's NAME = { value = ... } */
    return place;
}

/* A name that is a secret itself shows as stars. */
static void spell(const struct place *place, char *out, size_t size)
{
    if (place->depth > 1)
        spell(place->outer, out, size);
    size_t used = strlen(out);
    (void)snprintf(out + used, size - used, "%s%.200s", place->depth > 1 ? "." : "",
                   place->name_is_secret ? "***" : place->name);
}

static void record(struct scrubber *s, const struct place *place, const char *warning)
{
    char name[512] = "";
    spell(place, name, sizeof(name));
    bool repeats = s->removed.count && same(*vec_last(&s->removed), name);
    vec_push(s->pool, &s->removed, repeats ? *vec_last(&s->removed) : pool_strdup(s->pool, name));
    if (warning)
        vec_push(s->pool, &s->warnings, pool_printf(s->pool, "%s %s", name, warning));
}

/* A rule that restricts protects the user, so a guess is not enough to take it away. */
static bool rule_stays(struct scrubber *s, const struct place *place, enum permission permission,
                       const char *rule)
{
    bool goes = permission == RULE_ALLOWS &&
                (!same(scrub_scan(s, rule, 0).left, rule) || strstr(rule, "PRIVATE KEY"));
    for (const char *word = rule; *word && !goes; word += strcspn(word, WORD)) {
        goes = is_known_token(word, strspn(word, WORD)) || after_prefix(word, "KEY-----\n");
        word += strspn(word, WORD);
    }
    if (goes)
        record(s, place,
               permission == RULE_ALLOWS ? NULL
                                         : "loses a rule inside, because the rule holds a token");
    return !goes;
}

bool scrub_entry(struct scrubber *s, struct place *place)
{
    if (s->is_wanted || s->visit)
        return s->visit || s->is_wanted(s, place);
    /* In opencode's settings, the name is the rule and the value its answer. */
    if ((is_below(place, 1, "permission") || is_below(place, 2, "permission")) &&
        !place->outer->within_secret && starts_with_any(s->at, "\"allow\" \"ask\" \"deny\"")) {
        place->permission = after_prefix(s->at, "\"allow") ? RULE_ALLOWS : RULE_RESTRICTS;
        return rule_stays(s, place->outer, place->permission, place->name);
    }
    if (place->within_secret)
        record(s, place, "is left out, because its name seems to hold a secret");
    return !place->within_secret;
}

static enum permission permission_at(const struct place *place)
{
    if (same(place->name, "if") && is_below(place, 1, "hooks"))
        return RULE_RESTRICTS; /* It limits when one of claude's hooks runs. */
    if (place->permission || !place->previous || place->guard)
        return place->permission;
    if (name_is(place->name, "deny ask softdeny harddeny denyread denywrite disallowedtools "
                             "excludetools deniedtools deniedurls neverallow askbefore") ||
        (is_below(place, 1, "tools") && name_is(place->name, "exclude confirmationrequired")))
        return RULE_RESTRICTS;
    return name_is(place->name, "allow allowed allowedtools allowedurls alwaysallow coretools "
                                "core ampcommandsallowlist")
               ? RULE_ALLOWS
               : NOT_A_RULE;
}

/* The user chooses these names, so a tool may well be called 1password, or an alias keys. */
static bool is_version_or_alias(const struct place *place, const char *value)
{
    if (is_below(place, 1, "overrides"))
        return *place->name == '/'; /* rustup's toolchain for a folder */
    if (is_below(place, 1, "tools"))
        return same(value, "latest") || (strlen(value) < 12 && !value[strspn(value, DIGITS ".")]);
    return is_below(place, 1, "alias") && (*value == '!' || strstr(value, " -"));
}

/* A command that is to fetch a key may simply hold it, and an item may be an option's value. */
static bool is_secret_whole(const struct place *place, const char *value)
{
    const char *name = place->judged_as, *option = place->previous ? place->previous : "";
    if (*option == '-' && !option[strspn(option, WORD)] && *value != '-' &&
        (must_go(option, GUARD_NONE, value) || ((same(option, "-u") || same(option, "--user")) &&
                                                strchr(value, ':') && !strstr(value, "://"))))
        return true;
    return (must_go(name, place->guard, value) && !is_version_or_alias(place, value)) ||
           (name_ends_with(name, "keyhelper") && starts_with_any(value, "echo printf") &&
            !strchr(value, '$')) ||
           strstr(value, "PRIVATE KEY");
}

/* Of an item that sets a variable or a header to a secret, the name with its sign. Or NULL. */
static const char *emptied_item(struct scrubber *s, const struct place *place, const char *item)
{
    const char *option = place->previous && *place->previous == '-' ? place->previous : "";
    size_t length = strspn(item, WORD);
    bool is_header = same(option, "-H") || name_ends_with(option, header_ends) ||
                     name_ends_with(place->name, header_ends);
    bool is_variable = same(option, "-e") || name_ends_with(option, variable_ends) ||
                       name_ends_with(place->name, variable_ends);
    if (!place->previous || !(is_header || is_variable) || !strspn(item + length, "=:") ||
        !must_go(pool_strndup(s->pool, item, length), is_header ? GUARD_ALL : GUARD_VARIABLES,
                 item + length + 1 + strspn(item + length + 1, " ")))
        return NULL;
    return pool_strndup(s->pool, item, length + 1);
}

/* Prose and connection strings have words too, but neither options nor a command's name. A text
 * such as Bash(...) is a permission rule, wherever it stands. */
static bool is_command_line(const struct place *place, const char *value)
{
    if (*value >= 'A' && *value <= 'Z' && value[strspn(value, LETTERS)] == '(')
        return false;
    for (const char *dash = value; (dash = strchr(dash, '-')); dash++)
        if ((dash == value || dash[-1] == ' ') && strspn(dash + 1, LETTERS "-"))
            return true;
    bool assigns = value[strspn(value, WORD)] == '=' && !strchr(value, ';');
    if (!strpbrk(value, SPACE) ? !assigns : place->previous && strspn(value, "{["))
        return false;
    return *value == '!' || is_below(place, 1, "alias scripts tasks") ||
           name_ends_with(place->name, "command commands cmd args helper run script bash notify");
}

static const char *hand_over(struct scrubber *s, const struct place *place, const char *value)
{
    const char *items[DEPTH_LIMIT + 1] = {0};
    if (s->problem)
        return value;
    for (const struct place *at = place; at->depth; at = at->outer)
        items[at->depth - 1] = at->name;
    s->visit(s->context, &(strings){items, place->depth}, value);
    return value;
}

const char *scrub_value(struct scrubber *s, const struct place *place, const char *value)
{
    if (s->visit)
        return hand_over(s, place, value);
    if (permission_at(place))
        return rule_stays(s, place, permission_at(place), value) ? value : NULL;
    bool goes = is_secret_whole(place, value), in_registry = is_registry(place);
    bool is_commit =
        name_ends_with(place->name, "commitsha") && !value[strspn(value, DIGITS "abcdef")];
    if (!goes && !place->guard && (is_commit || same(place->judged_as, "signingkey")))
        return value;
    struct findings found = {emptied_item(s, place, value)};
    if (!found.left && (!goes || after_prefix(value, "http")))
        found = scrub_scan(s, value, in_registry ? SCAN_REGISTRY : 0);
    if (goes && after_prefix(place->name, "//"))
        vec_push(s->pool, &s->hosts,
                 pool_strndup(s->pool, place->name + 2, strcspn(place->name + 2, "/")));
    else
        s->hostless |= goes;
    if (goes || (found.word_went && !(*found.left && is_command_line(place, value)))) {
        /* Without its setting, a package manager would turn to the public registry. */
        found.registry_went = in_registry && strchr(value, '/');
        found.left = found.registry_went ? "https://" NO_REGISTRY : NULL;
    }
    if (!found.left || !same(found.left, value))
        record(s, place,
               found.registry_went
                   ? "fails inside, because that registry's URL seems to hold a token"
               : found.url_went ? "loses a URL inside, because its path seems to hold a token"
                                : NULL);
    return found.left;
}

bool scrub_is_rule(const struct place *place)
{
    return permission_at(place) != NOT_A_RULE;
}
