/* The clients of exports(5). */
#pragma once

#include "import/exports_file.h"

/* Fills the entry's client, kind, network and world. */
MUST_USE spark_status exports_client_describe(const char *client, struct exports_entry *entry,
                                              struct error *error);
