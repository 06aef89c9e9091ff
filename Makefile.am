AM_CPPFLAGS = -include config.h -I$(srcdir)/src \
	-DPOLICY_DIR='"$(policydir)"' -DHELPER_DIR='"$(pkglibexecdir)"'
AM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) $(HARDENING_CFLAGS) $(LAUNCHER_CFLAGS) $(PROXY_CFLAGS)
AM_LDFLAGS = $(HARDENING_LDFLAGS)
ARFLAGS = cr

# Programs

bin_PROGRAMS = crewrt
pkglibexec_PROGRAMS = crewrt-proxy
noinst_PROGRAMS = precompile
noinst_LIBRARIES = libprecompiled.a

# Each folder of src is a library, and may use only those that come after it here.
core_libraries = librun.a libsandbox.a libplan.a libpolicy.a libbase.a
feature_libraries = \
	libdoctor.a libsteer.a libupkeep.a liblearn.a libdraft.a libgit.a libwatch.a libcache.a \
	libtools.a libcopies.a liblocks.a libscrub.a libkeys.a libnet.a liblimits.a libagents.a \
	libfiles.a librecords.a
launcher_libraries = $(feature_libraries) $(core_libraries)

precompile_SOURCES = src/precompile/main.c src/cli/features.c
precompile_LDADD = $(launcher_libraries) $(LAUNCHER_LIBS)
nodist_libprecompiled_a_SOURCES = precompiled.c

crewrt_LDADD = $(launcher_libraries) libprecompiled.a $(LAUNCHER_LINK)

# Each is one line, which includes the system's file of that name.
if LLHTTP_SOURCES
llhttp_sources = llhttp-api.c llhttp-http.c llhttp-llhttp.c
$(llhttp_sources):
	$(AM_V_GEN)echo '#include <$@>' | sed 's/llhttp-//' >$@
endif
nodist_libproxy_a_SOURCES = $(llhttp_sources)

crewrt_proxy_SOURCES = src/proxy/main.c
crewrt_proxy_LDADD = libproxy.a libnet.a libbase.a $(PROXY_LIBS)

# Under this name, crewrt is git's remote helper for drafts.
all-local:
	$(AM_V_at)ln -sf crewrt git-remote-crewrt

install-exec-hook:
	ln -sf crewrt '$(DESTDIR)$(bindir)/git-remote-crewrt'

uninstall-hook:
	rm -f '$(DESTDIR)$(bindir)/git-remote-crewrt'

# Policies and manuals

built_in_policies = \
	policy/05-system.ini policy/10-base.ini policy/10-watch.ini policy/15-authorities.ini \
	policy/15-logins.ini policy/15-scrubbing.ini policy/15-secrets.ini policy/15-suggestions.ini \
	policy/15-toolchains.ini policy/20-git.ini policy/20-tools.names.ini \
	policy/20-hosts.ini policy/20-tools.ini policy/20-tools.registries.ini \
	policy/20-tools.toolchains.ini policy/30-caches.ini \
	policy/20-tools.variables.ini policy/30-caches.content.ini \
	policy/30-caches.host.ini policy/40-agents.ini \
	policy/40-agents.claude.ini policy/40-agents.codex.ini \
	policy/40-agents.codex-full-access.ini policy/40-agents.codex-restricted.ini \
	policy/40-agents.codex-yolo.ini policy/40-agents.names.ini policy/45-providers.ini \
	policy/50-aider.ini policy/50-amp.ini policy/50-claude.ini policy/50-codex.ini \
	policy/50-copilot.ini policy/50-copilot.provider.ini \
	policy/50-claude.memory.ini policy/50-claude.resume.ini policy/50-codex.resume.ini \
	policy/50-copilot.provider.anthropic.ini policy/50-copilot.provider.azure.ini \
	policy/50-gemini.ini policy/50-goose.ini policy/50-opencode.ini \
	policy/50-claude.keys.ini policy/50-codex.keys.ini

precompiled.c: $(built_in_policies) precompile$(EXEEXT) Makefile
	$(AM_V_GEN)(cd $(srcdir) && \
		$(EMULATOR) '$(abs_builddir)/precompile$(EXEEXT)' $(built_in_policies)) >$@.tmp
	$(AM_V_at)mv $@.tmp $@

# Copies to read, or to start a replacement from. crewrt itself never opens them.
builtindir = $(docdir)/built-in
dist_builtin_DATA = $(built_in_policies)

examplesdir = $(docdir)/examples
dist_examples_DATA = \
	policy/examples/cargo-registry.ini policy/examples/claude-key.ini \
	policy/examples/codex-key.ini policy/examples/gh.ini policy/examples/git-https.ini \
	policy/examples/gpu.ini policy/examples/locked.ini policy/examples/npm-registry.ini \
	policy/examples/pip-index.ini policy/examples/reviewer.ini policy/examples/runner.ini \
	policy/examples/ssh-agent.ini

dist_man_MANS = \
	man/crewrt-agents.7 man/crewrt-cache.7 man/crewrt-changes.7 \
	man/crewrt-deploy.7 man/crewrt-draft.7 \
	man/crewrt-files.7 man/crewrt-git.7 man/crewrt-keys.7 man/crewrt-network.7 \
	man/crewrt-performance.7 man/crewrt-policy.5 man/crewrt-runs.7 man/crewrt-security.7 \
	man/crewrt-tools.7 man/crewrt.1

CLEANFILES = precompiled.c git-remote-crewrt $(llhttp_sources)
EXTRA_DIST = LICENSE contrib tests/bench tests/fixtures

dist-hook:
	rm -rf $(distdir)/tests/*/__pycache__

include $(srcdir)/src/agents/local.mk
include $(srcdir)/src/base/local.mk
include $(srcdir)/src/cache/local.mk
include $(srcdir)/src/cli/local.mk
include $(srcdir)/src/copies/local.mk
include $(srcdir)/src/doctor/local.mk
include $(srcdir)/src/draft/local.mk
include $(srcdir)/src/files/local.mk
include $(srcdir)/src/git/local.mk
include $(srcdir)/src/keys/local.mk
include $(srcdir)/src/learn/local.mk
include $(srcdir)/src/limits/local.mk
include $(srcdir)/src/locks/local.mk
include $(srcdir)/src/net/local.mk
include $(srcdir)/src/plan/local.mk
include $(srcdir)/src/policy/local.mk
include $(srcdir)/src/proxy/local.mk
include $(srcdir)/src/records/local.mk
include $(srcdir)/src/run/local.mk
include $(srcdir)/src/sandbox/local.mk
include $(srcdir)/src/scrub/local.mk
include $(srcdir)/src/steer/local.mk
include $(srcdir)/src/tools/local.mk
include $(srcdir)/src/upkeep/local.mk
include $(srcdir)/src/watch/local.mk
include $(srcdir)/contrib/local.mk
include $(srcdir)/tests/local.mk
