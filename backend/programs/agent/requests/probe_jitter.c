#include "programs/agent/requests/probe.h"

#include "base/file.h"
#include "base/vec.h"
#include "programs/agent/collect/cpuset.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    /* About 200 µs: the grain of a collective operation, and far below a time slice. */
    WORK_STEPS = 1 << 17,
    /* Lets the clock rise and every thread start before anything counts. */
    WARM_UP_NS = 200000000,
    NS_PER_SECOND = 1000000000,
    /* Buckets are under 1% wide: 128 for each power of two, up to 2^40 ns. */
    FRACTION_BITS = 7,
    BUCKETS = (41 - FRACTION_BITS) << FRACTION_BITS,
};

struct histogram {
    uint64_t counts[BUCKETS], total, sum_ns, longest_ns;
};

struct jitter_thread {
    pthread_t thread;
    int cpu;
    bool pinned;
    uint64_t start_ns, end_ns;
    struct histogram times;
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void histogram_add(struct histogram *histogram, uint64_t ns)
{
    size_t shift = 0;
    while (ns >> shift >= 2 << FRACTION_BITS)
        shift++;
    size_t bucket = (shift << FRACTION_BITS) + (ns >> shift);
    histogram->counts[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
    histogram->total++;
    histogram->sum_ns += ns;
    histogram->longest_ns = ns > histogram->longest_ns ? ns : histogram->longest_ns;
}

static int64_t histogram_percentile(const struct histogram *histogram, uint64_t percent)
{
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket < BUCKETS - 1; bucket++) {
        seen += histogram->counts[bucket];
        if (seen * 100 >= histogram->total * percent)
            break;
    }
    size_t shift = bucket >> FRACTION_BITS ? (bucket >> FRACTION_BITS) - 1 : 0;
    return (int64_t)(bucket - (shift << FRACTION_BITS)) << shift;
}

/* Each step waits for the last, and touches no memory. */
static void work(void)
{
    uint64_t value = 1;
    for (int step = 0; step < WORK_STEPS; step++) {
        value = value * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

static void *run_worker(void *argument)
{
    struct jitter_thread *worker = argument;
    struct cpuset only = {0};
    cpuset_add(&only, worker->cpu);
    worker->pinned = sched_setaffinity(0, sizeof(only), (cpu_set_t *)&only) == 0;
    for (uint64_t before = now_ns(); worker->pinned && (before < worker->end_ns || !worker->times.total);) {
        work();
        uint64_t after = now_ns();
        if (after >= worker->start_ns)
            histogram_add(&worker->times, after - before);
        before = after;
    }
    return NULL;
}

/* Those that a login may use, and the isolated ones, which are kept for jobs. */
static void find_cpus(struct cpuset *cpus)
{
    struct buf text = {0};
    struct error ignored;
    struct cpuset allowed = {0};
    file_read("/sys/devices/system/cpu/isolated", 65536, &text, &ignored);
    cpuset_parse(cpus, buf_text(&text));
    buf_free(&text);
    sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed);
    for (size_t i = 0; i < COUNT_OF(allowed.bits); i++)
        cpus->bits[i] |= allowed.bits[i];
}

static bool start_workers(struct vec *workers, uint64_t start_ns, uint64_t end_ns, struct error *error)
{
    struct cpuset cpus;
    find_cpus(&cpus);
    for (int cpu = 0; cpu < CPUSET_LIMIT; cpu++) {
        if (!cpuset_has(&cpus, cpu))
            continue;
        struct jitter_thread *worker = mem_new(1, sizeof(*worker));
        worker->cpu = cpu;
        worker->start_ns = start_ns;
        worker->end_ns = end_ns;
        vec_push(workers, worker);
        int failure = pthread_create(&worker->thread, NULL, run_worker, worker);
        if (failure)
            return error_set(error, "cannot start a thread for CPU %d: %s", cpu, strerror(failure));
    }
    return true;
}

static void send_numbers(struct request *request, const char *const *keys, const int64_t *values,
                         size_t count)
{
    struct vec pairs = {0};
    for (size_t i = 0; i < count; i++) {
        vec_push_copy(&pairs, keys[i]);
        vec_push(&pairs, mem_printf("%" PRId64, values[i]));
    }
    request_progress(request, (const char *const *)pairs.items);
    vec_free_all(&pairs);
}

static double spread(const struct jitter_thread *worker)
{
    return (double)histogram_percentile(&worker->times, 99) /
           (double)histogram_percentile(&worker->times, 50);
}

static int64_t lost_percent(const struct jitter_thread *worker)
{
    const struct histogram *times = &worker->times;
    return 100 - 100 * histogram_percentile(times, 50) * (int64_t)times->total / (int64_t)times->sum_ns;
}

/* One disturbed CPU in a hundred would vanish in the pooled figures, so the worst is named too. */
static bool send_result(struct request *request, const struct vec *workers, struct error *error)
{
    static struct histogram all;
    const struct jitter_thread *worst = NULL, *losing = NULL;
    int64_t cpus = 0;
    vec_each (const struct jitter_thread *, worker, workers) {
        if (!worker->pinned)
            continue;
        cpus++;
        for (size_t i = 0; i < BUCKETS; i++)
            all.counts[i] += worker->times.counts[i];
        all.total += worker->times.total;
        all.longest_ns =
            worker->times.longest_ns > all.longest_ns ? worker->times.longest_ns : all.longest_ns;
        worst = !worst || spread(worker) > spread(worst) ? worker : worst;
        losing = !losing || lost_percent(worker) > lost_percent(losing) ? worker : losing;
    }
    if (!worst)
        return error_set(error, "no thread could be bound to a CPU");
    static const char *const keys[] = {"cpus", "p50",     "p90",     "p97",        "p99",         "max",
                                       "cpu",  "cpu_p50", "cpu_p99", "losing_cpu", "lost_percent"};
    int64_t values[] = {cpus,
                        histogram_percentile(&all, 50),
                        histogram_percentile(&all, 90),
                        histogram_percentile(&all, 97),
                        histogram_percentile(&all, 99),
                        (int64_t)all.longest_ns,
                        worst->cpu,
                        histogram_percentile(&worst->times, 50),
                        histogram_percentile(&worst->times, 99),
                        losing->cpu,
                        lost_percent(losing)};
    send_numbers(request, keys, values, COUNT_OF(keys));
    return true;
}

bool probe_jitter(struct request *request, struct error *error)
{
    double seconds = message_real(request->arguments, "seconds", 0);
    if (!(seconds > 0 && seconds <= 3600))
        return error_set(error, "the time must be between 0 and 3600 seconds");
    /* A job's priority, where that is allowed; the agent itself runs lower. */
    setpriority(PRIO_PROCESS, 0, 0);

    static struct vec workers;
    uint64_t start_ns = now_ns() + WARM_UP_NS;
    if (!start_workers(&workers, start_ns, start_ns + (uint64_t)(seconds * NS_PER_SECOND), error))
        return false;
    for (int64_t elapsed = 1; (double)elapsed < seconds; elapsed++) {
        sleep(1);
        send_numbers(request, (const char *[]){"elapsed"}, &elapsed, 1);
    }
    vec_each (struct jitter_thread *, worker, &workers)
        pthread_join(worker->thread, NULL);
    return send_result(request, &workers, error);
}
