from contextlib import ExitStack

import pytest

from foveate_runtime import Overloaded
from foveate_runtime.cores import usable_cores
from foveate_runtime.manifest import ClassificationSpec, ImageSpec
from foveate_server.admission import Admission
from foveate_server.costs import classification_cost
from tests.pictures import encoded, ship


class Clock:
    now = 0

    def __call__(self):
        return self.now


def test_work_is_refused_at_the_limit_and_one_huge_call_cannot_reach_it():
    admission = Admission(800, lambda: True)
    with ExitStack() as calls:
        for _ in range(8):
            calls.enter_context(admission.admitted(10**9, 10**9, None))
        with pytest.raises(Overloaded, match="800 tokens"), admission.admitted(1, 1, None):
            pass
    assert (admission.work, admission.calls) == (0, 0)


@pytest.mark.parametrize("saturated", [True, False])
def test_a_call_that_cannot_meet_its_deadline_is_refused_once_the_speed_is_known(saturated):
    clock = Clock()
    admission = Admission(10**6, lambda: saturated, clock)

    def admits(seconds):
        try:
            with admission.admitted(100, 100, seconds):
                raise KeyError  # ends it without teaching anything
        except (Overloaded, KeyError) as error:
            return isinstance(error, KeyError)

    with admission.admitted(1000, 1000, None), admission.admitted(3000, 3000, None):
        clock.now += 4  # so it does 1,000 tokens a second
    assert admits(0.01)  # an idle model may as well try
    with admission.admitted(2000, 2000, None):
        assert (admits(4.2), admits(4.0), admits(None)) == (True, not saturated, True)


def test_an_image_costs_its_pixels_and_not_its_bytes():
    spec = ClassificationSpec(input=ImageSpec(size=8, shortest_edge=8, tokens=5), labels=("a", "b"))
    flat = encoded(ship().convert("1").resize((4096, 4096), 0))
    assert len(flat) < 40_000
    assert [classification_cost([each], spec) for each in (flat, b"junk")] == [4096 + 5, 5]


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 1),
        (
            "2:cpuset:/\n1:cpu,cpuacct:/hidden",
            {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_follow_the_cgroups_quota(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert usable_cores(tmp_path, tmp_path / "membership") == cores
