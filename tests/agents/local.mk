end_to_end_tests += \
	tests/agents/test_agents.py \
	tests/agents/test_agents_claude.py \
	tests/agents/test_agents_codex.py \
	tests/agents/test_agents_login.py \
	tests/agents/test_agents_names.py \
	tests/agents/test_agents_nesting.py \
	tests/agents/test_agents_others.py \
	tests/agents/test_agents_setup.py \
	tests/agents/test_agents_twins.py
EXTRA_DIST += \
	tests/agents/agentlab.py
