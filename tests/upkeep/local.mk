end_to_end_tests += \
	tests/upkeep/test_forget.py
