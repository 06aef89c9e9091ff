# The tests, the benchmarks and the linters. `make check` runs the short form of every test.
#
#     make proof             100,000 random paths, 1,000 merges, every fault, and the full load
#     make soak              500 short jobs of a runner's, under max-size
#     make fuzz              each libFuzzer target for FUZZ_SECONDS, under ASan and UBSan; needs clang
#     make check-old-kernel  the core tests on Debian 12's kernel, under qemu; see tests/old-kernel
#     make check-upgrade     builds the earlier releases from git, and holds this build to them;
#                            with CREWRT_FULL=1, to 0.1.0's own tests too
#     make check-limits      max-memory, max-cpu and the unit, with cgroup v2 and systemd under qemu

# Each test prints TAP, so the summary counts cases.

TEST_EXTENSIONS = .py
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/.build-aux/tap-driver.sh
PY_LOG_DRIVER = $(LOG_DRIVER) --ignore-exit
PY_LOG_COMPILER = $(srcdir)/tests/lab/run
AM_TESTS_ENVIRONMENT = export CRITERION_OUTPUTS=tap:-;

end_to_end_tests =
unit_test_sources =
include $(srcdir)/tests/agents/local.mk
include $(srcdir)/tests/base/local.mk
include $(srcdir)/tests/cache/local.mk
include $(srcdir)/tests/cli/local.mk
include $(srcdir)/tests/containers/local.mk
include $(srcdir)/tests/copies/local.mk
include $(srcdir)/tests/doctor/local.mk
include $(srcdir)/tests/draft/local.mk
include $(srcdir)/tests/files/local.mk
include $(srcdir)/tests/git/local.mk
include $(srcdir)/tests/keys/local.mk
include $(srcdir)/tests/lab/local.mk
include $(srcdir)/tests/learn/local.mk
include $(srcdir)/tests/limits/local.mk
include $(srcdir)/tests/locks/local.mk
include $(srcdir)/tests/net/local.mk
include $(srcdir)/tests/plan/local.mk
include $(srcdir)/tests/policy/local.mk
include $(srcdir)/tests/proxy/local.mk
include $(srcdir)/tests/records/local.mk
include $(srcdir)/tests/release/local.mk
include $(srcdir)/tests/run/local.mk
include $(srcdir)/tests/sandbox/local.mk
include $(srcdir)/tests/scrub/local.mk
include $(srcdir)/tests/steer/local.mk
include $(srcdir)/tests/tools/local.mk
include $(srcdir)/tests/upkeep/local.mk
include $(srcdir)/tests/watch/local.mk

TESTS = $(end_to_end_tests)
EXTRA_DIST += $(end_to_end_tests)

# The core alone, with no feature's library.
check_PROGRAMS = tests/core
tests_core_SOURCES = tests/run/core.c
tests_core_LDADD = $(core_libraries) libprecompiled.a $(LAUNCHER_LIBS)

if HAVE_CRITERION
TESTS += tests/unit-tests
check_PROGRAMS += tests/unit-tests
tests_unit_tests_SOURCES = $(unit_test_sources) src/cli/features.c
tests_unit_tests_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_unit_tests_LDADD = libproxy.a $(launcher_libraries) libprecompiled.a $(LAUNCHER_LIBS) \
	$(PROXY_LIBS) $(CRITERION_LIBS)
endif

bench: all
	$(srcdir)/tests/bench/run $(BENCH)

soak: all
	$(srcdir)/tests/bench/run cache_soak

# The linters, on what git knows of. The compiler's part is configure's --enable-werror.
lint_files = cd $(srcdir) && git ls-files -z
with_shebang = cd $(srcdir) && git grep -zlE
# How far clang's analyser follows the paths through one function. This is its own default.
ANALYSER_NODES = 225000

lint: all
	$(lint_files) '*.[ch]' | xargs -0 clang-format --dry-run -Werror
	$(with_shebang) '^#!/bin/(ba)?sh|^# shellcheck shell' ':!*.py' | xargs -0 shellcheck
	$(lint_files) '*.py' | xargs -0 flake8
	$(lint_files) man | xargs -0 mandoc -T lint -W warning
	$(lint_files) '*.c' | xargs -0 -n 8 -P "$$(nproc)" sh -c 'exec clang-tidy --quiet "$$@" -- \
		-std=gnu11 -include "$$0/config.h" -Isrc -DPOLICY_DIR=\"\" -DHELPER_DIR=\"\" \
		-DCORPUS_DIR=\"\" $(PROXY_CFLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYSER_NODES)' $(abs_builddir)

.PHONY: bench soak lint

# The long forms

EXTRA_DIST += tests/old-kernel tests/upgrade tests/fuzz/run tests/fuzz/dns.corpus \
	tests/fuzz/expand.corpus tests/fuzz/git.corpus tests/fuzz/host.corpus tests/fuzz/id.corpus \
	tests/fuzz/policy.corpus tests/fuzz/credential.corpus tests/fuzz/http.corpus
EXTRA_DIST += tests/fuzz/pattern.corpus tests/fuzz/scrub.corpus

proof: all
	CREWRT_CASES=100000 $(PY_LOG_COMPILER) test_property.py
	CREWRT_CASES=100000 $(PY_LOG_COMPILER) test_git_host.py
	CREWRT_CASES=400 $(PY_LOG_COMPILER) test_merges.py
	CREWRT_CASES=600 $(PY_LOG_COMPILER) test_draft_merge.py
	CREWRT_FULL=1 $(PY_LOG_COMPILER) test_faults.py
	CREWRT_FULL=1 $(PY_LOG_COMPILER) test_load.py
	CREWRT_FULL=1 $(PY_LOG_COMPILER) test_draft_faults.py

