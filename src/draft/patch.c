/* diff(1) writes the hunks. It gets copies in memory, so it never sees a draft's names. */
#include "draft/patch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"

enum {
    PATCH_LIMIT = 32 << 20
};

struct patch {
    struct pool *pool;
    const struct changes *changes;
    const char *a, *b; /* the path, as the headers give it */
    buffer *out;
    bool is_watched;
};

PRINTF(2, 3) static void put(const struct patch *p, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = pool_vprintf(p->pool, format, args);
    va_end(args);
    buffer_add(p->pool, p->out, text, strlen(text));
}

/* As git quotes a name, so that none can pass for a line of the patch. */
static const char *quoted(struct pool *pool, const char *side, const char *path)
{
    buffer text = {0};
    for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
        bool plain = *c >= ' ' && *c < 0x7f && *c != '"' && *c != '\\';
        buffer_add(pool, &text, plain ? (const char *)c : pool_printf(pool, "\\%03o", *c),
                   plain ? 1 : 4);
    }
    const char *quote = text.count == strlen(path) ? "" : "\"";
    return pool_printf(pool, "%s%s/%s%s", quote, side, buffer_text(&text), quote);
}

/* The descriptor is left open across exec. ENOENT if the bytes are gone. */
static int load(const struct patch *p, const struct entry *entry, bool is_original)
{
    AUTO_FD int copy = memfd_create("patch", 0);
    struct stat st;
    if (copy < 0 || !entry)
        return fd_take(&copy);
    if (S_ISLNK(entry->state.mode))
        return fd_write_all(copy, entry->target, strlen(entry->target)) < 0 ? -1 : fd_take(&copy);
    AUTO_FD int file = is_original ? original_open(p->changes->draft, entry)
                                   : file_open(p->changes->tree, entry->path, &st);
    if (file < 0 || bytes_copy((struct bytes){file, entry->state.offset}, (struct bytes){copy},
                               entry->state.size, false) < 0)
        return -1;
    return fd_take(&copy);
}

/* A tab after a name tells patch(1) that the spaces in it are a part of it. */
static const char *label(const struct patch *p, const struct entry *entry, const char *name)
{
    return !entry ? "/dev/null" : strchr(name, ' ') ? pool_printf(p->pool, "%s\t", name) : name;
}

static int run_diff(const struct patch *p, const char *const *arguments, struct error *err)
{
    AUTO_FD int output = memfd_create("patch", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1 : fork();
    buffer text;
    int status = 0;
    if (pid == 0) {
        if (clearenv() == 0 && setenv("PATH", "/usr/bin:/bin:/run/current-system/sw/bin", 1) == 0 &&
            dup2(output, STDOUT_FILENO) >= 0)
            execvp(arguments[0], (char *const *)arguments);
        _exit(EXIT_NOT_FOUND);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || lseek(output, 0, SEEK_SET) < 0 ||
        fd_read_all(p->pool, output, SIZE_MAX, &text) < 0)
        return fail(err, "cannot run diff: %m");
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
        return fail(err, "/usr/bin/diff is missing or failed; install diffutils");
    buffer_add(p->pool, p->out, text.items, text.count);
    return 0;
}

static int put_hunks(const struct patch *p, const struct entry *was, const struct entry *now,
                     struct error *err)
{
    if ((was && was->state.size > PATCH_LIMIT) || (now && now->state.size > PATCH_LIMIT)) {
        put(p, "Files %s and %s differ, and are too large to show\n", p->a, p->b);
        return 0;
    }
    AUTO_FD int before = load(p, was, true);
    AUTO_FD int after = before < 0 ? -1 : load(p, now, false);
    if (after < 0 && errno != ENOENT)
        return fail(err, "cannot read %s: %m", p->b);
    if (after < 0) {
        put(p, "Files %s and %s differ, and one of them is no longer there to show\n", p->a, p->b);
        return 0;
    }
    struct fd_path paths[] = {fd_path(before), fd_path(after)};
    /* One NUL makes a file binary to diff, though a shell still runs it. */
    const char *style = p->is_watched ? "-au" : "-u";
    const char *arguments[] = {
        "diff",        style,         "-L", label(p, was, p->a), "-L", label(p, now, p->b),
        paths[0].text, paths[1].text, NULL};
    return run_diff(p, arguments, err);
}

/* Git knows three modes, and takes any other for the nearest. */
static unsigned shown_mode(const struct entry *entry)
{
    return S_ISLNK(entry->state.mode) ? S_IFLNK : entry->state.mode;
}

static int put_file(const struct patch *p, const struct entry *was, const struct entry *now,
                    struct error *err)
{
    if (!was && !now)
        return 0;
    put(p, "diff --git %s %s\n", p->a, p->b);
    if (!was)
        put(p, "new file mode %06o\n", shown_mode(now));
    else if (!now)
        put(p, "deleted file mode %06o\n", shown_mode(was));
    else if (was->state.mode != now->state.mode)
        put(p, "old mode %06o\nnew mode %06o\n", shown_mode(was), shown_mode(now));
    return put_hunks(p, was, now, err);
}

static const struct entry *if_listed(const struct entry *entry)
{
    return entry && entry->state.mode && !S_ISDIR(entry->state.mode) ? entry : NULL;
}

int patch_make(struct pool *pool, const struct changes *changes, const struct change *change,
               buffer *out, struct error *err)
{
    const char *path = change->now.path;
    const struct patch p = {pool, changes,        quoted(pool, "a", path), quoted(pool, "b", path),
                            out,  change->watched};
    const struct entry *was = if_listed(change->was), *now = if_listed(&change->now);
    if (was && now && S_ISLNK(was->state.mode) != S_ISLNK(now->state.mode))
        return put_file(&p, was, NULL, err) < 0 ? -1 : put_file(&p, NULL, now, err);
    return put_file(&p, was, now, err);
}
