#include "programs/agent/collect/cpus.h"

#include "base/text.h"
#include "programs/agent/collect/cpuset.h"
#include "programs/agent/collect/processes.h"
#include "programs/agent/collect/system.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cpus_resend(struct cpus *cpus)
{
    report_free(&cpus->node_report);
    report_free(&cpus->socket_report);
    report_free(&cpus->core_report);
    report_free(&cpus->policy_report);
}

void cpus_free(struct cpus *cpus)
{
    for (size_t i = 0; i < cpus->count; i++)
        held_file_close(&cpus->list[i].frequency);
    for (size_t i = 0; i < cpus->socket_count; i++) {
        free(cpus->sockets[i].governors);
        free(cpus->sockets[i].driver);
        free(cpus->sockets[i].energy);
    }
    void *owned[] = {cpus->list,
                     cpus->sockets,
                     cpus->online,
                     cpus->model,
                     cpus->microcode,
                     cpus->governors,
                     cpus->available_governors};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    held_file_close(&cpus->online_file);
    held_file_close(&cpus->load_file);
    held_file_close(&cpus->memory_file);
    cpus_resend(cpus);
    *cpus = (struct cpus){0};
}

static int compare_id(const void *id, const void *cpu)
{
    int64_t left = *(const int64_t *)id, right = ((const struct cpu *)cpu)->id;
    return (left > right) - (left < right);
}

struct cpu *cpus_find(const struct cpus *cpus, int64_t id)
{
    return cpus->count ? bsearch(&id, cpus->list, cpus->count, sizeof(*cpus->list), compare_id) : NULL;
}

/* Ends the next processor's paragraph of /proc/cpuinfo in place. */
static char *next_processor(char **rest)
{
    char *start = *rest;
    if (start && (*rest = strstr(start, "\nprocessor")))
        *(*rest)++ = '\0';
    return start;
}

void cpus_read_cpuinfo(struct cpus *cpus, struct collect_context *context)
{
    char *rest = tree_read(&context->tree, "proc/cpuinfo");
    for (const char *paragraph; (paragraph = next_processor(&rest));) {
        struct cpu *cpu = cpus_find(cpus, label_number(paragraph, "processor"));
        const char *text = label_find(paragraph, "cpu MHz");
        text = text ? text : label_find(paragraph, "clock");
        double mhz = text ? strtod(text, NULL) : 0;
        if (cpu)
            cpu_set_mhz(cpus, cpu, mhz >= 1 && mhz < 1e6 ? (int64_t)(mhz + 0.5) : -1);
    }
}

/* Old kernels have no list of online CPUs, and some copies have only cpuinfo. */
static void find_online(struct tree *tree, const char *list, const char *cpuinfo, struct cpuset *online)
{
    if (cpuset_parse(online, list))
        return;
    struct vec names = {0};
    bool found = false;
    tree_list(tree, &names, CPU_FOLDER);
    vec_each (const char *, name, &names) {
        int64_t id = text_starts_with(name, "cpu") ? leading_number(name + 3) : -1;
        found = found || id >= 0;
        if (tree_number(tree, CPU_FOLDER "/%s/online", name) != 0)
            cpuset_add(online, id);
    }
    vec_free_all(&names);
    for (const char *at = cpuinfo; !found && (at = label_find(at, "processor"));)
        cpuset_add(online, leading_number(at));
}

static char *read_model(const char *cpuinfo)
{
    char *model = label_copy(cpuinfo, "model name");
    if (model)
        return model;
    if (label_find(cpuinfo, "CPU part"))
        return mem_printf("Arm implementer 0x%02llx part 0x%03llx",
                          (long long)label_number(cpuinfo, "CPU implementer"),
                          (long long)label_number(cpuinfo, "CPU part"));
    /* POWER's. The tab tells it from "cpu MHz". */
    return label_copy(cpuinfo, "cpu\t");
}

