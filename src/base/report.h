/* All that crewrt says: messages on stderr, lines on stdout, and events on --status-fd.
 * Control characters in the text are escaped. */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum verbosity {
    VERBOSITY_QUIET = -1,
    VERBOSITY_NORMAL,
    VERBOSITY_STEPS,
};

void report_setup(enum verbosity verbosity, int status_fd);
void report_set_run(const char *run); /* for the events; until then, their `run` is null */
int report_status_fd(void);           /* or -1 */

enum {
    REPORT_RETRY_MS = 50
};

/* From here until report_drain, what a reader has no room for waits in memory. */
void report_never_wait(void);
/* Writes what is queued as far as the readers have room, and returns whether all of it is out. */
bool report_flush(void);
/* Waits until the queues are empty or TERM, INT or HUP comes; with `hurry`, a second at most. */
void report_drain(bool hurry);

void report_failure(int status, const char *message);      /* also the "failed" event */
void report_finding(const char *format, ...) PRINTF(1, 2); /* a compiler's line: no "crewrt: " */
void report_warning(const char *format, ...) PRINTF(1, 2); /* also a "warning" event */
void report_notice(const char *format, ...) PRINTF(1, 2);  /* the same, even when quiet */
void report_note(const char *format, ...) PRINTF(1, 2);    /* unless quiet */
void report_detail(const char *format, ...) PRINTF(1, 2);  /* under a note: no "crewrt: " */
void report_step(const char *format, ...) PRINTF(1, 2);    /* with -v */
/* Rewrites one line, on a terminal only, and at most ten times a second. NULL clears it. */
void report_progress(const char *doing, size_t files);
/* Writes one event with these fields to --status-fd, and releases the fields. */
void report_event(const char *event, json_t *fields);

void print_line(const char *format, ...) PRINTF(1, 2);
void print_paragraph(const char *text);           /* after an empty line */
int print_json(json_t *value, struct error *err); /* releases the value */
