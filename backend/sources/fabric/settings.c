#include "sources/fabric/settings.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static bool check_rate(const char *key, const char *rate, struct error *error)
{
    return !rate || link_rate_gbps(rate) > 0 ||
           error_set(error, "%s: '%s' is not a link rate such as 4xHDR or 2xNDR", key, rate);
}

bool settings_from_config(struct fabric_settings *settings, const struct config *config, struct error *error)
{
    *settings = (struct fabric_settings){
        .port = (unsigned)config->port,
        .delay_ms = (unsigned)ceil(config->delay * 1000),
        .timeout_ms = (unsigned)lround(config->mad_timeout * 1000),
        .retries = (unsigned)config->mad_retries,
        .in_flight = (unsigned)config->mads_in_flight,
        .per_device = (unsigned)config->mads_per_device,
        .watchdog_seconds = (unsigned)ceil(config->helper_timeout),
        .economy = text_equal(config->sweep_economy, "always")  ? ECONOMY_ALWAYS
                   : text_equal(config->sweep_economy, "never") ? ECONOMY_NEVER
                                                                : ECONOMY_AUTO,
        .read_only = config->read_only,
    };
    if (config->ca && (strlen(config->ca) >= sizeof settings->ca || !text_is_clean(config->ca)))
        return error_set(error, "ca: that is not the name of an HCA");
    if (config->ca)
        memcpy(settings->ca, config->ca, strlen(config->ca));
    if (config->guid2mkey && strlen(config->guid2mkey) >= sizeof settings->guid2mkey)
        return error_set(error, "guid2mkey: the path is longer than %zu bytes",
                         sizeof settings->guid2mkey - 1);
    if (config->guid2mkey)
        memcpy(settings->guid2mkey, config->guid2mkey, strlen(config->guid2mkey));
    /* The message leaves the value out: it is a secret. */
    if (config->m_key && !text_to_uint(config->m_key, 16, &settings->m_key))
        return error_set(error, "m_key: it must be up to 16 hex digits");
    return check_rate("host_link_rate", config->host_link_rate, error) &&
           check_rate("switch_link_rate", config->switch_link_rate, error);
}

bool settings_helper_command(const struct config *config, struct vec *argv, struct error *error)
{
    if (config->fabric_via && !text_split_words(config->fabric_via, argv, error))
        return error_prefix(error, "fabric_via");
    vec_push(argv, config->fabric_helper ? mem_strdup(config->fabric_helper)
                                         : file_beside_program("fabtop-fabric"));
    return true;
}
