"""The images that the manual's lines build, and jobs from them. container.sh runs these."""

import os
import subprocess

import pytest
from harness import (
    EXAMPLES,
    JOBS,
    MPIRUN_ON_TWO_HOSTS,
    check_row_sums,
    errors_in,
    json_in,
    points_that_take,
    until,
    write_problem,
)

CUDA = os.environ.get("PAIRSUM_IMAGE_CUDA", "")  # The folder that the image needs mounted.
DOCKER_BUILD, DOCKER_RUN = EXAMPLES[2].split("\n", 1)
*CONVERT, SUBMIT = EXAMPLES[3].split("\n\n")[0].splitlines()


@pytest.fixture(scope="module")
def docker_image():
    subprocess.run(["sh", "-ec", DOCKER_BUILD], cwd=JOBS.parent, check=True)


@pytest.fixture(scope="module")
def image(docker_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    (folder / "docker").symlink_to(JOBS.parent / "docker")
    subprocess.run(["sh", "-ec", "\n".join(CONVERT)], cwd=folder, check=True)
    return str(folder / "pairsum.sif")


def test_the_image_runs_as_a_plain_user(docker_image, here):
    assert int(here.run("docker", "run", "--rm", "pairsum", "id", "-u").stdout) > 0


def test_the_manuals_job_under_docker(docker_image, here):
    write_problem(here.folder, 500)
    assert "8 on cpu" in here.run("sh", "-ec", DOCKER_RUN).stdout
    check_row_sums(here.folder)


def test_the_manuals_job_under_apptainer(image, slurm):
    write_problem(slurm.folder, 500)
    (slurm.folder / "pairsum.sif").symlink_to(image)
    env = {"PAIRSUM_BACKEND": "cpu", "APPTAINER_USERNS": "1"}
    assert "2 on cpu" in slurm.submit_as_written(SUBMIT, env).finish()
    check_row_sums(slurm.folder)


@pytest.mark.skipif(not CUDA, reason="built without CUDA")
def test_the_gpu_back_end_is_built_in(image, here):
    devices = here.run("apptainer", "run", "--userns", image, "devices", "--json").stdout
    assert json_in(devices)["libraries"]["nccl"] != "none"


def test_under_mpirun(image, hosts):
    arguments, check = write_problem(hosts.folder, 5000, dim=100)
    command = ["apptainer", "run", "--userns", image, *arguments, "-o", "y.npy", "--json"]
    mpirun = [*MPIRUN_ON_TWO_HOSTS, "-x", f"APPTAINER_BIND={CUDA}", "-np", 8]
    assert json_in(hosts.run(*mpirun, *command).stdout)["ranks"] == 8
    check()


def test_under_srun_through_a_requeue(image, slurm):
    arguments, check = write_problem(slurm.folder, points_that_take(4, threads=8))
    arguments += ["--checkpoint-every", 0.5]
    env = {"PAIRSUM_IMAGE": image, "APPTAINER_USERNS": "1"}
    options = ["--ntasks-per-node=4"]
    job = slurm.submit(
        "apptainer.sbatch", *arguments, "-o", "y.npy", "--json", options=options, env=env
    )
    job.signal_midway()
    summary = json_in(job.finish())
    assert (summary["ranks"], summary["resumed"], job.fields()["Restarts"]) == (8, True, "1")
    check()


def test_a_cleaned_environment_is_refused(image, slurm):
    env = {"PAIRSUM_IMAGE": image, "APPTAINER_USERNS": "1", "APPTAINER_CLEANENV": "1"}
    job = slurm.submit("apptainer.sbatch", "bench", options=["--ntasks-per-node=1"], env=env)
    # The first task to refuse has the other terminated, whose status srun may then report.
    until(lambda: job.fields()["JobState"] == "FAILED", "the job to fail")
    assert "wrong launch" in errors_in(job.log())[0]
