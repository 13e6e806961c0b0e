#include "programs/agent/collect/pci_path.h"

#include "base/map.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

size_t pci_read_address(const char *text, char address[PCI_ADDRESS_BYTES])
{
    size_t digits = strspn(text, HEX_DIGITS);
    const char *bus = text + digits;
    if (digits < 4 || digits > 8 || *bus != ':' || strspn(bus + 1, HEX_DIGITS) != 2 || bus[3] != ':' ||
        strspn(bus + 4, HEX_DIGITS) != 2)
        return 0;
    bool has_function = bus[6] == '.' && isdigit((unsigned char)bus[7]);
    snprintf(address, PCI_ADDRESS_BYTES, "%04x:%02x:%02x.%c", (unsigned)strtoul(text, NULL, 16),
             (uint8_t)strtoul(bus + 1, NULL, 16), (uint8_t)strtoul(bus + 4, NULL, 16),
             has_function ? bus[7] : '0');
    return digits + (has_function ? 8 : 6);
}

static enum pci_class classify(struct tree *tree, const char *name, struct pci_device *device)
{
    int64_t class = tree_number(tree, PCI_FOLDER "/%s/class", name) >> 8;
    bool draws = class >> 8 == 0x03 || class == 0x1200;
    if (!draws && class != 0x0680 && class != 0x0108 && class >> 8 != 0x02 && class != 0x0c06)
        return PCI_IS_OTHER;
    device->vendor = tree_number(tree, PCI_FOLDER "/%s/vendor", name);
    device->part = tree_number(tree, PCI_FOLDER "/%s/device", name);
    device->is_display = class == 0x0300;
    if (tree_link_name(tree, PCI_FOLDER "/%s/physfn", name))
        return PCI_IS_OTHER;
    if (draws)
        return device->vendor == PCI_VENDOR_NVIDIA || device->vendor == PCI_VENDOR_AMD ? PCI_IS_GPU
                                                                                       : PCI_IS_OTHER;
    if (class == 0x0680)
        return device->vendor == PCI_VENDOR_NVIDIA ? PCI_IS_NVSWITCH : PCI_IS_OTHER;
    if (class == 0x0108)
        return PCI_IS_NVME;
    return tree_has(tree, PCI_FOLDER "/%s/infiniband", name) ? PCI_IS_HCA : PCI_IS_OTHER;
}

static int compare_addresses(const void *left, const void *right)
{
    return strcmp((*(const struct pci_device *const *)left)->address,
                  (*(const struct pci_device *const *)right)->address);
}

bool pci_list(struct pci_bus *bus, struct tree *tree)
{
    struct vec names = {0};
    bool listed = tree_list(tree, &names, PCI_FOLDER);
    uint64_t hash = 1;
    vec_each (const char *, name, &names)
        hash = map_hash_text(hash, name);
    if (hash != bus->names_hash) {
        vec_free_all(&bus->devices);
        vec_each (const char *, name, &names) {
            struct pci_device device = {0};
            if (pci_read_address(name, device.address) &&
                (device.class = classify(tree, name, &device)) != PCI_IS_OTHER)
                vec_push(&bus->devices, memcpy(mem_new(1, sizeof(device)), &device, sizeof(device)));
        }
    }
    if (bus->devices.count)
        qsort(bus->devices.items, bus->devices.count, sizeof(*bus->devices.items), compare_addresses);
    bus->names_hash = hash;
    vec_free_all(&names);
    return listed;
}

/* The link leads to ".../pci0000:00/BRIDGE/BRIDGE/DEVICE". */
struct pci_path pci_path_of(struct tree *tree, const char *address)
{
    struct pci_path path = {0};
    char *target = tree_link_name(tree, PCI_FOLDER "/%s", address) ? tree->text.data : NULL;
    for (char *slash; target && path.depth < PCI_DEPTH_LIMIT && (slash = strrchr(target, '/'));
         *slash = '\0') {
        if (!pci_read_address(slash + 1, path.addresses[path.depth]))
            break;
        path.depth++;
    }
    path.depth += !path.depth;
    snprintf(path.addresses[0], PCI_ADDRESS_BYTES, "%s", address);
    return path;
}

char *pci_folder(const struct pci_path *path, size_t level)
{
    struct buf folder = {0};
    buf_printf(&folder, PCI_FOLDER "/%s", path->addresses[0]);
    while (level--)
        buf_puts(&folder, "/..");
    return folder.data;
}

/* From "16.0 GT/s PCIe". */
static int64_t read_megatransfers(struct tree *tree, const char *folder, const char *file)
{
    const char *text = tree_value(tree, "%s/%s", folder, file);
    double gigatransfers = text ? strtod(text, NULL) : 0;
    return gigatransfers > 0 && gigatransfers < 1e4 ? (int64_t)(gigatransfers * 1000) : -1;
}

/* A virtual function has no link, and shows 0, 63 or 255. */
static int64_t read_lanes(struct tree *tree, const char *folder, const char *file)
{
    int64_t lanes = tree_number(tree, "%s/%s", folder, file);
    return lanes >= 1 && lanes <= 32 ? lanes : -1;
}

struct pcie_link pci_read_end(struct tree *tree, const char *folder)
{
    return (struct pcie_link){read_megatransfers(tree, folder, "current_link_speed"),
                              read_lanes(tree, folder, "current_link_width"),
                              read_megatransfers(tree, folder, "max_link_speed"),
                              read_lanes(tree, folder, "max_link_width")};
}

static int64_t lesser(int64_t left, int64_t right)
{
    return left < 0 || (right >= 0 && right < left) ? right : left;
}

struct pcie_link pci_join_ends(struct pcie_link lower, struct pcie_link upper)
{
    return (struct pcie_link){lesser(lower.speed, upper.speed), lesser(lower.lanes, upper.lanes),
                              lesser(lower.max_speed, upper.max_speed),
                              lesser(lower.max_lanes, upper.max_lanes)};
}

struct pcie_link pci_read_link(struct tree *tree, const struct pci_path *path, size_t level)
{
    struct pcie_link ends[2] = {{-1, -1, -1, -1}, {-1, -1, -1, -1}};
    for (size_t i = 0; i < 2 && level + i < path->depth; i++) {
        char *folder = pci_folder(path, level + i);
        ends[i] = pci_read_end(tree, folder);
        free(folder);
    }
    return pci_join_ends(ends[0], ends[1]);
}
