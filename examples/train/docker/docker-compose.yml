services:
  # fleet gives each container its cards, so the file needs no GPU key.
  train:
    build: .
    env_file: .env
    hostname: ${HOSTNAME}
    init: true
    volumes:
      # Not in the project, so it lasts on the host; "fleet fetch" brings it home.
      - ../output:/output

  # Stands in for Jupyter: it serves port 8888, which "fleet tunnel" forwards.
  browse:
    build: .
    init: true
    command: python3 -m http.server 8888 --directory /output
    volumes:
      - ../output:/output:ro
