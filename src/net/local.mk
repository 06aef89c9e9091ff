libshared_a_SOURCES += \
	src/net/address.c \
	src/net/address.h \
	src/net/hosts.c \
	src/net/hosts.h \
	src/net/protocol.h \
	src/net/routes.c \
	src/net/routes.h \
	src/net/verdict.c
liblauncher_a_SOURCES += \
	src/net/helper.c \
	src/net/helper.h \
	src/net/helper_path.c \
	src/net/logs.c \
	src/net/logs.h \
	src/net/network.c \
	src/net/ports.c \
	src/net/ports.h \
	src/net/redirect.c \
	src/net/redirect.h
