"""The planners that a mission names, with their models loaded and tested."""

from pathlib import Path

import covey_models

from covey.core.coverage import coverage_planner
from covey.core.path import actor as path_actor
from covey.core.path.classical import AStar, ClassicApf, Descent
from covey.core.plan import Mission, Plan
from covey.core.planners import PathPlanner, Planners
from covey.inference import load_model

SHIPPED = Path(covey_models.__file__).parent
_CLASSICAL_PATH: dict[str, type[PathPlanner]] = {"descent": Descent, "apf": ClassicApf, "astar": AStar}


def load_planners(plan: Plan) -> Planners:
    """Raises InputError for a model that is missing, is the wrong one, or fails its self-test."""
    return Planners(coverage_planner(plan.mission.coverage, plan, None), load_path_planner(plan.mission))


def load_path_planner(mission: Mission) -> PathPlanner:
    if mission.path != "actor":
        return _CLASSICAL_PATH[mission.path]()
    file = Path(mission.path_model or SHIPPED / "path.tflite")
    model = load_model(file, path_actor.MODEL_NAME, path_actor.INPUT_SHAPE, path_actor.OUTPUT_SHAPE)
    return path_actor.PathActor(model)
