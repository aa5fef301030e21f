from gpuransac.cli import main

main(prog_name="gpuransac")
