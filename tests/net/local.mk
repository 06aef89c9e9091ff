end_to_end_tests += \
	tests/net/test_network.py \
	tests/net/test_network_localhost.py \
	tests/net/test_network_log.py \
	tests/net/test_network_names.py \
	tests/net/test_network_routes.py \
	tests/net/test_network_tools.py
unit_test_sources += \
	tests/net/address.c \
	tests/net/hosts.c
EXTRA_DIST += \
	tests/net/netclient.py \
	tests/net/netlab.py \
	tests/net/netservers.py
