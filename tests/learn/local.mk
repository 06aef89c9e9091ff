end_to_end_tests += \
	tests/learn/test_learn.py
