/* Chooses how a file is merged. It works on snapshots, since a run can change its copy at any
 * moment. */
#include "copies/merge.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "copies/git_merge.h"

enum {
    GIT_CONFIG_LIMIT = 4 << 20,
    PIECE = 1 << 20,
};

void merger_touch(struct merger *merger, size_t bytes)
{
    if ((merger->touched += bytes) < PIECE)
        return;
    merger->touched = 0;
    for (enum side side = 0; side < SIDES; side++)
        (void)madvise((void *)merger->texts[side], merger->sizes[side], MADV_DONTNEED);
}

void merger_put(struct merger *merger, const char *start, const char *end)
{
    for (size_t length; (length = MIN((size_t)(end - start), PIECE)); start += length) {
        (void)fwrite(start, 1, length, merger->out);
        merger_touch(merger, length);
    }
}

static enum merge_result merge_format(struct merger *merger, bool is_git_config)
{
    AUTO_POOL struct pool pool = {0};
    const char *const *texts = merger->texts;
    if (!is_git_config || MAX(merger->sizes[HOST], merger->sizes[OWN]) > GIT_CONFIG_LIMIT) {
        enum merge_result result = merge_json(merger);
        return result == MERGE_UNFIT ? merge_lines(merger) : result;
    }
    (void)fputs(git_config_merge(&pool, texts[BASE], texts[HOST], texts[OWN], &merger->clashed),
                merger->out);
    return merger->clashed ? MERGE_CLASHED : MERGE_CLEAN;
}

static const char *map_snapshot(const struct version *version, const char *path)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_RDWR | O_CREAT | O_TRUNC);
    if (fd < 0 || version_copy(version, fd) < 0 || ftruncate(fd, (off_t)version->size) < 0)
        return NULL;
    /* The file lies over zeroes that reach one byte further, so its text ends with a NUL. */
    char *text = mmap(NULL, version->size + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text != MAP_FAILED && version->size)
        text = mmap(text, version->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0);
    return text == MAP_FAILED ? NULL : text;
}

enum merge_result merge_text(struct version *const sides[SIDES], bool is_git_config,
                             const char *scratch, int out)
{
    AUTO_POOL struct pool pool = {0};
    struct merger merger = {.out = fopen(fd_path(out).text, "we")};
    bool is_ready = merger.out;
    for (enum side side = 0; side < SIDES; side++) {
        merger.sizes[side] = sides[side]->size;
        merger.paths[side] = pool_printf(&pool, "%s/side-%d", scratch, side);
        merger.texts[side] = map_snapshot(sides[side], merger.paths[side]);
        is_ready &= merger.texts[side] != NULL;
    }
    enum merge_result result = is_ready ? merge_format(&merger, is_git_config) : MERGE_FAILED;
    bool has_failed = merger.out && ferror(merger.out);
    if ((merger.out && fclose(merger.out)) || has_failed)
        result = MERGE_FAILED;
    for (enum side side = 0; side < SIDES; side++) {
        if (merger.texts[side])
            (void)munmap((void *)merger.texts[side], merger.sizes[side] + 1);
        (void)unlink(merger.paths[side]);
    }
    return result;
}
