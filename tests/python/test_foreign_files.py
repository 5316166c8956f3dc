"""Files as other programs write them, which these tests write in the same way."""

import struct

import h5py
import numpy as np
import plait
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import io as scipy_io
from scipy import sparse


@pytest.mark.parametrize("shape", [(5, 3), (4, 3, 2), (2, 3, 4, 5)])
def test_matlab_arrays_have_matlabs_shape(shape):
    x = np.arange(np.prod(shape), dtype=float).reshape(shape)
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        file.create_dataset("x", data=x.T, compression="gzip").attrs["MATLAB_class"] = np.bytes_(
            "double"
        )
        file["#refs#/a"] = [0, 0]
    assert_array_equal(plait.read("a.mat"), x)
    assert_array_equal(plait.read("a.mat:/x", rows=1), x[:1])


def test_netcdf_values_are_unpacked():
    with h5py.File("a.nc", "w") as file:
        file["time"] = [1.0, 2.0]
        file["time"].make_scale()
        file["t"] = np.array([[10, -999], [20, 30]], np.int16)
        file["t"].attrs.update(_FillValue=np.int16([-999]), scale_factor=[0.5], add_offset=[273.0])
    assert_allclose(plait.read("a.nc"), [[278, np.nan], [283, 288]])


def test_a_virtual_dataset_needs_its_source(tmp_path):
    (tmp_path / "run").mkdir()
    with h5py.File("run/part.h5", "w") as file:
        file["x"] = np.ones((2, 3))
    layout = h5py.VirtualLayout((2, 3), float)
    layout[:] = h5py.VirtualSource("part.h5", "x", (2, 3))
    with h5py.File("run/all.h5", "w", libver=("v110", "v110")) as file:
        file.create_virtual_dataset("x", layout)
    assert_array_equal(plait.read("run/all.h5"), np.ones((2, 3)))
    (tmp_path / "run/part.h5").unlink()
    with pytest.raises(plait.Error, match=r"virtual dataset whose source part\.h5:x is gone"):
        plait.read("run/all.h5")


def test_the_newest_hdf5_is_read_or_named():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=np.eye(3), compression="gzip")
    try:
        outcome = plait.read("a.h5").tolist() == np.eye(3).tolist()
    except plait.Error as error:
        outcome = "newer HDF5" in str(error)
    assert outcome


@pytest.mark.parametrize("symmetric", [False, True])
def test_matrix_market_is_what_scipy_wrote(symmetric):
    x = sparse.random(7, 7, 0.3, random_state=0)
    x = x + x.T if symmetric else x
    for matrix in (x, x.toarray()):
        scipy_io.mmwrite("a.mtx", matrix)
        assert_array_equal(plait.read("a.mtx", dtype=float), x.toarray())


def write_tiff(pixels, photometric, tags=()):
    """One big-endian directory for the first of [frames, rows, columns, bands], and then all."""
    _, rows, columns, bands = pixels.shape
    shorts = {256: columns, 257: rows, 258: 8 * pixels.itemsize, 262: photometric, 273: 512}
    shorts |= {277: bands, 279: pixels[0].nbytes, **dict(tags)}
    note = f"ImageJ=1.53\nimages={len(pixels)}\n\0".encode()
    entries = {tag: struct.pack(">HHIHH", tag, 3, 1, value, 0) for tag, value in shorts.items()}
    entries[270] = struct.pack(">HHII", 270, 2, len(note), 256)
    head = (
        b"MM\0*"
        + struct.pack(">IH", 8, len(entries))
        + b"".join(entries[t] for t in sorted(entries))
    )
    with open("a.tif", "wb") as file:
        file.write((head.ljust(256, b"\0") + note).ljust(512, b"\0"))
        file.write(pixels.astype(pixels.dtype.newbyteorder(">")).tobytes())
    return plait.read("a.tif")


def test_tiff_keeps_all_frames_bands_and_bits():
    stack = np.arange(6 * 12, dtype=np.uint16).reshape(6, 3, 4, 1) * 901
    assert_array_equal(write_tiff(stack, 1), stack)
    assert_array_equal(write_tiff(stack[5:], 0), 65535 - stack[5:])
    bands = np.arange(48, dtype=np.uint8).reshape(1, 3, 4, 4)
    assert_array_equal(write_tiff(bands, 2, {338: 0}), bands)
    assert_array_equal(write_tiff(bands, 2, {338: 2}), bands[..., :3])


def test_a_stray_picture_does_not_hide_the_classes(tmp_path, command):
    for name in ("cover.png", "cat/1.png", "cat/2.png", "dog/1.png"):
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2)).save(tmp_path / "set" / name)
    assert command("data describe --data set")["labels"]["counts"] == {"cat": 2, "dog": 1}


def test_a_sheet_of_bytes_keeps_their_values(command):
    x = np.arange(100, 112, dtype=np.uint8).reshape(1, 3, 4)
    command("data convert --data x.npy --output x.png", x=x)
    assert_array_equal(np.array(Image.open("x.png"))[1:-1, 1:-1], x[0])
