/* Both ends of the control socket. */
#include "records/control.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"

#define OWN_NAMESPACE "/proc/self/ns/pid"

enum {
    MESSAGE_LIMIT = 128 << 10,
    BACKLOG = 1024,
};

/* The address goes by way of a descriptor, since the data root's path may be too long for one. */
static struct sockaddr_un address_of(int dir, const char *folder, const char *run)
{
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s/%.32s" SOCKET_SUFFIX,
                   fd_path(dir).text, folder, run);
    return address;
}

/* The rest of the line of /proc/PID/status that begins with `start`, or "". Pid 0 means self. */
static const char *status_of(struct pool *pool, pid_t pid, const char *start)
{
    const char *path = pid ? pool_printf(pool, "/proc/%d/status", pid) : "/proc/self/status";
    const char *text = read_file(pool, AT_FDCWD, path, 1 << 20);
    strings lines = text_split(pool, text ? text : "", '\n');
    vec_each (line, &lines)
        if (after_prefix(*line, start))
            return *line + strlen(start);
    return "";
}

static size_t namespace_depth(pid_t pid)
{
    AUTO_POOL struct pool pool = {0};
    return text_split(&pool, status_of(&pool, pid, "NSpid:"), '\t').count;
}

/* The pid of the other side, if that is this user in this pid namespace; else 0. */
static pid_t trusted_peer(int connection)
{
    struct ucred peer;
    size_t depth = namespace_depth(0);
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        peer.uid != geteuid() || peer.pid <= 0)
        return 0;
    return depth && namespace_depth(peer.pid) == depth ? peer.pid : 0;
}

static bool is_own_namespace(int fd)
{
    struct stamp own = stamp_at(AT_FDCWD, OWN_NAMESPACE, 0);
    return own.mode && stamp_same_file(own, stamp_at(fd, "", AT_EMPTY_PATH));
}

static int send_json(int connection, json_t *value, int fd)
{
    char *text = allocated(json_dumps(allocated(value), JSON_COMPACT));
    size_t length = strlen(text);
    errno = EMSGSIZE;
    int result = length < MESSAGE_LIMIT ? fd_send(connection, text, length, fd) : -1;
    free(text);
    json_decref(value);
    return result;
}

static json_t *receive_json(int connection, int *fd)
{
    AUTO_POOL struct pool pool = {0};
    char *text = pool_alloc(&pool, MESSAGE_LIMIT);
    ssize_t got = fd_receive(connection, text, MESSAGE_LIMIT, fd, 0);
    /* A peer that closes with messages unread causes one ECONNRESET, ahead of its last message. */
    if (got < 0 && errno == ECONNRESET)
        got = fd_receive(connection, text, MESSAGE_LIMIT, fd, 0);
    return got > 0 ? json_loadb(text, (size_t)got, 0, NULL) : NULL;
}

/* Clients come and go, and events must be edge-triggered, or a listener that cannot accept would
 * spin the loop. base/await.h offers neither, so it is given one epoll descriptor. */
static int watch(const struct control *control, int operation, int fd)
{
    return epoll_ctl(control->ready, operation, fd,
                     &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = fd}});
}

static int watch_new(struct control *control, int fd)
{
    if (control->ready < 0 && (control->ready = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return -1;
    return watch(control, EPOLL_CTL_ADD, fd);
}

int control_listen(struct control *control, const struct record *record, struct error *err)
{
    struct sockaddr_un address = address_of(record->state->fd, RUNS_LIVE, record->run);
    int fd = control->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, BACKLOG) < 0 || watch_new(control, fd) < 0)
        return fail(err, "cannot make a socket in %s/" RUNS_LIVE ": %m", record->state->path);
    return 0;
}

/* A pidfd waits for the whole process, where PR_SET_PDEATHSIG would fire with the thread. A child
 * that has not made a session shares its parent's, so a parent in another has only adopted it. */