/* Intel's names end in "2.50GHz". */
static int64_t mhz_in_model(const char *model)
{
    const char *start = model ? strstr(model, "GHz") : NULL;
    if (!start)
        return -1;
    while (start > model && (isdigit((unsigned char)start[-1]) || start[-1] == '.'))
        start--;
    double ghz = strtod(start, NULL);
    return ghz > 0 && ghz < 100 ? (int64_t)(ghz * 1000 + 0.5) : -1;
}

static int64_t read_mhz(struct tree *tree, int cpu, const char *name)
{
    int64_t khz = tree_number(tree, CPU_FOLDER "/cpu%d/cpufreq/%s", cpu, name);
    return khz > 0 ? khz / 1000 : -1;
}

/* cpuinfo_max_freq is no use here, because it includes boost. */
static int64_t read_nominal_mhz(struct tree *tree, int cpu, const char *model)
{
    int64_t mhz = read_mhz(tree, cpu, "base_frequency");
    if (mhz <= 0)
        mhz = read_mhz(tree, cpu, "cpuinfo_nominal_freq");
    if (mhz <= 0)
        mhz = tree_number(tree, CPU_FOLDER "/cpu%d/acpi_cppc/nominal_freq", cpu);
    if (mhz <= 0)
        mhz = mhz_in_model(model);
    if (mhz <= 0 &&
        text_equal(tree_value(tree, CPU_FOLDER "/cpu%d/cpufreq/scaling_driver", cpu), "acpi-cpufreq"))
        mhz = read_mhz(tree, cpu, "scaling_available_frequencies");
    return mhz;
}

static size_t socket_with_id(struct cpus *cpus, int64_t id)
{
    for (size_t i = 0; i < cpus->socket_count; i++)
        if (cpus->sockets[i].id == id)
            return i;
    cpus->sockets = mem_resize(cpus->sockets, cpus->socket_count + 1, sizeof(*cpus->sockets));
    cpus->sockets[cpus->socket_count] = (struct cpu_socket){.id = id, .throttles = -1};
    return cpus->socket_count++;
}

/* CPUs whose package the kernel does not know, as in a POWER partition, count as socket 0. */
static void assign_sockets(struct cpus *cpus, struct tree *tree, char *cpuinfo)
{
    int64_t *fallback = mem_new(cpus->count + 1, sizeof(*fallback));
    for (const char *paragraph; (paragraph = next_processor(&cpuinfo));) {
        const struct cpu *cpu = cpus_find(cpus, label_number(paragraph, "processor"));
        int64_t id = label_number(paragraph, "physical id");
        if (cpu && id > 0)
            fallback[cpu - cpus->list] = id;
    }
    for (size_t i = 0; i < cpus->count; i++) {
        int64_t id = tree_number(tree, CPU_FOLDER "/cpu%d/topology/physical_package_id", cpus->list[i].id);
        cpus->list[i].socket = socket_with_id(cpus, id >= 0 ? id : fallback[i]);
    }
    free(fallback);
}

static void add_cpu(struct cpus *cpus, struct tree *tree, int id, bool tickless)
{
    int64_t first_thread = tree_number(tree, CPU_FOLDER "/cpu%d/topology/thread_siblings_list", id);
    cpus->list = mem_resize(cpus->list, cpus->count + 1, sizeof(*cpus->list));
    cpus->list[cpus->count] = (struct cpu){
        .id = id,
        .nominal_mhz = read_nominal_mhz(tree, id, cpus->model),
        .mhz = -1,
        .load_percent = -1,
        .tickless = tickless,
        .first_thread = first_thread < 0 || first_thread == id,
        .has_cpufreq = tree_has(tree, CPU_FOLDER "/cpu%d/cpufreq/scaling_cur_freq", id),
        .measures = !cpus->is_x86 && tree_has(tree, CPU_FOLDER "/cpu%d/cpufreq/cpuinfo_avg_freq", id),
    };
    cpus->has_cpufreq |= cpus->list[cpus->count++].has_cpufreq;
}

