end_to_end_tests += \
	tests/files/test_new_files.py
