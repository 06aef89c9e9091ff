noinst_LIBRARIES += libsandbox.a
libsandbox_a_SOURCES = \
	src/sandbox/attach.c \
	src/sandbox/attach.h \
	src/sandbox/channel.c \
	src/sandbox/channel.h \
	src/sandbox/command.c \
	src/sandbox/command.h \
	src/sandbox/confine.c \
	src/sandbox/confine.h \
	src/sandbox/filter.c \
	src/sandbox/filter.h \
	src/sandbox/init.c \
	src/sandbox/init.h \
	src/sandbox/mirror.c \
	src/sandbox/mirror.h \
	src/sandbox/mountpoint.c \
	src/sandbox/mountpoint.h \
	src/sandbox/mounts.c \
	src/sandbox/mounts.h \
	src/sandbox/notifier.c \
	src/sandbox/notifier.h \
	src/sandbox/plan_wire.c \
	src/sandbox/plan_wire.h \
	src/sandbox/reaper.c \
	src/sandbox/reaper.h \
	src/sandbox/seccomp.c \
	src/sandbox/seccomp.h \
	src/sandbox/trees.c \
	src/sandbox/trees.h
