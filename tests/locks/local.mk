end_to_end_tests += \
	tests/locks/test_lock.py
