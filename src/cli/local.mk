crewrt_SOURCES = \
	src/cli/cache.c \
	src/cli/check.c \
	src/cli/describe.c \
	src/cli/doctor.c \
	src/cli/draft.c \
	src/cli/draft.h \
	src/cli/draft_changes.c \
	src/cli/draft_remote.c \
	src/cli/exec.c \
	src/cli/explain.c \
	src/cli/explain.h \
	src/cli/features.c \
	src/cli/forget.c \
	src/cli/grant.c \
	src/cli/key.c \
	src/cli/log.c \
	src/cli/main.c \
	src/cli/mistakes.c \
	src/cli/options.c \
	src/cli/options.h \
	src/cli/ps.c \
	src/cli/query.c \
	src/cli/run.c \
	src/cli/shim.c \
	src/cli/stop.c \
	src/cli/verbs.h