/* Linux 5.19 made the x86 reading passive. It began to interrupt in 4.13, and sooner in vendors' kernels. */
static bool kernel_interrupts(struct tree *tree)
{
    const char *release = system_kernel_release(tree);
    const char *dot = release ? strchr(release, '.') : NULL;
    int64_t major = leading_number(release);
    return dot && major >= 0 && (major < 5 || (major == 5 && leading_number(dot + 1) < 19));
}

void cpus_lay_out(struct cpus *cpus, struct collect_context *context)
{
    struct tree *tree = &context->tree;
    const char *list = tree_held_value(tree, &cpus->online_file, CPU_FOLDER "/online");
    if (cpus->laid_out && text_equal(list, cpus->online))
        return;
    cpus_free(cpus);
    cpus->laid_out = true;
    cpus->online = mem_strdup(list);
    char *cpuinfo = mem_strdup(tree_read(tree, "proc/cpuinfo"));
    cpus->model = read_model(cpuinfo);
    cpus->microcode = label_copy(cpuinfo, "microcode");
    cpus->cpuinfo_has_mhz = label_find(cpuinfo, "cpu MHz") || label_find(cpuinfo, "clock");
    cpus->is_x86 = label_find(cpuinfo, "cpu family");
    cpus->is_virtual = (cpuinfo && strstr(cpuinfo, " hypervisor")) || tree_has(tree, "sys/hypervisor/type");
    cpus->interrupts = cpus->is_x86 && kernel_interrupts(tree);
    struct cpuset online, tickless;
    find_online(tree, cpus->online, cpuinfo, &online);
    cpuset_parse(&tickless, tree_value(tree, CPU_FOLDER "/nohz_full"));
    for (int id = 0; id < CPUSET_LIMIT; id++)
        if (cpuset_has(&online, id))
            add_cpu(cpus, tree, id, cpuset_has(&tickless, id));
    assign_sockets(cpus, tree, cpuinfo);
    free(cpuinfo);
    cpus_read_policy(cpus, context);
}

/* If `socket` is past the last: of every CPU that no job has set. */
static char *list_governors(const struct cpus *cpus, size_t socket)
{
    struct vec names = {0};
    for (size_t i = 0; i < cpus->count; i++) {
        const struct cpu *cpu = &cpus->list[i];
        if ((socket == cpus->socket_count ? !cpu->set_by_job : cpu->socket == socket) && *cpu->governor &&
            !vec_has_text(&names, cpu->governor))
            vec_push_copy(&names, cpu->governor);
    }
    vec_sort_unique(&names);
    struct buf text = {0};
    vec_each (const char *, name, &names) {
        buf_separate(&text, ",");
        buf_puts(&text, name);
    }
    vec_free_all(&names);
    return text.data;
}

static int64_t lower_known(int64_t left, int64_t right)
{
    return left < 0 || (right >= 0 && right < left) ? right : left;
}

/* The package's count repeats on each CPU, and a core's on each of its threads. */
static void read_throttles(struct cpus *cpus, struct collect_context *context, const struct cpu *first)
{
    struct cpu_socket *socket = &cpus->sockets[first->socket];
    int64_t total =
        tree_number(&context->tree, CPU_FOLDER "/cpu%d/thermal_throttle/package_throttle_count", first->id);
    for (const struct cpu *cpu = first; cpu < cpus->list + cpus->count; cpu++) {
        if (cpu->socket != first->socket || !cpu->first_thread)
            continue;
        int64_t count =
            tree_number(&context->tree, CPU_FOLDER "/cpu%d/thermal_throttle/core_throttle_count", cpu->id);
        if (count < 0)
            break;
        total = total < 0 ? count : total + count % INT32_MAX;
    }
    if (socket->throttles >= 0 && total > socket->throttles)
        socket->throttled_at = context->now;
    socket->throttles = total;
}

