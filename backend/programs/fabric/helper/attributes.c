#include "programs/fabric/helper/attributes.h"

#include <infiniband/mad.h>
#include <string.h>

enum {
    PORT_IS_SM = 1 << 1,
    PORT_HAS_EXTENDED_SPEEDS = 1 << 14,
    PORT_HAS_MASK_2 = 1 << 15,
    PORT_2_HAS_EXTENDED_SPEEDS_2 = 1 << 11,

    PMA_ALL_PORT_SELECT = 1 << 8,
    PMA_WIDE_DATA = 1 << 9 | 1 << 10,
    PMA_XMIT_WAIT = 1 << 12,
    PMA_RS_FEC = 1 << 14,
    PMA_2_WIDE_ERRORS = 1 << 1,

    /* In LinkSpeedExtEnabled. */
    EXTENDED_SPEEDS_OFF = 30,
    /* Holds the XDR fields, which libibmad names only from version 49. */
    EXTENDED_2_BYTE = 56,
    EXTENDED_2_ENABLED = 7,
    /* A device refuses a Set that holds no valid LID. ibportstate sends this one. */
    STAND_IN_LID = 0x1234,
    QUANTUM_AGGREGATION_NODE = 0xcf09,
};

/* Both in the order of enum port_counter. */
static const enum MAD_FIELDS narrow_fields[] = {
    IB_PC_ERR_SYM_F,       IB_PC_LINK_RECOVERS_F,  IB_PC_LINK_DOWNED_F,    IB_PC_ERR_RCV_F,
    IB_PC_ERR_PHYSRCV_F,   IB_PC_ERR_SWITCH_REL_F, IB_PC_XMT_DISCARDS_F,   IB_PC_ERR_XMTCONSTR_F,
    IB_PC_ERR_RCVCONSTR_F, IB_PC_ERR_LOCALINTEG_F, IB_PC_ERR_EXCESS_OVR_F, IB_PC_VL15_DROPPED_F,
    IB_PC_XMT_WAIT_F,      IB_PC_XMT_BYTES_F,      IB_PC_RCV_BYTES_F,      IB_PC_XMT_PKTS_F,
    IB_PC_RCV_PKTS_F,
};
static const enum MAD_FIELDS wide_fields[] = {
    IB_PC_EXT_ERR_SYM_F,        IB_PC_EXT_LINK_RECOVERS_F,  IB_PC_EXT_LINK_DOWNED_F,
    IB_PC_EXT_ERR_RCV_F,        IB_PC_EXT_ERR_PHYSRCV_F,    IB_PC_EXT_ERR_SWITCH_REL_F,
    IB_PC_EXT_XMT_DISCARDS_F,   IB_PC_EXT_ERR_XMTCONSTR_F,  IB_PC_EXT_ERR_RCVCONSTR_F,
    IB_PC_EXT_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_EXCESS_OVR_F, IB_PC_EXT_VL15_DROPPED_F,
    IB_PC_EXT_XMT_WAIT_F,       IB_PC_EXT_XMT_BYTES_F,      IB_PC_EXT_RCV_BYTES_F,
    IB_PC_EXT_XMT_PKTS_F,       IB_PC_EXT_RCV_PKTS_F,
};

static unsigned field(uint8_t *data, enum MAD_FIELDS which)
{
    return mad_get_field(data, 0, which);
}

struct node_info decode_node_info(uint8_t *data)
{
    unsigned type = field(data, IB_NODE_TYPE_F);

    return (struct node_info){
        .guid = mad_get_field64(data, 0, IB_NODE_GUID_F),
        .port_guid = mad_get_field64(data, 0, IB_NODE_PORT_GUID_F),
        .vendor = field(data, IB_NODE_VENDORID_F),
        .model = field(data, IB_NODE_DEVID_F),
        .type = type == IB_NODE_SWITCH   ? DEVICE_IS_SWITCH
                : type == IB_NODE_ROUTER ? DEVICE_IS_ROUTER
                                         : DEVICE_IS_HCA,
        .port_count = field(data, IB_NODE_NPORTS_F),
        .local_port = field(data, IB_NODE_LOCAL_PORT_F),
    };
}

void decode_description(const uint8_t *data, struct fabric_device *device)
{
    char text[DESCRIPTION_SIZE + 1] = {0};

    memcpy(text, data, strnlen((const char *)data, DESCRIPTION_SIZE));
    /* Descriptions go into phrases, where a control character could pass for a mark. */
    for (char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ')
            *at = '?';
    }
    if (strcmp(text, device->description) == 0)
        return;
    memcpy(device->description, text, sizeof text);
    device->changed = true;
    if (device->type == DEVICE_IS_HCA || device->type == DEVICE_IS_AGGREGATION)
        device->type = device->model == QUANTUM_AGGREGATION_NODE || strstr(text, "Aggregation Node")
                           ? DEVICE_IS_AGGREGATION
                           : DEVICE_IS_HCA;
}

