/* libFuzzer's way into the target that FUZZ_TARGET names. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    const struct fuzz_target *target = fuzz_targets;
    AUTO_BUFFER(input);

    while (target->name && !streq(target->name, getenv("FUZZ_TARGET")))
        target++;
    if (!target->name)
        abort();
    buffer_add_bytes(&input, bytes, length);
    (void)target->run(&input);
    return 0;
}
