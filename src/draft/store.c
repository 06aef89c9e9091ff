/* Finding, locking and removing drafts. */
#include "draft/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define RECORD "record"

enum {
    BYTE_CHANGING, /* file_lock's byte; exclusive to whoever makes, applies or drops the draft */
    BYTE_RUNNING,  /* shared by its runs */
};

int file_replace(struct pool *pool, const char *path, const buffer *bytes)
{
    const char *partial = pool_printf(pool, "%s.new", path);
    AUTO_FD int fd = open_direct(AT_FDCWD, partial, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0 || fd_write_all(fd, bytes->items, bytes->count) < 0)
        return -1;
    /* A power cut must not leave an empty file in place of a good one. */
    if (access(path, F_OK) == 0 && fsync(fd) < 0)
        return -1;
    return rename(partial, path);
}

void buffer_printf(struct pool *pool, buffer *out, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    buffer_add(pool, out, allocated(length < 0 ? NULL : text), (size_t)length);
    free(text);
}

int file_read_strings(struct pool *pool, const char *path, strings *out)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_RDONLY);
    buffer bytes;
    if (fd < 0 || fd_read_all(pool, fd, SIZE_MAX, &bytes) < 0)
        return -1;
    *out = buffer_pieces(pool, &bytes);
    return 0;
}

const char *draft_part(struct pool *pool, const struct draft *draft, const char *part)
{
    return path_join(pool, draft->path, part);
}

