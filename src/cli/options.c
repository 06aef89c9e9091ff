/* Parsing options. Most are a policy key by another name, and become settings of the last layer. */
#include "cli/options.h"

#include <fcntl.h>
#include <getopt.h>
#include <limits.h>

#include "agents/command_line.h"
#include "base/path.h"
#include "base/text.h"

enum action {
    SET_KEY,
    SET_PATH_KEY,
    SET_ANY_KEY,
    SET_TEXT, /* `where` is an offset into struct invocation */
    ADD_TEXT,
    SET_SWITCH,
    SET_VERBOSITY,
    SET_STATUS_FD,
};

/* Each group has a heading in the help. */
enum group {
    POLICY,  /* every verb takes these */
    SANDBOX, /* a verb with TAKES_RUN takes these, and any other those that it names */
    OTHER,
};

#define EVERY_VERB "quiet verbose help"
#define AT(field) offsetof(struct invocation, field)

/* clang-format off */
static const struct flag {
    const char *name;
    char letter;
    const char *argument;
    enum group group;
    enum action action;
    size_t where; /* a key or an offset */
    const char *help;
} flags[] = {
    {"repo", 0, "ID", POLICY, SET_TEXT, AT(request.repo), "whose cache and home; default: by the workspace"},
    {"agent", 0, "NAME", POLICY, SET_TEXT, AT(request.agent), "whose home; default: the command's name"},
    {"data-root", 0, "DIR", POLICY, SET_PATH_KEY, KEY_DATA_ROOT, "the hidden folder that holds repos and state"},
    {"config-dir", 0, "DIR", POLICY, SET_TEXT, AT(request.sources.config_dir), "the admin's policies, instead of " POLICY_DIR},
    {"policy", 0, "FILE", POLICY, ADD_TEXT, AT(request.sources.files), "add a policy file"},
    {"option", 'o', "SECTION.KEY=VALUE", POLICY, SET_ANY_KEY, 0, "set any policy key"},
    {"workspace", 0, "DIR", SANDBOX, SET_PATH_KEY, KEY_WORKSPACE, "where to work; default: this work tree or folder"},
    {"draft", 0, "NAME", SANDBOX, SET_KEY, KEY_DRAFT, "work in a snapshot; exec: join the run in it"},
    {"write", 0, "PATH", SANDBOX, SET_PATH_KEY, KEY_WRITE, "make a path writable"},
    {"read", 0, "PATH", SANDBOX, SET_PATH_KEY, KEY_READ, "show a hidden path, read-only"},
    {"deny", 0, "PATH", SANDBOX, SET_PATH_KEY, KEY_DENY, "hide a path"},
    {"protect", 0, "PATH", SANDBOX, SET_PATH_KEY, KEY_PROTECT, "keep a writable path read-only"},
    {"env", 0, "NAME[=VALUE]", SANDBOX, SET_KEY, KEY_ENV_KEEP, "pass or set a variable"},
    {"learn", 0, NULL, SANDBOX, SET_SWITCH, AT(request.learn), "log the files that were hidden or read-only"},
    {"network", 0, "MODE", SANDBOX, SET_KEY, KEY_NET_MODE, "public, allowlist, none or host"},
    {"allow-host", 0, "HOST[:PORT]", SANDBOX, SET_KEY, KEY_NET_ALLOW, "allow a host or @LIST; run then refuses others"},
    {"forward", 0, "[HOSTPORT:]PORT", SANDBOX, SET_KEY, KEY_NET_FORWARD, "show a port of the host's loopback inside"},
    {"publish", 0, "[HOSTPORT:]PORT", SANDBOX, SET_KEY, KEY_NET_PUBLISH, "show an inner port on the host's loopback"},
    {"timeout", 0, "DURATION", SANDBOX, SET_KEY, KEY_TIMEOUT, "end the run after 90s, 15m, 2h..."},
    {"kill-after", 0, "DURATION", SANDBOX, SET_KEY, KEY_KILL_AFTER, "the grace from TERM to KILL; default: 3s"},
    {"die-with-parent", 0, NULL, SANDBOX, SET_SWITCH, AT(request.die_with_parent), "stop the run when its caller ends"},
    {"name", 0, "NAME", SANDBOX, SET_TEXT, AT(request.name), "name the run, for exec, stop, grant and log"},
    {"status-fd", 0, "N", SANDBOX, SET_STATUS_FD, 0, "write events there, as JSON lines"},
    {"path", 0, "PATH", OTHER, ADD_TEXT, AT(paths), "explain: what can be done with this path?"},
    {"host", 0, "HOST[:PORT]", OTHER, ADD_TEXT, AT(hosts), "explain: can this host be reached?"},
    {"json", 0, NULL, OTHER, SET_SWITCH, AT(json), "print JSON"},
    {"all", 0, NULL, OTHER, SET_SWITCH, AT(all), "also ended runs, homes in JSON, or other caches"},
    {"dry-run", 0, NULL, OTHER, SET_SWITCH, AT(dry_run), "only say what would be removed"},
    {"patch", 0, NULL, OTHER, SET_SWITCH, AT(patch), "draft diff: print a patch for git apply"},
    {"stat", 0, NULL, OTHER, SET_SWITCH, AT(stat), "draft diff: count the lines that changed"},
    {"now", 0, NULL, OTHER, SET_SWITCH, AT(now), "draft drop: remove it for good"},
    {"reviewed", 0, NULL, OTHER, SET_SWITCH, AT(reviewed), "draft apply: also write watched files"},
    {"remove", 0, NULL, OTHER, SET_SWITCH, AT(remove), "shim: remove the shims"},
    {"suggest", 0, NULL, OTHER, SET_SWITCH, AT(suggest), "log: print a policy that allows what was refused"},
    {"user", 0, "NAME", OTHER, SET_TEXT, AT(user), "check, explain: answer for this user"},
    {"strict", 0, NULL, OTHER, SET_SWITCH, AT(strict), "check: fail on warnings too"},
    {"probe", 0, NULL, OTHER, SET_SWITCH, AT(probe), NULL},
    {"quiet", 'q', NULL, OTHER, SET_VERBOSITY, 0, "print no warnings"},
    {"verbose", 'v', NULL, OTHER, SET_VERBOSITY, 1, "print each step; explain: leave nothing out"},
    {"help", 'h', NULL, OTHER, SET_SWITCH, AT(help), "print this help"},
};
/* clang-format on */

