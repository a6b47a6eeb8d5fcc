"""Flags in, library calls out. Nothing numerical is imported until a command runs."""

import gc

from tailcause.cli.process import end_on_ctrl_c, outlive_standard_error


def main() -> None:
    outlive_standard_error()
    end_on_ctrl_c()
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    from tailcause.cli.app import app

    try:
        app(prog_name="tailcause")
    finally:
        gc.freeze()  # nor need they be searched on the way out
