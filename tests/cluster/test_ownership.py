"""A checkpoint has one owner, on one host and across hosts, and a dead owner holds nobody up."""

import contextlib
import os

import pytest
from harness import BACKEND, PROGRAM, errors_in, json_in, until, write_problem

SAVING = ["--checkpoint", "state", *BACKEND]


class Rivals:
    """The owner runs on `host`, and every other job on the place's own."""

    def __init__(self, place, host):
        self.place, self.host = place, host
        self.arguments, self.check = write_problem(place.folder, 500)
        self.state = place.folder / "state"

    def run(self, *options, **expected):
        return self.place.run(PROGRAM, *self.arguments, *SAVING, *options, **expected)

    def stop_at_once(self):
        self.run(env={"PAIRSUM_STOP_FILE": "X.npy"}, status=75)

    def leftovers(self):
        return {p.name for p in self.place.folder.iterdir() if p.suffix not in (".npy", ".pid")}

    @contextlib.contextmanager
    def owner(self):
        """A job that has saved its result, and waits for a reader of its output."""
        self.stop_at_once()
        unfinished = self.state.read_bytes()
        os.mkfifo(self.place.folder / "pipe.npy")
        rename = f'exec nsenter --target "$(cat "$HOSTS_DIR/{self.host}.pid")" --uts "$@"'
        launcher = ["sh", "-c", rename, "sh"] if self.host else []
        with self.place.job(launcher, 1, *self.arguments, *SAVING, "-o", "pipe.npy") as job:
            until(lambda: self.state.read_bytes() != unfinished, "the result to be saved")
            yield job

    def let_finish(self, job):
        self.place.run("cp", "pipe.npy", "owner.npy")
        status, err = job.finish()
        assert status == 0, err
        self.check("owner.npy")
        return err


@pytest.fixture(params=[None, "n1"])
def rivals(request):
    return Rivals(request.getfixturevalue("hosts" if request.param else "here"), request.param)


def test_a_second_job_is_refused_until_the_first_has_removed_the_file(rivals):
    with rivals.owner() as job:
        saved = rivals.state.read_bytes()
        [message] = errors_in(rivals.run(status=2).stderr)
        assert f"in use by another job (process {job.pids[0]} on {rivals.host or ''}" in message
        assert rivals.state.read_bytes() == saved
        rivals.let_finish(job)
    assert not rivals.leftovers()


def test_a_killed_job_does_not_block_its_resume(rivals):
    with rivals.owner() as job:
        job.signal("KILL", 0)
        assert json_in(rivals.run("-o", "y.npy", "--json").stdout)["resumed"]
    rivals.check()
    assert not rivals.leftovers()
