#include "sources/fabric/totals.h"

#include "model/trend.h"
#include "model/update.h"

#include <math.h>

struct totals {
    double bytes_per_second, capacity, errors_per_second;
    bool traffic_known, errors_known;
};

static void add_traffic(struct totals *totals, struct row *port, double sent, double received)
{
    double capacity = port_data_gbps(port) * 1e9 / 8;

    if (capacity > 0)
        trend_add(port, PORT_TRAFFIC_TREND, trend_level_of_share(fmax(sent, received) / capacity));
    if (row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_HCA)) {
        totals->bytes_per_second += sent;
        totals->capacity += capacity;
        totals->traffic_known = true;
    }
}

static void add_port(struct totals *totals, struct row *port)
{
    double sent, received, errors;

    if (port_errors_per_second(port, &errors)) {
        trend_add(port, PORT_ERROR_TREND, trend_level_of_rate(errors));
        totals->errors_per_second += errors;
        totals->errors_known = true;
    }
    if (port_traffic(port, &sent, &received))
        add_traffic(totals, port, sent, received);
}

void totals_update(struct model *model)
{
    struct row *cluster = model_cluster(model);
    struct totals totals = {0};

    model_each (port, model, KIND_PORT)
        add_port(&totals, port);
    update_real(cluster, CLUSTER_TRAFFIC, totals.traffic_known ? totals.bytes_per_second : NAN);
    update_real(cluster, CLUSTER_ERRORS, totals.errors_known ? totals.errors_per_second : NAN);
    if (totals.capacity > 0)
        trend_add(cluster, CLUSTER_TRAFFIC_TREND,
                  trend_level_of_share(totals.bytes_per_second / totals.capacity));
    if (totals.errors_known)
        trend_add(cluster, CLUSTER_ERROR_TREND, trend_level_of_rate(totals.errors_per_second));
}
