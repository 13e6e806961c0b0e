/* The subnets that a run sweeps. Each [fabric NAME] has a row. With no such section, the cluster's row stands
 * for the only subnet, so read and write a subnet through SUBNET_FIELD. */
#pragma once

#include "model/model.h"

#define SUBNET_FIELD(subnet, id) (row_kind(subnet) == KIND_SUBNET ? SUBNET_##id : CLUSTER_##id)
#define subnet_each(each, model) for (struct row *each = subnet_first(model); (each); (each) = row_next(each))

struct row *subnet_first(const struct model *model);
/* The cluster's row if there is none of that name. */
struct row *subnet_named(const struct model *model, const char *name);
/* NULL for the cluster's row. */
const char *subnet_name(const struct row *subnet);
struct row *port_subnet(const struct row *port);
/* Of a port, or of a switch if the number is 0. NULL if there is none such. */
struct row *subnet_at(const struct model *model, uint64_t guid, uint64_t number);
/* The row of the source that has its status, or NULL. */
const struct row *subnet_source(const struct row *subnet);
/* A helper sweeps it, or is expected to soon. */
bool subnet_is_swept(const struct row *subnet);
/* A sweep has checked all of it, and is current. */
bool subnet_surveyed(const struct row *subnet);
/* The first subnet that is not, or NULL. */
const struct row *subnet_unsurveyed(const struct model *model);
size_t subnets_surveyed(const struct model *model);
/* The port that its sweeps are sent from, or NULL. */
const struct row *subnet_local_port(const struct row *subnet);
