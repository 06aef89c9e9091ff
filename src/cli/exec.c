/* crewrt exec: finds the run that is meant, and starts a command in it. */
#include "steer/exec.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "run/launch.h"

#define USAGE "as in crewrt exec RUN -- bash"

static bool lies_in_workspace(struct pool *pool, const char *path, const struct run *run)
{
    const char *workspace = json_field(run->members, "workspace");
    return path && workspace && path_below(text_as_utf8(pool, path), workspace);
}

/* Unless `--` precedes it, the first word is a run if it names one or looks like a run's ID. */
static bool starts_with_run(const struct invocation *in, runs *running)
{
    const strings *words = &in->operands, *all = &in->caller->arguments;
    const char *first = words->items[0];
    struct run *found;
    struct error ambiguous;
    if (same(all->items[all->count - words->count - 1], "--"))
        return false;
    return (words->count > 1 && same(words->items[1], "--")) ||
           strspn(first, DIGITS "abcdef") >= 8 ||
           runs_pick(running, first, &found, &ambiguous) < 0 || found;
}

/* A policy's draft.name says where new runs go, so only --draft chooses among those that run. */
static const char *draft_asked_for(const struct invocation *in)
{
    const struct setting *flag = flag_given(in, KEY_DRAFT);
    return flag ? flag->raw : NULL;
}

static bool is_in_draft(const struct run *run, const char *draft)
{
    const char *name = json_field(run->members, "draft");
    return !draft || (name && same(name, draft));
}

int find_only_run(const struct invocation *in, const runs *running, const char *usage,
                  struct run *out, struct error *err)
{
    const char *repo = in->request.repo, *draft = draft_asked_for(in);
    strings ids = {0};
    size_t best = 0;
    vec_each (run, running) {
        /* The run with the deepest workspace around the caller wins. With --repo, any will do. */
        size_t fit = lies_in_workspace(in->pool, in->facts->workspace.path, run)
                         ? strlen(json_field(run->members, "workspace"))
                         : 0;
        if (!run_is_of(run, repo, in->request.agent) || !is_in_draft(run, draft) ||
            (!fit && !repo) || fit < best)
            continue;
        if (fit > best)
            ids = (strings){0};
        best = fit;
        vec_push(in->pool, &ids, run->id);
        *out = *run;
    }
    if (ids.count == 1)
        return 0;
    const char *where = repo ? pool_printf(in->pool, "for %s", repo)
                             : pool_printf(in->pool, "in %s", in->facts->workspace.path);
    if (draft)
        where = pool_printf(in->pool, "in the draft %s, %s", draft, where);
    if (!ids.count)
        return fail(err, "no sandbox is running %s; name one that crewrt ps lists, %s", where,
                    usage);
    return fail(err, "%zu sandboxes are running %s (%.500s); name one, %s", ids.count, where,
                text_join(in->pool, &ids, ", "), usage);
}

int verb_exec(const struct invocation *in, struct error *err)
{
    struct run run;
    runs running = {0};
    strings words = in->operands;
    if (!words.count)
        return fail(err, "exec needs a command, " USAGE);
    if (check_standard_descriptors(err) < 0 ||
        runs_list(in->pool, in->facts->state, LIST_RUNNING, NULL, &running, err) < 0)
        return -1;
    if (starts_with_run(in, &running)) {
        bool has_dashes = words.count > 1 && same(words.items[1], "--");
        if (words.count == 1U + has_dashes)
            return fail(err, "exec needs a command after the run, " USAGE);
        if (!has_dashes && *words.items[1] == '-')
            return fail(err,
                        "'%s' is taken for a run; put options before it, or -- before a command",
                        words.items[0]);
        if (runs_pick_running(in->pool, in->facts->state, &running, words.items[0], &run, err) < 0)
            return -1;
        if (!is_in_draft(&run, draft_asked_for(in)))
            return fail(err, "the run %s is not in the draft %s", run.id, draft_asked_for(in));
        words = (strings){words.items + 1 + has_dashes, words.count - 1 - has_dashes};
    } else if (find_only_run(in, &running, USAGE, &run, err) < 0) {
        return -1;
    }
    const char *cwd = in->caller->cwd;
    return exec_in_run(&run, lies_in_workspace(in->pool, cwd, &run) ? cwd : "", &words, err);
}