static int read_record(struct pool *pool, struct draft *draft, struct error *err)
{
    const char *path = draft_part(pool, draft, RECORD);
    strings fields = {0};
    struct stat st;
    draft->created = 0;
    if (stat(path, &st) < 0 || file_read_strings(pool, path, &fields) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail(err, "cannot read %s: %m", path);
    if (fields.count != 2 || *fields.items[0] != '/')
        return fail(err, "%s is damaged; save what you need from %s, and remove %s", path,
                    draft_part(pool, draft, DRAFT_TREE), draft->path);
    draft->workspace = fields.items[0];
    draft->git = *fields.items[1] ? fields.items[1] : NULL;
    draft->created = st.st_mtime ? st.st_mtime : 1;
    return 0;
}

int draft_write_record(struct pool *pool, const struct draft *draft, struct error *err)
{
    buffer bytes = {0};
    buffer_printf(pool, &bytes, "%s%c%s%c", draft->workspace, 0, draft->git ? draft->git : "", 0);
    if (file_replace(pool, draft_part(pool, draft, RECORD), &bytes) < 0)
        return fail(err, "cannot write in %s: %m", draft->path);
    return 0;
}

int draft_find(struct pool *pool, const char *state, const char *repo, const char *name,
               struct draft *out, struct error *err)
{
    AUTO_FOLDER struct folder trusted = NO_FOLDER;
    *out = (struct draft){repo, name,
                          pool_printf(pool, "%s/drafts/%s/%s", state, repo_key(pool, repo), name)};
    if (folder_open(pool, state, false, &trusted, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    return read_record(pool, out, err);
}

static const char *repo_of_key(struct pool *pool, const char *key)
{
    strings segments = text_split(pool, key, '+');
    return text_join(pool, &segments, "/");
}

const char *draft_split_path(struct pool *pool, const char *path, const char **repo,
                             const char **name)
{
    if (has_suffix(path, "/"))
        path = path_parent(pool, path);
    const char *of_repo = path_parent(pool, path), *of_all = path_parent(pool, of_repo);
    const char *root = path_parent(pool, path_parent(pool, of_all));
    *repo = repo_of_key(pool, path_name(of_repo));
    *name = path_name(path);
    return same(of_all, path_join(pool, state_path(pool, root), "drafts")) ? root : NULL;
}

static int list_names(struct pool *pool, const char *folder, strings *out, struct error *err)
{
    if (dir_list(pool, AT_FDCWD, folder, out) < 0 && errno != ENOENT && errno != ENOTDIR)
        return fail(err, "cannot list %s: %m", folder);
    return 0;
}

int drafts_select(struct pool *pool, const char *state, const char *place, const char *repo,
                  bool (*wanted)(const struct draft *draft), drafts *out, struct error *err)
{
    AUTO_FOLDER struct folder trusted = NO_FOLDER;
    const char *top = path_join(pool, state, place);
    strings keys = {0};
    if (folder_open(pool, state, false, &trusted, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    int result = list_names(pool, top, &keys, err);
    vec_each (key, &keys) {
        strings names = {0};
        if (!repo || same(*key, repo_key(pool, repo)))
            result |= list_names(pool, path_join(pool, top, *key), &names, err);
        vec_each (name, &names) {
            struct draft draft = {repo_of_key(pool, *key),
                                  pool_strndup(pool, *name, strcspn(*name, "+")),
                                  pool_printf(pool, "%s/%s/%s", top, *key, *name)};
            result |= read_record(pool, &draft, err);
            if (wanted(&draft))
                vec_push(pool, out, draft);
        }
    }
    return result;
}

static bool is_made(const struct draft *draft)
{
    return draft->created;
}

int drafts_list(struct pool *pool, const char *state, const char *repo, drafts *out,
                struct error *err)
{
    return drafts_select(pool, state, "drafts", repo, is_made, out, err);
}

bool draft_is_running(const struct draft *draft)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int lock = open_direct(AT_FDCWD, draft_part(&pool, draft, DRAFT_LOCK), O_RDWR);
    return byte_lock_holder(lock, BYTE_RUNNING) != 0;
}

/* ENOENT means that the draft is gone, perhaps only since the wait began. */
int draft_lock(struct pool *pool, struct draft *draft, enum lock_purpose purpose, struct error *err)
{
    const char *path = draft_part(pool, draft, DRAFT_LOCK);
    bool must_exist = purpose == LOCK_TO_CHANGE || purpose == LOCK_TO_DROP;
    AUTO_FD int lock = purpose == LOCK_TO_RUN ? file_make_locked(AT_FDCWD, path, F_WRLCK)
                                              : file_lock(AT_FDCWD, path, O_RDWR | O_CREAT, F_WRLCK,
                                                          purpose != LOCK_TO_SWEEP);
    if (lock < 0 && !(must_exist && errno == ENOENT))
        return fail(err, "cannot lock %s: %m", draft->path);
    if (lock >= 0 && read_record(pool, draft, err) < 0)
        return -1;
    if (must_exist && (lock < 0 || !draft->created))
        return fail(err, "the draft %s has just been dropped", draft->name);
    if (purpose == LOCK_TO_DROP && draft_is_running(draft))
        return fail(err,
                    "the draft %s is running; wait for it to end, or find its RUN with crewrt ps "
                    "and end it with crewrt stop RUN",
                    draft->name);
    return fd_take(&lock);
}

int draft_share(const struct draft *draft, int lock, struct error *err)
{
    if (byte_lock(lock, F_RDLCK, BYTE_RUNNING, true) < 0 ||
        byte_lock(lock, F_UNLCK, BYTE_CHANGING, false) < 0)
        return fail(err, "cannot lock %s: %m", draft->path);
    return 0;
}

int draft_clear(struct pool *pool, const struct draft *draft, struct error *err)
{
    strings names = {0};
    if (unlink(draft_part(pool, draft, RECORD)) < 0 && errno != ENOENT)
        return fail(err, "cannot remove %s: %m", draft->path);
    if (list_names(pool, draft->path, &names, err) < 0)
        return -1;
    AUTO_FD int folder = open_direct(AT_FDCWD, draft->path, O_PATH | O_DIRECTORY);
    vec_each (name, &names)
        if (!same(*name, DRAFT_LOCK) && tree_remove(folder, *name, &(uint64_t){0}, "removing") < 0)
            return fail(err, "cannot remove %s/%s: %m", draft->path, *name);
    return 0;
}

/* Once the lock has gone, another run may move in, so only empty folders are removed after it. */
int draft_remove(struct pool *pool, const struct draft *draft, struct error *err)
{
    if (draft_clear(pool, draft, err) < 0)
        return -1;
    if (unlink(draft_part(pool, draft, DRAFT_LOCK)) == 0 && rmdir(draft->path) == 0)
        (void)rmdir(path_parent(pool, draft->path));
    return 0;
}

void drafts_remove_selected(struct pool *pool, const char *state, const char *place,
                            const char *repo, bool (*wanted)(const struct draft *draft))
{
    drafts all = {0};
    struct error ignored;
    (void)drafts_select(pool, state, place, repo, wanted, &all, &ignored);
    vec_each (draft, &all) {
        AUTO_FD int lock = draft_lock(pool, draft, LOCK_TO_SWEEP, &ignored);
        if (lock >= 0 && wanted(draft))
            (void)draft_remove(pool, draft, &ignored);
    }
}

static bool is_debris(const struct draft *draft)
{
    return !draft->created;
}

void drafts_sweep(struct pool *pool, const char *state, const char *repo)
{
    drafts_remove_selected(pool, state, "drafts", repo, is_debris);
}
