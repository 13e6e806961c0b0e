#include "model/subnets.h"

#include "model/metrics/fabric.h"

struct row *subnet_first(const struct model *model)
{
    return model_count(model, KIND_SUBNET) ? model_first(model, KIND_SUBNET) : model_cluster(model);
}

struct row *subnet_named(const struct model *model, const char *name)
{
    struct row *subnet = name ? model_find(model, KIND_SUBNET, KEY(.text = {name})) : NULL;

    return subnet ? subnet : model_cluster(model);
}

const char *subnet_name(const struct row *subnet)
{
    return row_kind(subnet) == KIND_SUBNET ? row_text(subnet, SUBNET_NAME) : NULL;
}

struct row *port_subnet(const struct row *port)
{
    return subnet_named(row_model(port), row_text(port, PORT_SUBNET));
}

struct row *subnet_at(const struct model *model, uint64_t guid, uint64_t number)
{
    const struct row *port =
        number ? model_port(model, guid, number)
               : row_first_child(model_find(model, KIND_DEVICE, KEY(.number = {guid})), KIND_PORT);

    return port ? port_subnet(port) : NULL;
}

const struct row *subnet_source(const struct row *subnet)
{
    const char *name = subnet_name(subnet) ? row_string(subnet, SUBNET_SOURCE) : "fabric";

    return model_find(row_model(subnet), KIND_SOURCE, KEY(.text = {name}));
}

bool subnet_is_swept(const struct row *subnet)
{
    const struct row *source = subnet_source(subnet);

    return source && !row_is(source, SOURCE_STATUS, STATUS_FAILED) &&
           !row_is(source, SOURCE_STATUS, STATUS_OFF);
}

bool subnet_surveyed(const struct row *subnet)
{
    return row_is(subnet, SUBNET_FIELD(subnet, SURVEYED), true);
}

const struct row *subnet_unsurveyed(const struct model *model)
{
    subnet_each (subnet, model)
        if (!subnet_surveyed(subnet))
            return subnet;
    return NULL;
}

size_t subnets_surveyed(const struct model *model)
{
    size_t count = 0;

    subnet_each (subnet, model)
        count += subnet_surveyed(subnet);
    return count;
}

const struct row *subnet_local_port(const struct row *subnet)
{
    return model_port(row_model(subnet), row_uint(subnet, SUBNET_FIELD(subnet, LOCAL_GUID)),
                      row_uint(subnet, SUBNET_FIELD(subnet, LOCAL_PORT)));
}
