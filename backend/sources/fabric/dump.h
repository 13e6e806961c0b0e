/* An ibdiagnet2 dump in place of the sweep. It sends nothing, and never reads the columns that hold keys. */
#pragma once

#include "sources/fabric/ingest.h"
#include "sources/source.h"

enum {
    DUMP_BYTES_LIMIT = 512 << 20
};

/* It comes before the fabric's source, which joins the devices to their hosts. */
extern const struct source_ops dump_source;

/* These do no I/O. The first takes ibdiagnet2.db_csv, and the second ibdiagnet2.cables, which it changes. */
bool dump_read(struct fabric_ingest *ingest, const struct buf *text, struct error *error);
void dump_read_cables(struct model *model, char *text);
/* "2025-03-31 23:43:18 UTC +0000", or 0. */
int64_t dump_time_ms(const char *text);
