"""The `bayes-lab` command starts the server, or writes a scenario's report and elicitation record."""

import argparse
import os
import signal
import sys
from pathlib import Path

# These imports are slow, and few commands need them all.
lazy from streamlit.web import cli

lazy from bayes_core import InputError
lazy from bayes_ui.export.export_bundle import write_documents
lazy from bayes_ui.session import course_directory
lazy from bayes_ui.session.initial_scenario import INITIAL_FILE_ENV, load_initial_scenario


def find_app_script() -> Path:
    """Return the path of app.py, which is inside this package in a wheel and beside it in a checkout."""
    package_directory = Path(__file__).resolve().parents[1]
    return next(
        path
        for path in (package_directory / "site" / "app.py", package_directory.parent / "app.py")
        if path.exists()
    )


def split_flags(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Split `arguments` into the app's own and Streamlit's, the latter as --section.option=value."""
    app_arguments: list[str] = []
    streamlit_flags: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith("--") and "." in argument.partition("=")[0]:
            streamlit_flags.append(argument if "=" in argument else f"{argument}={next(remaining, '')}")
        else:
            app_arguments.append(argument)
    return app_arguments, streamlit_flags


def main() -> None:
    """Parse the command line, then write the requested documents or start the server."""
    parser = argparse.ArgumentParser(
        prog="bayes-lab",
        description="Run Bayes Lab in your browser.",
        epilog="Streamlit's flags are passed on, such as --server.port 8600 or --server.address 0.0.0.0.",
    )
    parser.add_argument("file", nargs="?", type=Path, help="a saved scenario (.json) or a data file to open")
    parser.add_argument(
        "--report", type=Path, help="write the file's report here as HTML, and start no server"
    )
    parser.add_argument("--record", type=Path, help="likewise for the record of its elicitation")
    parser.add_argument(
        "--course", type=Path, help="a folder of data sets and lessons to offer every visitor"
    )
    app_arguments, streamlit_flags = split_flags(sys.argv[1:])
    options = parser.parse_args(app_arguments)
    if (options.report or options.record) and options.file is None:
        parser.error("--report and --record require the file argument, a scenario or data file")
    if options.course:
        if not options.course.is_dir():
            parser.error(f"--course must be an existing directory, and {options.course} is not one")
        os.environ[course_directory.COURSE_DIRECTORY_ENV] = str(options.course.resolve())
    if (file := options.file) is not None:
        os.environ[INITIAL_FILE_ENV] = str(file.resolve())
        try:
            load_initial_scenario()
            if options.report or options.record:
                return write_documents(load_initial_scenario(), options.report, options.record)
        except (InputError, OSError) as error:
            parser.exit(1, f"bayes-lab: {error}\n")

    # The server shuts down gracefully on SIGTERM and then re-raises it, which should give exit status 0.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

    cli.main(["run", str(find_app_script()), *streamlit_flags], prog_name="streamlit")
    return None


if __name__ == "__main__":
    main()
