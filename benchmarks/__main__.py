"""python -m benchmarks [SECTION ...]"""

import platform
import sys

from adaptnet.orchestrator.planning.machine import cores
from benchmarks import (
    actors,
    commands,
    ensembles,
    features,
    kills,
    own_algorithms,
    scaling,
    studies,
    targets,
)

SECTIONS = {
    "actors": actors.main,
    "scaling": scaling.main,
    "features": features.locally,
    "features-on-actors": features.on_actors,
    "commands": commands.main,
    "studies": studies.main,
    "kills": kills.main,
    "own": own_algorithms.main,
    # These come last, since a process that has run JAX should not fork.
    "targets": targets.main,
    "ensembles": ensembles.main,
}

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"unknown section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
print(f"{cores()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or SECTIONS:
    print(f"\n## {name}")
    SECTIONS[name]()
