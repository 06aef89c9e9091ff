end_to_end_tests += \
	tests/cli/test_check.py \
	tests/cli/test_cli.py \
	tests/cli/test_explain.py \
	tests/cli/test_manuals.py \
	tests/cli/test_remedies.py