static void read_socket_policy(struct cpus *cpus, struct collect_context *context, struct cpu *first)
{
    struct tree *tree = &context->tree;
    struct cpu_socket *socket = &cpus->sockets[first->socket];
    mem_replace(&socket->driver, tree_value(tree, CPU_FOLDER "/cpu%d/cpufreq/scaling_driver", first->id));
    mem_replace(&socket->energy,
                tree_value(tree, CPU_FOLDER "/cpu%d/cpufreq/energy_performance_preference", first->id));
    socket->bios_limit_mhz = read_mhz(tree, first->id, "bios_limit");
    socket->limit_mhz = -1;
    for (struct cpu *cpu = first; cpu < cpus->list + cpus->count; cpu++) {
        if (cpu->socket != first->socket)
            continue;
        const char *governor = tree_value(tree, CPU_FOLDER "/cpu%d/cpufreq/scaling_governor", cpu->id);
        snprintf(cpu->governor, sizeof(cpu->governor), "%s", governor ? governor : "");
        if (cpu->first_thread)
            socket->limit_mhz = lower_known(socket->limit_mhz, read_mhz(tree, cpu->id, "scaling_max_freq"));
    }
    free(socket->governors);
    socket->governors = list_governors(cpus, first->socket);
    read_throttles(cpus, context, first);
}

/* Slurm sets the governor of a step's own CPUs for --cpu-freq, and puts it back afterwards. */
static void mark_cpus_set_by_jobs(struct cpus *cpus, struct tree *tree)
{
    struct vec names = {0};
    tree_list(tree, &names, "proc");
    vec_each (const char *, name, &names) {
        int pid = (int)(leading_number(name) % INT32_MAX);
        const char *cgroups = pid > 0 ? tree_value(tree, "proc/%d/cgroup", pid) : NULL;
        char *asked =
            cgroups && strstr(cgroups, "/step_") ? process_variable(tree, pid, "SLURM_CPU_FREQ_REQ") : NULL;
        char *list = asked ? label_copy(tree_read(tree, "proc/%d/status", pid), "Cpus_allowed_list") : NULL;
        struct cpuset allowed;
        if (list && cpuset_parse(&allowed, list))
            for (size_t i = 0; i < cpus->count; i++)
                cpus->list[i].set_by_job |= cpuset_has(&allowed, cpus->list[i].id);
        free(list);
        free(asked);
    }
    vec_free_all(&names);
}

/* Returns why there are none, or NULL. */
static const char *find_node_governors(struct cpus *cpus, struct tree *tree)
{
    for (size_t i = 0; i < cpus->count; i++)
        cpus->list[i].set_by_job = false;
    free(cpus->governors);
    cpus->governors = list_governors(cpus, cpus->socket_count);
    if (!cpus->governors)
        return "the kernel shows no cpufreq governor";
    if (strchr(cpus->governors, ',')) {
        mark_cpus_set_by_jobs(cpus, tree);
        free(cpus->governors);
        cpus->governors = list_governors(cpus, cpus->socket_count);
    }
    return cpus->governors ? NULL : "running jobs have set the frequency of every CPU";
}

void cpus_read_policy(struct cpus *cpus, struct collect_context *context)
{
    /* Sockets are numbered in the order of their first CPUs. */
    for (size_t i = 0, socket = 0; i < cpus->count; i++) {
        if (cpus->list[i].socket == socket) {
            read_socket_policy(cpus, context, &cpus->list[i]);
            socket++;
        }
    }
    const char *gap = find_node_governors(cpus, &context->tree);
    mem_replace(&cpus->available_governors,
                tree_value(&context->tree, CPU_FOLDER "/cpu%d/cpufreq/scaling_available_governors",
                           cpus->count ? cpus->list[0].id : 0));

    struct report *report = &cpus->policy_report;
    report_row(report, KIND_NODE);
    report_text(report, NODE_GOVERNOR, cpus->governors);
    report_text(report, NODE_GOVERNORS, cpus->available_governors);
    report_unchecked(report, "governor", gap);
    report_end(report, KIND_NONE, &context->out);
}
