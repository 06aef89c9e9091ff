/* Stored keys, and the form that any credential's value has. */
#include "keys/stored_keys.h"

#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "net/protocol.h"

#define KEYS "keys"

static const char *default_state(struct pool *pool, const struct caller *caller)
{
    const char *root = caller_folder(pool, caller, "XDG_DATA_HOME", ".local/share");
    return state_path(pool, path_real(pool, root));
}

const char *stored_keys_path(struct pool *pool, const struct caller *caller)
{
    return path_join(pool, default_state(pool, caller), KEYS);
}

int stored_keys_open(struct pool *pool, const struct caller *caller, bool make, struct folder *out,
                     struct error *err)
{
    AUTO_FOLDER struct folder state = NO_FOLDER;
    if (folder_open(pool, default_state(pool, caller), make, &state, err) < 0)
        return -1;
    return folder_enter(pool, &state, KEYS, make, out, err);
}

int stored_write(struct pool *pool, const struct folder *keys, const char *name, const char *bytes,
                 size_t length, struct error *err)
{
    const char *draft = pool_printf(pool, "+%s", random_word(pool)); /* no key has such a name */
    AUTO_FD int fd = open_direct(keys->fd, draft, O_WRONLY | O_CREAT | O_EXCL);
    if (fd >= 0 && fchmod(fd, 0600) == 0 && fd_write_all(fd, bytes, length) == 0 &&
        fsync(fd) == 0 && renameat(keys->fd, draft, keys->fd, name) == 0)
        return 0;
    error_set(err, "cannot write %s/%s: %m", keys->path, name);
    (void)unlinkat(keys->fd, draft, 0);
    return -1;
}

const char *key_value_from(struct pool *pool, const char *bytes, size_t length)
{
    char *text = pool_strndup(pool, bytes, length);
    if (strlen(text) != length) /* a NUL, as in UTF-16 */
        return NULL;
    const char *value = text_trim(after_prefix(text, "\ufeff") ? text + 3 : text);
    for (const char *byte = value; *byte; byte++)
        if (*byte < ' ' || *byte > '~')
            return NULL;
    return strlen(value) <= KEY_VALUE_LIMIT ? value : NULL;
}
