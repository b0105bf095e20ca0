/* One script on one enrolled host, outside apply. */
#pragma once

#include "host/reply.h"
#include "host/script.h"
#include "policy/model.h"

#define AUTO_REPLY(name) CLEANUP(reply_free) struct reply name = {0}

/* SPARK_FAILED, naming the host, if it cannot be reached or the script reports a problem. */
MUST_USE spark_status run_errand(const struct host *host, const struct script *script,
                                 struct reply *reply);
