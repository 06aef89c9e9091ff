noinst_LIBRARIES += libgit.a
libgit_a_SOURCES = \
	src/git/audit.c \
	src/git/audit.h \
	src/git/closing.c \
	src/git/denied.c \
	src/git/disarm.c \
	src/git/disarm.h \
	src/git/files.c \
	src/git/files.h \
	src/git/guard.c \
	src/git/guard.h \
	src/git/harmless.c \
	src/git/index.c \
	src/git/index.h \
	src/git/inside.c \
	src/git/keys.c \
	src/git/paths.c \
	src/git/protect.c \
	src/git/quarantine.c \
	src/git/recovery.c \
	src/git/reftable.c \
	src/git/repository.c \
	src/git/repository.h \
	src/git/rules.c \
	src/git/rules.h \
	src/git/scan.c \
	src/git/settings.c \
	src/git/shared.c \
	src/git/user.c \
	src/git/warnings.c \
	src/git/watcher.c \
	src/git/watcher.h
