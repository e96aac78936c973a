"""Runs in fresh processes, kept in a file so that none is made twice."""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

KEY = ("problem", "optimiser", "seed", "budget")


def _record(measure, job):
    return dict(zip(KEY, job, strict=True)) | measure(*job)


def records_of(measure, jobs, path, processes):
    """Those of the file, and then the missing ones, each added to it as it ends."""
    records = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    done = {tuple(record[key] for key in KEY) for record in records}
    missing = [job for job in jobs if job not in done]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool, path.open("a") as lines:
        for record in pool.map(_record, [measure] * len(missing), missing):
            records.append(record)
            print(json.dumps(record), file=lines, flush=True)
    return records
