/* The host's tree can be cloned only from a mount namespace that the sandbox's user namespace owns,
 * so a source is cloned in a passing copy of the host's. */
#include "git/cover.h"

#include <errno.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/attach.h"
#include "sandbox/mounts.h"

static int clone_from_host(const struct cover *cover)
{
    AUTO_FD int source = unshare(CLONE_NEWNS) < 0 ? -1 : open_direct(AT_FDCWD, cover->text, O_PATH);
    return source < 0 ? -1 : mount_clone(source, "", cover->kind == COVER_BIND ? BIND_WRITABLE : 0);
}

/* As in mounts.c, a pin goes on a second bind that nobody sees. */
static int make_alias(int scratch, const char *name, int folder)
{
    AUTO_FD int at = mkdirat(scratch, name, 0) < 0 ? -1 : open_direct(scratch, name, O_PATH);
    AUTO_FD int alias = at < 0 ? -1 : mount_clone(folder, "", 0);
    return alias < 0 || mount_attach(alias, at) < 0 ? -1 : fd_take(&alias);
}

static int attach(const int view[VIEW_PARTS], const struct cover *cover)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = random_word(&pool);
    int scratch = view[VIEW_SCRATCH];
    AUTO_FD int user = ioctl(view[VIEW_NAMESPACE], NS_GET_USERNS), tree = -1, alias = -1;
    if (user < 0 || setns(user, CLONE_NEWUSER) < 0 ||
        (cover->kind >= COVER_BIND && (tree = clone_from_host(cover)) < 0) ||
        setns(view[VIEW_NAMESPACE], CLONE_NEWNS) < 0 ||
        (cover->kind == COVER_PIN && (alias = make_alias(scratch, name, cover->target)) < 0))
        return -1;
    if (cover->kind == COVER_READ_ONLY)
        tree = mount_clone(cover->target, "", 0);
    else if (cover->kind == COVER_LINK)
        tree = scratch_link(scratch, name, cover->text);
    else if (tree < 0)
        tree = scratch_blank(scratch, cover->target);
    return tree < 0 ? -1 : mount_attach(tree, alias < 0 ? cover->target : alias);
}

int cover_attach(const int view[VIEW_PARTS], const struct cover *cover)
{
    return attach(view, cover) < 0 ? errno : 0;
}
