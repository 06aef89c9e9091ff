/* crewrt shim: writes, removes and lists shims, and says whether PATH finds them first. */
#include <errno.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "policy/values.h"
#include "sandbox/command.h"
#include "steer/shims.h"

static int write_or_remove(const struct invocation *in, const char *folder, struct error *err)
{
    if (in->remove && !in->operands.count)
        return fail(err, "shim --remove needs an agent's name; crewrt shim lists them");
    /* A shim repeats the options, so they are checked first. */
    if (!in->remove && host_facts_gather(in->pool, in->caller, &in->request, in->facts, err) < 0)
        return -1;
    vec_each (name, &in->operands) {
        if (!name_is_valid(*name) || **name == '.' || after_prefix(*name, "crewrt"))
            return fail(err, "'%.200s' is no agent's name; write it as in crewrt shim claude",
                        *name);
        if (in->remove && access(path_join(in->pool, folder, *name), F_OK) < 0)
            return fail(err, "there is no shim %s in %s; crewrt shim lists them", *name, folder);
    }
    vec_each (name, &in->operands) {
        const char *path = path_join(in->pool, folder, *name);
        if (in->remove && unlink(path) < 0 && errno != ENOENT)
            return fail(err, "cannot remove %s: %m", path);
        if (!in->remove && shim_write(in->pool, in->caller, &in->request, *name, err) < 0)
            return -1;
    }
    return 0;
}

int verb_shim(const struct invocation *in, struct error *err)
{
    struct pool *pool = in->pool;
    const char *folder = shims_folder(pool, in->caller);
    const char *search = environment_get(&in->caller->environment, "PATH");
    strings names = in->operands;
    bool needs_path = false;
    if (write_or_remove(in, folder, err) < 0)
        return -1;
    if (!names.count && dir_list(pool, AT_FDCWD, folder, &names) < 0 && errno != ENOENT)
        return fail(err, "cannot list %s: %m", folder);
    json_auto_t *rows = allocated(json_array());
    vec_each (name, &names) {
        const char *path = path_join(pool, folder, *name),
                   *found = command_find(pool, *name, search);
        bool is_first =
            found && *found == '/' && same(path_real(pool, found), path_real(pool, path));
        needs_path |= !is_first && !in->remove;
        add_row(rows, "{so so ss}", "name", json_text(*name), "path", json_text(path), "state",
                in->remove ? "removed"
                : is_first ? "active"
                           : "inactive");
    }
    int result = print_rows(in, rows, WORDS("name", "state", "path"), err);
    if (needs_path && !in->json) {
        print_paragraph("Put this line at the end of your shell's profile:");
        print_line("export PATH=%s:\"$PATH\"", text_for_shell(pool, folder));
    }
    return result;
}
