/* A model as Prometheus metrics, in the text format. A value that is unknown or out of date has no series.
 * The text of a large fabric takes long to make, so it is made from a sample that needs the model no more. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

struct prometheus_sample;

struct prometheus_sample *prometheus_sample_new(void);
void prometheus_sample_free(struct prometheus_sample *sample);
/* Replaces what the sample held. */
void prometheus_take(struct prometheus_sample *sample, const struct model *model);
/* Appends the text. It may run on any thread. */
void prometheus_format(const struct prometheus_sample *sample, struct buf *out);
