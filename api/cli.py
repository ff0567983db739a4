"""The command line. Commands import what they need, so that `--help` is quick."""

import io
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from adaptnet import protocol_commands
from adaptnet.environment.errors import RunError, ScenarioError
from adaptnet.options import (
    Actors,
    Address,
    Changes,
    EngineKind,
    Folder,
    Out,
    Source,
    as_changes,
    as_engine,
)

app = typer.Typer(
    help="Agents on a graph learn from streaming data by exchanging estimates with neighbors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"adaptnet {version('adaptnet')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


@app.command()
def run(
    source: Source,
    engine: EngineKind = None,
    actors: Actors = None,
    address: Address = None,
    changes: Changes = None,
    out: Out = None,
) -> None:
    """Run a scenario, print a summary, and leave a folder with a report."""
    from adaptnet import runs, scenarios, terminal

    with scenarios.naming(source):
        scenario = scenarios.scenario(
            source, as_changes(changes), as_engine(engine, actors, address)
        )
        folder = out or terminal.fresh_folder(source)
        with terminal.running(folder) as progress:
            result = runs.run(scenario, out=folder, progress=progress)
    terminal.show_result(result, folder)


@app.command()
def resume(
    folder: Folder, engine: EngineKind = None, actors: Actors = None, address: Address = None
) -> None:
    """Finish an interrupted run, on the same engine or another."""
    from adaptnet import runs, terminal

    with terminal.running(folder) as progress:
        result = runs.resume(folder, as_engine(engine, actors, address), progress)
    terminal.show_result(result, folder)


@app.command()
def sweep(
    source: Source,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=[A,B,...]", help="An axis of the grid, besides those in [sweep]."
        ),
    ] = None,
    engine: EngineKind = None,
    actors: Actors = None,
    address: Address = None,
    changes: Changes = None,
    out: Out = None,
) -> None:
    """Run a scenario over a grid of settings. A rerun skips the finished cells."""
    from adaptnet import sweeps, terminal

    folder = out or Path("runs", f"{Path(source).stem}-sweep")
    with terminal.running(None, "cells") as progress:
        result = sweeps.sweep(
            source,
            as_changes(vary),
            as_engine(engine, actors, address),
            folder,
            as_changes(changes),
            progress,
        )
    terminal.show_sweep(result, folder)
    if result.failures:
        raise RunError(f"{len(result.failures)} cells failed. A rerun tries them again.")


@app.command()
def predict(source: Source, changes: Changes = None) -> None:
    """Print what theory says of a scenario, without running it."""
    from adaptnet import runs, scenarios, terminal

    with scenarios.naming(source):
        terminal.show_prediction(runs.predict(scenarios.scenario(source, as_changes(changes))))


@app.command()
def report(
    folder: Folder,
    figures: Annotated[
        list[str] | None, typer.Option(metavar="pdf|svg|png", help="Also save every figure.")
    ] = None,
    export: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Also write a .csv, .tex, .mat, .nc or .html file."),
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column of the exported tables. Default: all."),
    ] = None,
) -> None:
    """Write a run's report again, and its figures and tables for a paper."""
    from adaptnet import runs, terminal

    result = runs.load(folder)
    folder = folder if folder.is_dir() else folder.parent
    for path in (folder / "report.html", *(export or ())):
        result.export(path, score)
    for suffix in figures or ():
        result.save_figures(folder / "figures", suffix)
    terminal.show_result(result, folder)
    for path in [*(export or ()), *([folder / "figures"] if figures else ())]:
        print(f"Wrote {path}")


@app.command()
def examples() -> None:
    """List the bundled examples."""
    import tomllib

    from adaptnet import bundled

    for name, path in bundled.examples().items():
        print(f"{name:19}{tomllib.loads(path.read_text(encoding='utf-8'))['description']}")
    print("\nRun one with `adaptnet run NAME`, or copy it with `adaptnet init --example NAME`.")


@app.command()
def init(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The scenario to write.")] = Path(
        "scenario.toml"
    ),
    example: Annotated[str | None, typer.Option(help="Start from a bundled example.")] = None,
    data: Annotated[
        Path | None, typer.Option(help="Forecast the sensor readings in this table.")
    ] = None,
    coordinates: Annotated[
        Path | None, typer.Option(help="Link those sensors by the positions in this table.")
    ] = None,
    network: Annotated[
        Path | None, typer.Option(help="Link them as in this graph file or list of links.")
    ] = None,
    changes: Changes = None,
) -> None:
    """Write a scenario to start from, and a JSON Schema for completion in editors."""
    import shlex

    from adaptnet import starter, terminal

    terminal.say(
        *starter.write_starter(path, example, data, coordinates, network, as_changes(changes))
    )
    print(f"Next: adaptnet run {shlex.quote(str(path))}")


app.add_typer(protocol_commands.trace, name="trace")
app.command()(protocol_commands.conform)


def main() -> None:
    """Exit status: 0 done, 2 bad input, 1 anything else."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that a terminal cannot spell
    try:
        app()
    except (ScenarioError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ScenarioError) else 1)
