end_to_end_tests += \
	tests/tools/test_named.py \
	tests/tools/test_tools.py \
	tests/tools/test_tools_settings.py
