liblauncher_a_SOURCES += \
	src/scrub/excerpt.c \
	src/scrub/git_config.c \
	src/scrub/git_config.h \
	src/scrub/nested.c \
	src/scrub/scrub.c \
	src/scrub/scrub.h \
	src/scrub/scrubber.h \
	src/scrub/secret.c
