liblauncher_a_SOURCES += \
	src/watch/changes.c \
	src/watch/changes.h \
	src/watch/cover.c \
	src/watch/cover.h \
	src/watch/watched.c
