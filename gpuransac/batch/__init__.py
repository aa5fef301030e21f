"""Fitting many files: a `Task` says what to do with each, here or on a Dask cluster."""

from gpuransac.batch.files import chunks, expand
from gpuransac.batch.reports import Report
from gpuransac.batch.running import run
from gpuransac.batch.surveying import SurveyTask
from gpuransac.batch.tasks import MODELS, Task
from gpuransac.batch.verifying import VerifyTask

__all__ = ["MODELS", "Report", "SurveyTask", "Task", "VerifyTask", "chunks", "expand", "run"]
