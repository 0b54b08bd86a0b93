"""What a flight log holds, and its JSON. Fields may be added, with defaults; none is ever renamed or reused."""

import base64
import hashlib
import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely
from msgspec import Struct

from covey import __version__
from covey.actors import SHIPPED
from covey.core.geo import Frame
from covey.core.grid import Floorplan, Grid
from covey.core.plan import Flight, Member, Mission, Plan
from covey.core.signals import Inputs, Outputs

FORMAT = 1


class _Prior(Struct, frozen=True):
    grid: Grid
    solid_bits: bytes


class Start(Struct, frozen=True, kw_only=True):
    """The first record: all that it takes to build the same core again."""

    format: int
    software: str
    system_id: int
    models: dict[str, str]  # the SHA-256 of each model file, by actor
    mission: Mission
    flight: Flight
    frame: Frame
    area_wkb: bytes
    roster: dict[int, Member]
    range_m: float
    fov_rad: float
    radio_bytes_per_s: float | None
    prior: _Prior | None

    @classmethod
    def of(cls, plan: Plan, system_id: int) -> "Start":
        return cls(
            format=FORMAT,
            software=__version__,
            system_id=system_id,
            models=_model_hashes(plan.mission),
            area_wkb=plan.area.wkb,
            prior=_Prior(plan.prior.grid, np.packbits(plan.prior.solid).tobytes()) if plan.prior else None,
            **{name: getattr(plan, name) for name in _AS_IN_PLAN},
        )

    def plan(self) -> Plan:
        prior = None
        if self.prior:
            grid, bits = self.prior.grid, np.frombuffer(self.prior.solid_bits, np.uint8)
            prior = Floorplan(grid, np.unpackbits(bits, count=grid.rows * grid.cols).view(bool).reshape(grid.shape))
        same = {name: getattr(self, name) for name in _AS_IN_PLAN}
        return Plan(area=shapely.from_wkb(self.area_wkb), prior=prior, **same)


_AS_IN_PLAN = ("mission", "flight", "frame", "roster", "range_m", "fov_rad", "radio_bytes_per_s")


def _model_hashes(mission: Mission) -> dict[str, str]:
    actors = {
        "path": (mission.path == "actor", mission.path_model),
        "coverage": (mission.coverage == "actor" and mission.kind != "goto", mission.coverage_model),
    }
    return {
        name: hashlib.sha256(Path(file or SHIPPED / f"{name}.tflite").read_bytes()).hexdigest()
        for name, (flown, file) in actors.items()
        if flown
    }


class Tick(Struct, frozen=True):
    number: int  # from 0; a gap means that the disk fell behind
    inputs: Inputs
    outputs: Outputs | None  # None if the core raised an exception on these inputs
    step_ms: float = 0.0  # processor time in the core


class Note(Struct, frozen=True):
    """Something that the daemon told the operator."""

    time_s: float
    text: str


class Counts(Struct, frozen=True):
    """Running totals: of the core's events, of rejected packets, of bad sensor frames."""

    time_s: float
    totals: dict[str, int]


Record = Start | Tick | Note | Counts
TOPICS: dict[type, str] = {Start: "/start", Tick: "/tick", Note: "/note", Counts: "/counts"}


def _to_json(value: Any) -> Any:
    if isinstance(value, complex):
        return float(value.real), float(value.imag)
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "data": value.tobytes()}
    return value.item()  # a numpy scalar


def _from_json(kind: type, value: Any) -> Any:
    if kind is complex:
        return complex(*(math.nan if part is None else part for part in value))
    return np.frombuffer(bytearray(base64.b64decode(value["data"])), value["dtype"])


encode = msgspec.json.Encoder(enc_hook=_to_json).encode


def decode(data: bytes, kind: type) -> Any:
    return msgspec.json.decode(data, type=kind, dec_hook=_from_json)
