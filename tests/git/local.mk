end_to_end_tests += \
	tests/git/test_git.py \
	tests/git/test_git_denied.py \
	tests/git/test_git_disarm.py \
	tests/git/test_git_host.py \
	tests/git/test_git_nesting.py \
	tests/git/test_git_new.py \
	tests/git/test_git_private.py \
	tests/git/test_git_protect.py \
	tests/git/test_git_shared.py \
	tests/git/test_git_worktrees.py \
	tests/git/test_tools_git.py
unit_test_sources += \
	tests/git/config.c
EXTRA_DIST += \
	tests/git/repolab.py
