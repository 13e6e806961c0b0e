/* Follows the routes that someone has a use for: those that may cross a link with a finding, and those in
 * focus. It comes before the scheduler's source, which joins the jobs that it lists to their findings. */
#pragma once

#include "sources/source.h"

extern const struct source_ops routes_source;
