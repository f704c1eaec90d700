"""A real `dask scheduler` and its `dask worker` processes, listening on this machine only."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Dask's nanny would set these. The workers run without one, so a killed worker is not restarted.
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
LOGGING_ENVIRONMENT = {"DASK_LOGGING__DISTRIBUTED": "warning"}


class LoopbackCluster:
    def __init__(self, worker_count=2, environment=None):
        self._directory = tempfile.TemporaryDirectory()
        self._processes = []
        self._worker_count = worker_count
        self._environment = SINGLE_THREAD_ENVIRONMENT | LOGGING_ENVIRONMENT | (environment or {})

    def __enter__(self):
        scheduler_file = Path(self._directory.name, "scheduler.json")
        flags = [
            "--port=0",
            "--dashboard-address=127.0.0.1:0",
            f"--scheduler-file={scheduler_file}",
        ]
        self.scheduler = self._start_process("scheduler", *flags)
        while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
            if self.scheduler.poll() is not None:
                raise RuntimeError("The scheduler did not start.")
            time.sleep(0.05)
        self.address = json.loads(scheduler_file.read_text())["address"]
        self.workers = [self.add_worker() for _ in range(self._worker_count)]
        return self

    def __exit__(self, *exc_info):
        for process in self._processes:
            process.kill()
            process.wait()
        self._directory.cleanup()

    def add_worker(self):
        flags = ["--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0"]
        return self._start_process("worker", self.address, "--local-directory=.", *flags)

    def _start_process(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
        process = subprocess.Popen(
            command,
            cwd=self._directory.name,
            env=os.environ | self._environment,
        )
        self._processes.append(process)
        return process
