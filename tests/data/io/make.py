"""Writes the samples in this folder with NumPy, h5py, Pillow and tifffile.

The pvp files are OpenPV's own.
"""

from pathlib import Path

import h5py
import numpy as np
import tifffile
from PIL import Image

HERE = Path(__file__).parent


def write_arrays() -> None:
    values = np.arange(24).reshape(2, 3, 4)
    np.save(HERE / "fortran_big_endian.npy", np.asfortranarray(values.astype(">f8")))
    np.save(HERE / "half.npy", np.array([-2.5, 2.0**-24, 65504, np.nan], "f2"))
    np.save(HERE / "text.npy", np.array(["été", "cat", "été"]))
    with h5py.File(HERE / "h5py.h5", "w") as file:
        for name in ["u1", "i1", ">i2", "u4", "i8", "f2", ">f4", "f8"]:
            file[f"types/{name}"] = values.astype(name)
        file["flags"] = values % 2 == 1
        file["names"] = ["été", "cat"]
        file["complex"] = values.astype("c8")
        ramp = (np.arange(600) % 7).astype("f4").reshape(20, 30)
        for codec in ["gzip", "lzf"]:
            file.create_dataset(codec, data=ramp, chunks=(8, 16), compression=codec, shuffle=True)


def write_layouts() -> None:
    """Datasets in each of HDF5's layouts, behind a user block as MATLAB writes one."""
    values = np.arange(24.0).reshape(6, 4)
    with h5py.File(HERE / "layouts.h5", "w", userblock_size=512) as file:
        file["contiguous"] = values
        file.create_dataset("chunked", data=values, chunks=(4, 3))
        for name, chunks in {"cubes": (2, 2, 3), "rows": (1, 3, 4)}.items():
            ramp = np.arange(204, dtype=">i2").reshape(17, 3, 4)
            file.create_dataset(name, data=ramp, chunks=chunks)
        file.create_dataset("line", data=np.arange(204, dtype="f4"), chunks=(25,))
        file.create_dataset("holes", (16,), "f4", chunks=(2,), fillvalue=7)[:2] = 7
        file["linked"] = h5py.ExternalLink("h5py.h5", "/types/f8")
        file.create_dataset("unwritten", (2, 2), "f4", fillvalue=7)


def write_images() -> None:
    grey = (10 * np.arange(6)).astype("u1").reshape(2, 3)
    colour = np.stack([grey, grey + 1, grey + 2], axis=-1)
    Image.fromarray(grey.astype("u2") * 1000).save(HERE / "grey16.png")
    Image.fromarray(np.dstack([grey, 255 - grey])).save(HERE / "grey_alpha.png")
    Image.fromarray(np.dstack([colour, grey])).save(HERE / "rgba.png")
    Image.fromarray(colour).quantize(6).save(HERE / "palette.png")
    Image.fromarray(grey).convert("RGB").quantize(6).save(HERE / "grey_palette.png")
    flat = Image.new("RGB", (16, 8), (200, 100, 50))
    flat.save(HERE / "rgb.jpg", quality=95, optimize=True)
    flat.convert("CMYK").save(HERE / "cmyk.jpg", quality=95, optimize=True)


def write_everyday_files() -> None:
    values = np.arange(24).reshape(2, 3, 4)
    np.savez_compressed(HERE / "arrays.npz", x=values, y=["cat", "dog"])
    tifffile.imwrite(HERE / "stack.tif", values.astype("f4"), photometric="minisblack")
    planes = np.arange(108, dtype="u2").reshape(2, 18, 3).transpose(2, 0, 1)
    layout = {"planarconfig": "separate", "tile": (16, 16), "byteorder": ">", "compression": "zlib"}
    tifffile.imwrite(HERE / "tiled_planes.tif", planes, photometric="rgb", **layout)
    Image.open(HERE / "palette.png").save(HERE / "palette.tif", compression="tiff_lzw")
    seen = np.arange(6, dtype="u1").reshape(2, 3)
    stored = [seen, seen[:, ::-1], seen[::-1, ::-1], seen[::-1]]
    stored += [seen.T, np.rot90(seen), seen[::-1, ::-1].T, np.rot90(seen, -1)]
    with tifffile.TiffWriter(HERE / "orientations.tif") as file:
        for orientation, page in enumerate(stored, 1):
            file.write(page, extratags=[(274, "H", 1, orientation)], metadata=None)
    exif = Image.Exif()
    exif[274] = 6
    dark_left = np.kron([[0, 200]], np.ones((8, 8))).astype("u1")
    Image.fromarray(dark_left).save(HERE / "turned.jpg", quality=95, optimize=True, exif=exif)


if __name__ == "__main__":
    write_arrays()
    write_layouts()
    write_images()
    write_everyday_files()
