"""Writes fixtures/ with the libraries that users write their files with.

Needs numpy, scipy, pandas, h5py, anndata, hdf5storage, netCDF4, safetensors and ml_dtypes.
Every matrix is POINTS unless its test says otherwise.
"""

import gzip
import os
import zipfile
from pathlib import Path

import anndata
import h5py
import hdf5storage
import ml_dtypes
import netCDF4
import numpy as np
import pandas as pd
import safetensors.numpy
from scipy import sparse

POINTS = np.array([[1.0, 2.0], [3.0, 5.0], [7.0, 11.0]])
LABELS = ["b10", "é", "b2"]
ROWS = ["r1", "r2", "r3"]
TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def write_numpy():
    for version in (1, 2, 3):
        with open(f"version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, POINTS, version=(version, 0))
    np.save("transposed.npy", POINTS.T)
    arrays = {}
    for code in TYPES:
        arrays["little_" + code] = POINTS.astype("<" + code)
        arrays["big_" + code] = np.asfortranarray(POINTS.astype(">" + code))
    np.savez_compressed(
        "types.npz",
        **arrays,
        bool=POINTS > 2,
        column=POINTS[:, 0],
        scalar=1.0,
        cube=np.ones((2, 2, 2)),
        empty=np.ones((0, 2)),
        complex=POINTS + 1j,
        objects=np.array(LABELS, dtype=object),
        records=np.zeros(3, dtype=[("x", "f8"), ("y", "f8")]),
        unicode=np.array(LABELS),
        big_unicode=np.array(LABELS, dtype=">U3"),
        bytes=np.char.encode(LABELS),
        huge=np.array([2**62 + 1, -3, 2**62], dtype=">i8"),
        whole=np.array([10.0, np.nan, 2.0]),
        fractions=np.array([1.0, 0.5, 2.0]),
        flags=np.array([True, False, True]),
    )
    np.savez("stored.npz", X=POINTS, y=np.array([5, 5, 4]))
    zipfile.ZIP64_LIMIT = 1  # Makes a small archive use the records of a large one.
    np.savez("zip64.npz", X=POINTS)
    sparse.save_npz("sparse.npz", sparse.csr_matrix(POINTS))


def write_anndata():
    obs = pd.DataFrame(
        {
            "kind": pd.Categorical(LABELS, categories=["unused", *LABELS]),
            "gappy": pd.Categorical(["x", None, "NA"]),
            "count": pd.array([10, None, 2], dtype="Int64"),
            "dose": pd.Categorical([0.5, 10, 2]),
            "text": pd.array(["x", None, "y"], dtype="string"),
            "weight": POINTS[:, 0],
        },
        index=ROWS,
    )
    anndata.settings.allow_write_nullable_strings = True
    data = anndata.AnnData(sparse.csr_matrix(POINTS), obs, obsm={"X_pca": POINTS.astype("f4")})
    data.write_h5ad("cells.h5ad", convert_strings_to_categoricals=False)
    with h5py.File("cells-0.7.h5ad", "w", libver="v108") as file:  # As AnnData 0.7 lays it out.
        file["X"] = POINTS
        file["obs/_index"] = ROWS
        file["obs"].attrs["_index"] = "_index"
        file["obs/__categories/kind"] = LABELS[::-1]
        file["obs/kind"] = np.array([2, 1, 0], dtype="i1")
        file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref


def write_hdf5():
    with h5py.File("plain.h5", "w", libver="v108") as file:
        file["group/big"] = POINTS.astype(">i2")
        file["half"] = POINTS.astype("f2")
        file["soft"] = h5py.SoftLink("/half")
        file["bytes"] = np.char.encode(LABELS)
        file["flags"] = np.array([True, False, True])
        for method in ("gzip", "lzf"):
            file.create_dataset(method, data=np.tile(POINTS, (50, 1)), compression=method)
        file.create_dataset("unwritten", (3, 2), "f8")
        file.create_dataset("bomb", (1 << 20, 1 << 10), "f8", chunks=(1, 8))[0, 0] = 1
        file["link"] = h5py.ExternalLink("cells-0.7.h5ad", "/X")
        file.create_dataset("external", (3, 2), "f8", external=[("version1.npy", 128, 48)])
        layout = h5py.VirtualLayout((3, 2), "f8")
        layout[:] = h5py.VirtualSource("cells-0.7.h5ad", "X", (3, 2))
        file.create_virtual_dataset("virtual", layout)


def write_frames():
    frame = pd.DataFrame({"x": [1, 3, 7], "kind": list("aba"), "y": POINTS[:, 1]}, index=ROWS)
    late = pd.DataFrame({"t": [2**53 + 1, 2**53, 0]}, index=ROWS)
    obs = pd.DataFrame({"plain": ["x", "", "NA"]}, index=ROWS)
    data = anndata.AnnData(obs=obs, obsm={"frame": frame, "late": late})
    data.write_h5ad("frames.h5ad", convert_strings_to_categoricals=False)
    with h5py.File("cells-0.5.h5ad", "w", libver="v108") as file:
        file["X"] = POINTS
        file["obsm"] = np.array([(row,) for row in POINTS], dtype=[("X_pca", "f4", 2)])


def write_matlab():
    labels = np.array([[5.0], [5.0], [4.0]])
    variables = {"X": POINTS, "column": labels, "row": labels.T, "target": POINTS[:1]}
    variables |= {"empty": np.ones((0, 2)), "text": "abc"}
    Path("matlab.mat").unlink(missing_ok=True)
    hdf5storage.savemat("matlab.mat", variables, store_python_metadata=False)


def write_netcdf():
    with netCDF4.Dataset("packed.nc", "w") as file:
        file.createDimension("point", 3)
        file.createDimension("axis", 2)
        packed = file.createVariable("packed", "i2", ("point", "axis"), fill_value=-1)
        packed.scale_factor, packed.add_offset = 0.125, -4.0
        packed[:] = POINTS
        file.createVariable("gappy", "i2", "point", fill_value=-1)[:] = [5, -1, 4]
        file.createVariable("unfinished", "f4", "point")[:2] = [1, 2]
        file.createVariable("whole", "f4", "point", fill_value=-1)[:] = POINTS[:, 0]


def write_safetensors():
    tensors = {"X": POINTS.astype(ml_dtypes.bfloat16), "y": np.array([5, 5, 4])}
    safetensors.numpy.save_file(tensors, "tensors.safetensors", metadata={"format": "np"})


def write_gzip():
    for name in ("pandas-index.csv", "version1.npy", "matlab.mat"):
        Path(name + ".gz").write_bytes(gzip.compress(Path(name).read_bytes(), mtime=0))
    vectors = b"\2\0\0\0\1\2" + b"\2\0\0\0\3\5" + b"\2\0\0\0\7\13"
    members = [gzip.compress(part, mtime=0) for part in (vectors[:7], vectors[7:])]
    Path("members.bvecs.gz").write_bytes(b"".join(members))


def write_tables():
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    frame.to_csv("pandas-index.csv")
    pd.DataFrame(POINTS, index=ROWS).to_csv("pandas-defaults.csv")
    frame.to_csv("pandas-german.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    np.savetxt("savetxt.txt", POINTS, header="x y")


if __name__ == "__main__":
    os.chdir(Path(__file__).parent / "fixtures")
    write_numpy()
    write_anndata()
    write_hdf5()
    write_frames()
    write_matlab()
    write_netcdf()
    write_safetensors()
    write_tables()
    write_gzip()
