/* git-remote-crewrt: git fetch crewrt::[REPO/]NAME, or crewrt::FOLDER. Git starts it, and speaks
 * the protocol of gitremote-helpers(7). It runs git upload-pack in a sandbox on the draft, so the
 * host's git reads only what it would read from any server. The draft's configuration may run
 * anything, so that sandbox has no network, and nothing that lasts can be written in it. */
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/draft.h"
#include "draft/fetch.h"
#include "draft/open.h"
#include "policy/values.h"
#include "run/launch.h"

/* Reads a line bytewise, since what follows is for upload-pack. At the end of input it gives "". */
static const char *read_command(struct pool *pool)
{
    buffer line = {0};
    for (char c; line.count < 200 && read(STDIN_FILENO, &c, 1) == 1 && c != '\n';)
        buffer_add(pool, &line, &c, 1);
    return buffer_text(&line);
}

static int answer(const char *text, struct error *err)
{
    if (fd_write_all(STDOUT_FILENO, text, strlen(text)) < 0)
        return fail(err, "cannot answer git: %m");
    return 0;
}

/* Puts what the address says into the request, and returns the draft's name, or NULL. */
static const char *take_address(struct pool *pool, const char *address, struct request *request)
{
    if (*address == '/') {
        const char *root = draft_split_path(pool, address, &request->repo, &address);
        if (!root)
            return NULL;
        vec_push(pool, &request->sources.flags,
                 (struct setting){KEY_DATA_ROOT, .raw = root, .literal = true,
                                  .origin = {"the draft's folder", LAYER_FLAG, 0}});
    } else if (strchr(address, '/')) {
        request->repo = path_parent(pool, address);
    }
    return request->repo && !id_is_valid(request->repo) ? NULL : path_name(address);
}

static int serve(struct invocation *in, const char *address, struct error *err)
{
    const char *top = environment_get(&in->caller->environment, SUBMODULE_VARIABLE);
    top = top && path_stays_below(top) ? top : "";
    const char *const command[] = {"git", "upload-pack", pool_printf(in->pool, "./%s", top)};
    const char *name = take_address(in->pool, address, &in->request);
    struct host_facts facts;
    struct draft draft;
    struct plan plan;
    struct caller caller = *in->caller;
    AUTO_LAUNCH struct launch launch = NO_LAUNCH;
    if (!name)
        return fail(err,
                    "'%.200s' names no draft; write crewrt::REPO/NAME, or crewrt::PATH with a path "
                    "from crewrt draft list --json",
                    address);
    array_each (word, command)
        vec_push(in->pool, &in->request.command, *word);
    if (draft_open(in->pool, in->caller, in->request, name, &facts, &draft, err) < 0)
        return -1;
    caller.cwd = draft.workspace;
    facts.caller = &caller;
    if (draft_plan_serving(in->pool, &facts, &draft, &plan, err) < 0 ||
        launch_prepare(in->pool, &plan, &launch, err) < 0 || answer("\n", err) < 0)
        return -1;
    int status = launch_run(&launch);
    if (status == 0)
        fetch_complete(in->pool, &facts, &draft, top);
    return status;
}

int remote_helper(struct invocation *in, struct error *err)
{
    const strings *words = &in->caller->arguments;
    if (words->count != 3)
        return fail(err, "git runs this program; try git fetch crewrt::NAME BRANCH");
    report_setup(VERBOSITY_QUIET, -1);
    for (const char *command; *(command = read_command(in->pool));) {
        if (same(command, "connect git-upload-pack"))
            return serve(in, words->items[2], err);
        if (!same(command, "capabilities"))
            return fail(err, "git can only fetch from a draft");
        if (answer("connect\n\n", err) < 0)
            return -1;
    }
    return 0;
}
