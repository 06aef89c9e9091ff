/* Any of these files may be hostile: huge, a FIFO, or one that includes itself. */
#include "git/files.h"

#include <errno.h>
#include <limits.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

enum {
    DEPTH_LIMIT = 10, /* as in git */
    FILE_LIMIT = 10000,
    BYTE_LIMIT = 16 << 20,
};

/* It looks first, since even to open a device can have an effect. */
int git_file_load(struct pool *pool, const char *path, size_t limit, buffer *out)
{
    struct stat st;
    if (stat(path, &st) < 0)
        return -1;
    errno = S_ISREG(st.st_mode) ? EFBIG : EINVAL;
    if (!S_ISREG(st.st_mode) || (size_t)st.st_size > limit)
        return -1;
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? -1 : fd_read_all(pool, fd, limit, out);
}

/* Whether git, too, would get nothing out of a file that failed in this way. */
static bool is_no_file(int error)
{
    return !is_fault(error) || error == EINVAL || error == ENXIO;
}

static void note_failure(struct git_reader *reader, const char *path)
{
    if (is_no_file(errno) || errno == EFBIG)
        return;
    reader->faulty = true;
    error_set(reader->err, "cannot read %.4000s: %m", path);
}

mode_t git_mode(struct git_reader *reader, const char *path, int flags)
{
    struct stat st = {0};
    if (fstatat(AT_FDCWD, path, &st, flags) < 0)
        note_failure(reader, path);
    return st.st_mode;
}

const char *git_real(struct git_reader *reader, const char *path)
{
    struct resolved at = {path};
    struct error err;
    if (path_resolve(reader->pool, path, &at, &err) < 0)
        note_failure(reader, path);
    return at.path;
}

const char *git_file_text(struct git_reader *reader, const char *path, size_t limit)
{
    buffer text = {0};
    if (git_file_load(reader->pool, path, limit, &text) < 0)
        note_failure(reader, path);
    return buffer_text(&text);
}

git_entries git_config_read(struct git_reader *reader, const char *path)
{
    return git_config_parse(reader->pool, git_file_text(reader, path, BYTE_LIMIT));
}

const char *git_pointer_read(struct git_reader *reader, const char *folder, const char *name,
                             const char *prefix)
{
    const char *text = git_file_text(reader, path_join(reader->pool, folder, name), PATH_MAX);
    const char *path = git_pointer_parse(reader->pool, text, prefix);
    return path ? path_join(reader->pool, folder, path) : NULL;
}

const char *git_entry_path(const struct git_reader *reader, const struct git_entry *entry,
                           const char *section, const char *key)
{
    if (!same(entry->section, section) || !same(entry->key, key) || !*entry->value)
        return NULL;
    const char *rest = after_prefix(entry->value, "~/");
    return rest ? path_join(reader->pool, reader->home, rest + strspn(rest, "/")) : entry->value;
}

int git_file_read(struct git_reader *reader, struct git_file *file)
{
    buffer text = {0};
    bool failed = git_file_load(reader->pool, file->path, BYTE_LIMIT - reader->bytes, &text) < 0;
    if (++reader->files > FILE_LIMIT || (failed && errno == EFBIG))
        return fail(reader->err,
                    "%s: git's configuration has more than 10,000 files or 16 MiB; remove some, "
                    "and look for a file that includes itself",
                    file->path);
    if (failed && !is_no_file(errno))
        return fail(reader->err, "cannot read %s: %m; mend or remove it", file->path);
    /* Git reads on past a NUL, and what follows would go unprotected. */
    if (strlen(buffer_text(&text)) != text.count)
        return fail(reader->err, "%s holds a NUL, so it is no git configuration; mend or remove it",
                    file->path);
    reader->bytes += text.count;
    file->entries = git_config_parse(reader->pool, buffer_text(&text));
    return 0;
}

static int follow(struct git_reader *reader, struct git_file file, git_files *out)
{
    if (file.depth <= DEPTH_LIMIT && git_file_read(reader, &file) < 0)
        return -1;
    vec_push(reader->pool, out, file);
    vec_each (entry, &file.entries) {
        const char *section = entry->subsection ? "includeif" : "include";
        const char *named = git_entry_path(reader, entry, section, "path");
        if (!named)
            continue;
        struct git_file included = {
            path_join(reader->pool, path_parent(reader->pool, file.path), named),
            .depth = file.depth + 1, .only_if = entry->subsection};
        if (follow(reader, included, out) < 0)
            return -1;
    }
    return 0;
}

int git_files_read(struct git_reader *reader, const char *path, git_files *out)
{
    return follow(reader, (struct git_file){path}, out);
}
