"""Where to look next: the coverage actor, and the classical planners that it is measured against."""

from covey.core.coverage.actor import CoverageActor, Scorer
from covey.core.coverage.classical import DistanceAdvantage, NearestFrontier
from covey.core.coverage.features import FEATURES, Surveyor
from covey.core.coverage.viewpoints import CANDIDATES
from covey.core.plan import CoverageName, Plan
from covey.core.planners import CoveragePlanner

# What a model must take and give. The name changes whenever a feature's meaning does.
INPUT_NAME = "coverage_v1"
INPUT_SHAPE = (CANDIDATES, len(FEATURES))
OUTPUT_SHAPE = (CANDIDATES, 1)


def coverage_planner(name: CoverageName, plan: Plan, model: Scorer | None) -> CoveragePlanner:
    """The planner of that name. Only the actor needs a model."""
    if name == "actor":
        assert model is not None
        return CoverageActor(Surveyor(plan, plan.coarse), model)
    return DistanceAdvantage(plan) if name == "distance-advantage" else NearestFrontier(plan)
