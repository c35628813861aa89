"""Sharded ranks keep their own rows of a result, and write them together or through rank 0."""

import json
import os
import resource
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas
import pytest

SHARDED = ("--distribution", "sharded")
COUNT = 7000  # With 48 values in a row, the results take several pieces.


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    rng = np.random.default_rng(0)
    names = [f"cell{row}" for row in range(COUNT)]
    pandas.DataFrame(rng.random((COUNT, 2)), names, ["a", "b"]).to_csv("x.csv")
    np.save("alpha.npy", rng.random((COUNT, 48)))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "command",
    [
        "matvec x.csv --alpha alpha.npy -o out.npy",
        "matvec x.csv --alpha alpha.npy --metric gaussian --log -o out.csv",
        "matvec x.csv --gradient out.csv -o out.npy --verify",
        "nearest x.csv -k 48 -o out.npy --distances out-distances.npy",
        "nearest x.csv -k 48 -o out.csv",
        "nearest x.csv -k 48 -o out.npz",
    ],
)
def test_three_ranks_write_and_print_what_one_does(pairsum, command):
    def outcome(*words, ranks=1):
        printed = pairsum.run(*command.split(), *words, ranks=ranks).stdout.splitlines()
        files = {path.name: path.read_bytes() for path in Path().glob("out*")}
        for name in files:
            Path(name).unlink()
        return files, [line for line in printed if line.startswith(("total", "ln", "closest"))]

    alone = outcome()
    assert alone[0] and alone[1]
    assert outcome(*SHARDED, ranks=3) == alone


@pytest.mark.gpu
@pytest.mark.parametrize(
    "command",
    [
        "silhouette --labels groups.txt -o out.csv --plot out.svg",
        "silhouette --labels groups.txt --within halves.npy -o out.npy",
        "energy --labels groups.txt --permutations 9 -o out.csv",
        "medoid --labels groups.txt -o out.csv",
        "cluster -o out.csv --tree out.npy --plot out.svg",
        "cluster --radius 0.015 -o out.npy",
        "nearest --radius 0.01 -o out.csv",
        "nearest --radius 0.01 -o out.npz",
        "solve --values halves.npy --ridge 1 --bandwidth 0.002 -o out.csv --targets part1.npy "
        "--predictions out.npy --variances out-variances.npy --neighbours 8",
    ],
)
def test_every_command_takes_each_ranks_own_rows_of_shards(pairsum, command):
    rng = np.random.default_rng(0)
    save_in_parts(rng.random((4500, 2)), "npy")
    Path("groups.txt").write_text("".join(f"group{n}\n" for n in rng.integers(0, 3, 4500)))
    np.save("halves.npy", rng.integers(0, 2, 4500))

    def written(*words, ranks=1):
        pairsum.run(*command.split(), "part*.npy", "--verify", *words, ranks=ranks)
        files = {path.name: path.read_bytes() for path in Path().glob("out*")}
        for name in files:
            Path(name).unlink()
        return files

    alone = written()
    assert alone and written(*SHARDED, ranks=3) == alone


@pytest.mark.parametrize("command", ["cluster --tree out.npy --plot out.svg", "matvec -o out.npy"])
def test_ranks_without_rows_write_what_one_does(pairsum, command):
    written = []
    for devices in "cpu", "cpu,cpu":
        pairsum.run(*command.split(), "x.csv", "--checkpoint", "saved", "--devices", devices)
        written.append({path.name: path.read_bytes() for path in Path().glob("out*")})
    assert written[0] and written[0] == written[1]


def test_ranks_that_share_no_folder_write_through_the_first(pairsum):
    words = ["nearest", "x.csv", "-k", 48, "--distances", "far.npy", "-o", "rows.npy", *SHARDED]
    pairsum.run(*words)
    expected = [Path(name).read_bytes() for name in ("far.npy", "rows.npy")]
    for name in "far.npy", "rows.npy":
        Path(name).unlink()
    Path("other").mkdir()
    first, _, _, *program = pairsum.command(*words, ranks=3)
    others = ["-np", "2", "-wdir", Path("other").resolve(), *program]
    command = [first, "-np", "1", *program, ":", *others]
    subprocess.run(command, env=pairsum.environment, check=True, timeout=300)
    assert [Path(name).read_bytes() for name in ("far.npy", "rows.npy")] == expected


@pytest.mark.parametrize("name", ["out.npy", "out.tsv"])
def test_a_disk_that_fills_after_the_first_rows_leaves_the_earlier_file(pairsum, name):
    Path(name).write_text("earlier")
    words = ["nearest", "x.csv", "-k", 48, "-o", name, *SHARDED, "--devices", "cpu,cpu,cpu"]
    done = subprocess.run(
        pairsum.command(*words),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_400_000, 2_400_000)),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 1 and done.stderr.count("pairsum: error") == 1
    assert f"cannot write {name}" in done.stderr
    assert Path(name).read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["alpha.npy", name, "x.csv"]


