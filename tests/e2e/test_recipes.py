"""Follows the advice in the messages about files, and checks the result."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
import scipy.sparse
import zarr

FIVE = np.array([[0.0, 0], [1, 0], [3, 0], [10, 0], [11, 0]])
VERTICES = "".join(f"{x} {y} 0\n" for x, y in FIVE)
FACES = [(0, 1, 2), (1, 2, 3), (2, 3, 4), (0, 2, 4), (0, 1, 3), (1, 3, 4), (0, 3, 4)]
COUNTED_FACES = "".join(f"3 {a} {b} {c}\n" for a, b, c in FACES)
PLY = """ply
format ascii 1.0
element vertex 5
property float x
property float y
property float z
element face 7
property list uchar int vertex_indices
end_header
"""
OBJ = "".join(f"v {line}\n" for line in VERTICES.splitlines()) + "".join(
    f"f {a + 1} {b + 1} {c + 1}\n" for a, b, c in FACES
)
FACET = "facet normal 0 0 1\nouter loop\n" + "vertex {} 0 0\n" * 3 + "endloop\nendfacet\n"
STL = "solid a\n" + "".join(FACET.format(*FIVE[face, 0]) for face in FACES) + "endsolid a\n"


def convert(pairsum, *words):
    """Runs the line of Python that a refusal ends with."""
    line = pairsum.refusal("matvec", *words)
    subprocess.run([sys.executable, "-c", line[line.index("import ") :]], check=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.off", "OFF\n5 7 0\n" + VERTICES + COUNTED_FACES),
        ("off.txt", "OFF\n5 7 0\n" + VERTICES + COUNTED_FACES),
        ("ply.txt", PLY + VERTICES + COUNTED_FACES),
        ("a.obj", OBJ),
        ("a.stl", STL),
    ],
    ids=["off", "unnamed-off", "ply", "obj", "stl"],
)
def test_a_meshs_points_are_its_vertices(pairsum, name, text):
    Path(name).write_text(text)
    assert "is a mesh" in pairsum.refusal("matvec", name, "--skip-lines", 7)
    convert(pairsum, name)
    assert pairsum.json("matvec", "X.npy")["total"] == 124


def test_zarr_stores(pairsum):
    zarr.save_array("a.zarr", FIVE)
    convert(pairsum, "a.zarr")
    assert pairsum.json("matvec", "X.npy")["total"] == 124
    anndata.AnnData(FIVE).write_zarr("cells.zarr")
    convert(pairsum, "cells.zarr")
    assert pairsum.json("matvec", "cells.h5ad")["total"] == 124


def test_anndata_of_before_0_7(pairsum):
    with h5py.File("old.h5ad", "w") as file:
        file["X"] = np.ones((5, 1))
        file["obs"] = np.array([(b"%d" % i,) for i in range(5)], [("index", "S1")])
        file["var"] = np.array([(b"g",)], [("index", "S1")])
        file["obsm"] = np.array([(row,) for row in FIVE], [("X_pca", "f4", 2)])
    convert(pairsum, "old.h5ad:obsm/X_pca")
    assert pairsum.json("matvec", "new.h5ad:obsm/X_pca")["total"] == 124


@pytest.mark.parametrize(
    ("a", "recipe"),
    [
        (FIVE.astype(object), "a.astype(float)"),
        (FIVE.astype(str), "a.astype(float)"),
        (FIVE.reshape(5, 1, 2), "reshape(len(a), -1)"),
        (scipy.sparse.csr_matrix(FIVE), "a.toarray()"),
    ],
)
def test_arrays_of_other_kinds(pairsum, a, recipe):
    with open("a", "wb") as file:
        (scipy.sparse.save_npz if scipy.sparse.issparse(a) else np.save)(file, a)
    assert recipe in pairsum.refusal("matvec", "a")
    np.save("X.npy", eval("a." + recipe.removeprefix("a."), {"a": a}))
    assert pairsum.json("matvec", "X.npy")["total"] == 124


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("5 2\n" + "".join(f"w{x} {x} {y}\n" for x, y in FIVE), r"--skip-lines \d+"),
        ("2019,2020\n0,0\n1,0\n3,0\n10,0\n11,0\n", "--header yes"),
        ("x\n0,0\n1,0\n3,00\n10,0\n11,0\n", "--decimal comma"),
        ("0,0\n1,0\n3,0\n10,0\n11,0\n".encode("utf-16-le"), r"--encoding UTF-\w+"),
    ],
)
def test_the_option_that_a_table_is_refused_with(pairsum, text, option):
    Path("t").write_bytes(text if isinstance(text, bytes) else text.encode())
    message = pairsum.refusal("matvec", "t")
    advised = shlex.split(re.search(option, message).group())
    assert pairsum.json("matvec", "t", *advised)["total"] == 124


def test_labels_that_were_saved_as_objects(pairsum):
    a = np.array(list("aaabb"), object)
    np.save("X.npy", FIVE)
    np.save("labels.npy", a)
    words = ("silhouette", "X.npy", "--labels", "labels.npy")
    assert "a.astype(str)" in pairsum.refusal(*words)
    np.save("labels.npy", a.astype(str))
    assert pairsum.json(*words)["score"] == pytest.approx(0.819893, abs=1e-6)


def test_a_dataset_that_was_written_in_part(pairsum):
    with h5py.File("a.h5", "w") as file:
        for name, fill in {"cut": None, "mended": None, "meant": 0}.items():
            dataset = file.create_dataset(name, (5, 2), "f8", chunks=(2, 1), fillvalue=fill)
            dataset[:, 0] = FIVE[:, 0]
        file["mended"][:, 1] = 0
    assert "parts of cut were never written" in pairsum.refusal("matvec", "a.h5:cut")
    for name in "mended", "meant":
        assert pairsum.json("matvec", f"a.h5:{name}")["total"] == 124


def test_shards_of_labels_with_and_without_booleans(pairsum):
    np.save("X.npy", FIVE)
    np.save("part-0.npy", [False, False])
    np.save("part-1.npy", [0, 1, 1])
    words = ("silhouette", "X.npy", "--labels", "part-*.npy")
    assert "with one type" in pairsum.refusal(*words)
    np.save("part-0.npy", [0, 0])
    assert pairsum.json(*words)["score"] == pytest.approx(0.819893, abs=1e-6)


def test_loom_has_a_column_for_each_cell(pairsum):
    with h5py.File("cells.loom", "w") as file:
        file["matrix"] = FIVE.T
        file["row_attrs/Gene"] = ["g", "h"]
        file["col_attrs/CellID"] = list("abcde")
        file["col_attrs/cluster"] = [0, 0, 0, 1, 1]
    assert "give --transpose" in pairsum.refusal("matvec", "cells.loom")
    assert pairsum.json("matvec", "cells.loom", "--transpose")["total"] == 124
    Path("labels.csv").write_text("cell,kind\ne,1\na,0\nd,1\nb,0\nc,0\n")
    for labels in "labels.csv", "cells.loom:col_attrs/cluster":
        result = pairsum.json("silhouette", "cells.loom", "--transpose", "--labels", labels)
        assert result["score"] == pytest.approx(0.819893, abs=1e-6)
