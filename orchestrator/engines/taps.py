"""Steps put into a cohort's round from outside, before it is linked."""

from adaptnet.agents.runtime.cohort import Cohort
from adaptnet.agents.runtime.delivery import Mailbox, check_links
from adaptnet.kernels.step import Step


def insert_after(cohort: Cohort, earlier: Step, step: Step) -> None:
    ((phase, place),) = (
        (phase, n) for phase in cohort.phases for n, other in enumerate(phase) if other is earlier
    )
    phase.insert(place + 1, step)


def admission_of(cohort: Cohort, box: Mailbox) -> Step:
    """After it, `box.valid` marks the messages that were neither lost nor rejected."""
    steps = (step for phase in cohort.phases for step in phase if step.action is check_links)
    return next(step for step in steps if step.arguments[1].valid is box.valid)
