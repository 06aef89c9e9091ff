/* Any of these files may be hostile: huge, a FIFO, or one that includes itself. */
#include "git/files.h"

#include <errno.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

enum {
    DEPTH_LIMIT = 10, /* as in git */
    FILE_LIMIT = 10000,
    POINTER_LIMIT = 1 << 20, /* as in git */
    BYTE_LIMIT = 16 << 20,
    ALTERNATES_LIMIT = 1 << 16,
};

/* The type is checked before the file is opened, since even to open a device can have an effect. */
int git_file_load(struct pool *pool, const char *path, size_t limit, buffer *out)
{
    struct stat st;
    if (stat(path, &st) < 0)
        return -1;
    errno = EINVAL;
    AUTO_FD int fd =
        S_ISREG(st.st_mode) ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -1;
    errno = EFBIG;
    if ((uint64_t)st.st_size > limit)
        return -1;
    /* The file is read at once, since an index can be large. What is appended meanwhile is left. */
    buffer text = {0};
    text.items = vec_reserve(pool, NULL, (size_t)st.st_size, &text.capacity, 1);
    for (ssize_t got = 1; got && text.count < (size_t)st.st_size; text.count += (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(
                 read(fd, text.items + text.count, (size_t)st.st_size - text.count))) < 0)
            return -1;
    text.items[text.count] = '\0';
    *out = text;
    return 0;
}

/* Whether git, too, would get nothing out of a file that failed in this way. */
static bool is_no_file(int error)
{
    return !is_fault(error) || error == EINVAL || error == ENXIO;
}

int git_fail(struct error *failure, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (failure && !*failure->text)
        (void)vsnprintf(failure->text, sizeof(failure->text), format, args);
    va_end(args);
    return -1;
}

void git_note_failure(struct git_reader *reader, const char *path)
{
    if (!is_no_file(errno) && errno != EFBIG)
        git_fail(reader->failure, "cannot read %.4000s: %m", path);
}

mode_t git_mode(struct git_reader *reader, const char *folder, const char *name, int flags)
{
    const char *path = path_join(reader->pool, folder, name);
    struct stat st = {0};
    if (fstatat(AT_FDCWD, path, &st, flags) < 0)
        git_note_failure(reader, path);
    return st.st_mode;
}

const char *git_real(struct git_reader *reader, const char *folder, const char *name)
{
    struct resolved at = {path_join(reader->pool, folder, name)};
    struct error err;
    if (path_resolve(reader->pool, at.path, &at, &err) < 0)
        git_note_failure(reader, at.path);
    return at.path;
}

static buffer load(struct git_reader *reader, const char *folder, const char *name, size_t limit)
{
    const char *path = path_join(reader->pool, folder, name);
    buffer text = {0};
    if (git_file_load(reader->pool, path, limit, &text) < 0)
        git_note_failure(reader, path);
    return text;
}

const char *git_file_text(struct git_reader *reader, const char *folder, const char *name,
                          size_t limit)
{
    buffer text = load(reader, folder, name, limit);
    return buffer_text(&text);
}

git_entries git_config_read(struct git_reader *reader, const char *folder, const char *name)
{
    return git_config_parse(reader->pool, git_file_text(reader, folder, name, BYTE_LIMIT));
}

const char *git_pointer_read(struct git_reader *reader, const char *folder, const char *name,
                             const char *prefix)
{
    buffer text = load(reader, folder, name, POINTER_LIMIT);
    const char *path = git_pointer_parse(reader->pool, &text, prefix);
    return path ? path_join(reader->pool, folder, path) : NULL;
}

strings git_alternates(struct pool *pool, const char *common)
{
    const char *objects = path_join(pool, common, "objects");
    const char *text =
        git_file_text(&(struct git_reader){pool}, objects, "info/alternates", ALTERNATES_LIMIT);
    strings lines = text_split(pool, text, '\n'), folders = {0};
    vec_each (line, &lines)
        if (**line != '#')
            vec_push(pool, &folders, path_real(pool, path_join(pool, objects, *line)));
    return folders;
}

/* Where the git on the caller's PATH is installed. */
static const char *git_prefix(struct pool *pool)
{
    const char *path = getenv("PATH");
    strings folders = text_split(pool, path ? path : "", ':');
    vec_each (folder, &folders) {
        const char *git = path_join(pool, *folder, "git");
        if (**folder == '/' && access(git, X_OK) == 0)
            return path_parent(pool, path_parent(pool, path_real(pool, git)));
    }
    return "/usr";
}

const char *git_path_expand(const struct git_reader *reader, const char *path)
{
    struct pool *pool = reader->pool;
    const char *rest = after_prefix(path, GIT_OPTIONAL);
    path = rest ? rest : path;
    if ((rest = after_prefix(path, "%(prefix)/")))
        return path_join(pool, git_prefix(pool), rest);
    if (*path != '~')
        return path;
    size_t length = strcspn(path, "/");
    const struct passwd *account =
        length > 1 ? getpwnam(pool_strndup(pool, path + 1, length - 1)) : NULL;
    if (length > 1 && !account)
        return path;
    return path_join(pool, account ? account->pw_dir : reader->home,
                     path + length + strspn(path + length, "/"));
}

const char *git_entry_path(const struct git_reader *reader, const struct git_entry *entry,
                           const char *section, const char *key)
{
    if (!git_entry_is(entry, section, key) || !*entry->value)
        return NULL;
    return git_path_expand(reader, entry->value);
}

/* Any doubt is a failure, since an entry that is missed would go unprotected. */
static int read_config(struct git_reader *reader, struct git_file *file, size_t files_before)
{
    buffer text = {0};
    bool failed = git_file_load(reader->pool, file->path, BYTE_LIMIT - file->bytes, &text) < 0;
    if (files_before >= FILE_LIMIT || (failed && errno == EFBIG))
        return git_fail(reader->failure,
                        "%s: a repository's configuration has more than 10,000 files or 16 MiB; "
                        "remove some, and look for a file that includes itself",
                        file->path);
    if (failed && !is_no_file(errno))
        return git_fail(reader->failure, "cannot read %s: %m; mend or remove it", file->path);
    /* Git reads on past a NUL, and what follows would go unprotected. */
    if (strlen(buffer_text(&text)) != text.count)
        return git_fail(reader->failure,
                        "%s holds a NUL, so it is no git configuration; mend or remove it",
                        file->path);
    file->bytes += text.count;
    file->entries = git_config_parse(reader->pool, buffer_text(&text));
    return 0;
}

static int follow(struct git_reader *reader, struct git_file file, git_files *out)
{
    file.bytes = out->count ? vec_last(out)->bytes : 0;
    if (file.depth <= DEPTH_LIMIT && read_config(reader, &file, out->count) < 0)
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

int git_files_read(struct git_reader *reader, const char *folder, const char *name, git_files *out)
{
    return follow(reader, (struct git_file){path_join(reader->pool, folder, name)}, out);
}

const char *git_escaped(struct pool *pool, const char *text, const char *special)
{
    buffer out = {0};
    for (; *text; text++) {
        bool is_special = strchr(special, *text);
        buffer_add(pool, &out, "\\", is_special ? 1 : 0);
        buffer_add(pool, &out, is_special && *text == '\n' ? "n" : text, 1);
    }
    return buffer_text(&out);
}

const char *git_quoted(struct pool *pool, const char *text)
{
    return pool_printf(pool, "\"%s\"", git_escaped(pool, text, "\"\\\n"));
}
