#include "fabric/totals.h"

#include "model/trend.h"
#include "model/update.h"

#include <math.h>

struct totals {
    double bytes_per_second, capacity, errors_per_second;
    bool traffic_known, errors_known;
};

static void add_port(struct totals *totals, struct row *port, bool of_host)
{
    double sent, received, errors;

    if (port_errors_per_second(port, &errors)) {
        trend_add(port, PORT_ERROR_TREND, trend_level_of_rate(errors));
        totals->errors_per_second += errors;
        totals->errors_known = true;
    }
    if (!port_tx_bytes_per_second(port, &sent) || !port_rx_bytes_per_second(port, &received))
        return;

    double capacity = port_data_gbps(port) * 1e9 / 8;

    if (capacity > 0)
        trend_add(port, PORT_TRAFFIC_TREND, trend_level_of_share(fmax(sent, received) / capacity));
    if (of_host) {
        totals->bytes_per_second += sent;
        totals->capacity += capacity;
        totals->traffic_known = true;
    }
}

void totals_update(struct model *model)
{
    struct row *cluster = model_cluster(model);
    struct totals totals = {0};

    model_each (device, model, KIND_DEVICE) {
        bool of_host = row_is(device, DEVICE_TYPE, DEVICE_IS_HCA);

        row_each_child (port, device, KIND_PORT)
            add_port(&totals, port, of_host);
    }
    update_real(cluster, CLUSTER_TRAFFIC, totals.traffic_known ? totals.bytes_per_second : NAN);
    update_real(cluster, CLUSTER_ERRORS, totals.errors_known ? totals.errors_per_second : NAN);
    if (totals.capacity > 0)
        trend_add(cluster, CLUSTER_TRAFFIC_TREND,
                  trend_level_of_share(totals.bytes_per_second / totals.capacity));
    if (totals.errors_known)
        trend_add(cluster, CLUSTER_ERROR_TREND, trend_level_of_rate(totals.errors_per_second));
}
