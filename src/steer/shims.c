/* A wrapper is hidden, and not merely passed over, so that an agent that starts itself again by
 * name does not find it either. */
#include "steer/shims.h"

#include <regex.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "policy/values.h"
#include "sandbox/command.h"

/* The word crewrt and then the word run, outside a comment. CREWRT_RUN and crewrt/ are neither. */
#define EDGE "[^[:alnum:]_/.-]"
#define CALLS_CREWRT "(^|\n)([^#\n]|[^[:space:]]#)*crewrt" EDGE "(.*" EDGE ")?run" EDGE

enum {
    SCRIPT_LIMIT = 8192, /* how much of a script is read */
    WORD_LIMIT = 8,
};

const char *shims_folder(struct pool *pool, const struct caller *caller)
{
    return path_join(pool, caller_folder(pool, caller, "XDG_DATA_HOME", ".local/share"), "shims");
}

/* An editor's PATH may lack crewrt. The name on this PATH outlasts an upgrade that moves the file.
 */
static const char *own_program(struct pool *pool, const struct caller *caller)
{
    const char *real = path_real(pool, "/proc/self/exe");
    const char *named = command_find(pool, "crewrt", environment_get(&caller->environment, "PATH"));
    return named && *named == '/' && same(path_real(pool, named), real) ? named : real;
}

static const char *with_option(struct pool *pool, const char *line, const char *name,
                               const char *value)
{
    return value ? pool_printf(pool, "%s %s %s", line, name, text_for_shell(pool, value)) : line;
}

static const char *script_for(struct pool *pool, const struct caller *caller,
                              const struct request *request, const char *name)
{
    const struct policy_sources *sources = &request->sources;
    const char *cwd = caller->cwd ? caller->cwd : "/";
    const char *line = pool_printf(pool, "%s run", text_for_shell(pool, own_program(pool, caller)));
    line = with_option(pool, line, "--repo", request->repo);
    line = with_option(pool, line, "--agent", request->agent);
    if (sources->config_dir)
        line = with_option(pool, line, "--config-dir", path_join(pool, cwd, sources->config_dir));
    vec_each (file, &sources->files)
        line = with_option(pool, line, "--policy", path_join(pool, cwd, *file));
    vec_each (flag, &sources->flags) {
        const char *setting = pool_printf(pool, "%s=%s", setting_name(pool, flag), flag->raw);
        line = flag->literal ? with_option(pool, line, flag->origin.file, flag->raw)
                             : with_option(pool, line, "-o", setting);
    }
    return pool_printf(pool, "#!/bin/sh\n# Made by crewrt shim.\nexec %s -- %s \"$@\"\n", line,
                       name);
}

/* The shim is renamed into place, since a shell may be reading the old one. */
int shim_write(struct pool *pool, const struct caller *caller, const struct request *request,
               const char *name, struct error *err)
{
    AUTO_FOLDER struct folder folder = NO_FOLDER;
    const char *text = script_for(pool, caller, request, name);
    if (folder_make_path(path_real(pool, shims_folder(pool, caller)), &folder, err) < 0)
        return -1;
    if (file_put(folder.fd, name, -1, text, 0700) < 0)
        return fail(err, "cannot write %s/%s: %m", folder.path, name);
    return 0;
}

/* The text of a script that calls crewrt run, or NULL. */
static const char *read_wrapper(struct pool *pool, const char *path)
{
    char text[SCRIPT_LIMIT + 1];
    regex_t pattern;
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, SCRIPT_LIMIT);
    text[length > 0 ? length : 0] = '\0';
    if (!strcasestr(text, "crewrt") ||
        regcomp(&pattern, CALLS_CREWRT, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return NULL;
    bool calls = regexec(&pattern, text, 0, NULL, 0) == 0;
    regfree(&pattern);
    return calls ? pool_strdup(pool, text) : NULL;
}

/* Refuses a wrapper with no program behind it on PATH if it would start itself again without
 * checking CREWRT_RUN. Any other such script is taken for the program itself. */
static int refuse_endless_wrapper(struct planner *p, const char *wrapper, const char *name)
{
    const char *text = read_wrapper(p->pool, wrapper);
    if (!text || !strstr(text, pool_printf(p->pool, " %s ", name)) || strstr(text, "CREWRT_RUN"))
        return 0;
    return fail(p->err,
                "%s calls crewrt, and there is no other %s on PATH; install it, or give its path",
                wrapper, name);
}

static int hide_for(struct planner *p, const char *typed, bool is_command)
{
    const char *name = path_name(typed);
    strings folders = caller_search_path(p->pool, p->facts->caller), found = {0};
    bool has_program = false;
    vec_each (folder, &folders) {
        const char *file = command_find(p->pool, name, *folder);
        if (!file || access(file, X_OK) < 0)
            continue;
        if ((has_program = !read_wrapper(p->pool, file)))
            break;
        /* A wrapper that is given by its path is meant to run. */
        if (name == typed || !same(path_real(p->pool, file), path_real(p->pool, typed)))
            vec_push(p->pool, &found, file);
    }
    const char *last =
        !has_program && name == typed && found.count ? found.items[--found.count] : NULL;
    if (last && is_command && refuse_endless_wrapper(p, last, name) < 0)
        return -1;
    vec_each (wrapper, &found)
        if (rule_add_path(p, MOUNT_HIDE, RULE_HOST_ONLY, *wrapper, BUILT_IN("it calls crewrt")) < 0)
            return -1;
    return 0;
}

/* Several words are checked, since a wrapper may put env, nice or the like before the agent. */
int hide_wrappers(struct planner *p)
{
    const strings *words = &p->facts->command;
    for (size_t i = 0; i < words->count && i < WORD_LIMIT; i++)
        if ((!i || name_is_valid(words->items[i])) && hide_for(p, words->items[i], !i) < 0)
            return -1;
    return 0;
}
