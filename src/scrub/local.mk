noinst_LIBRARIES += libscrub.a
libscrub_a_SOURCES = \
	src/scrub/excerpt.c \
	src/scrub/excerpt.h \
	src/scrub/git_config.c \
	src/scrub/git_config.h \
	src/scrub/judge.c \
	src/scrub/nested.c \
	src/scrub/places.c \
	src/scrub/places.h \
	src/scrub/scan.c \
	src/scrub/scrub.c \
	src/scrub/scrub.h \
	src/scrub/scrubber.h \
	src/scrub/secret.c \
	src/scrub/yaml.c
