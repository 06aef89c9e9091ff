end_to_end_tests += \
	tests/draft/test_draft.py \
	tests/draft/test_draft_apply.py \
	tests/draft/test_draft_faults.py \
	tests/draft/test_draft_left.py \
	tests/draft/test_draft_life.py \
	tests/draft/test_draft_merge.py \
	tests/draft/test_draft_update.py
EXTRA_DIST += \
	tests/draft/draftlab.py
