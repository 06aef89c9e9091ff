noinst_LIBRARIES += libnet.a
libnet_a_SOURCES = \
	src/net/address.c \
	src/net/address.h \
	src/net/helper.c \
	src/net/helper.h \
	src/net/helper_path.c \
	src/net/hosts.c \
	src/net/hosts.h \
	src/net/inside.c \
	src/net/inside.h \
	src/net/network.c \
	src/net/network.h \
	src/net/ports.c \
	src/net/protocol.h \
	src/net/redirect.c \
	src/net/redirect.h \
	src/net/refused.c \
	src/net/routes.c \
	src/net/routes.h \
	src/net/values.c \
	src/net/values.h \
	src/net/verdict.c
