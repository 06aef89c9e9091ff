/* The walk meets loose objects before packs, so one that a git gc packs meanwhile is not lost. */
#include "draft/objects.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/text.h"
#include "draft/mounts.h"
#include "draft/originals.h"
#include "draft/walk.h"

#define ALTERNATES "info/alternates"

struct sharing {
    int links;
    const char *partial; /* where a copy is made, since nothing can be written among the links */
};

static int copy_object(const struct sharing *sharing, const struct tree_entry *found)
{
    struct stat st;
    (void)unlink(sharing->partial);
    AUTO_FD int in = file_open(found->dir, found->name, &st);
    AUTO_FD int out = in < 0 ? -1 : open_direct(AT_FDCWD, sharing->partial, O_WRONLY | O_CREAT);
    if (out < 0 || file_copy(in, &st, out) < 0 || fchmod(out, st.st_mode & 0777) < 0)
        return -1;
    return renameat(AT_FDCWD, sharing->partial, sharing->links, found->path);
}

static int share_one(const struct tree_entry *found, void *context, struct error *err)
{
    const struct sharing *sharing = context;
    int result = 0;
    if (S_ISDIR(found->stat.stx_mode) && found->depth)
        result = mkdirat(sharing->links, found->path, 0755);
    else if (S_ISREG(found->stat.stx_mode) && !same(found->path, ALTERNATES) &&
             linkat(found->dir, found->name, sharing->links, found->path, 0) < 0 && errno != EEXIST)
        result = copy_object(sharing, found);
    if (result < 0 && errno != ENOENT && errno != EEXIST)
        return fail(err, "cannot take git's object %s: %m", found->path);
    return 0;
}

static const char *alternates_of(struct pool *pool, int objects)
{
    struct stat st;
    AUTO_FD int file = file_open(objects, ALTERNATES, &st);
    buffer text;
    return file < 0 || fd_read_all(pool, file, 1 << 16, &text) < 0 ? "" : buffer_text(&text);
}

/* A clone by path copies the list of alternates, unless the source has a file named shallow. It
 * then fetches every object. An empty one cuts off no history. */
static void forbid_borrowing(int git_folder)
{
    (void)mknodat(git_folder, "shallow", S_IFREG | 0644, 0);
}

/* The first alternate names the folder of links, by a number. What the checkout borrows is named
 * after it, where a relative path still holds. */
int objects_share(struct pool *pool, const struct draft *draft, const char *path,
                  const char *inside, struct error *err)
{
    const char *all = draft_part(pool, draft, DRAFT_OBJECTS);
    AUTO_FD int from = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    AUTO_FD int own = open_direct(AT_FDCWD, draft_source(pool, draft, path), O_PATH);
    strings taken = {0};
    if (from < 0 || own < 0 || dir_list(pool, AT_FDCWD, all, &taken) < 0)
        return fail(err, "cannot share %s: %m", path);
    const char *had = alternates_of(pool, own);
    const char *name = path_below(pool_strndup(pool, had, strcspn(had, "\n")), inside);
    bool is_new = !name || !strings_contain(&taken, name);
    if (is_new)
        name = pool_printf(pool, "%zu", taken.count);
    AUTO_FD int links = folders_make(AT_FDCWD, path_join(pool, all, name), 0777);
    struct sharing sharing = {links, draft_part(pool, draft, DRAFT_BASE "/object.new")};
    const struct walk walk = {share_one, &sharing, path, "run git gc", "linking objects"};
    if (links < 0)
        return fail(err, "cannot share %s: %m", path);
    if (draft_walk(from, &walk, err) < 0)
        return -1;
    if (!is_new)
        return 0;
    const char *text =
        pool_printf(pool, "%s/%s\n%s", inside, name, *had ? had : alternates_of(pool, from));
    AUTO_FD int pack = folders_make(own, "pack", 0777), info = folders_make(own, "info", 0777);
    if (pack < 0 || info < 0 || file_put(info, "alternates", -1, text, 0644) < 0)
        return fail(err, "cannot share %s: %m", path);
    AUTO_FD int git_folder = open_direct(own, "..", O_PATH);
    forbid_borrowing(git_folder);
    return 0;
}

bool objects_are_all_linked(struct pool *pool, const char *git_folder)
{
    AUTO_FD int own = open_direct(AT_FDCWD, path_join(pool, git_folder, "objects"), O_PATH);
    return text_split(pool, alternates_of(pool, own), '\n').count == 1;
}

/* A git gc removes the file named shallow. F_NOTIFY is used, since inotify is slow to close. */
pid_t objects_keep_forbidding(const char *git_folder)
{
    AUTO_FD int folder = open_direct(AT_FDCWD, git_folder, O_RDONLY | O_DIRECTORY);
    sigset_t change;
    forbid_borrowing(folder);
    pid_t pid = folder < 0 ? -1 : child_fork();
    if (pid != 0)
        return pid;
    sigemptyset(&change);
    sigaddset(&change, SIGIO);
    if (fd_close_others(&folder, 1) == 0 && sigprocmask(SIG_BLOCK, &change, NULL) == 0 &&
        fcntl(folder, F_NOTIFY, DN_DELETE | DN_MULTISHOT) == 0)
        do
            forbid_borrowing(folder);
        while (TEMP_FAILURE_RETRY(sigwaitinfo(&change, NULL)) > 0);
    _exit(0);
}
