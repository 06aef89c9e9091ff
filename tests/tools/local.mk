end_to_end_tests += \
	tests/tools/test_agents.py \
	tests/tools/test_agents_claude.py \
	tests/tools/test_agents_codex.py \
	tests/tools/test_agents_login.py \
	tests/tools/test_agents_names.py \
	tests/tools/test_agents_nesting.py \
	tests/tools/test_agents_others.py \
	tests/tools/test_agents_setup.py \
	tests/tools/test_agents_twins.py \
	tests/tools/test_named.py \
	tests/tools/test_tools.py \
	tests/tools/test_tools_settings.py
EXTRA_DIST += \
	tests/tools/agentlab.py
