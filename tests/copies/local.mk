end_to_end_tests += \
	tests/copies/test_conversations.py \
	tests/copies/test_merges.py \
	tests/copies/test_private.py
