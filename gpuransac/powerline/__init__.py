"""Surveying a power line from a raw scan: its wires, spans, sags and clearances."""

from gpuransac.powerline.api import survey
from gpuransac.powerline.results import Attachment, Encroachment, Survey, Wire

__all__ = ["Attachment", "Encroachment", "Survey", "Wire", "survey"]
