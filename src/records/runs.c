/* Readers take no lock. A record is renamed when its run ends, so the live ones are listed first,
 * and one that turns up again among the ended ones is left out there. */
#include "records/runs.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"

enum {
    RECORD_LIMIT = 64 << 20 /* the longest command line, with every byte escaped */
};

static json_t *read_members(int fd)
{
    AUTO_POOL struct pool pool = {0};
    json_t *members = allocated(json_object());
    buffer text = {0};
    (void)fd_read_all(&pool, fd, RECORD_LIMIT, &text);
    strings lines = text_split(&pool, buffer_text(&text), '\n');
    vec_each (line, &lines)
        (void)json_object_update_new(members, json_loads(*line, 0, NULL));
    return members;
}

static int open_record(const struct run *run)
{
    return run->path ? open_direct(AT_FDCWD, run->path, O_RDONLY | O_NONBLOCK) : -1;
}

bool run_is_of(const struct run *run, const char *repo, const char *agent)
{
    return (!repo || same(run->repo, repo)) && (!agent || same(run->agent, agent));
}

json_t *run_members(struct run *run)
{
    if (!run->members) {
        AUTO_FD int fd = open_record(run);
        run->members = read_members(fd);
    }
    return run->members;
}

pid_t run_launcher(const struct run *run)
{
    AUTO_FD int fd = open_record(run);
    return byte_lock_holder(fd, 0);
}

const char *repo_of_key(struct pool *pool, const char *key)
{
    char *repo = pool_strdup(pool, key);
    for (char *plus = repo; (plus = strchr(plus, '+'));)
        *plus = '/';
    return repo;
}

static int list_names(struct pool *pool, const char *folder, strings *names, struct error *err)
{
    *names = (strings){0};
    if (dir_list(pool, AT_FDCWD, folder, names) < 0 && errno != ENOENT)
        return fail(err, "cannot list %s: %m", folder);
    return 0;
}

strings runs_list_repos(struct pool *pool, const char *state)
{
    strings keys = {0}, repos = {0};
    (void)dir_list(pool, AT_FDCWD, path_join(pool, state, RUNS), &keys);
    vec_each (key, &keys)
        if (**key != '+')
            vec_push(pool, &repos, repo_of_key(pool, *key));
    return repos;
}

strings workspaces_noted(struct pool *pool, const char *state, const char *repo)
{
    const char *folder = pool_printf(pool, "%s/" RUNS "/%s", state, repo_key(pool, repo)), *path;
    strings names = {0}, paths = {0};
    (void)dir_list(pool, AT_FDCWD, folder, &names);
    vec_each (name, &names)
        if (**name == '+' && (path = read_link(pool, AT_FDCWD, path_join(pool, folder, *name))))
            vec_push(pool, &paths, path);
    return paths;
}

static int list_live(struct pool *pool, const char *state, enum runs_wanted wanted,
                     const char *repo, runs *out, struct error *err)
{
    const char *folder = path_join(pool, state, RUNS_LIVE);
    strings names;
    if (list_names(pool, folder, &names, err) < 0)
        return -1;
    vec_each (name, &names) {
        if (has_suffix(*name, SOCKET_SUFFIX))
            continue;
        struct run run = {*name, .path = path_join(pool, folder, *name), .is_live = true};
        AUTO_FD int fd = open_record(&run);
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0)
            return fail(err, "cannot read %s: %m", run.path);
        /* The lock is looked at first, so that a run that is ending never seems killed. */
        pid_t holder = byte_lock_holder(fd, 0);
        json_auto_t *members = read_members(fd);
        run.repo = json_field(members, "repo");
        run.agent = json_field(members, "agent");
        run.launcher = json_object_get(members, "ended") ? 0 : holder;
        if (!run.repo || !run.agent || !run_is_of(&run, repo, NULL) ||
            (wanted == LIST_RUNNING && !run.launcher))
            continue;
        run.members = json_incref(members);
        vec_push(pool, out, run);
    }
    return 0;
}

/* Adds a run for each file KEY/RUN+AGENT`suffix` in the folder, unless the run is in `out`. */
static int list_files(struct pool *pool, const char *folder, const char *repo, const char *suffix,
                      runs *out, struct error *err)
{
    strings keys = {0}, names, known = {0};
    vec_each (run, out)
        vec_push(pool, &known, run->id);
    vec_sort(&known, compare_strings);
    if (repo)
        vec_push(pool, &keys, repo_key(pool, repo));
    else if (list_names(pool, folder, &keys, err) < 0)
        return -1;
    vec_each (key, &keys) {
        if (**key == '+')
            continue;
        const char *id = repo_of_key(pool, *key);
        if (list_names(pool, path_join(pool, folder, *key), &names, err) < 0)
            return -1;
        vec_each (name, &names) {
            if (**name == '+' || !has_suffix(*name, suffix))
                continue;
            char *agent = pool_strndup(pool, *name, strlen(*name) - strlen(suffix));
            const char *run = strsep(&agent, "+");
            const char *path = *suffix ? NULL : pool_printf(pool, "%s/%s/%s", folder, *key, *name);
            if (agent && !sorted_contain(&known, run))
                vec_push(pool, out, (struct run){run, id, agent, path});
        }
    }
    return 0;
}

int runs_list(struct pool *pool, const char *state, enum runs_wanted wanted, const char *repo,
              runs *out, struct error *err)
{
    if (list_live(pool, state, wanted, repo, out, err) < 0 ||
        (wanted >= LIST_ENDED &&
         list_files(pool, path_join(pool, state, RUNS), repo, "", out, err) < 0) ||
        (wanted >= LIST_LOGGED &&
         list_files(pool, path_join(pool, state, LOGS), repo, LOG_SUFFIX, out, err) < 0))
        return -1;
    vec_each (run, out)
        run->log = log_path(pool, state, run->repo, run->id, run->agent);
    return 0;
}

int runs_compare(const void *a, const void *b)
{
    json_int_t x = json_integer_value(json_object_get(((const struct run *)a)->members, "order"));
    json_int_t y = json_integer_value(json_object_get(((const struct run *)b)->members, "order"));
    return (x > y) - (x < y);
}

int runs_pick(runs *list, const char *word, struct run **out, struct error *err)
{
    *out = NULL;
    vec_each (run, list)
        if (same(run->id, word)) {
            *out = run;
            return 0;
        }
    vec_each (run, list) {
        const char *name = json_field(run_members(run), "name");
        if (name && same(name, word) && (!*out || runs_compare(run, *out) > 0))
            *out = run;
    }
    if (*out || !*word)
        return 0;
    vec_each (run, list) {
        if (!after_prefix(run->id, word))
            continue;
        if (*out)
            return fail(err, "'%s' is the start of both %s and %s; give more of the ID", word,
                        (*out)->id, run->id);
        *out = run;
    }
    return 0;
}

int runs_pick_running(struct pool *pool, const char *state, runs *running, const char *word,
                      struct run *out, struct error *err)
{
    runs all = {0};
    struct run *found;
    if (runs_pick(running, word, &found, err) < 0)
        return -1;
    if (found) {
        *out = *found;
        return 0;
    }
    if (runs_list(pool, state, LIST_ENDED, NULL, &all, err) == 0 &&
        runs_pick(&all, word, &found, err) == 0 && found)
        return fail(err, "run %s has ended; crewrt ps lists those that are running", found->id);
    return fail(err, "no run '%.200s' is running under the data root %s; see crewrt ps", word,
                path_parent(pool, state));
}
