/* One walk over the fields both writes and reads them, so the two cannot disagree. Writer and
 * reader are the same program, and nothing hostile has run yet. */
#include "sandbox/plan_wire.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

struct wire {
    struct pool *pool;
    buffer written;
    const char *unread; /* NULL when writing */
};

static void carry_bytes(struct wire *w, void *field, size_t size)
{
    if (!w->unread) {
        buffer_add(w->pool, &w->written, field, size);
        return;
    }
    memcpy(field, w->unread, size);
    w->unread += size;
}

#define carry(w, field) carry_bytes((w), &(field), sizeof(field))

/* Carries a vector's length, and makes room when reading. The caller carries the items next. */
#define carry_vec(w, vec)                                                                      \
    do {                                                                                       \
        carry((w), (vec)->count);                                                              \
        if ((w)->unread)                                                                       \
            (vec)->items =                                                                     \
                pool_alloc((w)->pool, ((vec)->count + 1) * sizeof(__typeof__(*(vec)->items))); \
    } while (0)

static void carry_text(struct wire *w, const char **text)
{
    size_t size = !w->unread && *text ? strlen(*text) + 1 : 0;
    carry(w, size);
    if (size && w->unread) {
        *text = w->unread;
        w->unread += size;
    } else if (*text) {
        buffer_add(w->pool, &w->written, *text, size);
    }
}

static void carry_strings(struct wire *w, strings *list)
{
    carry_vec(w, list);
    vec_each (text, list)
        carry_text(w, text);
}

/* The struct is copied as it is, and then everything that it points to. */
static void carry_mount(struct wire *w, struct mount *mount)
{
    carry(w, *mount);
    carry_text(w, &mount->path);
    carry_text(w, &mount->source);
    carry_text(w, &mount->lower);
    carry_text(w, &mount->work);
    carry_text(w, &mount->text);
    carry_vec(w, &mount->pins);
    vec_each (pin, &mount->pins) {
        carry(w, *pin);
        carry_text(w, &pin->path);
    }
    if (w->unread)
        mount->rule = NULL;
}

static void carry_plan(struct wire *w, struct plan *plan)
{
    carry_strings(w, &plan->command);
    carry_strings(w, &plan->environment);
    carry_text(w, &plan->cwd);

    carry_vec(w, &plan->layout.mounts);
    vec_each (mount, &plan->layout.mounts)
        carry_mount(w, mount);

    carry_text(w, &plan->skeleton);
    carry(w, plan->tmp_size);

    carry_vec(w, &plan->ports);
    vec_each (port, &plan->ports)
        carry(w, *port);

    carry(w, plan->host_proc);
    carry(w, plan->nesting);
    carry_strings(w, &plan->socket_paths);
    carry(w, plan->timeout);
    carry(w, plan->kill_after);
    carry(w, plan->max_processes);
    carry(w, plan->max_open_files);
    carry_strings(w, &plan->allowed_syscalls);
    carry_strings(w, &plan->denied_syscalls);
    carry_strings(w, &plan->observed_syscalls);
}

int plan_wire_write(struct plan *plan, int fd)
{
    AUTO_POOL struct pool pool = {0};
    struct wire w = {&pool};
    carry_plan(&w, plan);
    return fd_write_all(fd, w.written.items, w.written.count);
}

int plan_wire_read(struct pool *pool, int fd, struct plan *out)
{
    struct stat st;
    if (fstat(fd, &st) < 0)
        return -1;
    char *bytes = pool_alloc(pool, (size_t)st.st_size);
    errno = EIO;
    if (pread(fd, bytes, (size_t)st.st_size, 0) != st.st_size)
        return -1;
    *out = (struct plan){0};
    carry_plan(&(struct wire){pool, .unread = bytes}, out);
    return 0;
}
