"""The main job from the Apptainer image that container.sh builds and names in PAIRSUM_IMAGE."""

import os

import pytest
from harness import MPIRUN_ON_TWO_HOSTS, errors_in, json_in, points_that_take, until, write_problem

IMAGE = os.environ.get("PAIRSUM_IMAGE")
CUDA = os.environ.get("PAIRSUM_IMAGE_CUDA", "")  # The folder that the image needs mounted.


@pytest.mark.skipif(not CUDA, reason="built without CUDA")
def test_the_gpu_back_end_is_built_in(here):
    devices = here.run("apptainer", "run", "--userns", IMAGE, "devices", "--json").stdout
    assert json_in(devices)["libraries"]["nccl"] != "none"


def test_under_mpirun(hosts):
    arguments, check = write_problem(hosts.folder, 5000, dim=100)
    command = ["apptainer", "run", "--userns", IMAGE, *arguments, "-o", "y.npy", "--json"]
    mpirun = [*MPIRUN_ON_TWO_HOSTS, "-x", f"APPTAINER_BIND={CUDA}", "-np", 8]
    assert json_in(hosts.run(*mpirun, *command).stdout)["ranks"] == 8
    check()


def test_under_srun_through_a_requeue(slurm):
    arguments, check = write_problem(slurm.folder, points_that_take(4, threads=8))
    arguments += ["--checkpoint-every", 0.5]
    env = {"PAIRSUM_IMAGE": IMAGE, "APPTAINER_USERNS": "1"}
    options = ["--ntasks-per-node=4"]
    job = slurm.submit(
        "apptainer.sbatch", *arguments, "-o", "y.npy", "--json", options=options, env=env
    )
    job.signal_midway()
    summary = json_in(job.finish())
    assert (summary["ranks"], summary["resumed"], job.fields()["Restarts"]) == (8, True, "1")
    check()


def test_a_cleaned_environment_is_refused(slurm):
    env = {"PAIRSUM_IMAGE": IMAGE, "APPTAINER_USERNS": "1", "APPTAINER_CLEANENV": "1"}
    job = slurm.submit("apptainer.sbatch", "bench", options=["--ntasks-per-node=1"], env=env)
    # The first task to refuse has the other terminated, whose status srun may then report.
    until(lambda: job.fields()["JobState"] == "FAILED", "the job to fail")
    assert "wrong launch" in errors_in(job.log())[0]
