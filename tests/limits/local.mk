end_to_end_tests += \
	tests/limits/test_limits.py
EXTRA_DIST += \
	tests/limits/limits_in_guest.py