struct port_abilities decode_port_abilities(uint8_t *data)
{
    unsigned mask = field(data, IB_PORT_CAPMASK_F);
    unsigned mask_2 = mask & PORT_HAS_MASK_2 ? field(data, IB_PORT_CAPMASK2_F) : 0;

    return (struct port_abilities){
        .extended_speeds = mask & PORT_HAS_EXTENDED_SPEEDS,
        .extended_speeds_2 = (mask & PORT_HAS_EXTENDED_SPEEDS) && (mask_2 & PORT_2_HAS_EXTENDED_SPEEDS_2),
        .runs_manager = mask & PORT_IS_SM,
        .lmc = (uint8_t)field(data, IB_PORT_LMC_F),
        .manager_lid = (uint16_t)field(data, IB_PORT_SMLID_F),
    };
}

static uint16_t speeds(const struct port_abilities *abilities, unsigned base, unsigned extended,
                       unsigned extended_2)
{
    unsigned mask = (base & 7) << SPEED_SDR;

    if (abilities->extended_speeds && extended != EXTENDED_SPEEDS_OFF)
        mask |= (extended & 15) << SPEED_FDR;
    if (abilities->extended_speeds_2)
        mask |= (extended_2 & 1) << SPEED_XDR;
    return (uint16_t)mask;
}

struct port_facts decode_port_info(uint8_t *data, const struct port_abilities *abilities)
{
    unsigned state = field(data, IB_PORT_STATE_F), physical = field(data, IB_PORT_PHYS_STATE_F);
    unsigned extended_2 = data[EXTENDED_2_BYTE];
    struct port_facts facts = {
        .lid = (uint16_t)field(data, IB_PORT_LID_F),
        .physical = physical <= PHYSICAL_TEST ? (uint8_t)physical : PHYSICAL_OTHER,
        .width = RATE_UNKNOWN,
        .speed = RATE_UNKNOWN,
        .widths_supported = width_mask(field(data, IB_PORT_LINK_WIDTH_SUPPORTED_F)),
        .widths_enabled = width_mask(field(data, IB_PORT_LINK_WIDTH_ENABLED_F)),
        .speeds_supported = speeds(abilities, field(data, IB_PORT_LINK_SPEED_SUPPORTED_F),
                                   field(data, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F), extended_2 >> 3),
        .speeds_enabled = speeds(abilities, field(data, IB_PORT_LINK_SPEED_ENABLED_F),
                                 field(data, IB_PORT_LINK_SPEED_EXT_ENABLED_F), extended_2),
    };

    facts.widths_enabled &= facts.widths_supported;
    facts.speeds_enabled &= facts.speeds_supported;
    if (state < 2 || (physical != PHYSICAL_LINK_UP && physical != PHYSICAL_RECOVERY))
        return facts;
    facts.state = state == 2 ? LINK_INIT : state == 3 ? LINK_ARMED : LINK_ACTIVE;
    facts.width = rate_best(width_mask(field(data, IB_PORT_LINK_WIDTH_ACTIVE_F)));
    facts.speed = rate_best(speeds(abilities, field(data, IB_PORT_LINK_SPEED_ACTIVE_F),
                                   field(data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), extended_2 >> 5));
    return facts;
}

uint32_t edit_port_info(uint8_t *data, unsigned number, const struct port_abilities *abilities,
                        enum physical_state wanted)
{
    static const enum MAD_FIELDS lids[] = {IB_PORT_LID_F, IB_PORT_SMLID_F};
    /* In these, 0 means "no change". */
    static const enum MAD_FIELDS unchanged[] = {IB_PORT_STATE_F, IB_PORT_LINK_WIDTH_ENABLED_F,
                                                IB_PORT_LINK_SPEED_ENABLED_F,
                                                IB_PORT_LINK_SPEED_EXT_ENABLED_F};

    for (size_t i = 0; i < COUNT_OF(lids); i++) {
        if (!field(data, lids[i]) || field(data, lids[i]) == UINT16_MAX)
            mad_set_field(data, 0, lids[i], STAND_IN_LID);
    }
    for (size_t i = 0; i < COUNT_OF(unchanged); i++)
        mad_set_field(data, 0, unchanged[i], 0);
    data[EXTENDED_2_BYTE] &= (uint8_t)~EXTENDED_2_ENABLED;
    mad_set_field(data, 0, IB_PORT_PHYS_STATE_F, wanted);
    /* Without bit 31 a device takes the sender for one that knows no extended speeds, and turns them off. */
    return number | (abilities->extended_speeds ? UINT32_C(1) << 31 : 0);
}

