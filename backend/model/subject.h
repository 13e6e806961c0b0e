/* What a row of any kind is about: its node, its port, its host's HCA. Each gives NULL if there is none. */
#pragma once

#include "model/model.h"

/* A socket's node, a login's, a host link's, a finding's. */
struct row *subject_node(const struct row *row);
/* The HCA through which a port, device or link finding stands for a host. */
struct row *subject_host_device(const struct row *row);
struct row *finding_port(const struct row *finding);
