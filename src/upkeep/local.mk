noinst_LIBRARIES += libupkeep.a
libupkeep_a_SOURCES = \
	src/upkeep/expiry.c \
	src/upkeep/expiry.h \
	src/upkeep/forget.c \
	src/upkeep/forget.h \
	src/upkeep/housekeeping.c \
	src/upkeep/housekeeping.h
