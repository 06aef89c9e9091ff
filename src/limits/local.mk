noinst_LIBRARIES += liblimits.a
liblimits_a_SOURCES = \
	src/limits/cgroup.c \
	src/limits/cgroup.h \
	src/limits/delegation.c \
	src/limits/delegation.h
