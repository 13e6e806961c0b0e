/* Turns a run of samples into frames: numbers them, places the key frames, and compresses. */
#pragma once

#include "base/error.h"
#include "record/format.h"
#include "record/sample_tables.h"

struct packer;

struct packer *packer_new(void);
void packer_free(struct packer *packer);
/* The caller sets the frame's marks, time and position; the rest is filled in. Appends the whole frame to
 * `out`. `key` forces a key frame, and is needed whenever the columns change. Fails on a sample past the
 * limits. */
bool packer_add(struct packer *packer, const struct sample_tables *sample, bool key, struct frame *frame,
                struct buf *out, struct error *error);
/* The same for a model that has just committed a sample. */
bool packer_add_model(struct packer *packer, const struct model *model, bool key, struct frame *frame,
                      struct buf *out, struct error *error);
/* The first half of that: starts the frame, and returns the sample, which lasts until the model changes. */
const struct sample_tables *packer_show_model(struct packer *packer, const struct model *model,
                                              struct frame *frame);
/* For a frame whose header the caller has filled in, all but the sizes. Unless it is a key frame, the sample
 * may end after its summary. */
bool packer_add_numbered(struct packer *packer, const struct sample_tables *sample, struct frame *frame,
                         struct buf *out);
