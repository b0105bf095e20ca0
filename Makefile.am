ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir)/libspark \
	$(CORE_CFLAGS) $(CLI_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNING_CFLAGS) $(SANITIZER_CFLAGS) -fstack-protector-strong
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro,-z,now

# All of the library. The program and the unit tests link it in; libspark.so exports spark.h alone.
noinst_LTLIBRARIES = libspark-core.la
libspark_core_la_SOURCES =
libspark_core_la_LIBADD = $(CORE_LIBS)
nodist_libspark_core_la_SOURCES = embedded.c
embedded_files =

# A unit test is tests/unit/test_NAME.c, named in check_PROGRAMS by the module that it tests.
check_PROGRAMS =
TESTS = $(check_PROGRAMS)
AM_DEFAULT_SOURCE_EXT = .c
LDADD = libspark-core.la $(CMOCKA_LIBS)
AM_TESTS_ENVIRONMENT = export TEST_DATA=$(abs_top_srcdir)/tests/data;

EXTRA_DIST = autogen.sh build-aux/embed LICENSE $(embedded_files)
CLEANFILES = embedded.c

include libspark/base/Makemodule.am
include libspark/directory/Makemodule.am
include libspark/import/Makemodule.am
include libspark/remote/Makemodule.am

embedded.c: $(embedded_files) build-aux/embed Makefile
	$(AM_V_GEN)$(top_srcdir)/build-aux/embed $(top_srcdir) $(embedded_files) >$@.new && mv $@.new $@

.PHONY: print-cppflags
print-cppflags:
	@echo -std=c11 -I$(abs_top_builddir) -I$(abs_top_srcdir)/libspark $(AM_CPPFLAGS)
