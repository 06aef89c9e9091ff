noinst_LIBRARIES += libpolicy.a
libpolicy_a_SOURCES = \
	src/policy/expand.c \
	src/policy/expand.h \
	src/policy/key_list.h \
	src/policy/keys.c \
	src/policy/keys.h \
	src/policy/load.c \
	src/policy/load.h \
	src/policy/lock.c \
	src/policy/lock.h \
	src/policy/parse.c \
	src/policy/parse.h \
	src/policy/pattern.c \
	src/policy/pattern.h \
	src/policy/policy.c \
	src/policy/policy.h \
	src/policy/values.c \
	src/policy/values.h
