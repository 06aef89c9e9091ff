/* Where a credential's value comes from. A run reads it again later, so these take no planner. */
#include "keys/credential.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "keys/stored_keys.h"
#include "net/protocol.h"
#include "plan/writable.h"

/* The caller's descriptor that the path names, or -1. */
static int descriptor_named(const char *path)
{
    const char *digits = after_prefix(path, "/dev/fd/");
    uint64_t number;
    if (same(path, "/dev/stdin"))
        return STDIN_FILENO;
    return digits && parse_count(digits, &number) && number <= INT_MAX ? (int)number : -1;
}

int credential_open(const struct credential *c, struct error *err)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    /* A pipe that another user made cannot be opened anew. */
    int given = c->source == SOURCE_PIPE ? descriptor_named(c->path) : -1;
    int fd = given >= 0   ? fcntl(given, F_DUPFD_CLOEXEC, 0)
             : c->exposed ? open_direct(AT_FDCWD, c->path, flags)
                          : open(c->path, flags);
    return fd < 0 ? fail(err, "cannot read the credential in %s: %m", c->path) : fd;
}

const char *credential_value(struct pool *pool, const buffer *bytes, const char *source,
                             struct error *err)
{
    const char *value = key_value_from(pool, buffer_text(bytes), bytes->count);
    if (!value)
        error_set(err, "%s must hold " KEY_VALUE_FORM, source);
    else if (!*value)
        error_set(err, "%s is empty; put the credential in it", source);
    return value && *value ? value : NULL;
}

const char *credential_read_file(struct pool *pool, const struct credential *c, struct error *err)
{
    AUTO_FD int fd = credential_open(c, err);
    struct stat st;
    buffer bytes;
    if (fd < 0)
        return NULL;
    errno = EINVAL;
    if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
        fd_read_all(pool, fd, KEY_VALUE_LIMIT, &bytes) == 0)
        return credential_value(pool, &bytes, c->path, err);
    error_set(err,
              "cannot read the credential in %s: %m; it must be a pipe, or a file of at most 8 KiB",
              c->path);
    return NULL;
}

static strings trusted_path(struct pool *pool, const struct host_facts *facts)
{
    strings all = caller_search_path(pool, facts->caller), trusted = {0};
    vec_each (folder, &all)
        if (!run_could_write(pool, facts, path_clean(pool, *folder)))
            vec_push(pool, &trusted, *folder);
    /* An empty PATH would mean the current folder. */
    return trusted.count ? trusted : text_split(pool, "/usr/bin:/bin", ':');
}

strings trusted_environment(struct pool *pool, const struct host_facts *facts)
{
    strings folders = trusted_path(pool, facts), environment = {0};
    vec_each (entry, &facts->caller->environment)
        if (!after_prefix(*entry, "PATH=") && !after_prefix(*entry, "PWD="))
            vec_push(pool, &environment, *entry);
    vec_push(pool, &environment, pool_printf(pool, "PATH=%s", text_join(pool, &folders, ":")));
    return environment;
}

static bool is_file(const char *path)
{
    struct stat st;
    return stat(path, &st) == 0 && S_ISREG(st.st_mode);
}

static const char *search_path(struct pool *pool, const struct host_facts *facts, const char *name)
{
    strings folders = trusted_path(pool, facts);
    vec_each (folder, &folders) {
        const char *path = path_join(pool, *folder, name);
        if (is_file(path) && access(path, X_OK) == 0 && !run_could_write(pool, facts, path))
            return path;
    }
    return NULL;
}

/* The words of a script's #! line, or none. */
static strings interpreter_of(struct pool *pool, const char *program)
{
    char start[256] = "";
    AUTO_FD int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, start, sizeof(start) - 1) < 0 || !after_prefix(start, "#!"))
        return (strings){0};
    start[strcspn(start, "\n")] = '\0';
    return text_split(pool, text_trim(start + 2), ' ');
}

const char *credential_find_program(struct pool *pool, const struct host_facts *facts,
                                    const strings *command, struct error *err)
{
    const char *name = command->items[0];
    const char *program = *name == '/' ? name : search_path(pool, facts, name);
    if (!program) {
        error_set(err,
                  "%s is in no folder of PATH that is out of every sandbox's reach; install "
                  "it in one, or give its whole path",
                  name);
        return NULL;
    }
    strings files = interpreter_of(pool, program);
    vec_each (word, command)
        vec_push(pool, &files, *word);
    vec_each (file, &files)
        if (**file == '/' && (*file == program || is_file(*file)) &&
            run_could_write(pool, facts, path_clean(pool, *file))) {
            error_set(err,
                      "a sandbox could have written %s, so it is not used outside; move it "
                      "to a folder that no run can write",
                      *file);
            return NULL;
        }
    return program;
}
