"""Flags in, library calls out. Nothing numerical is imported until a command runs."""

from tailcause.cli.process import end_on_ctrl_c, outlive_standard_error


def main() -> None:
    outlive_standard_error()
    end_on_ctrl_c()
    from tailcause.cli.app import app

    app(prog_name="tailcause")