@pytest.mark.parametrize("victim", [0, 2])
def test_a_rank_that_dies_while_all_write_leaves_the_earlier_file(pairsum, victim):
    source = Path(__file__).with_name("dying_rank.c")
    build = [os.environ.get("CC", "cc"), "-shared", "-fPIC", source, "-o", "dying.so"]
    subprocess.run(build, check=True)
    Path("out.npy").write_text("earlier")
    words = ["nearest", "x.csv", "-k", 48, "-o", "out.npy", *SHARDED]
    command = pairsum.command(*words, ranks=3)
    at = command.index(pairsum.path)
    command[at:at] = ["env", "LD_PRELOAD=./dying.so", f"DYING_RANK={victim}"]
    done = subprocess.run(
        command, env=pairsum.environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode != 0 and f"rank {victim} " in done.stderr
    assert done.stderr.count("pairsum: error") <= 1  # The launcher may speak first.
    assert Path("out.npy").read_text() == "earlier"
    pairsum.run(*words)
    assert np.load("out.npy").shape == (COUNT, 48)
    assert not list(Path().glob(".out.npy*"))


def save_in_parts(points, suffix):
    """Uneven shards, of which one is shorter than a row group."""
    for number, part in enumerate(np.split(points, [100, 4000])):
        if suffix == "npy":
            np.save(f"part{number}.npy", part)
            continue
        names = [f"cell{number}-{row}" for row in range(len(part))]
        frame = pandas.DataFrame(part, names, ["lon", "lat"])
        frame.to_parquet(f"part{number}.parquet", row_group_size=900)


@pytest.mark.parametrize(
    ("suffix", "command"),
    [
        ("parquet", "matvec --alpha alpha.npy -o out.npy --coordinates latlon"),
        ("npy", "matvec --alpha alpha.npy --targets t.npy --metric gaussian --log -o out.csv"),
        ("parquet", "nearest -k 3 -o out.csv"),
        ("npy", "nearest -k 3 -o out.npz"),
    ],
)
def test_ranks_read_their_own_rows_of_shards(pairsum, monkeypatch, suffix, command):
    monkeypatch.setitem(pairsum.environment, "PAIRSUM_ARROW_PYTHON", sys.executable)
    points = np.random.default_rng(0).random((COUNT, 2))
    save_in_parts(points, suffix)
    np.save("t.npy", points[:50])
    words = [*command.split(), f"part*.{suffix}"]
    alone = pairsum.json(*words)
    [result] = Path().glob("out*")
    expected = result.read_bytes()
    result.unlink()
    shared = pairsum.json(*words, *SHARDED, ranks=3)
    assert result.read_bytes() == expected
    assert (shared["points"], shared["targets"]) == (alone["points"], alone["targets"])


@pytest.mark.parametrize("name", ["part*.npy", "part2.npy", "part*.parquet"])
def test_points_travel_only_where_a_rank_sees_a_stale_copy(pairsum, monkeypatch, name):
    monkeypatch.setitem(pairsum.environment, "PAIRSUM_ARROW_PYTHON", sys.executable)
    points, suffix = np.random.default_rng(0).random((COUNT, 2)), name.partition(".")[2]
    Path("other").mkdir()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("other")
        save_in_parts(points + (np.arange(COUNT) == 6500)[:, None], suffix)
        os.utime(f"part2.{suffix}", (0, 0))
    save_in_parts(points, suffix)
    words = ["matvec", name, "--metric", "sqeuclidean", *SHARDED]
    words += ["--alpha", f"{name}:lat"] if suffix == "parquet" else []
    together = pairsum.json(*words, ranks=3)
    first, _, _, *program = pairsum.command(*words, ranks=3)
    others = ["-np", "2", "-wdir", Path("other").resolve(), *program, "--json"]
    command = [first, "-np", "1", *program, "--json", ":", *others]
    done = subprocess.run(command, env=pairsum.environment, capture_output=True, timeout=300)
    apart = json.loads(done.stdout)
    assert apart["total"] == together["total"]
    assert apart["bytes_sent"] > together["bytes_sent"] + points.nbytes / 8


def test_a_bad_value_in_another_ranks_rows_is_named_by_its_row(pairsum):
    points = np.random.default_rng(0).random((COUNT, 2))
    points[6500, 1] = np.nan
    save_in_parts(points, "npy")
    assert "row 6500" in pairsum.refusal("matvec", "part*.npy", *SHARDED, ranks=3)


def test_a_checkpoint_that_ranks_write_together_resumes_on_one(pairsum):
    words = ["solve", "x.csv", "--values", "y.npy", "--ridge", 1, "--bandwidth", 0.02]
    words += ["--preconditioner", "none", "-o", "out.npy"]
    np.save("y.npy", np.load("alpha.npy")[:, 0])
    pairsum.run(*words)
    expected = Path("out.npy").read_bytes()
    Path("out.npy").unlink()
    words += ["--checkpoint", "saved", "--checkpoint-every", 0]
    pairsum.run(*words, "--max-iterations", 2, *SHARDED, ranks=3, status=3)
    saved = Path("saved").read_bytes()
    assert zlib.crc32(saved[:-8]) == int.from_bytes(saved[-8:], "little")

    # Only the last rank's rows lie beyond this limit.
    limit = (len(saved) - 9000,) * 2
    full = subprocess.run(
        pairsum.command(*words, "--max-iterations", 3, *SHARDED, "--devices", "cpu,cpu,cpu"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "checkpoint was not saved" in full.stderr
    assert Path("saved").read_bytes() == saved and not list(Path().glob(".saved.*tmp*"))
    assert pairsum.json(*words)["resumed"]
    np.testing.assert_allclose(np.load("out.npy"), np.frombuffer(expected[128:]), atol=1e-4)


def test_the_bytes_that_the_plain_form_sends(pairsum):
    assert pairsum.json("matvec", "x.csv")["bytes_sent"] == 0
    # The points and the weights go round once, and two thirds of the sums' two limbs twice.
    plain = pairsum.json("matvec", "x.csv", "--symmetry", "off", ranks=3)["bytes_sent"]
    assert plain == pytest.approx(COUNT * (16 + 8 + 16 * 4 / 3), rel=0.03)
