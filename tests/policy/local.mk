end_to_end_tests += \
	tests/policy/test_policy.py
unit_test_sources += \
	tests/policy/layers.c \
	tests/policy/parse.c \
	tests/policy/values.c
