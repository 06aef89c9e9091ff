noinst_LIBRARIES += librecords.a
librecords_a_SOURCES = \
	src/records/audit.c \
	src/records/audit.h \
	src/records/control.c \
	src/records/control.h \
	src/records/history.c \
	src/records/history.h \
	src/records/home_points.c \
	src/records/home_points.h \
	src/records/records.c \
	src/records/records.h \
	src/records/registration.c \
	src/records/registration.h \
	src/records/runs.c \
	src/records/runs.h
