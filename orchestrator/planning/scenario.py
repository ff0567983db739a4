"""The scenario: what to run, validated."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from adaptnet.agents import catalog
from adaptnet.agents.algorithm import Algorithm
from adaptnet.agents.runtime import intruders
from adaptnet.base.errors import ScenarioError
from adaptnet.base.settings import Settings
from adaptnet.base.values import InputFile
from adaptnet.environment.data import dataset, live, logistic, recorded, synthetic
from adaptnet.environment.data.section import Data
from adaptnet.environment.events import faults
from adaptnet.environment.events.event import MAX_EVENTS, MAX_ROUNDS, Event
from adaptnet.environment.network.section import Network
from adaptnet.orchestrator.planning.plugins import load_plugin

FORMAT = 1
AUTO_ROUNDS = 100_000
_FIRST_ROUNDS = 500
_UNUSED = {"local": ("actors", "address"), "tasks": ("actors",), "ray": ()}
REGISTER_KINDS = (
    catalog,
    dataset,
    faults,
    intruders,
    live,
    logistic,
    recorded,
    synthetic,
)


class Engine(Settings):
    """Where a scenario runs. This never changes its result."""

    kind: Literal["local", "ray", "tasks"] = "local"
    """One process, Ray actors, or trials as Ray tasks. `actors` or `address` implies ray."""
    actors: int | None = Field(None, ge=1)
    """How many actors share the agents. Default: one each up to 64 agents, else one per core."""
    address: str | None = Field(None, min_length=1)
    """A Ray cluster to join: "host:port", or "auto". Default: a private Ray on loopback."""
    threads: int | None = Field(None, ge=1, le=1024)
    """Local threads, which share the trials, algorithms or agents. Default: one per core."""
    checkpoint_every: int | None = Field(None, ge=1)
    """Rounds between checkpoints. Default: about 30 seconds' worth."""
    timeout_s: float = Field(60.0, gt=0, le=1e6)
    """After this long, a silent actor counts as hung. It must exceed the time of a round."""
    max_recoveries: int = Field(10, ge=0)
    """How many unplanned failures a run survives."""
    debug: bool = False
    """Run each agent's round eagerly in NumPy, where print and breakpoint work. It is far slower,
    and agrees with compiled code to rounding."""

    @classmethod
    def _parse(cls, value: Any, validate: Callable[[Any], Self], info: ValidationInfo) -> Self:
        return super()._parse({"kind": value} if isinstance(value, str) else value, validate, info)

    @classmethod
    def _expand(cls, table: dict[str, Any]) -> dict[str, Any]:
        return {"kind": "ray", **table} if table.get("actors") or table.get("address") else table

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in _UNUSED[self.kind]:
            if getattr(self, key):
                raise ScenarioError(f'has no meaning with kind = "{self.kind}". Use "ray".', key)
        return self

    def overridden(self, engine: str | dict[str, Any]) -> "Engine":
        """These settings with another engine's name, or with some keys replaced."""
        changes = {"kind": engine} if isinstance(engine, str) else dict(engine)
        if self.kind != "tasks" or changes.get("actors"):
            changes = self._expand(changes)
        dropped = set(_UNUSED.get(str(changes.get("kind")), ()))
        return self.parse(self.model_dump(exclude_unset=True, exclude=dropped) | changes)


class Scenario(Settings):
    """An experiment. Paths are relative to its file.

    >>> adaptnet.scenario("intruder").events[0].kind
    'intruder'
    """

    format: Literal[1] = FORMAT  # type: ignore[assignment]
    """The version of the scenario format."""
    description: str = ""
    """A line for the report's title."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Everything random follows from it."""
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] | Literal["auto"] | None = None
    """How many rounds to run, or "auto" for as many as it takes every algorithm to settle.
    Required, except that recorded data run to their end."""
    max_rounds: int | None = Field(None, ge=1, le=MAX_ROUNDS)
    """Double `rounds` until every algorithm has settled, up to this. For "auto": 100,000."""
    trials: int = Field(1, ge=1, le=2**31)
    """Independent runs on the same network, profiles and model."""
    plugins: list[InputFile] = Field(default_factory=list)
    """Python files that define kinds of your own. Loading the scenario runs them."""
    network: Network
    """The agents and their links."""
    data: Data = Field(default_factory=synthetic.Linear)
    """Their samples. The default kind is linear."""
    algorithms: list[Algorithm] = Field(min_length=1, max_length=500)
    """The ways to learn that are compared."""
    events: list[Event] = Field(default_factory=list, max_length=MAX_EVENTS)
    """Intruders, faults and changes."""
    engine: Engine = Field(default_factory=Engine)
    """Where it runs."""

    @field_validator("rounds", mode="wrap")
    @classmethod
    def _explain(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError(f'should be an integer from 1 to {MAX_ROUNDS:,}, or "auto"') from None

    def with_first_attempt(self) -> Self:
        """With a number for "auto", which leaves every event in the first half of the run."""
        if self.rounds != "auto":
            return self
        limit = self.max_rounds or AUTO_ROUNDS
        rounds = max([_FIRST_ROUNDS, *(2 * (event.until or event.at) for event in self.events)])
        return self.model_copy(update={"rounds": min(rounds, limit), "max_rounds": limit})

    @classmethod
    def _parse(cls, value: Any, validate: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if isinstance(value, dict) and "plugins" in value:
            for path in _Plugins.model_validate(
                {"plugins": value["plugins"]}, context=info.context
            ).plugins:
                load_plugin(path)
        return super()._parse(value, validate, info)

    def _repr_html_(self) -> str:
        import html

        from adaptnet.orchestrator.storage.saving import SavedScenario

        return f"<pre>{html.escape(SavedScenario.of(self).text)}</pre>"


class _Plugins(Settings):
    plugins: list[InputFile]
