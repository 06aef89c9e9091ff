/* Both versions of each file become commits in a scratch repository, so git sees none of the
 * draft's files or attributes. A patch leads from the checkout's file to what apply would leave, or
 * after a clash from the last shared version to the draft's. */
#include "draft/patch.h"

#include <errno.h>

#include "base/path.h"
#include "base/report.h"

/* Adds to git fast-import's stream a commit that holds this file alone, or nothing. */
static void add_commit(struct pool *pool, buffer *stream, const char *path, uint32_t mode,
                       const buffer *bytes)
{
    buffer_printf(pool, stream,
                  "commit refs/heads/main\nmark :1\ncommitter <> 0 +0000\ndata 0\ndeleteall\n");
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return;
    buffer_printf(pool, stream, "M %s inline \"",
                  S_ISLNK(mode)    ? "120000"
                  : mode & S_IXUSR ? "755"
                                   : "644");
    for (; *path; path++)
        buffer_printf(pool, stream, "\\%03o", (unsigned char)*path);
    buffer_printf(pool, stream, "\"\ndata %zu\n", bytes->count);
    buffer_add(pool, stream, buffer_text(bytes), bytes->count);
}

/* Returns 1 if git is to make the patch, or 0 if `patch` says why there is none. */
static int add_change(struct changes *changes, struct change *change, buffer *stream)
{
    AUTO_POOL struct pool pool = {0};
    bool clash = change->outcome == CHANGE_CLASH;
    const struct entry *from = clash ? &change->was : &change->here;
    const struct entry *to = clash ? &change->now : &change->result;
    const char *path = change->now.path, *name = text_printable(&pool, path);
    buffer before, after;
    if (original_read(&changes->originals, from, &pool, &before) == 0 &&
        original_read(&changes->originals, to, &pool, &after) == 0) {
        add_commit(changes->pool, stream, path, from->state.mode, &before);
        add_commit(changes->pool, stream, path, to->state.mode, &after);
        buffer_printf(changes->pool, stream, "\nget-mark :1\n");
        return 1;
    }
    if (errno != ENOENT)
        return -1;
    buffer_printf(changes->pool, &change->patch, "Files a/%s and b/%s differ, and %s\n", name, name,
                  from->state.size > MEMORY_LIMIT || to->state.size > MEMORY_LIMIT
                      ? "are too large to show"
                      : "one of them is no longer there to show");
    report_warning("the patch lacks %s", path);
    return 0;
}

/* Git prints each commit's ID before its patch. No file can hold the ID of a later commit, which
 * depends on that file. */
static int make_some(struct changes *changes, const struct repo *repo, bool watched,
                     const char *option, struct error *err)
{
    struct pool *pool = changes->pool;
    VEC(buffer *) into = {0};
    buffer stream = {0}, marks, out;
    vec_each (change, &changes->list) {
        int added = change_name(change) && change->watched == watched
                        ? add_change(changes, change, &stream)
                        : 0;
        if (added < 0)
            return fail(err, "cannot make the patch of %s: %m", change->now.path);
        if (added)
            vec_push(pool, &into, &change->patch);
    }
    if (!into.count)
        return 0;
    if (git_do(repo,
               WORDS("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--force",
                     "--depth=0"),
               &stream, &marks, err) < 0 ||
        git_do(repo, WORDS("diff-tree", "--stdin", "--always", "-p", option), &marks, &out, err) <
            0)
        return -1;
    strings ids = text_split(pool, buffer_text(&marks), '\n');
    const char *at = buffer_text(&out), *end = at + out.count;
    for (size_t i = 0; i < into.count; i++) {
        size_t length = ids.count == into.count ? strlen(ids.items[i]) : SIZE_MAX;
        if ((size_t)(end - at) <= length || memcmp(at, ids.items[i], length) != 0)
            return fail(err, "git gave a damaged patch");
        at += length + 1;
        const char *next =
            i + 1 < ids.count ? memmem(at, (size_t)(end - at), ids.items[i + 1], length) : NULL;
        buffer_add(pool, into.items[i], at, (size_t)((next ? next : end) - at));
        at = next ? next : end;
    }
    return 0;
}

/* One NUL makes a file binary to git, though a shell still runs it, so a watched one is text. */
int patches_make(struct changes *changes, const char *scratch, bool binary, struct error *err)
{
    struct repo repo = repo_bare(changes->git, path_name(scratch));
    struct repo checkout = repo_at(changes->git, SIDE_CHECKOUT, "");
    const char *format = repo_object_format(&checkout);
    if (!changes->git->program)
        return fail(err, "--patch and --stat need git, which is not on PATH; install it");
    /* The scratch repository sees no other objects, since they may be of another format. */
    repo.reads[SIDE_DRAFT] = false;
    vec_push(changes->pool, &repo.granted, (struct reach){scratch, REACH_WRITE});
    return repo_bare_make(&repo, format ? format : "sha1", err) < 0 ||
                   make_some(changes, &repo, false, binary ? "--binary" : "--patch", err) < 0
               ? -1
               : make_some(changes, &repo, true, "--text", err);
}

int patches_summarize(const struct changes *changes, const struct change *only, buffer *out,
                      struct error *err)
{
    buffer in = {0};
    *out = (buffer){0};
    vec_each (change, &changes->list)
        if ((!only || change == only) && after_prefix(buffer_text(&change->patch), "diff "))
            buffer_add(changes->pool, &in, change->patch.items, change->patch.count);
    return in.count ? git_do(&(struct repo){changes->git},
                             WORDS("apply", only ? "--numstat" : "--stat"), &in, out, err)
                    : 0;
}
