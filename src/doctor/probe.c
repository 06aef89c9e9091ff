/* Doctor's checks from inside its sandbox, as a command would meet it. */
#include "doctor/probe.h"

#include <arpa/inet.h>
#include <cap-ng.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

static int probe_cache(struct pool *pool, const char *cache)
{
    AUTO_FD int fd = open(path_join(pool, cache, "doctor"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, "ok\n", 3) < 0)
        return 0;
    bool has_base = access(path_join(pool, cache, PROBE_MARK), F_OK) == 0;
    return PROBE_CACHE | (has_base ? PROBE_OVERLAY : 0);
}

/* Doctor's plan denies every host, so the helper refuses this and looks nothing up. */
static bool proxy_answers(const char *url)
{
    static const char request[] =
        "CONNECT doctor.invalid:443 HTTP/1.1\r\nHost: doctor.invalid:443\r\n\r\n";
    const char *port_text = after_prefix(url, "http://127.0.0.1:");
    char reply[16] = "";
    uint64_t port;
    if (!port_text || !parse_count(port_text, &port))
        return false;
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
           send(fd, request, strlen(request), MSG_NOSIGNAL) > 0 &&
           recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL) > 0 && strstr(reply, " 403");
}

int probe_sandbox(struct pool *pool, const struct caller *caller)
{
    const char *cache = environment_get(&caller->environment, "CREWRT_CACHE");
    const char *proxy = environment_get(&caller->environment, "http_proxy");
    bool unprivileged = capng_get_caps_process() == 0 &&
                        capng_have_capabilities(CAPNG_SELECT_BOTH) == CAPNG_NONE &&
                        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
    return PROBE_RAN | (cache ? probe_cache(pool, cache) : 0) |
           (unprivileged ? PROBE_UNPRIVILEGED : 0) |
           (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == 2 ? PROBE_SECCOMP : 0) |
           (proxy && proxy_answers(proxy) ? PROBE_NETWORK : 0);
}
