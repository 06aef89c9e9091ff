noinst_LIBRARIES += libkeys.a
libkeys_a_SOURCES = \
	src/keys/advice.c \
	src/keys/authority.c \
	src/keys/credential.h \
	src/keys/credentials.c \
	src/keys/fetch.c \
	src/keys/fetch.h \
	src/keys/inside.c \
	src/keys/lender.c \
	src/keys/lender.h \
	src/keys/log_in.c \
	src/keys/logins.c \
	src/keys/logins.h \
	src/keys/source.c \
	src/keys/stored_keys.c \
	src/keys/stored_keys.h \
	src/keys/values.c \
	src/keys/values.h
