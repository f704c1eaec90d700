import pytest

from oddsmith.blocks import resources


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "700\n"}, [700]),
        (
            "0::/user.slice/job:7/task",
            {"user.slice/memory.max": "900\n", "user.slice/job:7/task/memory.max": "max\n"},
            [900],
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/batch/job\n0::/",
            {
                "memory/batch/job/memory.limit_in_bytes": "300\n",
                "memory/memory.limit_in_bytes": "9223372036854771712\n",
            },
            [300, 9223372036854771712],
        ),
        ("4:memory:/docker/host-path", {"memory/memory.limit_in_bytes": "500\n"}, [500]),
    ],
)
def test_memory_limits_include_ancestor_cgroups(tmp_path, membership, files, expected):
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (paths | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert resources.read_cgroup_memory_limits(tmp_path) == expected


def test_system_without_cgroups_has_no_limits(tmp_path):
    assert resources.read_cgroup_memory_limits(tmp_path) == []


def test_memory_budget_is_half_of_the_tightest_limit(monkeypatch):
    monkeypatch.setattr(resources, "read_cgroup_memory_limits", lambda root: [9000, 4000])
    assert resources.get_available_memory.__wrapped__() == 2000


def test_core_count_respects_the_cpu_quota(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    assert resources.get_core_count.__wrapped__() == 3
