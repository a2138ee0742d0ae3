"""A darktable-cli export with an edit history, with OpenCL and without."""

import struct
import subprocess
from pathlib import Path
from typing import Any

import cv2
from pictures import expect_close, picture

# Each module's name, the version of its parameters, and those as darktable stores them.
HISTORY = [
    ("exposure", 6, struct.pack("<iffffi", 0, 0.01, 0.5, 50, -4, 0)),
    ("velvia", 2, struct.pack("<ff", 40, 1)),
    ("sharpen", 1, struct.pack("<fff", 2, 0.8, 0.5)),
]
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="4"
 darktable:auto_presets_applied="1" darktable:history_end="{count}" darktable:iop_order_version="2">
<darktable:history><rdf:Seq>{steps}</rdf:Seq></darktable:history></rdf:Description></rdf:RDF></x:xmpmeta>"""
STEP = """<rdf:li darktable:num="{}" darktable:operation="{}" darktable:enabled="1" darktable:modversion="{}"
 darktable:params="{}" darktable:multi_name="" darktable:multi_priority="0"/>"""

# The two versions of the sharpening module differ near the edges.
BORDER = 8


def export(opencl: bool) -> Any:
    result = f"opencl-{opencl}.png"
    # darktable turns OpenCL off for a device that it finds slow, and saves that, so the setting is forced each time.
    settings = [f"opencl={str(opencl).upper()}", "opencl_scheduling_profile=very fast GPU", "opencl_mandatory_timeout=2000"]
    command = ["darktable-cli", "source.png", "history.xmp", result, "--core", "--configdir", "settings", "-d", "opencl"]
    subprocess.run([*command, *(word for setting in settings for word in ("--conf", setting))], check=True)
    exported = cv2.imread(result)[BORDER:-BORDER, BORDER:-BORDER]
    Path(result).unlink()
    return exported


def main() -> None:
    cv2.imwrite("source.png", picture(3))
    steps = [STEP.format(number, name, version, values.hex()) for number, (name, version, values) in enumerate(HISTORY)]
    Path("history.xmp").write_text(SIDECAR.format(count=len(steps), steps="".join(steps)))
    export(opencl=True)  # The first start only measures the device.
    expect_close("export", export(opencl=True), export(opencl=False), 3)


if __name__ == "__main__":
    main()
