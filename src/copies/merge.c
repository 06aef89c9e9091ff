/* Chooses how a file is merged, and merges by line with diff3. It works on snapshots, since a run
 * can change its copy at any moment. */
#include "copies/merge.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "copies/git_merge.h"

enum {
    GIT_CONFIG_LIMIT = 4 << 20,
    DIFF_SECONDS = 30,
};

static const char *const names[SIDES] = {"base", "host", "own"};

/* With -E the status tells whether changes overlap, and with -3 the host's stands there. */
static int run_diff3(int scratch, const char *how, int out)
{
    int status = 0;
    pid_t pid = ftruncate(out, 0) < 0 || lseek(out, 0, SEEK_SET) < 0 ? -1 : child_fork();
    if (pid == 0) {
        if (fchdir(scratch) == 0 && dup2(out, STDOUT_FILENO) >= 0 && close(STDERR_FILENO) == 0 &&
            open("/dev/null", O_WRONLY) == STDERR_FILENO && signal(SIGCHLD, SIG_DFL) != SIG_ERR &&
            setrlimit(RLIMIT_CPU, &(struct rlimit){DIFF_SECONDS, DIFF_SECONDS}) == 0 &&
            clearenv() == 0 && setenv("PATH", "/usr/bin:/bin:/run/current-system/sw/bin", 1) == 0)
            execlp("diff3", "diff3", "-a", "-m", how, names[HOST], names[BASE], names[OWN], NULL);
        _exit(EXIT_NOT_FOUND);
    }
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !WIFEXITED(status))
        return -1;
    return WEXITSTATUS(status);
}

static enum merge_result merge_lines(int scratch, int out)
{
    int status = run_diff3(scratch, "-E", out);
    if (status == EXIT_NOT_FOUND)
        report_warning("cannot merge by line without diff3; install diffutils");
    if (status == 1 && run_diff3(scratch, "-3", out) == 0)
        return MERGE_CLASHED;
    return status == 0 ? MERGE_CLEAN : MERGE_WHOLE;
}

static enum merge_result merge_format(const char *const texts[SIDES], const size_t sizes[SIDES],
                                      bool is_git_config, FILE *out)
{
    AUTO_POOL struct pool pool = {0};
    if (!is_git_config || sizes[HOST] > GIT_CONFIG_LIMIT)
        return merge_json(texts, sizes, out);
    if (sizes[OWN] > GIT_CONFIG_LIMIT)
        return MERGE_WHOLE;
    (void)fputs(git_config_merge(&pool, texts[BASE], texts[HOST], texts[OWN]), out);
    return git_config_clashes(&pool, texts[BASE], texts[HOST], texts[OWN]) ? MERGE_CLASHED
                                                                           : MERGE_CLEAN;
}

static const char *map_snapshot(const struct version *version, int scratch, const char *name)
{
    AUTO_FD int fd = open_direct(scratch, name, O_RDWR | O_CREAT | O_TRUNC);
    if (fd < 0 || version_copy(version, fd) < 0 || ftruncate(fd, (off_t)version->size) < 0)
        return NULL;
    /* The file lies over zeroes that reach one byte further, so its text ends with a NUL. */
    char *text = mmap(NULL, version->size + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text != MAP_FAILED && version->size)
        text = mmap(text, version->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0);
    return text == MAP_FAILED ? NULL : text;
}

/* A command can append to a file after it has seen what the host appended. Its version then holds
 * the host's already, though diff3 would see two changes at one place. */
static bool continues_host(struct version *const sides[SIDES], const char *const texts[SIDES])
{
    size_t size = sides[HOST]->size;
    return sides[BASE]->size < size && size <= sides[OWN]->size && texts[HOST][size - 1] == '\n' &&
           memcmp(texts[HOST], texts[OWN], size) == 0 &&
           memcmp(texts[BASE], texts[HOST], sides[BASE]->size) == 0;
}

enum merge_result merge_text(struct version *const sides[SIDES], bool is_git_config, int scratch,
                             int out)
{
    const char *texts[SIDES];
    size_t sizes[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        sizes[side] = sides[side]->size;
        texts[side] = map_snapshot(sides[side], scratch, names[side]);
    }
    FILE *stream = fopen(fd_path(out).text, "we");
    enum merge_result result = stream && texts[BASE] && texts[HOST] && texts[OWN]
                                   ? merge_format(texts, sizes, is_git_config, stream)
                                   : MERGE_FAILED;
    if (stream && (ferror(stream) | fclose(stream)))
        result = MERGE_FAILED;
    if (result == MERGE_UNFIT && continues_host(sides, texts))
        result = version_copy(sides[OWN], out) < 0 ? MERGE_FAILED : MERGE_CLEAN;
    for (enum side side = 0; side < SIDES; side++)
        if (texts[side])
            (void)munmap((void *)texts[side], sizes[side] + 1);
    if (result == MERGE_UNFIT)
        result = merge_lines(scratch, out);
    array_each (name, names)
        (void)unlinkat(scratch, *name, 0);
    return result;
}