/* Only Mellanox silicon from SwitchX and ConnectX-3 on knows the attribute, also under Bull's name. */
bool may_be_fdr10(const struct fabric_device *device, const struct port_facts *facts)
{
    uint32_t model = device->model;
    bool adapter = (model >= 0x1003 && model <= 0x101b) || model == 0xa2d2;
    bool is_switch = model >= 0xc738 && model <= 0xd2f0;
    bool bull = device->vendor == 0x119f && model >= 0x1b02 && model <= 0x1bf0;

    return facts->speed == SPEED_QDR && (adapter || is_switch || bull);
}

struct fdr10 decode_fdr10(uint8_t *data)
{
    return (struct fdr10){
        .supported = field(data, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F) & 1,
        .enabled = field(data, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F) & 1,
        .active = field(data, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & 1,
    };
}

void apply_fdr10(struct port_facts *facts, struct fdr10 fdr10)
{
    if (fdr10.supported)
        facts->speeds_supported |= 1 << SPEED_FDR10;
    if (fdr10.supported && fdr10.enabled)
        facts->speeds_enabled |= 1 << SPEED_FDR10;
    if (fdr10.active)
        facts->speed = SPEED_FDR10;
}

bool decode_uses_rs_fec(uint8_t *data)
{
    unsigned mode = field(data, IB_PORT_EXT_FEC_MODE_ACTIVE_F);

    return (field(data, IB_PORT_EXT_CAPMASK_F) & 1) && (mode == 2 || mode == 4);
}

struct counter_abilities decode_counter_abilities(uint8_t *data)
{
    unsigned mask = field(data, IB_CPI_CAPMASK_F);
    unsigned mask_2 = ((unsigned)data[6] << 8 | data[7]) >> 5;

    return (struct counter_abilities){
        .sum_of_ports = mask & PMA_ALL_PORT_SELECT,
        .wide_data = mask & PMA_WIDE_DATA,
        .wide_errors = (mask & PMA_WIDE_DATA) && (mask_2 & PMA_2_WIDE_ERRORS),
        .xmit_wait = mask & PMA_XMIT_WAIT,
        .fec = mask & PMA_RS_FEC,
    };
}

static uint32_t error_counters(const struct counter_abilities *abilities)
{
    return CTRS_ERRORS | (abilities->xmit_wait ? CTR_BIT(CTR_XMIT_WAIT) : 0);
}

/* ConnectX-7 leaves some wide counters at 0, and either form can be cleared alone. While both count, the
 * larger never falls, whichever was read first. A narrow one that is full counts no more. */
static bool trusts_wide(unsigned counter, uint64_t narrow, uint64_t wide)
{
    return wide >= narrow || (wide && narrow == counter_narrow_maximum(counter));
}

static void take_counter(struct reading *reading, unsigned counter, uint64_t value, bool wide)
{
    uint64_t other = reading->values[counter];

    if (counter_underflowed(value) ||
        (reading->present & CTR_BIT(counter) &&
         wide != trusts_wide(counter, wide ? other : value, wide ? value : other)))
        return;
    reading->values[counter] = value;
    reading->present |= CTR_BIT(counter);
    reading->wide = wide ? reading->wide | CTR_BIT(counter) : reading->wide & ~CTR_BIT(counter);
}

void decode_port_counters(uint8_t *data, const struct counter_abilities *abilities, struct reading *reading)
{
    for (uint32_t set = error_counters(abilities) | (abilities->wide_data ? 0 : CTRS_DATA); set;
         set &= set - 1) {
        unsigned counter = (unsigned)__builtin_ctz(set);

        take_counter(reading, counter, field(data, narrow_fields[counter]), false);
    }
}

void decode_extended_counters(uint8_t *data, const struct counter_abilities *abilities,
                              struct reading *reading)
{
    reading->offers_wide_errors = abilities->wide_errors;
    for (uint32_t set = CTRS_DATA | (abilities->wide_errors ? error_counters(abilities) : 0); set;
         set &= set - 1) {
        unsigned counter = (unsigned)__builtin_ctz(set);

        take_counter(reading, counter, mad_get_field64(data, 0, wide_fields[counter]), true);
    }
}

void decode_fec_counters(uint8_t *data, struct reading *reading)
{
    reading->present |= CTRS_FEC;
    reading->values[CTR_FEC_CORRECTED] = field(data, IB_PESC_PORT_FEC_CORR_BLOCK_CTR_F);
    reading->values[CTR_FEC_UNCORRECTED] = field(data, IB_PESC_PORT_FEC_UNCORR_BLOCK_CTR_F);
    reading->values[CTR_FEC_SYMBOLS] = field(data, IB_PESC_PORT_FEC_CORR_SYMBOL_CTR_F);
}
