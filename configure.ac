AC_PREREQ([2.71])
AC_INIT([sparklab], [0.1.0])
AC_CONFIG_SRCDIR([libspark/spark.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_SYS_LARGEFILE
LT_INIT([disable-static])

PKG_CHECK_MODULES([CORE], [sqlite3 >= 3.38 jansson libcrypto libcrypt libssh2 >= 1.10 libtirpc
                           ldap lber libsasl2 krb5 krb5-gssapi kadm-client sss_idmap libzip expat
                           libmicrohttpd libical uchardet])
PKG_CHECK_MODULES([CLI], [smartcols jansson])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([make check needs cmocka])])
AC_CHECK_LIB([csv], [csv_init], [CORE_LIBS="$CORE_LIBS -lcsv"], [AC_MSG_ERROR([libcsv is needed])])
AC_SEARCH_LIBS([sqrt], [m])
AC_SEARCH_LIBS([ns_initparse], [resolv], [], [AC_MSG_ERROR([libresolv is needed])])

AH_BOTTOM([#ifdef __clang__
#define SPARK_NODISCARD __attribute__((warn_unused_result))
#else
#define SPARK_NODISCARD @<:@@<:@nodiscard@:>@@:>@
#endif])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

AC_PROG_CPP
AC_PATH_PROG([PERL], [perl])
AS_IF([test -z "$PERL"], [AC_MSG_ERROR([perl is needed, to make the manual pages])])

AC_ARG_WITH([systemdsystemunitdir],
            [AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
                            [where the timers go, or no @<:@PREFIX/lib/systemd/system@:>@])],
            [], [with_systemdsystemunitdir=yes])
AS_IF([test "$with_systemdsystemunitdir" = yes],
      [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])
AM_CONDITIONAL([SYSTEMD], [test "$with_systemdsystemunitdir" != no])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
