"""A node's cables, as a stand-in for mlxlink shows them."""

import json
import shutil

from .workspace import HERE

OPTICAL = {"Cable Type": "Optical Module (separated)", "Vendor Name": "Example", "Vendor Part Number": "OSFP-400G",
           "Temperature [C]": "51 [-10..80]", "Voltage [mV]": "3290.0 [2970..3630]",
           "Rx Power Current [dBm]": "1.5,1.25,0.75,1 [-8..6]", "Tx Power Current [dBm]": "2,2,1.5,2 [-6..6]"}
COPPER = {"Cable Type": "Passive copper cable", **{key: "0 [0..0]" for key in OPTICAL if key.endswith("]")}}


def plug(hardware, serial, hca="mlx5_0", **module):
    """Set `mlxlink` to the file of that name in the node's tree."""
    shutil.copy(HERE.parent / "standins/mlxlink.py", hardware.root / "mlxlink")
    output = {"Module Info": {**OPTICAL, "Vendor Serial Number": serial, **module},
              "Physical Counters and BER Info": {"Raw Physical BER": "2E-9", "Effective Physical BER": "15E-255"}}
    hardware.write(f"{hca}.json", json.dumps({"result": {"output": output}, "status": {"code": 0}}, indent=3))
