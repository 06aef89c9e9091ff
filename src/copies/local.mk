liblauncher_a_SOURCES += \
	src/copies/copies.c \
	src/copies/copies.h \
	src/copies/git_copies.c \
	src/copies/git_copies.h \
	src/copies/git_merge.c \
	src/copies/git_merge.h \
	src/copies/layers.c \
	src/copies/layers.h \
	src/copies/rules.c
