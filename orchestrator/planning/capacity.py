"""What this machine can hold, so that a run too large is refused before it starts."""

from collections.abc import Sequence

from adaptnet.agents.runtime.tally import TALLIES
from adaptnet.agents.runtime.workload import Footprint
from adaptnet.base.errors import ScenarioError
from adaptnet.environment.data.synthetic import Synthetic
from adaptnet.environment.events.faults import LinkNoise
from adaptnet.kernels.trials import Trials
from adaptnet.orchestrator.planning.machine import free_address_bytes, free_bytes
from adaptnet.orchestrator.planning.scenario import Scenario
from adaptnet.orchestrator.storage.records import AGENT_HISTORIES

_LIBRARY_BYTES = 150 * 2**20  # for the compiler, the analysis and the report
# A curve is held in the record, in the result, in the file's image, and while it is scored.
_CURVE_COPIES = 5
_HISTORY_COPIES = 3
_HISTORY_FRAMES = 10, 100  # as many as fit in the values below
_HISTORY_VALUES = 4e6


def require_memory(
    scenario: Scenario,
    agents: int,
    links: int,
    size: int,
    rounds: int,
    batch: int = 1,
    queued: int = 0,
    footprints: Sequence[Footprint] = (),
) -> None:
    """`size` is the count of real numbers in a vector, `batch` of an agent's samples in a round,
    and `queued` of the messages that delays hold for each algorithm and trial."""
    needed = needed_bytes(scenario, agents, links, size, rounds, batch, queued, footprints)
    if needed > (free := min(free_bytes(), free_address_bytes())):
        unusual = {
            "network.agents": max(agents / 1e4, links / 1e5),
            "trials": scenario.trials / 1e3,
            "data.dim": size / 1e2,
            "data.batch": batch / 1e2,
            "rounds": rounds / 1e6,
            "events": queued / (links + agents) / 1e2,
        }
        raise ScenarioError(
            f"{agents:,} agents with {links:,} links, {scenario.trials:,} trials, "
            f"{size:,} numbers per vector and {rounds:,} rounds need about "
            f"{needed / 2**30:,.2f} GB of memory, but this process can have {free / 2**30:.2f} GB.",
            max(unusual, key=lambda key: unusual[key]),
        )


def needed_bytes(
    scenario: Scenario,
    agents: int,
    links: int,
    size: int,
    rounds: int,
    batch: int,
    queued: int,
    footprints: Sequence[Footprint] = (),
) -> float:
    """The peak of a whole run, which comes when its result is written."""
    trials, algorithms = Trials(scenario.trials), len(footprints or scenario.algorithms)
    links += agents
    noisy = any(isinstance(event, LinkNoise) for event in scenario.events)
    in_transit = queued * (size + 3) + noisy * links * size
    footprints = footprints or [Footprint(2 * (size + 4), 6)] * algorithms  # before tracing
    held = sum(agents * own.per_agent + links * own.per_link + in_transit for own in footprints)
    samples = agents * batch * (size + 4) * (batch > 1)
    # State is there twice when it is gathered for a checkpoint or the result.
    per_trial = 2 * held + samples + 3 * agents * size + 2 * links + 500 * algorithms
    predictions = 0 if isinstance(scenario.data, Synthetic) else 2 * agents
    curves = _CURVE_COPIES * (TALLIES + predictions) * algorithms * rounds
    state = trials.tiles * trials.width * per_trial + 10 * links
    return _LIBRARY_BYTES + 8 * (state + curves + _histories(agents, links, algorithms, rounds))


def _histories(agents: int, links: int, algorithms: int, rounds: int) -> float:
    fitting, (fewest, most) = _HISTORY_VALUES / max(links * algorithms, 1), _HISTORY_FRAMES
    per_frame = len(AGENT_HISTORIES) * agents + 2 * links * (fitting >= min(fewest, rounds))
    return _HISTORY_COPIES * algorithms * per_frame * min(max(fitting, fewest), most, rounds)
