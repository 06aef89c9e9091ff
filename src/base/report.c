/* Messages and events. Their settings are the one piece of global state. */
#include "base/report.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/outlet.h"
#include "base/text.h"

enum {
    HURRY_MS = 1000
};

static struct {
    enum verbosity verbosity;
    int status_fd;
    const char *run;
    long long progress_at; /* tenths of a second; 0 before any work */
    bool progress_shown;
    pid_t never_waits; /* the pid whose output is queued in the two outlets, or 0 */
    struct outlet messages, events;
} settings = {.status_fd = -1};

void report_setup(enum verbosity verbosity, int status_fd)
{
    settings.verbosity = verbosity;
    settings.status_fd = status_fd;
}

void report_set_run(const char *run)
{
    settings.run = run;
}

int report_status_fd(void)
{
    return settings.status_fd;
}

void report_never_wait(void)
{
    settings.never_waits = getpid();
}

static bool never_waits(void)
{
    return settings.never_waits && settings.never_waits == getpid();
}

bool report_flush(void)
{
    bool events_are_out = outlet_flush(&settings.events, settings.status_fd);
    return outlet_flush(&settings.messages, STDERR_FILENO) && events_are_out;
}

void report_drain(bool hurry)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGHUP);
    for (long long until = now_ms() + HURRY_MS; !report_flush() && (!hurry || now_ms() < until);)
        if (sigtimedwait(&ending, NULL, &(struct timespec){0, REPORT_RETRY_MS * 1000000L}) > 0)
            break;
    pool_release(&settings.events.pool);
    pool_release(&settings.messages.pool);
    settings.events = settings.messages = (struct outlet){0};
    settings.never_waits = 0;
}

/* SIGPIPE is blocked only during the write: a reader that has gone must not end the run, and the
 * command must inherit SIGPIPE as the caller had it. */
static void write_to(int fd, struct outlet *outlet, const char *text)
{
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    (void)sigprocmask(SIG_BLOCK, &broken_pipe, &before);
    if (never_waits()) {
        outlet_add(outlet, text);
        (void)outlet_flush(outlet, fd);
    } else if (fd_write_all(fd, text, strlen(text)) < 0) {
        (void)sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    }
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
}

static void write_stderr(const char *text)
{
    write_to(STDERR_FILENO, &settings.messages, text);
}

PRINTF(4, 0)
static void say(enum verbosity least, const char *label, const char *event, const char *format,
                va_list args)
{
    if (settings.verbosity < least && !event)
        return;
    int saved = errno;
    AUTO_POOL struct pool pool = {0};
    const char *message = pool_vprintf(&pool, format, args);
    if (settings.verbosity >= least) {
        report_progress(NULL, 0);
        write_stderr(pool_printf(&pool, "%s%s\n", label, text_printable(&pool, message)));
    }
    if (event)
        report_event(event, json_pack("{so}", "message", json_text(message)));
    errno = saved;
}

#define SAY(least, label, event)                  \
    va_list args;                                 \
    va_start(args, format);                       \
    say((least), (label), (event), format, args); \
    va_end(args)

void report_finding(const char *format, ...)
{
    SAY(VERBOSITY_QUIET, "", NULL);
}

void report_failure(int status, const char *message)
{
    report_finding("crewrt: %s", message);
    report_event("failed", json_pack("{si so}", "status", status, "message", json_text(message)));
}

void report_warning(const char *format, ...)
{
    SAY(VERBOSITY_NORMAL, "crewrt: warning: ", "warning");
}

void report_notice(const char *format, ...)
{
    SAY(VERBOSITY_QUIET, "crewrt: warning: ", "warning");
}

void report_note(const char *format, ...)
{
    SAY(VERBOSITY_NORMAL, "crewrt: ", NULL);
}

void report_detail(const char *format, ...)
{
    SAY(VERBOSITY_NORMAL, "", NULL);
}

void report_step(const char *format, ...)
{
    SAY(VERBOSITY_STEPS, "crewrt: ", NULL);
}

void report_progress(const char *doing, size_t files)
{
    if (!doing) {
        if (settings.progress_shown)
            write_stderr("\r\033[K");
        settings.progress_shown = false;
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    long long tenths = now.tv_sec * 10LL + now.tv_nsec / 100000000;
    bool due = settings.progress_at && settings.progress_at != tenths;
    settings.progress_at = tenths;
    if (due && settings.verbosity != VERBOSITY_QUIET && isatty(STDERR_FILENO)) {
        AUTO_POOL struct pool pool = {0};
        write_stderr(pool_printf(&pool, "\rcrewrt: %s: %zu files\033[K", doing, files));
        settings.progress_shown = true;
    }
}

void report_event(const char *event, json_t *fields)
{
    if (settings.status_fd >= 0) {
        AUTO_POOL struct pool pool = {0};
        json_t *line = allocated(json_pack("{ss ss? ss}", "event", event, "run", settings.run,
                                           "time", format_time(&pool, time(NULL))));
        json_object_update(line, fields);
        write_to(settings.status_fd, &settings.events, json_line(&pool, line, JSON_COMPACT));
    }
    json_decref(fields);
}

void print_line(const char *format, ...)
{
    AUTO_POOL struct pool pool = {0};
    va_list args;
    va_start(args, format);
    const char *line = pool_vprintf(&pool, format, args);
    va_end(args);
    report_progress(NULL, 0);
    (void)puts(text_printable(&pool, line));
}

void print_paragraph(const char *text)
{
    print_line("%s", "");
    print_line("%s", text);
}

int print_json(json_t *value, struct error *err)
{
    report_progress(NULL, 0);
    if (json_write(STDOUT_FILENO, value, JSON_INDENT(2)) < 0)
        return fail(err, "cannot write the output: %m");
    return 0;
}
