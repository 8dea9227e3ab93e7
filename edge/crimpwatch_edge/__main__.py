from crimpwatch_edge.cli import main

main(prog_name="crimpwatch-edge")
