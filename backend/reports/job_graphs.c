/* Each node of a job against the others, at a few moments of its life. Only these samples are read whole. */
#include "reports/job.h"

#include "base/hostlist.h"
#include "record/unpacker.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_MOMENTS = 24,
    /* With so many key frames in its life no other frame is read, since each costs all those back to its key.
     */
    ENOUGH_KEY_FRAMES = 8,
};

static const struct job_measure {
    const char *name;
    enum field field;
} measures[] = {{"mhz", NODE_MHZ},
                {"load_percent", NODE_LOAD},
                {"gpu_percent", NODE_GPU_LOAD},
                {"bytes_per_second", NODE_TX_RATE}};

struct node_readings {
    double values[COUNT_OF(measures)][MOST_MOMENTS];
};

/* Returns how many it found. */
static size_t choose_moments(struct frame_index *frames, int64_t since_ms, int64_t until_ms,
                             struct place *moments)
{
    struct place first, last, place;
    size_t count = 0;

    if (!frame_index_first(frames, &first) || !frame_index_find_between(frames, since_ms, until_ms, &first) ||
        !frame_index_at_time(frames, until_ms, &last))
        return 0;

    bool keys_only = first.segment != last.segment ? last.frame.time_ms - first.frame.time_ms > 600000
                                                   : last.frame.sequence - first.frame.sequence >=
                                                         ENOUGH_KEY_FRAMES * SAMPLES_PER_KEY_FRAME;
    for (int64_t i = 1; i <= MOST_MOMENTS; i++) {
        int64_t time_ms = first.frame.time_ms + (last.frame.time_ms - first.frame.time_ms) * i / MOST_MOMENTS;
        if (frame_index_at_time(frames, time_ms, &place) &&
            (!keys_only || segment_key_of(frame_index_segment(frames, place.segment), &place.frame)) &&
            place.frame.time_ms >= since_ms && (!count || !place_equal(&place, &moments[count - 1])))
            moments[count++] = place;
    }
    return count;
}

static void read_moment(const struct model *model, const struct vec *names, struct node_readings *readings,
                        size_t moment)
{
    struct hostset known = {0};

    model_each (node, model, KIND_NODE)
        hostset_add(&known, row_text(node, NODE_NAME));
    vec_each (const char *, name, names) {
        const struct row *node = model_node(model, hostset_find(&known, name));
        for (size_t i = 0; i < COUNT_OF(measures); i++)
            if (!row_real(node, measures[i].field, &readings[name_at].values[i][moment]))
                readings[name_at].values[i][moment] = NAN;
    }
    hostset_free(&known);
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median_of(const struct node_readings *readings, size_t nodes, size_t measure, size_t moment)
{
    double *known = mem_new(nodes, sizeof(*known));
    size_t count = 0;

    for (size_t node = 0; node < nodes; node++)
        if (!isnan(readings[node].values[measure][moment]))
            known[count++] = readings[node].values[measure][moment];
    qsort(known, count, sizeof(*known), compare_numbers);

    double median = count ? (known[(count - 1) / 2] + known[count / 2]) / 2 : NAN;
    free(known);
    return median;
}

static json_t *json_of_number(double value)
{
    return isfinite(value) ? json_real(round(10 * value) / 10) : json_null();
}

/* A node is held against the median at the moments at which it was read. */
static json_t *json_of_readings(const struct node_readings *readings, const struct node_readings *medians,
                                size_t moments, json_t *object)
{
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        json_t *series = json_array();
        double sum = 0, usual = 0, count = 0;
        for (size_t moment = 0; moment < moments; moment++) {
            double value = readings->values[i][moment];
            json_array_append_new(series, json_of_number(value));
            sum += isnan(value) ? 0 : value;
            usual += isnan(value) ? 0 : medians->values[i][moment];
            count += !isnan(value);
        }
        if (count > 0)
            json_object_set_new(
                object, measures[i].name,
                json_pack("{so so sO}", "mean", json_of_number(sum / count), "percent_of_median",
                          json_of_number(usual > 0 ? 100 * sum / usual : NAN), "series", series));
        json_decref(series);
    }
    return object;
}

void job_draw_graphs(struct job_study *study, struct frame_index *frames, const struct job_run *run,
                     int64_t until_ms)
{
    struct place moments[MOST_MOMENTS];
    size_t count = choose_moments(frames, run->started_ms, until_ms, moments);
    struct unpacker *unpacker = unpacker_new(frames);
    struct model *model = model_new();
    struct node_readings medians;
    struct vec names = {0};
    json_t *times = json_array();

    hostlist_expand(run->nodes, &names, &(struct error){0});

    struct node_readings *readings = mem_new(names.count, sizeof(*readings));
    for (size_t moment = 0; moment < count; moment++) {
        const struct sample_tables *sample = unpacker_load(unpacker, &moments[moment], -1);
        sample_tables_to_model(sample ? sample : &(struct sample_tables){0}, model);
        read_moment(model, &names, readings, moment);
        for (size_t i = 0; i < COUNT_OF(measures); i++)
            medians.values[i][moment] = median_of(readings, names.count, i, moment);
        json_array_append_new(times, report_time(moments[moment].frame.time_ms));
    }
    json_array_clear(study->graphs);
    study->nodes_seen = 0;
    vec_each (const char *, name, &names) {
        json_t *node = json_of_readings(&readings[name_at], &medians, count, json_pack("{ss}", "name", name));
        study->nodes_seen += json_object_size(node) > 1;
        study->used_gpus |=
            json_number_value(json_object_get(json_object_get(node, "gpu_percent"), "mean")) > 0;
        json_array_append_new(study->graphs, node);
    }
    json_decref(study->medians);
    study->medians = json_of_readings(&medians, &medians, count, json_pack("{so}", "times", times));
    free(readings);
    vec_free_all(&names);
    model_free(model);
    unpacker_free(unpacker);
}
