noinst_LIBRARIES += libupkeep.a
libupkeep_a_SOURCES = \
	src/upkeep/expiry.c \
	src/upkeep/expiry.h \
	src/upkeep/housekeeping.c \
	src/upkeep/housekeeping.h \
	src/upkeep/repos.c \
	src/upkeep/repos.h
