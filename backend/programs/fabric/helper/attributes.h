/* Decodes and edits the management attributes that the helper reads. Each takes the attribute's bytes as they
 * arrived.
 */
#pragma once

#include "model/counters.h"
#include "programs/fabric/topology.h"

struct node_info {
    uint64_t guid, port_guid;
    uint32_t vendor, model;
    enum device_type type;
    unsigned port_count, local_port;
};

/* From PortInfo. A switch gives them at port 0, for all its ports. */
struct port_abilities {
    bool extended_speeds, extended_speeds_2, runs_manager;
    uint16_t manager_lid;
    uint8_t lmc;
};

/* From the performance class's ClassPortInfo. */
struct counter_abilities {
    bool sum_of_ports, wide_data, wide_errors, xmit_wait, fec;
};

/* FDR10 passes for QDR in PortInfo; only a vendor's attribute tells them apart. */
struct fdr10 {
    bool supported, enabled, active;
};

struct node_info decode_node_info(uint8_t *data);
/* Sets the description, and the type of an aggregation node, which passes for an HCA in NodeInfo. */
void decode_description(const uint8_t *data, struct fabric_device *device);
struct port_abilities decode_port_abilities(uint8_t *data);
struct port_facts decode_port_info(uint8_t *data, const struct port_abilities *abilities);
/* Turns PortInfo as it was read into the Set that changes only the physical state, byte for byte as
 * ibportstate's does. Returns the attribute modifier. */
uint32_t edit_port_info(uint8_t *data, unsigned number, const struct port_abilities *abilities,
                        enum physical_state wanted);
bool may_be_fdr10(const struct fabric_device *device, const struct port_facts *facts);
struct fdr10 decode_fdr10(uint8_t *data);
void apply_fdr10(struct port_facts *facts, struct fdr10 fdr10);
/* From PortInfoExtended: whether the link uses Reed-Solomon FEC. */
bool decode_uses_rs_fec(uint8_t *data);

struct counter_abilities decode_counter_abilities(uint8_t *data);
/* Each adds to the reading what the abilities make trustworthy in its attribute. An error counter that the
 * reading has in its other form already ends up with the form to trust. */
void decode_port_counters(uint8_t *data, const struct counter_abilities *abilities, struct reading *reading);
void decode_extended_counters(uint8_t *data, const struct counter_abilities *abilities,
                              struct reading *reading);
void decode_fec_counters(uint8_t *data, struct reading *reading);
