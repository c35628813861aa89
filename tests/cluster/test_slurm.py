"""The shipped batch scripts, on a real SLURM of two nodes."""

import json
import os
import shutil

import pytest
from harness import (
    EXAMPLES,
    JOBS,
    PROGRAM,
    check_row_sums,
    errors_in,
    json_in,
    points_that_take,
    until,
    write_problem,
)

TWO_BY_FOUR = ["--ntasks-per-node=4", "--gpus-per-node=4"]
SRUN = ["srun", "--nodes=2", "--ntasks-per-node=4", "--kill-on-bad-exit=1"]


def leftovers(place):
    return {path.name for path in place.folder.iterdir() if path.suffix not in (".npy", ".log")}


def test_one_node(slurm):
    arguments, check = write_problem(slurm.folder, 3000)
    job = slurm.submit("single-node.sbatch", *arguments, "-o", "my y.npy", "--json")
    assert json_in(job.finish())["ranks"] == 8
    check("my y.npy")
    assert not leftovers(slurm)


def test_two_nodes_stop_requeue_and_resume(slurm):
    arguments, check = write_problem(slurm.folder, points_that_take(4, threads=8))
    output = ["--checkpoint-every", 0.5, "-o", "y.npy", "--json"]
    job = slurm.submit("multi-node.sbatch", *arguments, *output, options=TWO_BY_FOUR)
    job.signal_midway()
    until(lambda: job.fields()["JobState"] != "RUNNING", "the job to stop")
    assert not (slurm.folder / "y.npy").exists()

    log = job.finish()
    assert job.fields()["Restarts"] == "1"
    assert "requeueing" in log
    assert json_in(log)["resumed"]
    assert json_in(log)["ranks"] == 8
    check()
    slurm.run(
        PROGRAM,
        *arguments,
        "--backend",
        "cpu",
        "-o",
        "alone.npy",
        env={"OMP_NUM_THREADS": str(min(8, os.cpu_count()))},
    )
    assert (slurm.folder / "y.npy").read_bytes() == (slurm.folder / "alone.npy").read_bytes()
    assert not leftovers(slurm)


def test_the_manuals_jobs(slurm):
    """As they are written, but shrunk to the two small nodes."""
    on_gpus, on_cpus = EXAMPLES[:2]
    _, check = write_problem(slurm.folder, 500)

    def log_of(line, **env):
        line = line.replace("--nodes=4", "--nodes=2").replace("task=64", "task=2")
        return slurm.submit_as_written(line, env).finish()

    selftest, product = (log_of(line, PAIRSUM_BACKEND="cpu") for line in on_gpus.splitlines())
    assert "passed" in selftest and "2 on cpu" in product
    check()
    assert "2 on cpu" in log_of(on_cpus)
    check_row_sums(slurm.folder)


def test_a_job_never_takes_the_cpu_unasked(slurm):
    env = {"PAIRSUM_BACKEND": "", "CUDA_VISIBLE_DEVICES": ""}
    log = slurm.submit("multi-node.sbatch", "bench", options=["--gpus-per-node=0"], env=env).finish(
        2
    )
    [message] = errors_in(log)
    assert "no GPU is visible" in message


def test_a_copied_script_passes_selftest(slurm):
    copy = shutil.copy(JOBS / "multi-node.sbatch", slurm.folder)
    job = slurm.submit(
        copy, "selftest", "--json", options=TWO_BY_FOUR, env={"PAIRSUM_HOME": str(JOBS.parent)}
    )
    assert json_in(job.finish())["passed"]


def test_scaling_study(slurm):
    options = ["--ntasks-per-node=3"]
    job = slurm.submit("scaling.sbatch", "--points=2000", "--runs", 2, options=options)
    table = job.finish().split("efficiency\n")[1]
    assert [line.split()[0] for line in table.splitlines()] == ["1", "2", "4", "6"]
    runs = [json.loads(path.read_text()) for path in slurm.folder.glob("*-scaling/*.json")]
    assert sorted(run["ranks"] for run in runs) == [1, 2, 4, 6]
    assert len({run["total"] for run in runs}) == 1