static bool takes(const struct verb_info *info, const struct flag *flag)
{
    return flag->group == POLICY || (flag->group == SANDBOX && (info->flags & TAKES_RUN)) ||
           words_contain(info->options, flag->name) || words_contain(EVERY_VERB, flag->name);
}

void options_print(const struct verb_info *info)
{
    AUTO_POOL struct pool pool = {0};
    const char *headings[] = {
        "Policy and state:", info ? "The sandbox:" : "The sandbox (run, explain, cache warm):",
        "Other options:"};
    const char *heading = NULL;
    array_each (flag, flags) {
        if (!flag->help || (info && !takes(info, flag)))
            continue;
        if (heading != headings[flag->group])
            print_paragraph(heading = headings[flag->group]);
        const char *letter = flag->letter ? pool_printf(&pool, "-%c,", flag->letter) : "";
        print_line(" %-3s --%-25s%s", letter,
                   pool_printf(&pool, "%s %s", flag->name, flag->argument ? flag->argument : ""),
                   flag->help);
    }
}

static int add_setting(struct invocation *in, const struct flag *flag, const char *value,
                       struct error *err)
{
    enum key key =
        flag->where == KEY_ENV_KEEP && strchr(value, '=') ? KEY_ENV_SET : (enum key)flag->where;
    struct setting setting = {key, .raw = value, .literal = true,
                              .origin = {pool_printf(in->pool, "--%s", flag->name), LAYER_FLAG, 0}};
    if (flag->action == SET_PATH_KEY && *value != '/' && !in->caller->cwd)
        return fail(err, "--%s %s: the current folder no longer exists; give an absolute path",
                    flag->name, value);
    if (flag->action == SET_PATH_KEY)
        setting.raw = path_join(in->pool, in->caller->cwd, value);
    if (flag->action == SET_ANY_KEY ? policy_parse_option(in->pool, value, &setting, err)
                                    : setting_check(&setting, err))
        return -1;
    vec_push(in->pool, &in->request.sources.flags, setting);
    return 0;
}

static int set_status_fd(const struct invocation *in, const char *value, struct error *err)
{
    uint64_t number;
    int mode = parse_count(value, &number) && number <= INT_MAX ? fcntl((int)number, F_GETFL) : -1;
    if (mode < 0 || (mode & O_ACCMODE) == O_RDONLY)
        return fail(err,
                    "--status-fd %s is not a descriptor open for writing; open one, as in "
                    "--status-fd 3 3>FILE",
                    value);
    report_setup(in->verbosity, (int)number);
    return 0;
}

