#pragma once

#include <pthread.h>

#include "base/macro.h"

/* The thread takes no signals, which stay the program's business. Gives an errno value. */
__attribute__((warn_unused_result)) int thread_start(pthread_t *thread, void *(*run)(void *),
                                                     void *data);