def test_pyxis_script_names_its_image_and_folders(slurm):
    """The manual's lines. A stand-in for the plug-in takes its options off the command line."""
    tools = slurm.folder / "tools"
    tools.mkdir()
    (tools / "pairsum").symlink_to(PROGRAM)
    (tools / "srun").write_text(f"""#!/bin/bash
        for word; do
          if [[ $word == --container-* ]]; then echo "$word"; else rest+=("$word"); fi
        done
        exec {shutil.which("srun")} "${{rest[@]}}"
    """)
    (tools / "enroot").write_text('#!/bin/sh\ntest "$1 $2" = "import -o" && touch "$3"\n')
    for name in "srun", "enroot":
        (tools / name).chmod(0o755)
    write_problem(slurm.folder, 500)
    env = {"PATH": f"{tools}:{os.environ['PATH']}", "PAIRSUM_BACKEND": "cpu"}
    log = slurm.submit_as_written(EXAMPLES[3].split("\n\n")[1], env).finish()
    assert f"--container-image={slurm.folder}/pairsum.sqsh\n" in log
    assert f"--container-mounts={slurm.folder}:{slurm.folder}\n" in log
    check_row_sums(slurm.folder)


def test_separate_one_rank_jobs_are_refused(slurm):
    result = slurm.run(*SRUN, "--mpi=none", PROGRAM, "bench", status=2)
    [message] = errors_in(result.stderr)
    assert "srun started 8 tasks" in message


def test_the_program_runs_alone_inside_an_allocation(slurm):
    result = slurm.run("salloc", "--ntasks=8", PROGRAM, "bench", "--points", 100, "--json")
    assert json_in(result.stdout)["ranks"] == 1


@pytest.mark.parametrize(
    "shell",
    [
        "salloc -N2 -n8 srun --interactive --preserve-env --pty",
        "srun -N2 -n8 --mpi=pmix --pty",
        "srun -N2 -n2 -c4 --mpi=pmi2 --pty",
    ],
)
def test_launches_from_a_shell_with_a_terminal(slurm, shell):
    bench = f"{PROGRAM} bench --points 100 --backend cpu --json"
    srun = "srun --overlap -N2 -n4 -c1"
    (slurm.folder / "typed").write_text(f"""
        [[ -t 0 ]] || exit 0
        {bench} >alone
        {srun} --mpi=pmix {bench} >tasks
        {srun} --mpi=pmix sh -c '{bench}; true' >wrapped
    """)
    typing = ("script", "--quiet", "--return", "--command", f"{shell} bash typed", "/dev/null")
    print(slurm.run(*typing).stdout)
    for name, ranks in {"alone": 1, "tasks": 4, "wrapped": 4}.items():
        assert json.loads((slurm.folder / name).read_text())["ranks"] == ranks, name


def test_tasks_with_a_terminal_form_one_job(slurm):
    command = f"srun -N2 -n4 --mpi=pmix --pty {PROGRAM} bench --points 100 --backend cpu --json"
    result = slurm.run("script", "--quiet", "--return", "--command", command, "/dev/null")
    assert json_in(result.stdout[result.stdout.index("{") :])["ranks"] == 4


def test_a_signal_before_the_launch_stops_the_job(slurm):
    """A stand-in for scontrol, which the script calls first, signals it."""
    stand_in = slurm.folder / "tools" / "scontrol"
    stand_in.parent.mkdir()
    stand_in.write_text(f"""#!/bin/sh
        kill -USR1 "$SLURM_TASK_PID"
        exec {shutil.which("scontrol")} "$@"
    """)
    stand_in.chmod(0o755)
    arguments, _ = write_problem(slurm.folder, 500)
    env = {"PATH": f"{stand_in.parent}:{os.environ['PATH']}", "PAIRSUM_MAX_REQUEUES": "0"}
    job = slurm.submit("single-node.sbatch", *arguments, options=["--ntasks-per-node=2"], env=env)
    job.finish(75)
    assert (slurm.folder / f"pairsum-{job.number}.checkpoint").exists()


def test_a_frozen_rank_ends_the_step(slurm):
    endless = ["bench", "--runs", 10**8, "--timeout", 4, "--backend", "cpu"]
    with slurm.job([*SRUN, "--mpi=pmix"], 8, *endless) as job:
        job.await_work(0.5)
        job.signal("STOP", 5)
        status, err = job.finish()
    assert status != 0
    [message] = errors_in(err)
    assert "rank 5 on n2 gave no sign of life" in message