int control_watch_parent(struct control *control, struct error *err)
{
    pid_t parent = getppid(), session = getsid(0);
    if (!parent)
        return fail(err, "--die-with-parent cannot see the parent, which is outside this pid "
                         "namespace; start crewrt from a shell inside it");
    control->parent = (int)syscall(SYS_pidfd_open, parent, 0);
    if (getppid() != parent || (session != getpid() && session != getsid(parent)))
        return fail(err, "the process that started crewrt has already ended; keep it running, or "
                         "leave out --die-with-parent");
    if (control->parent < 0 || watch_new(control, control->parent) < 0)
        return fail(err, "cannot watch the parent process: %m");
    return 0;
}

static void accept_one(struct control *control)
{
    AUTO_FD int fd = accept4(control->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    (void)watch(control, EPOLL_CTL_MOD, control->listener); /* re-arms it for queued clients */
    if (trusted_peer(fd) && watch_new(control, fd) == 0)
        fd_take(&fd);
}

void control_serve(struct control *control, request_handler *handle, void *context)
{
    struct epoll_event event;
    if (epoll_wait(control->ready, &event, 1, 0) != 1)
        return;
    if (event.data.fd == control->listener) {
        accept_one(control);
        return;
    }
    (void)watch(control, EPOLL_CTL_DEL, event.data.fd);
    if (event.data.fd == control->parent) {
        handle(context, &(struct control_request){"stop", NULL, -1});
        return;
    }
    AUTO_FD int connection = event.data.fd, proof = -1;
    json_auto_t *body = receive_json(connection, &proof);
    const char *name = json_field(body, "request");
    if (name && is_own_namespace(proof))
        handle(context, &(struct control_request){name, body, connection});
}

void control_reply(int connection, json_t *members)
{
    (void)send_json(connection, members ? members : json_object(), -1);
}

void control_refuse(int connection, const char *why)
{
    control_reply(connection, allocated(json_pack("{so}", "error", json_text(why))));
}

void control_close(struct control *control)
{
    fd_close(&control->ready);
    fd_close(&control->listener);
    fd_close(&control->parent);
}

static int fail_ended(const struct run *run, struct error *err)
{
    errno = ESRCH;
    return fail(err, "run %s has ended; crewrt ps lists those that are running", run->id);
}

int control_send(const struct run *run, json_t *request, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    json_auto_t *body = request;
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(&pool, run->path), O_PATH | O_DIRECTORY);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    AUTO_FD int proof = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    struct sockaddr_un address = address_of(dir, ".", run->id);
    if (dir < 0 || fd < 0 || proof < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return errno == ECONNREFUSED || !run_launcher(run)
                   ? fail_ended(run, err)
                   : fail(err, "cannot reach run %s: %m", run->id);
    pid_t peer = trusted_peer(fd);
    errno = EPERM;
    if (peer && peer == run_launcher(run) && send_json(fd, json_incref(body), proof) == 0)
        return fd_take(&fd);
    if (errno == EPIPE || !run_launcher(run))
        return fail_ended(run, err);
    if (peer)
        return fail(err, "cannot send the request to run %s: %m", run->id);
    return fail(err,
                "run %s was started in another pid namespace; give this command where the run "
                "was started, outside any sandbox",
                run->id);
}

bool run_is_suspended(const struct run *run)
{
    AUTO_POOL struct pool pool = {0};
    return *status_of(&pool, run->launcher, "State:\t") == 'T';
}

json_t *control_ask(const struct run *run, json_t *request, int *connection, struct error *err)
{
    json_auto_t *body = request, *reply = NULL;
    if (run_is_suspended(run))
        error_set(err, "run %s is suspended; continue it first, with fg or kill -CONT %d", run->id,
                  run->launcher);
    else if ((*connection = control_send(run, json_incref(body), err)) < 0)
        return NULL;
    else if (!(reply = receive_json(*connection, NULL)))
        (void)fail_ended(run, err);
    else if (json_field(reply, "error"))
        error_set(err, "%s", json_field(reply, "error"));
    else
        return json_incref(reply);
    return NULL;
}
