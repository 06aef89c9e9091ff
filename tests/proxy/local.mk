end_to_end_tests += \
	tests/proxy/test_network_http.py \
	tests/proxy/test_network_twins.py
unit_test_sources += \
	tests/proxy/dns.c \
	tests/proxy/http.c
