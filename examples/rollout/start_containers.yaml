# A settings file of start_containers.py. "fleet init --from start_containers.yaml"
# made fleet.toml from it. To run it, in "make lab" or on your own hosts:
#
#   ssh gpu1 docker build -t bench:1 - < Dockerfile
#   fleet exec -- 'mkdir -p bench/scripts bench/benchmarks bench/data bench/scratch'
#   fleet rollout tf --ship --from gpu1
#   fleet rollout tf --init --repeat 3
host:
  - gpu1
  - gpu2
  - gpu3
docker_image: bench:1
nopull: true
gpus: 2
scripts_dir: ~/bench/scripts
benchmarks_dir: ~/bench/benchmarks
imagenet_data_dir: ~/bench/data
imagenet_scratch_dir: ~/bench/scratch
