/* The helper on a fabric whose replies are damaged. Each three bytes of input say how many replies to leave
 * alone, then which byte of the next to change, and how. */
#include "support/fuzz.h"

#include "support/scripted_fabric.h"

struct damage {
    struct cursor input;
    unsigned spared;
};

static void mangle(void *context, uint8_t *mad)
{
    struct damage *damage = context;

    if (damage->input.left < 3 || damage->spared++ < damage->input.at[0] % 64U)
        return;
    damage->spared = 0;
    do {
        const uint8_t *edit = cursor_bytes(&damage->input, 3);

        mad[edit[1]] ^= edit[2];
    } while (damage->input.left >= 3 && damage->input.at[0] == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct script *script = script_new();
    struct damage damage = {.input = cursor_over(data, size)};

    script->mangle = mangle;
    script->context = &damage;
    script->agents[0].fec = script->agents[2].wide_errors = true;
    script->helper.settings.economy = size % 2 ? ECONOMY_ALWAYS : ECONOMY_NEVER;
    for (enum port_operation operation = OPERATION_CLEAR; operation <= OPERATION_FORGET; operation++) {
        script_sweep(script);
        script_command(script, operation, 3 + operation / 3);
    }
    fuzz_decoded(damage.input.left < 3);
    script_free(script);
    return 0;
}
