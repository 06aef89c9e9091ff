/* The git that runs here is the user's own, in the repository that is fetching. It never sees the
 * draft's files: submodules are served from a sandbox as the top is. */
#include "draft/fetch.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "draft/originals.h"
#include "draft/walk.h"
#include "draft/worker.h"

struct lfs {
    struct pool *pool;
    const char *from; /* the draft's lfs/objects */
    const char *into; /* the user's lfs */
};

/* Runs a program of the user's, and returns the first line of its output, or NULL. */
static const char *first_line_of(struct pool *pool, const char *const *words, int in)
{
    const struct program program = {NULL, words, (const char *const *)environ,
                                    ".",  in,    .errors = STDERR_FILENO};
    buffer text;
    return child_collect(pool, program, SIZE_MAX, &text) != 0
               ? NULL
               : pool_strndup(pool, buffer_text(&text), strcspn(buffer_text(&text), "\n"));
}

/* LFS trusts a stored object by its name, so the copy gets the name only if its hash is that. */
static int take_object(const struct tree_entry *found, void *context, struct error *err)
{
    const struct lfs *lfs = context;
    const char *id = found->name;
    AUTO_POOL struct pool pool = {0};
    struct stat st;
    if (!is_object_id(id) || strlen(id) != 64)
        return 0;
    const char *place = pool_printf(&pool, "%s/objects/%.2s/%.2s/%s", lfs->into, id, id + 2, id);
    const char *partial = pool_printf(&pool, "%s/tmp/crewrt-%s", lfs->into, random_word(&pool));
    AUTO_FD int in = access(place, F_OK) == 0 ? -1 : file_open(found->dir, id, &st);
    if (in < 0)
        return 0;
    AUTO_FD int tmp = folders_make(AT_FDCWD, path_parent(&pool, partial), 0777);
    AUTO_FD int out = tmp < 0 ? -1 : open(partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int result = out < 0 || file_copy(in, &st, out) < 0 || lseek(out, 0, SEEK_SET) < 0 ? -1 : 0;
    const char *sum = result < 0 ? NULL : first_line_of(&pool, WORDS("sha256sum"), out);
    if (sum && after_prefix(sum, id)) {
        AUTO_FD int folder = folders_make(AT_FDCWD, path_parent(&pool, place), 0777);
        result = folder < 0 ? -1 : rename(partial, place);
    } else if (result == 0) {
        report_notice("left out the LFS object %s: %s", id,
                      sum ? "it is damaged" : "sha256sum failed");
    }
    if (result < 0)
        error_set(err, "cannot write %s: %m", place);
    (void)unlink(partial);
    return result;
}

static int take_objects(void *context, struct error *err)
{
    const struct lfs *lfs = context;
    AUTO_FD int top = open_direct(AT_FDCWD, lfs->from, O_PATH | O_DIRECTORY);
    return draft_walk(top, &(struct walk){take_object, context, lfs->from, "remove that"}, err);
}

static int bring_lfs(struct pool *pool, const struct draft_git *git, const char *top,
                     struct error *err)
{
    struct repo theirs = repo_at(git, SIDE_DRAFT, top);
    struct lfs lfs = {pool, theirs.dir ? path_join(pool, theirs.common, "lfs/objects") : ""};
    AUTO_FD int there = open_direct(AT_FDCWD, lfs.from, O_PATH | O_DIRECTORY);
    if (there < 0 || theirs.reads[SIDE_CHECKOUT])
        return 0;
    const char *common = first_line_of(
        pool, WORDS(git->program, "rev-parse", "--path-format=absolute", "--git-common-dir"), 0);
    const char *storage = first_line_of(pool, WORDS(git->program, "config", "lfs.storage"), 0);
    if (!common)
        return fail(err, "git does not say where the repository is");
    lfs.into = path_real(pool, path_join(pool, common, storage ? storage : "lfs"));
    AUTO_FD int made = folders_make(AT_FDCWD, lfs.into, 0777);
    if (made < 0)
        return fail(err, "cannot make %s: %m", lfs.into);
    return worker_run(&(struct job){take_objects, NULL, &lfs, git, {lfs.into}}, err);
}

/* Git takes a submodule's commit for present only if a ref there leads to it. */
static void bring_submodules(struct pool *pool, const struct draft_git *git)
{
    const char *refs = pool_printf(pool, "refs/crewrt/%s", text_hash(pool, git->draft->path));
    const char *script = pool_printf(
        pool,
        SUBMODULE_VARIABLE "=$displaypath git -c protocol.crewrt.allow=always fetch -q --no-tags "
                           "--no-recurse-submodules --no-write-fetch-head %s +HEAD:%s/HEAD "
                           "'+refs/heads/*:%s/heads/*' 2>/dev/null || true",
        text_for_shell(pool, pool_printf(pool, "crewrt::%s", git->draft->path)), refs, refs);
    if (access(".gitmodules", F_OK) == 0)
        (void)first_line_of(
            pool, WORDS(git->program, "submodule", "foreach", "-q", "--recursive", script), 0);
}

void fetch_complete(struct pool *pool, const struct host_facts *facts, const struct draft *draft,
                    const char *top)
{
    const struct draft_git git = draft_git_find(pool, facts, draft);
    struct error err;
    if (!git.program || !environment_get(&facts->caller->environment, "GIT_DIR"))
        return;
    if (bring_lfs(pool, &git, top, &err) < 0)
        report_notice("cannot bring the draft's LFS objects: %s", err.text);
    if (!*top)
        bring_submodules(pool, &git);
}