check-old-kernel: all
	$(srcdir)/tests/old-kernel test_filesystem.py test_process.py test_terminal.py \
		'test_git_protect.py folder_itself any_depth CoveredAgain' \
		'test_git_disarm.py test_commondir gets_added at_once' \
		'test_private.py renamed_over every_kind overlap rules_within in_the_workspace'

check-upgrade: all
	$(srcdir)/tests/upgrade

check-limits: all
	$(srcdir)/tests/old-kernel --systemd $(abs_srcdir)/tests/limits/limits_in_guest.py

# Replaying

replays = \
	tests/replay-expand tests/replay-git tests/replay-host tests/replay-id tests/replay-policy \
	tests/replay-credential tests/replay-dns tests/replay-http
replays += tests/replay-pattern tests/replay-scrub
TESTS += $(replays)
check_PROGRAMS += $(replays)

check_LIBRARIES = tests/libreplay.a
tests_libreplay_a_SOURCES = tests/fuzz/replay.c tests/fuzz/fuzz.h
tests_libreplay_a_CPPFLAGS = $(AM_CPPFLAGS) -DCORPUS_DIR='"$(abs_srcdir)/tests/fuzz"'
replay_libraries = src/cli/features.$(OBJEXT) tests/libreplay.a \
	libproxy.a $(launcher_libraries) libprecompiled.a \
	$(LAUNCHER_LIBS) $(PROXY_LIBS)

tests_replay_credential_SOURCES = tests/fuzz/credential.c
tests_replay_credential_LDADD = $(replay_libraries)
tests_replay_dns_SOURCES = tests/fuzz/dns.c
tests_replay_dns_LDADD = $(replay_libraries)
tests_replay_expand_SOURCES = tests/fuzz/expand.c
tests_replay_expand_LDADD = $(replay_libraries)
tests_replay_git_SOURCES = tests/fuzz/git.c
tests_replay_git_LDADD = $(replay_libraries)
tests_replay_host_SOURCES = tests/fuzz/host.c
tests_replay_host_LDADD = $(replay_libraries)
tests_replay_http_SOURCES = tests/fuzz/http.c
tests_replay_http_LDADD = $(replay_libraries)
tests_replay_id_SOURCES = tests/fuzz/id.c
tests_replay_id_LDADD = $(replay_libraries)
tests_replay_pattern_SOURCES = tests/fuzz/pattern.c
tests_replay_pattern_LDADD = $(replay_libraries)
tests_replay_policy_SOURCES = tests/fuzz/policy.c
tests_replay_policy_LDADD = $(replay_libraries)
tests_replay_scrub_SOURCES = tests/fuzz/scrub.c
tests_replay_scrub_LDADD = $(replay_libraries)

# Fuzzing

FUZZ_CC = clang
FUZZ_SECONDS = 600
fuzz_compile = $(FUZZ_CC) -std=gnu11 -g -O1 -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -include $(abs_builddir)/config.h -I$(abs_srcdir)/src \
	-DPOLICY_DIR='""' -DHELPER_DIR='""' $(LAUNCHER_CFLAGS) $(PROXY_CFLAGS)
fuzz_runs = fuzz-credential fuzz-dns fuzz-expand fuzz-git fuzz-host fuzz-http fuzz-id fuzz-policy
fuzz_runs += fuzz-pattern fuzz-scrub

.fuzz/parsers.a: $(launcher_libraries) precompiled.c
	$(AM_V_GEN)$(MKDIR_P) .fuzz && cd .fuzz && rm -f *.o parsers.a && \
	$(fuzz_compile) -c ../precompiled.c '$(abs_srcdir)'/src/cli/features.c && \
	for name in $(launcher_libraries:lib%.a=%); do \
		for file in '$(abs_srcdir)'/src/$$name/*.c; do \
			$(fuzz_compile) -c -o $$name-`basename "$$file"`.o "$$file" || exit; \
		done; \
	done && \
	$(AR) $(ARFLAGS) parsers.a *.o

.fuzz/proxy.a: $(libproxy_a_SOURCES) $(llhttp_sources) config.h
	$(AM_V_GEN)$(MKDIR_P) .fuzz/proxy && cd .fuzz/proxy && rm -f *.o ../proxy.a && \
	$(fuzz_compile) -c '$(abs_srcdir)'/src/proxy/*.c $(llhttp_sources:%=../../%) && rm main.o && \
	$(AR) $(ARFLAGS) ../proxy.a *.o

fuzz: $(fuzz_runs)
$(fuzz_runs): .fuzz/parsers.a .fuzz/proxy.a
	$(AM_V_GEN)name=`echo $@ | sed 's/fuzz-//'` && \
	$(fuzz_compile) -o .fuzz/$$name $(srcdir)/tests/fuzz/$$name.c .fuzz/proxy.a .fuzz/parsers.a \
		$(LAUNCHER_LIBS) $(PROXY_LIBS) && \
	$(srcdir)/tests/fuzz/run .fuzz/$$name $(FUZZ_SECONDS)

clean-local:
	rm -rf .fuzz .old-kernel .old-release

.PHONY: proof check-old-kernel check-upgrade check-limits fuzz $(fuzz_runs)
