from hmmie.cli import main

main(prog_name="hmmie")
