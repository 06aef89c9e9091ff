end_to_end_tests += \
	tests/watch/test_watch.py
