/* A file of nodes, as people and programs write them: hostlists, an MPI hostfile, Torque's nodes file, or a
 * column under its heading. A line that could mean two things is refused by its number. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Appends each host once. The list owns them. */
bool node_file_read(const char *path, struct vec *names, struct error *error);