static int apply(struct invocation *in, const struct flag *flag, const char *value,
                 struct error *err)
{
    void *field = (char *)in + flag->where;
    if (flag->argument && !*value)
        return fail(err, "--%s is empty; give it %s", flag->name, flag->argument);
    switch (flag->action) {
    case SET_TEXT:
        *(const char **)field = value;
        return 0;
    case ADD_TEXT:
        vec_push(in->pool, (strings *)field, value);
        return 0;
    case SET_SWITCH:
        *(bool *)field = true;
        return 0;
    case SET_VERBOSITY:
        in->verbosity = flag->where ? VERBOSITY_STEPS : VERBOSITY_QUIET;
        report_setup(in->verbosity, report_status_fd());
        return 0;
    case SET_STATUS_FD:
        return set_status_fd(in, value, err);
    default:
        return add_setting(in, flag, value, err);
    }
}

/* What getopt_long returns for the flag. */
static int code_of(const struct flag *flag)
{
    return flag->letter ? flag->letter : UCHAR_MAX + 1 + (int)(flag - flags);
}

static int fail_unknown(struct pool *pool, const char *verb_name, const char *word,
                        struct error *err)
{
    strings names = {0};
    array_each (flag, flags)
        vec_push(pool, &names, pool_printf(pool, "--%s", flag->name));
    const char *typed = !after_prefix(word, "--") ? pool_printf(pool, "-%c", optopt)
                                                  : pool_strndup(pool, word, strcspn(word, "="));
    const char *nearest = typed[1] == '-' ? text_nearest(typed, &names) : NULL;
    if (nearest && same(nearest, typed))
        return fail(err, "%s takes no value", typed);
    if (nearest)
        return fail(err, "unknown option %s; did you mean %s?", typed, nearest);
    return fail(err, "unknown option %s; see crewrt %s --help", typed, verb_name);
}

/* getopt_long accepts abbreviations. They are refused, since a slip could mean another option. */
static bool is_cut_short(const char *word, const char *name)
{
    const char *rest = after_prefix(word, "--");
    return rest && strcspn(rest, "=") != strlen(name);
}

static int take_option(struct invocation *in, const struct verb_info *info, int code,
                       const char *word, struct error *err)
{
    array_each (flag, flags) {
        if (code_of(flag) != (code == ':' ? optopt : code))
            continue;
        if (is_cut_short(word, flag->name))
            break;
        if (!takes(info, flag))
            return fail(err, "%s does not take --%s; see crewrt %s --help", info->name, flag->name,
                        info->name);
        if (code == ':')
            return fail(err, "%s needs a value; see crewrt %s --help", word, info->name);
        return apply(in, flag, optarg ? optarg : "", err);
    }
    return fail_unknown(in->pool, info->name, word, err);
}

int options_parse(struct invocation *in, const struct verb_info *info, strings words,
                  struct error *err)
{
    struct option options[LENGTH(flags) + 1] = {{0}};
    array_each (flag, flags)
        options[flag - flags] =
            (struct option){flag->name, flag->argument != NULL, NULL, code_of(flag)};

    /* Options end where a command begins. After a bad one the rest are still read, so that a
     * later --status-fd hears of the failure. */
    const char *letters = info->flags & (TAKES_RUN | TAKES_COMMAND) ? "+:o:qvh" : ":o:qvh";
    struct error later;
    int result = 0;
    optind = 0;
    for (;;) {
        /* The next option is in the next word that looks like one, as operands are passed over. */
        size_t at = optind ? (size_t)optind : 1;
        while (at < words.count && (*words.items[at] != '-' || !words.items[at][1]))
            at++;
        const char *word = at < words.count ? words.items[at] : "";
        int code =
            getopt_long((int)words.count, (char *const *)words.items, letters, options, NULL);
        if (code == -1)
            break;
        result |= take_option(in, info, code, word, result ? &later : err);
    }
    for (size_t i = (size_t)optind; i < words.count; i++)
        vec_push(in->pool, info->flags & TAKES_RUN ? &in->request.command : &in->operands,
                 words.items[i]);
    if (!result && in->operands.count && !(info->flags & TAKES_OPERANDS))
        return fail(err, "%s takes no argument, but got '%s'; see crewrt %s --help", info->name,
                    in->operands.items[0], info->name);
    return result;
}

const struct setting *flag_given(const struct invocation *in, enum key key)
{
    const struct setting *last = NULL;
    vec_each (flag, &in->request.sources.flags)
        last = flag->key == key ? flag : last;
    return last;
}
