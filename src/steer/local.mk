noinst_LIBRARIES += libsteer.a
libsteer_a_SOURCES = \
	src/steer/exec.c \
	src/steer/exec.h \
	src/steer/grant.c \
	src/steer/grant.h \
	src/steer/grant_mounts.c \
	src/steer/grant_paths.c \
	src/steer/grant_plan.c \
	src/steer/guests.c \
	src/steer/guests.h \
	src/steer/relay.c \
	src/steer/relay.h \
	src/steer/requests.c \
	src/steer/shims.c \
	src/steer/shims.h
