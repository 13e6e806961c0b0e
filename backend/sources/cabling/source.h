/* Reads the plan and the locations at the start, and joins them to the fabric whenever that has changed. It
 * comes after the fabric's source. */
#pragma once

#include "sources/source.h"

extern const struct source_ops cabling_source;
