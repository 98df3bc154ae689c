"""Snakemake, ending with the `metaphase run` that started it: python -m metaphase.cli.snakemake PARENT_PID ARGS."""

import sys

from metaphase.core.process import collect_seldom, die_with

if __name__ == "__main__":
    collect_seldom()
    die_with(int(sys.argv.pop(1)))
    from snakemake.cli import main

    main(sys.argv[1:])
