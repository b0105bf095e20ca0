ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir)/libspark -Ilibspark \
	$(CORE_CFLAGS) $(CLI_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNING_CFLAGS) $(SANITIZER_CFLAGS) -fstack-protector-strong
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro,-z,now

# All of the library. The program and the unit tests link it in; libspark.so exports spark.h alone.
noinst_LTLIBRARIES = libspark-core.la
libspark_core_la_SOURCES =
libspark_core_la_LIBADD = $(CORE_LIBS)
nodist_libspark_core_la_SOURCES = embedded.c
embedded_files = $(sort $(patsubst $(top_srcdir)/%,%, \
	$(wildcard $(top_srcdir)/db/*.sql $(top_srcdir)/templates/*/*)))

lib_LTLIBRARIES = libspark.la
libspark_la_SOURCES = libspark/spark.h
libspark_la_LIBADD = libspark-core.la
libspark_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 \
	-Wl,--version-script=$(top_srcdir)/libspark/libspark.sym
EXTRA_libspark_la_DEPENDENCIES = libspark/libspark.sym
include_HEADERS = libspark/spark.h

bin_PROGRAMS = sparklab
sparklab_LDADD = libspark-core.la $(CLI_LIBS)

# A unit test is tests/unit/test_NAME.c, named in check_PROGRAMS by the module that it tests.
check_PROGRAMS =
TESTS = $(check_PROGRAMS)
# The others run real servers and tools in namespaces, for which a package's build has no rights.
unprivileged_tests = $(filter-out $(addprefix tests/unit/test_,exports_file keys remote% rpc),$(check_PROGRAMS))
AM_DEFAULT_SOURCE_EXT = .c
LDADD = libspark-core.la $(CMOCKA_LIBS)
AM_TESTS_ENVIRONMENT = export TEST_DATA=$(abs_top_srcdir)/tests/data;

# For `scripts/test unit`: builds neither the program nor the other tests.
.PHONY: check-unprivileged
check-unprivileged: $(BUILT_SOURCES)
	$(MAKE) check-TESTS check_PROGRAMS='$(unprivileged_tests)'

EXTRA_DIST = autogen.sh build-aux/embed LICENSE libspark/libspark.sym $(embedded_files) \
	.clang-format .clang-tidy .flake8 .perlcriticrc pytest.ini debian scripts \
	tests/conftest.py tests/bench tests/cli tests/data tests/fuzz tests/lab tests/release \
	tests/support tests/vm
CLEANFILES = embedded.c

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

# Fills in the paths at make time, since `make prefix=...` may still change them.
substitute = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@bindir[@]|$(bindir)|g' \
	-e 's|@libdir[@]|$(libdir)|g' -e 's|@includedir[@]|$(includedir)|g' \
	-e 's|@VERSION[@]|$(VERSION)|g' $< >$@.new && mv $@.new $@

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = libspark/libspark.pc
EXTRA_DIST += libspark/libspark.pc.in
CLEANFILES += libspark/libspark.pc
libspark/libspark.pc: libspark/libspark.pc.in Makefile
	$(substitute)

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = completions/sparklab
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = completions/_sparklab

# As in the checkout, so that the links between them hold.
guides = $(sort $(patsubst $(top_srcdir)/%,%,$(wildcard $(top_srcdir)/docs/*.md \
	$(top_srcdir)/examples/*.* $(top_srcdir)/examples/*/*.*)))
nobase_dist_doc_DATA = README.md CHANGELOG.md $(guides)

include cli/Makemodule.am
include libspark/base/Makemodule.am
include libspark/store/Makemodule.am
include libspark/remote/Makemodule.am
include libspark/directory/Makemodule.am
include libspark/import/Makemodule.am
include libspark/steps/Makemodule.am
include libspark/policy/Makemodule.am
include libspark/backend/Makemodule.am
include libspark/plan/Makemodule.am
include libspark/apply/Makemodule.am
include libspark/jobs/Makemodule.am
include libspark/report/Makemodule.am
include libspark/command/Makemodule.am
include man/Makemodule.am
include systemd/Makemodule.am

embedded.c: $(embedded_files) build-aux/embed Makefile
	$(AM_V_GEN)$(top_srcdir)/build-aux/embed $(top_srcdir) $(embedded_files) >$@.new && mv $@.new $@

.PHONY: print-cppflags
print-cppflags:
	@echo -std=c11 -I$(abs_top_builddir) -I$(abs_top_builddir)/libspark -I$(abs_top_srcdir)/libspark $(AM_CPPFLAGS)
