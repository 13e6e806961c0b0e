#include "base/text.h"
#include "model/model.h"

enum link_layer hca_port_layer(const struct row *hca_port)
{
    const char *name = row_text(hca_port, HCA_PORT_LINK_LAYER);

    if (!name || text_equal(name, "InfiniBand") || text_equal(name, "IB"))
        return LAYER_INFINIBAND;
    return text_equal(name, "Ethernet") ? LAYER_ETHERNET : LAYER_OTHER;
}

double hca_port_gbps(const struct row *hca_port)
{
    if (!row_is(hca_port, HCA_PORT_STATE, LINK_ACTIVE) || !row_known(hca_port, HCA_PORT_WIDTH) ||
        !row_known(hca_port, HCA_PORT_SPEED))
        return 0;
    return link_data_gbps((unsigned)row_uint(hca_port, HCA_PORT_WIDTH),
                          (unsigned)row_uint(hca_port, HCA_PORT_SPEED));
}

/* Ages are derived from times, so that a quiet login costs nothing on the wire or in a recording. */
static bool seconds_since(const struct row *row, enum field time, double *value)
{
    if (!row_known(row, time))
        return false;
    int64_t now_seconds = model_time_ms(row_model(row)) / 1000;
    int64_t then_seconds = row_int(row, time) / 1000;
    *value = now_seconds > then_seconds ? (double)(now_seconds - then_seconds) : 0;
    return true;
}

bool session_age_seconds(const struct row *session, double *value)
{
    return seconds_since(session, SESSION_LOGIN_TIME, value);
}

bool session_idle_seconds(const struct row *session, double *value)
{
    return seconds_since(session, SESSION_INPUT_TIME, value);
}

bool node_gpu_load(const struct row *node, double *value)
{
    double sum = 0, count = 0, percent;

    row_each_child (gpu, node, KIND_GPU) {
        if (row_real(gpu, GPU_LOAD, &percent)) {
            sum += percent;
            count++;
        }
    }
    *value = count > 0 ? sum / count : 0;
    return count > 0;
}

bool mount_answers(const struct row *mount, double *value)
{
    *value = row_int(mount, MOUNT_STATE) <= MOUNT_SLOW;
    return row_known(mount, MOUNT_STATE);
}
