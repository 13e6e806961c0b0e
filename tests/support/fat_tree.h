/* A generated cluster of any size, with 6.25 busy ports to a host. */
#pragma once

#include <stdint.h>

/* Records two samples of it in a scratch file, and returns the path. */
const char *fat_tree_record(uint64_t hosts);
