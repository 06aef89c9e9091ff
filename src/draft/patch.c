/* Both versions of each file become commits in a scratch repository, so git sees none of the
 * draft's files or attributes. A patch leads from the checkout's file to what apply would leave, or
 * after a clash from the last shared version to the draft's. */
#include "draft/patch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"

struct maker {
    struct changes *changes;
    struct repo repo;
    int stream;
};

const char *patch_scratch_make(struct pool *pool, const struct draft *draft, struct error *err)
{
    const char *path = draft_part(pool, draft, pool_printf(pool, "scratch-%s", random_word(pool)));
    if (mkdir(path, 0700) == 0)
        return path;
    error_set(err, "cannot write in %s: %m", draft->path);
    return NULL;
}

static const char *quoted(struct pool *pool, const char *path)
{
    buffer text = {0};
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        buffer_add(pool, &text, pool_printf(pool, "\\%03o", *c), 4);
    return buffer_text(&text);
}

/* Adds a commit that holds this file alone, or nothing. */
static int add_commit(const struct maker *m, const char *path, uint32_t mode, int bytes)
{
    AUTO_POOL struct pool pool = {0};
    off_t size = lseek(bytes, 0, SEEK_END), end;
    if (dprintf(m->stream,
                "commit refs/heads/main\nmark :1\ncommitter <> 0 +0000\ndata 0\ndeleteall\n") < 0)
        return -1;
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return 0;
    if (dprintf(m->stream, "M %s inline \"%s\"\ndata %jd\n",
                S_ISLNK(mode)    ? "120000"
                : mode & S_IXUSR ? "755"
                                 : "644",
                quoted(&pool, path), (intmax_t)size) < 0 ||
        (end = lseek(m->stream, 0, SEEK_END)) < 0 ||
        bytes_copy((struct bytes){bytes}, (struct bytes){m->stream, end}, size, false) < 0)
        return -1;
    return lseek(m->stream, 0, SEEK_END) < 0 ? -1 : 0;
}

/* Returns 1 if git is to make the patch, or 0 if `patch` says why there is none. */
static int add_change(const struct maker *m, const struct change *change, buffer *patch)
{
    struct pool *pool = m->changes->pool;
    bool clash = change->outcome == CHANGE_CLASH;
    const struct entry *from = clash ? &change->was : &change->here;
    const struct entry *to = clash ? &change->now : &change->result;
    const char *path = change->now.path;
    AUTO_FD int before = original_load(&m->changes->originals, from);
    AUTO_FD int after = before < 0 ? -1 : original_load(&m->changes->originals, to);
    if (after < 0 && errno == ENOENT) {
        const char *why = from->state.size > MEMORY_LIMIT || to->state.size > MEMORY_LIMIT
                              ? "are too large to show"
                              : "one of them is no longer there to show";
        const char *name = text_printable(pool, path);
        const char *text =
            pool_printf(pool, "Files a/%s and b/%s differ, and %s\n", name, name, why);
        buffer_add(pool, patch, text, strlen(text));
        report_warning("the patch lacks %s", path);
        return 0;
    }
    if (after < 0 || add_commit(m, path, from->state.mode, before) < 0 ||
        add_commit(m, path, to->state.mode, after) < 0 || dprintf(m->stream, "\nget-mark :1\n") < 0)
        return -1;
    return 1;
}

/* Git prints each commit's ID before its patch. No file can hold the ID of a later commit, which
 * depends on that file. */
static int ask_for_patches(const struct maker *m, const strings *ids, buffer *const *into,
                           const char *option, struct error *err)
{
    struct pool *pool = m->changes->pool;
    buffer in = {0}, out;
    vec_each (id, ids)
        buffer_add(pool, &in, pool_printf(pool, "%s\n", *id), strlen(*id) + 1);
    if (git_do(&m->repo, WORDS("diff-tree", "--stdin", "--always", "-p", option), &in, &out, err) <
        0)
        return -1;
    const char *at = buffer_text(&out), *end = at + out.count;
    for (size_t i = 0; i < ids->count; i++) {
        size_t length = strlen(ids->items[i]);
        if ((size_t)(end - at) <= length || memcmp(at, ids->items[i], length) != 0)
            return fail(err, "git diff-tree gave a damaged answer");
        at += length + 1;
        const char *next =
            i + 1 < ids->count ? memmem(at, (size_t)(end - at), ids->items[i + 1], length) : NULL;
        buffer_add(pool, into[i], at, (size_t)((next ? next : end) - at));
        at = next ? next : end;
    }
    return 0;
}

/* One NUL makes a file binary to git, though a shell still runs it, so a watched one is text. */
static int make_some(struct maker *m, bool watched, enum patch_form form, patches *all,
                     struct error *err)
{
    struct changes *changes = m->changes;
    VEC(buffer *) into = {0};
    buffer marks;
    AUTO_FD int stream = open_direct(AT_FDCWD, path_join(changes->pool, m->repo.dir, "stream"),
                                     O_RDWR | O_CREAT | O_TRUNC);
    m->stream = stream;
    vec_each (change, &changes->list) {
        buffer *patch = &all->items[change - changes->list.items];
        int added =
            change_name(change) && change->watched == watched ? add_change(m, change, patch) : 0;
        if (added < 0)
            return fail(err, "cannot make the patch of %s: %m", change->now.path);
        if (added)
            vec_push(changes->pool, &into, patch);
    }
    if (!into.count)
        return 0;
    if (lseek(stream, 0, SEEK_SET) < 0 ||
        git_ask_from(&m->repo,
                     WORDS("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--force",
                           "--depth=0"),
                     stream, &marks, err) != 0)
        return -1;
    strings ids = text_split(changes->pool, buffer_text(&marks), '\n');
    if (ids.count != into.count)
        return fail(err, "git fast-import gave a damaged answer");
    return ask_for_patches(m, &ids, into.items,
                           watched                ? "--text"
                           : form == PATCH_BINARY ? "--binary"
                                                  : "--patch",
                           err);
}

int patches_make(struct changes *changes, const char *scratch, enum patch_form form, patches *out,
                 struct error *err)
{
    struct maker m = {changes, repo_bare(changes->git, path_name(scratch))};
    struct repo checkout = repo_at(changes->git, SIDE_CHECKOUT, "");
    const char *format = repo_object_format(&checkout);
    if (!changes->git->program)
        return fail(err, "--patch and --stat need git, which is not on PATH; install it");
    /* The scratch repository sees no other objects, since they may be of another format. */
    m.repo.reads[SIDE_DRAFT] = false;
    m.repo.writes = scratch;
    while (out->count < changes->list.count)
        vec_push(changes->pool, out, (buffer){0});
    return repo_bare_make(&m.repo, format ? format : "sha1", err) < 0 ||
                   make_some(&m, false, form, out, err) < 0
               ? -1
               : make_some(&m, true, form, out, err);
}

int patches_summarize(const struct changes *changes, const patches *all, const char *option,
                      buffer *out, struct error *err)
{
    buffer in = {0};
    *out = (buffer){0};
    vec_each (patch, all)
        if (after_prefix(buffer_text(patch), "diff "))
            buffer_add(changes->pool, &in, patch->items, patch->count);
    return in.count ? git_do(&(struct repo){changes->git}, WORDS("apply", option), &in, out, err)
                    : 0;
}
