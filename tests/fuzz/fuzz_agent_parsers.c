/* The readers of what users control on a node: process names, cgroups, CPU lists and labelled lines. */
#include "support/fuzz.h"

#include "programs/agent/collect/cpuset.h"
#include "programs/agent/collect/login_identity.h"
#include "programs/agent/collect/system.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    struct process process = {0};
    struct cpuset set;
    struct buf options = {0};
    fuzz_decoded(process_parse(text, &process));
    cpuset_parse(&set, text);
    fuzz_decoded(label_number(text, "Uid") >= 0);
    free(label_copy(text, "Cpus_allowed_list"));
    free(login_job_in_cgroup(text));
    system_add_kernel_options(&options, text, "node01");
    buf_free(&options);
    free(text);
    return 0;
}
